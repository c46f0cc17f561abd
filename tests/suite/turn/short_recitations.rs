//! What recitations take of a long context, and when they are short.

use crate::support::*;

const ITEMS: [&str; 8] = [
    "▶ Move the invoice totals to integer cents",
    "Replace the rounding helper in the billing module",
    "Update the tax calculation and its fixtures",
    "Migrate the stored amounts in the database",
    "Change the public API to return cents",
    "Add regression tests for half-cent amounts",
    "Rewrite the section on money in the manual",
    "Run the whole suite and fix what fails",
];
const SHORT: &str = "<plan-status>\n▶ A\n+2 more\n</plan-status>";
const NO_ROOM: &str = "recitation.context_budget = 0";

fn tokens(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len()
}

/// A tool's output of exactly so many tokens.
fn output(length: usize) -> String {
    let log =
        "test billing::rounds_half_even_for_total_17 ... ok\nwarning: unused variable `rate`\n"
            .repeat(length / 10);
    let encoding = tiktoken_rs::o200k_base_singleton();
    encoding.decode(&encoding.encode_ordinary(&log)[..length]).unwrap()
}

async fn with_a_plan(mut agent: Agent) -> Agent {
    agent.say("Go", [plan(&["▶ A", "B", "C"]), work()]).await;
    agent
}

/// The share, in percent of the client's own text, that recitations have at turn 200. The model ticks as it goes.
async fn share_at_turn_200(mut agent: Agent, result_tokens: usize) -> f64 {
    let result = output(result_tokens);
    agent.say("Move billing to integer cents", [plan(&ITEMS).and_work()]).await;
    for turn in 2..=200 {
        let texts = ITEMS.map(|item| item.trim_start_matches("▶ "));
        let reply = match (turn / 26, turn % 26) {
            (next, 0) => {
                set(&[(texts[next - 1], "completed"), (texts[next], "in_progress")]).and_work()
            }
            _ => work_on(turn),
        };
        agent.push_results(&result);
        agent.turn([reply]).await;
        assert!(
            !open_items(agent.last_round()).is_empty(),
            "turn {turn} did not end with the plan"
        );
        if turn % 20 == 0 {
            agent.assert_append_only();
        }
        agent.rounds.drain(..agent.rounds.len().saturating_sub(2));
    }
    let recited: usize = recitations(agent.last_round()).iter().map(|block| tokens(block)).sum();
    assert_eq!(agent.stored().await["last_turn"]["context"]["recitations"], recited);
    // The client's calls and prompts are left out, which can only raise the share.
    100.0 * recited as f64 / (199 * result_tokens) as f64
}

#[tokio::test]
#[ignore = "takes minutes; `cargo test -- --ignored at_turn_200` runs it"]
async fn at_turn_200_recitations_are_a_small_share_of_the_context() {
    let rig = Rig::start().await;
    for api in APIS {
        for (result_tokens, most) in [(280, 12.0), (1000, 5.0)] {
            let share = share_at_turn_200(rig.agent(api, false), result_tokens).await;
            println!("{api:?}, results of {result_tokens} tokens: {share:.1}%");
            assert!(share <= most, "{share:.1}% with results of {result_tokens} tokens");
        }
    }
}

#[tokio::test]
async fn they_are_whole_until_the_context_has_had_its_fill() {
    for agent in Rig::configured("recitation.context_budget = 100").await.agents_of_every_memory() {
        let mut agent = with_a_plan(agent).await;
        for step in 0..8 {
            agent.go_on([work_on(step)]).await;
        }
        let blocks = recitations(agent.last_round());
        let whole = blocks.iter().take_while(|block| block.contains("☐ C")).count();
        assert_eq!(whole, 100usize.div_ceil(tokens(&blocks[0])));
        assert_eq!(blocks[whole..], vec![SHORT; blocks.len() - whole]);
        assert!(blocks.len() > whole);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn news_is_recited_whole() {
    for agent in Rig::configured(NO_ROOM).await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([work()]).await;
        assert_eq!(agent.last_recitation(), SHORT);

        agent.edit_plan("- [ ] A\n- [ ] B\n- [ ] D").await;
        agent.go_on([work()]).await;
        assert!(
            ["☐ B", "☐ D", "Removed: C"].iter().all(|line| agent.last_recitation().contains(line))
        );
        agent.go_on([Reply::text("Shall I go on?")]).await;
        agent.assert_ends_with(&["A"]);

        agent.say("Yes", [work()]).await;
        agent.assert_ends_with(&["A", "B", "D"]);
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["A"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_whole_listing_is_never_much_more_than_8000_tokens_back() {
    for agent in Rig::configured(NO_ROOM).await.streaming_agents() {
        let mut agent = with_a_plan(agent).await;
        let mut listed = Vec::new();
        for step in 0..6 {
            agent.push_results(&output(3200));
            agent.turn([work_on(step)]).await;
            listed.push(open_items(agent.last_round()).len());
        }
        assert_eq!(listed, [1, 1, 3, 1, 1, 3]);
    }
}

#[tokio::test]
async fn a_cut_is_followed_by_a_whole_listing() {
    for agent in Rig::configured(NO_ROOM).await.agents_with_ids() {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([work()]).await;
        agent.cut_history();
        agent.turn([work()]).await;
        agent.assert_ends_with(&["A", "B", "C"]);
    }
}

#[tokio::test]
async fn a_rewrite_after_short_recitations_is_answered_like_any_other() {
    for agent in Rig::configured(NO_ROOM).await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([work()]).await;
        agent.go_on([plan(&["☑ A", "▶ B"]), work()]).await;
        assert_eq!(
            agent.stored_plan().await,
            ["☑ A", "▶ B"],
            "the model had seen C, so it may drop it"
        );
    }
}

#[tokio::test]
async fn shortening_can_be_switched_off() {
    for agent in Rig::configured(&format!("{NO_ROOM}\nrecitation.shorten = false")).await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["A", "B", "C"]);
    }
}

#[tokio::test]
async fn the_api_says_what_is_ours_in_the_current_context() {
    for agent in Rig::start().await.agents_with_ids() {
        let mut agent = with_a_plan(agent).await;
        for _ in 0..3 {
            agent.go_on([work()]).await;
        }
        let block = tokens(&agent.last_recitation());
        let context = agent.stored().await["last_turn"]["context"].take();
        assert_eq!(context["recitations"], 3 * block);
        assert!(
            context["tool"].as_u64() > Some(100) && context["writes"].as_u64() > Some(30),
            "{context}"
        );

        agent.cut_history();
        agent.turn([work()]).await;
        let context = agent.stored().await["last_turn"]["context"].take();
        let block = tokens(&agent.last_recitation());
        assert_eq!(recitations(agent.last_round()).len(), 1);
        assert_eq!((&context["recitations"], &context["writes"]), (&json!(block), &json!(0)));
    }
}
