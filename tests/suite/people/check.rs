//! `plantail run --check`, with a proxy of its own and on a gateway.

use std::sync::Arc;

use super::laptop::*;
use crate::{gateway::operator::gateway, support::*};

const BLAME: &str = "(given up by a model that did not write it)";

struct Desk {
    laptop: Laptop,
    gateway: Option<(Proxy, Arc<Upstream>)>,
}

impl Desk {
    async fn local() -> Self {
        Self { laptop: Laptop::new().await, gateway: None }
    }

    async fn both() -> [Self; 2] {
        let ((rig, operator), mut laptop) = (gateway("").await, Laptop::new().await);
        laptop.variables.push(("PLANTAIL_KEY", operator.add_key(&["alice"]).await));
        laptop.variables.push(("PLANTAIL_SERVER", rig.proxy.url("")));
        [Self::local().await, Self { laptop, gateway: Some((rig.proxy, rig.upstream)) }]
    }

    fn upstream(&self) -> &Upstream {
        self.gateway.as_ref().map_or(&self.laptop.upstream, |(_, upstream)| upstream)
    }

    /// A run that is checked, and what its agent tells.
    async fn start(&self, flags: &[&str]) -> (Process, String) {
        let mut run =
            self.laptop.start_agent("billing", &[&["--check", "--quiet"], flags].concat());
        let line = run.line().await;
        (run, line)
    }

    /// A whole run of one conversation, whose model makes these writes and then works.
    async fn run(&self, flags: &[&str], writes: impl IntoIterator<Item = Reply>) -> Ended {
        let (run, agent) = self.start(flags).await;
        converse_with(&[], &agent, self.upstream(), writes.into_iter().chain([work()])).await;
        run.end("0\n").await
    }

    async fn edit(&self, name: &str, text: &str) {
        let ended = self.laptop.start("billing", &["edit", name, "--file", "-"]).end(text).await;
        assert_eq!(ended.status, Some(0), "{ended:?}");
    }
}

#[track_caller]
fn assert_ends(ended: &Ended, status: i32, parts: &[&str]) {
    assert_eq!(ended.status, Some(status), "{ended:?}");
    assert_has(&ended.stderr, parts);
}

#[tokio::test]
async fn it_covers_every_conversation_of_the_run_and_no_earlier_one() {
    let desk = Desk::local().await;
    let (run, agent) = desk.start(&[]).await;
    for reply in
        [plan(&["▶ Export"]).and_work(), plan(&["☑ Lint"]).and_work(), Reply::text("Fix things")]
    {
        converse(&agent, desk.upstream(), reply).await;
    }
    assert_ends(&run.end("0\n").await, 3, &["▶ Export"]);
    assert_ends(&desk.run(&[], [plan(&["☑ Lint"])]).await, 0, &[]);
}

#[tokio::test]
async fn it_covers_the_plans_of_sub_agents() {
    let sub_agent = [("x-claude-code-session-id", "main"), ("x-claude-code-agent-id", "scout")];
    for desk in Desk::both().await {
        let (run, agent) = desk.start(&["--session", "job"]).await;
        converse_with(&sub_agent, &agent, desk.upstream(), [plan(&["Search"]).and_work()]).await;
        converse(&agent, desk.upstream(), plan(&["☑ Export"]).and_work()).await;
        assert_ends(&run.end("0\n").await, 3, &["☐ Search"]);
    }
}

#[tokio::test]
async fn a_plan_that_goes_on_under_a_new_name_is_checked_there() {
    let desk = Desk::local().await;
    let (run, agent) = desk.start(&[]).await;
    let url = format!("{}/chat/completions", agent.split_once(' ').unwrap().0);
    let mut messages = vec![Api::Chat.user("Build it")];
    for (name, item) in [("before", "Export"), ("after", "☑ Export")] {
        desk.upstream().push(plan(&[item]).and_work());
        let body = json!({"model": "m", "messages": messages, "tools": [Api::Chat.tool("shell")]});
        let reply = http::post(&url).header("x-session-id", name).json(body).send().await.ok();
        let message = &reply["choices"][0]["message"];
        messages.push(message.clone());
        messages.extend(Api::Chat.results(&[(string(&message["tool_calls"][0]["id"]), "ok")]));
    }
    assert_ends(&run.end("0\n").await, 0, &[]);
}

#[tokio::test]
async fn a_model_may_cancel_or_drop_its_own_items_and_they_are_listed() {
    for desk in Desk::both().await {
        let writes = [
            plan(&["☑ A", "B", "C", "D"]),
            set(&[("B", "cancelled")]),
            plan(&["☑ A"]),
            plan(&["☑ A", "☑ D"]),
        ];
        let ended = desk.run(&[], writes).await;
        assert_ends(&ended, 0, &["dropped: 1\n    dropped: C\n"]);
        assert_ends(
            &desk.run(&[], [plan(&["A"]), set(&[("A", "cancelled")])]).await,
            0,
            &["☒ A\n"],
        );
    }
}

#[tokio::test]
async fn a_persons_item_that_a_model_cancels_fails_it_until_a_person_agrees() {
    for desk in Desk::both().await {
        let job = ["--session", "job"];
        desk.edit("job", "- [ ] A\n- [ ] B").await;
        let writes = [set(&[("A", "completed"), ("B", "cancelled")]), plan(&["☑ A"])];
        assert_ends(&desk.run(&job, writes).await, 3, &[&format!("☒ B {BLAME}")]);

        desk.edit("job", "- [ ] A\n- [ ] B").await;
        assert_ends(&desk.run(&job, [plan(&["☑ A"])]).await, 3, &["☐ B"]);
        let writes = [set(&[("B", "cancelled")])];
        assert_ends(&desk.run(&job, writes).await, 3, &[&format!("☒ B {BLAME}")]);

        desk.edit("job", "- [x] A\n- [cancelled] B\n- [x] C").await;
        assert_ends(&desk.run(&job, []).await, 3, &[BLAME]);
        desk.edit("job", "- [x] A\n- [cancelled] B\n  > Not needed").await;
        assert_ends(&desk.run(&job, []).await, 0, &["☒ B — Not needed\n"]);
    }
}

#[tokio::test]
async fn a_model_may_not_give_up_what_an_earlier_one_left() {
    for desk in Desk::both().await {
        for (writes, line) in [
            (vec![set(&[("B", "cancelled")])], "☒ B"),
            (vec![plan(&["☑ A"])], "☐ B"),
            (vec![plan(&["☑ A", "☑ Something else"])], "☐ B"),
            (vec![plan(&[])], "☐ B"),
            (vec![set(&[("B", "cancelled")]), plan(&["☑ A"])], "☒ B"),
            (vec![plan(&["☑ A"]), plan(&["☑ A", "B"]), set(&[("B", "cancelled")])], "☒ B"),
        ] {
            assert_ends(&desk.run(&[], [plan(&["☑ A", "B"])]).await, 3, &["☐ B"]);
            let line = if line == "☒ B" { format!("{line} {BLAME}") } else { line.to_owned() };
            assert_ends(&desk.run(&["--continue"], writes).await, 3, &[&line]);
        }
    }
}

#[tokio::test]
async fn a_person_may_remove_an_item_meanwhile() {
    for desk in Desk::both().await {
        desk.edit("job", "- [x] A\n- [ ] B").await;
        let (run, agent) = desk.start(&["--continue"]).await;
        desk.edit("job", "- [x] A").await;
        converse(&agent, desk.upstream(), work()).await;
        let ended = run.end("0\n").await;
        assert_eq!((ended.status, &*ended.stderr), (Some(0), ""));
    }
}

#[tokio::test]
async fn it_fails_if_the_plan_is_deleted_even_if_the_name_is_used_again() {
    for desk in Desk::both().await {
        for goes_on in [false, true] {
            let (run, agent) = desk.start(&["--session", "job"]).await;
            converse(&agent, desk.upstream(), plan(&["A"]).and_work()).await;
            desk.laptop.ok("billing", &["rm", "job"]).await;
            if goes_on {
                converse(&agent, desk.upstream(), plan(&["☑ Other"]).and_work()).await;
            }
            assert_ends(&run.end("0\n").await, 3, &["was deleted"]);
        }
    }
}

#[tokio::test]
async fn it_fails_if_no_turn_came_unless_the_plan_was_finished_already() {
    for desk in Desk::both().await {
        desk.edit("done", "- [x] A").await;
        for (flags, status) in [
            (&[][..], 3),
            (&["--continue"], 3),
            (&["--session", "new"], 3),
            (&["--session", "done"], 0),
        ] {
            let ended = desk.start(flags).await.0.end("0\n").await;
            assert_eq!(
                (ended.status, ended.stderr.contains("no turn came")),
                (Some(status), status == 3)
            );
        }
        assert_ends(&desk.run(&[], []).await, 0, &[]);
    }

    let desk = Desk::local().await;
    let (run, agent) = desk.start(&[]).await;
    desk.upstream().preempt(Reply::status(200, "{}"));
    http::request("GET", &format!("{}/models", agent.split_once(' ').unwrap().0)).send().await;
    desk.upstream().push(failure(401, "bad key"));
    let turn = http::post(&format!("{}/chat/completions", agent.split_once(' ').unwrap().0));
    assert_eq!(turn.json(Api::Chat.request("", &[Api::Chat.user("Go")])).send().await.status, 401);
    assert_ends(&run.end("0\n").await, 3, &["no turn came"]);
}
