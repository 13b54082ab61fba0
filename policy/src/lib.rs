//! The file access rules. The host applies them to `api.fs`, and the system call broker to confined programs.
//!
//! [`files`] decides without I/O. The other modules read the file system to produce its inputs, and never modify it.

pub mod credentials;
pub mod files;
pub mod git;
pub mod paths;
pub mod protected;
pub mod symlinks;
