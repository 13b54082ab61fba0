//! `fetch`. The host makes each request, and forwards the response body as fast as the plugin reads it.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use plugd_protocol::RpcError;
use plugd_protocol::network::{FetchParams, ReadBodyResult};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::DropGuard;

use super::client_cache::ClientCache;
use super::request::{FetchRequest, FetchResponse, RequestBody};
use super::upload::{UploadWriter, create_upload};
use super::{NetworkAccess, create_aborted_error, create_duplicate_id_error};
use crate::Result;
use crate::helper::HostResponse;

/// Data that has already arrived is forwarded in chunks of about this size.
const MAX_CHUNK_BYTES: usize = 256 << 10;

pub struct Fetches {
    access: Arc<NetworkAccess>,
    open: Mutex<HashMap<u64, OpenFetch>>,
    slots: Arc<Semaphore>,
    clients: ClientCache,
}

/// Dropping it aborts the fetch.
struct OpenFetch {
    upload: Option<UploadWriter>,
    /// Set once the response's headers have arrived.
    body: Option<Arc<tokio::sync::Mutex<ResponseBody>>>,
    _abort: DropGuard,
}

struct ResponseBody {
    /// An empty chunk is the end.
    chunks: mpsc::Receiver<Result<Vec<u8>>>,
    _slot: OwnedSemaphorePermit,
}

impl Fetches {
    pub fn new(access: Arc<NetworkAccess>) -> Self {
        let slots = Arc::new(Semaphore::new(access.context.limits.fetches));
        Self { open: Mutex::default(), slots, clients: ClientCache::new(access.clone()), access }
    }

    /// Responds once the response's headers have arrived. The attachment is what has arrived of the body by then, which
    /// saves a small response two `net/read` round trips.
    pub async fn start(&self, params: FetchParams, attachment: Vec<u8>) -> Result<HostResponse> {
        let context = &self.access.context;
        let id = params.id;
        let aborted = context.ended.child_token();
        let upload_ended = aborted.child_token();
        let (upload, body) = if params.is_streamed {
            let (writer, stream) = create_upload(upload_ended.clone());
            (Some(writer), RequestBody::Streamed(Some(stream)))
        } else {
            (None, RequestBody::Complete(attachment.into()))
        };
        let request = FetchRequest::new(params, body)?;
        {
            let mut open = self.open.lock();
            if open.contains_key(&id) {
                return Err(create_duplicate_id_error(id));
            }
            open.insert(id, OpenFetch { upload, body: None, _abort: aborted.clone().drop_guard() });
        }

        let exchange = async {
            // A denial does not wait for a slot.
            request.check_destination(&self.access)?;
            let message = "too many fetches are open; read or cancel the body of each response";
            let create_error = || RpcError::limit_exceeded(message, "fetches", context.limits.fetches);
            let slot = self.access.acquire_slot(&self.slots, create_error).await?;
            let response = request.send(&self.access, &self.clients).await?;
            context.peer.wait_for_capacity().await;
            Ok((slot, response))
        };
        // Boxed, since every host call would otherwise carry a future of this size.
        let result = aborted.run_until_cancelled(Box::pin(exchange)).await;
        let (slot, mut response) =
            result.unwrap_or_else(|| Err(create_aborted_error())).inspect_err(|_| self.abort(id))?;

        let mut head = response.describe_head();
        let body_length = response.response.content_length();
        let (attachment, failure) = take_available_body(&mut response);
        let is_complete = failure.is_none() && body_length == Some(attachment.len() as u64);
        head.done = is_complete;
        let head = HostResponse { attachment, ..HostResponse::from_value(&head) };
        if is_complete {
            self.abort(id);
            return Ok(head);
        }
        let (sender, chunks) = mpsc::channel(1);
        self.open.lock().get_mut(&id).ok_or_else(create_aborted_error)?.body =
            Some(Arc::new(ResponseBody { chunks, _slot: slot }.into()));
        match failure {
            // The channel is empty, and its receiver is open.
            Some(error) => drop(sender.try_send(Err(error))),
            None => {
                let transfer = forward_body(response, sender, upload_ended.drop_guard());
                tokio::spawn(aborted.run_until_cancelled_owned(transfer));
            }
        }
        Ok(head)
    }

    /// Returns whether the request accepted `chunk`. An empty chunk ends its body.
    pub async fn write(&self, id: u64, chunk: Vec<u8>) -> bool {
        let upload = self.open.lock().get(&id).and_then(|fetch| fetch.upload.clone());
        match upload {
            Some(upload) => upload.write(chunk).await,
            None => false,
        }
    }

    pub async fn read(&self, id: u64) -> Result<HostResponse> {
        let body = self.open.lock().get(&id).and_then(|fetch| fetch.body.clone()).ok_or_else(create_aborted_error)?;
        let mut body = body.lock().await;
        self.access.context.peer.wait_for_capacity().await;
        let chunk = body.chunks.recv().await.unwrap_or_else(|| Err(create_aborted_error()));
        if chunk.as_ref().map_or(true, Vec::is_empty) {
            self.abort(id);
        }
        let attachment = chunk?;
        let response = HostResponse::from_value(&ReadBodyResult { done: attachment.is_empty() });
        Ok(HostResponse { attachment, ..response })
    }

    pub fn abort(&self, id: u64) {
        self.open.lock().remove(&id);
    }
}

/// Never waits. Returns the bytes, and the error that followed them, if any.
fn take_available_body(FetchResponse { response, guard, .. }: &mut FetchResponse) -> (Vec<u8>, Option<RpcError>) {
    let mut bytes = Vec::new();
    while bytes.len() < MAX_CHUNK_BYTES {
        match response.chunk().now_or_never() {
            Some(Ok(Some(chunk))) => bytes.extend_from_slice(&chunk),
            Some(Err(error)) => return (bytes, Some(guard.describe_fetch_error(error))),
            Some(Ok(None)) | None => break,
        }
    }
    (bytes, None)
}

/// Stays two chunks ahead of the plugin. Revoking the grant ends the transfer, and the upload with `end_upload`, even
/// if the plugin does not read.
async fn forward_body(response: FetchResponse, chunks: mpsc::Sender<Result<Vec<u8>>>, end_upload: DropGuard) {
    let FetchResponse { mut response, guard, .. } = response;
    let transfer = async {
        let mut pending = Vec::new();
        let result = loop {
            // Data accumulates while the plugin is busy, so that a server's many small chunks cost one round trip.
            tokio::select! {
                biased;
                Ok(permit) = chunks.reserve(), if !pending.is_empty() => permit.send(Ok(std::mem::take(&mut pending))),
                chunk = response.chunk(), if pending.len() < MAX_CHUNK_BYTES => match chunk {
                    Ok(Some(chunk)) => pending.extend_from_slice(&chunk),
                    Ok(None) => break Ok(Vec::new()),
                    Err(error) => break Err(guard.describe_fetch_error(error)),
                },
                else => break Err(create_aborted_error()),
            }
        };
        if !pending.is_empty() {
            let _ = chunks.send(Ok(pending)).await;
        }
        result
    };
    let last = guard.run_while_granted(transfer).await;
    drop((response, guard, end_upload));
    let _ = chunks.send(last).await;
}
