//! A web page must not reach a plan.

use super::kit::*;
use crate::support::*;

const ROUTES: [&str; 5] =
    ["/v1/models", "/plantail/", "/plantail/api/sessions", "/metrics", "/healthz"];

fn has_cors(reply: &http::Response) -> bool {
    reply.headers.keys().any(|name| name.as_str().starts_with("access-control-"))
}

#[tokio::test]
async fn a_host_that_is_not_loopback_is_refused_unless_allowed() {
    let rig = Rig::configured("allowed_hosts = ['Dev.test', 'box.test:81']").await;
    for route in ROUTES {
        let ask = |host| {
            http::get(&rig.proxy.url(route))
                .bearer(&rig.proxy.admin_token())
                .header("host", host)
                .send()
        };
        for host in [
            "localhost",
            "LOCALHOST:1",
            "127.0.0.1:8787",
            "[::1]:8787",
            "a.localhost",
            "dev.test:9",
            "box.test:81",
        ] {
            assert_eq!(ask(host).await.status, 200, "{host}{route}");
        }
        for host in [
            "page.test",
            "localhost.page.test",
            "127.0.0.1.page.test:80",
            "notlocalhost",
            "box.test:82",
            "",
        ] {
            assert_has(
                &ask(host).await.assert_error(403, "plantail_forbidden_host"),
                "allowed_hosts",
            );
        }
    }
    let mut link = Link::over(Wire::to(rig.proxy.address(), "").await.socket).await;
    assert_eq!(link.send("http://page.test/healthz", "").await.status(), 403);
}

#[tokio::test]
async fn a_foreign_origin_is_refused_and_gets_no_cors_headers() {
    let rig = Rig::start().await;
    for origin in ["https://page.test", "null", "http://127.0.0.1:1", "http://localhost"] {
        let preflight = http::request("OPTIONS", &rig.proxy.url("/v1/messages"))
            .header("access-control-request-method", "POST");
        let reads = ROUTES.map(|route| http::get(&rig.proxy.url(route)));
        for request in reads.into_iter().chain([preflight, turn(&rig.proxy, Api::Chat, true)]) {
            let reply = request.header("origin", origin).send().await;
            assert_has(&reply.assert_error(403, "plantail_forbidden_origin"), "allowed_origins");
            assert!(!has_cors(&reply));
        }
    }
    assert_eq!(rig.upstream.seen_count(), 0);
    rig.proxy.admin("GET", "/sessions").header("origin", &rig.proxy.url("")).send().await.ok();
}

#[tokio::test]
async fn only_an_allowed_origin_gets_cors_headers_and_never_the_upstreams() {
    let open_to_all = |_: &Seen| Reply::text("hi").header("access-control-allow-origin", "*");
    let (rig, origin) = (
        scripted("allowed_origins = ['https://app.test/']", open_to_all).await,
        "https://app.test",
    );
    assert!(!has_cors(&turn(&rig.proxy, Api::Chat, true).send().await));
    assert!(!has_cors(&turn(&rig.proxy, Api::Chat, true).header("x-plantail", "off").send().await));

    let preflight =
        http::request("OPTIONS", &rig.proxy.url("/v1/messages")).header("origin", origin);
    let preflight = preflight.header("access-control-request-method", "POST");
    let reply = preflight.header("access-control-request-headers", "x-api-key").send().await;
    let allowed = ["origin", "methods", "headers"]
        .map(|what| reply.header(&format!("access-control-allow-{what}")));
    assert_eq!((reply.status, allowed), (200, [origin, "POST", "x-api-key"].map(Some)));

    let reply = turn(&rig.proxy, Api::Chat, true).header("origin", origin).send().await;
    assert_eq!((reply.status, reply.header("access-control-allow-origin")), (200, Some(origin)));
}

#[tokio::test]
async fn the_plan_api_needs_the_admin_token_without_a_credential_or_with_one_tenant() {
    for (toml, key) in [("", ""), ("tenant = 'single'", ""), ("tenant = 'single'", "sk-any")] {
        let rig = Rig::configured(toml).await;
        let mut agent = rig.agent(Api::Chat, false);
        agent.key = key.into();
        agent.say("Go", [plan(&["a"]).and_work()]).await;
        agent
            .http("GET", "/plantail/api/sessions")
            .send()
            .await
            .assert_error(401, "plantail_unauthorized");
        assert_eq!(agent.stored_plan().await, ["a"]);
    }
}
