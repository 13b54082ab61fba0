//! Runs plugins' hooks, in the order of the plugins' ids. A hook is inactive while its plugin lacks the grant.

mod before_prompt;
mod before_session;
mod before_tool;

use std::sync::Arc;

pub use before_prompt::{PromptHookState, PromptOrigin, may_modify_prompts, run_before_prompt};
pub use before_session::{check_environment, run_before_session};
pub use before_tool::{ToolDecision, has_tool_hooks, run_before_tool};
use plugd_protocol::client::PluginState;
use plugd_protocol::helper::{Hook, LogLevel};
use plugd_protocol::hooks::ToolHookEvent;
use plugd_protocol::permission::Permission;
use plugd_protocol::{ErrorCode, Json, RpcError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::SessionContext;
use crate::plugins::{Plugin, PluginRegistry};
use crate::{Result, spawn_eager};

/// Returns the `tool_call` updates in a batch, or nothing if no plugin observes them.
pub fn extract_observed_tool_calls(plugins: &PluginRegistry, updates: &Json) -> Vec<Value> {
    // Most batches contain only text, and are never parsed.
    let has_tool_call = memchr::memmem::find(updates.text().as_bytes(), br#""tool_call""#).is_some();
    if !has_tool_call || list_observers(plugins, Hook::ToolCall).is_empty() {
        return Vec::new();
    }
    let mut updates: Vec<Value> = updates.check_value_count().and_then(Json::parse).unwrap_or_default();
    updates.retain(|update| update["sessionUpdate"] == "tool_call");
    updates
}

pub fn notify_tool_call(plugins: &PluginRegistry, session: &SessionContext, turn_id: Option<&str>, tool_call: &Value) {
    notify_observers(plugins, Hook::ToolCall, &create_tool_event(session, turn_id, tool_call));
}

/// Sends `event` to the hooks that only observe, without waiting for them.
pub fn notify_observers(plugins: &PluginRegistry, hook: Hook, event: &impl Serialize) {
    let event = Arc::new(Json::from_value(event));
    for plugin in list_observers(plugins, hook) {
        let event = event.clone();
        spawn_eager(async move { plugin.notify(&format!("hook/{}", hook.as_str()), &event).await });
    }
}

fn list_observers(plugins: &PluginRegistry, hook: Hook) -> Vec<Arc<Plugin>> {
    let mut observers = plugins.list();
    observers.retain(|plugin| {
        is_granted(plugin, &Permission::HOOKS) && plugin.get_last_registrations().hooks.contains(&hook)
    });
    observers
}

fn create_tool_event<'a>(
    session: &'a SessionContext,
    turn_id: Option<&'a str>,
    tool_call: &'a Value,
) -> ToolHookEvent<'a> {
    ToolHookEvent { session_id: &session.id, turn_id, cwd: &session.cwd, tool_call }
}

fn is_granted(plugin: &Plugin, permission: &Permission) -> bool {
    plugin.get_grants().require(permission).is_ok()
}

/// Returns the plugins that `is_permitted` accepts and that have `hook`, once none of them is starting. A failed plugin
/// is included unless it is known to lack the hook, so that calling it fails and its absence is not silent.
async fn list_plugins(
    plugins: &PluginRegistry,
    hook: Hook,
    is_permitted: impl Fn(&Plugin) -> bool,
) -> Vec<Arc<Plugin>> {
    let candidates = plugins.wait_for_registrations(&is_permitted).await.into_iter();
    let has_hook = candidates.filter_map(|(plugin, registrations)| {
        let is_unavailable = plugin.get_state() == PluginState::Failed && {
            let last = plugin.get_last_registrations();
            last.hooks.contains(&hook) || *last == Default::default()
        };
        (is_permitted(&plugin) && (is_unavailable || registrations.hooks.contains(&hook))).then_some(plugin)
    });
    has_hook.collect()
}

/// The time that the plugin needs to start does not count towards `hookMs`.
async fn call_hook<T: DeserializeOwned>(
    plugin: &Arc<Plugin>,
    hook: Hook,
    event: &(impl Serialize + Sync),
) -> Result<T> {
    plugin.ensure_running().await?;
    let method = format!("hook/{}", hook.as_str());
    let call = plugin.call(&method, event);
    let response = plugin.with_timeout(hook.as_str(), "hookMs", plugin.get_limits().hook_ms, call).await?;
    serde_json::from_str(response.check_value_count()?.text()).map_err(|error| {
        RpcError::new(ErrorCode::PluginError, format_args!("{} returned an invalid value: {error}", hook.as_str()))
    })
}

/// Returns `message` without the plugin's secrets.
fn log_failure(plugin: &Plugin, hook: Hook, message: &str) -> String {
    plugin.log.write_rate_limited(LogLevel::Warn, &format!("the {} hook failed: {message}", hook.as_str()));
    plugin.log.redact(message)
}
