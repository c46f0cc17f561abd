//! What a person waits for: the plan API, and the commands from start to end.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use http::Method;

use crate::{
    figures::{Measure, Readings, quantile},
    rig::{Proxy, Rig},
    text,
    workload::CONNECTIONS,
};

/// The name of the plan that is read and written, and a word that no other plan has.
const SUBJECT: &str = "zebra";

/// Each with its label.
const READS: [(&str, &str); 4] = [
    ("GET the sessions", "sessions"),
    ("GET a search", "sessions?q=zebra"),
    ("GET a session", "sessions/zebra"),
    ("GET its todo.md", "sessions/zebra/todo.md"),
];

/// Each with a word that it must print.
const COMMANDS: [(&str, &str); 5] = [
    ("--version", "plantail"),
    ("sessions", SUBJECT),
    ("show zebra", SUBJECT),
    ("log zebra", "revision"),
    ("run -q -- echo started", "started"),
];

/// What the store holds.
#[derive(Clone, Copy)]
pub struct Plans {
    /// The others have eight items.
    pub count: usize,
    /// In the one that is read and written.
    pub items: usize,
    /// How often a round makes each call. It runs each command a quarter as often.
    pub repeats: usize,
}

impl Plans {
    pub fn label(self) -> String {
        format!("{} plans, one of {} items", self.count, self.items)
    }

    /// Enough to see that it works.
    pub fn token(self) -> Self {
        Self { count: 2, repeats: 1, ..self }
    }

    pub async fn store(self, proxy: &Proxy) -> Result<()> {
        let shares = (0..CONNECTIONS).map(async |share| {
            for number in (1..self.count).skip(share).step_by(CONNECTIONS) {
                let route = format!("sessions/plan-{number}/todo.md");
                proxy.client.plan_api(Method::PUT, &route, checklist("Work", 8)).await?;
            }
            anyhow::Ok(())
        });
        try_join_all(shares).await.map(drop)
    }

    pub async fn run(self, rig: &Rig, proxy: &Proxy) -> Result<Readings> {
        let put = async || {
            // One item is new each time, so that there is something to store.
            let new_item = format!("Item {}", rand::random::<u32>());
            let plan = format!("{}- [ ] {new_item}\n", checklist(SUBJECT, self.items - 1));
            let route = format!("sessions/{SUBJECT}/todo.md");
            proxy.client.plan_api(Method::PUT, &route, plan).await
        };
        let time = median_ms(self.repeats, SUBJECT, put).await?;
        let mut readings = vec![(Measure::Call("PUT its todo.md"), time)];
        for (label, route) in READS {
            let get = async || proxy.client.plan_api(Method::GET, route, String::new()).await;
            let time = median_ms(self.repeats, SUBJECT, get).await.context(label)?;
            readings.push((Measure::Call(label), time));
        }
        for (arguments, word) in COMMANDS {
            let run = async || rig.command(proxy, arguments).await;
            let time = median_ms(self.repeats.div_ceil(4), word, run).await.context(arguments)?;
            readings.push((Measure::Command(arguments), time));
        }
        Ok(readings)
    }
}

fn checklist(word: &str, items: usize) -> String {
    (0..items as u64).map(|at| format!("- [ ] {word} {at}: {}\n", text::words(at, 7))).collect()
}

/// Times `action`, whose answer must have `word` in it.
async fn median_ms(
    repeats: usize,
    word: &str,
    action: impl AsyncFn() -> Result<String>,
) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..repeats {
        let started = Instant::now();
        let answer = action().await?;
        times.push(started.elapsed().as_secs_f64() * 1e3);
        ensure!(answer.contains(word), "the answer lacks {word:?}: {answer:.300}");
    }
    Ok(quantile(&times, 0.5))
}
