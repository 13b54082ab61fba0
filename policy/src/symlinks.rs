//! Tells the symlinks that plugins created from the user's.
//!
//! A plugin may create a symlink to any target, because each access through it is checked against its real path. But a
//! path that defines a grant must not follow one, even if it is granted only later. A symlink cannot have extended
//! attributes, so the mark is in its modification time.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::paths::follow_symlinks;

/// The nanoseconds in the modification time of every symlink that a plugin created. It is a whole number of
/// microseconds, which file systems with coarser timestamps also store.
pub const MARK_NANOSECONDS: i64 = 758_403_000;
/// Starts the name that a symlink has until it is marked. No plugin can move, link or create such an entry.
pub const UNMARKED_NAME_PREFIX: &str = ".plugd-symlink-";

/// Returns the real path of `path`, or `None` if that takes a symlink that a plugin created, or a loop. Blocks.
pub fn resolve_user_symlinks(path: &Path) -> Option<PathBuf> {
    let mut symlinks = Vec::new();
    let real_path = follow_symlinks(path, &mut symlinks)?;
    let is_unmarked = |symlink: &PathBuf| {
        symlink.symlink_metadata().is_ok_and(|status| status.is_symlink() && status.mtime_nsec() != MARK_NANOSECONDS)
    };
    symlinks.iter().all(is_unmarked).then_some(real_path)
}

pub(crate) fn is_unmarked_name(name: &OsStr) -> bool {
    let start = name.as_encoded_bytes().get(..UNMARKED_NAME_PREFIX.len());
    start.is_some_and(|start| start.eq_ignore_ascii_case(UNMARKED_NAME_PREFIX.as_bytes()))
}
