//! Finds and reads the files in which agents keep their settings.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use fancy_regex::Regex;
use serde_json::{Value, json};

use crate::{
    cli::{run::detour::Detour, settings::variable_text},
    git,
};

/// Claude Code's `.claude.json` can have megabytes of history.
const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Json,
    /// JSON with comments and trailing commas.
    Jsonc,
    Toml,
    Yaml,
    Dotenv,
}

/// The settings of one file, or of one flag or variable.
pub(super) struct Layer {
    pub source: String,
    pub value: Value,
}

impl Format {
    pub fn parse(self, text: &str) -> Result<Value> {
        let text = text.trim_start_matches('\u{feff}');
        Ok(match self {
            _ if text.trim().is_empty() => Value::Null,
            Self::Json => serde_json::from_str(text).or_else(|_| without_surrogates(text))?,
            Self::Jsonc => jsonc_parser::parse_to_serde_value(text, &Default::default())?,
            Self::Toml => toml::from_str(text)?,
            Self::Yaml => {
                let mut document: yaml_serde::Value = yaml_serde::from_str(text)?;
                document.apply_merge()?;
                serde_json::to_value(document)?
            }
            Self::Dotenv => text.lines().filter_map(assignment).collect(),
        })
    }
}

/// JavaScript writes and reads half of a character, as where Claude Code has cut an emoji in its history.
fn without_surrogates(json: &str) -> Result<Value> {
    let surrogate = Regex::new(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")?;
    Ok(serde_json::from_str(&surrogate.replace_all(json, r"\ufffd"))?)
}

/// Node's dotenv also takes `NAME: value`. Lines are read singly, so that an apostrophe in one does not hide the rest.
fn assignment(line: &str) -> Option<(String, String)> {
    let line = match line.split_once(": ") {
        Some((name, value)) if !name.contains('=') => format!("{name}={value}"),
        _ => line.to_owned(),
    };
    dotenvy::from_read_iter(line.as_bytes()).next()?.ok()
}

impl Layer {
    /// `None` if there is no such file, or if it cannot be read, which `detour` then notes.
    pub fn read(detour: &mut Detour, file: impl AsRef<Path>, format: Format) -> Option<Self> {
        let file = file.as_ref();
        if !file.is_file() {
            return None;
        }
        let source = file.display().to_string();
        // A parser's error may quote a line that has a key in it.
        let value = read_text(file).and_then(|text| format.parse(&text)).ok();
        detour.note_source(&source, value.is_some());
        Some(Self { source, value: value? })
    }

    pub fn read_all(
        detour: &mut Detour,
        files: impl IntoIterator<Item = PathBuf>,
        format: Format,
    ) -> Vec<Self> {
        files.into_iter().filter_map(|file| Self::read(detour, file, format)).collect()
    }

    pub fn text(&self, path: &[&str]) -> Option<&str> {
        text_at(&self.value, path)
    }
}

/// What is at `path` in the last of `layers` that sets it, and that layer's source.
pub(super) fn last_value<'l>(layers: &'l [Layer], path: &[&str]) -> Option<(&'l Value, &'l str)> {
    layers.iter().rev().find_map(|layer| Some((value_at(&layer.value, path)?, &*layer.source)))
}

/// The same, if it is text. An empty one undoes the layers below it, whose address must not get this one's key.
pub(super) fn last_text<'l>(layers: &'l [Layer], path: &[&str]) -> Option<(&'l str, &'l str)> {
    last_value(layers, path).and_then(|(value, source)| Some((text_at(value, &[])?, source)))
}

pub(super) fn text_at<'v>(value: &'v Value, path: &[&str]) -> Option<&'v str> {
    value_at(value, path)?.as_str().filter(|it| !it.is_empty())
}

fn value_at<'v>(value: &'v Value, path: &[&str]) -> Option<&'v Value> {
    path.iter().try_fold(value, |value, key| value.get(key)).filter(|it| !it.is_null())
}

/// The names of the members of `key`, in all of `layers`, each once.
pub(super) fn names_in(layers: &[Layer], key: &str) -> Vec<String> {
    let objects = layers.iter().filter_map(|layer| layer.value[key].as_object());
    let mut names: Vec<_> = objects.flat_map(|object| object.keys().cloned()).collect();
    names.sort();
    names.dedup();
    names
}

/// Puts `value` at `path`, and makes the objects that lead there.
pub(super) fn set(root: &mut Value, path: &[&str], value: impl Into<Value>) {
    let place = path.iter().fold(root, |place, key| {
        if !place.is_object() {
            *place = json!({});
        }
        &mut place[*key]
    });
    *place = value.into();
}

/// Agents read past bytes that are not UTF-8, as in a comment that was saved in Latin-1.
pub(super) fn read_text(file: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let length = File::open(file)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    ensure!((length as u64) < MAX_FILE_BYTES, "the file is too large");
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(super) fn path_in(variable: &str) -> Option<PathBuf> {
    variable_text(variable).map(PathBuf::from)
}

pub(super) fn in_home(path: &str) -> Option<PathBuf> {
    Some(dirs::home_dir()?.join(path))
}

/// These agents follow XDG on every system.
pub(super) fn config_folder(name: &str) -> Option<PathBuf> {
    Some(path_in("XDG_CONFIG_HOME").or(in_home(".config"))?.join(name))
}

pub(super) fn data_folder(name: &str) -> Option<PathBuf> {
    Some(path_in("XDG_DATA_HOME").or(in_home(".local/share"))?.join(name))
}

/// The folder that the agent works in, which a flag may have `given`.
pub(super) fn working_folder(given: Option<&str>) -> Option<PathBuf> {
    let current = std::env::current_dir().ok()?;
    given.map_or(Some(current), |given| std::path::absolute(given).ok())
}

/// `folder` and those above it, up to the root of its repository if it is in one. The outermost comes first.
pub(super) fn folders_down_to(folder: &Path) -> Vec<&Path> {
    let root = git::repository_of(folder);
    let within = |above: &&Path| root.is_none_or(|root| above.starts_with(root));
    let mut folders: Vec<_> = folder.ancestors().take_while(within).collect();
    folders.reverse();
    folders
}

/// Each of `names` in each of `folders`.
pub(super) fn files_in(folders: &[impl AsRef<Path>], names: &[&str]) -> Vec<PathBuf> {
    let files =
        folders.iter().flat_map(|folder| names.iter().map(|name| folder.as_ref().join(name)));
    files.collect()
}
