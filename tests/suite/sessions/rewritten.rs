//! The plan outlives what clients do to a reply before they send it back.

use std::collections::HashSet;

use super::*;

fn random_id() -> String {
    format!("chatcmpl-tool-{:032x}", rand::random::<u128>())
}

const REWRITES: [fn(&str) -> String; 5] = [
    |id| id.replace('-', "_"),
    |id| id.replace('-', ""),
    |id| id[..24].to_owned(),
    |id| format!("{id}_2"),
    |id| format!("call_{}", &blake3::hash(id.as_bytes()).to_hex()[..40]),
];

#[tokio::test]
async fn ids_that_are_shortened_repunctuated_added_to_or_hashed() {
    let rig = Rig::start().await;
    for rewrite in REWRITES {
        for mut agent in rig.agents_with_ids() {
            agent.say("Build it", [plan(&["A", "B"]), work().call_id(random_id())]).await;
            for (list, open) in [(&["☑ A", "B"][..], &["A", "B"][..]), (&["☑ A", "B", "C"], &["B"])]
            {
                rewrite_id(&mut agent, rewrite);
                agent.go_on([plan(list).and_work().call_id(random_id())]).await;
                agent.assert_ends_with(open);
            }
            agent.assert_append_only();
        }
    }
}

#[tokio::test]
async fn twins_whose_ids_are_rewritten_never_get_each_others_plan() {
    let rig = Rig::start().await;
    for (number, rewrite) in REWRITES.into_iter().enumerate() {
        let base = rig.agent(Api::Chat, true);
        let mut twins = ["Mine", "Theirs"].map(|item| (base.afresh(Api::Chat), item));
        for (twin, item) in &mut twins {
            twin.say("Build it", [plan(&[item]).and_work().call_id(random_id())]).await;
        }
        for (mut twin, item) in twins {
            rewrite_id(&mut twin, rewrite);
            twin.go_on([work()]).await;
            let is_hashed = number == REWRITES.len() - 1;
            twin.assert_ends_with(&Vec::from_iter((!is_hashed).then_some(item)));
        }
    }
}

#[tokio::test]
async fn the_twin_of_a_deleted_session_is_not_taken_for_it_with_its_ids_rewritten() {
    let mut deleted = Rig::start().await.agent(Api::Chat, true);
    deleted.afresh(Api::Chat).say("Build it", [plan(&["Theirs"]).and_work()]).await;
    deleted.say("Build it", [plan(&["Mine"]).and_work()]).await;
    deleted.rig.proxy.admin("DELETE", &format!("/sessions/{}", deleted.session)).send().await;
    deleted.go_on([work()]).await;
    deleted.assert_ends_with(&[]);
}

#[tokio::test]
async fn our_ids_collide_neither_with_the_clients_nor_with_each_other() {
    let rig = Rig::start().await;
    for id in ["call_0", "todo_write:0", "call_Zk3vQ8mXw1LpT7bN"] {
        let mut agent = rig.agent(Api::Chat, true);
        agent.push_user("Build it");
        for number in 0..3 {
            let item = format!("Step {number}");
            agent.turn([plan(&[&item]).call_id(id), work().call_id("call_0")]).await;
            agent.waiting[0].id = format!("call_{number}");
            agent.history.last_mut().unwrap()["tool_calls"][0]["id"] =
                agent.waiting[0].id.clone().into();
            agent.push_results("ok");
        }
        agent.turn([work()]).await;
        agent.assert_ends_with(&["Step 2"]);
        agent.assert_append_only();
        let calls = agent.last_round().context().into_iter().flat_map(|message| message.calls);
        assert_eq!(calls.map(|call| call.id).collect::<HashSet<_>>().len(), 6);
    }
}

#[tokio::test]
async fn an_upstream_that_stores_our_call_gets_its_result_under_its_own_id() {
    let rig = Rig::start().await;
    for memory in [Memory::PreviousResponse, Memory::Conversation] {
        let mut agent = rig.agent(Api::Responses, true).remembering(memory);
        agent.say("Build it", [plan(&["A"]).call_id("call_0"), work()]).await;
        agent.go_on([plan(&["B"]).call_id("call_1").and_work()]).await;
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["B"]);
    }
}

#[tokio::test]
async fn text_and_calls_that_come_back_as_two_messages() {
    let rig = Rig::start().await;
    for is_random in [true, false] {
        let mut agent = rig.agent(Api::Chat, true);
        let reading = || {
            Reply::text("Reading now.").and_work().call_id(if is_random {
                random_id()
            } else {
                "call_0".into()
            })
        };
        agent.say("Build it", [Reply::text("Planning first.").and_plan(&["A"]), reading()]).await;
        for _ in 0..2 {
            let mut calls = agent.history.pop().unwrap();
            agent.history.extend([Api::Chat.assistant(string(&calls["content"].take())), calls]);
            agent.go_on([reading()]).await;
            agent.assert_ends_with(&["A"]);
        }
        agent.assert_append_only();
        let sent = String::from_utf8_lossy(&agent.last_round().body);
        assert_eq!(
            ["Planning first.", "Reading now."].map(|text| sent.matches(text).count()),
            [1, 2]
        );
    }
}

#[tokio::test]
async fn a_refusal_that_comes_back_as_text() {
    const REFUSAL: &str = "I cannot help with that part.";
    for mut agent in Rig::start().await.agents_on(Api::Chat) {
        let refusal = agent.edited(Reply::text(REFUSAL), |event| {
            for message in ["/choices/0/message", "/choices/0/delta"] {
                if let Some(message) =
                    event.pointer_mut(message).filter(|it| it["content"].is_string())
                {
                    message["refusal"] = message["content"].take();
                }
            }
        });
        agent.say("Build it", [plan(&["A"]), refusal]).await;
        agent
            .history
            .push(json!({"role": "assistant", "content": [{"type": "text", "text": REFUSAL}]}));
        agent.say("Go on", [work()]).await;
        agent.assert_ends_with(&["A"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_compaction_block_that_is_all_that_comes_back() {
    for keeps_seal in [true, false] {
        for mut agent in Rig::start().await.agents_on(Api::Messages) {
            agent.say("Build it", [plan(&["A"]).and_work()]).await;
            let mut block =
                json!({"type": "compaction", "content": SUMMARY, "signature": items::id("sig")});
            let reply = items::reply_with(
                &agent,
                std::slice::from_ref(&block),
                json!({"stop_reason": "compaction"}),
            );
            agent.go_on([reply]).await;
            block.as_object_mut().unwrap().retain(|key, _| keeps_seal || key != "signature");
            agent.history = vec![json!({"role": "assistant", "content": [block]})];
            agent.say("Go on", [work()]).await;
            agent.assert_ends_with(&["A"]);
            assert_eq!(recognised_by(&agent).await, "summary");
        }
    }
}

#[tokio::test]
async fn with_hashed_ids_any_difference_in_the_prompts_tells_two_conversations_apart() {
    let rules = "Follow the conventions of the team at every step. ".repeat(10);
    for differs_in_system in [false, true] {
        let base = Rig::start().await.agent(Api::Chat, true);
        let mut agents = ["1111", "2222"].map(|ticket| (base.afresh(Api::Chat), ticket));
        for (agent, ticket) in &mut agents {
            let mut task = format!("{rules}Ticket {ticket}. {rules}");
            if differs_in_system {
                agent.system = std::mem::replace(&mut task, "Fix it".into());
            }
            agent.say(&task, [plan(&[ticket]).and_work().call_id(random_id())]).await;
        }
        for (agent, ticket) in &mut agents {
            rewrite_id(agent, |id| blake3::hash(id.as_bytes()).to_hex()[..40].to_owned());
            agent.go_on([work()]).await;
            agent.assert_ends_with(&[ticket]);
        }
    }
}
