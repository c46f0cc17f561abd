//! A small store's worth of conversations, and what it takes to go on with them somewhere else.

use serde::{Deserialize, Serialize};

use crate::{gateway::operator::*, support::*};

const SUMMARY: &str = "The user asked for a parser, and its grammar has been read and noted.\n\
    Two files were changed so far, and neither of them has a test yet.\n\
    The next thing to do is to run the build and to read what it says.";

#[derive(Serialize, Deserialize)]
pub struct Sample {
    key: String,
    revoked_key: String,
    conversations: Vec<Conversation>,
}

#[derive(Serialize, Deserialize)]
struct Conversation {
    route: String,
    prefix: String,
    session: String,
    /// Of its next request.
    history: Vec<Value>,
    open_items: Vec<String>,
    /// What the upstream got last, unless the history has been compacted since.
    last_round: Option<Value>,
}

/// Has the conversation summarised, and gives the agent that goes on from the summary.
pub async fn compacted(agent: &Agent) -> Agent {
    agent.clone().say("This is a CONTEXT CHECKPOINT COMPACTION.", [Reply::text(SUMMARY)]).await;
    let mut compacted = agent.afresh(agent.api);
    compacted.push_user(&format!("Here is what has happened:\n{SUMMARY}"));
    compacted.session.clone_from(&agent.session);
    compacted
}

impl Sample {
    pub async fn make(rig: &Rig) -> Self {
        let operator = Operator::of(&rig.proxy);
        let key = operator.add_key(&["alice", "--tokens-per-day", "1000000"]).await;
        let revoked_key = operator.add_key(&["bob"]).await;
        operator.ok(&["keys", "revoke", "bob"]).await;
        let begun = async |agent| {
            let mut agent = keyed(agent, &key);
            let first = plan(&["▶ Read", "Parse", "Test"])
                .and_text("A plan first.")
                .reasoning("Three steps.");
            agent.say("Write a parser", [first.usage(100, 10), work().usage(200, 20)]).await;
            agent.go_on([plan(&["☑ Read", "▶ Parse", "Test"]).and_work().usage(300, 30)]).await;
            agent.go_on([work().usage(400, 40)]).await;
            agent.push_results("ok");
            agent
        };
        let mut conversations = Vec::new();
        for agent in rig.agents_with_ids().filter(|agent| agent.streams) {
            conversations.push(Conversation::of(&begun(agent).await, &["Parse", "Test"]));
        }
        let summarised = compacted(&begun(rig.agent(Api::Chat, true)).await).await;
        conversations.push(Conversation::of(&summarised, &["Parse", "Test"]));

        let edited = begun(rig.agent(Api::Messages, true).named("edited")).await;
        let edit =
            rig.proxy.admin("PUT", "/sessions/edited/todo.md").body("- [x] Read\n- [ ] Fuzz it\n");
        assert_eq!(edit.send().await.status, 200);
        conversations.push(Conversation::of(&edited, &["Fuzz it"]));
        Self { key, revoked_key, conversations }
    }

    /// `rig` has a store that came from the one that the sample was made in.
    pub async fn go_on(&mut self, rig: &Rig) {
        refused(
            &keyed(rig.agent(Api::Chat, true), &self.revoked_key),
            401,
            "plantail_unauthorized",
        )
        .await;
        for conversation in &mut self.conversations {
            let api = APIS.into_iter().find(|api| api.path() == conversation.route).unwrap();
            let mut agent = keyed(rig.agent(api, true), &self.key);
            (agent.prefix, agent.history) =
                (conversation.prefix.clone(), conversation.history.clone());
            if let Some(request) = &conversation.last_round {
                // Only the upstream can make a `Seen` of it.
                rig.upstream.preempt(Reply::status(200, "{}"));
                http::post(&format!("http://{}{}", rig.upstream.address(), api.path()))
                    .json(request)
                    .send()
                    .await;
                agent.rounds.extend(rig.upstream.seen().pop());
            }
            agent.turn([work()]).await;
            assert_eq!(open_items(agent.last_round()), conversation.open_items);
            assert_eq!(agent.session, conversation.session);

            let next = format!("After {}", conversation.open_items[0]);
            agent.go_on([plan(&[&next]), work()]).await;
            agent.assert_append_only();
            let persons = conversation.open_items.iter().filter(|item| *item == "Fuzz it");
            let open: Vec<_> = [&next].into_iter().chain(persons).map(String::as_str).collect();
            let mut stored = agent.stored_plan().await;
            // Released formats do not say who added an item. Beside a person's, a closed one then stays on record.
            stored.retain(|item| item != "☑ Read" || !open.contains(&"Fuzz it"));
            assert_eq!(stored, open);
            let log = rig
                .proxy
                .admin("GET", &format!("/sessions/{}/revisions", agent.session))
                .send()
                .await
                .ok();
            assert_eq!(
                elements(&log["revisions"]).last().unwrap()["changes"]["added"],
                json!(["Read", "Parse", "Test"])
            );
            agent.push_results("ok");
            *conversation = Conversation::of(&agent, &open);
        }
    }
}

impl Conversation {
    fn of(agent: &Agent, open_items: &[&str]) -> Self {
        Self {
            route: agent.api.path().into(),
            prefix: agent.prefix.clone(),
            session: agent.session.clone(),
            history: agent.history.clone(),
            open_items: open_items.iter().map(ToString::to_string).collect(),
            last_round: agent.rounds.last().map(Seen::json),
        }
    }
}
