//! Cryptography, compression, TLS, HTTP/2 and WebSocket framing for plugins: the code behind `crypto.subtle`,
//! `WebSocket`, `node:crypto`, `node:zlib`, `node:tls` and `node:http2`.
//!
//! It runs in the helper, so everything here transforms bytes in memory. Nothing opens a file, makes a socket or
//! starts a thread. It is a crate of its own so that its generic code is not recompiled with the runtime.

pub mod certificate;
pub mod cipher;
pub mod compression;
pub mod hash;
pub mod http2;
pub mod key;
pub mod tls;
pub mod websocket;

use std::fmt::Display;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub struct Error {
    /// The `code` that Node gives the same failure.
    pub code: &'static str,
    pub message: String,
}

impl Error {
    pub fn new(code: &'static str, message: impl Display) -> Self {
        Self { code, message: message.to_string() }
    }

    fn operation_failed(cause: impl Display) -> Self {
        Self::new("ERR_CRYPTO_OPERATION_FAILED", cause)
    }
}

/// Compares in time that depends only on the lengths.
pub fn is_equal_in_constant_time(left: &[u8], right: &[u8]) -> bool {
    subtle::ConstantTimeEq::ct_eq(left, right).into()
}

/// Reads from the kernel each time. A generator with state would be the same in every fork of the zygote.
pub fn generate_random_bytes(length: usize) -> Result<Vec<u8>> {
    let mut bytes = allocate_zeroed(length)?;
    getrandom::fill(&mut bytes).map_err(Error::operation_failed)?;
    Ok(bytes)
}

/// For a `length` that the plugin chose, where a failed allocation must throw and not abort the helper.
fn allocate_zeroed(length: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let failed = |_| Error::new("ERR_MEMORY_ALLOCATION_FAILED", format_args!("cannot allocate {length} bytes"));
    bytes.try_reserve_exact(length).map_err(failed)?;
    bytes.resize(length, 0);
    Ok(bytes)
}
