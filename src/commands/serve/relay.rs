//! Relays the client on standard input and output to the previous daemon during a takeover, and records what the new
//! host needs to continue that connection.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;

use plugd_client::{Envelope, encode_call, encode_response};
use plugd_protocol::client::{HANDOVER_NOTIFICATION, Method, methods};
use plugd_protocol::{ErrorCode, Json, RpcError};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

const SUBSCRIBE_METHOD: &str = methods::EventsSubscribe::NAME;
/// The methods whose effect lasts only as long as the connection or the daemon.
const STATEFUL_METHODS: [&str; 7] = [
    SUBSCRIBE_METHOD,
    methods::EventsUnsubscribe::NAME,
    methods::AppRegister::NAME,
    methods::PluginsDevelop::NAME,
    methods::WorkspaceClose::NAME,
    methods::WorkspaceHold::NAME,
    methods::WorkspaceOpen::NAME,
];

type Input = BufReader<Box<dyn AsyncRead + Unpin + Send>>;
type Output = Box<dyn AsyncWrite + Unpin + Send>;

pub enum RelayOutcome {
    InputClosed,
    DaemonClosed,
}

pub struct StdioRelay {
    input: Input,
    output: Output,
    /// The start of a request whose line is incomplete.
    partial_line: Vec<u8>,
    state: ConnectionState,
}

#[derive(Default)]
struct ConnectionState {
    request_count: u64,
    /// The requests without a response, by the JSON text of their id.
    pending_requests: HashMap<String, PendingRequest>,
    /// The successful calls of [`STATEFUL_METHODS`], in order.
    stateful_calls: Vec<StatefulCall>,
    is_handed_over: bool,
}

struct PendingRequest {
    sequence_number: u64,
    id: Json,
    method: String,
    line: Vec<u8>,
}

struct StatefulCall {
    method: String,
    params: Value,
    subscription_id: Option<u64>,
}

#[derive(Deserialize)]
struct EventNotification {
    subscription: u64,
    result: EventPositions,
}

#[derive(Deserialize)]
struct EventPositions {
    events: Vec<EventPosition>,
}

#[derive(Deserialize)]
struct EventPosition {
    seq: Option<u64>,
}

impl StdioRelay {
    pub fn open() -> io::Result<Self> {
        Ok(Self {
            input: BufReader::new(plugd_os::stdio::open_input()?),
            output: plugd_os::stdio::open_output()?,
            partial_line: Vec::new(),
            state: ConnectionState::default(),
        })
    }

    /// Returns when `daemon` closes the connection.
    pub async fn run(&mut self, daemon: UnixStream) -> io::Result<RelayOutcome> {
        let (daemon_output, mut daemon_input) = daemon.into_split();
        let state = RefCell::new(&mut self.state);
        let mut is_input_closed = false;
        let forward_requests = async {
            while self.input.read_until(b'\n', &mut self.partial_line).await? > 0 {
                let line = std::mem::take(&mut self.partial_line);
                state.borrow_mut().record_request(&line);
                // After a failed write the request stays pending, and the other direction ends the relay.
                let _ = daemon_input.write_all(&line).await;
            }
            is_input_closed = true;
            let _ = daemon_input.shutdown().await;
            std::future::pending::<io::Result<()>>().await
        };
        let forward_responses = async {
            let mut daemon_output = BufReader::new(daemon_output);
            let mut line = Vec::new();
            while daemon_output.read_until(b'\n', &mut line).await.is_ok() && line.ends_with(b"\n") {
                let is_for_client = state.borrow_mut().record_daemon_message(&line);
                if is_for_client {
                    self.output.write_all(&line).await?;
                    self.output.flush().await?;
                }
                line.clear();
            }
            io::Result::Ok(())
        };
        tokio::select! {
            outcome = forward_requests => outcome?,
            outcome = forward_responses => outcome?,
        }
        if is_input_closed && !self.state.is_handed_over {
            return Ok(RelayOutcome::InputClosed);
        }
        self.output.write_all(&self.state.encode_final_messages()).await?;
        self.output.flush().await?;
        Ok(RelayOutcome::DaemonClosed)
    }

    /// Returns the requests that the new host must read first, then the client's streams.
    pub fn into_streams(self) -> (Vec<u8>, Input, Output) {
        let mut requests = Vec::new();
        // As notifications they get no second response. Subscription ids count from 1, so they come out the same.
        for StatefulCall { method, params, .. } in self.state.stateful_calls {
            requests.extend(encode_call(None, &method, params));
        }
        let mut pending_requests: Vec<_> = self.state.pending_requests.into_values().collect();
        pending_requests.sort_by_key(|request| request.sequence_number);
        requests.extend(pending_requests.into_iter().flat_map(|request| request.line));
        requests.extend(self.partial_line);
        (requests, self.input, self.output)
    }
}

impl ConnectionState {
    fn record_request(&mut self, line: &[u8]) {
        if let Ok(Envelope { id: Some(id), method: Some(method), .. }) = Envelope::parse(line) {
            self.request_count += 1;
            let request = PendingRequest { sequence_number: self.request_count, id, method, line: line.to_owned() };
            self.pending_requests.insert(request.id.text().to_owned(), request);
        }
    }

    /// Returns whether to pass the message on.
    fn record_daemon_message(&mut self, line: &[u8]) -> bool {
        match Envelope::parse(line) {
            Ok(Envelope { id: Some(id), result, .. }) => {
                if let (Some(request), Some(result)) = (self.pending_requests.remove(id.text()), result)
                    && STATEFUL_METHODS.contains(&request.method.as_str())
                {
                    let params = Envelope::parse(&request.line).and_then(|request| request.params.parse());
                    let params = params.ok().filter(Value::is_object).unwrap_or_else(|| json!({}));
                    let subscription_id = result.parse().ok().filter(|_| request.method == SUBSCRIBE_METHOD);
                    self.stateful_calls.push(StatefulCall { method: request.method, params, subscription_id });
                }
            }
            Ok(Envelope { method: Some(method), .. }) if method == HANDOVER_NOTIFICATION => self.is_handed_over = true,
            Ok(Envelope { params, .. }) => {
                if let Ok(notification) = params.parse() {
                    self.record_position(notification);
                }
            }
            Err(_) => {}
        }
        !self.is_handed_over
    }

    /// Makes a session's subscription resume after the last event that the client has received.
    fn record_position(&mut self, EventNotification { subscription, result }: EventNotification) {
        if let Some(call) = self.stateful_calls.iter_mut().find(|call| call.subscription_id == Some(subscription))
            && call.params["sessionId"].is_string()
            && let Some(seq) = result.events.iter().rev().find_map(|event| event.seq)
        {
            call.params["after"] = seq.into();
        }
    }

    /// Returns what the client must be told about the change of daemon.
    fn encode_final_messages(&mut self) -> Vec<u8> {
        let mut messages = Vec::new();
        if !self.is_handed_over {
            // The daemon may have run these requests before it died, so they must not run again.
            let error = RpcError::new(ErrorCode::SystemError, "the previous daemon exited during the request");
            for (_, request) in self.pending_requests.drain() {
                messages.extend(encode_response(&request.id, Err(&error)));
            }
        }
        // Every plugin restarts, so a subscriber to host events must list them again.
        for call in self.stateful_calls.iter().filter(|call| !call.params["sessionId"].is_string()) {
            if let Some(subscription) = call.subscription_id {
                let params = json!({"subscription": subscription, "result": {"events": [{"type": "lagged"}]}});
                messages.extend(encode_call(None, "event", params));
            }
        }
        messages
    }
}
