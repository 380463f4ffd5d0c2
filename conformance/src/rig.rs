//! What a case works with: the open store, a namespace, and short ways to write and check records.

use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::format;
use alloc::vec::Vec;
use core::cell::Cell;
use core::time::Duration;

use seshen_core::store::{
    Due, Expect, Key, Kind, Loaded, Namespace, Put, Record, Store, Swap, Swapped, Touch, Urgency,
    Version,
};
use seshen_core::{Id, Timestamp};

use crate::Limits;
use crate::check::{Checked, ensure, same};
use crate::handle::{Handle, Opener};
use crate::testing::{ManualClock, SeededRng};

#[derive(Clone, Copy)]
pub(crate) struct Promise {
    pub(crate) text: &'static str,
    pub(crate) look_at: &'static str,
}

impl Promise {
    pub(crate) const OPENS: Self =
        Self { text: "The fixture opens a store.", look_at: "`Fixture::open`." };
}

pub(crate) struct Rig {
    // Declared first, so that the stores are dropped before their fixture.
    stores: Vec<Handle>,
    fixture: Box<dyn Opener>,
    promise: Cell<Promise>,
    pub(crate) limits: Limits,
    pub(crate) namespace: Namespace,
    pub(crate) rng: SeededRng,
}

impl Rig {
    pub(crate) async fn open(fixture: Box<dyn Opener>, limits: Limits, seed: u64) -> Checked<Self> {
        let mut rig = Self {
            stores: Vec::new(),
            fixture,
            promise: Cell::new(Promise::OPENS),
            limits,
            namespace: format!("case-{seed:016x}").parse()?,
            // The same for every seed, so that a failure repeats.
            rng: SeededRng::new(1),
        };
        rig.reopen().await?;
        Ok(rig)
    }

    /// Closes the store, and opens it again.
    pub(crate) async fn reopen(&mut self) -> Checked {
        self.stores.clear();
        self.stores.push(self.fixture.open_handle().await?);
        if self.store().is_shared() {
            self.stores.push(self.fixture.open_handle().await?);
        }
        Ok(())
    }

    /// Says what the steps that follow test, and where to look if they fail.
    pub(crate) fn promise(&self, text: &'static str, look_at: &'static str) {
        self.promise.set(Promise { text, look_at });
    }

    pub(crate) fn promised(&self) -> Promise {
        self.promise.get()
    }

    pub(crate) fn store(&self) -> &Handle {
        self.node(0)
    }

    /// Even and odd nodes have a handle each on a shared store, and share one on any other.
    pub(crate) fn node(&self, number: usize) -> &Handle {
        &self.stores[number % self.stores.len()]
    }

    /// A namespace that begins with this case's own.
    pub(crate) fn other_namespace(&self) -> Checked<Namespace> {
        Ok(format!("{:x<1$}", self.namespace.as_str(), Namespace::MAX_LEN).parse()?)
    }

    /// A session key that has never been used.
    pub(crate) fn key(&self) -> Key {
        let id = u128::from(self.rng.next_u64()) << 64 | u128::from(self.rng.next_u64());
        Key { namespace: self.namespace, kind: Kind::Session, id: Id::from_bytes(id.to_be_bytes()) }
    }

    pub(crate) fn version(&self) -> Version {
        Version(self.rng.next_u64())
    }

    /// A small record with a new version and new data, last accessed `at(0)`.
    pub(crate) fn record(&self) -> Record {
        self.record_of(24)
    }

    pub(crate) fn record_of(&self, size: usize) -> Record {
        let mut data = alloc::vec![0; size];
        self.rng.fill_bytes(&mut data);
        Record { version: self.version(), accessed: at(0), data: data[..].into() }
    }

    /// Stores a small record under a new key.
    pub(crate) async fn create(&self, due: Timestamp) -> Checked<(Key, Record)> {
        let (key, record) = (self.key(), self.record());
        self.apply(&key, put(Expect::Absent, &record, due)).await?;
        Ok((key, record))
    }

    pub(crate) async fn apply(&self, key: &Key, swap: Swap) -> Checked {
        let what = format!("a swap that rightly expected {:?}", swap.expect);
        same(&what, self.store().swap(key, swap).await?, Swapped::Applied)
    }

    /// Checks that a swap conflicts, returns `current` and leaves it there.
    pub(crate) async fn conflicts(
        &self,
        key: &Key,
        swap: Swap,
        current: Option<&Record>,
    ) -> Checked {
        let what = format!("a swap that wrongly expected {:?}", swap.expect);
        same(&what, self.store().swap(key, swap).await?, Swapped::Conflict(current.cloned()))?;
        self.holds(key, current).await
    }

    /// Checks what a load finds, on the other node if there is one.
    pub(crate) async fn holds(&self, key: &Key, record: Option<&Record>) -> Checked {
        let expected = record.cloned().map_or(Loaded::Missing, Loaded::Found);
        same("a later load", self.node(1).load(key, None).await?, expected)
    }

    pub(crate) async fn touches(&self, key: &Key, touch: Touch, current: bool) -> Checked {
        same(&format!("{touch:?}"), self.store().touch(key, touch).await?, current)
    }

    /// Checks that a key is due at exactly this time, or is not in the index at all.
    pub(crate) async fn is_due(&self, key: &Key, due: Option<Timestamp>) -> Checked {
        let listed = async |by| -> Checked<bool> {
            Ok(self.walk(key, by, 64).all().await?.contains(&key.id))
        };
        let Some(due) = due else {
            ensure!(!listed(Timestamp::MAX).await?, "the due index lists a missing record");
            return Ok(());
        };
        ensure!(listed(due).await?, "a record due at {due:?} is not listed by then");
        let early = due > Timestamp::default() && listed(due - TICK).await?;
        ensure!(!early, "a record due at {due:?} is listed before then");
        Ok(())
    }

    /// Begins a walk of the index that holds keys `like` this one.
    pub(crate) fn walk(&self, like: &Key, by: Timestamp, limit: usize) -> Walk<'_> {
        let query = Due { namespace: like.namespace, kind: like.kind, by, cursor: None, limit };
        Walk { store: self.node(1), query, ended: false, pages: 0, seen: BTreeSet::new() }
    }
}

/// A walk of a due index, which checks the rules of paging as it goes.
pub(crate) struct Walk<'a> {
    store: &'a Handle,
    query: Due,
    ended: bool,
    pub(crate) pages: usize,
    pub(crate) seen: BTreeSet<Id>,
}

impl Walk<'_> {
    /// Far more than a store with an empty page for each of its shards needs.
    const MAX_PAGES: usize = 50_000;

    pub(crate) async fn page(&mut self) -> Checked<Option<Vec<Id>>> {
        if self.ended {
            return Ok(None);
        }
        let page = self.store.due(self.query.clone()).await?;
        let (count, limit) = (page.ids.len(), self.query.limit);
        ensure!(count <= limit, "a page held {count} ids, with a limit of {limit}");
        for id in &page.ids {
            ensure!(self.seen.insert(*id), "one walk yielded {id} twice");
        }
        self.pages += 1;
        ensure!(self.pages < Self::MAX_PAGES, "a walk had not ended after {} pages", self.pages);
        self.ended = page.next.is_none();
        self.query.cursor = page.next;
        Ok(Some(page.ids))
    }

    pub(crate) async fn all(&mut self) -> Checked<&BTreeSet<Id>> {
        while self.page().await?.is_some() {}
        Ok(&self.seen)
    }

    /// Walks to the end, and checks that the whole walk yielded these ids and no others.
    pub(crate) async fn yields(&mut self, ids: impl IntoIterator<Item = Id>) -> Checked {
        let expected: BTreeSet<Id> = ids.into_iter().collect();
        let seen = self.all().await?;
        let (missed, extra) =
            (expected.difference(seen).count(), seen.difference(&expected).count());
        let due = expected.len();
        ensure!(
            *seen == expected,
            "a walk missed {missed} of {due} due ids, and gave {extra} others"
        );
        Ok(())
    }
}

/// The smallest step of time.
pub(crate) const TICK: Duration = Duration::from_millis(1);

/// A time this many milliseconds into the case.
pub(crate) const fn at(millis: u64) -> Timestamp {
    Timestamp::from_millis(ManualClock::START.as_millis() + millis)
}

pub(crate) fn put(expect: Expect, record: &Record, due: Timestamp) -> Swap {
    put_with(expect, record, due, |_| ())
}

pub(crate) fn put_with(
    expect: Expect,
    record: &Record,
    due: Timestamp,
    hint: impl FnOnce(&mut Put),
) -> Swap {
    let forget_after = Some(Duration::from_secs(3600));
    let mut put = Put { record: record.clone(), due, amends: None, forget_after };
    hint(&mut put);
    Swap { expect, put: Some(put), urgency: Urgency::Ordinary }
}

pub(crate) fn delete(expect: Expect) -> Swap {
    Swap { expect, put: None, urgency: Urgency::Cleanup }
}

pub(crate) fn current(record: &Record) -> Expect {
    Expect::Version(record.version)
}

pub(crate) fn access(record: &Record, time: Timestamp) -> Touch {
    Touch { version: record.version, accessed: Some(time), due: None }
}

pub(crate) fn postpone(record: &Record, time: Timestamp) -> Touch {
    Touch { version: record.version, accessed: None, due: Some(time) }
}

pub(crate) fn accessed(record: &Record, time: Timestamp) -> Record {
    Record { accessed: time, ..record.clone() }
}
