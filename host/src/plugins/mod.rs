//! The plugins of a host: discovery, installation, lifecycle and grants.

mod calls;
mod channel_reader;
mod dev_overrides;
mod discover;
mod grant_suggestions;
mod grant_sync;
mod grant_updates;
mod install;
mod instance;
mod launcher;
mod legacy;
mod lifecycle;
mod origin;
mod plugin;
mod registry;
mod replace;
mod settings;
mod status;
mod supervisor;
mod timeouts;

pub use channel_reader::PluginRequestHandler;
pub use discover::{Consent, list_plugin_directories};
pub use grant_suggestions::GrantSuggester;
pub use grant_sync::GrantSync;
pub use grant_updates::GrantSelector;
pub use instance::Instance;
pub use launcher::InstanceLauncher;
pub use plugin::{Plugin, PluginServices};
pub use registry::PluginRegistry;
