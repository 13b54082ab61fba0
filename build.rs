//! Writes the types of each runtime's globals to `OUT_DIR`, from which `src/sdk.rs` embeds them, and sets the
//! linker's options.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

fn main() -> io::Result<()> {
    if supports_packed_relocations() {
        // Every plugd process relocates the binary at its start. This shrinks the list that it reads by 3 MiB.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    let source_directory = Path::new("sdk/runtime-types");
    println!("cargo::rerun-if-changed={}", source_directory.join("globals.mjs").display());
    let packages_directory = plugd_build_support::install_packages(source_directory)?.join("node_modules");
    let output_directory = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    plugd_build_support::run_node(&source_directory.join("generate.mjs"), [packages_directory, output_directory])
        .map(drop)
}

/// The loader of glibc reads them since version 2.36.
fn supports_packed_relocations() -> bool {
    let get_minor_version = || {
        let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
        str::from_utf8(&output.stdout).ok()?.trim().strip_prefix("glibc 2.")?.parse::<u32>().ok()
    };
    env::var_os("HOST") == env::var_os("TARGET") && get_minor_version().is_some_and(|minor| minor >= 36)
}
