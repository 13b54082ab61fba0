//! Tracks whether a debugger has paused a helper, so that no timeout counts that time.

use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Default)]
pub struct PauseTracker {
    /// The number of pauses and resumptions. It is odd during a pause.
    transition_count: AtomicU64,
}

impl PauseTracker {
    pub fn set_paused(&self, is_paused: bool) {
        if is_paused != self.is_paused() {
            self.transition_count.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub fn is_paused(&self) -> bool {
        self.get_transition_count() % 2 == 1
    }

    pub fn get_transition_count(&self) -> u64 {
        self.transition_count.load(Ordering::Relaxed)
    }
}
