//! A turn's wait for the checks that `plantail run` is making. The result comes through the store, so the run may be
//! this process or another machine's.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::{Exchange, downstream::Downstream};
use crate::{
    plan::{CheckState, Item},
    session::{Revision, SessionId},
    store,
};

const POLL_PAUSE: Duration = Duration::from_millis(100);
/// While keep-alives can be sent. SDKs give a whole request ten minutes.
const LONGEST_WAIT_IN_STREAM: Duration = Duration::from_mins(5);

/// Ends when the checks of `items` have, when the client leaves, or when the turn has `waited` as long as it may.
pub(super) async fn wait(
    exchange: &Exchange,
    client: &mut Downstream,
    session: SessionId,
    items: &[String],
    waited: &mut Duration,
) {
    let mut limit = exchange.settings.config.limits.check_wait;
    if let Some(stream) = &mut client.stream {
        stream.splice(|splicer, _| splicer.note_held());
        limit = limit.max(LONGEST_WAIT_IN_STREAM);
    }
    let began = Instant::now();
    let waiting = timeout(limit.saturating_sub(*waited), until_ended(exchange, session, items));
    exchange.proxy.run.iter().for_each(|run| run.checks_due.notify_one());
    // Whatever went wrong here, the turn's next step meets it too.
    _ = client.during(waiting).await;
    *waited += began.elapsed();
}

async fn until_ended(
    exchange: &Exchange,
    session: SessionId,
    items: &[String],
) -> store::Result<()> {
    let store = &exchange.proxy.store;
    let is_running =
        |item: &Item| item.check_state() == Some(CheckState::Running) && items.contains(&item.id);
    loop {
        let ended_here = exchange.proxy.run.as_ref().map(|run| run.checks_ended.notified());
        let latest = store.session(session).await?.and_then(|it| it.standing.revision);
        let revision = store.revision(session, latest).await?;
        if !Revision::plan_of(revision.as_deref()).items.iter().any(is_running) {
            return Ok(());
        }
        match ended_here {
            Some(ended) => _ = timeout(POLL_PAUSE, ended).await,
            None => sleep(POLL_PAUSE).await,
        }
    }
}
