//! The helper's end of its channel: a buffer in each direction, so that many messages share a system call.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::ErrorKind;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{LazyLock, OnceLock};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use plugd_os::zygote::exit_now;
use plugd_protocol::frame::{self, Frame};
use plugd_protocol::helper::{Fatal, Handshake};
use plugd_protocol::{Json, Limits, RpcError};

use crate::busy_poll;

const BUFFER_BYTES: usize = 256 << 10;
/// Output is written once there is this much, so that the host can work on it meanwhile.
const EAGER_WRITE_BYTES: usize = 32 << 10;
/// Past this much unwritten output, sending blocks.
const BACKLOG_BYTES: usize = 1 << 20;

static SOCKET: OnceLock<OwnedFd> = OnceLock::new();
/// The host is trusted to bound what it sends.
static UNBOUNDED: LazyLock<Limits> = LazyLock::new(|| Limits { message_mib: 1 << 12, ..Limits::default() });

thread_local! {
    static INBOX: RefCell<Inbox> = const { RefCell::new(Inbox::new()) };
    static OUTBOX: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub fn open(socket: OwnedFd, handshake: &Handshake, pidfd: OwnedFd) {
    let mut bytes = Vec::new();
    frame::encode_call(&mut bytes, None, "hello", handshake, &[]);
    if plugd_os::channel::send(socket.as_fd(), &bytes, &[pidfd]).ok() != Some(bytes.len()) {
        exit_now(1);
    }
    SOCKET.get_or_init(|| socket);
}

pub fn get_socket() -> BorrowedFd<'static> {
    SOCKET.get().expect("only a helper uses the channel").as_fd()
}

/// Queues the frame whose message `write_json` appends, in at most `json_bytes`, unless that refuses.
pub fn send(
    json_bytes: usize,
    attachment: &[u8],
    write_json: impl FnOnce(&mut Vec<u8>) -> Result<(), RpcError>,
) -> Result<(), RpcError> {
    if OUTBOX.with_borrow_mut(|out| out.try_reserve(frame::HEADER_BYTES + json_bytes + attachment.len())).is_err() {
        exit_out_of_memory();
    }
    OUTBOX.with_borrow_mut(|out| {
        let (start, mut outcome) = (out.len(), Ok(()));
        frame::encode(out, attachment, |out| outcome = write_json(out));
        if outcome.is_err() {
            out.truncate(start);
        } else if start / EAGER_WRITE_BYTES != out.len() / EAGER_WRITE_BYTES {
            write(out, BACKLOG_BYTES);
        }
        outcome
    })
}

/// Writes what the socket takes without blocking, and returns whether that was everything.
pub fn flush() -> bool {
    OUTBOX.with_borrow_mut(|out| {
        write(out, usize::MAX);
        out.is_empty()
    })
}

/// Blocks for as long as more than `backlog` bytes are left.
fn write(out: &mut Vec<u8>, backlog: usize) {
    let mut written = 0;
    while written < out.len() {
        match nix::unistd::write(get_socket(), &out[written..]) {
            Ok(count) => written += count,
            Err(nix::Error::EAGAIN) if out.len() - written <= backlog => break,
            Err(nix::Error::EAGAIN) => block_until(PollFlags::POLLOUT),
            Err(_) => exit_now(0),
        }
    }
    out.drain(..written);
}

fn block_until(events: PollFlags) {
    // The caller tries again, whatever ended the wait.
    let _ = poll(&mut [PollFd::new(get_socket(), events)], PollTimeout::NONE);
}

pub fn exit_out_of_memory() -> ! {
    exit_with_error(true, "out of memory")
}

/// Tells the host why, and exits.
pub fn exit_with_error(out_of_memory: bool, message: &str) -> ! {
    if SOCKET.get().is_none() {
        eprintln!("plugd: the zygote failed: {message}");
        exit_now(1);
    }
    OUTBOX.with(|out| {
        // The buffer is in use only while a frame is partly encoded, and then nothing can follow.
        let Ok(mut out) = out.try_borrow_mut() else { return };
        write(&mut out, 0);
        frame::encode_call(&mut out, None, "fatal", &Fatal { out_of_memory, message: message.to_owned() }, &[]);
        write(&mut out, 0);
    });
    exit_now(1)
}

/// Reads once, and returns whether anything has arrived. Exits if the host has closed the channel.
pub fn read() -> bool {
    INBOX.with_borrow_mut(Inbox::read)
}

/// Offers frames in order, and drops each one that `take` accepts, until it declines one.
pub fn take_frames(mut take: impl FnMut(&Frame) -> bool) {
    INBOX.with_borrow_mut(|inbox| {
        while let Some(frame) = inbox.get_frame_at(inbox.start).filter(&mut take) {
            inbox.start += frame.encoded_len();
        }
    });
}

/// Blocks until the response to `id` has arrived, and removes only that frame.
pub fn take_response<T>(id: u64, take: impl FnOnce(&Frame) -> T) -> T {
    OUTBOX.with_borrow_mut(|out| write(out, 0));
    INBOX.with_borrow_mut(|inbox| {
        let mut skipped = 0;
        loop {
            let offset = inbox.start + skipped;
            let Some(frame) = inbox.get_frame_at(offset) else {
                if !busy_poll::poll_for_response(|| inbox.read()) {
                    block_until(PollFlags::POLLIN);
                    inbox.read();
                }
                continue;
            };
            let length = frame.encoded_len();
            if serde_json::from_slice(frame.json)
                .is_ok_and(|envelope: Envelope| envelope.id == Some(id) && envelope.method.is_none())
            {
                let taken = take(&frame);
                inbox.bytes.copy_within(inbox.start..offset, inbox.start + length);
                inbox.start += length;
                return taken;
            }
            skipped += length;
        }
    })
}

/// Responds to a request for `method` that has arrived, ahead of the messages before it. All of them stay queued.
pub fn respond_if_requested(method: &str, result: &impl serde::Serialize) {
    let request_id = INBOX.with_borrow_mut(|inbox| {
        inbox.read();
        let mut offset = inbox.start;
        loop {
            let frame = inbox.get_frame_at(offset)?;
            match serde_json::from_slice::<Envelope>(frame.json) {
                Ok(envelope) if envelope.method == Some(method) => return envelope.id,
                _ => offset += frame.encoded_len(),
            }
        }
    });
    let Some(id) = request_id else { return };
    OUTBOX.with_borrow_mut(|out| {
        frame::encode_response(out, id, Ok(&Json::from_value(result).0), &[]);
        write(out, 0);
    });
}

/// The oldest descriptor that no message has claimed.
pub fn take_descriptor() -> Option<OwnedFd> {
    INBOX.with_borrow_mut(|inbox| inbox.descriptors.pop_front())
}

/// Frees both buffers, unless a message is partly transferred.
pub fn free_buffers() {
    OUTBOX.with_borrow_mut(Vec::shrink_to_fit);
    INBOX.with_borrow_mut(|inbox| {
        inbox.discard_consumed();
        inbox.bytes.truncate(inbox.end);
        inbox.bytes.shrink_to_fit();
    });
}

#[derive(serde::Deserialize)]
struct Envelope<'a> {
    id: Option<u64>,
    method: Option<&'a str>,
}

struct Inbox {
    /// Unread frames extend from `start` to `end`.
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    descriptors: VecDeque<OwnedFd>,
}

impl Inbox {
    const fn new() -> Self {
        Self { bytes: Vec::new(), start: 0, end: 0, descriptors: VecDeque::new() }
    }

    fn get_frame_at(&self, offset: usize) -> Option<Frame<'_>> {
        Frame::first(&self.bytes[offset..self.end], &UNBOUNDED).ok().flatten()
    }

    fn read(&mut self) -> bool {
        self.reserve_capacity();
        let mut descriptors = Vec::new();
        match plugd_os::channel::receive(get_socket(), &mut self.bytes[self.end..], &mut descriptors) {
            Ok(0) => exit_now(0),
            Ok(count) => self.end += count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
            Err(error) => exit_with_error(false, &format!("the channel failed: {error}")),
        }
        self.descriptors.extend(descriptors);
        true
    }

    fn discard_consumed(&mut self) {
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
    }

    fn reserve_capacity(&mut self) {
        self.discard_consumed();
        if self.bytes.is_empty() {
            // Fresh zeroed pages cost nothing until they are read into.
            self.bytes = vec![0; BUFFER_BYTES];
        } else if self.end == self.bytes.len() {
            if self.bytes.try_reserve(BUFFER_BYTES).is_err() {
                exit_out_of_memory();
            }
            self.bytes.resize(self.end + BUFFER_BYTES, 0);
        }
    }
}
