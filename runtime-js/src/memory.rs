//! Stops growth that is too fast for the host's polling, and releases memory after a burst.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::time::{Duration, Instant};

use deno_core::JsRuntime;
use plugd_os::zygote::MemoryBaseline;

use crate::channel;

const MIB: usize = 1 << 20;
const MIN_HEAP_LIMIT: usize = 32 * MIB;
/// A larger limit does not make the collector wait longer.
const MAX_SIZING_LIMIT: usize = 512 * MIB;
/// Address space that is mapped but not in use must not count against a plugin.
const UNUSED_MAPPINGS: usize = 64 * MIB;

/// By then most plugins have loaded their modules.
const STARTUP_DURATION: Duration = Duration::from_millis(500);
const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// Allocating less than this in that time counts as idle.
const MAX_IDLE_BYTES: u64 = 256 << 10;
/// A collection copies the pages shared with the zygote, which a smaller burst would not repay.
const BURST_BYTES: u64 = 8 << 20;

thread_local! {
    static BASELINE: Cell<Option<MemoryBaseline>> = const { Cell::new(None) };
}

/// `memory_mib` is the limit `memoryMib`. Uncollected garbage counts against it, so it also sizes the generations.
pub fn create_heap_parameters(memory_mib: usize) -> v8::CreateParams {
    let heap_limit = memory_mib.saturating_mul(MIB).max(MIN_HEAP_LIMIT);
    let semispace_bytes = heap_limit.min(MAX_SIZING_LIMIT) / 16;
    v8::CreateParams::default()
        .set_max_old_generation_size_in_bytes(heap_limit)
        // The size at which V8 first collects the old generation.
        .set_initial_old_generation_size_in_bytes(2 * semispace_bytes)
        // Two semispaces, and one more for large objects.
        .set_max_young_generation_size_in_bytes(3 * semispace_bytes)
}

pub fn install_handlers(runtime: &mut JsRuntime) {
    runtime.v8_isolate().add_near_heap_limit_callback(on_near_heap_limit, std::ptr::null_mut());
    runtime.v8_isolate().set_oom_error_handler(on_failed_allocation);
    v8::V8::set_fatal_error_handler(on_fatal_error);
}

pub fn set_baseline(baseline: MemoryBaseline) {
    BASELINE.set(Some(baseline));
}

pub fn limit_address_space(memory_mib: usize) {
    if let Some(baseline) = BASELINE.get() {
        // This fails only under a stricter limit, which the daemon inherited.
        let _ = baseline.limit_growth((memory_mib * MIB + UNUSED_MAPPINGS) as u64);
    }
}

extern "C" fn on_near_heap_limit(_data: *mut c_void, _current_limit: usize, _initial_limit: usize) -> usize {
    channel::exit_out_of_memory()
}

extern "C" fn on_failed_allocation(_location: *const c_char, _details: &v8::OomDetails) {
    channel::exit_out_of_memory()
}

fn on_fatal_error(_file: &str, _line: i32, message: &str) {
    // V8 says this of an array or table that is larger than any heap.
    if message.contains("invalid size") {
        channel::exit_out_of_memory()
    }
    channel::exit_with_error(false, &format!("V8 failed: {message}"))
}

/// Collects once when a burst is over, and never wakes a helper that stays idle.
#[derive(Default)]
pub struct IdleCollector {
    has_started: bool,
    next_check_time: Option<Instant>,
    allocated_at_check: u64,
    allocated_at_collection: u64,
    buffers_at_collection: u64,
}

impl IdleCollector {
    /// Call it after every iteration of the event loop. Returns when it next needs to be called.
    pub fn after_iteration(&mut self, isolate: &mut v8::Isolate, now: Instant) -> Option<Instant> {
        let interval = if self.has_started { IDLE_CHECK_INTERVAL } else { STARTUP_DURATION };
        if now < *self.next_check_time.get_or_insert(now + interval) {
            return self.next_check_time;
        }
        let heap = isolate.get_heap_statistics();
        let allocated = heap.total_allocated_bytes();
        let is_busy =
            allocated.saturating_sub(std::mem::replace(&mut self.allocated_at_check, allocated)) > MAX_IDLE_BYTES;
        let buffers = (heap.external_memory() as u64).saturating_sub(self.buffers_at_collection);
        let is_burst_over = !is_busy && allocated.saturating_sub(self.allocated_at_collection) + buffers > BURST_BYTES;
        if is_burst_over {
            isolate.low_memory_notification();
            self.allocated_at_collection = allocated;
            self.buffers_at_collection = isolate.get_heap_statistics().external_memory() as u64;
        }
        if !is_busy && self.has_started {
            channel::free_buffers();
            plugd_os::memory::release_free_memory();
        }
        // The collector's code is needed as seldom as that of the start.
        if !std::mem::replace(&mut self.has_started, true) || is_burst_over {
            plugd_os::memory::release_startup_code();
        }
        self.next_check_time = is_busy.then(|| now + IDLE_CHECK_INTERVAL);
        self.next_check_time
    }
}
