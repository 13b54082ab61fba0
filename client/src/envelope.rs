//! Parses and encodes JSON-RPC 2.0 messages, one on each line.

use plugd_protocol::{ErrorCode, Json, RpcError};
use serde::{Deserialize, Serialize};

#[derive(Serialize)]
struct OutgoingCall<'a, Params> {
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<u64>,
    method: &'a str,
    params: Params,
}

#[derive(Serialize)]
struct OutgoingResponse<'a> {
    jsonrpc: &'static str,
    id: &'a Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'a Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a RpcError>,
}

/// The members of any JSON-RPC message. Payloads stay unparsed, so their nesting depth is not limited.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Envelope {
    pub id: Option<Json>,
    pub method: Option<String>,
    pub params: Json,
    #[serde(deserialize_with = "Json::deserialize_nullable")]
    pub result: Option<Json>,
    pub error: Option<Json>,
}

impl Envelope {
    pub fn parse(line: &[u8]) -> Result<Self, RpcError> {
        match serde_json::from_slice(line) {
            // serde also accepts an array as a struct.
            Ok(envelope) if line.trim_ascii_start().starts_with(b"{") => Ok(envelope),
            Err(error) if !error.is_data() => Err(RpcError::new(ErrorCode::ParseError, error)),
            _ => Err(create_invalid_request_error()),
        }
    }
}

/// Returns the line of a request, or of a notification if it has no `id`.
pub fn encode_call(id: Option<u64>, method: &str, params: impl Serialize) -> Vec<u8> {
    encode_line(&OutgoingCall { jsonrpc: "2.0", id, method, params })
}

pub fn encode_response(id: &Json, outcome: Result<&Json, &RpcError>) -> Vec<u8> {
    encode_line(&OutgoingResponse { jsonrpc: "2.0", id, result: outcome.ok(), error: outcome.err() })
}

fn encode_line(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("wire types serialize");
    line.push(b'\n');
    line
}

pub(crate) fn create_invalid_request_error() -> RpcError {
    RpcError::new(ErrorCode::InvalidRequest, "the message is neither a JSON-RPC request nor a response")
}
