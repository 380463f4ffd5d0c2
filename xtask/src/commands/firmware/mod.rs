//! Starts the example device, or checks it.

mod sizes;
mod stories;

use std::hash::{BuildHasher, RandomState};

use anyhow::Result;
use pico_args::Arguments;

use crate::device::{self, Device, Program, Provision};

pub(super) const HELP: &str = "\
cargo xtask firmware [--port PORT | --check]
    Builds the example device, starts it in QEMU, and prints its URL and password.
    Its flash is kept, so stopping it and starting it again is a reboot.
    --port PORT    the loopback port, in place of any free one
    --check        drives it over HTTP, prints its sizes, and exits
";

pub(super) fn run(mut arguments: Arguments) -> Result<()> {
    if arguments.contains("--check") {
        return super::finish(arguments).and_then(|()| check());
    }
    let port = arguments.opt_value_from_str("--port")?.unwrap_or(0);
    super::finish(arguments)?;

    let password = format!("{:016x}", RandomState::new().hash_one(()));
    let provision = Provision { password: &password, seats: 2, idle_seconds: 1800 };
    let dir = device::output_dir().join("device");
    let device = Device::boot(&Program::ADMIN.build()?, &dir, provision, port)?;
    println!("The device is at http://{}/ and its password is {password}", device.address);
    println!("The admin has two seats. Ctrl-C cuts the power; the flash is in {}", dir.display());
    device.run()
}

pub(super) fn check() -> Result<()> {
    let images = sizes::Images::build()?;
    let memory = stories::tell(&images)?;
    sizes::report(&images, &memory)
}
