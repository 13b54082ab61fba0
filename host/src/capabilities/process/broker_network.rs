//! Resolves names and checks connections for a confined program, with the same rules and proxy as `fetch`.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use hyper_util::client::legacy::connect::HttpConnector;
use parking_lot::Mutex;
use plugd_protocol::helper::LogLevel;
use plugd_protocol::permission::Permission;
use url::Url;

use super::Programs;
use super::process_table::ProcessEntry;
use crate::capabilities::net::proxy::{Proxy, find_proxy};
use crate::grants::{Destination, Permit};
use crate::{Result, run_blocking};

/// The reserved range 240.0.0.0/4. A name without a grant resolves to an address in it, so that the denial happens at
/// `connect`, where the port is known. So does a name that only the proxy can resolve.
const FIRST_PLACEHOLDER_ADDRESS: u32 = 0xf000_0001;
/// Bounds the resolved addresses that are remembered for one program.
const MAX_RESOLVED_ADDRESSES: usize = 4096;
/// Bounds the distinct denied destinations that one program adds to the audit log.
const MAX_AUDITED_DESTINATIONS: usize = 256;
const HTTP_PORT: u16 = 80;
const HTTPS_PORT: u16 = 443;
const TUNNEL_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) enum Connection {
    Direct,
    Tunnel(TcpStream),
    ProxyFailed,
    Denied,
}

pub(super) struct ProgramNetwork {
    programs: Arc<Programs>,
    entry: Arc<ProcessEntry>,
    placeholder_hasher: RandomState,
    /// Newest first.
    resolved_names: Mutex<VecDeque<(IpAddr, String)>>,
    audited_destinations: Mutex<Vec<String>>,
}

impl ProgramNetwork {
    pub fn new(programs: Arc<Programs>, entry: Arc<ProcessEntry>) -> Self {
        let (placeholder_hasher, resolved_names, audited_destinations) = Default::default();
        Self { programs, entry, placeholder_hasher, resolved_names, audited_destinations }
    }

    pub async fn resolve_name(&self, name: String) -> Result<Vec<IpAddr>> {
        let mut addresses = vec![self.get_placeholder_address(&name)];
        if self.programs.context.get_grants().may_resolve(&name) {
            let (resolver, owned_name) = (self.programs.services.resolver.clone(), name.clone());
            match run_blocking(move || Ok(resolver.look_up(&owned_name)?)).await {
                Ok(real_addresses) => addresses = real_addresses,
                Err(error) if self.find_proxy(&format!("https://{name}")).await?.is_none() => return Err(error),
                Err(_) => {}
            }
        }
        let mut resolved_names = self.resolved_names.lock();
        resolved_names.retain(|(address, other_name)| *other_name != name || !addresses.contains(address));
        addresses.iter().for_each(|address| resolved_names.push_front((address.to_canonical(), name.clone())));
        resolved_names.truncate(MAX_RESOLVED_ADDRESSES);
        Ok(addresses)
    }

    pub async fn check_connection(&self, address: SocketAddr, audits_denial: bool) -> Result<Connection> {
        let is_match = |(ip, _): &&(IpAddr, String)| *ip == address.ip();
        let names: Vec<_> = self.resolved_names.lock().iter().filter(is_match).map(|(_, name)| name.clone()).collect();
        let unresolved_name = names.iter().find(|name| self.get_placeholder_address(name) == address.ip());
        let granted = match unresolved_name {
            Some(name) => self.find_destination_by_name(name, address.port()),
            None => self.find_destination_at(&names, address).await?,
        };
        if let Some((destination, permit)) = granted {
            // A grant that was allowed after the program started must also stop it when revoked.
            self.entry.permit.lock().include(&permit);
            if self.programs.context.get_grants().is_permit_valid(&permit) {
                return Ok(self.route_connection(&destination, unresolved_name.is_none()).await);
            }
        }
        let destination = names.first().map_or(address.to_string(), |name| format!("{name}:{}", address.port()));
        if audits_denial && self.insert_audited_destination(&destination) {
            self.programs.audit_denial(&Permission::NET, &destination).await?;
        }
        Ok(Connection::Denied)
    }

    /// The proxy is for HTTP and HTTPS, which only the port can indicate. An unresolved name has no other route.
    async fn route_connection(&self, destination: &Destination, is_resolved: bool) -> Connection {
        let direct = if is_resolved { Connection::Direct } else { Connection::Denied };
        if destination.is_loopback() || is_resolved && ![HTTP_PORT, HTTPS_PORT].contains(&destination.port()) {
            return direct;
        }
        let scheme = if destination.port() == HTTP_PORT { "http" } else { "https" };
        let origin = format!("{scheme}://{destination}");
        let result = match self.find_proxy(&origin).await {
            Ok(None) => return direct,
            Ok(Some(proxy)) => open_tunnel(proxy, &origin).await.map_err(|error| error.to_string()),
            Err(error) => Err(error.message),
        };
        result.map(Connection::Tunnel).unwrap_or_else(|cause| {
            let message = format!("a confined program cannot connect to {destination} through the proxy: {cause}");
            self.programs.context.log.write(LogLevel::Error, &message);
            Connection::ProxyFailed
        })
    }

    async fn find_proxy(&self, origin: &str) -> Result<Option<Proxy>> {
        let Ok(url) = Url::parse(origin) else { return Ok(None) };
        find_proxy(&self.programs.services.shell, &url).await
    }

    fn get_placeholder_address(&self, name: &str) -> IpAddr {
        Ipv4Addr::from_bits(FIRST_PLACEHOLDER_ADDRESS + (self.placeholder_hasher.hash_one(name) as u32 >> 8)).into()
    }

    fn find_destination_by_name(&self, name: &str, port: u16) -> Option<(Destination, Permit)> {
        let destination = self.programs.context.get_grants().find_destination(name, port, &[])?;
        let permit = destination.permit().clone();
        Some((destination, permit))
    }

    async fn find_destination_at(
        &self,
        names: &[String],
        address: SocketAddr,
    ) -> Result<Option<(Destination, Permit)>> {
        let (grants, own_ports) = (self.programs.context.get_grants(), self.programs.services.listeners.list_ports());
        for (destination, permit) in grants.list_destinations_at(address, names, &own_ports) {
            if !destination.is_child() || self.programs.owns_listener(address).await? {
                return Ok(Some((destination, permit)));
            }
        }
        Ok(None)
    }

    /// Returns whether `destination` is new.
    fn insert_audited_destination(&self, destination: &str) -> bool {
        let mut destinations = self.audited_destinations.lock();
        let is_new =
            destinations.len() < MAX_AUDITED_DESTINATIONS && !destinations.iter().any(|old| old == destination);
        destinations.extend(is_new.then(|| destination.to_owned()));
        is_new
    }
}

async fn open_tunnel(proxy: Proxy, origin: &str) -> Result<TcpStream, Box<dyn std::error::Error + Send + Sync>> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    let tunnel = tokio::time::timeout(TUNNEL_TIMEOUT, proxy.open_tunnel(connector, origin.parse()?)).await??;
    Ok(tunnel.into_inner().into_std()?)
}
