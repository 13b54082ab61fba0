//! The `before_tool` hook, which can deny or approve an agent's tool call.

use futures_util::future::join_all;
use plugd_protocol::client::PluginState;
use plugd_protocol::helper::Hook;
use plugd_protocol::hooks::ToolHookResponse;
use plugd_protocol::permission::Permission;
use serde_json::Value;

use super::{call_hook, create_tool_event, is_granted, list_plugins, log_failure};
use crate::extensions::SessionContext;
use crate::plugins::{Plugin, PluginRegistry};

pub enum ToolDecision {
    /// The agent's own rules decide whether to ask the user.
    Default,
    Allow,
    Deny {
        plugin: String,
        reason: String,
    },
}

/// Counts every enabled plugin with the grant, since one that is starting may yet register the hook.
pub fn has_tool_hooks(plugins: &PluginRegistry) -> bool {
    plugins.list().iter().any(|plugin| may_decide(plugin) && plugin.get_state() != PluginState::Disabled)
}

/// A denial takes precedence over an approval, and a failure is a denial.
pub async fn run_before_tool(
    plugins: &PluginRegistry,
    session: &SessionContext,
    turn_id: Option<&str>,
    tool_call: &Value,
) -> ToolDecision {
    let (plugins, event) =
        (list_plugins(plugins, Hook::BeforeTool, may_decide).await, create_tool_event(session, turn_id, tool_call));
    let results =
        join_all(plugins.iter().map(|plugin| call_hook::<ToolHookResponse>(plugin, Hook::BeforeTool, &event))).await;
    let mut decision = ToolDecision::Default;
    for (plugin, result) in plugins.iter().zip(results) {
        let reason = match result {
            Ok(ToolHookResponse { deny: Some(reason), .. }) => plugin.log.redact(&reason),
            Ok(ToolHookResponse { allow, .. }) => {
                // The grant may have been revoked during the call.
                if allow && may_decide(plugin) {
                    decision = ToolDecision::Allow;
                }
                continue;
            }
            Err(error) => {
                format!("the before_tool hook failed: {}", log_failure(plugin, Hook::BeforeTool, &error.message))
            }
        };
        return ToolDecision::Deny { plugin: plugin.id().to_owned(), reason };
    }
    decision
}

fn may_decide(plugin: &Plugin) -> bool {
    is_granted(plugin, &Permission::HOOKS_TOOLS)
}
