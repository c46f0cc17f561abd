//! Follows a client's own todo tool, so that its list outlives the context too.

use std::{cell::LazyCell, collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Id, call_result, text::canonical_arguments};
use crate::{
    json_tree,
    plan::{Draft, Guard, Jotting, Knowledge, Party, Plan, Rules, Scratchpad, Status, Writer},
    wire::{Block, Entry, Part, Request, Tool},
};

const MAX_ID_BYTES: usize = 64;

/// One way in which one of a client's tools changes its list. `config/clients.toml` explains the fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NativeTool {
    pub(super) name: String,
    pub(super) when: BTreeMap<String, Vec<String>>,
    pub(super) list: Option<String>,
    pub(super) content: Vec<String>,
    pub(super) status: Option<String>,
    pub(super) id: Option<String>,
    pub(super) position: Option<String>,
    pub(super) note: Option<String>,
    pub(super) id_in_result: Option<String>,
    pub(super) success: Vec<String>,
    pub(super) failure: Vec<String>,
}

/// The calls that a turn mirrored, kept until their results say whether they worked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mirrored {
    /// The plan and the client's list before them.
    pub before: Option<Id>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub list_before: Option<Arc<Scratchpad>>,
    pub calls: Vec<MirroredCall>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MirroredCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl NativeTool {
    /// A tool of the same name but another purpose has other parameters.
    pub(super) fn describes(&self, tool: &Tool<'_>) -> bool {
        if !tool.name.is(&self.name) {
            return false;
        }
        let parameters = tool.schema.get("properties");
        let key =
            self.list.iter().chain(&self.position).chain(&self.id).chain(&self.content).next();
        parameters.is_blank() || key.is_none_or(|key| parameters.get(key).exists())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the model has to know the client's ids to use this tool.
    pub fn needs_ids(&self) -> bool {
        self.list.is_none() && self.id.is_some()
    }

    /// What a call does to the client's list, if this is the way in which it uses the tool.
    fn jotting(&self, arguments: &Value, result: Option<&str>) -> Option<Jotting> {
        let is_selected = |(key, values): (&String, &Vec<String>)| {
            values.iter().any(|value| arguments[key] == **value)
        };
        if !self.when.iter().all(is_selected) {
            return None;
        }
        let Some(list) = &self.list else {
            let draft = self.draft(arguments);
            let is_deleted = self.status.as_ref().is_some_and(|key| arguments[key] == "deleted");
            return Some(match (&self.position, &self.id) {
                (Some(position), _) => {
                    Jotting::At(usize::try_from(arguments[position].as_u64()?).ok()?, draft)
                }
                (None, Some(_)) if is_deleted => Jotting::Delete(draft.id?),
                (None, Some(_)) => Jotting::Merge(vec![draft]),
                (None, None) => {
                    let id = result.and_then(|result| {
                        call_result::new_id(result, self.id_in_result.as_deref())
                    });
                    Jotting::Add(Draft { id, ..draft })
                }
            });
        };
        let drafts = match &arguments[list] {
            Value::String(text) => match json_tree::parse::<Vec<Value>>(text) {
                Ok(items) => items.iter().map(|item| self.draft(item)).collect(),
                Err(_) => checklist(text)?,
            },
            items => items.as_array()?.iter().map(|item| self.draft(item)).collect(),
        };
        Some(if arguments["merge"] == true {
            Jotting::Merge(drafts)
        } else {
            Jotting::List(drafts)
        })
    }

    fn draft(&self, item: &Value) -> Draft {
        let text = |value: &Value| match value {
            Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            value => value.is_number().then(|| value.to_string()),
        };
        let field = |key: Option<&String>| text(&item[key?]);
        // Some clients accept any status. One that we do not know leaves the item open.
        let status = self.status.as_ref().and_then(|key| match &item[key] {
            Value::Bool(true) => Some(Status::Completed),
            Value::Bool(false) => Some(Status::Pending),
            status if status == "deleted" || status == "skipped" => Some(Status::Cancelled),
            status => text(status).map(|status| Status::parse(&status).unwrap_or_default()),
        });
        let content = self.content.iter().find_map(|key| field(Some(key))).or_else(|| text(item));
        Draft {
            id: field(self.id.as_ref()),
            content,
            status,
            note: field(self.note.as_ref()),
            ..Draft::default()
        }
    }
}

/// A list as one string, with a box on each line. In these tools, `[-]` is in progress.
fn checklist(text: &str) -> Option<Vec<Draft>> {
    let draft = |line: &str| {
        let boxed = line.trim_start_matches(|c: char| {
            c.is_whitespace() || c.is_ascii_digit() || "-*+.)".contains(c)
        });
        let (mark, content) = boxed.strip_prefix('[')?.split_once(']')?;
        let status = match mark.trim() {
            "" => Status::Pending,
            "x" | "X" => Status::Completed,
            "-" | "~" | "/" | ">" => Status::InProgress,
            word => Status::parse(word)?,
        };
        let content = Some(content.trim().to_owned()).filter(|content| !content.is_empty())?;
        Some(Draft { content: Some(content), status: Some(status), ..Draft::default() })
    };
    let drafts: Vec<_> = text.lines().filter_map(draft).collect();
    (!drafts.is_empty() || text.trim().is_empty()).then_some(drafts)
}

impl Mirrored {
    /// The plan, the client's list and what the writer knows after these calls, by the rule of every write. With the
    /// request that answers them, those that failed are left out.
    pub fn replay(
        &self,
        before: &Plan,
        writer: Writer<'_>,
        tools: &[Arc<NativeTool>],
        answered_in: Option<&Request<'_>>,
        rules: &Rules,
    ) -> (Plan, Scratchpad, Knowledge) {
        let rules = Rules { guard: Guard::Off, ..*rules };
        let (mut plan, mut knowledge) = (before.clone(), writer.knowledge.clone());
        let first_list = || Scratchpad::of_own_items(before, Party::of_model(writer.agent));
        let mut list = self.list_before.as_deref().cloned().unwrap_or_else(first_list);
        let results = answered_in.map(Request::last_results).unwrap_or_default();
        for call in &self.calls {
            let Some(jotting) = call.jotting(&plan, tools, call.result_among(&results), &rules)
            else {
                continue;
            };
            if let Ok((accepted, after)) =
                list.apply(&jotting, &plan, Writer { knowledge: &knowledge, ..writer }, &rules)
            {
                knowledge.note_written(&accepted);
                (plan, list) = (accepted.plan, after);
            }
        }
        (plan, list, knowledge)
    }

    /// Whether the results in `request` tell more than the calls did: that one failed, or a new entry's id.
    pub fn is_corrected_by(
        &self,
        request: &Request<'_>,
        plan: &Plan,
        tools: &[Arc<NativeTool>],
        rules: &Rules,
    ) -> bool {
        let results = request.last_results();
        self.calls.iter().any(|call| {
            call.jotting(plan, tools, call.result_among(&results), rules)
                != call.jotting(plan, tools, None, rules)
        })
    }
}

impl MirroredCall {
    pub fn of(call: &Part) -> Self {
        Self { id: call.call_id.clone(), name: call.name.clone(), arguments: call.text.clone() }
    }

    /// Ids such as `call_0` recur, so only the results of the last reply count.
    pub fn result_in<'r>(&self, request: &'r Request<'_>) -> Option<&'r Entry<'r>> {
        self.result_among(&request.last_results())
    }

    /// A call that has no id, or whose id the client has changed, is known by what it says.
    fn result_among<'r>(
        &self,
        results: &[(Option<&Block<'_>>, &'r Entry<'r>)],
    ) -> Option<&'r Entry<'r>> {
        let by_id =
            results.iter().find(|(_, result)| !self.id.is_empty() && result.call_id.is(&self.id));
        let arguments = LazyCell::new(|| canonical_arguments(&self.arguments));
        let is_alike = |call: &Block<'_>| {
            call.name.is(&self.name) && canonical_arguments(&call.arguments()) == *arguments
        };
        let by_likeness = || results.iter().find(|(call, _)| call.is_some_and(is_alike));
        by_id.or_else(by_likeness).map(|(_, result)| *result)
    }

    /// What this call does to the client's list, unless it does nothing or its `result` shows that it failed.
    fn jotting(
        &self,
        plan: &Plan,
        tools: &[Arc<NativeTool>],
        result: Option<&Entry<'_>>,
        rules: &Rules,
    ) -> Option<Jotting> {
        let arguments = json_tree::parse(&self.arguments).ok()?;
        let said = result.map(|result| call_result::own_words(&result.text(), &arguments, plan));
        let mut named = tools.iter().filter(|tool| tool.name == self.name);
        let (tool, mut jotting) =
            named.find_map(|tool| Some((tool, tool.jotting(&arguments, said.as_deref())?)))?;
        let has_failed =
            |said: &String| call_result::shows_failure(said, &tool.success, &tool.failure);
        if result.is_some_and(Entry::is_error) || said.as_ref().is_some_and(has_failed) {
            return None;
        }
        // The client has its own rules, so what is over our limits is cut and not refused.
        let drafts = match &mut jotting {
            Jotting::List(drafts) | Jotting::Merge(drafts) => {
                drafts.truncate(rules.max_items);
                &mut drafts[..]
            }
            Jotting::Add(draft) | Jotting::At(_, draft) => std::slice::from_mut(draft),
            Jotting::Delete(_) => &mut [],
        };
        for draft in drafts {
            draft.id.take_if(|id| id.len() > MAX_ID_BYTES);
            for text in [&mut draft.content, &mut draft.note].into_iter().flatten() {
                *text = text.chars().take(rules.max_item_chars).collect();
            }
        }
        Some(jotting)
    }

    pub fn is_for(name: &str, tools: &[Arc<NativeTool>]) -> bool {
        tools.iter().any(|tool| tool.name == name)
    }
}
