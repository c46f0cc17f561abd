//! The processes that a command has left running, which have lost their proxy. Only Linux tells of them.

use std::{fs, path::Path, time::Duration};

/// For the helpers of an agent, which end just after it.
const GRACE: Duration = Duration::from_millis(50);
const LOOKS: usize = 6;

/// The names of the processes that have inherited `variable` with this value.
pub(super) async fn names(variable: &str, value: &str) -> Vec<String> {
    let entry = format!("{variable}={value}");
    let mut names = look(&entry);
    for _ in 1..LOOKS {
        if names.is_empty() {
            break;
        }
        tokio::time::sleep(GRACE).await;
        names = look(&entry);
    }
    names
}

fn look(entry: &str) -> Vec<String> {
    let Some((_, our_start)) = name_and_start(Path::new("/proc/self")) else { return Vec::new() };
    let heir = |process: fs::DirEntry| {
        let (name, _) = name_and_start(&process.path()).filter(|(_, start)| *start >= our_start)?;
        let variables = fs::read(process.path().join("environ")).ok()?;
        variables.split(|byte| *byte == 0).any(|it| it == entry.as_bytes()).then_some(name)
    };
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut names: Vec<_> = processes.filter_map(heir).collect();
    names.sort();
    names.dedup();
    names
}

/// From `PID (NAME) STATE ...`, whose 22nd field is the time of its start.
fn name_and_start(process: &Path) -> Option<(String, u64)> {
    let stat = fs::read_to_string(process.join("stat")).ok()?;
    let (name, fields) = stat.split_once('(')?.1.rsplit_once(") ")?;
    Some((name.to_owned(), fields.split(' ').nth(19)?.parse().ok()?))
}
