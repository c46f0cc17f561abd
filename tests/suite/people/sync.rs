//! `plantail run --sync`: the file is the plan.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::laptop::*;
use crate::support::*;

const FILE: &str = "billing/tasks.md";
const SYNC: &[&str] = &["--sync", "tasks.md"];

fn path(laptop: &Laptop) -> PathBuf {
    laptop.home.path().join(FILE)
}

fn text(laptop: &Laptop) -> String {
    fs::read_to_string(path(laptop)).unwrap()
}

fn tick(item: &str) -> Reply {
    set(&[(item, "completed")]).and_work()
}

async fn with_file(text: &str) -> Laptop {
    let laptop = Laptop::new().await;
    laptop.write(FILE, text);
    laptop
}

/// A whole run of one turn. Gives the open items that the model was recited.
async fn one_turn(laptop: &Laptop, flags: &[&str], reply: Reply) -> (Vec<String>, Ended) {
    let mut run = laptop.start_agent("billing", &[SYNC, flags].concat());
    let recited = converse(&run.line().await, &laptop.upstream, reply).await;
    (recited, run.end("0\n").await)
}

async fn streamed_turn(laptop: &Laptop, agent: &str, reply: Reply) {
    let (url, key) = agent.split_once(' ').unwrap();
    laptop.upstream.push(reply);
    let mut body = Api::Chat
        .request("Be brief.", &[Api::Chat.user(&format!("Task {}", rand::random::<u64>()))]);
    (body["stream"], body["tools"]) = (true.into(), json!([Api::Chat.tool("shell")]));
    let answer = http::post(&format!("{url}/chat/completions")).bearer(key).json(body).send().await;
    assert_has(&answer.text(), &["[DONE]"]);
}

/// A turn in which `act` is done after the model was asked, and before it gives `reply`.
async fn during_turn(laptop: &Laptop, agent: &str, reply: Reply, act: impl FnOnce()) {
    let gate = Gate::new();
    let meanwhile = async {
        gate.reached().await.unwrap();
        act();
        gate.release();
    };
    tokio::join!(streamed_turn(laptop, agent, reply.held_after(1, &gate)), meanwhile);
}

#[tokio::test]
async fn a_tick_changes_its_box_and_nothing_else_before_the_reply_ends_on_every_api() {
    let mut expected = "\u{feff}# Export\r\n\r\nNever touch *that*.\r\n\r\n".to_owned();
    expected.extend(APIS.map(|api| format!("* [ ] Do {api:?}  \r\n")));
    let laptop = Laptop::new().await;
    laptop.write("billing/specs/real.md", &expected);
    symlink("specs/real.md", path(&laptop)).unwrap();
    fs::set_permissions(path(&laptop), PermissionsExt::from_mode(0o640)).unwrap();

    let mut run = laptop.start_agent("billing", &[SYNC, &["--check"]].concat());
    let origin = run.line().await.split('/').take(3).collect::<Vec<_>>().join("/");
    for api in APIS {
        laptop.upstream.push(tick(&format!("Do {api:?}")));
        let mut body = api.request("Be brief.", &[api.user("Go")]);
        (body["stream"], body["tools"]) = (false.into(), json!([api.tool("shell")]));
        http::post(&format!("{origin}{}", api.path_for("scripted", false)))
            .json(body)
            .send()
            .await
            .ok();
        expected = expected.replacen("[ ]", "[x]", 1);
        assert_eq!(text(&laptop), expected);
    }
    assert_eq!(run.end("0\n").await.status, Some(0));
    assert!(path(&laptop).is_symlink());
    assert_eq!(fs::metadata(path(&laptop)).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(laptop.home.path().join("billing/specs")).unwrap().count(), 1);
}

#[tokio::test]
async fn the_first_write_creates_the_file_and_a_clone_goes_on_from_it() {
    let laptop = Laptop::new().await;
    one_turn(&laptop, &[], work()).await;
    assert!(!path(&laptop).exists());
    let (_, ended) = one_turn(&laptop, &[], plan(&["☑ Read", "Export"]).and_work()).await;
    assert_eq!(text(&laptop), "- [x] Read\n- [ ] Export\n");
    assert_has(&ended.stderr, &["plantail run --sync tasks.md -- sh"]);

    let clone = with_file(&text(&laptop)).await;
    let (recited, ended) = one_turn(&clone, &["--continue", "--check"], work()).await;
    assert_eq!((recited, ended.status), (vec!["Export".to_owned()], Some(3)));
}

#[tokio::test]
async fn a_finding_and_a_rule_reach_the_agent_of_a_clone() {
    let given = "# Export\n\nNever touch the migrations.\n\n## Work\n\n- [ ] A\n- [ ] B\n";
    let laptop = with_file(given).await;
    let todos = json!([{"content": "A", "status": "completed"}]);
    let found = write(json!({"merge": true, "todos": todos, "findings": ["The cursor dies"]}));
    one_turn(&laptop, &[], found.and_work()).await;
    let written = text(&laptop);
    assert!(written.starts_with(&given.replace("[ ] A", "[x] A")), "{written}");

    let clone = with_file(&written).await;
    assert_eq!(one_turn(&clone, &[], work()).await.0.len(), 1);
    let told = recitations(&clone.upstream.seen().pop().unwrap()).concat();
    assert_has(&told, &["Never touch the migrations", "The cursor dies"]);
    assert_eq!(text(&clone), written);
}

#[tokio::test]
async fn each_branch_has_the_plan_of_its_file() {
    let laptop = with_file("- [ ] A\n- [ ] B\n").await;
    one_turn(&laptop, &[], tick("A")).await;

    laptop.write(FILE, "- [ ] A\n- [ ] Other\n");
    let (recited, ended) = one_turn(&laptop, &["--continue"], work()).await;
    assert_eq!(recited, ["A", "Other"]);
    assert_has(&ended.stderr, &["are open again"]);
    assert_eq!(text(&laptop), "- [ ] A\n- [ ] Other\n");

    fs::remove_file(path(&laptop)).unwrap();
    assert!(one_turn(&laptop, &["--continue"], work()).await.0.is_empty());
    assert!(!path(&laptop).exists());
}

#[tokio::test]
async fn a_plan_that_is_continued_moves_into_a_new_file() {
    let laptop = Laptop::new().await;
    laptop.plan_in("billing", &[], &["☑ Read", "Export"]).await;
    assert_eq!(one_turn(&laptop, &["--continue"], work()).await.0, ["Export"]);
    assert_eq!(text(&laptop), "- [x] Read\n- [ ] Export\n");
}

#[tokio::test]
async fn repeat_and_check_count_a_tick_that_the_agent_made_in_the_file() {
    let laptop = with_file("- [ ] A\n- [ ] B\n").await;
    let mut run = laptop.start_agent("billing", &[SYNC, &["--repeat", "5", "--check"]].concat());
    for (open, saved) in [(&["A", "B"][..], "- [x] A\n- [ ] B\n"), (&["B"], "- [x] A\n- [x] B\n")] {
        assert_eq!(converse(&run.line().await, &laptop.upstream, work()).await, open);
        laptop.write(FILE, saved);
        run.tell("0\n").await;
    }
    assert_eq!(run.end("").await.status, Some(0));
}

#[tokio::test]
async fn a_bad_file_is_left_alone_and_catches_up_when_it_is_good_again() {
    const GOOD: &str = "# Plan\n\n- [ ] Schema\n- [ ] Export\n- [ ] Docs\n";
    let conflicted = "<<<<<<< HEAD\n- [ ] Schema\n=======\n- [x] Schema\n>>>>>>> other\n";
    for bad in [None, Some(""), Some("# Plan\n"), Some(&GOOD[..GOOD.len() - 14]), Some(conflicted)]
    {
        let laptop = with_file(GOOD).await;
        let mut run = laptop.start_agent("billing", SYNC);
        let agent = run.line().await;
        bad.map_or_else(|| fs::remove_file(path(&laptop)).unwrap(), |bad| laptop.write(FILE, bad));
        assert_eq!(
            converse(&agent, &laptop.upstream, tick("Schema")).await,
            ["Schema", "Export", "Docs"]
        );
        assert_eq!(fs::read_to_string(path(&laptop)).ok().as_deref(), bad);

        laptop.write(FILE, &format!("{GOOD}- [ ] Ship\n"));
        assert_eq!(converse(&agent, &laptop.upstream, work()).await, ["Ship", "Export", "Docs"]);
        assert_eq!(text(&laptop), "# Plan\n\n- [x] Schema\n- [ ] Export\n- [ ] Docs\n- [ ] Ship\n");
        let said = run.end("0\n").await.stderr;
        assert_eq!(said.matches("tasks.md is left alone").count(), 1, "{said}");
    }
}

#[tokio::test]
async fn a_tick_that_a_conflict_kept_out_fails_the_check_and_is_written_by_the_next_run() {
    let laptop = with_file("- [ ] A\n").await;
    one_turn(&laptop, &[], work()).await;
    laptop.write(FILE, "- [ ] A\n<<<<<<< HEAD\n- [ ] B\n=======\n- [ ] C\n>>>>>>> other\n");
    let (recited, ended) = one_turn(&laptop, &["--check"], tick("A")).await;
    assert_eq!((recited, ended.status), (vec!["A".to_owned()], Some(3)));
    assert_has(&ended.stderr, &["tasks.md is not in sync"]);

    laptop.write(FILE, "- [ ] A\n- [ ] C\n");
    assert_eq!(one_turn(&laptop, &[], work()).await.0, ["C"]);
    assert_eq!(text(&laptop), "- [x] A\n- [ ] C\n");
}

#[tokio::test]
async fn a_tick_waits_for_a_file_that_cannot_be_read_or_may_not_be_written() {
    for is_readable in [false, true] {
        let mut laptop = with_file("- [ ] A\n- [ ] B\n").await;
        let data = laptop.home.path().join("data");
        laptop.variables.push(("PLANTAIL_DATA_DIR", data.display().to_string()));
        let mut run = laptop.start_agent("billing", SYNC);
        let agent = run.line().await;
        if is_readable {
            fs::set_permissions(path(&laptop), PermissionsExt::from_mode(0o444)).unwrap();
        } else {
            fs::remove_file(path(&laptop)).unwrap();
            fs::create_dir(path(&laptop)).unwrap();
        }
        converse(&agent, &laptop.upstream, tick("A")).await;
        assert_has(
            &run.end("0\n").await.stderr,
            &[if is_readable { "read-only" } else { "not a regular file" }],
        );

        fs::rename(path(&laptop), path(&laptop).with_extension("old")).unwrap();
        laptop.write(FILE, "- [ ] A\n- [ ] B\n");
        one_turn(&laptop, &[], work()).await;
        assert_eq!(text(&laptop), "- [x] A\n- [ ] B\n");
        let kept = fs::read_dir(data.join("sync")).unwrap();
        assert!(kept.flatten().all(|file| file.metadata().unwrap().len() == 0));
    }
}

#[tokio::test]
async fn the_text_of_a_section_that_has_lost_its_items_outlives_later_edits() {
    let given = "# Goal\n\n## One\n\nKeep this.\n\n- [ ] A\n\n## Two\n\nOld words.\n\n- [ ] B\n";
    let laptop = with_file(given).await;
    let mut run = laptop.start_agent("billing", &[SYNC, &["--session", "job"]].concat());
    let agent = run.line().await;
    laptop
        .start("billing", &["edit", "job", "--file", "-"])
        .end("# Goal\n\n## Two\n\nOld words.\n\n- [ ] B\n")
        .await;
    converse(&agent, &laptop.upstream, work()).await;
    let saved = text(&laptop).replace("Old", "New");
    assert!(saved.contains("Keep this.") && !saved.contains("[ ] A"), "{saved}");

    laptop.write(FILE, &saved);
    converse(&agent, &laptop.upstream, tick("B")).await;
    assert_eq!(text(&laptop), saved.replace("[ ]", "[x]"));
    run.end("0\n").await;
}

#[tokio::test]
async fn a_new_list_follows_a_finished_file_and_takes_nothing_from_it() {
    let mut given = "# Export\n\n## Work\n\n".to_owned();
    given.extend((0..200).map(|n| format!("- [x] Old step {n}\n  - Found out {n}.\n")));
    let numbered =
        json!({"todos": [{"id": "1", "content": "Next"}, {"id": "2", "content": "Last"}]});
    for list in [plan(&["Next", "Last"]), write(numbered)] {
        let laptop = with_file(&given).await;
        one_turn(&laptop, &[], list.and_work()).await;
        assert_eq!(text(&laptop), format!("{given}- [ ] Next\n- [ ] Last\n"));
    }
}

#[tokio::test]
async fn a_finished_file_is_neither_emptied_nor_reworded() {
    let given = "- [x] Export the invoices\n  - As CSV.\n- [x] Tell Sales\n";
    let shortened = json!([{"id": "1", "content": "Export", "status": "completed"}]);
    for arguments in [json!({"todos": []}), json!({"merge": true, "todos": shortened})] {
        let laptop = with_file(given).await;
        one_turn(&laptop, &[], write(arguments).and_work()).await;
        assert_eq!(text(&laptop), given);
    }
}

#[tokio::test]
async fn new_work_under_the_id_of_a_finished_item_leaves_its_tick() {
    let given = "- [x] Add tests for the parser\n";
    for merge in [false, true] {
        let laptop = with_file(given).await;
        let todos = json!([{"id": "1", "content": "Add tests", "status": "pending"}]);
        one_turn(&laptop, &[], write(json!({"merge": merge, "todos": todos})).and_work()).await;
        assert_eq!(text(&laptop), format!("{given}- [ ] Add tests\n"));
    }
}

#[tokio::test]
async fn a_model_cannot_drop_its_item_once_a_person_has_written_on_it() {
    for added in ["\n  - Ask first", " <!-- ask first -->"] {
        let laptop = Laptop::new().await;
        let mut run = laptop.start_agent("billing", SYNC);
        let line = run.line().await;
        let url = format!("{}/chat/completions", line.split_once(' ').unwrap().0);
        let mut history = vec![Api::Chat.user("Go")];
        let mut turn = async |reply: Reply| {
            laptop.upstream.push(reply);
            let mut body = Api::Chat.request("Be brief.", &history);
            (body["stream"], body["tools"]) = (false.into(), json!([Api::Chat.tool("shell")]));
            let answer = http::post(&url).json(body).send().await.ok();
            let message = &answer["choices"][0]["message"];
            let id = &message["tool_calls"][0]["id"];
            history.push(message.clone());
            history.push(json!({"role": "tool", "tool_call_id": id, "content": "ok"}));
        };
        turn(plan(&["A", "B", "C"]).and_work()).await;
        laptop.write(FILE, &format!("- [ ] A\n- [ ] B{added}\n- [ ] C\n"));
        turn(work()).await;
        turn(plan(&["A"]).and_work()).await;
        assert_eq!(text(&laptop), format!("- [ ] A\n- [ ] B{added}\n"));
        run.end("0\n").await;
    }
}

#[tokio::test]
async fn what_an_earlier_run_left_in_the_file_makes_no_room_for_a_new_list() {
    for (count, added) in [(2, "- [ ] Next\n"), (2000, "")] {
        let laptop = Laptop::new().await;
        let done = Vec::from_iter((0..count).map(|n| format!("☑ Step {n}")));
        let done = Vec::from_iter(done.iter().map(String::as_str));
        one_turn(&laptop, &[], plan(&done).and_work()).await;
        let written = text(&laptop);
        assert_eq!(written.lines().count(), count);

        one_turn(&laptop, &[], plan(&["Next"]).and_work()).await;
        assert_eq!(text(&laptop), written + added);
    }
}

#[tokio::test]
async fn a_new_list_replaces_only_what_models_wrote_of_a_finished_plan_that_has_no_file() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [plan(&["☑ Read"]).and_work()]).await;
        agent.edit_plan("- [x] Read\n- [x] Back up").await;
        agent.go_on([plan(&["Next"]).and_work()]).await;
        assert_eq!(agent.stored_plan().await, ["☑ Back up", "Next"]);
    }
}

#[tokio::test]
async fn what_cannot_be_synced_is_refused_before_the_agent_starts() {
    let laptop = with_file("<<<<<<< HEAD\n- [ ] A\n=======\n- [ ] B\n>>>>>>> other\n").await;
    let server = laptop.upstream.url();
    laptop.write(
        "billing/long.md",
        &String::from_iter((0..20_000).map(|n| format!("- [ ] Step {n}\n"))),
    );
    for (flags, cause) in [
        (SYNC, "conflict"),
        (&["--sync", "."], "not a regular file"),
        (&["--sync", "long.md"], "items"),
        (&["--sync", "-"], "standard input"),
        (&["--sync", "new.md", "--plan", "tasks.md"], "--plan"),
        (&["--sync", "new.md", "--server", &server], "--server"),
    ] {
        let ended = laptop.start_agent("billing", flags).end("0\n").await;
        assert!(ended.status != Some(0) && ended.stdout.is_empty(), "{ended:?}");
        assert_has(&ended.stderr, &[cause]);
    }
}

#[tokio::test]
async fn an_edit_of_the_session_reaches_the_file_and_its_deletion_does_not() {
    let laptop = with_file("# Goal\n\nBe quick.\n\n* [ ] A\n* [ ] B\n").await;
    let mut run = laptop.start_agent("billing", &[SYNC, &["--session", "job"]].concat());
    let agent = run.line().await;
    assert_eq!(laptop.ok("billing", &["show", "job", "--markdown"]).await.stdout, text(&laptop));
    let edited = "# Goal\n\nBe quick.\n\nBe kind.\n\n* [x] A\n* [ ] B\n";
    laptop.start("billing", &["edit", "job", "--file", "-"]).end(edited).await;
    eventually("the edit", async || (text(&laptop) == edited).then_some(())).await;

    laptop.ok("billing", &["rm", "job"]).await;
    assert_eq!(converse(&agent, &laptop.upstream, work()).await, ["B"]);
    assert_eq!(text(&laptop), edited);
    run.end("0\n").await;
}

#[tokio::test]
async fn no_tick_addition_or_save_from_either_side_is_lost() {
    let render = |items: &[(String, bool)]| {
        let line = |(name, is_done): &(String, bool)| {
            format!("* [{}] {name}\r\n", [' ', 'x'][*is_done as usize])
        };
        format!(
            "# Goal\r\n\r\nKeep  *this*.\r\n\r\n{}\r\nThe end",
            String::from_iter(items.iter().map(line))
        )
    };
    for seed in 0..3 * setting("PLANTAIL_TEST_SEEDS", 1) {
        let mut random = StdRng::seed_from_u64(seed);
        let mut items: Vec<_> = (0..3).map(|n| (format!("First{n}"), false)).collect();
        let laptop = with_file(&render(&items)).await;
        let mut run = laptop.start_agent("billing", SYNC);
        let agent = run.line().await;
        for step in 0..20 {
            // Each side changes the plan as it last saw it, and they choose different items.
            let ours = random.random_range(0..items.len());
            let theirs = (ours + random.random_range(1..items.len())) % items.len();
            let (ticked, added) = (items[ours].0.clone(), format!("Added{step}"));
            match random.random_range(0..4) {
                0 => items[theirs].1 ^= true,
                1 => items.insert(theirs, (format!("Saved{step}"), false)),
                2 if items.len() > 2 => _ = items.remove(theirs),
                _ => {}
            }
            let saved = render(&items);
            let reply = if random.random() {
                items.iter_mut().for_each(|item| item.1 |= item.0 == ticked);
                tick(&ticked)
            } else {
                items.push((added.clone(), false));
                set(&[(&added, "pending")]).and_work()
            };
            if random.random() {
                during_turn(&laptop, &agent, reply, || laptop.write(FILE, &saved)).await;
            } else {
                laptop.write(FILE, &saved);
                converse(&agent, &laptop.upstream, reply).await;
            }
            // Where both changed the end of the list, either order is right.
            let file = text(&laptop);
            let (at, mut expected) = (items.len() - 1, render(&items));
            if file != expected && items[at].0 == added {
                items.swap(at - 1, at);
                expected = render(&items);
            }
            assert_eq!(file, expected, "seed {seed}, step {step}");
        }
        run.end("0\n").await;
    }
}

/// The file that is `given`, after it was `saved` in a turn that ticks the item with this `id`.
async fn after_save_and_tick(given: &str, saved: &str, id: &str) -> String {
    let laptop = with_file(given).await;
    let mut run = laptop.start_agent("billing", SYNC);
    let reply =
        write(json!({"merge": true, "todos": [{"id": id, "status": "completed"}]})).and_work();
    during_turn(&laptop, &run.line().await, reply, || laptop.write(FILE, saved)).await;
    run.end("0\n").await;
    text(&laptop)
}

#[tokio::test]
async fn a_tick_stays_on_its_item_when_a_save_adds_or_removes_another_with_its_text() {
    for (given, id, expected) in [
        ("- [ ] A\n- [ ] Test\n", "2", "- [ ] Test\n- [ ] A\n- [x] Test\n"),
        ("- [ ] Test\n- [ ] A\n- [ ] Test\n", "3", "- [ ] A\n- [x] Test\n"),
        ("- [ ] B\n  - [ ] Test\n", "2", "- [ ] A\n  - [ ] Test\n- [ ] B\n  - [x] Test\n"),
    ] {
        assert_eq!(after_save_and_tick(given, &expected.replace("[x]", "[ ]"), id).await, expected);
    }
}

#[tokio::test]
async fn a_tick_outranks_a_start_that_was_saved_meanwhile_but_not_a_block() {
    for (saved, expected) in [("- [/] A\n", "- [x] A\n"), ("- [!] A\n", "- [!] A\n")] {
        assert_eq!(after_save_and_tick("- [ ] A\n", saved, "1").await, expected);
    }
}

#[tokio::test]
async fn a_tick_outranks_a_start_that_has_reached_the_plan_during_its_turn() {
    let laptop = with_file("- [ ] A\n- [ ] B\n").await;
    let mut run = laptop.start_agent("billing", SYNC);
    let (agent, gate) = (run.line().await, Gate::new());
    let meanwhile = async {
        gate.reached().await.unwrap();
        laptop.write(FILE, "- [/] A\n- [ ] B\n");
        converse(&agent, &laptop.upstream, work()).await;
        gate.release();
    };
    tokio::join!(streamed_turn(&laptop, &agent, tick("A").held_after(1, &gate)), meanwhile);
    assert_eq!(text(&laptop), "- [x] A\n- [ ] B\n");
    run.end("0\n").await;
}

#[tokio::test]
async fn a_tick_that_has_yet_to_be_written_outlives_a_new_note_on_its_item() {
    let laptop = with_file("- [ ] A\n").await;
    let mut run = laptop.start_agent("billing", SYNC);
    let agent = run.line().await;
    fs::remove_file(path(&laptop)).unwrap();
    converse(&agent, &laptop.upstream, tick("A")).await;
    laptop.write(FILE, "- [ ] A\n  > See the RFC\n");
    run.end("0\n").await;
    assert_eq!(text(&laptop), "- [x] A\n  > See the RFC\n");
}

#[tokio::test]
async fn two_runs_share_the_plan_with_one_store_or_two() {
    const ITEMS: usize = 12;
    let list = |mark| String::from_iter((0..2 * ITEMS).map(|n| format!("- [{mark}] Step {n}\n")));
    for other_store in [&[][..], &["--data-dir", "../other-store"]] {
        let mut laptop = with_file(&list(' ')).await;
        let mut one = laptop.start_agent("billing", SYNC);
        let first = one.line().await;
        let second_upstream = Upstream::replying(Vec::new()).await.unwrap();
        laptop.variables.push(("PLANTAIL_UPSTREAM", second_upstream.url()));
        let mut two = laptop.start_agent("billing", &[SYNC, other_store].concat());
        let second = two.line().await;

        let tick_all = async |agent: &str, upstream: &Upstream, from: usize| {
            for n in from..from + ITEMS {
                converse(agent, upstream, tick(&format!("Step {n}"))).await;
                assert_has(&text(&laptop), &[&format!("[x] Step {n}\n")]);
            }
        };
        tokio::join!(
            tick_all(&first, &laptop.upstream, 0),
            tick_all(&second, &second_upstream, ITEMS)
        );
        assert_eq!(text(&laptop), list('x'));

        converse(&first, &laptop.upstream, set(&[("More", "pending")]).and_work()).await;
        one.end("0\n").await;
        assert_eq!(converse(&second, &second_upstream, tick("More")).await, ["More"]);
        assert_eq!(text(&laptop), list('x') + "- [x] More\n");
        two.end("0\n").await;
    }
}

#[tokio::test]
async fn a_kill_leaves_the_old_file_or_the_new_one() {
    let prose = "Some words that make the file take time to write.\n\n".repeat(2_000);
    let items = String::from_iter((0..8).map(|n| format!("- [ ] Step {n}\n")));
    let mut laptop = with_file(&format!("{items}\n{prose}")).await;
    let draft = path(&laptop).with_file_name(".tasks.md.plantail");
    for n in 0..6 {
        // The killed run may not have taken its reply.
        let upstream = Upstream::replying(Vec::new()).await.unwrap();
        laptop.variables.push(("PLANTAIL_UPSTREAM", upstream.url()));
        let mut run = laptop.start_agent("billing", SYNC);
        let agent = run.line().await;
        let old = text(&laptop);
        let new = old.replace(&format!("[ ] Step {n}"), &format!("[x] Step {n}"));
        let step = format!("Step {n}");
        let is_writing = async {
            while n % 2 == 1 || !draft.exists() {
                assert!([&old, &new].contains(&&text(&laptop)));
                tokio::task::yield_now().await;
            }
        };
        let was_answered = tokio::select! {
            _ = converse(&agent, &upstream, tick(&step)) => true,
            () = is_writing => false,
        };
        run.kill().await;
        let left = text(&laptop);
        assert!(left == new || (left == old && !was_answered));
    }
    // A draft is written only after its commit, so the next run has every tick.
    laptop.variables.push(("PLANTAIL_UPSTREAM", laptop.upstream.url()));
    assert_eq!(one_turn(&laptop, &[], work()).await.0, ["Step 6", "Step 7"]);
    assert_eq!(text(&laptop), format!("{}\n{prose}", items.replacen("[ ]", "[x]", 6)));
    assert!(!draft.exists());
}
