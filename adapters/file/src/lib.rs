//! A file store for the Seshen session manager: one checksummed file a record, in one directory.
//!
//! An acknowledged swap survives `kill -9` and power loss. The store does its I/O on threads of
//! its own, so it works under any executor and blocks none.
//!
//! ```
//! # futures_executor::block_on(async {
//! # let home = tempfile::tempdir()?;
//! let store = seshen_file::FileStore::open(home.path().join("sessions")).await?;
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```

mod directory;
mod error;
mod format;
mod group_sync;
mod name;
mod records;
mod reserve;
mod scan;
mod workers;

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io, thread};

use futures_channel::oneshot;
use futures_util::FutureExt;
use futures_util::future::Shared;
use seshen_core::Timestamp;
use seshen_core::store::{
    Due, Failure, Key, Known, Loaded, Page, SendStore, StoreError, Swap, Swapped, Touch,
};

pub use error::OpenError;
use records::Records;
use workers::Workers;

/// A store in a directory that this process alone holds. Clones share it.
///
/// There is nothing to close or flush: the operating system has every change before its call
/// returns. The directory is released once the last clone is dropped and running calls are done.
#[derive(Clone)]
pub struct FileStore {
    records: Arc<Records>,
    workers: Arc<Workers<Key>>,
    /// Completes when the due index has every file's stamp.
    indexed: Shared<oneshot::Receiver<()>>,
}

impl FileStore {
    /// Opens the store in `dir`, which is created if it is missing.
    ///
    /// If another process holds the directory, this waits two seconds for it to let go, and then
    /// fails with [`OpenError::Locked`].
    pub async fn open(dir: impl AsRef<Path>) -> Result<Self, OpenError> {
        let dir = dir.as_ref().to_owned();
        let (answer, opened) = oneshot::channel();
        let (finished, indexed) = oneshot::channel();
        let path = dir.clone();
        let start = move || match Records::open(&path) {
            Ok((records, keys)) => {
                let records = Arc::new(records);
                let weak = Arc::downgrade(&records);
                let _ = answer.send(Ok(records));
                scan::read_stamps(&weak, &keys);
                let _ = finished.send(());
            }
            Err(error) => drop(answer.send(Err(error))),
        };
        thread::Builder::new()
            .name(workers::THREAD_NAME.into())
            .spawn(start)
            .map_err(OpenError::at(&dir))?;
        let records = opened.await.map_err(io::Error::other).map_err(OpenError::at(&dir))??;
        Ok(Self { records, workers: Arc::default(), indexed: indexed.shared() })
    }

    /// Runs `call` on an I/O thread, after every earlier call on `key`.
    async fn run<T: Send + 'static>(
        &self,
        key: &Key,
        call: impl FnOnce(&Records, &Key) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (answer, answered) = oneshot::channel();
        let (records, key) = (Arc::clone(&self.records), *key);
        let job = move || {
            // After a stall, calls that timed out should not delay those that still matter.
            if !answer.is_canceled() {
                let _ = answer.send(call(&records, &key));
            }
        };
        let refused = |cause| StoreError::new(Failure::Unavailable, cause);
        self.workers.submit(key, Box::new(job)).map_err(refused)?;
        answered.await.unwrap_or_else(|_| Err(Failure::Indeterminate.into()))
    }
}

impl fmt::Debug for FileStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FileStore").field(&self.records.path()).finish()
    }
}

impl SendStore for FileStore {
    fn is_shared(&self) -> bool {
        false
    }

    async fn load(&self, key: &Key, known: Option<Known>) -> Result<Loaded, StoreError> {
        self.run(key, move |records, key| records.load(key, known)).await
    }

    async fn swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
        self.run(key, move |records, key| records.swap(key, swap)).await
    }

    async fn touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError> {
        self.run(key, move |records, key| records.touch(key, touch)).await
    }

    async fn due(&self, query: Due) -> Result<Page, StoreError> {
        if query.by < Timestamp::MAX {
            self.indexed.clone().await.map_err(|_| Failure::Unavailable)?;
        }
        Ok(self.records.due(&query))
    }
}
