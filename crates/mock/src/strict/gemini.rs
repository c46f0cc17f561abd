//! Gemini's rules.

use serde_json::Value;

use super::Verdict;
use crate::{Seen, elements, string};

pub(super) fn check(seen: &Seen) -> Verdict {
    let request = &seen.request;
    let has_tools = !elements(&request["tools"]).is_empty();
    if has_tools && seen.verb() == Some("countTokens") {
        return Err("unknown name \"tools\"".into());
    }
    if has_tools && !request["cachedContent"].is_null() {
        return Err("cached content cannot be used with a request that sets tools".into());
    }
    if elements(&request["tools"])
        .iter()
        .filter(|tool| tool.get("functionDeclarations").is_some())
        .count()
        > 1
    {
        return Err("more than one list of function declarations".into());
    }
    if seen.path.contains("gemini-3") {
        calls_of_this_turn_are_signed(elements(&request["contents"]))?;
    }
    let mut calls = 0;
    for (index, content) in elements(&request["contents"]).iter().enumerate() {
        calls = check_content(content, calls).map_err(|why| format!("contents.{index}: {why}"))?;
    }
    Ok(())
}

/// A turn begins at the last content of the user's that has no result.
fn calls_of_this_turn_are_signed(contents: &[Value]) -> Verdict {
    let first = |content: &Value, key: &str| {
        elements(&content["parts"]).iter().find(|part| part.get(key).is_some()).cloned()
    };
    let turn = contents.iter().rev().take_while(|content| {
        content["role"] == "model" || first(content, "functionResponse").is_some()
    });
    if turn.filter_map(|content| first(content, "functionCall")).any(|call| !is_signed(&call)) {
        return Err("a function call is missing its thought signature".into());
    }
    Ok(())
}

/// `calls` says how many wait for a result. Gives how many do after this content.
fn check_content(content: &Value, calls: usize) -> Result<usize, String> {
    let parts = elements(&content["parts"]);
    let with = |key: &'static str| parts.iter().filter(move |part| part.get(key).is_some());
    if parts.is_empty() || !parts.iter().all(Value::is_object) || content.get("content").is_some() {
        return Err("parts must be a list of objects, and not empty".into());
    }
    match string(&content["role"]) {
        "model"
            if calls == 0
                && with("functionCall").skip(1).any(is_signed)
                && !with("functionCall").take(1).all(is_signed) =>
        {
            Err("the first function call is missing its thought signature".into())
        }
        "model" => Ok(calls + with("functionCall").count()),
        "user" | ""
            if with("functionResponse")
                .any(|part| !part["functionResponse"]["response"].is_object()) =>
        {
            Err("a function response must be an object".into())
        }
        "user" | "" if with("functionResponse").count() != calls => {
            Err("the number of function response parts must equal that of function call parts"
                .into())
        }
        "user" | "" => Ok(0),
        role => Err(format!("invalid role '{role}'")),
    }
}

fn is_signed(part: &Value) -> bool {
    part["thoughtSignature"].is_string()
}
