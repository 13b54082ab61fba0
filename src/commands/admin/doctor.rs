//! `plugd doctor`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use futures_util::future::join_all;
use plugd_protocol::client::{CallAgentParams, Empty, Info, ListedAgent, Plugin, ShellState, methods};
use plugd_protocol::helper::Layer;
use plugd_protocol::{Json, RpcError};
use serde::{Deserialize, Serialize};

use super::{Format, format_wire_name};
use crate::{terminal, text_table};
use plugd_client::DaemonConnection;

/// The host publishes no event when it has read the shell's environment. Its limit `shellMs` bounds the polling.
const SHELL_POLL_INTERVAL: Duration = Duration::from_millis(25);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    healthy: bool,
    daemon_running: bool,
    #[serde(flatten)]
    info: Info,
    secrets: Layer,
    failed_plugins: Vec<Plugin>,
    agents: Vec<AgentStatus>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AgentStatus {
    id: String,
    state: String,
    version: Option<String>,
    path: Option<String>,
    message: Option<String>,
    login_command: Option<String>,
}

pub async fn run(connection: &DaemonConnection, format: Format) -> anyhow::Result<ExitCode> {
    let report = collect_report(connection).await?;
    if format.json {
        terminal::print_json(&report)?
    } else {
        print_report(&report)?
    }
    Ok(if report.healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn collect_report(connection: &DaemonConnection) -> Result<Report, RpcError> {
    let mut info = connection.call(methods::HostInfo, Empty {}).await?;
    while info.shell.state == ShellState::Reading {
        tokio::time::sleep(SHELL_POLL_INTERVAL).await;
        info = connection.call(methods::HostInfo, Empty {}).await?;
    }
    // Users paste this report in public, and the URL contains the token.
    info.settings_url = None;
    // First, because this list waits until no plugin is starting.
    let agents = connection.call(methods::AgentsList, Empty {}).await?.agents;
    let mut failed_plugins = connection.call(methods::PluginsList, Empty {}).await?.plugins;
    failed_plugins.retain(|plugin| plugin.error.is_some());
    let agents = join_all(agents.into_iter().map(|agent| get_agent_status(connection, agent))).await;

    let secrets = connection.call(methods::SecretsStatus, Empty {}).await?;
    let is_persistent = connection.get_client().await?.get_on_demand_daemon().is_none();

    // Few users install every agent, so a missing one is not a failure.
    let healthy = info.sandbox.seccomp.enforced
        && info.sandbox.landlock.enforced
        && info.shell.state != ShellState::Fallback
        && info.problems.is_empty()
        && failed_plugins.is_empty()
        && agents.iter().all(|agent| agent.state != "error");
    Ok(Report { healthy, daemon_running: is_persistent, info, secrets, failed_plugins, agents })
}

async fn get_agent_status(connection: &DaemonConnection, ListedAgent { id, handlers, .. }: ListedAgent) -> AgentStatus {
    if !handlers.iter().any(|handler| handler == "status") {
        return AgentStatus { id, state: "ready".into(), ..Default::default() };
    }
    let params =
        CallAgentParams { agent: id.clone(), method: "status".into(), params: Some(Json::from_value(&Empty {})) };
    match connection.call(methods::AgentCall, params).await.and_then(|status| status.parse()) {
        Ok(status) => AgentStatus { id, ..status },
        Err(error) => AgentStatus { id, state: "error".into(), message: Some(error.message), ..Default::default() },
    }
}

fn print_report(Report { healthy, daemon_running, info, secrets, failed_plugins, agents }: &Report) -> io::Result<()> {
    let Info { version, engine, sandbox, shell, .. } = info;
    let daemon = if *daemon_running { format!("running, pid {}", info.pid) } else { "started on demand".to_owned() };
    let about = [
        ["version".to_owned(), format!("{version}, {} {}", engine.name, engine.version)],
        ["data".to_owned(), info.data.display().to_string()],
        ["daemon".to_owned(), daemon],
        ["secrets".to_owned(), secrets.detail.clone()],
    ];
    print_section("plugd", about)?;

    let layer = |name: &str, Layer { enforced, detail }: &Layer| {
        [name, if *enforced { "enforced" } else { "NOT ENFORCED" }, detail].map(str::to_owned)
    };
    print_section(
        "Sandbox",
        [
            layer("seccomp", &sandbox.seccomp),
            layer("Landlock", &sandbox.landlock),
            layer("confined programs", &info.confinement),
        ],
    )?;

    let source = match shell.state {
        ShellState::Fallback => "NOT READ, so programs get the daemon's own".to_owned(),
        state => format!("read from the {} shell", format_wire_name(&state)),
    };
    let fields = [("program", &shell.program), ("environment", &source)].into_iter();
    let problem = shell.problem.iter().map(|problem| ("problem", problem));
    let path =
        shell.path.iter().enumerate().map(|(index, directory)| (if index == 0 { "PATH" } else { "" }, directory));
    print_section(
        "Login shell",
        fields.chain(problem).chain(path).map(|(name, value)| [name.to_owned(), value.clone()]),
    )?;

    if !info.problems.is_empty() {
        print_section("Stored data", info.problems.iter().map(|problem| [problem.clone()]))?;
    }
    if !failed_plugins.is_empty() {
        let row = |plugin: &Plugin| Some([plugin.id.clone(), plugin.error.as_ref()?.message.clone()]);
        print_section("Failed plugins", failed_plugins.iter().filter_map(row))?;
    }
    print_section("Agents", agents.iter().map(format_agent_row))?;
    writeln!(io::stdout(), "{}", if *healthy { "No problems found." } else { "There are problems: see above." })
}

fn format_agent_row(agent: &AgentStatus) -> [String; 3] {
    let is_in_message = |command: &String| agent.message.as_ref().is_some_and(|message| message.contains(command));
    let login =
        agent.login_command.as_ref().filter(|command| agent.state == "not_logged_in" && !is_in_message(command));
    let login = login.map(|command| format!("log in with: {command}"));
    let details = [&agent.version, &agent.path, &agent.message, &login].into_iter().flatten();
    [agent.id.clone(), format_wire_name(&agent.state), details.cloned().collect::<Vec<_>>().join("  ")]
}

fn print_section<const COLUMNS: usize>(
    title: &str,
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> io::Result<()> {
    writeln!(io::stdout(), "{title}")?;
    text_table::print_rows(rows.into_iter().map(|mut row| {
        row[0].insert_str(0, "  ");
        row
    }))?;
    writeln!(io::stdout())
}
