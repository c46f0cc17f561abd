//! The plan API's query parameters.

use std::num::{IntErrorKind, NonZeroU64};

use schemars::JsonSchema;

use super::{
    openapi::{ONE_LINE, label},
    usage::{DEFAULT_DAYS, GROUPINGS},
};
use crate::{
    gateway::{Code, Problem, check_label},
    session::PlanState,
};

const DEFAULT_LIMIT: u64 = 50;
const MAX_LIMIT: u64 = 500;
const MAX_PATH_BYTES: usize = 4096;

/// The comments on its fields are their descriptions in `openapi.json`.
#[derive(Default, JsonSchema)]
pub struct Query {
    /// With the admin token, the only tenant to look in or to create in
    #[schemars(with = "String", pattern(ONE_LINE), example = &"key:alice")]
    pub tenant: Option<String>,
    /// More than 500 is taken as 500
    #[schemars(range(min = 1), extend("default" = DEFAULT_LIMIT))]
    pub limit: u64,
    /// The `next` of the page before
    #[schemars(with = "String")]
    pub cursor: Option<String>,
    /// Words that are each in the title, name, project or items, or are the start of the id
    #[schemars(schema_with = "label")]
    pub q: Option<String>,
    /// Any of these states
    pub status: Vec<PlanState>,
    /// A project, its end after a slash, or `-` for none
    #[schemars(schema_with = "label")]
    pub project: Option<String>,
    /// The path of the file that the body is, or `-`. Only what has changed since a file was last given is taken up
    #[schemars(with = "String", pattern(ONE_LINE))]
    pub file: Option<String>,
    /// The id of the item that this write moves, for the log to name where the new order could be explained otherwise
    #[schemars(with = "String")]
    pub moved: Option<String>,
    /// What each row is for
    #[schemars(with = "String", extend("enum" = GROUPINGS, "default" = "owner"))]
    pub by: Option<String>,
    /// How many days, unless `from` is given
    #[schemars(with = "NonZeroU64", extend("default" = DEFAULT_DAYS))]
    pub days: Option<String>,
    /// The first day, in UTC
    #[schemars(with = "String", extend("format" = "date"))]
    pub from: Option<String>,
    /// The last day; today if left out
    #[schemars(with = "String", extend("format" = "date"))]
    pub to: Option<String>,
}

impl Query {
    pub fn parse(query: Option<&str>) -> Result<Self, Problem> {
        let mut this = Self { limit: DEFAULT_LIMIT, ..Self::default() };
        let query = query.unwrap_or_default();
        if percent_encoding::percent_decode_str(query).decode_utf8().is_err() {
            return Err(Code::BadRequest.because("the query is not UTF-8"));
        }
        for (name, value) in
            form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty())
        {
            match &*name {
                "tenant" if value.contains(char::is_control) => {
                    return Err(Code::BadRequest.because("`tenant` has a control character"));
                }
                "tenant" => this.tenant = Some(value.into_owned()),
                "limit" => this.limit = count("limit", &value)?.min(MAX_LIMIT),
                "cursor" => this.cursor = Some(value.into_owned()),
                "q" => this.q = check_label("search (`q`)", &value)?,
                "status" => {
                    for state in value.split(',') {
                        this.status
                            .push(state.parse().map_err(|fault| Code::BadRequest.because(fault))?);
                    }
                }
                "project" => this.project = check_label("project", &value)?,
                "file" if value.len() > MAX_PATH_BYTES || value.contains(char::is_control) => {
                    return Err(Code::BadRequest.because(format!(
                        "`file` must be one line of at most {MAX_PATH_BYTES} bytes"
                    )));
                }
                "file" => this.file = Some(value.into_owned()),
                "moved" => this.moved = Some(value.into_owned()),
                "by" => this.by = Some(value.into_owned()),
                "days" => this.days = Some(value.into_owned()),
                "from" => this.from = Some(value.into_owned()),
                "to" => this.to = Some(value.into_owned()),
                _ => {}
            }
        }
        Ok(this)
    }
}

/// A number above zero. One too large to hold means as many as there are.
pub(super) fn count(what: &str, text: &str) -> Result<u64, Problem> {
    match text.parse::<NonZeroU64>() {
        Ok(count) => Ok(count.get()),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Ok(u64::MAX),
        Err(_) => Err(Code::BadRequest.because(format!("`{what}` must be a number above zero"))),
    }
}
