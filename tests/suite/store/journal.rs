//! On SQLite a plain turn is one row of the journal. Until that is folded, nobody can tell.

use rusqlite::Connection;

use crate::{gateway::operator::*, support::*};

const DERIVED: [&str; 8] =
    ["sessions", "labels", "leads", "owned", "usage", "spending", "turns", "watermark"];
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

fn database(proxy: &Proxy) -> Connection {
    let database = Connection::open(proxy.data_dir().join("plantail.db")).unwrap();
    database.busy_timeout(PATIENCE).unwrap();
    database
}

fn number(proxy: &Proxy, query: &str) -> i64 {
    database(proxy).query_row(query, [], |row| row.get(0)).unwrap()
}

fn unfolded(proxy: &Proxy) -> i64 {
    number(proxy, "SELECT count(*) FROM journal WHERE arrival > (SELECT arrival FROM watermark)")
}

fn derived_rows(proxy: &Proxy) -> String {
    let database = database(proxy);
    let rows_of = |table| {
        let mut all = database.prepare(&format!("SELECT * FROM {table}")).unwrap();
        let rows = all.query_map([], |row| Ok(format!("{row:?}\n"))).unwrap();
        rows.map(Result::unwrap).collect::<String>()
    };
    DERIVED.map(rows_of).concat()
}

/// Each of its turns costs 110 tokens. One is folded, and three are not.
async fn agent_with_unfolded_turns(key_options: &[&str]) -> (Agent, Operator) {
    clear_of_midnight().await;
    let (rig, operator) = gateway("").await;
    let key = operator.add_key(&[&["alice"], key_options].concat()).await;
    let mut agent = keyed(rig.agent(Api::Responses, true), &key);
    agent.say("Go", [plan(&["a"]).and_work().usage(100, 10)]).await;
    rig.proxy.fold().await;
    let before = derived_rows(&rig.proxy);
    for turn in 0..3 {
        agent.go_on([work_on(turn).usage(100, 10)]).await;
    }
    assert_eq!((unfolded(&rig.proxy), derived_rows(&rig.proxy)), (3, before));
    (agent, operator)
}

async fn assert_has_turns(agent: &Agent, operator: &Operator, turns: u64) {
    assert_eq!(operator.usage("alice").await, [turns, turns, 100 * turns, 10 * turns]);
    assert_eq!(agent.stored().await["usage"]["turns"], turns);
    let listed = agent.rig.proxy.admin("GET", &format!("/sessions/{}/turns", agent.session));
    assert_eq!(elements(&listed.send().await.ok()["turns"]).len() as u64, turns);
    let usage = agent.http("GET", "/plantail/api/usage").send().await.ok();
    assert_eq!(usage["total"]["prompt_tokens"], 100 * turns);
}

#[tokio::test]
async fn another_process_and_a_restart_see_every_turn() {
    for is_restart in [true, false] {
        let (mut agent, operator) = agent_with_unfolded_turns(&[]).await;
        let first = agent.rig.proxy.clone();
        match is_restart {
            true => first.restart().await,
            false => agent.rig.proxy = first.replica().await,
        }
        for turn in 3..7 {
            agent.go_on([work_on(turn).usage(100, 10)]).await;
            agent.assert_ends_with(&["a"]);
            if turn == 4 {
                agent.rig.proxy = first.clone();
            }
        }
        agent.assert_append_only();
        assert_has_turns(&agent, &operator, 8).await;
    }
}

#[tokio::test]
async fn a_quota_counts_them() {
    let (agent, _) = agent_with_unfolded_turns(&["--tokens-per-day", "440"]).await;
    refused(&agent, 429, "plantail_token_limit").await;
    assert_eq!(unfolded(&agent.rig.proxy), 3);
}

#[tokio::test]
async fn a_deletion_takes_them_and_leaves_their_charge() {
    let (mut agent, operator) = agent_with_unfolded_turns(&[]).await;
    let data_dir = agent.rig.proxy.data_dir();
    let has_compressed_record = || {
        let files =
            ["plantail.db", "plantail.db-wal"].map(|file| std::fs::read(data_dir.join(file)));
        files.iter().flatten().any(|bytes| memchr::memmem::find(bytes, ZSTD_MAGIC).is_some())
    };
    assert!(has_compressed_record());
    operator.ok(&["rm", &agent.session]).await;
    assert!(!has_compressed_record());
    let left = "SELECT (SELECT count(*) FROM journal) + (SELECT count(*) FROM leads)";
    assert_eq!(number(&agent.rig.proxy, left), 0);
    agent.go_on([work().usage(100, 10)]).await;
    agent.assert_ends_with(&[]);
    assert_eq!(operator.usage("alice").await, [5, 5, 500, 50]);
}

#[tokio::test]
async fn a_fold_that_fails_at_any_row_is_made_again_whole() {
    let (agent, operator) = agent_with_unfolded_turns(&[]).await;
    let proxy = &agent.rig.proxy;
    let (database, before) = (database(proxy), derived_rows(proxy));
    database
        .execute_batch("CREATE TABLE fuse (rows INTEGER); INSERT INTO fuse VALUES (0)")
        .unwrap();
    for (table, change) in DERIVED.iter().flat_map(|table| [(table, "INSERT"), (table, "UPDATE")]) {
        let burn = format!(
            "CREATE TRIGGER {table}_{change} AFTER {change} ON {table} BEGIN
                 SELECT raise(ABORT, 'blown') FROM fuse WHERE rows = 0; UPDATE fuse SET rows = rows - 1; END"
        );
        database.execute_batch(&burn).unwrap();
    }
    let mut rows = 0;
    while proxy.admin("GET", "/usage").send().await.status == 503 {
        assert_eq!((unfolded(proxy), derived_rows(proxy)), (3, before.clone()), "row {rows}");
        rows += 1;
        database.execute("UPDATE fuse SET rows = ?1", [rows]).unwrap();
        assert!(rows < 100);
    }
    assert!(rows > DERIVED.len() as i64, "a fold changes every one of those tables");
    database.execute_batch("DELETE FROM fuse").unwrap();
    assert_has_turns(&agent, &operator, 4).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_hides_no_turn() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let (agent, operator) = agent_with_unfolded_turns(&[]).await;
    let (proxy, usual) = (&agent.rig.proxy, getrlimit(Resource::Fsize));
    let pid = Pid::from_raw(proxy.pid().try_into().unwrap());
    prlimit(pid, Resource::Fsize, Rlimit { current: Some(0), ..usual }).unwrap();
    assert_eq!(agent.stored().await["usage"]["turns"], 4);
    assert_eq!(unfolded(proxy), 3);
    prlimit(pid, Resource::Fsize, usual).unwrap();
    assert_has_turns(&agent, &operator, 4).await;
}

#[tokio::test]
async fn only_turns_since_its_progress_stall_a_plan() {
    let rig = Rig::configured("[stalled]\nafter_turns = 3").await;
    for (later_turns, status) in [(2, "active"), (3, "stalled")] {
        let mut agent = rig.agent(Api::Chat, true);
        agent.say("Go", [plan(&["a", "b"]).and_work()]).await;
        for turn in 0..5 + later_turns {
            let reply = if turn == 4 { plan(&["☑ a", "b"]).and_work() } else { work_on(turn) };
            agent.go_on([reply]).await;
        }
        assert_eq!(agent.stored().await["status"], status);
    }
}

/// The newer session is remembered, and the older is only in the tables.
#[tokio::test]
async fn an_id_that_a_folded_session_has_too_leads_to_neither() {
    let rig = Rig::start().await;
    let reply = |item| [plan(&[item]), work().call_id("call_Zk3vQ8mXw1LpT7bN4cYh9RdE")];
    let mut older = rig.agent(Api::Chat, true);
    older.say("Same", reply("Older")).await;
    rig.proxy.restart().await;
    older.afresh(Api::Chat).say("Same", reply("Newer")).await;
    older.go_on([work()]).await;
    older.assert_ends_with(&[]);
}

#[tokio::test]
async fn it_is_folded_unasked_before_it_grows_long() {
    const TURNS: usize = 4200;
    let rig = Rig::scripted(|_| Reply::text("Hello")).await;
    rig.upstream.set_logging(false);
    let lanes = (0..4).map(async |_| {
        let mut agent = rig.agent(Api::Chat, false).named("job");
        agent.push_user("Go");
        for _ in 0..TURNS / 4 {
            agent.http("POST", agent.api.path()).json(agent.request()).send().await.ok();
        }
    });
    futures_util::future::join_all(lanes).await;
    assert!((1..TURNS as i64 / 2).contains(&unfolded(&rig.proxy)));
    assert_eq!(rig.proxy.admin("GET", "/usage").send().await.ok()["total"]["turns"], TURNS);
}
