//! What plugins contribute: agents, hooks, slash commands, tools and views.

pub mod agents;
pub mod forms;
pub mod hooks;
pub mod slash;
pub mod tools;
pub mod ui;

use std::path::PathBuf;

pub use plugd_protocol::extensions::CallContext;

/// The session on whose behalf a hook, slash command or tool runs.
pub struct SessionContext {
    pub id: String,
    pub cwd: PathBuf,
}

impl From<&SessionContext> for CallContext {
    fn from(session: &SessionContext) -> Self {
        Self { session_id: Some(session.id.clone()), cwd: Some(session.cwd.to_string_lossy().into_owned()) }
    }
}
