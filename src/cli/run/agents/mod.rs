//! The agents that a variable is not enough for. Each has an override of its own that lasts for one run.
//!
//! An agent's file here finds its provider as the agent does. It never takes an address from a file that the agent
//! would not trust, since the user's key would follow it. What it cannot redirect becomes an obstacle, which the user
//! is told of.

mod claude;
mod cline;
mod codex;
mod continue_cli;
mod crush;
mod gemini;
mod opencode;
mod pi;
mod settings;

use std::{ffi::OsString, path::Path};

use super::detour::Detour;

pub(super) struct Agent {
    /// The names that it is installed under.
    pub programs: &'static [&'static str],
    connect: fn(&mut Detour) -> Option<()>,
    /// Its commands that call no model. Some would be a prompt if a flag of ours came before them.
    commands: &'static [&'static str],
    /// With any of these it leaves its work to a process that outlives the command.
    background_flags: &'static [&'static str],
    /// What to paste, with `{url}` for our address, and where.
    by_hand: (&'static str, &'static str),
    /// The one variable that has its address, when its files have none.
    pub url_variable: Option<&'static str>,
}

/// An agent that reads a variable, and is listed for its advice.
const PLAIN: Agent = Agent {
    programs: &[],
    connect: |_| None,
    commands: &[],
    background_flags: &[],
    by_hand: ("{url}/v1", "as its base URL, without /v1 for Anthropic's, Google's or Ollama's SDK"),
    url_variable: None,
};

pub(super) const AGENTS: &[Agent] = &[
    claude::CLAUDE,
    cline::CLINE,
    codex::CODEX,
    continue_cli::CONTINUE,
    crush::CRUSH,
    gemini::GEMINI,
    opencode::KILO,
    opencode::OPENCODE,
    pi::PI,
    Agent {
        programs: &["ollama"],
        by_hand: ("export OLLAMA_HOST={url}", "in your shell"),
        ..PLAIN
    },
];

impl Agent {
    pub fn of(command: &[OsString]) -> &'static Self {
        let program = command.first().and_then(|path| Path::new(path).file_stem());
        let is_named = |name: &&str| program.is_some_and(|program| program == *name);
        AGENTS.iter().find(|agent| agent.programs.iter().any(is_named)).unwrap_or(&PLAIN)
    }

    pub fn is_known(&self) -> bool {
        !self.programs.is_empty()
    }

    pub fn connect(&self, detour: &mut Detour) {
        if !self.commands.iter().any(|command| detour.command.begins_with(command)) {
            (self.connect)(detour);
        }
    }

    pub fn background_flag(&self, detour: &Detour) -> Option<&'static str> {
        self.background_flags.iter().copied().find(|flag| detour.command.has(&[flag]))
    }

    /// The line to paste, and where it goes.
    pub fn advice(&self) -> (&'static str, &'static str) {
        self.by_hand
    }
}
