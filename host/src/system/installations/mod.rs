//! Finds the installed code that a confined program needs: its package, its interpreter and the user's toolchains.
//!
//! Only parts that contain code are listed, never a whole installation, because package managers keep credentials
//! beside them. Everything here blocks.

mod finder;
mod system_directories;
mod toolchains;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use finder::InstallationFinder;
use parking_lot::Mutex;
pub use toolchains::DOWNLOAD_CACHES;

use super::shell::Environment;

/// A change to a directory on PATH takes effect at once. Other changes to a toolchain take effect within this time.
const CACHE_LIFETIME: Duration = Duration::from_secs(5);
/// Build tools start these by name, so they are available to every confined program.
const COMMON_COMMANDS: &[&str] =
    &["cargo", "cc", "git", "go", "java", "node", "npm", "npx", "pnpm", "python", "python3", "ruby", "uv", "yarn"];
/// These contain thousands of programs, all installed in the system directories.
const DISTRIBUTION_DIRECTORIES: &[&str] = &["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// What a sandbox needs for some installed programs to run.
#[derive(Debug, Default)]
pub struct Installation {
    /// Real paths of files and directory trees.
    pub readable_paths: Vec<PathBuf>,
    /// Directory trees whose names are visible, although only parts of them are readable.
    pub listable_directories: Vec<PathBuf>,
    /// Those of [`COMMON_COMMANDS`] that are on PATH.
    pub common_commands: Vec<&'static str>,
    /// Tell toolchains where they are installed, since HOME is not the user's.
    pub variables: BTreeMap<&'static str, PathBuf>,
    /// Configuration files, without their credentials.
    pub virtual_files: BTreeMap<PathBuf, String>,
}

/// Caches the toolchains, which all plugins share.
#[derive(Default)]
pub struct Installations {
    /// Indexed by `includes_every_command`.
    cache: [Mutex<Option<CachedToolchains>>; 2],
}

struct CachedToolchains {
    expiry: Instant,
    path_change_times: Vec<Option<(i64, i64)>>,
    installation: Arc<Installation>,
}

impl Installations {
    /// Returns the system directories, the version managers and the common commands. `includes_every_command` adds
    /// every program on PATH, for a plugin that may start any of them.
    pub fn find_toolchains(&self, environment: &Environment, includes_every_command: bool) -> Arc<Installation> {
        let is_user_directory =
            |directory: &&PathBuf| !DISTRIBUTION_DIRECTORIES.iter().any(|system| directory.as_path() == *system);
        let directories = || environment.path().iter().filter(is_user_directory);
        let get_change_time = |path: &PathBuf| path.metadata().ok().map(|status| (status.ctime(), status.ctime_nsec()));
        let path_change_times: Vec<_> = directories().map(get_change_time).collect();

        let mut cache = self.cache[usize::from(includes_every_command)].lock();
        cache.take_if(|cached| cached.expiry <= Instant::now() || cached.path_change_times != path_change_times);
        let find = || {
            let mut finder = InstallationFinder::new(environment);
            toolchains::add_toolchains(&mut finder);
            COMMON_COMMANDS.iter().for_each(|name| finder.add_command(name));
            if includes_every_command {
                directories().for_each(|directory| finder.add_command_directory(directory));
            }
            let home = finder.home.clone();
            let mut installation = finder.finish();
            let is_installed = |name: &&str| environment.find(name.as_ref(), "/".as_ref()).is_some();
            installation.common_commands = COMMON_COMMANDS.iter().copied().filter(is_installed).collect();
            system_directories::add_system_directories(&mut installation, environment, home.as_deref());
            let installation = Arc::new(installation);
            CachedToolchains { expiry: Instant::now() + CACHE_LIFETIME, path_change_times, installation }
        };
        cache.get_or_insert_with(find).installation.clone()
    }
}

/// Returns the installations of the commands `names`, which are looked up on PATH.
pub fn find_commands<'a>(environment: &Environment, names: impl IntoIterator<Item = &'a str>) -> Installation {
    let mut finder = InstallationFinder::new(environment);
    names.into_iter().for_each(|name| finder.add_command(name));
    finder.finish()
}

/// For a `program` path that a plugin chose. The plugin may control that file, its symlinks and its `#!` line, so
/// only a virtualenv and its base interpreter are recognized.
pub fn find_virtualenv(environment: &Environment, program: &Path) -> Installation {
    let mut finder = InstallationFinder::new(environment);
    finder.add_virtualenv(program);
    finder.finish()
}
