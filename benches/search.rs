//! A search of 100,000 plans, and what it does to the lookups of turns.
//!
//! It uses SQLite, or the empty database that `PLANTAIL_STORE` names.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream};
use plantail::{Config, Filter, Store, Tenant};
use plantail_core::{
    plan::{Item, Plan, Status},
    session::{Author, Id, Labels, PlanState, Revision},
};

const SESSIONS: usize = 100_000;
const ROUNDS: usize = 9;
const PAGE: u64 = 50;
const STEPS: [&str; 7] = [
    "Read the code that handles it",
    "Reproduce the fault with a test",
    "Write the change, keeping the old behaviour",
    "Update the callers",
    "Run the integration suite",
    "Update the documentation",
    "Ask for a review",
];

async fn add_session(store: &Store, tenant: &Tenant, n: usize) {
    let first = format!("Fix what ticket {n} describes");
    let status = if n.is_multiple_of(10_000) { Status::Blocked } else { Status::Completed };
    let item = |(id, text): (usize, &str)| Item::new(id.to_string(), text.into(), status, None);
    let plan = Plan::of([&*first].into_iter().chain(STEPS).enumerate().map(item).collect());
    let revision = Revision::new(Id::new(1, 1), Plan::NONE, plan, Author::Person, Vec::new());
    let labels =
        Labels { project: Some(format!("/home/dev/project-{}", n % 200)), ..Labels::default() };
    let session = tenant.new_session(Some(&format!("run-{n}")));
    assert!(store.edit(&session, true, &revision, &labels, None).await.unwrap());
}

/// The median and the longest, in milliseconds.
async fn time(rounds: usize, work: impl AsyncFn()) -> String {
    let mut times = Vec::new();
    for _ in 0..rounds {
        let started = Instant::now();
        work().await;
        times.push(started.elapsed().as_secs_f64() * 1e3);
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    times.sort_by(f64::total_cmp);
    format!("{:.2} | {:.2}", times[rounds / 2], times[rounds - 1])
}

async fn measure(config: Config) {
    let store: Arc<Store> = Store::open(&config).await.unwrap();
    let tenant = Tenant::new(&store, "bench");
    if store.count_sessions("bench").await.unwrap() == 0 {
        stream::iter(0..SESSIONS)
            .for_each_concurrent(64, |n| add_session(&store, &tenant, n))
            .await;
    }
    let search = async |filter: &Filter| {
        let places =
            store.search(Some("bench"), filter, config.stalling(), None, PAGE).await.unwrap();
        store.overviews(places.into_iter().map(|(_, id)| id).collect()).await.unwrap().len()
    };
    let text = |text: &str| Filter {
        text: Some(text.into()),
        states: PlanState::ALL.into(),
        project: None,
    };
    println!("| | Median, ms | Longest, ms |\n|---|--:|--:|");
    for (name, filter, expected) in [
        ("A word that one plan has", text("77777"), 1),
        ("A word that every plan has", text("REVIEW"), 50),
        ("Both", text("review 77777"), 1),
        ("A word that no plan has, of common letters", text("export"), 0),
        (
            "A state that ten have",
            Filter { states: vec![PlanState::Blocked], ..Filter::default() },
            10,
        ),
        ("A project", Filter { project: Some("project-7".into()), ..Filter::default() }, 50),
    ] {
        println!(
            "| {name} | {} |",
            time(ROUNDS, async || assert_eq!(search(&filter).await, expected)).await
        );
    }

    let look_up = async || assert!(tenant.session(&store, "run-5").await.unwrap().is_some());
    println!("| A turn's lookup | {} |", time(500, look_up).await);
    let searching =
        stream::repeat(()).for_each_concurrent(32, async |()| _ = search(&text("77777")).await);
    tokio::select! {
        times = time(500, look_up) => println!("| The same, behind 32 searches | {times} |"),
        () = searching => {}
    }
}

fn main() {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut config = Config { data_dir: Some(dir.path().into()), ..Config::default() };
    config.store.url = std::env::var("PLANTAIL_STORE").ok().map(Into::into);
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(measure(config));
}
