//! The `agent/*` messages on a helper's channel. Each one from the helper also has the fields of [`ScopeParams`].

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::agent::{AvailableCommand, BackgroundTask, Config, ConfigOption, EnvironmentOverrides};
use crate::client::UserAnswer;
use crate::content::{Choice, ContentBlock, McpServer, PermissionOption};
use crate::{Json, wire_types};

/// The parameters of the host's request `agent/<handler>`.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "HandlerCall")]
pub struct HandlerCall<'a, Params> {
    pub agent: &'a str,
    pub params: Params,
}

/// For the handlers `prompt` and `steer`.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderPromptParams<'a> {
    pub session_id: &'a str,
    pub turn_id: &'a str,
    pub prompt: &'a [ContentBlock],
    pub context_block_count: usize,
    pub has_tool_hooks: bool,
}

wire_types! {
    /// For the handler `open`.
    pub struct ProviderOpenParams {
        pub session_id: String,
        pub cwd: PathBuf,
        pub previous_cwd?: PathBuf,
        pub account?: String,
        pub model?: String,
        pub mode?: String,
        pub config?: Config,
        pub resume?: Value,
        pub env?: EnvironmentOverrides,
        pub mcp?: LoopbackEndpoint,
        pub callback?: LoopbackEndpoint,
        pub has_tool_hooks: bool,
        pub mcp_servers?: Vec<McpServer>,
    }

    pub struct LoopbackEndpoint {
        pub url: String,
        pub headers: BTreeMap<String, String>,
    }

    pub struct ProviderHistoryParams {
        pub cwd: PathBuf,
        pub account?: String,
        pub resume?: Value,
    }

    pub struct ProviderForkParams {
        pub session_id: String,
        pub cwd: PathBuf,
        pub account?: String,
        pub resume?: Value,
        pub is_last_turn: bool,
        pub checkpoint?: Value,
    }

    pub struct ProviderCallbackParams {
        pub session_id: String,
        pub body: Value,
    }

    /// The result of `agent/permission` and `agent/ask`.
    pub struct UserResponse {
        pub outcome: UserOutcome,
        #[serde(flatten)]
        pub answer: UserAnswer,
    }

    /// The host's notification `agent/cancel`.
    pub struct CancelTurnParams {
        pub turn_id: String,
    }

    /// Names a turn, or else a session.
    pub struct ScopeParams {
        pub turn_id?: String,
        pub session_id?: String,
    }

    /// Repeats the fields of `ScopeParams`, so that the most frequent message is parsed once.
    pub struct EventParams {
        pub turn_id?: String,
        pub session_id?: String,
        pub updates: Json,
    }

    pub struct StateParams {
        pub state: ProviderState,
    }

    /// Each field that is present replaces the stored value.
    #[derive(Default)]
    pub struct ProviderState {
        pub resume?: Value,
        pub conversation_id?: String,
        pub model?: String,
        pub mode?: String,
        pub models?: Vec<Choice>,
        pub modes?: Vec<Choice>,
        pub config_options?: Vec<ConfigOption>,
        pub commands?: Vec<AvailableCommand>,
        pub tasks?: Vec<BackgroundTask>,
    }

    /// Identifies an `agent/permission` or `agent/ask` request, so that `agent/withdraw` can name it.
    pub struct RequestKey {
        pub key: u64,
    }

    pub struct PermissionParams {
        pub key: u64,
        #[schemars(with = "Value")]
        pub tool_call: Map<String, Value>,
        pub options: Vec<PermissionOption>,
        /// The fields of the call that the provider has emitted before, which `toolCall` need not repeat.
        #[serde(default)]
        #[schemars(with = "Value")]
        pub emitted_fields: Map<String, Value>,
    }

    pub struct BeforeToolParams {
        pub tool_call: Value,
    }

    pub struct TrustFilesParams {
        pub files: Vec<String>,
    }

    pub struct ProviderToolCallParams {
        pub name: String,
        pub input?: Json,
    }

    pub struct TurnEndParams {
        pub result: Json,
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "decision", rename_all = "lowercase")]
pub enum BeforeToolResult {
    Default,
    Allow,
    Deny { reason: String },
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UserOutcome {
    /// For a permission request.
    Selected,
    /// For a question.
    Answered,
    Cancelled,
}

impl UserResponse {
    /// The outcome is `answered_outcome` unless `answer` is absent or declines.
    pub fn new(answered_outcome: UserOutcome, answer: Option<UserAnswer>) -> Self {
        let is_answered = answer.as_ref().is_some_and(|answer| !answer.declined);
        let outcome = if is_answered { answered_outcome } else { UserOutcome::Cancelled };
        Self { outcome, answer: answer.unwrap_or_default() }
    }
}
