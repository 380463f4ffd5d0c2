//! What one boot tells the next about the time.

use core::time::Duration;

use seshen_core::Timestamp;

const FORMAT: u8 = 1;

/// How far the two clocks may drift from their pairing before it is noted afresh.
const DRIFT: Duration = Duration::from_secs(2);

/// The drift, and the second to which a real-time clock is read at each end of the downtime.
const DOUBT: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Note {
    /// The manager's clock showed `time` when the real-time clock showed `rtc`.
    Paired { time: Timestamp, rtc: Timestamp },
    /// The manager's clock has not passed this.
    NoLaterThan(Timestamp),
}

impl Note {
    /// The latest that the manager's clock can show when the real-time clock shows `now`.
    pub(super) fn latest_at(self, now: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Paired { time, rtc } if rtc <= now => Some(time + now.since(rtc) + DOUBT),
            _ => None,
        }
    }

    /// Whether this note is as good as a `fresh` one, which then need not wear the flash.
    pub(super) fn serves_for(self, fresh: Self, now: Timestamp) -> bool {
        match (self, fresh) {
            (Self::Paired { .. }, Self::Paired { time, rtc }) => {
                let expected = time + DOUBT - DRIFT..=time + DOUBT + DRIFT;
                self.latest_at(rtc).is_some_and(|latest| expected.contains(&latest))
            }
            (Self::NoLaterThan(old), Self::NoLaterThan(new)) => {
                old.since(now).as_millis() * 4 > new.since(now).as_millis()
            }
            _ => false,
        }
    }

    /// The format, the variant, and two little-endian times.
    pub(super) fn encode(self) -> [u8; 18] {
        let (variant, time, rtc) = match self {
            Self::Paired { time, rtc } => (0, time, rtc),
            Self::NoLaterThan(time) => (1, time, Timestamp::default()),
        };
        let mut bytes = [0; 18];
        bytes[..2].copy_from_slice(&[FORMAT, variant]);
        bytes[2..10].copy_from_slice(&time.as_millis().to_le_bytes());
        bytes[10..].copy_from_slice(&rtc.as_millis().to_le_bytes());
        bytes
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let [FORMAT, variant, times @ ..] = bytes else { return None };
        let (&[time, rtc], []) = times.as_chunks() else { return None };
        let [time, rtc] = [time, rtc].map(|time| Timestamp::from_millis(u64::from_le_bytes(time)));
        match variant {
            0 => Some(Self::Paired { time, rtc }),
            1 => Some(Self::NoLaterThan(time)),
            _ => None,
        }
    }

    pub(super) fn is_newer(bytes: &[u8]) -> bool {
        bytes.first().is_some_and(|format| *format > FORMAT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_is_pinned() {
        let (time, rtc) = (Timestamp::from_millis(0x0201), Timestamp::from_millis(0x0605_0403));
        for (note, bytes) in [
            (Note::Paired { time, rtc }, [1, 0, 1, 2, 0, 0, 0, 0, 0, 0, 3, 4, 5, 6, 0, 0, 0, 0]),
            (Note::NoLaterThan(time), [1, 1, 1, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]),
        ] {
            assert_eq!((note.encode(), Note::decode(&bytes)), (bytes, Some(note)));
            assert!((0..bytes.len()).all(|len| Note::decode(&bytes[..len]).is_none()));
        }
    }
}
