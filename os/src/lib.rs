//! The operating system layer: sandboxes, process supervision and descriptor passing.

#![allow(unsafe_code)]

pub mod channel;
pub mod confine;
pub mod daemon;
mod descriptors;
pub mod disk;
pub mod executable;
pub mod memory;
pub mod open_files;
pub mod process;
pub mod socket;
pub mod stdio;
pub mod supervisor;
pub mod symlinks;
pub mod tree;
pub mod zygote;

// Both platforms have the same modules, which contain all platform-specific code.
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
mod system;

use std::os::fd::OwnedFd;

pub use system::listeners;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Registers `descriptor` with the current tokio runtime for readiness events.
pub fn watch(descriptor: OwnedFd, interest: Interest) -> std::io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: the `AsyncFd` owns the descriptor, so it stays open and the same for as long as it is registered.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor, interest) }?)
}
