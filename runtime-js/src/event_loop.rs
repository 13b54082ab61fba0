//! One `poll` over the channel and the programs' pipes. A call costs that, one read and one write.

use std::time::Instant;

use crate::engine::Engine;
use crate::memory::IdleCollector;
use crate::natives::get_property;
use crate::schedule::{HAS_IMMEDIATES, NEXT_TIMER};
use crate::{channel, descriptors, inspector, natives};

pub fn run(engine: &mut Engine) -> ! {
    deno_core::scope!(scope, engine.runtime);
    let hooks = v8::Local::new(scope, &engine.hooks);
    let [receive, ready, run_timers, run_immediates, settle] =
        ["receive", "ready", "runTimers", "runImmediates", "settle"]
            .map(|name| get_property::<v8::Function>(scope, hooks, name));
    let mut collector = IdleCollector::default();
    let mut ready_descriptors = Vec::new();
    loop {
        v8::scope!(let scope, scope);
        // A blocking request for a module may have left messages behind, so this comes before every wait.
        while let Some(messages) = natives::parse_next_messages(scope) {
            call_hook(scope, receive, &[messages]);
        }
        // While the host is not reading, only its own messages are handled. Those include a cancellation.
        let congested = !channel::flush();
        if v8::Platform::pump_message_loop(&engine.platform, scope, false) || inspector::dispatch_pending() {
            call_hook(scope, settle, &[]);
            continue;
        }
        let now = Instant::now();
        let next_timer = NEXT_TIMER.get().filter(|_| !congested);
        let deadline = next_timer.into_iter().chain(collector.after_iteration(scope, now)).min();
        let has_immediates = !congested && HAS_IMMEDIATES.take();
        let deadline = if has_immediates { Some(now) } else { deadline };
        let timeout = deadline.map(|deadline| deadline.saturating_duration_since(now));
        if descriptors::wait(congested, timeout, &mut ready_descriptors) {
            channel::read();
        }
        for descriptor in ready_descriptors.drain(..) {
            let descriptor = v8::Integer::new(scope, descriptor);
            call_hook(scope, ready, &[descriptor.into()]);
        }
        if has_immediates {
            call_hook(scope, run_immediates, &[]);
        }
        if next_timer.is_some_and(|due| due <= Instant::now()) {
            NEXT_TIMER.set(None);
            call_hook(scope, run_timers, &[]);
        }
    }
}

/// The hooks report what a plugin throws. An exception from that reporting must not end the loop.
fn call_hook(scope: &mut v8::PinScope, hook: v8::Local<v8::Function>, arguments: &[v8::Local<v8::Value>]) {
    v8::tc_scope!(let scope, scope);
    let receiver = v8::undefined(scope);
    hook.call(scope, receiver.into(), arguments);
}
