//! The helper's end of the inspector socket. It is blocking and unbuffered, so `poll` shows every unread command.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use plugd_protocol::inspector::{self, InspectorCommand, InspectorEvent};

use crate::channel;

static SOCKET: OnceLock<File> = OnceLock::new();
static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// The host sends two descriptors of the socket with the channel's first byte, since a helper cannot call `dup`.
/// Returns the second one.
pub fn receive_from_host() -> io::Result<OwnedFd> {
    let mut descriptors = Vec::new();
    is_readable(channel::get_socket(), PollTimeout::NONE);
    plugd_os::channel::receive(channel::get_socket(), &mut [0], &mut descriptors)?;
    let [socket, duplicate] = descriptors.try_into().map_err(|_| io::Error::other("no inspector socket arrived"))?;
    SOCKET.get_or_init(|| File::from(socket));
    Ok(duplicate)
}

/// Also true at the end of the stream.
pub fn has_input() -> bool {
    is_readable(get_socket(), PollTimeout::ZERO)
}

/// Returns `false` once [`read_command`] has reached the end of the stream.
pub fn wait_for_input() -> bool {
    is_readable(get_socket(), PollTimeout::NONE) && !IS_CLOSED.load(Ordering::Relaxed)
}

pub fn read_command() -> io::Result<InspectorCommand> {
    let read = || {
        let mut length = [0; 4];
        get_socket().read_exact(&mut length)?;
        let mut json = vec![0; u32::from_le_bytes(length) as usize];
        get_socket().read_exact(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    };
    read().inspect_err(|_| IS_CLOSED.store(true, Ordering::Relaxed))
}

pub fn write_event(event: &InspectorEvent) {
    let mut bytes = Vec::new();
    inspector::encode(&mut bytes, event);
    // If the host has closed its end, the next read reports that.
    let _ = get_socket().write_all(&bytes);
}

fn get_socket() -> &'static File {
    SOCKET.get().expect("only an inspected helper uses the socket")
}

fn is_readable(descriptor: impl AsFd, timeout: PollTimeout) -> bool {
    loop {
        match poll(&mut [PollFd::new(descriptor.as_fd(), PollFlags::POLLIN)], timeout) {
            // The CPU profiler samples with a signal.
            Err(Errno::EINTR) => {}
            outcome => return outcome == Ok(1),
        }
    }
}
