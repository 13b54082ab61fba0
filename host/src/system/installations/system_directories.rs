//! The system directories, without the credential files of toolchains that are installed in them.

use std::path::{Path, PathBuf};

use plugd_os::confine::list_system_directories;
use plugd_policy::credentials::mentions_credential;

use super::Installation;
use super::finder::list_entries;
use crate::system::shell::Environment;

/// Where package managers keep tokens, relative to the parent of a directory on PATH.
const CONFIGURATION_FILES: &[&str] =
    &[".condarc", "config.toml", "credentials", "credentials.toml", "etc/npmrc", "etc/pip.conf", "pip.conf"];

pub(super) fn add_system_directories(installation: &mut Installation, environment: &Environment, home: Option<&Path>) {
    let prefixes = environment.path().iter().filter_map(|directory| directory.parent());
    let prefixes =
        prefixes.chain(installation.variables.get("CARGO_HOME").map(PathBuf::as_path)).chain([Path::new("/")]);
    let files = prefixes.flat_map(|prefix| CONFIGURATION_FILES.iter().map(move |name| prefix.join(name)));
    let has_credential = |file: &PathBuf| {
        let is_secret = |line: &str| !line.trim_start().starts_with(['#', ';']) && mentions_credential(line);
        std::fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).lines().any(is_secret))
    };
    let real_files = files.filter(|file| file.is_file()).filter_map(|file| file.canonicalize().ok());
    let credential_files: Vec<_> = real_files.filter(has_credential).collect();
    // Splitting a directory that contains `home` would make the other entries of `home` readable.
    let directories =
        list_system_directories().iter().filter(|directory| !home.is_some_and(|home| home.starts_with(directory)));
    for directory in directories {
        let paths = list_paths_except(directory, &credential_files);
        if paths != [directory.as_path()] {
            installation.listable_directories.push(directory.clone());
        }
        installation.readable_paths.extend(paths);
    }
}

/// Landlock cannot exclude a file, so each ancestor of one is replaced by its other entries.
fn list_paths_except(path: &Path, excluded_files: &[PathBuf]) -> Vec<PathBuf> {
    if excluded_files.iter().any(|file| file.starts_with(path)) {
        list_entries(path).flat_map(|entry| list_paths_except(&entry, excluded_files)).collect()
    } else {
        vec![path.to_owned()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_system_directory_that_contains_the_home_directory_is_left_out() {
        let mut installation = Installation::default();
        add_system_directories(&mut installation, &Environment::from_daemon(&[]), Some("/usr/home/user".as_ref()));
        assert!(!installation.readable_paths.iter().any(|path| path.starts_with("/usr")));
    }

    #[test]
    fn only_the_ancestors_of_an_excluded_file_are_split() {
        let root = tempfile::tempdir().unwrap();
        let [excluded, sibling, library] = ["etc/npmrc", "etc/other", "lib/a/b"].map(|name| root.path().join(name));
        for file in [&excluded, &sibling, &library] {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        assert_eq!(list_paths_except(root.path(), &[]), [root.path()]);
        let mut paths = list_paths_except(root.path(), &[excluded]);
        paths.sort();
        assert_eq!(paths, [sibling, root.path().join("lib")]);
    }
}
