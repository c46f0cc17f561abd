//! The proxies that are compared, and how each is started.

use std::{
    env, fs,
    net::{SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use clap::ValueEnum;

use crate::{options::Options, upstream::MODEL};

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
    VllmRouter,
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
            Self::Litellm => "LiteLLM",
        }
    }

    pub fn is_plantail(self) -> bool {
        matches!(self, Self::Plantail | Self::Baseline)
    }

    /// Where it is installed.
    pub fn program(self, options: &Options) -> Option<PathBuf> {
        let name = match self {
            Self::Direct => return None,
            Self::Plantail => return fs::canonicalize(env::var_os("PLANTAIL_BIN")?).ok(),
            Self::Baseline => return fs::canonicalize(options.baseline.as_ref()?).ok(),
            Self::Nginx | Self::NginxUntrimmed => "nginx",
            Self::VllmRouter => "vllm-router",
            Self::Litellm => "litellm",
        };
        let found = env::split_paths(&env::var_os("PATH")?)
            .map(|dir| dir.join(name))
            .find(|it| it.is_file());
        std::path::absolute(found?).ok()
    }

    pub fn health_path(self) -> &'static str {
        match self {
            Self::Plantail | Self::Baseline => "/readyz",
            Self::Litellm => "/health/liveliness",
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
    ) -> Result<()> {
        let arguments = match self {
            Self::Direct => String::new(),
            Self::Plantail | Self::Baseline => {
                format!(
                    "serve --listen 127.0.0.1:{port} --upstream http://{upstream}/v1 --data-dir data"
                )
            }
            Self::Nginx | Self::NginxUntrimmed => {
                let settings = include_str!("nginx.conf").replace("PORT", &port.to_string());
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
            Self::VllmRouter => format!(
                "--host 127.0.0.1 --port {port} --prometheus-host 127.0.0.1 --prometheus-port {} \
                 --worker-urls http://{upstream} --policy round_robin --log-level error",
                free_port()?
            ),
            Self::Litellm => {
                let settings = serde_json::json!({"model_list": [{"model_name": MODEL, "litellm_params": {
                    "model": format!("openai/{MODEL}"), "api_base": format!("http://{upstream}/v1"), "api_key": "none",
                }}]});
                fs::write(dir.join("litellm.yaml"), settings.to_string())?;
                command.env("LITELLM_LOCAL_MODEL_COST_MAP", "True").env("LITELLM_MASTER_KEY", key);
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
