//! The flash store, on an emulated chip.

mod boot;
mod capacity;
mod conformance;
mod power_cut;
mod queueing;
mod rig;
mod wear;
