//! Reads stored records. This is the only place that knows the forms that they had before format 4.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Author, Footprint, Revision, SummaryRecord, TurnRecord};
use crate::{plan::tokens, wire::Hidden};

/// Where each member of a flat turn or summary has gone, as JSON pointers.
const MOVES: [(&str, &[&str]); 8] = [
    ("/course", &["/api", "/recognised_by", "/offered_tool", "/rung", "/steps_down", "/footprint"]),
    ("/request", &["/outline", "/replies_held", "/users_opening", "/client", "/user_line"]),
    ("/lineage", &["/reach", "/further", "/recitations_from"]),
    ("/inserted", &["/recitation", "/hidden", "/ends_with_checklist"]),
    ("/awaited", &["/mirrored", "/continuation"]),
    ("/state/told", &["/state/whole_listing", "/state/ids_given_in"]),
    ("/state/tools", &["/state/wording", "/state/had_tools", "/state/used_tool"]),
    (
        "/state/told/knowledge",
        &["/state/known", "/state/unseen", "/state/edit_untold", "/state/edited", "/state/removed"],
    ),
];
const RENAMES: [(&str, &str); 9] = [
    ("/summary", "/lines"),
    ("/awaits_program", "/awaited/by_program"),
    ("/awaited/continuation/shown_previous_id", "/awaited/continuation/client_previous_id"),
    ("/state/edit", "/state/bulletin"),
    ("/state/shown", "/state/told/listed"),
    ("/state/turns_since_shown", "/state/told/turns_since_listed"),
    ("/state/told_in_result", "/state/told/in_result"),
    ("/state/footing", "/state/upstream/footing"),
    ("/state/keeper/failures", "/course/keeper_failures"),
];

pub trait Stored: DeserializeOwned {
    fn parse(json: &str) -> serde_json::Result<Self>;
}

impl Stored for TurnRecord {
    fn parse(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json).or_else(|error| {
            let mut turn: Self = serde_json::from_value(regrouped(json, error)?)?;
            if turn.course.footprint.is_none() {
                let recitation = turn.inserted.recitation.as_ref();
                turn.inserted.tokens = Footprint {
                    recitations: recitation.map_or(0, |recitation| tokens::count(&recitation.text)),
                    writes: turn.inserted.hidden.as_ref().map_or(0, Hidden::tokens),
                    ..Footprint::default()
                };
            }
            Ok(turn)
        })
    }
}

impl Stored for SummaryRecord {
    fn parse(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json).or_else(|error| serde_json::from_value(regrouped(json, error)?))
    }
}

impl Stored for Revision {
    /// Format 1 did not mark a person's items. In an edit of its, they are those that the edit wrote.
    fn parse(json: &str) -> serde_json::Result<Self> {
        let mut revision: Self = serde_json::from_str(json)?;
        if revision.author == Author::Person && revision.bulletin.is_none() {
            let (added, reworded) = (&revision.changes.added, &revision.changes.reworded);
            for item in &mut revision.plan.items {
                item.provenance.by_person =
                    added.contains(&item.content) || reworded.contains(&item.content);
            }
        }
        Ok(revision)
    }
}

/// A record that is grouped already, and gave `error`, is damaged.
fn regrouped(json: &str, error: serde_json::Error) -> serde_json::Result<Value> {
    let mut record = Value::Object(serde_json::from_str(json)?);
    if record.get("course").is_some() {
        return Err(error);
    }
    let tokens = record.pointer_mut("/inserted").map_or(json!({}), Value::take);
    record["inserted"] = json!({"tokens": tokens});
    for (group, members) in MOVES {
        for member in members {
            let name = member.rsplit('/').next().unwrap_or_default();
            copy(&mut record, member, &format!("{group}/{name}"));
        }
    }
    RENAMES.iter().for_each(|(from, to)| copy(&mut record, from, to));

    // Format 1 gave up our tool for good where it was refused.
    if record["state"]["tool_refused"] == true {
        record["state"]["tools"]["wording"] = Value::Null;
        let footing = &mut record["state"]["upstream"]["footing"];
        if footing["turns_left"].as_u64().unwrap_or(0) == 0 {
            *footing = json!({"rung": "no_tool", "turns_left": u32::MAX, "shed": footing["shed"]});
        }
    }
    // It also marked a reply whose reasoning was signed for a context that no later request has.
    if let Some(hidden) =
        record.pointer_mut("/inserted/hidden").filter(|hidden| hidden["unsigned"] == true)
    {
        hidden["last"]["was_emptied"] = true.into();
        hidden["last"]["parts"]
            .as_array_mut()
            .into_iter()
            .for_each(|parts| parts.retain(|part| !is_reasoning(part)));
    }
    Ok(record)
}

fn copy(record: &mut Value, from: &str, to: &str) {
    if let Some(value) = record.pointer(from).cloned() {
        *to.split('/').skip(1).fold(record, |object, key| &mut object[key]) = value;
    }
}

fn is_reasoning(part: &Value) -> bool {
    part["raw"].as_str().is_some_and(crate::wire::is_reasoning)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::Rung;

    /// A flat turn, as format 1 stored it.
    fn flat(state: Value, hidden: Value) -> TurnRecord {
        let record = json!({
            "id": "1", "api": "messages", "recognised_by": "new", "offered_tool": true,
            "outline": {"tail": "2", "entries": 1, "opening": 9}, "reply": {}, "reach": 0,
            "state": state, "hidden": hidden,
        });
        TurnRecord::parse(&record.to_string()).unwrap()
    }

    #[test]
    fn a_tool_that_was_refused_stays_away() {
        let read = |refused: bool| {
            let state = flat(json!({"wording": 0, "tool_refused": refused}), Value::Null).state;
            (state.tools.wording, state.upstream.footing.rung, state.upstream.footing.turns_left)
        };
        assert_eq!(read(true), (None, Rung::NoTool, u32::MAX));
        assert_eq!(read(false), (Some(0), Rung::Full, 0));
    }

    #[test]
    fn an_unsigned_reply_loses_only_its_reasoning() {
        let read = |unsigned: bool| {
            let parts =
                ["thinking", "image"].map(|kind| json!({"raw": json!({"type": kind}).to_string()}));
            let last =
                json!({"parts": parts, "fields": crate::wire::Object::default(), "results": []});
            let turn = flat(json!({}), json!({"rounds": [], "last": last, "unsigned": unsigned}));
            let last = turn.inserted.hidden.unwrap().last;
            let stored = json!(last).to_string();
            (last.was_emptied, stored.contains("thinking"), stored.contains("image"))
        };
        assert_eq!(read(true), (true, false, true));
        assert_eq!(read(false), (false, true, true));
    }

    #[test]
    fn a_damaged_grouped_record_is_an_error_and_is_not_taken_for_a_flat_one() {
        let mut record = json!(flat(json!({}), Value::Null));
        assert!(TurnRecord::parse(&record.to_string()).is_ok());
        record["inserted"]["hidden"] = 7.into();
        let error = TurnRecord::parse(&record.to_string()).unwrap_err();
        assert!(error.to_string().contains("expected struct Hidden"), "{error}");
    }
}
