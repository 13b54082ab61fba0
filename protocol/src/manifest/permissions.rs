//! The `permissions` of a manifest.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::permission::{Grant, Permission};

/// The permissions that the plugin requests. None is active until the user allows it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RequestedPermissions {
    pub process: ProcessPermission,
    /// Run any program or path, interpreters included, and use any variable.
    #[serde(rename = "process.any")]
    pub process_any: bool,
    /// Run the plugin's own `binaries`. Needs `process.any` too.
    #[serde(rename = "native.binaries")]
    pub native_binaries: bool,
    /// `data`, `workspace`, or directories that begin with `/` or `~/`.
    #[serde(rename = "fs.read")]
    pub fs_read: Vec<String>,
    /// `data`, `workspace`, `git` for the workspace's repositories, or directories that begin with `/` or `~/`.
    #[serde(rename = "fs.write")]
    pub fs_write: Vec<String>,
    /// `host`, `*.host`, `host:port`, `setting:NAME` for the host of that setting's URL, or `child` for the loopback ports of its own programs.
    pub net: Vec<String>,
    /// See conversations.
    pub hooks: bool,
    /// Change or block a prompt. Needs `hooks` too.
    #[serde(rename = "hooks.modify")]
    pub hooks_modify: bool,
    /// Deny or approve agents' tool calls, with `before_tool`.
    #[serde(rename = "hooks.tools")]
    pub hooks_tools: bool,
    /// Set agents' environment variables, with `before_session`. This is full trust.
    #[serde(rename = "hooks.environment")]
    pub hooks_environment: bool,
    /// Have its tools offered to agents.
    #[serde(rename = "tools.offer")]
    pub tools_offer: bool,
    /// As a provider, list and call the offered tools.
    #[serde(rename = "tools.call")]
    pub tools_call: bool,
    /// Permissions that the embedding app defines. Their names begin with `app.`.
    #[serde(flatten)]
    #[schemars(with = "BTreeMap<String, Value>")]
    pub app: BTreeMap<String, Value>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProcessPermission {
    /// Programs by name, found on the login shell's PATH.
    pub programs: Vec<String>,
    /// Variables that it may read, and set for its programs.
    pub env: Vec<String>,
    /// Its programs run in a sandbox, with only installed software and the plugin's file and network grants.
    pub confined: bool,
}

impl RequestedPermissions {
    pub fn grants(&self) -> Vec<Grant> {
        let scoped = [
            (Permission::PROCESS, &self.process.programs),
            (Permission::PROCESS_ENV, &self.process.env),
            (Permission::FS_READ, &self.fs_read),
            (Permission::FS_WRITE, &self.fs_write),
            (Permission::NET, &self.net),
        ];
        let switches = [
            (Permission::PROCESS_ANY, self.process_any),
            (Permission::NATIVE_BINARIES, self.native_binaries),
            (Permission::HOOKS, self.hooks),
            (Permission::HOOKS_MODIFY, self.hooks_modify),
            (Permission::HOOKS_TOOLS, self.hooks_tools),
            (Permission::HOOKS_ENVIRONMENT, self.hooks_environment),
            (Permission::TOOLS_OFFER, self.tools_offer),
            (Permission::TOOLS_CALL, self.tools_call),
        ];
        let app_switches =
            self.app.iter().map(|(name, requested)| (Permission::named(name), *requested == Value::Bool(true)));

        let scoped = scoped
            .into_iter()
            .flat_map(|(permission, scopes)| scopes.iter().map(move |scope| (permission.clone(), Some(scope.clone()))));
        let switches =
            switches.into_iter().chain(app_switches).filter(|(_, requested)| *requested).map(|(name, _)| (name, None));
        let mut grants: Vec<Grant> = scoped
            .chain(switches)
            .map(|(permission, scope)| {
                let runs_programs = permission == Permission::PROCESS || permission == Permission::PROCESS_ANY;
                Grant { permission, scope, confined: runs_programs && self.process.confined }
            })
            .collect();
        grants.sort();
        grants.dedup();
        grants
    }
}
