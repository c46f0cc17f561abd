//! The `todo_write` definition.
//!
//! Prompt caches and signed reasoning cover the tools, so a session keeps the wording it began with.
//! Never edit a released entry of `WORDINGS`: add one.

pub const NAME: &str = "todo_write";
/// Our tool's name where the client has a `todo_write` of its own.
pub const OTHER_NAME: &str = "plan_write";

pub fn name(is_other: bool) -> &'static str {
    if is_other { OTHER_NAME } else { NAME }
}

/// The wording that new conversations get.
pub const NEWEST_WORDING: usize = 2;
/// The one for a conversation that has a todo tool of its own, and begins on a plan that it did not write.
pub const BESIDE_CLIENTS: usize = 3;
/// The same, where the client's tool has our name.
pub const BESIDE_NAMESAKE: usize = 4;

pub struct Wording {
    pub name: &'static str,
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

const DOCUMENT_SCHEMA: &str = concat!(
    r#"{"type":"object","properties":{"todos":{"type":"array","items":{"type":"object","properties":"#,
    r#"{"id":{"type":"string"},"content":{"type":"string"},"status":{"type":"string"},"#,
    r#""note":{"type":"string"},"parent":{"type":"string"}}}},"merge":{"type":"boolean"},"#,
    r#""findings":{"type":"array","items":{"type":"string"}},"list":{"type":"string"}},"required":["todos"]}"#,
);
const STRICT_DOCUMENT_SCHEMA: &str = concat!(
    r#"{"type":"object","properties":{"todos":{"type":"array","items":{"type":"object","properties":"#,
    r#"{"id":{"type":"string"},"content":{"type":"string"},"status":{"type":"string"},"#,
    r#""note":{"type":"string"},"parent":{"type":"string"}},"#,
    r#""required":["id","content","status","note","parent"],"additionalProperties":false}},"#,
    r#""merge":{"type":"boolean"},"findings":{"type":"array","items":{"type":"string"}},"#,
    r#""list":{"type":"string"}},"required":["todos","merge","findings","list"],"additionalProperties":false}"#,
);

const BESIDE: Wording = Wording {
    name: NAME,
    description: "Updates the plan that you were handed, whose open items come in a <plan-status> block. \
        Use merge: true, and send only id and status, along with your next call. \
        Status is pending, in_progress, completed, blocked or cancelled. \
        Keep your own sub-steps in your other todo tool, whose ids are not these. \
        findings keeps facts, decisions, dead ends and the user's standing orders. \
        parent is an item's id. list: \"*\" shows the items behind +N more.",
    schema: DOCUMENT_SCHEMA,
    strict_schema: STRICT_DOCUMENT_SCHEMA,
    tokens: 192,
};

/// docs/testing.md says why the newest reads as it does. It asks for no secrecy, which a model takes for an attack.
pub(super) const WORDINGS: [Wording; 5] = [
    Wording {
        name: NAME,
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
        name: NAME,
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
        name: NAME,
        description: "Your working notes for long jobs. \
            You can answer any question directly, without this. \
            For a job of three or more actions, list the steps once, then tick them with merge: true, \
            sending only id and status, along with your next call. \
            Without merge, a call replaces the list. \
            Keep one step in_progress. \
            Status is pending, in_progress, completed, blocked or cancelled. \
            Open steps come back in a <plan-status> block. \
            findings keeps facts, decisions, dead ends and the user's standing orders. \
            parent is an item's id. list: \"*\" shows the items behind +N more.",
        schema: DOCUMENT_SCHEMA,
        strict_schema: STRICT_DOCUMENT_SCHEMA,
        tokens: 214,
    },
    BESIDE,
    Wording { name: OTHER_NAME, ..BESIDE },
];
