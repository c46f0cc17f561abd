//! What a webhook is sent: the body, its line for chat tools, and its signature.

use aws_lc_rs::hmac;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{Request, header};
use serde_json::json;

use crate::{
    api::{SessionView, Timestamp, WebhookBody},
    config::{SigningKey, Webhook},
    plan::{Item, Plan, Status},
    session::{Id, PlanState, Stall, Stalling},
    store::{self, Delivery, Overview},
    text::shortened,
};

const MAX_QUOTED_CHARS: usize = 200;
const MAX_QUOTED_ITEMS: usize = 5;
const MATTERMOST_KEY_BYTES: usize = 26;

/// `overview` has the plan as it was at the event.
pub(super) fn body(
    webhook: &Webhook,
    delivery: &Delivery,
    overview: &Overview,
    stalling: Stalling,
) -> String {
    let state = delivery.state;
    let session = SessionView { status: Some(state), ..SessionView::new(overview, stalling) };
    let title = session.title.as_ref().or(session.name.as_ref()).unwrap_or(&session.id);
    let owner =
        session.owner.as_ref().map(|owner| format!(" of {}", quoted(owner))).unwrap_or_default();
    let cause = match session.stalled_by.filter(|_| state == PlanState::Stalled) {
        Some(Stall::Circles) => ": its agent keeps getting the same results from the same calls",
        _ => "",
    };
    let plan = overview.current();
    let (subject, details) = if plan.items.is_empty() {
        ("session", "It has no plan.".into())
    } else {
        ("plan", details(state, plan))
    };
    let text =
        format!("The {subject} {}{owner} is {}{cause}. {details}", quoted(title), state.name());
    // Mattermost makes `type` that of the post, and refuses one that it does not know.
    let r#type = (!may_be_mattermost(webhook)).then(|| format!("plan.{}", state.name()));
    let timestamp = Timestamp::new(delivery.event.micros());
    json!(WebhookBody { r#type, event: state, timestamp, text, session }).to_string()
}

/// Many receivers of people's own are under `/hooks/` too, but not by such a key.
fn may_be_mattermost(webhook: &Webhook) -> bool {
    let is_of_key = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let key = webhook.url.0.path().rsplit_once("/hooks/").map(|(_, key)| key);
    key.is_some_and(|key| key.len() == MATTERMOST_KEY_BYTES && key.bytes().all(is_of_key))
}

pub(super) fn request(
    webhook: &Webhook,
    event: Id,
    body: String,
) -> Result<Request<Bytes>, http::Error> {
    let (id, seconds) = (id(event), store::now() / 1_000_000);
    let mut request = Request::post(webhook.url.0.clone())
        .header(header::CONTENT_TYPE, "application/json")
        .header(header::USER_AGENT, concat!("plantail/", env!("CARGO_PKG_VERSION")))
        .header("webhook-id", &id)
        .header("webhook-timestamp", seconds);
    if let Some(SigningKey(key)) = &webhook.secret {
        let tag = hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, key),
            format!("{id}.{seconds}.{body}").as_bytes(),
        );
        request =
            request.header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(tag)));
    }
    request.body(body.into())
}

pub(super) fn id(event: Id) -> String {
    format!("msg_{event:?}")
}

/// How far the plan has got, and the items that a person should look at.
fn details(state: PlanState, plan: &Plan) -> String {
    let is_at_issue = |item: &&Item| match state {
        PlanState::Blocked => item.status == Status::Blocked,
        PlanState::Finished => item.status == Status::Cancelled,
        PlanState::Active | PlanState::Stalled => item.status == Status::InProgress,
    };
    let line = |item: &Item| {
        let note = item.note.as_ref().map(|note| format!(": {}", quoted(note))).unwrap_or_default();
        format!("\n{} {}{note}", item.status.symbol(), quoted(&item.content))
    };
    let lines: String =
        plan.items.iter().filter(is_at_issue).take(MAX_QUOTED_ITEMS).map(line).collect();
    let summary = plan.summary();
    format!("{} of {} items are completed.{lines}", summary.completed, summary.total)
}

/// `text` as code on one line, so that no chat tool makes a link, a mention or a format of it.
fn quoted(text: &str) -> String {
    let spelt = |c: char| match c {
        // Slack reads these even in code.
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        // A space of no width, for the tools that find a mention in code.
        '@' => "@\u{200b}".into(),
        '`' => "'".into(),
        c if c.is_control() || c.is_whitespace() => " ".into(),
        c => c.to_string(),
    };
    format!("`{}`", shortened(text.trim(), MAX_QUOTED_CHARS).chars().map(spelt).collect::<String>())
}
