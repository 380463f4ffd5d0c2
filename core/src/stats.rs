use core::time::Duration;

use crate::Reason;
use crate::time::Span;

/// What one manager has done since it started. In a cluster, add up the nodes' counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Sessions created.
    pub created: u64,
    /// New sessions that became normal.
    pub promoted: u64,
    /// Creations and writes refused because the node was full.
    pub refused: u64,
    /// Logins refused because the account had no free seat.
    pub logins_refused: u64,
    /// Sessions that this node holds now: all of them with no store, or else those in its cache.
    pub active: u64,
    /// How many of the active sessions are new.
    pub active_new: u64,
    /// The most sessions that this node has held at once.
    pub peak: u64,
    /// The bytes of the records that it holds now.
    pub bytes: u64,
    /// Reads for which this node's copy was current.
    pub cache_hits: u64,
    /// Reads that had to fetch the record.
    pub cache_misses: u64,
    /// Copies dropped from the cache.
    pub evicted: u64,
    /// Writes that met another writer's change, and were laid over it.
    pub conflicts: u64,
    /// Store calls that failed or timed out.
    pub store_errors: u64,
    /// Records that could not be decoded.
    pub corrupt: u64,
    /// Undelivered tombstones, and index entries with no record, that a sweep purged.
    pub orphans: u64,
    /// Events for which a listener's queue had no room.
    pub events_dropped: u64,
    /// The sum of the lifetimes of the sessions that ended.
    pub total_lifetime: Duration,
    /// The longest of those lifetimes.
    pub longest_lifetime: Duration,
    /// How overdue the most overdue session of the latest sweep was.
    pub sweep_lag: Duration,
    ended: [u64; Reason::ALL.len()],
}

impl Stats {
    /// How many sessions this node ended for `reason`.
    pub fn ended_by(&self, reason: Reason) -> u64 {
        self.ended[reason as usize]
    }

    /// How many sessions this node ended.
    pub fn ended(&self) -> u64 {
        self.ended.iter().sum()
    }

    /// How many of the active sessions are normal.
    pub fn active_normal(&self) -> u64 {
        self.active.saturating_sub(self.active_new)
    }

    /// The mean lifetime of the sessions that ended.
    pub fn mean_lifetime(&self) -> Duration {
        let millis = self.total_lifetime.as_millis() / u128::from(self.ended().max(1));
        Duration::from_millis(millis as u64)
    }
}

/// What a node counts one at a time.
#[derive(Clone, Copy)]
pub(crate) enum Counter {
    Created,
    Promoted,
    CacheHits,
    CacheMisses,
    Refused,
    LoginsRefused,
    Active,
    ActiveNew,
    Evicted,
    Conflicts,
    StoreErrors,
    Corrupt,
    Orphans,
    EventsDropped,
}

/// One shard's part of the [`Stats`].
#[derive(Default)]
pub(crate) struct Counts {
    counters: [u64; Counter::EventsDropped as usize + 1],
    ended: [u64; Reason::ALL.len()],
    total_lifetime: Span,
    longest_lifetime: Span,
}

/// What most turns add to the counts. It waits for the lock that ends the turn.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) hit: bool,
    pub(crate) missed: bool,
    pub(crate) created: bool,
    pub(crate) promoted: bool,
}

impl Counts {
    #[inline]
    pub(crate) fn add(&mut self, counter: Counter, step: isize) {
        let count = &mut self.counters[counter as usize];
        *count = count.wrapping_add_signed(step as i64);
    }

    #[inline]
    pub(crate) fn absorb(&mut self, tally: &Tally) {
        self.add(Counter::CacheHits, tally.hit.into());
        self.add(Counter::CacheMisses, tally.missed.into());
        self.add(Counter::Created, tally.created.into());
        self.add(Counter::Promoted, tally.promoted.into());
    }

    pub(crate) fn add_end(&mut self, reason: Reason, lifetime: Span) {
        self.ended[reason as usize] += 1;
        self.total_lifetime = self.total_lifetime + lifetime;
        self.longest_lifetime = self.longest_lifetime.max(lifetime);
    }

    pub(crate) fn add_to(&self, stats: &mut Stats) {
        let sums = [
            (Counter::Created, &mut stats.created),
            (Counter::Promoted, &mut stats.promoted),
            (Counter::CacheHits, &mut stats.cache_hits),
            (Counter::CacheMisses, &mut stats.cache_misses),
            (Counter::Refused, &mut stats.refused),
            (Counter::LoginsRefused, &mut stats.logins_refused),
            (Counter::Active, &mut stats.active),
            (Counter::ActiveNew, &mut stats.active_new),
            (Counter::Evicted, &mut stats.evicted),
            (Counter::Conflicts, &mut stats.conflicts),
            (Counter::StoreErrors, &mut stats.store_errors),
            (Counter::Corrupt, &mut stats.corrupt),
            (Counter::Orphans, &mut stats.orphans),
            (Counter::EventsDropped, &mut stats.events_dropped),
        ];
        sums.into_iter().for_each(|(counter, sum)| *sum += self.counters[counter as usize]);
        stats.ended.iter_mut().zip(self.ended).for_each(|(sum, count)| *sum += count);
        stats.total_lifetime = stats.total_lifetime.saturating_add(self.total_lifetime.into());
        stats.longest_lifetime = stats.longest_lifetime.max(self.longest_lifetime.into());
    }
}
