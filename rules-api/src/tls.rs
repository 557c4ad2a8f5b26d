//! HTTPS: a listener that shakes hands off the accepting task, and follows a renewed certificate.

use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use axum::serve::Listener;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{Instant, timeout},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs::default_provider,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
    server::TlsStream,
};

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
const RELOAD_INTERVAL: Duration = Duration::from_secs(2);

/// A server's certificate and key, and the files that they come from.
pub struct Identity {
    certificate: PathBuf,
    key: PathBuf,
    acceptor: TlsAcceptor,
    loaded_at: Instant,
}

pub(crate) struct TlsListener {
    plain: TcpListener,
    identity: Identity,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Identity {
    pub fn load(certificate: PathBuf, key: PathBuf) -> Result<Self, String> {
        Ok(Self {
            acceptor: acceptor(&certificate, &key)?,
            loaded_at: Instant::now(),
            certificate,
            key,
        })
    }

    pub(crate) fn listen(self, plain: TcpListener) -> TlsListener {
        TlsListener {
            plain,
            identity: self,
            handshakes: JoinSet::new(),
        }
    }

    /// The files may be half replaced, and then the last good pair serves on.
    fn current(&mut self) -> &TlsAcceptor {
        if self.loaded_at.elapsed() > RELOAD_INTERVAL {
            self.loaded_at = Instant::now();
            match acceptor(&self.certificate, &self.key) {
                Ok(acceptor) => self.acceptor = acceptor,
                Err(why) => tracing::warn!("keeping the last certificate: {why}"),
            }
        }
        &self.acceptor
    }
}

fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor, String> {
    let read = databus_model::read_secret;
    let (chain_text, key_text) = (read(certificate)?, read(key)?);
    let (certificate, key) = (certificate.display(), key.display());
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain_text.as_bytes()).collect();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain = chain.ok_or_else(|| format!("{certificate} is not a certificate in PEM"))?;
    let secret = PrivateKeyDer::from_pem_slice(key_text.as_bytes())
        .map_err(|_| format!("{key} is not an unencrypted private key in PEM"))?;
    let config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("the default provider has the default versions")
        .with_no_client_auth()
        .with_single_cert(chain, secret)
        .map_err(|error| format!("cannot use {certificate} with the key {key}: {error}"))?;
    Ok(Arc::new(config).into())
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.plain) => {
                    let handshake = timeout(HANDSHAKE_TIME, self.identity.current().accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(ended) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = ended {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.plain.local_addr()
    }
}
