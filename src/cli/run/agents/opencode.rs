//! opencode, and Kilo, which is a fork of it. Settings in a variable beat all of their files.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::{
    Agent, PLAIN,
    settings::{
        Format, Layer, config_folder, data_folder, files_in, folders_down_to, in_home, last_text,
        names_in, path_in, set, working_folder,
    },
};
use crate::cli::{run::detour::Detour, settings::variable_text};

const COMMANDS: &[&str] = &["auth", "completion", "mcp", "providers", "uninstall", "upgrade"];

pub(super) const OPENCODE: Agent = Agent {
    programs: &["opencode"],
    connect: |detour| {
        let files = &["opencode.json", "opencode.jsonc"];
        connect(detour, &Layout { name: "opencode", files, folders: &[".opencode"] })
    },
    commands: COMMANDS,
    by_hand: (r#""options": {"baseURL": "{url}/v1"}"#, "on its provider in opencode.json"),
    ..PLAIN
};

pub(super) const KILO: Agent = Agent {
    programs: &["kilo", "kilocode"],
    connect: |detour| {
        // A daemon that is already running has its own settings.
        detour.set_variable("KILO_NO_DAEMON", "1");
        let files = &["kilo.json", "kilo.jsonc", "opencode.json", "opencode.jsonc"];
        connect(detour, &Layout { name: "kilo", files, folders: &[".kilocode", ".kilo"] })
    },
    commands: COMMANDS,
    by_hand: (OPENCODE.by_hand.0, "on its provider in kilo.json"),
    ..PLAIN
};

/// Their own providers that read the usual variables.
const FOLLOW_VARIABLES: [&str; 2] = ["anthropic", "openai"];

struct Layout {
    name: &'static str,
    files: &'static [&'static str],
    folders: &'static [&'static str],
}

fn connect(detour: &mut Detour, layout: &Layout) -> Option<()> {
    let variable = layout.variable("CONFIG_CONTENT");
    let inline = Format::Jsonc.parse(&variable_text(&variable).unwrap_or_default());
    let mut inline = inline.inspect_err(|_| detour.note_source(&variable, false)).ok()?;
    let given = detour.command.first().filter(|first| *first != "run" && Path::new(first).is_dir());
    let folder = working_folder(detour.command.value_of(&["--dir"]).or(given))?;
    let mut layers = Layer::read_all(detour, layout.files_for(&folder), Format::Jsonc);
    layers.push(Layer { source: variable.clone(), value: inline.clone() });

    let logins = layout.logins(detour);
    // An organisation's settings are fetched from where the user signed in.
    let has_remote_settings = logins.values().any(|login| login["type"] == "wellknown");
    // Asking takes seconds, so it is kept for when the files leave a doubt.
    if (is_in_doubt(&layers) || has_remote_settings)
        && let Some(answer) = detour.ask(&["debug", "config"], &folder)
        && let Ok(value) = Format::Json.parse(&answer.stdout)
        && value.is_object()
    {
        layers = vec![Layer { source: format!("`{} debug config`", layout.name), value }];
    }
    let url_of = |provider: &str| last_text(&layers, &url_path(provider));
    for provider in names_in(&layers, "provider") {
        if let Some((url, source)) = url_of(&provider)
            && let Some(url) = detour.stand_in_for(&provider, url, source)
        {
            set(&mut inline, &url_path(&provider), url);
        }
    }
    let model = detour.command.value_of(&["-m", "--model"]).map(str::to_owned);
    let model = model.as_deref().or(last_text(&layers, &["model"]).map(|(model, _)| model));
    detour.is_undecided = model.is_none() && detour.found.is_empty();
    let chosen = model.and_then(|model| Some(model.split_once('/')?.0));
    if chosen == Some("openai") && logins.get("openai").is_some_and(|it| it["type"] == "oauth") {
        detour.cannot_help(
            "it is signed in with ChatGPT, and then ignores any base URL; use an API key, or Codex"
                .into(),
        );
    }
    if let Some(chosen) = chosen
        && url_of(chosen).is_none()
        && !FOLLOW_VARIABLES.contains(&chosen)
    {
        let line =
            format!(r#""provider": {{"{chosen}": {{"options": {{"baseURL": "{{url}}"}}}}}}"#);
        detour.lacks_address(chosen, &line, &format!("in {}.json", layout.name));
    }
    if inline.is_object() {
        detour.set_variable(&variable, inline.to_string());
    }
    Some(())
}

fn url_path(provider: &str) -> [&str; 4] {
    ["provider", provider, "options", "baseURL"]
}

/// Whether two layers disagree about an address, or one has a placeholder such as `{env:URL}`.
fn is_in_doubt(layers: &[Layer]) -> bool {
    names_in(layers, "provider").iter().any(|provider| {
        let urls: Vec<_> = layers.iter().filter_map(|it| it.text(&url_path(provider))).collect();
        urls.iter().any(|url| *url != urls[0] || url.contains('{'))
    })
}

impl Layout {
    fn variable(&self, ending: &str) -> String {
        format!("{}_{ending}", self.name.to_uppercase())
    }

    /// The last one wins.
    fn files_for(&self, folder: &Path) -> Vec<PathBuf> {
        let is_off = variable_text(&self.variable("DISABLE_PROJECT_CONFIG"))
            .is_some_and(|value| matches!(&*value, "1" | "true"));
        let of_project = if is_off { Vec::new() } else { folders_down_to(folder) };
        let mut own_folders = files_in(&of_project, self.folders);
        own_folders.extend(self.folders.iter().filter_map(|name| in_home(name)));
        own_folders.extend(path_in(&self.variable("CONFIG_DIR")));
        let global = Vec::from_iter(config_folder(self.name));
        [
            files_in(&global, &["config.json"]),
            files_in(&global, self.files),
            Vec::from_iter(path_in(&self.variable("CONFIG"))),
            files_in(&of_project, self.files),
            files_in(&own_folders, self.files),
        ]
        .concat()
    }

    /// By provider.
    fn logins(&self, detour: &mut Detour) -> Map<String, Value> {
        let file = data_folder(self.name).map(|folder| folder.join("auth.json"));
        let logins = file.and_then(|file| Layer::read(detour, file, Format::Json));
        logins.and_then(|file| file.value.as_object().cloned()).unwrap_or_default()
    }
}
