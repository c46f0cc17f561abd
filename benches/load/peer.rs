//! The proxies that are compared, and how each is started.

use std::{
    env, fs,
    net::{SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use clap::ValueEnum;
use serde_json::json;

use crate::{kind::Kind, options::Options, upstream::MODEL};

/// The file and the session of `run --sync`.
pub const SYNCED_FILE: &str = "todo.md";
pub const SYNCED_SESSION: &str = "synced";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Peer {
    #[value(skip)]
    Direct,
    #[value(skip)]
    Plantail,
    /// Another build of plantail.
    #[value(skip)]
    Baseline,
    Nginx,
    /// nginx with malloc's trimming off, which is the floor for large bodies
    NginxUntrimmed,
    /// nginx with its access log
    NginxLogged,
    VllmRouter,
    Smg,
    /// smg with its log of requests in a file
    SmgLogged,
    /// LiteLLM with its Rust server in front, on Messages and with no streams
    LitellmRust,
    Litellm,
}

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Plantail => "plantail",
            Self::Baseline => "baseline",
            Self::Nginx => "nginx",
            Self::NginxUntrimmed => "nginx-untrimmed",
            Self::VllmRouter => "vllm-router",
            Self::NginxLogged => "nginx-logged",
            Self::Smg => "smg",
            Self::SmgLogged => "smg-logged",
            Self::LitellmRust => "LiteLLM-rust, on Messages",
            Self::Litellm => "LiteLLM",
        }
    }

    pub fn is_plantail(self) -> bool {
        matches!(self, Self::Plantail | Self::Baseline)
    }

    pub fn is_litellm(self) -> bool {
        matches!(self, Self::Litellm | Self::LitellmRust)
    }

    /// How it is called where peers are compared. LiteLLM's Rust server takes only Messages.
    pub fn kind(self) -> Kind {
        if self == Self::LitellmRust { Kind::Messages } else { Kind::Chat }
    }

    /// It is another peer with a log of requests turned on.
    pub fn is_logged(self) -> bool {
        matches!(self, Self::NginxLogged | Self::SmgLogged)
    }

    /// Where it is installed.
    pub fn program(self, options: &Options) -> Option<PathBuf> {
        let name = match self {
            Self::Direct => return None,
            Self::Plantail => return fs::canonicalize(env::var_os("PLANTAIL_BIN")?).ok(),
            Self::Baseline => return fs::canonicalize(options.baseline.as_ref()?).ok(),
            Self::Nginx | Self::NginxUntrimmed | Self::NginxLogged => "nginx",
            Self::VllmRouter => "vllm-router",
            Self::Smg | Self::SmgLogged => "smg",
            Self::Litellm | Self::LitellmRust => "litellm",
        };
        let found = env::split_paths(&env::var_os("PATH")?)
            .map(|dir| dir.join(name))
            .find(|it| it.is_file());
        std::path::absolute(found?).ok()
    }

    pub fn health_path(self) -> &'static str {
        match self {
            Self::Plantail | Self::Baseline => "/readyz",
            Self::Litellm | Self::LitellmRust => "/health/liveliness",
            Self::Smg | Self::SmgLogged => "/readiness",
            _ => "/health",
        }
    }

    /// Adds to `command` what makes it serve `port` with one worker, and writes its settings to `dir`.
    pub fn configure(
        self,
        command: &mut Command,
        dir: &Path,
        port: u16,
        upstream: SocketAddr,
        key: &str,
        kind: Kind,
    ) -> Result<()> {
        let arguments = match self {
            Self::Direct => String::new(),
            Self::Plantail | Self::Baseline => {
                let options = format!(
                    "--listen 127.0.0.1:{port} --upstream http://{upstream}/v1 --data-dir data"
                );
                match kind.synced_file() {
                    None => format!("serve {options}"),
                    Some(text) => {
                        fs::write(dir.join(SYNCED_FILE), text)?;
                        format!(
                            "run {options} --sync {SYNCED_FILE} --session {SYNCED_SESSION} -- sleep 1h"
                        )
                    }
                }
            }
            Self::Nginx | Self::NginxUntrimmed | Self::NginxLogged => {
                let log = if self.is_logged() { "access.log" } else { "off" };
                let settings = include_str!("nginx.conf")
                    .replace("LOG", log)
                    .replace("PORT", &port.to_string());
                fs::write(
                    dir.join("nginx.conf"),
                    settings.replace("UPSTREAM", &upstream.to_string()),
                )?;
                if self == Self::NginxUntrimmed {
                    command.envs(
                        ["MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"]
                            .map(|it| (it, "33554432")),
                    );
                }
                "-p . -c nginx.conf -e stderr".into()
            }
            // The two have one ancestor, and the same options.
            Self::VllmRouter | Self::Smg | Self::SmgLogged => format!(
                "{} --host 127.0.0.1 --port {port} --prometheus-host 127.0.0.1 --prometheus-port {} \
                 --worker-urls http://{upstream} --policy round_robin --log-level {}",
                if matches!(self, Self::Smg | Self::SmgLogged) { "launch" } else { "" },
                free_port()?,
                // The output is a file already, so `--log-dir` would write each line twice.
                if self.is_logged() { "info" } else { "error" },
            ),
            Self::Litellm | Self::LitellmRust => {
                let (provider, path) =
                    if kind == Kind::Messages { ("anthropic", "") } else { ("openai", "/v1") };
                let model = json!({
                    "model": format!("{provider}/{MODEL}"), "api_base": format!("http://{upstream}{path}"),
                    "api_key": "none",
                });
                let settings = json!({
                    "model_list": [{"model_name": MODEL, "litellm_params": model}],
                    "general_settings": {"master_key": key},
                });
                fs::write(dir.join("litellm.yaml"), settings.to_string())?;
                command.env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
                command.env("LITELLM_RUST_FIRST", (self == Self::LitellmRust).to_string());
                format!(
                    "--config litellm.yaml --host 127.0.0.1 --port {port} --num_workers 1 --telemetry False"
                )
            }
        };
        command.args(arguments.split_whitespace());
        Ok(())
    }
}

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}
