//! Confined programs.
//!
//! Landlock limits what a program reads, and denies every write. A seccomp filter sends the system calls that modify
//! files or use sockets to a broker in the program's supervisor, which checks each call and performs it. The broker
//! queries the host for whatever depends on the host's state.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use plugd_policy::files::{Exclusions, GrantedDirectory};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use crate::channel::Channel;
pub use crate::system::confine::{check_support, list_system_directories};

/// What a confined program and its descendants may access. All paths are real.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SandboxPolicy {
    /// Files and directory trees that may be read and executed. A path that does not exist is ignored.
    pub readable_paths: Vec<PathBuf>,
    /// Directory trees that may only be listed.
    pub listable_directories: Vec<PathBuf>,
    /// Directory trees that may be listed. The broker opens their files for reading, except credential files.
    pub working_trees: Vec<PathBuf>,
    /// The broker serves the settings files and manifests that tools search for in the ancestors of these.
    pub workspace_directories: Vec<PathBuf>,
    pub writable_directories: Vec<GrantedDirectory>,
    /// An existing directory that is private to this program, without protected paths. It is deleted afterwards.
    pub temporary_directory: PathBuf,
    /// Content that the program reads in place of the file at each path.
    pub virtual_files: BTreeMap<PathBuf, String>,
    /// Also send the reads of directory traversals to the broker, which slows them down. `working_trees` requires it.
    pub brokers_every_read: bool,
    pub limits: TreeLimits,
}

/// The supervisor kills a process tree that exceeds one of these.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub struct TreeLimits {
    pub memory_bytes: u64,
    pub process_count: usize,
}

/// A policy that is ready for a supervisor to apply. Creating it does not restrict this process.
#[derive(Debug)]
pub struct Confinement {
    pub(crate) policy_json: String,
    pub(crate) ruleset: OwnedFd,
    pub(crate) query_socket: OwnedFd,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfineError {
    #[error("this system cannot confine programs: {0}")]
    Unsupported(&'static str),
    #[error("cannot create the sandbox: {0}")]
    Io(#[from] io::Error),
}

/// From the broker to the host.
#[derive(Debug, Serialize, Deserialize)]
pub enum BrokerQuery {
    /// Expects [`BrokerResponse::Exclusions`], without the paths that `list_protected_by_directory` finds.
    GetExclusions,
    /// Expects [`BrokerResponse::Addresses`].
    ResolveName { name: String },
    /// Expects [`BrokerResponse::Allowed`], or one of the responses after it.
    CheckConnection { address: SocketAddr, audits_denial: bool },
    /// Expects [`BrokerResponse::Denied`].
    ReportFileDenial { access: FileAccess, path: String },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FileAccess {
    Read,
    Write,
}

/// The broker treats a missing or unexpected response as a denial.
#[derive(Debug, Serialize, Deserialize)]
pub enum BrokerResponse {
    Exclusions(Exclusions),
    Addresses(Vec<IpAddr>),
    Allowed,
    /// Comes with a socket that leads to the destination through the user's proxy.
    Tunnel,
    /// The proxy did not connect to the destination.
    Unreachable,
    Denied,
}

/// The host's end of the connection to one broker. Each query arrives on a socket of its own, so queries are
/// independent.
#[derive(Debug)]
pub struct QueryReceiver(Channel);

#[derive(Debug)]
pub struct Responder(UnixStream);

impl Confinement {
    /// Opens every path of `policy`. Blocks.
    pub fn new(policy: &SandboxPolicy) -> Result<(Self, QueryReceiver), ConfineError> {
        let ruleset = crate::system::confine::create_ruleset(policy)?;
        let policy_json = serde_json::to_string(policy).map_err(io::Error::from)?;
        let (channel, query_socket) = Channel::pair()?;
        Ok((Self { policy_json, ruleset, query_socket }, QueryReceiver(channel)))
    }
}

impl QueryReceiver {
    /// Returns `None` once the broker has exited. Cancel safe.
    pub async fn receive(&self) -> Option<(BrokerQuery, Responder)> {
        loop {
            let mut descriptors = Vec::new();
            self.0.read(&mut [0], &mut descriptors).await.ok().filter(|count| *count > 0)?;
            // The broker writes the whole query before it sends the socket, so this read does not block.
            let Some(mut socket) = descriptors.pop().map(UnixStream::from) else { continue };
            let mut bytes = Vec::new();
            if let (Ok(_), Ok(query)) = (socket.read_to_end(&mut bytes), serde_json::from_slice(&bytes)) {
                return Some((query, Responder(socket)));
            }
        }
    }
}

impl Responder {
    /// Sends [`BrokerResponse::Tunnel`], which is short enough not to block.
    pub fn send_tunnel(self, tunnel: std::net::TcpStream) -> io::Result<()> {
        tunnel.set_nonblocking(false)?;
        crate::channel::send(self.0.as_fd(), &serde_json::to_vec(&BrokerResponse::Tunnel)?, &[tunnel.into()]).map(drop)
    }

    pub async fn respond(self, response: &BrokerResponse) -> io::Result<()> {
        self.0.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(self.0)?.write_all(&serde_json::to_vec(response)?).await
    }
}
