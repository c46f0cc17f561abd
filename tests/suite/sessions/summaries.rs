//! The plan outlives a compaction that leaves nothing but a summary.

use super::*;

const NARRATION: &str = "I have read the invoices module, and will look at rounding next.";

#[tokio::test]
async fn through_two_compactions_and_a_restart() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Build it", [plan(&["A", "B"]).and_work()]).await;
        let session = agent.session.clone();
        compact(&mut agent, SUMMARY).await;
        agent.rig.proxy.restart().await;
        agent.turn([work()]).await;
        agent.assert_ends_with(&["A", "B"]);
        assert_eq!(recognised_by(&agent).await, "summary");

        agent.go_on([plan(&["☑ A", "B"]), Reply::text("Done.")]).await;
        agent.assert_append_only();
        compact(
            &mut agent,
            &format!("{SUMMARY}\nSince then the rounding helper has been replaced."),
        )
        .await;
        agent.turn([work()]).await;
        agent.assert_ends_with(&["B"]);
        assert_eq!(agent.session, session);
    }
}

#[tokio::test]
async fn a_summariser_with_no_profile_is_known_by_what_it_quotes() {
    for quotes_id in [true, false] {
        for mut agent in Rig::start()
            .await
            .agents()
            .filter(|agent| !quotes_id || APIS_WITH_IDS.contains(&agent.api))
        {
            agent.say("Build it", [Reply::text(NARRATION).and_plan(&["A", "B"]).and_work()]).await;
            let quote = if quotes_id {
                format!("called {}", agent.waiting[0].id)
            } else {
                NARRATION.into()
            };
            // The summariser is not shown this later turn, whose plan is the one that counts.
            agent.go_on([plan(&["☑ A", "B"]).and_work()]).await;
            let side =
                ask_aside(&agent, &format!("Condense this.\nassistant: {quote}"), SUMMARY).await;
            assert!(
                side.last_round().tool_names().is_empty()
                    && recitations(side.last_round()).is_empty()
            );

            restart_from(&mut agent, SUMMARY);
            agent.turn([work()]).await;
            agent.assert_ends_with(&["B"]);
        }
    }
}

#[tokio::test]
async fn half_of_its_lines_are_enough_and_fewer_are_not() {
    let lines: Vec<_> =
        (0..4).map(|n| format!("Finding number {n} about the rounding of invoices.")).collect();
    for (kept, expected) in [(2, &["A"][..]), (1, &[])] {
        let mut agent = Rig::start().await.agent(Api::Chat, true);
        agent.say("Build it", [plan(&["A"]).and_work()]).await;
        compact(&mut agent, &lines.join("\n")).await;
        restart_from(&mut agent, &lines[..kept].join("\n"));
        agent.turn([work()]).await;
        agent.assert_ends_with(expected);
    }
}

#[tokio::test]
async fn an_old_message_that_is_kept_does_not_hide_later_turns() {
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    agent.say("Build it", [plan(&["A", "B"]).and_work()]).await;
    agent.go_on([plan(&["☑ A", "B"]).and_work()]).await;
    let pinned = agent.history[..3].to_vec();
    compact(&mut agent, SUMMARY).await;
    agent.history.splice(..0, pinned);
    agent.turn([work()]).await;
    agent.assert_ends_with(&["B"]);
}

#[tokio::test]
async fn a_retry_after_a_compaction_sees_the_plan_as_it_stood() {
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    agent.say("Build it", [plan(&["A", "B"]).and_work()]).await;
    compact(&mut agent, SUMMARY).await;
    agent.clone().turn([plan(&["☑ A", "B"]).and_work()]).await;
    agent.turn([work()]).await;
    agent.assert_ends_with(&["A", "B"]);
}

#[tokio::test]
async fn a_summary_of_unknown_origin_joins_the_first_session_it_is_seen_with() {
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    agent.say("Build it", [plan(&["A"]).and_work()]).await;
    ask_aside(&agent, &format!("Some tools were called.\n{SUMMARISE}"), SUMMARY).await;
    agent.history[0] = Api::Chat.user(&as_kept(SUMMARY));
    agent.go_on([work()]).await;

    restart_from(&mut agent, SUMMARY);
    agent.say("Carry on", [work()]).await;
    agent.assert_ends_with(&["A"]);
    let listed = agent.rig.proxy.admin("GET", "/sessions").send().await.ok();
    assert_eq!(elements(&listed["sessions"]).len(), 1);
}

#[tokio::test]
async fn the_same_summary_of_two_conversations_leads_to_neither() {
    for summariser in
        [None, Some(SUMMARISE), Some("A summariser that has no profile and quotes nothing")]
    {
        let mut first = Rig::start().await.agent(Api::Chat, true);
        let mut second = first.afresh(Api::Chat);
        first.say("Build it", [plan(&["First"]).and_work()]).await;
        second.say("Build it", [plan(&["Second"]).and_work()]).await;
        compact(&mut first, SUMMARY).await;
        match summariser {
            None => compact(&mut second, SUMMARY).await,
            Some(prompt) => drop(ask_aside(&second, prompt, SUMMARY).await),
        }
        restart_from(&mut second, SUMMARY);
        second.turn([work()]).await;
        second.assert_ends_with(&[]);
    }
}

#[tokio::test]
async fn a_task_that_a_summary_repeats_leads_nobody_to_it() {
    let task = "Move the billing service from floats to integer cents.\nKeep the public API exactly as it is today.";
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    agent.say(task, [plan(&["A"]).and_work()]).await;
    compact(&mut agent, &format!("{task}\nThe invoices module has been read so far.")).await;
    let mut stranger = agent.afresh(Api::Chat);
    stranger.say(task, [work()]).await;
    stranger.assert_ends_with(&[]);
}

#[tokio::test]
async fn a_reply_pasted_into_a_chat_does_not_bring_its_plan() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Build it", [Reply::text(NARRATION).and_plan(&["A"]).and_work()]).await;
        let mut chat =
            ask_aside(&agent, &format!("What does this mean?\n{NARRATION}"), SUMMARY).await;
        for _ in 0..2 {
            chat.say("Tell me more", [Reply::text("There is no more.")]).await;
            chat.assert_ends_with(&[]);
            assert_ne!(chat.session, agent.session);
        }
    }
}

#[tokio::test]
async fn a_summariser_with_no_profile_may_replay_the_conversation_without_its_tools() {
    for mut agent in Rig::start().await.agents() {
        agent.rig.upstream.set_strict(false);
        agent.say("Build it", [plan(&["A"]).and_work()]).await;
        let mut summariser = agent.clone();
        summariser.tools.clear();
        summariser.say("Condense all of the above.", [Reply::text(SUMMARY)]).await;
        restart_from(&mut agent, SUMMARY);
        agent.turn([work()]).await;
        agent.assert_ends_with(&["A"]);
    }
}

#[tokio::test]
async fn branches_from_one_compaction_item_keep_their_own_plans() {
    let mut agent = Rig::start().await.agent(Api::Responses, true);
    agent.say("Build it", [plan(&["A", "B"]), Reply::text("Planned")]).await;
    let body = json!({"model": "scripted", "input": agent.history});
    agent.history = elements(
        &agent.http("POST", "/v1/responses/compact").json(body).send().await.ok()["output"],
    )
    .to_vec();
    agent.clone().say("Carry on", [plan(&["☑ A", "B"]).and_work()]).await;
    agent.say("Keep going", [work()]).await;
    agent.assert_ends_with(&["A", "B"]);
}

/// Agno asks for it so, with the transcript in the system prompt, and puts the text into its agent's system prompt.
#[tokio::test]
async fn a_summary_in_json_is_known_by_its_text_or_as_it_came() {
    let topics = ["The rounding of amounts in invoices", "Tests of the module for invoices"];
    let in_json = json!({"summary": SUMMARY, "topics": topics}).to_string();
    for kept in [SUMMARY, &in_json] {
        let mut agent = Rig::start().await.agent(Api::Chat, false);
        agent.say("Build it", [plan(&["A", "B"]), Reply::text(NARRATION)]).await;
        let mut side = agent.afresh(Api::Chat);
        side.tools.clear();
        side.system = format!(
            "Give a summary.\n<conversation>User: Build it\nAssistant: {NARRATION}\n</conversation>"
        );
        side.set("response_format", json!({"type": "json_object"}));
        side.say("Provide the summary of the conversation.", [Reply::text(&in_json)]).await;

        agent.history.clear();
        agent.system += &format!("\n<summary>\n{kept}\n</summary>");
        agent.say("Go on", [work()]).await;
        agent.assert_ends_with(&["A", "B"]);
    }
}

/// Its summariser has the agent's tools, and the summary comes back as the model's own message.
#[tokio::test]
async fn continues_checklist_is_mirrored_and_outlives_its_compaction() {
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    let schema = json!({"type": "object", "properties": {"checklist": {"type": "string"}}});
    agent.tools.push(agent.api.tool_with(
        "Checklist",
        "Create or update a task checklist.",
        schema,
    ));
    agent
        .say("Build it", [Reply::call("Checklist", json!({"checklist": "- [x] A\n- [ ] B"}))])
        .await;
    let prompt =
        "Please provide a concise summary of our conversation so far, capturing the key context.";
    agent.say(prompt, [Reply::text(SUMMARY)]).await;

    agent.history =
        vec![json!({"role": "assistant", "content": format!("[COMPACTED HISTORY]\n{SUMMARY}")})];
    agent.say("continue", [work()]).await;
    agent.assert_ends_with(&["B"]);
    assert_eq!(agent.last_round().tool_names(), ["shell", "Checklist"]);
}
