//! `cargo xtask`: see the library.

use std::process::ExitCode;

fn main() -> ExitCode {
    match xtask::run(pico_args::Arguments::from_env()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
