//! A sub-agent starts with an empty plan, in a child session.

use super::*;

const TASK: &str = "Find every caller of the rounding helper and list them.";

/// The parent plans and delegates; the child, as `adjust` makes it, plans too; each then keeps its own.
async fn delegate(mut parent: Agent, task: &str, adjust: fn(&mut Agent)) {
    let call = plan(&["Parent"]).and_call("shell", json!({"kind": "explore", "prompt": TASK}));
    parent.say("Build it", [call]).await;
    let mut child = parent.afresh(parent.api);
    adjust(&mut child);
    child.say(task, [work()]).await;
    child.assert_ends_with(&[]);
    child.go_on([plan(&["Child"]).and_work()]).await;
    child.go_on([work()]).await;
    child.assert_ends_with(&["Child"]);
    assert_eq!(child.stored().await["parent"], parent.session);

    parent.go_on([work()]).await;
    parent.assert_ends_with(&["Parent"]);
    assert_eq!(parent.stored_plan().await, ["Parent"]);
}

#[tokio::test]
async fn by_its_task_with_a_shared_name_or_none() {
    for agent in Rig::start().await.agents() {
        delegate(agent.clone(), TASK, |_| {}).await;
        delegate(
            agent.named("shared"),
            &format!("<context>A repository</context>\n{TASK}"),
            |_| {},
        )
        .await;
    }
}

#[tokio::test]
async fn by_lacking_the_tool_that_the_session_waits_on() {
    for agent in Rig::start().await.agents() {
        delegate(agent.named("shared"), "A task in other words", |child| {
            child.tools = vec![child.api.tool("grep")]
        })
        .await;
    }
}

#[tokio::test]
async fn by_each_clients_headers() {
    let rig = Rig::start().await;
    let claude = rig.agent(Api::Messages, true).with_header("x-claude-code-session-id", "s");
    let as_agent =
        |child: &mut Agent| child.headers.push(("x-claude-code-agent-id".into(), "a".into()));
    delegate(claude.clone(), "Other words", as_agent).await;
    delegate(claude.named("ours"), "Other words", as_agent).await;

    let codex = rig
        .agent(Api::Responses, true)
        .with_header("thread-id", "t")
        .with_header("session-id", "t");
    delegate(codex, "Other words", |child| child.headers[0].1 = "u".into()).await;

    let opencode = rig.agent(Api::Chat, true).with_header("x-session-id", "s");
    let as_child = |child: &mut Agent| {
        child.headers =
            vec![("x-session-id".into(), "c".into()), ("x-parent-session-id".into(), "s".into())]
    };
    delegate(opencode, "Other words", as_child).await;
}

#[tokio::test]
async fn a_resumed_run_is_no_sub_agent_even_with_a_call_unanswered() {
    for agent in Rig::start().await.agents() {
        let mut crashed = agent.named("job");
        crashed.say("Build it", [plan(&["A"]).and_work()]).await;
        let mut resumed = crashed.afresh(crashed.api);
        resumed.say("Build it", [work()]).await;
        resumed.assert_ends_with(&["A"]);
        assert_eq!(resumed.session, crashed.session);
    }
}

#[tokio::test]
async fn another_client_that_joins_while_a_sub_agent_is_out_gets_the_plan() {
    let rig = Rig::start().await;
    for (product, own_session, is_sub_agent) in [
        ("claude-cli/2.1 (sdk)", Some("s"), true),
        ("kilo/1.0", Some("s"), false),
        ("claude-cli/2.0", Some("t"), false),
        ("claude-cli/2.0", None, false),
    ] {
        for api in APIS {
            let mut parent = rig.agent(api, true).named("job");
            let mut newcomer = parent.afresh(api).with_header("user-agent", product);
            newcomer
                .headers
                .extend(own_session.map(|id| ("x-claude-code-session-id".into(), id.into())));
            newcomer.tools = vec![api.tool("grep")];
            parent = parent
                .with_header("user-agent", "claude-cli/2.0")
                .with_header("x-claude-code-session-id", "s");

            parent
                .say("Build it", [plan(&["Parent"]).and_call("shell", json!({"prompt": TASK}))])
                .await;
            newcomer.say("Other words", [work()]).await;
            newcomer.assert_ends_with(if is_sub_agent { &[] } else { &["Parent"] });
        }
    }
}
