//! `fs/list`: lists a directory or a whole tree, on several threads if it is large. It never follows a symlink.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet};
use parking_lot::{Condvar, Mutex};
use plugd_protocol::RpcError;
use plugd_protocol::files::{FileListing, ListParams};
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::access::{FileAccess, ReadScope, Symlink};
use super::{describe_failure, disk};
use crate::Result;
use crate::helper::HostResponse;

const MAX_ENTRY_COUNT: usize = 500_000;
/// Each level keeps a descriptor open.
const MAX_DEPTH: usize = 256;
const MAX_GLOB_BYTES: usize = 64 << 10;
const MAX_THREAD_COUNT: usize = 4;
/// Fewer entries are listed in less time than starting a thread saves.
const PARALLEL_ENTRY_COUNT: usize = 500;

struct ListedEntry {
    /// Relative to the listed directory.
    name: String,
    kind: char,
    /// The size, modification time and mode.
    status: [f64; 3],
}

struct PendingDirectory {
    parent: Arc<OwnedFd>,
    name: CString,
    /// Its path relative to the listed directory, with a trailing slash. Empty for that directory itself.
    prefix: String,
}

#[derive(Default)]
struct Progress {
    pending: Vec<PendingDirectory>,
    busy_thread_count: usize,
    /// The sorted entries of each directory.
    listings: Vec<Vec<ListedEntry>>,
    entry_count: usize,
    error: Option<io::Error>,
}

struct Walk<'a> {
    params: &'a ListParams,
    include: GlobSet,
    exclude: GlobSet,
    root_path: PathBuf,
    scope: Arc<ReadScope>,
    progress: Mutex<Progress>,
    progress_changed: Condvar,
}

pub(super) fn list(access: &FileAccess, params: ListParams) -> Result<HostResponse> {
    let readable = access.check_read(&params.path, Symlink::Follow)?;
    let root = disk::open_directory(&readable).map_err(describe_failure(&params.path))?;
    let pending = vec![PendingDirectory { parent: Arc::new(root.into()), name: c".".into(), prefix: String::new() }];
    let walk = Walk {
        params: &params,
        include: compile_globs(&params.include)?,
        exclude: compile_globs(&params.exclude)?,
        root_path: disk::get_real_path(readable.path()),
        scope: access.files.get_read_scope(),
        progress: Mutex::new(Progress { pending, ..Progress::default() }),
        progress_changed: Condvar::new(),
    };
    walk.run_until(|progress| progress.entry_count > PARALLEL_ENTRY_COUNT);
    if !walk.progress.lock().pending.is_empty() {
        let thread_count = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREAD_COUNT);
        std::thread::scope(|threads| {
            for _ in 1..thread_count {
                // Without the thread, the walk only takes longer.
                let _ = std::thread::Builder::new().spawn_scoped(threads, || walk.run_until(|_| false));
            }
            walk.run_until(|_| false);
        });
    }
    let Progress { mut listings, entry_count, error, .. } = walk.progress.into_inner();
    if let Some(error) = error {
        return Err(describe_failure(&params.path)(error));
    }
    // In this order the listings form a few long runs, which the second sort only has to merge.
    listings.sort_unstable_by(|left, right| left.first().map(|it| &it.name).cmp(&right.first().map(|it| &it.name)));
    let mut entries = Vec::with_capacity(entry_count);
    for listing in listings {
        entries.extend(listing);
    }
    entries.sort_by(|left, right| left.name.cmp(&right.name));
    let statuses = entries.iter().filter(|_| params.stat).map(|entry| entry.status.map(f64::to_ne_bytes));
    let attachment = statuses.collect::<Vec<_>>().into_flattened().into_flattened();
    let (kinds, names) = entries.into_iter().map(|entry| (entry.kind, entry.name)).unzip();
    Ok(HostResponse { attachment, ..HostResponse::from_value(&FileListing { names, kinds }) })
}

fn compile_globs(patterns: &[String]) -> Result<GlobSet> {
    if patterns.iter().map(String::len).sum::<usize>() > MAX_GLOB_BYTES {
        return Err(RpcError::invalid_params(format_args!("the globs are longer than {MAX_GLOB_BYTES} bytes")));
    }
    let mut globs = GlobSet::builder();
    for pattern in patterns {
        let glob = GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build();
        globs.add(glob.map_err(RpcError::invalid_params)?);
    }
    globs.build().map_err(RpcError::invalid_params)
}

impl Walk<'_> {
    /// Lists pending directories until none is left, one has failed, or `should_pause` is true.
    fn run_until(&self, should_pause: impl Fn(&Progress) -> bool) {
        let mut progress = self.progress.lock();
        while progress.error.is_none() && !should_pause(&progress) {
            let Some(directory) = progress.pending.pop() else {
                if progress.busy_thread_count == 0 {
                    return;
                }
                self.progress_changed.wait(&mut progress);
                continue;
            };
            progress.busy_thread_count += 1;
            let outcome = parking_lot::MutexGuard::unlocked(&mut progress, || self.list_directory(&directory));
            progress.busy_thread_count -= 1;
            match outcome {
                Ok((entries, subdirectories)) => {
                    progress.entry_count += entries.len();
                    progress.listings.push(entries);
                    progress.pending.extend(subdirectories);
                }
                Err(error) => progress.error = Some(error),
            }
            if progress.entry_count > MAX_ENTRY_COUNT {
                progress.error = Some(create_entry_limit_error());
            }
            self.progress_changed.notify_all();
        }
    }

    fn list_directory(&self, directory: &PendingDirectory) -> io::Result<(Vec<ListedEntry>, Vec<PendingDirectory>)> {
        let PendingDirectory { parent, name, prefix } = directory;
        if prefix.matches('/').count() > MAX_DEPTH {
            let message = format!("the directory is nested more than {MAX_DEPTH} levels deep");
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, message));
        }
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let descriptor = match rustix::fs::openat(parent, name, flags, Mode::empty()) {
            // A subdirectory that has just been removed, or that the user cannot read, appears empty.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) if !prefix.is_empty() => return Ok(Default::default()),
            outcome => Arc::new(outcome?),
        };
        let (mut entries, mut subdirectories) = (Vec::new(), Vec::new());
        for entry in rustix::fs::Dir::new(descriptor.try_clone()?)? {
            let entry = entry?;
            let file_name = entry.file_name();
            let name = [prefix.as_str(), &*file_name.to_string_lossy()].concat();
            if file_name == c"." || file_name == c".." || self.exclude.is_match(&name) {
                continue;
            }
            let is_included = self.include.is_empty() || self.include.is_match(&name);
            let (file_type, status) = if entry.file_type() == FileType::Unknown || is_included && self.params.stat {
                let Some(found) = stat_entry(&descriptor, file_name)? else { continue };
                found
            } else {
                (entry.file_type(), [0.0; 3])
            };
            if self.params.recursive && file_type == FileType::Directory && self.can_enter(&name) {
                let (parent, prefix) = (descriptor.clone(), format!("{name}/"));
                subdirectories.push(PendingDirectory { parent, name: file_name.into(), prefix });
            }
            if is_included {
                entries.push(ListedEntry { name, kind: get_type_letter(file_type), status });
            }
            if entries.len() > MAX_ENTRY_COUNT {
                return Err(create_entry_limit_error());
            }
        }
        entries.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        Ok((entries, subdirectories))
    }

    /// A granted directory can contain the daemon's files.
    fn can_enter(&self, name: &str) -> bool {
        self.scope.check(&self.root_path.join(name)).is_some()
    }
}

/// Returns `None` if the entry has just been removed.
fn stat_entry(directory: impl AsFd, name: &CStr) -> io::Result<Option<(FileType, [f64; 3])>> {
    let status = match rustix::fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::NOENT) => return Ok(None),
        outcome => outcome?,
    };
    let modified = status.st_mtime as f64 * 1e3 + (status.st_mtime_nsec / 1_000_000) as f64;
    Ok(Some((
        FileType::from_raw_mode(status.st_mode),
        [status.st_size as f64, modified, (status.st_mode & 0o7777).into()],
    )))
}

fn get_type_letter(file_type: FileType) -> char {
    match file_type {
        FileType::RegularFile => 'f',
        FileType::Directory => 'd',
        FileType::Symlink => 'l',
        FileType::BlockDevice => 'b',
        FileType::CharacterDevice => 'c',
        FileType::Fifo => 'p',
        FileType::Socket | FileType::Unknown => 's',
    }
}

fn create_entry_limit_error() -> io::Error {
    io::Error::new(io::ErrorKind::QuotaExceeded, format!("the listing has more than {MAX_ENTRY_COUNT} entries"))
}
