//! The dependencies that a plugin in an npm, pnpm or Yarn workspace has outside its own directory.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::NODE_MODULES;

/// The directory, relative to the plugin, under which each external package appears once.
pub const STORE_DIRECTORY: &str = "node_modules/.workspace";
const RUNTIME_DEPENDENCY_FIELDS: [&str; 3] = ["dependencies", "optionalDependencies", "peerDependencies"];

/// A virtual `node_modules` tree inside the plugin's directory, with the same resolution as the workspace.
///
/// It contains the transitive dependencies that `package.json` declares, and nothing else of the workspace. A package
/// archive stores this tree as files and symbolic links, and the module loader overlays it on a plugin that runs in
/// place.
#[derive(Debug, Default)]
pub struct WorkspaceDependencies {
    root: PathBuf,
    /// Maps the virtual path of each package to its canonical directory.
    packages: BTreeMap<PathBuf, PathBuf>,
    /// Maps the virtual path of each symbolic link to the virtual path of its target.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl WorkspaceDependencies {
    /// Returns `None` if the canonical `plugin_directory` is not in a workspace. Skips packages that are not installed.
    pub fn find(plugin_directory: &Path, include_dev_dependencies: bool) -> Option<Self> {
        if !plugin_directory.join("package.json").is_file() {
            return None;
        }
        let root = find_workspace_root(plugin_directory)?;
        let mut dependencies = Self { root: root.to_owned(), ..Self::default() };
        let mut virtual_paths = HashMap::from([(plugin_directory.to_owned(), PathBuf::new())]);
        let mut queue = VecDeque::from([plugin_directory.to_owned()]);
        while let Some(dependent) = queue.pop_front() {
            for name in list_dependency_names(&dependent, include_dev_dependencies && dependent == plugin_directory) {
                let Some(directory) = locate_package(root, &dependent, &name) else { continue };
                // A package around the plugin would expose the rest of the workspace.
                if directory != plugin_directory && plugin_directory.starts_with(&directory) {
                    continue;
                }
                if !virtual_paths.contains_key(&directory) {
                    let virtual_path = match directory.strip_prefix(plugin_directory) {
                        Ok(relative_path) => relative_path.to_owned(),
                        Err(_) => dependencies.add_package(&name, &directory),
                    };
                    virtual_paths.insert(directory.clone(), virtual_path);
                    queue.push_back(directory.clone());
                }
                if !(dependent.starts_with(plugin_directory) && directory.starts_with(plugin_directory)) {
                    let link = virtual_paths[&dependent].join(NODE_MODULES).join(&name);
                    dependencies.links.insert(link, virtual_paths[&directory].clone());
                }
            }
        }
        Some(dependencies)
    }

    /// Returns the virtual path and the canonical directory of each external package.
    pub fn list_packages(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.packages.iter().map(|(virtual_path, directory)| (virtual_path.as_path(), directory.as_path()))
    }

    /// Whether `package_directory` is a source package of the workspace, rather than one installed from a registry.
    pub fn is_member(&self, package_directory: &Path) -> bool {
        !package_directory.trim_prefix(&self.root).iter().any(|component| component == NODE_MODULES)
    }

    /// Replaces each virtual link in the relative, normalized `path` with its target.
    pub fn follow_links(&self, path: &Path) -> PathBuf {
        let mut resolved = PathBuf::new();
        for component in path {
            resolved.push(component);
            if let Some(target) = self.links.get(&resolved) {
                resolved.clone_from(target);
            }
        }
        resolved
    }

    /// Whether `path`, a result of [`Self::follow_links`], is a directory that contains a virtual link.
    pub fn is_virtual_directory(&self, path: &Path) -> bool {
        self.links.range(path.to_owned()..).next().is_some_and(|(link, _)| link.starts_with(path))
    }

    /// Splits `path`, a result of [`Self::follow_links`], into the canonical directory of the external package that
    /// contains it and the path relative to that. Returns `None` for a file that a package archive would exclude as
    /// hidden, or as part of a nested `node_modules`.
    pub fn split_package_path<'a>(&self, path: &'a Path) -> Option<(&Path, &'a Path)> {
        let (virtual_path, directory) = path.ancestors().find_map(|ancestor| self.packages.get_key_value(ancestor))?;
        let relative_path = path.trim_prefix(virtual_path);
        let is_hidden = relative_path.iter().any(|component| component.as_encoded_bytes().starts_with(b"."));
        let is_excluded = relative_path.starts_with(NODE_MODULES) || is_hidden && self.is_member(directory);
        (!is_excluded).then_some((directory, relative_path))
    }

    pub(crate) fn get_root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn list_links(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        self.links.iter()
    }

    /// Returns the package's virtual path.
    fn add_package(&mut self, name: &str, directory: &Path) -> PathBuf {
        let store = Path::new(STORE_DIRECTORY);
        let file_name = name.replace('/', "+");
        let virtual_path = (1..)
            .map(|copy| if copy == 1 { store.join(&file_name) } else { store.join(format!("{file_name}~{copy}")) })
            .find(|path| !self.packages.contains_key(path))
            .expect("the range is unbounded");
        self.packages.insert(virtual_path.clone(), directory.to_owned());
        // As with hoisting, a package can import one that it does not declare.
        self.links.entry(store.join(NODE_MODULES).join(name)).or_insert_with(|| virtual_path.clone());
        virtual_path
    }
}

/// Returns the modules that the `package.json` in `directory` names as entry points.
pub(crate) fn list_entry_points(directory: &Path) -> Vec<PathBuf> {
    let package_json = read_package_json(directory);
    let mut values: Vec<_> = ["main", "module", "browser", "exports"].map(|field| &package_json[field]).into();
    let mut entry_points = HashSet::new();
    while let Some(value) = values.pop() {
        match value {
            Value::String(path) if !path.ends_with(".json") => drop(entry_points.insert(directory.join(path))),
            Value::Array(items) => values.extend(items),
            Value::Object(conditions) => values.extend(conditions.values()),
            _ => {}
        }
    }
    entry_points.into_iter().collect()
}

pub(crate) fn find_workspace_root(package_directory: &Path) -> Option<&Path> {
    package_directory.ancestors().skip(1).find(|directory| is_workspace_root(directory))
}

fn is_workspace_root(directory: &Path) -> bool {
    directory.join("pnpm-workspace.yaml").is_file() || !read_package_json(directory)["workspaces"].is_null()
}

/// Returns the names in sorted order, without any that is not a valid package name.
fn list_dependency_names(directory: &Path, include_dev_dependencies: bool) -> Vec<String> {
    let package_json = read_package_json(directory);
    let fields = RUNTIME_DEPENDENCY_FIELDS.into_iter().chain(include_dev_dependencies.then_some("devDependencies"));
    let mut names: Vec<_> =
        fields.filter_map(|field| package_json[field].as_object()).flat_map(|map| map.keys().cloned()).collect();
    names.retain(|name| is_package_name(name));
    names.sort();
    names
}

fn is_package_name(name: &str) -> bool {
    let expected_count = if name.starts_with('@') { 2 } else { 1 };
    let components: Vec<_> = Path::new(name).components().collect();
    components.len() == expected_count
        && components.iter().all(|component| matches!(component, Component::Normal(_)))
        && !name.starts_with('.')
        && name != NODE_MODULES
}

/// Looks `name` up as Node does, but only inside `root`. Returns the canonical directory.
fn locate_package(root: &Path, dependent: &Path, name: &str) -> Option<PathBuf> {
    let ancestors = dependent.ancestors().take_while(|ancestor| ancestor.starts_with(root));
    let mut candidates = ancestors.map(|ancestor| ancestor.join(NODE_MODULES).join(name));
    let directory = candidates.find(|candidate| candidate.join("package.json").is_file())?.canonicalize().ok()?;
    directory.starts_with(root).then_some(directory)
}

/// Returns `Value::Null` if the file is missing or invalid.
fn read_package_json(directory: &Path) -> Value {
    let path = directory.join("package.json");
    let text = if path.is_file() { fs::read_to_string(path).unwrap_or_default() } else { String::new() };
    serde_json::from_str(text.trim_prefix('\u{feff}')).unwrap_or_default()
}
