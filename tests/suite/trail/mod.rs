//! Calls that a client cuts from its history are put back, without their results.

mod circles;
mod limits;
mod privacy;
mod putting_back;
mod random_cuts;

use crate::support::*;

const CLEARED: &str = "[result cleared]";

fn job(name: &str) -> Reply {
    Reply::call("shell", json!({"command": name}))
}

/// An agent whose history is kept as exchanges, so that it can drop any of them.
#[derive(Clone)]
struct Trimmer {
    agent: Agent,
    task: Vec<Value>,
    exchanges: Vec<Vec<Value>>,
    /// What the user has said that has no reply yet.
    said: Vec<Value>,
}

impl Trimmer {
    fn new(agent: Agent) -> Self {
        Self { task: vec![agent.api.user("Do the jobs")], agent, exchanges: vec![], said: vec![] }
    }

    async fn after(agent: Agent, jobs: &[&str]) -> Self {
        let mut this = Self::new(agent);
        for name in jobs {
            this.turn([job(name)]).await;
        }
        this
    }

    async fn turn(&mut self, rounds: impl IntoIterator<Item = Reply>) {
        self.turn_with_result(rounds, "ok").await;
    }

    async fn turn_with_result(&mut self, rounds: impl IntoIterator<Item = Reply>, result: &str) {
        let before = [self.task.clone(), self.exchanges.concat()].concat();
        self.agent.history = [before.clone(), std::mem::take(&mut self.said)].concat();
        if self.agent.turn(rounds).await.calls.is_empty() {
            self.say("Go on");
        }
        self.agent.push_results(result);
        self.exchanges.push(self.agent.history.split_off(before.len()));
    }

    fn say(&mut self, text: &str) {
        self.said = vec![self.agent.api.user(text)];
    }

    /// Keeps the first `head` exchanges and the last `tail`.
    fn cut(&mut self, head: usize, tail: usize) {
        self.exchanges.drain(head..self.exchanges.len() - tail);
    }

    /// Each call of the client's tools in the upstream's last context: its arguments and its result.
    fn calls(&self) -> Vec<(Value, String)> {
        let context = self.agent.last_round().context();
        let calls = context.iter().flat_map(|message| &message.calls);
        let results = context.iter().filter(|message| message.role == Role::Tool);
        let pairs = calls.zip(results).filter(|(call, _)| call.name != TOOL);
        pairs
            .map(|(call, result)| {
                (serde_json::from_str(&call.arguments).unwrap(), result.text.clone())
            })
            .collect()
    }

    fn jobs(&self) -> Vec<String> {
        self.calls().iter().map(|(arguments, _)| string(&arguments["command"]).to_owned()).collect()
    }

    fn results(&self) -> Vec<String> {
        self.calls().into_iter().map(|(_, result)| result).collect()
    }

    #[track_caller]
    fn assert_extended(&self) {
        let [.., earlier, later] = &self.agent.rounds[..] else {
            panic!("there is nothing to compare")
        };
        assert_extends(earlier, later);
    }
}
