//! The `hook/*` messages on a helper's channel. A result combines those of all of the plugin's handlers.

use std::ops::Not;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::agent::EnvironmentOverrides;
use crate::content::{ContentBlock, StopReason};
use crate::wire_types;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PromptHookEvent<'a> {
    pub session_id: &'a str,
    pub turn_id: &'a str,
    pub cwd: &'a Path,
    #[serde(skip_serializing_if = "Not::not")]
    #[schemars(extend("const" = true))]
    pub steered: bool,
    #[serde(skip_serializing_if = "Not::not")]
    #[schemars(extend("const" = true))]
    pub queued: bool,
    pub prompt: &'a [ContentBlock],
}

/// For `before_tool` and `tool_call`.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolHookEvent<'a> {
    pub session_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<&'a str>,
    pub cwd: &'a Path,
    pub tool_call: &'a Value,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionHookEvent<'a> {
    pub session_id: &'a str,
    pub cwd: &'a Path,
    pub agent: &'a str,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AfterTurnEvent<'a> {
    pub session_id: &'a str,
    pub turn_id: &'a str,
    pub cwd: &'a Path,
    pub stop_reason: StopReason,
}

wire_types! {
    #[derive(Default)]
    pub struct PromptHookResponse {
        pub context: Vec<String>,
        pub prompt?: Vec<ContentBlock>,
        pub block?: String,
        /// The error of a handler with `onError: "continue"`. The results of the plugin's other handlers still apply.
        pub failure?: String,
    }

    pub struct ToolHookResponse {
        pub deny?: String,
        #[serde(default)]
        pub allow: bool,
    }

    pub struct SessionHookResponse {
        pub env: EnvironmentOverrides,
    }
}

impl PromptHookResponse {
    pub fn changes_prompt(&self) -> bool {
        !self.context.is_empty() || self.prompt.is_some() || self.block.is_some()
    }
}
