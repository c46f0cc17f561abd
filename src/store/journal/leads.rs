//! The table `leads`: an index of the marks that the journal's turns carry.
//!
//! Marks are random, so a fold rewrites pages all over their table, and its size is what they cost. A lead has only the
//! start of its mark and of its session's id, and the row that it leads to confirms it. It takes a quarter of the room
//! of a row of `marks`, and needs no index by session, since a session's rows say which leads it has.
//!
//! `marks` has all the other marks. Where both tables have one for a session, the later turn stands.

use crate::{
    session::{Id, Mark, SessionId},
    store::{Statement, engine::sql},
};

/// In SQL, the journal's rows `j` that the mark `?1` leads to, in the order of their sessions.
macro_rules! led_to {
    () => {
        " leads AS l CROSS JOIN journal AS j
          ON l.mark_start = substr(?1, 1, 8) AND j.arrival = l.arrival AND instr(j.marks, ?1) > 0 "
    };
}
pub(in crate::store) use led_to;

/// In SQL, the table `carried`: the marks of the journal's turns of the session `?1`, up to the turn `?2`.
macro_rules! with_carried {
    () => {
        "WITH RECURSIVE split (arrival, turn, marks, at) AS (
             SELECT j.arrival, j.turn, j.marks, 1 FROM turns AS t JOIN journal AS j ON j.arrival = t.arrival
             WHERE t.session = ?1 AND t.id <= ?2
             UNION ALL SELECT arrival, turn, marks, at + 16 FROM split WHERE at + 16 < length(marks)
         ), carried (mark, turn, mark_start, session_start, arrival) AS (
             SELECT substr(marks, at, 16), turn, substr(marks, at, 8), substr(?1, 5, 6), arrival FROM split
         ) "
    };
}

pub const LAST_TURN: Id = Id::from_bytes([u8::MAX; 16]);

/// The first four bytes of a session's id are zeroes.
pub(super) fn insertion(mark: Mark, session: SessionId, arrival: u64) -> Statement {
    sql!(
        "INSERT OR REPLACE INTO leads VALUES (substr(?1, 1, 8), substr(?2, 5, 6), ?3)",
        mark,
        session,
        arrival
    )
}

pub fn turn_in(mark: Mark, session: SessionId) -> Statement {
    let turn = concat!(
        "SELECT j.turn FROM",
        led_to!(),
        "WHERE l.session_start = substr(?2, 5, 6) AND j.session = ?2"
    );
    sql!(turn, mark, session)
}

/// Of both tables, as rows of `marks`.
pub fn all_marks_of(session: SessionId) -> Statement {
    let marks = concat!(
        with_carried!(),
        "SELECT mark, ?1, max(turn) FROM (
             SELECT mark, turn FROM carried CROSS JOIN leads USING (mark_start, session_start, arrival)
             UNION ALL SELECT mark, turn FROM marks WHERE session = ?1
         ) GROUP BY mark"
    );
    sql!(marks, session, LAST_TURN)
}

/// Deletes the journal's rows of a session up to the turn `last`, with their leads. It finds them by `turns`.
pub fn deletion(session: SessionId, last: Id) -> [Statement; 2] {
    let leads = concat!(
        with_carried!(),
        "DELETE FROM leads WHERE (mark_start, session_start, arrival) IN (SELECT mark_start, session_start, arrival FROM carried)"
    );
    let rows = "DELETE FROM journal WHERE arrival IN (SELECT arrival FROM turns WHERE session = ?1 AND id <= ?2)";
    [leads, rows].map(|deletion| sql!(deletion, session, last))
}
