//! The sandboxed process that runs one plugin's JavaScript.
//!
//! Rust moves bytes and waits for descriptors. The `api` object, the module loader and the handlers of the
//! host's requests are TypeScript in `js/`, which the build script runs into a snapshot.

mod busy_poll;
mod channel;
mod descriptors;
mod engine;
mod event_loop;
mod flags;
mod inspector;
mod interrupt;
mod memory;
mod natives;
mod schedule;
mod web;

use std::io;

use plugd_os::zygote::{self, HelperKind, MemoryBaseline};
use plugd_protocol::Limits;
use plugd_protocol::helper::{Handshake, Layer, Sandbox};

use crate::engine::Engine;

/// Runs this process as the zygote. Call it first thing in `main`, before any thread exists.
pub fn run_zygote() -> ! {
    let Err(error) = serve() else { zygote::exit_now(0) };
    eprintln!("plugd: a helper cannot start: {error}");
    zygote::exit_now(1)
}

#[allow(unsafe_code)]
fn serve() -> io::Result<()> {
    let memory_mib = std::env::args().nth(2).and_then(|argument| argument.parse().ok());
    // Never dropped: tearing V8 down would only delay the exit.
    let engine = Box::leak(Box::new(Engine::new(memory_mib.unwrap_or(Limits::default().memory_mib))));
    memory::set_baseline(MemoryBaseline::measure()?);
    std::panic::set_hook(Box::new(|panic| channel::exit_with_error(false, &panic.to_string())));

    // SAFETY: V8 runs without threads, and nothing so far owns a descriptor.
    let Some(confined) = (unsafe { zygote::fork_helpers() })? else { return Ok(()) };

    let handshake = Handshake {
        pid: std::process::id() as i32,
        version: plugd_protocol::VERSION.to_owned(),
        engine: v8::V8::get_version().to_owned(),
        sandbox: Sandbox { seccomp: describe_layer(confined.seccomp), landlock: describe_layer(confined.landlock) },
    };
    channel::open(confined.channel, &handshake, confined.pidfd);
    if confined.kind == HelperKind::Inspected {
        inspector::start(engine)?;
    }
    event_loop::run(engine)
}

fn describe_layer(outcome: Result<String, String>) -> Layer {
    Layer { enforced: outcome.is_ok(), detail: outcome.unwrap_or_else(|reason| reason) }
}
