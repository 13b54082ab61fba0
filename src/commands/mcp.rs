//! `plugd mcp`.

use std::mem::DropGuard;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use plugd_client::{Client, DaemonConnection};
use plugd_mcp::{ToolCaller, ToolProvider};
use plugd_protocol::client::{
    CallToolParams, CancelToolParams, Empty, Event, HostEvent, ListedTool, PathParams, SubscribeParams,
    ToolAnswerParams, ToolProgressNotification, ToolQuestionNotification, methods,
};
use plugd_protocol::content::{OfferedTool, ToolAnswer, ToolAnswerAction};
use plugd_protocol::{Json, RpcError};
use tokio::sync::watch;

use crate::options::HostOptions;
use crate::{daemon, standalone, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A plugin's directory [default: every plugin that may offer its tools]
    dir: Option<PathBuf>,
    /// Allow every permission that the plugin requests, for this run only
    #[arg(long, requires = "dir")]
    allow: bool,
}

struct PluginTools {
    connection: DaemonConnection,
    /// The user named the plugin, which replaces the consent of `tools.offer`.
    is_standalone: bool,
    cwd: PathBuf,
    changed: watch::Sender<()>,
}

pub async fn run(Args { dir, allow }: Args, options: &HostOptions) -> anyhow::Result<ExitCode> {
    let host = match &dir {
        Some(dir) => Some(options.start_standalone(dir, allow).await?),
        None => None,
    };
    let connection = match host.clone() {
        Some(host) => DaemonConnection::new(move || std::future::ready(Ok(standalone::connect_in_process(&host)))),
        None => daemon::create_connection(options),
    };
    let cwd = std::env::current_dir()?;
    let tools =
        Arc::new(PluginTools { connection, is_standalone: host.is_some(), cwd, changed: watch::Sender::new(()) });
    let signal = terminal::watch_termination_signals()?;
    let serve = async {
        tools.check_standalone_plugin().await?;
        Ok(plugd_mcp::serve_stdio(tools.clone()).await?)
    };
    let outcome = tokio::select! {
        outcome = serve => outcome,
        outcome = tools.forward_changes() => outcome,
        () = signal => Ok(()),
    };
    match host {
        Some(host) => host.shutdown().await,
        None => tools.connection.close().await,
    }
    outcome.map(|()| ExitCode::SUCCESS)
}

impl PluginTools {
    /// Fails if the plugin has failed, since an empty tool list would hide the reason from the user.
    async fn check_standalone_plugin(&self) -> anyhow::Result<()> {
        if self.is_standalone {
            // This waits until the plugin has started or failed.
            self.list_served_tools().await?;
            for plugin in self.connection.call(methods::PluginsList, Empty {}).await?.plugins {
                if let Some(failure) = plugin.error {
                    anyhow::bail!("the plugin {} failed: {}", plugin.id, failure.message);
                }
            }
        }
        Ok(())
    }

    async fn forward_changes(&self) -> anyhow::Result<()> {
        loop {
            let client = self.connection.get_client().await?;
            // This fails only if the connection closes, which also ends the loop below.
            let _ = client.call(methods::EventsSubscribe, SubscribeParams::default()).await;
            while let Some(batch) = client.next_events().await {
                if batch.iter().any(|received| may_change_tools(&received.event)) {
                    self.changed.send_replace(());
                }
            }
            anyhow::ensure!(!self.is_standalone, "the host stopped");
            self.changed.send_replace(());
        }
    }

    /// Codex starts a plugin's server in the plugin's directory, and names the project only in each call.
    async fn switch_workspace(&self, client: &Client, project_directory: &Path) {
        // If this fails, the tool runs without that directory in its workspace.
        let _ = client.call(methods::WorkspaceHold, PathParams { path: project_directory.to_owned() }).await;
        if self.is_standalone {
            let _ = client.call(methods::WorkspaceClose, PathParams { path: self.cwd.clone() }).await;
        }
    }

    async fn list_served_tools(&self) -> Result<Vec<ListedTool>, RpcError> {
        let mut tools = self.connection.call(methods::ToolsList, Empty {}).await?.tools;
        tools.retain(|tool| tool.offered || self.is_standalone);
        Ok(tools)
    }
}

impl ToolProvider for PluginTools {
    async fn list_tools(&self) -> Result<Vec<OfferedTool>, RpcError> {
        Ok(self.list_served_tools().await?.into_iter().map(OfferedTool::from).collect())
    }

    async fn call_tool(&self, name: &str, input: Option<Json>, caller: ToolCaller) -> Result<Json, RpcError> {
        let tool = self.list_served_tools().await?.into_iter().find(|tool| tool.offered_name == name);
        let tool = tool.ok_or_else(|| RpcError::not_found("tool", name))?;
        let project_directory = caller.project_directory.as_ref().filter(|directory| **directory != self.cwd);
        let params = CallToolParams {
            plugin: tool.plugin,
            name: tool.name,
            input,
            call_id: None,
            cwd: Some(project_directory.unwrap_or(&self.cwd).to_string_lossy().into_owned()),
            interactive: Some(true),
        };
        loop {
            let client = self.connection.get_client().await?;
            if let Some(directory) = project_directory {
                self.switch_workspace(&client, directory).await;
            } else if !self.is_standalone {
                daemon::hold_current_directory(&client).await?;
            }
            match call_interactively(&client, params.clone(), &caller).await {
                Err(error) if client.was_skipped_by_handover(&error) => {}
                outcome => return outcome,
            }
        }
    }

    fn watch_changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }
}

/// Passes the tool's progress and questions to `caller`. Dropping the future cancels the call.
async fn call_interactively(
    client: &Arc<Client>,
    params: CallToolParams,
    caller: &ToolCaller,
) -> Result<Json, RpcError> {
    let (call_id, mut notifications) = client.register_tool_call();
    let cancel_guard = DropGuard::new((client.clone(), call_id.clone()), |(client, call_id)| {
        tokio::spawn(async move { client.call(methods::ToolCancel, CancelToolParams { call_id }).await });
    });
    let mut call = std::pin::pin!(client.call(methods::ToolCall, CallToolParams { call_id: Some(call_id), ..params }));
    let mut questions = FuturesUnordered::new();
    let outcome = loop {
        tokio::select! {
            biased;
            Some(notification) = notifications.recv() => {
                if let Ok(ToolProgressNotification { report, .. }) = notification.params.parse() {
                    caller.report_progress(report);
                } else if let Ok(question) = notification.params.parse() {
                    questions.push(relay_question(client, question, caller));
                }
            }
            Some(()) = questions.next() => {}
            outcome = &mut call => break outcome,
        }
    };
    DropGuard::dismiss(cancel_guard);
    outcome
}

async fn relay_question(client: &Client, notification: ToolQuestionNotification, caller: &ToolCaller) {
    let ToolAnswer { action, content } = caller.ask(notification.question).await;
    let params = ToolAnswerParams { request_id: notification.request_id, action, content };
    if let Err(error) = client.call(methods::ToolAnswer, params.clone()).await {
        // The question is still pending, and an MCP client cannot correct its answer.
        tracing::warn!("the MCP client's answer was rejected: {error}");
        let cancellation = ToolAnswerParams { action: ToolAnswerAction::Cancel, content: None, ..params };
        let _ = client.call(methods::ToolAnswer, cancellation).await;
    }
}

fn may_change_tools(event: &Event) -> bool {
    use HostEvent::{Lagged, Plugin, PluginRemoved, Registrations};
    matches!(event, Event::Host(Plugin { .. } | PluginRemoved { .. } | Registrations { .. } | Lagged {}))
}
