//! The lines of an export: a header, then rows by table, then an end marker.
//!
//! Each line after the header ends in a checksum of all the text so far. A line that is damaged, or that follows a lost
//! one, is thus refused before it is stored, even from a pipe.

use std::io::{BufRead, Read, Write};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

use super::tables::{Tables, insertions};
use crate::store::{Statement, schema};

const MAX_HEADER: u64 = 4 << 10;
const MAX_LINE: u64 = 4 << 30;
const FIRST_VERSION_WITH_CHECKSUMS: usize = 3;
const CHECKSUM_KEY: &str = ",\"checksum\":\"";
const CHECKSUM_DIGITS: usize = 32;
const LINE_END: &str = "\"}";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ExportLine {
    Plantail { version: usize, secret: String },
    Rows(Tables),
    End { sessions: u64 },
}

pub(super) struct ExportWriter<'o> {
    out: &'o mut dyn Write,
    so_far: blake3::Hasher,
}

pub(super) struct ExportReader<'i> {
    input: &'i mut dyn BufRead,
    so_far: blake3::Hasher,
    /// Of the store that it came from.
    pub version: usize,
    pub secret: [u8; 32],
    /// The number of the last line read, and of those so far that were sessions'.
    pub line: u64,
    sessions: u64,
}

impl<'o> ExportWriter<'o> {
    /// The header has no checksum of its own, so that an older release can read that it is too old.
    pub fn begin(out: &'o mut dyn Write, secret: &[u8; 32]) -> Result<Self> {
        let header = ExportLine::Plantail {
            version: schema::VERSION,
            secret: BASE64_STANDARD.encode(secret),
        };
        let (header, mut so_far) = (serde_json::to_string(&header)?, blake3::Hasher::new());
        so_far.update(header.as_bytes());
        writeln!(out, "{header}")?;
        Ok(Self { out, so_far })
    }

    pub fn put(&mut self, line: &ExportLine) -> Result<()> {
        let json = serde_json::to_string(line)?;
        let checksum = checksum_after(&mut self.so_far, json.as_bytes());
        let unclosed = &json[..json.len() - 1];
        Ok(writeln!(self.out, "{unclosed}{CHECKSUM_KEY}{checksum}{LINE_END}")?)
    }

    pub fn end(mut self, sessions: u64) -> Result<()> {
        self.put(&ExportLine::End { sessions })?;
        Ok(self.out.flush()?)
    }
}

impl<'i> ExportReader<'i> {
    pub fn open(input: &'i mut dyn BufRead) -> Result<Self> {
        let so_far = blake3::Hasher::new();
        let mut this = Self { input, so_far, version: 0, secret: [0; 32], line: 0, sessions: 0 };
        let Some(ExportLine::Plantail { version, secret }) = this.take(MAX_HEADER)? else {
            bail!("this is not a file from `plantail export`")
        };
        ensure!(
            version <= schema::VERSION,
            "the export's format is version {version}; upgrade plantail"
        );
        let secret = BASE64_STANDARD.decode(secret).ok().and_then(|secret| secret.try_into().ok());
        this.secret = secret.context("the export's secret is damaged")?;
        this.version = version;
        Ok(this)
    }

    /// What stores the next line. `None` at the export's end.
    pub fn next_line(&mut self) -> Result<Option<Vec<Statement>>> {
        let statements = match self.take(MAX_LINE)? {
            Some(ExportLine::Rows(tables)) => {
                self.sessions += u64::from(tables.contains_key("sessions"));
                insertions(&tables)
            }
            Some(ExportLine::End { sessions }) => {
                let found = self.sessions;
                ensure!(
                    found == sessions,
                    "the export is damaged: it has {found} of its {sessions} sessions"
                );
                let more = self.read_text(MAX_HEADER)?;
                ensure!(more.is_empty(), "the export goes on after its end, at line {}", self.line);
                return Ok(None);
            }
            _ => None,
        };
        statements
            .map(Some)
            .with_context(|| format!("line {} of the export is damaged or missing", self.line))
    }

    /// `None` if what comes next is not one of our lines.
    fn take(&mut self, limit: u64) -> Result<Option<ExportLine>> {
        let mut json = self.read_text(limit)?;
        let stated = remove_checksum(&mut json);
        let checksum = checksum_after(&mut self.so_far, &json);
        match stated {
            Some(stated) => ensure!(
                stated == checksum.as_bytes(),
                "line {} of the export is damaged, or the one before it is lost: its checksum is wrong",
                self.line
            ),
            None if self.version >= FIRST_VERSION_WITH_CHECKSUMS => return Ok(None),
            None => {}
        }
        Ok(serde_json::from_slice(&json).ok())
    }

    fn read_text(&mut self, limit: u64) -> Result<Vec<u8>> {
        self.line += 1;
        let mut text = Vec::new();
        self.input.take(limit).read_until(b'\n', &mut text).context("cannot read the export")?;
        text.truncate(text.trim_ascii_end().len());
        Ok(text)
    }
}

fn checksum_after(so_far: &mut blake3::Hasher, json: &[u8]) -> String {
    so_far.update(json).finalize().to_hex()[..CHECKSUM_DIGITS].to_owned()
}

/// Leaves `json` as it was before its checksum was added.
fn remove_checksum(json: &mut Vec<u8>) -> Option<Vec<u8>> {
    let start = json.len().checked_sub(CHECKSUM_KEY.len() + CHECKSUM_DIGITS + LINE_END.len())?;
    let checksum = json[start..]
        .strip_prefix(CHECKSUM_KEY.as_bytes())?
        .strip_suffix(LINE_END.as_bytes())?
        .to_vec();
    json.truncate(start);
    json.push(b'}');
    Some(checksum)
}
