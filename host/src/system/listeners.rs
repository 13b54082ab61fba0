//! The addresses on which the host itself listens. No grant reaches them.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use std::sync::OnceLock;

use parking_lot::Mutex;

#[derive(Default)]
pub struct Listeners {
    ports: Mutex<Vec<u16>>,
    /// Each with the inode of its file.
    sockets: Mutex<Vec<(PathBuf, Option<u64>)>>,
    settings_url: OnceLock<String>,
}

impl Listeners {
    pub fn add_port(&self, port: u16) {
        self.ports.lock().push(port);
    }

    pub fn remove_port(&self, port: u16) {
        let mut ports = self.ports.lock();
        // Another listener may already have taken the port, and added it again.
        if let Some(index) = ports.iter().position(|listed| *listed == port) {
            ports.remove(index);
        }
    }

    pub fn list_ports(&self) -> Vec<u16> {
        self.ports.lock().clone()
    }

    /// Only the first URL is kept.
    pub fn set_settings_url(&self, url: String) {
        let _ = self.settings_url.set(url);
    }

    pub fn get_settings_url(&self) -> Option<String> {
        self.settings_url.get().cloned()
    }

    pub fn add_socket(&self, path: &Path) {
        self.sockets.lock().push((path.to_owned(), read_inode(path)));
    }

    pub fn list_sockets(&self) -> Vec<PathBuf> {
        self.sockets.lock().iter().map(|(path, _)| path.clone()).collect()
    }

    /// Deletes the socket files, except those that another daemon has replaced.
    pub fn remove_sockets(&self) {
        for (path, inode) in self.sockets.lock().drain(..) {
            if read_inode(&path) == inode {
                let _ = std::fs::remove_file(path);
            }
        }
    }
}

fn read_inode(path: &Path) -> Option<u64> {
    path.symlink_metadata().ok().map(|metadata| metadata.ino())
}
