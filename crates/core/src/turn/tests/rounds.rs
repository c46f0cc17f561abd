//! What follows each reply.

use std::sync::Arc;

use super::kit::*;
use crate::{
    plan::{Plan, Write},
    session::{Author, Id, News, OthersChange, Revision},
    turn::{Attempt, Conclusion, History},
};

#[test]
fn a_reply_without_our_call_ends_the_turn() {
    let notes = Chat::new().turn([replied([text("Hello")])]);
    assert_eq!(notes.actions, ["send"]);
    assert!(notes.has_our_tool(0));
    assert_eq!(notes.outcome.conclusion, Conclusion::Complete);
    assert!(notes.record().inserted.hidden.is_none());
}

/// What our tool costs in one round.
fn tool_tokens() -> u64 {
    let tokens = Chat::new().turn([replied([work("call_1")])]).outcome.added.tool_tokens;
    assert!(tokens > 0);
    tokens
}

#[test]
fn a_write_alone_is_saved_and_answered_in_another_round() {
    let notes = Chat::new().turn([replied([write(&["Parse"])]), replied([work("call_1")])]);
    assert_eq!(notes.actions, ["send", "save", "send"]);
    assert_eq!(notes.attempts, [Attempt::First, Attempt::Next]);
    assert!(notes.messages(1).starts_with(notes.messages(0)));
    assert_eq!(notes.last_text(1), "☐ Parse [id: 1]\n(0/1 completed, 0 in progress, 1 pending)");
    assert_eq!(notes.revisions.len(), 1);
    assert_eq!(notes.outcome.added.tool_tokens, 2 * tool_tokens());
}

#[test]
fn a_write_beside_the_clients_call_is_answered_in_the_next_turn() {
    let mut chat = Chat::new();
    let first = chat.turn([replied([write(&["Parse"]), work("call_1")])]);
    assert_eq!(first.actions, ["send"]);

    chat.messages.extend(worked("call_1"));
    let second = chat.turn([replied([text("Done")])]);
    let answered: Vec<_> =
        second.messages(0)[2..].iter().map(|result| &result["tool_call_id"]).collect();
    assert_eq!(answered, ["call_Zq9x4Ours7", "call_1"]);
}

#[test]
fn each_request_ends_with_the_plan_and_keeps_earlier_recitations_unless_told_not_to() {
    for (history, recitations) in [(History::Keep, 2), (History::Drop, 1)] {
        let mut chat = Chat::planned(&["Parse"]);
        chat.options.history = history;
        chat.turn([replied([work("call_2")])]);
        chat.messages.extend(worked("call_2"));
        let notes = chat.turn([replied([text("Done")])]);
        assert!(notes.last_text(0).starts_with("ok\n\n<plan-status>\n☐ Parse\n"));
        assert_eq!(
            notes.requests[0]["messages"].to_string().matches("</plan-status>").count(),
            recitations
        );
    }
}

#[test]
fn a_write_that_an_edit_overtakes_is_made_again_on_top_of_it() {
    let by_person = Write::parse(r#"{"todos": [{"content": "Theirs"}]}"#).unwrap();
    let plan = Plan::NONE.edit(Plan::NONE, &by_person, &OPTIONS.rules).unwrap();
    let edit = Arc::new(Revision::new(Id::new(9, 9), Plan::NONE, plan, Author::Person, Vec::new()));
    let hidden = vec![replied([write(&["Mine"])]), replied([text("Noted")])];
    let last = vec![replied([write(&["Mine"]), work("call_1")])];
    for rounds in [hidden, last] {
        let mut chat = Chat::new();
        let changes = vec![OthersChange::Step { base: None, revision: edit.clone() }];
        chat.news = Some(News { changes, current: Some(edit.clone()), ..News::default() });
        let notes = chat.turn(rounds);

        let [revision] = &notes.revisions[..] else { panic!("{:?}", notes.revisions) };
        let texts: Vec<_> = revision.plan.items.iter().map(|item| &item.content).collect();
        assert_eq!(texts, ["Theirs", "Mine"]);
        assert!(
            notes
                .record()
                .last_listing()
                .unwrap()
                .ends_with("Kept as the user has just set them: \"Theirs\".")
        );
        assert_eq!(notes.outcome.added.tool_tokens, notes.requests.len() as u64 * tool_tokens());
    }
}

#[test]
fn a_model_that_only_plans_is_nudged_then_loses_the_tool_and_then_fails() {
    let notes = Chat::new().turn(std::array::from_fn::<_, 4, _>(|_| replied([write(&["Parse"])])));
    let is_nudged = |round| notes.last_text(round).contains("Go on with the work now");
    assert_eq!([1, 2].map(is_nudged), [false, true]);
    assert_eq!([2, 3].map(|round| notes.has_our_tool(round)), [true, false]);
    assert_eq!(notes.outcome.conclusion, Conclusion::RoundLimit(4));
}

#[test]
fn the_checklist_is_shown_before_the_next_round_and_only_for_a_change() {
    let mut chat = Chat::new();
    chat.options.shows_plan = true;
    let notes =
        chat.turn([replied([write(&["Parse"])]), replied([write(&["Parse"]), work("call_1")])]);
    assert_eq!(notes.actions, ["send", "save", "show", "send", "save"]);
}

#[test]
fn the_stop_guard_reminds_once_if_nothing_is_closed() {
    let mut chat = Chat::planned(&["Parse"]);
    chat.options.stop_guard = true;
    let notes = chat.turn([replied([text("Done.")]), replied([text("Really done.")])]);
    assert!(notes.last_text(1).starts_with("The plan still has open items."));
    assert_eq!(notes.outcome.conclusion, Conclusion::Complete);
}
