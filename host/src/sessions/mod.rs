//! Conversations with agents. The host knows no agent's protocol: it stores what providers report, and orders turns.

mod configure;
mod creation;
mod listing;
mod mcp_endpoint;
mod prompts;
mod provider_api;
mod provider_session;
mod provider_state;
mod requests;
mod scopes;
mod search_index;
mod session;
mod tool_calls;
mod trust;
mod turn;
mod turn_start;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use plugd_protocol::agent::{TurnError, TurnErrorCode};
use plugd_protocol::client::{DeleteSessionParams, HostEvent, SessionChange};
use plugd_protocol::{ErrorCode, Limits, RpcError};
pub use session::Session;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::Result;
use crate::db::{self, Database};
use crate::events::EventBus;
use crate::extensions::tools::ToolCalls;
use crate::plugins::PluginRegistry;
use crate::system::listeners::Listeners;
use crate::system::workspace::Workspace;

pub struct SessionManager {
    limits: Limits,
    database: Arc<Database>,
    events: Arc<EventBus>,
    workspace: Arc<Workspace>,
    plugins: Arc<PluginRegistry>,
    pub tool_calls: ToolCalls,
    /// Cancelled when the shutdown begins.
    stopping: CancellationToken,
    /// For tasks that are spawned on the database's thread.
    runtime: Handle,
    mcp: mcp_endpoint::Endpoint,
    scopes: scopes::ScopeTable,
    search_index: Arc<search_index::SearchIndex>,
    by_id: Mutex<HashMap<String, Arc<Session>>>,
}

impl SessionManager {
    pub fn new(
        limits: Limits,
        database: Arc<Database>,
        events: Arc<EventBus>,
        workspace: Arc<Workspace>,
        plugins: Arc<PluginRegistry>,
        listeners: Arc<Listeners>,
        stopping: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            search_index: search_index::SearchIndex::start(database.clone(), stopping.clone()),
            mcp: mcp_endpoint::Endpoint::new(listeners),
            runtime: Handle::current(),
            tool_calls: ToolCalls::default(),
            scopes: scopes::ScopeTable::default(),
            by_id: Mutex::default(),
            limits,
            database,
            events,
            workspace,
            plugins,
            stopping,
        })
    }

    /// Reads the stored sessions, and completes what an earlier daemon left unfinished.
    pub async fn load(self: &Arc<Self>) -> Result<()> {
        let read = self.database.run(|connection| {
            let sessions = db::sessions::load_sessions(connection)?;
            Ok((sessions, db::sessions::queue::load_all(connection)?, db::sessions::list_incomplete(connection)?))
        });
        let (sessions, queued_prompts, incomplete_ids) = read.await?;
        for stored in sessions {
            let session = Session::new(self, stored);
            self.insert(&session);
            session.close_interrupted_work().await;
            session.schedule_indexing();
        }
        for (session_id, stored) in queued_prompts {
            if let Ok(session) = self.get(&session_id) {
                session.restore_queued_prompt(stored);
            }
        }
        let manager = self.clone();
        tokio::spawn(async move {
            for id in incomplete_ids {
                manager.delete_rows(&id).await;
            }
        });
        Ok(())
    }

    /// Runs the prompts that an earlier daemon left queued. Call it once the providers are in the registry.
    pub fn resume_queues(&self) {
        for session in self.list_all() {
            session.begin_next_turn(&mut session.state.lock());
        }
    }

    pub fn get(&self, id: &str) -> Result<Arc<Session>> {
        self.by_id.lock().get(id).cloned().ok_or_else(|| RpcError::not_found("session", id))
    }

    /// Whether any session has a turn, a background task or a pending request.
    pub fn has_active_work(&self) -> bool {
        self.list_all().iter().any(|session| session.state.lock().has_active_work())
    }

    /// Waits until the turns and requests of stopped plugins are stored as ended.
    pub async fn wait_for_turns_to_end(&self) {
        let sessions = std::mem::take(&mut *self.by_id.lock());
        join_all(sessions.values().map(Session::close_provider)).await;
    }

    pub async fn delete(&self, DeleteSessionParams { session_id, if_empty }: DeleteSessionParams) -> Result<()> {
        let session = self.get(&session_id)?;
        if if_empty == Some(true) && session.was_prompted() {
            return Ok(());
        }
        // Removed first, so that no prompt arrives between closing and deleting.
        self.by_id.lock().remove(&session_id);
        session.close().await;
        let id = session_id.clone();
        let marked =
            self.database.run_using_reserve(move |connection| db::sessions::set_incomplete(connection, &id, true));
        marked.await.inspect_err(|_| self.insert(&session))?;
        session.deleted.cancel();
        let (id, change) = (session_id.clone(), SessionChange::Deleted);
        self.events.publish(&HostEvent::Sessions { id, change, session: None });
        self.delete_rows(&session_id).await;
        Ok(())
    }

    /// Deletes an incomplete session in short jobs, between which other jobs run. After a failure, the next daemon
    /// deletes the remaining rows.
    async fn delete_rows(&self, session_id: &str) {
        loop {
            let id = session_id.to_owned();
            match self.database.run_using_reserve(move |connection| db::sessions::delete_step(connection, &id)).await {
                Ok(false) => {}
                Ok(true) => break,
                Err(error) => return tracing::warn!("rows of the deleted session {session_id} remain: {error}"),
            }
        }
        self.database.erase_deleted().await;
    }

    fn list_all(&self) -> Vec<Arc<Session>> {
        self.by_id.lock().values().cloned().collect()
    }

    fn insert(&self, session: &Arc<Session>) {
        self.by_id.lock().insert(session.id.clone(), session.clone());
    }

    /// Classifies the failure of a call to a provider.
    fn to_turn_error(&self, error: RpcError) -> TurnError {
        let code = match error.data.code {
            _ if self.stopping.is_cancelled() => TurnErrorCode::DaemonStopped,
            ErrorCode::PluginUnavailable => TurnErrorCode::ProviderUnavailable,
            ErrorCode::Timeout => TurnErrorCode::Timeout,
            _ => TurnErrorCode::AgentError,
        };
        create_turn_error(code, error)
    }
}

fn create_turn_error(code: TurnErrorCode, RpcError { message, data, .. }: RpcError) -> TurnError {
    TurnError { code, message, stack: data.stack }
}

fn to_storage_error(error: RpcError) -> TurnError {
    create_turn_error(TurnErrorCode::StorageFailed, error)
}
