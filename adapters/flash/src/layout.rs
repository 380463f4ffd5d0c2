//! How much a range of flash is certain to hold.

use embedded_storage_async::nor_flash::NorFlash;
use seshen_memory::index::{LEASE_SLOTS, Limits};

use crate::Error;
use crate::item::{MAX_HEADER_LEN, VACANT_LEN};
use crate::sealed::Sealed;

/// What a [`FlashStore`](crate::FlashStore) sets RAM aside for.
///
/// A write beyond it, or beyond what the flash can hold, fails with `Failure::Full`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    /// How many sessions and accounts there may be in all: 1 to 253, at 48 bytes of RAM each.
    ///
    /// Once the store is half full, only a login may add a record.
    pub records: usize,
    /// The length of the largest record, which must fit in an erase page.
    pub record_size: usize,
}

pub(crate) struct Layout {
    pub(crate) slots: usize,
    pub(crate) limits: Limits,
    pub(crate) buffer_len: usize,
}

impl Layout {
    /// The log keeps one page empty. To find room it compacts each of the others in turn, so a write
    /// fails only if every one of them has less than an item free. The limits rule that out.
    pub(crate) fn of<F: NorFlash>(pages: usize, capacity: Capacity) -> Result<Self, Error> {
        let Capacity { records, record_size } = capacity;
        if !(1..=usize::from(u8::MAX) - LEASE_SLOTS).contains(&records) || record_size > 60_000 {
            return Err(Error::Capacity);
        }
        let slots = records + LEASE_SLOTS;
        let word = Sealed::<F>::WORD;
        // The log adds a header to each item, the slot's number, and padding to a whole word.
        let framing = 8usize.next_multiple_of(word) + 1 + (word - 1);
        let overhead = framing + MAX_HEADER_LEN;
        let longest = overhead + Limits::longest(record_size);
        // It also marks each end of a page with a word.
        let certain_per_page = Sealed::<F>::ERASE_SIZE.saturating_sub(2 * word + longest);
        let vacancies = slots * (framing + VACANT_LEN);
        let bytes = ((pages - 1) * certain_per_page).saturating_sub(vacancies);

        let limits = Limits { bytes, record_size, overhead };
        limits
            .admit_one()
            .then_some(Self { slots, limits, buffer_len: longest })
            .ok_or(Error::Capacity)
    }
}
