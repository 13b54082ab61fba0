//! The official plugins' files.

use std::fmt::Write;
use std::path::Path;
use std::{fs, io};

use sha2::{Digest, Sha256};

pub fn embed(root: &Path, out: &Path) -> io::Result<()> {
    let mut files = String::new();
    for name in crate::list_files(root)? {
        if name.ends_with("plugd.json") || name.ends_with(".ts") && !name.ends_with(".test.ts") {
            let _ = writeln!(files, "({name:?}, {:?}),", fs::read_to_string(root.join(&name))?);
        }
    }
    let fingerprint = hex::encode(Sha256::digest(&files));
    let code =
        format!("pub static FILES: &[(&str, &str)] = &[{files}];\npub const FINGERPRINT: &str = {fingerprint:?};\n");
    fs::write(out.join("providers.rs"), code)
}
