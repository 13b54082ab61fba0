//! The `net` grant: `fetch`, TCP sockets and name lookups. All three pass the checks in [`guard`].

mod client_cache;
mod fetch;
mod guard;
pub(super) mod proxy;
mod request;
mod socket;
mod tls;
mod upload;
mod verifier;

use std::net::IpAddr;
use std::sync::Arc;

use fetch::Fetches;
use plugd_protocol::json::parse;
use plugd_protocol::network::{LookupParams, NetworkIdParams};
use plugd_protocol::{ErrorCode, RpcError};
use socket::Sockets;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use url::Host;

use super::PluginContext;
use super::process::Programs;
use crate::helper::HostResponse;
use crate::system::listeners::Listeners;
use crate::system::resolver::NameResolver;
use crate::system::shell::Shell;
use crate::{Result, clock, run_blocking};

/// A lookup cannot be cancelled, and occupies one of the host's threads until it returns.
const MAX_CONCURRENT_LOOKUPS: usize = 8;

/// What all plugins share. Connections are never shared.
pub struct Network {
    resolver: Arc<NameResolver>,
    roots: tls::Roots,
    shell: Arc<Shell>,
    listeners: Arc<Listeners>,
}

/// The `net/*` methods of one run of one plugin.
pub struct PluginNetwork {
    access: Arc<NetworkAccess>,
    fetches: Fetches,
    sockets: Sockets,
}

/// What checking one plugin's connections requires.
struct NetworkAccess {
    context: Arc<PluginContext>,
    network: Arc<Network>,
    programs: Arc<Programs>,
    lookup_slots: Arc<Semaphore>,
}

impl Network {
    pub fn new(resolver: Arc<NameResolver>, shell: Arc<Shell>, listeners: Arc<Listeners>) -> Self {
        Self { resolver, roots: tls::Roots::default(), shell, listeners }
    }
}

impl PluginNetwork {
    pub fn new(context: Arc<PluginContext>, network: Arc<Network>, programs: Arc<Programs>) -> Self {
        let lookup_slots = Arc::new(Semaphore::new(MAX_CONCURRENT_LOOKUPS));
        let access = Arc::new(NetworkAccess { context, network, programs, lookup_slots });
        Self { fetches: Fetches::new(access.clone()), sockets: Sockets::new(access.clone()), access }
    }

    pub async fn handle_request(&self, method: &str, params: &str, attachment: Vec<u8>) -> Result<HostResponse> {
        let _keep_alive = self.access.context.acquire_keep_alive();
        let parse_id = || parse(params).map(|NetworkIdParams { id }| id);
        match method {
            "net/fetch" => self.fetches.start(parse(params)?, attachment).await,
            "net/write" => Ok(HostResponse::from_value(&self.fetches.write(parse_id()?, attachment).await)),
            "net/read" => self.fetches.read(parse_id()?).await,
            "net/connect" => self.sockets.connect(parse(params)?).await,
            "net/shutdown" => self.sockets.shut_down_writing(parse_id()?).map(|()| HostResponse::default()),
            "net/status" => self.sockets.check_not_revoked(parse_id()?).map(|()| HostResponse::default()),
            "net/lookup" => self.look_up(parse(params)?).await,
            "net/roots" => self.list_roots().await,
            _ => Err(RpcError::method_not_found(method)),
        }
    }

    pub fn handle_notification(&self, method: &str, params: &str) -> Result<()> {
        match method {
            "net/abort" => self.fetches.abort(parse::<NetworkIdParams>(params)?.id),
            "net/close" => self.sockets.close(parse::<NetworkIdParams>(params)?.id),
            _ => return Err(RpcError::method_not_found(method)),
        }
        Ok(())
    }

    async fn look_up(&self, LookupParams { hostname }: LookupParams) -> Result<HostResponse> {
        let host = parse_host(&hostname)?;
        self.access.context.get_grants().check_name_lookup(&host)?;
        Ok(HostResponse::from_value(&self.access.resolve_host(&host).await?))
    }

    /// The result has each certificate's length, and the attachment their DER.
    async fn list_roots(&self) -> Result<HostResponse> {
        let NetworkAccess { context, network, .. } = &*self.access;
        let roots = network.roots.list_certificates(&network.shell).await?;
        context
            .run_serialized(async || {
                let certificates: Vec<&[u8]> = roots.iter().map(AsRef::as_ref).collect();
                let lengths: Vec<_> = certificates.iter().map(|der| der.len()).collect();
                Ok(HostResponse { attachment: certificates.concat(), ..HostResponse::from_value(&lengths) })
            })
            .await
    }
}

impl NetworkAccess {
    /// Returns at least one address, and checks no grant.
    async fn resolve_host(&self, host: &Host) -> Result<Vec<IpAddr>> {
        let name = match host {
            Host::Ipv4(address) => return Ok(vec![(*address).into()]),
            Host::Ipv6(address) => return Ok(vec![(*address).into()]),
            Host::Domain(name) => name.clone(),
        };
        let resolver = self.network.resolver.clone();
        let slot = self.lookup_slots.clone().acquire_owned().await;
        let look_up = move || {
            let _slot = slot;
            Ok(resolver.look_up(&name))
        };
        let cause = match run_blocking(look_up).await? {
            Ok(addresses) if !addresses.is_empty() => return Ok(addresses),
            Ok(_) => "the name has no address".to_owned(),
            Err(error) => error.to_string(),
        };
        Err(RpcError::new(ErrorCode::SystemError, format_args!("cannot resolve {host}: {cause}"))
            .with_errno("ENOTFOUND"))
    }

    /// Waits up to `connectMs` for one of `slots`, and then fails with `create_error`.
    async fn acquire_slot(
        &self,
        slots: &Arc<Semaphore>,
        create_error: impl FnOnce() -> RpcError,
    ) -> Result<OwnedSemaphorePermit> {
        tokio::select! {
            biased;
            Ok(slot) = slots.clone().acquire_owned() => Ok(slot),
            () = clock::sleep_excluding_suspend(self.context.limits.connect_ms) => Err(create_error()),
        }
    }
}

/// Takes an IPv6 address with or without brackets.
fn parse_host(text: &str) -> Result<Host> {
    text.parse().map(Host::Ipv6).or_else(|_| Host::parse(text)).map_err(|error| {
        RpcError::invalid_params(format_args!("invalid host {text:.255}: {error}")).with_errno("ENOTFOUND")
    })
}

fn create_duplicate_id_error(id: u64) -> RpcError {
    RpcError::invalid_params(format_args!("id: {id} is in use"))
}

fn create_aborted_error() -> RpcError {
    RpcError::new(ErrorCode::Cancelled, "the connection was aborted")
}
