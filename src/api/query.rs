//! The plan API's query parameters.

use crate::{
    api::{UsageQuery, count_in},
    gateway::{Code, Problem, check_label},
    store::Filter,
};

const DEFAULT_LIMIT: u64 = 50;

#[derive(Default)]
pub struct Query {
    pub limit: u64,
    pub cursor: Option<String>,
    pub tenant: Option<String>,
    pub filter: Filter,
    pub usage: UsageQuery,
}

impl Query {
    pub const MAX_LIMIT: u64 = 500;

    pub fn parse(query: Option<&str>) -> Result<Self, Problem> {
        let mut this = Self { limit: DEFAULT_LIMIT, ..Self::default() };
        let query = query.unwrap_or_default();
        if percent_encoding::percent_decode_str(query).decode_utf8().is_err() {
            return Err(Code::BadRequest.because("the query is not UTF-8"));
        }
        for (name, value) in form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty()) {
            match &*name {
                "limit" => {
                    let limit = count_in(&value);
                    this.limit = Self::MAX_LIMIT
                        .min(limit.ok_or_else(|| {
                            Code::BadRequest.because("`limit` must be a number above zero")
                        })?);
                }
                "cursor" | "next" => this.cursor = Some(value.into_owned()),
                "tenant" if value.contains(char::is_control) => {
                    return Err(Code::BadRequest.because("`tenant` has a control character"));
                }
                "tenant" => this.tenant = Some(value.into_owned()),
                "q" => this.filter.text = check_label("search (`q`)", &value)?,
                "project" => this.filter.project = check_label("project", &value)?,
                "status" => {
                    for state in value.split(',') {
                        this.filter
                            .states
                            .push(state.parse().map_err(|fault| Code::BadRequest.because(fault))?);
                    }
                }
                "by" => this.usage.by = Some(value.into_owned()),
                "days" => this.usage.days = Some(value.into_owned()),
                "from" => this.usage.from = Some(value.into_owned()),
                "to" => this.usage.to = Some(value.into_owned()),
                _ => {}
            }
        }
        Ok(this)
    }
}
