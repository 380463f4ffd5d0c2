//! The command as a process, on the stores of an application that runs in the test.

mod doctor;
mod mistakes;
mod rig;
mod stories;
