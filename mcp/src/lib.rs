//! Plugins' tools over the Model Context Protocol: for the agent of a session, and for `plugd mcp`.

mod call;

use std::io;
use std::sync::Arc;
use std::time::Duration;

pub use call::ToolCaller;
use call::{CODEX_SANDBOX_STATE, RunningCall, SuspendedCalls};
use plugd_protocol::content::OfferedTool;
use plugd_protocol::{Json, RpcError, VERSION};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, MetaObject, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::{NotificationContext, RequestContext, ServerInitializeError, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

/// A plugin that registers many tools one by one would otherwise cause a listing for each.
const CHANGE_DEBOUNCE_INTERVAL: Duration = Duration::from_millis(50);

type Result<T, E = RpcError> = std::result::Result<T, E>;

/// The tools behind an MCP server.
pub trait ToolProvider: Send + Sync + 'static {
    fn list_tools(&self) -> impl Future<Output = Result<Vec<OfferedTool>>> + Send;

    /// Returns an MCP tool result. Dropping the future cancels the call.
    fn call_tool(
        &self,
        name: &str,
        input: Option<Json>,
        caller: ToolCaller,
    ) -> impl Future<Output = Result<Json>> + Send;

    /// Returns a receiver that is notified whenever the list may have changed.
    fn watch_changes(&self) -> watch::Receiver<()>;
}

/// Serves the client that started this process, until it closes standard input.
pub async fn serve_stdio(provider: Arc<impl ToolProvider>) -> io::Result<()> {
    match Server::new(provider).serve((plugd_os::stdio::open_input()?, plugd_os::stdio::open_output()?)).await {
        Ok(running) => Ok(running.waiting().await.map(drop)?),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}

/// The server side of one client's connection.
pub struct Server<T> {
    provider: Arc<T>,
    suspended_calls: SuspendedCalls,
    disconnected: DropGuard,
}

impl<T: ToolProvider> Server<T> {
    pub fn new(provider: Arc<T>) -> Self {
        Self {
            provider,
            suspended_calls: SuspendedCalls::default(),
            disconnected: CancellationToken::new().drop_guard(),
        }
    }
}

impl<T: ToolProvider> ServerHandler for Server<T> {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        capabilities.experimental = Some([(CODEX_SANDBOX_STATE.to_owned(), Default::default())].into());
        ServerConfig::new(capabilities).with_server_info(Implementation::new("plugd", VERSION))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools =
            describe_tools(&*self.provider).await.map_err(|error| ErrorData::internal_error(error.message, None))?;
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = match &request.request_state {
            Some(request_state) => self.suspended_calls.resume(request_state, request.input_responses)?,
            None => RunningCall::start(self.provider.clone(), request, &context),
        };
        call.run(&context, &self.suspended_calls).await
    }

    /// Clients of the protocol before 2026-07-28 receive change notifications without subscribing.
    async fn on_initialized(&self, NotificationContext { peer, .. }: NotificationContext<RoleServer>) {
        let (provider, disconnected) = (self.provider.clone(), self.disconnected.token().clone());
        tokio::spawn(disconnected.run_until_cancelled_owned(async move {
            let mut watcher = ToolListWatcher::new(&*provider).await;
            while watcher.wait_for_change().await && peer.notify_tool_list_changed().await.is_ok() {}
        }));
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let notify_changes = async {
            let mut watcher = ToolListWatcher::new(&*self.provider).await;
            while watcher.wait_for_change().await && subscription.sink().notify_tool_list_changed().await.is_ok() {}
        };
        subscription.request_context().ct.run_until_cancelled(notify_changes).await;
        Ok(())
    }
}

async fn describe_tools(provider: &impl ToolProvider) -> Result<Vec<Tool>, RpcError> {
    let describe = |OfferedTool { name, title, description, mut input_schema, output_schema, annotations }| {
        // Clients reject the whole list if one schema lacks `"type": "object"`.
        input_schema.insert("type".into(), "object".into());
        // Without this, Claude Code hides a tool from the model until the model searches for it.
        let always_load = MetaObject([("anthropic/alwaysLoad".to_owned(), true.into())].into_iter().collect());
        let mut tool = Tool::new(name, description, input_schema).with_meta(always_load);
        tool.title = title;
        tool.output_schema = output_schema.map(Arc::new);
        tool.annotations = annotations.and_then(|annotations| serde_json::from_value(annotations.into()).ok());
        tool
    };
    Ok(provider.list_tools().await?.into_iter().map(describe).collect())
}

/// Filters the provider's change notifications down to those that alter the tool list.
struct ToolListWatcher<'a, T> {
    provider: &'a T,
    notifications: watch::Receiver<()>,
    previous_tools: Vec<Tool>,
}

impl<'a, T: ToolProvider> ToolListWatcher<'a, T> {
    async fn new(provider: &'a T) -> Self {
        Self {
            provider,
            notifications: provider.watch_changes(),
            previous_tools: describe_tools(provider).await.unwrap_or_default(),
        }
    }

    /// Returns `false` once the provider has closed its change channel.
    async fn wait_for_change(&mut self) -> bool {
        while self.notifications.changed().await.is_ok() {
            tokio::time::sleep(CHANGE_DEBOUNCE_INTERVAL).await;
            self.notifications.mark_unchanged();
            let tools = describe_tools(self.provider).await.unwrap_or_default();
            if std::mem::replace(&mut self.previous_tools, tools) != self.previous_tools {
                return true;
            }
        }
        false
    }
}
