//! Finds and reads a plugin's modules for its helper. Nothing here parses JavaScript, and every call blocks.

mod cache;
mod directory;
mod files;
mod resolve;
mod tsconfig;

use std::path::PathBuf;

use plugd_protocol::manifest::Runtime;
use plugd_protocol::modules::{CacheEntry, CacheParams, Format, Module, ReadModulesParams, ResolveParams};
use plugd_protocol::{ErrorCode, Json, Limits, RpcError, json};

use self::cache::Cache;
pub use self::files::GrantedFiles;
use self::files::{ModuleFiles, is_external};
use self::resolve::Resolvers;
use crate::Result;
use crate::plugin_code::PluginCode;

/// A response takes no further module once it has this size.
const BATCH_BYTES: usize = 1 << 20;

/// The modules of one run of one plugin.
pub struct Modules {
    runtime: Runtime,
    files: ModuleFiles,
    resolvers: Resolvers,
    cache: Cache,
}

impl Modules {
    /// Only the Node runtime imports from `granted_files`.
    pub fn new(
        code: PluginCode,
        is_installed: bool,
        runtime: Runtime,
        granted_files: Box<dyn GrantedFiles>,
        cache_directory: PathBuf,
        limits: Limits,
    ) -> Self {
        let files = ModuleFiles::open(code, is_installed, (runtime == Runtime::Node).then_some(granted_files), limits);
        Self { runtime, resolvers: Resolvers::new(files.clone(), runtime), cache: Cache::new(cache_directory), files }
    }

    /// Returns the `entry` of `initialize`, and its attachment.
    pub fn read_entry(&self, main: &str) -> Result<(Vec<Module>, Vec<u8>)> {
        let path = self.files.find_main(main).ok_or_else(|| {
            let message = format_args!("main is {main:?}, but the plugin's directory contains no such file");
            RpcError::new(ErrorCode::NotFound, message)
        })?;
        self.read(vec![path])
    }

    pub fn handle(&self, method: &str, params: &str, mut attachment: &[u8]) -> Result<(Json, Vec<u8>)> {
        match method {
            "module/resolve" => {
                let ResolveParams { imports, require } = json::parse(params)?;
                Ok((Json::from_value(&self.resolvers.resolve_all(&imports, require)?), Vec::new()))
            }
            "module/read" => {
                let (modules, attachment) = self.read(json::parse::<ReadModulesParams>(params)?.paths)?;
                Ok((Json::from_value(&modules), attachment))
            }
            "module/cache" => {
                for CacheEntry { path, bytes } in json::parse::<CacheParams>(params)?.entries {
                    let entry = attachment.split_off(..bytes);
                    self.cache.store(&path, entry.ok_or_else(|| RpcError::invalid_params("an entry is missing"))?)?;
                }
                self.cache.remove_orphans_once(|path| self.resolvers.is_real_path(path));
                Ok(Default::default())
            }
            _ => Err(RpcError::method_not_found(method)),
        }
    }

    fn read(&self, paths: Vec<String>) -> Result<(Vec<Module>, Vec<u8>)> {
        let (mut modules, mut attachment) = (Vec::new(), Vec::new());
        for path in paths {
            let (format, needs_transpiling) = self.get_format(&path)?;
            let transpile =
                needs_transpiling.then(|| self.resolvers.config.get_transpile_options(&path)).transpose()?;
            let source = self.files.read_source(&path)?;
            // A file has one real path but any number of others, each of which would get its own entry.
            let cacheable = format != Format::Json
                && !self.files.is_builtin()
                && !is_external(&path)
                && self.resolvers.is_real_path(&path);
            let cached = cacheable.then(|| {
                let configuration =
                    [self.files.get_manifest(), Json::from_value(&transpile).text().as_bytes()].concat();
                self.cache.find(&path, &source, &configuration)
            });
            let cached = cached.flatten().unwrap_or_default();
            let (source_bytes, cached_bytes) = (source.len(), cached.len());
            modules.push(Module { path, format, transpile, source_bytes, cacheable, cached_bytes });
            attachment.extend_from_slice(&source);
            attachment.extend_from_slice(&cached);
            if attachment.len() + modules.len() * size_of::<Module>() >= BATCH_BYTES {
                break;
            }
        }
        Ok((modules, attachment))
    }

    /// The second value is whether the file is TypeScript or JSX.
    fn get_format(&self, path: &str) -> Result<(Format, bool)> {
        let is_node = self.runtime == Runtime::Node;
        Ok(match std::path::Path::new(path).extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
            "json" | "map" => (Format::Json, false),
            "tsx" | "jsx" => (Format::Module, true),
            "js" if (is_node || path.contains("node_modules/")) && self.resolvers.is_declared_module(path) => {
                (Format::Module, false)
            }
            extension @ ("js" | "ts") => (Format::Unknown, extension == "ts"),
            extension @ ("mjs" | "mts") => (Format::Module, extension == "mts"),
            extension @ ("cjs" | "cts") => (Format::CommonJs, extension == "cts"),
            // A package's executable often has no extension.
            "" if is_node => (Format::Unknown, false),
            _ => {
                let message = format_args!("cannot load {path}: a module is a JavaScript, TypeScript or JSON file");
                return Err(RpcError::new(ErrorCode::Refused, message));
            }
        })
    }
}
