//! A second process on the directory, and what it leaves when it is killed.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Stdio};
use std::thread;

use futures_executor::block_on;
use seshen_core::store::Record;
use seshen_file::{FileStore, OpenError};

use crate::rig::*;

const WRITERS: u8 = 8;
/// Far more than the parent waits for. It stops a child whose parent has died.
const MAX_STEPS: u64 = 10_000;

/// Starts a child, and returns the lines that it reports.
fn spawn(dir: &Path) -> (Child, impl Iterator<Item = String> + use<>) {
    let mut child = child(&[], dir).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    (child, lines.filter_map(|line| Some(line.split_once("report: ")?.1.to_owned())))
}

/// What a writer's key holds after a number of steps. Every fourth step deletes it.
fn state_after(steps: u64) -> Option<Record> {
    let version = steps % 4;
    (version != 0).then(|| record(version, &steps.to_le_bytes().repeat(1500)))
}

fn write_until_killed(store: &Rig, writer: u8) {
    for steps in 1..MAX_STEPS {
        match state_after(steps) {
            Some(next) => store.put(writer, next.version.0, &next.data),
            None => store.delete(writer, 3),
        }
        println!("report: {writer} {steps}");
    }
}

#[test]
fn kill_9_loses_nothing_that_was_acknowledged() {
    if let Some(dir) = as_child() {
        let store = &Rig::open(&dir);
        return thread::scope(|scope| {
            (0..WRITERS).for_each(|n| drop(scope.spawn(move || write_until_killed(store, n))));
        });
    }
    for kill_after in (1..200).step_by(17) {
        let (_guard, dir) = scratch();
        let (mut child, reports) = spawn(&dir);
        let mut acknowledged = [0; WRITERS as usize];
        for (count, report) in reports.enumerate() {
            let (writer, steps) = report.split_once(' ').unwrap();
            acknowledged[writer.parse::<usize>().unwrap()] = steps.parse().unwrap();
            if count == kill_after {
                child.kill().unwrap();
            }
        }
        assert!(!child.wait().unwrap().success());
        assert!(acknowledged.iter().sum::<u64>() > kill_after as u64);

        let store = Rig::open(&dir);
        for (writer, steps) in (0..).zip(acknowledged) {
            let found = store.get(writer);
            assert!([state_after(steps), state_after(steps + 1)].contains(&found), "{found:?}");
        }
        assert!(names(&dir).iter().all(|name| !name.ends_with(".draft")));
    }
}

#[test]
fn a_second_process_is_refused_until_the_first_dies_and_then_finds_its_touches() {
    if let Some(dir) = as_child() {
        let store = Rig::open(&dir);
        store.put(1, 1, b"data");
        store.touch(1, 1, 200, 2000);
        println!("report: holding");
        return drop(io::stdin().read(&mut [0]));
    }
    let (_guard, dir) = scratch();
    let (mut child, mut reports) = spawn(&dir);
    assert_eq!(reports.next().unwrap(), "holding");

    let error = block_on(FileStore::open(&dir)).unwrap_err();
    assert!(matches!(&error, OpenError::Locked { dir: named } if *named == dir), "{error}");

    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(Rig::open(&dir).get(1).unwrap().accessed, at(200));
}
