//! The methods that a plugin can call. Clients have a separate table, in `client_api`.

mod app_methods;

use std::sync::Arc;

pub use app_methods::{AppMethod, AppMethods, Caller};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use plugd_protocol::helper::{Fatal, Log};
use plugd_protocol::json::{count_values, parse};
use plugd_protocol::{ErrorCode, RpcError};

use crate::capabilities::{Capabilities, process};
use crate::events::EventBus;
use crate::extensions::ui;
use crate::helper::{HostResponse, watchdog};
use crate::plugins::{Instance, PluginRequestHandler};
use crate::sessions::SessionManager;
use crate::{Result, run_blocking};

/// The approximate memory of one parsed JSON value.
const PARSED_VALUE_BYTES: usize = 64;

pub struct PluginApi {
    sessions: Arc<SessionManager>,
    events: Arc<EventBus>,
    app_methods: Arc<AppMethods>,
}

impl PluginApi {
    pub fn new(sessions: Arc<SessionManager>, events: Arc<EventBus>, app_methods: Arc<AppMethods>) -> Self {
        Self { sessions, events, app_methods }
    }

    async fn dispatch_request(
        &self,
        instance: &Arc<Instance>,
        method: &str,
        params: String,
        attachment: Vec<u8>,
    ) -> Result<HostResponse> {
        let Capabilities { files, programs, network, storage, secrets, settings } = &instance.capabilities;
        match method {
            "process/spawn" => process::spawn(programs, parse(&params)?).await,
            "process/kill" => process::kill(programs, parse(&params)?).await,
            "process/which" => process::which(programs, parse(&params)?).await,
            "process/env" => {
                // `process.env` blocks the helper, and a slow login shell is not the plugin's fault.
                let _stall = instance.context.peer.begin_host_stall();
                process::env(programs, parse(&params)?).await
            }

            "storage/get" => storage.get(parse(&params)?).await,
            "storage/set" => storage.set(params).await,
            "storage/delete" => storage.delete(parse(&params)?).await,
            "storage/keys" => storage.list_keys(parse(&params)?).await,
            "secrets/get" => secrets.get(parse(&params)?).await,
            "secrets/set" => secrets.set(parse(&params)?).await,
            "secrets/delete" => secrets.delete(parse(&params)?).await,
            "settings/get" => settings.get().await,

            _ if method.starts_with("fs/") => files.handle(method, &params, attachment).await,
            "workspace/folders" => Ok(HostResponse::from_value(&files.list_workspace_directories()?)),
            // For `process.cwd()`, which must not fail or leave a denial in the audit log.
            "workspace/default" => {
                Ok(HostResponse::from_value(&files.list_workspace_directories().unwrap_or_default().first()))
            }

            _ if method.starts_with("net/") => network.handle_request(method, &params, attachment).await,

            "ui/update" => ui::push_update(&self.events, &instance.context, params).await,

            "tool/ask" => Ok(HostResponse::from_value(&self.sessions.tool_calls.ask(instance, parse(&params)?).await?)),
            _ if method.starts_with("agent/") => {
                let result = self.sessions.handle_provider_request(instance, method, &params).await?;
                Ok(HostResponse { result, ..HostResponse::default() })
            }

            _ if method.starts_with("module/") => load_module(instance, method.to_owned(), params, attachment).await,
            _ => self.app_methods.call(&instance.context, method, &params).await,
        }
    }

    async fn dispatch_notification(&self, instance: &Arc<Instance>, method: &str, params: &str) -> Result<()> {
        match method {
            _ if method.starts_with("agent/") => {
                self.sessions.handle_provider_notification(instance, method, params).await?
            }
            "tool/progress" => self.sessions.tool_calls.report_progress(instance, parse(params)?),

            "net/abort" | "net/close" => instance.capabilities.network.handle_notification(method, params)?,

            "registrations/changed" => instance.update_registrations(params).await?,
            "log" => {
                let Log { level, message } = parse(params)?;
                instance.context.log.write_rate_limited(level, &message);
            }
            "fatal" => {
                return Err(match parse(params)? {
                    Fatal { out_of_memory: true, .. } => watchdog::out_of_memory(&instance.context.limits),
                    Fatal { message, .. } => RpcError::new(ErrorCode::PluginError, message),
                });
            }
            _ => return Err(RpcError::method_not_found(method)),
        }
        Ok(())
    }
}

impl PluginRequestHandler for PluginApi {
    fn estimate_parsed_bytes(&self, method: &str, params: &str) -> Result<usize> {
        match method {
            // These keep their payload as text. A component tree has its own limits.
            "storage/set" | "agent/tool_call" | "ui/update" => Ok(0),
            _ => Ok(count_values(params)? * PARSED_VALUE_BYTES),
        }
    }

    fn handle_request<'a>(
        &'a self,
        instance: &'a Arc<Instance>,
        method: &'a str,
        params: String,
        attachment: Vec<u8>,
    ) -> BoxFuture<'a, Result<HostResponse>> {
        self.dispatch_request(instance, method, params, attachment).boxed()
    }

    fn handle_notification<'a>(
        &'a self,
        instance: &'a Arc<Instance>,
        method: &'a str,
        params: &'a str,
    ) -> BoxFuture<'a, Result<()>> {
        self.dispatch_notification(instance, method, params).boxed()
    }
}

async fn load_module(
    instance: &Arc<Instance>,
    method: String,
    params: String,
    attachment: Vec<u8>,
) -> Result<HostResponse> {
    let owned_instance = instance.clone();
    let load = move || owned_instance.modules.handle(&method, &params, &attachment);
    let load_stalled = async || {
        // The helper is blocked meanwhile, and a slow disk is not its fault.
        let _stall = instance.context.peer.begin_host_stall();
        run_blocking(load).await
    };
    let (result, attachment) = instance.context.run_serialized(load_stalled).await?;
    Ok(HostResponse { result, attachment, ..HostResponse::default() })
}
