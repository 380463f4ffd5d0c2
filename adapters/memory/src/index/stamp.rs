use seshen_core::Timestamp;
use seshen_core::store::{Data, Expect, Known, Put, Record, Touch, Urgency, Version};

/// All that a store keeps about a record, but for its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The version.
    pub version: Version,
    /// The last access.
    pub accessed: Timestamp,
    /// When the housekeeper should look at the record.
    pub due: Timestamp,
}

impl Stamp {
    /// The stamp of [`Record::damaged`], due at once so that the next sweep finds it.
    pub const DAMAGED: Self = Self {
        version: Version(0),
        accessed: Timestamp::from_millis(0),
        due: Timestamp::from_millis(0),
    };

    /// Whether a key that holds `current` is as a swap expects.
    pub fn meets(current: Option<Self>, expect: Expect) -> bool {
        expect.is_met_by(current.map(|stamp| (stamp.version, stamp.accessed)))
    }

    /// The stamp that `put` leaves on a key that held `replaced`.
    pub fn of(put: &Put, replaced: Option<Self>) -> Self {
        let earlier = replaced.map(|stamp| stamp.accessed).unwrap_or_default();
        let Record { version, accessed, .. } = put.record;
        Self { version, accessed: accessed.max(earlier), due: put.due }
    }

    /// This stamp after `touch`, if that names its version.
    pub fn touched(self, touch: Touch) -> Option<Self> {
        (self.version == touch.version).then(|| Self {
            version: self.version,
            accessed: self.accessed.max(touch.accessed.unwrap_or_default()),
            due: self.due.max(touch.due.unwrap_or_default()),
        })
    }

    /// The record that has this stamp and `data`.
    pub fn record(self, data: Data) -> Record {
        Record { version: self.version, accessed: self.accessed, data }
    }
}

/// The touch that a load with `known` applies.
pub fn touch_of(known: Known) -> Touch {
    Touch { version: known.version, accessed: known.touch, due: None }
}

/// How many bytes a swap that [must fit](must_fit) may add to a record.
pub const ENDING_GROWTH: usize = 16;

/// Whether a swap of this urgency has to work when the store is full.
pub fn must_fit(urgency: Urgency) -> bool {
    matches!(urgency, Urgency::Ending | Urgency::Cleanup)
}
