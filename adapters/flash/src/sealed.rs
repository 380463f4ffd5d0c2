//! Flash whose erases are all or nothing.
//!
//! `sequential-storage` judges a page by a mark at each end. A real erase that loses power can
//! leave those marks as they were and ruin what lies between, or clear them and not the rest. The
//! log would then lose records, or bring back deleted ones.
//!
//! So each page ends in a trailer that the log never sees: a seal, a blank, and another seal. The
//! blank is zeroed before an erase, and the seals are written after it. A page with any other
//! trailer is erased again before anything reads it.

use core::ops::Range;

use embedded_storage_async::nor_flash::{ErrorType, NorFlash, ReadNorFlash};

use crate::Error;

const MAX_WORD: usize = 32;
const SEAL: [u8; MAX_WORD] = *b"seshen..seshen..seshen..seshen..";
const BLANK: [u8; MAX_WORD] = [0xff; MAX_WORD];

/// Some drivers can only transfer to and from aligned RAM.
#[repr(align(4))]
struct Field([u8; MAX_WORD]);

/// Its addresses start at 0 and skip the trailers.
pub(crate) struct Sealed<F> {
    flash: F,
    range: Range<u32>,
    /// Whether every trailer is known to be good.
    whole: bool,
}

impl<F: NorFlash> Sealed<F> {
    pub(crate) const WORD: usize =
        if F::WRITE_SIZE > F::READ_SIZE { F::WRITE_SIZE } else { F::READ_SIZE };
    const FIELD: usize = {
        assert!(Self::WORD <= MAX_WORD, "the flash's words are longer than 32 bytes");
        8usize.next_multiple_of(Self::WORD)
    };

    pub(crate) fn new(flash: F, range: Range<u32>) -> Result<Self, Error> {
        let on_boundary = |address: u32| address.is_multiple_of(F::ERASE_SIZE as u32);
        let valid = on_boundary(range.start)
            && on_boundary(range.end)
            && range.len() >= 2 * F::ERASE_SIZE
            && range.end as usize <= flash.capacity();
        valid.then_some(Self { flash, range, whole: false }).ok_or(Error::Range)
    }

    pub(crate) fn pages(&self) -> usize {
        self.range.len() / F::ERASE_SIZE
    }

    pub(crate) fn range(&self) -> Range<u32> {
        0..self.capacity() as u32
    }

    /// Completes any erase that was interrupted. It must come before other calls, and again after
    /// one has failed or been dropped.
    pub(crate) async fn mend(&mut self) -> Result<(), F::Error> {
        if !self.whole {
            for page in 0..self.pages() {
                if !self.is_sealed(page).await? {
                    self.renew(page).await?;
                }
            }
            self.whole = true;
        }
        Ok(())
    }

    async fn is_sealed(&mut self, page: usize) -> Result<bool, F::Error> {
        let mut found = Field([0; MAX_WORD]);
        for field in 0..3 {
            self.flash.read(self.trailer(page, field), &mut found.0[..Self::FIELD]).await?;
            let expected = if field == 1 { &BLANK } else { &SEAL };
            if found.0[..Self::FIELD] != expected[..Self::FIELD] {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn renew(&mut self, page: usize) -> Result<(), F::Error> {
        self.flash.erase(self.start(page), self.start(page + 1)).await?;
        // A copy in RAM, since a driver may be unable to write from the flash itself.
        let seal = Field(SEAL);
        for field in [0, 2] {
            self.flash.write(self.trailer(page, field), &seal.0[..Self::FIELD]).await?;
        }
        Ok(())
    }

    fn start(&self, page: usize) -> u32 {
        self.range.start + (page * F::ERASE_SIZE) as u32
    }

    fn trailer(&self, page: usize, field: usize) -> u32 {
        self.start(page) + (Self::ERASE_SIZE + field * Self::FIELD) as u32
    }

    /// No read or write of the log crosses the end of a page.
    fn physical(&self, address: u32) -> u32 {
        self.start(address as usize / Self::ERASE_SIZE) + address % Self::ERASE_SIZE as u32
    }
}

impl<F: NorFlash> ErrorType for Sealed<F> {
    type Error = F::Error;
}

impl<F: NorFlash> ReadNorFlash for Sealed<F> {
    const READ_SIZE: usize = F::READ_SIZE;

    fn read(&mut self, at: u32, bytes: &mut [u8]) -> impl Future<Output = Result<(), F::Error>> {
        self.flash.read(self.physical(at), bytes)
    }

    fn capacity(&self) -> usize {
        self.pages() * Self::ERASE_SIZE
    }
}

impl<F: NorFlash> NorFlash for Sealed<F> {
    const WRITE_SIZE: usize = F::WRITE_SIZE;
    const ERASE_SIZE: usize = F::ERASE_SIZE - 3 * Self::FIELD;

    fn write(&mut self, at: u32, bytes: &[u8]) -> impl Future<Output = Result<(), F::Error>> {
        self.flash.write(self.physical(at), bytes)
    }

    async fn erase(&mut self, from: u32, to: u32) -> Result<(), F::Error> {
        self.whole = false;
        for page in from as usize / Self::ERASE_SIZE..to as usize / Self::ERASE_SIZE {
            let zeros = Field([0; MAX_WORD]);
            self.flash.write(self.trailer(page, 1), &zeros.0[..Self::FIELD]).await?;
            self.renew(page).await?;
        }
        self.whole = true;
        Ok(())
    }
}
