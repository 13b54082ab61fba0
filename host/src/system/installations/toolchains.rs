//! Version managers and package managers. Their commands are shims, so the layout around a command does not show what
//! it will run.

use std::path::{Path, PathBuf};

use plugd_policy::credentials::{mentions_credential, remove_credential_lines};
use plugd_policy::symlinks::resolve_user_symlinks;

use super::finder::{InstallationFinder, list_entries};

/// For each variable that points to the user's download cache, the host that fills it. The cache is read-only, so a
/// plugin that may download from that host gets an empty cache in its HOME instead.
pub const DOWNLOAD_CACHES: &[(&str, &str)] = &[("CARGO_HOME", "static.crates.io"), ("GOMODCACHE", "proxy.golang.org")];

struct Toolchain {
    /// Overrides `default_root`, and is set for the program.
    variable: &'static str,
    /// Relative to the home directory.
    default_root: &'static str,
    /// Readable as a whole.
    parts: &'static [&'static str],
    /// The installed versions, each with the layout of a prefix. `*` matches every entry.
    prefix_pattern: Option<&'static str>,
}

const fn define(
    variable: &'static str,
    default_root: &'static str,
    parts: &'static [&'static str],
    prefix_pattern: Option<&'static str>,
) -> Toolchain {
    Toolchain { variable, default_root, parts, prefix_pattern }
}

const RBENV_PARTS: &[&str] = &["bin", "libexec", "nodenv.d", "plugins", "pyenv.d", "rbenv.d", "shims", "version"];
const TOOLCHAINS: &[Toolchain] = &[
    define("RUSTUP_HOME", ".rustup", &["settings.toml", "toolchains"], None),
    define("CARGO_HOME", ".cargo", &["git", "registry"], None),
    define("GOMODCACHE", "go/pkg/mod", &["."], None),
    define("PYENV_ROOT", ".pyenv", RBENV_PARTS, Some("versions/*")),
    define("RBENV_ROOT", ".rbenv", RBENV_PARTS, Some("versions/*")),
    define("NODENV_ROOT", ".nodenv", RBENV_PARTS, Some("versions/*")),
    define("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", &[], Some("*")),
    define("PYTHONUSERBASE", ".local", &["lib"], None),
    define("PNPM_HOME", ".local/share/pnpm", &[".tools", "global", "store"], Some("nodejs/*")),
    define("COREPACK_HOME", ".cache/node/corepack", &["lastKnownGood.json", "v1"], None),
    define("VOLTA_HOME", ".volta", &["bin", "tools/user", "tools/shared"], Some("tools/image/*/*")),
    define("ASDF_DATA_DIR", ".asdf", &["bin", "defaults", "lib", "plugins", "shims"], Some("installs/*/*")),
    define(
        "MISE_DATA_DIR",
        ".local/share/mise",
        &["installs/.mise-installs.toml", "plugins", "shims"],
        Some("installs/*/*"),
    ),
];
/// Version managers search the working directory's ancestors for these.
const VERSION_FILES: &[&str] = &[".node-version", ".nvmrc", ".python-version", ".ruby-version", ".tool-versions"];
/// These select a version, and contain no secret.
const SELECTION_VARIABLES: &[&str] = &[
    "CONDA_PREFIX",
    "GOROOT",
    "JAVA_HOME",
    "NODENV_VERSION",
    "PYENV_VERSION",
    "RBENV_VERSION",
    "RUSTUP_TOOLCHAIN",
    "VIRTUAL_ENV",
];

pub(super) fn add_toolchains(finder: &mut InstallationFinder<'_>) {
    let Some(home) = finder.home.clone() else { return };
    finder.add_parts(&home, VERSION_FILES);
    for name in SELECTION_VARIABLES {
        finder.installation.variables.extend(finder.environment.get(name).map(|value| (*name, value.into())));
    }
    for toolchain in TOOLCHAINS {
        let root = finder.environment.get(toolchain.variable).map(PathBuf::from).filter(|root| root.is_absolute());
        let root = Some(root.unwrap_or_else(|| home.join(toolchain.default_root))).filter(|root| root.is_dir());
        let Some(root) = root.and_then(|root| resolve_user_symlinks(&root)) else { continue };
        let path_count = finder.installation.readable_paths.len();
        match toolchain.parts {
            ["."] => finder.installation.readable_paths.push(root.clone()),
            parts => finder.add_parts(&root, parts),
        }
        if let Some(pattern) = toolchain.prefix_pattern {
            add_versions(finder, &root, pattern);
        }
        if toolchain.variable == "CARGO_HOME" {
            finder.add_executables(&root.join("bin"));
            add_cargo_configuration(finder, &root);
        }
        if toolchain.variable == "MISE_DATA_DIR" {
            add_mise_configuration(finder, &home);
        }
        let has_configuration = finder.installation.virtual_files.keys().any(|path| path.parent() == Some(&root));
        if has_configuration || finder.installation.readable_paths.len() > path_count {
            finder.installation.variables.insert(toolchain.variable, root);
        }
    }
}

fn add_versions(finder: &mut InstallationFinder<'_>, root: &Path, pattern: &str) {
    // A version manager lists its versions.
    finder.installation.listable_directories.extend(expand_pattern(root, pattern.trim_end_matches(['*', '/'])));
    for version in expand_pattern(root, pattern) {
        // An archive with a top-level directory, such as Go's, is unpacked below the version's.
        let nested = if version.join("bin").is_dir() { Vec::new() } else { expand_pattern(&version, "*") };
        for prefix in nested.iter().chain([&version]) {
            finder.add_prefix(prefix);
            finder.add_executables(prefix);
            finder.add_executables(&prefix.join("bin"));
        }
    }
}

/// Cargo fails if it cannot read its configuration, which may contain registry tokens.
fn add_cargo_configuration(finder: &mut InstallationFinder<'_>, cargo_home: &Path) {
    for path in ["config.toml", "config"].map(|name| cargo_home.join(name)) {
        if let Some(content) = read_configuration(&path) {
            finder.installation.virtual_files.insert(path, remove_credential_lines(&content));
        }
    }
}

/// mise's shims read the selected versions from its global configuration, which also sets variables.
fn add_mise_configuration(finder: &mut InstallationFinder<'_>, home: &Path) {
    let get_path = |name| finder.environment.get(name).map(PathBuf::from);
    let config_home = get_path("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
    let path = get_path("MISE_GLOBAL_CONFIG_FILE").unwrap_or_else(|| config_home.join("mise/config.toml"));
    // The user's trust decisions are not readable, and a project's configuration runs confined here.
    finder.installation.variables.insert("MISE_TRUSTED_CONFIG_PATHS", "/".into());
    let Some(content) = read_configuration(&path) else { return };
    let lines =
        content.lines().skip_while(|line| !line.trim_start_matches(['\u{feff}', ' ']).starts_with("[tools]")).skip(1);
    let tools = lines.take_while(|line| !line.trim_start().starts_with('[')).filter(|line| !mentions_credential(line));
    let content = ["[tools]"].into_iter().chain(tools).collect::<Vec<_>>().join("\n");
    finder.installation.virtual_files.insert(path.clone(), content);
    finder.installation.variables.insert("MISE_GLOBAL_CONFIG_FILE", path);
}

fn read_configuration(path: &Path) -> Option<String> {
    std::fs::read_to_string(resolve_user_symlinks(path)?).ok()
}

/// Returns the real directories that match `pattern` below `root`. A symlink is an alias of another version.
fn expand_pattern(root: &Path, pattern: &str) -> Vec<PathBuf> {
    pattern.split('/').fold(vec![root.to_owned()], |directories, name| {
        let expand = |directory: &PathBuf| match name {
            "*" => list_entries(directory).collect(),
            name => vec![directory.join(name)],
        };
        directories.iter().flat_map(expand).filter(|path| path.is_dir() && !path.is_symlink()).collect()
    })
}
