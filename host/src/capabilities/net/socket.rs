//! TCP sockets for `WebSocket` and `node:net`. The host connects and passes the descriptor to the helper. It keeps a
//! duplicate, so that it can shut the connection down whatever the helper does.

use std::collections::HashMap;
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hyper::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use parking_lot::Mutex;
use plugd_protocol::RpcError;
use plugd_protocol::network::{ConnectParams, ProxyScheme, SocketAddresses};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::DropGuard;
use url::Url;

use super::guard::{ConnectionGuard, GuardedResolver};
use super::proxy::{self, call_connector};
use super::{NetworkAccess, create_aborted_error, create_duplicate_id_error, parse_host};
use crate::Result;
use crate::capabilities::KeepAliveGuard;
use crate::grants::Destination;
use crate::helper::HostResponse;

/// The idle time before the first keep-alive probe.
const TCP_KEEPALIVE_DELAY: Duration = Duration::from_secs(30);

pub struct Sockets {
    access: Arc<NetworkAccess>,
    open: Mutex<HashMap<u64, SocketEntry>>,
    slots: Arc<Semaphore>,
}

/// Dropping it aborts the attempt to connect, or ends the connection.
struct SocketEntry {
    socket: Option<Arc<OpenSocket>>,
    _close: DropGuard,
}

struct OpenSocket {
    stream: TcpStream,
    /// Set before the stream is shut down, so that the helper can tell a revocation from the peer's close.
    denial: OnceLock<RpcError>,
    _slot: OwnedSemaphorePermit,
    _keep_alive: KeepAliveGuard,
}

impl Drop for OpenSocket {
    fn drop(&mut self) {
        // The helper may have kept its descriptors, so closing this one would not end the connection.
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}

impl Sockets {
    pub fn new(access: Arc<NetworkAccess>) -> Self {
        Self { open: Mutex::default(), slots: Arc::new(Semaphore::new(access.context.limits.sockets)), access }
    }

    /// Responds with two descriptors of the socket, one for reading and one for writing.
    pub async fn connect(&self, params: ConnectParams) -> Result<HostResponse> {
        let id = params.id;
        let destination = self.check_destination(&params)?;
        let closed = self.access.context.ended.child_token();
        {
            let mut open = self.open.lock();
            if open.contains_key(&id) {
                return Err(create_duplicate_id_error(id));
            }
            open.insert(id, SocketEntry { socket: None, _close: closed.clone().drop_guard() });
        }
        let result = closed.run_until_cancelled(Box::pin(self.open_socket(destination, params.proxy_scheme))).await;
        let (socket, guard, response) =
            result.unwrap_or_else(|| Err(create_aborted_error())).inspect_err(|_| self.close(id))?;
        self.open.lock().get_mut(&id).ok_or_else(create_aborted_error)?.socket = Some(socket.clone());
        tokio::spawn(async move {
            if let Some(denial) = closed.run_until_cancelled(guard.wait_for_revocation()).await {
                socket.denial.get_or_init(|| denial);
            }
            let _ = socket.stream.shutdown(Shutdown::Both);
        });
        Ok(response)
    }

    /// The sandbox forbids the helper the `shutdown` system call.
    pub fn shut_down_writing(&self, id: u64) -> Result<()> {
        // This fails only if the connection has already ended, which reading reports.
        let _ = self.get_socket(id).ok_or_else(create_aborted_error)?.stream.shutdown(Shutdown::Write);
        Ok(())
    }

    pub fn check_not_revoked(&self, id: u64) -> Result<()> {
        self.get_socket(id).and_then(|socket| socket.denial.get().cloned()).map_or(Ok(()), Err)
    }

    pub fn close(&self, id: u64) {
        self.open.lock().remove(&id);
    }

    fn get_socket(&self, id: u64) -> Option<Arc<OpenSocket>> {
        self.open.lock().get(&id)?.socket.clone()
    }

    fn check_destination(&self, params: &ConnectParams) -> Result<Destination> {
        let grants = self.access.context.get_grants();
        let own_ports = self.access.network.listeners.list_ports();
        let check = |host: &str| grants.check_destination(parse_host(host)?, params.port, &own_ports);
        check(&params.host).or_else(|denial| params.resolved_name.as_deref().map_or(Err(denial), check))
    }

    async fn open_socket(
        &self,
        destination: Destination,
        proxy_scheme: Option<ProxyScheme>,
    ) -> Result<(Arc<OpenSocket>, Arc<ConnectionGuard>, HostResponse)> {
        let NetworkAccess { context, network, .. } = &*self.access;
        let create_error = || {
            RpcError::limit_exceeded("too many sockets are open", "sockets", context.limits.sockets)
                .with_errno("EMFILE")
        };
        let slot = self.access.acquire_slot(&self.slots, create_error).await?;

        let scheme = if matches!(proxy_scheme, Some(ProxyScheme::Https)) { "https" } else { "http" };
        let origin = format!("{scheme}://{destination}");
        let invalid_host = || RpcError::invalid_params(format_args!("invalid host {destination}"));
        let uri: Uri = origin.parse().map_err(|_| invalid_host())?;
        let proxy = if proxy_scheme.is_some() && !destination.is_loopback() {
            proxy::find_proxy(&network.shell, &Url::parse(&origin).map_err(|_| invalid_host())?).await?
        } else {
            None
        };

        let guard = ConnectionGuard::new(self.access.clone(), destination, proxy.is_some());
        let dial = async {
            match proxy {
                Some(proxy) => proxy.open_tunnel(configure_connector(HttpConnector::new()), uri).await,
                None => {
                    let connector = HttpConnector::new_with_resolver(GuardedResolver(guard.clone()));
                    call_connector(configure_connector(connector), uri).await
                }
            }
        };
        let connect =
            async { guard.connect(dial).await.map_err(|error| guard.describe_error("connecting to", &*error)) };
        let stream = guard.run_while_granted(connect).await?.into_inner().into_std()?;
        context.peer.wait_for_capacity().await;

        let (local, remote) = (stream.local_addr()?, stream.peer_addr()?);
        let addresses = SocketAddresses {
            local_address: local.ip(),
            local_port: local.port(),
            remote_address: remote.ip(),
            remote_port: remote.port(),
        };
        let descriptors = vec![stream.try_clone()?.into(), stream.try_clone()?.into()];
        let socket =
            OpenSocket { stream, denial: OnceLock::new(), _slot: slot, _keep_alive: context.acquire_keep_alive() };
        Ok((Arc::new(socket), guard, HostResponse { descriptors, ..HostResponse::from_value(&addresses) }))
    }
}

/// The helper cannot set socket options.
fn configure_connector<Resolver>(mut connector: HttpConnector<Resolver>) -> HttpConnector<Resolver> {
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_keepalive(Some(TCP_KEEPALIVE_DELAY));
    connector
}
