use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use seshen_core::Id;

/// Remembers, in 8 KiB, which records were large when last seen.
///
/// Fetching small records whole, many to an `MGET`, is the cheapest way to check their versions.
/// For a large one it is the dearest. Ids share bits, and a wrong guess costs only time.
pub(crate) struct Sizes(Box<[AtomicU64; 1024]>);

impl Sizes {
    const LARGE: usize = 2048;

    pub(crate) fn new() -> Self {
        Self(Box::new([const { AtomicU64::new(0) }; _]))
    }

    pub(crate) fn is_large(&self, id: &Id) -> bool {
        let (word, bit) = self.place(id);
        word.load(Relaxed) & bit != 0
    }

    pub(crate) fn note(&self, id: &Id, length: usize) {
        if self.is_large(id) != (length >= Self::LARGE) {
            let (word, bit) = self.place(id);
            word.fetch_xor(bit, Relaxed);
        }
    }

    fn place(&self, id: &Id) -> (&AtomicU64, u64) {
        let [.., high, low] = *id.as_bytes();
        let index = usize::from(u16::from_be_bytes([high, low]));
        (&self.0[index / 64], 1 << (index % 64))
    }
}
