//! `plantail demo`: two scripted agents and a scripted model, with the real `plantail run` between them.

mod agent;
mod model;

use std::{
    io::IsTerminal,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    process::Stdio,
    time::Duration,
};

use anstyle::Style;
use anyhow::{Result, ensure};
use clap::Args;
use tokio::process::Command;

use super::{
    settings::socket_address,
    signals::Signals,
    terminal::{BOLD, DIM, GOOD, paint, print},
};
use crate::{config::Config, server::Server};

/// Slow enough to follow in the dashboard.
const PAUSE: Duration = Duration::from_millis(1500);
const MAX_BODY_BYTES: usize = 1 << 20;
const PLAN_FILE: &str = "tasks.md";
const CHECK: &str = if cfg!(windows) { "dir invoices.csv" } else { "test -f invoices.csv" };
const FIRST_TASK: &str = "Do the first item of the plan.";
const RUN: [&str; 4] = ["run", "--sync", PLAN_FILE, "--item-checks"];

#[derive(Args)]
pub(super) struct DemoArgs {
    /// The address of the dashboard [default: a free loopback port]
    #[arg(long, value_name = "ADDRESS", value_parser = socket_address)]
    listen: Option<SocketAddr>,
    /// Take it slowly and keep the dashboard open until interrupted; the default on a terminal
    #[arg(long, conflicts_with = "exit")]
    stay: bool,
    /// Run through without pausing, and exit
    #[arg(long)]
    exit: bool,
    /// Be the demo's agent, with this task
    #[arg(long, hide = true)]
    as_agent: Option<String>,
}

impl DemoArgs {
    pub async fn run(self) -> Result<()> {
        if let Some(task) = &self.as_agent {
            return agent::work(task).await;
        }
        let stays = self.stay || (!self.exit && std::io::stdout().is_terminal());
        let (mut signals, folder) = (Signals::listen()?, tempfile::tempdir()?);
        let model_url = model::start(if stays { PAUSE } else { Duration::ZERO }).await?;
        let show = async {
            print(&paint(DIM, "The agents and the model are scripted. plantail is real.\n"))?;
            let dashboard = match stays {
                true => Some(self.open_dashboard(folder.path(), &model_url).await?),
                false => None,
            };
            play(folder.path(), &model_url).await?;
            if dashboard.is_some() {
                print("\nThe dashboard stays open. Press Ctrl-C to end.\n")?;
                std::future::pending::<()>().await;
            }
            Ok(())
        };
        tokio::select! {
            outcome = show => outcome,
            _ = signals.next() => Ok(()),
        }
    }

    async fn open_dashboard(&self, folder: &Path, model_url: &str) -> Result<Server> {
        let config = Config {
            listen: self.listen.unwrap_or((Ipv4Addr::LOCALHOST, 0).into()),
            upstream: Some(model_url.parse().map_err(anyhow::Error::msg)?),
            data_dir: Some(folder.join("data")),
            ..Config::default()
        };
        let server = Server::start(config).await?;
        let (origin, settings) = (server.origin(), server.settings());
        let token = settings.admin_token.reveal();
        print(&format!("{}  {origin}/plantail/#token={token}\n", paint(BOLD, "Dashboard")))?;
        Ok(server)
    }
}

async fn play(folder: &Path, model_url: &str) -> Result<()> {
    let project = folder.join("billing");
    std::fs::create_dir(&project)?;
    let plan = format!(
        "Never touch the migrations.\n- [ ] Write the schema\n- [ ] Export as CSV\n  Check: `{CHECK}`\n"
    );
    std::fs::write(project.join(PLAN_FILE), plan)?;

    for (agent, task) in [("one-agent", FIRST_TASK), ("another-agent", "Go on.")] {
        prompt(&format!("plantail {} -- {agent}", RUN.join(" ")))?;
        run_agent(&project, model_url, task).await?;
    }
    prompt(&format!("cat {PLAN_FILE}"))?;
    print(&paint(GOOD, &std::fs::read_to_string(project.join(PLAN_FILE))?))
}

/// The user's own settings must not send the demo to their provider or their store.
async fn run_agent(project: &Path, model_url: &str, task: &str) -> Result<()> {
    let plantail = std::env::current_exe()?;
    let mut run = Command::new(&plantail);
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PLANTAIL_"))
    {
        run.env_remove(name);
    }
    run.current_dir(project).args(RUN).args([
        "--quiet",
        "--upstream",
        model_url,
        "--data-dir",
        "../data",
        "--",
    ]);
    run.arg(plantail).args(["demo", "--as-agent", task]);
    let child = run.stdin(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    let ended = child.wait_with_output().await?;
    ensure!(
        ended.status.success(),
        "the demo's run failed: {}",
        String::from_utf8_lossy(&ended.stderr)
    );
    Ok(())
}

fn prompt(command: &str) -> Result<()> {
    print(&format!("\n{}\n", paint(BOLD, &format!("$ {command}"))))
}

/// Says what one of the players does.
fn narrate(who: &str, style: Style, what: &str) -> Result<()> {
    let lines = what.trim_end().lines().enumerate().map(|(at, line)| {
        format!(
            "{} {}\n",
            paint(DIM, &format!("{:>9}", if at == 0 { who } else { "" })),
            paint(style, line)
        )
    });
    print(&lines.collect::<String>())
}
