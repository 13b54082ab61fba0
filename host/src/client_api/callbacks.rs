//! Requests from the daemon to one client. Each is a notification with a `requestId`, and a method that responds to it.

use std::collections::HashMap;
use std::mem::DropGuard;
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use plugd_protocol::client::{
    AppCallNotification, AppResponseParams, ToolAnswerParams, ToolProgressNotification, ToolQuestionNotification,
};
use plugd_protocol::content::{ToolAnswer, ToolAnswerAction, ToolProgress, ToolQuestion};
use plugd_protocol::{ErrorCode, Json, RpcError};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::connection::Connection;
use crate::extensions::forms::FormSchema;
use crate::extensions::tools::ToolCaller;
use crate::{Result, generate_random_hex};

/// Progress reports are dropped while this much output waits for the client to read it.
const MAX_QUEUED_PROGRESS_BYTES: usize = 1 << 20;

/// The requests that the client has not responded to, by `requestId`.
#[derive(Default)]
pub struct PendingCallbacks {
    caller_id: OnceLock<String>,
    tool_questions: Mutex<HashMap<String, (FormSchema, oneshot::Sender<ToolAnswer>)>>,
    app_calls: Mutex<HashMap<String, oneshot::Sender<Result<Value>>>>,
}

/// The client that made a `tool/call` with `interactive`.
pub struct ClientToolCaller {
    pub connection: Arc<Connection>,
    pub call_id: String,
}

impl ToolCaller for ClientToolCaller {
    fn get_id(&self) -> &str {
        self.connection.callbacks.caller_id.get_or_init(generate_random_hex::<8>)
    }

    fn report_progress(&self, report: ToolProgress) {
        if self.connection.responses.outbox.queued_bytes() < MAX_QUEUED_PROGRESS_BYTES {
            self.connection
                .notify("tool/progress", &ToolProgressNotification { call_id: self.call_id.clone(), report });
        }
    }

    fn ask(&self, question: ToolQuestion) -> BoxFuture<'_, Result<ToolAnswer>> {
        Box::pin(async move {
            let (connection, form) = (&self.connection, FormSchema::compile(&question.requested_schema)?);
            let (pending, (sender, answer)) = (&connection.callbacks.tool_questions, oneshot::channel());
            let request_id = generate_random_hex::<8>();
            pending.lock().insert(request_id.clone(), (form, sender));
            let _removal = DropGuard::new(request_id.clone(), |id| drop(pending.lock().remove(&id)));
            let notification = ToolQuestionNotification { call_id: self.call_id.clone(), request_id, question };
            connection.call_client("tool/question", &notification, answer).await
        })
    }
}

impl Connection {
    /// After an invalid answer, the question stays pending.
    pub fn answer_tool_question(
        &self,
        ToolAnswerParams { request_id, action, content }: ToolAnswerParams,
    ) -> Result<()> {
        let mut pending = self.callbacks.tool_questions.lock();
        let (form, _) = pending.get(&request_id).ok_or_else(|| RpcError::not_found("open request", &request_id))?;
        let content = (action == ToolAnswerAction::Accept).then(|| content.unwrap_or_default());
        if let Some(content) = &content {
            form.check("content", content)?;
        }
        if let Some((_, sender)) = pending.remove(&request_id) {
            let _ = sender.send(ToolAnswer { action, content });
        }
        Ok(())
    }

    /// Passes a plugin's call to the client that registered `method`.
    pub async fn call_app(&self, method: String, plugin: String, params: Value) -> Result<Value> {
        let (pending, (sender, response)) = (&self.callbacks.app_calls, oneshot::channel());
        let request_id = generate_random_hex::<8>();
        pending.lock().insert(request_id.clone(), sender);
        let _removal = DropGuard::new(request_id.clone(), |id| drop(pending.lock().remove(&id)));
        self.call_client("app/call", &AppCallNotification { request_id, method, plugin, params }, response).await?
    }

    pub fn respond_to_app_call(
        &self,
        AppResponseParams { request_id, result, error }: AppResponseParams,
    ) -> Result<()> {
        let sender = self.callbacks.app_calls.lock().remove(&request_id);
        let outcome = match error {
            Some(message) => Err(RpcError::new(ErrorCode::Refused, message)),
            None => Ok(result.unwrap_or_default()),
        };
        let _ = sender.ok_or_else(|| RpcError::not_found("open request", &request_id))?.send(outcome);
        Ok(())
    }

    async fn call_client<T>(
        &self,
        method: &str,
        params: &(impl Serialize + Sync),
        response: oneshot::Receiver<T>,
    ) -> Result<T> {
        let exchange = async {
            self.responses.outbox.wait_until_queued_below(self.responses.limits.queue_bytes()).await;
            self.notify(method, params);
            response.await.ok()
        };
        let response = self.closed.run_until_cancelled(exchange).await.flatten();
        response
            .ok_or_else(|| RpcError::new(ErrorCode::Cancelled, "the client closed its connection before it responded"))
    }

    fn notify(&self, method: &str, params: &impl Serialize) {
        let notification = json!({"jsonrpc": "2.0", "method": method, "params": params});
        self.responses.send_line(Json::from_value(&notification).text().as_bytes());
    }
}
