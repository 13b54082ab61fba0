//! The broker's connection to the host.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use crate::channel;
use crate::confine::{BrokerQuery, BrokerResponse};

pub(super) struct HostClient(OwnedFd);

impl HostClient {
    pub fn new(socket: OwnedFd) -> Self {
        Self(socket)
    }

    /// Blocks until the host responds. A failure is returned as [`BrokerResponse::Denied`].
    pub fn query(&self, query: &BrokerQuery) -> BrokerResponse {
        self.query_with_socket(query).0
    }

    /// Like [`Self::query`], and also returns the socket that came with the response.
    pub fn query_with_socket(&self, query: &BrokerQuery) -> (BrokerResponse, Option<OwnedFd>) {
        let mut descriptors = Vec::new();
        (self.try_query(query, &mut descriptors).unwrap_or(BrokerResponse::Denied), descriptors.pop())
    }

    fn try_query(&self, query: &BrokerQuery, descriptors: &mut Vec<OwnedFd>) -> io::Result<BrokerResponse> {
        let (mut local_end, remote_end) = UnixStream::pair()?;
        // A query contains at most one path, so it fits in the socket buffer.
        local_end.write_all(&serde_json::to_vec(query)?)?;
        local_end.shutdown(Shutdown::Write)?;
        channel::send(self.0.as_fd(), &[0], &[remote_end.into()])?;
        let mut response = vec![0];
        channel::receive(local_end.as_fd(), &mut response, descriptors)?;
        local_end.read_to_end(&mut response)?;
        Ok(serde_json::from_slice(&response)?)
    }
}
