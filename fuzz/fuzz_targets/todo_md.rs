//! Any file is read or refused, and any plan reads back as it was written.

#![no_main]

use plantail_core::plan::{Guard, Item, Plan, Rules, Status, Write};

const RULES: Rules = Rules {
    guard: Guard::Off,
    budget: 256,
    max_items: usize::MAX,
    max_item_chars: usize::MAX,
    checks: None,
};
const STATUSES: [Status; 5] =
    [Status::Pending, Status::InProgress, Status::Completed, Status::Blocked, Status::Cancelled];

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    match Write::from_markdown(file) {
        Ok(write) => match Plan::NONE.edit(Plan::NONE, &write, &RULES) {
            Ok(plan) => reads_back(&plan),
            Err(fault) => assert!(fault.to_string().contains("`id` is over the limit"), "{fault}"),
        },
        Err(error) => {
            let fault = error.to_string();
            assert!(fault.starts_with("line ") && !fault.contains(char::is_control), "{fault:?}");
        }
    }

    let text = String::from_utf8_lossy(file).trim().to_owned();
    if !text.is_empty() {
        let status = STATUSES[file.len() % STATUSES.len()];
        let item = Item::new(text.clone(), text.clone(), status, Some(text));
        reads_back(&Plan::of(vec![item]));
    }
});

fn reads_back(plan: &Plan) {
    let file = plan.to_markdown();
    assert!(!file.contains(|c: char| c.is_control() && c != '\n'), "{file:?}");
    let drafts = Write::from_markdown(file.as_bytes()).unwrap().drafts;
    assert_eq!(drafts.len(), plan.items.len(), "{file}");
    let items = drafts.into_iter().zip(&plan.items).map(|(draft, item)| Item {
        id: draft.id.unwrap(),
        content: draft.content.unwrap(),
        status: draft.status.unwrap(),
        note: draft.note,
        ..item.clone()
    });
    assert_eq!(items.collect::<Vec<_>>(), plan.items, "{file}");
}
