//! Replies recorded from real providers. They are others' data, so they live outside the repository:
//! `PLANTAIL_RECORDED` names a directory with a folder for each API.

use std::{fs, path::PathBuf};

use crate::support::*;

#[derive(Clone)]
struct Recording {
    name: String,
    api: Api,
    status: u16,
    streams: bool,
    body: String,
}

fn recordings() -> Vec<Recording> {
    let root = PathBuf::from(std::env::var_os("PLANTAIL_RECORDED").expect("PLANTAIL_RECORDED"));
    let mut all = Vec::new();
    for (api, folder) in APIS.into_iter().zip(["chat", "responses", "messages", "gemini", "ollama"])
    {
        for file in fs::read_dir(root.join(folder)).unwrap().map(|entry| entry.unwrap().path()) {
            let name = file.file_stem().unwrap().to_string_lossy().into_owned();
            let status = name
                .rsplit('-')
                .next()
                .unwrap()
                .parse()
                .ok()
                .filter(|status| *status >= 400)
                .unwrap_or(200);
            let (text, format) = (fs::read_to_string(&file).unwrap(), file.extension().unwrap());
            let bodies = if format == "jsonl" { framed(api, &text) } else { vec![text] };
            all.extend(bodies.into_iter().map(|body| Recording {
                name: name.clone(),
                api,
                status,
                streams: format != "json",
                body,
            }));
        }
        assert!(
            all.iter().any(|recording| recording.api == api),
            "nothing is recorded in {folder}"
        );
    }
    all
}

/// Streams from one payload a line. A file may hold several responses.
fn framed(api: Api, lines: &str) -> Vec<String> {
    let mut streams = Vec::new();
    for line in lines.lines().filter(|line| !line.is_empty()) {
        let kind = serde_json::from_str::<Value>(line).unwrap()["type"].clone();
        if streams.is_empty() || kind == "response.created" {
            streams.push(String::new());
        }
        let name = kind.as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        *streams.last_mut().unwrap() += &format!("{name}data: {line}\n\n");
    }
    streams
        .into_iter()
        .map(|stream| stream + if api == Api::Chat { "data: [DONE]\n\n" } else { "" })
        .collect()
}

impl Recording {
    fn reply(&self) -> Reply {
        let kind = if self.streams { stream_type(self.api) } else { "application/json" };
        let pieces = self.body.as_bytes().chunks(997).map(<[u8]>::to_vec);
        Reply::raw(self.status, &[("content-type", kind)], pieces)
    }

    /// A client that does not wait for the last blank line.
    fn read(&self, mut response: http::Response) -> Answer {
        // Gemini's end in one, and are held to a single kind of line ending.
        if self.api != Api::Gemini {
            response.body.extend(b"\n\n");
        }
        Answer::read(self.api, response)
    }

    async fn directly(&self, rig: &Rig) -> Answer {
        rig.upstream.preempt(self.reply());
        self.read(http::post(&rig.upstream.url()).send().await)
    }

    fn agent(&self, rig: &Rig) -> Agent {
        let mut agent = rig.agent(self.api, self.streams);
        agent.push_user("Go");
        match self.api {
            Api::Chat if self.name.ends_with("-n3") => agent.set("n", 3),
            // The error is about a tool that the recorded request declared.
            Api::Chat if self.name.contains("tool-use-failed") => {
                agent.tools.push(self.api.tool("get_something_by_name"))
            }
            Api::Responses => agent.set("store", true),
            _ => {}
        }
        agent
    }

    fn with_call_renamed(&self, call: &Call) -> Self {
        if !APIS_WITH_IDS.contains(&self.api) {
            let named = |name: &str| format!("\"name\":\"{name}\"");
            return Self {
                body: self.body.replacen(&named(&call.name), &named(TOOL), 1),
                ..self.clone()
            };
        }
        let rename_in = |json: &str| {
            let mut data = serde_json::from_str(json).ok()?;
            rename(&mut data, call);
            Some(data.to_string())
        };
        let line = |line: &str| match line.strip_prefix("data:").and_then(rename_in) {
            Some(data) => format!("data: {data}\n"),
            None => format!("{line}\n"),
        };
        let body = if self.streams {
            self.body.lines().map(line).collect()
        } else {
            rename_in(&self.body).unwrap()
        };
        Self { body, ..self.clone() }
    }
}

fn rename(value: &mut Value, call: &Call) {
    if value["id"] == call.id || value["call_id"] == call.id {
        for place in ["/name", "/function/name"] {
            if let Some(name) = value.pointer_mut(place).filter(|name| **name == call.name) {
                *name = TOOL.into();
            }
        }
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, call)),
        Value::Object(fields) => fields.values_mut().for_each(|field| rename(field, call)),
        _ => {}
    }
}

/// The strings that a provider needs back, wherever they are in a reply.
fn seals(value: &Value) -> Vec<&str> {
    let is_seal = |key: &str| {
        key.to_lowercase().contains("signature") || key == "encrypted_content" || key == "data"
    };
    match value {
        Value::Array(items) => items.iter().flat_map(seals).collect(),
        Value::Object(fields) => (fields.iter())
            .flat_map(|(key, value)| {
                if is_seal(key) && value.is_string() { vec![string(value)] } else { seals(value) }
            })
            .filter(|seal| !seal.is_empty())
            .collect(),
        _ => Vec::new(),
    }
}

#[tokio::test]
#[cfg_attr(not(has_recordings), ignore = "needs PLANTAIL_RECORDED")]
async fn each_reaches_the_client_as_it_would_directly() {
    let rig = Rig::start().await;
    for recording in recordings() {
        println!("{}", recording.name);
        let mut agent = recording.agent(&rig);
        if recording.name.contains("compact") {
            rig.upstream.preempt(recording.reply());
            let reply =
                agent.http("POST", "/v1/responses/compact").json(agent.request()).send().await;
            assert_eq!(reply.text(), recording.body);
            continue;
        }
        // A refusal is given again to the fallback.
        let reply = agent
            .begin(vec![recording.reply(); if recording.status == 200 { 1 } else { 2 }])
            .await
            .send()
            .await;
        assert_eq!((reply.status, rig.upstream.discard_queued()), (recording.status, 0));
        let (direct, relayed) = (recording.directly(&rig).await, recording.read(reply.clone()));
        assert_eq!((relayed.reply, relayed.error), (direct.reply, direct.error));
        // The one change is to number calls from 0, without which the SDKs fail.
        if !recording.name.contains("index-starts-at-1") {
            assert_eq!(reply.text().trim_end(), recording.body.trim_end());
        }
    }
}

#[tokio::test]
#[cfg_attr(not(has_recordings), ignore = "needs PLANTAIL_RECORDED")]
async fn with_its_first_call_made_ours_each_is_spliced_and_restored() {
    let rig = Rig::start().await;
    for recording in recordings() {
        let direct = recording.directly(&rig).await;
        let Some((first, others)) = direct.calls.split_first() else { continue };
        println!("{}", recording.name);
        // The scripted upstream cannot check a real signature.
        rig.upstream.set_strict(recording.api != Api::Messages);

        let (mut agent, is_hidden) = (recording.agent(&rig), others.is_empty());
        let rounds = [recording.with_call_renamed(first).reply()]
            .into_iter()
            .chain(is_hidden.then(|| Reply::text("All done")));
        let answer = recording.read(agent.begin(rounds).await.send().await);
        // OpenRouter repeats the role in every chunk, and those before our call go through as they came.
        let is_inherited = |flaw: &String| flaw.contains("role") && direct.flaws.contains(flaw);
        assert!(
            answer.error.is_none() && answer.flaws.iter().all(is_inherited),
            "{:?} in {}",
            answer.flaws,
            answer.http.text()
        );
        assert!(!answer.http.text().contains(TOOL));
        assert_eq!((&answer.calls[..], &answer.reasoning), (others, &direct.reasoning));
        let texts = [&*direct.text, if is_hidden { "All done" } else { "" }];
        assert_eq!(
            answer.text,
            texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
        );

        agent.note_rounds();
        agent.keep(&answer);
        agent.say("Carry on", [Reply::text("Fine")]).await;
        assert_eq!(rig.upstream.refusals(), [""; 0]);
        agent.assert_append_only();
        let restored = &agent.last_round().context()[2];
        assert_eq!(
            (restored.text.replace('\n', ""), &*restored.calls[0].name, restored.calls.len()),
            (direct.text.replace('\n', ""), TOOL, direct.calls.len())
        );

        // Responses seals its reasoning anew in each event, and the finished item is the one that counts.
        let counts = |event: &&Event| {
            recording.api != Api::Responses || event.name == "response.output_item.done"
        };
        let sent = direct
            .events
            .iter()
            .filter(counts)
            .map(|event| &event.data)
            .chain((!recording.streams).then_some(&direct.reply));
        let replayed = agent.last_round().json().to_string();
        for seal in sent.flat_map(seals) {
            assert!(replayed.contains(seal), "{seal} did not go back");
        }
    }
}
