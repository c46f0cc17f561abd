//! The journal's records are compressed, so that several rows share a page. A page of its own costs a row four writes.

use std::sync::{Mutex, PoisonError};

use rusqlite::{
    Connection,
    functions::{Context, FunctionFlags},
};
use zstd::bulk::{Compressor, Decompressor};

use crate::store::engine::{Result, StoreError};

/// The text that records have in common. It is part of the format, so it never changes.
const DICTIONARY: &[u8] = include_bytes!("packing.txt");
const LEVEL: i32 = 1;
/// SQLite's own limit on a text.
const MAX_RECORD_BYTES: u64 = 1_000_000_000;

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Gives the connection the SQL function `packed`.
pub(super) fn enable_packing(connection: &Connection) -> Result<()> {
    let packer = Compressor::with_dictionary(LEVEL, DICTIONARY).map_err(StoreError::new)?;
    add_function(connection, "packed", packer, |packer, text| Ok(packer.compress(text)?))
}

/// The same for `unpacked`.
pub(super) fn enable_unpacking(connection: &Connection) -> Result<()> {
    let unpacker = Decompressor::with_dictionary(DICTIONARY).map_err(StoreError::new)?;
    add_function(connection, "unpacked", unpacker, |unpacker, packed| {
        let size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten();
        let size =
            size.filter(|size| *size <= MAX_RECORD_BYTES).ok_or("a stored record is damaged")?;
        Ok(String::from_utf8(unpacker.decompress(packed, size as usize)?)?)
    })
}

fn add_function<C: Send + 'static, T: rusqlite::ToSql + 'static>(
    connection: &Connection,
    name: &str,
    coder: C,
    convert: fn(&mut C, &[u8]) -> std::result::Result<T, Failure>,
) -> Result<()> {
    let coder = Mutex::new(coder);
    let call = move |call: &mut Context<'_>| {
        let coder = &mut *coder.lock().unwrap_or_else(PoisonError::into_inner);
        let converted = call.get_raw(0).as_bytes_or_null()?.map(|bytes| convert(coder, bytes));
        converted.transpose().map_err(rusqlite::Error::UserFunctionError)
    };
    Ok(connection.create_scalar_function(name, 1, FunctionFlags::SQLITE_DETERMINISTIC, call)?)
}
