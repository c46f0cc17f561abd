//! Where each API is served when no upstream is given, and the variables by which SDKs are pointed elsewhere.

use super::{BaseUrl, error::ValueError};
use crate::wire::Api;

const OLLAMA_PORT: u16 = 11434;

/// Who serves an API at a path. Each has its own keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// The API's maker, or a server that imitates it.
    Vendor,
    Azure,
    Vertex,
}

#[derive(Debug, PartialEq)]
pub struct Vendor {
    pub apis: &'static [Api],
    pub host: Host,
    pub default_url: Option<&'static str>,
    /// The first that is set says where its SDK was pointed.
    pub variables: &'static [&'static str],
    /// What its SDK expects a base URL to end in.
    pub suffix: &'static str,
}

pub const VENDORS: &[Vendor] = &[
    Vendor {
        apis: &[Api::Chat, Api::Responses],
        host: Host::Vendor,
        default_url: Some("https://api.openai.com/v1"),
        variables: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        suffix: "/v1",
    },
    Vendor {
        apis: &[Api::Messages],
        host: Host::Vendor,
        default_url: Some("https://api.anthropic.com/v1"),
        variables: &["ANTHROPIC_BASE_URL"],
        suffix: "",
    },
    Vendor {
        apis: &[Api::Gemini],
        host: Host::Vendor,
        default_url: Some("https://generativelanguage.googleapis.com/."),
        variables: &["GOOGLE_GEMINI_BASE_URL"],
        suffix: "",
    },
    Vendor {
        apis: &[Api::Ollama],
        host: Host::Vendor,
        default_url: Some("http://127.0.0.1:11434/."),
        variables: &["OLLAMA_HOST", "OLLAMA_API_BASE"],
        suffix: "",
    },
    Vendor {
        apis: &[Api::Chat, Api::Responses],
        host: Host::Azure,
        default_url: None,
        variables: &["AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"],
        suffix: "",
    },
    Vendor {
        apis: &[Api::Gemini],
        host: Host::Vertex,
        default_url: None,
        variables: &["GOOGLE_VERTEX_BASE_URL"],
        suffix: "",
    },
    Vendor {
        apis: &[Api::Messages],
        host: Host::Vertex,
        default_url: None,
        variables: &["ANTHROPIC_VERTEX_BASE_URL"],
        suffix: "/v1",
    },
];

impl Vendor {
    /// Where Codex sends the requests of someone who is signed in with ChatGPT.
    pub const CHATGPT_URL: &str = "https://chatgpt.com/backend-api/codex";
    pub const CHATGPT_PATH: &str = "/backend-api/codex";

    /// Reads the value of one of its variables as its SDK does.
    pub fn read(&self, value: &str) -> Result<BaseUrl, ValueError> {
        let value = value.trim();
        if self.apis != [Api::Ollama] || value.contains("://") {
            return value.parse().map(BaseUrl::taken_as_written);
        }
        let (authority, path) = value.split_once('/').unwrap_or((value, ""));
        let has_port =
            authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let host = if authority.starts_with(':') { "127.0.0.1" } else { "" };
        let port = if has_port { String::new() } else { format!(":{OLLAMA_PORT}") };
        self.read(&format!("http://{host}{authority}{port}/{path}"))
    }
}
