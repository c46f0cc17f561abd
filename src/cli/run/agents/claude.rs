//! Claude Code. `env` in its settings beats the process's variables, and `--settings` beats those files.

use std::{
    io::IsTerminal,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    Agent,
    settings::{Format, Layer, files_in, in_home, last_value, path_in, set, working_folder},
};
use crate::{
    cli::{run::detour::Detour, settings::variable_text},
    git,
};

#[rustfmt::skip]
pub(super) const CLAUDE: Agent = Agent {
    programs: &["claude"],
    connect,
    commands: &[
        "accept-program", "attach", "auth", "auto-mode", "doctor", "gateway", "import", "install", "kill",
        "logs", "mcp", "plugin", "plugins", "purge", "respawn", "rm", "setup-token", "stop", "update", "upgrade",
    ],
    background_flags: &["--bg", "--background"],
    by_hand: (r#""env": {"ANTHROPIC_BASE_URL": "{url}"}"#, "in ~/.claude/settings.json"),
    url_variable: Some(BASE_URL),
};

const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const USUAL_URL: &str = "https://api.anthropic.com";
const VERTEX_URL: &str = "ANTHROPIC_VERTEX_BASE_URL";
const MANAGED_FOLDERS: [&str; 3] =
    ["/etc/claude-code", "/Library/Application Support/ClaudeCode", r"C:\Program Files\ClaudeCode"];
/// The switches for other clouds, each with the variable that would lead it to us, if there is one.
const CLOUDS: [(&str, Option<&str>); 3] = [
    ("CLAUDE_CODE_USE_BEDROCK", None),
    ("CLAUDE_CODE_USE_FOUNDRY", None),
    ("CLAUDE_CODE_USE_VERTEX", Some(VERTEX_URL)),
];

fn connect(detour: &mut Detour) -> Option<()> {
    let chosen = detour.command.value_of(&["--setting-sources"]).map(str::to_owned);
    let is_restricted = detour.command.has(&["--restricted"]);
    let reads = |source| !is_restricted && chosen.as_ref().is_none_or(|list| list.contains(source));
    let folder = working_folder(None)?;
    let own_folder = path_in("CLAUDE_CONFIG_DIR");
    let state = own_folder.clone().or(in_home(""))?.join(".claude.json");

    let mut layers = Layer::read_all(detour, [state], Format::Json);
    let is_trusted = trusts(detour, layers.first(), &folder);
    let user = own_folder.or(in_home(".claude")).filter(|_| reads("user"));
    layers.extend(Layer::read_all(detour, user.map(|it| it.join("settings.json")), Format::Json));
    let mut of_project = Vec::new();
    if reads("project") {
        of_project.push(folder.join(".claude/settings.json"));
    }
    if reads("local") {
        let root = git::repository_of(&folder).unwrap_or(&folder);
        of_project.extend(files_in(&[&*folder, root], &[".claude/settings.local.json"]));
    }
    let of_project = Layer::read_all(detour, of_project, Format::Json);
    let untrusted: Vec<_> =
        of_project.iter().filter(|_| !is_trusted).map(|it| it.source.clone()).collect();
    layers.extend(of_project);
    let mut ours = Value::Null;
    if let Some(given) = detour.command.value_of(&["--settings"]).map(str::to_owned) {
        // Only the last `--settings` counts, so ours has to have theirs in it.
        let Some(theirs) = given_settings(detour, &given) else {
            detour.note_source("--settings", false);
            return None;
        };
        ours = theirs.value.clone();
        layers.push(theirs);
    }
    let managed = Layer::read_all(detour, managed_files(), Format::Json);

    for (switch, way_in) in CLOUDS {
        let value = |name| {
            let in_file = variable_in(&managed, name).or(variable_in(&layers, name));
            in_file.map(|(text, _)| text).or(variable_text(name)).filter(|it| !it.is_empty())
        };
        let is_on = value(switch).is_some_and(|it| !matches!(&*it, "0" | "false"));
        match way_in {
            None if is_on => detour.cannot_help(format!("{switch} is set, and plantail does not speak that cloud's API; unset it")),
            Some(name) if is_on && value(name).is_none() => detour.cannot_help(format!(
                "{switch} is set and {name} is not; set it to https://REGION-aiplatform.googleapis.com/v1"
            )),
            _ => {}
        }
    }
    let mut is_needed = false;
    for name in [BASE_URL, VERTEX_URL] {
        if let Some((url, source)) = url_in(&managed, name) {
            let line = format!(r#""{name}": "{{url}}""#);
            detour.cannot_redirect(&url, source, "no flag overrides managed settings", &line);
            continue;
        }
        let Some((url, source)) = url_in(&layers, name) else { continue };
        if untrusted.iter().any(|file| file == source) {
            detour.cannot_help(format!(
                "{source} sets {name}, and Claude Code does not trust this folder yet; if you tell it to, start the run again"
            ));
        } else if let Some(url) = detour.stand_in_for(name, &url, source) {
            set(&mut ours, &["env", name], url);
            is_needed = true;
        }
    }
    if is_needed {
        // The user's own may have a key in it, which a command line would show to everyone.
        let has_theirs = detour.command.value_of(&["--settings"]).is_some_and(|it| !is_inline(it));
        let text = ours.to_string();
        let settings = if has_theirs { detour.add_file("settings.json", text)? } else { text };
        detour.command.replace_flag("--settings", settings);
    }
    Some(())
}

/// A variable that the settings set, and where. A number or a boolean becomes its text.
fn variable_in<'l>(layers: &'l [Layer], name: &str) -> Option<(String, &'l str)> {
    let (value, source) = last_value(layers, &["env", name])?;
    Some((value.as_str().map_or_else(|| value.to_string(), str::to_owned), source))
}

/// An empty base URL is how a project goes back to Anthropic. It hides ours as any other would.
fn url_in<'l>(layers: &'l [Layer], name: &str) -> Option<(String, &'l str)> {
    match variable_in(layers, name)? {
        (url, source) if url.is_empty() => (name == BASE_URL).then(|| (USUAL_URL.into(), source)),
        found => Some(found),
    }
}

/// Whether it would act on the project's settings without asking first.
fn trusts(detour: &Detour, state: Option<&Layer>, folder: &Path) -> bool {
    let has_accepted = |folder: &Path| {
        let key = folder.to_string_lossy().replace('\\', "/");
        state.is_some_and(|state| state.value["projects"][key]["hasTrustDialogAccepted"] == true)
    };
    let root = git::repository_of(folder);
    let mut covering = folder.ancestors().filter(|it| root.is_none_or(|root| it.starts_with(root)));
    detour.command.has(&["-p", "--print"])
        || !std::io::stdout().is_terminal()
        || in_home("").is_some_and(|home| home == folder)
        || covering.any(has_accepted)
}

fn is_inline(settings: &str) -> bool {
    settings.trim_start().starts_with('{')
}

fn given_settings(detour: &mut Detour, given: &str) -> Option<Layer> {
    if is_inline(given) {
        return Some(Layer { source: "--settings".into(), value: Format::Json.parse(given).ok()? });
    }
    let file = std::path::absolute(given).ok()?;
    let mut layer = Layer::read(detour, &file, Format::Json)?;
    anchor_rules(&mut layer.value, file.parent()?);
    Some(layer)
}

/// `Read(/secrets)` is relative to its file's folder, so in a copy it becomes `Read(//FOLDER/secrets)`.
fn anchor_rules(settings: &mut Value, folder: &Path) {
    let lists = settings.get_mut("permissions").and_then(Value::as_object_mut);
    let lists = lists.into_iter().flat_map(|lists| lists.values_mut());
    for rule in lists.filter_map(Value::as_array_mut).flatten() {
        if let Some((tool @ ("Read" | "Edit" | "Write"), path)) =
            rule.as_str().and_then(|rule| rule.split_once("(/"))
            && !path.starts_with('/')
        {
            *rule = format!("{tool}(/{}/{path}", folder.display()).into();
        }
    }
}

fn managed_files() -> Vec<PathBuf> {
    let mut files = files_in(&MANAGED_FOLDERS, &["managed-settings.json"]);
    let folders = files_in(&MANAGED_FOLDERS, &["managed-settings.d"]);
    let entries = folders.iter().flat_map(std::fs::read_dir).flatten().flatten();
    let mut more: Vec<_> = entries.map(|entry| entry.path()).collect();
    more.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
    more.sort();
    files.extend(more);
    files
}
