//! Continues from pauses in the runtime's own code, without telling the debugger.
//!
//! V8 applies blackbox patterns only to scripts that belong to a context, which those from the snapshot do not.

use std::collections::HashSet;

use serde_json::Value;

/// Debuggers hide the scripts whose URLs begin with this.
pub const RUNTIME_URL_PREFIX: &str = "node:internal/";

#[derive(Default)]
pub struct PauseFilter {
    runtime_script_ids: HashSet<String>,
    /// The debugger has sent `Debugger.pause`, and has not yet seen a pause.
    pub is_pause_requested: bool,
    /// While a pause is hidden, the method that continues from it.
    pub continuation: Option<&'static str>,
}

impl PauseFilter {
    /// Returns whether to pass a notification on to the debugger.
    pub fn accept_notification(&mut self, text: &str) -> bool {
        if !text.starts_with(r#"{"method":"Debugger."#) {
            return true;
        }
        let Ok(notification) = serde_json::from_str::<Value>(text) else { return true };
        let params = &notification["params"];
        match notification["method"].as_str() {
            Some("Debugger.scriptParsed") => {
                if params["url"].as_str().is_some_and(|url| url.starts_with(RUNTIME_URL_PREFIX)) {
                    self.runtime_script_ids.extend(params["scriptId"].as_str().map(str::to_owned));
                }
                true
            }
            Some("Debugger.paused") => {
                self.continuation = self.choose_continuation(params);
                self.is_pause_requested &= self.continuation.is_some();
                self.continuation.is_none()
            }
            Some("Debugger.resumed") => self.continuation.take().is_none(),
            _ => true,
        }
    }

    /// Returns `None` for a pause that the debugger should see.
    fn choose_continuation(&self, pause: &Value) -> Option<&'static str> {
        let is_runtime_frame = |frame: &Value| {
            frame["location"]["scriptId"].as_str().is_some_and(|id| self.runtime_script_ids.contains(id))
        };
        let frames = pause["callFrames"].as_array()?;
        let has_hit_breakpoint = pause["hitBreakpoints"].get(0).is_some();
        if has_hit_breakpoint || !is_runtime_frame(frames.first()?) {
            return None;
        }
        let is_exception = matches!(pause["reason"].as_str(), Some("exception" | "promiseRejection"));
        if !frames.iter().all(is_runtime_frame) {
            (!is_exception).then_some("Debugger.stepOut")
        } else if self.is_pause_requested {
            Some("Debugger.stepInto")
        } else {
            Some("Debugger.resume")
        }
    }
}
