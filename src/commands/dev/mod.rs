//! `plugd dev`.

mod denial;
mod file_watcher;

use std::io::{IsTerminal, stderr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Context;
use file_watcher::FileWatcher;
use parking_lot::Mutex;
use plugd_host::Consent;
use plugd_protocol::RpcError;
use plugd_protocol::client::{
    AuditAction, AuditEntry, DevelopParams, Event, Failure, GrantParams, HostEvent, InspectParams, InspectorAddress,
    LogLine, Plugin, PluginState, SubscribeParams, methods,
};
use plugd_protocol::helper::LogLevel;
use plugd_protocol::manifest::{self, Manifest, Runtime};
use plugd_protocol::permission::Grant;
use plugd_protocol::text::{escape_line, escape_text};

use crate::options::{self, HostOptions};
use crate::{daemon, excerpt, sdk, terminal};
use plugd_client::Client;
use plugd_client::DaemonConnection;

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's directory
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Allow every permission that the plugin requests, for this run only
    #[arg(long)]
    allow: bool,
    /// Let a debugger attach, on this loopback port or any free one
    #[arg(long, value_name = "PORT", num_args = 0..=1, require_equals = true, default_missing_value = "0")]
    inspect: Option<u16>,
}

struct DevSession {
    directory: PathBuf,
    allows_all: bool,
    inspector_port: Option<u16>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The id in the manifest that was loaded last.
    id: String,
    /// The plugin's status in the daemon's last event.
    plugin: Option<Plugin>,
    /// The runtime whose types were written last.
    runtime: Option<Runtime>,
    has_good_version: bool,
    is_activating: bool,
    /// The grants that the user has been shown in this run, and those that they allowed.
    shown: Vec<Grant>,
    allowed: Vec<Grant>,
    /// The grants that the user allowed with "always", until a version that requests them has loaded.
    unstored: Vec<Grant>,
    /// The grants that were revoked during this run. A reload must not bring them back.
    revoked: Vec<Grant>,
}

pub async fn run(Args { dir, allow, inspect }: Args, options: &HostOptions) -> anyhow::Result<ExitCode> {
    let directory = dir.canonicalize().with_context(|| dir.display().to_string())?;
    anyhow::ensure!(directory.to_str().is_some(), "the path of {} is not UTF-8", dir.display());
    let has_manifest = directory.join(manifest::FILE_NAME).exists();
    anyhow::ensure!(has_manifest, "{} has no {}; plugd new makes a plugin", dir.display(), manifest::FILE_NAME);
    let watcher = FileWatcher::start(&directory).with_context(|| format!("cannot watch {}", dir.display()))?;
    let signal = terminal::watch_termination_signals()?;
    let session = DevSession { directory, allows_all: allow, inspector_port: inspect, state: Mutex::default() };
    let run_until_signal = async |connection: &DaemonConnection| {
        tokio::select! {
            outcome = session.run(connection, &watcher) => outcome,
            () = signal => Ok(()),
        }
    };
    daemon::with_connection(options, run_until_signal).await.map(|()| ExitCode::SUCCESS)
}

impl State {
    fn record_revocations(&mut self, plugin: &Plugin) {
        if let Some(previous) = self.plugin.as_ref().filter(|previous| previous.source == plugin.source) {
            let missing_grants = plugin.permissions.get_missing().into_iter();
            self.revoked.extend(missing_grants.filter(|grant| previous.permissions.granted.contains(grant)));
        }
    }
}

impl DevSession {
    /// Loads the plugin again whenever the daemon is replaced.
    async fn run(&self, connection: &DaemonConnection, watcher: &FileWatcher) -> anyhow::Result<()> {
        loop {
            let client = connection.get_client().await?;
            match self.set_up_connection(&client).await {
                Err(_) if client.is_closed() => continue,
                outcome => outcome?,
            }
            self.state.lock().has_good_version = false;
            self.state.lock().plugin = None;
            tokio::select! {
                biased;
                () = self.print_events(&client) => {}
                () = self.reload_at_each_save(&client, watcher) => {}
            }
        }
    }

    async fn set_up_connection(&self, client: &Client) -> Result<(), RpcError> {
        daemon::hold_current_directory(client).await?;
        client.call(methods::EventsSubscribe, SubscribeParams::default()).await?;
        match daemon::ensure_settings_page(client).await? {
            Some(url) if stderr().is_terminal() => eprintln!("Settings: {url}"),
            Some(url) => eprintln!("Settings: {} (plugd open adds the token)", daemon::strip_token(&url)),
            None => {}
        }
        if let Some(port) = self.inspector_port {
            let params = InspectParams { path: self.directory.clone(), port: Some(port) };
            let InspectorAddress { url, devtools_url } = client.call(methods::PluginsInspect, params).await?;
            // Editors look for Node's wording of this line.
            eprintln!("Debugger listening on {url}\nDevTools: {devtools_url}");
        }
        Ok(())
    }

    async fn reload_at_each_save(&self, client: &Client, watcher: &FileWatcher) {
        loop {
            match self.reload(client).await {
                Ok(()) => self.state.lock().has_good_version = true,
                Err(problem) => {
                    let is_kept = self.state.lock().has_good_version;
                    let kept = if is_kept { "The last good version keeps running. " } else { "" };
                    eprintln!("error: {problem}\n{kept}Waiting for a save.");
                }
            }
            watcher.wait_for_change().await;
        }
    }

    /// The error message is already escaped.
    async fn reload(&self, client: &Client) -> Result<(), String> {
        let escape_message = |message: String| escape_text(&message).into_owned();
        let manifest = plugd_package::read_manifest_as(&self.directory, "".as_ref())
            .map_err(|error| escape_message(error.message))?;
        self.state.lock().id.clone_from(&manifest.id);
        if self.state.lock().runtime.replace(manifest.runtime) != Some(manifest.runtime) {
            sdk::refresh_types(&self.directory, &manifest);
        }
        let mut started = Instant::now();
        let plugin = loop {
            let mut allow =
                if self.allows_all { manifest.permissions.grants() } else { self.state.lock().allowed.clone() };
            allow.retain(|grant| !self.state.lock().revoked.contains(grant));
            self.state.lock().is_activating = true;
            let params = DevelopParams { path: self.directory.clone(), allow };
            let plugin =
                client.call(methods::PluginsDevelop, params).await.map_err(|error| escape_message(error.message))?;
            match self.request_consent(&manifest, &plugin).await {
                Consent::Refused => break plugin,
                _ => started = Instant::now(),
            }
        };
        if let (PluginState::Failed, Some(Failure { message, stack, .. })) = (plugin.state, &plugin.error) {
            return Err(excerpt::format_error(&self.directory, message, stack.as_deref()));
        }
        let is_first = !self.state.lock().has_good_version;
        let verb = if is_first { "Loaded" } else { "Reloaded" };
        let message = format!("{verb} {} {} in {} ms.", plugin.id, plugin.version, started.elapsed().as_millis());
        let requested_grants = manifest.permissions.grants();
        let grants: Vec<_> =
            self.state.lock().unstored.extract_if(.., |grant| requested_grants.contains(grant)).collect();
        if !grants.is_empty() {
            let params = GrantParams { plugin: plugin.id, permission: None, scope: None, grants: Some(grants) };
            client.call(methods::GrantsAllow, params).await.map_err(|error| escape_message(error.message))?;
        }
        eprintln!("{message}");
        Ok(())
    }

    /// Asks once about each grant that the plugin lacks.
    async fn request_consent(&self, manifest: &Manifest, plugin: &Plugin) -> Consent {
        let mut missing_grants = manifest.permissions.grants();
        missing_grants
            .retain(|grant| !plugin.permissions.granted.contains(grant) && !self.state.lock().shown.contains(grant));
        if missing_grants.is_empty() || !terminal::is_interactive() {
            return Consent::Refused;
        }
        self.state.lock().shown.extend(missing_grants.clone());
        let question = (manifest.clone(), missing_grants.clone());
        let answer = tokio::task::spawn_blocking(move || options::request_consent(&question.0, &question.1)).await;
        let consent = answer.unwrap_or(Consent::Refused);
        let mut state = self.state.lock();
        if consent == Consent::Always {
            state.unstored.extend(missing_grants.clone());
        }
        if consent != Consent::Refused {
            state.allowed.extend(missing_grants);
        }
        consent
    }

    /// Returns when the connection closes.
    async fn print_events(&self, client: &Client) {
        while let Some(batch) = client.next_events().await {
            let mut events = batch.into_iter().map(|received| received.event).peekable();
            while let Some(event) = events.next() {
                let Event::Host(event) = event else { continue };
                let mut state = self.state.lock();
                match event {
                    HostEvent::Plugin { plugin } if plugin.id == state.id => {
                        state.record_revocations(&plugin);
                        state.is_activating &= plugin.state == PluginState::Starting;
                        state.plugin = Some(*plugin);
                    }
                    // The reload reports this one, with its source line.
                    HostEvent::Log { line, .. }
                        if state.is_activating && is_failure_with_message(events.peek(), &line) => {}
                    HostEvent::Log { plugin, line } if plugin == state.id => self.print_log(&line),
                    HostEvent::Audit { entry } if entry.plugin == state.id && entry.action == AuditAction::Deny => {
                        state.plugin.iter().for_each(|plugin| self.print_denial(plugin, &entry));
                    }
                    _ => {}
                }
            }
        }
    }

    fn print_log(&self, LogLine { level, message, .. }: &LogLine) {
        let label = match level {
            LogLevel::Debug => "debug",
            LogLevel::Info => "info",
            LogLevel::Warn => "warn",
            LogLevel::Error => "error",
        };
        let frames = message.lines().filter(|line| line.trim_start().starts_with("at "));
        let source =
            frames.take(20).find_map(|frame| excerpt::format_source_line(&self.directory, frame)).unwrap_or_default();
        eprintln!("[{label}] {}{source}", escape_text(message));
    }

    fn print_denial(&self, plugin: &Plugin, AuditEntry { permission, scope, .. }: &AuditEntry) {
        let (permission, scope) = (permission.as_deref().unwrap_or_default(), scope.as_deref());
        let manifest = std::fs::read_to_string(self.directory.join(manifest::FILE_NAME)).unwrap_or_default();
        let call = [Some(permission), scope].into_iter().flatten().collect::<Vec<_>>().join(" ");
        let remedy = denial::describe_remedy(&manifest, plugin, permission, scope);
        eprintln!("[denied] {}", escape_line(&format!("{call}: {remedy}")));
    }
}

fn is_failure_with_message(event: Option<&Event>, line: &LogLine) -> bool {
    let Some(Event::Host(HostEvent::Plugin { plugin })) = event else { return false };
    plugin.state == PluginState::Failed && plugin.error.as_ref().is_some_and(|error| error.message == line.message)
}
