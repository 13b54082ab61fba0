//! The daemon, its plugins, their grants and their settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::helper::Layer;
use crate::helper::{LogLevel, Sandbox};
use crate::permission::{Grant, Permission};
use crate::{Limits, wire_types};

wire_types! {
    pub struct Info {
        pub version: String,
        pub pid: u32,
        pub data: PathBuf,
        /// The user's home directory.
        pub home?: PathBuf,
        pub engine: Engine,
        pub sandbox: Sandbox,
        /// Whether programs can run confined.
        pub confinement: Layer,
        pub shell: Shell,
        pub limits: Limits,
        /// Opens the Settings page. It contains the secret token.
        pub settings_url?: String,
        /// Messages that the user should see, such as what a repair of the database has lost.
        #[serde(default)]
        pub problems: Vec<String>,
    }

    pub struct Engine {
        pub name: String,
        pub version: String,
    }

    /// Where programs get their environment.
    pub struct Shell {
        pub program: String,
        pub state: ShellState,
        /// The directories in which programs are looked up.
        pub path: Vec<String>,
        /// Why an attempt to read the environment failed.
        pub problem?: String,
    }

    pub struct Plugin {
        pub id: String,
        pub name: String,
        pub version: String,
        pub description?: String,
        pub author?: String,
        pub license?: String,
        pub homepage?: String,
        /// The absolute path of its icon.
        pub icon?: PathBuf,
        pub official: bool,
        /// Where it came from. Its grants and data belong to this and its id.
        pub source: String,
        /// It was copied into the data directory, and can be uninstalled.
        pub installed: bool,
        pub state: PluginState,
        pub error: Option<Failure>,
        pub permissions: Permissions,
        /// The process id of its helper.
        pub pid: Option<i32>,
        /// Its helper's resident memory, as the `memoryMib` limit counts it.
        pub memory_bytes: u64,
        /// CPU time of the running helper.
        pub cpu_ms: u64,
        pub programs: Vec<Program>,
        pub restarts: u32,
    }

    pub struct Failure {
        pub message: String,
        pub stack?: String,
        /// The last lines that it logged.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub logs: Vec<LogLine>,
    }

    pub struct Permissions {
        pub requested: Vec<RequestedGrant>,
        /// What is both requested and allowed.
        pub granted: Vec<Grant>,
        /// The manifest cannot be read, so `requested` is empty whatever it declares.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub unknown: bool,
    }

    pub struct RequestedGrant {
        #[serde(flatten)]
        pub grant: Grant,
        /// What it allows, in plain words.
        pub consent: String,
    }

    pub struct Program {
        pub pid: i32,
        pub program: String,
        /// Milliseconds since 1970, like every time in the protocol.
        pub started: u64,
        /// This and the following fields cover the program and all its descendants.
        pub memory_bytes: u64,
        pub cpu_ms: u64,
        pub processes: usize,
    }

    pub struct LogLine {
        pub time: u64,
        pub level: LogLevel,
        pub message: String,
    }

    pub struct PluginParams {
        pub plugin: String,
    }

    pub struct PluginList {
        pub plugins: Vec<Plugin>,
    }

    pub struct InstallParams {
        /// A directory or a package.
        pub path: PathBuf,
        /// What to record as its source, if `path` is only a download.
        pub source?: String,
        /// The user agrees that it replaces a plugin of the same id from another source, and takes over its data.
        #[serde(default)]
        pub adopt: bool,
        /// What the user has allowed of its requests. Nothing else is newly granted.
        #[serde(default)]
        pub allow: Vec<Grant>,
    }

    pub struct UpdateParams {
        pub plugin: String,
        /// A directory or a package. Its manifest must have the id `plugin`.
        pub path: PathBuf,
        /// The user agrees that `path` is another source, which takes over the plugin's data.
        #[serde(default)]
        pub adopt: bool,
    }

    pub struct DevelopParams {
        pub path: PathBuf,
        /// Granted to this version alone, beyond what is stored for the directory.
        #[serde(default)]
        pub allow: Vec<Grant>,
    }

    pub struct InspectParams {
        pub path: PathBuf,
        /// A port on 127.0.0.1. The default is any free one.
        pub port?: u16,
    }

    /// Both URLs contain the token, with which a client can run code as the plugin.
    pub struct InspectorAddress {
        /// The WebSocket.
        pub url: String,
        /// Opens the DevTools of Chrome or Edge on that WebSocket.
        pub devtools_url: String,
    }

    pub struct UninstallParams {
        pub plugin: String,
        /// Also deletes its files, storage and settings.
        #[serde(default)]
        pub purge: bool,
    }

    pub struct LogList {
        pub lines: Vec<LogLine>,
    }

    // Without a permission it stands for all of them, so a misspelt field must not pass for a missing one.
    #[serde(deny_unknown_fields)]
    pub struct GrantParams {
        /// An id, or the absolute path of a plugin directory that `plugd exec` or `plugd mcp` runs.
        pub plugin: String,
        pub permission?: Permission,
        pub scope?: String,
        /// Exactly these grants, in place of `permission` and `scope`. Pass the grants that the user was shown: if
        /// the manifest has changed meanwhile, `grants/allow` then allows nothing that they did not see.
        pub grants?: Vec<Grant>,
    }

    /// A denial, as an audit entry or a `PermissionNotGranted` error names it.
    pub struct SuggestGrantParams {
        pub plugin: String,
        pub permission: Permission,
        pub scope?: String,
    }

    pub struct SuggestedGrant {
        /// Absent if the access is allowed already, or if no single requested grant allows it.
        pub grant?: RequestedGrant,
    }

    pub struct AuditParams {
        pub plugin?: String,
        /// Returns only entries with a smaller id.
        pub before?: i64,
    }

    pub struct AuditPage {
        pub entries: Vec<AuditEntry>,
    }

    pub struct AuditEntry {
        pub id: i64,
        pub time: u64,
        pub plugin: String,
        pub action: AuditAction,
        pub permission?: String,
        /// For a spawn, the program. Arguments and variables are never recorded.
        pub scope?: String,
    }

    pub struct Settings {
        /// A JSON Schema for each setting.
        pub schemas: BTreeMap<String, Map<String, Value>>,
        /// With defaults filled in, and secrets left out.
        pub values: Map<String, Value>,
        /// The secrets that have a value.
        pub secrets_set: Vec<String>,
        /// By setting, the host that the `net` scope `setting:NAME` stands for. Show it to the user.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub hosts: BTreeMap<String, String>,
    }

    pub struct SetSettingsParams {
        pub plugin: String,
        pub values: Map<String, Value>,
    }

    pub struct PathParams {
        pub path: PathBuf,
    }

    pub struct Workspace {
        pub folders: Vec<PathBuf>,
        /// The same directories, with what keeps each one open.
        #[serde(default)]
        pub directories: Vec<WorkspaceDirectory>,
    }

    pub struct WorkspaceDirectory {
        pub path: PathBuf,
        /// A client opened it, so `workspace/close` applies.
        pub opened: bool,
        /// An open session or a `workspace/hold` keeps it in the workspace, even after `workspace/close`.
        pub held: bool,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PluginState {
    Disabled,
    /// An on-demand plugin that is not in use.
    Idle,
    Starting,
    Running,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ShellState {
    Reading,
    /// Read from an interactive login shell.
    Interactive,
    /// Read from a login shell that was not interactive, because the first attempt failed.
    Login,
    /// The shell could not be read, so programs get the daemon's own environment.
    Fallback,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuditAction {
    Allow,
    Revoke,
    Deny,
    Spawn,
}

impl Permissions {
    /// Returns the grants that are requested and not allowed.
    pub fn get_missing(&self) -> Vec<Grant> {
        self.requested.iter().map(|it| &it.grant).filter(|grant| !self.granted.contains(grant)).cloned().collect()
    }
}
