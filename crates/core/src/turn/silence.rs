//! A reply that would leave the client with nothing, through something of ours. The model is asked once more.

use super::Transcript;
use crate::wire::{Finish, Reply};

const AFTER_WRITE: &str = "The plan is saved. Now go on with the work, or give your answer.";
pub(super) const GO_ON: &str = "Go on with the work, or give your answer.";
const AFTER_ECHO: &str = "Do not repeat the plan. Go on with the work, or give your answer.";

/// A model may take its write for its whole answer, or a copy of the recitation.
pub(super) fn prompt_after(reply: &Reply, transcript: &Transcript) -> Option<&'static str> {
    if !reply.is_silent() || reply.finish != Finish::Chosen || transcript.has_output() {
        None
    } else if reply.was_filtered {
        Some(AFTER_ECHO)
    } else {
        (!transcript.current().is_empty()).then_some(AFTER_WRITE)
    }
}
