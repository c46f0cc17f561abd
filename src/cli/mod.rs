//! The commands.

mod backup;
mod check;
mod demo;
mod edit;
mod keys;
mod plan_api;
mod plan_options;
mod plans;
mod program;
mod project;
mod report;
mod revisions;
mod run;
mod serve;
mod settings;
mod show;
mod signals;
mod status_line;
mod terminal;
mod usage;

use std::{io::ErrorKind, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

use self::settings::{Location, Overrides};

/// Gives any LLM agent a plan that outlives its context. Point the agent's base URL at it.
#[derive(Parser)]
#[command(name = "plantail", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    location: Location,
}

#[derive(Subcommand)]
enum Command {
    /// Run the proxy
    Serve(Overrides),
    /// Run a command with its base-URL variables pointed at a proxy of its own
    Run(run::RunArgs),
    /// Say whether an agent will come through `run`, and where each API would go; calls no model
    Doctor(run::DoctorArgs),
    /// Watch scripted agents work a plan through the real proxy; needs no key
    Demo(demo::DemoArgs),
    /// List or search plans, most recently active first
    Sessions(plans::SessionsArgs),
    /// Show a session's plan
    Show(show::ShowArgs),
    /// Edit a plan in $EDITOR, or write one before the agent starts
    Edit(edit::EditArgs),
    /// Show who changed a plan, and how
    Log(revisions::LogArgs),
    /// Print a plan's receipt as Markdown: who closed each item, and what verified it
    Report(report::ReportArgs),
    /// Make an earlier revision the plan again
    Restore(revisions::RestoreArgs),
    /// Give a session a name, a title or a project
    Rename(plans::RenameArgs),
    /// Delete sessions
    Rm(plans::RemoveArgs),
    /// Add up tokens by owner, model or day
    Usage(usage::UsageArgs),
    /// Manage gateway keys
    #[command(subcommand)]
    Keys(keys::Keys),
    /// Validate the configuration, and try the store and each upstream
    Check(check::CheckArgs),
    /// Write the whole store to a file, as a backup or to move it
    Export {
        /// Standard output if left out
        file: Option<PathBuf>,
    },
    /// Read an export into an empty store, or add what is missing to the store that it came from
    Import {
        /// Standard input if left out
        file: Option<PathBuf>,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    Man { folder: PathBuf },
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    // On one core, a scheduler that hands work between threads only costs.
    let mut runtime = match std::thread::available_parallelism().map_or(1, usize::from) {
        1 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    let outcome = runtime.enable_all().build().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(cli.run());
        runtime.shutdown_background();
        crate::telemetry::flush_log();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        // As with `plantail sessions | head`.
        if error
            .downcast_ref()
            .is_some_and(|error: &std::io::Error| error.kind() == ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        terminal::complain(&error);
        ExitCode::FAILURE
    })
}

impl Cli {
    async fn run(self) -> Result<ExitCode> {
        let location = &self.location;
        match self.command {
            Command::Run(run) => return run.run(location).await,
            Command::Doctor(doctor) => return doctor.run(location).await,
            Command::Serve(overrides) => serve::serve(location, &overrides).await,
            Command::Demo(demo) => demo.run().await,
            Command::Sessions(sessions) => sessions.run(location).await,
            Command::Show(show) => show.run(location).await,
            Command::Edit(edit) => edit.run(location).await,
            Command::Log(log) => log.run(location).await,
            Command::Report(report) => report.run(location).await,
            Command::Restore(restore) => restore.run(location).await,
            Command::Rename(rename) => rename.run(location).await,
            Command::Rm(remove) => remove.run(location).await,
            Command::Usage(usage) => usage.run(location).await,
            Command::Keys(keys) => keys.run(location).await,
            Command::Check(check) => check.run(location).await,
            Command::Export { file } => backup::export(location, file).await,
            Command::Import { file } => backup::import(location, file).await,
            Command::Man { folder } => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Self::command(), &folder))
                .with_context(|| format!("cannot write to {}", folder.display())),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "plantail", &mut script);
                terminal::print(&String::from_utf8_lossy(&script))
            }
        }
        .map(|()| ExitCode::SUCCESS)
    }
}
