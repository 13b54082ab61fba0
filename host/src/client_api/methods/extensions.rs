//! The methods for what plugins contribute: commands, tools, slash commands, views and agents.

use std::sync::Arc;

use plugd_protocol::client::{self, CallToolParams, Empty, Method, methods};
use plugd_protocol::helper::{Registrations, SlashCommand, View};
use plugd_protocol::{ErrorCode, Json, RpcError};

use super::table::MethodTable;
use crate::client_api::callbacks::ClientToolCaller;
use crate::client_api::connection::Connection;
use crate::events::EventBus;
use crate::extensions::tools::{ToolCaller, ToolCalls};
use crate::extensions::{CallContext, agents, slash, tools, ui};
use crate::plugins::PluginRegistry;
use crate::sessions::SessionManager;
use crate::{Result, run_blocking};

pub fn register(
    table: &mut MethodTable,
    plugins: &Arc<PluginRegistry>,
    sessions: &Arc<SessionManager>,
    events: &Arc<EventBus>,
) {
    table.add(methods::CommandsList, plugins, async |plugins, _| {
        let describe = |plugin, name| client::ListedCommand { plugin, name };
        Ok(client::CommandList { commands: list_registered(&plugins, |all| &all.commands, describe).await })
    });
    table.add(methods::CommandRun, plugins, async |plugins, params| {
        plugins.get(&params.plugin)?.call(methods::CommandRun::NAME, &params).await
    });

    table.add(methods::ToolsList, plugins, async |plugins, _| {
        Ok(client::ToolList { tools: tools::list(&plugins).await })
    });
    let services = Arc::new((plugins.clone(), sessions.clone()));
    table.add_with_caller(methods::ToolCall, &services, async |services, caller, params| {
        let (plugins, sessions) = &*services;
        call_tool(plugins, &sessions.tool_calls, &caller.connection, params).await
    });
    table.add_with_caller(methods::ToolAnswer, plugins, async |_, caller, params| {
        caller.connection.answer_tool_question(params).map(|()| Empty {})
    });
    table.add_with_caller(methods::ToolCancel, plugins, async |_, caller, params| {
        if let Some(cancelled) = caller.connection.tool_calls.lock().get(&params.call_id) {
            cancelled.cancel();
        }
        Ok(Empty {})
    });

    table.add(methods::SlashList, plugins, async |plugins, _| {
        let describe =
            |plugin, SlashCommand { name, description }| client::ListedSlashCommand { plugin, name, description };
        Ok(client::SlashCommandList { commands: list_registered(&plugins, |all| &all.slash, describe).await })
    });
    table.add(methods::SlashRun, &services, async |services, params| {
        let (plugins, sessions) = &*services;
        let session = params.session_id.as_deref().map(|id| sessions.get(id)).transpose()?;
        slash::run(plugins, params, session.map(|session| session.open_context())).await
    });

    table.add(methods::ViewsList, plugins, async |plugins, _| {
        let describe = |plugin, View { id, title }| client::ListedView { plugin, id, title };
        Ok(client::ViewList { views: list_registered(&plugins, |all| &all.views, describe).await })
    });
    table.add(methods::UiEvent, plugins, async |plugins, params| ui::render_view(&plugins, params).await);
    table.add(methods::UiToolRender, plugins, async |plugins, params| ui::render_tool_call(&plugins, params).await);
    table.add(methods::UiMarkdown, plugins, async |_, params| {
        let render = move || Ok(params.texts.iter().map(|text| ui::parse_markdown(text)).collect());
        Ok(client::RenderedMarkdown { trees: run_blocking(render).await? })
    });

    table.add(methods::AgentsList, plugins, async |plugins, _| {
        Ok(client::AgentList { agents: agents::list(&plugins).await })
    });
    table.add(methods::AgentCall, &Arc::new((plugins.clone(), events.clone())), async |services, params| {
        let (plugins, events) = &*services;
        let changes_accounts = matches!(params.method.as_str(), "addAccount" | "removeAccount");
        let agent = params.agent.clone();
        let result = agents::call(plugins, params).await?;
        if changes_accounts {
            events.publish(&client::HostEvent::Accounts { agent });
        }
        Ok(result)
    });
}

/// Returns one kind of registration from every plugin. `describe` receives the plugin's id and the item.
async fn list_registered<Item: Clone, Listed>(
    plugins: &PluginRegistry,
    select: fn(&Registrations) -> &Vec<Item>,
    describe: fn(String, Item) -> Listed,
) -> Vec<Listed> {
    let mut listed = Vec::new();
    for (plugin, registrations) in plugins.wait_for_registrations(|_| true).await {
        listed.extend(select(&registrations).iter().map(|item| describe(plugin.id().to_owned(), item.clone())));
    }
    listed
}

/// The call is cancelled by `tool/cancel` on the same connection, and when that connection closes.
async fn call_tool(
    plugins: &PluginRegistry,
    tool_calls: &ToolCalls,
    connection: &Arc<Connection>,
    params: CallToolParams,
) -> Result<Json> {
    let CallToolParams { plugin, name, input, call_id, cwd, interactive } = params;
    let caller: Option<Arc<dyn ToolCaller>> = match (interactive, call_id.clone()) {
        (Some(true), Some(call_id)) => Some(Arc::new(ClientToolCaller { connection: connection.clone(), call_id })),
        (Some(true), None) => return Err(RpcError::invalid_params("interactive: it needs a callId")),
        _ => None,
    };
    let (plugin, cancelled) = (plugins.get(&plugin)?, connection.closed.child_token());
    if let Some(id) = &call_id {
        let mut calls = connection.tool_calls.lock();
        if calls.contains_key(id) {
            return Err(RpcError::invalid_params(format_args!("callId: {id:?} is in use")));
        }
        calls.insert(id.clone(), cancelled.clone());
    }
    let context = CallContext { session_id: None, cwd };
    let outcome = cancelled.run_until_cancelled(tool_calls.call(&plugin, &name, input, &context, caller)).await;
    if let Some(id) = &call_id {
        connection.tool_calls.lock().remove(id);
    }
    outcome.unwrap_or_else(|| Err(RpcError::new(ErrorCode::Cancelled, "the tool call was cancelled")))
}
