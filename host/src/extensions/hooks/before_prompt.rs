//! The `before_prompt` hook, which can rewrite a prompt, add context to it, or block it.

use std::sync::Arc;

use plugd_protocol::agent::{TurnError, TurnErrorCode};
use plugd_protocol::client::PluginState;
use plugd_protocol::content::ContentBlock;
use plugd_protocol::helper::Hook;
use plugd_protocol::hooks::{PromptHookEvent, PromptHookResponse};
use plugd_protocol::permission::Permission;

use super::{call_hook, is_granted, list_plugins, log_failure};
use crate::Result;
use crate::extensions::SessionContext;
use crate::plugins::{Plugin, PluginRegistry};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PromptOrigin {
    /// It begins a turn.
    Turn,
    /// It is added to the running turn.
    Steer,
    /// It is being stored in the queue. Only the hooks that can modify it run.
    Queue,
}

/// A prompt on its way through the hooks.
pub struct PromptHookState {
    pub prompt: Vec<ContentBlock>,
    /// How many blocks at the end of `prompt` are added context.
    pub context_block_count: usize,
    pub changed_by: Vec<String>,
    /// The id of each plugin whose hook failed, and the error message.
    pub failures: Vec<(String, String)>,
    /// Why the prompt must not be sent.
    pub refusal: Option<TurnError>,
}

impl PromptHookState {
    pub fn new(prompt: Vec<ContentBlock>) -> Self {
        Self { prompt, context_block_count: 0, changed_by: Vec::new(), failures: Vec::new(), refusal: None }
    }

    fn refuse(&mut self, code: TurnErrorCode, message: String) {
        // The remaining hooks have not cleaned the prompt, so it must not be stored.
        self.prompt.clear();
        self.refusal = Some(TurnError::new(code, message));
    }
}

/// Whether a hook may remove something from a prompt. If so, the prompt must not be stored before the hooks have run.
pub fn may_modify_prompts(plugins: &PluginRegistry) -> bool {
    plugins.list().iter().any(|plugin| may_modify(plugin) && plugin.get_state() != PluginState::Disabled)
}

/// Each hook sees the prompt as the previous one left it. Context is appended after all of them, if `is_for_agent`.
pub async fn run_before_prompt(
    plugins: &PluginRegistry,
    session: &SessionContext,
    turn_id: &str,
    origin: PromptOrigin,
    is_for_agent: bool,
    state: &mut PromptHookState,
) {
    let may_only_observe = |plugin: &Plugin| {
        origin != PromptOrigin::Queue
            && is_granted(plugin, &Permission::HOOKS)
            && plugin.get_state() != PluginState::Failed
    };
    let mut context = Vec::new();
    for plugin in
        list_plugins(plugins, Hook::BeforePrompt, |plugin| may_modify(plugin) || may_only_observe(plugin)).await
    {
        let id = plugin.id().to_owned();
        let event = PromptHookEvent {
            session_id: &session.id,
            turn_id,
            cwd: &session.cwd,
            steered: origin == PromptOrigin::Steer,
            queued: origin == PromptOrigin::Queue,
            prompt: &state.prompt,
        };
        let result = match call_prompt_hook(&plugin, &event, is_for_agent).await {
            Ok(result) => result,
            Err(error) if may_modify(&plugin) && !plugin.get_last_registrations().prompt_hooks_continue_on_error => {
                let message = log_failure(&plugin, Hook::BeforePrompt, &error.message);
                let refusal =
                    format!("the prompt was not sent, because the before_prompt hook of {id} failed: {message}");
                state.failures.push((id, message));
                return state.refuse(TurnErrorCode::HookFailed, refusal);
            }
            Err(error) => PromptHookResponse { failure: Some(error.message), ..PromptHookResponse::default() },
        };
        if let Some(failure) = &result.failure {
            state.failures.push((id.clone(), log_failure(&plugin, Hook::BeforePrompt, failure)));
        }
        if result.changes_prompt() {
            state.changed_by.push(id);
        }
        if let Some(reason) = result.block {
            return state.refuse(TurnErrorCode::Blocked, plugin.log.redact(&reason));
        }
        if let Some(prompt) = result.prompt {
            state.prompt = prompt;
        }
        context.extend(result.context.into_iter().map(ContentBlock::text));
    }
    state.context_block_count = context.len();
    state.prompt.extend(context);
}

async fn call_prompt_hook(
    plugin: &Arc<Plugin>,
    event: &PromptHookEvent<'_>,
    is_for_agent: bool,
) -> Result<PromptHookResponse> {
    let instance = plugin.ensure_running().await?;
    let mut result: PromptHookResponse = call_hook(plugin, Hook::BeforePrompt, event).await?;
    result.prompt.take_if(|rewritten| rewritten == event.prompt);
    result.context.retain(|_| is_for_agent);
    if result.changes_prompt()
        && let Err(denial) = plugin.get_grants().require(&Permission::HOOKS_MODIFY)
    {
        instance.audit_denial(&denial).await;
        return Err(denial);
    }
    Ok(result)
}

fn may_modify(plugin: &Plugin) -> bool {
    is_granted(plugin, &Permission::HOOKS) && is_granted(plugin, &Permission::HOOKS_MODIFY)
}
