use seshen_conformance::{Fixture, reopen_cases, store_cases};
use seshen_core::store::{Failure, StoreError};
use seshen_file::FileStore;
use tempfile::TempDir;

struct Directory(TempDir);

impl Directory {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }
}

impl Fixture for Directory {
    type Store = FileStore;

    async fn open(&self) -> Result<FileStore, StoreError> {
        let opened = FileStore::open(self.0.path().join("sessions")).await;
        opened.map_err(|cause| StoreError::new(Failure::Unavailable, cause))
    }
}

store_cases!(Directory::new());
reopen_cases!(Directory::new());
