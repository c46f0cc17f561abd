//! `plantail check`.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Result, anyhow, bail, ensure};
use bytes::Bytes;
use clap::Args;
use http::{Request, StatusCode};

use super::{
    settings::{Location, Overrides},
    terminal::{BAD, GOOD, inert, paint, print},
};
use crate::{
    config::{Config, Host},
    gateway::{Route, Routes},
    proxy::Settings,
    store::Store,
    transport::upstream::Client,
    wire::Api,
};

const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Args)]
pub(super) struct CheckArgs {
    /// Connect to nothing; print the settings and the upstreams as they were resolved
    #[arg(long, conflicts_with = "ready")]
    offline: bool,
    /// Only ask the proxy that is running on this machine whether it is ready, as a health check
    #[arg(long)]
    ready: bool,
    #[command(flatten)]
    overrides: Overrides,
}

impl CheckArgs {
    pub async fn run(self, location: &Location) -> Result<()> {
        let config = location.config(&self.overrides)?;
        if self.ready {
            return ask_if_ready(&config).await;
        }
        let routes = Routes::new(&config)?;
        let client = Client::new(&config)?;
        config.server_tls()?;
        if self.offline {
            let upstreams: String =
                routes.all().map(|route| format!("# upstream: {route}\n")).collect();
            return print(&format!("{upstreams}\n{}", toml::to_string(&config)?));
        }

        let mut all_good = report("configuration", Ok("valid".into()))?;
        all_good &= report("store", try_store(config).await)?;
        // Few machines run Ollama, so its default address is no fault if nothing answers there.
        for route in routes.all().filter(|route| !(route.is_default && route.apis == [Api::Ollama]))
        {
            all_good &= report(&route.to_string(), try_upstream(&client, route).await)?;
        }
        ensure!(all_good, "not every check passed");
        Ok(())
    }
}

fn report(subject: &str, outcome: Result<String>) -> Result<bool> {
    let line = match &outcome {
        Ok(finding) => format!("{}    {subject}: {finding}\n", paint(GOOD, "ok")),
        Err(error) => {
            format!("{}  {subject}: {}\n", paint(BAD, "FAIL"), inert(&format!("{error:#}")))
        }
    };
    print(&line).map(|()| outcome.is_ok())
}

async fn try_store(config: Config) -> Result<String> {
    let store = Store::open(&config).await?;
    let kind = if config.store.url.is_some() { "PostgreSQL" } else { "SQLite" };
    Settings::new(config, &store).await?;
    Ok(format!("{kind} answers; {}", store.retention().await?))
}

/// Lists the models, which costs nothing.
async fn try_upstream(client: &Client, route: &Route) -> Result<String> {
    let api = route.apis[0];
    let path = match api {
        Api::Chat | Api::Responses | Api::Messages => "/v1/models",
        Api::Gemini => "/v1beta/models",
        Api::Ollama => "/api/tags",
    };
    let mut request = Request::get(route.url.join(api, path, None)?).body(Bytes::new().into())?;
    if api == Api::Messages {
        request.headers_mut().insert("anthropic-version", "2023-06-01".try_into()?);
    }
    route.authorise(api, Host::Vendor, request.headers_mut(), &mut None);
    match tokio::time::timeout(PATIENCE, client.send(request))
        .await
        .map_err(|_| anyhow!("no answer in time"))??
        .status()
    {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if route.has_key() => {
            bail!("it refuses the stored key")
        }
        status if status.is_server_error() => bail!("it answers {status}"),
        status => Ok(format!("it answers {status}")),
    }
}

async fn ask_if_ready(config: &Config) -> Result<()> {
    let mut address: SocketAddr = config.listen;
    if address.ip().is_unspecified() {
        address.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
    }
    // Its certificate is for another name than its address, so a listener with TLS is only connected to.
    if config.tls.is_some() {
        return Ok(tokio::time::timeout(PATIENCE, tokio::net::TcpStream::connect(address))
            .await?
            .map(drop)?);
    }
    let request = Request::get(format!("http://{address}/readyz")).body(Bytes::new().into())?;
    let status = tokio::time::timeout(PATIENCE, Client::new(config)?.send(request))
        .await?
        .map_err(|_| anyhow!("nothing answers at {address}"))?
        .status();
    ensure!(status.is_success(), "{address} is not ready ({status})");
    Ok(())
}
