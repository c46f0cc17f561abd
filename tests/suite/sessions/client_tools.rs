//! Clients with a todo tool of each shape, which keep their own lists as the real ones do.

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// The whole list in each call.
    List,
    /// The same with ids, under our tool's name.
    Namesake,
    Markdown,
    /// A list that is merged by id.
    Merged,
    /// One call for each entry, which is numbered from 1 in its result.
    Tasks,
    /// The same with no profile, and with the id in a JSON record.
    Tracker,
}

pub const SHAPES: [Shape; 6] =
    [Shape::List, Shape::Namesake, Shape::Markdown, Shape::Merged, Shape::Tasks, Shape::Tracker];

#[derive(Clone)]
pub struct Client {
    pub agent: Agent,
    pub shape: Shape,
    /// Each entry's id, text and status.
    pub list: Vec<(usize, String, &'static str)>,
    made: usize,
}

impl Client {
    /// A new conversation under the name and key of `like`.
    pub async fn join(like: &Agent, shape: Shape) -> Self {
        let mut agent = like.afresh(like.api);
        let text = json!({"type": "string"});
        let list = json!({"type": "array", "items": {"properties": {"id": text, "content": text, "status": text}}});
        let tools = match shape {
            Shape::List => vec![("TodoWrite", json!({"todos": list}))],
            Shape::Namesake => vec![(TOOL, json!({"todos": list}))],
            Shape::Markdown => vec![("Checklist", json!({"checklist": text}))],
            Shape::Merged => {
                vec![("update_tasks", json!({"todos": list, "merge": {"type": "boolean"}}))]
            }
            Shape::Tasks => vec![
                ("TaskCreate", json!({"subject": text})),
                ("TaskUpdate", json!({"taskId": text, "status": text})),
            ],
            Shape::Tracker => vec![
                ("add_todo", json!({"title": text})),
                ("update_todo", json!({"id": text, "status": text})),
            ],
        };
        for (name, properties) in tools {
            agent.tools.push(agent.api.tool_with(
                name,
                "",
                json!({"type": "object", "properties": properties}),
            ));
        }
        // Our own name may stand in a reply, which echoes the client's tools.
        agent.may_quote = true;
        agent.say(&format!("Go on, agent {}", rand::random::<u32>()), [work()]).await;
        Self { agent, shape, list: Vec::new(), made: 0 }
    }

    pub async fn add(&mut self, text: &str) {
        self.made += 1;
        self.list.push((self.made, text.into(), "pending"));
        let id = self.made;
        match self.shape {
            Shape::Tasks => {
                self.call(
                    "TaskCreate",
                    json!({"subject": text}),
                    &format!("Task #{id} created: {text}"),
                )
                .await
            }
            Shape::Tracker => {
                let result = json!({"todo": {"id": id, "title": text}, "error": null});
                self.call("add_todo", json!({"title": text}), &result.to_string()).await;
            }
            _ => self.send(self.list.len() - 1, "Saved").await,
        }
    }

    pub async fn set(&mut self, text: &str, status: &'static str) {
        self.try_to_set(text, status, "Saved").await;
    }

    /// The client's list changes only if `result` is "Saved".
    pub async fn try_to_set(&mut self, text: &str, status: &'static str, result: &str) {
        if self.list.iter().all(|entry| entry.1 != text) {
            self.add(text).await;
        }
        let at = self.list.iter().rposition(|entry| entry.1 == text).unwrap();
        let before = std::mem::replace(&mut self.list[at].2, status);
        self.send(at, result).await;
        if result != "Saved" {
            self.list[at].2 = before;
        }
    }

    /// Takes every entry off the list, as far as the tool can.
    pub async fn clear(&mut self) {
        match self.shape {
            Shape::Merged | Shape::Tracker => {}
            Shape::Tasks => {
                for (id, ..) in std::mem::take(&mut self.list) {
                    self.call(
                        "TaskUpdate",
                        json!({"taskId": id.to_string(), "status": "deleted"}),
                        "Saved",
                    )
                    .await;
                }
            }
            _ => {
                self.list.clear();
                self.send(0, "Saved").await;
            }
        }
    }

    /// Our tool's name, if the model has it.
    pub fn our_tool(&self) -> Option<&'static str> {
        let name = if self.shape == Shape::Namesake { "plan_write" } else { TOOL };
        self.agent.last_round().tool_names().contains(&name.to_owned()).then_some(name)
    }

    async fn send(&mut self, changed: usize, result: &str) {
        let entry = |(id, text, status): &(usize, String, &str)| json!({"id": id.to_string(), "content": text, "status": status});
        let mark = |status| {
            [("completed", "x"), ("in_progress", "-"), ("pending", " ")]
                .iter()
                .find(|it| it.0 == status)
                .map_or(status, |it| it.1)
        };
        let whole = json!({"todos": self.list.iter().map(entry).collect::<Vec<_>>()});
        let one = self.list.get(changed).map(entry).unwrap_or_default();
        let (name, arguments) = match self.shape {
            Shape::List => ("TodoWrite", whole),
            Shape::Namesake => (TOOL, whole),
            Shape::Markdown => {
                let lines = self
                    .list
                    .iter()
                    .map(|(_, text, status)| format!("- [{}] {text}\n", mark(status)));
                ("Checklist", json!({"checklist": lines.collect::<String>()}))
            }
            Shape::Merged => ("update_tasks", json!({"merge": true, "todos": [one]})),
            Shape::Tasks => ("TaskUpdate", json!({"taskId": one["id"], "status": one["status"]})),
            Shape::Tracker => ("update_todo", json!({"id": one["id"], "status": one["status"]})),
        };
        self.call(name, arguments, result).await;
    }

    /// Two turns: the call, and the one that brings its result.
    async fn call(&mut self, name: &str, arguments: Value, result: &str) {
        assert_eq!(self.agent.go_on([Reply::call(name, arguments)]).await.call_names(), [name]);
        self.agent.push_results(result);
        self.agent
            .turn([Reply::call("shell", json!({"command": rand::random::<u32>().to_string()}))])
            .await;
    }
}

/// A plan that a person has written under a name, and an agent whose key and name lead to it.
pub async fn written_by_a_person(rig: &Rig, api: Api, streams: bool, markdown: &str) -> Agent {
    let mut agent = rig.agent(api, streams).named("job");
    let url = rig.proxy.url("/plantail/api/sessions/job/todo.md");
    let reply =
        http::request("PUT", &url).bearer(&agent.key).body(markdown.to_owned()).send().await;
    assert!(reply.status < 300, "{}", reply.text());
    let session =
        http::request("GET", url.trim_end_matches("/todo.md")).bearer(&agent.key).send().await.ok();
    agent.session = string(&session["id"]).to_owned();
    agent
}

/// A person changes the items through the plan API.
pub async fn edit(agent: &Agent, change: impl FnOnce(&mut Vec<Value>)) {
    let mut todos = elements(&agent.stored().await["todos"]).to_vec();
    change(&mut todos);
    let put = agent.rig.proxy.admin("PUT", &format!("/sessions/{}", agent.session));
    put.json(json!({"todos": todos})).send().await.ok();
}
