//! Gemini CLI. It reads its variable, and the first `.env` that it finds if the folder is trusted.

use std::path::Path;

use super::{
    Agent, PLAIN,
    settings::{Format, Layer, files_in, in_home, last_text, path_in, working_folder},
};
use crate::cli::{run::detour::Detour, settings::variable_text};

pub(super) const GEMINI: Agent = Agent {
    programs: &["gemini"],
    connect,
    by_hand: ("GOOGLE_GEMINI_BASE_URL={url}", "in ~/.gemini/.env, with GEMINI_API_KEY"),
    ..PLAIN
};

const VERTEX_URL: &str = "GOOGLE_VERTEX_BASE_URL";
const BY_KEY: &str = "gemini-api-key";
const BY_VERTEX: &str = "vertex-ai";

fn connect(detour: &mut Detour) -> Option<()> {
    let home = path_in("GEMINI_CLI_HOME").or(in_home(""))?;
    let folder = working_folder(None)?;
    let mut layers = Layer::read_all(detour, [home.join(".gemini/settings.json")], Format::Jsonc);
    let is_trusted = trusts(detour, layers.first(), &home, &folder);
    if is_trusted {
        layers.extend(Layer::read(detour, folder.join(".gemini/settings.json"), Format::Jsonc));
    }
    let ignores_local = detour.command.has(&["--ignore-env"])
        || layers.iter().any(|layer| layer.value["advanced"]["ignoreLocalEnv"] == true);
    let folders: Vec<_> = folder.ancestors().chain([&*home]).collect();
    let is_read = |file: &Path| {
        let is_local = !file.ends_with(".gemini/.env") && file.parent() != Some(&home);
        file.is_file() && !(ignores_local && is_local)
    };
    let file = files_in(&folders, &[".gemini/.env", ".env"]).into_iter().find(|it| is_read(it));
    let is_users =
        file.as_ref().is_some_and(|it| files_in(&[&home], &[".gemini/.env", ".env"]).contains(it));
    let dotenv = Layer::read_all(detour, file, Format::Dotenv);
    let value = |name| variable_text(name).or(last_text(&dotenv, &[name]).map(|it| it.0.into()));

    for name in ["GOOGLE_GEMINI_BASE_URL", VERTEX_URL] {
        let in_file = last_text(&dotenv, &[name]).filter(|_| variable_text(name).is_none());
        let Some((url, source)) = in_file else { continue };
        if !is_trusted && !is_users {
            detour.leave_variable(name);
            detour.cannot_help(format!(
                "{source} sets {name}, and Gemini CLI does not trust this folder yet; if you tell it to, start the run again"
            ));
            return None;
        }
        let url = detour.stand_in_for(name, url, source)?;
        detour.set_variable(name, url);
    }

    let is_on = |name| value(name).is_some_and(|value| value == "true");
    let selected = last_text(&layers, &["security", "auth", "selectedType"]).map(|(way, _)| way);
    let by_variable =
        [("GOOGLE_GENAI_USE_GCA", "oauth-personal"), ("GOOGLE_GENAI_USE_VERTEXAI", BY_VERTEX)];
    let by_variable = by_variable.into_iter().find(|(name, _)| is_on(name)).map(|(_, way)| way);
    match selected.or(by_variable) {
        // With a base URL and no chosen way to sign in, it takes itself to be behind a gateway, and does not start.
        None if value("GEMINI_API_KEY").is_some() => {
            detour.set_variable("GEMINI_CLI_AUTH_OVERRIDE", BY_KEY)
        }
        Some(BY_VERTEX) if value(VERTEX_URL).is_none() => detour.cannot_help(format!(
            "it uses Vertex, and {VERTEX_URL} is not set; set it to https://REGION-aiplatform.googleapis.com"
        )),
        Some("oauth-personal" | "compute-default-credentials") => detour.cannot_help(format!(
            "it signs in with Google, whose API plantail does not speak; set GEMINI_API_KEY, and \
             \"selectedType\": \"{BY_KEY}\" in ~/.gemini/settings.json"
        )),
        None => detour.is_undecided = detour.found.is_empty(),
        Some(_) => {}
    }
    Some(())
}

/// The longest rule that covers `folder` decides.
fn trusts(detour: &mut Detour, user: Option<&Layer>, home: &Path, folder: &Path) -> bool {
    let is_off = user.is_some_and(|user| user.value["security"]["folderTrust"]["enabled"] == false);
    let is_told = variable_text("GEMINI_CLI_TRUST_WORKSPACE").is_some_and(|it| it == "true");
    if is_off || is_told || detour.command.has(&["--skip-trust"]) {
        return true;
    }
    let file = path_in("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
        .unwrap_or(home.join(".gemini/trustedFolders.json"));
    let Some(rules) = Layer::read(detour, file, Format::Jsonc) else { return false };
    let covering = rules.value.as_object().into_iter().flatten().filter(|(path, rule)| {
        let path = Path::new(path);
        let covered = if *rule == "TRUST_PARENT" { path.parent() } else { Some(path) };
        covered.is_some_and(|covered| folder.starts_with(covered))
    });
    covering.max_by_key(|(path, _)| path.len()).is_some_and(|(_, rule)| rule != "DO_NOT_TRUST")
}
