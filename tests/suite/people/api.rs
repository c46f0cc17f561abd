//! The plan API's routes, and who may use them.

use super::*;

#[tokio::test]
async fn a_session_shows_its_plan_its_usage_and_its_last_turn() {
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    agent
        .say("Build it", [plan(&["☑ A", "▶ B", "C"]).usage(1000, 10), work().usage(1100, 20)])
        .await;
    agent.go_on([work().usage(1200, 30)]).await;

    let session = on_session(&agent, "GET", "").send().await.ok();
    assert_eq!(session["todos"][1], json!({"id": "2", "content": "B", "status": "in_progress"}));
    assert_eq!(
        session["summary"],
        json!({"total": 3, "completed": 1, "in_progress": 1, "pending": 1, "blocked": 0, "cancelled": 0})
    );
    let usage = ["turns", "rounds", "prompt_tokens", "completion_tokens"]
        .map(|key| session["usage"][key].as_u64().unwrap());
    assert_eq!((usage, &session["revision"]), ([2, 3, 3300, 60], &json!(1)));
    assert!(
        session["usage"]["recited_tokens"].as_u64() > Some(0)
            && session["usage"]["tool_tokens"].as_u64() > Some(300)
    );
    assert_eq!(session["last_turn"]["shown"], recitations(agent.last_round())[0]);

    let turns = on_session(&agent, "GET", "/turns").send().await.ok();
    let facts: Vec<_> = elements(&turns["turns"])
        .iter()
        .map(|turn| json!([turn["recognised_by"], turn["hidden_rounds"]]))
        .collect();
    assert_eq!(facts, [json!(["call_id", 0]), json!(["new", 1])]);
}

#[tokio::test]
async fn lists_are_paged_newest_first() {
    let agent = Rig::start().await.agent(Api::Chat, true);
    for name in 0..5 {
        assert_eq!(
            as_owner(&agent, "PUT", &format!("/sessions/{name}/todo.md"))
                .body("- [ ] A")
                .send()
                .await
                .status,
            201
        );
    }
    let (mut names, mut cursor) = (String::new(), Some(String::new()));
    while let Some(after) = cursor.filter(|_| names.len() < 20) {
        let page =
            as_owner(&agent, "GET", &format!("/sessions?limit=2&cursor={after}")).send().await.ok();
        names.extend(
            elements(&page["sessions"]).iter().map(|session| string(&session["name"])).chain(["|"]),
        );
        cursor = page["next"].as_str().map(str::to_owned);
    }
    assert_eq!(names, "43|21|0|");
    for query in ["limit=0", "limit=x", "cursor=x"] {
        as_owner(&agent, "GET", &format!("/sessions?{query}"))
            .send()
            .await
            .assert_error(400, "plantail_bad_request");
    }
}

#[tokio::test]
async fn another_tenant_can_read_edit_or_follow_nothing() {
    let rig = Rig::start().await;
    let mut owner = rig.agent(Api::Chat, true).named("job");
    owner.say("Build it", [plan(&["Secret"]).and_work()]).await;
    let (other, before) = (rig.agent(Api::Chat, true), owner.stored().await);
    let mut feed = as_owner(&other, "GET", "/events").open().await;

    for name in [&owner.session, "job"] {
        let reads = ["", "/todo.md", "/revisions", "/turns", "/events"].map(|rest| ("GET", rest));
        for (method, rest) in
            reads.into_iter().chain([("DELETE", ""), ("POST", "/revisions/1/restore")])
        {
            let path = format!("/sessions/{name}{rest}?tenant={}", string(&before["tenant"]));
            as_owner(&other, method, &path).send().await.assert_error(404, "plantail_not_found");
        }
    }
    for (rest, body) in [("/todo.md", "- [ ] Mine"), ("", r#"{"todos": []}"#)] {
        let put = as_owner(&other, "PUT", &format!("/sessions/{}{rest}", owner.session)).body(body);
        put.send().await.assert_error(404, "plantail_not_found");
    }
    assert_eq!(
        as_owner(&other, "GET", "/sessions").send().await.ok(),
        json!({"sessions": [], "next": null})
    );
    assert_eq!(owner.stored().await, before);

    // The same name is another session, and its event comes after any that leaked.
    owner.go_on([plan(&["Secret too"]).and_work()]).await;
    assert_eq!(
        as_owner(&other, "PUT", "/sessions/job/todo.md").body("- [ ] Mine").send().await.status,
        201
    );
    feed.until("Mine").await;
    assert!(!feed.so_far.text().contains("Secret") && !feed.so_far.text().contains(&owner.session));
    assert_eq!(owner.stored_plan().await, ["Secret too"]);
    rig.proxy.admin("GET", "/sessions/job").send().await.assert_error(400, "plantail_bad_name");
}

#[tokio::test]
async fn without_a_credential_or_with_one_tenant_it_needs_the_admin_token() {
    let rig = Rig::start().await;
    http::get(&rig.proxy.url("/plantail/api/sessions"))
        .send()
        .await
        .assert_error(401, "plantail_unauthorized");

    let mut agent = planned(&Rig::configured("tenant = 'single'").await, &["A"]).await;
    on_session(&agent, "GET", "").send().await.assert_error(401, "plantail_unauthorized");
    agent.key = "a-rotated-token".into();
    agent.go_on([work()]).await;
    agent.assert_ends_with(&["A"]);
    assert_eq!(agent.stored_plan().await, ["A"]);
}

#[tokio::test]
async fn a_deleted_session_stays_deleted_even_with_a_turn_under_way() {
    let (mut agent, gate) = (planned(&Rig::start().await, &["A"]).await, Gate::default());
    agent.push_results("ok");
    let live = agent.begin([plan(&["B"]).and_work().held_after(1, &gate)]).await.open().await;
    assert_eq!(on_session(&agent, "DELETE", "").send().await.status, 204);
    gate.release();
    agent.finish(live).await;
    on_session(&agent, "GET", "").send().await.assert_error(404, "plantail_not_found");
    agent.go_on([work()]).await;
    agent.assert_ends_with(&[]);
}
