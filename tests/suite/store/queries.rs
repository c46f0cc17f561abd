//! One suite for both engines, which reaches every query. A restart empties the cache, so that the store must answer.

use super::{Engine, sample};
use crate::{gateway::operator::*, support::*};

on_both_engines!(
    turns_and_branches_outlive_the_process,
    summaries_forks_and_sub_agents_are_recognised,
    edits_seeds_and_deletions,
    lists_come_in_pages,
    idle_sessions_expire,
    the_cap_holds_for_sessions_that_begin_together,
    the_cap_deletes_only_sessions_without_a_plan,
    usage_and_ownership_are_kept,
);

async fn listed(proxy: &Proxy) -> Vec<String> {
    let page = proxy.admin("GET", "/sessions?limit=500").send().await.ok();
    elements(&page["sessions"]).iter().map(|session| string(&session["id"]).to_owned()).collect()
}

async fn turns_and_branches_outlive_the_process(engine: Engine) {
    let rig = engine.rig("").await;
    let awkward = "Quote ' \" \\ $1 ?1 % é 🦀";
    let linked = rig.agent(Api::Responses, true).remembering(Memory::PreviousResponse);
    let mut branches = Vec::new();
    for mut agent in rig.agents().chain([linked]) {
        agent
            .say("Go", [plan(&["a", awkward]).and_text("A NUL: \0").reasoning("Hmm"), work()])
            .await;
        agent.go_on([Reply::text("Ok")]).await;
        agent.say("More", [Reply::text("Ok")]).await;
        let mut rewound = agent.clone();
        agent.say("One way", [plan(&["☑ a", awkward]).and_work()]).await;
        rewound.say("Another way", [plan(&["a", awkward, "c"]), work()]).await;
        branches.push((agent, rewound));
    }
    rig.proxy.restart().await;
    for (mut agent, mut rewound) in branches {
        assert_eq!(agent.stored_plan().await, ["a", awkward, "c"]);
        for (agent, open) in [(&mut rewound, &["a", awkward, "c"][..]), (&mut agent, &[awkward])] {
            agent.go_on([work()]).await;
            agent.assert_ends_with(open);
            agent.assert_append_only();
        }
        let stored = agent.stored().await;
        assert_eq!(
            [&stored["usage"]["turns"], &stored["usage"]["rounds"], &stored["revision"]],
            [7, 9, 2]
        );
    }
}

async fn summaries_forks_and_sub_agents_are_recognised(engine: Engine) {
    const TASK: &str = "Find every caller of the old parser, and list them by file";
    let rig = engine.rig("").await;
    let mut agent = rig.agent(Api::Chat, true);
    agent.say("Go", [plan(&["a", "b"]), Reply::call("shell", json!({"command": TASK}))]).await;
    let mut compacted = sample::compacted(&agent).await;
    agent.go_on([plan(&["☑ a", "b"]).and_work()]).await;
    let mut fork = agent.clone().named("fork");
    fork.go_on([work()]).await;

    // More sessions share this call's id than one look-up lists.
    let mut twins = Vec::new();
    for number in 0..10 {
        let mut twin = agent.afresh(Api::Chat).named(&format!("twin-{number}"));
        let step = format!("step {number}");
        twin.say("Same", [plan(&[&step]), work().call_id("call_Zk3vQ8mXw1LpT7bN4cYh9RdE")]).await;
        twins.push((twin, step));
    }
    rig.proxy.restart().await;

    let mut helper = agent.afresh(Api::Chat);
    helper.say(TASK, [work()]).await;
    assert_eq!(helper.stored().await["parent"], agent.session);
    compacted.turn([work()]).await;
    compacted.assert_ends_with(&["b"]);
    assert_eq!(compacted.session, agent.session);
    fork.go_on([work()]).await;
    fork.assert_ends_with(&["b"]);
    fork.assert_append_only();
    assert_eq!(fork.stored().await["origin"], agent.session);
    for (mut twin, step) in twins.into_iter().rev() {
        twin.go_on([work()]).await;
        twin.assert_ends_with(&[&step]);
        twin.assert_append_only();
        assert_eq!(twin.stored().await["last_turn"]["recognised_by"], "call_id");
    }
}

async fn edits_seeds_and_deletions(engine: Engine) {
    let rig = engine.rig("").await;
    let put = |text: &'static str| rig.proxy.admin("PUT", "/sessions/work/todo.md").body(text);
    assert_eq!(put("- [ ] Seeded").send().await.status, 201);
    let mut agent = rig.agent(Api::Messages, true).named("work");
    agent.say("Go", [work()]).await;
    agent.assert_ends_with(&["Seeded"]);
    assert_eq!(listed(&rig.proxy).await, [agent.session.clone()]);

    // Of edits made on the same revision, one wins.
    let etag = string(&agent.stored().await["etag"]).to_owned();
    let edits = (0..8).map(|_| put("- [ ] Edited").header("if-match", &etag).send());
    let mut statuses: Vec<_> =
        futures_util::future::join_all(edits).await.iter().map(|edit| edit.status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 412, 412, 412, 412, 412, 412, 412]);
    rig.proxy.restart().await;
    agent.go_on([work()]).await;
    agent.assert_ends_with(&["Edited"]);
    assert_eq!(
        rig.proxy.admin("POST", "/sessions/work/revisions/1/restore").send().await.ok()["revision"],
        3
    );
    assert_eq!(agent.stored_plan().await, ["Seeded"]);

    assert_eq!(rig.proxy.admin("DELETE", "/sessions/work").send().await.status, 204);
    assert!(!Operator::of(&rig.proxy).ok(&["export"]).await.contains("Seeded"));
    agent.go_on([work()]).await;
    agent.assert_ends_with(&[]);
}

async fn lists_come_in_pages(engine: Engine) {
    let rig = engine.rig("").await;
    let (mut sessions, mut agent) = (Vec::new(), rig.agent(Api::Chat, false));
    rig.agent(Api::Chat, false).say("Another tenant's", [work()]).await;
    for _ in 0..5 {
        agent = agent.afresh(Api::Chat);
        agent.say("Go", [work()]).await;
        sessions.insert(0, agent.session.clone());
    }
    for step in ["a", "b", "c", "d"] {
        agent.go_on([plan(&[step]).and_work()]).await;
    }
    let all = async |path: &str, list: &str, field: &str| {
        let (mut found, mut cursor) = (Vec::new(), String::new());
        for _ in 0..4 {
            let page = agent
                .http("GET", &format!("/plantail/api{path}?limit=2&cursor={cursor}"))
                .send()
                .await
                .ok();
            found.extend(elements(&page[list]).iter().map(|entry| entry[field].clone()));
            let Some(next) = page["next"].as_str() else { return found };
            next.clone_into(&mut cursor);
        }
        panic!("{path} has too many pages");
    };
    assert_eq!(all("/sessions", "sessions", "id").await, sessions);
    assert_eq!(
        all(&format!("/sessions/{}/revisions", agent.session), "revisions", "revision").await,
        [4, 3, 2, 1]
    );
    let turns = all(&format!("/sessions/{}/turns", agent.session), "turns", "recognised_by").await;
    assert_eq!(turns, ["call_id", "call_id", "call_id", "call_id", "new"]);
    assert_eq!(listed(&rig.proxy).await.len(), 6);
}

async fn idle_sessions_expire(engine: Engine) {
    let rig = engine.rig("").await;
    let mut planner = rig.agent(Api::Chat, true);
    planner.say("Go", [plan(&["A step"]), work()]).await;
    rig.agent(Api::Chat, true).say("Go", [work()]).await;
    for (setting, left) in
        [("expire_without_plan_after", vec![planner.session.clone()]), ("expire_after", Vec::new())]
    {
        std::fs::write(rig.proxy.config_file(), format!("{}{setting} = \"1ms\"", engine.config()))
            .unwrap();
        rig.proxy.restart().await;
        eventually(setting, async || (listed(&rig.proxy).await == left).then_some(())).await;
    }
    rig.proxy
        .until_logged(&format!("deleted a session and its plan session={}", planner.session))
        .await;
    assert!(!rig.proxy.log().contains("cannot expire"));
    assert!(!Operator::of(&rig.proxy).ok(&["export"]).await.contains("A step"));
}

async fn the_cap_deletes_only_sessions_without_a_plan(engine: Engine) {
    let rig = engine.rig("[limits]\nsessions_per_tenant = 3").await;
    let (tenant, mut made) = (rig.agent(Api::Chat, false), Vec::new());
    for has_plan in [true, false, false, true, true] {
        let mut agent = tenant.afresh(Api::Chat);
        agent.say("Go", [if has_plan { plan(&["a"]).and_work() } else { work() }]).await;
        made.push(agent);
        if made.len() == 4 {
            assert_eq!(listed(&rig.proxy).await, [3, 2, 0].map(|at| made[at].session.clone()));
        }
    }
    assert!(refused(&tenant, 429, "plantail_session_limit").await.header("retry-after").is_some());
    let put = tenant.http("PUT", "/plantail/api/sessions/new/todo.md").body("- [ ] a");
    put.send().await.assert_error(429, "plantail_session_limit");
    assert_eq!(listed(&rig.proxy).await, [4, 3, 0].map(|at| made[at].session.clone()));
    made[0].go_on([work()]).await;

    // Another tenant, whose plain chats come together at its own cap.
    let mut chat = rig.agent(Api::Chat, false);
    chat.push_user("Hello");
    let ask = async |_| {
        rig.upstream.push(work());
        chat.http("POST", chat.api.path()).json(chat.request()).send().await.ok()
    };
    for together in [1, 1, 1, 3, 3, 3] {
        futures_util::future::join_all((0..together).map(ask)).await;
    }
}

async fn usage_and_ownership_are_kept(engine: Engine) {
    let (rig, operator) = gateway(&engine.config()).await;
    let key = operator
        .add_key(&["alice", "--requests-per-minute", "900", "--concurrent-turns", "8"])
        .await;
    let mut alice =
        keyed(rig.agent(Api::Responses, true), &key).remembering(Memory::PreviousResponse);
    let mut bob = keyed(alice.clone(), &operator.add_key(&["bob"]).await);
    alice.say("Go", [plan(&["a"]).usage(100, 10), work().usage(200, 20)]).await;
    rig.proxy.restart().await;
    alice.go_on([work().usage(300, 30)]).await;
    refused(&keyed(alice, &bob.key), 404, "plantail_not_found").await;
    assert_eq!(
        (operator.usage("alice").await, operator.usage("bob").await),
        ([2, 3, 600, 60], [0; 4])
    );
    let limits = json!({"requests_per_minute": 900, "concurrent_turns": 8, "tokens_per_day": null});
    assert_eq!(operator.keys().await[0]["limits"], limits);

    // No count that an upstream reports may overflow a sum.
    for _ in 0..3 {
        bob.say("Go", [work().usage(u64::MAX / 2, 1)]).await;
    }
    assert_eq!(bob.stored().await["usage"]["turns"], 3);
    assert_eq!(operator.usage("bob").await, [3, 3, 3 * u64::from(u32::MAX), 3]);
}

async fn the_cap_holds_for_sessions_that_begin_together(engine: Engine) {
    for (reply, admitted) in [(plan(&["a"]).and_work(), 3), (work(), 12)] {
        let slow = reply.delayed(std::time::Duration::from_millis(200));
        let upstream = Upstream::start(move |_| slow.clone()).await.unwrap();
        let config = engine.config() + "[limits]\nsessions_per_tenant = 3";
        let rig = Rig {
            proxy: Launch::new(&upstream.url()).config(&config).start().await,
            upstream: upstream.into(),
        };
        let tenant = keyed(rig.agent(Api::Chat, false), &format!("sk-{admitted}"));
        let begin = |task: usize| {
            let mut agent = tenant.clone();
            agent.push_user(&format!("Task {task}"));
            agent.http("POST", Api::Chat.path()).json(agent.request()).send()
        };
        let mut statuses: Vec<_> = futures_util::future::join_all((0..12).map(begin))
            .await
            .iter()
            .map(|it| it.status)
            .collect();
        statuses.sort_unstable();
        assert_eq!(statuses, [vec![200; admitted], vec![429; 12 - admitted]].concat());
        let sessions = tenant.http("GET", "/plantail/api/sessions").send().await.ok();
        assert!(elements(&sessions["sessions"]).len() <= 3, "{sessions}");
    }
}
