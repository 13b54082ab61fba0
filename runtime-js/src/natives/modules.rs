//! V8's side of modules. `js/modules.ts` decides what to load, and identifies each module by an integer.
//!
//! deno_core's own loader is not used: it has no CommonJS, and it could be asked for its internal modules.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use deno_core::{ModuleLoadOptions, ModuleLoadReferrer, ModuleLoadResponse, ModuleResolveResponse, ModuleSpecifier};
use deno_error::JsErrorBox;
use plugd_protocol::modules::TranspileOptions;
use v8::script_compiler::{self, CachedData, CompileOptions, NoCacheReason, Source};

use super::{Arguments, Returned, Value, array, byte_array, get_property, set, string, with_bytes};

thread_local! {
    static SOURCE_MAPS: RefCell<BTreeMap<String, String>> = const { RefCell::new(BTreeMap::new()) };
}

struct Modules {
    by_id: Vec<v8::Global<v8::Module>>,
    ids: HashMap<v8::Global<v8::Module>, u32>,
    /// The module that a specifier in another one stands for.
    links: HashMap<(u32, String), u32>,
    import: v8::Global<v8::Function>,
    fill_meta: v8::Global<v8::Function>,
}

pub fn install<'s>(scope: &mut v8::PinScope<'s, '_>, hooks: v8::Local<'s, v8::Object>) {
    let [import, fill_meta] =
        ["import", "fillMeta"].map(|name| v8::Global::new(scope, get_property::<v8::Function>(scope, hooks, name)));
    scope.set_slot(Modules { by_id: Vec::new(), ids: HashMap::new(), links: HashMap::new(), import, fill_meta });
    scope.set_host_import_module_dynamically_callback(import_dynamically);
    scope.set_host_import_module_with_phase_dynamically_callback(import_with_phase);
    scope.set_host_initialize_import_meta_object_callback(initialize_meta);
}

fn get_modules(isolate: &mut v8::Isolate) -> &mut Modules {
    isolate.get_slot_mut().expect("the zygote has installed them")
}

fn get_module<'s>(scope: &mut v8::PinScope<'s, '_>, id: u32) -> Option<v8::Local<'s, v8::Module>> {
    let module = get_modules(scope).by_id.get(id as usize)?.clone();
    Some(v8::Local::new(scope, module))
}

fn get_module_id(scope: &mut v8::PinScope, module: v8::Local<v8::Module>) -> Option<u32> {
    let module = v8::Global::new(scope, module);
    get_modules(scope).ids.get(&module).copied()
}

/// Returns an ASCII source as a string outside V8's heap, where no collection copies it. Declines any other.
pub fn decode_ascii_source<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let source = with_bytes(arguments.get(0), |bytes| (!bytes.is_empty() && bytes.is_ascii()).then(|| bytes.into()))?;
    v8::String::new_external_onebyte(scope, source).map(Into::into)
}

pub fn transpile<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let [path, source, options] = [0, 1, 2].map(|index| arguments.get(index).to_rust_string_lossy(scope));
    let options: TranspileOptions = plugd_protocol::json::parse(&options).ok()?;
    let options = plugd_transpile::Options {
        classic_jsx: options.classic_jsx,
        jsx_factory: options.jsx_factory,
        jsx_fragment_factory: options.jsx_fragment_factory,
        jsx_import_source: options.jsx_import_source,
        experimental_decorators: options.experimental_decorators,
        emit_decorator_metadata: options.emit_decorator_metadata,
        omit_uninitialized_fields: options.omit_uninitialized_fields,
    };
    match plugd_transpile::transpile(&path, &source, &options) {
        Ok(output) => array(scope, &[string(scope, &output.code)?, string(scope, &output.source_map)?]),
        Err(error) => {
            let exception = v8::Exception::syntax_error(scope, v8::String::new(scope, &error.message)?);
            throw_at(scope, exception, &format!("{path}:{}:{}", error.line, error.column))
        }
    }
}

pub fn set_source_map<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let [path, map] = [0, 1].map(|index| arguments.get(index).to_rust_string_lossy(scope));
    SOURCE_MAPS.with_borrow_mut(|maps| maps.insert(path, map));
    None
}

/// The arguments are a path, its code and perhaps its bytecode. Also returns whether V8 took that bytecode.
fn compile<'s, T>(
    scope: &mut v8::PinScope<'s, '_>,
    arguments: &Arguments<'s>,
    is_module: bool,
    action: impl FnOnce(&mut v8::PinScope<'s, '_>, &mut Source, CompileOptions) -> Option<T>,
) -> Option<(T, Value<'s>)> {
    let origin = v8::ScriptOrigin::new(scope, arguments.get(0), 0, 0, false, 0, None, false, false, is_module, None);
    let code = arguments.get(1).try_cast().ok()?;
    with_bytes(arguments.get(2), |bytecode| {
        let (mut source, options) = if bytecode.is_empty() {
            (Source::new(code, Some(&origin)), CompileOptions::NoCompileOptions)
        } else {
            let source = Source::new_with_cached_data(code, Some(&origin), CachedData::new(bytecode));
            (source, CompileOptions::ConsumeCodeCache)
        };
        let compiled = with_error_location(scope, |scope| action(scope, &mut source, options))?;
        let was_cached = source.get_cached_data().is_some_and(|bytecode| !bytecode.rejected());
        Some((compiled, v8::Boolean::new(scope, was_cached).into()))
    })
}

pub fn compile_function<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let names = arguments.get(3).try_cast::<v8::Array>().ok()?;
    let names = (0..names.length()).map(|index| names.get_index(scope, index)?.to_string(scope));
    let names = names.collect::<Option<Vec<_>>>()?;
    let (body, was_cached) = compile(scope, arguments, false, |scope, source, options| {
        script_compiler::compile_function(scope, source, &names, &[], options, NoCacheReason::NoReason)
    })?;
    array(scope, &[body.into(), was_cached])
}

pub fn compile_module<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let (module, was_cached) = compile(scope, arguments, true, |scope, source, options| {
        script_compiler::compile_module2(scope, source, options, NoCacheReason::NoReason)
    })?;
    let global = v8::Global::new(scope, module);
    let modules = get_modules(scope);
    let id = modules.by_id.len() as u32;
    modules.by_id.push(global.clone());
    modules.ids.insert(global, id);

    let requests = module.get_module_requests();
    let specifiers = (0..requests.length())
        .map(|index| Some(requests.get(scope, index)?.cast::<v8::ModuleRequest>().get_specifier().into()));
    let specifiers = array(scope, &specifiers.collect::<Option<Vec<_>>>()?)?;
    array(scope, &[v8::Integer::new_from_unsigned(scope, id).into(), was_cached, specifiers])
}

pub fn create_bytecode<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let bytecode = match arguments.get(0).try_cast::<v8::Function>() {
        Ok(body) => body.create_code_cache(),
        Err(_) => {
            let id = arguments.get(0).uint32_value(scope)?;
            get_module(scope, id)?.get_unbound_module_script(scope).create_code_cache()
        }
    };
    byte_array(scope, bytecode.map_or_else(Vec::new, |bytecode| bytecode.to_vec()))
}

pub fn link<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let (referrer, target) = (arguments.get(0).uint32_value(scope)?, arguments.get(2).uint32_value(scope)?);
    let specifier = arguments.get(1).to_rust_string_lossy(scope);
    get_modules(scope).links.insert((referrer, specifier), target);
    None
}

pub fn evaluate<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let id = arguments.get(0).uint32_value(scope)?;
    let module = get_module(scope, id)?;
    if module.get_status() == v8::ModuleStatus::Uninstantiated {
        with_error_location(scope, |scope| module.instantiate_module(scope, resolve))?;
    }
    // Only a `require` in a cycle meets a module that is still running, and V8 aborts if asked to run it again.
    let running = module.get_status() == v8::ModuleStatus::Evaluating;
    let evaluation = if running { v8::undefined(scope).into() } else { module.evaluate(scope)? };
    if module.get_status() == v8::ModuleStatus::Errored {
        if let Ok(promise) = evaluation.try_cast::<v8::Promise>() {
            // Catching also takes back the report of an unhandled rejection.
            let ignore = v8::Function::new(scope, |_: &mut v8::PinScope, _: Arguments, _: v8::ReturnValue| {})?;
            promise.catch(scope, ignore);
        }
        scope.throw_exception(module.get_exception());
        return None;
    }
    let pending =
        evaluation.try_cast::<v8::Promise>().is_ok_and(|promise| promise.state() != v8::PromiseState::Fulfilled);
    array(scope, &[module.get_module_namespace(), if pending { evaluation } else { v8::undefined(scope).into() }])
}

/// The stack of an error in compiling or linking names no location in the file, so this adds one.
fn with_error_location<'s, T>(
    scope: &mut v8::PinScope<'s, '_>,
    action: impl FnOnce(&mut v8::PinScope<'s, '_>) -> Option<T>,
) -> Option<T> {
    let (exception, location) = {
        v8::tc_scope!(let scope, scope);
        if let Some(done) = action(scope) {
            return Some(done);
        }
        let message = scope.message()?;
        let path = message.get_script_resource_name(scope)?.to_rust_string_lossy(scope);
        let (line, column) = (message.get_line_number(scope)? as u32, message.get_start_column() as u32 + 1);
        let (line, column) = get_original_position(&path, line, column).unwrap_or((line, column));
        (scope.exception()?, format!("{path}:{line}:{column}"))
    };
    throw_at(scope, exception, &location).and(None)
}

pub fn get_original_position(path: &str, line: u32, column: u32) -> Option<(u32, u32)> {
    let parse = |map: &String| deno_core::sourcemap::SourceMap::from_slice(map.as_bytes()).ok();
    let map = SOURCE_MAPS.with_borrow(|maps| maps.get(path).and_then(parse))?;
    let token = map.lookup_token(line.checked_sub(1)?, column - 1)?;
    Some((token.get_src_line() + 1, token.get_src_col() + 1))
}

fn throw_at<'s>(scope: &mut v8::PinScope<'s, '_>, exception: Value<'s>, location: &str) -> Returned<'s> {
    let stack = format!("{}\n    at {location}", exception.to_rust_string_lossy(scope));
    set(scope, exception.try_cast().ok()?, "stack", string(scope, &stack)?);
    scope.throw_exception(exception);
    None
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
    let link = (get_module_id(scope, referrer)?, specifier.to_rust_string_lossy(scope));
    let Some(target) = get_modules(scope).links.get(&link).copied() else {
        return super::throw(scope, &format!("{:?} is part of a cycle that passes through require", link.1)).and(None);
    };
    get_module(scope, target)
}

fn import_dynamically<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    _options: v8::Local<'s, v8::Data>,
    referrer: Value<'s>,
    specifier: v8::Local<'s, v8::String>,
    _attributes: v8::Local<'s, v8::FixedArray>,
) -> Option<v8::Local<'s, v8::Promise>> {
    let import = get_modules(scope).import.clone();
    v8::Local::new(scope, import).call(scope, referrer, &[specifier.into(), referrer])?.try_cast().ok()
}

fn import_with_phase<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    options: v8::Local<'s, v8::Data>,
    referrer: Value<'s>,
    specifier: v8::Local<'s, v8::String>,
    _phase: v8::ModuleImportPhase,
    attributes: v8::Local<'s, v8::FixedArray>,
) -> Option<v8::Local<'s, v8::Promise>> {
    import_dynamically(scope, options, referrer, specifier, attributes)
}

#[allow(unsafe_code)]
extern "C" fn initialize_meta(
    context: v8::Local<v8::Context>,
    module: v8::Local<v8::Module>,
    meta: v8::Local<v8::Object>,
) {
    // SAFETY: V8 calls this with its current context.
    v8::callback_scope!(unsafe scope, context);
    let Some(id) = get_module_id(scope, module) else { return };
    let fill_meta = get_modules(scope).fill_meta.clone();
    let id = v8::Integer::new_from_unsigned(scope, id);
    v8::Local::new(scope, fill_meta).call(scope, meta.into(), &[meta.into(), id.into()]);
}

/// Provides deno_core with the source maps with which it writes stack traces, and no modules.
pub struct SourceMaps;

impl deno_core::ModuleLoader for SourceMaps {
    fn resolve(&self, specifier: &str, _: &str, _: deno_core::ResolutionKind) -> ModuleResolveResponse {
        Err(JsErrorBox::type_error(format!("cannot import {specifier}")))
    }

    fn load(&self, url: &ModuleSpecifier, _: Option<&ModuleLoadReferrer>, _: ModuleLoadOptions) -> ModuleLoadResponse {
        ModuleLoadResponse::Sync(Err(JsErrorBox::type_error(format!("cannot import {url}"))))
    }

    fn get_source_map(&self, path: &str) -> Option<Cow<'_, [u8]>> {
        SOURCE_MAPS.with_borrow(|maps| Some(maps.get(path)?.clone().into_bytes().into()))
    }
}
