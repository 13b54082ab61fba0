//! Calls to one helper, and the responses that are pending.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use plugd_os::channel::Channel;
use plugd_protocol::client::Empty;
use plugd_protocol::frame::{self, Message};
use plugd_protocol::{Json, Limits, RpcError};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::pauses::PauseTracker;
use super::stall_clock::{StallClock, StallGuard};
use crate::Result;
use crate::wire::{Outbox, Outgoing, PendingRequest};

/// Bounds the pipes and audit entries that a plugin's spawns leave in the host's queues.
pub const SPAWNS_BETWEEN_CHECKS: usize = 64;
const BUSY_POLL_DURATION: Duration = Duration::from_micros(60);

pub struct Peer {
    limits: Limits,
    outbox: Outbox,
    calls: Mutex<Calls>,
    pub(super) stall_clock: StallClock,
    pub pauses: PauseTracker,
}

#[derive(Default)]
struct Calls {
    last_id: u64,
    response_count: u64,
    /// The number of messages sent, without pings.
    sent_count: u64,
    pending: BTreeMap<u64, Reply>,
    closed: Option<RpcError>,
}

/// The use that callers make of a helper. Watchdog pings count towards neither field.
pub struct Activity {
    pub sent_count: u64,
    pub has_pending_call: bool,
}

/// Shows whether a helper's event loop is running. Watchdog pings count towards both fields.
pub struct Progress {
    pub response_count: u64,
    pub has_pending_call: bool,
}

/// The destination of a call's response.
pub enum Reply {
    Task(oneshot::Sender<Result<Json>>),
    /// Straight to a client's connection, with no task or copy in between.
    Client(PendingRequest),
    /// Discarded: it only shows that the helper is alive.
    Ping,
}

impl Reply {
    fn deliver(self, outcome: Result<&RawValue>) {
        match self {
            Self::Task(task) => drop(task.send(outcome.map(|result| Json(result.to_owned())))),
            Self::Client(request) => request.respond(outcome),
            Self::Ping => {}
        }
    }
}

/// The host's response to a helper's request.
#[derive(Default)]
pub struct HostResponse {
    pub result: Json,
    pub attachment: Vec<u8>,
    pub descriptors: Vec<OwnedFd>,
    /// Dropped once the response is queued, so that a later notification cannot overtake it.
    pub sent: Option<oneshot::Sender<()>>,
}

impl HostResponse {
    pub fn from_value(result: &impl Serialize) -> Self {
        Self { result: Json::from_value(result), ..Self::default() }
    }
}

impl Peer {
    pub fn new(limits: Limits) -> Arc<Self> {
        Arc::new(Self {
            limits,
            outbox: Outbox::default(),
            calls: Mutex::default(),
            stall_clock: StallClock::default(),
            pauses: PauseTracker::default(),
        })
    }

    /// While the guard lives, the helper is waiting for the host, and the watchdog does not count the time.
    pub fn begin_host_stall(&self) -> StallGuard<'_> {
        self.stall_clock.start()
    }

    pub fn has_capacity(&self) -> bool {
        self.outbox.queued_bytes() < self.limits.queue_bytes()
    }

    pub fn exceeds_hard_queue_limit(&self) -> bool {
        self.outbox.queued_bytes() > 2 * self.limits.queue_bytes() + 3 * self.limits.message_bytes()
            // Unclaimed pipes would use up the daemon's descriptors long before their responses fill the queue.
            || self.outbox.queued_descriptor_groups() > 2 * SPAWNS_BETWEEN_CHECKS + self.limits.programs + self.limits.sockets
    }

    pub async fn wait_for_capacity(&self) {
        self.outbox.wait_until_queued_below(self.limits.queue_bytes()).await;
    }

    /// Queues a call at once. Callers wait for [`Self::wait_for_capacity`] first, unless the call is small and rare.
    pub fn send(&self, method: &str, params: &(impl Serialize + ?Sized), attachment: &[u8], reply: Reply) {
        let mut calls = self.calls.lock();
        if let Some(error) = calls.closed.clone() {
            drop(calls);
            return reply.deliver(Err(error));
        }
        calls.last_id += 1;
        calls.sent_count += u64::from(!matches!(reply, Reply::Ping));
        let id = calls.last_id;
        calls.pending.insert(id, reply);
        self.outbox.push(|out| frame::encode_call(&mut out.bytes, Some(id), method, &params, attachment));
    }

    /// Like [`Self::send`]. Dropping the future leaves the call running, and discards its response.
    pub fn request<P: Serialize + ?Sized>(
        &self,
        method: &str,
        params: &P,
        attachment: &[u8],
    ) -> impl Future<Output = Result<Json>> + use<P> {
        let (reply, response) = oneshot::channel();
        self.send(method, params, attachment, Reply::Task(reply));
        async move {
            response.await.unwrap_or_else(|_| {
                Err(plugd_protocol::RpcError::new(plugd_protocol::ErrorCode::PluginUnavailable, "the plugin stopped"))
            })
        }
    }

    pub fn ping(&self) {
        // A plugin may never respond to a call that timed out or was cancelled.
        self.calls.lock().pending.retain(|_, reply| !matches!(reply, Reply::Task(task) if task.is_closed()));
        self.send("ping", &Empty {}, &[], Reply::Ping);
    }

    pub fn get_activity(&self) -> Activity {
        let calls = self.calls.lock();
        let has_pending_call = calls.pending.values().any(|reply| !matches!(reply, Reply::Ping));
        Activity { sent_count: calls.sent_count, has_pending_call }
    }

    pub fn notify(&self, method: &str, params: &impl Serialize) {
        self.calls.lock().sent_count += 1;
        self.outbox.push(|out| frame::encode_call(&mut out.bytes, None, method, params, &[]));
    }

    pub fn respond(&self, id: u64, outcome: Result<HostResponse>) {
        let admitted = outcome.and_then(|response| {
            self.outbox.admit(response.result.text().len() + response.attachment.len(), &self.limits)?;
            Ok(response)
        });
        self.outbox.push(|out| match admitted {
            Ok(HostResponse { result, attachment, descriptors, sent: _sent }) => {
                if !descriptors.is_empty() {
                    out.descriptors.push((out.bytes.len(), descriptors));
                }
                frame::encode_response(&mut out.bytes, id, Ok(&result.0), &attachment);
            }
            Err(error) => frame::encode_response(&mut out.bytes, id, Err(&error), &[]),
        });
    }

    /// Delivers `response` to the caller of request `id`. A response with an unknown `id` is ignored.
    pub fn receive(&self, id: u64, response: Message<'_>) {
        let mut calls = self.calls.lock();
        let Some(reply) = calls.pending.remove(&id) else { return };
        calls.response_count += 1;
        drop(calls);
        reply.deliver(response.error.map_or(Ok(response.result.unwrap_or(RawValue::NULL)), Err));
    }

    pub fn get_progress(&self) -> Progress {
        let calls = self.calls.lock();
        Progress { response_count: calls.response_count, has_pending_call: !calls.pending.is_empty() }
    }

    /// Fails every call, those in flight and later ones, with `error`.
    pub fn close(&self, error: &RpcError) {
        let pending = {
            let mut calls = self.calls.lock();
            calls.closed.get_or_insert_with(|| error.clone());
            std::mem::take(&mut calls.pending)
        };
        self.outbox.close();
        pending.into_values().for_each(|reply| reply.deliver(Err(error.clone())));
    }

    /// Writes what is queued until the peer is closed.
    pub async fn write_to(&self, channel: &Channel) -> io::Result<()> {
        let mut outgoing = Outgoing::default();
        while self.outbox.next(&mut outgoing).await {
            let (mut start, mut attached) = (0, &[][..]);
            for (offset, descriptors) in &outgoing.descriptors {
                channel.write_all(&outgoing.bytes[start..*offset], attached).await?;
                (start, attached) = (*offset, descriptors);
            }
            channel.write_all(&outgoing.bytes[start..], attached).await?;
            self.busy_poll_for_response().await;
        }
        Ok(())
    }

    /// Keeps the thread polling for [`BUSY_POLL_DURATION`], since waking it would take longer than a fast call does.
    async fn busy_poll_for_response(&self) {
        let start_time = Instant::now();
        while self.get_progress().has_pending_call
            && !self.outbox.has_unwritten()
            && start_time.elapsed() < BUSY_POLL_DURATION
        {
            tokio::task::yield_now().await;
        }
    }
}
