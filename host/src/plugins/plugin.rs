//! One loaded plugin, and read access to its state.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use plugd_protocol::client::{self, HostEvent, Permissions, PluginState, RequestedGrant};
use plugd_protocol::helper::Registrations;
use plugd_protocol::manifest::{Manifest, ManifestError};
use plugd_protocol::permission::Grant;
use plugd_protocol::{ErrorCode, Limits, RpcError};
use tokio::sync::{Mutex, Notify, Semaphore, watch};
use tokio_util::sync::CancellationToken;

use super::grant_sync::GrantSync;
use super::instance::Instance;
use super::launcher::InstanceLauncher;
use super::lifecycle::Control;
use super::origin::Origin;
use super::status::{Phase, Status};
use crate::Result;
use crate::audit::AuditLog;
use crate::capabilities::log::PluginLog;
use crate::db::Database;
use crate::db::plugins::PluginRecord;
use crate::events::EventBus;
use crate::grants::{Grants, Permit};
use crate::plugin_code::PluginCode;

/// The dependencies of every [`Plugin`].
pub struct PluginServices {
    pub limits: Limits,
    pub database: Arc<Database>,
    pub events: Arc<EventBus>,
    pub audit: Arc<AuditLog>,
    pub launcher: Arc<InstanceLauncher>,
    pub grant_sync: Arc<GrantSync>,
    /// Notified when a plugin's state, grants or registrations change.
    pub changed: watch::Sender<()>,
    /// Cancelled when the shutdown begins.
    pub stopping: CancellationToken,
}

pub struct Plugin {
    pub origin: Origin,
    pub log: Arc<PluginLog>,
    pub(super) services: Arc<PluginServices>,
    /// Loaded by `plugins/develop`. The errors that callers receive are then logged too, for the author.
    pub(super) is_dev_override: AtomicBool,
    /// False for a plugin that is loaded only to change its grants. Clients get no events about it.
    pub(super) is_listed: AtomicBool,
    pub(super) status: watch::Sender<Status>,
    pub(super) grants: watch::Sender<Arc<Grants>>,
    /// Held during a lifecycle or grant change.
    pub(super) control: Mutex<Control>,
    /// Starts an idle plugin.
    pub(super) start_requested: Notify,
    /// Notified when a caller waits for the plugin to finish starting.
    pub(super) startup_awaited: Notify,
    /// Calls queue on this lock while the plugin starts, so that they reach it in order.
    pub(super) call_order_lock: Mutex<()>,
    /// Bounds the size of the notifications that wait for `call_order_lock`.
    pub(super) notification_budget: Semaphore,
}

impl Plugin {
    pub(super) fn new(
        services: Arc<PluginServices>,
        origin: Origin,
        manifest: Result<Manifest, ManifestError>,
        record: PluginRecord,
    ) -> Arc<Self> {
        let status = Status {
            manifest: manifest.map(Arc::new),
            phase: Phase::Disabled,
            failure: None,
            was_denied: false,
            registrations: record.registrations,
            fingerprint: record.fingerprint,
            failed_fingerprint: None,
            restart_count: 0,
        };
        let grants = Grants::new(&origin.id, status.get_requested_grants(), &record.decisions, origin.is_official());
        Arc::new(Self {
            log: Arc::new(PluginLog::new(origin.id.clone(), services.events.clone(), services.limits.log_kib)),
            is_dev_override: AtomicBool::new(false),
            is_listed: AtomicBool::new(true),
            notification_budget: Semaphore::new(services.limits.queue_bytes()),
            services,
            origin,
            status: watch::Sender::new(status),
            grants: watch::Sender::new(Arc::new(grants)),
            control: Mutex::new(Control::new(!record.is_disabled, record.decisions)),
            start_requested: Notify::new(),
            startup_awaited: Notify::new(),
            call_order_lock: Mutex::new(()),
        })
    }

    pub fn id(&self) -> &str {
        &self.origin.id
    }

    pub fn get_limits(&self) -> &Limits {
        &self.services.limits
    }

    pub fn get_state(&self) -> PluginState {
        self.status.borrow().phase.get_state()
    }

    pub fn get_manifest(&self) -> Result<Arc<Manifest>> {
        self.status.borrow().manifest.clone().map_err(|error| RpcError::new(ErrorCode::PluginUnavailable, error))
    }

    pub fn get_requested_grants(&self) -> Vec<Grant> {
        self.status.borrow().get_requested_grants()
    }

    pub fn get_grants(&self) -> Arc<Grants> {
        self.grants.borrow().clone()
    }

    /// Resolves when a grant that `permit` relies on is revoked.
    pub async fn wait_for_revocation(&self, permit: &Permit) {
        let _ = self.grants.subscribe().wait_for(|grants| !grants.is_permit_valid(permit)).await;
    }

    /// Returns the current run, which may still be activating. Never starts the plugin.
    pub fn get_instance(&self) -> Option<Arc<Instance>> {
        match &self.status.borrow().phase {
            Phase::Running(instance) | Phase::Starting(Some(instance)) => Some(instance.clone()),
            _ => None,
        }
    }

    /// Returns the registrations of the most recent run, whatever the current state.
    pub fn get_last_registrations(&self) -> Arc<Registrations> {
        self.status.borrow().registrations.clone()
    }

    /// Whether the plugin is being restarted after a crash of a run that had registered something.
    pub(super) fn is_recovering(&self) -> bool {
        let Status { phase, failure, registrations, .. } = &*self.status.borrow();
        matches!(phase, Phase::Starting(_)) && failure.is_some() && **registrations != Registrations::default()
    }

    /// Returns `PluginUnavailable` if the plugin is disabled or has failed.
    pub fn check_available(&self) -> Result<()> {
        self.check_status(&self.status.borrow())
    }

    pub(super) fn check_status(&self, status: &Status) -> Result<()> {
        if !matches!(status.phase, Phase::Disabled | Phase::Failed) {
            return Ok(());
        }
        let id = self.id();
        let Some(failure) = &status.failure else {
            return Err(RpcError::new(ErrorCode::PluginUnavailable, format_args!("the plugin {id} is disabled")));
        };
        let mut error =
            RpcError::new(ErrorCode::PluginUnavailable, format_args!("the plugin {id} failed: {}", failure.message));
        error.data.stack.clone_from(&failure.stack);
        Err(error)
    }

    pub(super) fn update_status(&self, change: impl FnOnce(&mut Status)) {
        self.status.send_modify(change);
        self.publish_status();
    }

    pub(super) fn publish_status(&self) {
        self.services.changed.send_replace(());
        // The shutdown puts plugins in the `Disabled` phase, which clients must not take for the user's choice.
        if !self.services.stopping.is_cancelled() && self.is_listed.load(Ordering::Relaxed) {
            self.services.events.publish_with(|| HostEvent::Plugin { plugin: Box::new(self.describe()) });
        }
    }

    pub fn describe(&self) -> client::Plugin {
        let (instance, id) = (self.get_instance(), self.id().to_owned());
        let process = instance.as_ref().map(|instance| &instance.process);
        let status = self.status.borrow();
        let (name, version, description) = match &status.manifest {
            Ok(manifest) => (manifest.name.clone(), manifest.version.clone(), manifest.description.clone()),
            Err(error) => (error.name.clone().unwrap_or(id.clone()), error.version.clone().unwrap_or_default(), None),
        };
        let add_consent_text = |grant: Grant| RequestedGrant { consent: grant.consent_text(), grant };
        let manifest = status.manifest.as_ref().ok();
        let icon = match &self.origin.code {
            PluginCode::Directory(directory) => {
                manifest.and_then(|manifest| Some(directory.join(manifest.icon.as_ref()?)))
            }
            PluginCode::Builtin { .. } => None,
        };
        client::Plugin {
            id,
            name,
            version,
            description,
            author: manifest.and_then(|manifest| manifest.author.clone()),
            license: manifest.and_then(|manifest| manifest.license.clone()),
            homepage: manifest.and_then(|manifest| manifest.homepage.clone()),
            icon,
            official: self.origin.is_official(),
            source: self.origin.source.clone(),
            installed: self.origin.is_installed,
            state: status.phase.get_state(),
            error: status.failure.clone(),
            permissions: Permissions {
                requested: status.get_requested_grants().into_iter().map(add_consent_text).collect(),
                granted: self.get_grants().get_active().to_vec(),
                unknown: status.manifest.is_err(),
            },
            pid: process.map(|process| process.pid()),
            memory_bytes: process.and_then(|process| process.get_memory_bytes().ok()).unwrap_or(0),
            cpu_ms: process.and_then(|process| process.get_cpu_time().ok()).unwrap_or_default().as_millis() as u64,
            programs: instance.as_ref().map_or_default(|instance| instance.capabilities.programs.list()),
            restarts: status.restart_count,
        }
    }
}
