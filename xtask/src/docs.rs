//! Compiles the Rust snippets of the manual as doc tests. Each page that has any needs a line.
