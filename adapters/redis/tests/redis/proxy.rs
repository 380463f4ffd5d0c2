use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// Stands between a store and a server, and can lose a reply.
pub(crate) struct Proxy {
    pub(crate) address: String,
    armed: Arc<AtomicBool>,
}

impl Proxy {
    pub(crate) async fn to(server: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy =
            Self { address: listener.local_addr().unwrap().to_string(), armed: Arc::default() };
        let armed = proxy.armed.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, server.clone(), armed.clone()));
            }
        });
        proxy
    }

    /// Lets the next command on a session run, and hangs up in place of its reply.
    pub(crate) fn lose_next_reply(&self) {
        self.armed.store(true, SeqCst);
    }
}

async fn relay(
    mut client: TcpStream,
    server: String,
    armed: Arc<AtomicBool>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    let (mut request, mut reply, mut doomed) = (Vec::new(), Vec::new(), false);
    loop {
        tokio::select! {
            read = client.read_buf(&mut request) => {
                if read? == 0 {
                    return Ok(());
                }
                doomed |= request.windows(8).any(|word| word == b":session") && armed.swap(false, SeqCst);
                server.write_all(&std::mem::take(&mut request)).await?;
            }
            read = server.read_buf(&mut reply) => {
                if read? == 0 || doomed {
                    return Ok(());
                }
                client.write_all(&std::mem::take(&mut reply)).await?;
            }
        }
    }
}
