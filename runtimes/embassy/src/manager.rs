use alloc::boxed::Box;
use core::convert::Infallible;
use core::fmt;
use core::ops::Deref;

use futures_util::future::join;
use rand_core::TryCryptoRng;
use seshen_core::store::{NoStore, Store};
use seshen_core::{Error, InvalidSetting, Settings};

use crate::downtime::Timekeeper;
use crate::{Downtime, Embassy};

/// A device's session manager. Its other methods are those of [`seshen_core::Sessions`].
///
/// Keep [`housekeep`](Self::housekeep) running beside it. Clones share everything.
pub struct Sessions<S = NoStore>(seshen_core::Sessions<Embassy, S>);

/// Why a manager did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// A setting cannot work.
    #[error(transparent)]
    Setting(#[from] InvalidSetting),
    /// The store or the generator failed. Starting again is safe.
    #[error(transparent)]
    Failed(#[from] Error),
}

impl Sessions {
    /// A manager with no store, whose sessions end with the power.
    #[inline(always)]
    pub fn new(
        settings: Settings,
        rng: impl TryCryptoRng + 'static,
    ) -> Result<Self, InvalidSetting> {
        seshen_core::Sessions::new(settings, Embassy::new(rng, Downtime::default())).map(Self)
    }
}

impl<S: Store> Sessions<S> {
    /// A manager that keeps its sessions in `store`, and is the only one in its namespace.
    ///
    /// `downtime` decides which of the sessions from before the reboot go on. `rng` must give
    /// other bytes after each boot, so use a hardware generator, or one that is seeded from it.
    #[inline(always)]
    pub fn start(
        settings: Settings,
        store: S,
        rng: impl TryCryptoRng + 'static,
        downtime: Downtime,
    ) -> impl Future<Output = Result<Self, StartError>> {
        // Before the future, where the compiler can still see which settings are constant.
        let checked = downtime.check();
        let made = seshen_core::Sessions::with_store(settings, Embassy::new(rng, downtime), store);
        async move {
            let sessions = checked.and(made)?;
            if let Some(timekeeper) = Timekeeper::of(&sessions) {
                // Boxed, or a task would keep room for it long after the boot.
                Box::pin(timekeeper.resume()).await?;
            }
            Ok(Self(sessions))
        }
    }

    /// Ends expired sessions and notes the time for the next boot. In between it sleeps, until
    /// the next deadline or for `scavenging_interval`, whichever is sooner.
    ///
    /// It never completes. It is a plain future because an embassy task cannot be generic.
    pub async fn housekeep(&self) -> Infallible {
        let time = async {
            if let Some(timekeeper) = Timekeeper::of(&self.0) {
                timekeeper.keep().await;
            }
        };
        join(self.0.housekeep_on_time(), time).await.0
    }
}

impl<S> Deref for Sessions<S> {
    type Target = seshen_core::Sessions<Embassy, S>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<S> Clone for Sessions<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S> fmt::Debug for Sessions<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
