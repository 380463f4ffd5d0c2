//! Turns operations into one run of `records.lua`.
//!
//! - `KEYS`: each operation's record, then the index of each that changes one.
//! - `ARGV[1]`: the plan, with 23 bytes for each operation.
//! - The other `ARGV`, for each operation in turn: its id and due time if it changes the index,
//!   then its value and time to live if it writes.
//!
//! The script has a reply for each operation. An integer says that the condition was met, and for
//! a load is the last access. A string or nil is what the key holds instead. An error says that
//! the index refused the change.

use std::sync::LazyLock;
use std::time::Duration;

use redis::Cmd;
use seshen_core::Timestamp;
use seshen_core::store::{Expect, Kind, Put, Swap, Version};

use crate::layout::{self, Name, Shard};
use crate::request::{Action, Operation};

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
    with_source: bool,
) -> Cmd {
    let (mut count, mut indexed, mut data, mut needs_room) = (0, 0, 0, false);
    for operation in operations.clone() {
        count += 1;
        indexed += usize::from(index_change(&operation.action).is_some());
        data += put(&operation.action).map_or(0, |put| put.record.data.len() + 32);
        needs_room |= operation.action.needs_room();
    }

    let script = if needs_room { &*NEEDING_ROOM } else { &*EVEN_WHEN_FULL };
    let mut command =
        Cmd::with_capacity(4 + 3 * (count + indexed), 96 * (count + indexed + 1) + data);
    match with_source {
        true => command.arg("EVAL").arg(&script.source),
        false => command.arg("EVALSHA").arg(&script.hash),
    };
    command.arg(count + indexed);

    let mut buffer = Vec::with_capacity(23 * count);
    for operation in operations.clone() {
        command.arg(Name::of_record(&operation.key).as_bytes());
        plan(&operation.action, &mut buffer);
    }
    for Operation { key, action, .. } in operations.clone() {
        if index_change(action).is_some() {
            command.arg(Name::of_index(&key.namespace, key.kind, Shard::of(&key.id)).as_bytes());
        }
    }
    command.arg(&buffer);

    for Operation { key, action, .. } in operations {
        if let Some(due) = index_change(action) {
            command.arg(&key.id.as_bytes()[..]).arg(due.as_millis());
        }
        if let Some(put) = put(action) {
            buffer.clear();
            layout::encode(&put.record, &mut buffer);
            command.arg(&buffer);
            match time_to_live(key.kind, put.forget_after) {
                Some(millis) => command.arg(millis),
                None => command.arg(""),
            };
        }
    }
    command
}

fn plan(action: &Action, plan: &mut Vec<u8>) {
    let (expect, version, untouched_since) = match action.condition() {
        None => (0, Version(0), Timestamp::MAX),
        Some(Expect::Absent) => (1, Version(0), Timestamp::MAX),
        Some(Expect::Version(version)) => (2, version, Timestamp::MAX),
        Some(Expect::Untouched(version, since)) => (2, version, since),
    };
    let (code, access) = match action {
        Action::Load(known) => (1, known.and_then(|known| known.touch)),
        Action::Touch(touch) => (1, touch.accessed),
        Action::Swap(Swap { put: Some(put), .. }) => (2, Some(put.record.accessed)),
        Action::Swap(Swap { put: None, .. }) => (3, None),
    };
    plan.extend([expect, code, index_change(action).is_some().into()]);
    plan.extend(version.0.to_be_bytes());
    plan.extend(layout::time_bytes(untouched_since));
    plan.extend(layout::time_bytes(access.unwrap_or_default()));
}

fn put(action: &Action) -> Option<&Put> {
    match action {
        Action::Swap(swap) => swap.put.as_ref(),
        _ => None,
    }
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
            (!(put.may_keep_due && is_listed)).then_some(put.due)
        }
    }
}

fn time_to_live(kind: Kind, forget_after: Option<Duration>) -> Option<u64> {
    // A key with no TTL is safe from the `volatile-*` policies, and an account must outlive its
    // sessions, or "log out everywhere" would miss them.
    let millis = forget_after.filter(|_| kind != Kind::Account)?.as_millis() + 1;
    u64::try_from(millis).ok().filter(|&millis| millis <= Timestamp::MAX.as_millis())
}
