//! Turns operations into one run of `records.lua`.
//!
//! - `KEYS`: each operation's record, and then the indexes that they change.
//! - `ARGV[1]`: the plan. For each operation it has the action (1 byte), the place in `KEYS` of
//!   the index to change or 0 (1), the stamp to expect (11), the latest access to expect (6), and
//!   the new access (6).
//! - The other `ARGV`, for each operation in turn: its id and due time if it changes an index,
//!   then its value and time to live if it writes, or its [`Patch`] if it amends.
//!
//! The script has a reply for each operation. An integer says that the condition was met, and for
//! a load is the last access. A string or nil is what the key holds instead. An error says that
//! the index refused the change.

use std::sync::LazyLock;

use redis::Cmd;
use seshen_core::Timestamp;
use seshen_core::store::{Expect, Put, Swap, Version};

use crate::layout::{self, Layout, Name, Patch};
use crate::request::{Action, Operation};

/// The most operations in a run, so that a place in `KEYS` fits a byte.
pub(crate) const MAX_OPERATIONS: usize = 127;

struct Script {
    source: String,
    hash: String,
}

impl Script {
    // With a shebang, a server that is full or a replica refuses a script before it starts.
    fn new(shebang: &str) -> Self {
        let source = format!("{shebang}\n{}", include_str!("records.lua"));
        Self { hash: redis::Script::new(&source).get_hash().into(), source }
    }
}

static NEEDING_ROOM: LazyLock<Script> = LazyLock::new(|| Script::new("#!lua"));
static EVEN_WHEN_FULL: LazyLock<Script> = LazyLock::new(|| Script::new("#!lua flags=allow-oom"));

/// The command for these operations, which all need room or all do not.
pub(crate) fn command<'a>(
    operations: impl Iterator<Item = &'a Operation> + Clone,
    layout: Layout,
    with_source: bool,
) -> Cmd {
    let count = operations.clone().count();
    let (mut plan, mut indexes) = (Vec::with_capacity(25 * count), Vec::new());
    let (mut size, mut needs_room) = (128, false);
    for Operation { key, action, .. } in operations.clone() {
        let place = index_change(action).map_or(0, |_| {
            let index = layout.index_of(key);
            let known = indexes.iter().position(|known: &Name| *known == index);
            let position = known.unwrap_or(indexes.len());
            indexes.extend(known.is_none().then_some(index));
            count + position + 1
        });
        add_step(&mut plan, action, place as u8);
        let whole = action.put().filter(|_| patched(action).is_none());
        size += 256 + whole.map_or(0, |put| put.record.data.len());
        needs_room |= action.needs_room();
    }

    let script = if needs_room { &*NEEDING_ROOM } else { &*EVEN_WHEN_FULL };
    let mut command = Cmd::with_capacity(5 + 3 * count, size);
    match with_source {
        true => command.arg("EVAL").arg(&script.source),
        false => command.arg("EVALSHA").arg(&script.hash),
    };
    command.arg(count + indexes.len());
    for key in operations.clone().map(|operation| Name::of_record(&operation.key)).chain(indexes) {
        command.arg(key.as_bytes());
    }
    command.arg(&plan);

    let mut value = plan;
    for Operation { key, action, .. } in operations {
        if let Some(due) = index_change(action) {
            command.arg(&key.id.as_bytes()[..]).arg(due.as_millis());
        }
        if let Some((put, old)) = patched(action) {
            let Patch { head, far } = Patch::between(old, &put.record, &mut value);
            match far {
                Some((offset, bytes)) => command.arg(head).arg(offset).arg(bytes),
                None => command.arg(head).arg(""),
            };
        } else if let Some(put) = action.put() {
            layout::encode(&put.record, &mut value);
            command.arg(&value);
            match layout::time_to_live(key.kind, put) {
                Some(millis) => command.arg(millis),
                None => command.arg(""),
            };
        }
    }
    command
}

fn add_step(plan: &mut Vec<u8>, action: &Action, index: u8) {
    let (stamp, untouched_since) = match action.condition() {
        Expect::Absent => Default::default(),
        Expect::Version(version) => (layout::stamp(version), Timestamp::MAX),
        Expect::Untouched(version, since) => (layout::stamp(version), since),
    };
    let (code, access) = match action {
        Action::Load(known) => (1, known.and_then(|known| known.touch)),
        Action::Touch(touch) => (1, touch.accessed),
        Action::Swap(Swap { put: Some(put), .. }) => {
            (if patched(action).is_some() { 4 } else { 2 }, Some(put.record.accessed))
        }
        Action::Swap(Swap { put: None, .. }) => (3, None),
    };
    plan.extend([code, index]);
    plan.extend(stamp);
    plan.extend(layout::time_bytes(untouched_since));
    plan.extend(layout::time_bytes(access.unwrap_or_default()));
}

/// The write and the data that it amends, if it can be made in place.
fn patched(action: &Action) -> Option<(&Put, &[u8])> {
    let put = action.put().filter(|_| index_change(action).is_none())?;
    put.amends.as_deref().filter(|old| old.len() == put.record.data.len()).map(|old| (put, old))
}

/// The due time to send, if the action changes the index. A delete ignores it.
fn index_change(action: &Action) -> Option<Timestamp> {
    match action {
        Action::Load(_) => None,
        Action::Touch(touch) => touch.due,
        Action::Swap(Swap { put: None, .. }) => Some(Timestamp::default()),
        Action::Swap(Swap { put: Some(put), expect, .. }) => {
            // An absent or damaged record may have no due time to keep.
            let is_listed = !matches!(
                expect,
                Expect::Absent | Expect::Version(Version(0)) | Expect::Untouched(Version(0), _)
            );
            (!(put.amends.is_some() && is_listed)).then_some(put.due)
        }
    }
}
