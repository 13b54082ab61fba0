//! Starts a run of a plugin: forks a helper, connects its capabilities and reads its channel.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use plugd_os::zygote::HelperKind;
use plugd_protocol::manifest::{Manifest, Runtime};
use plugd_protocol::modules::Module;
use plugd_protocol::{ErrorCode, RpcError};
use tokio::time::Instant;

use super::channel_reader::{self, PluginRequestHandler};
use super::instance::Instance;
use super::legacy;
use super::plugin::Plugin;
use crate::capabilities::{CapabilityFactory, PluginContext, PluginIdentity, settings};
use crate::data_directory::create_private_directory;
use crate::helper::modules::Modules;
use crate::helper::{Helper, HelperSource, Inspector};
use crate::plugin_code::PluginCode;
use crate::{DataDirectory, Result, run_blocking};

pub struct InstanceLauncher {
    helpers: Arc<dyn HelperSource>,
    capabilities: CapabilityFactory,
    data_directory: DataDirectory,
    request_handler: OnceLock<Weak<dyn PluginRequestHandler>>,
    /// By plugin directory.
    inspectors: Mutex<HashMap<PathBuf, Arc<Inspector>>>,
    /// All watchdogs count their ticks from this instant, so that the daemon wakes once for all of them.
    pub(super) watchdog_epoch: Instant,
}

/// The `entry` parameter of `initialize`, and the source code that is attached to it.
pub(super) struct EntryModule {
    pub description: Vec<Module>,
    pub source: Vec<u8>,
}

impl InstanceLauncher {
    pub fn new(helpers: Arc<dyn HelperSource>, capabilities: CapabilityFactory, data_directory: DataDirectory) -> Self {
        Self {
            helpers,
            capabilities,
            data_directory,
            request_handler: OnceLock::new(),
            inspectors: Mutex::default(),
            watchdog_epoch: Instant::now(),
        }
    }

    /// Must be called before the first launch. The handler cannot be passed to `new`, as it depends on the registry.
    pub fn set_request_handler(&self, handler: &Arc<dyn PluginRequestHandler>) {
        self.request_handler.get_or_init(|| Arc::downgrade(handler));
    }

    /// Until `inspector` is closed, it is attached to each run of a dev override from `directory`.
    pub fn add_inspector(&self, directory: PathBuf, inspector: Arc<Inspector>) -> Result<()> {
        let mut inspectors = self.inspectors.lock();
        inspectors.retain(|_, inspector| !inspector.closed.is_cancelled());
        if inspectors.contains_key(&directory) {
            return Err(RpcError::new(
                ErrorCode::Refused,
                format_args!("{} is already being inspected", directory.display()),
            ));
        }
        inspectors.insert(directory, inspector);
        Ok(())
    }

    fn find_inspector(&self, plugin: &Plugin) -> Option<Arc<Inspector>> {
        let PluginCode::Directory(directory) = &plugin.origin.code else { return None };
        let inspector = self.inspectors.lock().get(directory).cloned()?;
        (plugin.is_dev_override.load(Ordering::Relaxed) && !inspector.closed.is_cancelled()).then_some(inspector)
    }

    /// Returns an instance that has run no plugin code. Pass the entry module to [`Instance::activate`].
    pub(super) async fn launch(
        &self,
        plugin: &Arc<Plugin>,
        manifest: &Arc<Manifest>,
        fingerprint: Option<String>,
    ) -> Result<(Arc<Instance>, EntryModule)> {
        let handler = self.request_handler.get().and_then(Weak::upgrade);
        let handler = handler.ok_or_else(|| RpcError::new(ErrorCode::Cancelled, "the host has been dropped"))?;
        let (origin, limits) = (&plugin.origin, plugin.services.limits);
        if origin.is_official() {
            legacy::migrate_files(&self.data_directory, &origin.id, &plugin.log).await;
        }
        if manifest.permissions.process_any || !manifest.permissions.process.programs.is_empty() {
            self.capabilities.shell.start_probe_now();
        }
        plugin.update_setting_hosts(manifest).await?;
        let identity = PluginIdentity {
            id: origin.id.clone(),
            storage_key: origin.storage_key.clone(),
            code: origin.code.clone(),
            is_installed: origin.is_installed,
            manifest: manifest.clone(),
            data_directory: self.data_directory.get_plugin_data_directory(&origin.storage_key),
            cache_directory: self.data_directory.get_plugin_cache_directory(&origin.storage_key),
        };
        let context = Arc::new(PluginContext::new(identity, limits, plugin.grants.subscribe(), plugin.log.clone()));

        let capabilities = self.capabilities.create(&context);
        let granted_files = Box::new(capabilities.files.clone());
        let is_installed = origin.is_installed;
        let (owned_context, is_official) = (context.clone(), origin.is_official());
        let prepare = run_blocking(move || {
            let identity = &owned_context.identity;
            if !is_official {
                settings::check_schemas(&identity.manifest)?;
            }
            create_private_directory(&identity.data_directory)?;
            let runtime = identity.manifest.runtime;
            if runtime == Runtime::Node {
                // It is missing at the first start. Whatever else cannot be removed stays until the next.
                let _ = std::fs::remove_dir_all(identity.get_temporary_directory());
                create_private_directory(&identity.get_temporary_directory())?;
            }
            let modules = Modules::new(
                identity.code.clone(),
                is_installed,
                runtime,
                granted_files,
                identity.cache_directory.clone(),
                limits,
            );
            let (description, source) = modules.read_entry(&identity.manifest.main)?;
            Ok((modules, EntryModule { description, source }))
        });
        let inspector = self.find_inspector(plugin);
        let kind = if inspector.is_some() { HelperKind::Inspected } else { HelperKind::Ordinary };
        let (Helper { process, channel }, (modules, entry)) =
            tokio::try_join!(self.helpers.take_helper(kind), prepare)?;
        if let Some(inspector) = inspector {
            inspector.add_helper(&channel, context.peer.clone()).await?;
        }

        let instance = Instance::new(plugin.clone(), context, capabilities, process, modules, fingerprint);
        tokio::spawn(channel_reader::serve(instance.clone(), handler, channel));
        Ok((instance, entry))
    }
}
