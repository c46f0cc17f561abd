//! Finds and reads the files in which agents keep their settings.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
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
            Self::Json => serde_json::from_str(text)?,
            Self::Jsonc => jsonc_parser::parse_to_serde_value(text, &Default::default())?,
            Self::Toml => toml::from_str(text)?,
            Self::Yaml => {
                let mut document: yaml_serde::Value = yaml_serde::from_str(text)?;
                document.apply_merge()?;
                serde_json::to_value(document)?
            }
            Self::Dotenv => dotenvy::from_read_iter(text.as_bytes()).flatten().collect(),
        })
    }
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

/// The text at `path` in the last of `layers` that has one, and that layer's source.
pub(super) fn last_text<'l>(layers: &'l [Layer], path: &[&str]) -> Option<(&'l str, &'l str)> {
    layers.iter().rev().find_map(|layer| Some((layer.text(path)?, &*layer.source)))
}

pub(super) fn text_at<'v>(value: &'v Value, path: &[&str]) -> Option<&'v str> {
    path.iter().try_fold(value, |value, key| value.get(key))?.as_str().filter(|it| !it.is_empty())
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

pub(super) fn read_text(file: &Path) -> Result<String> {
    let mut text = String::new();
    let length = File::open(file)?.take(MAX_FILE_BYTES).read_to_string(&mut text)?;
    ensure!((length as u64) < MAX_FILE_BYTES, "the file is too large");
    Ok(text)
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
