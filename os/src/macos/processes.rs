//! Process inspection through libproc and kqueue. Signals are sent by pid, right after a check against pid reuse.

use std::ffi::c_int;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::time::Duration;
use std::{io, mem, ptr};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{self, Signal};
use nix::unistd::{Pid, getsid};

pub(crate) use crate::tree::scan_for_children as list_children;
use crate::tree::{Identity, ProcessStatus};

const LAUNCHD: i32 = 1;
/// For processes that start between the count and the listing.
const EXTRA_PID_CAPACITY: usize = 256;

pub fn list_pids() -> impl Iterator<Item = i32> {
    // SAFETY: without a buffer, the call only counts.
    let estimate = unsafe { libc::proc_listallpids(ptr::null_mut(), 0) };
    let mut pids = vec![0i32; estimate.max(0) as usize + EXTRA_PID_CAPACITY];
    // SAFETY: the call writes at most the given number of bytes.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&*pids) as c_int) };
    pids.truncate(count.max(0) as usize);
    pids.into_iter().filter(|pid| *pid > 0)
}

/// The start time is in microseconds since 1970.
///
/// Only launchd can adopt an orphan, so an orphan is reported as a child of its session leader. A supervisor is a
/// session leader, so its tree includes every descendant that has not called `setsid`.
pub(crate) fn get_status(pid: i32) -> Option<ProcessStatus> {
    let size = size_of::<libc::proc_bsdinfo>() as c_int;
    // SAFETY: the structure holds only numbers, and the call writes at most its size.
    let info = unsafe {
        let mut info: libc::proc_bsdinfo = mem::zeroed();
        (libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size) == size).then_some(info)?
    };
    let leader = || getsid(Some(Pid::from_raw(pid))).ok().map(Pid::as_raw).filter(|leader| *leader != pid);
    Some(ProcessStatus {
        identity: Identity { pid, start_time: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec },
        parent: match info.pbi_ppid as i32 {
            LAUNCHD => leader().unwrap_or(LAUNCHD),
            parent => parent,
        },
        has_exited: info.pbi_status == libc::SZOMB,
        // libproc reports it only in a later version of `rusage_info`.
        children_cpu_time: Duration::ZERO,
    })
}

pub(crate) fn signal(process: Identity, signals: &[Signal]) {
    for signal in signals.iter().filter(|_| Identity::from_pid(process.pid) == Some(process)) {
        let _ = signal::kill(Pid::from_raw(process.pid), *signal);
    }
}

pub(crate) fn kill(pid: Pid, pidfd: BorrowedFd<'_>) {
    if poll(&mut [PollFd::new(pidfd, PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(0) {
        let _ = signal::kill(pid, Signal::SIGKILL);
    }
}

/// Returns a kqueue that becomes readable when the process exits, like a pidfd.
pub(crate) fn open_pidfd(pid: i32) -> io::Result<OwnedFd> {
    let (filter, flags, fflags) = (libc::EVFILT_PROC, libc::EV_ADD, libc::NOTE_EXIT);
    let change = libc::kevent { ident: pid as usize, filter, flags, fflags, data: 0, udata: ptr::null_mut() };
    // SAFETY: nothing else owns the new descriptor. The second call reads one change, and is asked for no events.
    unsafe {
        let queue = OwnedFd::from_raw_fd(Errno::result(libc::kqueue())?);
        Errno::result(libc::kevent(queue.as_raw_fd(), &change, 1, ptr::null_mut(), 0, ptr::null()))?;
        Ok(queue)
    }
}

pub(crate) fn get_cpu_time(pid: Pid) -> io::Result<Duration> {
    // The `libc` crate has deprecated its declaration.
    unsafe extern "C" {
        safe fn mach_timebase_info(fraction: &mut [u32; 2]) -> c_int;
    }
    let mut nanoseconds_per_tick = [1, 1];
    mach_timebase_info(&mut nanoseconds_per_tick);
    let ([numerator, denominator], usage) = (nanoseconds_per_tick, get_usage(pid)?);
    Ok(Duration::from_nanos(usage.ri_user_time + usage.ri_system_time) * numerator / denominator)
}

pub(crate) fn get_memory_bytes(pid: Pid) -> io::Result<u64> {
    Ok(get_usage(pid)?.ri_phys_footprint)
}

pub(crate) fn get_proportional_memory_bytes(process: Identity) -> u64 {
    process.get_memory_bytes()
}

fn get_usage(pid: Pid) -> io::Result<libc::rusage_info_v0> {
    // SAFETY: the structure holds only numbers, and is the one that this flavour writes.
    unsafe {
        let mut usage: libc::rusage_info_v0 = mem::zeroed();
        Errno::result(libc::proc_pid_rusage(pid.as_raw(), libc::RUSAGE_INFO_V0, (&raw mut usage).cast()))?;
        Ok(usage)
    }
}
