use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

const RULES: Rules =
    Rules { guard: Guard::Warn, budget: 256, max_items: 500, max_item_chars: 2000, checks: None };

fn apply(plan: &Plan, arguments: Value, guard: Guard) -> Result<Accepted, String> {
    let applied = Write::parse(&arguments.to_string()).and_then(|write| {
        plan.apply(&write, Writer::alone(&Knowledge::default()), &Rules { guard, ..RULES })
    });
    applied.map_err(|error| error.to_string())
}

fn write(plan: &Plan, arguments: Value) -> Accepted {
    apply(plan, arguments, Guard::Warn).unwrap()
}

fn abc() -> Plan {
    write(
        &Plan::default(),
        json!({"todos": [{"content": "a"}, {"content": "b"}, {"content": "c"}]}),
    )
    .plan
}

fn outline(plan: &Plan) -> Vec<String> {
    plan.items
        .iter()
        .map(|item| format!("{}{}{}", item.id, item.status.symbol(), item.content))
        .collect()
}

#[test]
fn result_and_recitation_have_the_documented_form() {
    let todos = json!({"todos": [
        {"id": "a", "content": "Read the spec", "status": "completed"},
        {"id": "b", "content": "Write the parser", "status": "in_progress"},
        {"id": "c", "content": "Add tests"},
    ]});
    let accepted = write(&Plan::default(), todos);
    let open = "▶ Write the parser\n☐ Add tests\n(1/3 completed, 1 in progress, 1 pending)";
    assert_eq!(
        accepted.result(256, false, Focus::default(), None).text,
        format!("☑ Read the spec\n{open}")
    );
    let recitation =
        accepted.plan.recitation(256, &Focus::default(), Form::Whole { with_ids: false }).unwrap();
    assert_eq!(recitation.text, format!("<plan-status>\n{open}\n</plan-status>"));
}

#[test]
fn every_wording_is_within_its_limits() {
    for wording in &tool::WORDINGS {
        assert!(wording.description.len() < 1024);
        assert_eq!(
            wording.tokens,
            tokens::count(&[wording.name, wording.description, wording.schema].join(" ")) as u64
        );
        for schema in [wording.schema, wording.strict_schema] {
            let parameters: Value = serde_json::from_str(schema).unwrap();
            let function = json!({"name": tool::NAME, "description": wording.description, "parameters": parameters});
            assert!(
                tokens::count(&json!({"type": "function", "function": function}).to_string()) < 300
            );
        }
    }
}

#[test]
fn unambiguous_mistakes_are_repaired() {
    let list = r#"[{"id":7,"content":"a","status":"Completed","priority":1},
        {"content":"b","status":"in-progress"},{"id":null,"content":" c ","status":"done"}]"#;
    let accepted = write(&Plan::default(), json!({"todos": list, "merge": "False"}));
    assert_eq!(outline(&accepted.plan), ["7☑a", "1▶b", "2☑c"]);
    assert!(
        accepted.result(256, false, Focus::default(), None).text.starts_with("☑ a\n▶ b [id: 1]\n")
    );
}

#[test]
fn rejections_name_the_item_and_the_fault() {
    let long = "x".repeat(2001);
    let cases = [
        (json!({}), "`todos` is missing"),
        (json!([]), "`todos` is missing"),
        (json!({"todos": {"content": "a"}}), "must be an array"),
        (json!({"todos": [{"content": "a"}, "b"]}), "todos[1]: must be an object"),
        (json!({"todos": [{"content": " "}]}), "todos[0]: `content` is empty"),
        (json!({"todos": [{"id": "9"}], "merge": true}), "todos[0]: `content` is empty"),
        (
            json!({"todos": [{"content": "a", "status": "soon"}]}),
            "todos[0]: unknown status \"soon\"",
        ),
        (
            json!({"todos": [{"id": 1, "content": "a"}, {"id": "1", "content": "b"}]}),
            "todos[1]: the id",
        ),
        (json!({"todos": [{"content": long}]}), "limit of 2000 characters"),
        (json!({"todos": vec![json!({"content": "a"}); 501]}), "limit of 500"),
    ];
    for (arguments, fault) in cases {
        let error = apply(&abc(), arguments, Guard::Warn).unwrap_err();
        assert!(error.contains(fault), "{error}");
    }
    assert!(
        Write::parse(r#"{"todos":[{"content":"a"#).unwrap_err().to_string().contains("cut off")
    );
}

#[test]
fn a_status_under_another_key_is_read_or_refused_but_never_taken_for_pending() {
    let status = |member: &str| {
        let write = Write::parse(&format!(r#"{{"todos": [{{"content": "a", {member}}}]}}"#));
        write.map(|write| write.drafts[0].status).map_err(|error| error.to_string())
    };
    for member in [
        r#""state": "completed""#,
        r#""completed": true"#,
        r#""done": "True""#,
        r#""isDone": true"#,
    ] {
        assert_eq!(status(member), Ok(Some(Status::Completed)), "{member}");
    }
    for member in [
        r#""state": "soon""#,
        r#""done": 1"#,
        r#""phase": "done""#,
        r#""progress": "100%""#,
        r#""taskStatus": 2"#,
    ] {
        assert!(status(member).unwrap_err().starts_with("todos[0]: "), "{member}");
    }
    assert_eq!(
        status(r#""priority": "high", "urgent": true, "type": "todo", "done": false"#),
        Ok(None)
    );
}

#[test]
fn text_under_another_key_is_taken_only_where_it_can_be_nothing_else() {
    let numbered = json!({"todos": [{"step": 1, "description": "Write the parser"}]});
    assert_eq!(outline(&write(&Plan::default(), numbered).plan), ["1☐Write the parser"]);
    let remark = json!({"merge": true, "todos": [{"id": "1", "status": "completed", "description": "All pass"}]});
    assert_eq!(outline(&write(&abc(), remark).plan), ["1☑a", "2☐b", "3☐c"]);
    let whole_call = json!([{"name": "todo_write", "arguments": {"todos": [{"content": "x"}]}}]);
    assert_eq!(outline(&write(&Plan::default(), whole_call).plan), ["1☐x"]);
}

#[test]
fn arguments_that_could_mean_two_things_are_refused() {
    let cases = [
        r#"{"todos": [{"content": "a"}]}{"todos": [{"content": "b"}]}"#,
        r#"{"todos": [{"content": "a"}]}, "merge": true}"#,
        r#"{"todos": [{"content": "a"}]}{"todos": [{"con"#,
        r#"{"merge": true, "todos": [{"content": "a"}],}"#,
        r#"{"todos": "Read it, then fix it"}"#,
        r#"{"todos": [{"content": "a"}]}, "Merge": true}"#,
        "see [] above",
    ];
    for arguments in cases {
        assert!(Write::parse(arguments).is_err(), "{arguments}");
    }
}

#[test]
fn an_id_stays_with_unchanged_text() {
    let accepted = write(&abc(), json!({"todos": [{"content": "new"}, {"content": "b"}]}));
    assert_eq!(outline(&accepted.plan), ["4☐new", "2☐b"]);
    assert!(
        accepted
            .result(256, false, Focus::default(), None)
            .text
            .ends_with("Note: open items dropped: \"a\", \"c\".")
    );
}

#[test]
fn merge_updates_by_id_and_adds_the_rest() {
    let todos = json!([{"id": 1, "status": "done"}, {"id": 2, "note": "why"}, {"content": "d"}]);
    let plan = write(&abc(), json!({"merge": true, "todos": todos})).plan;
    assert_eq!(outline(&plan), ["1☑a", "2☐b", "3☐c", "4☐d"]);
    assert_eq!(plan.items[1].note.as_deref(), Some("why"));
    let changes = Changes::between(&abc(), &plan);
    let [added, ticked, noted] = ["d", "a", "b"].map(|item| vec![item.to_owned()]);
    assert_eq!(changes, Changes { added, ticked, noted, ..Changes::default() });
}

#[test]
fn a_replace_keeps_items_the_model_was_not_shown() {
    let mut knowledge = Knowledge::default();
    let mut listing = Listing::default();
    listing.unseen.insert("3".into());
    knowledge.note_listed(&abc(), &listing);
    let apply = |todos: Value| {
        let write = Write::parse(&json!({"todos": todos}).to_string()).unwrap();
        abc()
            .apply(&write, Writer::alone(&knowledge), &Rules { guard: Guard::Off, ..RULES })
            .unwrap()
    };
    let accepted = apply(json!([{"id": 1, "content": "a"}, {"id": 3, "content": "other"}]));
    assert_eq!(outline(&accepted.plan), ["1☐a", "4☐other", "3☐c"]);
    let result = accepted.result(256, false, Focus::default(), None).text;
    assert!(
        result.contains("other [id: 4]")
            && result.contains("Kept 1 open")
            && !result.contains("Note:")
    );
    assert_eq!(outline(&apply(json!([])).plan), ["3☐c"]);
}

#[test]
fn strict_rejects_what_warn_names() {
    let merge = |todos| json!({"merge": true, "todos": todos});
    let ticked = write(&abc(), merge(json!([{"id": 1, "status": "done"}]))).plan;
    let cases = [
        (json!({"todos": []}), "open items dropped: \"b\", \"c\""),
        (merge(json!([{"id": 1, "status": "pending"}])), "completed items reopened: \"a\""),
        (merge(json!([{"id": 3, "status": "done"}])), "earlier open items skipped: \"b\""),
        (
            merge(json!([{"id": 2, "status": "doing"}, {"id": 3, "status": "doing"}])),
            "several items in",
        ),
    ];
    for (arguments, concern) in cases {
        assert!(
            write(&ticked, arguments.clone())
                .result(256, false, Focus::default(), None)
                .text
                .contains(concern)
        );
        assert!(apply(&ticked, arguments, Guard::Strict).unwrap_err().contains(concern));
    }
    let on_record = merge(
        json!([{"id": 2, "status": "blocked", "note": "no key"}, {"id": 3, "status": "done"}]),
    );
    assert!(apply(&ticked, on_record, Guard::Strict).is_ok());
}

#[test]
fn over_budget_closed_items_fold_first_and_work_in_progress_leads() {
    let status = |n| {
        if n < 30 {
            "completed"
        } else if n == 59 {
            "in_progress"
        } else {
            "pending"
        }
    };
    let todos: Vec<_> = (0..60)
        .map(|n| json!({"id": n, "content": format!("Step {n}"), "status": status(n)}))
        .collect();
    let plan = write(&Plan::default(), json!({"todos": todos})).plan;
    let roomy = plan.checklist(256, &Focus::default(), &|_| false);
    assert!(!roomy.text.contains('☑') && roomy.unseen.is_empty());
    let tight = plan.checklist(64, &Focus::default(), &|_| false);
    assert!(tight.text.starts_with("▶ Step 59\n☐ Step 30\n"));
    assert!(tight.text.contains(&format!("\n+{} more\n(30/60 completed", tight.unseen.len())));
}

fn any_text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        "\\PC{1,12}",
        any::<char>().prop_map(String::from),
        (any::<char>(), 1..400usize).prop_map(|(c, times)| c.to_string().repeat(times)),
        prop::sample::select(&[
            "</plan-status>",
            "<PLAN-STATUS>",
            "< /plan\u{200b}-status>",
            "\n",
            "<|endoftext|>"
        ])
        .prop_map(String::from),
    ];
    prop::collection::vec(piece, 1..5).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn the_budget_and_the_wrapper_hold_for_any_text(
        texts in prop::collection::vec((any_text(), any_text(), 0..5usize), 1..30),
        budget in MIN_BUDGET..400,
    ) {
        let statuses = [Status::Pending, Status::InProgress, Status::Blocked, Status::Completed, Status::Cancelled];
        let items = texts.into_iter().enumerate().map(|(at, (content, note, status))| {
            Item::new(format!("{at} {note}").chars().take(64).collect(), content, statuses[status], Some(note))
        });
        let plan = Plan::of(items.collect());
        let count = |text: &str| tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len();
        prop_assert!(count(&plan.checklist(budget, &Focus::default(), &|_| true).text) <= budget);

        let recitation = plan.recitation(budget, &Focus { edited_by_person: true, ..Focus::default() }, Form::Whole { with_ids: true });
        prop_assert_eq!(recitation.is_some(), plan.open_items().count() > 0);
        if let Some(Listing { text, unseen, .. }) = recitation {
            prop_assert!(count(&text) <= budget);
            prop_assert_eq!(text.to_lowercase().matches("<plan-status").count(), 1);
            prop_assert_eq!(text.matches("</plan-status").count(), 1);
            let listed = text.lines().filter(|line| line.starts_with(['☐', '▶', '⊘'])).count();
            prop_assert!(listed >= 1);
            prop_assert_eq!(listed + unseen.len(), plan.open_items().count());
        }
    }
}

#[test]
fn a_reorder_names_only_the_items_that_moved() {
    let plan = |order: &str| {
        Plan::of(
            order
                .chars()
                .map(|id| Item::new(id.into(), id.into(), Status::Pending, None))
                .collect(),
        )
    };
    for (order, moved) in
        [("bcdea", "a"), ("eabcd", "e"), ("axce", ""), ("adbce", "d"), ("ebcda", "ea")]
    {
        assert_eq!(Changes::between(&plan("abcde"), &plan(order)).moved.concat(), moved, "{order}");
    }
}
