//! The programs' pipes, which the host hands over, and the wait for any of them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::{busy_poll, channel};

/// The default capacity of a pipe.
const READ_BYTES: usize = 64 << 10;

struct Pipe {
    descriptor: OwnedFd,
    /// The events that JavaScript waits for. They are reported once.
    awaited: Option<PollFlags>,
}

thread_local! {
    static PIPES: RefCell<BTreeMap<RawFd, Pipe>> = const { RefCell::new(BTreeMap::new()) };
    static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; READ_BYTES]);
}

pub fn adopt(descriptor: OwnedFd) -> RawFd {
    let number = descriptor.as_raw_fd();
    PIPES.with_borrow_mut(|pipes| pipes.insert(number, Pipe { descriptor, awaited: None }));
    number
}

pub fn close(number: RawFd) {
    PIPES.with_borrow_mut(|pipes| pipes.remove(&number));
}

pub fn watch(number: RawFd, writing: bool) {
    let _ = with_pipe(number, |pipe| {
        pipe.awaited = Some(if writing { PollFlags::POLLOUT } else { PollFlags::POLLIN });
        Ok(())
    });
}

/// Empty at the end of the stream.
pub fn read(number: RawFd) -> nix::Result<Vec<u8>> {
    SCRATCH.with_borrow_mut(|scratch| {
        let count = with_pipe(number, |pipe| nix::unistd::read(&pipe.descriptor, scratch))?;
        Ok(scratch[..count].to_vec())
    })
}

pub fn write(number: RawFd, bytes: &[u8]) -> nix::Result<usize> {
    with_pipe(number, |pipe| nix::unistd::write(&pipe.descriptor, bytes))
}

fn with_pipe<T>(number: RawFd, action: impl FnOnce(&mut Pipe) -> nix::Result<T>) -> nix::Result<T> {
    PIPES.with_borrow_mut(|pipes| action(pipes.get_mut(&number).ok_or(Errno::EBADF)?))
}

/// Returns whether the channel has input, and appends the pipes that became ready. While the channel is
/// `congested`, no program's output is read, which is what slows the program down.
pub fn wait(congested: bool, timeout: Option<Duration>, ready: &mut Vec<RawFd>) -> bool {
    let has_response = timeout != Some(Duration::ZERO) && !congested && busy_poll::poll_for_response(channel::read);
    let timeout = if has_response { Some(Duration::ZERO) } else { timeout };
    PIPES.with_borrow_mut(|pipes| {
        let mut polled = vec![get_channel_poll_entry(congested)];
        polled.extend(pipes.values().filter_map(|pipe| {
            let events = pipe.awaited.filter(|events| !congested || *events == PollFlags::POLLOUT)?;
            Some(PollFd::new(pipe.descriptor.as_fd(), events))
        }));
        let has_input = poll_descriptors(&mut polled, timeout);
        ready.extend(polled[1..].iter().filter(|pipe| pipe.any() == Some(true)).map(|pipe| pipe.as_fd().as_raw_fd()));
        for number in ready {
            pipes.entry(*number).and_modify(|pipe| pipe.awaited = None);
        }
        has_input
    })
}

/// Like [`wait`], but for the given pipes only. What the event loop waits for stays unchanged.
pub fn wait_for_pipes(readers: &[RawFd], writers: &[RawFd], congested: bool, timeout: Option<Duration>) -> bool {
    PIPES.with_borrow(|pipes| {
        let mut polled = vec![get_channel_poll_entry(congested)];
        for (numbers, events) in [(readers, PollFlags::POLLIN), (writers, PollFlags::POLLOUT)] {
            let open_pipes = numbers.iter().filter_map(|number| pipes.get(number));
            polled.extend(open_pipes.map(|pipe| PollFd::new(pipe.descriptor.as_fd(), events)));
        }
        poll_descriptors(&mut polled, timeout)
    })
}

fn get_channel_poll_entry(congested: bool) -> PollFd<'static> {
    PollFd::new(
        channel::get_socket(),
        if congested { PollFlags::POLLIN | PollFlags::POLLOUT } else { PollFlags::POLLIN },
    )
}

/// The first entry of `polled` is the channel. Returns whether it has input.
fn poll_descriptors(polled: &mut [PollFd], timeout: Option<Duration>) -> bool {
    let rounded_up = timeout.map(|timeout| timeout.as_nanos().div_ceil(1_000_000));
    let timeout = rounded_up.map_or(PollTimeout::NONE, |millis| millis.try_into().unwrap_or(PollTimeout::MAX));
    // An interrupted wait reports nothing, and the caller polls again.
    let _ = poll(polled, timeout);
    polled[0].revents() != Some(PollFlags::POLLOUT) && polled[0].any() == Some(true)
}
