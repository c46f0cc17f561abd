//! Each rule of recognition, on records in maps.

mod maps;

use serde_json::{Value, json};

use self::maps::Shown;
use self::maps::{Maps, Verdict};
use super::Declared;
use crate::{
    session::{Clue, Naming, Side, Summariser},
    turn::tests::kit::{call, text, user, with_tools, work, worked, write},
};

const ID: &str = "call_Vx9aQ2mKp0LrT7bY";
const LATER_ID: &str = "call_Qw8eR3tYu1IoP6aS";
const LONG_TEXT: &str =
    "I have moved the parser into a module of its own, and have updated all of the imports.";
const SUMMARY: &str =
    "The user wants the parser fixed before Friday.\nTwo of its tests still fail on empty input.";

fn unnamed() -> Shown {
    (None, Declared { side: None, summariser: Summariser::Unlikely, is_count: false })
}

fn named(name: &str) -> Shown {
    (Some(Naming { name: name.into(), ..Naming::default() }), unnamed().1)
}

fn summariser() -> Shown {
    (
        None,
        Declared {
            side: Some(Side { summarises: true }),
            summariser: Summariser::Known,
            is_count: false,
        },
    )
}

/// The request after a task and a call for each of `ids`.
fn after(task: &str, ids: &[&str]) -> Value {
    let calls = ids.iter().flat_map(|id| worked(id));
    with_tools(&Vec::from_iter([user(task)].into_iter().chain(calls)))
}

impl Maps {
    /// A first turn in which the model plans `item`, and makes the call `id`.
    fn begin(&mut self, shown: Shown, task: &str, item: &str, id: &str) -> Verdict {
        self.turn(shown, after(task, &[]), [write(&[item]), work(id)])
    }

    fn ask(&mut self, shown: Shown, request: Value) -> Verdict {
        self.turn(shown, request, [text("Done")])
    }
}

#[track_caller]
fn assert_continues(verdict: &Verdict, first: &Verdict, clue: Clue, item: &str) {
    assert_eq!((verdict.clue, verdict.session.id), (clue, first.session.id));
    assert_eq!(verdict.plan, [item]);
}

#[track_caller]
fn assert_starts_afresh(verdict: &Verdict, other: &Verdict, clue: Clue) {
    assert_eq!((verdict.clue, verdict.plan.len()), (clue, 0));
    assert_ne!(verdict.session.id, other.session.id);
}

#[test]
fn the_same_task_alone_is_a_stranger() {
    let mut maps = Maps::default();
    let first = maps.begin(unnamed(), "Fix it", "Parse", ID);
    assert_starts_afresh(&maps.ask(unnamed(), after("Fix it", &[])), &first, Clue::New);
}

#[test]
fn a_random_id_is_enough_whatever_else_has_changed() {
    let mut maps = Maps::default();
    let first = maps.begin(unnamed(), "Fix it", "Parse", ID);
    assert_continues(&maps.ask(unnamed(), after("Reworded", &[ID])), &first, Clue::CallId, "Parse");
}

#[test]
fn a_rewind_gets_the_plan_as_it_stood() {
    let mut maps = Maps::default();
    let first = maps.begin(unnamed(), "Fix it", "Parse", ID);
    maps.turn(unnamed(), after("Fix it", &[ID]), [write(&["Test"]), work(LATER_ID)]);
    assert_continues(
        &maps.ask(unnamed(), after("Fix it", &[ID, LATER_ID])),
        &first,
        Clue::CallId,
        "Test",
    );
    assert_continues(&maps.ask(unnamed(), after("Fix it", &[ID])), &first, Clue::CallId, "Parse");
}

#[test]
fn an_id_that_recurs_needs_the_whole_history() {
    let mut maps = Maps::default();
    let first = maps.begin(unnamed(), "Fix it", "Parse", "call_0");
    assert_starts_afresh(&maps.ask(unnamed(), after("Other", &["call_0"])), &first, Clue::New);
    assert_continues(
        &maps.ask(unnamed(), after("Fix it", &["call_0"])),
        &first,
        Clue::History,
        "Parse",
    );
}

#[test]
fn a_tie_starts_a_new_session_unless_a_name_settles_it() {
    let mut maps = Maps::default();
    let first = maps.begin(named("one"), "Fix it", "Parse", "call_0");
    maps.begin(named("two"), "Fix it", "Other", "call_0");
    assert_starts_afresh(&maps.ask(unnamed(), after("Fix it", &["call_0"])), &first, Clue::Tie);
    assert_continues(
        &maps.ask(named("one"), after("Fix it", &["call_0"])),
        &first,
        Clue::History,
        "Parse",
    );
}

#[test]
fn a_long_reply_is_enough_and_a_short_one_is_not() {
    for (reply, clue) in [(LONG_TEXT, Clue::ReplyText), ("All done.", Clue::New)] {
        let mut maps = Maps::default();
        maps.begin(unnamed(), "Fix it", "Parse", ID);
        maps.turn(unnamed(), after("Fix it", &[ID]), [text(reply)]);
        let kept =
            [user("Earlier work"), json!({"role": "assistant", "content": reply}), user("Go on")];
        assert_eq!(maps.ask(unnamed(), with_tools(&kept)).clue, clue);
    }
}

#[test]
fn a_summary_leads_to_the_tip_of_its_branch_and_outranks_an_older_reply() {
    for kept in [&[][..], &[ID]] {
        let mut maps = Maps::default();
        let first = maps.begin(unnamed(), "Fix it", "Parse", ID);
        maps.turn(unnamed(), after("Fix it", &[ID]), [work(LATER_ID)]);
        let history = after("Fix it", &[ID, LATER_ID]);
        maps.turn(summariser(), history.clone(), [text(SUMMARY)]);
        maps.turn(unnamed(), history, [write(&["Test"]), work("call_Zx7cV4bNm2LkJ5hG")]);
        assert_continues(&maps.ask(unnamed(), after(SUMMARY, kept)), &first, Clue::Summary, "Test");
    }
}

#[test]
fn a_summary_that_two_sessions_gave_leads_to_neither() {
    let mut maps = Maps::default();
    let [first, _] = [ID, LATER_ID].map(|id| {
        let first = maps.begin(unnamed(), "Fix it", "Parse", id);
        maps.turn(summariser(), after("Fix it", &[id]), [text(SUMMARY)]);
        first
    });
    assert_starts_afresh(&maps.ask(unnamed(), after(SUMMARY, &[])), &first, Clue::Tie);
}

#[test]
fn a_request_without_tools_that_quotes_a_reply_is_a_side_request() {
    let mut maps = Maps::default();
    let first = maps.begin(unnamed(), "Fix it", "Parse", ID);
    maps.turn(unnamed(), after("Fix it", &[ID]), [text(LONG_TEXT)]);
    let quoting = [user(&format!("Sum this up.\nassistant: {LONG_TEXT}"))];

    let side = maps.ask(unnamed(), json!({"messages": quoting}));
    assert_starts_afresh(&side, &first, Clue::New);
    assert!(side.is_side);
    let side = maps.ask(
        (None, Declared { summariser: Summariser::Likely, ..unnamed().1 }),
        json!({"messages": quoting}),
    );
    assert_continues(&side, &first, Clue::Quote, "Parse");
    assert!(side.is_side);
    assert_starts_afresh(&maps.ask(unnamed(), with_tools(&quoting)), &first, Clue::New);
}

#[test]
fn a_task_from_a_recent_call_makes_a_child_with_no_plan() {
    const TASK: &str = "Find every use of the old parser, and list them";
    let mut maps = Maps::default();
    let delegating = [write(&["Parse"]), call(ID, json!({"prompt": TASK}))];
    let parent = maps.turn(unnamed(), after("Fix it", &[]), delegating);
    let child = maps.ask(unnamed(), after(TASK, &[]));
    assert_starts_afresh(&child, &parent, Clue::SubAgent);
    assert_eq!(child.session.parent, Some(parent.session.id));
}

#[test]
fn a_name_alone_resumes_unless_the_newcomer_lacks_a_tool_that_has_just_delegated() {
    let mut maps = Maps::default();
    let delegating = [write(&["Parse"]), call(ID, json!({"prompt": "Find the uses"}))];
    let first = maps.turn(named("job"), after("Fix it", &[]), delegating);
    let without_tools = json!({"messages": [user("Look around")]});
    assert_starts_afresh(&maps.ask(named("job"), without_tools), &first, Clue::SubAgent);
    assert_continues(&maps.ask(named("job"), after("Carry on", &[])), &first, Clue::Name, "Parse");
}

#[test]
fn another_name_gets_a_copy_and_leaves_the_original_alone() {
    let mut maps = Maps::default();
    let first = maps.begin(named("job"), "Fix it", "Parse", ID);
    let fork =
        maps.turn(named("fork"), after("Fix it", &[ID]), [write(&["Other"]), work(LATER_ID)]);
    assert_eq!((fork.clue, fork.session.origin), (Clue::Copy, Some(first.session.id)));
    assert_eq!(fork.plan, ["Parse"]);
    assert_continues(
        &maps.ask(named("job"), after("Fix it", &[ID])),
        &first,
        Clue::CallId,
        "Parse",
    );
}
