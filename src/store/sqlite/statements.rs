//! Runs statements on a connection.

use rusqlite::{
    Connection, ToSql, params_from_iter,
    types::{Assign, ValueRef},
};

use crate::store::{
    engine::{Result, Row, Statement, StoreError, Value, sql},
    journal::{self, UNFOLDED},
};

pub(super) fn read(connection: &Connection, statements: &[Statement]) -> Result<Vec<Vec<Row>>> {
    // One query has a snapshot of its own.
    if matches!(statements, [only] if only.runs() == 1) {
        return query_all(connection, statements);
    }
    run(connection, "BEGIN")?;
    roll_back_unless_ended(connection, query_all(connection, statements))
}

/// `None` if the journal has rows that are not folded.
pub(super) fn read_if_folded(
    connection: &Connection,
    statements: &[Statement],
) -> Result<Option<Vec<Vec<Row>>>> {
    run(connection, "BEGIN")?;
    let unfolded =
        "SELECT EXISTS (SELECT 1 FROM journal WHERE arrival > (SELECT arrival FROM watermark))";
    let rows = number(connection, unfolded)
        .and_then(|any| (any == 0).then(|| query_all(connection, statements)).transpose());
    roll_back_unless_ended(connection, rows)
}

/// For a store that has no room for a fold. It is made in the connection's own pages, and taken back.
pub(super) fn read_as_if_folded(
    connection: &Connection,
    statements: &[Statement],
) -> Result<Vec<Vec<Row>>> {
    run(connection, "BEGIN IMMEDIATE")?;
    roll_back_unless_ended(
        connection,
        fold(connection).and_then(|_| query_all(connection, statements)),
    )
}

/// Within a transaction. Gives the watermark, which is then the last row's arrival.
pub(super) fn fold(connection: &Connection) -> Result<u64> {
    execute(connection, &journal::fold(query(connection, &sql!(UNFOLDED))?)?)?;
    number(connection, "SELECT arrival FROM watermark")
}

pub(super) fn number(connection: &Connection, sql: &str) -> Result<u64> {
    Ok(connection.prepare_cached(sql)?.query_row([], |row| row.get::<_, i64>(0))? as u64)
}

fn query_all(connection: &Connection, statements: &[Statement]) -> Result<Vec<Vec<Row>>> {
    statements.iter().map(|statement| query(connection, statement)).collect()
}

pub(super) fn query(connection: &Connection, statement: &Statement) -> Result<Vec<Row>> {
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
        [Value::Each(keys)] => keys.iter().try_for_each(|key| collect(prepared.query([key])?))?,
        values => collect(prepared.query(params_from_iter(values))?)?,
    }
    Ok(rows)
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
    for alike in statements.chunk_by(|one, next| std::ptr::eq(one.sql, next.sql)) {
        let mut prepared = connection.prepare_cached(alike[0].sql)?;
        for statement in alike {
            if prepared.execute(params_from_iter(&statement.values))? == 0 && statement.required {
                return Ok(false);
            }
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
