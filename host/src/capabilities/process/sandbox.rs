//! Computes the sandbox of a confined program from the plugin's grants: its paths, variables and limits.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use plugd_os::confine::{Confinement, SandboxPolicy, TreeLimits};
use plugd_policy::files::{DirectoryKind, Exclusions, GrantedDirectory};
use plugd_policy::git::Repository;
use plugd_policy::symlinks::resolve_user_symlinks;
use plugd_protocol::permission::{Grant, Permission};
use plugd_protocol::{ErrorCode, RpcError};
use tempfile::TempDir;

use super::broker_queries::BrokerConnection;
use super::{Programs, Variables};
use crate::Result;
use crate::capabilities::fs;
use crate::grants::Grants;
use crate::grants::programs::{Runnable, Source, is_public_variable};
use crate::plugin_code::PluginCode;
use crate::system::git_config::find_git_configuration;
use crate::system::installations::{self, DOWNLOAD_CACHES, Installation};
use crate::system::shell::Environment;

/// These name trusted certificates. A plugin with a `net` grant inherits them, and may read the files.
const CERTIFICATE_VARIABLES: &[&str] = &[
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];
/// The parts of a working tree that tools execute from a subdirectory. The broker can open files, but not execute them.
const WORKING_TREE_EXECUTABLES: &[&str] = &[".githooks", ".husky", "node_modules"];

pub(super) struct Sandbox {
    pub confinement: Confinement,
    pub broker: BrokerConnection,
    pub variables: Variables,
}

struct SandboxBuilder<'a> {
    programs: &'a Programs,
    grants: &'a Grants,
    environment: &'a Environment,
    home: Option<PathBuf>,
    private_paths: Vec<PathBuf>,
    policy: SandboxPolicy,
    variables: Variables,
}

/// Also adds the grants that the sandbox depends on to the permit of `runnable`. Blocks.
pub(super) fn create_sandbox(
    programs: &Programs,
    runnable: &mut Runnable,
    program: &Path,
    environment: &Environment,
) -> Result<Sandbox> {
    let grants = programs.context.get_grants();
    grants.include_sandbox_grants(runnable);
    let refuse = |cause: &dyn std::fmt::Display| {
        RpcError::new(ErrorCode::Refused, format_args!("{} cannot run confined: {cause}", runnable.name()))
    };
    let limits = programs.context.limits;
    let temporary_directory = create_temporary_directory()?;
    let policy = SandboxPolicy {
        temporary_directory: temporary_directory.path().to_owned(),
        limits: TreeLimits { memory_bytes: limits.program_memory_mib << 20, process_count: limits.program_processes },
        ..SandboxPolicy::default()
    };
    let mut builder = SandboxBuilder {
        programs,
        grants: &grants,
        environment,
        home: std::env::home_dir().and_then(|home| home.canonicalize().ok()),
        private_paths: programs.files.protected_paths.list_private_paths(),
        policy,
        variables: Variables::new(),
    };
    builder.add_file_grants().map_err(|cause| refuse(&cause))?;
    builder.add_installations(runnable, program);
    builder.add_repositories();
    builder.add_network();
    builder.add_inherited_variables();

    let SandboxBuilder { mut policy, variables, .. } = builder;
    policy.readable_paths.sort();
    policy.readable_paths.dedup_by(|path, parent| path.starts_with(parent));
    let (confinement, queries) = Confinement::new(&policy).map_err(|cause| refuse(&cause))?;
    let broker = BrokerConnection { queries, writable_directories: policy.writable_directories, temporary_directory };
    Ok(Sandbox { confinement, broker, variables })
}

/// Not inside the data directory, whose path can be too long for the Unix sockets that programs create in TMPDIR.
fn create_temporary_directory() -> std::io::Result<TempDir> {
    let permissions = std::fs::Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix("plugd-").permissions(permissions).tempdir_in(std::env::temp_dir().canonicalize()?)
}

impl SandboxBuilder<'_> {
    fn add_file_grants(&mut self) -> Result<(), String> {
        let (files, identity) = (&self.programs.files, &self.programs.context.identity);
        for GrantedDirectory { path, kind } in fs::list_granted_directories(files, &Permission::FS_READ) {
            // Landlock cannot exclude part of a directory.
            if kind == DirectoryKind::Data || !self.overlaps_private_path(&path) {
                self.policy.readable_paths.push(path);
            } else if !matches!(&identity.code, PluginCode::Directory(code) if *code == path) {
                let path = path.display();
                return Err(format!("the fs.read directory {path} contains the daemon's data; grant a narrower one"));
            }
        }
        self.policy.writable_directories = fs::list_granted_directories(files, &Permission::FS_WRITE);
        self.create_missing_directories();

        let is_missing =
            |grant: Grant| grant.permission == Permission::FS_READ && !self.grants.get_active().contains(&grant);
        self.policy.brokers_every_read = identity.manifest.permissions.grants().into_iter().any(is_missing);
        let writable_paths = self.policy.writable_directories.iter().map(|directory| &directory.path);
        let home = writable_paths.into_iter().find(|path| **path == identity.data_directory);
        self.variables.insert("HOME".into(), home.unwrap_or(&self.policy.temporary_directory).into());
        self.variables.insert("TMPDIR".into(), self.policy.temporary_directory.clone().into());
        Ok(())
    }

    /// A Landlock rule needs an existing directory, so one that the program created itself would not be readable.
    fn create_missing_directories(&self) {
        let (directories, protected_paths) = (&self.policy.writable_directories, &self.programs.files.protected_paths);
        let paths = directories.iter().map(|directory| &directory.path);
        for path in paths.filter(|path| self.policy.readable_paths.contains(path) && !path.exists()) {
            let exclusions = Exclusions {
                private_paths: self.private_paths.clone(),
                write_denied_paths: protected_paths.list_write_denied_paths(self.environment, [path, path]),
                scope_paths: Vec::new(),
            };
            // A deleted workspace directory stays deleted.
            let is_workspace = self.programs.files.workspace.list_directories().contains(path);
            if !is_workspace && exclusions.check_write(directories, path).is_ok() {
                let _ = std::fs::create_dir_all(path);
            }
        }
    }

    fn add_installations(&mut self, runnable: &Runnable, program: &Path) {
        let may_run_any = self.grants.require(&Permission::PROCESS_ANY).is_ok();
        let toolchains = self.programs.services.installations.find_toolchains(self.environment, may_run_any);
        self.add_installation(&toolchains);
        for (variable, _) in DOWNLOAD_CACHES.iter().filter(|(_, host)| self.grants.may_resolve(host)) {
            self.variables.remove(&OsString::from(variable));
        }
        toolchains.common_commands.iter().for_each(|command| self.add_command_variable(command));
        let own_name = (runnable.source() == Source::Name).then(|| runnable.name());
        let names = self.grants.list_scopes(&Permission::PROCESS).chain(own_name);
        self.add_installation(&installations::find_commands(self.environment, names));
        match runnable.source() {
            Source::Name => {}
            Source::Path => self.add_installation(&installations::find_virtualenv(self.environment, program)),
            Source::Binary => self.policy.readable_paths.push(program.to_owned()),
        }
    }

    /// Sets the variable that adapts `command` to the private temporary directory.
    fn add_command_variable(&mut self, command: &str) {
        let directory = &self.policy.temporary_directory;
        let (name, value): (_, OsString) = match command {
            // npm and tsc would fill a bytecode cache in the temporary directory on every run.
            "node" => ("NODE_DISABLE_COMPILE_CACHE", "1".into()),
            // pnpm would otherwise create its locks in `/tmp`.
            "pnpm" => ("XDG_RUNTIME_DIR", directory.into()),
            // uv creates a `.git` file in its cache, and that name is protected everywhere else.
            "uv" => ("UV_CACHE_DIR", directory.join("uv").into()),
            // The JVM ignores both TMPDIR and HOME. A plugin that is granted the variable sets it itself.
            "java" if !self.grants.list_scopes(&Permission::PROCESS_ENV).any(|name| name == "JAVA_TOOL_OPTIONS") => {
                let (directory, home) = (directory.display(), self.variables[OsStr::new("HOME")].display());
                let options = format!(r#"-Djava.io.tmpdir="{directory}" -Duser.home="{home}" -XX:-UsePerfData"#);
                ("JAVA_TOOL_OPTIONS", options.into())
            }
            _ => return,
        };
        self.variables.insert(name.into(), value);
    }

    fn add_repositories(&mut self) {
        if self.grants.see_workspace().is_err() {
            return;
        }
        self.policy.workspace_directories = self.programs.files.workspace.list_directories();
        for directory in self.policy.workspace_directories.clone() {
            let Some(repository) = Repository::discover(&directory, self.home.as_deref()) else { continue };
            let Repository { working_tree, common_directory, .. } = repository;
            self.add_readable([common_directory]);
            if working_tree != directory && !self.overlaps_private_path(&working_tree) {
                // In a linked worktree or a submodule, `.git` is a file, which the broker opens.
                self.add_readable(WORKING_TREE_EXECUTABLES.iter().map(|name| working_tree.join(name)));
                self.policy.working_trees.push(working_tree);
                self.policy.brokers_every_read = true;
            }
        }
        if let Some(configuration) = self.home.as_ref().map(|home| find_git_configuration(self.environment, home)) {
            self.add_installation(&configuration);
            let global_file = configuration.variables.get("GIT_CONFIG_GLOBAL");
            if let Some(content) = global_file.and_then(|path| configuration.virtual_files.get(path)) {
                self.add_home_git_configuration(content);
            }
        }
    }

    /// Libraries such as GitPython and libgit2 ignore `GIT_CONFIG_GLOBAL`.
    fn add_home_git_configuration(&mut self, content: &str) {
        let path = Path::new(&self.variables[&OsString::from("HOME")]).join(".gitconfig");
        // libgit2 opens the file only if it exists. The plugin's data directory is left unchanged.
        if path.starts_with(&self.policy.temporary_directory) {
            let _ = std::fs::File::create_new(&path);
        }
        self.policy.virtual_files.insert(path, content.to_owned());
    }

    /// These files send every name to the broker's stub resolver, with no search domain appended. `use-vc` selects TCP,
    /// because some resolvers cannot use the Unix socket that replaces a UDP socket.
    fn add_network(&mut self) {
        let hostname = nix::sys::utsname::uname().map(|names| names.nodename().to_owned()).unwrap_or_default();
        let hosts = format!("127.0.0.1 localhost {}\n::1 localhost\n", hostname.display());
        self.policy.virtual_files.insert("/etc/hosts".into(), hosts);
        let resolver_configuration = "nameserver 127.0.0.1\nsearch .\noptions use-vc\n";
        self.policy.virtual_files.insert("/etc/resolv.conf".into(), resolver_configuration.into());
        if self.grants.list_scopes(&Permission::NET).next().is_none() {
            return;
        }
        for name in CERTIFICATE_VARIABLES {
            let Some(value) = self.environment.get(name) else { continue };
            self.add_readable(
                std::env::split_paths(&value)
                    .filter(|path| path.is_absolute())
                    .filter_map(|path| resolve_user_symlinks(&path)),
            );
            self.variables.insert(name.into(), value);
        }
    }

    fn add_inherited_variables(&mut self) {
        let granted_names: Vec<_> = self.grants.list_scopes(&Permission::PROCESS_ENV).collect();
        let inherited = self.environment.variables().filter(|(name, _)| {
            name.to_str().is_some_and(|name| is_public_variable(name) || granted_names.contains(&name))
        });
        // A grant of HOME or TMPDIR lets the plugin read and set them, but their real values would not be writable.
        for (name, value) in inherited {
            self.variables.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
    }

    fn add_installation(&mut self, installation: &Installation) {
        self.add_readable(installation.readable_paths.iter().cloned());
        let is_public = |directory: &&PathBuf| self.is_public_path(directory);
        let listable_directories: Vec<_> =
            installation.listable_directories.iter().filter(is_public).cloned().collect();
        self.policy.listable_directories.extend(listable_directories);
        self.policy.virtual_files.extend(installation.virtual_files.clone());
        self.variables.extend(installation.variables.iter().map(|(name, value)| (name.into(), value.into())));
    }

    /// For paths that no grant names.
    fn add_readable(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            if self.is_public_path(&path) {
                self.policy.readable_paths.push(path);
            }
        }
    }

    /// False if `path` would expose the daemon's data or the whole home directory.
    fn is_public_path(&self, path: &Path) -> bool {
        !self.overlaps_private_path(path) && !self.home.as_ref().is_some_and(|home| home.starts_with(path))
    }

    fn overlaps_private_path(&self, path: &Path) -> bool {
        self.private_paths.iter().any(|private| private.starts_with(path) || path.starts_with(private))
    }
}
