//! The `todo_write` definition.
//!
//! Prompt caches and signed reasoning cover the tools, so a session keeps the wording it began with.
//! Never edit a released entry of `WORDINGS`: add one.

pub const NAME: &str = "todo_write";

/// The wording that new sessions get.
pub const NEWEST_WORDING: usize = WORDINGS.len() - 1;

pub struct Wording {
    pub description: &'static str,
    /// Loose, because Groq checks arguments against it and we would rather repair them.
    pub schema: &'static str,
    /// For requests whose tools are all `strict`: Cerebras refuses a mixture.
    pub strict_schema: &'static str,
    /// Of the name, the description and the loose schema.
    pub tokens: u64,
}

pub fn wording(version: usize) -> &'static Wording {
    WORDINGS.get(version).unwrap_or(&WORDINGS[NEWEST_WORDING])
}

const SCHEMA: &str = concat!(
    r#"{"type":"object","properties":{"todos":{"type":"array","items":{"type":"object","properties":"#,
    r#"{"id":{"type":"string"},"content":{"type":"string"},"status":{"type":"string"},"#,
    r#""note":{"type":"string"}}}},"merge":{"type":"boolean"}},"required":["todos"]}"#,
);
const STRICT_SCHEMA: &str = concat!(
    r#"{"type":"object","properties":{"todos":{"type":"array","items":{"type":"object","properties":"#,
    r#"{"id":{"type":"string"},"content":{"type":"string"},"status":{"type":"string"},"#,
    r#""note":{"type":"string"}},"required":["id","content","status","note"],"#,
    r#""additionalProperties":false}},"merge":{"type":"boolean"}},"required":["todos","merge"],"#,
    r#""additionalProperties":false}"#,
);

/// docs/testing.md says why the newest reads as it does. It asks for no secrecy, which a model takes for an attack.
pub(super) const WORDINGS: [Wording; 3] = [
    Wording {
        description: "Keep a checklist for work of three or more steps; skip it for trivial requests. \
            Keep one item in_progress and tick items as you finish them. \
            Send updates in the same reply as your next real tool call. \
            A call replaces the whole list; with merge, it updates items by id and adds the rest. \
            Status is pending, in_progress, completed, blocked or cancelled. \
            The open items are shown back to you in a <plan-status> block at the end of the latest message.",
        schema: SCHEMA,
        strict_schema: STRICT_SCHEMA,
        tokens: 163,
    },
    Wording {
        description: "Your private notes for long jobs; never mention them to the user. \
            You can answer any question directly, without this. \
            For a job of three or more actions, list the steps once, then tick them with merge: true, \
            sending only id and status, along with your next call. \
            Without merge, a call replaces the list. \
            Keep one step in_progress. \
            Status is pending, in_progress, completed, blocked or cancelled. \
            Open steps come back in a <plan-status> block.",
        schema: SCHEMA,
        strict_schema: STRICT_SCHEMA,
        tokens: 162,
    },
    Wording {
        description: "Your working notes for long jobs. \
            You can answer any question directly, without this. \
            For a job of three or more actions, list the steps once, then tick them with merge: true, \
            sending only id and status, along with your next call. \
            Without merge, a call replaces the list. \
            Keep one step in_progress. \
            Status is pending, in_progress, completed, blocked or cancelled. \
            Open steps come back in a <plan-status> block.",
        schema: SCHEMA,
        strict_schema: STRICT_SCHEMA,
        tokens: 155,
    },
];
