//! The host's side of a helper process, which is untrusted.

mod inspector;
pub mod modules;
mod pauses;
mod peer;
mod stall_clock;
pub mod watchdog;
mod zygote;

pub use inspector::Inspector;
pub use peer::{Activity, HostResponse, Peer, Reply, SPAWNS_BETWEEN_CHECKS};
pub use zygote::{Helper, HelperSource, Zygote};
