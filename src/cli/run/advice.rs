//! Lines that the user can paste: the command that they typed, changed as little as it takes.

use std::ffi::OsString;

use super::{
    agents::Agent,
    detour::{Obstacle, Remedy},
    secrets::{self, HIDDEN},
};
use crate::cli::terminal::inert;

const ADDRESS: &str = "127.0.0.1:8787";
/// The flags that choose a run's plan.
const PLAN_FLAGS: [&str; 4] = ["--continue", "--plan", "--session", "--sync"];
/// Those that say where the plans are.
const STORE_FLAGS: [&str; 4] = ["--config", "--data-dir", "--server", "--store"];

/// What the user typed.
pub(super) struct Invocation {
    /// Each flag of ours, with its value if it has one.
    flags: Vec<(String, Option<String>)>,
    command: Vec<String>,
    agent: &'static Agent,
}

impl Invocation {
    /// `command` is the end of this process's arguments, or else stands for an agent that was not named.
    pub fn of(command: &[OsString], is_typed: bool) -> Self {
        let text = |argument: &OsString| argument.to_string_lossy().into_owned();
        let mut words: Vec<_> = std::env::args_os().skip(1).map(|word| text(&word)).collect();
        words.truncate(words.len().saturating_sub(if is_typed { command.len() } else { 0 }));
        let mut flags: Vec<(String, Option<String>)> = Vec::new();
        let mut has_subcommand = false;
        for word in words.into_iter().filter(|word| word != "--") {
            match (word.split_once('='), flags.last_mut()) {
                (Some((flag, value)), _) if flag.starts_with("--") => {
                    flags.push((flag.into(), Some(value.into())))
                }
                _ if word.starts_with('-') && word != "-" => flags.push((word, None)),
                // Every flag that may come before the subcommand takes a value.
                (_, Some((_, value @ None))) => *value = Some(word),
                _ if !has_subcommand => has_subcommand = true,
                _ => flags.push((word, None)),
            }
        }
        Self { flags, command: command.iter().map(text).collect(), agent: Agent::of(command) }
    }

    pub fn program(&self) -> String {
        let name = std::path::Path::new(&self.command[0]).file_name().unwrap_or_default();
        quoted(&name.to_string_lossy())
    }

    /// The same run again, on the plan that `choice` names.
    pub fn going_on(&self, choice: &[&str]) -> String {
        self.run_with(choice, &PLAN_FLAGS)
    }

    /// The file of `--plan`, if the run cannot go on without it.
    pub fn file_of_checks(&self) -> Option<&str> {
        let given = |name: &str| self.flags.iter().find(|(flag, _)| flag == name);
        given("--item-checks").and(given("--plan"))?.1.as_deref()
    }

    pub fn on_plan(&self, command: &str, session: &str) -> String {
        let words = self.words(|flag| STORE_FLAGS.contains(&flag));
        [vec![format!("plantail {command}"), quoted(session)], words].concat().join(" ")
    }

    /// How to connect the agent by hand, where nothing more is known of why it did not come.
    pub fn by_hand(&self) -> String {
        let (line, place) = self.agent.advice();
        self.remedy(&Remedy { line: line.into(), place: place.into(), upstream: None })
    }

    pub fn past(&self, obstacle: &Obstacle) -> String {
        let remedy = obstacle.remedy.as_ref().map(|it| format!(". Put this {}", self.remedy(it)));
        inert(&obstacle.reason) + &remedy.unwrap_or_default()
    }

    /// For an agent that outlives its command.
    pub fn with_serve(&self, upstream: Option<String>) -> String {
        let (line, place) = self.agent.advice();
        let is_kept = |flag: &str| STORE_FLAGS.contains(&flag) || flag == "--upstream";
        let mut words = [vec!["plantail serve".into()], self.words(is_kept)].concat();
        words.extend(upstream.iter().flat_map(|url| ["--upstream".into(), quoted(url)]));
        format!(
            "Keep this running:\n    {}\nand put this {place}:\n    {}",
            words.join(" "),
            filled(line)
        )
    }

    fn remedy(&self, Remedy { line, place, upstream }: &Remedy) -> String {
        let upstream = upstream.as_ref().map_or("PROVIDER_URL".into(), ToString::to_string);
        let mut added = vec!["--listen", ADDRESS];
        if !self.flags.iter().any(|(flag, _)| flag == "--upstream") {
            added.extend(["--upstream", &upstream]);
        }
        let command = self.run_with(&added, &["--listen"]);
        format!("{}:\n    {}\nand run:\n    {command}", inert(place), filled(line))
    }

    fn run_with(&self, added: &[&str], left_out: &[&str]) -> String {
        let mut words = vec!["plantail run".to_owned()];
        words.extend(added.iter().map(|word| quoted(word)));
        // What the person has accepted is not what the next run will find.
        words.extend(self.words(|flag| !left_out.contains(&flag) && flag != "--accept-checks"));
        words.push("--".into());
        let mut follows_secret_flag = false;
        for word in &self.command {
            let shown = if follows_secret_flag { HIDDEN.into() } else { secrets::hidden_in(word) };
            words.push(quoted(&shown));
            follows_secret_flag = secrets::comes_after(word);
        }
        words.join(" ")
    }

    fn words(&self, is_kept: impl Fn(&str) -> bool) -> Vec<String> {
        let mut words = Vec::new();
        for (flag, value) in self.flags.iter().filter(|(flag, _)| is_kept(flag)) {
            words.push(quoted(flag));
            // A password or a key in a URL must not reach a log.
            let is_secret = |url: &str| {
                matches!(&**flag, "--store" | "--upstream")
                    && (url.contains('?') || url.contains("password=") || has_password(url))
            };
            let shown =
                |it: &str| if is_secret(it) { HIDDEN.into() } else { secrets::hidden_in(it) };
            words.extend(value.iter().map(|it| quoted(&shown(it))));
        }
        words
    }
}

fn filled(line: &str) -> String {
    inert(&line.replace("{url}", &format!("http://{ADDRESS}")))
}

fn has_password(url: &str) -> bool {
    let user = url.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    user.is_some_and(|(user, _)| user.contains(':'))
}

/// One word for a shell, on one line, with nothing in it that a terminal would obey.
fn quoted(word: &str) -> String {
    if inert(word) == word {
        return shell_words::quote(word).into_owned();
    }
    let spell = |c: char| match c {
        '\n' => r"\n".into(),
        '\\' | '\'' => format!("\\{c}"),
        c if inert(&c.to_string()) == c.to_string() => c.to_string(),
        c => c.to_string().bytes().map(|byte| format!("\\x{byte:02x}")).collect(),
    };
    format!("$'{}'", word.chars().map(spell).collect::<String>())
}
