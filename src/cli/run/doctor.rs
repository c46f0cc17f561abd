//! `plantail doctor`: what `run` would do for an agent, worked out in the same way, and with no model called.

use std::{ffi::OsString, process::ExitCode};

use anyhow::Result;
use clap::Args;

use super::{
    advice::Invocation,
    agents::{AGENTS, Agent},
    config_of_run,
    detour::Detour,
    variables,
};
use crate::{
    cli::{
        plan_api::GatewayOption,
        program, project,
        settings::{Location, Overrides, variable_text},
        terminal::{BAD, BOLD, GOOD, WARNING, inert, paint, print, table},
    },
    config::Config,
    gateway::{Route, Routes},
};

#[derive(Args)]
pub(in crate::cli) struct DoctorArgs {
    #[command(flatten)]
    gateway: GatewayOption,
    #[command(flatten)]
    overrides: Overrides,
    /// The agent and its arguments, as for `run` [default: every known agent that is installed]
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl DoctorArgs {
    pub async fn run(self, location: &Location) -> Result<ExitCode> {
        let config = config_of_run(location, &self.overrides, &project::current()?)?;
        let gateway = self.gateway.connect(&config)?;
        print(&match &gateway {
            Some(gateway) => format!("Every API goes to the gateway {}.\n", gateway.origin),
            None => upstreams(&config)?,
        })?;

        let is_typed = !self.command.is_empty();
        let commands = if is_typed { vec![self.command] } else { installed_agents() };
        if commands.is_empty() {
            print(
                "\nNo agent that plantail knows is installed. Name yours: plantail doctor -- COMMAND\n",
            )?;
        }
        let mut all_come_through = true;
        for command in commands {
            let has_upstream = config.names_upstreams() || gateway.is_some();
            let detour = Detour::find(&command, has_upstream, config.listen);
            let (agent, typed) = (Agent::of(&command), Invocation::of(&command, is_typed));
            let mut faults: Vec<_> = detour.obstacles.iter().map(|it| typed.past(it)).collect();
            if !program::is_installed(&command[0]) {
                faults.push("there is no such program".into());
            }
            if let Some(flag) = agent.background_flag(&detour).filter(|_| gateway.is_none()) {
                faults.push(super::outlives_proxy(flag, &typed, &detour));
            }
            all_come_through &= faults.is_empty();
            let heading = paint(BOLD, &typed.program());
            let verdict = verdict(agent, &typed, &detour, &faults);
            print(&format!("\n{heading}\n{}{verdict}", settings(&detour, has_upstream)))?;
        }
        Ok(if all_come_through { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn installed_agents() -> Vec<Vec<OsString>> {
    let installed = |agent: &Agent| agent.programs.iter().find(|name| program::is_installed(name));
    AGENTS.iter().filter_map(installed).map(|name| vec![name.into()]).collect()
}

/// Where each API goes for an agent that reads the usual variables.
fn upstreams(config: &Config) -> Result<String> {
    let routes = Routes::new(config)?;
    let row = |route: &Route| {
        let apis: Vec<_> = route.apis.iter().map(|api| api.name()).collect();
        let found = config.found_urls.iter().find(|(_, url)| *url == route.url);
        let variable = found.and_then(|(vendor, _)| variables::first_set(vendor));
        let why = match variable {
            _ if route.is_default => default_remark(route),
            Some((name, _)) if !config.names_upstreams() => name.into(),
            _ => "--upstream, or the configuration".into(),
        };
        [apis.join(", "), route.url.plain(), why]
    };
    Ok(table(["API", "GOES TO", "SET BY"], routes.all().map(|route| row(route)).collect()))
}

fn default_remark(route: &Route) -> String {
    let is_refused = |name: &&&str| variable_text(name).is_some_and(|key| route.would_refuse(&key));
    match variables::keys_of(route.apis[0]).iter().find(is_refused) {
        Some(name) => format!("default; {name} is not one of their keys, so it needs --upstream"),
        None => "default".into(),
    }
}

fn settings(detour: &Detour, has_upstream: bool) -> String {
    let mut text = String::new();
    for (source, is_readable) in &detour.sources {
        let verb = if *is_readable { "read" } else { "could not read" };
        text += &format!("  {verb} {}\n", inert(source));
    }
    for found in &detour.found {
        let goes = if has_upstream { "goes to the upstream above, in place of" } else { "goes to" };
        text +=
            &format!("  {}\n", inert(&format!("{} {goes} {found} ({})", found.name, found.source)));
    }
    text
}

fn verdict(agent: &Agent, typed: &Invocation, detour: &Detour, faults: &[String]) -> String {
    let lines = if !faults.is_empty() {
        faults
            .iter()
            .map(|fault| format!("{} {fault}\n", paint(BAD, "will not come through:")))
            .collect()
    } else if detour.is_undecided {
        let doubt = paint(WARNING, "may not come through: its settings choose no provider.");
        format!("{doubt} It will if it uses an address above, with a key.\n")
    } else if agent.is_known() {
        paint(GOOD, "will come through") + "\n"
    } else {
        let doubt = paint(WARNING, "will come through if it reads OPENAI_BASE_URL or the like.");
        format!("{doubt} If not, put this {}\n", typed.by_hand())
    };
    lines.lines().map(|line| format!("  {line}\n")).collect()
}
