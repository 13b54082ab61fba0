//! Timeouts for a plugin's own work, which do not expire because a debugger has paused it.

use super::plugin::Plugin;
use crate::{Result, clock};

impl Plugin {
    /// Like [`clock::with_timeout`], but measured by [`Self::sleep_excluding_pauses`].
    pub async fn with_timeout<T>(
        &self,
        operation: &str,
        limit_name: &str,
        milliseconds: u64,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        tokio::select! {
            biased;
            outcome = work => outcome,
            () = self.sleep_excluding_pauses(milliseconds) => {
                Err(clock::create_timeout_error(operation, limit_name, milliseconds))
            }
        }
    }

    /// Resolves after a period of `milliseconds` during which the plugin was never paused.
    pub async fn sleep_excluding_pauses(&self, milliseconds: u64) {
        let get_transition_count =
            || self.get_instance().map_or(0, |instance| instance.context.peer.pauses.get_transition_count());
        loop {
            let initial_count = get_transition_count();
            clock::sleep_excluding_suspend(milliseconds).await;
            if initial_count % 2 == 0 && initial_count == get_transition_count() {
                return;
            }
        }
    }
}
