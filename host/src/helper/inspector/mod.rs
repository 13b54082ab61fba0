//! Relays the Chrome DevTools protocol between one debugger and the helpers of a plugin that is being developed.
//!
//! A reload starts a new helper beside the old one. The debugger is always attached to the newest helper that is alive,
//! so it returns to the old one if the new one fails to activate.

mod debugger;

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use debugger::Debugger;
use parking_lot::Mutex;
use plugd_os::channel::Channel;
use plugd_protocol::Limits;
use plugd_protocol::inspector::{self, InspectorCommand, InspectorEvent};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio_util::sync::CancellationToken;

use super::Peer;
use crate::wire::{Outbox, Outgoing};

pub struct Inspector {
    plugin_directory: String,
    pub limits: Limits,
    /// Cancelling it disconnects the debugger, and lets every helper run on without one.
    pub closed: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The queue of each helper's inspector socket, oldest helper first.
    helpers: Vec<Arc<Outbox>>,
    debugger: Option<Debugger>,
    /// Changes with the debugger and with its helper. Messages of an earlier session are discarded.
    session_id: u64,
}

impl Inspector {
    pub fn new(plugin_directory: String, limits: Limits, closed: CancellationToken) -> Arc<Self> {
        Arc::new(Self { plugin_directory, limits, closed, state: Mutex::default() })
    }

    /// Attaches the debugger to a new helper of the kind `Inspected`. Nothing may have been written to `channel` yet.
    pub async fn add_helper(self: &Arc<Self>, channel: &Channel, peer: Arc<Peer>) -> io::Result<()> {
        let (socket, helper_end) = UnixStream::pair()?;
        channel.write_all(&[0], &[helper_end.try_clone()?.into(), helper_end.into()]).await?;
        socket.set_nonblocking(true)?;
        let (reader, writer) = tokio::net::UnixStream::from_std(socket)?.into_split();
        let outbox = Arc::<Outbox>::default();
        self.state.lock().start_session(|state| state.helpers.push(outbox.clone()));
        push_command(&outbox, &InspectorCommand::Start { plugin_directory: self.plugin_directory.clone() });

        let inspector = self.clone();
        tokio::spawn(async move {
            tokio::select! {
                _ = inspector.read_events(BufReader::new(reader), &peer) => {}
                _ = write_commands(&outbox, writer) => {}
                () = inspector.closed.cancelled() => {}
            }
            outbox.close();
            peer.pauses.set_paused(false);
            inspector.state.lock().remove_helper(&outbox);
        });
        Ok(())
    }

    /// Replaces the previous debugger. Returns the queue of messages for the new one, each of which is one line.
    pub fn connect_debugger(&self) -> Arc<Outbox> {
        let outbox = Arc::<Outbox>::default();
        self.state.lock().start_session(|state| state.debugger = Some(Debugger::new(outbox.clone())));
        outbox
    }

    pub fn disconnect_debugger(&self, outbox: &Arc<Outbox>) {
        let mut state = self.state.lock();
        if state.debugger.as_ref().is_some_and(|debugger| Arc::ptr_eq(&debugger.outbox, outbox)) {
            state.start_session(|state| state.debugger = None);
        }
    }

    /// Handles a message from the debugger that `outbox` belongs to.
    pub fn receive_command(&self, outbox: &Arc<Outbox>, text: String) {
        let State { helpers, debugger, session_id } = &mut *self.state.lock();
        let Some(debugger) = debugger.as_mut().filter(|debugger| Arc::ptr_eq(&debugger.outbox, outbox)) else { return };
        if debugger.accept_command(&text, &self.limits)
            && let Some(helper) = helpers.last()
        {
            push_command(helper, &InspectorCommand::Dispatch { session_id: *session_id, text });
        }
    }

    async fn read_events(&self, mut reader: impl AsyncRead + Unpin, peer: &Peer) -> io::Result<()> {
        loop {
            let length = reader.read_u32_le().await?;
            let mut json = Vec::new();
            (&mut reader)
                .take(u64::from(length).min(self.limits.message_bytes() as u64))
                .read_to_end(&mut json)
                .await?;
            if json.len() < length as usize {
                tracing::warn!("dropped an inspector message of {length} bytes (limit messageMib)");
                let mut remainder = (&mut reader).take(u64::from(length) - json.len() as u64);
                tokio::io::copy(&mut remainder, &mut tokio::io::sink()).await?;
                continue;
            }
            match serde_json::from_slice(&json)? {
                InspectorEvent::Paused => peer.pauses.set_paused(true),
                InspectorEvent::Resumed => peer.pauses.set_paused(false),
                InspectorEvent::Message { session_id, call_id, text } => {
                    let Some(outbox) = self.state.lock().forward_message(session_id, call_id, &text) else { continue };
                    let _stall = peer.begin_host_stall();
                    outbox.wait_until_queued_below(self.limits.queue_bytes()).await;
                }
            }
        }
    }
}

impl State {
    /// Ends the current session, applies `change`, and restores the debugger's state in the newest helper.
    fn start_session(&mut self, change: impl FnOnce(&mut Self)) {
        if let Some(helper) = self.helpers.last() {
            push_command(helper, &InspectorCommand::Disconnect);
            if let Some(debugger) = &mut self.debugger {
                debugger.end_session();
            }
        }
        self.session_id += 1;
        change(self);
        if let (Some(helper), Some(debugger)) = (self.helpers.last(), &self.debugger) {
            for text in debugger.list_commands_to_replay() {
                push_command(helper, &InspectorCommand::Dispatch { session_id: self.session_id, text });
            }
        }
    }

    fn remove_helper(&mut self, outbox: &Arc<Outbox>) {
        let remove = |state: &mut Self| state.helpers.retain(|helper| !Arc::ptr_eq(helper, outbox));
        if self.helpers.last().is_some_and(|newest| Arc::ptr_eq(newest, outbox)) {
            self.start_session(remove);
        } else {
            remove(self);
        }
    }

    /// Returns the debugger's queue, unless the message belongs to an earlier session.
    fn forward_message(&mut self, session_id: u64, call_id: Option<i32>, text: &str) -> Option<Arc<Outbox>> {
        let debugger = self.debugger.as_mut().filter(|_| session_id == self.session_id)?;
        debugger.forward_message(call_id, text);
        Some(debugger.outbox.clone())
    }
}

fn push_command(outbox: &Outbox, command: &InspectorCommand) {
    outbox.push(|outgoing| inspector::encode(&mut outgoing.bytes, command));
}

async fn write_commands(outbox: &Outbox, mut writer: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut outgoing = Outgoing::default();
    while outbox.next(&mut outgoing).await {
        writer.write_all(&outgoing.bytes).await?;
    }
    Ok(())
}
