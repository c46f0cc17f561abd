//! Our JSON spans agree with `serde_json`, and whatever we splice into a request leaves it valid JSON.

#![no_main]

use plantail_core::{
    plan::tool,
    wire::{
        Api, Document, Hidden, HiddenRound, Json, Kind, LastRound, Part, Recitation, Reply,
        Request, Rewrite, Role, ToolResult,
    },
};
use plantail_fuzz::is_json;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let document = match Document::parse(body.to_vec()) {
        Ok(document) => document,
        Err(error) => {
            return assert!(!is_json(body) || error.to_string().contains("nesting"), "{error}");
        }
    };
    assert!(is_json(body));
    // It refuses lone surrogates and huge numbers, which we let through.
    if let Ok(value) = serde_json::from_slice(body) {
        agrees(document.root(), &value);
    }
    for &api in
        Api::ALL.iter().filter(|api| api.dialect().reason_to_pass(document.root()).is_none())
    {
        if let Ok(request) = Request::read(api, &document) {
            assert_eq!(Rewrite::new(&request).body(&document, &[], None).joined(), body);
            rewrite(&request, &document, body.len());
        }
    }
});

fn agrees(ours: Json<'_>, theirs: &Value) {
    match theirs {
        Value::String(text) => assert_eq!(ours.text(), *text),
        Value::Array(items) => {
            assert_eq!(ours.items().count(), items.len());
            ours.items().zip(items).for_each(|(ours, theirs)| agrees(ours, theirs));
        }
        Value::Object(members) => {
            assert!(ours.members().all(|(key, _)| members.contains_key(&*key.text())));
            // `get` is only for keys that need no escape.
            let plain = members
                .iter()
                .filter(|(key, _)| !key.contains(|c| c < ' ' || c == '"' || c == '\\'));
            plain.for_each(|(key, theirs)| agrees(ours.get(key), theirs));
        }
        scalar => assert_eq!(serde_json::from_str::<Value>(ours.raw()).unwrap(), *scalar),
    }
}

/// Makes the insertions of a long session, in the order that a turn makes them. `choices` picks among them.
fn rewrite(request: &Request<'_>, document: &Document, choices: usize) {
    let chosen = |bit: usize| choices >> bit & 1 == 1;
    let recitation = Recitation {
        text: "RECITED \"é\"\n".into(),
        own_message: chosen(0),
        follows_results: chosen(1),
    };
    let mut rewrite = Rewrite::new(request);
    if request.has_room_for_tool() {
        rewrite.add_tool(tool::wording(tool::NEWEST_WORDING));
    }
    if request.link.is_some() {
        rewrite.relink("resp_2");
        rewrite.answer_stored_calls(&results(), request.tail().filter(|_| chosen(1)));
    } else if chosen(1) {
        rewrite.drop_reasoning(|_| true);
    } else {
        for (at, reply) in request.replies() {
            let tail = request.entries[..at].iter().rposition(|entry| entry.role != Role::System);
            if tail.is_some() {
                rewrite.recite(tail, &recitation);
            }
            let hidden = hidden(request.api, reply.calls().count(), chosen(2));
            match tail.filter(|_| chosen(3) && chosen(4)) {
                Some(tail) => rewrite.restore_unanswered(tail, &hidden.rounds),
                None => _ = rewrite.restore(at..=at, &hidden),
            }
        }
    }
    let is_prefill = request.tail().is_some_and(|at| request.entries[at].role == Role::Assistant);
    if !is_prefill {
        rewrite.recite(request.tail(), &recitation);
    }
    for rounds in [Vec::new(), hidden(request.api, 0, true).rounds] {
        let body = rewrite.body(document, &rounds, None).joined();
        let text = String::from_utf8_lossy(&body);
        assert!(is_json(&body), "{:?}: {text}", request.api);
        assert!(
            is_prefill || request.link.is_some() || text.contains("RECITED"),
            "{:?}: {text}",
            request.api
        );
    }
}

/// A hidden round, then one in which our call comes before or after the client's.
fn hidden(api: Api, client_calls: usize, ours_first: bool) -> Hidden {
    let part = |kind, text: &str, raw: &str| Part {
        kind,
        text: text.into(),
        raw: raw.into(),
        ..Part::default()
    };
    let text = part(Kind::Text, "Planning.", r#"{"type":"text","text":"Planning."}"#);
    let ours =
        Part { call_id: "ours".into(), name: tool::NAME.into(), ..part(Kind::OurCall, "{}", "") };
    let round = Reply { parts: vec![text.clone(), ours.clone()], ..Reply::default() };
    let mut last =
        Reply { parts: vec![part(Kind::Call, "{}", ""); client_calls], ..Reply::default() };
    last.parts.insert(if ours_first { 0 } else { client_calls }, ours);
    last.parts.insert(0, text);
    Hidden {
        rounds: vec![HiddenRound::new(&round, results(), api.dialect())],
        last: LastRound::new(&last, results(), api.dialect()),
    }
}

fn results() -> Vec<ToolResult> {
    vec![ToolResult { call_id: "ours".into(), text: "☐ a".into(), ..ToolResult::default() }]
}
