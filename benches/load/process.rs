//! What Linux knows of a process and all its descendants.

use std::{collections::HashMap, fs, path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};

/// The scheduler's count of nanoseconds for each thread. The counts in `stat` move only in 10 ms ticks.
pub struct CpuTimes(HashMap<PathBuf, u64>);

impl CpuTimes {
    pub fn of(pid: u32) -> Result<Self> {
        let nanoseconds = |thread: PathBuf| {
            let count = fs::read_to_string(thread.join("schedstat"))
                .ok()?
                .split(' ')
                .next()?
                .parse()
                .ok()?;
            Some((thread, count))
        };
        let times: HashMap<_, _> =
            family(pid).into_iter().flat_map(threads).filter_map(nanoseconds).collect();
        ensure!(!times.is_empty(), "cannot read /proc/{pid}/schedstat");
        Ok(Self(times))
    }

    /// Counts by thread, so that one that has retired since `earlier` does not take its past out of the sum.
    pub fn since(&self, earlier: &Self) -> Duration {
        let spent =
            |(thread, now): (_, &u64)| now.saturating_sub(*earlier.0.get(thread).unwrap_or(&0));
        Duration::from_nanos(self.0.iter().map(spent).sum())
    }
}

pub fn resident_kib(pid: u32) -> Result<f64> {
    // Unlike `status`, this walks the page tables and so is exact.
    let resident =
        |pid| field(&format!("/proc/{pid}/smaps_rollup"), "Rss")?.strip_suffix(" kB")?.parse().ok();
    let sizes = family(pid).into_iter().filter_map::<f64, _>(resident);
    sizes.reduce(|a, b| a + b).with_context(|| format!("cannot read /proc/{pid}/smaps_rollup"))
}

/// What the process has given the disk to write, whether or not that has happened yet. Sockets do
/// not count, and neither does a file system in memory.
pub fn written_bytes(pid: u32) -> Option<u64> {
    field(&format!("/proc/{pid}/io"), "write_bytes")?.parse().ok()
}

/// The first and the last CPU that this process may use.
pub fn outer_cpus() -> Result<(String, String)> {
    let list = field("/proc/self/status", "Cpus_allowed_list")
        .context("the load test needs Linux's /proc")?;
    let mut ends = list.split([',', '-']).map(str::to_owned);
    let first = ends.next().unwrap_or_default();
    Ok((first.clone(), ends.next_back().unwrap_or(first)))
}

pub fn field(path: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().to_owned())
}

fn threads(pid: u32) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// Goes by every process's parent, since not all kernels list a process's children.
fn family(root: u32) -> Vec<u32> {
    let with_parent = |entry: fs::DirEntry| {
        let pid: u32 = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        Some((pid, stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse::<u32>().ok()?))
    };
    let mut others: Vec<_> =
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent).collect();
    let mut family = vec![root];
    while let Some(at) = others.iter().position(|(_, parent)| family.contains(parent)) {
        family.push(others.swap_remove(at).0);
    }
    family
}
