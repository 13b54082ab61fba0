//! Finds the processes that own the server side of a loopback connection.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::{fs, io};

use super::tcp::{self, Socket};
use crate::tree::{Identity, ListenerOwner};

/// Whether the server side of the TCP connection from `client` to `server` is in the tree of one of `roots`. Blocks.
pub fn is_served_by(roots: &[Identity], client: SocketAddr, server: SocketAddr) -> io::Result<bool> {
    let (client, server) = (canonicalize_address(client), canonicalize_address(server));
    let listeners = tcp::list_listeners(server.port())?;
    // Closing a listener resets its pending connections. So a connection that is still pending after the listeners were
    // read belongs to one of them, and not to an earlier owner of the port.
    let Some(server_socket) = tcp::find_server_socket(client, server)? else { return Ok(false) };

    let tree_sockets = list_tree_sockets(roots);
    if server_socket.inode != 0 {
        return Ok(tree_sockets.contains(&server_socket.inode));
    }
    let mut listeners = listeners.iter().filter(|listener| can_accept(listener, server)).peekable();
    Ok(listeners.peek().is_some() && listeners.all(|listener| tree_sockets.contains(&listener.inode)))
}

/// Who would accept a connection to the loopback address `server`, relative to the trees of `roots`. Blocks.
pub fn find_listener_owner(roots: &[Identity], server: SocketAddr) -> io::Result<ListenerOwner> {
    let server = canonicalize_address(server);
    let mut listeners = tcp::list_listeners(server.port())?;
    listeners.retain(|listener| can_accept(listener, server));
    if listeners.is_empty() {
        return Ok(ListenerOwner::None);
    }
    let tree_sockets = list_tree_sockets(roots);
    let is_tree = listeners.iter().all(|listener| tree_sockets.contains(&listener.inode));
    Ok(if is_tree { ListenerOwner::Tree } else { ListenerOwner::Other })
}

fn can_accept(listener: &Socket, server: SocketAddr) -> bool {
    let address = listener.local.ip();
    address == server.ip() || address.is_unspecified() && (address.is_ipv6() || server.is_ipv4())
}

/// Whether the tree of one of `roots` listens on `port`, at any address. Blocks.
pub fn listens_on(roots: &[Identity], port: u16) -> io::Result<bool> {
    let (listeners, tree_sockets) = (tcp::list_listeners(port)?, list_tree_sockets(roots));
    Ok(listeners.iter().any(|listener| tree_sockets.contains(&listener.inode)))
}

pub(super) fn list_tree_sockets(roots: &[Identity]) -> HashSet<u64> {
    let processes = roots.iter().flat_map(|root| root.with_descendants());
    processes.flat_map(|process| list_socket_inodes(process.pid)).collect()
}

fn canonicalize_address(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

fn list_socket_inodes(pid: i32) -> impl Iterator<Item = u64> {
    fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().filter_map(|entry| {
        let target = fs::read_link(entry.ok()?.path()).ok()?;
        target.to_str()?.strip_circumfix("socket:[", ']')?.parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};
    use std::process::{Command, Stdio};

    use super::*;
    use crate::tree::get_own_pid;

    #[test]
    fn a_connection_belongs_to_its_listeners_process_before_and_after_it_is_accepted() {
        let mut unrelated = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let roots = [get_own_pid(), unrelated.id() as i32].map(|pid| Identity::from_pid(pid).unwrap());
        let mut cases = vec![("127.0.0.1", "127.0.0.1"), ("127.0.0.2", "127.0.0.2")];
        // IPv6 can be turned off.
        if TcpListener::bind("[::1]:0").is_ok() {
            cases.extend([("::1", "::1"), ("::ffff:127.0.0.1", "127.0.0.1"), ("127.0.0.1", "::ffff:127.0.0.1")]);
        }
        for (bound, target) in cases {
            let listener = TcpListener::bind((bound, 0)).unwrap();
            let port = listener.local_addr().unwrap().port();
            let connection = TcpStream::connect((target, port)).unwrap();
            let (client, server) = (connection.local_addr().unwrap(), connection.peer_addr().unwrap());
            let owners = || roots.map(|root| is_served_by(&[root], client, server).unwrap());

            assert_eq!(roots.map(|root| listens_on(&[root], port).unwrap()), [true, false], "{bound}");
            assert_eq!(owners(), [true, false], "{bound} from {target}");
            let _accepted = listener.accept().unwrap();
            assert_eq!(owners(), [true, false], "{bound} from {target}");
        }
        unrelated.wait().unwrap();
    }

    #[test]
    fn a_listener_matches_no_other_port_and_no_nonexistent_connection() {
        let local_end = [Identity::from_pid(get_own_pid()).unwrap()];
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (unused_address, server) = ("127.0.0.1:1".parse().unwrap(), listener.local_addr().unwrap());

        assert!(!listens_on(&local_end, 0).unwrap());
        assert!(!is_served_by(&local_end, unused_address, server).unwrap());
        assert!(!is_served_by(&local_end, server, unused_address).unwrap());
    }
}
