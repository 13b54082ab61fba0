//! One end of a JSON-RPC 2.0 connection with one message per line.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use plugd_protocol::{ErrorCode, Json, RpcError};
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::{mpsc, oneshot};

use crate::envelope::{Envelope, create_invalid_request_error, encode_call, encode_response};

const MAX_QUEUED_MESSAGES: usize = 256;
const READ_BUFFER_BYTES: usize = 256 << 10;

type PendingRequests = HashMap<u64, oneshot::Sender<Result<Json, RpcError>>>;

/// Sends requests, notifications and responses. Responses arrive only while [`Peer::read_messages`] runs.
pub struct Peer {
    outgoing: mpsc::Sender<WriteCommand>,
    next_id: AtomicU64,
    /// `None` once the input has ended.
    pending: Mutex<Option<PendingRequests>>,
}

/// A request from the other end, or a notification if it has no `id`.
pub struct IncomingCall {
    pub id: Option<Json>,
    pub method: String,
    pub params: Json,
}

#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error(transparent)]
    Response(RpcError),
    #[error("the connection closed before the response arrived")]
    ConnectionClosed,
}

enum WriteCommand {
    Line(Vec<u8>),
    Flush(oneshot::Sender<()>),
}

impl Peer {
    /// Spawns a task that writes to `output` until the peer is dropped or a write fails.
    pub fn new(output: impl AsyncWrite + Unpin + Send + 'static) -> Self {
        let (outgoing, commands) = mpsc::channel(MAX_QUEUED_MESSAGES);
        tokio::spawn(write_messages(commands, output));
        Self { outgoing, next_id: AtomicU64::new(1), pending: Mutex::new(Some(HashMap::new())) }
    }

    /// Dispatches messages until `input` ends, then fails the pending requests. A line over `max_bytes` is an error.
    pub async fn read_messages(
        &self,
        input: impl AsyncRead + Unpin,
        max_bytes: u64,
        mut on_call: impl FnMut(IncomingCall),
    ) -> io::Result<()> {
        let _fail_pending = std::mem::DropGuard::new((), |()| drop(self.pending.lock().take()));
        let mut input = BufReader::with_capacity(READ_BUFFER_BYTES, input);
        loop {
            let mut line = Vec::new();
            let byte_count = (&mut input).take(max_bytes.saturating_add(1)).read_until(b'\n', &mut line).await?;
            if byte_count == 0 {
                return Ok(());
            }
            if byte_count as u64 > max_bytes {
                return Err(io::Error::other(format!("received a message of more than {max_bytes} bytes")));
            }
            let line = line.trim_prefix("\u{feff}".as_bytes()).trim_ascii();
            if line.is_empty() {
                continue;
            }
            match Envelope::parse(line) {
                Ok(Envelope { id, method: Some(method), params, .. }) => on_call(IncomingCall { id, method, params }),
                Ok(Envelope { id, error: Some(error), .. }) => self.complete_request(id, Err(parse_error(&error))),
                Ok(Envelope { id, result: Some(result), .. }) => self.complete_request(id, Ok(result)),
                Ok(Envelope { id, .. }) => {
                    self.respond(&id.unwrap_or_default(), Err(create_invalid_request_error())).await;
                }
                Err(error) => self.respond(&Json::default(), Err(error)).await,
            }
        }
    }

    pub fn is_closed(&self) -> bool {
        self.pending.lock().is_none()
    }

    pub async fn request(&self, method: &str, params: impl Serialize) -> Result<Json, RequestError> {
        self.request_with_cancel(method, params, drop).await
    }

    /// If the future is dropped before the response arrives, calls `on_cancel` with the request's id.
    pub async fn request_with_cancel(
        &self,
        method: &str,
        params: impl Serialize,
        on_cancel: impl FnOnce(u64),
    ) -> Result<Json, RequestError> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, response) = oneshot::channel();
        self.pending.lock().as_mut().ok_or(RequestError::ConnectionClosed)?.insert(id, sender);
        let _cancel = std::mem::DropGuard::new((), |()| {
            if self.take_pending_request(id).is_some() {
                on_cancel(id);
            }
        });
        // After a failed write the reader reaches the end of its input, which fails the request.
        let _ = self.outgoing.send(WriteCommand::Line(encode_call(Some(id), method, params))).await;
        response.await.map_err(|_| RequestError::ConnectionClosed)?.map_err(RequestError::Response)
    }

    /// Waits while the write queue is full.
    pub async fn notify(&self, method: &str, params: impl Serialize) {
        let _ = self.outgoing.send(WriteCommand::Line(encode_call(None, method, params))).await;
    }

    /// Discards the notification if the write queue is full.
    pub fn try_notify(&self, method: &str, params: impl Serialize) {
        let _ = self.outgoing.try_send(WriteCommand::Line(encode_call(None, method, params)));
    }

    pub async fn respond(&self, id: &Json, outcome: Result<Json, RpcError>) {
        let _ = self.outgoing.send(WriteCommand::Line(encode_response(id, outcome.as_ref()))).await;
    }

    /// Returns once every message queued so far is written.
    pub async fn flush(&self) {
        let (sender, flushed) = oneshot::channel();
        let _ = self.outgoing.send(WriteCommand::Flush(sender)).await;
        let _ = flushed.await;
    }

    fn complete_request(&self, id: Option<Json>, outcome: Result<Json, RpcError>) {
        if let Some(id) = id {
            if let Some(sender) = id.parse().ok().and_then(|id| self.take_pending_request(id)) {
                let _ = sender.send(outcome);
            }
        } else if let Err(error) = outcome {
            // An error without an id rejects a request that could not be read, so any pending one may be meant.
            for (_, sender) in self.pending.lock().iter_mut().flat_map(HashMap::drain) {
                let _ = sender.send(Err(error.clone()));
            }
        }
    }

    fn take_pending_request(&self, id: u64) -> Option<oneshot::Sender<Result<Json, RpcError>>> {
        self.pending.lock().as_mut()?.remove(&id)
    }
}

async fn write_messages(mut commands: mpsc::Receiver<WriteCommand>, output: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut output = BufWriter::new(output);
    while let Some(command) = commands.recv().await {
        match command {
            WriteCommand::Line(line) => output.write_all(&line).await?,
            WriteCommand::Flush(flushed) => {
                output.flush().await?;
                let _ = flushed.send(());
            }
        }
        if commands.is_empty() {
            output.flush().await?;
        }
    }
    output.shutdown().await
}

/// Only plugd's own errors have the `data` member of [`RpcError`].
fn parse_error(error: &Json) -> RpcError {
    error.parse().unwrap_or_else(|_| RpcError::new(ErrorCode::InternalError, error.text()))
}
