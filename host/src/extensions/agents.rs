//! The agents that providers registered.

use std::sync::Arc;

use plugd_protocol::client::{CallAgentParams, Empty, ListedAgent};
use plugd_protocol::helper::{RegisteredAgent, Registrations};
use plugd_protocol::provider::HandlerCall;
use plugd_protocol::{ErrorCode, Json, RpcError};
use serde_json::Value;

use crate::Result;
use crate::data_directory::canonicalize_directory;
use crate::plugins::{Plugin, PluginRegistry};

/// Only the host may call these, since it tracks the state of sessions.
const SESSION_HANDLERS: [&str; 10] =
    ["prompt", "open", "close", "configure", "cancel", "steer", "stopTask", "callback", "fork", "history"];

pub async fn list(plugins: &PluginRegistry) -> Vec<ListedAgent> {
    let mut providers = plugins.wait_for_registrations(|_| true).await;
    providers.sort_by_key(|(plugin, _)| !plugin.origin.is_official());
    let mut listed: Vec<ListedAgent> = Vec::new();
    for (plugin, registrations) in providers {
        for RegisteredAgent { id, name, icon, description, handlers, capabilities } in
            registrations.agents.iter().cloned()
        {
            let is_taken = listed.iter().any(|agent| agent.id == id);
            if !is_taken && (plugin.origin.is_official() || find_official_provider(plugins, &id).is_none()) {
                listed.push(ListedAgent {
                    id,
                    name,
                    icon,
                    description,
                    plugin: plugin.id().to_owned(),
                    handlers,
                    capabilities,
                });
            }
        }
    }
    listed
}

/// Returns the plugin that provides `agent`.
pub async fn find(plugins: &PluginRegistry, agent: &str) -> Result<Arc<Plugin>> {
    plugins.wait_for_registrations(|plugin| plugin.origin.is_official()).await;
    if let Some(official) = find_official_provider(plugins, agent) {
        return official.check_available().map(|()| official);
    }
    match plugins.find(|registrations| has_agent(registrations, agent)).await {
        Some(provider) => Ok(provider),
        None => Err(ListedAgent::unknown(agent, &list(plugins).await)),
    }
}

/// Returns `agent` as `plugin` last registered it.
pub fn get_registered(plugin: &Plugin, agent: &str) -> Option<RegisteredAgent> {
    plugin.get_last_registrations().agents.iter().find(|registered| registered.id == agent).cloned()
}

/// Implements `agent/call`.
pub async fn call(
    plugins: &PluginRegistry,
    CallAgentParams { agent, method, params }: CallAgentParams,
) -> Result<Json> {
    if SESSION_HANDLERS.contains(&method.as_str()) {
        let message = format!("the handler {method} belongs to a session; use the session/* methods");
        return Err(RpcError::new(ErrorCode::Refused, message));
    }
    if !method.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(RpcError::not_found("handler", &method));
    }
    let (plugin, mut params) = (find(plugins, &agent).await?, params.unwrap_or_else(|| Json::from_value(&Empty {})));
    if method == "conversations" {
        if !get_registered(&plugin, &agent).is_some_and(|agent| agent.capabilities.conversations) {
            return Err(create_unsupported_error(&agent, "conversations"));
        }
        params = canonicalize_cwd(params.parse()?)?;
    }
    call_handler(&plugin, &agent, &method, params).await
}

/// Sessions run in the canonical directory, so that is the one under which an agent stores their conversations.
fn canonicalize_cwd(mut params: serde_json::Map<String, Value>) -> Result<Json> {
    let Some(Value::String(cwd)) = params.get_mut("cwd") else {
        return Err(RpcError::invalid_params("params.cwd: expected the path of a directory"));
    };
    // A directory that has been moved still has conversations.
    if let Ok(canonical) = canonicalize_directory(cwd.as_ref()) {
        *cwd = canonical.to_string_lossy().into_owned();
    }
    Ok(Json::from_value(&params))
}

/// Calls a handler that needs no open session.
pub async fn call_handler(plugin: &Arc<Plugin>, agent: &str, handler: &str, params: Json) -> Result<Json> {
    let (what, method) = (format!("{handler} of the agent {agent}"), format!("agent/{handler}"));
    let call = HandlerCall { agent, params };
    plugin.with_timeout(&what, "agentCallMs", plugin.get_limits().agent_call_ms, plugin.call(&method, &call)).await
}

/// `capability` is a name from `capabilities` in `agents/list`.
pub fn create_unsupported_error(agent: &str, capability: &str) -> RpcError {
    RpcError::new(ErrorCode::Refused, format_args!("the agent {agent} does not support {capability}"))
}

/// An official plugin keeps its agents' ids even while it is disabled.
fn find_official_provider(plugins: &PluginRegistry, agent: &str) -> Option<Arc<Plugin>> {
    let mut officials = plugins.list().into_iter().filter(|plugin| plugin.origin.is_official());
    officials.find(|plugin| has_agent(&plugin.get_last_registrations(), agent))
}

fn has_agent(registrations: &Registrations, agent: &str) -> bool {
    registrations.agents.iter().any(|registered| registered.id == agent)
}
