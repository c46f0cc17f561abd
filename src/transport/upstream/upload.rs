//! The body of a request to an upstream.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::{Buf, Bytes};
use hyper::body::{Frame, SizeHint};

use crate::{transport::body::Body, wire::Pieces};

pub enum Upload {
    /// Goes as one frame, so that hyper can hand many of its pieces to one system call.
    Rewritten(Pieces),
    Other(Body),
}

impl From<Bytes> for Upload {
    fn from(bytes: Bytes) -> Self {
        Self::Other(bytes.into())
    }
}

impl hyper::body::Body for Upload {
    type Data = Pieces;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Pieces>>>> {
        match self.get_mut() {
            Self::Rewritten(pieces) => {
                Poll::Ready(pieces.has_remaining().then(|| Ok(Frame::data(std::mem::take(pieces)))))
            }
            Self::Other(body) => {
                Pin::new(body).poll_frame(context).map_ok(|frame| frame.map_data(Pieces::from))
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Rewritten(pieces) => !pieces.has_remaining(),
            Self::Other(body) => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Rewritten(pieces) => SizeHint::with_exact(pieces.remaining() as u64),
            Self::Other(body) => body.size_hint(),
        }
    }
}
