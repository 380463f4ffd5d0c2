//! Each test runs itself again in a child process whose disk really refuses writes.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use futures_executor::block_on;
use seshen_core::store::{Failure, Key, Kind, Store, Swapped, Urgency};

use crate::rig::*;

fn run_in_child(launcher: &[&str], dir: &Path) {
    let output = child(launcher, dir).output().unwrap();
    let (said, complained) = (output.stdout.escape_ascii(), output.stderr.escape_ascii());
    assert!(said.to_string().contains("ok. 1 passed"), "{said}\n{complained}");
}

fn assert_full(store: &Rig, n: u8, version: u64, data: &[u8]) {
    let before = store.get(n);
    let error = store.swap(n, step(version, data, Urgency::Ordinary)).unwrap_err();
    assert_eq!(error.failure(), Failure::Full, "{error}");
    assert_eq!(store.get(n), before);
}

#[test]
fn a_write_that_stops_half_way_leaves_the_old_record() {
    if let Some(dir) = as_child() {
        let store = Rig::open(&dir);
        assert_full(&store, 1, 2, &[2; 10_000]);
        return assert_full(&store, 2, 1, &[2; 10_000]);
    }
    let (_guard, dir) = scratch();
    Rig::open(&dir).put(1, 1, b"old");
    let before = names(&dir);
    run_in_child(&["sh", "-c", r#"trap '' XFSZ; ulimit -f 2; exec "$@""#, "sh"], &dir);
    assert_eq!(names(&dir), before);
    assert_eq!(Rig::open(&dir).get(1), Some(record(1, b"old")));
}

#[test]
#[ignore = "needs Linux user namespaces, run by cargo xtask test"]
fn sessions_end_on_a_full_disk() {
    let Some(disk) = as_child() else {
        let disk = tempfile::tempdir().unwrap();
        let mount = r#"mount -t tmpfs -o size=2m tmpfs "$FILE_STORE_TEST_DIR" && exec "$@""#;
        return run_in_child(&["unshare", "-Urm", "sh", "-c", mount, "sh"], disk.path());
    };
    let dir = disk.join("sessions");
    let mut hog = File::create(disk.join("hog")).unwrap();
    let mut fill_disk = || {
        let stopped = io::copy(&mut io::repeat(1).take(4 << 20), &mut hog);
        assert_eq!(stopped.unwrap_err().kind(), ErrorKind::StorageFull);
    };
    let store = Rig::open(&dir);
    let other = |kind, swap| block_on(store.0.swap(&Key { kind, ..key(1) }, swap)).unwrap();
    // With its header and spare room, the last ends exactly on a page.
    let sizes = [100, 100, 100, (512 << 10) - 92];
    (1..).zip(sizes).for_each(|(n, size)| store.put(n, 1, &vec![1; size]));
    assert_eq!(other(Kind::Account, step(1, b"seats", Urgency::Critical)), Swapped::Applied);

    fill_disk();
    assert_full(&store, 1, 2, b"new");
    assert_full(&store, 9, 1, b"new");
    store.touch(1, 1, 100, 2000);
    assert_eq!(other(Kind::Account, step(2, b"seat", Urgency::Ending)), Swapped::Applied);
    assert_eq!(other(Kind::Lease, step(1, b"lease", Urgency::Cleanup)), Swapped::Applied);
    assert_full(&store, 9, 1, b"new");

    for (n, size) in (1..).zip(sizes) {
        if n == 3 {
            // As when another program takes the space in the moment that it is free.
            fs::remove_file(dir.join("seshen.reserve")).unwrap();
        }
        fill_disk();
        let tombstone = vec![2; size + 16];
        store.swap(n, step(2, &tombstone, Urgency::Ending)).unwrap();
        assert_eq!(store.get(n), Some(record(2, &tombstone)));
    }

    drop(store);
    fill_disk();
    let store = Rig::open(&dir);
    (1..=4).for_each(|n| store.delete(n, 2));
    store.put(9, 1, b"room again");
}
