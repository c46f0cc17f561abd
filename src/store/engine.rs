//! What a database has to provide. Every query is written once, in the SQL that both engines speak.
//!
//! So that PostgreSQL never deadlocks, every write changes tables in this order, and a table's rows in that of their keys:
//!
//! `sessions`, `revisions`, `labels`, `documents`, `turns`, `marks`, `owned`, `usage`, `spending`, `webhooks`, `deliveries`
//!
//! A row that nobody else can know of yet may be added at any point. The order must hold whichever statements find their
//! rows, since PostgreSQL runs the rest of a write even after a required one has found none. A statement that changes
//! many rows takes them in no order, so it either holds their session, or picks them with `ORDER BY` and
//! `/* FOR UPDATE */`, which only PostgreSQL reads.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;

use super::journal::{Append, Journal};
use crate::recognise::Unreadable;
use crate::session::{Id, Mark, SessionId, Stored};

#[async_trait]
pub(super) trait Engine: Send + Sync {
    /// The rows of each statement, all from one snapshot.
    async fn read(&self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>>;

    /// Applies all of the statements, or none and gives `false` if a required one changes no row.
    /// It asks `decision` just before it commits.
    async fn write(&self, write: Write, durability: Durability, decision: Decision)
    -> Result<bool>;

    /// Without one, a write has no `append`.
    fn journal(&self) -> Option<&dyn Journal> {
        None
    }

    /// Puts all that is stored where a copy of the database would find it.
    async fn checkpoint(&self) -> Result<()> {
        Ok(())
    }

    /// Takes what has been deleted out of the database's files, if those are ours to change.
    async fn erase(&self) -> Result<()> {
        Ok(())
    }

    /// Does the part of `erase` that was put off because writes wait for it. With no `limit`, it is left to any
    /// other process that has the store open.
    async fn finish_erasing(&self, _limit: Option<std::time::Duration>) -> Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Write {
    pub statements: Vec<Statement>,
    pub append: Option<Box<Append>>,
}

impl From<Vec<Statement>> for Write {
    fn from(statements: Vec<Statement>) -> Self {
        Self { statements, append: None }
    }
}

/// Whether a write is committed or called off. The first to say decides.
#[derive(Clone, Default)]
pub(super) struct Decision(Arc<OnceLock<bool>>);

impl Decision {
    /// Says whether the write may be committed.
    pub fn commit(&self) -> bool {
        *self.0.get_or_init(|| true)
    }

    /// Says whether that was in time.
    pub fn call_off(&self) -> bool {
        !*self.0.get_or_init(|| false)
    }
}

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    message: String,
    /// The connection was lost, so trying again may work.
    pub(super) is_transient: bool,
    /// The write may have been applied.
    pub is_in_doubt: bool,
}

impl From<StoreError> for Unreadable {
    fn from(error: StoreError) -> Self {
        Self(error.message)
    }
}

impl From<Unreadable> for StoreError {
    fn from(error: Unreadable) -> Self {
        Self::new(error)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// Survives the end of this process.
    Committed,
    /// Survives a power cut.
    Synced,
}

/// SQL with parameters written `?1`, `?2`.
#[derive(Clone)]
pub(super) struct Statement {
    pub sql: &'static str,
    pub values: Vec<Value>,
    pub required: bool,
    pub reach: Reach,
    pub is_aside: bool,
}

/// How much a read goes through. SQLite queues each kind apart, so that a turn waits for no search.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// A few rows, by their key.
    Lookup,
    Range,
    /// A whole table.
    Scan,
}

/// A null keeps its type, because PostgreSQL needs it.
#[derive(Clone, Debug)]
pub(super) enum Value {
    Int(Option<i64>),
    Text(Option<String>),
    Blob(Option<Vec<u8>>),
    /// As the only value of a read: runs it for each of these.
    Each(Vec<Vec<u8>>),
}

/// Columns are taken in order.
pub(super) struct Row(std::vec::IntoIter<Value>);

macro_rules! sql {
    ($sql:expr $(, $value:expr)* $(,)?) => {
        $crate::store::engine::Statement {
            sql: $sql,
            values: vec![$($crate::store::engine::ToValue::to_value(&$value)),*],
            required: false,
            reach: $crate::store::engine::Reach::Range,
            is_aside: false,
        }
    };
}
pub(super) use sql;

impl Statement {
    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub fn lookup(self) -> Self {
        Self { reach: Reach::Lookup, ..self }
    }

    pub fn scan(self) -> Self {
        Self { reach: Reach::Scan, ..self }
    }

    /// It needs no fold, and changes nothing that is remembered. See `journal/`.
    pub fn aside(self) -> Self {
        Self { is_aside: true, ..self }
    }

    /// How many times it is run.
    pub fn runs(&self) -> usize {
        match &self.values[..] {
            [Value::Each(keys)] => keys.len(),
            _ => 1,
        }
    }
}

impl StoreError {
    pub(super) fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), is_transient: false, is_in_doubt: false }
    }

    pub(super) fn in_doubt() -> Self {
        Self::new("no answer to a commit (store.timeout)").doubted()
    }

    pub(super) fn doubted(self) -> Self {
        Self { is_in_doubt: true, ..self }
    }
}

impl Row {
    pub fn new(values: Vec<Value>) -> Self {
        Self(values.into_iter())
    }

    pub fn take<T: FromValue>(&mut self) -> Result<T> {
        self.0
            .next()
            .and_then(T::from_value)
            .ok_or_else(|| StoreError::new("a stored row is malformed"))
    }

    /// A column that holds JSON, or nothing.
    pub fn take_record<T: Stored>(&mut self) -> Result<Option<(T, usize)>> {
        let parse = |text: String| T::parse(&text).map(|record| (record, text.len()));
        let record = self.take::<Option<String>>()?.map(parse).transpose();
        record.map_err(|error| {
            StoreError::new(format!("a stored record is malformed ({:?})", error.classify()))
        })
    }

    pub fn into_values(self) -> impl Iterator<Item = Value> {
        self.0
    }
}

pub(super) trait ToValue {
    const NULL: Value = Value::Blob(None);
    fn to_value(&self) -> Value;
}

pub(super) trait FromValue: Sized {
    fn from_value(value: Value) -> Option<Self>;
}

impl<T: ToValue> ToValue for Option<T> {
    fn to_value(&self) -> Value {
        self.as_ref().map_or(T::NULL, T::to_value)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Int(None) | Value::Text(None) | Value::Blob(None) => Some(None),
            value => T::from_value(value).map(Some),
        }
    }
}

impl ToValue for u64 {
    const NULL: Value = Value::Int(None);

    fn to_value(&self) -> Value {
        Value::Int(Some(i64::try_from(*self).unwrap_or(i64::MAX)))
    }
}

impl FromValue for u64 {
    fn from_value(value: Value) -> Option<Self> {
        let Value::Int(number) = value else { return None };
        number?.try_into().ok()
    }
}

impl ToValue for str {
    fn to_value(&self) -> Value {
        Value::Text(Some(self.to_owned()))
    }
}

impl ToValue for &str {
    const NULL: Value = Value::Text(None);

    fn to_value(&self) -> Value {
        (*self).to_value()
    }
}

impl ToValue for String {
    const NULL: Value = Value::Text(None);

    fn to_value(&self) -> Value {
        self.as_str().to_value()
    }
}

impl FromValue for String {
    fn from_value(value: Value) -> Option<Self> {
        let Value::Text(text) = value else { return None };
        text
    }
}

impl<const N: usize> ToValue for [u8; N] {
    fn to_value(&self) -> Value {
        Value::Blob(Some(self.to_vec()))
    }
}

impl<const N: usize> FromValue for [u8; N] {
    fn from_value(value: Value) -> Option<Self> {
        let Value::Blob(bytes) = value else { return None };
        bytes?.try_into().ok()
    }
}

impl ToValue for Vec<u8> {
    fn to_value(&self) -> Value {
        Value::Blob(Some(self.clone()))
    }
}

impl FromValue for Vec<u8> {
    fn from_value(value: Value) -> Option<Self> {
        let Value::Blob(bytes) = value else { return None };
        bytes
    }
}

macro_rules! stored_as_bytes {
    ($($name:ty),*) => {$(
        impl ToValue for $name {
            fn to_value(&self) -> Value {
                self.to_bytes().to_value()
            }
        }

        impl ToValue for Vec<$name> {
            fn to_value(&self) -> Value {
                Value::Each(self.iter().map(|key| key.to_bytes().to_vec()).collect())
            }
        }

        impl FromValue for $name {
            fn from_value(value: Value) -> Option<Self> {
                FromValue::from_value(value).map(Self::from_bytes)
            }
        }
    )*};
}
stored_as_bytes!(Id, SessionId, Mark);
