//! Text that is not UTF-8 is never stored garbled.

use super::*;

const LATIN_1: &[u8] = b"caf\xE9";

#[tokio::test]
async fn the_plan_api_refuses_it_wherever_it_stands() {
    let agent = planned(&Rig::start().await, &["A"]).await;
    let before = agent.stored().await;
    for request in [
        on_session(&agent, "PUT", "").body(&b"{\"todos\": [{\"content\": \"caf\xE9\"}]}"[..]),
        on_session(&agent, "PATCH", "").body(&b"{\"title\": \"caf\xE9\"}"[..]),
        as_owner(&agent, "PUT", "/sessions/caf%E9/todo.md").body("- [ ] B"),
        as_owner(&agent, "PUT", "/sessions/new/todo.md?tenant=key:caf%E9").body("- [ ] B"),
        as_owner(&agent, "PUT", "/sessions/new/todo.md")
            .header_of_bytes("x-plantail-project", LATIN_1)
            .body("- [ ] B"),
    ] {
        let response = request.send().await;
        assert!(
            response.status == 400 && response.text().contains("not UTF-8"),
            "{}",
            response.text()
        );
    }
    let escaped = on_session(&agent, "PUT", "").body(r#"{"todos": [{"content": "caf\udce9"}]}"#);
    assert_eq!(escaped.send().await.status, 422);
    assert_eq!(as_owner(&agent, "GET", "/sessions").send().await.ok()["sessions"], json!([before]));
}

#[tokio::test]
async fn a_turn_is_refused_for_our_header_and_keeps_its_session_under_the_clients() {
    let rig = Rig::scripted(|_| Reply::text("Hello")).await;
    let turn = async |header, value: &[u8]| {
        let body = json!({"model": "m", "messages": [{"role": "user", "content": "Hi"}], "tools": [Api::Chat.tool("shell")]});
        http::post(&rig.proxy.url("/v1/chat/completions"))
            .header_of_bytes(header, value)
            .json(body)
            .send()
            .await
    };
    assert_eq!(turn("x-plantail-project", LATIN_1).await.status, 400);
    turn("x-session-id", LATIN_1).await.ok();
    turn("x-session-id", b"caf\xE8").await.ok();
    let listed = rig.proxy.admin("GET", "/sessions").send().await.ok();
    let names: Vec<_> =
        elements(&listed["sessions"]).iter().map(|session| &session["name"]).collect();
    assert_eq!(names, [r"caf\xe8", r"caf\xe9"]);
}
