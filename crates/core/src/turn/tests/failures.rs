//! What follows each failure.

use std::time::Duration;

use super::kit::*;
use crate::{
    session::Rung,
    turn::{Attempt, Commit, Conclusion, Event},
    wire::Reply,
};

#[test]
fn a_first_round_that_fails_is_the_clients_to_retry_and_leaves_nothing() {
    for failure in
        [refused(429, "slow down"), refused(401, "no"), Event::Unanswered, Event::Aborted]
    {
        let notes = Chat::planned(&["Parse"]).turn([failure]);
        assert_eq!(notes.outcome.conclusion, Conclusion::Failed);
        assert!(matches!(
            notes.outcome.commit,
            Commit { turn: None, summary: None, change: None, .. }
        ));
    }
}

#[test]
fn a_later_round_is_retried_twice_and_its_plan_is_kept() {
    let rounds = [
        replied([write(&["Parse"])]),
        refused(503, "busy"),
        Event::Unanswered,
        refused(429, "busy"),
    ];
    let notes = Chat::new().turn(rounds);
    let pauses = [250, 1000].map(|millis| Attempt::Retry(Duration::from_millis(millis)));
    assert_eq!(notes.attempts[2..], pauses);
    assert_eq!(notes.requests[1], notes.requests[3]);
    assert_eq!(notes.outcome.conclusion, Conclusion::Failed);
    assert_eq!(notes.record().state.revision, Some(notes.revisions[0].id));
}

#[test]
fn a_branch_whose_upstream_refuses_tools_goes_on_without_ours() {
    let mut chat = Chat::new();
    let first = chat.turn([refused(400, "no tools"), replied([work("call_1")])]);
    assert_eq!(first.requests[1], chat.request());

    chat.messages.extend(worked("call_1"));
    assert!(!chat.turn([replied([text("Done")])]).has_our_tool(0));
}

#[test]
fn a_call_in_a_round_that_broke_off_is_not_run() {
    let partial = Reply { parts: vec![text("Let me"), write(&["Parse"])], ..Reply::default() };
    let notes = Chat::new().turn([Event::BrokeOff(partial)]);
    assert_eq!(notes.outcome.conclusion, Conclusion::Failed);
    assert_eq!(notes.record().state.revision, None);
}

#[test]
fn a_client_that_leaves_unanswered_leaves_a_record_only_if_its_context_was_changed() {
    let unchanged = Chat::new().turn([Event::ClientLeft]);
    assert!(matches!(
        unchanged.outcome.commit,
        Commit { turn: None, summary: None, change: None, .. }
    ));
    let recited = Chat::planned(&["Parse"]).turn([Event::ClientLeft]);
    assert!(recited.record().inserted.recitation.is_some());
}

#[test]
fn a_retry_waits_as_long_as_the_upstream_asks() {
    let asked = Duration::from_secs(3);
    let busy = Event::Refused { status: 429, body: "slow down".into(), retry_after: Some(asked) };
    let notes = Chat::new().turn([replied([write(&["Parse"])]), busy, replied([text("Done")])]);
    assert_eq!(notes.attempts[2], Attempt::Retry(asked));
}

#[test]
fn each_cause_has_its_own_way_down_and_each_ends_in_the_clients_request() {
    let cases: [(_, &[Rung]); 4] = [
        ("invalid request", &[Rung::NoTool, Rung::Own]),
        ("prompt is too long", &[Rung::Shed, Rung::Own]),
        ("invalid signature", &[Rung::Shed, Rung::NoTool, Rung::Own]),
        ("tools", &[Rung::NoTool, Rung::Own]),
    ];
    for (message, rungs) in cases {
        let mut chat = Chat::planned(&["Parse"]);
        let notes = chat.turn(Vec::from_iter((0..=rungs.len()).map(|_| refused(400, message))));
        assert_eq!(notes.outcome.steps_down, rungs);
        assert_eq!(notes.requests.last(), Some(&chat.request()));
        assert_eq!(notes.outcome.conclusion, Conclusion::Failed);
    }
}
