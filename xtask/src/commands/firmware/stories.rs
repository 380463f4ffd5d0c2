//! What the device must do, seen from a browser.

use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};

use super::sizes::{Images, Memory};
use crate::device::{self, Browser, Device, Image, Provision};

const USUAL: Provision<'_> = Provision { password: "sesame", seats: 2, idle_seconds: 1800 };

/// The `device` preset's `max_active_sessions`.
const SESSIONS: usize = 16;
const VISITORS: usize = 10_000;

/// Runs each story on a new device, and returns the memory that they took.
pub(super) fn tell(images: &Images) -> Result<Memory> {
    let mut memory = Memory::default();
    let mut story = |name: &str, steps: &dyn Fn(&mut Memory) -> Result<Rig>| {
        let start = Instant::now();
        let told = steps(&mut memory).and_then(|rig| rig.note_peaks(&mut memory));
        told.with_context(|| format!("it is not so that {name}"))?;
        println!("ok  {name} ({:.1} s)", start.elapsed().as_secs_f32());
        anyhow::Ok(())
    };
    let Images { admin, in_ram, with_json, .. } = images;
    story("a login outlasts a reboot, and so does a logout", &|memory| reboots(admin, memory))?;
    story("a third login is refused until a seat is free", &|_| seats(admin))?;
    story("a session expires on the real timer, for good", &|memory| expiry(admin, memory))?;
    story("10,000 visitors leave the heap level and the admin in", &|memory| crowd(admin, memory))?;
    story("16 sessions fit, and outlast a reboot", &|memory| sixteen(admin, memory))?;
    story("a full device with no store refuses cleanly", &|_| full(in_ram))?;
    story("JSON attributes read back", &|_| json(with_json))?;
    Ok(memory)
}

fn reboots(image: &Image, memory: &mut Memory) -> Result<Rig> {
    let mut rig = Rig::new(image, USUAL)?;
    let mut admin = rig.browser();
    rig.post(&mut admin, "/note", "note=early", 401)?;
    rig.post(&mut admin, "/login", "password=guess", 403)?;
    rig.post(&mut admin, "/theme", "", 303)?;
    let mut as_guest = admin.clone();
    rig.log_in(&mut admin, 303)?;
    rig.shows(&mut as_guest, OUT)?;
    rig.post(&mut admin, "/note", "note=%22%3E%3Cb%3E", 303)?;

    rig = rig.reboot(memory)?;
    for text in [IN, "color-scheme:dark", "value=\"&#34;&#62;&#60;b&#62;\""] {
        rig.shows(&mut admin, text)?;
    }
    let mut with_old_cookie = admin.clone();
    rig.post(&mut admin, "/logout", "", 303)?;
    ensure!(admin.cookie.is_none(), "the logout left the cookie");
    rig.shows(&mut with_old_cookie, OUT)?;

    rig = rig.reboot(memory)?;
    rig.shows(&mut with_old_cookie, OUT)?;
    rig.post(&mut admin, "/theme", "", 303)?;
    ensure!(admin.cookie != as_guest.cookie, "two boots drew the same token");
    Ok(rig)
}

fn seats(image: &Image) -> Result<Rig> {
    let rig = Rig::new(image, USUAL)?;
    let (mut first, mut second, mut third) = (rig.admin()?, rig.admin()?, rig.browser());
    rig.log_in(&mut third, 409)?;
    rig.shows(&mut third, OUT)?;
    rig.post(&mut first, "/logout", "", 303)?;
    rig.log_in(&mut third, 303)?;
    rig.shows(&mut third, IN)?;
    rig.shows(&mut second, IN)?;
    Ok(rig)
}

fn expiry(image: &Image, memory: &mut Memory) -> Result<Rig> {
    let rig = Rig::new(image, Provision { seats: 1, idle_seconds: 3, ..USUAL })?;
    let start = Instant::now();
    let mut admin = rig.admin()?;
    let (used, heap) = (rig.status("uptime_ms")?, rig.status("heap")?);
    // The device's own time is waited for, as it falls behind on a busy host. The deadline is the
    // idle limit and a quarter, which is `save_period`.
    while rig.status("uptime_ms")? < used + 3750 || rig.status("heap")? >= heap {
        ensure!(start.elapsed().as_secs() < 60, "the housekeeper has not ended the session");
        thread::sleep(Duration::from_millis(100));
    }
    ensure!(start.elapsed().as_secs() >= 3, "the device's timer runs fast");
    rig.shows(&mut admin, OUT)?;
    let rig = rig.reboot(memory)?;
    rig.shows(&mut admin, OUT)?;
    rig.admin().context("the expired session holds its seat")?;
    Ok(rig)
}

fn crowd(image: &Image, memory: &mut Memory) -> Result<Rig> {
    let rig = Rig::new(image, USUAL)?;
    let mut admin = rig.admin()?;
    let mut levels = Vec::new();
    for count in 1..=VISITORS {
        let mut visitor = rig.browser();
        rig.post(&mut visitor, "/theme", "", 303)?;
        ensure!(visitor.cookie.is_some(), "visitor {count} got no session");
        if count % 1000 == 0 {
            levels.push(rig.status("heap")?);
        }
    }
    memory.crowd = [levels[0], levels[levels.len() - 1]];
    // A record's times grow by a byte now and then, and the allocator rounds.
    ensure!(levels.iter().all(|level| *level <= levels[0] + 256), "the heap grew: {levels:?}");
    rig.shows(&mut admin, IN)?;
    Ok(rig)
}

fn sixteen(image: &Image, memory: &mut Memory) -> Result<Rig> {
    let rig = Rig::new(image, Provision { seats: SESSIONS, ..USUAL })?;
    memory.idle = rig.status("heap")?;
    let mut admins = rig.fill()?;
    memory.sixteen = rig.status("heap")? - memory.idle;
    // A refusal lists the sessions that hold the seats, so it is what takes the most heap.
    rig.log_in(&mut rig.browser(), 409)?;
    let rig = rig.reboot(memory)?;
    rig.log_in(&mut rig.browser(), 409)?;
    admins.iter_mut().try_for_each(|admin| rig.shows(admin, NOTE))?;
    Ok(rig)
}

fn full(image: &Image) -> Result<Rig> {
    let rig = Rig::new(image, Provision { seats: SESSIONS + 1, ..USUAL })?;
    let (mut admins, mut late) = (rig.fill()?, rig.browser());
    rig.post(&mut late, "/theme", "", 503)?;
    rig.log_in(&mut late, 503)?;
    ensure!(late.cookie.is_none(), "a refusal set a cookie");
    admins.iter_mut().try_for_each(|admin| rig.shows(admin, NOTE))?;
    rig.post(&mut admins[0], "/logout", "", 303)?;
    rig.log_in(&mut late, 303)?;
    Ok(rig)
}

fn json(image: &Image) -> Result<Rig> {
    let rig = Rig::new(image, USUAL)?;
    let mut admin = rig.admin()?;
    rig.post(&mut admin, "/note", &format!("note={NOTE}"), 303)?;
    rig.shows(&mut admin, NOTE)?;
    Ok(rig)
}

const IN: &str = "Logged in as admin";
const OUT: &str = "<h1>Log in";
const NOTE: &str = "thirty-two-bytes-of-an-attribute";

struct Rig {
    device: Device,
    stranger: Browser,
}

impl Rig {
    fn new(image: &Image, provision: Provision<'_>) -> Result<Self> {
        let dir = device::output_dir().join("check");
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        Ok(Self { device: Device::boot(image, &dir, provision, 0)?, stranger: Browser::new() })
    }

    fn reboot(self, memory: &mut Memory) -> Result<Self> {
        self.note_peaks(memory)?;
        Ok(Self { device: self.device.reboot()?, ..self })
    }

    fn browser(&self) -> Browser {
        self.stranger.clone()
    }

    fn post(&self, browser: &mut Browser, path: &str, form: &str, status: u16) -> Result<()> {
        browser.send(&self.device, &format!("POST {path}"), form, status).map(drop)
    }

    fn log_in(&self, browser: &mut Browser, status: u16) -> Result<()> {
        self.post(browser, "/login", &format!("password={}", USUAL.password), status)
    }

    fn shows(&self, browser: &mut Browser, text: &str) -> Result<()> {
        let page = browser.send(&self.device, "GET /", "", 200)?;
        ensure!(page.contains(text), "the page lacks {text:?}: {page}");
        Ok(())
    }

    /// A browser that has logged in, and followed the redirect.
    fn admin(&self) -> Result<Browser> {
        let mut browser = self.browser();
        self.log_in(&mut browser, 303)?;
        self.shows(&mut browser, IN).map(|()| browser)
    }

    /// As many admins as the preset allows, each with a note.
    fn fill(&self) -> Result<Vec<Browser>> {
        let admin_with_note = |_| {
            let mut admin = self.admin()?;
            self.post(&mut admin, "/note", &format!("note={NOTE}"), 303).map(|()| admin)
        };
        (0..SESSIONS).map(admin_with_note).collect()
    }

    fn status(&self, name: &str) -> Result<u64> {
        let page = self.browser().send(&self.device, "GET /status", "", 200)?;
        let value = page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        Ok(value.with_context(|| format!("the status page lacks {name}: {page}"))?.parse()?)
    }

    fn note_peaks(&self, memory: &mut Memory) -> Result<()> {
        let (stack, size) = (self.status("stack_peak")?, self.status("stack_size")?);
        ensure!(stack < size, "the stack of {size} bytes has overflowed");
        memory.stack_peak = memory.stack_peak.max(stack);
        memory.heap_peak = memory.heap_peak.max(self.status("heap_peak")?);
        Ok(())
    }
}
