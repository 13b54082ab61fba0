//! `workspace/*`.

use std::path::Path;
use std::sync::Arc;

use plugd_protocol::client::{self, HostEvent, methods};

use super::table::MethodTable;
use crate::Result;
use crate::data_directory::canonicalize_directory;
use crate::db::{self, Database};
use crate::events::EventBus;
use crate::system::workspace::Workspace;

pub struct WorkspaceServices {
    pub workspace: Arc<Workspace>,
    pub database: Arc<Database>,
    pub events: Arc<EventBus>,
    /// A standalone host shares the database, but not the remembered directories.
    pub is_daemon: bool,
}

pub fn register(table: &mut MethodTable, services: WorkspaceServices) {
    let services = &Arc::new(services);
    table.add(methods::WorkspaceOpen, services, async |services, params| services.open(&params.path));
    table.add(methods::WorkspaceRemember, services, async |services, params| services.remember(&params.path).await);
    table.add(methods::WorkspaceClose, services, async |services, params| services.close(&params.path).await);
    table.add(methods::WorkspaceList, services, async |services, _| Ok(services.describe()));
}

/// Opens the remembered directories. One that is missing, as on an unmounted drive, is tried again at the next start.
pub async fn reopen_remembered(workspace: &Workspace, database: &Database) -> Result<()> {
    for path in database.run(|connection| db::workspace::list(connection)).await? {
        // A symbolic link that has replaced the directory must not move the grant elsewhere.
        let path = Path::new(&path);
        if !(path.canonicalize().is_ok_and(|canonical| canonical == path) && workspace.open(path).is_ok()) {
            tracing::warn!("cannot reopen the workspace directory {}", path.display());
        }
    }
    Ok(())
}

impl WorkspaceServices {
    fn open(&self, path: &Path) -> Result<client::Workspace> {
        self.workspace.open(path)?;
        self.events.publish(&HostEvent::Workspace {});
        Ok(self.describe())
    }

    async fn remember(&self, path: &Path) -> Result<client::Workspace> {
        let workspace = self.open(path)?;
        let directory = canonicalize_directory(path)?.to_string_lossy().into_owned();
        self.database.run(move |connection| db::workspace::insert(connection, &directory)).await?;
        Ok(workspace)
    }

    async fn close(&self, path: &Path) -> Result<client::Workspace> {
        let closed = self.workspace.close(path);
        self.events.publish(&HostEvent::Workspace {});
        let forget = move |connection: &mut db::Connection| {
            closed.iter().try_for_each(|directory| db::workspace::delete(connection, &directory.to_string_lossy()))
        };
        if self.is_daemon {
            self.database.run(forget).await?;
        }
        Ok(self.describe())
    }

    fn describe(&self) -> client::Workspace {
        client::Workspace { folders: self.workspace.list_directories(), directories: self.workspace.describe() }
    }
}
