//! `openapi.json`, made from the operations and the types that serve it when it is first asked for.

use std::sync::LazyLock;

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde_json::{Value, json};
use strum::{EnumMessage, VariantArray};

use super::{
    LabelChanges, Query, UsageReport,
    directory::{AccessView, Owners, Projects},
    routes::{JSON, Operation},
    views::{RevisionView, SessionView, TurnView, WebhookBody},
};
use crate::{
    config::Limits,
    gateway::{MAX_LABEL_CHARS, PROJECT_HEADER},
    plan::{CheckReport, Draft, ProseDraft},
};

pub static OPENAPI: LazyLock<String> = LazyLock::new(|| description().to_string());

const CONTROLS: &str = r"\u0000-\u001f\u007f-\u009f";
const SPACES: &str = r" \u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000";
pub(super) const ONE_LINE: &str = r"^[^\u0000-\u001f\u007f-\u009f]*$";

fn description() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|it| it.definitions_path = "/components/schemas".into());
    let mut types = settings.for_serialize().into_generator();
    let mut paths = json!({});
    for &operation in Operation::VARIANTS {
        let (method, path) = operation.route();
        paths[path][method.to_lowercase()] = describe(operation, &mut types);
    }
    let header = |name, about| parameter("header", name, about, json!({"type": "string"}));
    let webhook = json!({
        "summary": "A plan has entered a state",
        "security": [],
        "parameters": [
            header("webhook-id", "The same in every attempt"),
            header("webhook-timestamp", "The attempt's time, in seconds"),
            header("webhook-signature", "As Standard Webhooks specifies, if the webhook has a secret"),
        ],
        "requestBody": {"required": true, "content": content(JSON, types.subschema_for::<WebhookBody>())},
        "responses": {"2XX": {"description": "It is taken. Anything else is tried again."}},
    });
    let mut parameters = json!({
        "session": parameter("path", "session", "An id, the unique start of one, or a name", json!(name())),
        "revision": parameter("path", "revision", "Its number", json!({"type": "integer", "minimum": 1, "examples": [1]})),
        "run": parameter("path", "run", "The number in its agents' base URL", json!({"type": "integer", "minimum": 1, "examples": [1]})),
        "ifMatch": header("If-Match", "Write only if this is still the plan's ETag"),
        "ifNoneMatch": header("If-None-Match", "With `*`, only create"),
        "newProject": parameter("header", PROJECT_HEADER, "A new session's project", json!(label(&mut types))),
    });
    for (name, schema) in read_as::<Query>()["properties"].as_object().into_iter().flatten() {
        let about = schema["description"].as_str().unwrap_or_default();
        parameters[name] = parameter("query", name, about, schema.clone());
    }
    let text = json!({"type": "string"});
    let error =
        object(json!({"error": object(json!({"code": text, "message": text, "type": text}))}));
    let refusal = "A refusal. Its message has the cause and the remedy.";
    let bearer = "The admin token, a gateway key, or an agent's own API key";
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "plantail's plan API",
            "version": "1",
            "description": "Later releases may add fields. A query parameter that is empty counts as absent.",
        },
        "servers": [{"url": "/plantail/api"}],
        "security": [{"bearer": []}, {"apiKey": []}],
        "paths": paths,
        "webhooks": {"planEvent": {"post": webhook}},
        "components": {
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer", "description": bearer},
                "apiKey": {"type": "apiKey", "in": "header", "name": "x-api-key"},
            },
            "parameters": parameters,
            "responses": {"Error": {"description": refusal, "content": content(JSON, error)}},
            "schemas": types.take_definitions(true),
        },
    })
}

fn describe(operation: Operation, types: &mut SchemaGenerator) -> Value {
    use Operation::*;
    let markdown = content(
        "text/markdown",
        json!({"type": "string", "examples": ["- [ ] Write the parser\n"]}),
    );
    let etag = json!({"ETag": {"required": true, "schema": {"type": "string"}}});
    let session = content(JSON, types.subschema_for::<SessionView>());
    let mut answer = match operation {
        GetSession | PutPlan | RelabelSession | RestoreRevision => {
            json!({"headers": etag, "content": session})
        }
        GetChecklist | PutChecklist => json!({"headers": etag, "content": markdown}),
        DeleteSession | ReleaseItems | ReportChecks => json!({}),
        ListSessions => page::<SessionView>("sessions", types),
        ListRevisions => page::<RevisionView>("revisions", types),
        ListTurns => page::<TurnView>("turns", types),
        FollowSession | FollowSessions => {
            json!({"content": content("text/event-stream", json!({"type": "string"}))})
        }
        GetUsage => json!({"content": content(JSON, types.subschema_for::<UsageReport>())}),
        ListOwners => json!({"content": content(JSON, types.subschema_for::<Owners>())}),
        ListProjects => json!({"content": content(JSON, types.subschema_for::<Projects>())}),
        GetAccess => json!({"content": content(JSON, types.subschema_for::<AccessView>())}),
    };
    answer["description"] = "It is done".into();

    // Beside those that `tenant`, a `{session}` and any write bring.
    let (own_parameters, own_statuses): (&[&str], &[u16]) = match operation {
        ListSessions => (&["q", "status", "project", "limit", "cursor"], &[200]),
        ListRevisions | ListTurns => (&["limit", "cursor"], &[200]),
        GetUsage => (&["by", "days", "from", "to"], &[200]),
        PutPlan => (
            &["moved", "ifMatch", "ifNoneMatch", "newProject"],
            &[200, 201, 408, 409, 412, 413, 415, 422],
        ),
        PutChecklist => (
            &["file", "ifMatch", "ifNoneMatch", "newProject"],
            &[200, 201, 408, 409, 412, 413, 415, 422],
        ),
        RestoreRevision => (&["revision", "ifMatch"], &[200, 412, 422]),
        RelabelSession => (&[], &[200, 408, 409, 413, 415]),
        DeleteSession => (&[], &[204]),
        ReleaseItems => (&["run"], &[204]),
        ReportChecks => (&["ifMatch"], &[204, 408, 412, 413, 415]),
        ListOwners | ListProjects | GetSession | GetChecklist | FollowSession | FollowSessions
        | GetAccess => (&[], &[200]),
    };
    let (method, path) = operation.route();
    let has_session = path.contains("{session}");
    let parameters =
        has_session.then_some(&"session").into_iter().chain(&["tenant"]).chain(own_parameters);
    let mut statuses = [own_statuses, &[400, 401, 403, 503]].concat();
    statuses.extend(has_session.then_some(404).into_iter().chain((method != "GET").then_some(429)));
    statuses.sort_unstable();
    let response =
        |status| if status < 400 { answer.clone() } else { reference("responses", "Error") };

    let mut described = json!({
        "operationId": operation.to_string(),
        "summary": operation.get_documentation(),
        "parameters": Value::from_iter(parameters.map(|name| reference("parameters", name))),
        "responses": Value::from_iter(statuses.into_iter().map(|status| (status.to_string(), response(status)))),
    });
    described["requestBody"] = match operation {
        PutPlan => {
            let about = "A number is read as its text. Other shapes that a model's tool call may have are read too.";
            let mut plan = read_as::<ProseDraft>();
            plan["properties"]["todos"] = json!({"type": "array", "items": read_as::<Draft>()});
            json!({"required": true, "description": about, "content": content(JSON, plan)})
        }
        PutChecklist => json!({"content": markdown}),
        RelabelSession => {
            json!({"required": true, "content": content(JSON, read_as::<LabelChanges>())})
        }
        ReportChecks => {
            json!({"required": true, "content": content(JSON, read_as::<CheckReport>())})
        }
        _ => return described,
    };
    described
}

/// The schema of what a request may give for a `T`.
fn read_as<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    settings.into_generator().subschema_for::<T>().into()
}

fn page<T: JsonSchema>(name: &str, types: &mut SchemaGenerator) -> Value {
    let fields = json!({name: types.subschema_for::<Vec<T>>(), "next": types.subschema_for::<Option<String>>()});
    json!({"content": content(JSON, object(fields))})
}

/// One that has all of these fields.
fn object(fields: Value) -> Value {
    let names = Vec::from_iter(fields.as_object().into_iter().flat_map(|fields| fields.keys()));
    json!({"type": "object", "required": names, "properties": fields})
}

fn content(media_type: &str, schema: impl Into<Value>) -> Value {
    json!({media_type: {"schema": schema.into()}})
}

fn reference(kind: &str, name: &str) -> Value {
    json!({"$ref": format!("#/components/{kind}/{name}")})
}

fn parameter(place: &str, name: &str, about: &str, schema: Value) -> Value {
    let mut parameter =
        json!({"name": name, "in": place, "description": about, "required": place == "path"});
    if place == "query" {
        parameter["allowEmptyValue"] = true.into();
        parameter["explode"] = false.into();
    }
    parameter["schema"] = schema;
    parameter
}

/// One line that is not blank.
fn name() -> Schema {
    let pattern = format!("^[{SPACES}]*[^{CONTROLS}{SPACES}][^{CONTROLS}]*$");
    let max_chars = Limits::default().name_chars;
    json_schema!({"type": "string", "maxLength": max_chars, "pattern": pattern, "examples": ["refactor"]})
}

pub(super) fn label(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "string", "maxLength": MAX_LABEL_CHARS, "pattern": ONE_LINE})
}

pub(super) fn optional_name(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"oneOf": [name(), {"type": "null"}]})
}

pub(super) fn optional_label(types: &mut SchemaGenerator) -> Schema {
    json_schema!({"oneOf": [label(types), {"type": "null"}]})
}
