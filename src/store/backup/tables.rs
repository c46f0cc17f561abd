//! Rows as JSON, and the statements that put them back.

use std::collections::BTreeMap;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::store::engine::{Reach, Row, Statement, Value};

/// Rows, by their table's name.
pub(super) type Tables = BTreeMap<String, Vec<Vec<Json>>>;

/// Each table's name, its column types (`i`nteger, `t`ext, `b`lob), and how a row goes back in. An older format lacks
/// the columns after one of the `+`.
const TABLES: [(&str, &str, &str); 11] = [
    ("sessions", "bttbbibbbiiiiiiiiii+i", "INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10,
        ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, coalesce(?20, 0)) ON CONFLICT DO NOTHING"),
    ("turns", "bbbit", "INSERT INTO turns VALUES (?1, ?2, ?3, ?4, ?5, NULL) ON CONFLICT DO NOTHING"),
    ("revisions", "bbiit", "INSERT INTO revisions VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING"),
    ("marks", "bbb", "INSERT INTO marks VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING"),
    ("labels", "btiiiitttttttt+i+iiti", "INSERT INTO labels VALUES
        (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, coalesce(?15, 0), ?16, ?17, ?18, ?19)
        ON CONFLICT DO NOTHING"),
    ("documents", "bib", "INSERT INTO documents VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING"),
    ("keys", "tbtiiiii+ii", "INSERT INTO keys VALUES
        (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, coalesce(?10, 0)) ON CONFLICT DO NOTHING"),
    ("usage", "tiiiiii", "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO NOTHING"),
    ("spending", "ittiiiiiiii", "INSERT INTO spending VALUES
        (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON CONFLICT DO NOTHING"),
    ("settings", "ti", "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT DO NOTHING"),
    ("owned", "bi", "INSERT INTO owned VALUES (?1, ?2) ON CONFLICT DO NOTHING"),
];

pub(super) fn as_json(rows: Vec<Row>) -> Vec<Vec<Json>> {
    rows.into_iter().map(|row| row.into_values().map(encode).collect()).collect()
}

/// `None` if a table or a row is not one of ours.
pub(super) fn insertions(tables: &Tables) -> Option<Vec<Statement>> {
    let mut statements = Vec::new();
    for (name, types, sql) in TABLES {
        for row in tables.get(name).into_iter().flatten() {
            let values = values_of(row, types)?;
            statements.push(Statement {
                reach: Reach::Range,
                sql,
                values,
                is_aside: false,
                required: name == "sessions",
            });
        }
    }
    Some(statements)
        .filter(|_| tables.keys().all(|table| TABLES.iter().any(|(name, ..)| name == table)))
}

fn values_of(row: &[Json], types: &str) -> Option<Vec<Value>> {
    let mut lengths = types.split('+').scan(0, |length, added| {
        *length += added.len();
        Some(*length)
    });
    if !lengths.any(|length| length == row.len()) {
        return None;
    }
    let padded = row.iter().chain(std::iter::repeat(&Json::Null));
    types
        .chars()
        .filter(|kind| *kind != '+')
        .zip(padded)
        .map(|(kind, json)| decode(kind, json))
        .collect()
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
