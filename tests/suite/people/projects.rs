//! The commands, with two projects side by side, on the store and against a gateway.

use super::laptop::*;
use crate::{gateway::operator::gateway, support::*};

async fn two_projects() -> Laptop {
    let laptop = Laptop::new().await;
    laptop.write("billing/.git/HEAD", "");
    laptop.plan_in("billing/src", &[], &["☑ Use Decimal", "▶ Export invoices"]).await;
    laptop.plan_in("website", &[], &["▶ Pick colours"]).await;
    laptop
}

#[tokio::test]
async fn a_command_means_this_projects_plan_and_never_another_projects() {
    let mut laptop = two_projects().await;
    laptop.variables.push(("EDITOR", "sed -i.old s/invoices/refunds/".into()));
    for (command, text) in
        [("show", "Export invoices"), ("log", "Use Decimal"), ("edit", "Export refunds")]
    {
        let own = laptop.ok("billing/docs", &[command]).await;
        assert!(own.stdout.contains(text) && own.stderr.is_empty(), "{own:?}");
    }
    for command in ["show", "log"] {
        let elsewhere = laptop.start("notes", &[command]).end("").await;
        assert_eq!((elsewhere.status, &*elsewhere.stdout), (Some(1), ""));
        assert_has(&elsewhere.stderr, &["notes has no plan"]);
    }

    laptop.start("notes", &["edit", "loose", "--file", "-"]).end("- [ ] Loose refunds").await;
    laptop.ok("notes", &["rename", "loose", "--project", ""]).await;
    laptop.plan_in("website", &[], &["Later refunds"]).await;
    let of_none = laptop.ok("notes", &["show"]).await;
    assert_has(&of_none.stdout, &["Loose refunds"]);
    assert_has(&of_none.stderr, &["notes has no plan", "of no project"]);

    laptop.variables.push(("EDITOR", r#"sh -c 'echo "- [ ] Mine" >> $0'"#.into()));
    let edited = laptop.ok("notes", &["edit"]).await;
    laptop.write("diary/todo.md", "- [ ] Mine");
    for started in [edited, laptop.ok("diary", &["edit", "--file", "todo.md"]).await] {
        assert_has(&started.stderr, &["this starts one"]);
        assert_has(&started.stdout, &["revision 1,", "\n☐ Mine\n(0/1"]);
    }
    assert_has(&laptop.ok("notes", &["show", "loose"]).await.stdout, &["revision 1,"]);
}

#[tokio::test]
async fn the_list_tells_projects_apart_and_is_searched() {
    let laptop = two_projects().await;
    let mut chat = laptop.start_agent("chat", &[]);
    converse(&chat.line().await, &laptop.upstream, work()).await;
    chat.end("0\n").await;

    let rows = async |flags: &[&str]| -> Vec<String> {
        let listed = laptop.ok("website", &[&["sessions"], flags].concat()).await.stdout;
        listed.lines().skip(1).map(str::to_owned).collect()
    };
    let all = rows(&[]).await;
    assert_eq!([all.len(), rows(&["--all"]).await.len()], [2, 3]);
    assert_has(&all[0], &["website", "Pick colours", "active"]);
    assert_has(&all[1], &["billing", "Use Decimal", "1/2"]);
    assert_has(&rows(&["BILLING", "export"]).await.concat(), &["Use Decimal"]);
    for (flags, count) in
        [(["--project", "."], 1), (["--project", "billing"], 1), (["--status", "finished"], 0)]
    {
        assert_eq!(rows(&flags).await.len(), count, "{flags:?}");
    }

    let short_id = all[1].split(' ').next().unwrap();
    laptop.ok("website", &["rename", short_id, "money", "--title", "Exact sums"]).await;
    assert_has(
        &laptop.ok("website", &["show", "money"]).await.stdout,
        &["Exact sums", "Export invoices"],
    );
}

#[tokio::test]
async fn watch_waits_for_a_first_plan_and_follows_to_a_newer_one() {
    let laptop = Laptop::new().await;
    let mut watcher = laptop.start("billing", &["show", "--watch", "--json"]);
    assert_has(&watcher.first_remark().await, &["waiting for a plan"]);
    for item in ["First", "Second"] {
        laptop.plan_in("billing", &[], &[item]).await;
        assert_has(&watcher.line().await, &[item]);
        laptop.plan_in("website", &[], &["Elsewhere"]).await;
    }
}

#[tokio::test]
async fn a_file_replaces_a_plan_but_never_that_of_another_project() {
    let laptop = two_projects().await;
    let refused = laptop.start("billing", &["edit", "--file", "-"]).end("- [ ] Other work").await;
    assert_eq!(refused.status, Some(1));
    assert_has(&refused.stderr, &["open items that a model wrote"]);
    let session = refused.stderr.split(' ').find(|word| word.starts_with("pt_")).unwrap();
    laptop.start("billing", &["edit", session, "--file", "-"]).end("- [ ] Mine").await;

    let edited = laptop
        .start("billing", &["edit", "--file", "-"])
        .end("- [cancelled] Round\n- [ ] Ship")
        .await;
    assert_has(&edited.stdout, &["☒ Round\n☐ Ship"]);
    for (text, fault) in
        [("", "the file is empty"), ("Only prose", "checklist"), ("- [-] A", "[/] or [cancelled]")]
    {
        assert_has(
            &laptop.start("billing", &["edit", "--file", "-"]).end(text).await.stderr,
            &[fault],
        );
    }

    laptop.write("notes/todo.md", "- [ ] Sort them");
    assert_has(
        &laptop.ok("notes", &["edit", "--file", "todo.md"]).await.stderr,
        &["this starts one"],
    );
    for (folder, item) in [("notes", "Sort them"), ("billing", "Ship"), ("website", "Pick colours")]
    {
        assert_has(&laptop.ok(folder, &["show"]).await.stdout, &[item]);
    }
    let mut run = laptop.start_agent("notes", &["--continue"]);
    assert_eq!(converse(&run.line().await, &laptop.upstream, work()).await, ["Sort them"]);
}

#[tokio::test]
async fn a_file_is_not_put_over_one_of_several_unfinished_plans() {
    let laptop = two_projects().await;
    laptop.plan_in("website", &[], &["Fix links"]).await;
    let refused = laptop.start("website", &["edit", "--file", "-"]).end("- [ ] New").await;
    assert_eq!(refused.status, Some(1));
    assert_has(&refused.stderr, &["several unfinished plans", "Fix links", "Pick colours"]);
    assert!(!laptop.ok("website", &["sessions"]).await.stdout.contains("New"));
}

#[tokio::test]
async fn they_work_against_a_gateway_with_the_users_own_key() {
    let (rig, operator) = gateway("").await;
    let (mut alice, mut bob) = (Laptop::new().await, Laptop::new().await);
    alice.variables.push(("PLANTAIL_KEY", operator.add_key(&["alice"]).await));
    bob.variables.push(("ANTHROPIC_API_KEY", operator.add_key(&["bob"]).await));
    for laptop in [&mut alice, &mut bob] {
        laptop.variables.push(("PLANTAIL_SERVER", rig.proxy.url("/v1")));
    }

    let mut run = alice.start_agent("billing", &[]);
    converse(&run.line().await, &rig.upstream, plan(&["A", "B"]).and_work()).await;
    assert!(recitations(&rig.upstream.seen()[0]).is_empty());
    assert_has(&run.end("0\n").await.stderr, &["0 of 2 done", "--continue"]);
    let refused = alice.start("billing", &["edit", "--file", "-"]).end("- [ ] Other work").await;
    let session = refused.stderr.split(' ').find(|word| word.starts_with("pt_")).unwrap();
    alice.start("billing", &["edit", session, "--file", "-"]).end("- [x] A\n- [ ] B").await;
    let mut run = alice.start_agent("billing", &["--continue", "--check"]);
    assert_eq!(converse(&run.line().await, &rig.upstream, work()).await, ["B"]);
    assert_eq!(run.end("0\n").await.status, Some(3));

    assert_has(&alice.ok("billing", &["log"]).await.stdout, &["a person (alice)", "ticked    A"]);
    let listed = alice.ok("billing", &["sessions"]).await.stdout;
    let id = &listed.lines().nth(1).unwrap()[..11];
    assert_has(
        &bob.start("billing", &["rm", id]).end("").await.stderr,
        &["no session has this id"],
    );
    assert_has(&alice.ok("billing", &["restore", id, "2"]).await.stdout, &["☐ A"]);
    alice.ok("billing", &["rm", id]).await;
    assert!(!bob.home.path().join(".local").exists(), "a store was opened");

    operator.ok(&["keys", "revoke", "bob"]).await;
    assert_has(&bob.start("billing", &["sessions"]).end("").await.stderr, &["unknown or revoked"]);
}

#[tokio::test]
async fn run_in_front_of_a_gateway_passes_its_key_on() {
    let ((rig, operator), mut laptop) = (gateway("").await, Laptop::new().await);
    laptop.variables.push(("PLANTAIL_UPSTREAM", rig.proxy.url("/v1")));
    laptop.variables.push(("OPENAI_API_KEY", operator.add_key(&["alice"]).await));
    let mut run = laptop.start_agent("billing", &[]);
    converse(&run.line().await, &rig.upstream, plan(&["A"]).and_work()).await;
    assert_has(&run.end("0\n").await.stderr, &["0 of 1 done"]);
    let there = rig.proxy.admin("GET", "/sessions?project=billing").send().await.ok();
    assert_eq!([&there["sessions"][0]["owner"], &there["sessions"][0]["title"]], ["alice", "A"]);
}
