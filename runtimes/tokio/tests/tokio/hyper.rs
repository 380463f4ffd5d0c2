//! The layer on plain hyper, over a real socket.

use http::{Request, Response};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use seshen_tokio::{Error, Session, Sessions, Settings};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tower::ServiceBuilder;

async fn count(request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Error> {
    let session = request.extensions().get::<Session>().unwrap();
    let count = session.get::<u32>("n").await?.unwrap_or(0) + 1;
    session.insert("n", count).await?;
    Ok(Response::new(count.to_string().into()))
}

#[tokio::test]
async fn plain_hyper_keeps_a_session() {
    let sessions = Sessions::new(Settings::default()).unwrap();
    let service = ServiceBuilder::new().layer(sessions.layer()).service_fn(count);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let service = TowerToHyperService::new(service.clone());
            http1::Builder::new().serve_connection(TokioIo::new(stream), service).await.unwrap();
        }
    });
    let fetch = async |cookie: &str| {
        let mut stream = TcpStream::connect(address).await.unwrap();
        let request = format!("GET / HTTP/1.1\r\nconnection: close\r\ncookie: {cookie}\r\n\r\n");
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        answer
    };

    let first = fetch("").await;
    assert!(first.ends_with("\r\n\r\n1"), "{first}");
    let cookie = first.split_once("set-cookie: ").unwrap().1.split(';').next().unwrap();
    let second = fetch(cookie).await;
    assert!(second.ends_with("\r\n\r\n2") && !second.contains("set-cookie"), "{second}");
}
