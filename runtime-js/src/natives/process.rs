//! The state of this process that `node:process`, `node:timers` and `node:v8` expose.

use std::time::Duration;

use nix::time::ClockId;
use serde_json::json;

use super::{Arguments, Returned, string};
use crate::{channel, descriptors, schedule};

/// Returns JSON. The platform and the architecture have Node's names.
pub fn describe<'s>(scope: &mut v8::PinScope<'s, '_>, _: &Arguments<'s>) -> Returned<'s> {
    let description = json!({
        "pid": std::process::id(),
        "platform": if cfg!(target_os = "macos") { "darwin" } else { "linux" },
        "arch": if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" },
        "v8": v8::V8::get_version(),
        "plugd": plugd_protocol::VERSION,
    });
    string(scope, &description.to_string())
}

/// Returns microseconds.
pub fn get_cpu_time<'s>(scope: &mut v8::PinScope<'s, '_>, _: &Arguments<'s>) -> Returned<'s> {
    let time = Duration::from(ClockId::CLOCK_PROCESS_CPUTIME_ID.now().ok()?);
    Some(v8::Number::new(scope, time.as_micros() as f64).into())
}

pub fn schedule_immediates<'s>(_: &mut v8::PinScope<'s, '_>, _: &Arguments<'s>) -> Returned<'s> {
    schedule::HAS_IMMEDIATES.set(true);
    None
}

/// The arguments are a timeout in milliseconds, and arrays of the pipes to read and to write. Returns when the channel
/// has been read, one of these pipes is ready, or the timeout has passed.
pub fn wait_blocking<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let timeout = Duration::try_from_secs_f64(arguments.get(0).number_value(scope)?.max(0.0) / 1000.0).ok();
    let list_pipes = |index| {
        let pipes = arguments.get(index).try_cast::<v8::Array>().ok()?;
        (0..pipes.length()).map(|index| pipes.get_index(scope, index)?.int32_value(scope)).collect::<Option<Vec<_>>>()
    };
    let is_congested = !channel::flush();
    if descriptors::wait_for_pipes(&list_pipes(1)?, &list_pipes(2)?, is_congested, timeout) {
        channel::read();
    }
    None
}
