//! The plan API's query parameters.

use crate::gateway::{Code, Problem};

const DEFAULT_LIMIT: u64 = 50;
const MAX_LIMIT: u64 = 500;

pub(super) struct Query {
    pub limit: u64,
    pub cursor: Option<String>,
    pub tenant: Option<String>,
}

impl Query {
    pub fn parse(query: Option<&str>) -> Result<Self, Problem> {
        let mut this = Self { limit: DEFAULT_LIMIT, cursor: None, tenant: None };
        for (name, value) in form_urlencoded::parse(query.unwrap_or_default().as_bytes())
            .filter(|(_, value)| !value.is_empty())
        {
            match &*name {
                "limit" => {
                    let limit = value.parse().ok().filter(|limit| *limit > 0);
                    this.limit = MAX_LIMIT
                        .min(limit.ok_or_else(|| {
                            Code::BadRequest.because("`limit` must be a number above zero")
                        })?);
                }
                "cursor" | "next" => this.cursor = Some(value.into_owned()),
                "tenant" if value.contains(char::is_control) => {
                    return Err(Code::BadRequest.because("`tenant` has a control character"));
                }
                "tenant" => this.tenant = Some(value.into_owned()),
                _ => {}
            }
        }
        Ok(this)
    }
}
