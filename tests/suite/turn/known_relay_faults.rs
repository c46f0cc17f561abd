//! Faults that others have shipped in relaying a turn. Each test names where it was seen.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use crate::support::*;

/// LiteLLM 31910, Bifrost 1233.
#[tokio::test]
async fn a_hidden_round_leaves_one_plain_reply() {
    for mut agent in Rig::start().await.agents() {
        let answer = agent.say("Go", [plan(&["a", "b"]), Reply::text("hi")]).await;
        assert_eq!((&*answer.text, answer.calls.len(), answer.finish), ("hi", 0, Finish::Stop));
        assert_eq!(agent.rounds[0].tool_names(), ["shell", TOOL]);
        agent.assert_ends_with(&["a", "b"]);
        agent.assert_append_only();
        assert_eq!(agent.stored_plan().await, ["a", "b"]);
    }
}

/// Headroom 2089, agentgateway 2018. The strict upstream checks the signatures of Responses and Messages.
#[tokio::test]
async fn a_mixed_reply_is_restored_whole_in_either_order() {
    let rig = Rig::start().await;
    for (reply, order) in
        [(plan(&["a"]).and_work(), [TOOL, "shell"]), (work().and_plan(&["a"]), ["shell", TOOL])]
    {
        for mut agent in rig.agents() {
            let answer = agent
                .say("Go", [reply.clone().reasoning("Hmm").thought_signature("c2lnbmVk")])
                .await;
            assert_eq!((answer.call_names(), &answer.finish), (vec!["shell"], &Finish::Calls));
            agent.go_on([Reply::text("Done")]).await;

            let mut context = agent.last_round().context();
            context.pop_if(|last| agent.api == Api::Messages && last.role == Role::User);
            let [.., restored, first, second] = &context[..] else { panic!("{context:?}") };
            assert_eq!(restored.reasoning, "Hmm");
            assert_eq!(restored.calls.iter().map(|call| &call.name).collect::<Vec<_>>(), order);
            for (call, result) in restored.calls.iter().zip([first, second]) {
                assert_eq!(result.call_id.as_ref(), Some(&call.id));
            }
            if agent.api == Api::Chat {
                let first_call = &agent.last_round().json()["messages"][2]["tool_calls"][0];
                assert_eq!(first_call["extra_content"]["google"]["thought_signature"], "c2lnbmVk");
            }
            agent.assert_ends_with(&["a"]);
            agent.assert_append_only();
        }
    }
}

/// LiteLLM 35334.
#[tokio::test]
async fn a_model_that_must_call_a_tool_and_only_plans_is_stopped() {
    for mut agent in Rig::start().await.agents() {
        let required =
            if agent.api == Api::Messages { json!({"type": "any"}) } else { json!("required") };
        agent.set("tool_choice", required.clone());
        agent.push_user("Go");
        let answer = agent.attempt((1..=6).map(|round| plan(&[&format!("Step {round}")]))).await;
        assert_eq!(answer.code(), "plantail_round_limit");
        assert_eq!(answer.http.status, if agent.streams { 200 } else { 502 });
        assert!(answer.calls.is_empty() && !answer.http.text().contains(TOOL));
        assert!(agent.rounds.iter().all(|round| round.json()["tool_choice"] == required));
    }
}

/// Headroom 3266. The upstream sends nothing more until the client has the piece before.
#[tokio::test]
async fn each_piece_of_text_is_forwarded_as_it_comes() {
    let pieces = ["Piece 1.", "Piece 2.", "Piece 3."];
    let rig = Rig::start().await;
    for (piece, hidden_rounds) in pieces.into_iter().flat_map(|piece| [(piece, 0), (piece, 1)]) {
        for mut agent in rig.streaming_agents() {
            let (reply, gate) = (Reply::text(pieces.concat()), Gate::new());
            // Gemini's last piece comes with the finish, which waits for the commit.
            let reply = if agent.api == Api::Gemini { reply.and_work() } else { reply };
            let rendered = reply.clone().rendered_for(&agent);
            let at = rendered
                .iter()
                .position(|event| String::from_utf8_lossy(event).contains(piece))
                .unwrap();
            let rounds = std::iter::repeat_n(plan(&["a"]), hidden_rounds)
                .chain([reply.held_after(at + 1, &gate)]);
            agent.push_user("Go");
            let mut live = agent.begin(rounds).await.open().await;
            live.until(piece).await;
            gate.release();
            assert_eq!(agent.finish(live).await.text, pieces.concat());
        }
    }
}

/// aibridge 56.
#[tokio::test]
async fn a_400_that_is_not_our_doing_keeps_its_status_and_body() {
    let body =
        r#"{"type":"error", "error":{"message":"temperature is out of range","extra":1.50}}"#;
    let refusal = Reply::status(400, body).header("x-request-id", "req_7");
    for mut agent in Rig::start().await.agents() {
        agent.push_user("Go");
        let answer = agent.attempt([refusal.clone(), refusal.clone()]).await;
        assert_eq!((answer.http.status, answer.http.text()), (400, body.to_owned()));
        assert_eq!(answer.http.header("x-request-id"), Some("req_7"));
        let offered: Vec<_> = agent.rounds.iter().map(Seen::tool_names).collect();
        assert_eq!(offered, [vec!["shell", TOOL], vec!["shell"]]);
    }
}

/// Headroom 3019.
#[tokio::test]
async fn a_500_in_round_two_ends_in_an_error() {
    async fn check(mut agent: Agent) {
        agent.push_user("Go");
        let down = std::iter::repeat_n(failure(500, "the server is down"), 4);
        let answer =
            agent.attempt([Reply::text("Planning").and_plan(&["a"])].into_iter().chain(down)).await;
        assert_eq!((answer.message(), &answer.finish), ("the server is down", &Finish::Missing));
        assert_eq!(answer.http.status, if agent.streams { 200 } else { 500 });
        assert!(!answer.http.text().contains(TOOL));
    }
    // Together, so that the pauses before the retries overlap.
    futures_util::future::join_all(Rig::concurrent_agents().await.into_iter().map(check)).await;
}

/// open-webui 27031.
#[tokio::test]
async fn usage_has_the_last_prompt_and_all_completions() {
    for mut agent in Rig::start().await.agents() {
        let answer =
            agent.say("Go", [plan(&["a"]).usage(1000, 30), Reply::text("hi").usage(1100, 5)]).await;
        assert_eq!(answer.usage, Some((1100, 35)));
        if matches!(agent.api, Api::Chat | Api::Responses) {
            assert_eq!(answer.reply["usage"]["total_tokens"], 1135);
        }
        let billed = &agent.stored().await["usage"];
        let figures = ["turns", "rounds", "prompt_tokens", "completion_tokens"]
            .map(|key| billed[key].clone());
        assert_eq!(figures, [1, 2, 2100, 35]);
    }
}

/// HolmesGPT 2185. The strict upstream refuses an empty assistant message.
#[tokio::test]
async fn an_answer_beside_our_call_survives_an_empty_round() {
    for mut agent in Rig::start().await.agents() {
        let answer =
            agent.say("Go", [Reply::text("answer").and_plan(&["a"]), Reply::empty()]).await;
        assert_eq!((&*answer.text, answer.finish), ("answer", Finish::Stop));
        agent.say("And then?", [Reply::text("more")]).await;
        let replies = agent
            .last_round()
            .context()
            .into_iter()
            .filter(|message| message.role == Role::Assistant);
        assert_eq!(replies.map(|reply| reply.text).collect::<Vec<_>>(), ["answer"]);
        agent.assert_ends_with(&["a"]);
        agent.assert_append_only();
    }
}

/// Headroom 1542.
#[tokio::test]
async fn a_compressed_request_goes_on_with_headers_that_fit_its_bytes() {
    let compress = |encoding, body: &[u8]| match encoding {
        "zstd" => zstd::encode_all(body, 1).unwrap(),
        _ => {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(body).unwrap();
            encoder.finish().unwrap()
        }
    };
    let rig = Rig::start().await;
    for encoding in ["gzip", "zstd"] {
        for mut agent in rig.agents() {
            agent.push_user("Go");
            let body = compress(encoding, agent.request().to_string().as_bytes());
            let request = agent.begin([plan(&["a"]), Reply::text("hi")]).await;
            let live = request.header("content-encoding", encoding).body(body).open().await;
            assert_eq!(agent.finish(live).await.text, "hi");
            for round in &agent.rounds {
                assert_eq!(round.header("content-encoding"), None);
                assert_eq!(round.header("content-length"), Some(&*round.body.len().to_string()));
            }
        }
    }
}

/// LiteLLM 40118 and 33024. The id of the first round names a response that ends in our unanswered call.
#[tokio::test]
async fn a_response_id_continues_from_the_last_round() {
    for mut agent in Rig::start().await.agents_on(Api::Responses) {
        agent.memory = Memory::PreviousResponse;
        let first = agent.say("Go", [plan(&["a"]), Reply::text("hi")]).await;
        let second = agent.say("More", [Reply::text("ok")]).await;
        assert_eq!(second.reply["previous_response_id"], first.reply["id"]);

        let id = agent.last_round().json()["previous_response_id"].clone();
        let upstreams =
            http::get(&format!("{}/responses/{}", agent.rig.upstream.url(), string(&id)))
                .send()
                .await
                .ok();
        assert_eq!(upstreams["output"][0]["content"][0]["text"], "hi");
        agent.assert_ends_with(&["a"]);
        agent.assert_append_only();
    }
}

/// new-api 5483.
#[tokio::test]
async fn blocks_around_our_call_are_numbered_densely() {
    let mut agent = Rig::start().await.agent(Api::Messages, true);
    let answer = agent.say("Go", [Reply::text("First").and_plan(&["a"]).and_work()]).await;
    let starts = answer.events.iter().filter(|event| event.name == "content_block_start");
    let starts: Vec<_> = starts
        .map(|event| json!([event.data["index"], event.data["content_block"]["type"]]))
        .collect();
    assert_eq!(starts, [json!([0, "text"]), json!([1, "tool_use"])]);
}
