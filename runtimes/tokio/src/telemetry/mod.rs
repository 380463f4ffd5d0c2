//! Spans and metrics. The core counts for itself, so nothing here runs for a request with no store.

mod store;

use std::convert::Infallible;
use std::time::Duration;

use metrics::{counter, describe_counter, describe_gauge, gauge};

pub use self::store::Measured;
use crate::Reason;
use crate::sessions::{Fallback, Manager};

const PERIOD: Duration = Duration::from_secs(5);

pub(crate) async fn keep_publishing(manager: &Manager, fallback: Option<&Fallback>) -> Infallible {
    loop {
        publish(manager, fallback);
        tokio::time::sleep(PERIOD).await;
    }
}

/// Copies the manager's statistics to the recorder.
pub(crate) fn publish(manager: &Manager, fallback: Option<&Fallback>) {
    let stats = manager.stats();
    let namespace = manager.namespace().to_string();
    let labels = [("namespace", namespace.clone())];
    let labels_and = |name, value: &str| [("namespace", namespace.clone()), (name, value.into())];

    #[rustfmt::skip]
    let counters = [
        ("seshen_sessions_created_total", stats.created, "Sessions created."),
        ("seshen_sessions_promoted_total", stats.promoted, "New sessions that became normal."),
        ("seshen_sessions_refused_total", stats.refused, "Writes refused by a full node."),
        ("seshen_session_lifetime_seconds_total", stats.total_lifetime.as_secs(), "The summed lifetimes of ended sessions."),
        ("seshen_logins_refused_total", stats.logins_refused, "Logins that found no free seat."),
        ("seshen_cache_hits_total", stats.cache_hits, "Reads that found this node's copy current."),
        ("seshen_cache_misses_total", stats.cache_misses, "Reads that had to fetch the record."),
        ("seshen_cache_evictions_total", stats.evicted, "Copies dropped from the cache."),
        ("seshen_conflicts_total", stats.conflicts, "Writes laid over another writer's."),
        ("seshen_store_errors_total", stats.store_errors, "Store calls that failed or timed out."),
        ("seshen_corrupt_records_total", stats.corrupt, "Records that could not be decoded."),
        ("seshen_orphans_total", stats.orphans, "Leftovers that a sweep purged."),
        ("seshen_events_dropped_total", stats.events_dropped, "Events that met a full queue."),
    ];
    for (name, count, meaning) in counters {
        describe_counter!(name, meaning);
        counter!(name, &labels).absolute(count);
    }

    #[rustfmt::skip]
    let gauges = [
        ("seshen_sessions_peak", stats.peak as f64, "The most sessions held at once."),
        ("seshen_cache_bytes", stats.bytes as f64, "The bytes of the records held."),
        ("seshen_session_longest_lifetime_seconds", stats.longest_lifetime.as_secs_f64(), "The longest lifetime of an ended session."),
        ("seshen_sweep_lag_seconds", stats.sweep_lag.as_secs_f64(), "How overdue the latest sweep's most overdue session was."),
    ];
    for (name, value, meaning) in gauges {
        describe_gauge!(name, meaning);
        gauge!(name, &labels).set(value);
    }

    if let Some(fallback) = fallback {
        let name = "seshen_fallback_engaged";
        describe_gauge!(name, "1 while requests get node-local sessions.");
        gauge!(name, &labels).set(u8::from(fallback.is_engaged()));
    }

    let name = "seshen_sessions_ended_total";
    describe_counter!(name, "Sessions that this node ended.");
    for reason in Reason::ALL {
        counter!(name, &labels_and("reason", reason.name())).absolute(stats.ended_by(reason));
    }

    let name = "seshen_sessions_active";
    describe_gauge!(name, "Sessions held: all of them with no store, or else those in the cache.");
    for (stage, count) in [("new", stats.active_new), ("normal", stats.active_normal())] {
        gauge!(name, &labels_and("stage", stage)).set(count as f64);
    }
}
