//! Continue's `cn`, which is given a copy of its `config.yaml`.

use std::path::Path;

use serde_json::Value;

use super::{
    Agent, PLAIN,
    settings::{Format, Layer, in_home, path_in, set, text_at},
};
use crate::cli::run::detour::Detour;

pub(super) const CONTINUE: Agent = Agent {
    programs: &["cn"],
    connect,
    commands: &["checks"],
    by_hand: ("apiBase: {url}/v1", "on its model in ~/.continue/config.yaml"),
    ..PLAIN
};

/// Where these go with no `apiBase`. OpenAI is left out: for any other address, it writes requests that OpenAI refuses.
const PROVIDERS: [(&str, &str); 3] = [
    ("anthropic", "https://api.anthropic.com/v1/"),
    ("ollama", "http://localhost:11434/v1/"),
    ("openrouter", "https://openrouter.ai/api/v1/"),
];

fn connect(detour: &mut Detour) -> Option<()> {
    let file = match detour.command.value_of(&["--config"]) {
        Some(given) => std::path::absolute(given).ok()?,
        None => path_in("CONTINUE_GLOBAL_DIR").or(in_home(".continue"))?.join("config.yaml"),
    };
    detour.is_undecided = true;
    let Layer { source, mut value } = Layer::read(detour, &file, Format::Yaml)?;
    let mut is_needed = false;
    for model in value.get_mut("models")?.as_array_mut()? {
        detour.is_undecided = false;
        let provider = text_at(model, &["provider"]).unwrap_or_default();
        let name = text_at(model, &["name"]).or(text_at(model, &["uses"])).unwrap_or(provider);
        let usual = PROVIDERS.iter().find(|(known, _)| *known == provider).map(|(_, url)| *url);
        let chats = model["roles"].as_array().is_none_or(|roles| roles.contains(&"chat".into()));
        match text_at(model, &["apiBase"]).or(usual) {
            // Google's SDK reads its variable.
            _ if !chats || provider == "gemini" => {}
            None => detour.lacks_address(name, "apiBase: {url}", &format!("on it in {source}")),
            Some(url) => {
                if let Some(url) = detour.stand_in_for(name, url, &source) {
                    set(model, &["apiBase"], url);
                    is_needed = true;
                }
            }
        }
    }
    if is_needed {
        anchor_blocks(&mut value, file.parent()?);
        let copy = detour.add_file("config.yaml", yaml_serde::to_string(&value).ok()?)?;
        detour.command.replace_flag("--config", copy);
    }
    Some(())
}

/// `uses: ./rules.yaml` is relative to the file's folder, which a copy is not in.
fn anchor_blocks(config: &mut Value, folder: &Path) {
    let lists = config.as_object_mut().into_iter().flat_map(|lists| lists.values_mut());
    for block in lists.filter_map(Value::as_array_mut).flatten() {
        if let Some(path) = text_at(block, &["uses"]).filter(|path| path.starts_with('.')) {
            block["uses"] = folder.join(path).to_string_lossy().into();
        }
    }
}
