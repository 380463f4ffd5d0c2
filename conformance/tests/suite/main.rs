//! Tests of the suite itself, and of the helpers.

mod broken;
mod helpers;
mod sound;
mod toy;
