//! Real managers on one failing store, in virtual time, checked against a model of the promises.
//!
//! A seed draws a [`plan`], and every choice after that. The [`clients`] use the nodes of a
//! [`world`], and the [`model`] judges the [`history`] of what they asked and were told.

mod clients;
mod history;
mod model;
mod network;
mod plan;
mod records;
mod scheduler;
mod world;

use std::error::Error;
use std::io::{Write, stdout};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Instant;

use history::History;
use model::{Promise, Violation};
use world::World;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut arguments = pico_args::Arguments::from_env();
    let replayed: Option<u64> = arguments.opt_value_from_str("--seed")?;
    let first: u64 = arguments.opt_value_from_str("--from")?.unwrap_or(0);
    let count = arguments.opt_value_from_str("--seeds")?.unwrap_or(1000);
    if let Some(extra) = arguments.finish().first() {
        return Err(format!("unexpected argument {extra:?}").into());
    }
    let outcome = match replayed {
        Some(seed) => replay(seed),
        None => survey(first..first.saturating_add(count)),
    };
    let (Ok(line) | Err(line)) = &outcome;
    writeln!(stdout(), "{line}")?;
    Ok(if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn simulate(seed: u64, tracing: bool) -> (History, Result<(), Violation>) {
    let world = World::new(seed, tracing);
    let ran = catch_unwind(AssertUnwindSafe(|| world.run()));
    let history = world.history.take();
    let ran = ran.unwrap_or_else(|_| Err(Violation::new(Promise::Bounded, "a panic")));
    let verdict = ran.and_then(|()| model::check(&world.plan, &history));
    (history, verdict)
}

/// Stops at the first seed that fails.
fn survey(seeds: Range<u64>) -> Result<String, String> {
    let (start, mut calls, mut failed, mut crashes) = (Instant::now(), 0, 0, 0);
    for seed in seeds.clone() {
        let (history, verdict) = simulate(seed, false);
        verdict.map_err(|violation| {
            format!("seed {seed} breaks {violation}\nreplay: cargo xtask simulate --seed {seed}")
        })?;
        calls += history.calls.len();
        failed += history.calls.iter().filter(|call| call.outcome.is_failure()).count();
        crashes += history.crashes;
    }
    let seconds = start.elapsed().as_secs_f32();
    Ok(format!(
        "seeds {seeds:?} keep every promise: {calls} calls and events, {failed} calls failed or \
         were dropped, {crashes} crashes, in {seconds:.1} s"
    ))
}

fn replay(seed: u64) -> Result<String, String> {
    let (history, verdict) = simulate(seed, true);
    // The reader may be `head`.
    let _ = write!(stdout(), "{history}");
    match verdict {
        Ok(()) => Ok(format!("seed {seed} keeps every promise")),
        Err(violation) => Err(format!("seed {seed} breaks {violation}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_seeds_keep_every_promise() {
        survey(0..1000).unwrap_or_else(|failure| panic!("{failure}"));
    }

    #[test]
    fn a_seed_replays_exactly() {
        let story = |seed, tracing| simulate(seed, tracing).0;
        for seed in 0..5 {
            assert_eq!(story(seed, true).to_string(), story(seed, true).to_string());
            assert_eq!(story(seed, true).calls, story(seed, false).calls);
            assert_ne!(story(seed, false).calls, story(seed + 1, false).calls);
        }
    }
}
