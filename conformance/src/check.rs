//! How a case says that something is wrong. Nothing here panics, so a device can go on.

use alloc::format;
use alloc::string::String;
use core::error::Error;
use core::fmt::Debug;

/// What happened in place of what was promised.
pub(crate) struct Happened(pub(crate) String);

pub(crate) type Checked<T = ()> = Result<T, Happened>;

impl<E: Error> From<E> for Happened {
    fn from(error: E) -> Self {
        Self(format!("a call failed: {error}"))
    }
}

/// Ends the case with a message, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::check::Happened(alloc::format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

pub(crate) fn same<T: PartialEq + Debug>(what: &str, found: T, expected: T) -> Checked {
    if found == expected { Ok(()) } else { Err(differs(what, &found, &expected)) }
}

fn differs(what: &str, found: &dyn Debug, expected: &dyn Debug) -> Happened {
    let (found, expected) = (format!("{found:?}"), format!("{expected:?}"));
    // A record's `Debug` hides its bytes.
    Happened(if found == expected {
        format!("{what} gave {found}, with other bytes than were written")
    } else {
        format!("{what} gave {found}, not {expected}")
    })
}
