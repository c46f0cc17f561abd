//! Makes a connection, with TLS or without, and tries the other way where libpq would.

use std::sync::Arc;

use deadpool_postgres::Connect;
use futures_util::future::BoxFuture;
use rustls::{
    ClientConfig, DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, WebPkiSupportedAlgorithms, aws_lc_rs::default_provider},
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use tokio::task::JoinHandle;
use tokio_postgres::{Client, Config, Error, config::SslMode, error::SqlState};
use tokio_postgres_rustls::MakeRustlsConnect;

pub(super) struct PostgresConnector {
    pub tls: MakeRustlsConnect,
    pub first: SslMode,
    /// For when the server has been reached, and the first way has failed.
    pub second: Option<SslMode>,
}

impl Connect for PostgresConnector {
    fn connect(&self, config: &Config) -> BoxFuture<'_, Result<(Client, JoinHandle<()>), Error>> {
        let mut config = config.clone();
        Box::pin(async move {
            let first = config.ssl_mode(self.first).connect(self.tls.clone()).await;
            let (client, connection) = match (first, self.second) {
                (Err(error), Some(second)) if may_be_about_tls(&error) => {
                    let outcome = config.ssl_mode(second).connect(self.tls.clone()).await;
                    // If the server takes only the first way, the first error is the one that tells.
                    outcome.map_err(|later| if may_be_about_tls(&later) { error } else { later })?
                }
                (outcome, _) => outcome?,
            };
            // Whoever uses the client hears of the connection's failure.
            Ok((client, tokio::spawn(async move { _ = connection.await })))
        })
    }
}

/// The handshake has failed, or `pg_hba.conf` has no line for such a connection.
fn may_be_about_tls(error: &Error) -> bool {
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
        || error.to_string().contains("TLS")
}

/// Encrypts, and takes any certificate whose key the server holds.
pub(super) fn tls_without_verification() -> anyhow::Result<ClientConfig> {
    let provider = Arc::new(default_provider());
    let verifier = Arc::new(AnyCertificate(provider.signature_verification_algorithms));
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, own, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, own, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
