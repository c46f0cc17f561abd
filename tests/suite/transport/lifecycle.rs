//! Logs, health, reloading and shutting down.

use std::process::Stdio;

use rustix::process::Signal;

use super::kit::*;
use crate::support::*;

/// A stream that has begun, and that waits at `gate` before it writes a plan.
async fn held_turn(agent: &mut Agent, gate: &Gate) -> http::Live {
    agent.push_user("Go");
    agent
        .begin([Reply::text("One").and_plan(&["a"]).held_after(1, gate), Reply::text("Two")])
        .await
        .open()
        .await
}

#[tokio::test]
async fn the_log_has_a_line_a_turn_and_nothing_that_was_said() {
    for format in ["text", "json"] {
        let upstream = std::sync::Arc::new(Upstream::replying(Vec::new()).await.unwrap());
        let launch = Launch::new(&format!("{}?key=SECRET", upstream.url()))
            .variable("PLANTAIL_LOG", "debug");
        let rig =
            Rig { proxy: launch.variable("PLANTAIL_LOG_FORMAT", format).start().await, upstream };
        let mut sessions = Vec::new();
        for agent in rig.agents() {
            let mut agent =
                agent.with_header("x-request-id", "req-7").with_header("cookie", "SECRET");
            (agent.key, agent.system) = (format!("SECRET-{}", agent.key), "SECRET system".into());
            agent.say("SECRET task", [plan(&["SECRET item"]), Reply::text("SECRET reply")]).await;
            agent.push_user("SECRET again");
            agent.attempt([failure(401, "SECRET is no key")]).await;
            agent.http("POST", agent.api.path()).body("{\"SECRET\": SECRET").send().await;
            agent.http("GET", "/v1/models?key=SECRET").send().await.ok();
            sessions.push(agent.session.clone());
        }
        let log = rig.proxy.whole_log().await;
        let printed = rig.proxy.stdout() + &log;
        assert!(
            !printed.contains("SECRET") && !printed.contains(&rig.proxy.admin_token()),
            "{printed}"
        );
        for session in sessions {
            let lines: Vec<_> = log
                .lines()
                .filter(|line| line.contains("INFO") && line.contains(&session))
                .collect();
            assert!(lines.len() == 2 && lines.iter().all(|line| line.contains("req-7")), "{log}");
            assert_has(lines[1], "upstream_error");
        }
        assert!(
            format == "text" || log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()),
            "{log}"
        );
    }
}

#[tokio::test]
async fn it_says_where_it_listens_and_answers_health_checks() {
    let rig = Rig::start().await;
    assert_has(&rig.proxy.stdout(), &format!("OPENAI_BASE_URL={}\n", rig.proxy.url("/v1")));
    for path in ["/healthz", "/readyz"] {
        assert_eq!(status(&rig.proxy, path).await, 200);
        assert_eq!(http::request("HEAD", &rig.proxy.url(path)).send().await.status, 200);
    }
    for (path, allowed) in
        [("/healthz", "GET, HEAD"), ("/plantail/api/sessions/any/todo.md", "GET, HEAD, PUT")]
    {
        let reply = http::post(&rig.proxy.url(path)).bearer("any").send().await;
        reply.assert_error(405, "plantail_method_not_allowed");
        assert_eq!(reply.header("allow"), Some(allowed));
    }
    let socket = http::get(&rig.proxy.url("/v1/responses"))
        .header("connection", "upgrade")
        .header("upgrade", "websocket");
    let reply = socket.send().await;
    assert_eq!((reply.status, reply.header("upgrade")), (426, Some("HTTP/1.1")));
    let reply = http::post(&rig.proxy.url("/nothing/here")).send().await;
    assert_has(&reply.assert_error(404, "plantail_not_found"), "/plantail/");

    let second = Launch::new(&rig.upstream.url()).listen(&rig.proxy.address().to_string());
    assert_has(&second.refusal().await, "--listen");
}

#[tokio::test]
async fn sighup_reloads_and_a_turn_under_way_keeps_its_settings() {
    let (old, new) = (
        Upstream::replying(Vec::new()).await.unwrap(),
        Upstream::start(|_| Reply::text("new")).await.unwrap(),
    );
    let launch =
        Launch::new("unused").without_upstream().config(&format!("upstream = '{}'", old.url()));
    let (rig, gate) = (Rig { proxy: launch.start().await, upstream: old.into() }, Gate::new());
    let mut agent = rig.agent(Api::Chat, true);
    let live = held_turn(&mut agent, &gate).await;

    let toml = format!("upstream = '{}'\n", new.url());
    reload(&rig.proxy, &toml, "reloaded the configuration").await;
    gate.release();
    assert_eq!(agent.finish(live).await.text, "One\n\nTwo");
    assert_eq!(agent.say("More", []).await.text, "new");
    assert_eq!(open_items(&new.seen()[0]), ["a"]);

    let back = format!("upstream = '{}'\n", rig.upstream.url());
    for (bad, cause) in [
        ("[limits]\nitem = 1", "line 3"),
        ("[recitation]\nbudget = 1", "budget"),
        ("ca_file = 'gone.pem'", "gone.pem"),
    ] {
        reload(&rig.proxy, &format!("{back}{bad}"), "kept the old configuration").await;
        assert_has(&rig.proxy.whole_log().await, cause);
        assert_eq!(agent.say("More", []).await.text, "new");
    }
    reload(&rig.proxy, &(toml + "[store]\ntimeout = '1m'"), "need a restart").await;
}

#[tokio::test]
async fn sigterm_stops_listening_finishes_the_streams_and_exits_0() {
    let (rig, gate) = (Rig::configured("[limits]\nheader_time = '10m'").await, Gate::new());
    let (proxy, mut agent) = (&rig.proxy, rig.agent(Api::Messages, true));
    // None of these may hold the shutdown up.
    let _silent = Wire::to(proxy.address(), "").await;
    let mut idle =
        Wire::to(proxy.address(), "GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n").await;
    idle.reply().await;
    let _watcher = proxy.admin("GET", "/events").open().await;
    let mut link = Link::over(Wire::to(proxy.address(), "").await.socket).await;
    rig.upstream.push(stream(["one", "two"]).held_after(1, &gate));
    let relayed = link.send(&proxy.url("/v1/feed"), "").await;
    let live = held_turn(&mut agent, &gate).await;

    proxy.signal(Signal::TERM);
    let is_refused = async || {
        http::get(&proxy.url("/healthz")).try_open().await.err().filter(|error| error.is_connect())
    };
    eventually("the listener to close", is_refused).await;

    gate.release();
    assert_eq!(agent.finish(live).await.text, "One\n\nTwo");
    assert_eq!(read_all(relayed).await.unwrap(), "onetwo");
    assert_eq!(proxy.exited().await.code(), Some(0));
    proxy.restart().await;
    assert_eq!(agent.stored_plan().await, ["a"]);
}

#[tokio::test]
async fn while_it_drains_it_is_not_ready_and_serves_as_before() {
    let rig = scripted("[limits]\ndrain_time = '10m'", |_| Reply::text("Yes")).await;
    let proxy = &rig.proxy;
    proxy.signal(Signal::TERM);
    eventually("readiness to fail", async || (status(proxy, "/readyz").await == 503).then_some(()))
        .await;
    assert_eq!(status(proxy, "/healthz").await, 200);
    let reply = turn(proxy, Api::Chat, true).send().await;
    assert_eq!((reply.status, reply.header("connection")), (200, Some("close")));
    proxy.signal(Signal::INT);
    assert_eq!(proxy.exited().await.code(), Some(0));
}

#[tokio::test]
async fn a_log_that_nobody_reads_stops_nothing_and_what_it_loses_is_counted() {
    use tokio::io::{AsyncBufReadExt, BufReader};

    let (upstream, home) =
        (Upstream::start(|_| Reply::text("Yes")).await.unwrap(), tempfile::tempdir().unwrap());
    let mut command = tokio::process::Command::from(Proxy::command(home.path()));
    command
        .args(["serve", "--listen", "127.0.0.1:0", "--upstream", &upstream.url()])
        .kill_on_drop(true);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut greeting = BufReader::new(child.stdout.take().unwrap()).lines();
    let first = patiently("its greeting", greeting.next_line()).await.unwrap().unwrap();
    let origin = first.rsplit(' ').next().unwrap();

    // Each is refused, with a line. There are more than the pipe and the queue hold.
    let mut wire = Wire::to(origin.trim_start_matches("http://").parse().unwrap(), "").await;
    for _ in 0..6000 {
        wire.send("POST /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n").await;
        assert_eq!(wire.reply().await.status, 405);
    }
    http::post(&format!("{origin}/v1/chat/completions"))
        .json(turn_body(Api::Chat, false))
        .send()
        .await
        .ok();
    let metrics = http::get(&format!("{origin}/metrics")).send().await.text();
    let dropped =
        metrics.lines().find_map(|line| line.strip_prefix("plantail_dropped_log_lines_total "));
    assert!(dropped.unwrap().parse::<u64>().unwrap() > 1000, "{dropped:?}");

    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    while !patiently("the log", log.next_line()).await.unwrap().unwrap().contains("dropped lines") {
    }
}

#[tokio::test]
async fn a_shutdown_is_cut_short_by_its_limit_or_by_an_interrupt() {
    for (toml, interrupts) in [("[limits]\nshutdown_time = '200ms'", false), ("", true)] {
        let (rig, gate) = (Rig::configured(toml).await, Gate::new());
        let live = held_turn(&mut rig.agent(Api::Chat, true), &gate).await;
        rig.proxy.signal(Signal::TERM);
        if interrupts {
            rig.proxy.until_logged("interrupt again").await;
            rig.proxy.signal(Signal::INT);
        }
        assert_eq!(rig.proxy.exited().await.code(), Some(0));
        assert!(live.finish().await.broken);
        if !interrupts {
            rig.proxy.restart().await;
            assert_eq!(rig.proxy.admin("GET", "/usage").send().await.ok()["total"]["rounds"], 1);
        }
    }
}
