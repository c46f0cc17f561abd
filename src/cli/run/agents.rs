//! The agents that a variable is not enough for. Each has an override of its own that lasts for one run.
//!
//! Settings that cannot be read are left alone. The run then ends by saying how to connect that agent by hand.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::detour::Detour;
use crate::cli::settings::variable_text;

/// pi's own providers that go by a key, and where it sends their requests.
const PI_PROVIDERS: [(&str, &str); 4] = [
    ("anthropic", "https://api.anthropic.com"),
    ("openai", "https://api.openai.com/v1"),
    ("google", "https://generativelanguage.googleapis.com/v1beta"),
    ("openrouter", "https://openrouter.ai/api/v1"),
];
/// These take no flag before them.
const PI_COMMANDS: [&str; 6] = ["install", "remove", "uninstall", "update", "list", "config"];

pub(super) struct Agent {
    program: &'static str,
    connect: fn(&mut Detour, &[OsString]) -> Option<()>,
    /// What to paste, with `{url}` for our base URL.
    by_hand: &'static str,
}

const AGENTS: [Agent; 5] = [
    Agent {
        program: "cline",
        connect: cline,
        by_hand: "cline auth -p openai-compatible -k KEY -m MODEL -b {url}/v1",
    },
    Agent {
        program: "codex",
        connect: codex,
        by_hand: r#"openai_base_url = "{url}/v1"   # in ~/.codex/config.toml"#,
    },
    Agent {
        program: "gemini",
        connect: gemini,
        by_hand: r#""security": {"auth": {"selectedType": "gemini-api-key"}}   in ~/.gemini/settings.json, with GEMINI_API_KEY set"#,
    },
    Agent {
        program: "opencode",
        connect: opencode,
        by_hand: r#""options": {"baseURL": "{url}/v1"}   on its provider in opencode.json"#,
    },
    Agent {
        program: "pi",
        connect: pi,
        by_hand: r#""baseUrl": "{url}/v1"   on its provider in ~/.pi/agent/models.json"#,
    },
];

impl Agent {
    pub fn of(command: &[OsString]) -> Option<&'static Self> {
        let program = Path::new(command.first()?).file_stem()?;
        AGENTS.iter().find(|agent| program == agent.program)
    }

    pub fn connect(&self, detour: &mut Detour, arguments: &[OsString]) {
        (self.connect)(detour, arguments);
    }

    pub fn line_to_paste(&self, base: &str) -> String {
        self.by_hand.replace("{url}", base)
    }
}

fn cline(detour: &mut Detour, arguments: &[OsString]) -> Option<()> {
    // What it saved would go with our copy.
    if arguments.first().is_some_and(|command| command == "auth") {
        return None;
    }
    let data = path_in("CLINE_DATA_DIR")
        .or_else(|| Some(path_in("CLINE_DIR").or(in_home(".cline"))?.join("data")))?;
    let file =
        path_in("CLINE_PROVIDER_SETTINGS_PATH").unwrap_or(data.join("settings/providers.json"));
    let mut settings = read_json(&file)?;
    let chosen = value_of(arguments, &["-P", "--provider"])
        .or(settings["lastUsedProvider"].as_str())
        .map(str::to_owned);
    let url = settings.get_mut("providers")?.get_mut(chosen?)?.pointer_mut("/settings/baseUrl")?;
    *url = detour.stand_in_for(url.as_str()?)?.into();
    let copy = detour.add_file("providers.json", settings.to_string())?;
    detour.set_variable("CLINE_PROVIDER_SETTINGS_PATH", copy);
    // Its background hub would outlive our address.
    detour.set_variable("CLINE_SESSION_BACKEND_MODE", "local".into());
    Some(())
}

fn codex(detour: &mut Detour, _: &[OsString]) -> Option<()> {
    let home = path_in("CODEX_HOME").or(in_home(".codex"))?;
    let config = std::fs::read_to_string(home.join("config.toml")).unwrap_or_default();
    let config: Value = toml::from_str(&config).ok()?;
    // A login's token is for another host than the API's.
    let has_login =
        read_json(&home.join("auth.json")).is_some_and(|auth| auth["tokens"].is_object());
    let (key, url) = match (config["model_provider"].as_str(), config["openai_base_url"].as_str()) {
        (Some(name), _) if name != "openai" => {
            let url = config["model_providers"][name]["base_url"].as_str()?;
            (format!("model_providers.{name}.base_url"), detour.stand_in_for(url)?)
        }
        (_, Some(url)) => ("openai_base_url".into(), detour.stand_in_for(url)?),
        (_, None) if has_login => return None,
        (_, None) => ("openai_base_url".into(), Detour::usual_url()),
    };
    detour.add_flag("-c", format!("{key}={url}"));
    Some(())
}

/// With a base URL and no chosen way to sign in, it takes itself to be behind a gateway, and does not start.
fn gemini(detour: &mut Detour, _: &[OsString]) -> Option<()> {
    let name = "GEMINI_CLI_SYSTEM_DEFAULTS_PATH";
    let is_left_to_variables = variable_text("GOOGLE_GENAI_USE_VERTEXAI")
        .or(variable_text("GOOGLE_GENAI_USE_GCA"))
        .is_some();
    let has_defaults =
        variable_text(name).is_some() || Path::new("/etc/gemini-cli/system-defaults.json").exists();
    if variable_text("GEMINI_API_KEY").is_none() || is_left_to_variables || has_defaults {
        return None;
    }
    let defaults = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}});
    let file = detour.add_file("system-defaults.json", defaults.to_string())?;
    detour.set_variable(name, file);
    Some(())
}

/// Its own OpenAI and Anthropic providers read the usual variables.
fn opencode(detour: &mut Detour, _: &[OsString]) -> Option<()> {
    let name = "OPENCODE_CONFIG_CONTENT";
    let mut inline = variable_text(name)
        .map_or(Ok(json!({})), |text| serde_json::from_str(&text))
        .ok()
        .filter(Value::is_object)?;
    let global = path_in("XDG_CONFIG_HOME")
        .or(in_home(".config"))
        .map(|config| config.join("opencode/opencode.json"));
    let files = [global, path_in("OPENCODE_CONFIG"), Some("opencode.json".into())];
    let layers: Vec<_> =
        files.iter().flatten().filter_map(|file| read_json(file)).chain([inline.clone()]).collect();
    for (provider, settings) in
        layers.iter().filter_map(|layer| layer["provider"].as_object()).flatten()
    {
        if let Some(url) =
            settings["options"]["baseURL"].as_str().and_then(|url| detour.stand_in_for(url))
        {
            *member_at(&mut inline, &["provider", provider, "options", "baseURL"])? = url.into();
        }
    }
    detour.set_variable(name, inline.to_string());
    Some(())
}

fn pi(detour: &mut Detour, arguments: &[OsString]) -> Option<()> {
    if arguments.first().is_some_and(|first| PI_COMMANDS.iter().any(|command| first == command)) {
        return None;
    }
    let file = path_in("PI_CODING_AGENT_DIR").or(in_home(".pi/agent"))?.join("models.json");
    let models = if file.exists() { read_json(&file)? } else { Value::Null };
    let own = models["providers"].as_object().into_iter().flatten();
    let own =
        own.filter_map(|(name, provider)| Some((name.as_str(), provider["baseUrl"].as_str()?)));
    let mut extension = String::from("export default function (pi) {\n");
    for (name, url) in PI_PROVIDERS.into_iter().chain(own) {
        if let Some(url) = detour.stand_in_for(url) {
            extension +=
                &format!("  pi.registerProvider({}, {});\n", json!(name), json!({"baseUrl": url}));
        }
    }
    let file = detour.add_file("plantail.ts", extension + "}\n")?;
    detour.add_flag("--extension", file);
    Some(())
}

fn path_in(name: &str) -> Option<PathBuf> {
    variable_text(name).map(PathBuf::from)
}

fn in_home(path: &str) -> Option<PathBuf> {
    Some(dirs::home_dir()?.join(path))
}

fn read_json(file: &Path) -> Option<Value> {
    serde_json::from_slice(&std::fs::read(file).ok()?).ok()
}

fn value_of<'a>(arguments: &'a [OsString], flags: &[&str]) -> Option<&'a str> {
    arguments.windows(2).find(|pair| flags.iter().any(|flag| pair[0] == *flag))?[1].to_str()
}

/// Makes the objects that lead to it.
fn member_at<'v>(root: &'v mut Value, path: &[&str]) -> Option<&'v mut Value> {
    path.iter().try_fold(root, |object, key| {
        Some(object.as_object_mut()?.entry(*key).or_insert(json!({})))
    })
}
