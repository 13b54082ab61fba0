//! The on-disk record that lets a tree be terminated after both its supervisor and the fork server were killed.
//!
//! A pid, a start time and a boot id identify the program, but not a descendant that was reparented. So each supervisor
//! also sets a marker that its whole tree inherits, on platforms that support one.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::reaper::{KILL_RETRY_INTERVAL, TERMINATE_SIGNALS};
use super::wire::SupervisorSettings;
use crate::system::supervisor::{get_boot_id, get_tree_marker, set_tree_marker};
use crate::tree::{self, Identity};

const VERSION: u32 = 1;
/// Every record is padded to this size, so that one write replaces it.
const RECORD_BYTES: usize = 320;
/// How long to wait for processes after SIGKILL. One in uninterruptible sleep can take any time.
pub(super) const CLEANUP_WAIT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SupervisorRecord {
    version: u32,
    boot_id: String,
    host: Option<Identity>,
    #[serde(rename = "keeper")]
    supervisor: Identity,
    program: Option<Identity>,
}

/// A supervisor's record file. Write errors are ignored, so that a full disk does not prevent programs from running.
pub(super) struct RecordFile {
    path: PathBuf,
    file: Option<File>,
    record: SupervisorRecord,
}

impl RecordFile {
    /// Also sets the tree marker on this process, which all its descendants inherit.
    pub fn create(settings: &SupervisorSettings, supervisor: Identity) -> Self {
        set_tree_marker(compute_marker(supervisor));
        let path = settings.get_record_path(compute_marker(supervisor));
        let record = SupervisorRecord {
            version: VERSION,
            boot_id: get_boot_id(),
            host: settings.host,
            supervisor,
            program: None,
        };
        let created = Self { file: File::create(&path).ok(), path, record };
        created.write();
        created
    }

    pub fn record_program(&mut self, pid: i32) {
        self.record.program = Identity::from_pid(pid);
        self.write();
    }

    pub fn remove(self) {
        let _ = fs::remove_file(self.path);
    }

    fn write(&self) {
        if let (Some(file), Ok(mut bytes)) = (&self.file, serde_json::to_vec(&self.record)) {
            bytes.resize(RECORD_BYTES.max(bytes.len()), b' ');
            let _ = file.write_all_at(&bytes, 0);
        }
    }
}

/// Terminates the trees that earlier hosts left running, and deletes their records. Blocks.
pub(super) fn terminate_abandoned_trees(paths: &[PathBuf], grace: Duration) {
    // Several hosts can share a data directory. Skip the records of a host that is still running.
    let is_abandoned = |record: &SupervisorRecord| !record.host.is_some_and(Identity::is_running);
    let found = paths.iter().map(|path| (path, read_record(path)));
    let (paths, records): (Vec<_>, Vec<_>) =
        found.filter(|(_, record)| record.as_ref().is_none_or(is_abandoned)).unzip();
    let records: Vec<SupervisorRecord> = records.into_iter().flatten().collect();
    let markers = records.iter().map(|record| compute_marker(record.supervisor)).collect();
    // If an abandoned program started this host, then this host's helpers have the marker too.
    let excluded_root = Identity::from_pid(tree::get_own_pid());
    terminate_trees(&markers, records.iter().filter_map(|record| record.program).collect(), excluded_root, grace);
    for path in paths {
        let _ = fs::remove_file(path);
    }
}

/// Terminates the tree of a supervisor of this host that was killed. Blocks.
pub(super) fn terminate_lost_tree(supervisor: Identity, settings: &SupervisorSettings) {
    let path = settings.get_record_path(compute_marker(supervisor));
    let program = read_record(&path).and_then(|record| record.program);
    terminate_trees(&HashSet::from([compute_marker(supervisor)]), program.into_iter().collect(), None, settings.grace);
    let _ = fs::remove_file(path);
}

/// Terminates `processes`, every process with one of `markers`, and their descendants, except the tree of
/// `excluded_root`.
fn terminate_trees(
    markers: &HashSet<u64>,
    mut processes: HashSet<Identity>,
    excluded_root: Option<Identity>,
    grace: Duration,
) {
    let deadline = Instant::now() + grace;
    let mut is_first_iteration = true;
    while !markers.is_empty() && Instant::now() < deadline + CLEANUP_WAIT_TIMEOUT {
        let is_marked = |pid: &i32| get_tree_marker(*pid).is_some_and(|marker| markers.contains(&marker));
        // Reading the marker again after the start time rules out pid reuse in between.
        processes.extend(
            tree::list_pids().filter(is_marked).filter_map(Identity::from_pid).filter(|found| is_marked(&found.pid)),
        );
        let running = processes.into_iter().filter(|process| process.is_running());
        processes = running.flat_map(Identity::with_descendants).collect();
        processes.retain(|process| !excluded_root.is_some_and(|root| process.is_in_tree(root)));
        if processes.is_empty() {
            return;
        }
        if std::mem::take(&mut is_first_iteration) {
            processes.iter().for_each(|process| process.signal(TERMINATE_SIGNALS));
        } else if Instant::now() >= deadline {
            processes.iter().for_each(|process| process.signal(&[Signal::SIGKILL]));
        }
        std::thread::sleep(KILL_RETRY_INTERVAL * 2);
    }
}

/// Also returns `None` for a record from another boot, whose pids are meaningless.
fn read_record(path: &Path) -> Option<SupervisorRecord> {
    let record: SupervisorRecord = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    (record.version == VERSION && record.boot_id == get_boot_id()).then_some(record)
}

/// Unique within a boot, since a pid has at most 22 bits, and far above any limit that a user would set.
fn compute_marker(supervisor: Identity) -> u64 {
    1 << 62 | supervisor.start_time << 22 | supervisor.pid as u64
}
