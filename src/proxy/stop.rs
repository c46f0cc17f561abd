//! Why a turn ends without a complete reply.

use bytes::Bytes;
use http::Response;

use crate::{gateway::Problem, transport::body::Left};

pub(super) enum Stop {
    Left,
    Ours(Problem),
    /// The upstream's answer goes to the client as it is.
    Upstream(Box<Response<Bytes>>),
    /// The upstream ended its stream with an error event of its own.
    ErrorEvent,
}

impl From<Left> for Stop {
    fn from(Left: Left) -> Self {
        Self::Left
    }
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Ours(problem)
    }
}
