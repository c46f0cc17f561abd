//! A summary leads only to the branch whose history it replaced.

use super::*;

const EDIT: &str = "I will change the exporter so that every amount is parsed as a Decimal first.";
const LINE: &str = "refactor: replace float amounts with Decimal in the invoice exporter";
const TASK: &str = "Migrate the billing code from floats to Decimal, carefully, in several steps.";

async fn assert_is_stranger(mut stranger: Agent, of: &Agent, text: &str) {
    stranger.say(text, [Reply::text("Noted")]).await;
    stranger.assert_ends_with(&[]);
    assert_ne!(stranger.session, of.session);
}

#[tokio::test]
async fn a_reply_that_turns_up_elsewhere_leads_nobody_in_and_seeds_no_copy() {
    let prompts = [
        "You write commit messages.",
        "Summarize these changes as a commit message.",
        "Summarize the change below. Reply with only a git commit message.",
        "Give this conversation a title.",
        "What does this mean?",
    ];
    let rig = Rig::start().await;
    for (prompt, has_tools) in
        prompts.into_iter().flat_map(|prompt| [(prompt, true), (prompt, false)])
    {
        let mut stranger = rig.agent(Api::Chat, true);
        stranger.tools.retain(|_| has_tools);
        let mut agent = stranger.clone();
        agent.say("Build it", [plan(&["A"]), Reply::text(EDIT)]).await;
        let side =
            ask_aside(&agent, &format!("{prompt}\nUSER: Build it\nASSISTANT: {EDIT}"), LINE).await;
        assert!(side.last_round().tool_names().is_empty() && side.session.is_empty());

        let log = format!("Write release notes.\n\ncommit 63feefb\n    {LINE}\n");
        assert_is_stranger(stranger.clone(), &agent, &log).await;
        assert_is_stranger(stranger.named("other"), &agent, &log).await;
    }
}

#[tokio::test]
async fn a_summary_that_was_made_for_a_person_leads_nobody_in() {
    let rig = Rig::start().await;
    for goes_on in [false, true] {
        let mut agent = rig.agent(Api::Chat, true);
        agent.say("Build it", [Reply::text(EDIT).and_plan(&["A"]).and_work()]).await;
        ask_aside(&agent, &format!("Summarise this for my manager.\n{EDIT}"), SUMMARY).await;
        let mut stranger = agent.afresh(Api::Chat);
        if goes_on {
            agent.go_on([work()]).await;
        } else {
            stranger.tools = vec![Api::Chat.tool("send_mail")];
        }
        assert_is_stranger(stranger, &agent, &as_kept(SUMMARY)).await;
    }
}

#[tokio::test]
async fn a_parent_that_compacts_beside_a_fork_keeps_its_own_plan() {
    let rig = Rig::start().await;
    for (fork_calls, fork_is_first) in [(true, true), (true, false), (false, true), (false, false)]
    {
        for summariser in ["replay", "transcript", "json", "replies"] {
            let mut parent = rig.agent(Api::Chat, true);
            parent.say("Build it", [Reply::text(EDIT).and_plan(&["Parent"]).and_work()]).await;
            parent.push_results("ok");
            let mut fork = parent.clone();
            let mut run_fork = async || {
                let last = if fork_calls { work() } else { Reply::text("Done.") };
                fork.say("You are a fork.", [plan(&["Child"]), last]).await;
            };
            if fork_is_first {
                run_fork().await;
            }
            let transcript = match summariser {
                "transcript" => format!("user: Build it\nassistant: {EDIT}"),
                "json" => json!(parent.history).to_string(),
                _ => EDIT.to_owned(),
            };
            match summariser {
                "replay" => drop(parent.clone().say(SUMMARISE, [Reply::text(SUMMARY)]).await),
                _ => drop(ask_aside(&parent, &format!("{transcript}\n{SUMMARISE}"), SUMMARY).await),
            }
            if !fork_is_first {
                run_fork().await;
            }
            restart_from(&mut parent, SUMMARY);
            parent.turn([work()]).await;
            // Replies alone do not show whether the fork's turn was this conversation's.
            let is_in_doubt = summariser == "replies" && fork_is_first;
            parent.assert_ends_with(if is_in_doubt { &[] } else { &["Parent"] });
        }
    }
}

#[tokio::test]
async fn a_transcript_leads_past_its_last_quotable_reply_if_it_has_the_users_next_words() {
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    agent.say("Build it", [plan(&["A"]), Reply::text(EDIT)]).await;
    agent.say("Do it", [plan(&["B"]).and_work()]).await;
    ask_aside(
        &agent,
        &format!("Condense this.\nuser: Build it\nassistant: {EDIT}\nuser: Do it"),
        SUMMARY,
    )
    .await;
    restart_from(&mut agent, SUMMARY);
    agent.turn([work()]).await;
    agent.assert_ends_with(&["B"]);
}

/// Plans `item`, reads `files` and one more, and has the task and the results summarised.
async fn compact_results(agent: &mut Agent, item: &str, files: &[&str]) {
    agent.say(TASK, [Reply::text(EDIT).and_plan(&[item]).and_work()]).await;
    let mut transcript = format!("<conversation>\n[USER]: {TASK}\n");
    for file in files {
        let result = format!("def export_{file}(invoice): return round(sum(invoice.lines), 2)");
        agent.push_results(&result);
        agent.turn([work()]).await;
        transcript +=
            &format!("[ASSISTANT]: [Called tools: shell]\n[TOOL_RESULT (shell)]: {result}\n");
    }
    let mut summariser = agent.afresh(agent.api);
    summariser.tools.clear();
    summariser.system = "You create structured summaries of agent conversations.".into();
    let summary = format!("The user wants billing tidied, and the work on {item} has begun.");
    summariser.say(&transcript, [Reply::text(&summary)]).await;
    restart_from(agent, &summary);
    agent.turn([work()]).await;
}

#[tokio::test]
async fn a_summariser_that_is_sent_only_the_task_and_results_is_traced_if_they_are_one_sessions() {
    for first in Rig::start().await.agents_with_ids() {
        let runs = [
            ("A", &[][..], true),
            ("B", &["a"], false),
            ("C", &["b", "c"], true),
            ("D", &["b", "c"], false),
        ];
        for (item, files, is_traced) in runs {
            let mut agent = first.afresh(first.api);
            compact_results(&mut agent, item, files).await;
            agent.assert_ends_with(&Vec::from_iter(is_traced.then_some(item)));
        }
    }
}

#[tokio::test]
async fn a_known_summary_that_another_kind_of_client_pastes_later_leads_nobody_in() {
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    agent.say("Build it", [plan(&["A"]).and_work()]).await;
    agent.clone().say(SUMMARISE, [Reply::text(SUMMARY)]).await;
    agent.go_on([work()]).await;
    let mut translator = agent.afresh(Api::Chat);
    translator.tools.clear();
    assert_is_stranger(translator, &agent, &format!("Translate this.\n{}", as_kept(SUMMARY))).await;
}

#[tokio::test]
async fn a_result_that_repeats_a_strangers_reply_does_not_lead_a_summariser_there() {
    const SAID: &str =
        "Timestamps reach the writer in local time, although the adapter documents them as UTC.";
    let rig = Rig::start().await;
    let mut stranger = rig.agent(Api::Chat, true);
    stranger.say("Look into the clock", [plan(&["Theirs"]).and_text(SAID).and_work()]).await;

    let task =
        "Move the whole of the billing service over to integer cents, and keep its tests passing.";
    let mut agent = stranger.afresh(Api::Chat);
    agent.say(task, [plan(&["Mine"]).and_work()]).await;
    ask_aside(&agent, &format!("{SUMMARISE}\n{task}\n{SAID}"), SUMMARY).await;
    restart_from(&mut agent, SUMMARY);
    agent.turn([work()]).await;
    assert_ne!(agent.session, stranger.session);
}
