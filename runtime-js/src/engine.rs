//! The one V8 isolate, made in the zygote and inherited by every helper.

use std::rc::Rc;

use deno_core::{Extension, JsRuntime, OpDecl, RuntimeOptions};

use crate::natives::get_property;
use crate::{flags, interrupt, memory, natives, schedule, web};

static SNAPSHOT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/snapshot.bin"));

pub struct Engine {
    pub runtime: JsRuntime,
    pub platform: v8::SharedRef<v8::Platform>,
    /// The functions of `js/main.ts` that Rust calls.
    pub hooks: v8::Global<v8::Object>,
}

impl Engine {
    pub fn new(memory_mib: usize) -> Self {
        flags::apply();
        let platform = v8::new_single_threaded_default_platform(false).make_shared();
        let mut extensions = web::extensions();
        extensions.push(Extension { name: "plugd", middleware_fn: Some(Box::new(adapt_op)), ..Default::default() });
        let mut runtime = JsRuntime::new(RuntimeOptions {
            extensions,
            startup_snapshot: Some(SNAPSHOT),
            skip_op_registration: true,
            v8_platform: Some(platform.clone()),
            create_params: Some(memory::create_heap_parameters(memory_mib).allow_atomics_wait(false)),
            // `structuredClone` moves transferred buffers through it.
            shared_array_buffer_store: Some(Default::default()),
            module_loader: Some(Rc::new(natives::SourceMaps)),
            ..Default::default()
        });
        memory::install_handlers(&mut runtime);
        // deno_core turns this on, which makes every `Error` record its stack a second time.
        runtime.v8_isolate().set_capture_stack_trace_for_uncaught_exceptions(false, 0);
        // ICU reads the locale from the environment on first use, and a helper has none.
        v8::icu::get_language_tag();

        let hooks = {
            deno_core::scope!(scope, runtime);
            let global = scope.get_current_context().global(scope);
            let hooks = get_property::<v8::Object>(scope, global, "__plugd");
            natives::install(scope, hooks);
            interrupt::install_handler(scope);
            let prepare = get_property::<v8::Function>(scope, hooks, "prepare");
            prepare.call(scope, hooks.into(), &[]).expect("the snapshot's own code does not throw");
            v8::Global::new(scope, hooks)
        };
        Self { runtime, platform, hooks }
    }
}

/// deno_core's event loop never runs, so timers come to ours, and ops that would wait on that loop throw.
fn adapt_op(op: OpDecl) -> OpDecl {
    match op.name {
        "op_timer_schedule" => op.with_implementation_from(&schedule::op_schedule_timers()),
        name if name.starts_with("op_message_port") => op.disable(),
        _ => op,
    }
}
