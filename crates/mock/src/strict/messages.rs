//! Anthropic's rules.

use serde_json::Value;

use super::Verdict;
use crate::signature::{Prefix, blocks};
use crate::{elements, string};

const MAX_CACHE_MARKERS: usize = 4;

pub(super) fn check(request: &Value) -> Verdict {
    let messages = elements(&request["messages"]);
    let markers = cache_markers(request)
        + elements(&request["tools"]).iter().map(cache_markers).sum::<usize>()
        + elements(&request["system"]).iter().map(cache_markers).sum::<usize>()
        + messages.iter().map(cache_markers).sum::<usize>();
    if markers > MAX_CACHE_MARKERS {
        return Err(format!(
            "{markers} cache markers, but at most {MAX_CACHE_MARKERS} are allowed"
        ));
    }

    let mut prefix = Prefix::before_messages(request);
    for (index, message) in messages.iter().enumerate() {
        let is_prefill = index + 1 == messages.len() && message["role"] == "assistant";
        check_message(message, is_prefill, &mut prefix)
            .map_err(|why| format!("messages.{index}: {why}"))?;
    }
    Ok(())
}

fn check_message(message: &Value, is_prefill: bool, prefix: &mut Prefix) -> Verdict {
    let role = string(&message["role"]);
    let blocks = blocks(&message["content"]);
    if blocks.is_empty() || message["content"] == "" {
        return if is_prefill { Ok(()) } else { Err(format!("empty {role} message")) };
    }
    let is_result = |block: &Value| block["type"] == "tool_result";
    if blocks.iter().skip_while(|block| is_result(block)).any(is_result) {
        return Err("tool results must open their user message".into());
    }
    for block in &blocks {
        if is_blank_text(block) || elements(&block["content"]).iter().any(is_blank_text) {
            return Err("empty text block".into());
        }
        if block["type"] == "thinking"
            && block["signature"] != prefix.sign(string(&block["thinking"]))
        {
            return Err(
                "invalid signature: a thinking block, or what came before it, has changed".into()
            );
        }
        prefix.push(role, block);
    }
    Ok(())
}

fn is_blank_text(block: &Value) -> bool {
    block["type"] == "text" && string(&block["text"]).trim().is_empty()
}

/// On this object and in its content. The recursion is as shallow as serde_json's nesting limit.
fn cache_markers(object: &Value) -> usize {
    usize::from(!object["cache_control"].is_null())
        + elements(&object["content"]).iter().map(cache_markers).sum::<usize>()
}
