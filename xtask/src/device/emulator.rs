//! QEMU, with a directory for the files that the firmware reaches through semihosting.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::Image;
use crate::setup::Tool;

const PATIENCE: Duration = Duration::from_secs(300);

/// Dropping it is a power cut.
struct Emulator {
    qemu: Child,
    console: PathBuf,
}

impl Emulator {
    fn start(board: &str, network: &str, image: &Path, dir: &Path) -> Result<Self> {
        let console = dir.join("console.txt");
        let output = File::create(&console)?;
        let qemu = Command::new(Tool::QEMU.obtain()?.path)
            .args(["-machine", board, "-nic", network])
            .args(["-display", "none", "-monitor", "none", "-serial", "none"])
            .args(["-semihosting-config", "enable=on,target=native", "-kernel"])
            .arg(image)
            .current_dir(dir)
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .spawn()
            .context("cannot start QEMU")?;
        Ok(Self { qemu, console })
    }

    fn console(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.console).unwrap_or_default()).into_owned()
    }

    /// Waits until the program has printed what is `enough`, or has ended.
    fn wait(&mut self, enough: impl Fn(&str) -> bool) -> Result<()> {
        let start = Instant::now();
        while !enough(&self.console()) && self.qemu.try_wait()?.is_none() {
            ensure!(start.elapsed() < PATIENCE, "the firmware hangs after:\n{}", self.console());
            thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        let _ = self.qemu.kill();
        let _ = self.qemu.wait();
    }
}

/// Runs a program on a Cortex-M3 with ample memory. Returns what it printed, and whether it succeeded.
pub(crate) fn run_to_end(image: &Image, dir: &Path) -> Result<(String, bool)> {
    let mut emulator = Emulator::start("mps2-an385", "none", &image.path, dir)?;
    emulator.wait(|_| false)?;
    Ok((emulator.console(), emulator.qemu.wait()?.success()))
}

/// What the factory gives a device.
#[derive(Clone, Copy)]
pub(crate) struct Provision<'a> {
    pub(crate) password: &'a str,
    pub(crate) seats: usize,
    pub(crate) idle_seconds: u64,
}

/// An lm3s6965evb, whose network reaches nothing but one loopback port.
pub(crate) struct Device {
    emulator: Emulator,
    image: PathBuf,
    dir: PathBuf,
    pub(crate) address: SocketAddr,
}

impl Device {
    /// Boots with the flash chip that `dir` holds, or else a new one. Port 0 is any free port.
    pub(crate) fn boot(image: &Image, dir: &Path, with: Provision<'_>, port: u16) -> Result<Self> {
        let Provision { password, seats, idle_seconds } = with;
        fs::create_dir_all(dir)?;
        fs::write(dir.join("provision.txt"), format!("{password} {seats} {idle_seconds}\n"))?;
        Self::power_on(image.path.clone(), dir.into(), port)
    }

    /// Kills the emulator, so that only the flash is left, and boots again.
    pub(crate) fn reboot(self) -> Result<Self> {
        drop(self.emulator);
        Self::power_on(self.image, self.dir, 0)
    }

    fn power_on(image: PathBuf, dir: PathBuf, port: u16) -> Result<Self> {
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).and_then(|it| it.local_addr());
        let address = free.with_context(|| format!("cannot listen on port {port}"))?;
        let network = format!("user,restrict=on,ipv6=off,hostfwd=tcp:{address}-10.0.2.15:80");
        let mut emulator = Emulator::start("lm3s6965evb", &network, &image, &dir)?;
        let listening = |console: &str| console.lines().any(|line| line == "listening");
        emulator.wait(listening)?;
        ensure!(listening(&emulator.console()), "the device did not boot:\n{}", emulator.console());
        Ok(Self { emulator, image, dir, address })
    }

    pub(crate) fn console(&self) -> String {
        self.emulator.console()
    }

    /// Returns only if the firmware stops, which it should not.
    pub(crate) fn run(mut self) -> Result<()> {
        self.emulator.qemu.wait()?;
        bail!("the device has stopped:\n{}", self.console())
    }
}
