//! `api.process`: the programs that a plugin starts.

mod binaries;
mod broker_network;
mod broker_queries;
mod process_table;
mod sandbox;
mod spawn;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use nix::sys::signal::Signal;
use parking_lot::Mutex;
use plugd_protocol::programs::{EnvParams, KillParams, WhichParams, WhichResult};
use plugd_protocol::{ErrorCode, RpcError};
use process_table::ProcessTable;
pub use spawn::spawn;

use super::PluginContext;
use super::fs::Files;
use crate::Result;
use crate::audit::AuditLog;
use crate::grants::programs::{Runnable, Source};
use crate::helper::HostResponse;
use crate::system::installations::Installations;
use crate::system::listeners::Listeners;
use crate::system::resolver::NameResolver;
use crate::system::shell::Shell;
use crate::system::supervisors::Supervisors;

type Variables = BTreeMap<OsString, OsString>;
/// Applied on top of an environment. `None` unsets a variable.
pub type VariableChanges = BTreeMap<String, Option<String>>;

/// The services that the programs of all plugins share.
pub struct ProcessServices {
    pub audit: Arc<AuditLog>,
    pub installations: Installations,
    pub listeners: Arc<Listeners>,
    pub resolver: Arc<NameResolver>,
    pub shell: Arc<Shell>,
    pub supervisors: Arc<Supervisors>,
}

/// The programs of one run of one plugin.
pub struct Programs {
    context: Arc<PluginContext>,
    files: Arc<Files>,
    services: Arc<ProcessServices>,
    table: Mutex<ProcessTable>,
    /// The version of each of the plugin's `binaries` whose checksum was last verified.
    verified_binaries: Mutex<HashMap<String, binaries::FileVersion>>,
    /// Spawns since the helper and the audit log were last known to be up to date.
    unacknowledged_spawn_count: tokio::sync::Mutex<usize>,
    /// One program starts at a time, because a burst of forks would take every core from the other plugins.
    launch_lock: tokio::sync::Mutex<()>,
}

/// Does nothing for a program that has exited.
pub async fn kill(programs: &Programs, KillParams { handle, signal }: KillParams) -> Result<HostResponse> {
    let parse = |name: &str| {
        Signal::from_str(name)
            .map_err(|_| RpcError::invalid_params(format_args!("signal: {name:?} is not a name such as SIGINT")))
    };
    match signal.as_deref().map(parse).transpose()? {
        Some(signal) => programs.signal(handle, signal).await?,
        None => programs.stop(handle).await?,
    }
    Ok(HostResponse::default())
}

pub async fn which(programs: &Arc<Programs>, WhichParams { program }: WhichParams) -> Result<HostResponse> {
    let runnable = programs.context.get_grants().check_lookup(&program, programs.is_own_binary(&program))?;
    let path = match programs.find_executable(&runnable, &programs.get_default_directory()).await {
        Err(error) if error.is(ErrorCode::NotFound) => return Ok(HostResponse::default()),
        result => result?,
    };
    let real_path = path.canonicalize()?;
    Ok(HostResponse::from_value(&WhichResult {
        path: path.to_string_lossy().into_owned(),
        real_path: real_path.to_string_lossy().into_owned(),
    }))
}

/// Without `name`, returns every variable that the plugin may read.
pub async fn env(programs: &Programs, EnvParams { name }: EnvParams) -> Result<HostResponse> {
    let Some(name) = name else { return Ok(HostResponse::from_value(&programs.list_readable_variables().await)) };
    let environment = programs.services.shell.environment().await;
    let _permit = programs.context.get_grants().check_variable(&name)?;
    Ok(HostResponse::from_value(&environment.get(&name).as_deref().map(|value| value.to_string_lossy())))
}

impl Programs {
    pub fn new(context: Arc<PluginContext>, files: Arc<Files>, services: Arc<ProcessServices>) -> Arc<Self> {
        let (table, verified_binaries, unacknowledged_spawn_count, launch_lock) = Default::default();
        Arc::new(Self { context, files, services, table, verified_binaries, unacknowledged_spawn_count, launch_lock })
    }

    /// Waits for the login shell only if the plugin may read a variable.
    pub async fn list_readable_variables(&self) -> BTreeMap<String, String> {
        if !self.context.get_grants().may_read_variables() {
            return BTreeMap::new();
        }
        let (environment, grants) = (self.services.shell.environment().await, self.context.get_grants());
        let variables = environment.variables().filter_map(|(name, value)| Some((name.to_str()?, value)));
        let readable = variables.filter(|(name, _)| grants.check_variable(name).is_ok());
        readable.map(|(name, value)| (name.to_owned(), value.to_string_lossy().into_owned())).collect()
    }

    fn is_own_binary(&self, program: &str) -> bool {
        self.context.identity.manifest.binaries.contains_key(program)
    }

    /// The variables that the plugin sets for the program do not affect the lookup.
    async fn find_executable(self: &Arc<Self>, runnable: &Runnable, directory: &Path) -> Result<PathBuf> {
        let name = runnable.name();
        let cause = match runnable.source() {
            Source::Binary => return binaries::get_verified_copy(self, runnable).await,
            Source::Name => "is not installed, or is not on the login shell's PATH",
            Source::Path => "is not an executable file",
        };
        let path = self.services.shell.environment().await.find(name.as_ref(), directory);
        path.ok_or_else(|| RpcError::new(ErrorCode::NotFound, format_args!("the program {name:?} {cause}")))
    }

    /// For a call that belongs to no session. A workspace directory can be deleted while it is open.
    fn get_default_directory(&self) -> PathBuf {
        let directory = self.files.workspace.list_directories().into_iter().find(|directory| directory.is_dir());
        directory.unwrap_or_else(|| self.context.identity.data_directory.clone())
    }
}
