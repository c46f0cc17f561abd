//! `plantail show --line`: a plan in one line, for a status bar or a prompt.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};

use super::{
    plan_api::{GatewayOption, PlanApi},
    settings::{Location, Overrides, variable_text},
    terminal::shortened,
};
use crate::api::{MAX_PLAN, SessionView};

/// `run` sets this to the URL of its session.
pub(super) const RUN_VARIABLE: &str = "PLANTAIL_RUN";
/// Between a gateway's address and a session's name, in such a URL.
pub(super) const ON_GATEWAY: &str = "/plantail/api/sessions/";
/// A shell shows no prompt until the line has come.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);
const MAX_ITEM_CHARS: usize = 48;

/// As in `2/5 ▶ Export the ledger`. `None` for a session with no plan.
pub(super) fn line(session: &SessionView) -> Option<String> {
    let summary = session.summary;
    let count = format!("{}/{}", summary.completed, summary.total);
    let state = session.todos.current_item().map_or("done".into(), |item| {
        format!("{} {}", item.status.symbol(), shortened(&item.content, MAX_ITEM_CHARS))
    });
    (summary.total > 0).then(|| format!("{count} {state}\n"))
}

/// The session, if it has one yet, of the run that this process is inside. `None` outside one, or if it has ended.
pub(super) async fn session_of_run(location: &Location) -> Option<Option<SessionView>> {
    let url = variable_text(RUN_VARIABLE)?;
    let asking = async {
        match url.split_once(ON_GATEWAY) {
            Some((origin, name)) => ask_gateway(location, origin, name).await,
            None => ask_run(&url).await,
        }
    };
    tokio::time::timeout(PATIENCE, asking).await.ok()?.ok()
}

/// With a client of its own, since loading the system's certificates would take longer than all the rest.
async fn ask_run(url: &str) -> Result<Option<SessionView>> {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    let answer = client.get(url.parse()?).await?;
    anyhow::ensure!(answer.status().is_success(), "another process has the run's port");
    let body = Limited::new(answer.into_body(), 4 * MAX_PLAN.0 as usize).collect().await;
    Ok(serde_json::from_slice(&body.map_err(|error| anyhow::anyhow!(error))?.to_bytes())?)
}

async fn ask_gateway(location: &Location, origin: &str, name: &str) -> Result<Option<SessionView>> {
    let gateway = GatewayOption::at(origin, &location.config(&Overrides::default())?)?;
    let name = percent_encoding::percent_decode_str(name).decode_utf8()?;
    PlanApi::on_gateway(gateway.into()).try_session(&name).await
}
