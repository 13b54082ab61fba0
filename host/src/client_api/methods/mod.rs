//! The methods that a client can call, in one module for each area. Plugins have a separate table, in `plugin_api`.

pub mod app;
pub mod extensions;
pub mod inspector;
pub mod lifetime;
pub mod plugins;
pub mod secrets;
pub mod sessions;
pub mod subscriptions;
pub mod system;
mod table;
pub mod workspace;

pub use table::MethodTable;
