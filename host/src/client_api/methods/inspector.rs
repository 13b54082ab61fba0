//! `plugins/inspect`.

use std::sync::Arc;

use plugd_protocol::Limits;
use plugd_protocol::client::{InspectParams, methods};

use super::table::MethodTable;
use crate::client_api::transport::inspector::listen;
use crate::data_directory::canonicalize_directory;
use crate::helper::Inspector;
use crate::plugins::InstanceLauncher;
use crate::system::listeners::Listeners;

pub fn register(table: &mut MethodTable, launcher: &Arc<InstanceLauncher>, listeners: &Arc<Listeners>, limits: Limits) {
    let services = Arc::new((launcher.clone(), listeners.clone()));
    table.add_with_caller(methods::PluginsInspect, &services, move |services, caller, params| async move {
        let ((launcher, listeners), InspectParams { path, port }) = (&*services, params);
        let directory = canonicalize_directory(&path)?;
        let closed = caller.connection.closed.child_token();
        let close_on_error = closed.clone().drop_guard();
        let inspector = Inspector::new(directory.to_string_lossy().into_owned(), limits, closed);
        launcher.add_inspector(directory, inspector.clone())?;
        let address = listen(inspector, port.unwrap_or(0), listeners.clone()).await?;
        close_on_error.disarm();
        Ok(address)
    });
}
