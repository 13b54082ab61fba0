//! V8's flags. The build script sets them too, since V8 refuses bytecode that was compiled under other flags.

const FLAGS: &[&str] = &[
    // A fork keeps only one thread, and the sandbox forbids starting another.
    "--single-threaded",
    // The event loop collects when it falls idle.
    "--no-memory-reducer",
    // The snapshot's bytecode is shared between helpers, so dropping it would free nothing.
    "--no-flush-bytecode",
    // V8's thresholds assume that another thread compiles. Here the plugin waits, so a function must be hotter.
    "--invocation-count-for-maglev=2000",
    "--invocation-count-for-turbofan=100000",
    // Little survives a call, and the young generation stays small. Most objects survive a load of packages, which
    // therefore takes it to its maximum in one step, and fills it before the next collection.
    "--semi-space-growth-factor=16",
    "--no-minor-gc-task",
];

pub fn apply() {
    deno_core::v8::V8::set_flags_from_string(&FLAGS.join(" "));
}
