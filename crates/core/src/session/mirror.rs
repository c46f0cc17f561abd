//! Follows a client's own todo tool, so that its list outlives the context too.

use std::{cell::LazyCell, collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Id, text::canonical_arguments};
use crate::{
    json_tree,
    plan::{Draft, Guard, Knowledge, Plan, Rules, Status, Write, Writer},
    wire::{Block, Entry, Part, Request, Tool},
};

/// How the result of any tool's failed call may begin.
const OF_FAILURE: [&str; 3] = ["error", "failed", "invalid"];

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
    pub before: Option<Id>,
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
        let parameters = tool.schema.get("properties");
        let key = self.list.iter().chain(&self.position).chain(&self.id).chain(&self.content).next();
        tool.name.is(&self.name)
            && (parameters.is_blank() || key.is_none_or(|key| parameters.get(key).exists()))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the model has to know ids to use this tool.
    pub fn needs_ids(&self) -> bool {
        self.list.is_none() && self.id.is_some()
    }

    fn failed(&self, result: &Entry<'_>) -> bool {
        let text = result.text();
        let says = |phrases: &[String]| phrases.iter().any(|phrase| text.contains(phrase.as_str()));
        let start = text.trim_start_matches(|c: char| !c.is_alphanumeric());
        let opens_with =
            |word: &&str| start.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        result.is_error()
            || (!says(&self.success) && (says(&self.failure) || OF_FAILURE.iter().any(opens_with)))
    }

    fn write(&self, arguments: &Value, plan: &Plan, result: Option<&Entry<'_>>) -> Option<Write> {
        let is_selected =
            |(key, values): (&String, &Vec<String>)| values.iter().any(|value| arguments[key] == **value);
        if !self.when.iter().all(is_selected) {
            return None;
        }
        let Some(list) = &self.list else {
            let mut draft = self.draft(arguments);
            if let Some(position) = &self.position {
                draft.id =
                    Some(plan.items.get(usize::try_from(arguments[position].as_u64()?).ok()?)?.id.clone());
            }
            draft.id = draft.id.or_else(|| self.assigned_id(result?));
            return Some(Write { drafts: vec![draft], merge: true });
        };
        let decoded: Option<Value> = arguments[list].as_str().and_then(|text| json_tree::parse(text).ok());
        let items = decoded.as_ref().unwrap_or(&arguments[list]).as_array()?;
        let mut drafts: Vec<_> = items.iter().map(|item| self.draft(item)).collect();
        for (draft, _) in drafts.iter_mut().zip(items).filter(|(_, item)| item.is_string()) {
            // A list of bare steps says nothing of their progress.
            draft.status = plan
                .items
                .iter()
                .find(|item| Some(&item.content) == draft.content.as_ref())
                .map(|item| item.status);
        }
        Some(Write { drafts, merge: arguments["merge"] == true })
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
        Draft { id: field(self.id.as_ref()), content, status, note: field(self.note.as_ref()) }
    }

    fn assigned_id(&self, result: &Entry<'_>) -> Option<String> {
        let text = result.text();
        let (_, after) = text.split_once(self.id_in_result.as_ref()?)?;
        after
            .split(|c: char| !c.is_ascii_alphanumeric())
            .next()
            .filter(|id| !id.is_empty())
            .map(str::to_owned)
    }
}

impl Mirrored {
    /// `before` after these calls, by the rule of every write. With the request that answers them, those that failed
    /// are left out. Also gives what the writer then knows.
    pub fn replay(
        &self,
        before: &Plan,
        writer: Writer<'_>,
        tools: &[Arc<NativeTool>],
        answered_in: Option<&Request<'_>>,
        rules: &Rules,
    ) -> (Plan, Knowledge) {
        let rules = Rules { guard: Guard::Off, ..*rules };
        let mut plan = before.clone();
        let mut knowledge = writer.knowledge.clone();
        let results = answered_in.map(Request::last_results).unwrap_or_default();
        for call in &self.calls {
            let result = call.result_among(&results);
            let Some(write) = call.write(&plan, tools, result, &rules) else { continue };
            if let Ok(accepted) = plan.apply(&write, Writer { knowledge: &knowledge, ..writer }, &rules) {
                knowledge.note_written(&accepted);
                plan = accepted.plan;
            }
        }
        (plan, knowledge)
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
    fn result_among<'r>(&self, results: &[(Option<&Block<'_>>, &'r Entry<'r>)]) -> Option<&'r Entry<'r>> {
        let by_id = results.iter().find(|(_, result)| !self.id.is_empty() && result.call_id.is(&self.id));
        let arguments = LazyCell::new(|| canonical_arguments(&self.arguments));
        let is_alike = |call: &Block<'_>| {
            call.name.is(&self.name) && canonical_arguments(&call.arguments()) == *arguments
        };
        let by_likeness = || results.iter().find(|(call, _)| call.is_some_and(is_alike));
        by_id.or_else(by_likeness).map(|(_, result)| *result)
    }

    /// What this call writes to `plan`, unless it is no write or its `result` shows that it failed.
    fn write(
        &self,
        plan: &Plan,
        tools: &[Arc<NativeTool>],
        result: Option<&Entry<'_>>,
        rules: &Rules,
    ) -> Option<Write> {
        let arguments = json_tree::parse(&self.arguments).ok()?;
        let mut named = tools.iter().filter(|tool| tool.name == self.name);
        let (tool, mut write) = named.find_map(|tool| Some((tool, tool.write(&arguments, plan, result)?)))?;
        if result.is_some_and(|result| tool.failed(result)) {
            return None;
        }
        // The client has its own rules, so what is over our limits is cut and not refused.
        write.drafts.truncate(rules.max_items);
        for text in write.drafts.iter_mut().flat_map(|draft| [&mut draft.content, &mut draft.note]).flatten()
        {
            *text = text.chars().take(rules.max_item_chars).collect();
        }
        Some(write)
    }

    pub fn is_for(name: &str, tools: &[Arc<NativeTool>]) -> bool {
        tools.iter().any(|tool| tool.name == name)
    }
}
