//! Processes and their descendants.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

pub use crate::system::processes::list_pids;
use crate::system::processes::{self, get_status, list_children};

/// Identifies one process within one boot. A pid alone does not, because pids are reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub pid: i32,
    /// In a platform-specific unit.
    pub start_time: u64,
}

pub(crate) struct ProcessStatus {
    pub identity: Identity,
    pub parent: i32,
    pub has_exited: bool,
    /// Of the descendants that were reaped.
    pub children_cpu_time: Duration,
}

/// Who listens on an address, relative to a process tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ListenerOwner {
    None,
    Tree,
    Other,
}

/// The resources of all processes of one program.
#[derive(Debug, Default, Clone, Copy)]
pub struct TreeUsage {
    pub memory_bytes: u64,
    /// Includes the processes that have exited.
    pub cpu_time: Duration,
    pub process_count: usize,
}

/// The tree of the program that a supervisor currently runs.
#[derive(Debug, Clone, Copy)]
pub struct ProgramTree {
    /// Its descendants are the tree.
    pub supervisor: Identity,
    /// The CPU time of the supervisor's earlier programs.
    pub(crate) cpu_baseline: Duration,
}

impl ProgramTree {
    /// Reads a few `/proc` files for each process.
    pub fn measure_usage(self) -> TreeUsage {
        let reaped_time = get_status(self.supervisor.pid).map(|status| status.children_cpu_time).unwrap_or_default();
        let mut usage = TreeUsage { cpu_time: reaped_time.saturating_sub(self.cpu_baseline), ..TreeUsage::default() };
        for status in self.supervisor.with_descendants().iter().skip(1).filter_map(|process| get_status(process.pid)) {
            usage.memory_bytes += status.identity.get_memory_bytes();
            usage.cpu_time += processes::get_cpu_time(Pid::from_raw(status.identity.pid)).unwrap_or_default();
            usage.cpu_time += status.children_cpu_time;
            usage.process_count += usize::from(!status.has_exited);
        }
        usage
    }
}

impl Identity {
    pub fn from_pid(pid: i32) -> Option<Self> {
        get_status(pid).map(|status| status.identity)
    }

    pub fn is_running(self) -> bool {
        get_status(self.pid).is_some_and(|status| status.identity == self && !status.has_exited)
    }

    /// Does nothing if the process has exited, even if its pid was reused.
    pub fn signal(self, signals: &[Signal]) {
        processes::signal(self, signals);
    }

    /// Returns 0 for a process that has exited.
    pub(crate) fn get_memory_bytes(self) -> u64 {
        processes::get_memory_bytes(Pid::from_raw(self.pid)).unwrap_or_default()
    }

    /// Whether this process is `root` or a descendant of `root`.
    pub(crate) fn is_in_tree(self, root: Self) -> bool {
        std::iter::successors(get_status(self.pid), |child| get_status(child.parent))
            .any(|found| found.identity == root)
    }

    /// Returns this process and its descendants, parents first.
    pub fn with_descendants(self) -> Vec<Self> {
        let mut found = vec![self];
        let mut seen = HashSet::from([self]);
        let mut next = 0;
        while let Some(&parent) = found.get(next) {
            next += 1;
            let listed = list_children(parent.pid).into_iter().filter_map(get_status);
            let children: Vec<_> =
                listed.filter(|child| child.parent == parent.pid).map(|child| child.identity).collect();
            // If the pid was reused meanwhile, these are the children of an unrelated process.
            if !children.is_empty() && Self::from_pid(parent.pid) == Some(parent) {
                found.extend(children.into_iter().filter(|child| seen.insert(*child)));
            }
        }
        found
    }
}

pub(crate) fn get_own_pid() -> i32 {
    nix::unistd::getpid().as_raw()
}

/// Scans every process, for kernels that do not list a process's children.
pub(crate) fn scan_for_children(pid: i32) -> Vec<i32> {
    list_pids().filter(|other| get_status(*other).is_some_and(|other| other.parent == pid)).collect()
}

pub(crate) fn list_numeric_entries(directory: &str) -> impl Iterator<Item = i32> + use<> {
    fs::read_dir(directory).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}
