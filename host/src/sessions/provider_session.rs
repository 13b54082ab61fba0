//! A session while it is open in one run of its provider. One task opens it, waits, and closes it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use plugd_protocol::agent::{TurnError, TurnErrorCode};
use plugd_protocol::client::{SessionEventBody, SessionParams};
use plugd_protocol::helper::{LogLevel, RegisteredAgent};
use plugd_protocol::provider::{HandlerCall, ProviderOpenParams, ProviderState};
use plugd_protocol::{ErrorCode, Json, RpcError};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use super::scopes::{Scope, ScopeRegistration};
use super::session::SessionState;
use super::{Session, mcp_endpoint, to_storage_error};
use crate::capabilities::KeepAliveGuard;
use crate::extensions::hooks::{self, ToolDecision};
use crate::plugins::Instance;
use crate::{Result, clock};

pub(super) struct ProviderSession {
    pub session: Arc<Session>,
    /// Cancel it to close the session in its provider.
    pub closing: CancellationToken,
    /// The results of the provider's `beforeTool` calls by tool call id, until a permission request uses one.
    pub tool_decisions: Mutex<HashMap<String, ToolDecision>>,
    /// How many requests it has made to the user.
    pub request_count: AtomicU64,
    /// Cancelled once its programs have exited.
    closed: CancellationToken,
    opened: SetOnce<Result<(), TurnError>>,
    connection: OnceLock<ProviderConnection>,
}

pub(super) struct ProviderConnection {
    pub instance: Arc<Instance>,
    pub agent: RegisteredAgent,
}

/// What an open session holds until it has closed.
#[derive(Default)]
struct Resources {
    keep_alive: Option<KeepAliveGuard>,
    registration: Option<ScopeRegistration>,
    mcp_access: Option<mcp_endpoint::Access>,
}

/// The result of a provider's `open`.
#[derive(Default, Deserialize)]
struct OpenResult {
    #[serde(flatten)]
    state: ProviderState,
    error: Option<TurnError>,
}

impl Session {
    /// Returns the provider session, which may still be opening. It starts one if there is none that is usable.
    pub(super) fn ensure_provider(self: &Arc<Self>, state: &mut SessionState) -> Arc<ProviderSession> {
        if let Some(provider) = state.provider.as_ref().filter(|provider| provider.is_usable()) {
            return provider.clone();
        }
        let provider = Arc::new(ProviderSession {
            session: self.clone(),
            closing: self.deleted.child_token(),
            tool_decisions: Mutex::default(),
            request_count: AtomicU64::new(0),
            closed: CancellationToken::new(),
            opened: SetOnce::new(),
            connection: OnceLock::new(),
        });
        tokio::spawn(provider.clone().run(state.provider.replace(provider.clone())));
        provider
    }
}

impl ProviderSession {
    async fn run(self: Arc<Self>, previous: Option<Arc<Self>>) {
        // The previous program may hold a lock on the conversation.
        if let Some(previous) = previous {
            previous.close().await;
        }
        let mut resources = Resources::default();
        let opened = self.closing.run_until_cancelled(self.open(&mut resources)).await;
        if let Some(Err(error)) = &opened {
            self.closing.cancel();
            // A turn reports the error itself.
            if self.session.state.lock().turn.is_none() {
                let data = Some(json!({"code": error.code}));
                drop(self.session.append(SessionEventBody::notice("start_failed", &error.message, data)));
            }
        }
        let interrupted = || {
            let error = RpcError::new(ErrorCode::PluginUnavailable, "the session was closed before it had started");
            Err(self.session.manager.to_turn_error(error))
        };
        let _ = self.opened.set(opened.unwrap_or_else(interrupted));
        self.session.publish_update();
        if let Some(connection) = self.connection.get() {
            self.closing.run_until_cancelled(connection.instance.context.ended.cancelled()).await;
        }
        self.closing.cancel();
        self.shut_down(resources).await;
        self.closed.cancel();
    }

    async fn open(self: &Arc<Self>, resources: &mut Resources) -> Result<(), TurnError> {
        let OpenResult { state, error } =
            self.call_open(resources).await.map_err(|error| self.session.manager.to_turn_error(error))?;
        if let Some(error) = error {
            return Err(self.redact(error));
        }
        self.store_opened_state(state).await.map_err(to_storage_error)
    }

    async fn call_open(self: &Arc<Self>, resources: &mut Resources) -> Result<OpenResult> {
        let (session, manager) = (&self.session, &self.session.manager);
        let (plugin, record) = (session.find_provider_plugin()?, session.record.lock().clone());
        let context = session.get_context();
        if !record.cwd.is_dir() {
            let message = format!(
                "the session's directory {} does not exist; set cwd with session/configure",
                record.cwd.display()
            );
            return Err(RpcError::new(ErrorCode::NotFound, message));
        }
        let (instance, hook_result) =
            tokio::join!(plugin.ensure_running(), hooks::run_before_session(&manager.plugins, &context, &record.agent));
        let (instance, agent, mut env) = (instance?, session.find_agent(&plugin)?, hook_result.env);
        for (plugin, failure) in hook_result.failures {
            let message = format!("The before_session hook of {plugin} failed: {failure}");
            drop(session.append(SessionEventBody::notice("hook_failed", message, Some(json!({"plugin": plugin})))));
        }
        let mcp_servers = {
            let state = session.state.lock();
            env.extend(state.env.clone());
            state.mcp_servers.clone()
        };

        resources.keep_alive = Some(instance.context.acquire_keep_alive());
        instance.capabilities.programs.open_session(&session.id, env.clone());
        let scope = Scope { provider: self.clone(), turn: None };
        resources.registration = Some(manager.scopes.register(&instance, &session.id, scope, None));
        let ProviderConnection { instance, agent } =
            self.connection.get_or_init(|| ProviderConnection { instance, agent });
        if !self.has_handler("open") {
            return Ok(OpenResult::default());
        }

        resources.mcp_access = mcp_endpoint::Access::open(self, instance).await?;
        let grants = instance.context.get_grants();
        env.retain(|name, _| grants.check_variable(name).is_ok());
        let setup = ProviderOpenParams {
            session_id: session.id.clone(),
            cwd: record.cwd,
            previous_cwd: record.previous_cwd,
            account: record.account,
            model: record.model,
            mode: record.mode,
            config: Some(record.config).filter(|config| !config.is_empty()),
            resume: record.resume,
            env: Some(env).filter(|env| !env.is_empty()),
            mcp: resources.mcp_access.as_ref().map(|access| access.describe(mcp_endpoint::MCP_PATH)),
            callback: resources.mcp_access.as_ref().map(|access| access.describe(mcp_endpoint::CALLBACK_PATH)),
            has_tool_hooks: hooks::has_tool_hooks(&manager.plugins),
            mcp_servers: Some(mcp_servers).filter(|servers| !servers.is_empty()),
        };
        let result = tokio::select! {
            result = self.call_without_timeout("open", &setup) => result?,
            () = self.wait_for_open_timeout(instance) => {
                let (what, limit_ms) = (format!("open of the agent {}", agent.id), manager.limits.agent_call_ms);
                return Err(clock::create_timeout_error(&what, "agentCallMs", limit_ms));
            }
        };
        let result: Option<OpenResult> = result.check_value_count()?.parse()?;
        Ok(result.unwrap_or_default())
    }

    /// Resolves after `agentCallMs` in which the provider has not waited for the user.
    async fn wait_for_open_timeout(&self, instance: &Instance) {
        loop {
            let was_waiting = !self.session.state.lock().requests.is_empty();
            let request_count = self.request_count.load(Ordering::Relaxed);
            instance.plugin.sleep_excluding_pauses(self.session.manager.limits.agent_call_ms).await;
            if !was_waiting && request_count == self.request_count.load(Ordering::Relaxed) {
                return;
            }
        }
    }

    /// Calls the provider's `close`, and stops the session's programs whatever the provider does.
    async fn shut_down(self: &Arc<Self>, mut resources: Resources) {
        let session = &self.session;
        resources.mcp_access = None;
        // The provider may report that its tasks have ended. The user still needs to know why.
        let interrupted_tasks = session.state.lock().tasks.clone();
        if let Some(ProviderConnection { instance, .. }) = self.connection.get() {
            if !instance.context.ended.is_cancelled() {
                let params = SessionParams { session_id: session.id.clone() };
                let call = self.call_without_timeout("close", &params);
                match clock::with_timeout("close", "deactivationMs", session.manager.limits.deactivation_ms, call).await
                {
                    Err(error) if !error.is(ErrorCode::Timeout) => {
                        instance.plugin.log.write(LogLevel::Warn, &error.message)
                    }
                    _ => {}
                }
            }
            resources.registration = None;
            instance.capabilities.programs.stop_session(&session.id).await;
        }

        let mut state = session.state.lock();
        session.withdraw_requests(&mut state, |request| request.belongs_to_provider(self));
        if !interrupted_tasks.is_empty() {
            let titles: Vec<&str> = interrupted_tasks.iter().map(|task| task.title.as_str()).collect();
            let message = format!("These background tasks ended with the agent's program: {}", titles.join(", "));
            drop(session.append(SessionEventBody::notice("background_task", message, None)));
        }
        if !std::mem::take(&mut state.tasks).is_empty() {
            drop(session.append(SessionEventBody::Tasks { tasks: Vec::new() }));
        }
        session.schedule_indexing();
        state.provider.take_if(|provider| Arc::ptr_eq(provider, self));
        session.publish_update();
    }

    /// Returns once its programs have exited.
    pub async fn close(&self) {
        self.closing.cancel();
        self.closed.cancelled().await;
    }

    pub async fn wait_until_opened(&self) -> Result<(), TurnError> {
        self.opened.wait().await.clone()
    }

    /// Returns `None` if the provider waits for the user before it can open the session.
    pub async fn wait_until_opened_or_blocked(&self) -> Option<Result<(), TurnError>> {
        loop {
            let request_stored = self.session.request_stored.notified();
            if self.is_opening() && self.session.state.lock().is_waiting_for_user() {
                return None;
            }
            tokio::select! {
                biased;
                result = self.wait_until_opened() => return Some(result),
                () = request_stored => {}
            }
        }
    }

    pub fn is_opening(&self) -> bool {
        !self.opened.initialized()
    }

    pub fn is_ready(&self) -> bool {
        !self.is_opening() && self.is_usable()
    }

    fn is_usable(&self) -> bool {
        !self.closing.is_cancelled() && self.check_running().is_ok()
    }

    /// Fails if the provider's helper has stopped.
    pub fn check_running(&self) -> Result<()> {
        match self.connection.get() {
            Some(ProviderConnection { instance, .. }) if instance.context.ended.is_cancelled() => {
                let message = format!("the plugin {} has stopped", instance.plugin.id());
                Err(RpcError::new(ErrorCode::PluginUnavailable, message))
            }
            _ => Ok(()),
        }
    }

    pub fn get_connection(&self) -> Result<&ProviderConnection> {
        self.connection.get().ok_or_else(|| RpcError::new(ErrorCode::PluginUnavailable, "the session has not started"))
    }

    pub fn has_handler(&self, name: &str) -> bool {
        self.connection.get().is_some_and(|connection| connection.agent.handlers.iter().any(|handler| handler == name))
    }

    pub async fn call(&self, handler: &str, params: &(impl Serialize + Sync)) -> Result<Json> {
        let ProviderConnection { instance, agent } = self.get_connection()?;
        let what = format!("{handler} of the agent {}", agent.id);
        let limit_ms = self.session.manager.limits.agent_call_ms;
        instance.plugin.with_timeout(&what, "agentCallMs", limit_ms, self.call_without_timeout(handler, params)).await
    }

    pub async fn call_without_timeout(&self, handler: &str, params: &(impl Serialize + Sync)) -> Result<Json> {
        let ProviderConnection { instance, agent } = self.get_connection()?;
        instance.context.peer.wait_for_capacity().await;
        let call = HandlerCall { agent: &agent.id, params };
        instance.context.peer.request(&format!("agent/{handler}"), &call, &[]).await
    }

    pub fn notify(&self, method: &str, params: &impl Serialize) {
        if let Some(connection) = self.connection.get() {
            connection.instance.context.peer.notify(method, params);
        }
    }

    /// Removes the provider's secrets from an error that it returned. A provider cannot claim a host's code.
    pub fn redact(&self, TurnError { code, message, stack }: TurnError) -> TurnError {
        let redact = |text: String| self.connection.get().map_or_default(|it| it.instance.plugin.log.redact(&text));
        let is_host_code = matches!(code, TurnErrorCode::DaemonStopped | TurnErrorCode::StorageFailed);
        let code = if is_host_code { TurnErrorCode::AgentError } else { code };
        TurnError { code, message: redact(message), stack: stack.map(redact) }
    }
}
