//! What a plugin can request, and the consent text of each grant.

use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The name of a permission. An embedding app adds its own, which begin with `app.`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Permission(Cow<'static, str>);

impl Permission {
    pub const PROCESS: Self = Self::from_static("process");
    pub const PROCESS_ENV: Self = Self::from_static("process.env");
    pub const PROCESS_ANY: Self = Self::from_static("process.any");
    pub const NATIVE_BINARIES: Self = Self::from_static("native.binaries");
    pub const FS_READ: Self = Self::from_static("fs.read");
    pub const FS_WRITE: Self = Self::from_static("fs.write");
    pub const NET: Self = Self::from_static("net");
    pub const HOOKS: Self = Self::from_static("hooks");
    pub const HOOKS_MODIFY: Self = Self::from_static("hooks.modify");
    pub const HOOKS_TOOLS: Self = Self::from_static("hooks.tools");
    pub const HOOKS_ENVIRONMENT: Self = Self::from_static("hooks.environment");
    pub const TOOLS_OFFER: Self = Self::from_static("tools.offer");
    pub const TOOLS_CALL: Self = Self::from_static("tools.call");

    pub const APP_PREFIX: &str = "app.";

    const fn from_static(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }

    pub fn named(name: impl Into<String>) -> Self {
        Self(Cow::Owned(name.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Begins a `net` scope that stands for the host of a setting's URL.
pub const SETTING_SCOPE_PREFIX: &str = "setting:";

/// Returns the setting that a `net` scope refers to. `setting:80` is a host and a port.
pub fn parse_setting_scope(scope: &str) -> Option<&str> {
    scope.strip_prefix(SETTING_SCOPE_PREFIX).filter(|name| name.parse::<u16>().is_err())
}

/// One permission for one scope: the unit that the user allows or revokes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub permission: Permission,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// The programs that it covers run confined.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub confined: bool,
}

impl Grant {
    /// Whether the user who allowed `self` has thereby allowed `requested`.
    pub fn covers(&self, requested: &Grant) -> bool {
        self.permission == requested.permission
            && self.scope == requested.scope
            && (requested.confined || !self.confined)
    }

    /// Whether one of `allowed` covers this grant.
    pub fn is_covered_by(&self, allowed: &[Grant]) -> bool {
        allowed.iter().any(|allowed| allowed.covers(self))
    }

    /// Whether this grant has `permission` and `scope`. `None` matches any value.
    pub fn matches(&self, permission: Option<&Permission>, scope: Option<&str>) -> bool {
        permission.is_none_or(|permission| self.permission == *permission)
            && scope.is_none_or(|scope| self.scope.as_deref() == Some(scope))
    }

    /// What the grant really allows, in plain words.
    pub fn consent_text(&self) -> String {
        let scope = self.scope.as_deref().unwrap_or_default();
        let rights = if self.confined {
            "confined to a sandbox. Beyond installed software, a program reaches only the files and hosts that you allow this plugin"
        } else {
            "with all your rights. This is full trust: a program can read or change anything that you can"
        };
        let directory = match scope {
            "data" => "its own data directory",
            "workspace" => "your open project directories",
            directory => directory,
        };
        match self.permission.as_str() {
            "process" => format!("Run {scope}, {rights}"),
            "process.any" if self.confined => format!("Run any program, {rights}"),
            "process.any" => format!("Run any program and read any environment variable. Programs run {rights}"),
            "process.env" => format!("Read the environment variable {scope}, and set it for its programs"),
            "native.binaries" => "Run native programs that came with it".into(),
            "fs.read" => format!("Read files in {directory}"),
            "fs.write" if scope == "git" => {
                "Commit, stage and change branches in your open projects, but not git's settings or hooks".into()
            }
            "fs.write" => format!("Create, change and delete files in {directory}"),
            "net" if scope == "child" => "Connect to servers that its own programs run on this computer".into(),
            "net" if let Some(name) = parse_setting_scope(scope) => {
                format!(
                    "Connect to the host that you save in its setting {name}, and send it anything that the plugin can see"
                )
            }
            "net" => format!("Connect to {scope}, and send it anything that the plugin can see"),
            "hooks" => "See your prompts and the tool calls in every conversation".into(),
            "hooks.modify" => "Add to, rewrite or block your prompts before an agent sees them".into(),
            "hooks.tools" => "See agents' tool calls, and deny them or approve them in your place".into(),
            "hooks.environment" => "Set the environment variables of agents. This is full trust: a variable can make \
                an agent run any program with all your rights"
                .into(),
            "tools.offer" => "Offer its tools to agents, which may then call them".into(),
            "tools.call" => "Let its agents call the tools that other plugins offer".into(),
            other => format!("Use {other}, a feature of this app"),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.permission)?;
        self.scope.iter().try_for_each(|scope| write!(formatter, " {scope}"))
    }
}
