//! Recognizes an installation by its layout on disk.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use plugd_os::confine::list_system_directories;
use plugd_policy::credentials::is_credential_name;
use plugd_policy::symlinks::resolve_user_symlinks;

use super::Installation;
use crate::system::shell::Environment;

/// The parts of an installation prefix that contain code. `etc` is excluded because npm keeps tokens there.
const PREFIX_CODE_DIRECTORIES: &[&str] = &["include", "lib", "lib64", "libexec", "share"];
/// Further parts of a prefix, by the file that identifies it.
const PREFIX_EXTRAS: &[(&str, &[&str])] = &[
    ("bin/go", &["VERSION", "go.env", "pkg", "src"]),
    ("bin/java", &["conf", "jmods", "release"]),
    ("conda-meta/history", CONDA_PARTS),
];
/// A conda environment has its own trusted certificates, and its compilers have their own system root.
const CONDA_PARTS: &[&str] =
    &["aarch64-conda-linux-gnu", "bin", "ssl/cacert.pem", "ssl/cert.pem", "ssl/openssl.cnf", "x86_64-conda-linux-gnu"];
/// The kernel reads no more of a `#!` line.
const MAX_SHEBANG_BYTES: u64 = 256;
/// How many directories above its executable a linked npm package's `package.json` can be.
const MAX_PACKAGE_DEPTH: usize = 3;

pub(super) struct InstallationFinder<'a> {
    pub environment: &'a Environment,
    pub home: Option<PathBuf>,
    pub installation: Installation,
    visited_programs: HashSet<PathBuf>,
    visited_prefixes: HashSet<PathBuf>,
}

impl<'a> InstallationFinder<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let (installation, visited_programs, visited_prefixes) = Default::default();
        Self { environment, home, installation, visited_programs, visited_prefixes }
    }

    pub fn finish(mut self) -> Installation {
        let paths = &mut self.installation.readable_paths;
        paths.sort();
        paths.dedup_by(|path, parent| path.starts_with(parent));
        self.installation
    }

    pub fn add_command(&mut self, name: &str) {
        if let Some(program) = self.environment.find(name.as_ref(), "/".as_ref()) {
            self.add_program(&program);
        }
    }

    pub fn add_command_directory(&mut self, directory: &Path) {
        self.add_executables(directory);
        list_entries(directory).filter(|path| is_executable(path)).for_each(|program| self.add_program(&program));
    }

    /// Only for a `program` that the user installed, because its symlinks and its `#!` line are trusted.
    fn add_program(&mut self, program: &Path) {
        if !self.visited_programs.insert(program.to_owned()) {
            return;
        }
        // A virtualenv's `python` is a symlink that leaves it, and pipx's commands are symlinks that enter one.
        self.add_virtualenv(program);
        let Ok(real_path) = program.canonicalize() else { return };
        if !self.is_system_path(&real_path) {
            self.installation.readable_paths.push(real_path.clone());
            self.add_virtualenv(&real_path);
            self.add_package(&real_path, program.is_symlink());
        }
        match read_interpreter(&real_path) {
            Some(interpreter) if interpreter.is_absolute() && is_executable(&interpreter) => {
                self.add_program(&interpreter)
            }
            Some(interpreter) => self.add_command(&interpreter.to_string_lossy()),
            None => {}
        }
    }

    fn add_package(&mut self, real_path: &Path, is_linked: bool) {
        let directories = || real_path.ancestors().skip(1);
        // The outermost one, because dependencies are hoisted.
        if let Some(node_modules) = directories().filter(|directory| directory.ends_with("node_modules")).last() {
            return self.installation.readable_paths.push(node_modules.to_owned());
        }
        let is_package = |directory: &&Path| !self.contains_home(directory) && directory.join("package.json").is_file();
        let is_script = real_path.extension().is_some_and(|extension| extension.as_encoded_bytes().ends_with(b"js"));
        match directories().take(MAX_PACKAGE_DEPTH).find(is_package).filter(|_| is_linked && is_script) {
            // `npm link` installs a source directory.
            Some(package) => {
                let is_code =
                    |name: &std::ffi::OsStr| !name.as_encoded_bytes().starts_with(b".") && !is_credential_name(name);
                let names = list_entries(package).filter_map(|path| Some(path.file_name()?.to_owned()));
                self.add_parts(package, names.filter(|name| is_code(name)));
            }
            None => {
                let prefix = directories().find(|directory| !directory.ends_with("bin"));
                prefix.into_iter().for_each(|prefix| self.add_prefix(prefix));
            }
        }
    }

    /// Does nothing unless `program` is in the `bin` directory of a virtualenv.
    pub fn add_virtualenv(&mut self, program: &Path) {
        let Some(root) = program.ancestors().nth(2).filter(|root| root.join("pyvenv.cfg").is_file()) else { return };
        let Some(root) = root.canonicalize().ok().filter(|root| !self.visited_prefixes.contains(root)) else { return };
        self.add_prefix(&root);
        self.add_parts(&root, ["pyvenv.cfg"]);
        let configuration = read_start(&root.join("pyvenv.cfg"), 4096);
        let base_directory = configuration.lines().find_map(|line| Some(line.strip_prefix("home")?.split_once('=')?.1));
        let interpreters =
            [Some(root.join("bin/python")), base_directory.map(|path| Path::new(path.trim()).join("python3"))];
        for interpreter in interpreters.into_iter().flatten().filter_map(|path| path.canonicalize().ok()) {
            let has_standard_library =
                |prefix: &&Path| list_entries(&prefix.join("lib")).any(|library| library.join("os.py").is_file());
            if let Some(prefix) = interpreter.ancestors().nth(2).filter(has_standard_library) {
                self.add_prefix(prefix);
            }
        }
    }

    /// Adds the code of the installation at the real path `prefix`.
    pub fn add_prefix(&mut self, prefix: &Path) {
        if self.contains_home(prefix) || self.is_system_path(prefix) || !self.visited_prefixes.insert(prefix.to_owned())
        {
            return;
        }
        // `~/.local/share` contains the data of every application.
        if self.home.as_ref().is_some_and(|home| prefix == home.join(".local")) {
            return self.add_parts(prefix, ["lib"]);
        }
        // Without one of these, `bin` is a collection of unrelated scripts.
        if ["lib", "libexec"].iter().any(|name| prefix.join(name).is_dir()) {
            self.add_parts(prefix, PREFIX_CODE_DIRECTORIES);
            if !prefix.join("bin").is_symlink() {
                self.add_executables(&prefix.join("bin"));
                // Python lists the directory of the script that it runs.
                self.installation.listable_directories.push(prefix.join("bin"));
            }
        }
        for (_, parts) in PREFIX_EXTRAS.iter().filter(|(file, _)| prefix.join(file).is_file()) {
            self.add_parts(prefix, *parts);
        }
    }

    /// Adds `directory` as a whole if it contains nothing but executables and symlinks, which needs only one rule.
    pub fn add_executables(&mut self, directory: &Path) {
        let is_needed = |path: &PathBuf| !self.is_system_path(path) && path.is_dir();
        let Some(directory) = resolve_user_symlinks(directory).filter(is_needed) else { return };
        let entries = list_entries(&directory).filter(|path| !path.is_symlink());
        let is_program = |path: &PathBuf| is_executable(path) && !path.file_name().is_some_and(is_credential_name);
        let (executables, others): (Vec<_>, Vec<_>) = entries.partition(is_program);
        self.installation.readable_paths.extend(if others.is_empty() { vec![directory] } else { executables });
    }

    /// Skips a part that does not exist, that is a symlink out of the real path `root`, or that a plugin has linked.
    pub fn add_parts(&mut self, root: &Path, names: impl IntoIterator<Item: AsRef<Path>>) {
        let parts = names.into_iter().map(|name| root.join(name)).filter(|part| part.exists());
        let parts = parts.filter_map(|part| resolve_user_symlinks(&part));
        self.installation.readable_paths.extend(parts.filter(|part| part.starts_with(root) && part != root));
    }

    fn contains_home(&self, directory: &Path) -> bool {
        directory.parent().is_none() || self.home.as_ref().is_some_and(|home| home.starts_with(directory))
    }

    /// A system directory that contains the home directory is not readable as a whole.
    fn is_system_path(&self, path: &Path) -> bool {
        list_system_directories().iter().any(|directory| path.starts_with(directory) && !self.contains_home(directory))
    }
}

pub(super) fn list_entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

/// Returns the absolute path in the `#!` line of `script`, or the command name that it passes to `env`.
fn read_interpreter(script: &Path) -> Option<PathBuf> {
    let start = read_start(script, MAX_SHEBANG_BYTES);
    let mut words = start.strip_prefix("#!")?.lines().next()?.split_whitespace();
    match words.next()? {
        env if env.ends_with("/env") => {
            words.find(|word| !word.starts_with('-') && !word.contains('=')).map(PathBuf::from)
        }
        interpreter => Some(interpreter.into()),
    }
}

fn read_start(path: &Path, max_bytes: u64) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(max_bytes).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}
