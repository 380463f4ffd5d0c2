//! Bytes for each session.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use seshen_servers::Server;

use super::SESSIONS;
use super::peers::{LIBRARIES, library};
use crate::apps::Shape;
use crate::load::{IN_FLIGHT, Op, on_one_thread};
use crate::report::Target::AtMost;
use crate::report::{Row, Samples};

pub(super) async fn run() -> Result<Vec<Row>> {
    let (mut in_process, mut in_redis) = (Vec::new(), Vec::new());
    for (at, name) in LIBRARIES.into_iter().enumerate() {
        // A fresh process has no freed memory to reuse.
        let child = Command::new(std::env::current_exe()?).args(["--weigh", name]).output()?;
        ensure!(child.status.success(), "{}", String::from_utf8_lossy(&child.stderr));
        in_process
            .push(Samples { name, rounds: vec![String::from_utf8(child.stdout)?.trim().parse()?] });

        let server = Server::start();
        let subject = library(at, Some(&server), Shape::standard()).await?;
        let used = || server.info::<f64>("used_memory").context("no used_memory in INFO");
        subject.run(Op::Create, 1000, IN_FLIGHT).await;
        let before = used()?;
        subject.run(Op::Create, SESSIONS, IN_FLIGHT).await;
        in_redis.push(Samples { name, rounds: vec![(used()? - before) / SESSIONS as f64] });
    }
    let mut rows = Vec::new();
    for (name, most, samples) in
        [("in process", 600.0, in_process), ("in Redis, with any index", 700.0, in_redis)]
    {
        rows.push(Row::figure(name, "bytes", samples[0].rounds.clone()).aiming(AtMost(most)));
        rows.extend(samples[1..].iter().map(|other| Row::ratio(name, "bytes", &samples[0], other)));
    }
    Ok(rows)
}

/// Prints how much the resident set grows for each session that a library creates.
pub fn weigh(name: &str) -> Result<()> {
    let at = LIBRARIES.iter().position(|library| *library == name).context("no such library")?;
    let resident = || memory_stats::memory_stats().context("cannot read the resident set's size");
    on_one_thread(async {
        let subject = library(at, None, Shape::standard()).await?;
        subject.run(Op::Create, 1000, IN_FLIGHT).await;
        let before = resident()?.physical_mem;
        subject.run(Op::Create, SESSIONS, IN_FLIGHT).await;
        println!("{}", resident()?.physical_mem.saturating_sub(before) / SESSIONS);
        Ok(())
    })
}
