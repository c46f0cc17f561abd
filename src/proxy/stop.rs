//! Why a turn ends without a complete reply, and how a round comes to nothing.

use bytes::Bytes;
use http::Response;

use crate::{
    gateway::{Code, Problem},
    transport::body::Left,
    wire::{Json, Reply, Setup},
};

pub(super) enum Stop {
    Left,
    /// Another tenant took the seed first. The client has heard nothing, and the turn is played again.
    Outrun,
    Ours(Problem),
    /// The upstream's answer goes to the client as it is.
    Upstream(Box<Response<Bytes>>),
    /// The upstream ended its stream with an error event of its own.
    ErrorEvent,
}

impl Stop {
    /// This way of passing on the upstream's `error`, or an error of ours if that one names our tool.
    pub fn hiding_our_tool(self, error: &[u8], setup: &Setup) -> Self {
        if !setup.is_our_tool_named_in(error) {
            return self;
        }
        Self::Ours(
            Code::UpstreamBroken
                .because("the upstream failed over the model's update of its plan; retry"),
        )
    }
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

/// How a round came to nothing.
pub(super) enum Miss {
    Refused(Box<Response<Bytes>>),
    /// An error within a reply that began well, and what the client gets if nothing else is tried.
    RefusedWithin(Bytes, Stop),
    /// Nothing of it has reached the client.
    Unanswered(Problem),
    BrokeOff(Box<Reply>, Stop),
    Final(Stop),
}

impl Miss {
    /// For a `response` that is not a stream, and has `error` though its status says that all is well.
    pub fn error_within(error: Json<'_>, response: Response<Bytes>, setup: &Setup) -> Self {
        let stop = Stop::Upstream(response.into()).hiding_our_tool(error.bytes(), setup);
        Self::RefusedWithin(Bytes::copy_from_slice(error.bytes()), stop)
    }

    /// Only a failure of the connection is worth another attempt.
    pub fn before_output(problem: Problem) -> Self {
        if problem.code == Code::UpstreamBroken {
            Self::Unanswered(problem)
        } else {
            problem.into()
        }
    }
}

impl<T: Into<Stop>> From<T> for Miss {
    fn from(stop: T) -> Self {
        Self::Final(stop.into())
    }
}
