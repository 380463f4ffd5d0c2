//! Makes a `#[test]` of each case. Only the macros are public API.

use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::thread;
use std::time::Duration;

use futures_channel::oneshot;
pub use futures_executor::block_on;
use futures_util::future::{Either, select};

use crate::{Fixture, cases};

/// A store that never answers fails its test, instead of hanging the whole run.
const PATIENCE: Duration = Duration::from_secs(180);

/// Runs the case of this name, and panics if it fails.
pub async fn test(name: &str, fixture: impl Fixture) {
    let case = cases::all().find(|case| case.name() == name).expect("the macros name real cases");
    let outcome = pin!(case.run(fixture, RandomState::new().hash_one(name)));
    let (alarm, rung) = oneshot::channel::<()>();
    let (_finished, waiting) = std::sync::mpsc::channel::<()>();
    thread::spawn(move || {
        _ = waiting.recv_timeout(PATIENCE);
        drop(alarm);
    });
    match select(outcome, rung).await {
        Either::Left((Ok(()), _)) => {}
        Either::Left((Err(violation), _)) => panic!("{name}\n{violation}"),
        Either::Right(_) => panic!(
            "{name}\npromised: Every call returns.\nhappened: the case was unfinished after \
             {PATIENCE:?}\n look at: A lock held across an await, a lost wake-up, or a store that \
             needs a runtime which the test does not have."
        ),
    }
}

/// Makes a test of each case that every store must pass.
///
/// The argument is an expression that makes a [`Fixture`]. It is evaluated for each test, and may
/// use `.await`. Attributes before it go on every test:
///
/// ```text
/// store_cases!(TempDir::new());
/// store_cases!(#[ignore = "needs a server"] Server::start());
/// ```
///
/// Those tests run on the `futures` executor. For a store that needs a runtime, give that
/// runtime's test attribute, and then the word `async`:
///
/// ```text
/// store_cases!(#[tokio::test] async Server::start().await);
/// ```
///
/// The tests are in a module with the macro's name, so give each fixture a module of its own.
#[macro_export]
macro_rules! store_cases {
    ($($arguments:tt)+) => {
        mod store_cases {
            #[allow(unused_imports)]
            use super::*;
            $crate::__catalog!(store, __tests, ($($arguments)+));
        }
    };
}

/// Makes a test of each case for a store that outlives its process.
///
/// It takes the same arguments as [`store_cases!`].
#[macro_export]
macro_rules! reopen_cases {
    ($($arguments:tt)+) => {
        mod reopen_cases {
            #[allow(unused_imports)]
            use super::*;
            $crate::__catalog!(reopen, __tests, ($($arguments)+));
        }
    };
}

/// Makes a test of each case for a store that can run out of room.
///
/// It takes the same arguments as [`store_cases!`]. The fixture must be small enough that 20,000
/// records of 256 bytes fill it.
#[macro_export]
macro_rules! full_cases {
    ($($arguments:tt)+) => {
        mod full_cases {
            #[allow(unused_imports)]
            use super::*;
            $crate::__catalog!(full, __tests, ($($arguments)+));
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __tests {
    ($arguments:tt $($group:ident { $($file:ident: $($case:ident)+;)+ })+) => {$(
        mod $group {
            #[allow(unused_imports)]
            use super::*;
            $($($crate::__test!($group $case $arguments);)+)+
        }
    )+};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __test {
    // Attributes are taken one by one, because an expression may also begin with one.
    ($group:ident $case:ident $([$taken:meta])* (#[$attribute:meta] $($rest:tt)+)) => {
        $crate::__test!($group $case $([$taken])* [$attribute] ($($rest)+));
    };
    ($group:ident $case:ident $([$attribute:meta])* (async $fixture:expr)) => {
        $(#[$attribute])*
        async fn $case() {
            $crate::harness::test($crate::__name!($group $case), $fixture).await;
        }
    };
    ($group:ident $case:ident $([$attribute:meta])* ($fixture:expr)) => {
        #[test]
        $(#[$attribute])*
        fn $case() {
            $crate::harness::block_on(async {
                $crate::harness::test($crate::__name!($group $case), $fixture).await;
            });
        }
    };
}
