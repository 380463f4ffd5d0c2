use seshen_core::{NoEntropy, Rng};

use super::{Shared, share};

/// A predictable generator (SplitMix64). Clones draw from one sequence.
///
/// It repeats no 64-bit word, so managers that share one never make the same id.
#[derive(Clone, Debug)]
pub struct SeededRng(Shared<u64>);

impl SeededRng {
    /// The sequence for this seed.
    pub fn new(seed: u64) -> Self {
        Self(share(seed))
    }

    /// The next word.
    pub fn next_u64(&self) -> u64 {
        let mut state = self.0.lock();
        *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let word = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        word ^ (word >> 31)
    }

    pub(crate) fn fill_bytes(&self, out: &mut [u8]) {
        for chunk in out.chunks_mut(8) {
            chunk.copy_from_slice(&self.next_u64().to_le_bytes()[..chunk.len()]);
        }
    }
}

impl Rng for SeededRng {
    fn fill(&self, out: &mut [u8]) -> Result<(), NoEntropy> {
        self.fill_bytes(out);
        Ok(())
    }
}
