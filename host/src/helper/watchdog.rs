//! Watches a helper's memory and time from outside, since a helper can be trusted with neither.

use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use plugd_os::process::Process;
use plugd_protocol::client::Empty;
use plugd_protocol::text::escape_line;
use plugd_protocol::{ErrorCode, Limits, RpcError};
use tokio::time::Instant;

use super::peer::{Peer, Progress};

const BUSY_TICK_MS: u64 = 250;
const IDLE_TICK_MS: u64 = 1_000;
/// Less CPU time than this in a tick is the response to a ping, or a timer.
const BUSY_CPU: Duration = Duration::from_millis(5);
const STACK_SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
const STACK_SIGNAL_COUNT: usize = 20;
const MAX_REPORTED_FRAMES: usize = 4;
const MAX_STACK_BYTES: usize = 1024;

/// Resolves when the helper exceeds a limit. Time is counted in ticks, so a suspended machine uses up none of it, and
/// the host's own stalls are subtracted.
pub async fn wait_for_limit_violation(process: &Process, peer: &Peer, limits: &Limits, epoch: Instant) -> RpcError {
    let (mut tick_ms, mut last_cpu) = (BUSY_TICK_MS, Duration::ZERO);
    let mut stall: Option<Stall> = None;
    loop {
        // Every watchdog counts from the same epoch, so that the daemon wakes once for all of them.
        let ticks = epoch.elapsed().as_millis() as u64 / tick_ms + 1;
        tokio::time::sleep_until(epoch + Duration::from_millis(ticks * tick_ms)).await;

        let cpu = process.get_cpu_time().unwrap_or(last_cpu);
        if cpu != last_cpu && process.get_memory_bytes().is_ok_and(|bytes| bytes > (limits.memory_mib as u64) << 20) {
            return out_of_memory(limits);
        }
        let is_busy = cpu.saturating_sub(last_cpu) > BUSY_CPU;
        last_cpu = cpu;

        let own_ms = tick_ms.saturating_sub(peer.stall_clock.take_elapsed().as_millis() as u64);

        // Any response shows that the event loop is running, even while the ping waits behind other calls.
        let Progress { response_count, has_pending_call } = peer.get_progress();
        stall = stall.filter(|stall| stall.response_count == response_count && !peer.pauses.is_paused());
        match &mut stall {
            Some(stall) if stall.ms + own_ms >= limits.unyielding_ms => {
                let error = RpcError::limit_exceeded(
                    "the plugin ran for too long without yielding",
                    "unyieldingMs",
                    limits.unyielding_ms,
                );
                return match request_stack(process, peer).await {
                    Some(stack) => RpcError::new(ErrorCode::LimitExceeded, format_args!("{error}, at {stack}")),
                    None => error,
                };
            }
            Some(stall) => stall.ms += own_ms,
            None if (is_busy || has_pending_call) && !peer.pauses.is_paused() => {
                peer.ping();
                stall = Some(Stall { response_count, ms: 0 });
            }
            None => {}
        }
        tick_ms = if is_busy { BUSY_TICK_MS } else { IDLE_TICK_MS };
    }
}

/// Returns the innermost locations of the JavaScript that is running. `runtime-js/src/interrupt.rs` responds.
async fn request_stack(process: &Process, peer: &Peer) -> Option<String> {
    let mut response = std::pin::pin!(peer.request("stack", &Empty {}, &[]));
    // The signal is repeated, since it can arrive before the request has been written.
    for _ in 0..STACK_SIGNAL_COUNT {
        if let Ok(outcome) = tokio::time::timeout(STACK_SIGNAL_INTERVAL, &mut response).await {
            let locations: Vec<String> = outcome.ok()?.check_value_count().ok()?.parse().ok()?;
            let stack = locations[..locations.len().min(MAX_REPORTED_FRAMES)].join(", called from ");
            let stack = escape_line(&stack[..stack.floor_char_boundary(MAX_STACK_BYTES)]).into_owned();
            return Some(stack).filter(|stack| !stack.is_empty());
        }
        // Other processes ignore this signal, in case the helper has exited and its pid has been reused.
        kill(Pid::from_raw(process.pid()), Signal::SIGURG).ok()?;
    }
    None
}

struct Stall {
    response_count: u64,
    ms: u64,
}

pub fn out_of_memory(limits: &Limits) -> RpcError {
    RpcError::limit_exceeded("the plugin ran out of memory", "memoryMib", limits.memory_mib)
}
