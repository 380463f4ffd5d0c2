use std::sync::OnceLock;
use std::time::Instant;

use metrics::{Histogram, IntoF64, Unit, describe_histogram, histogram};
use seshen_core::store::{
    AnyStore, Due, Key, Kind, Known, Loaded, Namespace, Notices, Page, SendStore, StoreError, Swap,
    Swapped, Touch, Urgency,
};
use tracing::{Instrument, debug_span};

/// One manager's store, with a span and a latency for each call.
pub(crate) struct Measured {
    store: AnyStore,
    /// Registered once, so that a call neither builds labels nor looks anything up.
    meters: OnceLock<Meters>,
}

struct Meters {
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
            Meters {
                load: call("load"),
                swap: call("swap"),
                touch: call("touch"),
                due: call("due"),
                size: histogram!(size, "namespace" => namespace.to_string()),
            }
        })
    }
}

/// Records when dropped, because a call that times out never returns.
struct Stopwatch<'a>(&'a Histogram, Instant);

impl<'a> Stopwatch<'a> {
    fn start(histogram: &'a Histogram) -> Self {
        Self(histogram, Instant::now())
    }
}

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        self.0.record(&*self);
    }
}

/// With no recorder this is never asked for, which spares a reading of the clock.
impl IntoF64 for &Stopwatch<'_> {
    fn into_f64(self) -> f64 {
        self.1.elapsed().as_secs_f64()
    }
}

impl SendStore for Measured {
    fn is_shared(&self) -> bool {
        self.store.is_shared()
    }

    fn may_evict(&self) -> bool {
        self.store.may_evict()
    }

    async fn load(&self, key: &Key, known: Option<Known>) -> Result<Loaded, StoreError> {
        let _running = Stopwatch::start(&self.meters(&key.namespace).load);
        self.store.load(key, known).instrument(debug_span!("seshen.load", %key)).await
    }

    async fn swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
        let meters = self.meters(&key.namespace);
        // The other urgencies write tombstones.
        if let (Kind::Session, Urgency::Ordinary | Urgency::Critical, Some(put)) =
            (key.kind, swap.urgency, &swap.put)
        {
            meters.size.record(put.record.data.len() as f64);
        }
        let _running = Stopwatch::start(&meters.swap);
        let span = debug_span!("seshen.swap", %key, urgency = ?swap.urgency);
        self.store.swap(key, swap).instrument(span).await
    }

    async fn touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError> {
        let _running = Stopwatch::start(&self.meters(&key.namespace).touch);
        self.store.touch(key, touch).instrument(debug_span!("seshen.touch", %key)).await
    }

    async fn due(&self, query: Due) -> Result<Page, StoreError> {
        let _running = Stopwatch::start(&self.meters(&query.namespace).due);
        let span =
            debug_span!("seshen.due", namespace = %query.namespace, kind = query.kind.name());
        self.store.due(query).instrument(span).await
    }

    fn announce(&self, namespace: &Namespace, message: &[u8]) {
        self.store.announce(namespace, message);
    }

    fn watch(&self, namespace: &Namespace) -> Option<Notices> {
        self.store.watch(namespace)
    }
}
