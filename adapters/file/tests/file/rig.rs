use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use futures_executor::block_on;
use seshen_core::store::{
    Due, Expect, Key, Kind, Loaded, Namespace, Put, Record, Store, StoreError, Swap, Swapped,
    Touch, Urgency, Version,
};
use seshen_core::{Id, Timestamp};
use seshen_file::FileStore;
use tempfile::TempDir;

const CHILD_DIR: &str = "FILE_STORE_TEST_DIR";

/// A path for a store, which does not exist yet.
pub(crate) fn scratch() -> (TempDir, PathBuf) {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("sessions");
    (parent, dir)
}

pub(crate) fn at(millis: u64) -> Timestamp {
    Timestamp::from_millis(millis)
}

pub(crate) fn key(n: u8) -> Key {
    Key { namespace: Namespace::default(), kind: Kind::Session, id: Id::from_bytes([n; 16]) }
}

pub(crate) fn file(dir: &Path, n: u8) -> PathBuf {
    dir.join(format!("session.seshen.{}.seshen", key(n).id))
}

pub(crate) fn names(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).unwrap();
    let mut names: Vec<_> =
        entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

pub(crate) fn record(version: u64, data: &[u8]) -> Record {
    Record { version: Version(version), accessed: at(100), data: data.into() }
}

/// A swap from the version before `version`, where 0 stands for no record. It is due at 1000.
pub(crate) fn step(version: u64, data: &[u8], urgency: Urgency) -> Swap {
    let expect = if version == 1 { Expect::Absent } else { Expect::Version(Version(version - 1)) };
    let record = record(version, data);
    let put = Some(Put { record, due: at(1000), amends: None, forget_after: None });
    Swap { expect, put, urgency }
}

/// A store with blocking calls.
pub(crate) struct Rig(pub(crate) FileStore);

impl Rig {
    pub(crate) fn open(dir: &Path) -> Self {
        Self(block_on(FileStore::open(dir)).unwrap())
    }

    pub(crate) fn swap(&self, n: u8, swap: Swap) -> Result<(), StoreError> {
        block_on(self.0.swap(&key(n), swap)).map(|swapped| assert_eq!(swapped, Swapped::Applied))
    }

    pub(crate) fn put(&self, n: u8, version: u64, data: &[u8]) {
        self.swap(n, step(version, data, Urgency::Ordinary)).unwrap();
    }

    pub(crate) fn delete(&self, n: u8, version: u64) {
        let expect = Expect::Version(Version(version));
        self.swap(n, Swap { expect, put: None, urgency: Urgency::Ending }).unwrap();
    }

    pub(crate) fn touch(&self, n: u8, version: u64, accessed: u64, due: u64) {
        let (accessed, due) = (Some(at(accessed)), Some(at(due)));
        let touch = Touch { version: Version(version), accessed, due };
        assert!(block_on(self.0.touch(&key(n), touch)).unwrap());
    }

    pub(crate) fn load(&self, n: u8) -> Result<Option<Record>, StoreError> {
        block_on(self.0.load(&key(n), None)).map(|loaded| match loaded {
            Loaded::Found(record) => Some(record),
            _ => None,
        })
    }

    pub(crate) fn get(&self, n: u8) -> Option<Record> {
        self.load(n).unwrap()
    }

    pub(crate) fn due(&self, by: u64) -> Vec<u8> {
        let Key { namespace, kind, .. } = key(0);
        let query = Due { namespace, kind, by: at(by), cursor: None, limit: 256 };
        block_on(self.0.due(query)).unwrap().ids.iter().map(|id| id.as_bytes()[0]).collect()
    }
}

/// A command that runs the calling test again, through `launcher`, as a child that works in `dir`.
pub(crate) fn child(launcher: &[&str], dir: &Path) -> Command {
    let binary = env::current_exe().unwrap();
    let mut words = launcher.iter().map(PathBuf::from).chain([binary]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(["--exact", "--nocapture", "--include-ignored"]);
    command.arg(thread::current().name().unwrap()).env(CHILD_DIR, dir);
    command
}

/// The directory to work in, if this process is a [`child`].
pub(crate) fn as_child() -> Option<PathBuf> {
    env::var_os(CHILD_DIR).map(PathBuf::from)
}
