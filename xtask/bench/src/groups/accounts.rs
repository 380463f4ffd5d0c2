//! Logins, listings and revocations, through the core's own interface.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::Result;
use seshen_servers::Server;
use seshen_tokio::{SeatLimit, Sessions, Settings};

use super::{Effort, interleave, on_redis, roomy};
use crate::load::{IN_FLIGHT, rate};
use crate::report::Target::AtLeast;
use crate::report::{Row, Samples};

const SEATS: usize = 3;
const STEPS: [&str; 3] = ["login", "list", "revoke_all"];

pub(super) async fn run(effort: Effort) -> Result<Vec<Row>> {
    let (others, accounts) = (effort.scaled(1_000_000), effort.scaled(2000));
    let settings = || -> Settings { roomy().realm("default", SeatLimit::Replace(SEATS)) };
    let (servers, mut rows) = ([Server::start(), Server::start()], Vec::new());
    let in_memory = [Sessions::new(settings())?, Sessions::new(settings())?];
    let on_redis =
        [on_redis(&servers[0], settings()).await?, on_redis(&servers[1], settings()).await?];
    for (place, managers) in [("no store", in_memory), ("Redis", on_redis)] {
        let crowded = managers[0].clone();
        rate(others, IN_FLIGHT, async move |number| {
            crowded.open(None).login(format!("other {number}")).await.expect("login");
        })
        .await;
        let mut steps =
            [(); 2].map(|()| STEPS.map(|_| Samples { name: "with none", rounds: Vec::new() }));
        interleave(effort, &["crowded", "empty"], async |at| {
            let rates = cycle(&managers[at], accounts).await;
            steps[at].iter_mut().zip(rates).for_each(|(samples, rate)| samples.rounds.push(rate));
            Ok(0.0)
        })
        .await?;
        for (step, name) in STEPS.into_iter().enumerate() {
            let name = format!("{place}, {name}, beside {others} logins");
            // The same bound as on a request: half as long again, for the processor's caches.
            rows.push(
                Row::ratio(name, "calls/s", &steps[0][step], &steps[1][step]).aiming(AtLeast(0.67)),
            );
        }
    }
    Ok(rows)
}

/// Logs in to each account once more than it has seats, lists it, and ends its sessions.
async fn cycle(sessions: &Sessions, accounts: usize) -> [f64; 3] {
    let (manager, replaced) = (sessions.clone(), Rc::new(Cell::new(0)));
    let count = replaced.clone();
    let logins = rate(accounts * (SEATS + 1), IN_FLIGHT, async move |number| {
        let login = manager.open(None).login((number % accounts).to_string()).await.expect("login");
        count.update(|count| count + login.replaced.len());
    })
    .await;
    assert_eq!(replaced.get(), accounts);
    let manager = sessions.clone();
    let listings = rate(accounts, IN_FLIGHT, async move |number| {
        assert_eq!(manager.list(number.to_string()).await.expect("list").len(), SEATS);
    })
    .await;
    let manager = sessions.clone();
    let revocations = rate(accounts, IN_FLIGHT, async move |number| {
        assert_eq!(manager.revoke_all(number.to_string()).await.expect("revoke"), SEATS);
    })
    .await;
    [logins, listings, revocations]
}
