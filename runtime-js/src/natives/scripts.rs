//! Scripts and separate contexts, for `node:vm`.

use v8::{Intercepted, PropertyCallbackArguments, ReturnValue};

use super::{Arguments, Returned};

/// The arguments are code, a file name, a line offset, a column offset, and the global object of a context.
/// Without the last, the code is only compiled.
pub fn run_script<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let (line, column) = (arguments.get(2).int32_value(scope)?, arguments.get(3).int32_value(scope)?);
    let origin =
        v8::ScriptOrigin::new(scope, arguments.get(1), line, column, false, 0, None, false, false, false, None);
    let code = arguments.get(0).try_cast().ok()?;
    let Ok(global) = arguments.get(4).try_cast::<v8::Object>() else {
        return v8::Script::compile(scope, code, Some(&origin)).and(None);
    };
    let context = global.get_creation_context(scope)?;
    let scope = &mut v8::ContextScope::new(scope, context);
    v8::Script::compile(scope, code, Some(&origin))?.run(scope)
}

/// Returns the global object of a new context. The properties of an object argument shadow its own.
pub fn create_context<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let template = v8::ObjectTemplate::new(scope);
    let interceptors = v8::NamedPropertyHandlerConfiguration::new()
        .getter(get_property)
        .setter(set_property)
        .definer(define_property)
        .query(query_property)
        .deleter(delete_property)
        .enumerator(list_properties);
    if arguments.get(0).is_object() {
        template.set_named_property_handler(interceptors);
    }
    let main_context = scope.get_current_context();
    let context = v8::Context::new(scope, v8::ContextOptions { global_template: Some(template), ..Default::default() });
    context.set_security_token(main_context.get_security_token(scope));
    share_runtime_state(main_context, context);
    let global = context.global(scope);
    global.set_private(scope, get_context_object_key(scope), arguments.get(0));
    Some(global.into())
}

fn get_context_object_key<'s>(scope: &v8::PinScope<'s, '_>) -> v8::Local<'s, v8::Private> {
    v8::Private::for_api(scope, v8::String::new(scope, "plugd:contextObject"))
}

/// deno_core's isolate-wide callbacks, such as the one for a rejected promise, read these from the current context.
#[allow(unsafe_code)]
fn share_runtime_state(main_context: v8::Local<v8::Context>, context: v8::Local<v8::Context>) {
    for index in [deno_core::CONTEXT_STATE_SLOT_INDEX, deno_core::MODULE_MAP_SLOT_INDEX] {
        let pointer = main_context.get_aligned_pointer_from_embedder_data(index);
        // SAFETY: the main context owns what the pointer refers to, and is never dropped.
        unsafe { context.set_aligned_pointer_in_embedder_data(index, pointer) };
    }
}

/// `None` while V8 is still creating the context.
fn get_context_object<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    arguments: &PropertyCallbackArguments<'s>,
) -> Option<v8::Local<'s, v8::Object>> {
    let context = arguments.holder().get_creation_context(scope)?;
    context.global(scope).get_private(scope, get_context_object_key(scope))?.try_cast().ok()
}

/// Returns the context object if it has `key`, not counting the properties that every object inherits.
fn find_owner<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    arguments: &PropertyCallbackArguments<'s>,
    key: v8::Local<'s, v8::Name>,
) -> Option<v8::Local<'s, v8::Object>> {
    let object = get_context_object(scope, arguments)?;
    object.has_real_named_property(scope, key)?.then_some(object).or_else(|| {
        // A proxy has no real properties, and a prototype's are not its own.
        let is_inherited = object.has(scope, key.into())? && !v8::Object::new(scope).has(scope, key.into())?;
        is_inherited.then_some(object)
    })
}

fn get_property<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    key: v8::Local<'s, v8::Name>,
    arguments: PropertyCallbackArguments<'s>,
    mut result: ReturnValue<v8::Value>,
) -> Intercepted {
    let Some(object) = find_owner(scope, &arguments, key) else { return Intercepted::kNo };
    if let Some(value) = object.get(scope, key.into()) {
        // After `object.window = object`, a script expects `window === globalThis`.
        let context = (value == object).then(|| arguments.holder().get_creation_context(scope)).flatten();
        result.set(context.map_or(value, |context| context.global(scope).into()));
    }
    Intercepted::kYes
}

/// The global object gets the value too, so that declarations behave as in any script.
fn set_property<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    key: v8::Local<'s, v8::Name>,
    value: v8::Local<'s, v8::Value>,
    arguments: PropertyCallbackArguments<'s>,
    _: ReturnValue<v8::Boolean>,
) -> Intercepted {
    match get_context_object(scope, &arguments).map(|object| object.set(scope, key.into(), value)) {
        // A setter has thrown.
        Some(None) => Intercepted::kYes,
        _ => Intercepted::kNo,
    }
}

fn define_property<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    key: v8::Local<'s, v8::Name>,
    descriptor: &v8::PropertyDescriptor,
    arguments: PropertyCallbackArguments<'s>,
    _: ReturnValue<v8::Boolean>,
) -> Intercepted {
    match get_context_object(scope, &arguments).map(|object| object.define_property(scope, key, descriptor)) {
        // A proxy's trap has thrown.
        Some(None) => Intercepted::kYes,
        _ => Intercepted::kNo,
    }
}

fn query_property<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    key: v8::Local<'s, v8::Name>,
    arguments: PropertyCallbackArguments<'s>,
    mut result: ReturnValue<v8::Integer>,
) -> Intercepted {
    let Some(object) = find_owner(scope, &arguments, key) else { return Intercepted::kNo };
    result.set_uint32(object.get_property_attributes(scope, key.into()).unwrap_or_default().as_u32());
    Intercepted::kYes
}

fn delete_property<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    key: v8::Local<'s, v8::Name>,
    arguments: PropertyCallbackArguments<'s>,
    _: ReturnValue<v8::Boolean>,
) -> Intercepted {
    if let Some(object) = get_context_object(scope, &arguments) {
        object.delete(scope, key.into());
    }
    Intercepted::kNo
}

fn list_properties<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    arguments: PropertyCallbackArguments<'s>,
    mut result: ReturnValue<v8::Array>,
) {
    let object = get_context_object(scope, &arguments);
    if let Some(names) = object.and_then(|object| object.get_own_property_names(scope, Default::default())) {
        result.set(names);
    }
}
