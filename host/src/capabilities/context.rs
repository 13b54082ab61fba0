//! What a capability knows about the plugin that it serves.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use plugd_protocol::helper::Environment;
use plugd_protocol::manifest::{Manifest, Runtime};
use plugd_protocol::{ErrorCode, Limits, RpcError};
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use super::log::PluginLog;
use crate::Result;
use crate::grants::{Grants, Permit};
use crate::helper::Peer;
use crate::plugin_code::PluginCode;
use crate::storage_key::StorageKey;

/// How many of a plugin's read-only disk operations run at once.
const MAX_CONCURRENT_READS: u32 = 4;

/// Which plugin is running, and where its files are.
pub struct PluginIdentity {
    pub id: String,
    pub storage_key: StorageKey,
    pub code: PluginCode,
    /// It was copied into the data directory, and does not run in place.
    pub is_installed: bool,
    pub manifest: Arc<Manifest>,
    /// `api.paths.data`.
    pub data_directory: PathBuf,
    pub cache_directory: PathBuf,
}

impl PluginIdentity {
    /// Returns `os.tmpdir()` of the Node runtime, which is emptied whenever the plugin starts.
    pub fn get_temporary_directory(&self) -> PathBuf {
        self.cache_directory.join("tmp")
    }

    pub fn describe_environment(&self) -> Environment {
        let to_text = |path: &Path| path.to_string_lossy().into_owned();
        let plugin_directory = match &self.code {
            PluginCode::Directory(path) => to_text(path),
            PluginCode::Builtin { .. } => String::new(),
        };
        match self.manifest.runtime {
            Runtime::Web => Environment { plugin_directory, ..Environment::default() },
            Runtime::Node => Environment {
                runtime: Runtime::Node,
                plugin_directory,
                home_directory: to_text(&std::env::home_dir().unwrap_or_else(|| self.data_directory.clone())),
                temporary_directory: to_text(&self.get_temporary_directory()),
                user_id: nix::unistd::geteuid().as_raw(),
                group_id: nix::unistd::getegid().as_raw(),
            },
        }
    }
}

/// One run of one plugin.
pub struct PluginContext {
    pub identity: PluginIdentity,
    pub limits: Limits,
    /// The channel to its helper.
    pub peer: Arc<Peer>,
    pub log: Arc<PluginLog>,
    /// Cancelled when the run ends, before its programs are stopped.
    pub ended: CancellationToken,
    grants: watch::Receiver<Arc<Grants>>,
    /// A read-only operation takes one permit, and any other takes all. Permits are granted in request order.
    io_permits: Semaphore,
    keep_alive_count: Arc<()>,
}

/// Prevents an on-demand plugin from being stopped as idle.
pub struct KeepAliveGuard {
    _count: Arc<()>,
}

impl PluginContext {
    pub fn new(
        identity: PluginIdentity,
        limits: Limits,
        grants: watch::Receiver<Arc<Grants>>,
        log: Arc<PluginLog>,
    ) -> Self {
        let (ended, keep_alive_count) = Default::default();
        let io_permits = Semaphore::new(MAX_CONCURRENT_READS as usize);
        Self { identity, limits, peer: Peer::new(limits), log, ended, grants, io_permits, keep_alive_count }
    }

    pub fn get_grants(&self) -> Arc<Grants> {
        self.grants.borrow().clone()
    }

    /// Resolves when a grant that `permit` relies on is revoked, or the run ends.
    pub async fn wait_for_revocation(&self, permit: &Permit) {
        let mut grants = self.grants.clone();
        let revocation = async { drop(grants.wait_for(|grants| !grants.is_permit_valid(permit)).await) };
        self.ended.run_until_cancelled(revocation).await;
    }

    /// Runs the plugin's disk operations one at a time, in request order, and only while the helper reads its
    /// responses. A plugin can therefore exhaust neither the host's threads, the database queue, nor memory.
    pub async fn run_serialized<T>(&self, operation: impl AsyncFnOnce() -> Result<T>) -> Result<T> {
        self.run_with_permits(MAX_CONCURRENT_READS, operation).await
    }

    /// Like [`Self::run_serialized`], but consecutive read-only operations overlap.
    pub async fn run_read_only<T>(&self, operation: impl AsyncFnOnce() -> Result<T>) -> Result<T> {
        let run = async || {
            let outcome = operation().await;
            // The responses of the others may have filled the queue meanwhile.
            self.peer.wait_for_capacity().await;
            outcome
        };
        self.run_with_permits(1, run).await
    }

    async fn run_with_permits<T>(&self, permit_count: u32, operation: impl AsyncFnOnce() -> Result<T>) -> Result<T> {
        let _permits = self.io_permits.acquire_many(permit_count).await;
        self.peer.wait_for_capacity().await;
        if self.ended.is_cancelled() {
            return Err(RpcError::new(ErrorCode::Cancelled, "the plugin has stopped"));
        }
        operation().await
    }

    /// Waits for the operations that are queued in [`Self::run_serialized`].
    pub async fn wait_for_disk_operations(&self) {
        drop(self.io_permits.acquire_many(MAX_CONCURRENT_READS).await);
    }

    pub fn acquire_keep_alive(&self) -> KeepAliveGuard {
        KeepAliveGuard { _count: self.keep_alive_count.clone() }
    }

    pub fn is_kept_alive(&self) -> bool {
        Arc::strong_count(&self.keep_alive_count) > 1
    }
}
