//! pi, which is given an extension that redirects its providers.

use std::{collections::BTreeMap, path::PathBuf};

use serde_json::json;

use super::{
    Agent, PLAIN,
    settings::{Format, Layer, in_home, last_text, names_in, path_in, text_at},
};
use crate::cli::run::detour::Detour;

pub(super) const PI: Agent = Agent {
    programs: &["pi"],
    connect,
    commands: &["auth", "config", "install", "list", "mcp", "remove", "uninstall", "update"],
    by_hand: (r#""baseUrl": "{url}/v1""#, "on its provider in ~/.pi/agent/models.json"),
    ..PLAIN
};

/// Its own providers that go by a key, and where it sends their requests.
const PROVIDERS: [(&str, &str); 4] = [
    ("anthropic", "https://api.anthropic.com"),
    ("openai", "https://api.openai.com/v1"),
    ("google", "https://generativelanguage.googleapis.com/v1beta"),
    ("openrouter", "https://openrouter.ai/api/v1"),
];

fn connect(detour: &mut Detour) -> Option<()> {
    let given = detour.command.value_of(&["--agent-dir"]).map(PathBuf::from);
    let folder = given.or(path_in("PI_CODING_AGENT_DIR")).or(in_home(".pi/agent"))?;
    let file = folder.join("models.json");
    let models = Layer::read_all(detour, [file.clone()], Format::Jsonc);
    if models.is_empty() && file.exists() {
        return None;
    }
    let mut urls =
        BTreeMap::from(PROVIDERS.map(|(name, url)| (name.to_owned(), (url, "built in"))));
    let own = names_in(&models, "providers");
    for name in &own {
        let Layer { source, value } = &models[0];
        let provider = &value["providers"][name];
        let usual = text_at(provider, &["baseUrl"]).or(urls.get(name).map(|(url, _)| *url));
        let of_models = provider["models"].as_array().into_iter().flatten();
        let mut all = of_models.filter_map(|model| text_at(model, &["baseUrl"])).chain(usual);
        let Some(url) = all.next() else { continue };
        if all.all(|other| other == url) {
            urls.insert(name.clone(), (url, source));
        } else {
            // An extension gives all of a provider's models one address.
            urls.remove(name);
            detour.cannot_help(format!(
                "the models of {name} have several addresses; give each address a provider of its own in {source}"
            ));
        }
    }
    let settings = Layer::read_all(detour, [folder.join("settings.json")], Format::Jsonc);
    let of_model =
        detour.command.value_of(&["--model"]).map(|it| it.split_once('/').map(|it| it.0));
    let usual = last_text(&settings, &["defaultProvider"]).map(|(name, _)| name);
    let chosen = detour.command.value_of(&["--provider"]).or(of_model.unwrap_or(usual));
    let chosen = chosen.map(str::to_owned);
    detour.is_undecided = chosen.is_none() && own.is_empty();
    if let Some(chosen) = chosen
        && !urls.contains_key(&chosen)
        && !own.contains(&chosen)
    {
        let line = format!(r#""providers": {{"{chosen}": {{"baseUrl": "{{url}}"}}}}"#);
        detour.lacks_address(&chosen, &line, &format!("in {}", file.display()));
    }

    let mut extension = String::from("export default function (pi) {\n");
    for (name, (url, source)) in urls {
        if let Some(url) = detour.stand_in_for(&name, url, source) {
            extension +=
                &format!("  pi.registerProvider({}, {});\n", json!(name), json!({"baseUrl": url}));
        }
    }
    let file = detour.add_file("plantail.ts", extension + "}\n")?;
    detour.command.add_flag("--extension", file);
    Some(())
}
