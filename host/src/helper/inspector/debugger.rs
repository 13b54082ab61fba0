//! The state of a connected debugger that outlives a helper: its unanswered commands, breakpoints and options.

use std::sync::Arc;

use plugd_protocol::Limits;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::wire::Outbox;

const INVALID_REQUEST: i32 = -32600;
const SERVER_ERROR: i32 = -32000;

/// With each `enable`, these are repeated for a new helper. The others refer to scripts or objects of the old one.
const REPLAYED_METHODS: &[&str] = &[
    "Debugger.setAsyncCallStackDepth",
    "Debugger.setBlackboxPatterns",
    "Debugger.setBreakpointByUrl",
    "Debugger.setBreakpointsActive",
    "Debugger.setInstrumentationBreakpoint",
    "Debugger.setPauseOnExceptions",
    "Debugger.setSkipAllPauses",
    "Profiler.setSamplingInterval",
    "Runtime.setAsyncCallStackDepth",
    "Runtime.setCustomObjectFormatterEnabled",
];

pub struct Debugger {
    pub outbox: Arc<Outbox>,
    pending_commands: Vec<Command>,
    /// The successful commands that are still in effect, in order.
    setup_commands: Vec<Command>,
    is_paused: bool,
}

#[derive(Deserialize)]
struct Command {
    id: i32,
    method: String,
    #[serde(default)]
    params: BreakpointReference,
    #[serde(skip)]
    text: String,
    /// Set by the response. V8 derives it from the parameters, so it is the same in every helper.
    #[serde(skip)]
    created_breakpoint_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BreakpointReference {
    breakpoint_id: Option<String>,
}

#[derive(Deserialize)]
struct Response {
    result: BreakpointReference,
}

impl Command {
    fn is_replayed(&self) -> bool {
        self.method.ends_with(".enable") || REPLAYED_METHODS.contains(&&*self.method)
    }
}

impl Debugger {
    pub fn new(outbox: Arc<Outbox>) -> Self {
        Self { outbox, pending_commands: Vec::new(), setup_commands: Vec::new(), is_paused: false }
    }

    /// Records a command as pending. Returns `false` if it has responded with an error instead.
    pub fn accept_command(&mut self, text: &str, limits: &Limits) -> bool {
        let command = match serde_json::from_str::<Command>(text) {
            Ok(command) => Command { text: text.to_owned(), ..command },
            Err(error) => {
                self.send_error(None, INVALID_REQUEST, &format!("invalid command: {error}"));
                return false;
            }
        };
        let pending_bytes: usize = self.pending_commands.iter().map(|pending| pending.text.len()).sum();
        if self.pending_commands.len() >= limits.pending_calls || pending_bytes > limits.queue_bytes() {
            let message = "too many commands are unanswered (limits pendingCalls and queueMib)";
            self.send_error(Some(command.id), SERVER_ERROR, message);
            return false;
        }
        self.pending_commands.push(command);
        true
    }

    /// Sends the helper's message to the debugger, unless it is the response to a replayed command.
    pub fn forward_message(&mut self, call_id: Option<i32>, text: &str) {
        if let Some(call_id) = call_id {
            let Some(index) = self.pending_commands.iter().position(|command| command.id == call_id) else { return };
            let command = self.pending_commands.remove(index);
            self.update_setup(command, text);
        } else if text.starts_with(r#"{"method":"Debugger.paused""#) {
            self.is_paused = true;
        } else if text.starts_with(r#"{"method":"Debugger.resumed""#) {
            self.is_paused = false;
        }
        self.send(text);
    }

    /// Tells the debugger that the helper's scripts and objects no longer exist, as a browser does on a page reload.
    pub fn end_session(&mut self) {
        let interrupted: Vec<_> = self.pending_commands.extract_if(.., |command| !command.is_replayed()).collect();
        for command in interrupted {
            self.send_error(Some(command.id), SERVER_ERROR, "the plugin was stopped or reloaded");
            // It must take effect in the next helper, even though this one has not confirmed it.
            self.update_setup(command, "");
        }
        if std::mem::take(&mut self.is_paused) {
            self.send(r#"{"method":"Debugger.resumed","params":{}}"#);
        }
        self.send(r#"{"method":"Runtime.executionContextsCleared","params":{}}"#);
    }

    pub fn list_commands_to_replay(&self) -> impl Iterator<Item = String> {
        self.setup_commands.iter().chain(&self.pending_commands).map(|command| command.text.clone())
    }

    fn update_setup(&mut self, mut command: Command, response_text: &str) {
        if let Some(domain) = command.method.strip_suffix("disable") {
            self.setup_commands.retain(|setup| !setup.method.starts_with(domain));
        } else if command.method == "Debugger.removeBreakpoint" && command.params.breakpoint_id.is_some() {
            self.setup_commands.retain(|setup| setup.created_breakpoint_id != command.params.breakpoint_id);
        } else if command.is_replayed()
            && let Ok(Response { result }) = serde_json::from_str(response_text)
        {
            command.created_breakpoint_id = result.breakpoint_id;
            let has_same_effect = |setup: &&mut Command| {
                setup.method == command.method && setup.created_breakpoint_id == command.created_breakpoint_id
            };
            match self.setup_commands.iter_mut().find(has_same_effect) {
                Some(previous) => *previous = command,
                None => self.setup_commands.push(command),
            }
        }
    }

    fn send_error(&self, id: Option<i32>, code: i32, message: &str) {
        let mut response = json!({"error": {"code": code, "message": message}});
        if let Some(id) = id {
            response["id"] = Value::from(id);
        }
        self.send(&response.to_string());
    }

    fn send(&self, text: &str) {
        self.outbox.push(|outgoing| {
            outgoing.bytes.extend_from_slice(text.as_bytes());
            outgoing.bytes.push(b'\n');
        });
    }
}

impl Drop for Debugger {
    fn drop(&mut self) {
        self.outbox.close();
    }
}
