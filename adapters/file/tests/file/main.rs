//! The file store, on real files.

mod conformance;
mod crash;
mod damage;
mod directory;
#[cfg(target_os = "linux")]
mod full_disk;
mod restart;
mod rig;
mod shell;
