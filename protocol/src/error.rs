//! The errors that clients and plugins receive.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::permission::Permission;
use crate::wire_types;

/// A JSON-RPC error object.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    pub code: i32,
    pub message: String,
    pub data: Box<ErrorData>,
}

wire_types! {
    pub struct ErrorData {
        pub code: ErrorCode,
        pub message: String,
        /// The permission that a denied call needs.
        pub permission?: String,
        pub scope?: String,
        /// The name of the system's error, such as `ENOENT`.
        pub errno?: String,
        /// The stack trace of a plugin's exception, after source maps.
        pub stack?: String,
        /// The id of the installed plugin that an install would replace only with `adopt`.
        pub conflicts_with?: String,
        /// Every invalid value of a `settings/set`.
        pub invalid_fields?: Vec<InvalidField>,
    }

    pub struct InvalidField {
        pub name: String,
        /// The rule that the value breaks, worded to follow the field's label: "must be at least 1".
        pub rule: String,
    }
}

/// The stable name of a failure. It is also the `name` of the error that a plugin catches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ErrorCode {
    /// -32700: the message is not JSON.
    ParseError = -32700,
    /// -32600: the message is not a JSON-RPC 2.0 request.
    InvalidRequest = -32600,
    /// -32601: there is no such method.
    MethodNotFound = -32601,
    /// -32602: a parameter is missing or wrong.
    InvalidParams = -32602,
    /// -32603: a bug in plugd.
    InternalError = -32603,
    /// -32000: a plugin's handler threw, or returned an invalid value.
    PluginError = -32000,
    /// -32001: the call needs a grant that the plugin does not have.
    PermissionNotGranted = -32001,
    /// -32002: no plugin, command, session, file or program has that name.
    NotFound = -32002,
    /// -32003: the plugin is disabled or failed, or it stopped during the call.
    PluginUnavailable = -32003,
    /// -32004: the session is in a turn.
    Busy = -32004,
    /// -32005: a limit, which the message names, was exceeded.
    LimitExceeded = -32005,
    /// -32006: the call was cancelled.
    Cancelled = -32006,
    /// -32007: a timeout expired.
    Timeout = -32007,
    /// -32008: the disk, the network or the operating system failed.
    SystemError = -32008,
    /// -32009: the request is well formed, but is not possible in the current state.
    Refused = -32009,
}

impl RpcError {
    pub fn new(code: ErrorCode, message: impl Display) -> Self {
        let message = message.to_string();
        let data = ErrorData {
            code,
            message: message.clone(),
            permission: None,
            scope: None,
            errno: None,
            stack: None,
            conflicts_with: None,
            invalid_fields: None,
        };
        Self { code: code as i32, message, data: Box::new(data) }
    }

    pub fn not_granted(plugin: &str, permission: &Permission, scope: Option<&str>) -> Self {
        let scope_part = scope.filter(|scope| !scope.is_empty()).map_or_default(|scope| format!(" {scope}"));
        let mut error = Self::new(
            ErrorCode::PermissionNotGranted,
            format_args!("PermissionNotGranted: {plugin} has no grant for {permission}{scope_part}"),
        );
        error.data.permission = Some(permission.to_string());
        error.data.scope = scope.map(str::to_owned);
        error
    }

    pub fn invalid_params(cause: impl Display) -> Self {
        Self::new(ErrorCode::InvalidParams, format_args!("Invalid params: {cause}"))
    }

    pub fn method_not_found(method: &str) -> Self {
        Self::new(ErrorCode::MethodNotFound, format_args!("Method not found: {method}"))
    }

    /// `kind` is a noun such as "plugin".
    pub fn not_found(kind: &str, name: &str) -> Self {
        Self::new(ErrorCode::NotFound, format_args!("there is no {kind} {name:?}"))
    }

    /// `limit` is the name of a field of [`crate::Limits`] in camel case.
    pub fn limit_exceeded(what: impl Display, limit: &str, value: impl Display) -> Self {
        Self::new(ErrorCode::LimitExceeded, format_args!("{what} (limit {limit} = {value})"))
    }

    #[must_use]
    pub fn with_errno(mut self, errno: impl Into<String>) -> Self {
        self.data.errno = Some(errno.into());
        self
    }

    pub fn is(&self, code: ErrorCode) -> bool {
        self.data.code == code
    }
}

impl From<std::io::Error> for RpcError {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::NotFound => Self::new(ErrorCode::NotFound, error),
            _ => Self::new(ErrorCode::SystemError, error),
        }
    }
}
