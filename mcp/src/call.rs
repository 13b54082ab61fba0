//! One tool call, with its progress notifications and its questions to the user.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use plugd_protocol::content::{ToolAnswer, ToolAnswerAction, ToolProgress, ToolQuestion};
use plugd_protocol::{ErrorCode, Json, RpcError};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ElicitRequest, ElicitRequestParams,
    InputRequest, InputRequiredResult, InputResponses, ProgressNotificationParam, ProtocolVersion,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use crate::{Result, ToolProvider};

const MAX_QUEUED_EVENTS: usize = 256;
/// A client need not retry a suspended call. Above this count the oldest one is cancelled.
const MAX_SUSPENDED_CALLS: usize = 64;
const INPUT_REQUEST_KEY: &str = "question";
/// If a server declares this experimental capability, Codex adds the project directory to each call's `_meta`.
pub(crate) const CODEX_SANDBOX_STATE: &str = "codex/sandbox-state-meta";

/// The MCP client that is calling a tool.
#[derive(Clone)]
pub struct ToolCaller {
    /// The directory that the client works in, if its request names one.
    pub project_directory: Option<PathBuf>,
    events: mpsc::Sender<CallEvent>,
}

enum CallEvent {
    Progress(ToolProgress),
    Question(ToolQuestion, oneshot::Sender<ToolAnswer>),
}

/// Dropping it cancels the call.
pub(crate) struct RunningCall {
    task: AbortOnDropHandle<Result<Json>>,
    events: mpsc::Receiver<CallEvent>,
}

/// The calls that wait for the client to retry with an answer, by `requestState`.
///
/// From protocol version 2026-07-28, a server cannot send requests. It returns its question as the call's result.
#[derive(Default)]
pub(crate) struct SuspendedCalls {
    next_id: AtomicU64,
    calls: Mutex<BTreeMap<u64, (RunningCall, oneshot::Sender<ToolAnswer>)>>,
}

impl ToolCaller {
    /// Discards the report if the client did not request progress, or reads too slowly.
    pub fn report_progress(&self, report: ToolProgress) {
        let _ = self.events.try_send(CallEvent::Progress(report));
    }

    /// Returns the action `cancel` if the client cannot show the form.
    pub async fn ask(&self, question: ToolQuestion) -> ToolAnswer {
        let (sender, answer) = oneshot::channel();
        let _ = self.events.send(CallEvent::Question(question, sender)).await;
        answer.await.unwrap_or(ToolAnswer { action: ToolAnswerAction::Cancel, content: None })
    }
}

impl RunningCall {
    pub fn start(
        provider: Arc<impl ToolProvider>,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Self {
        let project_directory = get_project_directory(context);
        let (sender, events) = mpsc::channel(MAX_QUEUED_EVENTS);
        let task = tokio::spawn(async move {
            let input = request.arguments.as_ref().map(Json::from_value);
            provider.call_tool(&request.name, input, ToolCaller { project_directory, events: sender }).await
        });
        Self { task: AbortOnDropHandle::new(task), events }
    }

    /// Returns when the call ends, is cancelled, or moves to `suspended_calls`.
    pub async fn run(
        mut self,
        context: &RequestContext<RoleServer>,
        suspended_calls: &SuspendedCalls,
    ) -> Result<CallToolResponse, ErrorData> {
        loop {
            let event = tokio::select! {
                biased;
                () = context.ct.cancelled() => {
                    return create_response(Err(RpcError::new(ErrorCode::Cancelled, "the tool call was cancelled")));
                }
                Some(event) = self.events.recv() => event,
                outcome = &mut self.task => {
                    return create_response(outcome.map_err(|panic| ErrorData::internal_error(panic.to_string(), None))?);
                }
            };
            match event {
                CallEvent::Progress(report) => notify_progress(context, report).await,
                CallEvent::Question(question, answer_sender) => {
                    let Some(params) = create_elicitation(context, &question) else { continue };
                    if context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28) {
                        return Ok(suspended_calls.suspend(self, params, answer_sender).into());
                    }
                    tokio::spawn(elicit(context.peer.clone(), params, answer_sender));
                }
            }
        }
    }
}

impl SuspendedCalls {
    /// Passes the answer in `responses` to the call, and returns the call.
    pub fn resume(&self, request_state: &str, responses: Option<InputResponses>) -> Result<RunningCall, ErrorData> {
        let suspended = request_state.parse().ok().and_then(|id| self.calls.lock().remove(&id));
        let (call, answer_sender) =
            suspended.ok_or_else(|| ErrorData::invalid_params("requestState: no such call is waiting", None))?;
        let response = responses.unwrap_or_default().remove(INPUT_REQUEST_KEY);
        if let Some(answer) = response.and_then(|response| serde_json::from_value(response).ok()) {
            let _ = answer_sender.send(answer);
        }
        Ok(call)
    }

    fn suspend(
        &self,
        call: RunningCall,
        params: ElicitRequestParams,
        answer_sender: oneshot::Sender<ToolAnswer>,
    ) -> InputRequiredResult {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let mut calls = self.calls.lock();
        calls.insert(id, (call, answer_sender));
        if calls.len() > MAX_SUSPENDED_CALLS {
            calls.pop_first();
        }
        let request = InputRequest::Elicitation(ElicitRequest::new(params));
        InputRequiredResult::new(Some([(INPUT_REQUEST_KEY.to_owned(), request)].into()), Some(id.to_string()))
    }
}

fn get_project_directory(context: &RequestContext<RoleServer>) -> Option<PathBuf> {
    let url = context.meta.get(CODEX_SANDBOX_STATE)?.get("sandboxCwd")?.as_str()?;
    url::Url::parse(url).ok()?.to_file_path().ok()
}

async fn notify_progress(context: &RequestContext<RoleServer>, report: ToolProgress) {
    if let Some(token) = context.meta.get_progress_token() {
        let mut params = ProgressNotificationParam::new(token, report.progress);
        params.total = report.total;
        params.message = report.message;
        let _ = context.peer.notify_progress(params).await;
    }
}

/// Returns `None` if the client has no forms, or if MCP cannot express the schema.
fn create_elicitation(context: &RequestContext<RoleServer>, question: &ToolQuestion) -> Option<ElicitRequestParams> {
    context.client_capabilities()?.elicitation.filter(|capability| capability.supports_form())?;
    Json::from_value(question).parse().ok()
}

async fn elicit(
    peer: rmcp::Peer<RoleServer>,
    params: ElicitRequestParams,
    mut answer_sender: oneshot::Sender<ToolAnswer>,
) {
    let result = tokio::select! {
        result = peer.create_elicitation(params) => result,
        () = answer_sender.closed() => return,
    };
    if let Some(answer) = result.ok().and_then(|result| Json::from_value(&result).parse().ok()) {
        let _ = answer_sender.send(answer);
    }
}

fn create_response(outcome: Result<Json>) -> Result<CallToolResponse, ErrorData> {
    match outcome.and_then(|result| result.parse::<CallToolResult>()) {
        Ok(result) => Ok(result.into()),
        Err(error) if error.is(ErrorCode::NotFound) => Err(ErrorData::invalid_params(error.message, None)),
        // A model is shown a failed result, and often not a protocol error.
        Err(error) => Ok(CallToolResult::error(vec![ContentBlock::text(error.message)]).into()),
    }
}
