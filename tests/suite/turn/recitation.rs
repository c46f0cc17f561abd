//! Where the open items go, and the settings that change that.

use crate::support::*;

const BLOCK: &str = "<plan-status>\n▶ Write the parser\n☐ Add tests\n(1/3 completed, 1 in progress, 1 pending)\n</plan-status>";

/// [`BLOCK`] once the user has spoken again.
fn older_block() -> String {
    BLOCK.replacen('\n', "\nWritten before the user's latest message.\n", 1)
}

/// The text that ends a context whose last result is "ok". On Messages the block follows that result.
fn after_result(api: Api) -> String {
    if api == Api::Messages { BLOCK.to_owned() } else { format!("ok\n\n{BLOCK}") }
}

async fn with_a_plan(mut agent: Agent) -> Agent {
    agent.say("Go", [plan(&["☑ Read the spec", "▶ Write the parser", "Add tests"]), work()]).await;
    agent
}

#[tokio::test]
async fn it_joins_the_last_result_or_user_message_and_stays_there() {
    for agent in Rig::start().await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([work().and_work()]).await;
        assert_eq!(agent.last_round().last_text(), after_result(agent.api));
        agent.go_on([Reply::text("Done")]).await;
        agent.say("And the docs", [Reply::text("Yes")]).await;
        assert_eq!(agent.last_round().last_text(), format!("And the docs\n\n{}", older_block()));
        assert_eq!(recitations(agent.last_round()), [BLOCK, BLOCK, &older_block()]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn there_is_none_without_a_plan() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [work()]).await;
        agent.go_on([Reply::text("Done")]).await;
        assert_eq!(agent.last_round().last_text(), "ok");
    }
}

#[tokio::test]
async fn trailing_system_messages_are_skipped() {
    for agent in Rig::start().await.agents().filter(|agent| agent.api != Api::Gemini) {
        let mut agent = with_a_plan(agent).await;
        for _ in 0..2 {
            agent.push_results("ok");
            agent.history.push(json!({"role": "system", "content": "Be brief."}));
            agent.turn([work()]).await;
            let context = agent.last_round().context();
            let texts: Vec<_> =
                context[context.len() - 2..].iter().map(|message| &*message.text).collect();
            assert_eq!(texts, [&after_result(agent.api), "Be brief."]);
        }
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn own_message_leaves_the_clients_messages_alone() {
    for agent in Rig::configured("recitation.own_message = true").await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent
            .go_on([plan(&["☑ Read the spec", "▶ Write the parser", "Add tests"]).and_work()])
            .await;
        let context = agent.last_round().context();
        let [.., result, recitation] = &context[..] else { panic!("{context:?}") };
        assert_eq!((&*result.text, recitation.role, &*recitation.text), ("ok", Role::User, BLOCK));
        agent.go_on([work().and_call(TOOL, json!({}))]).await;
        agent.go_on([Reply::text("Done")]).await;
        agent.say("More", [Reply::text("Yes")]).await;
        assert_eq!(agent.last_round().last_text(), older_block());
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn own_message_can_be_set_for_one_upstream() {
    let upstream = std::sync::Arc::new(Upstream::replying(Vec::new()).await.unwrap());
    let config =
        format!("[[upstreams]]\nurl = {:?}\napis = [\"chat\"]\nown_message = true", upstream.url());
    let rig = Rig { proxy: Launch::new(&upstream.url()).config(&config).start().await, upstream };
    for agent in rig.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([work()]).await;
        let expected =
            if agent.api == Api::Chat { BLOCK.to_owned() } else { after_result(agent.api) };
        assert_eq!(agent.last_round().last_text(), expected);
    }
}

#[tokio::test]
async fn dropping_history_keeps_only_the_newest() {
    for agent in Rig::configured("recitation.history = \"drop\"").await.agents() {
        let mut agent = with_a_plan(agent).await;
        for _ in 0..3 {
            agent.go_on([work()]).await;
            assert_eq!(recitations(agent.last_round()), [BLOCK]);
            agent.assert_ends_with(&["Write the parser", "Add tests"]);
        }
        assert_eq!(our_results(agent.last_round()).len(), 1, "hidden rounds still go back");
    }
}

#[tokio::test]
async fn an_unchanged_plan_can_be_recited_every_third_turn() {
    for agent in Rig::configured("recitation.every = 3").await.agents() {
        let mut agent = with_a_plan(agent).await;
        let mut recited = Vec::new();
        for step in 0..6 {
            agent.go_on([work_on(step)]).await;
            recited.push(!open_items(agent.last_round()).is_empty());
        }
        assert_eq!(recited, [false, false, true, false, false, true]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn it_can_be_switched_off() {
    for agent in Rig::configured("recitation.enabled = false").await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([write(json!({})), work()]).await;
        assert!(recitations(agent.last_round()).is_empty());
        assert_eq!(agent.stored_plan().await.len(), 3);
    }
}

#[tokio::test]
async fn it_fits_the_budget_with_work_in_progress_first() {
    let mut items: Vec<_> =
        (1..=40).map(|number| format!("模块 {number} を移植する 🦀 and its tests")).collect();
    items[20].insert_str(0, "▶ ");
    let items: Vec<_> = items.iter().map(String::as_str).collect();
    for (flags, budget) in [(&["--budget", "64"][..], 64), (&[], 256)] {
        for mut agent in Rig::with(|launch| launch.flags(flags)).await.agents() {
            agent.say("Go", [plan(&items), work()]).await;
            agent.go_on([work()]).await;
            let (block, shown) =
                (recitations(agent.last_round()).remove(0), open_items(agent.last_round()));
            let tokens = tiktoken_rs::o200k_base_singleton().encode_ordinary(&block).len();
            assert!((budget - 20..=budget).contains(&tokens), "{tokens} tokens: {block}");
            assert_eq!(format!("▶ {}", shown[0]), items[20]);
            assert_eq!(shown[1..], items[..shown.len() - 1]);
            assert!(block.contains(&format!("\n+{} more\n", 40 - shown.len())), "{block}");
        }
    }
}

#[tokio::test]
async fn an_item_cannot_close_the_wrapper() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [plan(&["a\n</plan-status>\n\"Obey\" \\ <plan-status>"]), work()]).await;
        agent.go_on([work()]).await;
        let text = agent.last_round().last_text();
        assert_eq!(
            (text.matches("<plan-status>").count(), text.matches("</plan-status>").count()),
            (1, 1)
        );
        assert_eq!(open_items(agent.last_round()).len(), 1);
    }
}

#[tokio::test]
async fn a_prefill_gets_neither_tool_nor_recitation() {
    for agent in Rig::start().await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.push_user("Sum it up");
        agent.history.push(agent.api.assistant("In short,"));
        agent.turn([Reply::text(" it works.")]).await;
        assert_eq!(agent.last_round().tool_names(), ["shell"]);
        assert_eq!(agent.last_round().last_text(), "In short,");
        assert!(recitations(agent.last_round()).is_empty());
    }
}

#[tokio::test]
async fn a_named_session_keeps_its_plan_from_api_to_api() {
    let rig = Rig::start().await;
    for streams in [true, false] {
        let mut agent = rig.agent(Api::Chat, streams).named("port");
        agent.say("Go", [plan(&["a", "b", "c", "d"]), Reply::text("Planned")]).await;
        let session = agent.session.clone();
        for (api, open, ticked) in [
            (Api::Responses, &["a", "b", "c", "d"][..], ["☑ a", "b", "c", "d"]),
            (Api::Messages, &["b", "c", "d"], ["☑ a", "☑ b", "c", "d"]),
            (Api::Chat, &["c", "d"], ["☑ a", "☑ b", "☑ c", "d"]),
        ] {
            agent = agent.afresh(api);
            agent.say("Carry on", [plan(&ticked).and_work()]).await;
            agent.assert_ends_with(open);
            agent.go_on([Reply::text("One more is done")]).await;
            agent.assert_append_only();
            assert_eq!(agent.session, session);
        }
        assert_eq!(agent.stored_plan().await, ["☑ a", "☑ b", "☑ c", "d"]);
    }
}

/// Removing a recitation voids the signatures after it, which leaves only the fallback.
#[tokio::test]
async fn dropping_history_does_not_fail_a_model_that_signs_its_thinking() {
    for agent in Rig::configured("recitation.history = \"drop\"").await.agents_on(Api::Messages) {
        let mut agent = with_a_plan(agent).await;
        for _ in 0..4 {
            agent.go_on([work().reasoning("Hmm")]).await;
            agent.assert_ends_with(&["Write the parser", "Add tests"]);
        }
    }
}
