//! An agent's tool calls: the `before_tool` hooks, and calls of plugins' tools.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use plugd_protocol::client::{Question, SessionEventBody, UserAnswer};
use plugd_protocol::content::{
    ContentBlock, OfferedTool, ToolAnswer, ToolAnswerAction, ToolProgress, ToolQuestion, ToolResult,
};
use plugd_protocol::permission::Permission;
use plugd_protocol::{ErrorCode, Json, RpcError};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::provider_session::{ProviderConnection, ProviderSession};
use super::requests::UserRequest;
use super::scopes::Scope;
use crate::extensions::hooks::{self, ToolDecision};
use crate::extensions::tools::{self, ToolCaller};
use crate::{Result, generate_random_hex};

/// A call may store this many progress reports at once, and then one for each interval.
const PROGRESS_BURST: u64 = 16;
const PROGRESS_INTERVAL_MS: u64 = 250;

/// Receives all progress reports of a call, also those that the transcript omits.
pub(super) type ProgressListener = Box<dyn Fn(ToolProgress) + Send + Sync>;

impl ProviderSession {
    pub async fn list_tools(&self) -> Result<Vec<OfferedTool>> {
        let permit = self.get_connection()?.instance.context.get_grants().require(&Permission::TOOLS_CALL)?;
        Ok(tools::list_offered(&self.session.manager.plugins, &permit).await)
    }
}

impl Scope {
    /// Runs the `before_tool` hooks, and stores a notice if one denies the call.
    pub async fn run_tool_hooks(&self, tool_call: &Value) -> ToolDecision {
        let session = self.get_session();
        let turn_id = self.get_turn_id();
        let decision =
            hooks::run_before_tool(&session.manager.plugins, &session.get_context(), turn_id.as_deref(), tool_call)
                .await;
        if let ToolDecision::Deny { plugin, reason } = &decision {
            let data = json!({"plugin": plugin, "toolCallId": tool_call["toolCallId"]});
            let message = format!("{plugin} denied a tool call: {reason}");
            // The call is denied even if the notice cannot be stored.
            let _ = session.append(SessionEventBody::notice("tool_denied", message, Some(data))).await;
        }
        decision
    }

    /// Calls an offered tool for as long as the agent is working and its provider holds `tools.call`.
    pub async fn call_tool(&self, name: &str, input: Option<Json>, listener: Option<ProgressListener>) -> Result<Json> {
        let (session, ProviderConnection { instance, agent }) = (self.get_session(), self.provider.get_connection()?);
        let permit = instance.context.get_grants().require(&Permission::TOOLS_CALL)?;
        let interrupted = self.wait_for_interruption()?;
        let (manager, call_id) = (&session.manager, generate_random_hex::<8>());
        let call = async {
            let tool = tools::find_offered(&manager.plugins, &permit, name).await?;
            if !agent.capabilities.before_tool
                && hooks::has_tool_hooks(&manager.plugins)
                && let Some(denial) = self.check_plugin_tool(&call_id, name, input.as_ref()).await?
            {
                return Ok(denial);
            }
            let caller = Arc::new(SessionToolCaller {
                // A background task's call outlives the turn, and so does its question.
                scope: Scope { provider: self.provider.clone(), turn: None },
                plugin: tool.plugin.id().to_owned(),
                tool: name.to_owned(),
                call_id,
                listener,
                started: Instant::now(),
                stored_report_count: AtomicU64::new(0),
            });
            manager.tool_calls.call_offered(tool, input, &session.get_context(), caller).await
        };
        tokio::select! {
            result = call => result,
            () = interrupted => Err(RpcError::new(ErrorCode::Cancelled, "the turn has ended")),
            () = instance.context.wait_for_revocation(&permit) => {
                Err(RpcError::new(ErrorCode::Cancelled, "the grant for tools.call was revoked"))
            }
        }
    }

    /// Fails if the agent has no running work. Otherwise the future resolves when a call that begins now must stop.
    fn wait_for_interruption(&self) -> Result<impl Future<Output = ()>> {
        let state = self.get_session().state.lock();
        let turn = self.turn.clone().or_else(|| state.turn.clone().filter(|turn| turn.provider.initialized()));
        if turn.is_none() && state.tasks.is_empty() {
            return Err(RpcError::new(
                ErrorCode::Refused,
                "tools can be called only during a turn or a background task",
            ));
        }
        let turn_interrupted = async move {
            if let Some(turn) = turn {
                turn.cancelled.cancelled().await;
                // The caller may be a background task, which continues after the turn.
                if self.turn.is_some() || turn.is_cancelled_by_user() || turn.session.state.lock().tasks.is_empty() {
                    return;
                }
            }
            std::future::pending().await
        };
        Ok(self.provider.closing.run_until_cancelled(turn_interrupted).map(drop))
    }

    /// Returns the tool result for a call that a hook denies.
    async fn check_plugin_tool(&self, call_id: &str, name: &str, input: Option<&Json>) -> Result<Option<Json>> {
        let input: Value = input.map_or_else(|| Ok(json!({})), |input| input.check_value_count()?.parse())?;
        let tool_call = json!({
            "toolCallId": call_id, "title": name, "name": name, "kind": "other", "rawInput": input, "_meta": {"tool": name},
        });
        let ToolDecision::Deny { reason, .. } = self.run_tool_hooks(&tool_call).await else { return Ok(None) };
        let content = vec![ContentBlock::text(format!("The tool call was denied: {reason}"))];
        Ok(Some(Json::from_value(&ToolResult { content, structured_content: None, is_error: Some(true) })))
    }
}

/// Shows a tool's progress and questions in the transcript.
struct SessionToolCaller {
    scope: Scope,
    plugin: String,
    tool: String,
    call_id: String,
    listener: Option<ProgressListener>,
    started: Instant,
    stored_report_count: AtomicU64,
}

impl ToolCaller for SessionToolCaller {
    fn get_id(&self) -> &str {
        &self.scope.get_session().id
    }

    fn report_progress(&self, report: ToolProgress) {
        if let Some(listener) = &self.listener {
            listener(report.clone());
        }
        let allowed_count = PROGRESS_BURST + self.started.elapsed().as_millis() as u64 / PROGRESS_INTERVAL_MS;
        if self.stored_report_count.load(Ordering::Relaxed) < allowed_count {
            self.stored_report_count.fetch_add(1, Ordering::Relaxed);
            let event =
                SessionEventBody::ToolProgress { tool: self.tool.clone(), call_id: self.call_id.clone(), report };
            drop(self.scope.get_session().append(event));
        }
    }

    fn ask(&self, ToolQuestion { message, requested_schema }: ToolQuestion) -> BoxFuture<'_, Result<ToolAnswer>> {
        let question = Question { text: message, schema: Some(requested_schema), ..Question::default() };
        let request = UserRequest::Question { question, plugin: Some(self.plugin.clone()) };
        Box::pin(async move {
            Ok(match self.scope.request_user_input(request, None).await? {
                Some(UserAnswer { declined: true, .. }) => {
                    ToolAnswer { action: ToolAnswerAction::Decline, content: None }
                }
                Some(UserAnswer { values, .. }) => ToolAnswer { action: ToolAnswerAction::Accept, content: values },
                None => ToolAnswer { action: ToolAnswerAction::Cancel, content: None },
            })
        })
    }
}
