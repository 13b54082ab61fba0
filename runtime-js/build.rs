//! Builds the archive of built-in modules, and the snapshot: a heap in which the web's globals, `js/main.ts` and the
//! SDK have already run.

#[path = "build/bytecode.rs"]
mod bytecode;
#[path = "src/flags.rs"]
mod flags;
#[path = "src/web.rs"]
mod web;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use deno_core::v8::{self, script_compiler};
use deno_core::{JsRuntimeForSnapshot, RuntimeOptions};

/// Each module by its path, and by its own identity.
#[derive(Default)]
struct Modules {
    by_path: BTreeMap<PathBuf, v8::Global<v8::Module>>,
    paths: HashMap<v8::Global<v8::Module>, PathBuf>,
}

fn main() {
    let output_directory = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    println!("cargo::rerun-if-changed=js");
    let archive = match bundle_builtins(&output_directory) {
        Ok(archive) => archive,
        Err(error) => return println!("cargo::error={error}"),
    };
    let (snapshot, parameter_names) = create_snapshot();
    let snapshot: &[u8] = Box::leak(snapshot);
    let archive = bytecode::add_bytecode(&archive, snapshot, &parameter_names);
    std::fs::write(output_directory.join("builtins.bin"), archive).expect("OUT_DIR is writable");
    std::fs::write(output_directory.join("snapshot.bin"), snapshot).expect("OUT_DIR is writable");
}

fn bundle_builtins(output_directory: &Path) -> std::io::Result<String> {
    let install_directory = plugd_build_support::install_packages(Path::new("."))?;
    let archive_path = output_directory.join("builtin-sources.bin");
    let arguments = [install_directory, archive_path.clone()];
    for source_path in plugd_build_support::run_node(Path::new("bundle.mjs"), arguments)?.lines() {
        println!("cargo::rerun-if-changed=../{source_path}");
    }
    std::fs::read_to_string(archive_path)
}

/// Also returns the parameter names of a built-in module's function.
fn create_snapshot() -> (Box<[u8]>, Vec<String>) {
    let platform = v8::new_single_threaded_default_platform(false).make_shared();
    flags::apply();
    let options = RuntimeOptions { extensions: web::extensions(), v8_platform: Some(platform), ..Default::default() };
    let mut runtime = JsRuntimeForSnapshot::new(options);
    let parameter_names = {
        deno_core::scope!(scope, runtime);
        scope.set_slot(Modules::default());
        evaluate_module(scope, Path::new("js/main.ts"));
        register_namespaces(scope);
        let names = get_builtins_export(scope, "PARAMETER_NAMES").to_rust_string_lossy(scope);
        scope.remove_slot::<Modules>();
        names.split(',').map(str::to_owned).collect()
    };
    (runtime.snapshot(), parameter_names)
}

fn get_builtins_export<'s>(scope: &mut v8::PinScope<'s, '_>, name: &str) -> v8::Local<'s, v8::Value> {
    let builtins = load_module(scope, Path::new("js/builtins.ts")).get_module_namespace().cast::<v8::Object>();
    let key = v8::String::new(scope, name).expect("the name is short");
    builtins.get(scope, key.into()).expect("builtins.ts exports it")
}

/// Fills `snapshotModules` of `js/builtins.ts`, through which built-in modules import the snapshot's.
fn register_namespaces(scope: &mut v8::PinScope) {
    let registry = get_builtins_export(scope, "snapshotModules").cast::<v8::Object>();
    for (path, module) in get_modules(scope).by_path.clone() {
        let id = v8::String::new(scope, &get_project_path(&path)).expect("the path is short");
        registry.set(scope, id.into(), v8::Local::new(scope, module).get_module_namespace());
    }
}

/// It is relative, so that builds in several checkouts can share a build directory.
fn get_project_path(path: &Path) -> String {
    let root = std::env::current_dir().expect("a current directory").with_file_name("");
    path.strip_prefix(root).expect("sources are in the workspace").display().to_string()
}

fn evaluate_module(scope: &mut v8::PinScope, path: &Path) {
    v8::tc_scope!(let scope, scope);
    let module = load_module(scope, path);
    let failure = match module.instantiate_module(scope, resolve).and_then(|_| module.evaluate(scope)) {
        None => scope.exception(),
        Some(_) => (module.get_status() == v8::ModuleStatus::Errored).then(|| module.get_exception()),
    };
    if let Some(exception) = failure {
        panic!("{}", deno_core::error::JsError::from_v8_exception(scope, exception));
    }
}

fn load_module<'s>(scope: &mut v8::PinScope<'s, '_>, path: &Path) -> v8::Local<'s, v8::Module> {
    let path = deno_core::normalize_path(std::path::absolute(path).expect("a path").into()).into_owned();
    if let Some(module) = get_modules(scope).by_path.get(&path).cloned() {
        return v8::Local::new(scope, module);
    }
    let relative = get_project_path(&path);
    println!("cargo::rerun-if-changed=../{relative}");

    let source = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{relative}: {error}"));
    let code = plugd_transpile::transpile(&relative, &source, &Default::default())
        .unwrap_or_else(|error| panic!("{error}"))
        .code;
    let [name, code] = [format!("plugd:{relative}"), code].map(|text| v8::String::new(scope, &text).expect("it fits"));
    let origin = v8::ScriptOrigin::new(scope, name.into(), 0, 0, false, 0, None, false, false, true, None);
    // Compiling every function now saves each helper the time, and the copy-on-write pages.
    let (eager, reason) = (script_compiler::CompileOptions::EagerCompile, script_compiler::NoCacheReason::NoReason);
    let mut source = script_compiler::Source::new(code, Some(&origin));
    let module = script_compiler::compile_module2(scope, &mut source, eager, reason).expect("valid JavaScript");

    let global = v8::Global::new(scope, module);
    get_modules(scope).by_path.insert(path.clone(), global.clone());
    get_modules(scope).paths.insert(global, path);
    module
}

#[allow(unsafe_code)]
fn resolve<'s>(
    context: v8::Local<'s, v8::Context>,
    specifier: v8::Local<'s, v8::String>,
    _attributes: v8::Local<'s, v8::FixedArray>,
    referrer: v8::Local<'s, v8::Module>,
) -> Option<v8::Local<'s, v8::Module>> {
    // SAFETY: V8 calls this with its current context.
    v8::callback_scope!(unsafe scope, context);
    let (referrer, specifier) = (v8::Global::new(scope, referrer), specifier.to_rust_string_lossy(scope));
    let path = get_modules(scope).paths[&referrer].with_file_name(specifier);
    Some(load_module(scope, &path))
}

fn get_modules(isolate: &mut v8::Isolate) -> &mut Modules {
    isolate.get_slot_mut().expect("main sets the slot")
}
