//! What can be wrong with the text of a setting.

/// A string is not the kind of value that its setting takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    #[error("expected a base URL, such as https://api.example.com/v1")]
    NotBaseUrl,
    #[error("a base URL cannot hold a user name or password; use key_env or key_file")]
    CredentialInUrl,
    #[error("the port must be a number up to 65535")]
    BadPort,
    #[error(
        "this is the URL of one route; end it before /chat/completions, /responses or /messages"
    )]
    UrlOfRoute,
    #[error("expected an address and a port, such as 127.0.0.1:8787")]
    NotSocketAddress,
    #[error(r#"expected "credential", "single" or "header:NAME""#)]
    NotTenancy,
    #[error("expected an address or a range, such as 10.0.0.0/8")]
    NotNetwork,
    #[error(
        "expected a URL that begins with https:// or http://, and has no user name or password"
    )]
    NotWebhookUrl,
    #[error("expected whsec_ and base64; make one with `echo whsec_$(openssl rand -base64 32)`")]
    NotSigningKey,
}
