//! The agent's command line: the flags that the user gave it, and ours among them.

use std::{ffi::OsString, ops::Range};

pub(super) struct CommandLine {
    pub program: OsString,
    pub arguments: Vec<OsString>,
}

impl CommandLine {
    /// `command` is not empty.
    pub fn new(command: &[OsString]) -> Self {
        Self { program: command[0].clone(), arguments: command[1..].to_vec() }
    }

    pub fn first(&self) -> Option<&str> {
        self.arguments.first()?.to_str()
    }

    pub fn begins_with(&self, word: &str) -> bool {
        self.first() == Some(word)
    }

    pub fn has(&self, flags: &[&str]) -> bool {
        self.options().any(|argument| flags.contains(&argument))
    }

    /// The last that was given.
    pub fn value_of(&self, flags: &[&str]) -> Option<&str> {
        self.values_of(flags).pop()
    }

    pub fn values_of(&self, flags: &[&str]) -> Vec<&str> {
        self.find(flags).into_iter().map(|(_, value)| value).collect()
    }

    /// It goes before the user's.
    pub fn add_flag(&mut self, flag: &str, value: String) {
        self.arguments.splice(..0, [flag.into(), value.into()]);
    }

    /// Adds the first of `flags` after the user's last use of any, so that ours wins.
    pub fn add_flag_after(&mut self, flags: &[&str], value: String) {
        let at = self.find(flags).pop().map_or(0, |(place, _)| place.end);
        self.arguments.splice(at..at, [flags[0].into(), value.into()]);
    }

    /// Takes the place of the user's last use of `flag`, if there is one.
    pub fn replace_flag(&mut self, flag: &str, value: String) {
        let place = self.find(&[flag]).pop().map_or(0..0, |(place, _)| place);
        self.arguments.splice(place, [flag.into(), value.into()]);
    }

    /// Each use of `flags`, as `--flag VALUE`, `--flag=VALUE` or `-fVALUE`: where it stands, and its value.
    fn find(&self, flags: &[&str]) -> Vec<(Range<usize>, &str)> {
        let mut found = Vec::new();
        let mut options = self.options().enumerate();
        while let Some((at, argument)) = options.next() {
            let joined = |flag: &&str| {
                let rest = argument.strip_prefix(flag)?;
                rest.strip_prefix('=').or(Some(rest).filter(|_| !flag.starts_with("--")))
            };
            if flags.contains(&argument) {
                found.extend(options.next().map(|(_, value)| (at..at + 2, value)));
            } else {
                found.extend(flags.iter().find_map(joined).map(|value| (at..at + 1, value)));
            }
        }
        found
    }

    /// What follows `--` is a prompt.
    fn options(&self) -> impl Iterator<Item = &str> {
        let texts = self.arguments.iter().map(|argument| argument.to_str().unwrap_or_default());
        texts.take_while(|argument| *argument != "--")
    }
}
