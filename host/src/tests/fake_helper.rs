//! Replaces V8 with a channel that the test controls. A `sleep` process is there for the host to watch and kill.

use std::os::unix::net::UnixStream as StdUnixStream;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use plugd_os::channel::Channel;
use plugd_os::process::Process;
use plugd_protocol::Limits;
use plugd_protocol::frame::{self, Frame};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::sync::mpsc;

use super::fixture::PLUGIN_ID;
use crate::Result;
use crate::helper::{Helper, HelperSource};

pub struct FakeHelperSource {
    /// Receives each helper that runs the plugin under test.
    helpers: mpsc::UnboundedSender<FakeHelper>,
}

/// The helper's end of the channel. Dropping it is a crash.
pub struct FakeHelper {
    stream: UnixStream,
    received_bytes: Vec<u8>,
    initialize_request: Value,
    _process: tokio::process::Child,
}

impl FakeHelperSource {
    pub fn create() -> (Arc<Self>, mpsc::UnboundedReceiver<FakeHelper>) {
        let (helpers, receiver) = mpsc::unbounded_channel();
        (Arc::new(Self { helpers }), receiver)
    }

    fn start_helper(&self) -> Result<Helper> {
        let child = tokio::process::Command::new("sleep").arg("600").kill_on_drop(true).spawn()?;
        let process = Process::open(child.id().unwrap().cast_signed())?;
        let (channel, helper_end) = Channel::pair()?;
        let stream = StdUnixStream::from(helper_end);
        stream.set_nonblocking(true)?;
        let stream = UnixStream::from_std(stream)?;
        let mut helper =
            FakeHelper { stream, received_bytes: Vec::new(), initialize_request: Value::Null, _process: child };
        let helpers = self.helpers.clone();
        tokio::spawn(async move {
            helper.initialize_request = helper.receive().await?;
            if helper.initialize_request["params"]["plugin"]["id"] == PLUGIN_ID {
                return helpers.send(helper).ok();
            }
            // An official plugin, which registers nothing and is stopped again.
            helper.activate(json!({})).await;
            let request = helper.receive().await?;
            helper.respond(&request, Value::Null).await;
            Some(())
        });
        Ok(Helper { process, channel })
    }
}

impl HelperSource for FakeHelperSource {
    fn take_helper(&self, _: plugd_os::zygote::HelperKind) -> BoxFuture<'_, Result<Helper>> {
        std::future::ready(self.start_helper()).boxed()
    }
}

impl FakeHelper {
    pub async fn activate(&mut self, registrations: Value) {
        self.respond(&self.initialize_request.clone(), registrations).await;
    }

    /// Returns the next message other than a watchdog ping, or `None` once the host has closed the channel.
    pub async fn receive(&mut self) -> Option<Value> {
        loop {
            while let Some(frame) = Frame::first(&self.received_bytes, &Limits::default()).unwrap() {
                let (message, length) = (serde_json::from_slice::<Value>(frame.json).unwrap(), frame.encoded_len());
                self.received_bytes.drain(..length);
                if message["method"] != "ping" {
                    return Some(message);
                }
            }
            self.stream.read_buf(&mut self.received_bytes).await.ok().filter(|count| *count > 0)?;
        }
    }

    pub async fn expect(&mut self, method: &str) -> Value {
        let message = self.receive().await.unwrap();
        assert_eq!(message["method"], method);
        message
    }

    pub async fn respond(&mut self, request: &Value, result: Value) {
        self.send(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).await;
    }

    pub async fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params})).await;
    }

    async fn send(&mut self, message: Value) {
        let mut bytes = Vec::new();
        frame::encode(&mut bytes, &[], |out| serde_json::to_writer(out, &message).unwrap());
        // The host may have killed this helper, which the test then observes on the host's side.
        let _ = self.stream.write_all(&bytes).await;
    }
}
