//! One session: its state, and its lifetime from first use until it is idle.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use parking_lot::Mutex;
use plugd_protocol::agent::{AgentCapabilities, AvailableCommand, BackgroundTask, EnvironmentOverrides};
use plugd_protocol::client::{self, HostEvent, SessionChange, StopTaskParams};
use plugd_protocol::content::McpServer;
use plugd_protocol::helper::RegisteredAgent;
use plugd_protocol::{ErrorCode, RpcError};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::SessionManager;
use super::prompts::QueuedPrompt;
use super::provider_session::ProviderSession;
use super::requests::PendingUserRequest;
use super::turn::Turn;
use crate::Result;
use crate::db::sessions::{LastEvent, SessionRecord, StoredSession};
use crate::extensions::{SessionContext, agents};
use crate::plugins::Plugin;
use crate::system::workspace::WorkspaceGuard;

/// The lock order is `state`, then `record`.
pub struct Session {
    pub(super) manager: Arc<SessionManager>,
    pub id: String,
    pub(super) search_key: i64,
    /// The last `seq` for which indexing has been scheduled.
    pub(super) scheduled_index_seq: AtomicU64,
    /// Changed only on the database's thread, after the commit. So is `last_event`.
    pub(super) record: Mutex<SessionRecord>,
    pub last_event: watch::Sender<LastEvent>,
    /// Events are queued for the database under this lock wherever their order depends on it.
    pub(super) state: Mutex<SessionState>,
    /// Notified when a request to the user has been stored.
    pub(super) request_stored: tokio::sync::Notify,
    /// Held by `session/configure`, so that a prompt which follows it uses the new values.
    pub(super) configure_lock: tokio::sync::Mutex<()>,
    /// Keeps queued and steered prompts in order while their hooks run.
    pub(super) prompt_order_lock: tokio::sync::Mutex<()>,
    pub deleted: CancellationToken,
}

/// The state that is not stored, or that changes before its write is committed.
#[derive(Default)]
pub(super) struct SessionState {
    pub turn: Option<Arc<Turn>>,
    /// Turns that the agent began while another was running. They take precedence over `queue`.
    pub waiting_agent_turns: VecDeque<Arc<Turn>>,
    pub queue: VecDeque<QueuedPrompt>,
    pub is_queue_paused: bool,
    pub requests: Vec<PendingUserRequest>,
    pub provider: Option<Arc<ProviderSession>>,
    pub tasks: Vec<BackgroundTask>,
    pub commands: Vec<AvailableCommand>,
    /// Never stored, since it can contain secrets. Neither is `mcp_servers`.
    pub env: EnvironmentOverrides,
    pub mcp_servers: Vec<McpServer>,
    /// The trust decisions that apply to this session only, by path.
    pub trusted_files: HashMap<String, bool>,
    /// Present while the session is open.
    pub usage: Option<Usage>,
}

pub(super) struct Usage {
    last_active: Instant,
    _workspace: Option<WorkspaceGuard>,
    _idle_timer: DropGuard,
}

impl SessionState {
    pub fn has_active_work(&self) -> bool {
        self.turn.is_some()
            || !self.tasks.is_empty()
            || !self.requests.is_empty()
            || self.provider.as_ref().is_some_and(|provider| provider.is_opening())
    }

    /// Restarts the idle timeout.
    pub fn record_activity(&mut self) {
        if let Some(usage) = &mut self.usage {
            usage.last_active = Instant::now();
        }
    }

    pub fn is_waiting_for_user(&self) -> bool {
        self.requests.iter().any(PendingUserRequest::is_stored)
    }

    /// Whether the session's program needs values that a restart of the daemon loses.
    pub fn has_unstored_setup(&self) -> bool {
        !self.env.is_empty() || !self.mcp_servers.is_empty()
    }
}

impl Session {
    pub(super) fn new(manager: &Arc<SessionManager>, stored: StoredSession) -> Arc<Self> {
        let StoredSession { id, search_key, record, last_event, is_indexed } = stored;
        Arc::new(Self {
            manager: manager.clone(),
            id,
            search_key,
            scheduled_index_seq: AtomicU64::new(if is_indexed { last_event.seq } else { 0 }),
            state: Mutex::new(SessionState { is_queue_paused: record.is_queue_paused, ..SessionState::default() }),
            record: Mutex::new(record),
            last_event: watch::Sender::new(last_event),
            request_stored: tokio::sync::Notify::new(),
            configure_lock: tokio::sync::Mutex::default(),
            prompt_order_lock: tokio::sync::Mutex::default(),
            deleted: CancellationToken::new(),
        })
    }

    pub(super) fn get_context(&self) -> SessionContext {
        SessionContext { id: self.id.clone(), cwd: self.record.lock().cwd.clone() }
    }

    /// Opens the session, so that the plugin which receives the context can access its directory.
    pub fn open_context(self: &Arc<Self>) -> SessionContext {
        if self.mark_open(&mut self.state.lock()) {
            self.publish_update();
        }
        self.get_context()
    }

    pub fn describe(&self) -> client::Session {
        self.describe_state(&self.state.lock())
    }

    /// Also returns the fields that are too large for lists.
    pub fn describe_fully(&self) -> client::Session {
        let state = self.state.lock();
        let requests = state.requests.iter().filter_map(|request| request.to_event(&self.id)).collect();
        client::Session {
            commands: Some(state.commands.clone()),
            requests: Some(requests),
            ..self.describe_state(&state)
        }
    }

    fn describe_state(&self, state: &SessionState) -> client::Session {
        let (record, last_event) = (self.record.lock(), *self.last_event.borrow());
        client::Session {
            session_id: self.id.clone(),
            agent: record.agent.clone(),
            cwd: record.cwd.clone(),
            account: record.account.clone(),
            model: record.model.clone(),
            mode: record.mode.clone(),
            title: record.title.clone(),
            conversation_id: record.conversation_id.clone(),
            forked_from: record.forked_from.clone(),
            created: record.created,
            updated: last_event.time.max(record.created),
            seq: last_event.seq,
            archived: record.is_archived,
            open: state.usage.is_some(),
            started: state.provider.as_ref().is_some_and(|provider| provider.is_ready()),
            turn_id: state.turn.as_ref().map(|turn| turn.id.clone()),
            waiting: state.is_waiting_for_user(),
            models: record.models.clone(),
            modes: record.modes.clone(),
            config_options: record.config_options.clone(),
            tasks: state.tasks.clone(),
            queue: state.queue.iter().map(QueuedPrompt::describe).collect(),
            commands: None,
            requests: None,
        }
    }

    /// Publishes a `sessions` event from the database's thread, which orders it with the session's other events.
    pub(super) fn publish_update(self: &Arc<Self>) {
        let session = self.clone();
        drop(self.manager.database.run(move |_| {
            session.publish_change(SessionChange::Updated);
            Ok(())
        }));
    }

    pub(super) fn publish_change(&self, change: SessionChange) {
        if self.manager.by_id.lock().contains_key(&self.id) {
            let create_event =
                || HostEvent::Sessions { id: self.id.clone(), change, session: Some(Box::new(self.describe())) };
            self.manager.events.publish_with(create_event);
        }
    }

    pub(super) fn was_prompted(&self) -> bool {
        let (state, record) = (self.state.lock(), self.record.lock());
        state.turn.is_some() || record.was_prompted.unwrap_or_else(|| self.last_event.borrow().seq > 0)
    }

    /// Adds the session's directory to the workspace until the session is idle. Returns `false` if it was open already.
    pub(super) fn mark_open(self: &Arc<Self>, state: &mut SessionState) -> bool {
        state.record_activity();
        if state.usage.is_some() {
            return false;
        }
        let record = self.record.lock();
        let workspace = self.manager.workspace.hold_directory(&record.cwd, record.lexical_cwd.as_deref());
        let timer = self.manager.stopping.child_token();
        self.manager.runtime.spawn(timer.clone().run_until_cancelled_owned(self.clone().close_when_idle()));
        state.usage =
            Some(Usage { last_active: Instant::now(), _workspace: workspace, _idle_timer: timer.drop_guard() });
        true
    }

    async fn close_when_idle(self: Arc<Self>) {
        let timeout = Duration::from_millis(self.manager.limits.idle_session_ms);
        loop {
            let deadline = {
                let mut state = self.state.lock();
                if state.has_active_work() {
                    state.record_activity();
                }
                let Some(usage) = &state.usage else { return };
                let deadline = usage.last_active + timeout;
                if deadline <= Instant::now() {
                    state.usage = None;
                    if let Some(provider) = &state.provider {
                        provider.closing.cancel();
                    }
                    return self.publish_update();
                }
                deadline
            };
            tokio::time::sleep_until(deadline).await;
        }
    }

    /// Returns once the provider has opened the session, or waits for the user to decide something first.
    pub async fn start(self: &Arc<Self>) -> Result<client::Session> {
        let provider = {
            let _configured = self.configure_lock.lock().await;
            let mut state = self.state.lock();
            self.mark_open(&mut state);
            self.resume_queue(&mut state);
            self.ensure_provider(&mut state)
        };
        if let Some(Err(error)) = provider.wait_until_opened_or_blocked().await {
            let mut failure = RpcError::new(ErrorCode::PluginError, error.message);
            failure.data.stack = error.stack;
            return Err(failure);
        }
        Ok(self.describe_fully())
    }

    /// Returns the token that [`Self::cancel`] cancels, if a turn is running.
    pub fn get_turn_cancellation(&self) -> Option<CancellationToken> {
        self.state.lock().turn.as_ref().map(|turn| turn.cancelled.clone())
    }

    pub fn cancel(&self) {
        let state = self.state.lock();
        state.turn.iter().chain(&state.waiting_agent_turns).for_each(|turn| turn.cancel());
    }

    pub async fn stop_task(&self, StopTaskParams { task_id, .. }: StopTaskParams) -> Result<()> {
        self.require_capability("stopTask", |capabilities| capabilities.stop_task)?;
        let provider = {
            let state = self.state.lock();
            let is_running = state.tasks.iter().any(|task| task.task_id == task_id);
            state
                .provider
                .clone()
                .filter(|_| is_running)
                .ok_or_else(|| RpcError::not_found("running task", &task_id))?
        };
        provider
            .call("stopTask", &StopTaskParams { session_id: self.id.clone(), task_id: task_id.to_owned() })
            .await
            .map(drop)
    }

    /// Returns once the running turn has ended and the session's programs have exited.
    pub async fn close(self: &Arc<Self>) {
        let turn = {
            let mut state = self.state.lock();
            self.pause_queue(&mut state);
            state.turn.clone()
        };
        if let Some(turn) = turn {
            turn.cancel_with_timeout().await;
        }
        {
            let mut state = self.state.lock();
            // A prompt that has arrived in the meantime keeps the session open.
            if !state.is_queue_paused {
                return;
            }
            state.usage = None;
        }
        self.close_provider().await;
        self.publish_update();
    }

    /// Also waits for the turn that this interrupts, if there is one.
    pub(super) async fn close_provider(self: &Arc<Self>) {
        let (turn, provider) = {
            let state = self.state.lock();
            (state.turn.clone(), state.provider.clone())
        };
        if let Some(provider) = provider {
            provider.close().await;
        }
        if let Some(turn) = turn {
            turn.ended.cancelled().await;
        }
    }

    pub(super) fn find_provider_plugin(&self) -> Result<Arc<Plugin>> {
        let storage_key = self.record.lock().storage_key.clone();
        let mut plugins = self.manager.plugins.list().into_iter();
        plugins.find(|plugin| plugin.origin.storage_key == storage_key).ok_or_else(|| self.create_missing_agent_error())
    }

    /// Returns the session's agent as `plugin` last registered it.
    pub(super) fn find_agent(&self, plugin: &Plugin) -> Result<RegisteredAgent> {
        let id = self.record.lock().agent.clone();
        agents::get_registered(plugin, &id).ok_or_else(|| self.create_missing_agent_error())
    }

    fn create_missing_agent_error(&self) -> RpcError {
        let message = format!("the agent {} is no longer provided", self.record.lock().agent);
        RpcError::new(ErrorCode::PluginUnavailable, message)
    }

    /// `name` is the capability's name in `agents/list`.
    pub(super) fn require_capability(&self, name: &str, is_supported: fn(&AgentCapabilities) -> bool) -> Result<()> {
        let agent = self.find_agent(&*self.find_provider_plugin()?)?;
        if is_supported(&agent.capabilities) { Ok(()) } else { Err(agents::create_unsupported_error(&agent.id, name)) }
    }

    pub(super) fn create_busy_error(&self) -> RpcError {
        let message = format!("the session {} is in a turn; wait for turn_ended, or cancel it", self.id);
        RpcError::new(ErrorCode::Busy, message)
    }
}
