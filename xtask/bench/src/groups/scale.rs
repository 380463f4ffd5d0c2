//! More threads, more sessions, and sweeps, with no store.

use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use seshen_tokio::{Sessions, Settings};

use super::{Effort, RATE, SESSIONS, Shiftable, interleave, race, roomy, seshen};
use crate::load::{IN_FLIGHT, Op, Subject, on_one_thread};
use crate::report::Row;
use crate::report::Target::{AtLeast, AtMost};

pub(super) async fn run(effort: Effort) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for op in [Op::Read, Op::Write] {
        let names = ["two threads", "one thread"];
        let samples =
            interleave(effort, &names, async |at| threads(2 - at, op, effort.scaled(200_000)))
                .await?;
        rows.push(
            Row::ratio(format!("{}, two threads", op.name()), RATE, &samples[0], &samples[1])
                .aiming(AtLeast(1.7)),
        );
    }

    let large = effort.scaled(1_000_000);
    let managers = [Sessions::new(roomy())?, Sessions::new(roomy())?];
    let subjects = [
        seshen(&managers[0]).warmed(large).await,
        Subject { name: "a tenth as many", ..seshen(&managers[1]).warmed(large / 10).await },
    ];
    for op in [Op::Read, Op::Write] {
        let mut samples = race(effort, &subjects, op, large / 5, IN_FLIGHT).await?;
        samples
            .iter_mut()
            .flat_map(|samples| &mut samples.rounds)
            .for_each(|rate| *rate = 1e9 / *rate);
        let name = format!("{}, {large} sessions", op.name());
        rows.push(Row::ratio(name, "ns", &samples[0], &samples[1]).aiming(AtMost(1.5)));
    }
    let samples = interleave(effort, &["Seshen", "a tenth as many"], async |at| {
        let start = Instant::now();
        managers[at].sweep().await?;
        Ok(start.elapsed().as_secs_f64() * 1e6)
    })
    .await?;
    rows.push(Row::ratio(format!("sweep, none of {large} due"), "µs", &samples[0], &samples[1]));
    drop((subjects, managers));

    let (mut longest, mut rates) = (0.0_f64, Vec::new());
    for _ in 0..effort.rounds() / 3 {
        let (hold, rate) = sweep_beside_requests(large).await?;
        longest = longest.max(hold);
        rates.push(rate);
    }
    rows.push(
        Row::figure(format!("longest wait while {large} expire"), "ms", [longest])
            .aiming(AtMost(5.0)),
    );
    rows.push(Row::figure("that sweep", "sessions/s", rates));
    Ok(rows)
}

/// The combined rate of threads that share one manager, each with a router and clients of its own.
fn threads(count: usize, op: Op, requests: usize) -> Result<f64> {
    let (sessions, ready) = (Sessions::new(Settings::default())?, Barrier::new(count));
    let work = || {
        on_one_thread(async {
            let subject = seshen(&sessions).warmed(SESSIONS / count).await;
            ready.wait();
            subject.run(op, requests, IN_FLIGHT).await
        })
    };
    let rates = thread::scope(|scope| {
        let workers: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(|worker| worker.join().expect("a worker")).collect::<Vec<_>>()
    });
    Ok(rates.into_iter().fold(f64::INFINITY, f64::min) * count as f64)
}

/// The longest that a request took, counting its wait for the thread, and the sweep's rate.
async fn sweep_beside_requests(expired: usize) -> Result<(f64, f64)> {
    let clock = Shiftable::default();
    let sessions = clock.manager()?;
    let subject = seshen(&sessions).warmed(1000).await;
    subject.run(Op::Create, expired, IN_FLIGHT).await;
    clock.expire_new_sessions();
    let (start, manager, mut longest) = (Instant::now(), sessions.clone(), 0.0_f64);
    let sweep = tokio::task::spawn_local(async move { manager.sweep().await });
    while !sweep.is_finished() {
        let asked = Instant::now();
        subject.run(Op::Read, 1, 1).await;
        longest = longest.max(asked.elapsed().as_secs_f64() * 1e3);
    }
    sweep.await??;
    ensure!(sessions.stats().ended() == expired as u64, "the sweep left expired sessions");
    Ok((longest, expired as f64 / start.elapsed().as_secs_f64()))
}
