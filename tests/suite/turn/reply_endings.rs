//! How a reply ends: streams that place their finish oddly, silence after a write, and clients that act in text.

use super::{
    chat_stream_variants::{ARGUMENTS, calls, chunk, chunks, finish, fragment},
    joined_rounds::events_until,
};
use crate::support::*;

fn finishes(answer: &Answer) -> Vec<&str> {
    answer
        .events
        .iter()
        .filter_map(|event| event.data["choices"][0]["finish_reason"].as_str())
        .collect()
}

/// ChatMock.
#[tokio::test]
async fn a_finish_after_each_call_becomes_one_after_them_all() {
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    let (ours, theirs) =
        ([fragment(0, "call_1", TOOL, ARGUMENTS)], [fragment(1, "call_2", "shell", "{}")]);
    let events = calls(&ours).chain([finish("tool_calls")]).chain(calls(&theirs));
    let answer =
        agent.say("Go", [chunks(events.chain([finish("tool_calls"), finish("stop")]))]).await;
    assert_eq!((answer.call_names(), finishes(&answer)), (vec!["shell"], vec!["tool_calls"]));
}

#[tokio::test]
async fn text_is_not_held_back_by_a_finish_that_came_too_early() {
    let (mut agent, gate) = (Rig::start().await.agent(Api::Chat, true), Gate::new());
    let pieces =
        ["One ", "two ", "three"].map(|text| chunk(json!({"content": text}), "stop".into()));
    agent.push_user("Go");
    let mut live = agent.begin([chunks(pieces).held_after(3, &gate)]).await.open().await;
    live.until("two ").await;
    gate.release();
    let answer = agent.finish(live).await;
    assert_eq!((&*answer.text, finishes(&answer)), ("One two three", vec!["stop"]));
}

#[tokio::test]
async fn a_stream_may_just_stop_if_nothing_that_was_due_is_missing() {
    let usage = json!({"id": "chatcmpl-1", "choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2}});
    let text = chunk(json!({"role": "assistant", "content": "Hello."}), Value::Null);
    let rig = Rig::start().await;
    for events in [vec![text.clone(), usage.clone()], vec![text.clone()]] {
        let mut agent = rig.agent(Api::Chat, true);
        agent.set("stream_options", json!({"include_usage": events.len() == 2}));
        agent.push_user("Go");
        let sent: String = events.iter().map(event).collect();
        assert_eq!(agent.begin([stream([sent.clone()])]).await.send().await.text(), sent);
    }

    let mut agent = rig.agent(Api::Chat, true);
    let write = [fragment(0, "call_1", TOOL, ARGUMENTS)];
    let first = stream(calls(&write).chain([usage.clone()]).map(|data| event(&data)));
    let answer = agent.say("Go", [first, stream([text, usage].map(|data| event(&data)))]).await;
    assert_eq!((&*answer.text, answer.usage), ("Hello.", Some((9, 4))));
}

#[tokio::test]
async fn the_upstreams_end_marker_is_relayed_and_the_finish_does_not_wait_for_it() {
    let rig = Rig::start().await;
    for (api, last) in [(Api::Responses, "response.completed"), (Api::Messages, "message_stop")] {
        for hidden_rounds in [0, 1] {
            let (mut agent, gate) = (rig.agent(api, true), Gate::new());
            let reply = Reply::text("ok");
            let before_marker = events_until(&agent, &reply, last);
            let events = reply.rendered_for(&agent).into_iter().chain(["data: [DONE]\n\n".into()]);
            let marked = stream(events.collect::<Vec<_>>()).held_after(before_marker, &gate);
            agent.push_user("Go");
            let rounds = std::iter::repeat_n(plan(&["a"]), hidden_rounds).chain([marked]);
            let mut live = agent.begin(rounds).await.open().await;
            live.until(last).await;
            gate.release();
            assert!(live.finish().await.text().ends_with("}\n\ndata: [DONE]\n\n"));
        }
    }
}

#[tokio::test]
async fn silence_after_a_write_gets_one_more_round() {
    let rig = Rig::start().await;
    for mut agent in rig.agents_of_every_memory() {
        let answer =
            agent.say("Go", [plan(&["a"]), Reply::empty(), Reply::text("It is planned.")]).await;
        assert_eq!(answer.text, "It is planned.");
        assert_eq!(
            agent.say("More", [plan(&["b"]), Reply::empty(), Reply::empty()]).await.text,
            ""
        );
        agent.assert_append_only();
        assert_eq!(rig.upstream.refusals(), [""; 0]);
    }
}

/// mini-swe-agent takes exactly one action a reply.
#[tokio::test]
async fn an_action_in_text_beside_a_write_reaches_the_client_alone() {
    let rig = Rig::start().await;
    for action in [
        "THOUGHT: I read it.\n```bash\ncat export.py\n```",
        "<read_file>a</read_file>",
        "Action: search",
        "ls -l",
    ] {
        for mut agent in rig.agents_of_every_memory() {
            agent = agent.without_tools();
            let answer =
                agent.say("Go", [Reply::text(action).and_plan(&["a"]).reasoning("Hmm")]).await;
            assert_eq!((&*answer.text, answer.finish), (action, Finish::Stop));
            agent
                .say(
                    "Observation: done",
                    [Reply::text("Let me tick it off.").and_plan(&["b"]), Reply::text("Next")],
                )
                .await;
            assert_eq!(our_results(agent.last_round()).len(), 2);
            agent.assert_append_only();
        }
    }
    assert_eq!(rig.upstream.refusals(), [""; 0]);
}

#[tokio::test]
async fn a_last_event_that_the_sdks_do_not_need_may_be_missing() {
    let rig = Rig::start().await;
    for (api, in_its_place) in
        [(Api::Messages, ""), (Api::Messages, "[DONE]"), (Api::Responses, "[DONE]")]
    {
        let mut agent = rig.agent(api, true);
        let mut events = Reply::text("Hello").rendered_for(&agent);
        events.pop();
        events.extend((!in_its_place.is_empty()).then(|| event(&in_its_place.into()).into()));
        agent.push_user("Go");
        assert_eq!(agent.begin([stream(events.clone())]).await.send().await.body, events.concat());
    }
}

/// Anthropic does this when a program upstream makes its next call.
#[tokio::test]
async fn a_message_may_open_with_all_its_content() {
    let whole = |content: Value| {
        let message = json!({"id": "msg_1", "role": "assistant", "content": content, "stop_reason": "tool_use", "usage": {}});
        stream(
            [json!({"type": "message_start", "message": message}), json!({"type": "message_stop"})]
                .iter()
                .map(event),
        )
    };
    let mut agent = Rig::start().await.agent(Api::Messages, true);
    let rounds =
        [whole(json!([items::plan(agent.api, &["a"])])), whole(json!([items::work(agent.api)]))];
    let answer = agent.say("Go", rounds).await;
    assert_eq!((answer.call_names(), &answer.finish), (vec!["shell"], &Finish::Calls));
    agent.assert_ends_with(&["a"]);
}
