//! Slash commands.

use std::sync::Arc;

use plugd_protocol::client::{RunSlashParams, SlashResult};
use plugd_protocol::content::ContentBlock;
use plugd_protocol::extensions::SlashCallParams;
use plugd_protocol::helper::Registrations;
use plugd_protocol::{ErrorCode, RpcError};

use super::{CallContext, SessionContext};
use crate::Result;
use crate::plugins::{Plugin, PluginRegistry};

pub async fn run(
    plugins: &PluginRegistry,
    RunSlashParams { plugin, name, args, .. }: RunSlashParams,
    session: Option<SessionContext>,
) -> Result<SlashResult> {
    let plugin = match plugin {
        Some(id) => plugins.get(&id)?,
        None => find(plugins, &name).await.ok_or_else(|| RpcError::not_found("slash command", &name))?,
    };
    call(&plugin, &name, &args, session.as_ref().map_or_default(CallContext::from)).await
}

/// Runs a prompt such as `/name args`, and returns the plugin's id with the result. Any other prompt is for the agent.
pub async fn run_prompt(
    plugins: &PluginRegistry,
    session: &SessionContext,
    prompt: &[ContentBlock],
) -> Result<Option<(String, SlashResult)>> {
    let Some((name, args)) = parse_command(prompt) else { return Ok(None) };
    // A prompt that begins with a path does not wait for the plugins that are still starting.
    let is_path = name.is_empty() || name.contains('/');
    let plugin = if is_path { plugins.find_without_waiting(has_command(name)) } else { find(plugins, name).await };
    let Some(plugin) = plugin else { return Ok(None) };
    Ok(Some((plugin.id().to_owned(), call(&plugin, name, args.trim(), CallContext::from(session)).await?)))
}

/// Returns the name and the arguments of a prompt that has the form of a slash command.
pub fn parse_command(prompt: &[ContentBlock]) -> Option<(&str, &str)> {
    let ContentBlock::Text { text, .. } = prompt.first()? else { return None };
    let command = text.strip_prefix('/')?;
    Some(command.split_once(char::is_whitespace).unwrap_or((command, "")))
}

async fn find(plugins: &PluginRegistry, name: &str) -> Option<Arc<Plugin>> {
    plugins.find(has_command(name)).await
}

fn has_command(name: &str) -> impl Fn(&Registrations) -> bool {
    move |registrations| registrations.slash.iter().any(|command| command.name == name)
}

async fn call(plugin: &Arc<Plugin>, name: &str, args: &str, context: CallContext) -> Result<SlashResult> {
    let response = plugin.call("slash/run", &SlashCallParams { name, args, context }).await?;
    serde_json::from_str(response.check_value_count()?.text()).map_err(|error| {
        RpcError::new(ErrorCode::PluginError, format_args!("/{name} returned neither text nor a prompt: {error}"))
    })
}
