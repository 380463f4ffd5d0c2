//! The cases, in groups. A device that runs only some groups links only those.

#[macro_use]
mod catalog;

mod cancel;
mod due;
mod ends;
mod expiry;
mod full;
mod load;
mod outages;
mod races;
mod reopen;
mod restart;
mod seats;
mod swap;
mod tokens;
mod touch;
mod watch;
mod writes;

use crate::Case;

/// One case for each sentence of the contract on [`Store`](seshen_core::store::Store).
pub static CONTRACT: &[Case] = tables::contract::CASES;

/// What Seshen promises of sessions, through two managers on the store.
pub static PROMISES: &[Case] = tables::promises::CASES;

/// What it promises of logins and seat limits, through two managers on the store.
pub static ACCOUNTS: &[Case] = tables::accounts::CASES;

/// The contract across closing and opening, for a store that outlives its process.
pub static REOPENING: &[Case] = tables::reopening::CASES;

/// Sessions across a restart of their manager, for a store that outlives its process.
pub static RESTART: &[Case] = tables::restart::CASES;

/// The contract when there is no room, for a fixture that 20,000 records of 256 bytes fill.
pub static FULL: &[Case] = tables::full::CASES;

/// Every case of every group.
pub fn all() -> impl Iterator<Item = &'static Case> {
    [CONTRACT, PROMISES, ACCOUNTS, REOPENING, RESTART, FULL].into_iter().flatten()
}

#[doc(hidden)]
#[macro_export]
macro_rules! __name {
    ($group:ident $case:ident) => {
        concat!(stringify!($group), "::", stringify!($case))
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __tables {
    (() $($group:ident { $($file:ident: $($case:ident)+;)+ })+) => {$(
        pub(super) mod $group {
            pub(in super::super) const CASES: &[$crate::Case] = &[$($($crate::Case {
                name: $crate::__name!($group $case),
                steps: |rig| alloc::boxed::Box::pin($crate::cases::$file::$case(rig)),
            },)+)+];
        }
    )+};
}

mod tables {
    __catalog!(store, __tables, ());
    __catalog!(reopen, __tables, ());
    __catalog!(full, __tables, ());
}
