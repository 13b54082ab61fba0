//! The part of the user's git configuration that a confined program sees: identity, ignore rules and line endings.
//! The rest can contain tokens, or name programs that do not work in the sandbox. Everything here blocks.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use plugd_policy::symlinks::resolve_user_symlinks;

use super::installations::Installation;
use super::shell::Environment;

/// As `section.key` in lower case, without the subsection.
const COPIED_KEYS: &[&str] = &[
    "author.email",
    "author.name",
    "committer.email",
    "committer.name",
    "core.autocrlf",
    "core.eol",
    "core.quotepath",
    "core.safecrlf",
    "init.defaultbranch",
    "user.email",
    "user.name",
    "user.useconfigonly",
];
/// Without its filter, git would commit large files in place of their pointers.
const LFS_SECTION: &str = "filter \"lfs\"";

struct ConfigFilter<'a> {
    home: &'a Path,
    installation: Installation,
}

pub fn find_git_configuration(environment: &Environment, home: &Path) -> Installation {
    let get_path = |name: &str| environment.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let directory = get_path("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("git");
    let mut files = match get_path("GIT_CONFIG_GLOBAL") {
        Some(file) => vec![file],
        None => vec![directory.join("config"), home.join(".gitconfig")],
    };
    files.retain(|file| file.is_file());

    let mut filter = ConfigFilter { home, installation: Installation::default() };
    let ignore_file = directory.join("ignore");
    let has_ignore_file = filter.add_readable_file(&ignore_file);
    if let Some(global_file) = files.last() {
        // Git looks for the default ignore file in HOME, which is not the user's.
        let mut content =
            if has_ignore_file { format!("[core]\nexcludesFile = {}\n", quote(&ignore_file)) } else { String::new() };
        files.iter().for_each(|file| content += &filter.filter_file(file));
        filter.installation.virtual_files.insert(global_file.clone(), content);
        filter.installation.variables.insert("GIT_CONFIG_GLOBAL", global_file.clone());
    } else if has_ignore_file {
        filter.installation.variables = BTreeMap::from([
            ("GIT_CONFIG_COUNT", "1".into()),
            ("GIT_CONFIG_KEY_0", "core.excludesFile".into()),
            ("GIT_CONFIG_VALUE_0", ignore_file),
        ]);
    }
    filter.installation
}

impl ConfigFilter<'_> {
    /// Returns the filtered content of `file`. Each file that it includes becomes a virtual file.
    fn filter_file(&mut self, file: &Path) -> String {
        let bytes = std::fs::read(file).unwrap_or_default();
        let content = String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace("\\\n", "");
        let (mut header, mut output) = (String::new(), String::new());
        for mut line in content.trim_start_matches('\u{feff}').lines().map(str::trim) {
            if let Some((name, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
                // `includeIf "gitdir:~/work/"` would expand the sandbox's HOME.
                header = name.replace(":~/", &format!(":{}/", self.home.display()));
                line = rest.trim();
            }
            let (key, value) = line.split_once('=').map_or((line, "true"), |(key, value)| (key.trim(), value.trim()));
            let section = header.split([' ', '\t', '.']).next().unwrap_or_default();
            let value = match format!("{section}.{key}").to_ascii_lowercase().as_str() {
                "include.path" | "includeif.path" => {
                    let path = self.parse_path(value, file);
                    // The empty entry ends an include cycle.
                    if !self.installation.virtual_files.contains_key(&path) && path.is_file() {
                        self.installation.virtual_files.insert(path.clone(), String::new());
                        let content = self.filter_file(&path);
                        self.installation.virtual_files.insert(path.clone(), content);
                    }
                    quote(&path)
                }
                "core.excludesfile" | "core.attributesfile" => {
                    let path = self.parse_path(value, file);
                    self.add_readable_file(&path);
                    quote(&path)
                }
                "safe.directory" if value.starts_with("~/") => quote(&self.parse_path(value, file)),
                "safe.directory" => value.to_owned(),
                name if COPIED_KEYS.contains(&name) => value.to_owned(),
                "filter.clean" | "filter.smudge" | "filter.process" | "filter.required" if header == LFS_SECTION => {
                    value.to_owned()
                }
                _ => continue,
            };
            let _ = writeln!(output, "[{header}]\n{key} = {value}");
        }
        output
    }

    fn parse_path(&self, value: &str, file: &Path) -> PathBuf {
        let value = match value.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => value.split(['#', ';']).next().map(str::trim_end),
        };
        let value = value.unwrap_or_default();
        value.strip_prefix("~/").map_or_else(|| file.with_file_name(value), |rest| self.home.join(rest))
    }

    /// Returns whether `path` is a regular file.
    fn add_readable_file(&mut self, path: &Path) -> bool {
        let real_path = path.is_file().then(|| resolve_user_symlinks(path)).flatten();
        real_path.map(|path| self.installation.readable_paths.push(path)).is_some()
    }
}

fn quote(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
}
