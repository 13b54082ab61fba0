//! The protocol that apps, the command line and the Settings page speak.

mod callbacks;
mod calls;
mod events;
mod lifetime;
mod plugins;
mod session_events;
mod sessions;

pub use callbacks::*;
pub use calls::*;
pub use events::*;
pub use lifetime::*;
pub use plugins::*;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use session_events::*;
pub use sessions::*;

use crate::{Json, wire_types};

/// A method, with the types of its parameters and result.
pub trait Method {
    const NAME: &str;
    type Params: Serialize + DeserializeOwned + JsonSchema + Send + 'static;
    type Result: Serialize + DeserializeOwned + JsonSchema + Clone + Send + 'static;
}

/// The input of the generated TypeScript types and of the reference.
pub struct MethodSchema {
    pub name: &'static str,
    pub description: &'static str,
    pub params: Schema,
    pub result: Schema,
}

wire_types! {
    #[derive(Default)]
    pub struct Empty {}
}

macro_rules! methods {
    ($($(#[doc = $doc:literal])+ $marker:ident $name:literal: $params:ty => $result:ty;)*) => {
        /// One marker type for each method.
        pub mod methods {
            use super::*;
            $(
                $(#[doc = $doc])+
                pub struct $marker;

                impl Method for $marker {
                    const NAME: &str = $name;
                    type Params = $params;
                    type Result = $result;
                }
            )*
        }

        pub fn method_schemas(generator: &mut SchemaGenerator) -> Vec<MethodSchema> {
            vec![$(MethodSchema {
                name: $name,
                description: concat!($($doc),+).trim_ascii(),
                params: generator.subschema_for::<$params>(),
                result: generator.subschema_for::<$result>(),
            }),*]
        }
    };
}

methods! {
    /// Describes the daemon, its sandbox and the login shell.
    HostInfo "host/info": Empty => Info;
    /// Fails if the daemon is shutting down. Otherwise an on-demand daemon does not exit as idle while this connection is open.
    HostAttach "host/attach": Empty => AttachResult;
    /// Announces that this client is about to disconnect. An on-demand daemon with no other client and no running work exits at once.
    HostDetach "host/detach": Empty => DetachResult;
    /// Has an on-demand daemon exit as soon as it has no running work, unless this connection closes first. Each client then gets the notification `host/handover`.
    HostHandover "host/handover": Empty => HandoverResult;
    /// Opens further transports on an on-demand daemon.
    HostListen "host/listen": ListenParams => ListenResult;
    /// Reports in `enforced` whether secrets are encrypted. The system's keyring may ask the user to unlock it.
    SecretsStatus "secrets/status": Empty => crate::helper::Layer;

    /// Lists every plugin, failed ones too.
    PluginsList "plugins/list": Empty => PluginList;
    /// Copies a directory or a package into the data directory and starts it. An update that fails to activate is undone.
    PluginsInstall "plugins/install": InstallParams => Plugin;
    /// Like `plugins/install`, but refuses a directory or a package that contains any other plugin than the named one.
    PluginsUpdate "plugins/update": UpdateParams => Plugin;
    /// Undoes the install or update of `path`, which then fails with `Cancelled`. Does nothing once it has finished.
    PluginsCancelInstall "plugins/cancel_install": PathParams => Empty;
    /// Runs a directory's plugin until this connection closes. Called again, it keeps the old version if the new fails.
    PluginsDevelop "plugins/develop": DevelopParams => Plugin;
    /// Serves the Chrome DevTools protocol until this connection closes, for what `plugins/develop` next loads from `path`.
    PluginsInspect "plugins/inspect": InspectParams => InspectorAddress;
    /// Enables a plugin, and responds once it runs or has failed.
    PluginsEnable "plugins/enable": PluginParams => Plugin;
    /// Disables a plugin, and responds once it and its programs have exited.
    PluginsDisable "plugins/disable": PluginParams => Plugin;
    /// Reads a plugin's manifest and code again, and restarts it.
    PluginsReload "plugins/reload": PluginParams => Plugin;
    /// Removes an installed plugin and its grants. Its data stays unless `purge` is set, which also works later.
    PluginsUninstall "plugins/uninstall": UninstallParams => Empty;
    /// Returns a plugin's most recent log lines.
    PluginsLogs "plugins/logs": PluginParams => LogList;

    /// Allows what a plugin requests: all of it, one permission, or one scope.
    GrantsAllow "grants/allow": GrantParams => Plugin;
    /// Revokes grants, and stops what was running under them.
    GrantsRevoke "grants/revoke": GrantParams => Plugin;
    /// Returns the one requested grant that would allow a denied access.
    GrantsSuggest "grants/suggest": SuggestGrantParams => SuggestedGrant;
    /// Returns grant changes, denials and spawns, newest first.
    AuditList "audit/list": AuditParams => AuditPage;

    /// Returns a plugin's settings and their schemas. Secrets are never returned.
    SettingsGet "settings/get": PluginParams => Settings;
    /// Changes some of a plugin's settings. `null` restores a default.
    SettingsSet "settings/set": SetSettingsParams => Settings;

    /// Adds a directory to the workspace.
    WorkspaceOpen "workspace/open": PathParams => Workspace;
    /// Keeps a directory in the workspace until this connection closes.
    WorkspaceHold "workspace/hold": PathParams => Empty;
    /// Adds a directory to the workspace, also after each restart, until `workspace/close`.
    WorkspaceRemember "workspace/remember": PathParams => Workspace;
    /// Removes a directory from the workspace.
    WorkspaceClose "workspace/close": PathParams => Workspace;
    /// Lists the directories that clients opened and those of open sessions.
    WorkspaceList "workspace/list": Empty => Workspace;

    /// Lists every command.
    CommandsList "commands/list": Empty => CommandList;
    /// Runs a command, and returns its handler's value.
    CommandRun "command/run": RunCommandParams => Json;
    /// Lists every tool.
    ToolsList "tools/list": Empty => ToolList;
    /// Calls a tool, and returns an MCP tool result.
    ToolCall "tool/call": CallToolParams => Json;
    /// Cancels a tool call, which then fails at once.
    ToolCancel "tool/cancel": CancelToolParams => Empty;
    /// Answers a `tool/question` notification.
    ToolAnswer "tool/answer": ToolAnswerParams => Empty;
    /// Lists every slash command.
    SlashList "slash/list": Empty => SlashCommandList;
    /// Runs a slash command outside a turn.
    SlashRun "slash/run": RunSlashParams => SlashResult;

    /// Lists every view.
    ViewsList "views/list": Empty => ViewList;
    /// Renders a view, after passing it `event` if there is one.
    UiEvent "ui/event": UiEventParams => Rendered;
    /// Draws a tool call with its renderer. `tree` is absent if it has none.
    UiToolRender "ui/tool_render": RenderToolParams => Rendered;
    /// Turns Markdown texts into components.
    UiMarkdown "ui/markdown": MarkdownParams => RenderedMarkdown;

    /// Lists every agent, whether or not its program is installed.
    AgentsList "agents/list": Empty => AgentList;
    /// Calls an agent's `status`, `models`, `conversations`, `accounts`, `addAccount` or `removeAccount`.
    AgentCall "agent/call": CallAgentParams => Json;

    /// Creates a session. Its program starts with `session/start` or the first prompt.
    SessionNew "session/new": NewSessionParams => SessionParams;
    /// Starts the session's program. Responds once it is ready, or once it is `waiting` for the user.
    SessionStart "session/start": SessionParams => Session;
    /// Returns a session, with its commands and pending requests.
    SessionGet "session/get": SessionParams => Session;
    /// Starts a turn, and responds at once. During a turn, `ifBusy` applies.
    SessionPrompt "session/prompt": PromptParams => TurnStarted;
    /// Removes a queued prompt.
    SessionWithdraw "session/withdraw": WithdrawParams => WithdrawnPrompt;
    /// Answers a permission request or a question.
    SessionAnswer "session/answer": AnswerParams => Empty;
    /// Cancels the running turn, if there is one. `turn_ended` follows.
    SessionCancel "session/cancel": SessionParams => Empty;
    /// Stops a background task.
    SessionStopTask "session/stop_task": StopTaskParams => Empty;
    /// Changes a session. During a turn only `title`, `archived` and, for some agents, `mode` can change.
    SessionConfigure "session/configure": ConfigureParams => Session;
    /// Creates an independent copy of a session, up to and including a turn.
    SessionFork "session/fork": ForkParams => SessionParams;
    /// Ends the running turn, the background tasks and the session's program. A later prompt resumes it.
    SessionClose "session/close": SessionParams => Empty;
    /// Closes a session and deletes its events.
    SessionDelete "session/delete": DeleteSessionParams => Empty;
    /// Lists or searches sessions, most recently updated first.
    SessionList "session/list": ListSessionsParams => Sessions;
    /// Returns one page of the stored events, after or before a `seq`.
    SessionEvents "session/events": EventsParams => EventPage;
    /// Lists the stored decisions about projects' configuration files.
    TrustsList "trust/list": Empty => TrustList;
    /// Deletes the decisions about a file, or about all files below a directory, so that the user is asked again.
    TrustForget "trust/forget": PathParams => Empty;

    /// Adds a method that plugins can call, until this connection closes. Notifications named `app/call` follow.
    AppRegister "app/register": RegisterAppMethodParams => Empty;
    /// Responds to an `app/call` notification.
    AppRespond "app/respond": AppResponseParams => Empty;

    /// Returns a subscription id. Notifications named `event` follow.
    EventsSubscribe "events/subscribe": SubscribeParams => u64;
    /// Ends a subscription of this connection.
    EventsUnsubscribe "events/unsubscribe": UnsubscribeParams => bool;
}
