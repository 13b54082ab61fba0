//! Responds to the queries of a confined program's broker.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use plugd_os::confine::{BrokerQuery, BrokerResponse, FileAccess, QueryReceiver, Responder};
use plugd_policy::files::{Exclusions, GrantedDirectory};
use plugd_protocol::client::AuditAction;
use plugd_protocol::permission::Permission;
use tempfile::TempDir;
use tokio::task::JoinSet;

use super::Programs;
use super::broker_network::{Connection, ProgramNetwork};
use super::process_table::ProcessEntry;
use crate::{Result, run_blocking};

const MAX_CONCURRENT_QUERIES: usize = 32;

/// What the host keeps of a sandbox while its program runs.
pub(super) struct BrokerConnection {
    pub queries: QueryReceiver,
    pub writable_directories: Vec<GrantedDirectory>,
    /// The broker deletes it. Dropping this covers a failed start and a killed supervisor.
    pub temporary_directory: TempDir,
}

struct QueryHandler {
    programs: Arc<Programs>,
    network: ProgramNetwork,
    writable_directories: Vec<GrantedDirectory>,
}

/// Returns once the broker has exited.
pub(super) async fn serve_queries(programs: Arc<Programs>, entry: Arc<ProcessEntry>, broker: BrokerConnection) {
    let BrokerConnection { queries, writable_directories, temporary_directory } = broker;
    let network = ProgramNetwork::new(programs.clone(), entry);
    let handler = Arc::new(QueryHandler { programs, network, writable_directories });
    let mut tasks = JoinSet::new();
    while let Some((query, responder)) = queries.receive().await {
        tasks.spawn(handler.clone().respond(query, responder));
        if tasks.len() >= MAX_CONCURRENT_QUERIES {
            tasks.join_next().await;
        }
    }
    if temporary_directory.path().exists() {
        tokio::task::spawn_blocking(move || drop(temporary_directory));
    }
}

impl QueryHandler {
    /// An error drops `responder`, which the broker treats as a denial.
    async fn respond(self: Arc<Self>, query: BrokerQuery, responder: Responder) -> Result<()> {
        let response = match query {
            BrokerQuery::GetExclusions => BrokerResponse::Exclusions(self.get_exclusions().await?),
            BrokerQuery::ResolveName { name } => BrokerResponse::Addresses(self.network.resolve_name(name).await?),
            BrokerQuery::CheckConnection { address, audits_denial } => {
                let address = SocketAddr::new(address.ip().to_canonical(), address.port());
                match self.network.check_connection(address, audits_denial).await? {
                    Connection::Direct => BrokerResponse::Allowed,
                    Connection::Tunnel(tunnel) => return Ok(responder.send_tunnel(tunnel)?),
                    Connection::ProxyFailed => BrokerResponse::Unreachable,
                    Connection::Denied => BrokerResponse::Denied,
                }
            }
            BrokerQuery::ReportFileDenial { access, path } => {
                let permission = if access == FileAccess::Read { Permission::FS_READ } else { Permission::FS_WRITE };
                self.programs.audit_denial(&permission, &path).await?;
                BrokerResponse::Denied
            }
        };
        Ok(responder.respond(&response).await?)
    }

    async fn get_exclusions(self: Arc<Self>) -> Result<Exclusions> {
        let environment = self.programs.services.shell.environment().await;
        run_blocking(move || {
            let Programs { context, files, .. } = &*self.programs;
            let protected_paths = &files.protected_paths;
            let mut write_denied_paths = protected_paths.list_global_write_denied_paths(&environment);
            // The commands on PATH alone add thousands, which the broker would compare with every path.
            write_denied_paths.retain(|path| self.overlaps_writable_directory(path));
            Ok(Exclusions {
                private_paths: protected_paths.list_private_paths(),
                write_denied_paths,
                scope_paths: protected_paths.list_scope_paths(&context.identity.manifest, &files.workspace),
            })
        })
        .await
    }

    fn overlaps_writable_directory(&self, path: &Path) -> bool {
        let mut directories = self.writable_directories.iter().map(|directory| &directory.path);
        directories.any(|directory| path.starts_with(directory) || directory.starts_with(path))
    }
}

impl Programs {
    pub(super) async fn audit_denial(&self, permission: &Permission, scope: &str) -> Result<()> {
        let (plugin_id, scope) = (&self.context.identity.id, self.context.log.redact(scope));
        self.services.audit.record(plugin_id, AuditAction::Deny, Some(permission.as_str()), Some(&scope)).await
    }
}
