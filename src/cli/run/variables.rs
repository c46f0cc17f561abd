//! The variables by which SDKs are pointed at a base URL: read to find the upstreams, and then set to us.

use anyhow::{Result, anyhow};
use tokio::process::Command;

use crate::{
    config::{BaseUrl, Host, VENDORS, Vendor},
    server::Server,
    wire::Api,
};

const PROXY_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|text| !text.is_empty())
}

/// Where each vendor's SDK is pointed now.
pub(super) fn found_urls() -> Result<Vec<(&'static Vendor, BaseUrl)>> {
    let mut found = Vec::new();
    for vendor in VENDORS {
        let Some((name, value)) = first_set(vendor) else { continue };
        match vendor.read(&value) {
            Ok(url) => found.push((vendor, url)),
            Err(fault) if is_usual(vendor) => return Err(anyhow!("{name}: {fault}")),
            // The agent may well not use it, and it is left as it is.
            Err(_) => {}
        }
    }
    Ok(found)
}

pub(super) fn point_at(server: &Server, base: &str, command: &mut Command) {
    let settings = server.settings();
    for vendor in VENDORS {
        let current = first_set(vendor).map(|(_, value)| value);
        let is_served =
            settings.routes.all().any(|route| vendor.apis.iter().any(|api| route.serves(*api, vendor.host)));
        let is_understood = match &current {
            Some(value) => vendor.read(value).is_ok(),
            // Vertex's address depends on a region, which only its SDKs know.
            None => vendor.host != Host::Vertex,
        };
        if !(is_usual(vendor) || (is_served && is_understood)) {
            continue;
        }
        // Where two differ we stand in for the first only, and the other's key must not go there.
        let replaced =
            vendor.variables.iter().filter(|name| variable(name).is_none_or(|value| Some(value) == current));
        command.envs(replaced.map(|name| (name, format!("{base}{}", vendor.suffix))));
    }
    if PROXY_VARIABLES.into_iter().any(|name| variable(name).is_some()) {
        let direct = variable("no_proxy").or(variable("NO_PROXY"));
        let direct =
            direct.into_iter().chain([server.address.ip().to_string()]).collect::<Vec<_>>().join(",");
        if !direct.starts_with("*,") {
            command.env("NO_PROXY", &direct).env("no_proxy", &direct);
        }
    }
}

fn first_set(vendor: &Vendor) -> Option<(&'static str, String)> {
    vendor.variables.iter().find_map(|name| Some((*name, variable(name)?)))
}

/// OpenAI's and Anthropic's, which are always set.
fn is_usual(vendor: &Vendor) -> bool {
    vendor.host == Host::Vendor && !matches!(vendor.apis, [Api::Gemini | Api::Ollama])
}
