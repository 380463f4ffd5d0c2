//! The directory: its lock, its privacy, and durable changes to its files.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use same_file::Handle;
use seshen_core::store::Key;

use crate::error::{Fault, OpenError};
use crate::group_sync::GroupSync;
use crate::name;

/// Long enough for the process that this one replaces to exit.
const LOCK_WAIT: Duration = Duration::from_secs(2);
const LOCK_RETRY: Duration = Duration::from_millis(5);

pub(crate) struct Directory {
    pub(crate) path: PathBuf,
    identity: Handle,
    pub(crate) syncs: GroupSync,
    /// The operating system releases it however the process ends.
    _lock: File,
}

impl Directory {
    pub(crate) fn open(dir: &Path) -> Result<Self, OpenError> {
        let failed = OpenError::at(dir);
        let path = std::path::absolute(dir).map_err(&failed)?;
        create(&path).map_err(&failed)?;
        #[cfg(unix)]
        if fs::metadata(&path).map_err(&failed)?.permissions().mode() & 0o002 != 0 {
            return Err(OpenError::WorldWritable { dir: dir.to_owned() });
        }
        let lock = lock(&path.join(name::LOCK)).map_err(|cause| match cause {
            TryLockError::WouldBlock => OpenError::Locked { dir: dir.to_owned() },
            TryLockError::Error(cause) => failed(cause),
        })?;
        let sync = syncer(&path).map_err(&failed)?;
        // A killed process may have left changes unsynced, and we are about to rely on them.
        sync().map_err(&failed)?;
        let identity = Handle::from_path(&path).map_err(&failed)?;
        Ok(Self { path, identity, syncs: GroupSync::new(sync), _lock: lock })
    }

    pub(crate) fn path_of(&self, key: &Key) -> PathBuf {
        self.path.join(name::of_record(key))
    }

    pub(crate) fn read(&self, key: &Key) -> io::Result<Option<Vec<u8>>> {
        let path = self.path_of(key);
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_file() => fs::read(path).map(Some),
            Ok(_) => Err(io::Error::other("this is not a regular file")),
            Err(cause) if cause.kind() == ErrorKind::NotFound => self.is_in_place().map(|()| None),
            Err(cause) => Err(cause),
        }
    }

    /// A directory that was moved or unmounted is an outage, and not the absence of its sessions.
    fn is_in_place(&self) -> io::Result<()> {
        if Handle::from_path(&self.path).is_ok_and(|found| found == self.identity) {
            return Ok(());
        }
        Err(io::Error::other("the directory has been moved, removed or unmounted"))
    }

    /// Creates or replaces a file, atomically and durably.
    pub(crate) fn replace(&self, key: &Key, bytes: &[u8]) -> Result<(), Fault> {
        let draft = self.path.join(name::of_draft(key));
        let outcome = write_new(&draft, bytes)
            .map_err(Fault::Refused)
            .and_then(|()| self.syncs.commit(|| fs::rename(&draft, self.path_of(key))));
        if outcome.is_err() {
            let _ = fs::remove_file(draft);
        }
        outcome
    }

    /// Deletes a file durably.
    pub(crate) fn remove(&self, key: &Key) -> Result<(), Fault> {
        self.syncs.commit(|| fs::remove_file(self.path_of(key)))
    }

    /// Makes the absence of a file durable, by writing its entry in the directory anew.
    pub(crate) fn remove_again(&self, key: &Key) -> Result<(), Fault> {
        private().create_new(true).open(self.path_of(key))?;
        self.remove(key)
    }

    /// Rewrites the start of a file durably but not atomically, which takes no new space.
    pub(crate) fn overwrite(&self, key: &Key, bytes: &[u8]) -> Result<(), Fault> {
        let mut file = private().open(self.path_of(key))?;
        if file.metadata()?.len() < bytes.len() as u64 {
            return Err(Fault::Refused(ErrorKind::StorageFull.into()));
        }
        file.write_all(bytes).and_then(|()| file.sync_data()).map_err(Fault::Doubtful)
    }

    /// Rewrites part of a file, and leaves the sync to the operating system.
    pub(crate) fn patch(&self, key: &Key, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut file = private().open(self.path_of(key))?;
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(bytes)
    }
}

/// Creates a private file with these bytes on the disk.
pub(crate) fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = private().create_new(true).open(path)?;
    file.write_all(bytes)?;
    file.sync_data()
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.write(true);
    options
}

/// Creates a private directory and its missing parents, durably.
fn create(path: &Path) -> io::Result<()> {
    let missing = path.ancestors().take_while(|dir| !dir.exists()).count();
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)?;
    path.ancestors().skip(1).take(missing).try_for_each(|parent| syncer(parent)?())
}

fn lock(path: &Path) -> Result<File, TryLockError> {
    let file = private().create(true).open(path).map_err(TryLockError::Error)?;
    let deadline = Instant::now() + LOCK_WAIT;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => thread::sleep(LOCK_RETRY),
            outcome => return outcome.map(|()| file),
        }
    }
}

/// A function that makes the entries of a directory durable.
fn syncer(dir: &Path) -> io::Result<impl Fn() -> io::Result<()> + use<>> {
    // Only Unix lets a directory be opened and synced like a file.
    let dir = cfg!(unix).then(|| File::open(dir)).transpose()?;
    Ok(move || dir.as_ref().map_or(Ok(()), File::sync_all))
}
