//! What a large request, a large store or a long session costs, in memory and in work, by the kernel's account.

use std::{fs, path::PathBuf};

use super::kit::*;
use crate::support::*;

const BUFFERED: usize = 64 * MIB;
const LIMITS: &str = "[limits]\nbuffered = '64MiB'";

/// The tokenizer and the store's pages are loaded, so that they do not count as a request's.
async fn warm(toml: &str) -> Rig {
    let rig = scripted(toml, |_| Reply::text("hi")).await;
    rig.agent(Api::Chat, false).say("Go", [plan(&[&"warm up ".repeat(100)]).and_work()]).await;
    rig
}

/// So many bytes of `item`, with commas between.
fn repeated(item: &str, bytes: usize) -> String {
    format!("{item},").repeat(bytes / (item.len() + 1)) + item
}

#[tokio::test]
async fn memory_stays_within_limits_buffered_whatever_the_shape() {
    let arguments = format!("[{}]", repeated("0", 8 * MIB));
    let call = json!({"id": "call_0", "function": {"name": "shell", "arguments": arguments}});
    let in_arguments = format!(
        r#"{{"messages":[{{"role":"assistant","tool_calls":[{call}]}},{{"role":"tool"}}]}}"#
    );
    let turn = ("POST", "/v1/chat/completions");
    let shapes = [
        (turn, in_arguments, 200),
        (turn, format!(r#"{{"messages":[{}]}}"#, repeated("{}", 2 * MIB)), 503),
        (
            turn,
            format!(r#"{{"messages":[{{"role":"user","content":[{}]}}]}}"#, repeated("0", MIB)),
            503,
        ),
        (turn, format!(r#"{{"messages":[],"numbers":[{}]}}"#, repeated("0", 16 * MIB)), 503),
        (
            ("PUT", "/plantail/api/sessions/job"),
            format!(r#"{{"todos":[{}]}}"#, repeated("0", MIB)),
            422,
        ),
        (("PUT", "/plantail/api/sessions/job/todo.md"), "- a\n".repeat(MIB / 2), 503),
    ];
    for ((method, path), body, status) in shapes {
        let (rig, shape) = (warm(LIMITS).await, body[..60].to_owned());
        let census = Census::of(&rig.proxy).await;
        let before = census.peak_memory();
        let reply =
            http::request(method, &rig.proxy.url(path)).bearer("a-key").json(body).send().await;
        assert_eq!(reply.status, status, "{shape}: {:.300}", reply.text());
        let taken = census.peak_memory() - before;
        assert!(taken < BUFFERED, "{shape} took {} MiB", taken / MIB);
    }
}

#[tokio::test]
async fn a_page_of_large_plans_ends_early_and_the_next_has_the_rest() {
    let proxy = Rig::configured("[limits]\nitem_chars = 2000000").await.proxy;
    let put = async |name: usize, letter: &str| {
        let plan = json!({"todos": [{"content": letter.repeat(MIB)}]});
        assert!(
            proxy.admin("PUT", &format!("/sessions/job-{name}")).json(plan).send().await.status
                < 300
        );
    };
    for name in 0..10 {
        put(name, "a").await;
    }

    let first = proxy.admin("GET", "/sessions").send().await.ok();
    let second = proxy
        .admin("GET", &format!("/sessions?cursor={}", string(&first["next"])))
        .send()
        .await
        .ok();
    assert_eq!([&first, &second].map(|page| elements(&page["sessions"]).len()), [8, 2]);
    assert_eq!((&second["sessions"][1]["name"], &second["next"]), (&json!("job-0"), &Value::Null));
}

/// The scheduler's count of work by the process's threads of this name, or by all.
fn work_of(proxy: &Proxy, name: &str) -> u64 {
    let read = |thread: &PathBuf, file| fs::read_to_string(thread.join(file)).unwrap_or_default();
    let threads =
        fs::read_dir(format!("/proc/{}/task", proxy.pid())).unwrap().map(|it| it.unwrap().path());
    let named = threads.filter(|thread| read(thread, "comm").starts_with(name));
    named
        .filter_map(|thread| read(&thread, "schedstat").split(' ').next()?.parse::<u64>().ok())
        .sum()
}

#[tokio::test]
async fn a_large_request_is_worked_on_by_a_thread_that_serves_nothing_else() {
    let rig = warm("").await;
    let (proxy, mut agent) = (&rig.proxy, rig.agent(Api::Chat, false));
    let (all, slow) = (work_of(proxy, ""), work_of(proxy, "slow-lane"));
    agent.say(&"a\n".repeat(3 * MIB / 2), []).await;
    let (all, slow) = (work_of(proxy, "") - all, work_of(proxy, "slow-lane") - slow);
    assert!(slow > all / 4 * 3, "{slow} of {all}");
}

fn bytes_read(proxy: &Proxy) -> usize {
    let counts = fs::read_to_string(format!("/proc/{}/io", proxy.pid())).unwrap();
    counts.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
}

fn open_store(proxy: &Proxy) -> rusqlite::Connection {
    rusqlite::Connection::open(proxy.data_dir().join("plantail.db")).unwrap()
}

/// Sessions with plans, two days idle: too young to expire, and older than one without a plan may be.
const ADD_STRANGERS: &str = "
    WITH RECURSIVE n (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < 30000)
    INSERT INTO sessions (id, tenant, listed, created_at, active_at, revisions)
    SELECT unhex(printf('%032x', n)), 'key:stranger', 1, at, at + n, 1
    FROM n, (SELECT (unixepoch() - 2 * 86400) * 1000000 AS at);
    INSERT INTO labels (session, tenant, active_at, state, progressed_at, item_words)
    SELECT id, tenant, active_at, 1, active_at, 'the words of a plan' FROM sessions WHERE tenant = 'key:stranger';
    INSERT INTO sessions (id, tenant, listed, created_at, active_at) VALUES (zeroblob(16), 'key:stranger', 0, 1, 1);
    PRAGMA wal_checkpoint(TRUNCATE)";

#[tokio::test]
async fn expiry_and_a_tenants_lists_read_what_they_find_and_not_what_the_store_holds() {
    let rig = Rig::start().await;
    let (proxy, mut agent) = (&rig.proxy, rig.agent(Api::Chat, false));
    agent.say("Go", [plan(&["Export the bills"]).and_work()]).await;
    proxy.kill();
    open_store(proxy).execute_batch(ADD_STRANGERS).unwrap();
    let stored = proxy.data_dir().join("plantail.db").metadata().unwrap().len() as usize;

    proxy.restart().await;
    proxy.until_logged("deleted idle sessions").await;
    for query in ["", "?q=bills", "?status=active"] {
        let page = agent.http("GET", &format!("/plantail/api/sessions{query}")).send().await.ok();
        assert_eq!(elements(&page["sessions"]).len(), 1, "{query}");
    }
    let read = bytes_read(proxy);
    assert!(read < stored / 8, "it read {read} bytes, of a store of {stored}");
}

#[tokio::test]
async fn a_window_that_pins_its_first_exchange_loads_no_more_turns_as_it_goes_on() {
    let rig = Rig::start().await;
    let mut agent = rig.agent(Api::Chat, false);
    agent.say("Go", [plan(&["a", "b"]), work()]).await;
    for _ in 0..60 {
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["a", "b"]);
        if agent.history.len() > 9 {
            agent.history.drain(3..5);
        }
    }
    assert_eq!(
        our_results(agent.last_round()).len(),
        1,
        "the first turn's hidden round is still put back"
    );

    let export = crate::gateway::operator::Operator::of(&rig.proxy).ok(&["export"]).await;
    let session = export.lines().find(|line| line.contains(r#""turns":[["#)).unwrap();
    let session: Value = serde_json::from_str(session).unwrap();
    let loaded = |turn: &Value| {
        let lineage = serde_json::from_str::<Value>(string(&turn[4])).unwrap()["lineage"].take();
        let further = lineage["further"].as_array().into_iter().flatten().map(|it| &it["count"]);
        further.chain([&lineage["reach"]]).map(|count| count.as_u64().unwrap()).sum::<u64>()
    };
    let most = elements(&session["rows"]["turns"]).iter().map(loaded).max().unwrap();
    assert!(most < 24, "a turn loaded {most} earlier ones");
}
