//! The file store, beside the least that a durable write can cost.

use std::fs::File;
use std::io::Write;

use anyhow::Result;
use seshen_tokio::file::FileStore;
use seshen_tokio::{Sessions, Settings};

use super::{Effort, against_each, interleave, race, seshen};
use crate::load::{IN_FLIGHT, Op, rate};
use crate::report::Row;

pub(super) async fn run(effort: Effort) -> Result<Vec<Row>> {
    // Beside the build, since the system's temporary directory may be in memory.
    let home = tempfile::tempdir_in(std::env::current_exe()?.with_file_name(""))?;
    let store = FileStore::open(home.path().join("sessions")).await?;
    let population = effort.scaled(2000);
    let subject =
        seshen(&Sessions::with_store(Settings::default(), store)?).warmed(population).await;
    let mut rows = Vec::new();
    for (in_flight, writes) in [(IN_FLIGHT, population), (1, population / 10)] {
        let samples = interleave(effort, &["Seshen", "write and fsync"], async |at| {
            if at == 0 {
                return Ok(subject.run(Op::Write, writes, in_flight).await);
            }
            let dir = home.path().to_owned();
            let bare = async move |number: usize| {
                let path = dir.join(number.to_string());
                let write = move || {
                    File::create(path)
                        .and_then(|mut file| file.write_all(&[0; 350]).and(file.sync_all()))
                };
                tokio::task::spawn_blocking(write).await.expect("a thread").expect("a write");
            };
            Ok(rate(writes, in_flight, bare).await)
        })
        .await?;
        rows.extend(against_each(&format!("write, {in_flight} in flight"), &samples, None));
    }
    let reads = race(effort, &[subject], Op::Read, 50 * population, IN_FLIGHT).await?;
    rows.push(Row::figure("read", super::RATE, reads[0].rounds.clone()));
    Ok(rows)
}
