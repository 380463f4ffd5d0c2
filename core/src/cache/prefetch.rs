//! On a server, waiting for memory would be a fifth of a request's time.

/// Has the processor start fetching `bytes` bytes from `start`. It is a hint, and reads nothing.
#[inline]
pub(super) fn prefetch<T>(start: *const T, bytes: usize) {
    #[cfg(target_pointer_width = "64")]
    for offset in (0..bytes).step_by(64) {
        branches::prefetch_read_data::<T, 0>(start.wrapping_byte_add(offset));
    }
    let _ = (start, bytes);
}
