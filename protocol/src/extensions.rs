//! The `tool/*`, `slash/*`, `ui/*` and `settings/*` messages on a helper's channel.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Json, wire_types};

wire_types! {
    /// The caller of a tool or a slash command.
    #[derive(Default)]
    pub struct CallContext {
        pub session_id?: String,
        pub cwd?: String,
    }

    /// The host's notification `tool/cancel`.
    pub struct CancelCallParams {
        pub call_id: String,
    }

    /// The host's notification `settings/changed`.
    pub struct SettingsChanged {
        #[schemars(with = "Value")]
        pub values: Map<String, Value>,
    }

    pub struct ViewUpdateParams {
        pub view: String,
        pub tree: Json,
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolCallParams<'a> {
    pub call_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller_id: Option<&'a str>,
    pub name: &'a str,
    pub input: Json,
    #[serde(flatten)]
    pub context: &'a CallContext,
}

#[derive(Serialize, JsonSchema)]
pub struct SlashCallParams<'a> {
    pub name: &'a str,
    pub args: &'a str,
    #[serde(flatten)]
    pub context: CallContext,
}

/// The parameters of a helper's `tool/progress` and `tool/ask`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "{T}Params")]
pub struct CallMessage<T> {
    pub call_id: String,
    #[serde(flatten)]
    pub message: T,
}
