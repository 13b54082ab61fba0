//! `bind`, `listen` and `connect`. The broker performs them on its own duplicate of the caller's socket.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::sys::socket::{
    self, AddressFamily, SockFlag, SockType, SockaddrLike, SockaddrStorage, UnixAddr, getsockname, socketpair,
};
use nix::sys::stat::fstat;
use nix::unistd::{chdir, fchdir};

use super::access::WriteKind;
use super::host::HostClient;
use super::notification::{Response, SUCCESS, Syscall};
use super::paths::{PathArgument, Target, get_handle_path};
use super::relay::{intercept_connection, relay_streams};
use super::{Broker, Result, dns, to_errno};
use crate::confine::{BrokerQuery, BrokerResponse};
use crate::system::listeners;
use crate::system::tcp::LOOPBACK_INTERFACE;
use crate::tree::{Identity, ListenerOwner, get_own_pid};

/// musl connects a UDP socket to this port to see whether an address family is configured, and sends nothing.
const ROUTE_PROBE_PORT: u16 = 65535;
/// Above this many entries, [`UnixListeners`] drops those of closed sockets.
const MIN_PRUNE_SIZE: usize = 1024;

/// A copy of a `sockaddr` argument.
enum Address {
    Inet(SocketAddr),
    UnixPath(PathBuf),
    UnixAbstract(Vec<u8>),
}

#[derive(PartialEq, Eq, Hash)]
enum UnixName {
    File { device: u64, inode: u64 },
    Abstract(Vec<u8>),
}

/// The Unix sockets that the tree has bound, as the socket's inode number for each name.
#[derive(Default)]
pub(super) struct UnixListeners(HashMap<UnixName, u64>);

impl Broker {
    pub(super) fn bind(&mut self, call: &Syscall, socket: RawFd, address: u64, length: i32) -> Result<Response> {
        let socket = call.get_descriptor(socket)?;
        let name = match read_address(call, address, length)? {
            Address::Inet(local_address) if is_unix_socket(&socket)? => {
                dns::prefill_source_address(call, address, local_address);
                return Ok(SUCCESS);
            }
            // `listen` restricts the socket to the loopback interface, whatever its address is.
            Address::Inet(address) => {
                return socket::bind(socket.as_raw_fd(), &SockaddrStorage::from(address)).map(|()| SUCCESS);
            }
            Address::UnixAbstract(name) => {
                socket::bind(socket.as_raw_fd(), &UnixAddr::new_abstract(&name)?)?;
                UnixName::Abstract(name)
            }
            Address::UnixPath(path) => self.bind_to_path(call, &socket, path)?,
        };
        self.unix_listeners.insert(name, fstat(&socket)?.st_ino);
        Ok(SUCCESS)
    }

    fn bind_to_path(&mut self, call: &Syscall, socket: &OwnedFd, path: PathBuf) -> Result<UnixName> {
        let path = self.resolve_new_entry(call, PathArgument::new(path), WriteKind::Write);
        let path = path.map_err(|errno| if errno == Errno::EEXIST { Errno::EADDRINUSE } else { errno })?;
        call.apply_umask()?;
        match UnixAddr::new(&path.real_path) {
            // `getsockname` then returns a usable path. Only this thread modifies the temporary directory, so the path
            // cannot change meanwhile.
            Ok(address) if self.access.is_temporary(&path.real_path) => socket::bind(socket.as_raw_fd(), &address)?,
            _ => {
                fchdir(&path.parent)?;
                let result = UnixAddr::new(path.name()).and_then(|name| socket::bind(socket.as_raw_fd(), &name));
                chdir("/").and(result)?;
            }
        }
        // No confined program can move or link a socket file, so this is not the socket of an unrelated server.
        let status = path.stat()?;
        Ok(UnixName::File { device: status.st_dev, inode: status.st_ino })
    }

    pub(super) fn connect(&mut self, call: &Syscall, socket: RawFd, address: u64, length: i32) -> Result<Response> {
        let (socket, address) = (call.get_descriptor(socket)?, read_address(call, address, length)?);
        let (name, address, handle) = match address {
            // This is a DNS socket, which is already connected to the stub resolver.
            Address::Inet(address) if is_unix_socket(&socket)? => {
                return if [dns::SERVER_ADDRESS.port(), ROUTE_PROBE_PORT].contains(&address.port()) {
                    Ok(SUCCESS)
                } else {
                    Err(Errno::EPERM)
                };
            }
            Address::Inet(address) if address == SocketAddr::V4(dns::SERVER_ADDRESS) => {
                let host = self.host.clone();
                let serve = move |stream| _ = dns::serve_stream(&stream, &host);
                return call.defer(move |_| intercept_connection(&socket, address, serve));
            }
            Address::Inet(address) => {
                let host = self.host.clone();
                return call.defer(move |call| connect_tcp(call, &host, &socket, address));
            }
            Address::UnixAbstract(name) => (UnixName::Abstract(name.clone()), UnixAddr::new_abstract(&name)?, None),
            Address::UnixPath(path) => {
                let Target::Path(path) = PathArgument::new(path).resolve(call, &self.policy)? else {
                    return Err(Errno::EACCES);
                };
                let handle = path.open_handle()?;
                let status = fstat(&handle)?;
                let name = UnixName::File { device: status.st_dev, inode: status.st_ino };
                (name, UnixAddr::new(&get_handle_path(&handle))?, Some(handle))
            }
        };
        let listener_inode = *self.unix_listeners.0.get(&name).ok_or(Errno::EACCES)?;
        call.defer(move |_| {
            // Once the tree has closed its socket, an unrelated process can take the name.
            if !listeners::list_tree_sockets(&get_tree_root()).contains(&listener_inode) {
                return Err(Errno::ECONNREFUSED);
            }
            let result = socket::connect(socket.as_raw_fd(), &address);
            drop(handle);
            result.map(|()| SUCCESS)
        })
    }
}

impl UnixListeners {
    fn insert(&mut self, name: UnixName, socket_inode: u64) {
        if self.0.len() >= MIN_PRUNE_SIZE && self.0.len().is_power_of_two() {
            let open_sockets = listeners::list_tree_sockets(&get_tree_root());
            self.0.retain(|_, inode| open_sockets.contains(inode));
        }
        self.0.insert(name, socket_inode);
    }
}

fn connect_tcp(call: &Syscall, host: &HostClient, socket: &OwnedFd, mut address: SocketAddr) -> Result<Response> {
    // The kernel would substitute the socket's own address, which need not be the one that is checked.
    match address.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(ip) if ip.is_unspecified() => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        ip if ip.to_canonical().is_unspecified() => address.set_ip(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into()),
        _ => {}
    }
    let owner = match address.ip().to_canonical().is_loopback() {
        true => listeners::find_listener_owner(&get_tree_root(), address).map_err(to_errno),
        false => Ok(ListenerOwner::Other),
    };
    if owner != Ok(ListenerOwner::Tree) {
        // Programs poll a port until their own server listens on it, which is not a denial.
        let has_listener = owner != Ok(ListenerOwner::None);
        match host.query_with_socket(&BrokerQuery::CheckConnection { address, audits_denial: has_listener }) {
            (BrokerResponse::Allowed, _) => {}
            (BrokerResponse::Tunnel, Some(tunnel)) => {
                return intercept_connection(socket, address, |stream| relay_streams(&stream, &tunnel.into()));
            }
            (BrokerResponse::Unreachable, _) => return Err(Errno::ECONNREFUSED),
            _ => return Err(if has_listener { Errno::EACCES } else { Errno::ECONNREFUSED }),
        }
    }
    call.check_pending()?;
    socket::connect(socket.as_raw_fd(), &SockaddrStorage::from(address)).map(|()| SUCCESS)
}

/// A TCP listener is bound to the loopback interface, so other hosts cannot reach it even at a wildcard address.
pub(super) fn listen(call: &Syscall, socket: RawFd, backlog: libc::c_int) -> Result<Response> {
    let socket = call.get_descriptor(socket)?;
    let is_unix = is_unix_socket(&socket)?;
    let (descriptor, interface) = (socket.as_raw_fd(), LOOPBACK_INTERFACE);
    let (mut current_interface, mut length) = (0u32, size_of::<u32>() as libc::socklen_t);
    // SAFETY: both options are one `u32`, which `length` describes.
    unsafe {
        let (level, option) = (libc::SOL_SOCKET, libc::SO_BINDTOIFINDEX);
        libc::getsockopt(descriptor, level, option, (&raw mut current_interface).cast(), &mut length);
        // Without capabilities the interface can be set only once, so the program cannot undo this.
        if !is_unix && current_interface != interface {
            Errno::result(libc::setsockopt(descriptor, level, option, (&raw const interface).cast(), length))?;
        }
        Errno::result(libc::listen(descriptor, backlog)).map(|_| SUCCESS)
    }
}

/// Substitutes `SOCK_SEQPACKET`, which also keeps message boundaries but cannot send to another address.
pub(super) fn create_datagram_pair(call: &Syscall, type_flags: libc::c_int, output_address: u64) -> Result<Response> {
    let flags = SockFlag::from_bits_truncate(type_flags);
    let (first, second) = socketpair(AddressFamily::Unix, SockType::SeqPacket, None, flags | SockFlag::SOCK_CLOEXEC)?;
    let install = |socket| call.install_descriptor(socket, flags.contains(SockFlag::SOCK_CLOEXEC));
    let numbers = [install(first)?, install(second)?].map(RawFd::to_ne_bytes);
    call.write_memory(output_address, numbers.as_flattened()).map(|()| SUCCESS)
}

fn read_address(call: &Syscall, address: u64, length: i32) -> Result<Address> {
    let mut buffer = [0; size_of::<libc::sockaddr_storage>()];
    let bytes = buffer.get_mut(..length as usize).ok_or(Errno::EINVAL)?;
    call.read_memory(address, bytes)?;
    let (family, rest) = bytes.split_first_chunk().ok_or(Errno::EINVAL)?;
    match (libc::c_int::from(u16::from_ne_bytes(*family)), rest) {
        (libc::AF_UNIX, [0, name @ ..]) => Ok(Address::UnixAbstract(name.to_vec())),
        (libc::AF_UNIX, path) => {
            let path = path.split(|byte| *byte == 0).next().unwrap_or_default();
            Ok(Address::UnixPath(OsStr::from_bytes(path).into()))
        }
        (libc::AF_INET, &[port_high, port_low, a, b, c, d, ..]) => {
            Ok(Address::Inet(([a, b, c, d], u16::from_be_bytes([port_high, port_low])).into()))
        }
        (libc::AF_INET6, &[port_high, port_low, _, _, _, _, ref rest @ ..]) => {
            let (ip, rest) = rest.split_first_chunk::<16>().ok_or(Errno::EINVAL)?;
            let scope_id = rest.first_chunk().copied().map_or(0, u32::from_ne_bytes);
            let port = u16::from_be_bytes([port_high, port_low]);
            Ok(Address::Inet(SocketAddrV6::new((*ip).into(), port, 0, scope_id).into()))
        }
        _ => Err(Errno::EAFNOSUPPORT),
    }
}

fn is_unix_socket(socket: &OwnedFd) -> Result<bool> {
    Ok(getsockname::<SockaddrStorage>(socket.as_raw_fd())?.family() == Some(AddressFamily::Unix))
}

fn get_tree_root() -> Vec<Identity> {
    Identity::from_pid(get_own_pid()).into_iter().collect()
}
