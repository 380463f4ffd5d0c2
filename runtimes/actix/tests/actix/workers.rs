//! A real server, whose workers each have a runtime of their own.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;

use actix_web::{App, HttpServer, rt, web};
use seshen_actix::{Result, Session, SessionMiddleware, Sessions};

async fn count(session: Session) -> Result<String> {
    Ok(session.update("n", |n: Option<u64>| n.unwrap_or(0) + 1).await?.to_string())
}

fn get(server: SocketAddr, cookie: &str) -> String {
    let mut connection = TcpStream::connect(server).unwrap();
    let head =
        format!("GET / HTTP/1.1\r\nHost: test\r\nCookie: {cookie}\r\nConnection: close\r\n\r\n");
    connection.write_all(head.as_bytes()).unwrap();
    let mut response = String::new();
    connection.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    response
}

/// Counts once, then 40 times from four threads, and returns the token.
fn visit(server: SocketAddr) -> String {
    let first = get(server, "theme=dark");
    let line = first.lines().find_map(|line| line.strip_prefix("set-cookie: ")).unwrap();
    let cookie = line.split(';').next().unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..10).for_each(|_| drop(get(server, cookie))));
        }
    });
    cookie.strip_prefix("__Host-session=").unwrap().into()
}

#[actix_web::test]
async fn workers_share_the_manager_of_a_configuration_file() {
    let home = tempfile::tempdir().unwrap();
    let config = home.path().join("seshen.toml");
    std::fs::write(&config, "store = 'file:sessions'\nstore_timeout = '1m'").unwrap();
    let sessions = Sessions::from_file(config).await.unwrap();

    let middleware = SessionMiddleware::new(&sessions);
    let app = move || App::new().wrap(middleware.clone()).route("/", web::get().to(count));
    let server = HttpServer::new(app).workers(2).disable_signals();
    let server = server.client_request_timeout(Default::default()).bind("127.0.0.1:0").unwrap();
    let (address, server) = (server.addrs()[0], server.run());
    let handle = server.handle();
    rt::spawn(server);

    let token = rt::task::spawn_blocking(move || visit(address)).await.unwrap();
    handle.stop(false).await;
    let info = sessions.open(Some(&token)).info().await.unwrap().unwrap();
    assert_eq!(info.get("n").unwrap(), Some(41));
    assert_eq!(info.address(), Some(address.ip()));
}
