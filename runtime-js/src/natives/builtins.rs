//! The archive of built-in modules, which `bundle.mjs` writes and `js/builtins.ts` reads.

use std::sync::LazyLock;

use super::{Arguments, Returned, byte_array};

static ARCHIVE: LazyLock<&[u8]> = LazyLock::new(|| {
    #[cfg(debug_assertions)]
    if let Ok(Some(archive)) = read_newer_archive() {
        return archive.leak();
    }
    include_bytes!(concat!(env!("OUT_DIR"), "/builtins.bin"))
});

/// A debug build prefers a newer archive beside its executable, so that editing a built-in module needs no cargo build.
#[cfg(debug_assertions)]
fn read_newer_archive() -> std::io::Result<Option<Vec<u8>>> {
    let executable_path = std::env::current_exe()?;
    let archive_path = executable_path.with_file_name("builtins.bin");
    let is_newer = archive_path.metadata()?.modified()? > executable_path.metadata()?.modified()?;
    is_newer.then(|| std::fs::read(archive_path)).transpose()
}

/// Call it in the zygote, since a helper can open no file. It reads no page of the embedded archive.
pub fn locate_archive() {
    LazyLock::force(&ARCHIVE);
}

/// The string points into the archive, so all helpers share its pages.
pub fn read_text<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let bytes = get_range(scope, arguments)?;
    v8::String::new_external_onebyte_static(scope, bytes).map(Into::into)
}

pub fn read_bytes<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let bytes = get_range(scope, arguments)?;
    byte_array(scope, bytes.to_vec())
}

/// The arguments are an offset and a length.
fn get_range(scope: &v8::PinScope, arguments: &Arguments) -> Option<&'static [u8]> {
    let offset = arguments.get(0).uint32_value(scope)? as usize;
    ARCHIVE.get(offset..offset + arguments.get(1).uint32_value(scope)? as usize)
}
