//! Undoes `Content-Encoding`.

use std::io;

use async_compression::tokio::bufread::{GzipDecoder, ZlibDecoder, ZstdDecoder};
use bytes::Bytes;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use http::{HeaderMap, header::CONTENT_ENCODING};
use tokio_util::io::{ReaderStream, StreamReader};

const CHUNK_BYTES: usize = 32 * 1024;

pub type ByteStream = BoxStream<'static, io::Result<Bytes>>;

/// `None` for a coding that we do not know, and for one upon another: no limit could see what is between them.
pub fn decoded(chunks: ByteStream, headers: &HeaderMap) -> Option<ByteStream> {
    let listed = headers
        .get_all(CONTENT_ENCODING)
        .iter()
        .flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    let mut codings = listed
        .map(|coding| coding.trim_ascii().to_ascii_lowercase())
        .filter(|coding| !coding.is_empty() && coding != b"identity");
    let Some(coding) = codings.next() else { return Some(chunks) };
    let reader = StreamReader::new(chunks);
    Some(match &coding[..] {
        _ if codings.next().is_some() => return None,
        b"gzip" | b"x-gzip" => {
            let mut decoder = GzipDecoder::new(reader);
            decoder.multiple_members(true);
            ReaderStream::with_capacity(decoder, CHUNK_BYTES).boxed()
        }
        b"zstd" => {
            let mut decoder = ZstdDecoder::new(reader);
            decoder.multiple_members(true);
            ReaderStream::with_capacity(decoder, CHUNK_BYTES).boxed()
        }
        b"deflate" => ReaderStream::with_capacity(ZlibDecoder::new(reader), CHUNK_BYTES).boxed(),
        _ => return None,
    })
}

/// Lets other tasks and timers run between slices, since a decoder can read much and give nothing.
pub fn in_slices(bytes: Bytes) -> ByteStream {
    let slices = stream::iter((0..bytes.len()).step_by(CHUNK_BYTES)).then(move |start| {
        let slice = bytes.slice(start..bytes.len().min(start + CHUNK_BYTES));
        async move {
            if start > 0 {
                tokio::task::yield_now().await;
            }
            Ok(slice)
        }
    });
    slices.boxed()
}
