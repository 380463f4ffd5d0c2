//! The admin page without sessions, against which their cost is measured.
//!
//! It has the same routes, forms and pages, and one state that every client shares.
#![no_std]
#![no_main]

extern crate alloc;

use alloc::boxed::Box;
use core::cell::{Cell, RefCell};
use core::hint::black_box;
use core::mem::MaybeUninit;

use embassy_executor::Spawner;
use embassy_net::Stack;
use picoserve::Router;
use picoserve::extract::Form;
use picoserve::routing::{get, post};
use seshen_firmware::board::{self, Provision, Usage};
use seshen_firmware::pages::{LoginForm, Note, NoteForm, Page};
use seshen_firmware::server::{self, Buffers, SOCKETS};
use static_cell::ConstStaticCell;

#[derive(Default)]
struct State {
    logged_in: Cell<bool>,
    dark: Cell<bool>,
    note: RefCell<Note>,
}

#[embassy_executor::task(pool_size = SOCKETS)]
async fn web(stack: Stack<'static>, state: &'static State, buffers: &'static mut Buffers) {
    let State { logged_in, dark, note } = state;
    let front = async || match logged_in.get() {
        true => Page::Admin { dark: dark.get(), note: note.borrow().clone() },
        false => Page::Login { dark: dark.get() },
    };
    let log_in = async |Form::<LoginForm>(form)| {
        logged_in.set(Provision::read().accepts(&form.password));
        if logged_in.get() { Page::Done } else { Page::Refused(403, "wrong password") }
    };
    let log_out = async || {
        logged_in.set(false);
        Page::Done
    };
    let save_note = async |Form::<NoteForm>(form)| {
        if !logged_in.get() {
            return Page::Refused(401, "log in first");
        }
        note.replace(form.note);
        Page::Done
    };
    let switch_theme = async || {
        dark.set(!dark.get());
        Page::Done
    };
    let app = Router::new()
        .route("/", get(front))
        .route("/login", post(log_in))
        .route("/logout", post(log_out))
        .route("/note", post(save_note))
        .route("/theme", post(switch_theme))
        .route("/memory", get(async || Page::Memory(Usage::now())));
    server::serve(stack, &app, buffers).await;
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    static HEAP: ConstStaticCell<[MaybeUninit<u8>; 64]> =
        ConstStaticCell::new([MaybeUninit::uninit(); _]);
    board::init_heap(HEAP.take());
    board::start_timer();
    // On the heap, so that the allocator is on both sides of the comparison.
    let state = black_box(Box::leak(Box::default()));
    let stack = server::connect(spawner);
    for buffers in server::buffers() {
        spawner.spawn(web(stack, state, buffers).expect("there is a task for each socket"));
    }
}
