//! Carries the time across a reboot, so that no expired session comes back.
//!
//! The store keeps one [`Note`], from which the next boot works out a time that is no earlier than
//! the last one shown. A boot that cannot do so deletes the sessions.

mod note;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::fmt;
use core::time::Duration;

use seshen_core::store::{
    Due, Expect, Key, Kind, Loaded, Namespace, Put, Record, Store, Swap, Swapped, Urgency, Version,
};
use seshen_core::{
    Clock, Error, Id, Incident, InvalidSetting, Platform, Result, Rng, Timer, Timestamp,
};

use self::note::Note;
use crate::Embassy;

/// How often the real-time clock is compared with the manager's.
const COMPARE_EVERY: Duration = Duration::from_secs(10);

/// What a device knows of the time that it spent switched off.
///
/// By default it knows nothing, and so a reboot ends every stored session.
#[derive(Default)]
pub struct Downtime(Knowledge);

#[derive(Default)]
enum Knowledge {
    #[default]
    None,
    Rtc(RefCell<Box<dyn FnMut() -> Option<Timestamp>>>),
    Ignored(Duration),
}

impl Downtime {
    /// A real-time clock measures it, so live sessions survive a reboot.
    ///
    /// `rtc` must be right to a second, and give `None` while it is not set. It may be set or
    /// corrected at any time. A boot that finds it unset, or turned back, ends the sessions.
    pub fn measured_by(rtc: impl FnMut() -> Option<Timestamp> + 'static) -> Self {
        Self(Knowledge::Rtc(RefCell::new(Box::new(rtc))))
    }

    /// Counts powered time only: a session survives however long the power was off.
    ///
    /// A reboot counts as up to `step`, which is at least a second. That costs a small write to the
    /// store four times in every three steps.
    pub fn ignored(step: Duration) -> Self {
        Self(Knowledge::Ignored(step))
    }

    pub(crate) fn check(&self) -> Result<(), InvalidSetting> {
        match self.0 {
            Knowledge::Ignored(step) if !(1..=86_400).contains(&step.as_secs()) => {
                Err(InvalidSetting { name: "step", problem: "must be from 1 second to 1 day" })
            }
            _ => Ok(()),
        }
    }

    fn rtc(&self) -> Option<Timestamp> {
        match &self.0 {
            Knowledge::Rtc(rtc) => rtc.borrow_mut()(),
            Knowledge::None | Knowledge::Ignored(_) => None,
        }
    }

    /// What the next boot needs to know, if anything can help it.
    fn note(&self, now: Timestamp) -> Option<Note> {
        match self.0 {
            Knowledge::Ignored(step) => Some(Note::NoLaterThan(now + step)),
            _ => self.rtc().map(|rtc| Note::Paired { time: now, rtc }),
        }
    }

    /// The time to go on from, after a reboot.
    fn resumption(&self, note: Note) -> Option<Timestamp> {
        match (&self.0, note) {
            (Knowledge::Ignored(_), Note::NoLaterThan(time)) => Some(time),
            _ => note.latest_at(self.rtc()?),
        }
    }
}

impl fmt::Debug for Downtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Knowledge::None => f.write_str("Unknown"),
            Knowledge::Rtc(_) => f.write_str("Measured"),
            Knowledge::Ignored(step) => f.debug_tuple("Ignored").field(&step).finish(),
        }
    }
}

pub(crate) struct Timekeeper<'a, S> {
    platform: &'a Embassy,
    store: &'a S,
    namespace: Namespace,
}

/// The sweeper's lease has the id zero.
const NOTE: Id = Id::from_bytes(*b"embassy::Note   ");

/// A stored record, without its data.
struct Found {
    kind: Kind,
    id: Id,
    version: Version,
    accessed: Timestamp,
}

impl<'a, S: Store> Timekeeper<'a, S> {
    pub(crate) fn of(sessions: &'a seshen_core::Sessions<Embassy, S>) -> Option<Self> {
        let (platform, namespace) = (sessions.platform(), sessions.namespace());
        Some(Self { platform, store: sessions.store()?, namespace })
    }

    /// Sets the clock at boot, having deleted the sessions if their time cannot be told.
    pub(crate) async fn resume(&self) -> Result<()> {
        let downtime = &self.platform.downtime;
        let records = self.survey().await?;
        let (note, _) = self.read_note().await?;
        let sessions = records.iter().filter(|record| record.kind == Kind::Session);
        // With no session to go on, the clock may as well agree with the real one again.
        let resumed = sessions.map(|session| session.accessed).max().and_then(|accessed| {
            // A last access in the future shows that the real-time clock has lost time.
            downtime.resumption(note?).filter(|now| accessed <= *now)
        });
        if resumed.is_none() {
            for record in &records {
                self.swap(&self.key(record.kind, record.id), Some(record.version), None).await?;
            }
        }
        self.platform.set_clock(resumed.or_else(|| downtime.rtc()).unwrap_or_default());
        self.renew_note(&mut None).await
    }

    /// Keeps the note true, for as long as there is one to keep.
    pub(crate) async fn keep(&self) {
        let period = match self.platform.downtime.0 {
            Knowledge::None => return,
            Knowledge::Rtc(_) => COMPARE_EVERY,
            Knowledge::Ignored(step) => step / 8,
        };
        let mut stored = None;
        loop {
            self.platform.sleep(period).await;
            if self.better_note(stored).is_some()
                && let Err(error) = Box::pin(self.renew_note(&mut stored)).await
            {
                self.platform.report(Incident::Housekeeping(&error));
            }
        }
    }

    /// The note to write now, unless `stored` will do.
    fn better_note(&self, stored: Option<Note>) -> Option<Note> {
        let now = self.platform.now();
        let fresh = self.platform.downtime.note(now)?;
        (!stored.is_some_and(|stored| stored.serves_for(fresh, now))).then_some(fresh)
    }

    /// Leaves in `stored` what the store is known to hold, so that it is seldom asked.
    async fn renew_note(&self, stored: &mut Option<Note>) -> Result<()> {
        let replaced;
        (*stored, replaced) = self.read_note().await?;
        let Some(note) = self.better_note(*stored) else { return Ok(()) };
        *stored = None;
        let mut version = [0; 8];
        self.platform.fill(&mut version)?;
        let (version, accessed) = (Version(u64::from_le_bytes(version)), self.platform.now());
        let record = Record { version, accessed, data: note.encode()[..].into() };
        self.swap(&self.key(Kind::Lease, NOTE), replaced, Some(record)).await
    }

    /// The note, if it can be read, and the version of its record.
    async fn read_note(&self) -> Result<(Option<Note>, Option<Version>)> {
        match &self.store.load(&self.key(Kind::Lease, NOTE), None).await? {
            Loaded::Found(record) if Note::is_newer(&record.data) => Err(Error::NewerFormat(NOTE)),
            Loaded::Found(record) => Ok((Note::decode(&record.data), Some(record.version))),
            Loaded::Missing | Loaded::Unchanged { .. } => Ok((None, None)),
        }
    }

    /// Replaces or deletes a record that nobody else writes.
    async fn swap(&self, key: &Key, old: Option<Version>, new: Option<Record>) -> Result<()> {
        let expect = old.map_or(Expect::Absent, Expect::Version);
        let due = Timestamp::MAX;
        let put = new.map(|record| Put { record, due, amends: None, forget_after: None });
        match self.store.swap(key, Swap { expect, put, urgency: Urgency::Cleanup }).await? {
            Swapped::Applied => Ok(()),
            Swapped::Conflict(_) => Err(Error::Busy),
        }
    }

    /// Lists every record. A device's store holds dozens, so the list fits in RAM.
    async fn survey(&self) -> Result<Vec<Found>> {
        let mut records = Vec::new();
        // The note is deleted first, so that the next boot finishes what a power cut interrupts.
        for &kind in &[Kind::Lease, Kind::Session, Kind::Account] {
            let mut cursor = None;
            loop {
                let namespace = self.namespace;
                let query = Due { namespace, kind, by: Timestamp::MAX, cursor, limit: 16 };
                let page = self.store.due(query).await?;
                for &id in &page.ids {
                    if let Loaded::Found(Record { version, accessed, .. }) =
                        self.store.load(&self.key(kind, id), None).await?
                    {
                        records.push(Found { kind, id, version, accessed });
                    }
                }
                cursor = page.next;
                if cursor.is_none() {
                    break;
                }
            }
        }
        Ok(records)
    }

    fn key(&self, kind: Kind, id: Id) -> Key {
        Key { namespace: self.namespace, kind, id }
    }
}
