//! No lost write: a session's attributes behave as if each call were one indivisible step.

use super::Promise::NoLostWrite;
use super::{Life, Model, Verdict};
use crate::history::{Act, Call, Moment, Value, View};
use crate::plan::Mode;

impl Model<'_> {
    pub(super) fn check_writes(&self, life: &Life<'_>) -> Verdict {
        let writes: Vec<_> = life.own_calls().filter(|call| call.may_have_applied()).collect();
        let reads = life.own_calls().filter_map(|call| Some((call, call.view.as_ref()?)));
        let reads: Vec<_> = reads.collect();
        let logs = reads.iter().map(|(_, view)| &view.log[..]);
        let whole_log = logs.max_by_key(|log| log.len()).unwrap_or_default();
        let mut taken = Vec::new();
        for (read, view) in reads {
            match read.act {
                Act::Append(_) => self.check_log(read, view, whole_log, &writes)?,
                Act::Take(cell) => {
                    check_cell(read, view, cell, &writes)?;
                    let twice = view.cells[cell].is_some_and(|value| taken.contains(&value));
                    NoLostWrite.broken_if(twice, "a value is taken twice", read)?;
                    taken.extend(view.cells[cell]);
                }
                _ => {
                    self.check_log(read, view, whole_log, &writes)?;
                    (0..view.cells.len()).try_for_each(|at| check_cell(read, view, at, &writes))?;
                }
            }
        }
        Ok(())
    }

    fn check_log(
        &self,
        read: &Call,
        View { log, .. }: &View,
        whole: &[Value],
        writes: &[&Call],
    ) -> Verdict {
        NoLostWrite.broken_if(!whole.starts_with(log), "two updates build on one value", read)?;
        let mut explained = 0;
        for write in writes {
            let Act::Append(value) = write.act else { continue };
            let count = log.iter().filter(|other| **other == value).count();
            NoLostWrite.broken_if(count > 1, "an update is applied twice", read)?;
            // A store of one node's own applies a dropped call before the next one, or never.
            let in_order = self.plan.mode != Mode::Cluster && whole.contains(&value);
            let lost =
                count == 0 && if in_order { write.to } else { write.settled() } < horizon(read);
            NoLostWrite.broken_if(lost, "a stored update is missing", read)?;
            explained += count;
        }
        NoLostWrite.broken_if(explained < log.len(), "a refused or foreign update shows", read)
    }
}

/// A read shows what was acknowledged before this. The final attributes show all that ever was.
fn horizon(read: &Call) -> Moment {
    if matches!(read.act, Act::Hear { .. }) { Moment::NEVER } else { read.from }
}

/// The value must come from a write that no other had surely replaced.
fn check_cell(read: &Call, view: &View, cell: usize, writes: &[&Call]) -> Verdict {
    let writes = writes.iter().filter_map(|write| match write.act {
        Act::Insert(at, value) if at == cell => Some((write, Some(value))),
        Act::Take(at) if at == cell && write.from != read.from => Some((write, None)),
        _ => None,
    });
    let known = writes.clone().filter(|(write, _)| write.settled() < horizon(read));
    let latest_start = known.map(|(write, _)| write.from).max();
    let stands = |write: &Call| write.from < read.to && Some(write.settled()) > latest_start;
    let explained = (view.cells[cell].is_none() && latest_start.is_none())
        || writes.clone().any(|(write, value)| value == view.cells[cell] && stands(write));
    NoLostWrite.broken_if(!explained, "a value is stale, lost or foreign", read)
}
