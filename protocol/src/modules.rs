//! How a helper, which can open no file, gets its plugin's code. The host finds and reads files, and only the
//! helper parses them. A relative path starts at the plugin's directory.
//!
//! | Method | Parameters | Result |
//! |---|---|---|
//! | `module/resolve` | [`ResolveParams`] | a path for each import, or `null` for one that its package maps to `false` |
//! | `module/read` | [`ReadModulesParams`] | a [`Module`] for the first path and as many more as fit, with their sources and cache entries attached |
//! | `module/cache` | [`CacheParams`], with the entries attached | |
//!
//! The `entry` of `initialize` is the result of reading the main module.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::wire_types;

wire_types! {
    pub struct ResolveParams {
        pub imports: Vec<Import>,
        /// Whether the export condition is `require`, in place of `import`.
        pub require: bool,
    }

    pub struct Import {
        pub referrer: String,
        pub specifier: String,
    }

    pub struct ReadModulesParams {
        pub paths: Vec<String>,
    }

    pub struct Module {
        pub path: String,
        pub format: Format,
        /// Present for a TypeScript or JSX file.
        pub transpile?: TranspileOptions,
        pub source_bytes: usize,
        /// Whether the host accepts a cache entry for it.
        pub cacheable: bool,
        /// The length of the cache entry that follows the source, or 0.
        pub cached_bytes: usize,
    }

    /// From the plugin's `tsconfig.json`.
    #[derive(Default)]
    pub struct TranspileOptions {
        pub classic_jsx: bool,
        pub jsx_factory?: String,
        pub jsx_fragment_factory?: String,
        pub jsx_import_source?: String,
        pub experimental_decorators: bool,
        pub emit_decorator_metadata: bool,
        pub omit_uninitialized_fields: bool,
    }

    pub struct CacheParams {
        pub entries: Vec<CacheEntry>,
    }

    pub struct CacheEntry {
        pub path: String,
        pub bytes: usize,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Module,
    CommonJs,
    Json,
    /// Neither the file's extension nor its package declares a format, so its syntax decides.
    Unknown,
}
