use std::cell::Cell;
use std::fmt;
use std::sync::OnceLock;
use std::time::Instant;

use metrics::{Histogram, IntoF64, Unit, describe_histogram, histogram};
use seshen_core::store::{
    AnyStore, Due, Key, Kind, Known, Loaded, Namespace, Notices, Page, SendStore, StoreError, Swap,
    Swapped, Touch, Urgency,
};
use tracing::{Instrument, Level, Span, debug_span, span_enabled};

/// The store as a manager on tokio reaches it: any store, with a span and a latency for each call.
pub struct Measured {
    pub(crate) store: AnyStore,
    /// Registered once, so that a call neither builds labels nor looks anything up.
    meters: OnceLock<Meters>,
}

struct Meters {
    /// Whether a recorder takes the latencies. If none does, no call reads the clock.
    timed: bool,
    load: Histogram,
    swap: Histogram,
    touch: Histogram,
    due: Histogram,
    size: Histogram,
}

impl Measured {
    pub(crate) fn new(store: AnyStore) -> Self {
        Self { store, meters: OnceLock::new() }
    }

    fn meters(&self, namespace: &Namespace) -> &Meters {
        self.meters.get_or_init(|| {
            let (duration, size) = ("seshen_store_duration_seconds", "seshen_session_size_bytes");
            describe_histogram!(duration, Unit::Seconds, "Store calls, answered or not.");
            describe_histogram!(size, Unit::Bytes, "Session records sent to the store.");
            let call = |call: &'static str| {
                histogram!(duration, "namespace" => namespace.to_string(), "call" => call)
            };
            let timed = Cell::new(false);
            call("load").record_many(Witness(&timed), 0);
            Meters {
                timed: timed.get(),
                load: call("load"),
                swap: call("swap"),
                touch: call("touch"),
                due: call("due"),
                size: histogram!(size, "namespace" => namespace.to_string()),
            }
        })
    }
}

impl fmt::Debug for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.fmt(f)
    }
}

/// A histogram asks for its value only if a recorder is behind it.
struct Witness<'a>(&'a Cell<bool>);

impl IntoF64 for Witness<'_> {
    fn into_f64(self) -> f64 {
        self.0.set(true);
        0.0
    }
}

impl Meters {
    fn start<'a>(&self, histogram: &'a Histogram) -> Option<Stopwatch<'a>> {
        self.timed.then(|| Stopwatch(histogram, Instant::now()))
    }
}

/// Records when dropped, because a call that times out never returns.
struct Stopwatch<'a>(&'a Histogram, Instant);

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        self.0.record(self.1.elapsed());
    }
}

/// A disabled span is not free: with tracing's `log` feature, it asks the logger at every poll.
macro_rules! span_if_wanted {
    ($($span:tt)*) => {
        if span_enabled!(Level::DEBUG) { debug_span!($($span)*) } else { Span::none() }
    };
}

impl SendStore for Measured {
    fn is_shared(&self) -> bool {
        self.store.is_shared()
    }

    fn may_evict(&self) -> bool {
        self.store.may_evict()
    }

    async fn load(&self, key: &Key, known: Option<Known>) -> Result<Loaded, StoreError> {
        let meters = self.meters(&key.namespace);
        let _running = meters.start(&meters.load);
        self.store.load(key, known).instrument(span_if_wanted!("seshen.load", %key)).await
    }

    async fn swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
        let meters = self.meters(&key.namespace);
        // The other urgencies write tombstones.
        if let (Kind::Session, Urgency::Ordinary | Urgency::Critical, Some(put)) =
            (key.kind, swap.urgency, &swap.put)
        {
            meters.size.record(put.record.data.len() as f64);
        }
        let _running = meters.start(&meters.swap);
        let span = span_if_wanted!("seshen.swap", %key, urgency = ?swap.urgency);
        self.store.swap(key, swap).instrument(span).await
    }

    async fn touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError> {
        let meters = self.meters(&key.namespace);
        let _running = meters.start(&meters.touch);
        self.store.touch(key, touch).instrument(span_if_wanted!("seshen.touch", %key)).await
    }

    async fn due(&self, query: Due) -> Result<Page, StoreError> {
        let meters = self.meters(&query.namespace);
        let _running = meters.start(&meters.due);
        let span =
            span_if_wanted!("seshen.due", namespace = %query.namespace, kind = query.kind.name());
        self.store.due(query).instrument(span).await
    }

    fn announce(&self, namespace: &Namespace, message: &[u8]) {
        self.store.announce(namespace, message);
    }

    fn watch(&self, namespace: &Namespace) -> Option<Notices> {
        self.store.watch(namespace)
    }
}
