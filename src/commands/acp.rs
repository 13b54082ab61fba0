//! `plugd acp`.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use plugd_acp::Server;
use plugd_client::DaemonConnection;
use plugd_protocol::client::{Empty, methods};
use plugd_protocol::text::escape_line;

use crate::options::HostOptions;
use crate::{daemon, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The agent's id, such as codex or claude
    agent: String,
    /// The account for new sessions [default: your own setup]
    #[arg(long)]
    account: Option<String>,
    /// Run the agent's login command in this terminal, and exit
    #[arg(long)]
    login: bool,
}

pub async fn run(args: Args, options: &HostOptions) -> anyhow::Result<ExitCode> {
    let connection = Arc::new(daemon::create_connection(options));
    let outcome = if args.login { log_in(args, &connection).await } else { serve(args, &connection).await };
    connection.close().await;
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn serve(Args { agent, account, .. }: Args, connection: &Arc<DaemonConnection>) -> anyhow::Result<()> {
    let signal = terminal::watch_termination_signals()?;
    let agent = connection.find_agent(&agent).await?;
    let server = Server::new(connection.clone(), agent, account, plugd_os::stdio::open_output()?);
    let outcome = tokio::select! {
        outcome = server.serve(plugd_os::stdio::open_input()?) => outcome,
        () = signal => Ok(()),
    };
    server.close_sessions().await;
    Ok(outcome?)
}

async fn log_in(Args { agent, account, .. }: Args, connection: &DaemonConnection) -> anyhow::Result<()> {
    let agent = connection.find_agent(&agent).await?;
    let status = plugd_acp::get_login_status(connection, &agent, account.as_deref()).await?;
    let reason = status.message.map_or_default(|message| format!(": {message}"));
    let command = status.login_command.with_context(|| format!("{} has no login command{reason}", agent.name))?;
    let plugins = connection.call(methods::PluginsList, Empty {}).await?.plugins;
    // The command comes from a plugin, and runs outside the sandbox.
    if !plugins.iter().any(|plugin| plugin.id == agent.plugin && plugin.official) {
        eprintln!("The plugin {} asks to run, with all your rights: {}", agent.plugin, escape_line(&command));
        let is_allowed = terminal::is_interactive() && matches!(&*terminal::prompt_user("Run it? [y/N]"), "y" | "yes");
        ensure!(is_allowed, "the login command was not run");
    }
    let exit_status = tokio::process::Command::new("/bin/sh").args(["-c", &command]).status().await?;
    ensure!(exit_status.success(), "the login command failed with {exit_status}");
    Ok(())
}
