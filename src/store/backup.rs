//! Moves a whole store through JSON Lines: a header, then rows by table, then an end marker.
//!
//! A session and all its rows are one line, read from one snapshot and written in one transaction.

use std::{
    collections::BTreeMap,
    io::{BufRead, Read, Write},
};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{
    Durability, Row, Statement, Store,
    engine::{Reach, Value, sql},
    schema,
};
use crate::session::{Mark, SessionId};

const PAGE: u64 = 1000;
const MAX_HEADER: u64 = 4 << 10;
const MAX_LINE: u64 = 4 << 30;

/// Each table's name, its column types (`i`nteger, `t`ext, `b`lob), and how a row goes back in.
const TABLES: [(&str, &str, &str); 8] = [
    ("sessions", "bttbbibbbiiiiiiiiii", "INSERT INTO sessions VALUES
        (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19) ON CONFLICT DO NOTHING"),
    ("turns", "bbbit", "INSERT INTO turns VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING"),
    ("revisions", "bbiit", "INSERT INTO revisions VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING"),
    ("marks", "bbb", "INSERT INTO marks VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING"),
    ("labels", "btiiiitttttttt", "INSERT INTO labels VALUES
        (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14) ON CONFLICT DO NOTHING"),
    ("keys", "tbtiiiii", "INSERT INTO keys VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO NOTHING"),
    ("usage", "tiiiiii", "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO NOTHING"),
    ("owned", "bi", "INSERT INTO owned VALUES (?1, ?2) ON CONFLICT DO NOTHING"),
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Plantail { version: usize, secret: String },
    Rows(BTreeMap<String, Vec<Vec<Json>>>),
    End { sessions: u64 },
}

/// An export that is being read.
struct Export<'i> {
    input: &'i mut dyn BufRead,
    secret: [u8; 32],
    /// The number of the last line read, and of those so far that were sessions'.
    line: u64,
    sessions: u64,
}

impl<'i> Export<'i> {
    fn open(input: &'i mut dyn BufRead) -> Result<Self> {
        let Some(Line::Plantail { version, secret }) = take(input, MAX_HEADER)? else {
            bail!("this is not a file from `plantail export`")
        };
        ensure!(version <= schema::VERSION, "the export's format is version {version}; upgrade plantail");
        let secret = BASE64_STANDARD.decode(secret).ok().and_then(|secret| secret.try_into().ok());
        Ok(Self { input, secret: secret.context("the export's secret is damaged")?, line: 1, sessions: 0 })
    }

    fn next_line(&mut self) -> Result<Option<Vec<Statement>>> {
        self.line += 1;
        let statements = match take(self.input, MAX_LINE)? {
            Some(Line::Rows(tables)) => {
                self.sessions += u64::from(tables.contains_key("sessions"));
                insertions(&tables)
            }
            Some(Line::End { sessions }) => {
                let found = self.sessions;
                ensure!(
                    found == sessions,
                    "the export is damaged: it has {found} of its {sessions} sessions"
                );
                let more = take(self.input, MAX_HEADER)?;
                ensure!(more.is_none(), "the export goes on after its end, at line {}", self.line + 1);
                return Ok(None);
            }
            _ => None,
        };
        statements
            .map(Some)
            .with_context(|| format!("line {} of the export is damaged or missing", self.line))
    }
}

impl Store {
    /// Says how many sessions it wrote.
    pub async fn export(&self, out: &mut dyn Write) -> Result<u64> {
        put(out, &Line::Plantail { version: schema::VERSION, secret: BASE64_STANDARD.encode(self.secret) })?;
        self.export_rows(out, [("keys", sql!("SELECT * FROM keys")), ("usage", sql!("SELECT * FROM usage"))])
            .await?;

        let (mut after, mut count) = (None::<SessionId>, 0);
        loop {
            let page = sql!(
                "SELECT id FROM sessions WHERE id > ?1 ORDER BY id LIMIT ?2",
                after.unwrap_or(SessionId::new(0)),
                PAGE
            );
            let ids: Vec<SessionId> = self.all(page, Row::take).await?;
            for &id in &ids {
                let tables = [
                    ("sessions", sql!("SELECT * FROM sessions WHERE id = ?1", id)),
                    ("turns", sql!("SELECT * FROM turns WHERE session = ?1", id)),
                    ("revisions", sql!("SELECT * FROM revisions WHERE session = ?1", id)),
                    ("marks", sql!("SELECT * FROM marks WHERE session = ?1", id)),
                    ("labels", sql!("SELECT * FROM labels WHERE session = ?1", id)),
                ];
                self.export_rows(out, tables).await?;
                count += 1;
            }
            let Some(last) = ids.last() else { break };
            after = Some(*last);
        }

        let mut after = Mark::default();
        while let Some(last) = self
            .all(
                sql!("SELECT mark FROM owned WHERE mark > ?1 ORDER BY mark LIMIT ?2", after, PAGE),
                Row::take::<Mark>,
            )
            .await?
            .pop()
        {
            self.export_rows(
                out,
                [("owned", sql!("SELECT * FROM owned WHERE mark > ?1 AND mark <= ?2", after, last))],
            )
            .await?;
            after = last;
        }
        put(out, &Line::End { sessions: count })?;
        Ok(out.flush().map(|()| count)?)
    }

    /// Reads an export to its end, and stores nothing.
    pub fn verify_export(input: &mut dyn BufRead) -> Result<()> {
        let mut export = Export::open(input)?;
        while export.next_line()?.is_some() {}
        Ok(())
    }

    /// Says how many sessions it added. Those that are there already are left as they are, so it can be run again.
    pub async fn import(&self, input: &mut dyn BufRead) -> Result<u64> {
        let mut export = Export::open(input)?;
        let secret = export.secret;
        let adopt = sql!(
            "UPDATE secret SET value = ?1
             WHERE value = ?1 OR NOT (EXISTS (SELECT 1 FROM sessions) OR EXISTS (SELECT 1 FROM keys))",
            secret
        );
        let adopted = self.write(vec![adopt.required()], Durability::Synced).await?;
        ensure!(adopted, "the store already holds other sessions or keys; import into an empty one");

        let mut count = 0;
        while let Some(statements) = export.next_line().context("only a part was imported")? {
            let is_session = statements.iter().any(|statement| statement.required);
            let applied = self.write(statements, Durability::Committed).await;
            let applied =
                applied.with_context(|| format!("cannot store line {} of the export", export.line))?;
            count += u64::from(applied && is_session);
        }
        self.label_the_rest().await?;
        // Syncs all that came before it. An update that changes nothing would not reach the disk.
        self.write(
            vec![sql!("DELETE FROM secret"), sql!("INSERT INTO secret VALUES (1, ?1)", secret)],
            Durability::Synced,
        )
        .await?;
        Ok(count)
    }

    async fn export_rows<const N: usize>(
        &self,
        out: &mut dyn Write,
        tables: [(&str, Statement); N],
    ) -> Result<()> {
        let (names, statements): (Vec<_>, _) =
            tables.into_iter().map(|(name, rows)| (name.to_owned(), rows)).unzip();
        let as_json =
            |rows: Vec<Row>| rows.into_iter().map(|row| row.into_values().map(encode).collect()).collect();
        put(
            out,
            &Line::Rows(
                names.into_iter().zip(self.read(statements).await?.into_iter().map(as_json)).collect(),
            ),
        )
    }
}

fn insertions(tables: &BTreeMap<String, Vec<Vec<Json>>>) -> Option<Vec<Statement>> {
    let mut statements = Vec::new();
    for (name, types, sql) in TABLES {
        for row in tables.get(name).into_iter().flatten() {
            let values = types.chars().zip(row).map(|(kind, json)| decode(kind, json)).collect::<Option<_>>();
            statements.push(Statement {
                reach: Reach::Range,
                sql,
                values: values.filter(|_| row.len() == types.len())?,
                required: name == "sessions",
            });
        }
    }
    Some(statements).filter(|_| tables.keys().all(|table| TABLES.iter().any(|(name, ..)| name == table)))
}

fn encode(value: Value) -> Json {
    match value {
        Value::Int(number) => number.into(),
        Value::Text(text) => text.into(),
        Value::Blob(bytes) => bytes.map(|bytes| BASE64_STANDARD.encode(bytes)).into(),
        Value::Each(_) => Json::Null,
    }
}

fn decode(kind: char, json: &Json) -> Option<Value> {
    let text = || Option::<String>::deserialize(json).ok();
    Some(match kind {
        'i' => Value::Int(Deserialize::deserialize(json).ok()?),
        't' => Value::Text(text()?),
        _ => Value::Blob(text()?.map(|text| BASE64_STANDARD.decode(text)).transpose().ok()?),
    })
}

fn put(out: &mut dyn Write, line: &Line) -> Result<()> {
    serde_json::to_writer(&mut *out, line)?;
    Ok(out.write_all(b"\n")?)
}

/// `None` if what comes next is not one of our lines.
fn take(input: &mut dyn BufRead, limit: u64) -> Result<Option<Line>> {
    let mut line = Vec::new();
    input.take(limit).read_until(b'\n', &mut line).context("cannot read the export")?;
    Ok(serde_json::from_slice(&line).ok())
}
