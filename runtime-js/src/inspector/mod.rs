//! Connects V8's inspector to the host, in a helper that `plugd dev --inspect` has started.
//!
//! Commands are dispatched from the event loop, from the loop that runs while the plugin is paused, and from an
//! interrupt while plugin code keeps both from running.

mod client;
mod session;
mod socket;
mod stepping;

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::c_void;
use std::io;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use plugd_protocol::inspector::{InspectorCommand, InspectorEvent};
use session::Session;
use v8::inspector::{V8Inspector, V8InspectorClient};

use crate::engine::Engine;
use crate::natives::get_property;
use crate::{descriptors, interrupt};

const CONTEXT_GROUP_ID: i32 = 1;
/// How long a command waits for the event loop before JavaScript is interrupted for it.
const INTERRUPT_DELAY: Duration = Duration::from_millis(10);

static IS_INTERRUPT_REQUESTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static INSPECTOR: OnceCell<&'static Inspector> = const { OnceCell::new() };
}

struct Inspector {
    v8_inspector: V8Inspector,
    isolate: v8::IsolateHandle,
    raw_isolate: v8::UnsafeRawIsolatePtr,
    context: v8::Global<v8::Context>,
    /// A duplicate of the socket in the event loop's poll set. `None` once the host has closed its end.
    polled_descriptor: Cell<Option<i32>>,
    session: RefCell<Option<Rc<Session>>>,
    /// Set by the `Start` command.
    plugin_directory: OnceCell<String>,
    is_paused: Cell<bool>,
}

/// Receives the inspector socket, and dispatches its commands up to `Start`. Call it before the channel is read.
#[allow(unsafe_code)]
pub fn start(engine: &mut Engine) -> io::Result<()> {
    let polled_descriptor = descriptors::adopt(socket::receive_from_host()?);
    deno_core::scope!(scope, engine.runtime);
    let context = scope.get_current_context();
    let v8_inspector = V8Inspector::create(scope, V8InspectorClient::new(Box::new(client::Client)));
    v8_inspector.context_created(context, CONTEXT_GROUP_ID, b"plugd"[..].into(), br#"{"isDefault":true}"#[..].into());
    // V8 leaves this state whenever it runs JavaScript, so a CPU profile shows only the waits as idle.
    v8_inspector.idle_started();
    let inspector = &*Box::leak(Box::new(Inspector {
        v8_inspector,
        isolate: scope.thread_safe_handle(),
        // SAFETY: the isolate is never dropped.
        raw_isolate: unsafe { scope.as_raw_isolate_ptr() },
        context: v8::Global::new(scope, context),
        polled_descriptor: Cell::new(Some(polled_descriptor)),
        session: RefCell::default(),
        plugin_directory: OnceCell::new(),
        is_paused: Cell::new(false),
    }));
    INSPECTOR.with(|cell| cell.set(inspector).ok());

    let hooks = v8::Local::new(scope, &engine.hooks);
    get_property::<v8::Function>(scope, hooks, "enableInspector").call(scope, hooks.into(), &[]);
    while inspector.plugin_directory.get().is_none() && inspector.dispatch_next() {}
    let isolate = inspector.isolate.clone();
    std::thread::Builder::new().spawn(move || interrupt_for_unread_commands(&isolate)).map(drop)
}

/// Dispatches the commands that have arrived, and returns whether there were any.
pub fn dispatch_pending() -> bool {
    let Some(inspector) = get_inspector() else { return false };
    let mut has_dispatched = false;
    while let Some(descriptor) = inspector.polled_descriptor.get() {
        if !socket::has_input() {
            descriptors::watch(descriptor, false);
            break;
        }
        inspector.dispatch_next();
        has_dispatched = true;
    }
    has_dispatched
}

fn get_inspector() -> Option<&'static Inspector> {
    INSPECTOR.with(|cell| cell.get().copied())
}

impl Inspector {
    /// Blocks until a command arrives, and returns `false` if the host has closed the socket instead. It is reentered
    /// when the command runs JavaScript that pauses or is interrupted.
    fn dispatch_next(&self) -> bool {
        match socket::read_command() {
            Ok(InspectorCommand::Dispatch { session_id, text }) => {
                self.connect(session_id).dispatch(&text, self.is_paused.get(), &self.isolate)
            }
            Ok(InspectorCommand::Disconnect) => self.disconnect(),
            Ok(InspectorCommand::Start { plugin_directory }) => drop(self.plugin_directory.set(plugin_directory)),
            Err(_) => {
                self.disconnect();
                if let Some(descriptor) = self.polled_descriptor.take() {
                    descriptors::close(descriptor);
                }
                return false;
            }
        }
        true
    }

    fn connect(&self, session_id: u64) -> Rc<Session> {
        if let Some(session) = self.session.borrow().clone().filter(|session| session.id == session_id) {
            return session;
        }
        self.disconnect();
        let session = Rc::new(Session::connect(&self.v8_inspector, session_id));
        self.session.replace(Some(session.clone()));
        session
    }

    fn disconnect(&self) {
        if let Some(session) = self.session.take() {
            // Dropping the session would not resume the plugin while an outer `dispatch_next` has a reference to it.
            session.disable_debugger();
        }
    }

    fn dispatch_until_resumed(&self) {
        let session = self.session.borrow().clone();
        if session.is_some_and(|session| session.skip_runtime_pause()) {
            return;
        }
        self.is_paused.set(true);
        socket::write_event(&InspectorEvent::Paused);
        while self.is_paused.get() && self.dispatch_next() {}
        socket::write_event(&InspectorEvent::Resumed);
    }
}

/// Runs on its own thread, until the host closes the socket.
fn interrupt_for_unread_commands(isolate: &v8::IsolateHandle) {
    while socket::wait_for_input() {
        std::thread::sleep(INTERRUPT_DELAY);
        if socket::has_input() && !IS_INTERRUPT_REQUESTED.swap(true, Ordering::Relaxed) {
            isolate.request_interrupt(on_interrupt, std::ptr::null_mut());
        }
    }
}

#[allow(unsafe_code)]
extern "C" fn on_interrupt(isolate: v8::UnsafeRawIsolatePtr, _data: *mut c_void) {
    IS_INTERRUPT_REQUESTED.store(false, Ordering::Relaxed);
    let Some(inspector) = get_inspector() else { return };
    // SAFETY: V8 calls this on the isolate's thread, with the isolate that is running.
    let isolate = &mut unsafe { v8::Isolate::from_raw_isolate_ptr(isolate) };
    v8::scope_with_context!(let scope, isolate, &inspector.context);
    let top_frame = v8::StackTrace::current_stack_trace(scope, 1)
        .filter(|trace| trace.get_frame_count() > 0)
        .and_then(|trace| trace.get_frame(scope, 0));
    let Some(top_frame) = top_frame else { return };
    // The runtime's own code is not reentrant, and V8 would discard a `Debugger.pause` in it. Another interrupt follows.
    let script_name = top_frame.get_script_name(scope).map(|name| name.to_rust_string_lossy(scope));
    if !script_name.is_some_and(|name| interrupt::is_runtime_script(&name)) {
        dispatch_pending();
    }
}
