//! A JSON-RPC peer, and a typed client of plugd's protocol on top of it.

mod client;
mod daemon_connection;
mod envelope;
mod events;
mod peer;

pub use client::Client;
pub use daemon_connection::DaemonConnection;
pub use envelope::{Envelope, encode_call, encode_response};
pub use events::{ReceivedEvent, parse_deep_json};
pub use peer::{IncomingCall, Peer, RequestError};
