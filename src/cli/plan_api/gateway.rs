//! `--server`: a running plantail, and the user's key for it.

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use clap::Args;
use http::{HeaderValue, Request, Response, header};
use http_body_util::{BodyExt, Limited};
use serde_json::Value;

use crate::{
    cli::settings::{unless_empty, variable_text},
    config::{BaseUrl, Config},
    gateway::{Code, is_gateway_key},
    transport::upstream::Client,
};

/// Where agents keep their key, which on a gateway is the user's gateway key.
pub const KEY_VARIABLES: [&str; 3] = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"];
const MAX_ANSWER_BYTES: usize = 256 << 20;

#[derive(Args)]
pub struct GatewayOption {
    /// Work on this plantail, with the key in PLANTAIL_KEY, and not on the store
    #[arg(long, env = unless_empty("PLANTAIL_SERVER"), value_name = "URL", hide_env_values = true)]
    pub server: Option<String>,
}

pub struct Gateway {
    /// With any prefix that a proxy in front of it has, and no closing slash.
    pub origin: String,
    pub key: String,
    client: Client,
}

impl GatewayOption {
    pub fn connect(&self, config: &Config) -> Result<Option<Gateway>> {
        self.server.as_deref().map(|url| Self::at(url, config)).transpose()
    }

    pub fn at(url: &str, config: &Config) -> Result<Gateway> {
        // People paste an agent's base URL, or the dashboard's.
        let url = url.trim().trim_end_matches('/').trim_end_matches("/v1");
        let url = url.strip_suffix("/plantail").filter(|rest| !rest.ends_with('/')).unwrap_or(url);
        let url: BaseUrl = url.parse().map_err(|fault| anyhow!("--server: {fault}"))?;
        let origin = url.append("/", None)?.to_string().trim_end_matches('/').to_owned();

        // A provider's key is sent there only if it is given for that.
        let agents_key = KEY_VARIABLES
            .into_iter()
            .filter_map(variable_text)
            .find(|key| is_gateway_key(key.as_bytes()));
        let key = variable_text("PLANTAIL_KEY")
            .or(agents_key)
            .context("--server needs your key; put it in PLANTAIL_KEY")?;

        let mut config = config.clone();
        config.limits.idle_time = config.store.timeout * 3;
        Ok(Gateway { origin, key: key.trim().to_owned(), client: Client::new(&config)? })
    }
}

impl Gateway {
    /// A refusal has the same words as it would have in this process, and "not found" the same code.
    pub(super) async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>> {
        let origin = &self.origin;
        *request.uri_mut() = format!("{origin}/plantail/api{}", request.uri()).parse()?;
        let bearer = HeaderValue::try_from(format!("Bearer {}", self.key))
            .context("the key is not one line")?;
        request.headers_mut().insert(header::AUTHORIZATION, bearer);

        let sent = self.client.send(request.map(Into::into)).await;
        let (head, body) = sent
            .map_err(|problem| anyhow!(problem.to_string().replace("--upstream", "--server")))?
            .into_parts();
        let body = Limited::new(body, MAX_ANSWER_BYTES)
            .collect()
            .await
            .map_err(|error| anyhow!(error))?
            .to_bytes();
        if head.status.is_success() {
            return Ok(Response::from_parts(head, body));
        }
        let error = &serde_json::from_slice::<Value>(&body).unwrap_or_default()["error"];
        match error["message"].as_str().and_then(|message| message.strip_prefix("plantail: ")) {
            Some(message) if error["code"] == Code::NotFound.name() => {
                Err(Code::NotFound.because(message).into())
            }
            Some(message) => bail!("{message}"),
            None => bail!(
                "{origin} answers {}, and not as a plantail does; check --server",
                head.status
            ),
        }
    }
}
