//! What a helper has compiled from a module, kept for the plugin's next start. The host never interprets it.
//!
//! A helper is untrusted, so an entry goes back only to the same plugin, and only while the module's source and the
//! manifest are unchanged. Each module has one file: its path and a NUL, a checksum, and then the entry.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::Result;

type Hash = [u8; 32];

/// Raise it when `runtime-js/js/cache.ts` changes what an entry contains.
const FORMAT: &[u8] = b"2";
/// An entry may have this many times the size of its source, plus `SPARE_BYTES`.
const MAX_GROWTH: usize = 16;
const SPARE_BYTES: usize = 4096;
/// What all entries of one run together may take beyond that. A small module can have a long load plan.
const SHARED_SPARE_BYTES: usize = 8 << 20;
const MAX_EXPECTED_ENTRIES: usize = 16_384;
const MAX_PATH_BYTES: u64 = 4096;

pub struct Cache {
    directory: PathBuf,
    /// The modules that the helper has read, for each of which it may store one entry.
    expected_entries: Mutex<HashMap<String, ExpectedEntry>>,
    shared_spare_bytes: AtomicUsize,
    orphan_removal: Once,
}

struct ExpectedEntry {
    key: Hash,
    max_bytes: usize,
}

impl Cache {
    pub fn new(directory: PathBuf) -> Self {
        let shared_spare_bytes = AtomicUsize::new(SHARED_SPARE_BYTES);
        Self { directory, expected_entries: Mutex::default(), shared_spare_bytes, orphan_removal: Once::new() }
    }

    /// `configuration` is the manifest and the transpile options. It is part of the key, so that one version of a
    /// plugin cannot plant code for the next. plugd's version fixes V8's, and V8 itself refuses the bytecode of another
    /// build or other flags.
    pub fn find(&self, path: &str, source: &[u8], configuration: &[u8]) -> Option<Vec<u8>> {
        let key = hash(&[FORMAT, plugd_protocol::VERSION.as_bytes(), configuration, source]);
        let mut expected_entries = self.expected_entries.lock();
        if expected_entries.len() < MAX_EXPECTED_ENTRIES {
            let max_bytes = source.len() * MAX_GROWTH + SPARE_BYTES;
            expected_entries.insert(path.to_owned(), ExpectedEntry { key, max_bytes });
        }
        drop(expected_entries);
        let mut content = fs::read(self.get_file_path(path)).ok()?;
        let (checksum, entry) = content.get(path.len() + 1..)?.split_first_chunk()?;
        if hash(&[&key, entry]) != *checksum {
            return None;
        }
        content.drain(..path.len() + 1 + size_of::<Hash>());
        Some(content)
    }

    /// Drops an entry that is too large, or whose module the helper has not read.
    pub fn store(&self, path: &str, entry: &[u8]) -> Result<()> {
        let Some(ExpectedEntry { key, max_bytes }) = self.expected_entries.lock().remove(path) else { return Ok(()) };
        let excess_bytes = entry.len().saturating_sub(max_bytes);
        if self.shared_spare_bytes.try_update(Relaxed, Relaxed, |bytes| bytes.checked_sub(excess_bytes)).is_err() {
            return Ok(());
        }
        fs::create_dir_all(&self.directory)?;
        // V8 runs damaged bytecode unchecked, so the checksum covers the entry. That detects a partial write too.
        let content = [path.as_bytes(), b"\0", &hash(&[&key, entry]), entry].concat();
        Ok(fs::write(self.get_file_path(path), content)?)
    }

    /// Removes the entries of modules that no longer exist, such as the hashed chunks of an earlier build.
    pub fn remove_orphans_once(&self, module_exists: impl Fn(&str) -> bool) {
        self.orphan_removal.call_once(|| {
            for file_path in fs::read_dir(&self.directory).into_iter().flatten().flatten().map(|entry| entry.path()) {
                let module_path = read_module_path(&file_path).filter(|path| self.get_file_path(path) == file_path);
                if !module_path.is_some_and(|path| module_exists(&path)) {
                    // A subdirectory is no entry, and stays.
                    let _ = fs::remove_file(file_path);
                }
            }
        });
    }

    fn get_file_path(&self, module_path: &str) -> PathBuf {
        self.directory.join(hex::encode(Sha256::digest(module_path)))
    }
}

fn read_module_path(file_path: &Path) -> Option<String> {
    let header = BufReader::new(fs::File::open(file_path).ok()?.take(MAX_PATH_BYTES)).split(0).next()?;
    String::from_utf8(header.ok()?).ok()
}

fn hash(parts: &[&[u8]]) -> Hash {
    let with_part = |hash: Sha256, part: &&[u8]| hash.chain_update(part.len().to_le_bytes()).chain_update(part);
    parts.iter().fold(Sha256::new(), with_part).finalize().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_found_only_for_the_same_path_source_and_manifest() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::new(directory.path().to_owned());
        assert_eq!(cache.find("a.js", b"source", b"manifest"), None);
        cache.store("a.js", b"entry").unwrap();
        assert_eq!(cache.find("a.js", b"source", b"manifest").unwrap(), b"entry");
        assert_eq!(cache.find("b.js", b"source", b"manifest"), None);
        assert_eq!(cache.find("a.js", b"SOURCE", b"manifest"), None);
        assert_eq!(cache.find("a.js", b"source", b"MANIFEST"), None);
    }

    #[test]
    fn a_helper_can_store_only_a_bounded_entry_for_a_module_that_it_read() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::new(directory.path().to_owned());
        cache.store("unread.js", b"entry").unwrap();
        cache.find("a.js", b"1", b"");
        cache.store("a.js", &vec![0; MAX_GROWTH + SPARE_BYTES + SHARED_SPARE_BYTES + 1]).unwrap();
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
    }
}
