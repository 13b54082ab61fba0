//! The `before_session` hook, which sets the environment of a session's programs.

use futures_util::future::join_all;
use plugd_protocol::agent::EnvironmentOverrides;
use plugd_protocol::helper::Hook;
use plugd_protocol::hooks::{SessionHookEvent, SessionHookResponse};
use plugd_protocol::permission::Permission;

use super::{call_hook, is_granted, list_plugins, log_failure};
use crate::extensions::SessionContext;
use crate::plugins::{Plugin, PluginRegistry};

#[derive(Default)]
pub struct SessionHookResult {
    pub env: EnvironmentOverrides,
    /// The id of each plugin whose hook failed, and the error message.
    pub failures: Vec<(String, String)>,
}

/// If several plugins set a variable, the last one by id wins.
pub async fn run_before_session(plugins: &PluginRegistry, session: &SessionContext, agent: &str) -> SessionHookResult {
    let may_set = |plugin: &Plugin| is_granted(plugin, &Permission::HOOKS_ENVIRONMENT);
    let plugins = list_plugins(plugins, Hook::BeforeSession, may_set).await;
    let event = SessionHookEvent { session_id: &session.id, cwd: &session.cwd, agent };
    let results = join_all(plugins.iter().map(|plugin| call_hook(plugin, Hook::BeforeSession, &event))).await;
    let mut combined = SessionHookResult::default();
    for (plugin, result) in plugins.iter().zip(results).filter(|(plugin, _)| may_set(plugin)) {
        match result
            .map_err(|error| error.message)
            .and_then(|SessionHookResponse { env }| check_environment(&env).map(|()| env))
        {
            Ok(env) => combined.env.extend(env),
            Err(message) => {
                combined.failures.push((plugin.id().to_owned(), log_failure(plugin, Hook::BeforeSession, &message)))
            }
        }
    }
    combined
}

/// The message names the variable, and never its value.
pub fn check_environment(env: &EnvironmentOverrides) -> Result<(), String> {
    for (name, value) in env {
        if name.is_empty() || name.contains(['=', '\0']) {
            let name = name.split('=').next().unwrap_or_default();
            return Err(format!("env: the name {name:?} is empty, or contains \"=\" or a NUL character"));
        }
        if value.as_ref().is_some_and(|value| value.contains('\0')) {
            return Err(format!("env: the value of {name:?} contains a NUL character"));
        }
    }
    Ok(())
}
