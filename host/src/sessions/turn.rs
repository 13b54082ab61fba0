//! One turn, from its first event to its single `turn_ended`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use plugd_protocol::agent::{TurnError, TurnErrorCode};
use plugd_protocol::client::SessionEventBody;
use plugd_protocol::content::StopReason;
use plugd_protocol::helper::Hook;
use plugd_protocol::hooks::AfterTurnEvent;
use plugd_protocol::provider::{CancelTurnParams, HandlerCall};
use plugd_protocol::{ErrorCode, Json, RpcError};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{SetOnce, oneshot};
use tokio_util::sync::CancellationToken;

use super::provider_session::ProviderSession;
use super::scopes::Scope;
use super::session::SessionState;
use super::turn_start::AcceptedPrompt;
use super::writer::TurnEnding;
use super::{Session, to_storage_error};
use crate::extensions::hooks::{self, PromptOrigin};
use crate::{Result, clock, generate_random_hex};

/// How long a provider has to end its turn when the session is being closed.
const CLOSE_CANCEL_TIMEOUT_MS: u64 = 500;
const STORAGE_RETRY_INTERVAL: Duration = Duration::from_secs(1);
const MAX_WAITING_AGENT_TURNS: usize = 16;

pub(super) struct Turn {
    pub id: String,
    /// The id on the provider's channel. The provider chooses it for a turn that the agent starts.
    pub channel_id: String,
    pub session: Arc<Session>,
    /// Cancelled by the user, and also once the turn has ended.
    pub cancelled: CancellationToken,
    /// Cancelled once `turn_ended` is stored.
    pub ended: CancellationToken,
    /// Set once the provider is running the turn.
    pub provider: SetOnce<Arc<ProviderSession>>,
    /// Ends the turn without waiting for the provider.
    pub abandoned: SetOnce<TurnEnding>,
    /// Set under the session's state lock, so that no event of the turn follows `turn_ended`.
    is_ending: AtomicBool,
    is_cancelled_by_user: AtomicBool,
    /// Set once a turn that the agent started is the session's running turn.
    admitted: SetOnce<()>,
}

/// The result of a provider's `prompt`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProviderTurnResult {
    stop_reason: StopReason,
    resume: Option<Value>,
    mode: Option<String>,
    checkpoint: Option<Value>,
    error: Option<TurnError>,
}

impl Turn {
    pub fn new(session: &Arc<Session>, id: String, channel_id: Option<String>) -> Arc<Self> {
        let ended = CancellationToken::new();
        Arc::new(Self {
            channel_id: channel_id.unwrap_or_else(|| id.clone()),
            id,
            session: session.clone(),
            cancelled: ended.child_token(),
            ended,
            provider: SetOnce::new(),
            abandoned: SetOnce::new(),
            is_ending: AtomicBool::new(false),
            is_cancelled_by_user: AtomicBool::new(false),
            admitted: SetOnce::new(),
        })
    }

    /// The parameter proves that the state lock is held.
    pub fn is_ending(&self, _: &SessionState) -> bool {
        self.is_ending.load(Ordering::Relaxed)
    }

    pub fn is_cancelled_by_user(&self) -> bool {
        self.is_cancelled_by_user.load(Ordering::Acquire)
    }

    pub fn cancel(&self) {
        self.is_cancelled_by_user.store(true, Ordering::Release);
        self.cancelled.cancel();
    }

    pub async fn cancel_with_timeout(&self) {
        self.cancel();
        if self.ended.run_until_cancelled(clock::sleep_excluding_suspend(CLOSE_CANCEL_TIMEOUT_MS)).await.is_some() {
            let _ = self.abandoned.set(StopReason::Cancelled.into());
            self.ended.cancelled().await;
        }
    }

    /// Runs a user's turn, which must be the session's running turn and stored in its record.
    pub async fn run_prompt(self: Arc<Self>, prompt: AcceptedPrompt) {
        let ending = self.prepare_and_send(prompt).await.unwrap_or_else(TurnEnding::from);
        self.end(ending).await;
    }

    async fn prepare_and_send(self: &Arc<Self>, prompt: AcceptedPrompt) -> Result<TurnEnding, TurnError> {
        let (session, AcceptedPrompt { blocks, is_event_stored }) = (&self.session, prompt);
        let preparation = async {
            drop(session.configure_lock.lock().await);
            session.prepare_prompt(&self.id, blocks, PromptOrigin::Turn).await
        };
        let Some(prepared) = self.cancelled.run_until_cancelled(preparation).await else {
            return Ok(StopReason::Cancelled.into());
        };
        let prepared = prepared.map_err(|error| super::create_turn_error(TurnErrorCode::HookFailed, error))?;
        let prompt_event = (!is_event_stored).then(|| prepared.create_prompt_event(&self.id, false));
        let events = prepared.create_events(&self.id, prompt_event);
        if !events.is_empty() {
            let stored = session.write(move |writer| events.iter().try_for_each(|event| writer.append(event)));
            stored.await.map_err(to_storage_error)?;
        }
        if !prepared.is_for_agent {
            return Ok(StopReason::EndTurn.into());
        }
        if let Some(error) = prepared.hooks.refusal {
            return Ok(TurnEnding { stop_reason: StopReason::Refusal, error: Some(error), checkpoint: None });
        }

        let Some(provider) = self.open_provider().await? else { return Ok(StopReason::Cancelled.into()) };
        let connection = provider.get_connection().map_err(|error| session.manager.to_turn_error(error))?;
        let scope = Scope { provider: provider.clone(), turn: Some(self.clone()) };
        let _registration = session.manager.scopes.register(&connection.instance, &self.channel_id, scope, None);
        let call = HandlerCall { agent: &connection.agent.id, params: self.create_prompt_params(&prepared.hooks) };
        let response = connection.instance.context.peer.request("agent/prompt", &call, &[]);
        let _ = self.provider.set(provider.clone());
        Ok(self.wait_for_provider(&provider, response).await)
    }

    /// Returns `None` if the turn is cancelled first.
    async fn open_provider(&self) -> Result<Option<Arc<ProviderSession>>, TurnError> {
        if self.cancelled.is_cancelled() {
            return Ok(None);
        }
        let provider = self.session.ensure_provider(&mut self.session.state.lock());
        match self.cancelled.run_until_cancelled(provider.wait_until_opened()).await {
            Some(Ok(())) => Ok(Some(provider)),
            result => {
                provider.close().await;
                result.transpose().map(|_| None)
            }
        }
    }

    async fn wait_for_provider(
        &self,
        provider: &ProviderSession,
        response: impl Future<Output = Result<Json>>,
    ) -> TurnEnding {
        let manager = &self.session.manager;
        let send_cancel = || provider.notify("agent/cancel", &CancelTurnParams { turn_id: self.channel_id.clone() });
        let cancel_timeout = async {
            self.cancelled.cancelled().await;
            send_cancel();
            clock::sleep_excluding_suspend(manager.limits.cancel_ms).await;
        };
        let ending = tokio::select! {
            biased;
            response = response => return self.store_provider_result(provider, response).await.unwrap_or_else(TurnEnding::from),
            ending = self.abandoned.wait() => ending.clone(),
            () = cancel_timeout => StopReason::Cancelled.into(),
            () = provider.closing.cancelled() => match provider.check_running() {
                Ok(()) => StopReason::Cancelled.into(),
                Err(error) => manager.to_turn_error(error).into(),
            },
        };
        // The provider is still working on the turn, so its program must exit before the next turn begins.
        self.stop_accepting_events();
        send_cancel();
        provider.close().await;
        ending
    }

    fn stop_accepting_events(&self) {
        let _state = self.session.state.lock();
        self.is_ending.store(true, Ordering::Relaxed);
    }

    async fn store_provider_result(
        &self,
        provider: &ProviderSession,
        response: Result<Json>,
    ) -> Result<TurnEnding, TurnError> {
        self.stop_accepting_events();
        let parse = |result: Json| {
            serde_json::from_str::<ProviderTurnResult>(result.check_value_count()?.text()).map_err(|error| {
                RpcError::new(ErrorCode::PluginError, format_args!("prompt must return {{stopReason}}: {error}"))
            })
        };
        let ProviderTurnResult { stop_reason, resume, mode, checkpoint, error } = match response {
            // A provider may react to a cancellation by throwing the signal's reason.
            Err(_) if self.cancelled.is_cancelled() => return Ok(StopReason::Cancelled.into()),
            response => response.and_then(parse).map_err(|error| self.session.manager.to_turn_error(error))?,
        };
        // This follows the turn's updates in the database's queue, so `abandoned` has any failure of theirs after it.
        let stored = self.session.write(move |writer| {
            writer.record.resume = resume.or(writer.record.resume.take());
            writer.record.mode = mode.or(writer.record.mode.take());
            Ok(())
        });
        stored.await.map_err(to_storage_error)?;
        if let Some(ending) = self.abandoned.get() {
            return Ok(ending.clone());
        }
        let error = error.map(|error| provider.redact(error));
        Ok(match stop_reason {
            StopReason::Error if self.cancelled.is_cancelled() => {
                TurnEnding { checkpoint, ..StopReason::Cancelled.into() }
            }
            StopReason::Error => {
                let error =
                    error.unwrap_or_else(|| TurnError::new(TurnErrorCode::AgentError, "the agent's turn failed"));
                TurnEnding { checkpoint, ..error.into() }
            }
            _ => TurnEnding { stop_reason, error, checkpoint },
        })
    }

    /// Stores the end of the session's running turn, and begins the next one.
    pub async fn end(&self, ending: TurnEnding) {
        let (session, manager) = (&self.session, &self.session.manager);
        self.stop_accepting_events();
        let request_ids = session.state.lock().remove_requests(|request| request.belongs_to_turn(self));
        loop {
            let (turn_id, request_ids, ending) = (self.id.clone(), request_ids.clone(), ending.clone());
            let stored = session.write_using_reserve(move |writer| {
                // Before any client sees the event, so that it can prompt as soon as it does.
                writer.on_commit(|session, state, _| session.release_turn(state));
                writer.end_turn(&turn_id, request_ids, ending)
            });
            // A failed write delays the end of the turn. If this daemon stops first, the next one ends it.
            let Err(error) = stored.await else { break };
            if session.deleted.is_cancelled() {
                return self.ended.cancel();
            }
            tracing::error!(session = session.id, "the end of a turn could not be stored: {error}");
            if manager.stopping.run_until_cancelled(tokio::time::sleep(STORAGE_RETRY_INTERVAL)).await.is_none() {
                return self.ended.cancel();
            }
        }
        self.ended.cancel();
        let cwd = session.get_context().cwd;
        let event =
            AfterTurnEvent { session_id: &session.id, turn_id: &self.id, cwd: &cwd, stop_reason: ending.stop_reason };
        hooks::notify_observers(&manager.plugins, Hook::AfterTurn, &event);
    }

    /// Registers a turn that the agent has started. The future resolves once it is the session's running turn, or has
    /// ended without becoming it.
    pub fn start_for_agent(provider: Arc<ProviderSession>, channel_id: String) -> Result<impl Future<Output = ()>> {
        let session = provider.session.clone();
        let turn = Self::new(&session, generate_random_hex::<8>(), Some(channel_id));
        let _ = turn.provider.set(provider.clone());
        let (result_sender, result) = oneshot::channel();
        let scope = Scope { provider: provider.clone(), turn: Some(turn.clone()) };

        let mut state = session.state.lock();
        if provider.closing.is_cancelled() || state.waiting_agent_turns.len() >= MAX_WAITING_AGENT_TURNS {
            return Err(RpcError::new(
                ErrorCode::Refused,
                "the session is closing, or too many of its turns are waiting",
            ));
        }
        let instance = &provider.get_connection()?.instance;
        let registration = session.manager.scopes.register(instance, &turn.channel_id, scope, Some(result_sender));
        state.waiting_agent_turns.push_back(turn.clone());
        session.begin_next_turn(&mut state);
        drop(state);

        let running_turn = turn.clone();
        tokio::spawn(async move {
            let response = async { result.await.map_err(|error| RpcError::new(ErrorCode::InternalError, error)) };
            let ending = running_turn.wait_for_provider(&provider, response).await;
            drop(registration);
            running_turn.end_for_agent(ending).await;
        });
        Ok(async move {
            turn.ended.run_until_cancelled(turn.admitted.wait()).await;
        })
    }

    /// Stores `turn_started` for a turn that the agent started, which has become the session's running turn.
    pub fn admit(&self) {
        let turn_id = self.id.clone();
        drop(self.session.write(move |writer| writer.begin_agent_turn(&turn_id)));
        let _ = self.admitted.set(());
    }

    async fn end_for_agent(&self, ending: TurnEnding) {
        let session = &self.session;
        {
            let mut state = session.state.lock();
            if let Some(index) = state.waiting_agent_turns.iter().position(|turn| turn.id == self.id) {
                // All of its events have become part of another turn, so it has no start and no end of its own.
                state.waiting_agent_turns.remove(index);
                self.is_ending.store(true, Ordering::Relaxed);
                session.withdraw_requests(&mut state, |request| request.belongs_to_turn(self));
                if let Some(error) = ending.error {
                    drop(session.append(SessionEventBody::notice("warning", error.message, None)));
                }
                return self.ended.cancel();
            }
        }
        self.end(ending).await;
    }
}
