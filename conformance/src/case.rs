use alloc::boxed::Box;
use alloc::string::String;
use core::fmt;

use futures_util::future::LocalBoxFuture;

use crate::Fixture;
use crate::check::{Checked, Happened};
use crate::handle::Handle;
use crate::rig::{Promise, Rig};

/// One promise, and the steps that put it to the test.
#[derive(Clone, Copy)]
pub struct Case {
    pub(crate) name: &'static str,
    pub(crate) steps: for<'a> fn(&'a mut Rig) -> LocalBoxFuture<'a, Checked>,
}

impl Case {
    /// The group and the behaviour, as in `contract::touch_never_creates`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Runs the case on any executor, with no test harness.
    ///
    /// `seed` picks the namespace. Any constant serves a fixture that starts empty.
    ///
    /// ```
    /// # use seshen_conformance::{Fixture, cases};
    /// async fn prove<F: Fixture>(new_fixture: fn() -> F) {
    ///     for case in cases::CONTRACT {
    ///         match case.run(new_fixture(), 0).await {
    ///             Ok(()) => println!("test {} ... ok", case.name()),
    ///             Err(violation) => println!("test {} ... FAILED\n{violation}", case.name()),
    ///         }
    ///     }
    /// }
    /// ```
    pub async fn run(&self, fixture: impl Fixture, seed: u64) -> Result<(), Violation> {
        let limits = fixture.limits();
        let rig = Rig::open(Handle::opener(fixture), limits, seed);
        self.run_on(Box::pin(rig)).await
    }

    // Not generic, so that the suite is compiled once and not for each store.
    async fn run_on(&self, rig: LocalBoxFuture<'_, Checked<Rig>>) -> Result<(), Violation> {
        let violation = |promise: Promise, Happened(happened)| Violation {
            case: self.name,
            promised: promise.text,
            happened,
            look_at: promise.look_at,
        };
        let mut rig = rig.await.map_err(|happened| violation(Promise::OPENS, happened))?;
        let outcome = (self.steps)(&mut rig).await;
        outcome.map_err(|happened| violation(rig.promised(), happened))
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// A broken promise.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The [name](Case::name) of the case.
    pub case: &'static str,
    /// What was promised.
    pub promised: &'static str,
    /// What happened instead.
    pub happened: String,
    /// The likely cause.
    pub look_at: &'static str,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { promised, happened, look_at, .. } = self;
        write!(f, "promised: {promised}\nhappened: {happened}\n look at: {look_at}")
    }
}

impl core::error::Error for Violation {}
