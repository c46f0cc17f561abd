//! Certificates, for the connections that we make and those that we accept.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
use rustls::{
    ClientConfig, ConfigBuilder, RootCertStore, ServerConfig, WantsVerifier,
    client::WebPkiServerVerifier,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::{Config, self_signed};

impl Config {
    /// Trusts the system's roots and `ca_file`.
    pub fn client_tls(&self) -> Result<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        match &self.ca_file {
            Some(path) => trusting(roots, path, true),
            None => Ok(client_builder()?.with_root_certificates(roots).with_no_client_auth()),
        }
    }

    /// Trusts the certificates in `file` and no others. Unless it `checks_name`, one for any host will do.
    pub fn client_tls_trusting_only(file: &Path, checks_name: bool) -> Result<ClientConfig> {
        trusting(RootCertStore::empty(), file, checks_name)
    }

    pub fn server_tls(&self) -> Result<Option<Arc<ServerConfig>>> {
        let Some(tls) = &self.tls else { return Ok(None) };
        // The parser's own error may quote the key.
        let key = PrivateKeyDer::from_pem_file(&tls.key)
            .ok()
            .with_context(|| format!("cannot read a PEM private key from {}", tls.key.display()))?;
        let builder = ServerConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()?;
        let mut server = builder
            .with_no_client_auth()
            .with_single_cert(certificates(&tls.cert)?, key)
            .context("cannot use tls.cert with tls.key")?;
        server.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Some(Arc::new(server)))
    }
}

fn client_builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
    Ok(ClientConfig::builder_with_provider(Arc::new(default_provider()))
        .with_safe_default_protocol_versions()?)
}

fn trusting(mut roots: RootCertStore, file: &Path, checks_name: bool) -> Result<ClientConfig> {
    let in_ca_file = certificates(file)?;
    for certificate in &in_ca_file {
        roots
            .add(certificate.clone())
            .with_context(|| format!("cannot trust a certificate in {}", file.display()))?;
    }
    let usual =
        WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::new(default_provider()))
            .build()?;
    let verifier = Arc::new(self_signed::Verifier { usual, in_ca_file, checks_name });
    Ok(client_builder()?
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth())
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read certificates from {}", path.display()))?;
    ensure!(!found.is_empty(), "{} has no PEM certificate", path.display());
    Ok(found)
}
