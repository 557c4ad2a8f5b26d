//! Keeps librdkafka from spinning while it waits for an acknowledgement.
//!
//! An idempotent producer sends one batch of a partition at a time. Once the next has lingered long
//! enough, the broker's thread polls its socket without a timeout, again and again, until the answer
//! comes. That takes a whole core for each broker that needs over 5 ms, and no setting prevents it.
//!
//! So this module stands in for the C library's `poll`, and has such a thread wait a millisecond.
//! An answer or a new record still wakes it at once, because both come through what it polls.
#![allow(unsafe_code)]

use std::{cell::Cell, ffi::c_int, ptr};

use libc::{nfds_t, pollfd, timespec};

/// Fewer empty polls in a row are part of ordinary work.
const SPINNING: u8 = 3;

thread_local! {
    /// How many times running the thread has polled without waiting, and found nothing.
    static EMPTY_POLLS: Cell<u8> = const { Cell::new(0) };
}

/// # Safety
/// `files` points to `count` entries.
#[unsafe(no_mangle)]
unsafe extern "C" fn poll(files: *mut pollfd, count: nfds_t, milliseconds: c_int) -> c_int {
    let is_spinning = milliseconds == 0 && EMPTY_POLLS.get() >= SPINNING && serves_a_broker();
    let wait = if is_spinning { 1 } else { milliseconds };
    let timeout = (wait >= 0).then(|| timespec {
        tv_sec: (wait / 1000).into(),
        tv_nsec: (wait % 1000 * 1_000_000).into(),
    });
    let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
    // SAFETY: the caller's promise; the timeout is alive or null, and the signal mask is optional.
    let ready = unsafe { libc::ppoll(files, count, timeout, ptr::null()) };
    EMPTY_POLLS.set(match (milliseconds, ready) {
        (0, 0) => EMPTY_POLLS.get().saturating_add(1),
        _ => 0,
    });
    ready
}

/// What a C compiler that checks bounds, such as Ubuntu's, calls in place of `poll`.
///
/// # Safety
/// As for [`poll`].
#[unsafe(no_mangle)]
unsafe extern "C" fn __poll_chk(
    files: *mut pollfd,
    count: nfds_t,
    milliseconds: c_int,
    bytes: usize,
) -> c_int {
    assert!(count as usize <= bytes / size_of::<pollfd>());
    // SAFETY: the caller's promise.
    unsafe { poll(files, count, milliseconds) }
}

fn serves_a_broker() -> bool {
    let mut name = [0_u8; 16];
    // SAFETY: a thread's name takes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    name.starts_with(b"rdk:broker")
}
