//! The standard workload, on each library.

use std::time::Duration;

use anyhow::{Context, Result};
use seshen_servers::Server;
use seshen_tokio::redis::{RedisConfig, RedisStore};
use seshen_tokio::{Sessions, Settings};

use super::{Effort, SESSIONS, against_each, interleave, on_redis, race, seshen};
use crate::apps::{self, Shape};
use crate::load::{IN_FLIGHT, Op, Subject};
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Row, Samples};

pub(super) const LIBRARIES: [&str; 3] = ["Seshen", "tower-sessions", "axum_session"];

/// One of [`LIBRARIES`], empty, in memory or on Redis.
pub(super) async fn library(at: usize, redis: Option<&Server>, shape: Shape) -> Result<Subject> {
    let router = match (at, redis) {
        (0, None) => apps::seshen(&Sessions::new(Settings::default())?, shape),
        (0, Some(server)) => apps::seshen(&on_redis(server, Settings::default()).await?, shape),
        (1, None) => apps::tower_in_memory(shape),
        (1, Some(server)) => apps::tower_on_redis(&server.url(), 1, false, shape).await?,
        (_, None) => apps::axum_session_in_memory(shape).await?,
        (_, Some(server)) => apps::axum_session_on_redis(&server.url(), shape).await?,
    };
    Ok(Subject::new(LIBRARIES[at], router))
}

async fn warmed(count: usize, redis: Option<&Server>) -> Result<Vec<Subject>> {
    let mut subjects = Vec::new();
    for at in 0..count {
        subjects.push(library(at, redis, Shape::standard()).await?.warmed(SESSIONS).await);
    }
    Ok(subjects)
}

/// Each round starts from no sessions.
async fn creations(effort: Effort, redis: Option<&Server>) -> Result<Vec<Samples>> {
    interleave(effort, &LIBRARIES, async |at| {
        redis.inspect(|server| server.run(&["FLUSHALL"]));
        let subject = library(at, redis, Shape::standard()).await?;
        Ok(subject.run(Op::Create, effort.scaled(SESSIONS), IN_FLIGHT).await)
    })
    .await
}

/// The seconds that the server has spent working.
fn processor_time(server: &Server) -> Result<f64> {
    let parts = ["used_cpu_sys", "used_cpu_user"].map(|name| server.info::<f64>(name));
    parts.into_iter().sum::<Option<f64>>().context("no processor time in INFO")
}

pub(super) async fn no_store(effort: Effort) -> Result<Vec<Row>> {
    let (subjects, mut rows) = (warmed(3, None).await?, Vec::new());
    for op in [Op::Read, Op::Write] {
        let samples = race(effort, &subjects, op, effort.scaled(5 * SESSIONS), IN_FLIGHT).await?;
        rows.extend(against_each(op.name(), &samples, Some(AtLeast(2.0))));
    }
    rows.extend(against_each("create", &creations(effort, None).await?, Some(AtLeast(2.0))));
    Ok(rows)
}

pub(super) async fn redis(effort: Effort) -> Result<Vec<Row>> {
    let (server, shape) = (Server::start(), Shape::standard());
    let (mut subjects, mut rows) = (warmed(3, Some(&server)).await?, Vec::new());
    let requests = effort.scaled(5 * SESSIONS);
    for op in [Op::Read, Op::Write] {
        rows.extend(against_each(
            op.name(),
            &race(effort, &subjects[..2], op, requests, IN_FLIGHT).await?,
            Some(AtLeast(2.0)),
        ));
        // axum_session is too slow here for as many requests.
        let pair = [subjects[0].clone(), subjects[2].clone()];
        rows.extend(against_each(
            op.name(),
            &race(effort, &pair, op, requests / 5, IN_FLIGHT).await?,
            Some(AtLeast(2.0)),
        ));
    }
    subjects.truncate(2);

    for op in [Op::Read, Op::Write] {
        let samples = interleave(effort, &LIBRARIES[..2], async |at| {
            let before = processor_time(&server)?;
            subjects[at].run(op, requests, IN_FLIGHT).await;
            Ok((processor_time(&server)? - before) * 1e6 / requests as f64)
        })
        .await?;
        let name = format!("{}, Redis's processor time", op.name());
        rows.push(Row::ratio(name, "µs", &samples[0], &samples[1]));
    }

    for op in [Op::Read, Op::Write] {
        let mut samples = race(effort, &subjects, op, effort.scaled(SESSIONS / 4), 1).await?;
        samples
            .iter_mut()
            .flat_map(|samples| &mut samples.rounds)
            .for_each(|rate| *rate = 1e6 / *rate);
        let name = format!("{}, one in flight", op.name());
        rows.push(Row::ratio(name, "µs", &samples[0], &samples[1]).aiming(AtMost(1.1)));
    }

    for (name, pool_size) in [("pool_size 1", 1), ("pool_size 4", 4)] {
        let mut config = RedisConfig::new(server.url());
        config.pool_size = pool_size;
        let other = Sessions::with_store(Settings::default(), RedisStore::connect(config).await?)?;
        let pair = [subjects[0].clone(), Subject { name, ..seshen(&other).warmed(SESSIONS).await }];
        let samples = race(effort, &pair, Op::Read, requests / 2, IN_FLIGHT).await?;
        rows.extend(against_each("read, default pool_size", &samples, None));
    }

    for (name, connections) in
        [("tower-sessions, 2 connections", 2), ("tower-sessions, 4 connections", 4)]
    {
        let pooled = apps::tower_on_redis(&server.url(), connections, false, shape).await?;
        let pair =
            [subjects[0].clone(), Subject { name, nodes: vec![pooled], ..subjects[1].clone() }];
        for op in [Op::Read, Op::Write] {
            let samples = race(effort, &pair, op, requests / 2, IN_FLIGHT).await?;
            rows.extend(against_each(op.name(), &samples, None));
        }
    }

    let every_touch = on_redis(&server, Settings::default().save_period(Duration::ZERO)).await?;
    let sliding = apps::tower_on_redis(&server.url(), 1, true, shape).await?;
    let pair = [
        Subject { nodes: seshen(&every_touch).nodes, ..subjects[0].clone() },
        Subject { name: "tower-sessions, sliding", nodes: vec![sliding], ..subjects[1].clone() },
    ];
    pair[0].run(Op::Read, SESSIONS, IN_FLIGHT).await;
    for op in [Op::Read, Op::Write] {
        let samples = race(effort, &pair, op, requests, IN_FLIGHT).await?;
        rows.extend(against_each(
            &format!("{}, save_period 0", op.name()),
            &samples,
            Some(AtLeast(2.0)),
        ));
    }

    for (at, subject) in subjects.iter_mut().enumerate() {
        subject.nodes.extend(library(at, Some(&server), shape).await?.nodes);
        subject.run(Op::Read, 2 * SESSIONS, IN_FLIGHT).await;
    }
    for op in [Op::Read, Op::Write] {
        let samples = race(effort, &subjects, op, requests, IN_FLIGHT).await?;
        rows.extend(against_each(
            &format!("{}, two managers in turn", op.name()),
            &samples,
            Some(AtLeast(1.5)),
        ));
    }
    rows.extend(against_each(
        "create",
        &creations(effort, Some(&server)).await?,
        Some(AtLeast(1.5)),
    ));
    Ok(rows)
}
