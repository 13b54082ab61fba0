//! Configures and starts a host.

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use plugd_os::executable::Executable;
use plugd_protocol::Limits;
use plugd_protocol::manifest::Manifest;
use plugd_protocol::permission::{Grant, Permission};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::audit::AuditLog;
use crate::capabilities::CapabilityFactory;
use crate::capabilities::net::Network;
use crate::capabilities::process::ProcessServices;
use crate::client_api::methods::subscriptions::EventSources;
use crate::client_api::methods::system::InfoSources;
use crate::client_api::methods::workspace::{WorkspaceServices, reopen_remembered};
use crate::client_api::methods::{self, MethodTable};
use crate::client_api::{ClientApi, DaemonLifetime, WebServer};
use crate::db::{self, Database};
use crate::events::EventBus;
use crate::helper::{HelperSource, Zygote};
use crate::host::{Host, HostServices};
use crate::plugin_api::{AppMethod, AppMethods, Caller, PluginApi};
use crate::plugins::{
    Consent, GrantSuggester, GrantSync, InstanceLauncher, PluginRegistry, PluginRequestHandler, PluginServices,
};
use crate::sessions::SessionManager;
use crate::system::listeners::Listeners;
use crate::system::protected_paths::ProtectedPaths;
use crate::system::resolver::NameResolver;
use crate::system::shell::{Environment, Shell};
use crate::system::supervisors::Supervisors;
use crate::system::workspace::Workspace;
use crate::{DataDirectory, Result, StartError};

#[derive(Default)]
pub struct Builder {
    /// Replaces the zygote as the source of helpers, in unit tests.
    pub(crate) helper_source: Option<Arc<dyn HelperSource>>,
    data: Option<PathBuf>,
    helper: Option<PathBuf>,
    plugin_parents: Vec<PathBuf>,
    limits: Limits,
    app_methods: HashMap<String, AppMethod>,
    pinned_names: HashMap<String, Vec<IpAddr>>,
    allows_missing_seccomp: bool,
}

impl Builder {
    /// The data directory. By default it is the user's, shared with the `plugd` command.
    pub fn data(mut self, directory: impl Into<PathBuf>) -> Self {
        self.data = Some(directory.into());
        self
    }

    /// The `plugd` binary that runs helpers and process supervisors. It must have this library's version.
    /// By default it is looked up on PATH.
    pub fn helper(mut self, program: impl Into<PathBuf>) -> Self {
        self.helper = Some(program.into());
        self
    }

    /// Loads plugins in place, without copying. `parent` is a plugin, or a directory of plugins.
    pub fn plugins(mut self, parent: impl Into<PathBuf>) -> Self {
        self.plugin_parents.push(parent.into());
        self
    }

    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Makes `fetch` use `addresses` for `name` without a DNS lookup. They are checked like any others.
    pub fn resolve(mut self, name: &str, addresses: Vec<IpAddr>) -> Self {
        self.pinned_names.insert(name.to_ascii_lowercase(), addresses);
        self
    }

    /// Runs plugins even if the kernel cannot apply their seccomp filter. V8 is then the only complete barrier.
    pub fn allow_missing_seccomp(mut self, is_allowed: bool) -> Self {
        self.allows_missing_seccomp = is_allowed;
        self
    }

    /// Adds a method for `api.host.call`. Its name begins with `app/`, and its permission with `app.`.
    pub fn method<F>(
        mut self,
        name: &str,
        permission: &str,
        handler: impl Fn(Caller, Value) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Value>> + Send + 'static,
    {
        let handler = Arc::new(move |caller, params| handler(caller, params).boxed());
        self.app_methods.insert(name.to_owned(), AppMethod { permission: Permission::named(permission), handler });
        self
    }

    /// Starts the data directory's only daemon. Returns while the plugins are still starting.
    pub async fn start(self) -> Result<Host, StartError> {
        let data_directory = DataDirectory::open(self.data.as_deref())?;
        match self.start_daemon(data_directory.clone()).await {
            // This attempt found the damage, and the next one repairs it.
            Err(_) if db::repair::is_marked_damaged(&data_directory.get_database_path()) => {
                self.start_daemon(data_directory).await
            }
            outcome => outcome,
        }
    }

    async fn start_daemon(&self, data_directory: DataDirectory) -> Result<Host, StartError> {
        let workspace = Arc::<Workspace>::default();
        let host = self.build_services(data_directory, true, workspace.clone())?;
        let HostServices { database, zygote, stopping, plugins, sessions, .. } = &*host.services;
        let zygote = zygote.clone();
        tokio::spawn(stopping.clone().run_until_cancelled_owned(async move { zygote.maintain_prefork().await }));
        let outcome = tokio::try_join!(
            reopen_remembered(&workspace, database),
            sessions.load(),
            plugins.load_all(&self.plugin_parents)
        );
        if outcome.is_ok() {
            sessions.resume_queues();
        }
        host.shut_down_on_error(outcome.map(drop)).await
    }

    /// Runs only the plugin in `directory`, even beside a daemon. `request_consent` receives its missing grants, if any.
    pub async fn start_standalone(
        self,
        directory: &Path,
        workspace_directory: &Path,
        request_consent: impl FnOnce(&Manifest, &[Grant]) -> Consent,
    ) -> Result<Host, StartError> {
        let workspace = Arc::<Workspace>::default();
        // The root and the home directory are refused, which leaves the workspace empty.
        let _ = workspace.open(workspace_directory);
        let host = self.build_services(DataDirectory::open(self.data.as_deref())?, false, workspace)?;
        let outcome = host.services.plugins.load_standalone(directory, request_consent).await;
        host.shut_down_on_error(outcome).await
    }

    /// Constructs the services from the lowest layer up.
    fn build_services(
        &self,
        data_directory: DataDirectory,
        is_daemon: bool,
        workspace: Arc<Workspace>,
    ) -> Result<Host, StartError> {
        let limits = self.limits;
        let app_methods = Arc::new(AppMethods::new(self.app_methods.clone())?);
        let (stopping, stopped) = (CancellationToken::new(), CancellationToken::new());
        let to_data_error = |cause| StartError::DataDirectory { path: data_directory.root().to_owned(), cause };
        let daemon_lock = is_daemon.then(|| data_directory.lock()).transpose()?;

        // The zygote starts first, so that V8 initializes while the database opens.
        let helper = self.helper.clone().unwrap_or_else(|| "plugd".into());
        let to_helper_error = |cause| StartError::Helper { path: helper.clone(), cause };
        let program = find_executable(&helper).map_err(to_helper_error)?;
        let executable = Executable::open(&program);
        let zygote =
            Arc::new(Zygote::start(executable.clone(), limits, self.allows_missing_seccomp).map_err(to_helper_error)?);

        let supervisors = Arc::new(Supervisors::new(executable, &data_directory, limits).map_err(to_data_error)?);
        let database = Arc::new(Database::open(&data_directory, is_daemon)?);
        if is_daemon {
            tokio::spawn(db::settings::migrate_secrets(database.clone()));
        }
        let events = Arc::<EventBus>::default();
        let audit = Arc::new(AuditLog::new(database.clone(), events.clone(), limits.audit_entries));
        let listeners = Arc::<Listeners>::default();
        let shell = Arc::new(Shell::start(&supervisors, limits));
        let protected_paths =
            Arc::new(ProtectedPaths::new(data_directory.root().to_owned(), program, listeners.clone(), shell.clone()));

        let resolver = Arc::new(NameResolver::new(self.pinned_names.clone()));
        let process_services = ProcessServices {
            audit: audit.clone(),
            installations: Default::default(),
            listeners: listeners.clone(),
            resolver: resolver.clone(),
            shell: shell.clone(),
            supervisors: supervisors.clone(),
        };
        let capabilities = CapabilityFactory {
            database: database.clone(),
            shell: shell.clone(),
            process_services: Arc::new(process_services),
            workspace: workspace.clone(),
            protected_paths: protected_paths.clone(),
            network: Arc::new(Network::new(resolver, shell.clone(), listeners.clone())),
        };

        let helpers = self.helper_source.clone().unwrap_or_else(|| zygote.clone());
        let launcher = Arc::new(InstanceLauncher::new(helpers, capabilities, data_directory.clone()));
        let grant_sync = Arc::new(GrantSync::bind(data_directory.get_hosts_directory()).map_err(to_data_error)?);
        let plugin_services = PluginServices {
            limits,
            database: database.clone(),
            events: events.clone(),
            audit: audit.clone(),
            launcher: launcher.clone(),
            grant_sync: grant_sync.clone(),
            changed: Default::default(),
            stopping: stopping.clone(),
        };
        let plugins = Arc::new(PluginRegistry::new(plugin_services, data_directory.clone(), protected_paths.clone()));

        let sessions = SessionManager::new(
            limits,
            database.clone(),
            events.clone(),
            workspace.clone(),
            plugins.clone(),
            listeners.clone(),
            stopping.clone(),
        );

        let plugin_api: Arc<dyn PluginRequestHandler> =
            Arc::new(PluginApi::new(sessions.clone(), events.clone(), app_methods.clone()));
        launcher.set_request_handler(&plugin_api);

        let mut table = MethodTable::new();
        let info_sources = InfoSources {
            limits,
            data_directory: data_directory.clone(),
            zygote: zygote.clone(),
            shell: shell.clone(),
            listeners: listeners.clone(),
        };
        methods::system::register(&mut table, info_sources, &audit);
        methods::secrets::register(&mut table, &database);
        let workspace_services = WorkspaceServices {
            workspace: workspace.clone(),
            database: database.clone(),
            events: events.clone(),
            is_daemon,
        };
        methods::workspace::register(&mut table, workspace_services);
        let grant_suggester = GrantSuggester {
            plugins: plugins.clone(),
            data_directory: data_directory.clone(),
            workspace: workspace.clone(),
            protected_paths,
            listeners: listeners.clone(),
            shell: shell.clone(),
        };
        methods::plugins::register(&mut table, &plugins, grant_suggester);
        methods::inspector::register(&mut table, &launcher, &listeners, limits);
        methods::extensions::register(&mut table, &plugins, &sessions, &events);
        methods::app::register(&mut table, &app_methods);
        methods::sessions::register(&mut table, &sessions);
        let event_sources = EventSources { events, sessions: sessions.clone(), database: database.clone() };
        methods::subscriptions::register(&mut table, event_sources);
        let lifetime = Arc::new(DaemonLifetime::new(sessions.clone(), listeners.clone(), stopping.clone()));
        methods::lifetime::register(&mut table, &lifetime, &workspace);
        let client_api = Arc::new(ClientApi::new(
            limits,
            table.into_methods(),
            plugins.clone(),
            sessions.clone(),
            lifetime.clone(),
            stopped.clone(),
        ));
        let web_server =
            Arc::new(WebServer::new(client_api.clone(), database.clone(), listeners.clone(), stopping.clone()));

        let services = HostServices {
            data_directory,
            database,
            listeners,
            shell,
            supervisors,
            zygote,
            grant_sync,
            plugins,
            sessions,
            _plugin_api: plugin_api,
            client_api,
            web_server,
            lifetime,
            stopping,
            stopped,
            daemon_lock: Mutex::new(daemon_lock),
        };
        let host = Host { services: Arc::new(services) };
        tokio::spawn(host.clone().shut_down_if_database_is_lost());
        Ok(host)
    }
}

impl Host {
    pub fn builder() -> Builder {
        Builder::default()
    }

    async fn shut_down_on_error(&self, outcome: Result<()>) -> Result<Self, StartError> {
        if let Err(error) = outcome {
            self.shutdown().await;
            return Err(error.into());
        }
        Ok(self.clone())
    }
}

/// Helpers start with no PATH and in another directory, so `program` is resolved to an absolute path here.
fn find_executable(program: &Path) -> std::io::Result<PathBuf> {
    let found = Environment::from_daemon(&[]).find(program, Path::new(""));
    std::path::absolute(found.ok_or_else(|| std::io::Error::other("the file is missing or not executable"))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_helper_is_a_name_on_path_or_a_path_and_must_be_executable() {
        assert!(find_executable("sh".as_ref()).unwrap().is_absolute());
        assert_eq!(find_executable("/bin/sh".as_ref()).unwrap(), Path::new("/bin/sh"));
        assert_eq!(
            find_executable("./Cargo.toml".as_ref()).unwrap_err().to_string(),
            "the file is missing or not executable"
        );
    }
}
