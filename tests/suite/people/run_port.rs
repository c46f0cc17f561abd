//! Which plans the port of a `plantail run` leads to.

use super::laptop::*;
use crate::support::*;

/// The port's address, as `--listen` would give it, from what the run's agent tells.
fn origin_in(line: &str) -> String {
    line.split('/').take(3).collect::<Vec<_>>().join("/")
}

async fn id_of(laptop: &Laptop, name: &str) -> String {
    let shown: Value =
        serde_json::from_str(&laptop.ok("", &["show", name, "--json"]).await.stdout).unwrap();
    string(&shown["id"]).to_owned()
}

/// `billing` has a plan that an agent wrote and one that waits for an agent, and `website` has one.
async fn two_projects() -> Laptop {
    let laptop = Laptop::new().await;
    laptop.plan_in("billing", &["--session", "invoices"], &["Secret sums"]).await;
    laptop.start("billing", &["edit", "refunds", "--file", "-"]).end("- [ ] Secret refunds").await;
    laptop.start("website", &["edit", "colours", "--file", "-"]).end("- [ ] Pick colours").await;
    laptop
}

#[tokio::test]
async fn a_request_that_names_no_session_belongs_to_the_runs_on_every_api() {
    let laptop = Laptop::new().await;
    laptop.write("billing/todo.md", "- [ ] Export");
    for flags in [&["--plan", "todo.md"][..], &["--continue"]] {
        let mut run = laptop.start_agent("billing", &[flags, &["--check"]].concat());
        let origin = origin_in(&run.line().await);
        for api in APIS {
            laptop.upstream.push(work());
            let mut body = api.request("Be brief.", &[api.user("Go")]);
            (body["stream"], body["tools"]) = (false.into(), json!([api.tool("shell")]));
            let path = api.path_for("scripted", false);
            let request =
                http::post(&format!("{origin}{path}")).header("x-session-id", "the client's own");
            request.json(body).send().await.ok();
            assert_eq!(open_items(&laptop.upstream.seen().pop().unwrap()), ["Export"], "{api:?}");
        }
        if flags == ["--continue"] {
            converse(&format!("{origin}/v1 key"), &laptop.upstream, plan(&["☑ Export"]).and_work())
                .await;
        }
        assert_eq!(run.end("0\n").await.status, Some(if flags == ["--continue"] { 0 } else { 3 }));
    }
}

#[tokio::test]
async fn no_name_or_id_leads_a_turn_to_another_projects_plan() {
    let laptop = two_projects().await;
    let (id, before) = (
        id_of(&laptop, "invoices").await,
        laptop.ok("billing", &["sessions", "--json", "--project=."]).await,
    );
    let mut run = laptop.start_agent("website", &[]);
    let origin = origin_in(&run.line().await);
    let upstream = &laptop.upstream;
    for name in ["invoices", "refunds", &id, &id[..9]] {
        let named = format!("{origin}/s/{name}/v1 key");
        assert!(converse(&named, upstream, plan(&["Mine"]).and_work()).await.is_empty());
        for header in ["x-plantail-session", "x-session-id"] {
            let recited =
                converse_with(&[(header, name)], &format!("{origin}/v1 key"), upstream, [work()])
                    .await;
            assert_eq!(recited, ["Mine"], "the name keeps a plan of this project");
        }
    }
    assert_eq!(
        converse(&format!("{origin}/s/colours/v1 key"), upstream, work()).await,
        ["Pick colours"]
    );

    let (own, labelled) = (format!("{origin}/s/own/v1 key"), [("x-plantail-project", "elsewhere")]);
    converse_with(&labelled, &own, upstream, [plan(&["Own"]).and_work()]).await;
    assert_eq!(converse_with(&labelled, &own, upstream, [work()]).await, ["Own"]);
    run.end("0\n").await;
    assert_eq!(
        laptop.ok("billing", &["sessions", "--json", "--project=."]).await.stdout,
        before.stdout
    );

    let mut asked = laptop.start_agent("website", &["--session", "invoices"]);
    assert_eq!(converse(&asked.line().await, upstream, work()).await, ["Secret sums"]);
}

#[tokio::test]
async fn its_plan_api_has_no_other_projects_plan() {
    let mut laptop = two_projects().await;
    laptop.variables.push(("PLANTAIL_ADMIN_TOKEN", "an-admin-token-of-some-length".into()));
    let id = id_of(&laptop, "invoices").await;
    let mut run = laptop.start_agent("website", &[]);
    let origin = origin_in(&run.line().await);
    let admin = |method, path: &str| {
        http::request(method, &format!("{origin}/plantail/api{path}"))
            .bearer("an-admin-token-of-some-length")
    };

    for name in ["invoices", "refunds", &id] {
        for (method, rest) in [
            ("GET", ""),
            ("GET", "/revisions"),
            ("GET", "/events"),
            ("PUT", "/todo.md"),
            ("DELETE", ""),
        ] {
            let response =
                admin(method, &format!("/sessions/{name}{rest}")).body("- [ ] A").send().await;
            assert_eq!(response.status, 404, "{method} {name}{rest}");
        }
    }
    assert_eq!(
        admin("PUT", "/sessions/links/todo.md").body("- [ ] Fix links").send().await.status,
        201
    );
    for (query, names) in
        [("", &["links", "colours"][..]), ("?q=secret&limit=1", &[]), ("?project=billing", &[])]
    {
        let listed = admin("GET", &format!("/sessions{query}")).send().await.ok();
        let found: Vec<_> =
            elements(&listed["sessions"]).iter().map(|session| string(&session["name"])).collect();
        assert_eq!((&found[..], &listed["next"]), (names, &Value::Null));
    }

    let mut events = admin("GET", "/events").open().await;
    laptop.start("billing", &["edit", "invoices", "--file", "-"]).end("- [ ] Secret change").await;
    laptop.start("website", &["edit", "colours", "--file", "-"]).end("- [ ] Pick fonts").await;
    events.until("Pick fonts").await;
    assert!(!events.so_far.text().contains("Secret"));
}

#[tokio::test]
async fn a_request_without_tools_gets_the_plan_unless_it_is_beside_the_runs_agent() {
    let laptop = Laptop::new().await;
    laptop.write("billing/todo.md", "- [ ] Export");
    let gets_plan = async |line: &str, system: &str, more: Value| {
        let mut body = Api::Chat.request(system, &[Api::Chat.user("Go")]);
        body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        laptop.upstream.push(Reply::text("Yes"));
        http::post(&format!("{}/v1/chat/completions", origin_in(line)))
            .json(body)
            .send()
            .await
            .ok();
        open_items(&laptop.upstream.seen().pop().unwrap()) == ["Export"]
    };
    let tools = json!([Api::Chat.tool("shell")]);
    let forced =
        json!({"tools": tools, "tool_choice": {"type": "function", "function": {"name": "shell"}}});

    let mut run = laptop.start_agent("billing", &["--plan", "todo.md"]);
    let line = run.line().await;
    gets_plan(&line, "You pick a route.", forced).await;
    assert!(gets_plan(&line, "You answer in code.", json!({})).await);
    assert!(gets_plan(&line, "You are an agent.", json!({"tools": tools})).await);
    assert!(!gets_plan(&line, "You judge commands.", json!({})).await);
    run.end("0\n").await;

    let mut run = laptop.start_agent("billing", &["--continue"]);
    let line = run.line().await;
    assert!(
        !gets_plan(
            &line,
            "You judge commands.",
            json!({"response_format": {"type": "json_object"}})
        )
        .await
    );
    assert!(gets_plan(&line, "You answer in code.", json!({})).await);
    run.end("0\n").await;
}
