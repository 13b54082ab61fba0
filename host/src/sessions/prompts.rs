//! What happens to a prompt: it starts a turn, waits in the queue, or steers the running turn.

use std::sync::Arc;

use plugd_protocol::agent::{TurnError, TurnErrorCode};
use plugd_protocol::client::{
    self, IfBusy, PromptParams, PromptStatus, SessionEventBody, TurnStarted, WithdrawnPrompt,
};
use plugd_protocol::content::ContentBlock;
use plugd_protocol::{ErrorCode, RpcError};
use serde_json::json;

use super::Session;
use super::session::SessionState;
use super::turn::Turn;
use super::turn_start::AcceptedPrompt;
use crate::db::sessions::queue::{self, StoredPrompt};
use crate::extensions::hooks::{self, PromptHookState, PromptOrigin};
use crate::extensions::slash;
use crate::{Result, clock, generate_random_hex};

const MAX_QUEUED_PROMPTS: usize = 100;
const MAX_PREVIEW_CHARS: usize = 1000;

pub(super) struct QueuedPrompt {
    stored: StoredPrompt,
    /// The prompt as the client sent it, if hooks changed the stored copy. Hooks must not see their own output.
    original: Option<Vec<ContentBlock>>,
}

/// A prompt after its slash command and the `before_prompt` hooks.
pub(super) struct PreparedPrompt {
    pub hooks: PromptHookState,
    /// `false` if a slash command has handled the whole prompt.
    pub is_for_agent: bool,
    slash_response: Option<String>,
}

impl QueuedPrompt {
    pub fn describe(&self) -> client::QueuedPrompt {
        let StoredPrompt { turn_id, time, prompt } = &self.stored;
        let texts = prompt.iter().filter_map(|block| match block {
            ContentBlock::Text { text, .. } => Some(text),
            _ => None,
        });
        let text = texts.flat_map(|text| "\n".chars().chain(text.chars())).skip(1).take(MAX_PREVIEW_CHARS).collect();
        client::QueuedPrompt { turn_id: turn_id.clone(), time: *time, text }
    }

    fn into_prompt(self) -> Vec<ContentBlock> {
        self.original.unwrap_or(self.stored.prompt)
    }
}

impl PreparedPrompt {
    pub fn create_prompt_event(&self, turn_id: &str, steered: bool) -> SessionEventBody {
        let (prompt, changed_by) = (self.hooks.prompt.clone(), self.hooks.changed_by.clone());
        SessionEventBody::Prompt { turn_id: turn_id.to_owned(), prompt, changed_by, steered }
    }

    /// Returns `prompt_event`, followed by the hooks' failures and the slash command's response.
    pub fn create_events(&self, turn_id: &str, prompt_event: Option<SessionEventBody>) -> Vec<SessionEventBody> {
        let PromptHookState { failures, refusal, .. } = &self.hooks;
        let mut events = Vec::from_iter(prompt_event);
        for (plugin, message) in failures.iter().cloned() {
            events.push(SessionEventBody::HookFailed { turn_id: turn_id.to_owned(), plugin, message });
        }
        if let Some(text) = self.slash_response.as_ref().filter(|_| !self.is_for_agent || refusal.is_none()) {
            let update = json!({"sessionUpdate": "agent_message_chunk", "content": ContentBlock::text(text)});
            events.push(SessionEventBody::Update { update });
        }
        events
    }
}

impl Session {
    /// Returns once the prompt is stored.
    pub async fn prompt(self: &Arc<Self>, PromptParams { prompt, if_busy, .. }: PromptParams) -> Result<TurnStarted> {
        if prompt.is_empty() {
            return Err(RpcError::invalid_params("prompt: it needs at least one content block"));
        }
        let if_busy = if_busy.unwrap_or_default();
        let _order = if if_busy == IfBusy::Fail { None } else { Some(self.prompt_order_lock.lock().await) };
        let (running_turn, new_turn) = {
            let mut state = self.state.lock();
            let running_turn = state.turn.clone();
            // A prompt that asks to be queued does not pass those in a paused queue.
            let can_start = running_turn.is_none() && (if_busy != IfBusy::Queue || state.queue.is_empty());
            (running_turn, can_start.then(|| self.claim_turn(&mut state)))
        };
        if let Some(turn) = new_turn {
            return Self::start_turn(turn, prompt).await;
        }
        if if_busy == IfBusy::Fail {
            return Err(self.create_busy_error());
        }
        if let Some(turn) = running_turn.filter(|_| if_busy == IfBusy::Steer)
            && self.steer(&turn, prompt.clone()).await?
        {
            return Ok(TurnStarted { turn_id: turn.id.clone(), status: PromptStatus::Steered });
        }
        self.enqueue(prompt).await
    }

    fn claim_turn(self: &Arc<Self>, state: &mut SessionState) -> Arc<Turn> {
        let turn = state.turn.insert(Turn::new(self, generate_random_hex::<8>(), None)).clone();
        self.mark_open(state);
        self.resume_queue(state);
        turn
    }

    async fn start_turn(turn: Arc<Turn>, prompt: Vec<ContentBlock>) -> Result<TurnStarted> {
        let (turn_id, stored) = (turn.id.clone(), turn.store_start(prompt));
        // In a task, so that the turn ends even if the caller drops this future.
        let (sender, acknowledged) = tokio::sync::oneshot::channel();
        tokio::spawn(async move {
            match stored.await {
                Ok(prompt) => {
                    let _ = sender.send(Ok(()));
                    turn.run_prompt(prompt).await;
                }
                Err(error) => {
                    turn.session.release_turn(&mut turn.session.state.lock());
                    turn.ended.cancel();
                    let _ = sender.send(Err(error));
                }
            }
        });
        acknowledged.await.map_err(|error| RpcError::new(ErrorCode::InternalError, error))??;
        Ok(TurnStarted { turn_id, status: PromptStatus::Started })
    }

    /// Runs the prompt's slash command, if it is one, and then the hooks.
    pub(super) async fn prepare_prompt(
        &self,
        turn_id: &str,
        mut prompt: Vec<ContentBlock>,
        origin: PromptOrigin,
    ) -> Result<PreparedPrompt> {
        let (plugins, context) = (&self.manager.plugins, self.get_context());
        let (mut changed_by, mut slash_response, mut is_for_agent) = (Vec::new(), None, true);
        if let Some((plugin, result)) = slash::run_prompt(plugins, &context, &prompt).await? {
            (slash_response, is_for_agent) = (result.text, result.prompt.is_some());
            if let Some(expansion) = result.prompt {
                // The blocks after the command, such as an image, stay.
                prompt.splice(..1, expansion);
                changed_by.push(plugin);
            }
        }
        // The hooks also see a command that needs no agent, since its text goes into the transcript and the title.
        let mut hooks = PromptHookState { changed_by, ..PromptHookState::new(prompt) };
        hooks::run_before_prompt(plugins, &context, turn_id, origin, is_for_agent, &mut hooks).await;
        Ok(PreparedPrompt { hooks, is_for_agent, slash_response })
    }

    /// Returns `false` if the turn ended or was cancelled before the agent accepted the prompt.
    async fn steer(self: &Arc<Self>, turn: &Turn, prompt: Vec<ContentBlock>) -> Result<bool> {
        self.require_capability("steer", |capabilities| capabilities.steer)?;
        let Some(provider) = turn.cancelled.run_until_cancelled(turn.provider.wait()).await else { return Ok(false) };
        let prepared = self.prepare_prompt(&turn.id, prompt, PromptOrigin::Steer).await?;
        if let Some(refusal) = prepared.hooks.refusal.as_ref().filter(|_| prepared.is_for_agent) {
            return Err(RpcError::new(ErrorCode::Refused, &refusal.message));
        }
        let stored = {
            let state = self.state.lock();
            if turn.is_ending(&state) || turn.cancelled.is_cancelled() {
                return Ok(false);
            }
            let events = prepared.create_events(&turn.id, Some(prepared.create_prompt_event(&turn.id, true)));
            self.write(move |writer| events.iter().try_for_each(|event| writer.append(event)))
        };
        stored.await?;
        if !prepared.is_for_agent {
            return Ok(true);
        }
        // The transcript already shows the prompt, so it must also show if the agent did not get it.
        let response = provider.call("steer", &turn.create_prompt_params(&prepared.hooks)).await;
        let notice = match &response {
            Ok(result) if result.text() != "false" => return Ok(true),
            Ok(_) => SessionEventBody::notice("steer_queued", "The turn ended first, so the prompt was queued.", None),
            Err(error) => {
                SessionEventBody::notice("warning", format!("The agent did not get the prompt: {error}"), None)
            }
        };
        self.append(notice).await?;
        response.map(|_| false)
    }

    async fn enqueue(self: &Arc<Self>, prompt: Vec<ContentBlock>) -> Result<TurnStarted> {
        if self.state.lock().queue.len() >= MAX_QUEUED_PROMPTS {
            let message = format!("the session {} already has {MAX_QUEUED_PROMPTS} queued prompts", self.id);
            return Err(RpcError::new(ErrorCode::LimitExceeded, message));
        }
        let turn_id = generate_random_hex::<8>();
        // The stored copy must not contain what a hook would remove.
        let mut cleaned = PromptHookState::new(prompt.clone());
        let (plugins, context) = (&self.manager.plugins, self.get_context());
        hooks::run_before_prompt(plugins, &context, &turn_id, PromptOrigin::Queue, false, &mut cleaned).await;
        let original = (cleaned.prompt != prompt).then_some(prompt);
        let stored = StoredPrompt { turn_id: turn_id.clone(), time: clock::get_unix_time_ms(), prompt: cleaned.prompt };

        let written = {
            let mut state = self.state.lock();
            self.mark_open(&mut state);
            self.resume_queue(&mut state);
            let has_unstored_setup = state.has_unstored_setup();
            self.write(move |writer| {
                queue::insert(writer.connection, writer.session_id, &stored)?;
                writer.record.was_prompted = Some(true);
                writer.record.is_queue_paused = has_unstored_setup;
                writer.append(&SessionEventBody::Queued { turn_id: stored.turn_id.clone() })?;
                writer.on_commit(|session, state, _| {
                    state.queue.push_back(QueuedPrompt { stored, original });
                    session.begin_next_turn(state);
                });
                Ok(())
            })
        };
        written.await?;
        Ok(TurnStarted { turn_id, status: PromptStatus::Queued })
    }

    pub async fn withdraw_prompt(self: &Arc<Self>, turn_id: String) -> Result<WithdrawnPrompt> {
        let (index, queued) = {
            let mut state = self.state.lock();
            let index = state.queue.iter().position(|queued| queued.stored.turn_id == turn_id);
            let removed = index.and_then(|index| Some((index, state.queue.remove(index)?)));
            removed.ok_or_else(|| RpcError::not_found("queued prompt", &turn_id))?
        };
        let stored = self.write(move |writer| {
            queue::delete(writer.connection, writer.session_id, &turn_id)?;
            writer.append(&SessionEventBody::Withdrawn { turn_id })
        });
        if let Err(error) = stored.await {
            let mut state = self.state.lock();
            let index = index.min(state.queue.len());
            state.queue.insert(index, queued);
            self.begin_next_turn(&mut state);
            return Err(error);
        }
        self.publish_update();
        Ok(WithdrawnPrompt { prompt: queued.into_prompt() })
    }

    pub(super) fn restore_queued_prompt(&self, stored: StoredPrompt) {
        self.state.lock().queue.push_back(QueuedPrompt { stored, original: None });
    }

    pub(super) fn pause_queue(self: &Arc<Self>, state: &mut SessionState) {
        state.is_queue_paused = true;
        self.store_queue_pause(state, true);
    }

    pub(super) fn resume_queue(self: &Arc<Self>, state: &mut SessionState) {
        if std::mem::take(&mut state.is_queue_paused) {
            self.store_queue_pause(state, state.has_unstored_setup());
            self.begin_next_turn(state);
        }
    }

    fn store_queue_pause(self: &Arc<Self>, state: &SessionState, is_paused: bool) {
        if !state.queue.is_empty() {
            drop(self.write(move |writer| {
                writer.record.is_queue_paused = is_paused;
                Ok(())
            }));
        }
    }

    /// Clears the running turn, and begins the next one.
    pub(super) fn release_turn(self: &Arc<Self>, state: &mut SessionState) {
        state.turn = None;
        self.schedule_indexing();
        state.record_activity();
        if let Some(provider) = &state.provider {
            provider.tool_decisions.lock().clear();
        }
        self.begin_next_turn(state);
    }

    /// Does nothing while a turn is running.
    pub(super) fn begin_next_turn(self: &Arc<Self>, state: &mut SessionState) {
        if state.turn.is_some() || self.manager.stopping.is_cancelled() {
            return;
        }
        if let Some(turn) = state.waiting_agent_turns.pop_front() {
            return state.turn.insert(turn).admit();
        }
        if !state.is_queue_paused
            && let Some(queued) = state.queue.pop_front()
        {
            let turn = state.turn.insert(Turn::new(self, queued.stored.turn_id.clone(), None)).clone();
            self.mark_open(state);
            self.manager.runtime.spawn(turn.run_queued_prompt(queued));
        }
    }
}

impl Turn {
    async fn run_queued_prompt(self: Arc<Self>, queued: QueuedPrompt) {
        let (session, turn_id, stored_prompt) = (&self.session, self.id.clone(), queued.stored.prompt.clone());
        let stored = session.write(move |writer| {
            queue::delete(writer.connection, writer.session_id, &turn_id)?;
            writer.begin_turn(&turn_id, Some(stored_prompt))
        });
        if let Err(error) = stored.await {
            // The prompt is still in the table, and runs once the queue is resumed.
            tracing::error!(session = session.id, "a queued prompt could not begin: {}", error);
            let mut state = session.state.lock();
            state.queue.push_front(queued);
            state.is_queue_paused = true;
            session.release_turn(&mut state);
            return self.ended.cancel();
        }
        let prompt = queued.into_prompt();
        if prompt.is_empty() {
            let message = "a hook blocked the prompt when it was queued, and the daemon has restarted since";
            return self.end(TurnError::new(TurnErrorCode::Blocked, message).into()).await;
        }
        self.run_prompt(AcceptedPrompt { blocks: prompt, is_event_stored: false }).await;
    }
}
