//! The messages on a helper's channel that start a plugin and report on it, and the list of all generated messages.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::manifest::Runtime;
use crate::modules::Module;
pub use crate::registrations::*;
use crate::{Limits, wire_types};

/// The hidden first argument that makes the `plugd` binary the zygote.
pub const ZYGOTE_ARGUMENT: &str = "__zygote";

/// Adds the messages from which `./x generate` writes `runtime-js/js/helper-protocol.ts`. List each new one here.
pub fn add_schemas(from_helper: &mut schemars::SchemaGenerator, to_helper: &mut schemars::SchemaGenerator) {
    use crate::client::{Notice, Question, RenderToolParams, RunCommandParams, StopTaskParams, UiEventParams};
    use crate::content::{ToolProgress, ToolQuestion};
    use crate::{Json, RpcError, extensions, files, hooks, modules, network, programs, provider, storage};
    from_helper.subschema_for::<(Log, Fatal, Registrations)>();
    from_helper.subschema_for::<(modules::ResolveParams, modules::ReadModulesParams, modules::CacheParams)>();
    from_helper.subschema_for::<(files::PathParams, files::ReadParams, files::OpenParams, files::StatParams)>();
    from_helper.subschema_for::<(files::AccessParams, files::ListParams, files::MkdirParams, files::RemoveParams)>();
    from_helper.subschema_for::<(files::TransferParams, files::SymlinkParams, files::MetadataParams)>();
    from_helper.subschema_for::<(files::OpenFileParams, files::WatchParams, files::UnwatchParams)>();
    to_helper.subschema_for::<(Initialize, RpcError, files::FileListing, files::FileStatus, files::FileChanged)>();

    from_helper.subschema_for::<(programs::SpawnParams, programs::KillParams)>();
    from_helper.subschema_for::<(programs::WhichParams, programs::EnvParams)>();
    to_helper.subschema_for::<(programs::SpawnResult, programs::WhichResult, programs::ProgramExited)>();

    from_helper.subschema_for::<(network::NetworkIdParams, network::FetchParams)>();
    from_helper.subschema_for::<(network::ConnectParams, network::LookupParams)>();
    to_helper.subschema_for::<(network::FetchResult, network::ReadBodyResult, network::SocketAddresses)>();

    from_helper.subschema_for::<(provider::ScopeParams, provider::EventParams, provider::StateParams, Notice)>();
    from_helper.subschema_for::<(provider::RequestKey, provider::PermissionParams, Question)>();
    from_helper.subschema_for::<(provider::BeforeToolParams, provider::TrustFilesParams)>();
    from_helper.subschema_for::<(provider::ProviderToolCallParams, provider::TurnEndParams)>();
    to_helper.subschema_for::<(provider::HandlerCall<Json>, provider::CancelTurnParams, provider::BeforeToolResult)>();
    to_helper.subschema_for::<(provider::ProviderOpenParams, provider::ProviderPromptParams, provider::UserResponse)>();
    to_helper.subschema_for::<(provider::ProviderHistoryParams, provider::ProviderForkParams)>();
    to_helper.subschema_for::<(provider::ProviderCallbackParams, StopTaskParams)>();

    from_helper.subschema_for::<(hooks::PromptHookResponse, hooks::ToolHookResponse, hooks::SessionHookResponse)>();
    to_helper.subschema_for::<(hooks::PromptHookEvent, hooks::ToolHookEvent, hooks::SessionHookEvent)>();
    to_helper.subschema_for::<hooks::AfterTurnEvent>();

    from_helper.subschema_for::<(storage::StorageKeyParams, storage::StorageSetParams, storage::StorageKeysParams)>();
    from_helper.subschema_for::<(storage::SecretNameParams, storage::SecretSetParams)>();
    to_helper.subschema_for::<storage::StorageGetResult>();

    from_helper.subschema_for::<(extensions::CallMessage<ToolProgress>, extensions::CallMessage<ToolQuestion>)>();
    from_helper.subschema_for::<extensions::ViewUpdateParams>();
    to_helper.subschema_for::<(RunCommandParams, UiEventParams, RenderToolParams, extensions::SettingsChanged)>();
    to_helper
        .subschema_for::<(extensions::ToolCallParams, extensions::CancelCallParams, extensions::SlashCallParams)>();
}

wire_types! {
    /// A helper's first message, sent before any plugin code has run.
    pub struct Handshake {
        pub pid: i32,
        pub version: String,
        /// The version of V8.
        pub engine: String,
        pub sandbox: Sandbox,
    }

    /// The layers of the helper sandbox.
    pub struct Sandbox {
        pub seccomp: Layer,
        pub landlock: Layer,
    }

    pub struct Layer {
        pub enforced: bool,
        /// What it covers, or why the system cannot provide it.
        pub detail: String,
    }

    pub struct Initialize {
        pub plugin: Identity,
        pub paths: Paths,
        pub limits: Limits,
        /// The main module, which saves a round trip. Its code is attached.
        pub entry: Vec<Module>,
        pub environment: Environment,
    }

    /// What `import.meta`, `process` and `node:os` report. The web runtime gets only the first two fields.
    #[derive(Default)]
    pub struct Environment {
        pub runtime: Runtime,
        /// A real path. It is empty for a plugin that is embedded in the binary.
        pub plugin_directory: String,
        pub home_directory: String,
        pub temporary_directory: String,
        pub user_id: u32,
        pub group_id: u32,
    }

    pub struct Identity {
        pub id: String,
        pub name: String,
        pub version: String,
    }

    pub struct Paths {
        pub data: String,
    }

    pub struct Log {
        pub level: LogLevel,
        pub message: String,
    }

    pub struct Fatal {
        pub out_of_memory: bool,
        pub message: String,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Debug,
    Info,
    Warn,
    Error,
}
