//! A lock for short sections with no await. The target chooses it, so users need not.

#[cfg(target_os = "none")]
pub(crate) use bare_metal::Lock;
#[cfg(not(target_os = "none"))]
pub(crate) use hosted::Lock;

impl<T: Default> Default for Lock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

#[cfg(not(target_os = "none"))]
mod hosted {
    extern crate std;
    use std::sync::{Mutex, PoisonError};

    pub(crate) struct Lock<T>(Mutex<T>);

    impl<T> Lock<T> {
        pub(crate) const fn new(value: T) -> Self {
            Self(Mutex::new(value))
        }

        pub(crate) fn with<R>(&self, section: impl FnOnce(&mut T) -> R) -> R {
            section(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
        }
    }
}

#[cfg(target_os = "none")]
mod bare_metal {
    use core::cell::RefCell;

    use critical_section::Mutex;

    pub(crate) struct Lock<T>(Mutex<RefCell<T>>);

    impl<T> Lock<T> {
        pub(crate) const fn new(value: T) -> Self {
            Self(Mutex::new(RefCell::new(value)))
        }

        pub(crate) fn with<R>(&self, section: impl FnOnce(&mut T) -> R) -> R {
            critical_section::with(|held| section(&mut self.0.borrow_ref_mut(held)))
        }
    }
}
