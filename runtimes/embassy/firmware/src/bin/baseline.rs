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
use picoserve::routing::{get, parse_path_segment, post};
use seshen_firmware::board::{self, Provision, Usage};
use seshen_firmware::pages::{Action, DONE, Fields, LOG_IN_FIRST, Note, Page, WRONG_PASSWORD};
use seshen_firmware::server::{self, Buffers, SOCKETS};
use static_cell::ConstStaticCell;

type Answer = Result<Page, Page>;

#[derive(Default)]
struct State {
    logged_in: Cell<bool>,
    dark: Cell<bool>,
    note: RefCell<Note>,
}

#[embassy_executor::task(pool_size = SOCKETS)]
async fn web(stack: Stack<'static>, state: &'static State, buffers: &'static mut Buffers) {
    let State { logged_in, dark, note } = state;
    let front = async || {
        Answer::Ok(match logged_in.get() {
            true => Page::Admin { dark: dark.get(), note: note.borrow().clone() },
            false => Page::Login { dark: dark.get() },
        })
    };
    let act = async |action, Form::<Fields>(form)| {
        match action {
            Action::Login if !Provision::read().accepts(&form.password) => {
                return Err(WRONG_PASSWORD);
            }
            Action::Login => logged_in.set(true),
            Action::Logout => logged_in.set(false),
            Action::Note if !logged_in.get() => return Err(LOG_IN_FIRST),
            Action::Note => *note.borrow_mut() = form.note,
            Action::Theme => dark.set(!dark.get()),
        }
        Ok(DONE)
    };
    let app = Router::new()
        .route("/", get(front))
        .route("/status", get(async || Answer::Ok(Page::Status(Usage::now()))))
        .route(parse_path_segment::<Action>(), post(act));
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
