//! The `agent/*` messages that a provider sends. Those for a session or a turn that has ended are ignored.

use plugd_protocol::client::{Notice, Question, SessionEventBody, UserAnswer};
use plugd_protocol::content::PermissionOptionKind;
use plugd_protocol::helper::LogLevel;
use plugd_protocol::json::{count_values, parse};
use plugd_protocol::permission::Permission;
use plugd_protocol::provider::{
    BeforeToolParams, BeforeToolResult, EventParams, PermissionParams, ProviderToolCallParams, RequestKey, ScopeParams,
    StateParams, TrustFilesParams, TurnEndParams, UserOutcome, UserResponse,
};
use plugd_protocol::{Json, RpcError};
use serde_json::{Value, json};

use super::requests::UserRequest;
use super::scopes::Scope;
use super::turn::Turn;
use super::{SessionManager, to_storage_error};
use crate::Result;
use crate::extensions::hooks::{self, ToolDecision};
use crate::plugins::Instance;

/// The prefix of the ids that a helper chooses, which therefore never equal an id that the host chose.
const AGENT_TURN_PREFIX: &str = "agent-";
const MAX_TOOL_DECISIONS: usize = 1024;
const MAX_ID_BYTES: usize = 256;

impl SessionManager {
    pub async fn handle_provider_request(&self, instance: &Instance, method: &str, params: &str) -> Result<Json> {
        let ScopeParams { turn_id, session_id } = parse(params)?;
        let id = turn_id.clone().or(session_id.clone()).unwrap_or_default();
        let scope = self.scopes.get(instance, &id).ok_or_else(|| RpcError::not_found("running turn or session", &id));
        let result = match method {
            "agent/permission" => json!(request_permission(scope.ok(), parse(params)?).await?),
            "agent/ask" => json!(ask(scope.ok(), parse(params)?, parse(params)?).await?),
            "agent/before_tool" => json!(run_before_tool(&scope?, parse(params)?).await),
            "agent/trust" => scope?.request_trust(parse::<TrustFilesParams>(params)?.files).await?.into(),
            "agent/turn_start" => self.start_agent_turn(instance, session_id.unwrap_or_default(), id).await?,
            "agent/tools" | "agent/tool_call" => {
                instance.context.get_grants().require(&Permission::TOOLS_CALL)?;
                if method == "agent/tools" {
                    return Ok(Json::from_value(&scope?.provider.list_tools().await?));
                }
                let ProviderToolCallParams { name, input } = parse(params)?;
                return scope?.call_tool(&name, input, None).await;
            }
            _ => return Err(RpcError::method_not_found(method)),
        };
        Ok(Json::from_value(&result))
    }

    /// An error ends the plugin's run. While this waits for the database, the helper's channel is not read.
    pub async fn handle_provider_notification(&self, instance: &Instance, method: &str, params: &str) -> Result<()> {
        if method == "agent/event" {
            self.store_updates(instance, parse(params)?).await;
            return Ok(());
        }
        let ScopeParams { turn_id, session_id } = parse(params)?;
        let id = turn_id.or(session_id).unwrap_or_default();
        let Some((scope, permit)) = self.scopes.reserve(instance, &id, params.len()).await else { return Ok(()) };
        // The values come from the plugin's own code, whose mistake must not end its other sessions.
        let log_mistake = |error: RpcError| {
            instance.plugin.log.write_rate_limited(LogLevel::Error, &format!("{method} was ignored: {error}"));
        };
        match method {
            "agent/withdraw" => scope.withdraw_request(parse::<RequestKey>(params)?.key),
            "agent/turn_end" => {
                if let Some(sender) = self.scopes.take_result_sender(instance, &id) {
                    let _ = sender.send(parse::<TurnEndParams>(params)?.result);
                }
            }
            "agent/state" => match count_values(params).and_then(|_| parse(params)) {
                Ok(StateParams { state }) => drop(scope.provider.store_state(state, |_| drop(permit))),
                Err(error) => log_mistake(error),
            },
            "agent/notice" => match count_values(params).and_then(|_| parse::<Notice>(params)) {
                Ok(mut notice) => {
                    notice.message = instance.plugin.log.redact(&notice.message);
                    let (session, state) = (scope.get_session(), scope.get_session().state.lock());
                    if scope.accepts_events(&state) {
                        drop(session.write(move |writer| {
                            drop(permit);
                            writer.append(&SessionEventBody::Notice { notice })
                        }));
                    }
                }
                Err(error) => log_mistake(error),
            },
            _ => return Err(RpcError::method_not_found(method)),
        }
        Ok(())
    }

    async fn store_updates(&self, instance: &Instance, EventParams { turn_id, session_id, updates }: EventParams) {
        let id = turn_id.or(session_id).unwrap_or_default();
        let Some((scope, permit)) = self.scopes.reserve(instance, &id, updates.text().len()).await else { return };
        let session = scope.get_session();
        for tool_call in hooks::extract_observed_tool_calls(&self.plugins, &updates) {
            hooks::notify_tool_call(&self.plugins, &session.get_context(), scope.get_turn_id().as_deref(), &tool_call);
        }
        let mut state = session.state.lock();
        if !scope.accepts_events(&state) {
            return;
        }
        state.record_activity();
        let turn = scope.turn.clone();
        session.append_updates(updates, move |stored| {
            drop(permit);
            match (stored, turn) {
                (Ok(()), _) => {}
                // The rest of the turn would be misleading without these updates, so it ends here.
                (Err(error), Some(turn)) => drop(turn.abandoned.set(to_storage_error(error).into())),
                (Err(error), None) => tracing::error!(session = id, "updates could not be stored: {error}"),
            }
        });
    }

    async fn start_agent_turn(&self, instance: &Instance, session_id: String, turn_id: String) -> Result<Value> {
        let scope =
            self.scopes.get(instance, &session_id).ok_or_else(|| RpcError::not_found("open session", &session_id))?;
        if !turn_id.starts_with(AGENT_TURN_PREFIX) || self.scopes.get(instance, &turn_id).is_some() {
            return Err(RpcError::invalid_params(format_args!(
                "turnId: expected a new id that begins with {AGENT_TURN_PREFIX}"
            )));
        }
        Turn::start_for_agent(scope.provider, turn_id)?.await;
        Ok(Value::Null)
    }
}

async fn request_permission(scope: Option<Scope>, params: PermissionParams) -> Result<UserResponse> {
    let PermissionParams { key, tool_call, options, mut emitted_fields } = params;
    if options.is_empty() {
        return Err(RpcError::invalid_params("options: a permission request needs at least one"));
    }
    let Some(scope) = scope else { return Ok(UserResponse::new(UserOutcome::Cancelled, None)) };
    let id = tool_call.get("toolCallId").and_then(Value::as_str).unwrap_or_default();
    let known_decision = scope.provider.tool_decisions.lock().remove(id);
    let decision = match known_decision {
        Some(decision) => decision,
        None if hooks::has_tool_hooks(&scope.get_session().manager.plugins) => {
            emitted_fields.extend(tool_call.clone());
            scope.run_tool_hooks(&emitted_fields.into()).await
        }
        None => ToolDecision::Default,
    };
    let find_option = |kind| options.iter().find(|option| option.kind == kind).map(|option| option.option_id.clone());
    let answer =
        match (decision, find_option(PermissionOptionKind::AllowOnce)) {
            (ToolDecision::Deny { reason, .. }, _) => find_option(PermissionOptionKind::RejectOnce)
                .map(|id| UserAnswer { option_id: Some(id), text: Some(reason), ..UserAnswer::default() }),
            (ToolDecision::Allow, Some(id)) => Some(UserAnswer { option_id: Some(id), ..UserAnswer::default() }),
            _ => {
                scope
                    .request_user_input(UserRequest::Permission { tool_call: tool_call.into(), options }, Some(key))
                    .await?
            }
        };
    Ok(UserResponse::new(UserOutcome::Selected, answer))
}

async fn ask(scope: Option<Scope>, RequestKey { key }: RequestKey, question: Question) -> Result<UserResponse> {
    let Some(scope) = scope else { return Ok(UserResponse::new(UserOutcome::Cancelled, None)) };
    let multiple = question.multiple;
    let mut answer = scope.request_user_input(UserRequest::Question { question, plugin: None }, Some(key)).await?;
    // A client that knows only single selection sends `optionId`.
    if let Some(answer) = answer.as_mut().filter(|answer| multiple && answer.option_id.is_some()) {
        answer.option_ids = Some(answer.option_id.take().into_iter().collect());
    }
    Ok(UserResponse::new(UserOutcome::Answered, answer))
}

async fn run_before_tool(scope: &Scope, BeforeToolParams { tool_call }: BeforeToolParams) -> BeforeToolResult {
    let decision = scope.run_tool_hooks(&tool_call).await;
    let response = match &decision {
        ToolDecision::Default => BeforeToolResult::Default,
        ToolDecision::Allow => BeforeToolResult::Allow,
        ToolDecision::Deny { reason, .. } => BeforeToolResult::Deny { reason: reason.clone() },
    };
    if let Some(id) = tool_call["toolCallId"].as_str().filter(|id| (1..=MAX_ID_BYTES).contains(&id.len())) {
        let mut decisions = scope.provider.tool_decisions.lock();
        // A forgotten decision only makes the hooks run again.
        if decisions.len() >= MAX_TOOL_DECISIONS {
            decisions.clear();
        }
        decisions.insert(id.to_owned(), decision);
    }
    response
}
