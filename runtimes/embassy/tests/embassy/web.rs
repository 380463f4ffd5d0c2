//! The picoserve layer, over a socket in RAM.

use std::convert::Infallible;

use picoserve::io::{BaseWrite, ErrorType, Socket, Write};
use picoserve::mem::{BorrowedBuffer, BorrowedCursor};
use picoserve::time::{Duration, Timer};
use picoserve::{Config, Router, Server, Timeouts, routing::get};
use seshen_embassy::Rejection;
use seshen_flash::emulated::Tear;

use crate::board::*;

struct Wire<'a> {
    request: &'a [u8],
    response: Sink<'a>,
}

struct Sink<'a>(&'a mut Vec<u8>);

type Closed = Result<(), picoserve::Error<Infallible>>;

impl<'w> Socket<()> for Wire<'w> {
    type Error = Infallible;
    type ReadHalf<'a>
        = &'a [u8]
    where
        Self: 'a;
    type WriteHalf<'a>
        = &'a mut Sink<'w>
    where
        Self: 'a;

    fn split(&mut self) -> (&[u8], &mut Sink<'w>) {
        (self.request, &mut self.response)
    }

    async fn abort<T: Timer<()>>(self, _: &Timeouts, _: &T) -> Closed {
        Ok(())
    }

    async fn shutdown<T: Timer<()>>(self, _: &Timeouts, _: &T) -> Closed {
        Ok(())
    }
}

impl ErrorType for Sink<'_> {
    type Error = Infallible;
}

impl BaseWrite for Sink<'_> {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, Infallible> {
        self.0.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    async fn flush(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

impl Write for Sink<'_> {
    async fn write_with<F: FnOnce(BorrowedCursor<'_>) -> R, R>(
        &mut self,
        fill: F,
    ) -> Result<R, Infallible> {
        let mut bytes = [0; 256];
        let mut buffer = BorrowedBuffer::new(&mut bytes);
        let output = fill(buffer.unfilled());
        self.write(buffer.filled()).await.map(|_| output)
    }
}

struct NoTimeouts;

impl Timer<()> for NoTimeouts {
    fn delay(&self, _: Duration) -> impl Future<Output = ()> {
        std::future::pending()
    }
}

async fn remember(session: Session) -> Result<&'static str, Rejection> {
    session.insert("n", 1).await?;
    Ok("stored")
}

/// The head and the body of the response.
fn ask(board: &Board, method: &str, token: &str) -> (String, String) {
    let app = Router::new().route("/", get(remember)).layer(board.sessions.layer());
    let request = format!("{method} / HTTP/1.1\r\nCookie: __Host-session={token}\r\n\r\n");
    let (config, mut buffer, mut response) = (Config::const_default(), [0; 512], Vec::new());
    let wire = Wire { request: request.as_bytes(), response: Sink(&mut response) };
    block_on(Server::custom(&app, NoTimeouts, &config, &mut buffer).serve(wire)).unwrap();
    let (head, body) = str::from_utf8(&response).unwrap().split_once("\r\n\r\n").unwrap();
    (head.into(), body.into())
}

#[test]
fn a_response_carries_the_sessions_headers() {
    let (head, body) = ask(&Board::new(with_rtc), "GET", "");
    for line in ["200", "Vary: Cookie", "Set-Cookie: __Host-session=", "Cache-Control: no-store"] {
        assert!(head.contains(line), "{head}");
    }
    assert_eq!(body, "stored");
}

#[test]
fn a_failed_commit_replaces_the_response_and_sends_no_body_after_head() {
    for (method, message) in [("GET", "sessions are unavailable; try again shortly"), ("HEAD", "")]
    {
        let board = Board::new(with_rtc);
        let token = board.admin();
        board.flash.cut_power_after(0, Tear::Forward);
        let (head, body) = ask(&board, method, &token);
        assert!(head.starts_with("HTTP/1.1 503") && head.contains("Vary: Cookie"), "{head}");
        assert_eq!(body, message);
    }
}
