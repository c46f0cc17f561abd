//! Crush. It has no override, so it is given a copy of its global folder. That is the lowest of its layers.

use std::path::Path;

use super::{
    Agent, PLAIN,
    settings::{
        Format, Layer, config_folder, data_folder, files_in, folders_down_to, last_text, names_in,
        path_in, read_text, set, working_folder,
    },
};
use crate::cli::{run::detour::Detour, settings::variable_text};

pub(super) const CRUSH: Agent = Agent {
    programs: &["crush"],
    connect,
    commands: &["completion", "dirs", "login", "logs", "plugin", "projects", "stats"],
    by_hand: (r#""base_url": "{url}/v1""#, "on its provider in crush.json"),
    ..PLAIN
};

const FILE: &str = "crush.json";
const LINE: &str = r#""base_url": "{url}""#;
/// Its own providers that follow their SDKs' variables, unless this one of Crush's is set.
const PROVIDERS: [(&str, &str); 3] = [
    ("anthropic", "ANTHROPIC_API_ENDPOINT"),
    ("gemini", "GEMINI_API_ENDPOINT"),
    ("openai", "OPENAI_API_ENDPOINT"),
];

fn connect(detour: &mut Detour) -> Option<()> {
    let global = path_in("CRUSH_GLOBAL_CONFIG").or(config_folder("crush"))?;
    let data = path_in("CRUSH_GLOBAL_DATA").or(data_folder("crush"))?;
    let folder = working_folder(detour.command.value_of(&["-c", "--cwd"]))?;
    let folders = folders_down_to(&folder);
    let mut layers = Layer::read_all(detour, [global.join(FILE)], Format::Json);
    let mut copy = layers.first().map(|own| (own.source.clone(), own.value.clone()));
    let higher = files_in(&folders, &[FILE, ".crush.json", ".crush/crush.json"]);
    layers.extend(Layer::read_all(detour, [vec![data.join(FILE)], higher].concat(), Format::Json));

    for (provider, variable) in PROVIDERS {
        redirect_variable(detour, provider, variable);
    }
    let mut is_needed = false;
    for provider in names_in(&layers, "providers") {
        let path = ["providers", &provider, "base_url"];
        let Some((url, source)) = last_text(&layers, &path) else { continue };
        if let Some(variable) = variable_in(url) {
            redirect_variable(detour, &provider, variable);
        } else if let Some((_, copy)) = copy.as_mut().filter(|(own, _)| own == source) {
            if let Some(url) = detour.stand_in_for(&provider, url, source) {
                set(copy, &path, url);
                is_needed = true;
            }
        } else {
            detour.cannot_redirect(url, source, "Crush has no override for that file", LINE);
        }
    }
    let chosen = last_text(&layers, &["models", "large", "provider"]);
    detour.is_undecided = chosen.is_none() && detour.found.is_empty();
    if let Some((chosen, _)) = chosen
        && last_text(&layers, &["providers", chosen, "base_url"]).is_none()
        && !PROVIDERS.iter().any(|(own, _)| *own == chosen)
    {
        detour.lacks_address(chosen, LINE, CRUSH.by_hand.1);
    }
    let scripts = [vec![global.join("crushrc")], files_in(&folders, &["crushrc", ".crushrc"])];
    for script in scripts.concat() {
        if script.is_file() && read_text(&script).is_ok_and(|text| text.contains("base-url")) {
            let script = script.display();
            detour.cannot_help(format!(
                "{script} sets a base URL, and plantail runs no script; put it in {FILE}"
            ));
        }
    }
    let (_, copy) = copy.filter(|_| is_needed)?;
    copy_folder(detour, &global, copy.to_string())
}

/// The name in `$NAME` or `${NAME}`.
fn variable_in(url: &str) -> Option<&str> {
    let name = url.strip_prefix('$')?.trim_start_matches('{').trim_end_matches('}');
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then_some(name)
}

fn redirect_variable(detour: &mut Detour, provider: &str, name: &str) -> Option<()> {
    let url = detour.stand_in_for(provider, &variable_text(name)?, name)?;
    detour.set_variable(name, url);
    Some(())
}

/// Its instructions, skills and plugins are found beside its settings, so the copy has links to them.
fn copy_folder(detour: &mut Detour, global: &Path, settings: String) -> Option<()> {
    let global = std::path::absolute(global).ok()?;
    let file = detour.add_file(&format!("crush/{FILE}"), settings)?;
    for entry in global.read_dir().ok()?.flatten().filter(|entry| entry.file_name() != FILE) {
        detour.add_link(Path::new("crush").join(entry.file_name()), entry.path());
    }
    detour.add_link("AGENTS.md".into(), global.with_file_name("AGENTS.md"));
    detour.set_variable("CRUSH_GLOBAL_CONFIG", Path::new(&file).parent()?.to_str()?);
    Some(())
}
