//! `plantail demo`: a scripted agent and a scripted model, with the real proxy between them.

mod agent;
mod model;

use std::{
    io::IsTerminal,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::Result;
use clap::Args;

use self::{
    agent::{DemoAgent, DemoStep},
    model::Model,
};
use super::{
    settings::socket_address,
    signals::Signals,
    terminal::{BOLD, BUSY, DIM, paint, print},
};
use crate::{config::Config, server::Server};

/// Slow enough to follow in the dashboard.
const PAUSE: Duration = Duration::from_millis(1500);
const MAX_STEPS: usize = 16;
/// The agent loses its context after this many steps.
const COMPACT_AFTER: usize = 3;

#[derive(Args)]
pub(super) struct DemoArgs {
    /// The address to listen on [default: a free loopback port]
    #[arg(long, value_name = "ADDRESS", value_parser = socket_address)]
    listen: Option<SocketAddr>,
    /// Take it slowly and keep the dashboard open until interrupted; the default on a terminal
    #[arg(long, conflicts_with = "exit")]
    stay: bool,
    /// Run through without pausing, and exit
    #[arg(long)]
    exit: bool,
}

impl DemoArgs {
    pub async fn run(self) -> Result<()> {
        let stays = self.stay || (!self.exit && std::io::stdout().is_terminal());
        let (mut signals, data_dir, model) =
            (Signals::listen()?, tempfile::tempdir()?, Model::start().await?);
        let config = Config {
            listen: self.listen.unwrap_or((Ipv4Addr::LOCALHOST, 0).into()),
            upstream: Some(model.url.parse().map_err(anyhow::Error::msg)?),
            data_dir: Some(data_dir.path().into()),
            ..Config::default()
        };
        let server = Server::start(config).await?;
        print(&format!(
            "The agent and the model here are scripted. The proxy between them is the real one.\n\n{}  {}/plantail/#token={}\n",
            paint(BOLD, "Dashboard"),
            server.origin(),
            server.settings().admin_token.reveal()
        ))?;
        let show = async {
            play(&server, &model, if stays { PAUSE } else { Duration::ZERO }).await?;
            if stays {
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
}

async fn play(server: &Server, model: &Model, pause: Duration) -> Result<()> {
    let mut agent = DemoAgent::new(server, model::TASK);
    print(&format!("\n{} {}\n", paint(BOLD, "user "), model::TASK))?;
    for step in 0..MAX_STEPS {
        tokio::time::sleep(pause).await;
        if step == COMPACT_AFTER {
            agent.compact().await?;
            print(&format!(
                "\n{}\n",
                paint(
                    BUSY,
                    "The agent compacts its context to a summary that leaves the plan out."
                )
            ))?;
        }
        let DemoStep { text, call } = agent.step().await?;
        let ending = model.ending.borrow().clone();
        if let Some(at) = ending.rfind("<plan-status>") {
            let indented: String =
                ending[at..].lines().map(|line| format!("      {line}\n")).collect();
            print(&format!(
                "\n{}\n{}",
                paint(DIM, "plantail ended the model's context with"),
                paint(DIM, &indented)
            ))?;
        }
        print(&format!("\n{} {text}\n", paint(BOLD, "model")))?;
        let Some(call) = call else { break };
        print(&format!("{} {call}\n", paint(BOLD, "agent")))?;
        if let Some(task) = call.strip_prefix("delegate: ") {
            let mut helper = DemoAgent::new(server, task);
            for _ in 0..MAX_STEPS {
                tokio::time::sleep(pause).await;
                if helper.step().await?.call.is_none() {
                    break;
                }
            }
            print(&format!("{}\n", paint(DIM, "A sub-agent did that, with a plan of its own.")))?;
        }
    }
    print("\nThe agent never saw the todo_write tool. Try your own: plantail run -- COMMAND\n")
}
