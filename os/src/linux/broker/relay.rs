//! Connects a program's TCP socket to the broker itself, which then serves DNS or relays to a proxy's tunnel.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::mpsc;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{SockaddrStorage, connect};

use super::notification::{Response, SUCCESS, spawn_worker};
use super::{Result, to_errno};

/// The program can abort its connection before it is accepted.
const ACCEPT_TIMEOUT_MS: u16 = 5000;
/// How long a response may continue after the program has closed its side.
const HALF_CLOSE_TIMEOUT: Duration = Duration::from_secs(30);

/// Connects `socket` over loopback instead of to `address`, and runs `serve` with the other end on a worker thread.
pub(super) fn intercept_connection(
    socket: &OwnedFd,
    address: SocketAddr,
    serve: impl FnOnce(TcpStream) + Send + 'static,
) -> Result<Response> {
    let loopback = Ipv4Addr::LOCALHOST;
    let listener = TcpListener::bind((loopback, 0)).map_err(to_errno)?;
    let ip: IpAddr = if address.is_ipv4() { loopback.into() } else { loopback.to_ipv6_mapped().into() };
    let listener_address = SocketAddr::new(ip, listener.local_addr().map_err(to_errno)?.port());
    let result = connect(socket.as_raw_fd(), &SockaddrStorage::from(listener_address));
    if !matches!(result, Ok(()) | Err(Errno::EINPROGRESS)) {
        return result.map(|()| SUCCESS);
    }
    let client = socket.try_clone().and_then(|socket| TcpStream::from(socket).local_addr()).map_err(to_errno)?;
    while poll(&mut [PollFd::new(listener.as_fd(), PollFlags::POLLIN)], ACCEPT_TIMEOUT_MS)? > 0 {
        let (stream, peer) = listener.accept().map_err(to_errno)?;
        // Any local process can connect to the listener.
        if peer == SocketAddr::new(client.ip().to_canonical(), client.port()) {
            stream.set_nodelay(true).map_err(to_errno)?;
            spawn_worker(move || serve(stream))?;
            return result.map(|()| SUCCESS);
        }
    }
    Err(Errno::ETIMEDOUT)
}

/// Copies bytes in both directions, until both have ended.
pub(super) fn relay_streams(program: &TcpStream, tunnel: &TcpStream) {
    let copy = |mut source: &TcpStream, mut destination: &TcpStream| {
        let result = io::copy(&mut source, &mut destination);
        let _ = destination.shutdown(if result.is_ok() { Shutdown::Write } else { Shutdown::Both });
    };
    let (download_guard, download_ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let download = std::thread::Builder::new().spawn_scoped(scope, move || {
            copy(tunnel, program);
            drop(download_guard);
        });
        if download.is_ok() {
            copy(program, tunnel);
            let _ = download_ended.recv_timeout(HALF_CLOSE_TIMEOUT);
        }
        let _ = [program, tunnel].map(|stream| stream.shutdown(Shutdown::Both));
    });
}
