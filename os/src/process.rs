//! A process handle that is safe against pid reuse.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use nix::unistd::Pid;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::system::processes;
use crate::watch;

/// Dropping it kills the process.
#[derive(Debug)]
pub struct Process {
    pid: Pid,
    pidfd: AsyncFd<OwnedFd>,
}

impl Process {
    pub fn new(pid: i32, pidfd: OwnedFd) -> io::Result<Self> {
        Ok(Self { pid: Pid::from_raw(pid), pidfd: watch(pidfd, Interest::READABLE)? })
    }

    /// `pid` must be a child of this process that has not been reaped, or it could refer to another process.
    pub fn open(pid: i32) -> io::Result<Self> {
        Self::new(pid, processes::open_pidfd(pid)?)
    }

    pub fn pid(&self) -> i32 {
        self.pid.as_raw()
    }

    /// Does nothing if the process has exited.
    pub fn kill(&self) {
        processes::kill(self.pid, self.pidfd.as_fd());
    }

    pub async fn wait_for_exit(&self) {
        // This fails only during runtime shutdown, when no task is waiting.
        let _ = self.pidfd.readable().await;
    }

    pub fn get_cpu_time(&self) -> io::Result<Duration> {
        processes::get_cpu_time(self.pid)
    }

    /// Anonymous memory, resident or swapped out. Code mapped from the binary is not counted.
    pub fn get_memory_bytes(&self) -> io::Result<u64> {
        processes::get_memory_bytes(self.pid)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
