//! A certificate authority of the test's own, and TLS in front of the scripted upstream.

use std::{
    fs, io,
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tempfile::TempDir;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::{TlsAcceptor, TlsConnector, client::TlsStream};

use super::patiently;
use crate::support::*;

pub const HTTP1: &str = "http/1.1";
pub const H2: &str = "h2";

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    dir: TempDir,
}

/// Both in PEM.
pub struct Identity {
    pub cert: String,
    pub key: String,
}

pub struct TlsFront {
    pub address: SocketAddr,
    protocols: Arc<Mutex<Vec<String>>>,
    _accepting: JoinSet<()>,
}

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(DnType::CommonName, format!("Test CA {}", rand::random::<u32>()));
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let authority = Self { issuer, dir: TempDir::new().unwrap() };
        fs::write(authority.file(), authority.issuer.pem()).unwrap();
        authority
    }

    pub fn file(&self) -> PathBuf {
        self.dir.path().join("ca.pem")
    }

    /// The line of configuration that trusts it.
    pub fn trusted(&self) -> String {
        format!("ca_file = {:?}\n", self.file())
    }

    pub fn issue(&self, name: &str) -> Identity {
        self.issue_until(name, 4000)
    }

    pub fn issue_until(&self, name: &str, year: i32) -> Identity {
        let (mut params, key) =
            (CertificateParams::new([name.to_owned()]).unwrap(), KeyPair::generate().unwrap());
        params.not_after = rcgen::date_time_ymd(year, 1, 1);
        Identity {
            cert: params.signed_by(&key, &self.issuer).unwrap().pem(),
            key: key.serialize_pem(),
        }
    }

    /// Connects to a server that must have this authority's certificate for `localhost`.
    pub async fn connect(
        &self,
        address: SocketAddr,
        protocol: &str,
    ) -> io::Result<TlsStream<TcpStream>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone()).unwrap();
        let builder = ClientConfig::builder_with_provider(default_provider().into());
        let mut config = builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![protocol.into()];
        let (name, socket) = ("localhost".try_into().unwrap(), TcpStream::connect(address).await?);
        patiently("a handshake", TlsConnector::from(Arc::new(config)).connect(name, socket)).await
    }
}

impl Identity {
    /// Marked as a CA, as `openssl req -x509` marks it.
    pub fn self_signed(name: &str, until_year: i32) -> Self {
        let (mut params, key) =
            (CertificateParams::new([name.to_owned()]).unwrap(), KeyPair::generate().unwrap());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = rcgen::date_time_ymd(until_year, 1, 1);
        Self { cert: params.self_signed(&key).unwrap().pem(), key: key.serialize_pem() }
    }
}

impl TlsFront {
    pub async fn start(upstream: &Arc<Upstream>, identity: &Identity, protocol: &str) -> Self {
        let chain = vec![CertificateDer::from_pem_slice(identity.cert.as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
        let builder = ServerConfig::builder_with_provider(default_provider().into());
        let mut config = builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap();
        config.alpn_protocols = vec![protocol.into()];
        let (acceptor, listener) =
            (TlsAcceptor::from(Arc::new(config)), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (address, protocols) =
            (listener.local_addr().unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let (upstream, noted, mut accepting) =
            (upstream.clone(), protocols.clone(), JoinSet::new());
        accepting.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                if let Ok(socket) = acceptor.accept(socket).await {
                    noted
                        .lock()
                        .unwrap()
                        .push(super::text(socket.get_ref().1.alpn_protocol().unwrap_or_default()));
                    tokio::spawn(upstream.serve_connection(socket));
                }
            }
        });
        Self { address, protocols, _accepting: accepting }
    }

    pub fn url(&self) -> String {
        format!("https://localhost:{}", self.address.port())
    }

    /// The protocol that each connection so far agreed on.
    pub fn connections(&self) -> Vec<String> {
        self.protocols.lock().unwrap().clone()
    }
}
