//! Selects the files of an author's directory that make up the plugin.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use plugd_protocol::manifest::{self, Manifest};
use walkdir::WalkDir;

use crate::checksum::list_binaries;
use crate::ignore_rules::IgnoreRules;
use crate::tsconfig::{TSCONFIG_FILE_NAME, flatten_tsconfig};
use crate::workspace::list_entry_points;
use crate::{EXTENSION, NODE_MODULES, PackageError, Result, SizeCounter, WorkspaceDependencies, with_path};

const SCRIPT_EXTENSIONS: [&str; 6] = ["ts", "mts", "tsx", "js", "mjs", "jsx"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Selection {
    Shipped,
    /// Also test files and, in a workspace, `devDependencies`.
    WithTests,
}

pub(crate) enum PackageEntry {
    Directory,
    File {
        source_path: PathBuf,
        byte_count: u64,
    },
    /// Replaces a source file.
    Generated {
        contents: String,
    },
    /// `target` is the path of another entry.
    Link {
        target: PathBuf,
    },
}

/// The entries of a plugin.
#[derive(Default)]
pub(crate) struct FileList {
    /// By path relative to the plugin's directory. A directory sorts before its contents.
    pub entries: BTreeMap<PathBuf, PackageEntry>,
    /// The paths that ignore files excluded.
    pub ignored_paths: Vec<PathBuf>,
    size_counter: SizeCounter,
}

/// A directory whose contents go into a [`FileList`].
struct SourceTree<'a> {
    directory: &'a Path,
    /// Its path in the list.
    prefix: &'a Path,
    /// It was installed from a registry, so it has no secrets of the author's.
    is_installed_package: bool,
    ignore_rules: Option<IgnoreRules>,
}

impl Selection {
    /// Whether `plugd test` runs the file at `path`, which is relative to the plugin's directory.
    pub fn is_test(path: &Path) -> bool {
        let is_script = SCRIPT_EXTENSIONS.iter().any(|extension| path.extension() == Some(extension.as_ref()));
        is_script && path.with_extension("").extension() == Some("test".as_ref()) && !is_in_node_modules(path)
    }

    fn includes(self, relative_path: &Path, is_dependency: bool) -> bool {
        let name = relative_path.file_name().unwrap_or_default();
        if is_dependency {
            // Other hidden directories stay, since pnpm keeps the packages in one.
            return ![".bin", ".cache", ".git"].iter().any(|unused| name == *unused);
        }
        // Hidden files such as `.env` often contain secrets.
        let is_hidden = name.as_encoded_bytes().starts_with(b".");
        let is_package = relative_path.extension() == Some(EXTENSION.as_ref());
        !is_hidden && !is_package && (self == Self::WithTests || !Self::is_test(relative_path))
    }
}

impl FileList {
    /// Lists the plugin in the canonical `directory`. With `manifest_to_pack`, ignore files apply too.
    pub fn collect(directory: &Path, selection: Selection, manifest_to_pack: Option<&Manifest>) -> Result<Self> {
        let workspace = WorkspaceDependencies::find(directory, selection == Selection::WithTests);
        let workspace_root = workspace.as_ref().map(WorkspaceDependencies::get_root);
        let load_plugin_rules = |manifest: &Manifest| {
            let binaries = list_binaries(manifest).map(|binary| binary.path.as_str());
            let required_files = binaries
                .chain([manifest::FILE_NAME])
                .chain(manifest.icon.as_deref())
                .map(|path| directory.join(path))
                .collect();
            IgnoreRules::load(directory, workspace_root, vec![directory.join(&manifest.main)], required_files)
        };
        let ignore_rules = manifest_to_pack.map(load_plugin_rules).transpose()?;
        let mut list = Self::default();
        let tree = SourceTree { directory, prefix: Path::new(""), is_installed_package: false, ignore_rules };
        list.add_tree(tree, selection, workspace.is_some())?;
        if let Some(workspace) = &workspace {
            list.add_workspace_dependencies(workspace, manifest_to_pack.is_some())?;
        }
        for entry in list.entries.values() {
            if let PackageEntry::Link { target } = entry
                && !target.is_empty()
                && !list.entries.contains_key(target)
            {
                return Err(PackageError::Missing(target.clone()));
            }
        }
        Ok(list)
    }

    fn add_workspace_dependencies(&mut self, workspace: &WorkspaceDependencies, use_ignore_files: bool) -> Result<()> {
        for (prefix, directory) in workspace.list_packages() {
            let is_installed_package = !workspace.is_member(directory);
            let load_rules =
                || IgnoreRules::load(directory, Some(workspace.get_root()), list_entry_points(directory), Vec::new());
            let ignore_rules = (use_ignore_files && !is_installed_package).then(load_rules).transpose()?;
            self.add_entry(prefix, PackageEntry::Directory)?;
            let tree = SourceTree { directory, prefix, is_installed_package, ignore_rules };
            self.add_tree(tree, Selection::Shipped, true)?;
        }
        let mut links = workspace.list_links();
        links.try_for_each(|(path, target)| self.add_entry(path, PackageEntry::Link { target: target.clone() }))
    }

    fn add_tree(&mut self, mut tree: SourceTree<'_>, selection: Selection, is_in_workspace: bool) -> Result<()> {
        let mut walker = WalkDir::new(tree.directory).min_depth(1).into_iter();
        while let Some(item) = walker.next() {
            let item = item.map_err(convert_walk_error)?;
            let relative_path = item.path().trim_prefix(tree.directory);
            let path = tree.prefix.join(relative_path);
            let file_type = item.file_type();
            let is_dependency = tree.is_installed_package || is_in_node_modules(relative_path);
            // `WorkspaceDependencies` lists the dependencies of an external package itself.
            let is_replaced = !tree.prefix.is_empty() && relative_path == NODE_MODULES;
            let mut is_included = !is_replaced && selection.includes(relative_path, is_dependency);
            if let Some(rules) = tree.ignore_rules.as_mut().filter(|_| is_included && !is_dependency) {
                if rules.is_ignored(item.path(), file_type.is_dir()) {
                    is_included = false;
                    self.ignored_paths.push(path.clone());
                } else if file_type.is_dir() {
                    rules.load_directory(item.path())?;
                }
            }
            if !is_included {
                if file_type.is_dir() {
                    walker.skip_current_dir();
                }
                continue;
            }
            let entry = if relative_path == TSCONFIG_FILE_NAME
                && !is_dependency
                && let Some(contents) = flatten_tsconfig(tree.directory)
            {
                PackageEntry::Generated { contents }
            } else if file_type.is_file() {
                let byte_count = item.metadata().map_err(convert_walk_error)?.len();
                PackageEntry::File { source_path: item.path().to_owned(), byte_count }
            } else if file_type.is_dir() {
                PackageEntry::Directory
            } else if file_type.is_symlink() {
                let real_path = item.path().canonicalize().map_err(with_path(&path))?;
                match real_path.strip_prefix(tree.directory) {
                    Ok(target) => PackageEntry::Link { target: tree.prefix.join(target) },
                    // `WorkspaceDependencies` replaces the package manager's links that the plugin needs.
                    Err(_) if is_in_workspace && is_in_node_modules(relative_path) => continue,
                    Err(_) => return Err(PackageError::OutsideDirectory(path)),
                }
            } else {
                return Err(PackageError::UnsupportedFileType(path));
            };
            self.add_entry(&path, entry)?;
        }
        Ok(())
    }

    /// Also adds the parent directories that are missing.
    fn add_entry(&mut self, path: &Path, entry: PackageEntry) -> Result<()> {
        if let Some(parent) = path.parent().filter(|parent| !parent.is_empty()) {
            match self.entries.get(parent) {
                None => self.add_entry(parent, PackageEntry::Directory)?,
                Some(PackageEntry::Directory) => {}
                Some(_) => return Err(with_path(parent)(io::ErrorKind::NotADirectory.into())),
            }
        }
        self.size_counter.add_entry(if let PackageEntry::File { byte_count, .. } = entry { byte_count } else { 0 })?;
        self.entries.insert(path.to_owned(), entry);
        Ok(())
    }
}

/// Copies the plugin in the canonical `source_directory` into the empty `output_directory`. Returns the relative paths
/// of the files.
pub fn copy_directory(source_directory: &Path, output_directory: &Path, selection: Selection) -> Result<Vec<PathBuf>> {
    let mut file_paths = Vec::new();
    for (path, entry) in FileList::collect(source_directory, selection, None)?.entries {
        let output_path = output_directory.join(&path);
        let outcome = match &entry {
            PackageEntry::Directory => fs::create_dir(output_path),
            PackageEntry::Link { target } => std::os::unix::fs::symlink(get_link_text(&path, target), output_path),
            PackageEntry::Generated { contents } => fs::write(output_path, contents),
            PackageEntry::File { source_path, .. } => {
                file_paths.push(path.clone());
                copy_contents(source_path, &output_path)
            }
        };
        outcome.map_err(with_path(&path))?;
    }
    Ok(file_paths)
}

/// Returns `target` relative to the directory of the link at `path`. Both are relative to the plugin's directory.
pub(crate) fn get_link_text(path: &Path, target: &Path) -> PathBuf {
    let to_root: PathBuf = std::iter::once(".").chain(path.iter().skip(1).map(|_| "..")).collect();
    to_root.join(target)
}

/// Unlike `fs::copy`, does not copy the file's mode.
fn copy_contents(source_path: &Path, output_path: &Path) -> io::Result<()> {
    io::copy(&mut fs::File::open(source_path)?, &mut fs::File::create_new(output_path)?).map(drop)
}

fn is_in_node_modules(path: &Path) -> bool {
    path.iter().any(|component| component == NODE_MODULES)
}

fn convert_walk_error(error: walkdir::Error) -> PackageError {
    let path = error.path().map_or_default(Path::to_owned);
    PackageError::File { path, cause: error.into_io_error().unwrap_or_else(|| io::ErrorKind::Other.into()) }
}
