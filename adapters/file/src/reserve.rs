//! Disk space that is kept back, so that sessions can still end when the disk is full.

use std::path::{Path, PathBuf};
use std::{fs, io, iter};

use parking_lot::Mutex;

use crate::directory::write_new;
use crate::error::Fault;
use crate::name;

const SIZE: usize = 256 << 10;

pub(crate) struct Reserve {
    path: PathBuf,
    /// Whether the file is whole. Whoever borrows the space holds this lock.
    whole: Mutex<bool>,
}

impl Reserve {
    pub(crate) fn in_directory(dir: &Path) -> Self {
        let path = dir.join(name::RESERVE);
        let whole = fs::metadata(&path).is_ok_and(|file| file.len() == SIZE as u64);
        Self { path, whole: Mutex::new(whole) }
    }

    /// Succeeds if the space is set aside. Ordinary writes ask first, so they never consume it.
    pub(crate) fn secure(&self) -> io::Result<()> {
        self.fill(&mut self.whole.lock())
    }

    /// Makes a change. If there is no room for it, frees the space and tries again.
    pub(crate) fn back(&self, change: impl Fn() -> Result<(), Fault>) -> Result<(), Fault> {
        match change() {
            Err(fault) if fault.is_for_lack_of_room() => {}
            outcome => return outcome,
        }
        let mut whole = self.whole.lock();
        *whole = false;
        let _ = fs::remove_file(&self.path);
        let outcome = change();
        let _ = self.fill(&mut whole);
        outcome
    }

    fn fill(&self, whole: &mut bool) -> io::Result<()> {
        if !*whole {
            // What a failed attempt leaves is still worth keeping until the next.
            let _ = fs::remove_file(&self.path);
            write_new(&self.path, &noise())?;
            *whole = true;
        }
        Ok(())
    }
}

/// Bytes that a compressing file system cannot shrink.
fn noise() -> Vec<u8> {
    let next = |word: &u32| Some(crc32fast::hash(&word.to_le_bytes()));
    iter::successors(Some(1), next).take(SIZE / 4).flat_map(u32::to_le_bytes).collect()
}
