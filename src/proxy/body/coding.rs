//! Undoes `Content-Encoding`.

use std::io;

use async_compression::tokio::bufread::{GzipDecoder, ZlibDecoder, ZstdDecoder};
use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use http::{HeaderMap, header::CONTENT_ENCODING};
use tokio_util::io::{ReaderStream, StreamReader};

const CHUNK_BYTES: usize = 32 * 1024;
const MAX_CODINGS: usize = 2;

pub type Chunks = BoxStream<'static, io::Result<Bytes>>;

/// `None` for a coding that we do not know.
pub fn decoded(mut chunks: Chunks, headers: &HeaderMap) -> Option<Chunks> {
    let listed = headers
        .get_all(CONTENT_ENCODING)
        .iter()
        .flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    let codings = listed
        .map(|coding| coding.trim_ascii().to_ascii_lowercase())
        .filter(|coding| !coding.is_empty() && coding != b"identity");
    for (depth, coding) in codings.rev().enumerate() {
        let reader = StreamReader::new(chunks);
        chunks = match &coding[..] {
            _ if depth == MAX_CODINGS => return None,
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
        };
    }
    Some(chunks)
}
