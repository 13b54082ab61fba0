//! The zygote's fork loop.

use std::ffi::CStr;
use std::io;
use std::os::fd::AsFd;

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::unistd::{ForkResult, fork};

use super::sandbox::Sandbox;
use crate::channel;
use crate::zygote::{HelperKind, SandboxedHelper};

/// Forks for each descriptor that arrives on standard input, and returns in every child, sandboxed. Returns `None` in
/// the zygote once the host has closed its end.
///
/// # Safety
/// The process must have one thread, and must own no descriptor that it uses or drops afterwards.
pub unsafe fn fork_helpers() -> io::Result<Option<SandboxedHelper>> {
    // SAFETY: with one thread nothing else reads the environment, and ignoring a signal runs no code.
    unsafe {
        erase_environment();
        // The kernel then reaps the helpers.
        signal(Signal::SIGCHLD, SigHandler::SigIgn)?;
    }
    let sandbox = Sandbox::new()?;
    let (mut channels, mut is_first) = (Vec::new(), true);
    let host = io::stdin();
    inherit_all_memory()?;
    let mut request = [0];
    while channel::receive(host.as_fd(), &mut request, &mut channels)? > 0 {
        let Some(channel) = channels.pop() else { continue };
        // If the fork fails, the host sees this channel close.
        // SAFETY: the caller has one thread, and has given up its descriptors.
        unsafe {
            if let Ok(ForkResult::Child) = fork() {
                return sandbox.enter(channel, HelperKind::from_byte(request[0])).map(Some);
            }
        }
        if std::mem::take(&mut is_first) {
            crate::memory::release_startup_code();
        }
    }
    Ok(None)
}

/// Overwrites the strings too, since a helper could read them from its stack.
///
/// # Safety
/// The process must have one thread.
unsafe fn erase_environment() {
    unsafe extern "C" {
        static environ: *const *mut libc::c_char;
    }
    // SAFETY: `environ` is a list of writable strings that ends with a null pointer.
    unsafe {
        let mut entry = environ;
        while !entry.is_null() && !(*entry).is_null() {
            (*entry).write_bytes(0, CStr::from_ptr(*entry).count_bytes());
            entry = entry.add(1);
        }
        libc::clearenv();
    }
}

/// V8 marks its heap `MADV_DONTFORK`.
fn inherit_all_memory() -> io::Result<()> {
    let maps = std::fs::read("/proc/self/maps")?;
    for line in String::from_utf8_lossy(&maps).lines().filter(|line| !line.contains('/')) {
        let mut bounds = line.split(['-', ' ']).map(|address| usize::from_str_radix(address, 16));
        if let (Some(Ok(start)), Some(Ok(end))) = (bounds.next(), bounds.next()) {
            // SAFETY: this advice changes no memory. It fails for the kernel's own mappings, which need none.
            unsafe { libc::madvise(start as *mut _, end - start, libc::MADV_DOFORK) };
        }
    }
    Ok(())
}

/// The size of the writable address space at one moment, from which a growth limit is counted.
#[derive(Debug, Clone, Copy)]
pub struct MemoryBaseline(u64);

impl MemoryBaseline {
    pub fn measure() -> io::Result<Self> {
        super::processes::sum_size_fields("/proc/self/status", &["VmData"]).map(Self)
    }

    /// Makes allocations fail once this process has grown by `bytes`.
    pub fn limit_growth(self, bytes: u64) -> io::Result<()> {
        Ok(setrlimit(Resource::RLIMIT_DATA, self.0 + bytes, self.0 + bytes)?)
    }
}
