//! Views and tool renderers. A tree from a plugin is checked before any client sees it.

mod check;
mod link;
mod markdown;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use check::check_tree;
pub use markdown::parse_markdown;
use plugd_protocol::client::{HostEvent, RenderToolParams, Rendered, UiEventParams};
use plugd_protocol::extensions::ViewUpdateParams;
use plugd_protocol::json;
use plugd_protocol::permission::Permission;
use serde::Serialize;

use super::tools::find_by_offered_name;
use crate::capabilities::PluginContext;
use crate::events::EventBus;
use crate::helper::HostResponse;
use crate::plugins::{Plugin, PluginRegistry};
use crate::{Result, run_blocking};

pub async fn render_view(plugins: &PluginRegistry, params: UiEventParams) -> Result<Rendered> {
    render(&plugins.get(&params.plugin)?, "ui/event", &params).await
}

/// Prefers the renderer of the tool's own plugin. Another plugin's renderer needs the `hooks` grant.
pub async fn render_tool_call(plugins: &PluginRegistry, mut params: RenderToolParams) -> Result<Rendered> {
    let own_renderer =
        find_by_offered_name(plugins, &params.tool, |registrations| registrations.renderers.iter().collect());
    if let Some((owner, name)) = own_renderer.await {
        params.tool = name;
        return render(&owner, "ui/tool_render", &params).await;
    }
    let observers =
        plugins.wait_for_registrations(|plugin| plugin.get_grants().require(&Permission::HOOKS).is_ok()).await;
    match observers.iter().find(|(_, registrations)| registrations.renderers.contains(&params.tool)) {
        Some((plugin, _)) => render(plugin, "ui/tool_render", &params).await,
        None => Ok(Rendered { tree: None }),
    }
}

async fn render(plugin: &Arc<Plugin>, method: &str, params: &impl Serialize) -> Result<Rendered> {
    let (_, response) = plugin.send(method, params).await?;
    let tree = plugin.with_timeout("rendering", "hookMs", plugin.get_limits().hook_ms, response).await?;
    Ok(Rendered { tree: Some(run_blocking(move || check_tree(&tree)).await?) })
}

pub async fn push_update(events: &EventBus, context: &PluginContext, params: String) -> Result<HostResponse> {
    let ViewUpdateParams { view, tree } = json::parse(&params)?;
    let tree = context.run_serialized(async || run_blocking(move || check_tree(&tree)).await).await?;
    events.publish(&HostEvent::View { plugin: context.identity.id.clone(), view, tree });
    Ok(HostResponse::default())
}
