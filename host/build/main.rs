//! Builds into the library what a release must not read from the source tree.

#[cfg(feature = "settings-page")]
mod page;
mod providers;

use std::path::{Path, PathBuf};
use std::{env, io};

fn main() -> io::Result<()> {
    let crate_directory = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("cargo names the crate's directory"));
    let output_directory = PathBuf::from(env::var_os("OUT_DIR").expect("cargo names the output directory"));
    #[cfg(feature = "settings-page")]
    page::bundle(&crate_directory.join(".."), &output_directory)?;
    providers::embed(&crate_directory.join("../providers"), &output_directory)
}

/// Returns the relative path of every file under `root`, in sorted order.
fn list_files(root: &Path) -> io::Result<Vec<String>> {
    println!("cargo::rerun-if-changed={}", root.display());
    let mut paths = Vec::new();
    for entry in walkdir::WalkDir::new(root) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            paths.push(entry.path().trim_prefix(root).to_string_lossy().into_owned());
        }
    }
    paths.sort();
    Ok(paths)
}
