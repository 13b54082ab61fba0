//! `api.fs`, `node:fs` and `api.workspace`.
//!
//! A path is resolved to its real path, which `plugd_policy` checks. It is then opened from the granted directory
//! without following any symlink, so one that appears in between makes the call fail.

mod access;
#[cfg(target_os = "linux")]
mod cached;
mod dependencies;
mod disk;
mod listing;
mod module_access;
mod open_files;
mod operations;
mod watch;
mod write_scope;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use nix::errno::Errno;
use parking_lot::Mutex;
use plugd_package::WorkspaceDependencies;
use plugd_protocol::json::parse;
use plugd_protocol::{ErrorCode, RpcError};

pub use self::access::list_granted_directories;
use self::access::{FileAccess, ReadScope};
use super::PluginContext;
use crate::helper::HostResponse;
use crate::system::protected_paths::ProtectedPaths;
use crate::system::shell::Shell;
use crate::system::workspace::Workspace;
use crate::{Result, run_blocking};

/// The file access of one run of one plugin.
pub struct Files {
    context: Arc<PluginContext>,
    shell: Arc<Shell>,
    pub workspace: Arc<Workspace>,
    pub protected_paths: Arc<ProtectedPaths>,
    read_scope: Mutex<Option<Arc<ReadScope>>>,
    write_scope: Mutex<Option<Arc<write_scope::WriteScope>>>,
    dependencies: OnceLock<Option<WorkspaceDependencies>>,
    open_files: open_files::OpenFiles,
    watches: watch::Watches,
}

/// What an operation can change.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// Nothing, so it may overlap with other such operations.
    Read,
    /// The plugin's open files or watches.
    Handle,
    /// A file. It waits for the login shell, whose PATH is protected.
    Write,
}

impl Files {
    pub fn new(
        context: Arc<PluginContext>,
        shell: Arc<Shell>,
        workspace: Arc<Workspace>,
        protected_paths: Arc<ProtectedPaths>,
    ) -> Arc<Self> {
        let (read_scope, write_scope, dependencies, open_files, watches) = Default::default();
        Arc::new(Self {
            context,
            shell,
            workspace,
            protected_paths,
            read_scope,
            write_scope,
            dependencies,
            open_files,
            watches,
        })
    }

    /// Handles the request `method`, which starts with `fs/`.
    pub async fn handle(self: &Arc<Self>, method: &str, params: &str, content: Vec<u8>) -> Result<HostResponse> {
        use Effect::{Handle, Read, Write};
        match method {
            "fs/read" => self.run_with_shortcut(Read, parse(params)?, cached::read, operations::read).await,
            "fs/stat" => self.run_with_shortcut(Read, parse(params)?, cached::stat, operations::stat).await,
            "fs/list" => self.run(Read, parse(params)?, listing::list).await,
            "fs/readlink" => self.run(Read, parse(params)?, operations::read_link).await,
            "fs/realpath" => {
                self.run_with_shortcut(Read, parse(params)?, cached::get_real_path, operations::get_real_path).await
            }
            "fs/watch" => self.run(Handle, parse(params)?, watch::start).await,
            "fs/unwatch" => self.run(Handle, parse(params)?, watch::stop).await,

            "fs/access" => self.run(Write, parse(params)?, operations::check_access).await,
            "fs/write" => {
                self.run(Write, parse(params)?, move |access, params| operations::write(access, params, &content)).await
            }
            "fs/mkdir" => self.run(Write, parse(params)?, operations::create_directory).await,
            "fs/remove" => self.run(Write, parse(params)?, operations::remove).await,
            "fs/rename" => self.run(Write, parse(params)?, operations::rename).await,
            "fs/copy" => self.run(Write, parse(params)?, operations::copy).await,
            "fs/link" => self.run(Write, parse(params)?, operations::create_hard_link).await,
            "fs/symlink" => self.run(Write, parse(params)?, operations::create_symlink).await,
            "fs/set_metadata" => self.run(Write, parse(params)?, operations::set_metadata).await,

            "fs/open" => {
                let params: plugd_protocol::files::OpenParams = parse(params)?;
                let effect = if params.flags.is_some_and(disk::can_modify) { Write } else { Handle };
                self.run_with_shortcut(effect, params, cached::open, open_files::open).await
            }
            "fs/close" => self.run_with_shortcut(Handle, parse(params)?, cached::close, open_files::close).await,
            "fs/file_read" => {
                self.run_with_shortcut(Handle, parse(params)?, cached::read_open_file, open_files::read).await
            }
            "fs/file_stat" => {
                self.run_with_shortcut(Read, parse(params)?, cached::stat_open_file, open_files::stat).await
            }
            "fs/file_sync" => self.run(Handle, parse(params)?, open_files::sync).await,
            "fs/file_write" => {
                self.run(Write, parse(params)?, move |access, params| open_files::write(access, params, &content)).await
            }
            "fs/file_truncate" => self.run(Write, parse(params)?, open_files::truncate).await,
            "fs/file_set_metadata" => self.run(Write, parse(params)?, open_files::set_metadata).await,
            _ => Err(RpcError::method_not_found(method)),
        }
    }

    pub fn list_workspace_directories(&self) -> Result<Vec<PathBuf>> {
        let _permit = self.context.get_grants().see_workspace()?;
        Ok(self.workspace.list_directories())
    }

    async fn run<Params: Send + 'static>(
        self: &Arc<Self>,
        effect: Effect,
        params: Params,
        operation: impl FnOnce(&FileAccess, Params) -> Result<HostResponse> + Send + 'static,
    ) -> Result<HostResponse> {
        self.run_with_shortcut(effect, params, |_, _| None, operation).await
    }

    /// Runs `operation` on a thread that may block, unless `shortcut` can respond without blocking.
    async fn run_with_shortcut<Params: Send + 'static>(
        self: &Arc<Self>,
        effect: Effect,
        params: Params,
        shortcut: fn(&Self, &Params) -> Option<HostResponse>,
        operation: impl FnOnce(&FileAccess, Params) -> Result<HostResponse> + Send + 'static,
    ) -> Result<HostResponse> {
        let run = async move || {
            if let Some(response) = shortcut(self, &params) {
                return Ok(response);
            }
            let needs_shell = effect == Effect::Write && self.can_write_outside_own_directories();
            let environment = if needs_shell { Some(self.shell.environment().await) } else { None };
            let access = FileAccess { files: self.clone(), environment };
            // The helper may be blocked in a synchronous call, and a slow disk is not its fault.
            let _stall = self.context.peer.begin_host_stall();
            run_blocking(move || operation(&access, params)).await
        };
        if effect == Effect::Read {
            self.context.run_read_only(run).await
        } else {
            self.context.run_serialized(run).await
        }
    }
}

/// Only Linux can look up a path without the risk of blocking.
#[cfg(not(target_os = "linux"))]
mod cached {
    pub(super) use self::{decline as read_open_file, decline as stat, decline as stat_open_file};
    pub(super) use self::{decline as close, decline as get_real_path, decline as open, decline as read};

    pub(super) fn decline<Params>(_: &super::Files, _: &Params) -> Option<super::HostResponse> {
        None
    }
}

/// Returns a function that converts the failure of an operation on `path`, as the plugin wrote it.
fn describe_failure(path: &str) -> impl Fn(io::Error) -> RpcError {
    move |error| {
        let code = match (error.kind(), error.raw_os_error()) {
            (io::ErrorKind::NotFound, _) => ErrorCode::NotFound,
            (io::ErrorKind::QuotaExceeded, None) => ErrorCode::LimitExceeded,
            _ => ErrorCode::SystemError,
        };
        let failure = RpcError::new(code, format_args!("{path}: {error}"));
        match get_errno_name(&error) {
            Some(name) => failure.with_errno(name),
            None => failure,
        }
    }
}

fn get_errno_name(error: &io::Error) -> Option<String> {
    let errno = match (error.raw_os_error(), error.kind()) {
        (Some(number), _) => Errno::from_raw(number),
        (None, io::ErrorKind::IsADirectory) => Errno::EISDIR,
        (None, io::ErrorKind::PermissionDenied) => Errno::EACCES,
        (None, io::ErrorKind::InvalidInput) => Errno::EINVAL,
        (None, _) => return None,
    };
    Some(format!("{errno:?}"))
}
