//! The heap, and how much of it and of the stack has been used.

use core::alloc::{GlobalAlloc, Layout};
use core::fmt;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use embedded_alloc::LlffHeap;

#[global_allocator]
static HEAP: Heap = Heap { inner: LlffHeap::empty(), peak: AtomicUsize::new(0) };

struct Heap {
    inner: LlffHeap,
    peak: AtomicUsize,
}

// SAFETY: every call is passed on to a sound allocator.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        let block = unsafe { self.inner.alloc(layout) };
        self.peak.fetch_max(self.inner.used(), Relaxed);
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { self.inner.dealloc(block, layout) }
    }
}

/// Gives the heap its memory.
pub fn init_heap(memory: &'static mut [MaybeUninit<u8>]) {
    // SAFETY: the memory is the heap's for ever, and `init` panics if it is called again.
    unsafe { HEAP.inner.init(memory.as_mut_ptr() as usize, memory.len()) }
}

/// Bytes of RAM. It prints as lines of `name value`.
#[derive(Clone, Copy)]
pub struct Usage([(&'static str, usize); 5]);

impl Usage {
    /// Measures the heap and the stack.
    pub fn now() -> Self {
        unsafe extern "C" {
            static _stack_start: u32;
            static _stack_end: u32;
        }
        let (bottom, top) = (&raw const _stack_end, &raw const _stack_start);
        // SAFETY: all of this is RAM, which cortex-m-rt painted at reset.
        let painted = |word: &usize| unsafe {
            (*word as *const u32).read_volatile() == cortex_m_rt::STACK_PAINT_VALUE
        };
        let stack = bottom as usize..top as usize;
        let untouched = stack.clone().step_by(4).take_while(painted).count() * 4;
        Self([
            ("heap", HEAP.inner.used()),
            ("heap_peak", HEAP.peak.load(Relaxed)),
            ("heap_size", HEAP.inner.used() + HEAP.inner.free()),
            ("stack_peak", stack.len() - untouched),
            ("stack_size", stack.len()),
        ])
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(name, bytes)| writeln!(f, "{name} {bytes}"))
    }
}
