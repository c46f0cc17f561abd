//! Why a write is refused, in words that let its writer correct it.

use super::{Concern, guard, quoting::excerpt};
use crate::json_tree::TooManyValues;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    /// With the JSON parser's account of where.
    #[error("the arguments were cut off ({0})")]
    CutOff(String),
    #[error("the arguments are not valid JSON ({0})")]
    NotJson(String),
    #[error("the arguments have {0}")]
    TooLarge(#[from] TooManyValues),
    #[error("`todos` is missing; send an array of items")]
    TodosMissing,
    #[error("`todos` must be an array of items")]
    TodosNotArray,
    #[error("`merge` must be true or false")]
    MergeNotBoolean,
    /// `index` counts from 0, as the model does.
    #[error("todos[{index}]: {fault}")]
    Item { index: usize, fault: ItemFault },
    #[error("{items} items are over the limit of {limit}")]
    TooManyItems { items: usize, limit: usize },
    #[error("the plan can have no more than {limit} {what}")]
    TooMany { what: &'static str, limit: usize },
    #[error("{what} is over the limit of {limit} characters")]
    TooLong { what: &'static str, limit: usize },
    #[error("`findings` must be an array of strings")]
    FindingsNotStrings,
    #[error(
        "`brief` must be a string, `findings` an array of strings, and `sections` one of `title` and `text`"
    )]
    BadProse,
    /// The strict guard's concerns.
    #[error("{}", guard::refusal(.0))]
    Guarded(Vec<Concern>),
}

/// What is wrong with one item of a write.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ItemFault {
    #[error("must be an object with `content`")]
    NotObject,
    #[error("`{field}` must be a string")]
    NotString { field: &'static str },
    #[error("unknown status \"{}\"; use pending, in_progress, completed, blocked or cancelled", excerpt(.0))]
    UnknownStatus(String),
    #[error("`{}` is not a field; give the item's state as `status`", excerpt(.0))]
    StatusElsewhere(String),
    #[error("`{field}` is over the limit of {limit} characters")]
    TooLong { field: &'static str, limit: usize },
    #[error("the id \"{}\" is repeated", excerpt(.0))]
    RepeatedId(String),
    #[error("no earlier item has the id \"{}\" that is given as `parent`", excerpt(.0))]
    UnknownParent(String),
    #[error("`content` is empty")]
    NoContent,
    #[error("`content` is empty; only a known id in a call with `merge` may leave it out")]
    OnlyId,
}

impl WriteError {
    /// The rules count items from 0, for the model. People count from 1.
    pub fn for_people(&self) -> String {
        match self {
            Self::Item { index, fault } => format!("item {}: {fault}", index + 1),
            other => other.to_string(),
        }
    }
}

impl ItemFault {
    pub(super) fn at(self, index: usize) -> WriteError {
        WriteError::Item { index, fault: self }
    }
}
