//! The types of plugd's manifest, client protocol and helper channel. Nothing here does I/O.

pub mod agent;
pub mod client;
pub mod content;
pub mod error;
pub mod extensions;
pub mod files;
pub mod frame;
pub mod helper;
pub mod hooks;
pub mod inspector;
pub mod json;
pub mod limits;
pub mod manifest;
pub mod modules;
pub mod network;
pub mod permission;
pub mod programs;
pub mod provider;
mod registrations;
pub mod storage;
pub mod text;
mod tool_schema;
pub mod ui;

pub use error::{ErrorCode, InvalidField, RpcError};
pub use json::Json;
pub use limits::Limits;

/// The version of the daemon, which its helpers must share.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Derives the serde and schema traits, with camel-case names. A field written `name?: T` is an `Option<T>` that is
/// omitted when it is `None`.
macro_rules! wire_types {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident { $($fields:tt)* }
    )*) => {$(
        $crate::wire_types!(@fields [$(#[$meta])* pub struct $name] [] $($fields)*);
    )*};
    (@fields [$($head:tt)*] [$($done:tt)*]) => {
        #[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $($head)* { $($done)* }
    };
    (@fields $head:tt [$($done:tt)*] $(#[$meta:meta])* pub $field:ident?: $type:ty, $($rest:tt)*) => {
        $crate::wire_types!(@fields $head [
            $($done)* $(#[$meta])* #[serde(default, skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,
        ] $($rest)*);
    };
    (@fields $head:tt [$($done:tt)*] $(#[$meta:meta])* pub $field:ident: $type:ty, $($rest:tt)*) => {
        $crate::wire_types!(@fields $head [$($done)* $(#[$meta])* pub $field: $type,] $($rest)*);
    };
}
pub(crate) use wire_types;
