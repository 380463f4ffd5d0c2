//! A small `memmove`. The toolchain's takes 1.5 KiB to be fast on overlaps, which are rare here.
//!
//! Its symbols are weak, so these replace them.

use core::mem::MaybeUninit;

type Byte = MaybeUninit<u8>;

// SAFETY: each of these has the name and the signature that Arm's run-time ABI gives it.
#[unsafe(no_mangle)]
unsafe extern "C" fn __aeabi_memmove(to: *mut Byte, from: *const Byte, len: usize) {
    if to.addr().abs_diff(from.addr()) >= len {
        // SAFETY: the caller vouches for both ranges, and they do not overlap.
        return unsafe { to.copy_from_nonoverlapping(from, len) };
    }
    for step in 0..len {
        let offset = if to.addr() < from.addr() { step } else { len - 1 - step };
        // SAFETY: the caller vouches for both ranges. Were the write not volatile, the compiler
        // could turn this loop into a call to this function.
        unsafe { to.add(offset).write_volatile(from.add(offset).read()) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __aeabi_memmove4(to: *mut Byte, from: *const Byte, len: usize) {
    // SAFETY: the caller's promises are the same, and more.
    unsafe { __aeabi_memmove(to, from, len) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __aeabi_memmove8(to: *mut Byte, from: *const Byte, len: usize) {
    // SAFETY: the caller's promises are the same, and more.
    unsafe { __aeabi_memmove(to, from, len) }
}
