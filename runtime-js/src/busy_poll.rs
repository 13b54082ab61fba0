//! Polls briefly for a response instead of sleeping, since waking a process takes longer than a fast host call does.

use std::cell::Cell;
use std::time::{Duration, Instant};

const POLL_DURATION: Duration = Duration::from_micros(50);
/// After this many consecutive timeouts, only one wait in 64 begins with polling.
const MAX_TIMEOUT_COUNT: u32 = 6;

thread_local! {
    static HAS_NEW_REQUEST: Cell<bool> = const { Cell::new(false) };
    static TIMEOUT_COUNT: Cell<u32> = const { Cell::new(0) };
    static SKIPS_LEFT: Cell<u32> = const { Cell::new(0) };
}

pub fn record_request() {
    HAS_NEW_REQUEST.set(true);
}

/// Calls `try_read` until it returns `true`, and returns whether it did. Polls once for each new request, and backs off
/// while responses are slow: then the host needs this processor, or is waiting for something itself.
pub fn poll_for_response(mut try_read: impl FnMut() -> bool) -> bool {
    if !HAS_NEW_REQUEST.take() || SKIPS_LEFT.replace(SKIPS_LEFT.get().saturating_sub(1)) > 0 {
        return false;
    }
    let deadline = Instant::now() + POLL_DURATION;
    while Instant::now() < deadline {
        if try_read() {
            TIMEOUT_COUNT.set(0);
            return true;
        }
    }
    TIMEOUT_COUNT.set(MAX_TIMEOUT_COUNT.min(TIMEOUT_COUNT.get() + 1));
    SKIPS_LEFT.set((1 << TIMEOUT_COUNT.get()) - 1);
    false
}
