//! The loaded plugins, by id.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use parking_lot::{Mutex, RwLock};
use plugd_protocol::client::HostEvent;
use plugd_protocol::helper::Registrations;
use plugd_protocol::{ErrorCode, RpcError};
use tokio::sync::watch;

use super::dev_overrides::DevOverrides;
use super::install::PendingInstalls;
use super::plugin::{Plugin, PluginServices};
use crate::plugin_code::PluginCode;
use crate::system::protected_paths::ProtectedPaths;
use crate::{DataDirectory, Result};

pub struct PluginRegistry {
    pub(super) services: Arc<PluginServices>,
    pub(super) data_directory: DataDirectory,
    protected_paths: Arc<ProtectedPaths>,
    by_id: RwLock<BTreeMap<String, Arc<Plugin>>>,
    /// Held while a plugin is installed, replaced or removed.
    pub(super) write_lock: tokio::sync::Mutex<()>,
    pub(super) dev_overrides: Mutex<DevOverrides>,
    pub(super) pending_installs: PendingInstalls,
}

impl PluginRegistry {
    pub fn new(services: PluginServices, data_directory: DataDirectory, protected_paths: Arc<ProtectedPaths>) -> Self {
        let (by_id, write_lock, dev_overrides, pending_installs) = Default::default();
        Self {
            services: Arc::new(services),
            data_directory,
            protected_paths,
            by_id,
            write_lock,
            dev_overrides,
            pending_installs,
        }
    }

    pub fn get(&self, id: &str) -> Result<Arc<Plugin>> {
        self.by_id.read().get(id).cloned().ok_or_else(|| RpcError::not_found("plugin", id))
    }

    /// Returns the plugins in id order, which is also the order of their hooks.
    pub fn list(&self) -> Vec<Arc<Plugin>> {
        self.by_id.read().values().cloned().collect()
    }

    /// The receiver is notified when a plugin's state, grants or registrations change.
    pub fn subscribe_to_changes(&self) -> watch::Receiver<()> {
        self.services.changed.subscribe()
    }

    /// Returns the registrations of the plugins that match `filter`, once none of them is starting.
    pub async fn wait_for_registrations(
        &self,
        filter: impl Fn(&Plugin) -> bool,
    ) -> Vec<(Arc<Plugin>, Arc<Registrations>)> {
        let plugins = self.list().into_iter().filter(|plugin| filter(plugin));
        join_all(plugins.map(pair_with_registrations)).await
    }

    /// Returns the first plugin, by id, whose registrations match `predicate`. Waits for starting plugins only
    /// until there is a match.
    pub async fn find(&self, predicate: impl Fn(&Registrations) -> bool) -> Option<Arc<Plugin>> {
        // A plugin that is restarting after a crash will register what it did before.
        let may_match = |plugin: &Arc<Plugin>| !plugin.is_recovering() || predicate(&plugin.get_last_registrations());
        let candidates = self.list().into_iter().filter(may_match);
        let mut pending: FuturesUnordered<_> = candidates.map(pair_with_registrations).collect();
        while let Some((plugin, registrations)) = pending.next().await {
            if predicate(&registrations) {
                // With several matches, the result must not depend on which future resolved first.
                return self.find_without_waiting(&predicate).or(Some(plugin));
            }
        }
        None
    }

    /// Like [`Self::find`], using each plugin's most recent registrations.
    pub fn find_without_waiting(&self, predicate: impl Fn(&Registrations) -> bool) -> Option<Arc<Plugin>> {
        let mut plugins = self.list().into_iter();
        plugins.find(|plugin| plugin.check_available().is_ok() && predicate(&plugin.get_last_registrations()))
    }

    pub async fn shut_down(&self) {
        join_all(self.list().iter().map(Plugin::shut_down)).await;
        self.by_id.write().clear();
    }

    /// Adds or replaces `plugins`. Fails once the shutdown has begun, since it would not stop them.
    pub(super) fn insert(&self, plugins: &[Arc<Plugin>]) -> Result<()> {
        let mut by_id = self.by_id.write();
        self.check_not_stopping()?;
        by_id.extend(plugins.iter().map(|plugin| (plugin.id().to_owned(), plugin.clone())));
        self.update_protected_paths(&by_id);
        Ok(())
    }

    pub(super) async fn remove(&self, plugin: &Arc<Plugin>) {
        plugin.shut_down().await;
        let mut by_id = self.by_id.write();
        by_id.remove(plugin.id());
        self.update_protected_paths(&by_id);
        drop(by_id);
        self.services.changed.send_replace(());
        self.services.events.publish(&HostEvent::PluginRemoved { plugin: plugin.id().to_owned() });
    }

    pub(super) fn check_not_stopping(&self) -> Result<()> {
        if self.services.stopping.is_cancelled() {
            return Err(RpcError::new(ErrorCode::Cancelled, "the daemon is stopping"));
        }
        Ok(())
    }

    fn update_protected_paths(&self, by_id: &BTreeMap<String, Arc<Plugin>>) {
        let directories = by_id.values().filter_map(|plugin| match &plugin.origin.code {
            PluginCode::Directory(directory) => Some(directory.clone()),
            PluginCode::Builtin { .. } => None,
        });
        self.protected_paths.set_plugin_directories(directories.collect());
        self.protected_paths.set_manifests(by_id.values().filter_map(|plugin| plugin.get_manifest().ok()).collect());
    }
}

async fn pair_with_registrations(plugin: Arc<Plugin>) -> (Arc<Plugin>, Arc<Registrations>) {
    let registrations = plugin.wait_for_registrations().await;
    (plugin, registrations)
}
