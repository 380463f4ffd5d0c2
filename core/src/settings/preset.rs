use serde::Deserialize;

/// Defaults for a kind of deployment. A setting that is given overrides its preset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Preset {
    /// A few operators, with short limits; in memory or in files.
    AdminConsole,
    /// A public site on Redis, where most new sessions are crawlers.
    PublicWeb,
    /// A small node with no store.
    Edge,
    /// A developer's machine, with long limits; in files.
    Development,
    /// A command-line program with one session; in files.
    Shell,
    /// A microcontroller, where RAM is small and flash wears.
    Device,
}

/// What a preset decides. Times are in seconds.
pub(super) struct Defaults {
    pub(super) active: usize,
    pub(super) idle: u64,
    pub(super) eviction: u64,
    pub(super) idle_for_new: u64,
    pub(super) eviction_for_new: u64,
    pub(super) sweep: u64,
    pub(super) cache_size: usize,
    pub(super) session_size: usize,
    pub(super) save_period: u64,
    pub(super) persist_new: bool,
}

impl Defaults {
    #[inline(always)]
    pub(super) fn of(preset: Option<Preset>) -> Self {
        let (active, idle, eviction, idle_for_new, eviction_for_new, sweep) = match preset {
            None => (100_000, 1800, 600, 600, 30, 60),
            Some(Preset::AdminConsole) => (999, 600, 300, 120, 60, 180),
            Some(Preset::PublicWeb) => (50_000, 1800, 600, 60, 30, 60),
            Some(Preset::Edge) => (5_000, 300, 120, 30, 15, 60),
            Some(Preset::Development) => (100, 3600, 1800, 300, 180, 300),
            Some(Preset::Shell) => (1, 1800, 1800, 1800, 1800, 600),
            Some(Preset::Device) => (16, 1800, 1800, 120, 120, 60),
        };
        let (cache_size, session_size, save_period, persist_new) = match preset {
            Some(Preset::Device) => (4 << 10, 256, 300, false),
            _ => (256 << 20, 1 << 20, 1, true),
        };
        Self {
            active,
            idle,
            eviction,
            idle_for_new,
            eviction_for_new,
            sweep,
            cache_size,
            session_size,
            save_period,
            persist_new,
        }
    }
}
