use rand_core::{TryCryptoRng, TryRng, utils};
use semihosting::io::Error;

/// The host's `/dev/urandom`.
///
/// On a real board the HAL's hardware generator goes here, such as `embassy_stm32::rng::Rng`. A
/// fixed seed would give the same tokens after every boot.
pub struct Entropy;

impl TryRng for Entropy {
    type Error = Error;

    fn try_next_u32(&mut self) -> Result<u32, Error> {
        utils::next_word_via_fill(self)
    }

    fn try_next_u64(&mut self) -> Result<u64, Error> {
        utils::next_word_via_fill(self)
    }

    fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), Error> {
        semihosting::experimental::random::fill_bytes(out)
    }
}

impl TryCryptoRng for Entropy {}
