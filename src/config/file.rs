//! Reads the configuration file, and says where it is wrong.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};

use super::Config;

const MAX_FILE_BYTES: u64 = 4 << 20;

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut config =
            Self::parse(&text).map_err(|fault| anyhow!("{}, {fault}", path.display()))?;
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
    pub(super) fn parse(text: &str) -> Result<Self> {
        toml::from_str(text).map_err(|error| {
            let before = text.bytes().take(error.span().unwrap_or_default().start);
            let index = before.filter(|byte| *byte == b'\n').count();
            let hint = text.lines().nth(index).and_then(look_alike).unwrap_or_default();
            anyhow!("line {}: {}{hint}", index + 1, error.message())
        })
    }
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is over 4 MiB");
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "it is not UTF-8 text");
    Ok(text.into_owned())
}

/// Text that is pasted from a page has spaces and quotes that only look like TOML's.
fn look_alike(line: &str) -> Option<String> {
    let is_look_alike = |c: &char| {
        !c.is_ascii() && (c.is_whitespace() || matches!(c, '\u{200b}' | '‘' | '’' | '“' | '”'))
    };
    let found = line.split('#').next()?.chars().find(is_look_alike)?;
    Some(format!(
        "; the line has U+{:04X} where a plain space or quote should be",
        u32::from(found)
    ))
}

fn resolve(path: &Path, base: &Path) -> PathBuf {
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.join(path),
    }
}
