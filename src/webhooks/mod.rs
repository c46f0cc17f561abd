//! Sends the events that the store has for each webhook. Replicas lease an attempt before they make it.

mod message;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use http::StatusCode;
use tokio::{sync::Mutex, task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    config::{Config, Webhook},
    proxy::{Proxy, Settings},
    session::PlanState,
    store::{self, Delivery, Store},
    telemetry::metrics,
    transport::headers::retry_after,
};

const PERIOD: Duration = Duration::from_millis(500);
const SEND_TIME: Duration = Duration::from_secs(10);
/// The longest that `run` takes to end: it begins its last attempts in the first few seconds.
pub const CLOSING_TIME: Duration = Duration::from_secs(15);
const LAST_START: Duration = Duration::from_secs(3);
/// After this, an attempt's process is taken to have died.
const LEASE_TIME: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
const MAX_RETRY_AFTER: Duration = Duration::from_hours(24);
/// They take three days.
const MAX_ATTEMPTS: u64 = 84;

/// Tells the store that this server has these webhooks. It forgets one that it is not reminded of.
pub async fn register(store: &Store, config: &Config) -> store::Result<()> {
    for webhook in &config.webhooks {
        store.register_webhook(&webhook.url.reveal(), &webhook.states()).await?;
    }
    Ok(())
}

/// Once `closing` is cancelled, it sends what the last turns have left, and ends.
pub async fn run(proxy: Arc<Proxy>, closing: CancellationToken) {
    let mut couriers = Couriers::default();
    while timeout(PERIOD, closing.cancelled()).await.is_err() {
        let settings = proxy.settings.load_full();
        let config = &settings.config;
        if config.webhooks.iter().any(|webhook| webhook.states().contains(&PlanState::Stalled)) {
            // Every other user of the store reports its failure.
            _ = proxy.store.note_stalls(config.stalling()).await;
        }
        couriers.start(&proxy);
    }
    _ = timeout(LAST_START, couriers.finish()).await;
    couriers.start(&proxy);
    couriers.finish().await;
}

/// At most one task for each webhook, so that its events go in order and a slow one holds up no other.
#[derive(Default)]
struct Couriers {
    tasks: JoinSet<()>,
    /// Locked by the task, while there is one.
    wishes: HashMap<String, Arc<Mutex<Wishes>>>,
}

/// What a webhook has asked of this process, for all its events.
#[derive(Default)]
struct Wishes {
    quiet_until: Option<Instant>,
    /// The settings under which it said that it is gone. A reload gives it another chance.
    gone_under: Weak<Settings>,
}

impl Couriers {
    fn start(&mut self, proxy: &Proxy) {
        while self.tasks.try_join_next().is_some() {}
        let settings = proxy.settings.load_full();
        for webhook in &settings.config.webhooks {
            let Ok(mut wishes) =
                self.wishes.entry(webhook.url.reveal()).or_default().clone().try_lock_owned()
            else {
                continue;
            };
            let courier = Courier {
                store: proxy.store.clone(),
                settings: settings.clone(),
                webhook: webhook.clone(),
            };
            self.tasks.spawn(async move {
                _ = courier.send_due(&mut wishes).await;
            });
        }
    }

    async fn finish(&mut self) {
        while self.tasks.join_next().await.is_some() {}
    }
}

struct Courier {
    store: Arc<Store>,
    settings: Arc<Settings>,
    webhook: Webhook,
}

impl Courier {
    /// It begins nothing after two periods, so that neither a reload nor a shutdown waits for a long queue.
    async fn send_due(&self, wishes: &mut Wishes) -> store::Result<()> {
        let (started, url) = (Instant::now(), self.webhook.url.reveal());
        while started.elapsed() < 2 * PERIOD
            && wishes.quiet_until.is_none_or(|until| until <= Instant::now())
            && let Some(delivery) = self.store.due_delivery(&url).await?
        {
            if self.is_gone(wishes) {
                self.store.remove_delivery(&delivery).await?;
                continue;
            }
            match self.body_of(&delivery).await? {
                None => self.store.remove_delivery(&delivery).await?,
                Some(body) if self.store.lease(&delivery, &body, LEASE_TIME).await? => {
                    self.attempt(&delivery, body, wishes).await?
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    fn is_gone(&self, wishes: &Wishes) -> bool {
        wishes.gone_under.as_ptr() == Arc::as_ptr(&self.settings)
    }

    /// `None` if the session has just been deleted.
    async fn body_of(&self, delivery: &Delivery) -> store::Result<Option<String>> {
        if delivery.body.is_some() {
            return Ok(delivery.body.clone());
        }
        let Some(mut overview) = self.store.overview(delivery.session).await? else {
            return Ok(None);
        };
        overview.plan = self.store.logged_revision(delivery.session, delivery.revision).await?;
        overview.session.standing.revision = delivery.revision;
        let is_whole = overview.plan.is_some() == delivery.revision.is_some();
        Ok(is_whole.then(|| {
            message::body(&self.webhook, delivery, &overview, self.settings.config.stalling())
        }))
    }

    async fn attempt(
        &self,
        delivery: &Delivery,
        body: String,
        wishes: &mut Wishes,
    ) -> store::Result<()> {
        let Err(error) = self.post(delivery, body, wishes).await else {
            metrics().webhook_attempt("delivered");
            return self.store.remove_delivery(delivery).await;
        };
        let (url, id, attempt) =
            (&self.webhook.url, message::id(delivery.event), delivery.attempts + 1);
        if attempt >= MAX_ATTEMPTS || self.is_gone(wishes) {
            metrics().webhook_attempt("abandoned");
            tracing::error!(%url, id, attempt, %error, "a webhook did not take an event, which is given up");
            return self.store.remove_delivery(delivery).await;
        }
        metrics().webhook_attempt("failed");
        tracing::warn!(%url, id, attempt, %error, "a webhook did not take an event");
        let pause = FIRST_PAUSE * (1 << delivery.attempts.min(16));
        let asked = wishes.quiet_until.map(|until| until.saturating_duration_since(Instant::now()));
        self.store.postpone(delivery, pause.min(LONGEST_PAUSE).max(asked.unwrap_or_default())).await
    }

    async fn post(
        &self,
        delivery: &Delivery,
        body: String,
        wishes: &mut Wishes,
    ) -> anyhow::Result<()> {
        let request = message::request(&self.webhook, delivery.event, body)?;
        let sending = self.settings.client.send(request.map(Into::into));
        let reply = timeout(SEND_TIME, sending).await.context("no answer in time")??;
        match reply.status() {
            status if status.is_success() => Ok(()),
            StatusCode::GONE => {
                wishes.gone_under = Arc::downgrade(&self.settings);
                bail!("it answered 410 Gone, so it gets no more events until a reload or a restart")
            }
            status => {
                let pause = retry_after(reply.headers());
                wishes.quiet_until = pause.map(|pause| Instant::now() + pause.min(MAX_RETRY_AFTER));
                bail!("it answered {status}")
            }
        }
    }
}
