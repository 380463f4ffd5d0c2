//! Workloads other than the standard one, beside tower-sessions.

use anyhow::{Result, ensure};
use seshen_servers::Server;
use seshen_tokio::{Sessions, Settings};

use super::peers::{LIBRARIES, library};
use super::{Effort, SESSIONS, against_each, interleave, on_redis, race};
use crate::apps::Shape;
use crate::load::{IN_FLIGHT, Op, Subject, rate};
use crate::report::Row;

pub(super) async fn run(effort: Effort) -> Result<Vec<Row>> {
    let (server, mut rows) = (Server::start(), Vec::new());
    for (place, redis) in [("no store", None), ("Redis", Some(&server))] {
        let shapes = [
            ("10 KB", Shape::new(10_000, 0), 4000),
            ("100 KB", Shape::new(100_000, 0), 640),
            ("200 attributes", Shape::new(150, 195), 2000),
        ];
        for (name, shape, sessions) in shapes {
            let sessions = effort.scaled(sessions);
            let pair = pair(redis, shape, sessions).await?;
            for op in [Op::Read, Op::Write] {
                let samples = race(effort, &pair, op, 2 * sessions, IN_FLIGHT).await?;
                rows.extend(against_each(
                    &format!("{place}, {name}, {}", op.name()),
                    &samples,
                    None,
                ));
            }
            server.run(&["FLUSHALL"]);
        }

        let hot = pair(redis, Shape::standard(), 1).await?;
        let samples = race(effort, &hot, Op::Read, effort.scaled(SESSIONS), IN_FLIGHT).await?;
        rows.extend(against_each(&format!("{place}, one hot session, read"), &samples, None));
        let sessions = match redis {
            Some(server) => on_redis(server, Settings::default()).await?,
            None => Sessions::new(Settings::default())?,
        };
        // tower-sessions has no atomic update to set beside this.
        let samples = interleave(effort, &["Seshen"], async |_| {
            hot_updates(&sessions, effort.scaled(5000)).await
        })
        .await?;
        rows.push(Row::figure(
            format!("{place}, one hot session, update"),
            "calls/s",
            samples[0].rounds.clone(),
        ));
    }

    let population = effort.scaled(SESSIONS);
    let warm = pair(Some(&server), Shape::standard(), population).await?;
    // An idle session needs a touch, as it would after a restart.
    let samples = interleave(effort, &LIBRARIES[..2], async |at| {
        tokio::time::sleep(std::time::Duration::from_millis(if at == 0 { 1000 } else { 0 })).await;
        let nodes = library(at, Some(&server), Shape::standard()).await?.nodes;
        Ok(Subject { nodes, ..warm[at].clone() }.run(Op::Read, population, IN_FLIGHT).await)
    })
    .await?;
    rows.extend(against_each("Redis, cold cache, read", &samples, None));
    Ok(rows)
}

async fn pair(redis: Option<&Server>, shape: Shape, sessions: usize) -> Result<[Subject; 2]> {
    let ours = library(0, redis, shape).await?.warmed(sessions).await;
    Ok([ours, library(1, redis, shape).await?.warmed(sessions).await])
}

async fn hot_updates(sessions: &Sessions, count: usize) -> Result<f64> {
    let session = sessions.open(None);
    session.promote().await?;
    let token = session.commit().await?.token().expect("a new session's token").clone();
    let manager = sessions.clone();
    let updates = rate(count, IN_FLIGHT, async move |_| {
        let session = manager.open(Some(token.expose()));
        session.update("n", |n: Option<usize>| n.unwrap_or(0) + 1).await.expect("update");
    })
    .await;
    ensure!(session.get("n").await? == Some(count), "an update was lost");
    Ok(updates)
}
