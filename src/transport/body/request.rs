//! A client's request body.

use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http::{HeaderMap, header::CONTENT_ENCODING};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};

use super::{Body, Fault, Reservation, Timed, coding::in_slices, decoded};
use crate::{
    config::Limits,
    gateway::{Code, Problem},
};

/// Closing a socket that has unread bytes resets it, and the client would never see our refusal.
const LINGER: Duration = Duration::from_secs(5);
/// `Content-Length` is only a claim.
const MAX_PREALLOCATION: u64 = 4 << 20;

/// If it is dropped unread, it is read and thrown away for a while.
pub struct RequestBody {
    unread: Option<Incoming>,
    /// `limits.body_time`: for all of a body that we read, or for each piece of one that we relay.
    patience: Duration,
}

impl RequestBody {
    pub fn new(body: Incoming, patience: Duration) -> Self {
        Self { unread: Some(body).filter(|body| !body.is_end_stream()), patience }
    }

    /// Whether its headers promise that it is within the limit, and in a coding that we know.
    pub fn is_readable(&self, headers: &HeaderMap, limits: &Limits) -> bool {
        let size = self.unread.as_ref().and_then(|body| body.size_hint().exact());
        size.is_some_and(|size| size <= limits.request_body.0)
            && decoded(in_slices(Bytes::new()), headers).is_some()
    }

    /// The bytes as they were sent, and decompressed.
    pub async fn read(
        mut self,
        headers: &HeaderMap,
        limits: &Limits,
        reservation: &mut Reservation,
    ) -> Result<(Bytes, Bytes), Problem> {
        let patience = self.patience;
        let read = async {
            let sent = self.collect(limits, reservation).await?;
            match headers.contains_key(CONTENT_ENCODING) {
                true => Ok((sent.clone(), decompress(sent, headers, limits, reservation).await?)),
                false => Ok((sent.clone(), sent)),
            }
        };
        tokio::time::timeout(patience, read).await.map_err(|_| problem(Fault::Silent(patience)))?
    }

    async fn collect(
        &mut self,
        limits: &Limits,
        reservation: &mut Reservation,
    ) -> Result<Bytes, Problem> {
        let Some(body) = &mut self.unread else { return Ok(Bytes::new()) };
        let announced = body.size_hint().lower();
        check_size(announced, limits)?;
        let mut bytes = Vec::with_capacity(announced.min(MAX_PREALLOCATION) as usize);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| problem(Fault::Broken(error)))?;
            append(&mut bytes, frame.data_ref().map_or(&[], |data| data), limits, reservation)?;
        }
        self.unread = None;
        Ok(bytes.into())
    }
}

async fn decompress(
    sent: Bytes,
    headers: &HeaderMap,
    limits: &Limits,
    reservation: &mut Reservation,
) -> Result<Bytes, Problem> {
    let unknown = || {
        Code::UnsupportedEncoding.because(
            "the request's Content-Encoding is not supported; use one of gzip, deflate and zstd",
        )
    };
    let mut chunks = decoded(in_slices(sent), headers).ok_or_else(unknown)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| {
            let coding = headers[CONTENT_ENCODING].as_bytes().escape_ascii();
            Code::BadRequest
                .because(format!("the request body cannot be decompressed as {coding}: {error}"))
        })?;
        append(&mut bytes, &chunk, limits, reservation)?;
        tokio::task::coop::consume_budget().await;
    }
    Ok(bytes.into())
}

fn append(
    bytes: &mut Vec<u8>,
    more: &[u8],
    limits: &Limits,
    reservation: &mut Reservation,
) -> Result<(), Problem> {
    check_size((bytes.len() + more.len()) as u64, limits)?;
    reservation.add(more.len())?;
    bytes.extend_from_slice(more);
    Ok(())
}

fn check_size(size: u64, limits: &Limits) -> Result<(), Problem> {
    match size > limits.request_body.0 {
        true => Err(Code::RequestTooLarge.because(format!(
            "the request body is over {} (limits.request_body)",
            limits.request_body
        ))),
        false => Ok(()),
    }
}

fn problem(fault: Fault) -> Problem {
    match fault {
        Fault::Broken(error) => {
            Code::BadRequest.because(format!("the request body broke off: {error}"))
        }
        Fault::Silent(time) => Code::RequestTimeout.because(format!(
            "the request body did not arrive in {} (limits.body_time)",
            humantime::format_duration(time)
        )),
    }
}

impl From<RequestBody> for Body {
    fn from(mut body: RequestBody) -> Self {
        match body.unread.take() {
            Some(unread) => Self::relayed(Timed::new(unread, body.patience).map_err(problem)),
            None => Self::Whole(Bytes::new()),
        }
    }
}

impl Drop for RequestBody {
    fn drop(&mut self) {
        if let (Some(mut body), Ok(runtime)) =
            (self.unread.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(tokio::time::timeout(LINGER, async move {
                while let Some(Ok(_)) = body.frame().await {}
            }));
        }
    }
}
