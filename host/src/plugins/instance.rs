//! One run of one plugin.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use plugd_os::process::Process;
use plugd_protocol::client::{AuditAction, Empty, HostEvent};
use plugd_protocol::helper::{Identity, Initialize, LogLevel, Paths, Registrations};
use plugd_protocol::manifest::Manifest;
use plugd_protocol::{ErrorCode, Json, RpcError, json};
use serde::de::DeserializeOwned;
use tokio::sync::SetOnce;

use super::launcher::EntryModule;
use super::plugin::Plugin;
use crate::capabilities::{Capabilities, PluginContext};
use crate::helper::modules::Modules;
use crate::helper::watchdog;
use crate::{Result, clock, db};

const MAX_REGISTRATIONS_BYTES: usize = 4 << 20;
/// The changes that an on-demand plugin makes to its registrations within this time are stored together.
const REGISTRATIONS_SAVE_DELAY: Duration = Duration::from_millis(100);

static NEXT_INSTANCE_ID: AtomicU64 = AtomicU64::new(1);

pub struct Instance {
    /// Unique within the process. Higher layers key their state for this run by it.
    pub id: u64,
    pub plugin: Arc<Plugin>,
    pub context: Arc<PluginContext>,
    pub capabilities: Capabilities,
    pub process: Process,
    pub modules: Modules,
    /// Set when the helper has exited or has broken the protocol.
    pub(super) fatal_error: SetOnce<RpcError>,
    /// The fingerprint of an on-demand plugin when this run began.
    fingerprint: Option<String>,
    /// Set once the registrations that `activate` made are applied.
    activated: SetOnce<()>,
    /// An estimate of the size of its registrations as JSON.
    registrations_bytes: AtomicUsize,
    is_save_scheduled: AtomicBool,
}

impl Instance {
    pub(super) fn new(
        plugin: Arc<Plugin>,
        context: Arc<PluginContext>,
        capabilities: Capabilities,
        process: Process,
        modules: Modules,
        fingerprint: Option<String>,
    ) -> Arc<Self> {
        let id = NEXT_INSTANCE_ID.fetch_add(1, Ordering::Relaxed);
        let (activated, registrations_bytes, is_save_scheduled) = Default::default();
        Arc::new(Self {
            id,
            plugin,
            context,
            capabilities,
            process,
            modules,
            fatal_error: SetOnce::new(),
            fingerprint,
            activated,
            registrations_bytes,
            is_save_scheduled,
        })
    }

    /// Loads the entry module and runs its `activate` function.
    pub(super) async fn activate(&self, EntryModule { description, source }: EntryModule) -> Result<()> {
        let PluginContext { identity, limits, peer, .. } = &*self.context;
        let Manifest { id, name, version, .. } = &*identity.manifest;
        let initialize = Initialize {
            plugin: Identity { id: id.clone(), name: name.clone(), version: version.clone() },
            paths: Paths { data: identity.data_directory.to_string_lossy().into_owned() },
            limits: *limits,
            entry: description,
            environment: identity.describe_environment(),
        };
        let response = peer.request("initialize", &initialize, &source);
        drop(source);
        let registrations =
            self.plugin.with_timeout("activate(api)", "activationMs", limits.activation_ms, response).await?;
        self.replace_registrations(registrations.text()).await
    }

    /// Replaces the plugin's registrations. Those of an on-demand plugin are also stored.
    async fn replace_registrations(&self, text: &str) -> Result<()> {
        let registrations: Arc<Registrations> = parse_registrations(text)?;
        self.registrations_bytes.store(text.len(), Ordering::Relaxed);
        let mut is_changed = false;
        self.plugin.status.send_modify(|status| {
            is_changed = status.fingerprint != self.fingerprint || status.registrations != registrations;
            status.registrations = registrations;
            status.fingerprint.clone_from(&self.fingerprint);
        });
        let _ = self.activated.set(());
        if is_changed {
            self.publish_registrations();
            self.save_registrations().await;
        }
        Ok(())
    }

    /// Applies a `RegistrationsUpdate`, in a time that does not grow with the number of registrations.
    pub async fn update_registrations(self: &Arc<Self>, text: &str) -> Result<()> {
        let update = parse_registrations(text)?;
        // The helper sends updates after its response to `initialize`, which another task applies.
        self.activated.wait().await;
        self.plugin.status.send_modify(|status| Arc::make_mut(&mut status.registrations).apply(update));
        // The sum also counts what has been removed since, so it only says when to measure again.
        if self.registrations_bytes.fetch_add(text.len(), Ordering::Relaxed) + text.len() > MAX_REGISTRATIONS_BYTES {
            let registrations = Json::from_value(&self.plugin.get_last_registrations());
            check_registrations_size(registrations.text())?;
            let byte_count = registrations.text().len().min(MAX_REGISTRATIONS_BYTES / 8 * 7);
            self.registrations_bytes.store(byte_count, Ordering::Relaxed);
        }
        self.publish_registrations();
        if self.fingerprint.is_some() && !self.is_save_scheduled.swap(true, Ordering::Relaxed) {
            let instance = self.clone();
            tokio::spawn(async move {
                instance.context.ended.run_until_cancelled(tokio::time::sleep(REGISTRATIONS_SAVE_DELAY)).await;
                instance.is_save_scheduled.store(false, Ordering::Relaxed);
                instance.save_registrations().await;
            });
        }
        Ok(())
    }

    fn publish_registrations(&self) {
        let plugin = &self.plugin;
        plugin.services.changed.send_replace(());
        plugin.services.events.publish_with(|| HostEvent::Registrations { plugin: plugin.id().to_owned() });
    }

    async fn save_registrations(&self) {
        let (plugin, Some(fingerprint)) = (&self.plugin, self.fingerprint.clone()) else { return };
        let (storage_key, registrations) = (plugin.origin.storage_key.clone(), plugin.get_last_registrations());
        let saved = plugin.services.database.run(move |connection| {
            db::plugins::save_registrations(connection, &storage_key, &registrations, &fingerprint)
        });
        // Without the stored copy, the next daemon only has to start the plugin once more.
        if let Err(error) = saved.await {
            plugin.log.write(LogLevel::Warn, &error.message);
        }
    }

    /// Adds `error` to the audit log if it is `PermissionNotGranted`.
    pub async fn audit_denial(&self, error: &RpcError) {
        if error.is(ErrorCode::PermissionNotGranted) {
            let (plugin, permission) = (&self.plugin, error.data.permission.as_deref());
            let scope = error.data.scope.as_deref().map(|scope| plugin.log.redact(scope));
            let audit = &plugin.services.audit;
            let record = async || audit.record(plugin.id(), AuditAction::Deny, permission, scope.as_deref()).await;
            let _ = self.context.run_serialized(record).await;
        }
    }

    /// Resolves when the helper exits, breaks the protocol or exceeds a limit.
    pub(super) async fn wait_for_fatal_error(&self) -> RpcError {
        let PluginContext { peer, limits, .. } = &*self.context;
        let epoch = self.plugin.services.launcher.watchdog_epoch;
        tokio::select! {
            error = self.fatal_error.wait() => error.clone(),
            error = watchdog::wait_for_limit_violation(&self.process, peer, limits, epoch) => error,
        }
    }

    pub(super) async fn deactivate(&self) {
        let response = self.context.peer.request("deactivate", &Empty {}, &[]);
        let timeout_ms = self.context.limits.deactivation_ms;
        tokio::select! {
            outcome = clock::with_timeout("deactivate()", "deactivationMs", timeout_ms, response) => {
                if let Err(error) = outcome {
                    self.plugin.log.write(LogLevel::Warn, &error.message);
                }
            }
            _ = self.fatal_error.wait() => {}
        }
    }

    /// Fails the pending calls with `error`. Returns once the helper and its programs have exited, and its disk
    /// operations have finished.
    pub(super) async fn terminate(&self, error: &RpcError) {
        self.process.kill();
        self.context.ended.cancel();
        self.context.peer.close(error);
        let programs = &self.capabilities.programs;
        tokio::join!(self.process.wait_for_exit(), programs.stop_all(), self.context.wait_for_disk_operations());
    }
}

fn parse_registrations<T: DeserializeOwned>(text: &str) -> Result<T> {
    check_registrations_size(text)?;
    json::parse(text)
}

fn check_registrations_size(text: &str) -> Result<()> {
    if text.len() > MAX_REGISTRATIONS_BYTES {
        return Err(RpcError::new(ErrorCode::LimitExceeded, "the plugin's registrations are larger than 4 MiB"));
    }
    json::count_values(text).map(drop)
}
