//! One debugger's session with V8's inspector.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use plugd_protocol::inspector::InspectorEvent;
use serde_json::{Value, json};
use v8::UniquePtr;
use v8::inspector::{
    Channel, ChannelImpl, StringBuffer, StringView, V8Inspector, V8InspectorClientTrustLevel, V8InspectorSession,
};

use super::stepping::{PauseFilter, RUNTIME_URL_PREFIX};
use super::{CONTEXT_GROUP_ID, socket};

pub struct Session {
    pub id: u64,
    v8_session: V8InspectorSession,
    has_blackbox_patterns: Cell<bool>,
    pause_filter: Rc<RefCell<PauseFilter>>,
}

impl Session {
    pub fn connect(inspector: &V8Inspector, id: u64) -> Self {
        let pause_filter = Rc::<RefCell<PauseFilter>>::default();
        let channel = Channel::new(Box::new(HostChannel { session_id: id, pause_filter: pause_filter.clone() }));
        let trust_level = V8InspectorClientTrustLevel::FullyTrusted;
        Self {
            id,
            v8_session: inspector.connect(CONTEXT_GROUP_ID, channel, StringView::empty(), trust_level),
            has_blackbox_patterns: Cell::new(false),
            pause_filter,
        }
    }

    pub fn dispatch(&self, text: &str, is_paused: bool, isolate: &v8::IsolateHandle) {
        let Ok(mut command) = serde_json::from_str::<Value>(text) else { return self.send_to_v8(text) };
        if command["method"] == "Debugger.enable" && !self.has_blackbox_patterns.replace(true) {
            let params = json!({"patterns": [format!("^{RUNTIME_URL_PREFIX}")]});
            self.send_own_command("Debugger.setBlackboxPatterns", params);
        } else if command["method"] == "Debugger.pause" {
            self.pause_filter.borrow_mut().is_pause_requested = !is_paused;
        } else if command["method"] == "Debugger.disable" {
            self.has_blackbox_patterns.set(false);
        } else if command["method"] == "Debugger.setBlackboxPatterns"
            && let Some(Value::Array(patterns)) = command.pointer_mut("/params/patterns")
        {
            patterns.push(format!("^{RUNTIME_URL_PREFIX}").into());
            self.has_blackbox_patterns.set(true);
        }
        match take_timeout(&mut command) {
            Some(timeout) => self.send_with_timeout(&command.to_string(), timeout, isolate),
            None => self.send_to_v8(&command.to_string()),
        }
    }

    /// Continues from the current pause if it is in the runtime's own code, and returns whether it was.
    pub fn skip_runtime_pause(&self) -> bool {
        let Some(method) = self.pause_filter.borrow().continuation else { return false };
        self.send_own_command(method, json!({}));
        true
    }

    pub fn disable_debugger(&self) {
        self.send_own_command("Debugger.disable", json!({}));
    }

    /// The host discards the response, since no debugger is waiting for that id.
    fn send_own_command(&self, method: &str, params: Value) {
        self.send_to_v8(&json!({"id": i32::MIN, "method": method, "params": params}).to_string());
    }

    fn send_with_timeout(&self, text: &str, timeout: Duration, isolate: &v8::IsolateHandle) {
        let (finished, wait_until_finished) = mpsc::channel::<()>();
        let timer_isolate = isolate.clone();
        let timer = std::thread::spawn(move || {
            wait_until_finished.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout)
                && timer_isolate.terminate_execution()
        });
        self.send_to_v8(text);
        drop(finished);
        if timer.join().is_ok_and(|has_terminated| has_terminated) {
            isolate.cancel_terminate_execution();
        }
    }

    fn send_to_v8(&self, text: &str) {
        let code_units: Vec<u16> = text.encode_utf16().collect();
        self.v8_session.dispatch_protocol_message(code_units[..].into());
    }
}

/// Removes the `timeout` parameter. V8 would run its timer on a worker thread of the platform, which has none, and crash.
fn take_timeout(command: &mut Value) -> Option<Duration> {
    let timeout_ms = command.get_mut("params")?.as_object_mut()?.remove("timeout")?;
    let timeout = timeout_ms.as_f64().and_then(|timeout_ms| Duration::try_from_secs_f64(timeout_ms / 1000.0).ok());
    Some(timeout.unwrap_or(Duration::MAX))
}

struct HostChannel {
    session_id: u64,
    pause_filter: Rc<RefCell<PauseFilter>>,
}

impl HostChannel {
    fn send(&self, call_id: Option<i32>, message: UniquePtr<StringBuffer>) {
        let text = message.unwrap().string().to_string();
        if call_id.is_some() || self.pause_filter.borrow_mut().accept_notification(&text) {
            socket::write_event(&InspectorEvent::Message { session_id: self.session_id, call_id, text });
        }
    }
}

impl ChannelImpl for HostChannel {
    fn send_response(&self, call_id: i32, message: UniquePtr<StringBuffer>) {
        self.send(Some(call_id), message);
    }

    fn send_notification(&self, message: UniquePtr<StringBuffer>) {
        self.send(None, message);
    }

    fn flush_protocol_notifications(&self) {}
}
