//! Codex. `-c` beats a profile, which beats `config.toml`. A project's own file may not choose a provider.

use std::path::Path;

use serde_json::Value;

use super::{
    Agent, PLAIN,
    settings::{Format, Layer, in_home, last_text, path_in, set},
};
use crate::{
    cli::{run::detour::Detour, settings::variable_text},
    config::Vendor,
};

pub(super) const CODEX: Agent = Agent {
    programs: &["codex"],
    connect,
    commands: &["completion", "login", "logout", "mcp", "plugin", "update"],
    by_hand: (r#"openai_base_url = "{url}/v1""#, "at the top of ~/.codex/config.toml"),
    ..PLAIN
};

const OVERRIDE_FLAGS: [&str; 2] = ["-c", "--config"];
/// Its own providers for `--oss`, and their ports. One variable redirects either.
const LOCAL_PROVIDERS: [(&str, &str); 2] = [("ollama", "11434"), ("lmstudio", "1234")];
const LOCAL_URL: &str = "CODEX_OSS_BASE_URL";

fn connect(detour: &mut Detour) -> Option<()> {
    let home = path_in("CODEX_HOME").or(in_home(".codex"))?;
    let layers = layers(detour, &home);
    let text = |path: &[&str]| last_text(&layers, path).map(|(text, _)| text);
    let provider = if detour.command.has(&["--oss"]) {
        detour.command.value_of(&["--local-provider"]).or(text(&["oss_provider"]))?.to_owned()
    } else {
        text(&["model_provider"]).unwrap_or("openai").to_owned()
    };
    if let Some((_, port)) = LOCAL_PROVIDERS.iter().find(|(name, _)| *name == provider) {
        let port = variable_text("CODEX_OSS_PORT").unwrap_or((*port).into());
        let url = variable_text(LOCAL_URL).unwrap_or(format!("http://localhost:{port}/v1"));
        let url = detour.stand_in_for(&provider, &url, "its local provider")?;
        detour.set_variable(LOCAL_URL, url);
        return Some(());
    }

    let is_own = provider == "openai";
    let path: &[&str] =
        if is_own { &["openai_base_url"] } else { &["model_providers", &provider, "base_url"] };
    let is_defined = layers.iter().any(|it| it.value["model_providers"][&provider].is_object());
    let url = match last_text(&layers, path) {
        // `-c` would split such a name.
        Some((url, source)) if provider.contains('.') => {
            let reason = "its provider's name has a dot in it";
            detour.cannot_redirect(url, source, reason, r#"base_url = "{url}""#);
            return None;
        }
        Some((url, source)) => detour.stand_in_for(&provider, url, source)?,
        None if !is_own && !is_defined => {
            detour.cannot_help(format!("plantail knows no address of its provider {provider}"));
            return None;
        }
        None if has_login(detour, &home, text(&["cli_auth_credentials_store"])) => {
            detour.stand_in_for("ChatGPT", Vendor::CHATGPT_URL, "its login")?
        }
        None => Detour::usual_url(),
    };
    detour.command.add_flag_after(&OVERRIDE_FLAGS, format!("{}={url}", path.join(".")));
    Some(())
}

fn layers(detour: &mut Detour, home: &Path) -> Vec<Layer> {
    let mut files = vec!["/etc/codex/config.toml".into()];
    if !detour.command.has(&["--ignore-user-config"]) {
        let profile = detour.command.value_of(&["-p", "--profile"]);
        files.push(home.join("config.toml"));
        files.extend(profile.map(|name| home.join(format!("{name}.config.toml"))));
    }
    let mut layers = Layer::read_all(detour, files, Format::Toml);
    for pair in detour.command.values_of(&OVERRIDE_FLAGS) {
        let Some((key, given)) = pair.split_once('=') else { continue };
        let given = match Format::Toml.parse(&format!("value = {given}")) {
            Ok(mut parsed) => parsed["value"].take(),
            Err(_) => given.trim().trim_matches(['"', '\'']).into(),
        };
        let mut value = Value::Null;
        set(&mut value, &key.trim().split('.').collect::<Vec<_>>(), given);
        layers.push(Layer { source: "-c".into(), value });
    }
    layers
}

/// Whether it is signed in with ChatGPT, whose token is for another host than the API's.
fn has_login(detour: &mut Detour, home: &Path, store: Option<&str>) -> bool {
    if variable_text("CODEX_API_KEY").is_some() {
        return false;
    }
    if matches!(store, Some("keyring" | "auto")) {
        let answer = detour.ask(&["login", "status"], Path::new("."));
        return answer.is_some_and(|answer| answer.stderr.contains("using ChatGPT"));
    }
    Layer::read(detour, home.join("auth.json"), Format::Json).is_some_and(|auth| {
        let uses_key = match auth.text(&["auth_mode"]) {
            Some(mode) => mode == "apikey",
            None => auth.text(&["OPENAI_API_KEY"]).is_some(),
        };
        !uses_key && auth.value["tokens"].is_object()
    })
}
