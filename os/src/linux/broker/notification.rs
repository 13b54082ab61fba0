//! The seccomp user notification protocol, and access to the calling thread's memory and descriptors.

use std::ffi::OsString;
use std::io::{IoSlice, IoSliceMut, Read};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::{Mode, umask};
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::sys::utsname::uname;
use nix::unistd::Pid;

use super::{Result, to_errno};
use crate::system::processes::open_pidfd;

/// From Linux 6.6. The caller and the broker then switch on one CPU, without a cross-CPU wakeup.
const SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP: u64 = 1;
/// The smallest page size. A read must not cross a page boundary, because the next page may be unmapped.
const PAGE_BYTES: usize = 4096;
/// Bounds the threads for blocking calls and DNS sockets.
const MAX_WORKER_THREADS: usize = 512;

/// From Linux 6.11, a blocked receive returns once no process uses the filter. Before that, each needs a `poll` first.
static RECEIVE_ENDS_WITH_FILTER: LazyLock<bool> = LazyLock::new(|| {
    let release = uname().map(|names| names.release().to_string_lossy().into_owned()).unwrap_or_default();
    release.split('.').map_while(|number| number.parse::<u32>().ok()).ge([6, 11])
});

pub(super) struct Listener(Arc<OwnedFd>);

/// One intercepted system call. Its thread waits until [`Syscall::respond`].
#[derive(Clone)]
pub(super) struct Syscall {
    pub number: libc::c_long,
    pub arguments: [u64; 6],
    pub thread_id: i32,
    id: u64,
    listener: Arc<OwnedFd>,
}

pub(super) enum Response {
    Value(i64),
    /// Lets the kernel run the original call, which reads its pointer arguments again.
    Continue,
    /// Installs `descriptor` in the caller, and returns its number.
    Descriptor {
        descriptor: OwnedFd,
        is_close_on_exec: bool,
    },
    /// A worker thread responds later.
    Deferred,
}

pub(super) const SUCCESS: Response = Response::Value(0);

impl Listener {
    pub fn new(descriptor: OwnedFd) -> Self {
        let (request, flags) = (libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
        // SAFETY: this request takes an integer. It fails harmlessly on older kernels.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), request, flags) };
        Self(Arc::new(descriptor))
    }

    /// Returns `None` once no process uses the filter.
    pub fn receive(&self) -> Option<Syscall> {
        if *RECEIVE_ENDS_WITH_FILTER && let Some(call) = self.try_receive() {
            return Some(call);
        }
        loop {
            let mut descriptors = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
            match poll(&mut descriptors, PollTimeout::NONE) {
                Err(Errno::EINTR) => continue,
                result => result.ok()?,
            };
            let events = descriptors[0].revents()?;
            if events.contains(PollFlags::POLLHUP) {
                return None;
            }
            // POLLERR alone means that a signal interrupted the kernel's lock.
            if events.contains(PollFlags::POLLIN)
                && let Some(call) = self.try_receive()
            {
                return Some(call);
            }
        }
    }

    /// Blocks until there is a call. Returns `None` if its caller was interrupted meanwhile.
    fn try_receive(&self) -> Option<Syscall> {
        // SAFETY: the structure contains only integers, and the kernel requires it to be zeroed.
        let mut notification: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request writes one `seccomp_notif`.
        let result = unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notification) };
        let libc::seccomp_notif { id, pid, data, .. } = notification;
        let (number, thread_id) = (data.nr.into(), pid as i32);
        (result == 0).then(|| Syscall { number, arguments: data.args, thread_id, id, listener: self.0.clone() })
    }
}

impl Syscall {
    pub fn respond(&self, result: Result<Response>) {
        let (value, error, flags) = match result {
            Ok(Response::Value(value)) => (value, 0, 0),
            Ok(Response::Continue) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ok(Response::Descriptor { descriptor, is_close_on_exec }) => {
                match self.add_descriptor(descriptor, is_close_on_exec, libc::SECCOMP_ADDFD_FLAG_SEND as u32) {
                    Ok(_) => return,
                    Err(errno) => (0, -(errno as i32), 0),
                }
            }
            Ok(Response::Deferred) => return,
            Err(errno) => (0, -(errno as i32), 0),
        };
        let response = libc::seccomp_notif_resp { id: self.id, val: value, error, flags };
        // SAFETY: the request reads one `seccomp_notif_resp`. It fails only if the caller was killed.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const response) };
    }

    /// Runs `work`, which may block, on a worker thread that responds with its result.
    pub fn defer(&self, work: impl FnOnce(&Self) -> Result<Response> + Send + 'static) -> Result<Response> {
        let call = self.clone();
        spawn_worker(move || call.respond(work(&call))).map(|()| Response::Deferred)
    }

    /// Moves `descriptor` to the caller without responding, and returns its number there.
    pub fn install_descriptor(&self, descriptor: OwnedFd, is_close_on_exec: bool) -> Result<RawFd> {
        self.add_descriptor(descriptor, is_close_on_exec, 0)
    }

    fn add_descriptor(&self, descriptor: OwnedFd, is_close_on_exec: bool, flags: u32) -> Result<RawFd> {
        let newfd_flags = if is_close_on_exec { libc::O_CLOEXEC as u32 } else { 0 };
        let srcfd = descriptor.as_raw_fd() as u32;
        let request = libc::seccomp_notif_addfd { id: self.id, flags, srcfd, newfd: 0, newfd_flags };
        // SAFETY: the request reads one `seccomp_notif_addfd`.
        Errno::result(unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &request) })
    }

    /// Fails if the caller was killed. Then its thread id may have been reused, and what was read is not the caller's.
    pub fn check_pending(&self) -> Result<()> {
        // SAFETY: the request reads one `u64`.
        let result = unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &self.id) };
        Errno::result(result).map(drop)
    }

    pub fn read_memory(&self, address: u64, buffer: &mut [u8]) -> Result<()> {
        let remote = [RemoteIoVec { base: address as usize, len: buffer.len() }];
        let count = process_vm_readv(Pid::from_raw(self.thread_id), &mut [IoSliceMut::new(buffer)], &remote)?;
        if count == buffer.len() { Ok(()) } else { Err(Errno::EFAULT) }
    }

    pub fn write_memory(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.check_pending()?;
        let remote = [RemoteIoVec { base: address as usize, len: bytes.len() }];
        process_vm_writev(Pid::from_raw(self.thread_id), &[IoSlice::new(bytes)], &remote).map(drop)
    }

    /// Copies the NUL-terminated string at `address`.
    pub fn read_path(&self, address: u64) -> Result<PathBuf> {
        const CHUNK_BYTES: usize = 512;
        let mut bytes = Vec::new();
        while bytes.len() < libc::PATH_MAX as usize {
            let (start, chunk_address) = (bytes.len(), address.wrapping_add(bytes.len() as u64));
            bytes.resize(start + CHUNK_BYTES.min(PAGE_BYTES - chunk_address as usize % PAGE_BYTES), 0);
            self.read_memory(chunk_address, &mut bytes[start..])?;
            if let Some(length) = bytes[start..].iter().position(|byte| *byte == 0) {
                bytes.truncate(start + length);
                return Ok(OsString::from_vec(bytes).into());
            }
        }
        Err(Errno::ENAMETOOLONG)
    }

    /// Duplicates one of the caller's descriptors.
    pub fn get_descriptor(&self, number: RawFd) -> Result<OwnedFd> {
        let pidfd = open_pidfd(self.get_process_id()?).map_err(to_errno)?;
        self.check_pending()?;
        // SAFETY: the call takes no pointer, and returns a new descriptor that nothing else owns.
        unsafe {
            let result = libc::syscall(libc::SYS_pidfd_getfd, pidfd.as_raw_fd(), number, 0);
            Ok(OwnedFd::from_raw_fd(Errno::result(result)? as RawFd))
        }
    }

    pub fn get_process_id(&self) -> Result<i32> {
        self.read_status_field("\nTgid:\t", 10).map(|pid| pid as i32)
    }

    /// Gives the broker's thread the caller's umask.
    pub fn apply_umask(&self) -> Result<()> {
        umask(Mode::from_bits_truncate(self.read_status_field("\nUmask:\t", 8)?));
        Ok(())
    }

    /// Only for the fields at the start of the status file. The kernel escapes newlines in the process name.
    fn read_status_field(&self, label: &str, radix: u32) -> Result<u32> {
        let mut buffer = [0; 256];
        let mut file = std::fs::File::open(format!("/proc/{}/status", self.thread_id)).map_err(to_errno)?;
        let count = file.read(&mut buffer).map_err(to_errno)?;
        let status = String::from_utf8_lossy(&buffer[..count]);
        let value = status.split_once(label).and_then(|(_, rest)| rest.lines().next());
        value.and_then(|value| u32::from_str_radix(value, radix).ok()).ok_or(Errno::ESRCH)
    }
}

/// Fails with `EAGAIN` above [`MAX_WORKER_THREADS`].
pub(super) fn spawn_worker(work: impl FnOnce() + Send + 'static) -> Result<()> {
    static WORKER_COUNT: AtomicUsize = AtomicUsize::new(0);
    let release = || _ = WORKER_COUNT.fetch_sub(1, Ordering::Relaxed);
    let run = move || {
        work();
        release();
    };
    if WORKER_COUNT.fetch_add(1, Ordering::Relaxed) < MAX_WORKER_THREADS
        && std::thread::Builder::new().spawn(run).is_ok()
    {
        return Ok(());
    }
    release();
    Err(Errno::EAGAIN)
}
