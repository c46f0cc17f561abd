//! `plantail check`.

use super::operator::*;
use crate::support::*;

#[tokio::test]
async fn it_tries_the_store_and_each_upstream() {
    let (keyed, open) = (
        Upstream::replying(Vec::new()).await.unwrap(),
        Upstream::replying(Vec::new()).await.unwrap(),
    );
    let operator = Operator::new(&format!("upstream = {:?}\n{}", open.url(), shared(&keyed)));
    let report = operator.ok(&["check"]).await;
    assert_eq!(report.lines().filter(|line| line.starts_with("ok")).count(), 4, "{report}");
    assert_eq!(keyed.seen()[0].path, "/v1/models");
    assert_eq!(keyed.seen()[0].header("authorization"), Some(&*format!("Bearer {STORED_KEY}")));

    // Where callers bring their own keys, a 401 is the right answer.
    open.preempt(failure(401, "No key"));
    operator.ok(&["check"]).await;
    for (upstream, fault, reason) in [
        (&keyed, failure(401, STORED_KEY), "it refuses the stored key"),
        (&open, failure(503, "Down"), "it answers 503"),
    ] {
        upstream.preempt(fault);
        let ran = operator.run(&["check"]).await;
        let failed: Vec<_> = ran.stdout.lines().filter(|line| line.starts_with("FAIL")).collect();
        assert!(!ran.worked && !ran.stdout.contains(STORED_KEY), "{ran:?}");
        assert!(
            matches!(failed[..], [line] if line.contains(&upstream.url()) && line.contains(reason)),
            "{ran:?}"
        );
    }

    std::fs::write(operator.data_dir.join("plantail.db"), "Not a database. ".repeat(100)).unwrap();
    ["plantail.db-wal", "plantail.db-shm"]
        .iter()
        .for_each(|file| _ = std::fs::remove_file(operator.data_dir.join(file)));
    let ran = operator.run(&["check"]).await;
    assert!(!ran.worked && ran.stdout.contains("FAIL  store: cannot open the store"), "{ran:?}");
}

#[tokio::test]
async fn it_refuses_what_serve_would() {
    let upstream = Upstream::replying(Vec::new()).await.unwrap();
    let ran = Operator::new(&format!("listen = \"0.0.0.0:0\"\n{}", shared(&upstream)))
        .run(&["check"])
        .await;
    assert!(!ran.worked && ran.stdout.contains("plantail keys add"), "{ran:?}");
    Operator::new(&format!("{}model = []", shared(&upstream)))
        .run(&["check"])
        .await
        .assert_refused("line 4");
}

#[tokio::test]
async fn offline_it_shows_the_resolved_upstreams_and_opens_nothing() {
    let operator = Operator::new("");
    let resolved = operator.ok(&["check", "--offline"]).await;
    assert!(
        resolved.contains("# upstream: https://api.openai.com/v1 (chat, responses)\n"),
        "{resolved}"
    );
    assert!(
        resolved.contains("# upstream: https://api.anthropic.com/v1 (messages)\n"),
        "{resolved}"
    );
    assert!(!operator.data_dir.exists());
}

#[tokio::test]
async fn as_a_health_check_it_asks_the_running_proxy() {
    let (rig, operator) = gateway("").await;
    operator.add_key(&["alice"]).await;
    let everywhere = format!("0.0.0.0:{}", rig.proxy.address().port());
    operator.ok(&["check", "--ready", "--listen", &everywhere]).await;

    rig.upstream.preempt(failure(503, "Not ready"));
    let unready = rig.upstream.address().to_string();
    operator
        .run(&["check", "--ready", "--listen", &unready])
        .await
        .assert_refused("is not ready (503");

    // Bound, so that the port is nobody else's, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = closed.local_addr().unwrap().to_string();
    operator
        .run(&["check", "--ready", "--listen", &closed])
        .await
        .assert_refused("nothing answers");
}
