//! What the process holds, by its own gauges and, on Linux, by the kernel's account.

use std::{fs, time::Instant};

use crate::support::*;

/// Taken of a proxy that has served nothing yet.
pub struct Census {
    proxy: Proxy,
    at_rest: Holdings,
}

#[derive(Debug)]
struct Holdings {
    tasks: u64,
    connections: u64,
    buffered_bytes: u64,
    sockets: usize,
}

impl Census {
    pub async fn of(proxy: &Proxy) -> Self {
        Self { proxy: proxy.clone(), at_rest: Holdings::of(proxy).await }
    }

    /// Waits until the proxy holds no more than it did at rest.
    pub async fn assert_no_leak(&self) {
        let (rest, started) = (&self.at_rest, Instant::now());
        eventually("the proxy to let go", async || {
            let now = Holdings::of(&self.proxy).await;
            let is_at_rest = now.tasks <= rest.tasks
                && now.connections <= rest.connections
                && now.buffered_bytes == 0
                && now.sockets <= rest.sockets;
            assert!(
                is_at_rest || started.elapsed() < PATIENCE / 2,
                "it holds {now:?}, and had {rest:?}"
            );
            is_at_rest.then_some(())
        })
        .await;
    }

    /// The same, for a test that rightly leaves connections in the upstream pool. A reload empties it.
    pub async fn assert_no_leak_but_the_pool(&self) {
        self.proxy.signal(rustix::process::Signal::HUP);
        self.assert_no_leak().await;
    }

    /// The most memory that it has ever had, in bytes. Zero where the system does not say.
    pub fn peak_memory(&self) -> usize {
        let status =
            fs::read_to_string(format!("/proc/{}/status", self.proxy.pid())).unwrap_or_default();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        line.map_or(0, |line| line.trim_end_matches("kB").trim().parse::<usize>().unwrap() * 1024)
    }
}

impl Holdings {
    async fn of(proxy: &Proxy) -> Self {
        let descriptors =
            fs::read_dir(format!("/proc/{}/fd", proxy.pid())).into_iter().flatten().flatten();
        let targets = descriptors.filter_map(|entry| fs::read_link(entry.path()).ok());
        let sockets =
            targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count();
        let metrics = http::get(&proxy.url("/metrics")).send().await.text();
        Self {
            tasks: find(&metrics, "tasks"),
            connections: find(&metrics, "connections"),
            buffered_bytes: find(&metrics, "buffered_bytes"),
            sockets,
        }
    }
}

pub async fn gauge(proxy: &Proxy, name: &str) -> u64 {
    find(&http::get(&proxy.url("/metrics")).send().await.text(), name)
}

fn find(metrics: &str, name: &str) -> u64 {
    let value = metrics.lines().find_map(|line| line.strip_prefix(&format!("plantail_{name} ")));
    value.unwrap_or_else(|| panic!("no {name} in {metrics}")).parse().unwrap()
}
