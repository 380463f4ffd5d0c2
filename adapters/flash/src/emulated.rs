//! A NOR flash chip in RAM, for tests and emulators.

use alloc::rc::Rc;
use alloc::vec;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::cmp::Ordering;
use core::future::poll_fn;
use core::ops::Range;
use core::task::Poll;

use embedded_storage_async::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};

/// A chip with erase pages of `PAGE` bytes, written in words of `WORD` bytes.
///
/// It refuses a write that is misaligned or would need an erase first, and yields to the executor
/// before each write and erase. Clones are the same chip, so keep one to inspect it or to reboot.
#[derive(Clone)]
pub struct EmulatedFlash<const PAGE: usize = 4096, const WORD: usize = 4>(Rc<RefCell<Chip>>);

/// What a write or an erase has done when the power fails part of the way through it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tear {
    /// Its first bytes, and some bits of the next.
    Forward,
    /// Its last bytes, and some bits of the one before.
    Backward,
    /// Some of its bits, anywhere.
    Scattered,
}

struct Chip {
    bytes: Vec<u8>,
    erases: Vec<u32>,
    work: usize,
    /// The power fails when `work` would pass this.
    cut: Option<(usize, Tear)>,
    powered: bool,
}

impl<const PAGE: usize, const WORD: usize> EmulatedFlash<PAGE, WORD> {
    /// An erased chip.
    pub fn new(pages: usize) -> Self {
        Self::from_image(vec![0xff; pages * PAGE])
    }

    /// A chip that holds `image`, padded to whole pages.
    pub fn from_image(mut image: Vec<u8>) -> Self {
        let erases = vec![0; image.len().div_ceil(PAGE)];
        image.resize(erases.len() * PAGE, 0xff);
        Self(Rc::new(RefCell::new(Chip {
            bytes: image,
            erases,
            work: 0,
            cut: None,
            powered: true,
        })))
    }

    /// A copy of what the chip holds.
    pub fn image(&self) -> Vec<u8> {
        self.0.borrow().bytes.clone()
    }

    /// All of its addresses.
    pub fn range(&self) -> Range<u32> {
        0..self.capacity() as u32
    }

    /// How often each page has been erased.
    pub fn erases(&self) -> Vec<u32> {
        self.0.borrow().erases.clone()
    }

    /// How many bytes have been written or erased.
    pub fn work(&self) -> usize {
        self.0.borrow().work
    }

    /// Cuts the power once `bytes` more have been written or erased. Every call then fails.
    pub fn cut_power_after(&self, bytes: usize, tear: Tear) {
        let mut chip = self.0.borrow_mut();
        chip.cut = Some((chip.work.saturating_add(bytes), tear));
    }

    /// Restores the power, and cancels a cut that has not happened yet.
    pub fn restore_power(&self) {
        let mut chip = self.0.borrow_mut();
        (chip.cut, chip.powered) = (None, true);
    }

    /// Flips bits of one byte, as decay or a stray write does.
    pub fn flip(&self, address: usize, bits: u8) {
        self.0.borrow_mut().bytes[address] ^= bits;
    }
}

impl Chip {
    fn span(&self, at: u32, len: usize, unit: usize) -> Result<Range<usize>, NorFlashErrorKind> {
        let span = at as usize..(at as usize).saturating_add(len);
        if !self.powered {
            Err(NorFlashErrorKind::Other)
        } else if span.end > self.bytes.len() {
            Err(NorFlashErrorKind::OutOfBounds)
        } else if !span.start.is_multiple_of(unit) || !len.is_multiple_of(unit) {
            Err(NorFlashErrorKind::NotAligned)
        } else {
            Ok(span)
        }
    }

    /// Moves the bytes of `span` to their targets, as far as the power lasts.
    fn drive(
        &mut self,
        span: Range<usize>,
        target: impl Fn(usize) -> u8,
    ) -> Result<(), NorFlashErrorKind> {
        let len = span.len();
        let cut = self.cut.map(|(at, tear)| (at - self.work, tear)).filter(|&(done, _)| done < len);
        for (offset, byte) in self.bytes[span].iter_mut().enumerate() {
            let moved = cut.map_or(0xff, |(done, tear)| tear.bits_moved(offset, done, len));
            *byte = *byte & !moved | target(offset) & moved;
        }
        self.work += cut.map_or(len, |(done, _)| done);
        self.powered = cut.is_none();
        if self.powered { Ok(()) } else { Err(NorFlashErrorKind::Other) }
    }
}

impl Tear {
    /// Which bits of the byte at `offset` have changed, after `done` bytes' worth of `len`.
    fn bits_moved(self, offset: usize, done: usize, len: usize) -> u8 {
        let noise = |bit: usize| {
            let mixed = ((offset * 8 + bit) as u32 ^ (done as u32) << 16).wrapping_mul(0x9e37_79b1);
            ((mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> 8) as usize
        };
        let position = match self {
            Self::Forward => offset,
            Self::Backward => len - 1 - offset,
            Self::Scattered => {
                return (0..8).map(|bit| u8::from(noise(bit) % len < done) << bit).sum();
            }
        };
        match position.cmp(&done) {
            Ordering::Less => 0xff,
            Ordering::Equal => noise(0) as u8,
            Ordering::Greater => 0,
        }
    }
}

async fn yield_now() {
    let mut yielded = false;
    poll_fn(|context| {
        if core::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

impl<const PAGE: usize, const WORD: usize> ErrorType for EmulatedFlash<PAGE, WORD> {
    type Error = NorFlashErrorKind;
}

impl<const PAGE: usize, const WORD: usize> ReadNorFlash for EmulatedFlash<PAGE, WORD> {
    const READ_SIZE: usize = 1;

    async fn read(&mut self, at: u32, bytes: &mut [u8]) -> Result<(), NorFlashErrorKind> {
        let chip = self.0.borrow();
        bytes.copy_from_slice(&chip.bytes[chip.span(at, bytes.len(), 1)?]);
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.0.borrow().bytes.len()
    }
}

impl<const PAGE: usize, const WORD: usize> NorFlash for EmulatedFlash<PAGE, WORD> {
    const WRITE_SIZE: usize = WORD;
    const ERASE_SIZE: usize = PAGE;

    async fn write(&mut self, at: u32, bytes: &[u8]) -> Result<(), NorFlashErrorKind> {
        yield_now().await;
        let mut chip = self.0.borrow_mut();
        let span = chip.span(at, bytes.len(), WORD)?;
        if chip.bytes[span.clone()].iter().zip(bytes).any(|(old, new)| !old & new != 0) {
            return Err(NorFlashErrorKind::Other);
        }
        chip.drive(span, |offset| bytes[offset])
    }

    async fn erase(&mut self, from: u32, to: u32) -> Result<(), NorFlashErrorKind> {
        yield_now().await;
        let mut chip = self.0.borrow_mut();
        let len = to.checked_sub(from).ok_or(NorFlashErrorKind::OutOfBounds)?;
        chip.span(from, len as usize, PAGE)?.step_by(PAGE).try_for_each(|start| {
            chip.erases[start / PAGE] += 1;
            chip.drive(start..start + PAGE, |_| 0xff)
        })
    }
}
