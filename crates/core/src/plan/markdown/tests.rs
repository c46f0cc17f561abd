use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::plan::{
    Draft, Item, Plan,
    Status::{self, Blocked, Cancelled, Completed, InProgress, Pending},
    Write,
};

pub(super) const STATUSES: [Status; 5] = [Pending, InProgress, Completed, Blocked, Cancelled];

fn item(id: &str, content: &str, status: Status, note: Option<&str>) -> Item {
    Item::new(id.into(), content.into(), status, note.map(Into::into))
}

fn drafts(file: impl AsRef<[u8]>) -> Vec<Draft> {
    Write::from_markdown(file.as_ref()).unwrap().drafts
}

/// Each item as `SYMBOL content #id | note`.
fn read(file: impl AsRef<[u8]>) -> Vec<String> {
    let show = |Draft { id, content, status, note, .. }| {
        let id = id.map(|id| format!(" #{id}")).unwrap_or_default();
        let note = note.map(|note| format!(" | {note}")).unwrap_or_default();
        format!("{} {}{id}{note}", status.unwrap().symbol(), content.unwrap())
    };
    drafts(file).into_iter().map(show).collect()
}

fn refusal(file: impl AsRef<[u8]>) -> String {
    Write::from_markdown(file.as_ref()).unwrap_err().to_string()
}

#[test]
fn an_ordinary_plan_is_plain_to_read() {
    let items = vec![
        item("1", "Read docs/api.md (all of it)", Completed, None),
        item("2", "Fix parse_args & todos[0] when a < 2 * b", InProgress, None),
        item(
            "ship-it",
            "Pay $5 at https://example.com/a_b?c=1&d=2",
            Blocked,
            Some("No card.\n\nAsk R&D"),
        ),
        item("4", r"Port to C:\Windows", Cancelled, None),
        item("5", "Run `make`", Pending, None),
    ];
    let file = r"- [x] Read docs/api.md (all of it) <!-- id: 1 -->
- [ ] Fix parse_args & todos[0] when a < 2 * b *(in progress)* <!-- id: 2 -->
- [ ] Pay $5 at https://example.com/a_b?c=1&d=2 *(blocked)* <!-- id: ship-it -->
  > No card.
  >
  > Ask R&D
- [ ] ~~Port to C:\Windows~~ <!-- id: 4 -->
- [ ] Run \`make\` <!-- id: 5 -->
";
    assert_eq!(Plan::of(items).to_markdown(), file);
}

#[test]
fn an_empty_plan_reads_back_under_any_preamble() {
    for preamble in
        ["", "# Plan\n\n", "# Plan\n\nRead-only. Use `plantail edit`.\n\n", "<!--\n- [ ] a\n-->\n"]
    {
        assert_eq!(drafts(format!("{preamble}{}", Plan::default().to_markdown())), []);
    }
    for file in
        ["", " \r\n", "\u{feff}", "<!-- How to edit -->", "# Plan\n\n<!-- How\nto edit -->\n"]
    {
        assert_eq!(drafts(file), [], "{file:?}");
    }
    assert!(
        refusal(Plan::default().to_markdown() + "Buy milk")
            .starts_with("line 2: there is text but no")
    );
}

#[test]
fn ticking_a_box_completes_the_item() {
    for status in STATUSES {
        let file = Plan::of(vec![item("1", "a", status, None)]).to_markdown();
        assert_eq!(read(file.replace("[ ]", "[x]")), ["☑ a #1"]);
    }
}

#[test]
fn a_box_in_the_text_does_not_tick_the_task_on_github() {
    let file = Plan::of(vec![item("[x]", "Parse [x] and [X]", Pending, None)]).to_markdown();
    assert_eq!(file, "- [ ] Parse [x\\] and [X\\] <!-- id: &#91;x&#93; -->\n");
}

#[test]
fn a_copied_line_is_a_new_item() {
    assert_eq!(read("- [ ] a <!-- id: 1 -->\n- [ ] b <!--id:1-->"), ["☐ a #1", "☐ b"]);
}

#[test]
fn words_after_the_id_join_the_text() {
    assert_eq!(read("- [ ] a *(blocked)* <!-- id: 1 --> and b <!-- why? -->"), ["⊘ a and b #1"]);
    assert_eq!(read("- [ ] a _(in\n  progress)_\n  <!-- id: 1 -->"), ["▶ a #1"]);
}

#[test]
fn any_bullet_and_any_box_make_an_item() {
    let leads = [
        "- ", "* ", "+ ", "1. ", "12) ", "", "-", "1.", "•\t", "-\u{a0}", "      - ", "> - ",
        "a. ", "1.2 ", "## ",
    ];
    let boxes = [
        ("[ ] ", '☐'),
        ("[]", '☐'),
        ("[\u{a0}] ", '☐'),
        ("[X] ", '☑'),
        ("[ x]  ", '☑'),
        ("[✓] ", '☑'),
        ("✅ ", '☑'),
        ("[/] ", '▶'),
        ("[>] ", '▶'),
        ("[~] ", '▶'),
        ("▶ ", '▶'),
        ("[!] ", '⊘'),
        ("☒ ", '☒'),
    ];
    for lead in leads {
        for (checkbox, symbol) in boxes {
            let file = format!("Steps:\n{lead}{checkbox}a");
            assert_eq!(read(&file), [format!("{symbol} a")], "{file:?}");
        }
    }
    assert_eq!(
        read("- [done] a\n- \\[ \\] b\n- [ ] c (Blocked)\n- [ ] ~~d~~"),
        ["☑ a", "☐ b", "⊘ c", "☒ d"]
    );
}

#[test]
fn a_dash_is_read_only_where_the_line_or_the_form_of_the_file_says_how() {
    assert_eq!(
        read("- [-] a (cancelled)\n- [-] ~~b~~\n- [-] c *(in progress)*\n- [cancelled] d"),
        ["☒ a", "☒ b", "▶ c", "☒ d"]
    );
    assert_eq!(read("- [-] a\n  - _Requirements: 1.1_"), ["▶ a | - _Requirements: 1.1_"]);
    assert_eq!(read("- [-] a\n- [ ]* b\n- [-] ~~c~~"), ["▶ a", "☐ b (optional)", "☒ c"]);
    assert_eq!(
        read("# Implementation Plan: Cart\n- [x] 1. a\n  - [-] 1.1 b"),
        ["☑ 1. a", "▶ 1.1 b"]
    );
    for file in [
        "- [x] a\n- [-] b",
        "\n[ - ] 1. b",
        "\n- [-] b (blocked)",
        "# Implementation Plan\n- [-] b",
    ] {
        let refusal = refusal(file);
        assert!(
            refusal.starts_with("line 2: [-] is") && refusal.ends_with("[/] or [cancelled]"),
            "{refusal}"
        );
    }
}

#[test]
fn what_people_type_keeps_its_meaning() {
    for text in [
        r"Run `a\*b &amp; <!-- c -->` on *all* of __init__.py",
        "See [the spec](https://example.com/a_b) and Vec<String>",
        "Use ~~tabs~~ spaces, not ~~both~~",
        "List users (active)",
        "Call wait(blocked)",
        "Close ` and <!-- too",
    ] {
        assert_eq!(read(format!("- [ ] {text}")), [format!("☐ {text}")]);
    }
    assert_eq!(read(r"- [ ] 2 \* 3 &lt; &#x37;"), ["☐ 2 * 3 < 7"]);
}

#[test]
fn headings_prose_and_examples_are_not_items() {
    let file = "---\ntags:\n- work\n---\n# Plan\nKey: [ ] open, [x] done.\n\n- Context\n\n1. [ ] a\nPhase 2:\n\
        ````md\n```\n- [ ] shown\n```\n````\n<details>\n- [x] b\n</details>\n\n<!--\n- [ ] hidden\n-->\n\
        - [ ] c\nThanks!\n\n> Tip\n\n## Links\n- [x](https://example.com)\n\n[x]: https://example.com\n* * *\n- [ ]\n";
    assert_eq!(read(file), ["☐ a", "☑ b", "☐ c"]);
}

#[test]
fn nested_text_with_no_box_is_a_note() {
    let file = "- Backend\n  - [ ] a\n    1. why\n      not\n  - [x] b\n  - [ ] c\n\n    More.\n    ```\n    - [ ] \\*\n    ```";
    assert_eq!(read(file), ["☐ a | 1. why not", "☑ b", "☐ c | More.\n```\n- [ ] \\*\n```"]);
    assert_eq!(read("1. a\n\t- [x] b\n\t\t- [ ] c\n2. d"), ["☑ b", "☐ c"]);
    assert_eq!(read("- [ ] a\n> why\n> - not"), ["☐ a | why\n- not"]);
}

#[test]
fn a_bullet_with_no_box_is_no_item() {
    assert_eq!(read("- a\n- [x] b\n* c\n\n- [ ] d\n\n1. e"), ["☑ b", "☐ d"]);
}

#[test]
fn wrapped_lines_are_joined() {
    assert_eq!(read("- [ ] a\n      B\nc\n- [ ] d"), ["☐ a B c", "☐ d"]);
    let long = "word ".repeat(13);
    assert_eq!(read(format!("- [ ] {long}\nPostgreSQL")), [format!("☐ {long}PostgreSQL")]);
}

#[test]
fn any_line_ending_and_any_marked_encoding_read_alike() {
    for ending in ["\n", "\r\n", "\r"] {
        for mark in ["", "\u{feff}"] {
            let text = format!("{mark}- [x] 计划 😀{ending}  > é{ending}- [ ] b{ending}");
            let utf16 =
                |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
            for file in
                [text.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
            {
                if mark.is_empty() && file != text.as_bytes() {
                    assert!(refusal(&file).ends_with("save the file as UTF-8 text"), "{file:?}");
                } else {
                    assert_eq!(read(&file), ["☑ 计划 😀 | é", "☐ b"], "{file:?}");
                }
            }
        }
    }
}

#[test]
fn colour_codes_and_invisible_characters_hide_no_item() {
    let file = "- [x] a\n- [ ] b\n\u{200e}- [ ] c (in\u{a0}progress)\n\x1a";
    assert_eq!(read(file), ["☑ a", "☐ b", "▶ c"]);
    assert!(
        refusal("- [ ] a\n\x1b[1;32m- [x] b\x1b[0m")
            .starts_with("line 2: this has a terminal's escape code")
    );
}

#[test]
fn a_refusal_names_the_line_and_the_cause() {
    let cases: [(&[u8], &str); 15] = [
        (b"# Plan\n\nDo the thing.", "line 3: there is text but no checklist"),
        (b"# Plan", "line 1: there is text but no checklist"),
        (b"Plan\n1. a\n2. b", "line 2: this list has no checkboxes"),
        (b"Here:\n```\n- [ ] a\n```", "line 2: the only checklist is in this code block"),
        (b"- [ ] a\n```\n- [ ] b", "line 2: this code block is never closed"),
        (b"- [ ] a\n<!--\n- [ ] b", "line 2: this comment is never closed"),
        (b"- [ ] a\n- [?] b", "line 2: [?] is not a status"),
        (b"- [ ] a\n\n| b | [x] |", "line 3: this checkbox does not begin an item"),
        (b"- [ ] a\n# More\n- b [x]", "line 3: this checkbox does not begin an item"),
        (b"Next: [ ] a\n- [ ] b", "line 1: this checkbox does not begin an item"),
        (b"- [ ] ", "line 1: this item has no text"),
        (b"- [ ] a\n- [ ]\n  > b", "line 2: this item has a note but no text"),
        (b"- [ ] a\r\n- [ ] caf\xE9", "line 2: this is not UTF-8"),
        (b"- [ ] a\0", "line 1: this has a NUL byte"),
        (b"\xFF\xFE[\0]\0a\0\n\0b", "line 2: this is not UTF-8"),
    ];
    for (file, start) in cases {
        assert!(refusal(file).starts_with(start), "{}", refusal(file));
    }
    assert!(refusal("- a\n".repeat(100_001)).ends_with("more than 100000 list items"));
}

#[test]
fn a_file_that_would_swell_in_the_parser_is_refused() {
    let file = format!("- [ ] a\n{}", "\\*".repeat(500_000));
    assert_eq!(
        refusal(file),
        "line 2: the file has more than 1000000 line breaks and punctuation marks"
    );
}

#[test]
fn what_commonmark_would_misread_is_read_as_meant() {
    assert_eq!(read("<!-- a --> <!--\n- [ ] b\n-->\n- [ ] c"), ["☐ c"]);
    assert_eq!(read("~~~ One ~~~\n- [ ] a &copy; [b](c\\_d)"), ["☐ a &copy; [b](c_d)"]);
    assert_eq!(read("- [ ] a\n  ```\npasted\n  ```\n- [ ] b"), ["☐ a | ```\npasted\n```", "☐ b"]);
}

pub(super) fn text() -> impl Strategy<Value = String> {
    let markup = "\\ ` ``` * ** _ ~ ~~ [ ] ( ) ]( ! < > <!-- --> -- <b> & &amp; &#10; ; # - + = | : $ 1 . a é • ☐ \
        [x] (blocked) id: http:// www. @ \n \n \r \t \0 \x1b[2J \u{85} \u{a0} \u{feff} \u{202e}";
    let pieces: Vec<_> = markup
        .split(' ')
        .chain([" "; 8])
        .chain(["- [ ] ", "(in progress)"])
        .map(String::from)
        .collect();
    let piece =
        prop_oneof![9 => prop::sample::select(pieces), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 1..10)
        .prop_map(|pieces| pieces.concat().trim().to_owned())
        .prop_filter("text is not empty", |text| !text.is_empty())
}

fn plan() -> impl Strategy<Value = Plan> {
    let fields = (text(), prop::sample::select(&STATUSES), prop::option::of(text()));
    prop::collection::btree_map(text(), fields, 1..4).prop_map(|items| {
        Plan::of(
            items
                .into_iter()
                .map(|(id, (content, status, note))| Item::new(id, content, status, note))
                .collect(),
        )
    })
}

/// What a browser would show of each task, less white space. Panics on markup that is not ours.
fn rendered(file: &str) -> Vec<String> {
    let options = Options::ENABLE_TASKLISTS
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_MATH
        | Options::ENABLE_GFM;
    let mut tasks = Vec::new();
    for event in Parser::new_ext(file, options) {
        let visible = match event {
            Event::Start(Tag::Item) => {
                tasks.push(String::new());
                continue;
            }
            Event::TaskListMarker(ticked) => format!("<{ticked}>"),
            Event::Text(text) => text.to_string(),
            Event::Start(Tag::Emphasis) => "<em>".into(),
            Event::Start(Tag::Strikethrough) => "<del>".into(),
            Event::Start(Tag::BlockQuote(None)) => "<quote>".into(),
            Event::InlineHtml(html) if html.starts_with("<!-- id: ") => "<id>".into(),
            Event::Start(Tag::List(None) | Tag::Paragraph) | Event::End(_) | Event::SoftBreak => {
                continue;
            }
            other => panic!("{other:?} in {file}"),
        };
        tasks.last_mut().unwrap().extend(visible.split_whitespace());
    }
    tasks
}

proptest! {
    #![proptest_config(crate::seeded(3000))]

    #[test]
    fn any_plan_reads_back_unchanged(plan in plan()) {
        let file = plan.to_markdown();
        prop_assert!(!file.contains(|c: char| c.is_control() && c != '\n'));
        let written = plan.items.into_iter().map(|Item { id, content, status, note, .. }| {
            Draft { id: Some(id), content: Some(content), status: Some(status), note, ..Draft::default() }
        });
        prop_assert_eq!(drafts(&file), written.collect::<Vec<_>>(), "{}", file);
    }

    #[test]
    fn any_plan_renders_as_a_task_list_of_text(plan in plan()) {
        let expected = plan.items.iter().map(|Item { content, status, note, .. }| {
            let label = match status {
                Pending => format!("<false>{content}"),
                InProgress => format!("<false>{content}<em>(in progress)"),
                Completed => format!("<true>{content}"),
                Blocked => format!("<false>{content}<em>(blocked)"),
                Cancelled => format!("<false><del>{content}"),
            };
            let note = note.as_ref().map(|note| format!("<quote>{note}")).unwrap_or_default();
            format!("{label}<id>{note}").replace('\0', "\u{fffd}").split_whitespace().collect::<String>()
        });
        let file = plan.to_markdown();
        prop_assert_eq!(rendered(&file), expected.collect::<Vec<_>>(), "{}", file);
    }
}

#[test]
fn a_letter_in_brackets_is_a_label_unless_it_stands_among_boxes() {
    assert_eq!(
        read("- [ ] T1 [P] Make folders\n\n## Notes\n\n- [P] can run in parallel\n"),
        ["☐ T1 [P] Make folders"]
    );
    assert_eq!(read("- [ ] a\n  - [A] first way\n"), ["☐ a | - [A] first way"]);
    for file in ["- [ ] a\n- [V] b\n", "- [ ] a\n\n## Later\n\n- [?] b\n"] {
        assert!(refusal(file).contains("line "), "{file}");
    }
}

#[test]
fn a_star_after_the_box_makes_a_task_optional() {
    assert_eq!(
        read("- [ ]* 2.2 Add tests\n- [x]\\* Tidy\n- [ ] *Soon*\n"),
        ["☐ 2.2 Add tests (optional)", "☑ Tidy (optional)", "☐ *Soon*"]
    );
}

#[test]
fn plain_bullets_under_a_task_are_its_details() {
    let details = "\n  - [x] Add the table\n  - _Requirements: 2.1_\n";
    assert_eq!(
        read(format!("- [x] Store{details}")),
        ["☑ Store | - _Requirements: 2.1_", "☑ Add the table"]
    );
    assert_eq!(read(format!("- [ ] Store{details}")).len(), 2);
}
