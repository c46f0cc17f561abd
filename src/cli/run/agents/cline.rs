//! Cline, which is given a copy of its providers' file.

use super::{
    Agent, PLAIN,
    settings::{Format, Layer, in_home, path_in, set},
};
use crate::cli::run::detour::Detour;

pub(super) const CLINE: Agent = Agent {
    programs: &["cline"],
    connect,
    // What it saved would go with our copy.
    commands: &["auth"],
    by_hand: ("cline auth -p openai-compatible -k KEY -m MODEL -b {url}/v1", "in your shell"),
    ..PLAIN
};

fn connect(detour: &mut Detour) -> Option<()> {
    let data = path_in("CLINE_DATA_DIR")
        .or_else(|| Some(path_in("CLINE_DIR").or(in_home(".cline"))?.join("data")))?;
    let file =
        path_in("CLINE_PROVIDER_SETTINGS_PATH").unwrap_or(data.join("settings/providers.json"));
    detour.is_undecided = true;
    let mut settings = Layer::read(detour, file, Format::Json)?;
    let given = detour.command.value_of(&["-P", "--provider"]);
    let chosen = given.or(settings.text(&["lastUsedProvider"]))?.to_owned();
    detour.is_undecided = false;
    let path = ["providers", &chosen, "settings", "baseUrl"];
    let Some(url) = settings.text(&path) else {
        detour.lacks_address(&chosen, CLINE.by_hand.0, CLINE.by_hand.1);
        return None;
    };
    let url = detour.stand_in_for(&chosen, url, &settings.source)?;
    set(&mut settings.value, &path, url);
    let copy = detour.add_file("providers.json", settings.value.to_string())?;
    detour.set_variable("CLINE_PROVIDER_SETTINGS_PATH", copy);
    // Its background hub would outlive our address.
    detour.set_variable("CLINE_SESSION_BACKEND_MODE", "local");
    Some(())
}
