use std::collections::HashMap;

use proptest::{prelude::*, sample::Index};

use super::{
    PlanDocument,
    tests::{STATUSES, text},
};
use crate::plan::{
    Draft, Guard, Item, Plan, Rules,
    Status::{self, Blocked, Cancelled, Completed, InProgress},
    Write,
    nesting::nested,
};

const RULES: Rules =
    Rules { guard: Guard::Off, budget: 256, max_items: 2_000, max_item_chars: 500, checks: None };

const TASKS: &str = "# CSV export\n\nNever touch the migrations.\n\n## Phase 1\n\n* [X] Set up `csv`\n\
    * [ ] Quote commas\n    * [ ] Test it\n    * _Requirements: 1.2_\n\n## Phase 2\n\nDo NOT do yet.\n\n### Docs\n\n\
    1. [ ] Test it\n\n## Notes\n\n- Ask Ann\n\n## Findings\n\n* Excel wants a BOM\n";

fn document(file: impl AsRef<[u8]>) -> PlanDocument {
    PlanDocument::read(file.as_ref())
        .unwrap_or_else(|e| panic!("{e}: {}", String::from_utf8_lossy(file.as_ref())))
}

fn plan_of(file: impl AsRef<[u8]>) -> Plan {
    Plan::NONE.edit(Plan::NONE, &document(file).write(&RULES), &RULES).unwrap()
}

/// `file` after `change` has been made to its plan.
fn after(file: &str, change: impl FnOnce(&mut Plan)) -> String {
    let mut plan = plan_of(file);
    change(&mut plan);
    let updated = String::from_utf8(document(file).updated_to(&plan)).unwrap();
    assert_eq!(said(&plan_of(&updated)), said(&plan), "{updated}");
    updated
}

/// The items, without their ids, and the findings.
fn said(plan: &Plan) -> Vec<String> {
    let places: HashMap<_, _> =
        plan.items.iter().enumerate().map(|(at, item)| (&item.id, at)).collect();
    let line = |Item { content, status, note, section, parent, .. }: &Item| {
        format!(
            "{status:?} {content:?} {note:?} {section:?} {:?}",
            parent.as_ref().map(|id| places[id])
        )
    };
    plan.items.iter().map(line).chain(plan.prose.findings.iter().cloned()).collect()
}

fn beside(other: &Item, id: &str, content: &str) -> Item {
    let new = Item::new(id.into(), content.into(), Status::Pending, None);
    Item { section: other.section.clone(), parent: other.parent.clone(), ..new }
}

#[test]
fn a_document_gives_its_brief_sections_steps_and_findings() {
    let Plan { items, prose } = plan_of(TASKS);
    assert_eq!(prose.brief, "# CSV export\n\nNever touch the migrations.\n\n## Notes\n\n- Ask Ann");
    let sections: Vec<_> = prose.sections.iter().map(|it| (&*it.title, &*it.text)).collect();
    assert_eq!(sections, [("Phase 1", ""), ("Phase 2 / Docs", "Do NOT do yet.")]);
    assert_eq!(prose.findings, ["Excel wants a BOM"]);
    assert_eq!(
        items.iter().map(|it| it.parent.as_deref()).collect::<Vec<_>>(),
        [None, None, Some("2"), None]
    );
    assert_eq!(items[1].note.as_deref(), Some("* _Requirements: 1.2_"));
}

#[test]
fn a_first_finding_has_the_bullet_of_the_tasks() {
    for (task, finding) in [("* ", "* "), ("+ ", "+ "), ("- ", "- "), ("1. ", "- "), ("", "- ")] {
        let file = format!("{task}[ ] Export\n");
        let updated = after(&file, |plan| plan.prose.findings.push("Fact".into()));
        assert_eq!(updated, format!("{file}\n## Findings\n\n{finding}Fact\n"));
    }
}

#[test]
fn text_between_items_says_where_it_stands() {
    let plan =
        plan_of("Plan\n====\n\nNow\n---\n- [ ] a\n\nDo NOT do yet:\n- [ ] b\n\n## Now\n- [ ] c\n");
    assert_eq!(plan.prose.sections[0].text, "Do NOT do yet:\n(That stands above the item \"b\".)");
    assert_eq!(plan.items[2].section.as_deref(), Some("Now (2)"));
}

#[test]
fn only_a_line_with_a_box_is_work_and_a_doubtful_bullet_is_remarked_on() {
    let file = "**Files:**\n- Create: a.rs\n\n- [x] a\n- [SKIP] b\n- c\n- [x] d\n- **Status:** complete\n\n\
        ## Summary\n1. ✅ Set up\n2. Pause\n";
    assert_eq!(plan_of(file).items.iter().map(|it| &*it.content).collect::<Vec<_>>(), ["a", "d"]);
    assert_eq!(
        document(file).remarks(),
        ["line 6: this bullet has no box, so it was read as text; add `[ ]` to make it an item"]
    );
}

#[test]
fn a_conflict_is_refused() {
    let error =
        PlanDocument::read(b"- [ ] a\n<<<<<<< HEAD\n- [x] b\n=======\n- [ ] b\n>>>>>>> main\n")
            .unwrap_err();
    assert!(error.to_string().starts_with("line 2: this is a Git conflict marker"), "{error}");
}

#[test]
fn a_tick_changes_only_its_box_in_any_encoding() {
    for ending in ["\n", "\r\n", "\r"] {
        let forms = |text: &str| {
            let text = format!("\u{feff}{}", text.trim_end().replace('\n', ending));
            let utf16 =
                |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
            [
                utf16(u16::to_le_bytes),
                utf16(u16::to_be_bytes),
                text[3..].into(),
                text.clone().into_bytes(),
            ]
        };
        for (file, ticked) in
            forms(TASKS).into_iter().zip(forms(&TASKS.replace("1. [ ]", "1. [X]")))
        {
            let mut plan = plan_of(&file);
            assert_eq!(document(&file).updated_to(&plan), file);
            plan.items[3].status = Completed;
            assert_eq!(document(&file).updated_to(&plan), ticked);
        }
    }
}

#[test]
fn other_statuses_take_the_files_own_marks() {
    let last = |file, status| {
        after(file, |plan| plan.items[1].status = status).lines().nth(1).unwrap().to_owned()
    };
    assert_eq!(last("- [ ] a\n- [ ] b", InProgress), "- [/] b");
    assert_eq!(last("- [~] a\n- [ ] b", InProgress), "- [~] b");
    assert_eq!(last("- [ ]* a\n- [ ] b", InProgress), "- [-] b");
    assert_eq!(last("- [ ] a\n- [ ] b", Cancelled), "- [cancelled] b");
    assert_eq!(last("☐ a\n☐ b", Blocked), "⊘ b");
    assert_eq!(
        last("- [ ] a\n- [ ] ~~`b`~~ <!-- id: 7 -->", Blocked),
        "- [ ] `b` *(blocked)* <!-- id: 7 -->"
    );
    assert_eq!(last("- [ ] a\n- [ ] `b` (blocked)", Completed), "- [x] `b`");
}

#[test]
fn what_is_new_is_added_in_the_files_style() {
    let updated = after(TASKS, |plan| {
        plan.items[1].note = Some("* _Requirements: 1.2_ | agent: RFC 4180".into());
        plan.items.push(beside(&plan.items[3], "a", "Publish"));
        plan.items.insert(3, beside(&plan.items[2], "b", "Fuzz <it>"));
        plan.items
            .push(Item { section: Some("Later".into()), ..beside(&plan.items[0], "c", "Rest") });
        plan.prose.findings.push("[ ] is a box".into());
    });
    let expected = TASKS
        .replace(
            "    * _Requirements: 1.2_\n",
            "    * [ ] Fuzz \\<it>\n    * _Requirements: 1.2_\n  > agent: RFC 4180\n",
        )
        .replace("1. [ ] Test it\n", "1. [ ] Test it\n2. [ ] Publish\n\n## Later\n\n* [ ] Rest\n");
    assert_eq!(updated, expected + "* &#91;&#32;] is a box\n");
}

#[test]
fn a_text_that_the_plan_cuts_stays_whole() {
    let long = "word ".repeat(120);
    let file = format!("- [ ] {long}.\n  - {long}.\n\n## Findings\n- {long}.\n");
    assert!(plan_of(&file).items[0].content.ends_with('…'));
    assert_eq!(after(&file, |plan| plan.items[0].status = Completed), file.replace("[ ]", "[x]"));
}

#[test]
fn an_empty_document_gets_the_whole_plan_and_an_emptied_one_still_reads() {
    let plan = plan_of(TASKS);
    let file = String::from_utf8(PlanDocument::default().updated_to(&plan)).unwrap();
    assert_eq!(said(&plan_of(&file)), said(&plan), "{file}");
    assert!(
        file.starts_with(&plan.prose.brief)
            && file.contains("Do NOT do yet")
            && !file.contains("<!--"),
        "{file}"
    );
    assert!(after(TASKS, |plan| plan.items.clear()).contains("Do NOT do yet"));
}

#[test]
fn cursors_todos_are_read_and_written_in_the_front_matter() {
    let file = "---\nname: Import\ntodos:\n  - id: schema\n    content: \"Draft: the\n      schema\"\n    status: in_progress\n\
        \x20 - id: rows\n    content: Load the rows\n    status: pending\nisProject: false\n---\n\nProse.\n- [ ] Load the rows\n";
    let plan = plan_of(file);
    assert_eq!(
        (&*plan.items[0].content, plan.items[0].status, plan.items.len()),
        ("Draft: the schema", InProgress, 2)
    );
    assert!(plan.prose.brief.starts_with("Import\n\nProse."));
    let updated = after(file, |plan| {
        plan.items[0].status = Completed;
        plan.items.push(beside(&plan.items[1], "3", "Say \"done\""));
    });
    let added = "  - id: \"3\"\n    content: \"Say \\\"done\\\"\"\n    status: pending\nisProject";
    assert_eq!(updated, file.replace("in_progress", "completed").replace("isProject", added));
}

/// A file of up to a few sections. Every item has `#N` in it, with a number of its own.
fn file() -> impl Strategy<Value = String> {
    let blocks = [
        "- [ ] Do `it` #N\n",
        "- [x] Done #N\n  - [ ] Step #N\n  - _Requirements: 1_\n  - [X] Step #N\n",
        "* [ ] Wrapped #N and\n  more\n  > Why\n",
        "\n1. [ ] First #N\n2. [/] Second #N\n   * [ ] Inner #N\n",
        "- [ ] Code #N\n\n  ```\n  - [ ] no\n  ```\n",
        "- [ ] Tabs #N\n\t- [!] Deep #N\n\t\t- [ ] Deeper #N\n",
        "\n## Phase\n",
        "\n## Part #N\n\nDo NOT do yet.\n\n",
        "\n### Tests\n",
        "\nSome prose.\n\n",
        "\n**Files:**\n- a.rs\n\n",
        "<!-- a\ncomment -->\n",
        "\n## Findings\n\n- Fact #N\n\n## Rest\n",
    ];
    let body = prop::collection::vec(prop::sample::select(blocks.to_vec()), 0..10);
    (any::<bool>(), body, prop::sample::select(vec!["\n", "\r\n"])).prop_map(
        |(has_title, body, ending)| {
            let file = format!(
                "{}{}- [ ] Last #N\n",
                if has_title { "# Plan\n\n" } else { "" },
                body.concat()
            );
            let numbered = file
                .split_inclusive("#N")
                .zip(0..)
                .map(|(part, n)| part.replace("#N", &format!("#{n}.")));
            numbered.collect::<String>().replace('\n', ending)
        },
    )
}

#[derive(Clone, Debug)]
enum Step {
    Mark(Status),
    AddBeside(String),
    AddUnder(String),
    Find(String),
    PersonTicks,
    PersonAdds,
    PersonWrites,
    Sync,
    Note(Option<String>),
    Reword(String),
    Remove,
    Move(Index),
}

fn addition() -> impl Strategy<Value = Step> {
    prop_oneof![
        prop::sample::select(&STATUSES).prop_map(Step::Mark),
        text().prop_map(Step::AddBeside),
        text().prop_map(Step::AddUnder),
        text().prop_map(Step::Find),
    ]
}

/// Makes the model's `step` at `index`. `serial` makes what it adds unlike all else.
fn change(plan: &mut Plan, step: &Step, index: Index, serial: usize) {
    let at = index.index(plan.items.len());
    let new =
        |text: &str| beside(&plan.items[at], &format!("new{serial}"), &format!("{text}{serial}"));
    match step {
        Step::Mark(status) => plan.items[at].status = *status,
        Step::AddBeside(text) => plan.items.insert(at + serial % 2, new(text)),
        Step::AddUnder(text) => {
            plan.items.push(Item { parent: Some(plan.items[at].id.clone()), ..new(text) })
        }
        Step::Find(text) => {
            assert_eq!(plan.prose.add_findings(std::slice::from_ref(text), &RULES), 0)
        }
        Step::Note(note) => plan.items[at].note.clone_from(note),
        Step::Reword(text) => plan.items[at].content = format!("{text}{serial}"),
        Step::Remove if plan.items.len() > 1 => _ = plan.items.remove(at),
        Step::Move(to) if plan.items.len() > 1 => {
            let item = plan.items.remove(at);
            let to = to.index(plan.items.len());
            let Item { section, parent, .. } = plan.items[to].clone();
            plan.items.insert(to, Item { section, parent, ..item });
        }
        _ => {}
    }
    plan.items = nested(std::mem::take(&mut plan.items));
}

/// Whether `new` has all the lines of `old`, in order, with at most their boxes changed.
fn only_adds_and_ticks(old: &str, new: &str) -> bool {
    let unboxed = |line: &str| match line
        .split_once('[')
        .and_then(|(lead, rest)| Some((lead, rest.split_once(']')?.1)))
    {
        Some((lead, rest)) => format!("{lead}{rest}"),
        None => line.to_owned(),
    };
    let mut new = new.split_inclusive('\n').map(unboxed);
    old.split_inclusive('\n').map(unboxed).all(|line| new.any(|other| other == line))
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn changes_from_both_sides_are_kept_and_no_other_byte_moves(
        mut file in file(),
        steps in prop::collection::vec(
            (prop_oneof![addition(), prop::sample::select(vec![Step::PersonTicks, Step::PersonAdds, Step::PersonWrites, Step::Sync])], any::<Index>()),
            0..12,
        ),
    ) {
        let mut plan = plan_of(&file);
        let mut base = document(&file);
        prop_assert_eq!(base.updated_to(&plan), file.as_bytes());
        let mut persons: HashMap<String, Status> = HashMap::new();
        let last = steps.first().map(|(_, index)| (Step::Sync, *index));
        for (serial, (step, index)) in steps.iter().chain(&last).enumerate() {
            let open = file.match_indices("[ ] ").map(|(at, _)| at).filter(|at| !file[*at..].starts_with("[ ] no"));
            let open: Vec<_> = open.filter(|at| file[..*at].ends_with("\n- ")).collect();
            let ending = if file.contains("\r\n") { "\r\n" } else { "\n" };
            let before = document(&file).drafts(500);
            match step {
                Step::PersonTicks if !open.is_empty() => file.replace_range(index.get(&open) + 1..index.get(&open) + 2, "x"),
                Step::PersonAdds if !open.is_empty() => file.insert_str(*index.get(&open), &format!("[ ] Mine {serial}{ending}- ")),
                Step::PersonWrites => file += &format!("{ending}Words {serial}.{ending}"),
                Step::Sync => {
                    let saved = document(&file);
                    let merged = plan.edit(&base.as_shown(&plan, &RULES), &saved.write(&RULES), &RULES).unwrap();
                    let mut expected: HashMap<_, _> = plan.items.iter().map(|it| (it.content.clone(), it.status)).collect();
                    expected.extend(persons.drain());
                    prop_assert_eq!(merged.items.len(), expected.len());
                    prop_assert!(merged.items.iter().all(|it| expected[&it.content] == it.status), "{:?}", merged);
                    prop_assert!(plan.prose.findings.iter().all(|it| merged.prose.findings.contains(it)));

                    let written = String::from_utf8(saved.updated_to(&merged)).unwrap();
                    prop_assert!(only_adds_and_ticks(&file, &written), "{}\n=>\n{}", file, written);
                    prop_assert_eq!(said(&plan_of(&written)), said(&merged), "{}\n=>\n{}", file, written);
                    (base, plan, file) = (document(&written), merged, written);
                    prop_assert_eq!(base.updated_to(&plan), file.as_bytes());
                    continue;
                }
                step => change(&mut plan, step, *index, serial),
            }
            let is_new = |draft: &Draft| !before.iter().any(|old| (&old.content, old.status) == (&draft.content, draft.status));
            let changed = document(&file).drafts(500).into_iter().filter(is_new);
            persons.extend(changed.filter_map(|draft| draft.content.zip(draft.status)));
        }
    }

    #[test]
    fn any_change_to_a_plan_reads_back(
        file in file(),
        steps in prop::collection::vec((prop_oneof![
            addition(),
            prop::option::of(text()).prop_map(Step::Note),
            text().prop_map(Step::Reword),
            Just(Step::Remove),
            any::<Index>().prop_map(Step::Move),
        ], any::<Index>()), 1..5),
    ) {
        let mut plan = plan_of(&file);
        for (serial, (step, index)) in steps.iter().enumerate() {
            change(&mut plan, step, *index, serial);
        }
        for start in [document(&file), PlanDocument::default()] {
            let written = start.updated_to(&plan);
            let shown = String::from_utf8_lossy(&written);
            prop_assert_eq!(said(&plan_of(&written)), said(&plan), "{}\n=>\n{}", file, shown);
        }
        prop_assert_eq!(Write::from_markdown(plan.to_markdown().as_bytes()).unwrap().drafts.len(), plan.items.len());
    }
}
