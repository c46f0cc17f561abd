//! The tables. A released migration is never edited: add one.

use super::engine::{Result, StoreError};

/// A store at version N has had the first N. Written for SQLite; PostgreSQL's types are substituted.
const MIGRATIONS: [&str; 4] = [FORMAT_1, FORMAT_2, FORMAT_3, FORMAT_4];

const FORMAT_1: &str = "
    CREATE TABLE secret (id INTEGER PRIMARY KEY, value BLOB NOT NULL);

    CREATE TABLE sessions (
        id BLOB PRIMARY KEY,
        tenant TEXT NOT NULL,
        name TEXT,
        parent BLOB,
        origin BLOB,
        listed INTEGER NOT NULL,
        head BLOB,
        revision BLOB,
        edit BLOB,
        created_at INTEGER NOT NULL,
        active_at INTEGER NOT NULL,
        revisions INTEGER NOT NULL DEFAULT 0,
        turns INTEGER NOT NULL DEFAULT 0,
        rounds INTEGER NOT NULL DEFAULT 0,
        prompt_tokens INTEGER NOT NULL DEFAULT 0,
        cached_tokens INTEGER NOT NULL DEFAULT 0,
        completion_tokens INTEGER NOT NULL DEFAULT 0,
        recited_tokens INTEGER NOT NULL DEFAULT 0,
        tool_tokens INTEGER NOT NULL DEFAULT 0
    ) WITHOUT ROWID;
    CREATE INDEX sessions_by_activity ON sessions (active_at);
    CREATE INDEX sessions_by_tenant ON sessions (tenant);
    CREATE INDEX sessions_by_name ON sessions (name) WHERE name IS NOT NULL;

    CREATE TABLE turns (
        session BLOB NOT NULL,
        id BLOB NOT NULL,
        parent BLOB,
        side INTEGER NOT NULL,
        record TEXT NOT NULL,
        PRIMARY KEY (session, id)
    );

    CREATE TABLE revisions (
        session BLOB NOT NULL,
        id BLOB NOT NULL,
        number INTEGER NOT NULL,
        saved_at INTEGER NOT NULL,
        record TEXT NOT NULL,
        PRIMARY KEY (session, id)
    );
    CREATE INDEX revisions_by_number ON revisions (session, number);

    CREATE TABLE marks (
        mark BLOB NOT NULL,
        session BLOB NOT NULL,
        turn BLOB NOT NULL,
        PRIMARY KEY (mark, session)
    ) WITHOUT ROWID;
    CREATE INDEX marks_by_session ON marks (session);

    CREATE TABLE deletions (session BLOB NOT NULL, tenant TEXT NOT NULL, deleted_at INTEGER NOT NULL);
    CREATE INDEX deletions_by_time ON deletions (deleted_at);

    CREATE TABLE keys (
        id TEXT PRIMARY KEY,
        hash BLOB NOT NULL UNIQUE,
        owner TEXT NOT NULL,
        created_at INTEGER NOT NULL,
        revoked_at INTEGER,
        requests_per_minute INTEGER,
        concurrent_turns INTEGER,
        tokens_per_day INTEGER
    );

    CREATE TABLE usage (
        key TEXT NOT NULL,
        day INTEGER NOT NULL,
        turns INTEGER NOT NULL,
        rounds INTEGER NOT NULL,
        prompt_tokens INTEGER NOT NULL,
        cached_tokens INTEGER NOT NULL,
        completion_tokens INTEGER NOT NULL,
        PRIMARY KEY (key, day)
    ) WITHOUT ROWID;

    CREATE TABLE owned (mark BLOB PRIMARY KEY, used_at INTEGER NOT NULL) WITHOUT ROWID;
    CREATE INDEX owned_by_time ON owned (used_at);
";

const FORMAT_2: &str = "
    CREATE TABLE labels (
        session BLOB PRIMARY KEY,
        tenant TEXT NOT NULL,
        active_at INTEGER NOT NULL,
        state INTEGER NOT NULL,
        progressed_at INTEGER NOT NULL,
        turns_since INTEGER NOT NULL DEFAULT 0,
        project TEXT,
        tally TEXT NOT NULL DEFAULT '',
        title TEXT,
        client TEXT,
        model TEXT,
        name_words TEXT NOT NULL DEFAULT '',
        project_words TEXT NOT NULL DEFAULT '',
        item_words TEXT NOT NULL DEFAULT ''
    ) WITHOUT ROWID;
";

/// Earlier formats kept only what each key used in a day, and not with which model.
macro_rules! spending_from_usage {
    () => {
        "INSERT INTO spending
         SELECT u.day, 'key:' || k.owner, '', sum(u.turns), sum(u.rounds), sum(u.prompt_tokens),
             sum(u.cached_tokens), sum(u.completion_tokens), 0, 0, 0
         FROM usage AS u JOIN keys AS k ON k.id = u.key
         WHERE NOT EXISTS (SELECT 1 FROM spending WHERE day = u.day AND tenant = 'key:' || k.owner)
         GROUP BY u.day, k.owner"
    };
}
pub(super) const SPENDING_FROM_USAGE: &str = spending_from_usage!();

const FORMAT_3: &str = concat!(
    "
    ALTER TABLE sessions ADD COLUMN estimated_tokens INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE keys ADD COLUMN expires_at INTEGER;
    ALTER TABLE keys ADD COLUMN metrics_only INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE labels ADD COLUMN stall_told INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX labels_that_may_stall ON labels (progressed_at) WHERE state = 1 AND stall_told = 0;

    CREATE INDEX sessions_by_age ON sessions (created_at, id);
    CREATE INDEX sessions_without_plan ON sessions (created_at) WHERE revisions = 0;
    DROP INDEX sessions_by_name;
    CREATE INDEX sessions_by_name ON sessions (name, tenant) WHERE name IS NOT NULL;

    CREATE TABLE probe (id INTEGER PRIMARY KEY, ballast BLOB NOT NULL);

    CREATE TABLE webhooks (
        id BLOB PRIMARY KEY,
        states INTEGER NOT NULL,
        added_at INTEGER NOT NULL,
        seen_at INTEGER NOT NULL
    ) WITHOUT ROWID;

    CREATE TABLE deliveries (
        webhook BLOB NOT NULL,
        event BLOB NOT NULL,
        session BLOB NOT NULL,
        revision BLOB,
        state INTEGER NOT NULL,
        due_at INTEGER NOT NULL,
        attempts INTEGER NOT NULL DEFAULT 0,
        body TEXT,
        PRIMARY KEY (webhook, event)
    );
    CREATE INDEX deliveries_by_time ON deliveries (webhook, due_at);

    CREATE TABLE spending (
        day INTEGER NOT NULL,
        tenant TEXT NOT NULL,
        model TEXT NOT NULL,
        turns INTEGER NOT NULL,
        rounds INTEGER NOT NULL,
        prompt_tokens INTEGER NOT NULL,
        cached_tokens INTEGER NOT NULL,
        completion_tokens INTEGER NOT NULL,
        recited_tokens INTEGER NOT NULL,
        tool_tokens INTEGER NOT NULL,
        estimated_tokens INTEGER NOT NULL,
        PRIMARY KEY (day, tenant, model)
    ) WITHOUT ROWID;
    ",
    spending_from_usage!()
);

/// `upgrade.rs` does the rest: it fills in `by_person`, and gives the sessions of format 1 their labels.
const FORMAT_4: &str = "
    CREATE TABLE settings (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
    INSERT INTO settings SELECT 'upgrading', 1 WHERE EXISTS (SELECT 1 FROM sessions);
    ALTER TABLE labels ADD COLUMN by_person INTEGER;
    ALTER TABLE labels ADD COLUMN circling INTEGER;
    ALTER TABLE labels ADD COLUMN git_branch TEXT;
    ALTER TABLE labels ADD COLUMN relabelled_at INTEGER;
    CREATE INDEX labels_by_relabelling ON labels (relabelled_at) WHERE relabelled_at IS NOT NULL;
    CREATE INDEX deliveries_by_session ON deliveries (session);
    CREATE TABLE documents (
        session BLOB NOT NULL,
        is_file INTEGER NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (session, is_file)
    );

    CREATE TABLE journal (
        arrival INTEGER PRIMARY KEY,
        at INTEGER NOT NULL,
        session BLOB,
        turn BLOB,
        parent BLOB,
        marks BLOB NOT NULL,
        other_marks BLOB NOT NULL,
        client TEXT,
        model TEXT,
        project TEXT,
        git_branch TEXT,
        circling INTEGER,
        tenant TEXT,
        key TEXT,
        billed_model TEXT,
        day INTEGER NOT NULL,
        owned BLOB NOT NULL,
        turns INTEGER NOT NULL,
        rounds INTEGER NOT NULL,
        prompt_tokens INTEGER NOT NULL,
        cached_tokens INTEGER NOT NULL,
        completion_tokens INTEGER NOT NULL,
        recited_tokens INTEGER NOT NULL,
        tool_tokens INTEGER NOT NULL,
        estimated_tokens INTEGER NOT NULL,
        record BLOB
    );
    CREATE TABLE leads (
        mark_start BLOB NOT NULL,
        session_start BLOB NOT NULL,
        arrival INTEGER NOT NULL,
        PRIMARY KEY (mark_start, session_start)
    ) WITHOUT ROWID;
    CREATE TABLE watermark (arrival INTEGER NOT NULL);
    INSERT INTO watermark VALUES (0);
    ALTER TABLE turns ADD COLUMN arrival INTEGER;
";

pub(super) const VERSION: usize = MIGRATIONS.len();

/// What a store at `version` still needs.
pub(super) fn migrations_after(version: i64) -> Result<&'static [&'static str]> {
    usize::try_from(version).ok().and_then(|version| MIGRATIONS.get(version..)).ok_or_else(|| {
        StoreError::new(format!(
            "its format is version {version} and this plantail knows {VERSION}; upgrade plantail"
        ))
    })
}
