//! The grants of a confined program.

use std::net::SocketAddr;

use plugd_protocol::permission::Permission;
use url::Host;

use super::programs::Runnable;
use super::{Destination, Grants, Permit};

/// A sandbox is computed from these when its program starts.
const SANDBOX_PERMISSIONS: [Permission; 4] =
    [Permission::FS_READ, Permission::FS_WRITE, Permission::NET, Permission::PROCESS_ENV];

impl Grants {
    pub fn list_scopes<'a>(&'a self, permission: &Permission) -> impl Iterator<Item = &'a str> + use<'a> {
        let permission = permission.clone();
        self.iter_effective()
            .filter(move |grant| grant.permission == permission)
            .filter_map(|grant| grant.scope.as_deref())
    }

    /// Revoking any grant that the sandbox depends on then stops the program.
    pub fn include_sandbox_grants(&self, runnable: &mut Runnable) {
        let grants = self.iter_effective().filter(|grant| SANDBOX_PERMISSIONS.contains(&grant.permission));
        runnable.permit.include(&Permit { relied_on: grants.cloned().collect() });
    }

    /// Whether a `net` scope covers the host `name` on any port.
    pub fn may_resolve(&self, name: &str) -> bool {
        let scope_ports = self.list_scopes(&Permission::NET).filter_map(|scope| scope.rsplit_once(':')?.1.parse().ok());
        scope_ports.chain([443]).any(|port| self.find_destination(name, port, &[]).is_some())
    }

    /// Returns each way in which `fetch` would be allowed to connect to `address`: through one of the `names` that
    /// resolved to it, through a name of the loopback interface, or as a literal address.
    pub fn list_destinations_at(
        &self,
        address: SocketAddr,
        names: &[String],
        own_ports: &[u16],
    ) -> Vec<(Destination, Permit)> {
        let literal = address.to_string();
        // Programs resolve these names without a DNS query.
        let loopback_names = self.list_scopes(&Permission::NET).filter_map(|scope| scope.split(':').next());
        let loopback_names = loopback_names.filter(|name| name.ends_with("localhost") && address.ip().is_loopback());
        let hosts =
            names.iter().map(String::as_str).chain(loopback_names).chain(literal.rsplit_once(':').map(|it| it.0));
        let destinations = hosts.filter_map(|host| self.find_destination(host, address.port(), own_ports));
        let admit = |destination| Some((self.admit_address(&destination, address.ip(), own_ports)?, destination));
        destinations.filter_map(admit).map(|(permit, destination)| (destination, permit)).collect()
    }

    pub fn find_destination(&self, host: &str, port: u16, own_ports: &[u16]) -> Option<Destination> {
        self.check_destination(Host::parse(host).ok()?, port, own_ports).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_reaches_an_address_only_as_fetch_would() {
        let cases = [
            ("example.com:443", "example.com", "203.0.113.1:443", true),
            ("example.com:443", "example.com", "203.0.113.1:80", false),
            ("example.com", "other.test", "203.0.113.1:443", false),
            ("*.example.com", "a.example.com", "[2001:db8::1]:443", true),
            ("example.com", "example.com", "10.0.0.1:443", false),
            ("example.com", "example.com", "127.0.0.1:443", false),
            ("nas.local", "nas.local", "10.0.0.1:443", true),
            ("[2001:db8::1]", "", "[2001:db8::1]:80", true),
            ("app.localhost:81", "", "[::1]:81", true),
            ("localhost", "", "10.0.0.1:81", false),
            ("127.0.0.1", "", "127.0.0.1:7000", false),
        ];
        for (scope, name, address, expected) in cases {
            let grants = Grants::with_scopes(Permission::NET, &[scope]);
            let destinations = grants.list_destinations_at(address.parse().unwrap(), &[name.into()], &[7000]);
            assert_eq!(!destinations.is_empty(), expected, "{scope}, {name} at {address}");
        }
    }
}
