//! Runs statements on a connection.

use rusqlite::{
    Connection, ToSql, params_from_iter,
    types::{Assign, ValueRef},
};

use crate::store::engine::{Result, Row, Statement, StoreError, Value};

pub(super) fn read(connection: &Connection, statements: &[Statement]) -> Result<Vec<Vec<Row>>> {
    let query = |statement: &Statement| {
        let (mut prepared, mut rows) = (connection.prepare_cached(statement.sql)?, Vec::new());
        let columns = prepared.column_count();
        let mut collect = |mut found: rusqlite::Rows<'_>| {
            while let Some(row) = found.next()? {
                let mut values = Vec::with_capacity(columns);
                for at in 0..columns {
                    values.push(value(row.get_ref(at)?));
                }
                rows.push(Row::new(values));
            }
            Ok::<_, StoreError>(())
        };
        match &statement.values[..] {
            [Value::Each(keys)] => {
                keys.iter().try_for_each(|key| collect(prepared.query([key])?))?
            }
            values => collect(prepared.query(params_from_iter(values))?)?,
        }
        Ok(rows)
    };
    let query_all = || statements.iter().map(query).collect();
    // One query has a snapshot of its own.
    if matches!(statements, [only] if only.runs() == 1) {
        return query_all();
    }
    run(connection, "BEGIN")?;
    roll_back_unless_ended(connection, query_all())
}

/// Commits `work` if it gives `true`.
pub(super) fn write(connection: &Connection, work: impl FnOnce() -> Result<bool>) -> Result<bool> {
    let outcome = match run(connection, "BEGIN IMMEDIATE").and_then(|()| work()) {
        Ok(true) => run(connection, "COMMIT").map(|()| true),
        failed => failed,
    };
    roll_back_unless_ended(connection, outcome)
}

/// Stops, and gives `false`, at a required statement that changes no row.
pub(super) fn execute(connection: &Connection, statements: &[Statement]) -> Result<bool> {
    for statement in statements {
        let changed = connection
            .prepare_cached(statement.sql)?
            .execute(params_from_iter(&statement.values))?;
        if statement.required && changed == 0 {
            return Ok(false);
        }
    }
    Ok(true)
}

fn roll_back_unless_ended<T>(connection: &Connection, outcome: Result<T>) -> Result<T> {
    if !connection.is_autocommit() {
        run(connection, "ROLLBACK")?;
    }
    outcome
}

/// rusqlite's own transactions compile `BEGIN` and `COMMIT` anew each time.
fn run(connection: &Connection, sql: &str) -> Result<()> {
    Ok(connection.prepare_cached(sql)?.execute([]).map(drop)?)
}

fn value(column: ValueRef<'_>) -> Value {
    match column {
        ValueRef::Integer(number) => Value::Int(Some(number)),
        // A sum that outgrew an integer.
        ValueRef::Real(number) => Value::Int(Some(number as i64)),
        ValueRef::Text(text) => Value::Text(Some(String::from_utf8_lossy(text).into_owned())),
        ValueRef::Blob(bytes) => Value::Blob(Some(bytes.to_vec())),
        ValueRef::Null => Value::Blob(None),
    }
}

impl ToSql for Value {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Int(number) => number.to_sql(parameter),
            Self::Text(text) => text.to_sql(parameter),
            Self::Blob(bytes) => bytes.to_sql(parameter),
            Self::Each(_) => Err(rusqlite::Error::InvalidQuery),
        }
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::new(error)
    }
}
