//! A device whose power can be cut.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

pub(crate) use futures_executor::block_on;
use seshen_embassy::{Downtime, Preset, Result, Sessions, Settings, StartError};
use seshen_flash::emulated::EmulatedFlash;
use seshen_flash::{Capacity, FlashStore};

use crate::time;

pub(crate) type Session<const PAGE: usize = 4096> = seshen_embassy::Session<Store<PAGE>>;
type Store<const PAGE: usize> = FlashStore<EmulatedFlash<PAGE>>;

/// The preset's `max_idle` and `save_period`.
pub(crate) const DEADLINE: Duration = Duration::from_secs(35 * 60);

pub(crate) fn with_rtc() -> Downtime {
    Downtime::measured_by(time::read_rtc)
}

pub(crate) fn device() -> Settings {
    Settings::default().preset(Preset::Device)
}

pub(crate) struct Board<const PAGE: usize = 4096> {
    pub(crate) flash: EmulatedFlash<PAGE>,
    pub(crate) sessions: Sessions<Store<PAGE>>,
    housekeeper: Pin<Box<dyn Future<Output = Infallible>>>,
    downtime: fn() -> Downtime,
}

impl Board {
    pub(crate) fn new(downtime: fn() -> Downtime) -> Self {
        Self::boot(EmulatedFlash::new(4), downtime).unwrap()
    }
}

impl<const PAGE: usize> Board<PAGE> {
    pub(crate) fn boot(
        flash: EmulatedFlash<PAGE>,
        downtime: fn() -> Downtime,
    ) -> Result<Self, StartError> {
        time::restart_uptime();
        let capacity = Capacity { records: 24, record_size: PAGE / 8 + 64 };
        let store = block_on(FlashStore::open(flash.clone(), flash.range(), capacity)).unwrap();
        let sessions = block_on(Sessions::start(device(), store, rand::rng(), downtime()))?;
        let own = sessions.clone();
        let housekeeper = Box::pin(async move { own.housekeep().await });
        Ok(Self { flash, sessions, housekeeper, downtime })
    }

    /// A copy of the chip as it is now.
    pub(crate) fn chip(&self) -> EmulatedFlash<PAGE> {
        EmulatedFlash::from_image(self.flash.image())
    }

    pub(crate) fn reboot_after(&self, off: Duration) -> Self {
        time::pass(off);
        Self::boot(self.chip(), self.downtime).unwrap()
    }

    pub(crate) fn run(&mut self, time: Duration) -> usize {
        run(self.housekeeper.as_mut(), time)
    }

    /// Runs one request's handler and commits. Returns the token that the client then has.
    pub(crate) fn request(
        &self,
        token: &str,
        handler: impl AsyncFnOnce(&Session<PAGE>) -> Result<()>,
    ) -> Result<String> {
        block_on(async {
            let session = self.sessions.open(Some(token)).into();
            handler(&session).await?;
            Ok(session.commit().await?.token().map_or(token, |new| new.expose()).into())
        })
    }

    /// The token of a new login, which has come back once.
    pub(crate) fn admin(&self) -> String {
        let token = self.request("", async |session| session.login("admin").await.map(drop));
        token.inspect(|token| assert!(self.serves(token))).unwrap()
    }

    /// Counts as use.
    pub(crate) fn serves(&self, token: &str) -> bool {
        block_on(self.sessions.open(Some(token)).info()).unwrap().is_some()
    }

    /// Does not count as use.
    pub(crate) fn knows(&self, token: &str) -> bool {
        block_on(self.sessions.open(Some(token)).peek()).unwrap().is_some()
    }
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// Lets `left` pass with the housekeeper running. Returns how often a timer woke it.
pub(crate) fn run(
    mut task: Pin<&mut dyn Future<Output = Infallible>>,
    mut left: Duration,
) -> usize {
    let woken = Arc::new(Woken(AtomicBool::new(false)));
    let waker = Waker::from(woken.clone());
    let mut wakes = 0;
    loop {
        let _ = task.as_mut().poll(&mut Context::from_waker(&waker));
        let sleep = time::take_alarm();
        if woken.0.swap(false, Relaxed) {
            continue;
        }
        time::pass(sleep.min(left));
        let Some(rest) = left.checked_sub(sleep) else { return wakes };
        (left, wakes) = (rest, wakes + 1);
    }
}
