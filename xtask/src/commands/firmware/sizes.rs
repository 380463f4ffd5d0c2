//! What sessions cost a device, against the goals and against bounds that catch a regression.

use anyhow::{Result, ensure};

use crate::device::{Image, Program};

const KIB: u64 = 1024;

pub(super) struct Images {
    pub(super) admin: Image,
    pub(super) in_ram: Image,
    pub(super) with_json: Image,
    baseline: Image,
}

impl Images {
    pub(super) fn build() -> Result<Self> {
        Ok(Self {
            admin: Program::ADMIN.build()?,
            in_ram: Program::ADMIN_IN_RAM.build()?,
            with_json: Program::ADMIN_IN_RAM_WITH_JSON.build()?,
            baseline: Program::BASELINE.build()?,
        })
    }
}

/// Bytes that the running device reported.
#[derive(Default)]
pub(super) struct Memory {
    /// The heap with no session.
    pub(super) idle: u64,
    /// What 16 logged-in sessions add to that.
    pub(super) sixteen: u64,
    /// The heap after the first thousand visitors, and after the last.
    pub(super) crowd: [u64; 2],
    pub(super) heap_peak: u64,
    pub(super) stack_peak: u64,
}

pub(super) fn report(images: &Images, memory: &Memory) -> Result<()> {
    let Images { admin, in_ram, with_json, baseline } = images;
    // The name, the bytes, and in KiB the goal and the bound.
    let rows = [
        ("flash: the page without sessions", baseline.flash, None, None),
        ("flash: added by core and runtime", in_ram.flash - baseline.flash, Some(32), Some(74)),
        ("flash: added by the flash store", admin.flash - in_ram.flash, None, None),
        ("flash: the whole example", admin.flash, Some(160), Some(160)),
        ("flash: added by JSON, if used", with_json.flash - in_ram.flash, None, None),
        ("statics: the page without sessions", baseline.ram, None, None),
        ("statics: the example, with its heap", admin.ram, None, None),
        ("heap: manager and store, idle", memory.idle, None, None),
        ("heap: added by 16 sessions", memory.sixteen, Some(6), Some(6)),
        ("heap: after 1,000 visitors", memory.crowd[0], None, None),
        ("heap: after 10,000 visitors", memory.crowd[1], None, None),
        ("heap: peak", memory.heap_peak, None, None),
        ("stack: peak", memory.stack_peak, None, None),
    ];
    println!("\n{:<36} {:>7} {:>7}", "", "bytes", "KiB");
    let mut grown = Vec::new();
    for (name, bytes, goal, bound) in rows {
        let verdict = goal.map_or(String::new(), |goal: u64| {
            let verdict = if bytes <= goal * KIB { "meets" } else { "MISSES" };
            format!("  {verdict} the goal of {goal} KiB")
        });
        println!("{name:<36} {bytes:>7} {:>7.1}{verdict}", bytes as f64 / KIB as f64);
        let passed = bound.filter(|bound: &u64| bytes > bound * KIB);
        grown.extend(passed.map(|bound| format!("`{name}` has grown past {bound} KiB")));
    }
    ensure!(grown.is_empty(), "{}", grown.join("; "));
    Ok(())
}
