//! The transports of the client protocol.

pub mod inspector;
mod lines;
mod local;
mod page;
pub mod web;
mod web_auth;
mod websocket;
