use std::fs;
use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::Server;
use crate::port::Port;

/// A server with a second port, which speaks TLS and asks for a client certificate.
pub struct TlsServer {
    /// The server, whose own port is plain.
    pub server: Server,
    port: Port,
    files: TempDir,
}

impl TlsServer {
    /// Starts it, with a new authority and these further lines of `redis.conf`.
    pub fn start(config: &[&str]) -> Self {
        let files = TempDir::with_prefix("seshen-tls-").expect("cannot make a directory");
        let port = Port::reserve();
        let mut lines = vec![format!("tls-port {}", port.number)];
        let contents = certificates().expect("cannot make certificates");
        for (name, pem) in ["ca-cert", "cert", "key"].into_iter().zip(contents) {
            let path = files.path().join(name);
            fs::write(&path, pem).expect("cannot write a certificate");
            lines.push(format!("tls-{name}-file {path:?}"));
        }
        let lines: Vec<_> =
            lines.iter().map(String::as_str).chain(config.iter().copied()).collect();
        Self { server: Server::with(&lines), port, files }
    }

    /// Its `rediss` URL.
    pub fn url(&self) -> String {
        format!("rediss://{}127.0.0.1:{}", self.server.credentials(), self.port.number)
    }

    /// The authority's certificate.
    pub fn ca_file(&self) -> PathBuf {
        self.files.path().join("ca-cert")
    }

    /// A certificate that the server accepts from a client.
    pub fn cert_file(&self) -> PathBuf {
        self.files.path().join("cert")
    }

    /// That certificate's key.
    pub fn key_file(&self) -> PathBuf {
        self.files.path().join("key")
    }
}

/// An authority's certificate, one that it issued for loopback, and the latter's key.
fn certificates() -> Result<[String; 3], rcgen::Error> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Seshen test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let key = KeyPair::generate()?;
    let certificate = CertificateParams::new(["127.0.0.1".into()])?.signed_by(&key, &authority)?;
    Ok([authority.pem(), certificate.pem(), key.serialize_pem()])
}
