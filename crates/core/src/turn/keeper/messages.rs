//! The user's messages that are to be asked about: the newest, and earlier ones that got no answer.

use crate::{
    session::Mark,
    turn::{Input, Order},
};

/// So many earlier messages are asked about in one turn.
const MAX_LATE: usize = 4;
/// A question that can never be answered must not stand in the way of newer ones for good.
const MAX_TRIES: u32 = 5;

pub(super) struct Message<'r> {
    pub order: Order<'r>,
    pub failures: u32,
    /// It came in an earlier turn.
    pub is_late: bool,
}

impl<'r> Message<'r> {
    /// Those of `unheard` that the request still has, and then `newest`.
    pub fn due(input: &Input<'r>, unheard: &[(Mark, u32)], newest: Option<Order<'r>>) -> Vec<Self> {
        let is_newest = |mark| newest.as_ref().is_some_and(|order| order.mark == mark);
        let recent = &unheard[unheard.len().saturating_sub(MAX_LATE)..];
        let late =
            recent.iter().filter(|(mark, _)| !is_newest(*mark)).filter_map(|&(mark, failures)| {
                Some(Self { order: Order::find(input, mark)?, failures, is_late: true })
            });
        let mut due: Vec<_> = late.collect();
        due.extend(newest.map(|order| Self { order, failures: 0, is_late: false }));
        due
    }

    /// What to remember of it, if it is to be asked about again.
    pub fn for_later(&self) -> Option<(Mark, u32)> {
        (self.failures < MAX_TRIES).then_some((self.order.mark, self.failures))
    }
}
