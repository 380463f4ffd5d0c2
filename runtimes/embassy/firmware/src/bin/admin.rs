//! A device's admin page, with a login, a seat limit and sessions in flash.
#![no_std]
#![no_main]
// The router, the layer and the store nest their futures deeply.
#![recursion_limit = "256"]

extern crate alloc;

use alloc::boxed::Box;
use core::mem::MaybeUninit;
use core::time::Duration;

use embassy_executor::Spawner;
use embassy_net::Stack;
use picoserve::Router;
use picoserve::extract::Form;
use picoserve::routing::{get, parse_path_segment, post};
use seshen_embassy::{Attribute, CookieSettings, Preset, SameSite, SeatLimit, Settings};
use seshen_firmware::board::{self, Entropy, Provision, Usage, halt};
use seshen_firmware::pages::{
    Action, DONE, Fields, LOG_IN_FIRST, Note, Page, Redirect, WRONG_PASSWORD,
};
use seshen_firmware::server::{self, Buffers, SOCKETS};
use static_cell::ConstStaticCell;

#[cfg(feature = "flash")]
type Store = seshen_flash::FlashStore<board::Flash>;
#[cfg(not(feature = "flash"))]
type Store = seshen_embassy::store::NoStore;

type Sessions = seshen_embassy::Sessions<Store>;
type Session = seshen_embassy::Session<Store>;

#[cfg(not(feature = "json"))]
const DARK: Attribute<bool, seshen_embassy::Postcard> = Attribute::postcard("dark", 1);
#[cfg(not(feature = "json"))]
const NOTE: Attribute<Note, seshen_embassy::Postcard> = Attribute::postcard("note", 1);
#[cfg(feature = "json")]
const DARK: Attribute<bool> = Attribute::new("dark");
#[cfg(feature = "json")]
const NOTE: Attribute<Note> = Attribute::new("note");

async fn front(session: Session) -> Result<Page, Page> {
    let dark = session.get(DARK).await?.unwrap_or(false);
    Ok(match session.account().await? {
        Some(_) => Page::Admin { dark, note: session.get(NOTE).await?.unwrap_or_default() },
        None => Page::Login { dark },
    })
}

async fn status() -> Result<Page, Page> {
    Ok(Page::Status(Usage::now()))
}

async fn act(action: Action, session: Session, Form(form): Form<Fields>) -> Result<Redirect, Page> {
    match action {
        Action::Login if !Provision::read().accepts(&form.password) => return Err(WRONG_PASSWORD),
        Action::Login => drop(session.login("admin").await?),
        Action::Logout => session.logout().await?,
        Action::Note if session.account().await?.is_none() => return Err(LOG_IN_FIRST),
        Action::Note => session.insert(NOTE, form.note).await?,
        // Open to anyone, so it shows what a crowd of visitors does to the device.
        Action::Theme => session.insert(DARK, !session.get(DARK).await?.unwrap_or(false)).await?,
    }
    Ok(DONE)
}

/// A task for each socket: joining them in one would add up their stack frames.
#[embassy_executor::task(pool_size = SOCKETS)]
async fn web(stack: Stack<'static>, sessions: Sessions, buffers: &'static mut Buffers) {
    let app = Router::new()
        .route("/", get(front))
        .route("/status", get(status))
        .route(parse_path_segment(), post(act))
        .layer(sessions.layer());
    server::serve(stack, &app, buffers).await;
}

#[embassy_executor::task]
async fn housekeeper(sessions: Sessions) {
    sessions.housekeep().await;
}

/// Inlined, so that the compiler works out the settings, and drops what they rule out.
#[inline(always)]
fn settings() -> Settings {
    // The example has no TLS, so anyone on its network can read the cookie and the password.
    let cookie = CookieSettings::default().allow_http(true).same_site(SameSite::Strict);
    let Provision { seats, idle, .. } = Provision::read();
    Settings::default()
        .preset(Preset::Device)
        .max_idle(Duration::from_secs(idle.into()))
        .realm("default", SeatLimit::Refuse(seats))
        .cookie(cookie)
}

#[cfg(feature = "flash")]
async fn start() -> Sessions {
    use board::Flash;
    use seshen_embassy::{Downtime, StartError, Timestamp};
    use seshen_flash::Capacity;

    let flash = Flash::open().unwrap_or_else(|_| halt(&"flash.bin cannot be opened"));
    let store = Store::open(flash, Flash::RANGE, Capacity { records: 24, record_size: 768 });
    let store = store.await.unwrap_or_else(|error| halt(&error));
    let rtc = || board::rtc().map(|seconds| Timestamp::from_millis(seconds * 1000));
    let sessions = Sessions::start(settings(), store, Entropy, Downtime::measured_by(rtc));
    sessions.await.unwrap_or_else(|error| match error {
        StartError::Setting(error) => halt(&error),
        // Its `Display` would link 4 KiB of Unicode tables.
        StartError::Failed(error) => halt(&error.public_message()),
    })
}

#[cfg(not(feature = "flash"))]
async fn start() -> Sessions {
    Sessions::new(settings(), Entropy).unwrap_or_else(|error| halt(&error))
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    static HEAP: ConstStaticCell<[MaybeUninit<u8>; 20 << 10]> =
        ConstStaticCell::new([MaybeUninit::uninit(); _]);
    board::init_heap(HEAP.take());
    board::start_timer();

    // Boxed, or this task would keep room for it long after the boot.
    let sessions = Box::pin(start()).await;

    let stack = server::connect(spawner);
    for buffers in server::buffers() {
        spawner.spawn(web(stack, sessions.clone(), buffers).expect("there is a task for each"));
    }
    spawner.spawn(housekeeper(sessions).expect("there is one housekeeper"));
}
