//! What a seed decides before the run: the settings, the faults and the mix of requests.
//!
//! Each kind of fault and of request is left out of many runs, since what one of them does often
//! hides what another would have shown.

use std::time::Duration;

use seshen_core::{SeatLimit, Settings, Transport, WriteMode};

use crate::scheduler::{Millis, Scheduler};

// The limits are close to the network's delays, so that deadlines pass in the middle of calls.
pub(crate) const IDLE: Millis = 1000;
pub(crate) const IDLE_FOR_NEW: Millis = 400;
pub(crate) const LIFETIME: Millis = 4000;
pub(crate) const WINDOW: Millis = 300;
pub(crate) const LEASE: Millis = 500;
pub(crate) const GRACE: Millis = 100;
pub(crate) const ACCESS: Millis = 900;
pub(crate) const REFRESH: Millis = 2000;
pub(crate) const LONGEST_DELAY: Millis = 600;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    NoStore,
    Standalone,
    Cluster,
}

/// What a request sets out to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Errand {
    Read,
    Peek,
    Append,
    Insert,
    Take,
    Rotate,
    Login,
    Logout,
    Issue,
    Refresh,
    Revoke,
    RevokeAll,
    RevokeEveryone,
    List,
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) mode: Mode,
    pub(crate) nodes: usize,
    pub(crate) limit: SeatLimit,
    pub(crate) save_period: Millis,
    pub(crate) store_timeout: Millis,
    pub(crate) rotates: bool,
    write_mode: WriteMode,
    cached_sessions: usize,
    cached_bytes: usize,
    sweep_every: Millis,

    /// The most that two clocks differ by.
    pub(crate) skew: Millis,
    /// The percentages of messages that are slow, and that are lost.
    pub(crate) slow: u64,
    pub(crate) lost: u64,
    /// The percentages of requests that are cancelled, and of events that a listener stalls on.
    pub(crate) cancelled: u64,
    pub(crate) stalled: u64,
    pub(crate) crashes: bool,
    pub(crate) outages: bool,
    /// Whether the store drops accounts' records, as Redis does under `allkeys-lru`.
    pub(crate) evicts: bool,
    /// The most ids in a page of the due index.
    pub(crate) page: usize,

    pub(crate) clients: usize,
    /// Clients that share a browser are its tabs.
    pub(crate) browsers: usize,
    pub(crate) accounts: usize,
    /// Sessions that log in first, so that an unlimited account's list spills into pages.
    pub(crate) crowd: usize,
    /// The percentages of pauses that last until a deadline, and of requests with an older token.
    pub(crate) lingering: u64,
    pub(crate) stale: u64,
    /// The percentages of requests that are sent twice, and of logins that a new guest makes.
    pub(crate) doubled: u64,
    pub(crate) guests: u64,
    pub(crate) errands: Vec<Errand>,
}

impl Plan {
    pub(crate) fn draw(dice: &Scheduler) -> Self {
        use {Errand::*, SeatLimit::*};
        let mode = match dice.draw(..20) {
            0 => Mode::NoStore,
            1..4 => Mode::Standalone,
            _ => Mode::Cluster,
        };
        let (stored, cluster) = (mode != Mode::NoStore, mode == Mode::Cluster);
        let limit = dice.pick(&[Unlimited, Refuse(1), Refuse(2), Replace(1), Replace(2)]);
        let rotates = dice.chance(25);
        let mut errands = vec![Read, Read, Login];
        for errand in [Read, Peek, Append, Insert, Take, Rotate, Login, Refresh] {
            errands.extend([errand].repeat(dice.pick(&[0, 0, 1, 2, 6])));
        }
        for errand in [Logout, Issue, Revoke, RevokeAll, List] {
            errands.extend([errand].repeat(dice.pick(&[0, 0, 1, 2])));
        }
        errands.extend(dice.chance(10).then_some(RevokeEveryone));
        // The races between the steps of logins take three or four delays that fall just so.
        let rush = dice.chance(15);
        errands.extend([Login].repeat(if rush { 40 } else { 0 }));
        Self {
            mode,
            nodes: if cluster { dice.pick(&[2, 3, 4]) } else { 1 },
            limit,
            save_period: if stored { dice.pick(&[0, 50, 250]) } else { 0 },
            store_timeout: if rotates { 200 } else { dice.pick(&[200, 1000]) },
            rotates,
            write_mode: if dice.chance(15) { WriteMode::Immediate } else { WriteMode::OnCommit },
            cached_sessions: if stored { dice.pick(&[1, 2, 500, 500]) } else { 500 },
            cached_bytes: dice.pick(&[100 << 10, 1 << 20]),
            sweep_every: dice.pick(&[100, 400, 1500]),
            skew: if cluster { dice.pick(&[0, 0, 20, GRACE]) } else { 0 },
            slow: if rush { 20 } else { dice.pick(&[0, 3, 10, 30]) },
            lost: dice.pick(&[0, 0, 1, 5]),
            cancelled: dice.pick(&[0, 0, 5, 25]),
            stalled: dice.pick(&[0, 0, 20]),
            crashes: stored && dice.chance(35),
            outages: dice.chance(25),
            evicts: cluster && dice.chance(10),
            page: dice.pick(&[1, 2, 1000]),
            clients: dice.pick(&[3, 5, 8]),
            browsers: dice.pick(&[1, 2, 3, 5]),
            accounts: dice.pick(&[1, 1, 2]),
            crowd: if limit == Unlimited && dice.chance(10) { 72 } else { 0 },
            lingering: if rush { 0 } else { dice.pick(&[0, 5, 20, 60]) },
            stale: dice.pick(&[0, 5, 25]),
            doubled: dice.pick(&[0, 10, 60]),
            guests: dice.pick(&[0, 20, 80]),
            errands,
        }
    }

    /// Whether nothing ever keeps an event from being delivered, and its tombstone deleted, in time.
    pub(crate) fn is_calm(&self) -> bool {
        self.slow + self.lost + self.cancelled + self.stalled == 0
            && !(self.crashes || self.outages || self.crowd > 0)
    }

    pub(crate) fn settings(&self) -> Settings {
        let ms = Duration::from_millis;
        Settings::default()
            .transport(Transport::Header)
            .realm("default", self.limit)
            .write_mode(self.write_mode)
            .max_active_sessions(self.cached_sessions)
            .max_cache_size(self.cached_bytes)
            .max_idle(ms(IDLE))
            .max_idle_for_new(ms(IDLE_FOR_NEW))
            .max_lifetime(ms(LIFETIME))
            .eviction_idle(ms(IDLE * self.cached_sessions.min(3) as u64 / 2))
            .scavenging_interval(ms(self.sweep_every))
            .grace_period(ms(GRACE))
            .lease(ms(LEASE))
            .save_period(ms(self.save_period))
            .rotate_every(ms(if self.rotates { 700 } else { 0 }))
            .rotation_window(ms(WINDOW))
            .store_timeout(ms(self.store_timeout))
    }
}
