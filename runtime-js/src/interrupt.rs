//! Reports where JavaScript is running to a host that is about to kill this helper for not yielding.
//!
//! The event loop cannot handle the host's `stack` request then, so the host also sends `SIGURG`.

use std::cell::OnceCell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use crate::{channel, natives};

/// Includes the runtime's own frames, which are not reported.
const MAX_FRAME_COUNT: usize = 32;

static ISOLATE: OnceLock<v8::IsolateHandle> = OnceLock::new();

thread_local! {
    static CONTEXT: OnceCell<v8::Global<v8::Context>> = const { OnceCell::new() };
}

#[allow(unsafe_code)]
pub fn install_handler(scope: &mut v8::PinScope) {
    ISOLATE.get_or_init(|| scope.thread_safe_handle());
    let context = scope.get_current_context();
    let context = v8::Global::new(scope, context);
    CONTEXT.with(|cell| drop(cell.set(context)));
    let action = SigAction::new(SigHandler::Handler(on_signal), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handler locks and allocates, so it can deadlock or crash a helper that it interrupts in the same
    // code. The host sends the signal only to a helper that it kills next, whether or not a response comes.
    unsafe { sigaction(Signal::SIGURG, &action) }.expect("SIGURG can be handled");
}

/// Whether the script is part of plugd or deno_core, and not of the plugin.
pub fn is_runtime_script(script_name: &str) -> bool {
    script_name.starts_with("plugd:") || script_name.starts_with("ext:")
}

extern "C" fn on_signal(_signal: c_int) {
    if let Some(isolate) = ISOLATE.get() {
        isolate.request_interrupt(on_interrupt, std::ptr::null_mut());
    }
}

#[allow(unsafe_code)]
extern "C" fn on_interrupt(isolate: v8::UnsafeRawIsolatePtr, _data: *mut c_void) {
    // SAFETY: V8 calls this on the isolate's thread, with the isolate that is running.
    let isolate = &mut unsafe { v8::Isolate::from_raw_isolate_ptr(isolate) };
    let Some(context) = CONTEXT.with(|cell| cell.get().cloned()) else { return };
    v8::scope_with_context!(let scope, isolate, &context);
    let Some(trace) = v8::StackTrace::current_stack_trace(scope, MAX_FRAME_COUNT) else { return };
    let mut locations = Vec::new();
    for index in 0..trace.get_frame_count() {
        let Some(frame) = trace.get_frame(scope, index) else { continue };
        let Some(path) = frame.get_script_name(scope) else { continue };
        let path = path.to_rust_string_lossy(scope);
        let position = (frame.get_line_number() as u32, frame.get_column().max(1) as u32);
        let (line, column) = natives::get_original_position(&path, position.0, position.1).unwrap_or(position);
        if !is_runtime_script(&path) {
            locations.push(format!("{path}:{line}:{column}"));
        }
    }
    channel::respond_if_requested("stack", &locations);
}
