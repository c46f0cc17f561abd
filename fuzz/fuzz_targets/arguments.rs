//! Each line is the arguments of a call. Whatever they say, the plan stays valid and its listings in budget.

#![no_main]

use std::collections::HashSet;

use plantail_core::plan::{
    Changes, Focus, Form, Guard, Knowledge, MIN_BUDGET, Plan, Rules, Write, Writer, tokens,
};

libfuzzer_sys::fuzz_target!(|calls: &str| {
    let guard = [Guard::Off, Guard::Warn, Guard::Strict][calls.len() % 3];
    let rules = Rules {
        guard,
        budget: MIN_BUDGET + calls.len() % 50,
        max_items: 12,
        max_item_chars: 400,
        checks: None,
    };
    let (mut plan, mut knowledge) = (Plan::default(), Knowledge::default());
    for arguments in calls.lines().take(6) {
        let Ok(write) = Write::parse(arguments) else { continue };
        let Ok(accepted) = plan.apply(&write, Writer::alone(&knowledge), &rules) else { continue };
        is_valid(&accepted.plan, &rules);
        Changes::between(&plan, &accepted.plan);
        knowledge.note_written(&accepted);
        knowledge.note_listed(
            &accepted.plan,
            &accepted.result(rules.budget, false, Focus::default(), None),
        );
        plan = accepted.plan;
    }

    assert!(
        tokens::count(&plan.checklist(rules.budget, &Focus::default(), &|_| true).text)
            <= rules.budget
    );
    let recitation = plan.recitation(
        rules.budget,
        &Focus { edited_by_person: true, ..Focus::default() },
        Form::Whole { with_ids: true },
    );
    assert_eq!(recitation.is_some(), plan.open_items().next().is_some());
    if let Some(listing) = recitation {
        assert!(tokens::count(&listing.text) <= rules.budget, "{}", listing.text);
        for tag in ["<plan-status", "</plan-status"] {
            assert_eq!(
                listing.text.to_ascii_lowercase().matches(tag).count(),
                1,
                "{}",
                listing.text
            );
        }
    }
});

fn is_valid(plan: &Plan, rules: &Rules) {
    assert!(plan.items.len() <= rules.max_items);
    let ids: HashSet<_> = plan.items.iter().map(|item| &item.id).collect();
    assert_eq!(ids.len(), plan.items.len(), "an id is repeated in {plan:?}");
    for text in
        plan.items.iter().flat_map(|item| [&item.id, &item.content].into_iter().chain(&item.note))
    {
        assert!(
            !text.is_empty() && text.trim() == text && text.chars().count() <= rules.max_item_chars
        );
    }
}
