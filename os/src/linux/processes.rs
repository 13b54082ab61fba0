//! Processes, through `/proc` and pidfds.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;
use std::{fs, io};

use nix::errno::Errno;
use nix::sys::signal::Signal;
use nix::time::{clock_getcpuclockid, clock_gettime};
use nix::unistd::Pid;

use crate::tree::{Identity, ProcessStatus, list_numeric_entries, scan_for_children};

/// The unit of times in `/proc`, on every architecture that plugd supports.
const MILLISECONDS_PER_TICK: u64 = 10;

pub fn list_pids() -> impl Iterator<Item = i32> {
    list_numeric_entries("/proc")
}

pub(crate) fn list_children(pid: i32) -> Vec<i32> {
    static KERNEL_LISTS_CHILDREN: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/thread-self/children").exists());
    if !*KERNEL_LISTS_CHILDREN {
        return scan_for_children(pid);
    }
    list_numeric_entries(&format!("/proc/{pid}/task"))
        .filter_map(|thread| fs::read_to_string(format!("/proc/{pid}/task/{thread}/children")).ok())
        .flat_map(|list| list.split_whitespace().filter_map(|child| child.parse().ok()).collect::<Vec<_>>())
        .collect()
}

/// The start time is in clock ticks since the boot.
pub(crate) fn get_status(pid: i32) -> Option<ProcessStatus> {
    let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The process chooses its name, which is in parentheses and may contain any byte.
    let after_name = str::from_utf8(line.rsplit(|byte| *byte == b')').next()?).ok()?;
    let fields: Vec<&str> = after_name.split_whitespace().take(20).collect();
    let &[state, parent, .., user_ticks, system_ticks, _, _, threads, _, start_time] = fields.as_slice() else {
        return None;
    };
    let children_ticks = user_ticks.parse::<u64>().ok()? + system_ticks.parse::<u64>().ok()?;
    Some(ProcessStatus {
        identity: Identity { pid, start_time: start_time.parse().ok()? },
        parent: parent.parse().ok()?,
        // A process whose main thread has exited is shown as a zombie while its other threads run.
        has_exited: matches!(state, "Z" | "X") && matches!(threads, "0" | "1"),
        children_cpu_time: Duration::from_millis(MILLISECONDS_PER_TICK * children_ticks),
    })
}

pub(crate) fn signal(process: Identity, signals: &[Signal]) {
    // The pidfd pins whichever process has the pid now, so the check after it cannot go stale.
    let Ok(pidfd) = open_pidfd(process.pid) else { return };
    if Identity::from_pid(process.pid) == Some(process) {
        signals.iter().for_each(|signal| send(*signal, pidfd.as_fd()));
    }
}

pub(crate) fn kill(_: Pid, pidfd: BorrowedFd<'_>) {
    send(Signal::SIGKILL, pidfd);
}

fn send(signal: Signal, pidfd: BorrowedFd<'_>) {
    let no_info = std::ptr::null::<libc::siginfo_t>();
    // SAFETY: the call takes no memory of ours, since its `siginfo` argument is null.
    unsafe { libc::syscall(libc::SYS_pidfd_send_signal, pidfd.as_raw_fd(), signal as i32, no_info, 0) };
}

pub(crate) fn open_pidfd(pid: i32) -> io::Result<OwnedFd> {
    // SAFETY: the call takes only numbers, and gives a new descriptor that nothing else owns.
    unsafe { Ok(OwnedFd::from_raw_fd(Errno::result(libc::syscall(libc::SYS_pidfd_open, pid, 0))? as i32)) }
}

pub(crate) fn get_cpu_time(pid: Pid) -> io::Result<Duration> {
    Ok(clock_gettime(clock_getcpuclockid(pid)?)?.into())
}

/// Includes page tables, because reading a huge untouched mapping grows them and nothing else.
pub(crate) fn get_memory_bytes(pid: Pid) -> io::Result<u64> {
    sum_size_fields(&format!("/proc/{pid}/status"), &["RssAnon", "RssShmem", "VmSwap", "VmPTE"])
}

/// Like [`memory_bytes`], but divides each shared page among its processes. Walks the page tables, which is slow.
pub(crate) fn get_proportional_memory_bytes(process: Identity) -> u64 {
    let pages = sum_size_fields(&format!("/proc/{}/smaps_rollup", process.pid), &["Pss_Anon", "Pss_Shmem", "SwapPss"]);
    let page_tables = sum_size_fields(&format!("/proc/{}/status", process.pid), &["VmPTE"]).unwrap_or_default();
    pages.map_or_else(|_| process.get_memory_bytes(), |pages| pages + page_tables)
}

/// Returns the sum, in bytes, of `fields` in the `/proc` file at `path`.
pub(super) fn sum_size_fields(path: &str, fields: &[&str]) -> io::Result<u64> {
    let status = fs::read(path)?;
    // The first line has the process name, which the kernel may have truncated within a UTF-8 sequence.
    let status = String::from_utf8_lossy(&status);
    let kibibytes = status
        .lines()
        .filter_map(|line| line.split_once(':'))
        .filter(|(name, _)| fields.contains(name))
        .filter_map(|(_, value)| value.split_whitespace().next()?.parse::<u64>().ok());
    Ok(kibibytes.sum::<u64>() << 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A thread has a status file too, under its own name.
    #[test]
    fn memory_is_measured_with_page_tables_whatever_the_name_of_the_process() {
        const TABLE_SPAN: usize = 2 << 20;
        const TABLES: usize = 8192;
        nix::sys::prctl::set_name(c"éééééééé").unwrap();
        let measure = || get_memory_bytes(nix::unistd::gettid()).unwrap();
        let (before, length) = (measure(), TABLES * TABLE_SPAN);
        // SAFETY: the mapping is new and readable, every read lies within it, and nothing refers to it afterwards.
        let after = unsafe {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let start = libc::mmap(std::ptr::null_mut(), length, libc::PROT_READ, flags, -1, 0);
            assert_ne!(start, libc::MAP_FAILED);
            libc::madvise(start, length, libc::MADV_NOHUGEPAGE);
            (0..TABLES).for_each(|table| _ = start.cast::<u8>().add(table * TABLE_SPAN).read_volatile());
            let after = measure();
            libc::munmap(start, length);
            after
        };
        // Each table takes 4 KiB. The other tests of this process may free some memory meanwhile.
        assert!(after > before + (TABLES * 2048) as u64, "from {before} to {after}");
    }
}
