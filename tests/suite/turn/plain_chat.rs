//! A request with no tools of its own gets ours only where a plan is wanted.

use crate::support::*;

fn plain(mut agent: Agent) -> Agent {
    agent.tools.clear();
    agent
}

#[tokio::test]
async fn it_goes_upstream_as_it_came() {
    for mut agent in Rig::start().await.agents().map(plain) {
        for question in ["What is 17 + 25?", "And <plan-status>?"] {
            agent.push_user(question);
            let sent = agent.request().to_string();
            agent.turn([Reply::text("42")]).await;
            assert_eq!(agent.last_round().body, sent);
        }
    }
}

#[tokio::test]
async fn a_name_or_the_setting_brings_the_tool() {
    let always = Rig::configured("tool.when = 'always'").await;
    let by_default = Rig::start().await;
    for mut agent in
        always.agents().chain(by_default.agents().map(|agent| agent.named("job"))).map(plain)
    {
        agent.say("Go", [Reply::text("Hello")]).await;
        assert_eq!(agent.last_round().tool_names(), [TOOL]);
    }
}

#[tokio::test]
async fn our_tool_does_not_switch_off_azures_search() {
    let mut agent = plain(Rig::configured("tool.when = 'always'").await.agent(Api::Chat, false));
    agent.set("data_sources", json!([{"type": "azure_search", "parameters": {}}]));
    agent.say("What is our leave policy?", [Reply::text("Generous")]).await;
    assert_eq!(agent.last_round().tool_names(), [""; 0]);
}

#[tokio::test]
async fn a_refusal_of_tools_is_remembered_for_that_model_and_tenant_alone() {
    let rig = Rig::configured("tool.when = 'always'").await;
    for mut agent in rig.agents().map(plain) {
        agent
            .say("One", [failure(400, "this model does not support tools"), Reply::text("1")])
            .await;
        let tools_of = async |mut other: Agent, tools: Vec<Value>| {
            other.tools = tools;
            other.say("Two", [Reply::text("2")]).await;
            other.last_round().tool_names()
        };
        assert_eq!(tools_of(agent.afresh(agent.api), vec![]).await, [""; 0]);

        let mut other_model = agent.afresh(agent.api);
        other_model.model = "larger".into();
        assert_eq!(tools_of(other_model, vec![]).await, [TOOL]);
        assert_eq!(tools_of(rig.agent(agent.api, false), vec![]).await, [TOOL]);
        assert_eq!(
            tools_of(agent.afresh(agent.api), vec![agent.api.tool("shell")]).await,
            ["shell", TOOL]
        );
    }
}
