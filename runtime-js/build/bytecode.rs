//! Adds V8's bytecode to the archive of built-in modules, so that no helper has to parse them.

use std::collections::BTreeMap;

use deno_core::v8::script_compiler::{self, CompileOptions, NoCacheReason, Source};
use deno_core::{JsRuntime, RuntimeOptions, serde_json, v8};

const HEADER_BYTES: usize = 8;

/// Returns `archive`, as `bundle.mjs` writes it, with each module's bytecode appended and listed in the index.
///
/// Bytecode refers to objects of the snapshot, so it is compiled in an isolate that starts from `snapshot`.
pub fn add_bytecode(archive: &str, snapshot: &'static [u8], parameter_names: &[String]) -> Vec<u8> {
    let (header, rest) = archive.split_at(HEADER_BYTES);
    let (index, sources) = rest.split_at(header.parse().expect("the header is the length of the index"));
    let mut index: BTreeMap<String, Vec<usize>> = serde_json::from_str(index).expect("the index is JSON");

    let extensions = crate::web::extensions();
    let mut runtime =
        JsRuntime::new(RuntimeOptions { extensions, startup_snapshot: Some(snapshot), ..Default::default() });
    deno_core::scope!(scope, runtime);
    let mut content = sources.as_bytes().to_vec();
    for (id, ranges) in &mut index {
        let bytecode = compile(scope, &sources[ranges[0]..][..ranges[1]], parameter_names);
        let bytecode = bytecode.unwrap_or_else(|| panic!("V8 cannot compile the built-in module {id}"));
        ranges.extend([content.len(), bytecode.len()]);
        content.extend(bytecode);
    }
    let index = serde_json::to_string(&index).expect("a map with string keys serializes");
    [format!("{:0HEADER_BYTES$}{index}", index.len()).into_bytes(), content].concat()
}

fn compile(scope: &mut v8::PinScope, code: &str, parameter_names: &[String]) -> Option<Vec<u8>> {
    let parameters = parameter_names.iter().map(|name| v8::String::new(scope, name)).collect::<Option<Vec<_>>>()?;
    let mut source = Source::new(v8::String::new(scope, code)?, None);
    let (options, reason) = (CompileOptions::EagerCompile, NoCacheReason::NoReason);
    let function = script_compiler::compile_function(scope, &mut source, &parameters, &[], options, reason)?;
    Some(function.create_code_cache()?.to_vec())
}
