//! `plantail serve`.

use anyhow::Result;

use super::{
    settings::{Location, Overrides},
    signals::{Signal, Signals},
    terminal,
};
use crate::{
    config::{Host, VENDORS},
    server::Server,
    telemetry,
};

pub(super) async fn serve(location: &Location, overrides: &Overrides) -> Result<()> {
    let (config, mut signals) = (location.config(overrides)?, Signals::listen()?);
    telemetry::start_logging(&config.log, None)?;
    allow_many_connections();
    refuse_huge_pages();
    let server = Server::start(config).await?;
    // A closed standard output is no reason not to serve.
    _ = terminal::print(&greeting(&server)?);

    let last = loop {
        let signal = signals.next().await;
        if signal != Signal::HangUp {
            break signal;
        }
        match async { server.reload(location.config(overrides)?).await }.await {
            Ok(false) => tracing::info!("reloaded the configuration"),
            Ok(true) => {
                tracing::warn!("reloaded the configuration, but some changes need a restart")
            }
            Err(error) => {
                tracing::error!(error = format!("{error:#}"), "kept the old configuration")
            }
        }
    };
    tracing::info!("finishing the replies under way; interrupt again to stop now");
    let store = server.proxy().store.clone();
    let stop = async {
        // An interrupt comes from a person at a terminal, with no balancer to wait for.
        if last == Signal::Terminate {
            server.drain().await;
        }
        server.shut_down().await;
    };
    tokio::select! {
        () = stop => {}
        () = async { while signals.next().await != Signal::Interrupt {} } => store.abandon_backlog(),
    }
    Ok(())
}

fn greeting(server: &Server) -> Result<String> {
    let (mut origin, settings) = (server.origin(), server.settings());
    let scheme = origin.split("://").next().unwrap_or_default().to_owned();
    let mut text = format!("plantail is listening on {scheme}://{}\n\n", server.address);
    // Only its users know by which of this machine's names they reach it.
    if server.address.ip().is_unspecified() {
        origin = format!("{scheme}://HOST:{}", server.address.port());
        text += "With this machine's name or address for HOST:\n";
    }
    for vendor in VENDORS.iter().filter(|vendor| vendor.host == Host::Vendor) {
        let is_served = |api: &_| settings.routes.all().any(|it| it.serves(*api, vendor.host));
        if vendor.apis.iter().any(is_served) {
            text += &format!("  {}={origin}{}\n", vendor.variables[0], vendor.suffix);
        }
    }
    text += "\n";
    for route in settings.routes.all() {
        text += &format!("{:<11}{route}\n", "Upstream");
    }
    // The token goes only to a person's screen, never into a captured log.
    text += &match (
        std::io::IsTerminal::is_terminal(&std::io::stdout()) && settings.config.is_loopback(),
        &settings.config.admin_token,
    ) {
        (true, None) => {
            format!("Dashboard  {origin}/plantail/#token={}\n", settings.admin_token.reveal())
        }
        (_, None) => format!(
            "Dashboard  {origin}/plantail/ (the admin token is in {})\n",
            settings.config.data_dir()?.join("admin-token").display()
        ),
        (_, Some(_)) => format!("Dashboard  {origin}/plantail/\n"),
    };
    if settings.routes.all().any(|route| route.is_default) {
        text += "\nYour key goes to these vendors. For any other provider or a local model, give --upstream URL.\n";
    }
    Ok(text)
}

/// Each stream takes two descriptors, and the usual soft limit is 1,024.
fn allow_many_connections() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    }
}

/// With huge pages, the untouched part of every buffer is resident too. Child processes inherit this, so it is
/// not left to the allocator's own option, which `plantail run` would pass on to the agent.
fn refuse_huge_pages() {
    #[cfg(target_os = "linux")]
    {
        _ = rustix::thread::disable_transparent_huge_pages(true);
    }
}
