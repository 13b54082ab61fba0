//! The `net/*` messages on a helper's channel.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::wire_types;

wire_types! {
    /// Names a fetch or a socket. The helper chooses the id, so that it can abort before the response.
    pub struct NetworkIdParams {
        pub id: u64,
    }

    pub struct FetchParams {
        pub id: u64,
        pub url: String,
        pub method: String,
        pub headers: Vec<(String, String)>,
        #[serde(default)]
        pub redirect: Redirect,
        /// The body follows in `net/write` calls, and not as the attachment.
        #[serde(default)]
        pub is_streamed: bool,
    }

    /// In `statusText` and the header values, each character stands for one byte.
    pub struct FetchResult {
        pub status: u16,
        pub status_text: String,
        pub headers: Vec<(String, String)>,
        pub url: String,
        pub redirected: bool,
        /// The start of the body is attached. This says whether that is all of it.
        pub done: bool,
    }

    /// The result of `net/read`. The chunk is attached.
    pub struct ReadBodyResult {
        pub done: bool,
    }

    pub struct ConnectParams {
        pub id: u64,
        pub host: String,
        pub port: u16,
        /// The name that `net/lookup` resolved to `host`. It is used if `host` has no grant of its own.
        pub resolved_name?: String,
        /// Selects a proxy as for a URL with this scheme. Without it, the connection is direct.
        pub proxy_scheme?: ProxyScheme,
    }

    /// The result of `net/connect`, which comes with one descriptor for each direction.
    pub struct SocketAddresses {
        pub local_address: IpAddr,
        pub local_port: u16,
        pub remote_address: IpAddr,
        pub remote_port: u16,
    }

    pub struct LookupParams {
        pub hostname: String,
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Redirect {
    #[default]
    Follow,
    Manual,
    Error,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ProxyScheme {
    Http,
    Https,
}
