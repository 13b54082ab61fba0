//! The SDK's sources, the types of a plugin's globals and the manifest's schema, for an author's editor.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use flate2::bufread::GzDecoder;
use include_dir::{Dir, include_dir};
use plugd_protocol::manifest::{Manifest, Runtime};

/// In a plugin's directory. It is hidden, so it is not packed.
const DIRECTORY: &str = ".plugd-sdk";
/// In [`DIRECTORY`]. The templates' `tsconfig.json` has it in `typeRoots`.
const TYPE_ROOT: &str = "types";
const SCHEMA: &str = include_str!("../sdk/plugd.schema.json");
static SOURCES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/sdk/src");

/// Returns the modules of `@plugd/sdk/test`.
pub fn get_test_kit() -> &'static Dir<'static> {
    SOURCES.get_dir("test").expect("the SDK has a test kit")
}

/// Writes the types of this version of plugd into the plugin's directory.
pub fn write_types(plugin_directory: &Path, runtime: Runtime) -> io::Result<()> {
    let directory = plugin_directory.join(DIRECTORY);
    let runtime_types = read_runtime_types(runtime)?;
    let mut files: Vec<(PathBuf, &[u8])> = vec![(directory.join("plugd.schema.json"), SCHEMA.as_bytes())];
    let sources = SOURCES.files().chain(get_test_kit().files());
    files.extend(sources.map(|file| (directory.join(file.path()), file.contents())));
    files.extend(runtime_types.iter().map(|(path, text)| (directory.join(TYPE_ROOT).join(path), text.as_bytes())));
    if files.iter().all(|(path, content)| fs::read(path).is_ok_and(|existing| existing == *content)) {
        return Ok(());
    }
    // Recreate the directory, so that nothing is written through a link that came with a repository.
    if directory.symlink_metadata().is_ok() {
        fs::remove_dir_all(&directory)?;
    }
    for (path, content) in files {
        fs::create_dir_all(path.parent().unwrap_or(&directory))?;
        fs::write(path, content)?;
    }
    Ok(())
}

/// Like [`write_types`], if the manifest's `$schema` shows that the plugin uses them.
pub fn refresh_types(plugin_directory: &Path, manifest: &Manifest) {
    if manifest.schema.as_ref().is_some_and(|schema| schema.contains(DIRECTORY))
        && let Err(error) = write_types(plugin_directory, manifest.runtime)
    {
        eprintln!("warning: cannot update the types in {DIRECTORY}: {error}");
    }
}

/// Returns the files that `sdk/runtime-types/generate.mjs` has written, by their paths in [`TYPE_ROOT`].
fn read_runtime_types(runtime: Runtime) -> io::Result<BTreeMap<String, String>> {
    let archive: &[u8] = match runtime {
        Runtime::Web => include_bytes!(concat!(env!("OUT_DIR"), "/web.json.gz")),
        Runtime::Node => include_bytes!(concat!(env!("OUT_DIR"), "/node.json.gz")),
    };
    Ok(serde_json::from_str(&io::read_to_string(GzDecoder::new(archive))?)?)
}
