//! Tests of the suite itself, and of the helpers.

mod helpers;
mod sound;
