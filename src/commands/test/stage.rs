//! Makes a copy of the plugin whose main module runs its tests.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use plugd_package::{self as package, Selection};
use plugd_protocol::manifest::{self, Activation};
use serde_json::json;

use super::kit;
use crate::sdk;

pub const KIT_DIRECTORY: &str = "node_modules/@plugd/sdk";
/// Hidden, so that it cannot collide with a copied file.
const MAIN: &str = ".plugd-test.js";

pub struct Staged {
    pub id: String,
    pub directory: PathBuf,
    /// The test files, by their paths in `directory`.
    pub tests: Vec<String>,
}

/// Copies all of `root`, which contains the plugin's `directory`. Both are canonical.
pub fn stage(directory: &Path, root: &Path, output_directory: &Path) -> anyhow::Result<Staged> {
    let relative_directory =
        directory.strip_prefix(root).ok().context("--root must be a parent directory of the plugin")?;
    let mut manifest = package::read_manifest_as(directory, directory)?;
    sdk::refresh_types(directory, &manifest);
    fs::create_dir(output_directory)?;
    let files = package::copy_directory(root, output_directory, Selection::WithTests)?.into_iter();
    let tests = files.filter(|path| path.starts_with(relative_directory) && Selection::is_test(path));
    let tests = tests.map(|path| path.to_string_lossy().into_owned()).collect();

    (manifest.main, manifest.activation) = (MAIN.into(), Activation::Startup);
    manifest.permissions.app.insert(kit::PERMISSION.into(), true.into());
    for binary in manifest.binaries.values_mut().flat_map(|platforms| platforms.values_mut()) {
        binary.path = relative_directory.join(&binary.path).to_string_lossy().into_owned();
    }
    package::prepare_binaries(output_directory, &manifest)?;
    fs::write(output_directory.join(manifest::FILE_NAME), serde_json::to_string(&manifest)?)?;
    let main = format!(
        "import {{ serveTests }} from './{KIT_DIRECTORY}/test/runner.ts';
        export const activate = (api) => serveTests(api, (file) => import(`./${{file}}`));"
    );
    fs::write(output_directory.join(MAIN), main)?;
    add_kit(&output_directory.join(KIT_DIRECTORY))?;
    Ok(Staged { id: manifest.id, directory: output_directory.to_owned(), tests })
}

/// The kit is an ordinary package, so that no helper outside a test carries it.
fn add_kit(package: &Path) -> std::io::Result<()> {
    if package.exists() {
        fs::remove_dir_all(package)?;
    }
    fs::create_dir_all(package.join(sdk::get_test_kit().path()))?;
    let package_json = json!({"type": "module", "exports": {"./test": "./test/index.ts"}});
    fs::write(package.join("package.json"), package_json.to_string())?;
    sdk::get_test_kit().extract(package)
}
