//! When the housekeeper wakes, and what a failing generator does.

use std::pin::pin;
use std::time::Duration;

use rand_core::{TryCryptoRng, TryRng};
use seshen_embassy::{Error, Sessions};

use crate::board::*;
use crate::time::{MINUTE, SECOND};

#[test]
fn the_housekeeper_sleeps_until_the_deadline() {
    let settings = device().max_idle_for_new(70 * SECOND);
    let sessions = Sessions::new(settings, rand::rng()).unwrap();
    let mut housekeeper = pin!(sessions.housekeep());
    run(housekeeper.as_mut(), 5 * SECOND);
    block_on(sessions.open(None).start()).unwrap();
    assert_eq!(run(housekeeper.as_mut(), 69 * SECOND), 1);
    assert_eq!(sessions.stats().active, 1);
    assert_eq!(run(housekeeper.as_mut(), SECOND), 1);
    assert_eq!(sessions.stats().active, 0);
    assert_eq!(run(housekeeper, 10 * MINUTE), 10);
}

#[test]
fn an_endless_interval_is_an_endless_sleep() {
    let sessions = Sessions::new(device().scavenging_interval(Duration::MAX), rand::rng()).unwrap();
    assert_eq!(run(pin!(sessions.housekeep()), 1000 * MINUTE), 0);
}

struct Broken;

impl TryRng for Broken {
    type Error = std::fmt::Error;

    fn try_next_u32(&mut self) -> Result<u32, Self::Error> {
        Err(std::fmt::Error)
    }

    fn try_next_u64(&mut self) -> Result<u64, Self::Error> {
        Err(std::fmt::Error)
    }

    fn try_fill_bytes(&mut self, _: &mut [u8]) -> Result<(), Self::Error> {
        Err(std::fmt::Error)
    }
}

impl TryCryptoRng for Broken {}

#[test]
fn a_failing_generator_makes_no_session() {
    let sessions = Sessions::new(device(), Broken).unwrap();
    assert!(matches!(block_on(sessions.open(None).start()), Err(Error::NoEntropy(_))));
    assert_eq!(sessions.stats().active, 0);
}
