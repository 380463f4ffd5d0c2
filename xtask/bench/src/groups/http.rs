//! Reads over real HTTP on loopback: the server on this thread, and its clients on another.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::{Result, ensure};
use axum::serve::ListenerExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinSet, spawn_blocking, spawn_local};

use super::peers::library;
use super::{Effort, RATE, SESSIONS, Shiftable, seshen};
use crate::apps::Shape;
use crate::load::{Client, IN_FLIGHT, Op, Subject, on_one_thread};
use crate::report::{Row, Samples};

const CONNECTIONS: usize = 16;
const FIGURES: [(&str, &str); 4] = [("rate", RATE), ("p50", "µs"), ("p99", "µs"), ("p99.9", "µs")];

/// Ends a measurement before all its requests are sent.
type Stop = Arc<AtomicBool>;

pub(super) async fn run(effort: Effort) -> Result<Vec<Row>> {
    let (requests, expired) = (effort.scaled(50_000), effort.scaled(1_000_000));
    let peer = library(1, None, Shape::standard()).await?.warmed(SESSIONS).await;
    let mut samples =
        [(); 3].map(|()| FIGURES.map(|_| Samples { name: peer.name, rounds: Vec::new() }));
    for _ in 0..effort.rounds() / 3 {
        let clock = Shiftable::default();
        let sessions = clock.manager()?;
        let ours = seshen(&sessions).warmed(SESSIONS).await;
        let theirs = measure(&peer, requests, Stop::default()).await?;
        let quiet = measure(&ours, requests, Stop::default()).await?;

        ours.run(Op::Create, expired, IN_FLIGHT).await;
        clock.expire_new_sessions();
        let swept = Stop::default();
        let sweep = async {
            let result = sessions.sweep().await;
            swept.store(true, Relaxed);
            result
        };
        let (sweeping, result) = tokio::join!(measure(&ours, expired, swept.clone()), sweep);
        let sweeping = result.map(|()| sweeping)??;
        for (samples, figures) in samples.iter_mut().zip([theirs, quiet, sweeping]) {
            samples
                .iter_mut()
                .zip(figures)
                .for_each(|(samples, figure)| samples.rounds.push(figure));
        }
    }
    let [theirs, quiet, sweeping] = &samples;
    let figures = || FIGURES.into_iter().enumerate();
    let quiet = figures().map(|(at, (name, unit))| Row::ratio(name, unit, &quiet[at], &theirs[at]));
    let sweeping = figures().map(|(at, (name, unit))| {
        Row::figure(format!("{name}, while {expired} expire"), unit, sweeping[at].rounds.clone())
    });
    Ok(quiet.chain(sweeping).collect())
}

async fn measure(subject: &Subject, requests: usize, stop: Stop) -> Result<[f64; 4]> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let listener = listener.tap_io(|stream| stream.set_nodelay(true).expect("no-delay"));
    let server = spawn_local(axum::serve(listener, subject.nodes[0].clone()).into_future());
    let clients: Vec<_> = subject.clients.iter().cycle().take(requests).cloned().collect();
    let load = async move {
        let (mut connections, start) = (JoinSet::new(), Instant::now());
        for share in clients.chunks(requests.div_ceil(CONNECTIONS)) {
            connections.spawn_local(converse(address, share.to_vec(), stop.clone()));
        }
        let mut waits =
            connections.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat();
        ensure!(!waits.is_empty(), "the measurement ended before it began");
        let rate = waits.len() as f64 / start.elapsed().as_secs_f64();
        waits.sort_by(f64::total_cmp);
        let [p50, p99, p999] =
            [500, 990, 999].map(|per_mille| waits[waits.len() * per_mille / 1000]);
        Ok([rate, p50, p99, p999])
    };
    let figures = spawn_blocking(|| on_one_thread(load)).await?;
    server.abort();
    figures
}

/// Sends each client's request over one connection, and returns how long each took.
async fn converse(address: SocketAddr, clients: Vec<Client>, stop: Stop) -> Result<Vec<f64>> {
    let mut stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    let (mut waits, mut answer) = (Vec::new(), Vec::with_capacity(1024));
    for client in clients.into_iter().take_while(|_| !stop.load(Relaxed)) {
        let request = format!(
            "GET /read HTTP/1.1\r\nhost: bench\r\ncookie: {}\r\n\r\n",
            client.cookie.to_str()?
        );
        let (ending, start) = (format!("\r\n\r\n{}", client.user), Instant::now());
        stream.write_all(request.as_bytes()).await?;
        answer.clear();
        // The server writes an answer this small in one piece.
        stream.read_buf(&mut answer).await?;
        waits.push(start.elapsed().as_secs_f64() * 1e6);
        ensure!(
            answer.starts_with(b"HTTP/1.1 200") && answer.ends_with(ending.as_bytes()),
            "a wrong answer"
        );
    }
    Ok(waits)
}
