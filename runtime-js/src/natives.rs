//! The functions that `js/native.ts` declares. No plugin can reach them, and none needs a grant: they touch
//! only this process and what the host has handed it.

mod builtins;
mod data;
mod messages;
mod modules;
mod pipes;
mod primitives;
mod process;
mod scripts;
mod text;

pub use messages::parse_next_messages;
pub use modules::{SourceMaps, get_original_position};

type Value<'s> = v8::Local<'s, v8::Value>;
type Arguments<'s> = v8::FunctionCallbackArguments<'s>;
/// `None` is `undefined`, or stands for an exception that has been thrown.
type Returned<'s> = Option<Value<'s>>;

pub fn install<'s>(scope: &mut v8::PinScope<'s, '_>, hooks: v8::Local<'s, v8::Object>) {
    let native = get_property::<v8::Object>(scope, hooks, "native");
    macro_rules! export {
        ($($name:literal => $function:path,)*) => {$({
            fn callback<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: Arguments<'s>, mut out: v8::ReturnValue<'s>) {
                if let Some(value) = $function(scope, &arguments) {
                    out.set(value);
                }
            }
            let function = v8::Function::new(scope, callback).expect("nothing is being thrown");
            set(scope, native, $name, function.into());
        })*};
    }
    export! {
        "setLimits" => messages::set_limits,
        "call" => messages::call,
        "waitForResponse" => messages::wait_for_response,
        "respond" => messages::respond,
        "flush" => messages::flush,
        "outOfMemory" => messages::out_of_memory,
        "claimPipe" => pipes::claim,
        "readPipe" => pipes::read,
        "writePipe" => pipes::write,
        "watchPipe" => pipes::watch,
        "closePipe" => pipes::close,
        "decodeAsciiSource" => modules::decode_ascii_source,
        "transpile" => modules::transpile,
        "setSourceMap" => modules::set_source_map,
        "compileFunction" => modules::compile_function,
        "compileModule" => modules::compile_module,
        "createBytecode" => modules::create_bytecode,
        "linkModule" => modules::link,
        "evaluateModule" => modules::evaluate,
        "readBuiltinText" => builtins::read_text,
        "readBuiltinBytes" => builtins::read_bytes,
        "runScript" => scripts::run_script,
        "createContext" => scripts::create_context,
        "describeProcess" => process::describe,
        "getCpuTime" => process::get_cpu_time,
        "scheduleImmediates" => process::schedule_immediates,
        "waitBlocking" => process::wait_blocking,
        "takeMessages" => messages::take_messages,
        "decodeUtf8" => text::decode_utf8,
        "decodeLatin1" => text::decode_latin1,
        "encodeLatin1" => text::encode_latin1,
        "compareBytes" => text::compare_bytes,
        "createPinnedBuffer" => text::create_pinned_buffer,
        "isUtf8" => text::is_utf8,
        "findBytes" => text::find_bytes,
        "compileSchema" => data::compile_schema,
        "checkSchema" => data::check_schema,
        "randomBytes" => data::random_bytes,
        "loadPrimitives" => primitives::load,
    }
    modules::install(scope, hooks);
    builtins::locate_archive();
    messages::intern_limit_names(scope, hooks);
}

/// # Panics
/// If the snapshot's object has no such property.
pub fn get_property<'s, T>(scope: &v8::PinScope<'s, '_>, object: v8::Local<v8::Object>, name: &str) -> v8::Local<'s, T>
where
    v8::Local<'s, T>: TryFrom<v8::Local<'s, v8::Value>>,
{
    let value = v8::String::new(scope, name).and_then(|key| object.get(scope, key.into()));
    value.and_then(|value| value.try_into().ok()).unwrap_or_else(|| panic!("the snapshot lacks {name}"))
}

fn set(scope: &v8::PinScope, object: v8::Local<v8::Object>, name: &str, value: Value) -> Option<bool> {
    let key = v8::String::new_from_one_byte(scope, name.as_bytes(), v8::NewStringType::Internalized)?;
    object.create_data_property(scope, key.into(), value)
}

fn string<'s>(scope: &v8::PinScope<'s, '_>, text: &str) -> Returned<'s> {
    v8::String::new(scope, text).map(Into::into)
}

fn array<'s>(scope: &v8::PinScope<'s, '_>, elements: &[Value<'s>]) -> Returned<'s> {
    Some(v8::Array::new_with_elements(scope, elements).into())
}

fn byte_array<'s>(scope: &v8::PinScope<'s, '_>, bytes: Vec<u8>) -> Returned<'s> {
    let length = bytes.len();
    let store = v8::ArrayBuffer::new_backing_store_from_vec(bytes).make_shared();
    v8::Uint8Array::new(scope, v8::ArrayBuffer::with_backing_store(scope, &store), 0, length).map(Into::into)
}

/// Anything but a view of a buffer counts as empty.
fn with_bytes<T>(value: Value, action: impl FnOnce(&[u8]) -> T) -> T {
    match value.try_cast::<v8::ArrayBufferView>() {
        Ok(view) => action(view.get_contents(&mut [0; v8::TYPED_ARRAY_MAX_SIZE_IN_HEAP])),
        Err(_) => action(&[]),
    }
}

fn throw<'s>(scope: &v8::PinScope<'s, '_>, message: &str) -> Returned<'s> {
    scope.throw_exception(v8::Exception::type_error(scope, v8::String::new(scope, message)?));
    None
}
