//! The `tsconfig.json` of a plugin, and those of its workspace's packages. Each applies to its own directory's files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use oxc_resolver::{FileSystem, ResolveError, ResolveOptions, ResolverGeneric, TsConfig};
use parking_lot::Mutex;
use plugd_package::{STORE_DIRECTORY, TSCONFIG_FILE_NAME};
use plugd_protocol::modules::TranspileOptions;
use plugd_protocol::{ErrorCode, RpcError};

use super::files::{ModuleFiles, ROOT, is_external};
use crate::Result;

/// The compiled files of a package do not depend on its `tsconfig.json`.
const SOURCE_EXTENSIONS: [&str; 5] = [".ts", ".mts", ".cts", ".tsx", ".jsx"];

/// Reads each file on first use.
pub struct ProjectConfig {
    files: ModuleFiles,
    /// By directory.
    configs: Mutex<HashMap<PathBuf, Result<Option<Arc<TsConfig>>>>>,
}

impl ProjectConfig {
    pub fn new(files: ModuleFiles) -> Self {
        Self { files, configs: Mutex::default() }
    }

    /// Returns the paths that `paths` and `baseUrl` map `specifier` to, in order of precedence.
    pub fn list_alias_targets(&self, referrer: &str, specifier: &str) -> Result<Vec<PathBuf>> {
        let tsconfig = if specifier.starts_with(['.', '/']) { None } else { self.get_for(referrer)? };
        let mut targets = tsconfig.map_or_default(|tsconfig| tsconfig.resolve_path_alias_or_base_url(specifier));
        // A mapping to a declaration file supplies only types.
        targets.retain(|path| path.starts_with(ROOT) && !path.to_string_lossy().ends_with(".d.ts"));
        Ok(targets)
    }

    pub fn get_transpile_options(&self, path: &str) -> Result<TranspileOptions> {
        let Some(tsconfig) = self.get_for(path)? else { return Ok(TranspileOptions::default()) };
        let options = &tsconfig.compiler_options;
        let experimental_decorators = options.experimental_decorators == Some(true);
        let target = options.target.as_deref().unwrap_or("esnext").to_ascii_lowercase();
        let target_has_fields =
            target.strip_prefix("es").and_then(|year| year.parse().ok()).is_none_or(|year: u32| year >= 2022);
        Ok(TranspileOptions {
            classic_jsx: options.jsx.as_deref() == Some("react"),
            jsx_factory: options.jsx_factory.clone(),
            jsx_fragment_factory: options.jsx_fragment_factory.clone(),
            jsx_import_source: options.jsx_import_source.clone(),
            experimental_decorators,
            emit_decorator_metadata: experimental_decorators && options.emit_decorator_metadata == Some(true),
            omit_uninitialized_fields: experimental_decorators
                && !options.use_define_for_class_fields.unwrap_or(target_has_fields),
        })
    }

    fn get_for(&self, module_path: &str) -> Result<Option<Arc<TsConfig>>> {
        let Some(directory) = get_config_directory(module_path).filter(|_| !self.files.is_builtin()) else {
            return Ok(None);
        };
        let mut configs = self.configs.lock();
        configs.entry(directory.to_owned()).or_insert_with(|| self.load(&directory.join(TSCONFIG_FILE_NAME))).clone()
    }

    fn load(&self, relative_path: &Path) -> Result<Option<Arc<TsConfig>>> {
        let path = Path::new(ROOT).join(relative_path);
        if self.files.metadata(&path).is_err() {
            return Ok(None);
        }
        let resolver = ResolverGeneric::new_with_file_system(self.files.clone(), ResolveOptions::default());
        let to_rpc_error = |error: ResolveError| {
            let cause = error.to_string().replace(&format!("{ROOT}/"), "");
            RpcError::new(ErrorCode::Refused, format_args!("{} is not valid: {cause}", relative_path.display()))
        };
        resolver.resolve_tsconfig(path).map(Some).map_err(to_rpc_error)
    }
}

/// Returns the directory whose `tsconfig.json` applies to a module, relative to the plugin's directory.
fn get_config_directory(module_path: &str) -> Option<&Path> {
    let path = Path::new(module_path);
    if !module_path.contains("node_modules/") {
        return (!is_external(path)).then_some(Path::new(""));
    }
    let is_source = SOURCE_EXTENSIONS.iter().any(|extension| module_path.ends_with(extension));
    path.ancestors().find(|ancestor| is_source && ancestor.parent() == Some(Path::new(STORE_DIRECTORY)))
}
