//! Plugins' tools, for clients and for agents.

use std::collections::HashMap;
use std::mem::DropGuard;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use plugd_protocol::client::ListedTool;
use plugd_protocol::content::{OfferedTool, ToolAnswer, ToolAnswerAction, ToolProgress, ToolQuestion, ToolResult};
use plugd_protocol::extensions::{CallMessage, CancelCallParams, ToolCallParams};
use plugd_protocol::helper::{Registrations, Tool};
use plugd_protocol::permission::Permission;
use plugd_protocol::{ErrorCode, Json, RpcError};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{CallContext, SessionContext};
use crate::grants::Permit;
use crate::plugins::{Instance, Plugin, PluginRegistry};
use crate::{Result, generate_random_hex};

const MAX_PROGRESS_CHARS: usize = 1000;

/// Receives a tool's progress and questions while its call is running.
pub trait ToolCaller: Send + Sync {
    /// Is the same for all calls of one session, or of one client's connection.
    fn get_id(&self) -> &str;

    fn report_progress(&self, report: ToolProgress);

    /// Dropping the future withdraws the question.
    fn ask(&self, question: ToolQuestion) -> BoxFuture<'_, Result<ToolAnswer>>;
}

/// The running calls that have a [`ToolCaller`], by call id.
#[derive(Default)]
pub struct ToolCalls(Mutex<HashMap<String, RunningCall>>);

#[derive(Clone)]
struct RunningCall {
    plugin: Arc<Plugin>,
    caller: Arc<dyn ToolCaller>,
    ended: CancellationToken,
}

/// A tool that agents may call.
pub struct CallableTool {
    pub plugin: Arc<Plugin>,
    name: String,
    offer_permit: Permit,
}

impl ToolCalls {
    /// Dropping the future aborts the tool's `signal`.
    pub async fn call(
        &self,
        plugin: &Arc<Plugin>,
        name: &str,
        input: Option<Json>,
        context: &CallContext,
        caller: Option<Arc<dyn ToolCaller>>,
    ) -> Result<Json> {
        let call_id = generate_random_hex::<8>();
        let caller_id = caller.as_deref().map(ToolCaller::get_id);
        let _registration = caller.clone().map(|caller| {
            let ended = CancellationToken::new();
            self.0.lock().insert(call_id.clone(), RunningCall { plugin: plugin.clone(), caller, ended: ended.clone() });
            (ended.drop_guard(), DropGuard::new(&call_id, |call_id| drop(self.0.lock().remove(call_id))))
        });
        let input = input.unwrap_or_else(|| Json::from_value(&json!({})));
        let (instance, response) =
            plugin.send("tool/call", &ToolCallParams { call_id: &call_id, caller_id, name, input, context }).await?;
        let cancellation = DropGuard::new(&instance.context.peer, |peer| {
            peer.notify("tool/cancel", &CancelCallParams { call_id: call_id.clone() })
        });
        let result = response.await;
        DropGuard::dismiss(cancellation);

        let result = result?;
        let parsed = serde_json::from_str::<ToolResult>(result.check_value_count()?.text()).map_err(|error| {
            let message = format!("the tool {name} must return a string or an MCP tool result: {error}");
            RpcError::new(ErrorCode::PluginError, message)
        })?;
        if parsed.is_error == Some(true) { redact_error_result(plugin, &result) } else { Ok(result) }
    }

    /// Revoking the plugin's `tools.offer` cancels the call.
    pub async fn call_offered(
        &self,
        CallableTool { plugin, name, offer_permit }: CallableTool,
        input: Option<Json>,
        session: &SessionContext,
        caller: Arc<dyn ToolCaller>,
    ) -> Result<Json> {
        let context = CallContext::from(session);
        tokio::select! {
            biased;
            () = plugin.wait_for_revocation(&offer_permit) => Err(RpcError::not_granted(plugin.id(), &Permission::TOOLS_OFFER, None)),
            result = self.call(&plugin, &name, input, &context, Some(caller)) => result,
        }
    }

    pub fn report_progress(
        &self,
        instance: &Instance,
        CallMessage { call_id, mut message }: CallMessage<ToolProgress>,
    ) {
        if let Some(RunningCall { plugin, caller, .. }) = self.get(instance, &call_id) {
            message.message = message.message.map(|text| format!("{:.MAX_PROGRESS_CHARS$}", plugin.log.redact(&text)));
            caller.report_progress(message);
        }
    }

    /// The action is `cancel` if the call has ended, or if its caller cannot ask the user.
    pub async fn ask(
        &self,
        instance: &Instance,
        CallMessage { call_id, message }: CallMessage<ToolQuestion>,
    ) -> Result<ToolAnswer> {
        let answer = match self.get(instance, &call_id) {
            Some(RunningCall { caller, ended, .. }) => ended.run_until_cancelled(caller.ask(message)).await,
            None => None,
        };
        answer.unwrap_or(Ok(ToolAnswer { action: ToolAnswerAction::Cancel, content: None }))
    }

    /// A plugin can name only its own calls.
    fn get(&self, instance: &Instance, call_id: &str) -> Option<RunningCall> {
        self.0.lock().get(call_id).filter(|call| Arc::ptr_eq(&call.plugin, &instance.plugin)).cloned()
    }
}

/// An error's text goes to a model, and may quote a token.
fn redact_error_result(plugin: &Plugin, result: &Json) -> Result<Json> {
    let mut result: Value = result.parse()?;
    for block in result.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(Value::String(text)) = block.get_mut("text") {
            *text = plugin.log.redact(text);
        }
    }
    Ok(Json::from_value(&result))
}

pub async fn list(plugins: &PluginRegistry) -> Vec<ListedTool> {
    list_tools_of(plugins, |_| true).await
}

/// Returns the tools that agents see. `_caller` is their provider's permit for `tools.call`.
pub async fn list_offered(plugins: &PluginRegistry, _caller: &Permit) -> Vec<OfferedTool> {
    list_tools_of(plugins, may_offer).await.into_iter().map(OfferedTool::from).collect()
}

async fn list_tools_of(plugins: &PluginRegistry, is_included: impl Fn(&Plugin) -> bool) -> Vec<ListedTool> {
    let mut listed = Vec::new();
    for (plugin, registrations) in plugins.wait_for_registrations(is_included).await {
        let offered = may_offer(&plugin);
        for Tool { name, title, description, input_schema, output_schema, annotations } in
            registrations.tools.iter().cloned()
        {
            let (plugin, offered_name) = (plugin.id().to_owned(), OfferedTool::format_name(plugin.id(), &name));
            listed.push(ListedTool {
                plugin,
                name,
                offered_name,
                title,
                description,
                input_schema,
                output_schema,
                annotations,
                offered,
            });
        }
    }
    listed
}

/// Finds a tool by the name that agents see.
pub async fn find_offered(plugins: &PluginRegistry, _caller: &Permit, offered_name: &str) -> Result<CallableTool> {
    let found = find_by_offered_name(plugins, offered_name, |registrations| {
        registrations.tools.iter().map(|tool| &tool.name).collect()
    });
    let (plugin, name) = found.await.ok_or_else(|| RpcError::not_found("offered tool", offered_name))?;
    let offer_permit = plugin.get_grants().require(&Permission::TOOLS_OFFER)?;
    Ok(CallableTool { plugin, name, offer_permit })
}

/// Returns the plugin and its own name for the tool, which is one of those that `list_names` returns.
pub(super) async fn find_by_offered_name(
    plugins: &PluginRegistry,
    offered_name: &str,
    list_names: fn(&Registrations) -> Vec<&String>,
) -> Option<(Arc<Plugin>, String)> {
    // A name begins with its plugin's id or a prefix of it, so only such plugins are waited for.
    let id_prefix = offered_name.split_once("__")?.0.replace('_', ".");
    let candidates = plugins.wait_for_registrations(|plugin| plugin.id().starts_with(&id_prefix)).await;
    candidates.into_iter().find_map(|(plugin, registrations)| {
        let mut names = list_names(&registrations).into_iter();
        let name = names.find(|name| OfferedTool::format_name(plugin.id(), name) == offered_name)?.clone();
        Some((plugin, name))
    })
}

fn may_offer(plugin: &Plugin) -> bool {
    plugin.get_grants().require(&Permission::TOOLS_OFFER).is_ok()
}
