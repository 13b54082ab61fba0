//! Makes a `tsconfig.json` independent of the files that it extends elsewhere in its workspace.

use std::fs;
use std::path::{Component, Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::NODE_MODULES;
use crate::workspace::find_workspace_root;

pub const TSCONFIG_FILE_NAME: &str = "tsconfig.json";
/// TypeScript replaces it with the directory of the file that is last in the `extends` chain.
const DIRECTORY_VARIABLE: &str = "${configDir}";
/// Also ends a cycle.
const MAX_FILE_COUNT: usize = 32;
const MAX_FILE_BYTES: u64 = 1 << 20;

struct Inheritance<'a> {
    workspace_root: &'a Path,
    package_directory: &'a Path,
    file_count: usize,
    compiler_options: Map<String, Value>,
    /// Absolute.
    base_url: Option<PathBuf>,
    /// The directory of the file that defines `paths`.
    paths_directory: PathBuf,
}

/// Returns the `tsconfig.json` in the canonical `package_directory` with its inherited `compilerOptions` merged in.
/// Returns `None` if it extends nothing or is invalid, or if the directory is not in a workspace.
pub fn flatten_tsconfig(package_directory: &Path) -> Option<String> {
    let path = package_directory.join(TSCONFIG_FILE_NAME);
    read_config(&path, package_directory)?.get("extends")?;
    let mut inheritance = Inheritance {
        workspace_root: find_workspace_root(package_directory)?,
        package_directory,
        file_count: 0,
        compiler_options: Map::new(),
        base_url: None,
        paths_directory: PathBuf::new(),
    };
    inheritance.merge_file(&path)?;
    Some(format!("{:#}\n", json!({"compilerOptions": inheritance.into_compiler_options()})))
}

impl Inheritance<'_> {
    fn merge_file(&mut self, path: &Path) -> Option<()> {
        self.file_count += 1;
        let config = read_config(path, self.workspace_root).filter(|_| self.file_count <= MAX_FILE_COUNT)?;
        let directory = path.parent()?;
        let bases = config["extends"].as_array().map_or(std::slice::from_ref(&config["extends"]), Vec::as_slice);
        // A missing base is skipped, since it may be in a development dependency that is not installed.
        for specifier in bases.iter().filter_map(Value::as_str) {
            if let Some(base_path) = self.find_base(directory, specifier) {
                self.merge_file(&base_path)?;
            }
        }
        let options = &config["compilerOptions"];
        if let Some(base_url) = options["baseUrl"].as_str() {
            self.base_url = Some(self.resolve_path(directory, base_url));
        }
        if options["paths"].is_object() {
            directory.clone_into(&mut self.paths_directory);
        }
        self.compiler_options.extend(options.as_object().cloned().unwrap_or_default());
        Some(())
    }

    /// Returns the canonical path of the file that `extends` names.
    fn find_base(&self, directory: &Path, specifier: &str) -> Option<PathBuf> {
        let search_directories: Vec<_> = if specifier.starts_with('.') {
            vec![directory.to_owned()]
        } else {
            directory.ancestors().map(|ancestor| ancestor.join(NODE_MODULES)).collect()
        };
        let names = [specifier.to_owned(), format!("{specifier}.json"), format!("{specifier}/{TSCONFIG_FILE_NAME}")];
        let candidates = search_directories.iter().flat_map(|directory| names.iter().map(|name| directory.join(name)));
        let mut real_paths = candidates.filter_map(|path| path.canonicalize().ok());
        real_paths.find(|path| path.starts_with(self.workspace_root) && path.is_file())
    }

    /// Rewrites `baseUrl` and `paths` relative to the package's directory, and drops the locations outside it.
    fn into_compiler_options(mut self) -> Map<String, Value> {
        let mut options = std::mem::take(&mut self.compiler_options);
        let to_portable_path = |path: &Path| {
            let relative_path = path.strip_prefix(self.package_directory).ok()?;
            Some(Value::from(format!("{DIRECTORY_VARIABLE}/{}", relative_path.to_str()?)))
        };
        options.remove("baseUrl");
        options.extend(self.base_url.as_deref().and_then(to_portable_path).map(|path| ("baseUrl".to_owned(), path)));
        let paths_base = self.base_url.as_ref().unwrap_or(&self.paths_directory);
        let aliases = options.get_mut("paths").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut);
        for targets in aliases.filter_map(Value::as_array_mut) {
            let paths = targets.iter().filter_map(Value::as_str).map(|target| self.resolve_path(paths_base, target));
            *targets = paths.filter_map(|path| to_portable_path(&path)).collect();
        }
        options
    }

    /// Does not read the disk, since `path` may contain a `*`.
    fn resolve_path(&self, directory: &Path, path: &str) -> PathBuf {
        let joined_path = match path.strip_prefix(DIRECTORY_VARIABLE) {
            Some(relative_path) => self.package_directory.join(relative_path.trim_start_matches('/')),
            None => directory.join(path),
        };
        let mut resolved_path = PathBuf::new();
        for component in joined_path.components() {
            if component == Component::ParentDir {
                resolved_path.pop();
            } else {
                resolved_path.push(component);
            }
        }
        resolved_path
    }
}

/// Returns `None` unless `path` leads to a small file of JSON with comments inside `root`.
fn read_config(path: &Path, root: &Path) -> Option<Value> {
    let real_path = path.canonicalize().ok().filter(|real_path| real_path.starts_with(root))?;
    real_path.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES)?;
    let mut text = fs::read_to_string(real_path).ok()?.trim_prefix('\u{feff}').to_owned();
    json_strip_comments::strip(&mut text).ok()?;
    serde_json::from_str(&text).ok()
}
