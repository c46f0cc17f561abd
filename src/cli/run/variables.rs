//! The variables by which SDKs are pointed at a base URL: read to find the upstreams, and then set to us.

use anyhow::{Result, anyhow};
use tokio::process::Command;

use super::place::{RunProxy, Through};
use crate::{
    cli::{plan_api::KEY_VARIABLES, settings::variable_text},
    config::{BaseUrl, Host, VENDORS, Vendor},
    gateway::is_gateway_key,
    wire::Api,
};

const PROXY_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];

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

pub(super) fn point_at(place: &RunProxy, base: &str, command: &mut Command) {
    for vendor in VENDORS {
        let current = first_set(vendor).map(|(_, value)| value);
        let is_understood = match &current {
            Some(value) => vendor.read(value).is_ok(),
            // Vertex's address depends on a region, which only its SDKs know.
            None => vendor.host != Host::Vertex,
        };
        if !(is_usual(vendor) || (place.serves(vendor) && is_understood)) {
            continue;
        }
        // Where two differ we stand in for the first only, and the other's key must not go there.
        let replaced = vendor
            .variables
            .iter()
            .filter(|name| variable_text(name).is_none_or(|value| Some(value) == current));
        command.envs(replaced.map(|name| (name, format!("{base}{}", vendor.suffix))));
    }
    match &place.through {
        Through::Own(server) => keep_off_proxies(server.address.ip(), command),
        Through::Gateway(gateway) if is_gateway_key(gateway.key.as_bytes()) => {
            command.envs(KEY_VARIABLES.map(|name| (name, &gateway.key)));
        }
        Through::Gateway(_) => {}
    }
}

fn keep_off_proxies(ours: std::net::IpAddr, command: &mut Command) {
    if PROXY_VARIABLES.into_iter().any(|name| variable_text(name).is_some()) {
        let direct = variable_text("no_proxy").or(variable_text("NO_PROXY"));
        let direct = direct.into_iter().chain([ours.to_string()]).collect::<Vec<_>>().join(",");
        if !direct.starts_with("*,") {
            command.env("NO_PROXY", &direct).env("no_proxy", &direct);
        }
    }
}

/// The variables in which the SDKs of `api` look for a key.
pub(super) fn keys_of(api: Api) -> &'static [&'static str] {
    match api {
        Api::Chat | Api::Responses => &["OPENAI_API_KEY"],
        Api::Messages => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        Api::Gemini => &["GEMINI_API_KEY"],
        Api::Ollama => &[],
    }
}

pub(super) fn first_set(vendor: &Vendor) -> Option<(&'static str, String)> {
    vendor.variables.iter().find_map(|name| Some((*name, variable_text(name)?)))
}

/// OpenAI's and Anthropic's, which are always set.
fn is_usual(vendor: &Vendor) -> bool {
    vendor.host == Host::Vendor && !matches!(vendor.apis, [Api::Gemini | Api::Ollama])
}
