//! Messages on the inspector socket, which connects the host to a helper that is being debugged.
//!
//! Each is its length as four bytes, little-endian, and then JSON. `text` is a message of the Chrome DevTools protocol.

use serde::{Deserialize, Serialize};

/// From the host.
#[derive(Debug, Serialize, Deserialize)]
pub enum InspectorCommand {
    /// Replaces the helper's V8 session first, unless that has the same `session_id`.
    Dispatch { session_id: u64, text: String },
    /// Ends the V8 session, which removes its breakpoints and resumes the plugin.
    Disconnect,
    /// Lets the helper read its channel. The commands before this one restore the debugger's breakpoints.
    Start { plugin_directory: String },
}

/// From the helper.
#[derive(Debug, Serialize, Deserialize)]
pub enum InspectorEvent {
    /// A response, or a notification if it has no `call_id`.
    Message {
        session_id: u64,
        call_id: Option<i32>,
        text: String,
    },
    Paused,
    Resumed,
}

/// Appends `message` with its length.
pub fn encode(output: &mut Vec<u8>, message: &impl Serialize) {
    let json = serde_json::to_vec(message).expect("wire types serialize");
    output.extend((json.len() as u32).to_le_bytes());
    output.extend(json);
}
