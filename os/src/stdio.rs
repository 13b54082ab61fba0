//! Async standard input and output without the two blocking threads that tokio's implementation uses.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

enum StreamKind {
    Pipe(OwnedFd),
    /// Node uses socket pairs for a child's standard streams.
    Socket(UnixStream),
    /// A terminal or a file, which cannot be made non-blocking.
    Other,
}

pub fn open_input() -> io::Result<Box<dyn AsyncRead + Unpin + Send>> {
    Ok(match classify_stream(io::stdin().as_fd())? {
        StreamKind::Pipe(pipe) => Box::new(pipe::Receiver::from_owned_fd(pipe)?),
        StreamKind::Socket(socket) => Box::new(socket),
        StreamKind::Other => Box::new(tokio::io::stdin()),
    })
}

pub fn open_output() -> io::Result<Box<dyn AsyncWrite + Unpin + Send>> {
    Ok(match classify_stream(io::stdout().as_fd())? {
        StreamKind::Pipe(pipe) => Box::new(pipe::Sender::from_owned_fd(pipe)?),
        StreamKind::Socket(socket) => Box::new(socket),
        StreamKind::Other => Box::new(tokio::io::stdout()),
    })
}

fn classify_stream(descriptor: BorrowedFd<'_>) -> io::Result<StreamKind> {
    let file = File::from(descriptor.try_clone_to_owned()?);
    let kind = file.metadata()?.file_type();
    if kind.is_fifo() {
        // A larger buffer needs fewer context switches for a large message. Failure only costs throughput.
        #[cfg(target_os = "linux")]
        let _ = nix::fcntl::fcntl(&file, nix::fcntl::FcntlArg::F_SETPIPE_SZ(1 << 20));
        return Ok(StreamKind::Pipe(file.into()));
    }
    if !kind.is_socket() {
        return Ok(StreamKind::Other);
    }
    let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file));
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket).map(StreamKind::Socket)
}
