//! Helpers for testing code that uses sessions, in virtual time and with a store that fails.
//!
//! Nothing here is fit for production: the random numbers are predictable.

mod clock;
mod cookie;
mod faults;
mod faulty;
mod platform;
mod rng;

pub use clock::ManualClock;
pub use cookie::cookie;
pub use faults::{Call, Calls, Fault, Faults, Injected};
pub use faulty::{Faulty, LocalFaulty};
pub use platform::TestPlatform;
pub use rng::SeededRng;

/// State that clones share, on any target.
type Shared<T> = portable_atomic_util::Arc<spin::Mutex<T>>;

fn share<T>(state: T) -> Shared<T> {
    Shared::new(spin::Mutex::new(state))
}
