//! Reads the configuration file, and says where it is wrong.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};

use super::{Config, error::ParseError};
use crate::text;

const MAX_FILE_BYTES: u64 = 4 << 20;
/// serde speaks of Rust's types.
const PLAINER: [(&str, &str); 7] = [
    ("unknown field", "unknown key"),
    ("unknown variant", "unknown value"),
    ("missing field", "missing key"),
    ("expected u32", "expected a whole number"),
    ("expected u64", "expected a whole number"),
    ("expected usize", "expected a whole number"),
    ("expected a sequence", "expected a list, in [ ]"),
];

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut config = Self::parse(&text).map_err(|fault| anyhow!("{}, {fault}", path.display()))?;
        let tls = config.tls.iter_mut().flat_map(|tls| [&mut tls.cert, &mut tls.key]);
        let keys = config.upstreams.iter_mut().flat_map(|upstream| &mut upstream.key_file);
        for file in [&mut config.ca_file, &mut config.data_dir, &mut config.plan_dir]
            .into_iter()
            .flatten()
            .chain(tls)
            .chain(keys)
        {
            *file = resolve(file, path.parent().unwrap_or(Path::new("")));
        }
        Ok(config)
    }

    /// The error gives the line's number but not its text, which may hold a secret.
    pub(super) fn parse(text: &str) -> Result<Self, ParseError> {
        toml::from_str(text).map_err(|error| {
            let before = text.bytes().take(error.span().unwrap_or_default().start);
            let index = before.filter(|byte| *byte == b'\n').count();
            let message = PLAINER
                .iter()
                .fold(error.message().to_owned(), |message, (from, to)| message.replace(from, to));
            let hint = text.lines().nth(index).and_then(look_alike).unwrap_or_default();
            ParseError { line: index + 1, explanation: with_suggestion(&message).unwrap_or(message) + &hint }
        })
    }
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is over 4 MiB");
    let decoded = text::decode(&bytes);
    ensure!(!decoded.is_malformed, "it is not UTF-8 text");
    Ok(decoded.text.into_owned())
}

/// Text that is pasted from a page has spaces and quotes that only look like TOML's.
fn look_alike(line: &str) -> Option<String> {
    let is_look_alike =
        |c: &char| !c.is_ascii() && (c.is_whitespace() || matches!(c, '\u{200b}' | '‘' | '’' | '“' | '”'));
    let found = line.split('#').next()?.chars().find(is_look_alike)?;
    Some(format!("; the line has U+{:04X} where a plain space or quote should be", u32::from(found)))
}

fn resolve(path: &Path, base: &Path) -> PathBuf {
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.join(path),
    }
}

/// serde says "unknown key `a`, expected one of `b`, `c`".
fn with_suggestion(message: &str) -> Option<String> {
    if !message.starts_with("unknown") {
        return None;
    }
    let (complaint, expected) = message.split_once(", expected")?;
    let written = complaint.split('`').nth(1)?.to_lowercase();
    if complaint.starts_with("unknown key")
        && let Some(table) = table_of(&written)
    {
        return Some(format!("{complaint} here; it belongs {table}"));
    }
    let scored =
        expected.split('`').skip(1).step_by(2).map(|known| (strsim::jaro_winkler(&written, known), known));
    let (likeness, nearest) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness > 0.75).then(|| format!("{complaint}; did you mean `{nearest}`?"))
}

/// Where a real key that is in the wrong table should be.
fn table_of(key: &str) -> Option<String> {
    let defaults = serde_json::to_value(Config::default()).ok()?;
    let table = defaults.as_object()?.iter().find(|(_, table)| table.get(key).is_some());
    table
        .map(|(name, _)| format!("under [{name}]"))
        .or_else(|| defaults.get(key).map(|_| "above the first table".into()))
}
