//! The client side of an HTTP/2 connection: the `h2` crate, polled by hand over buffers in memory.

mod io;
mod stream;

use std::collections::BTreeMap;
use std::pin::{Pin, pin};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use bytes::Bytes;
use h2::client::{Builder, Connection, SendRequest};
use h2::{Ping, PingPong, Reason};

use self::io::MemoryIo;
use self::stream::Stream;
use crate::{Error, Result};

/// The most that the server can send on a stream that the plugin does not read.
const STREAM_WINDOW_BYTES: u32 = 1 << 20;
/// Large enough that unread streams do not stall the others.
const CONNECTION_WINDOW_BYTES: u32 = 1 << 30;
/// Applies until the server's settings arrive.
const INITIAL_MAX_STREAM_COUNT: usize = 100;
const MAX_HEADER_LIST_BYTES: u32 = 128 << 10;

/// Names and values, alternating. Each character is one byte, as in Latin-1.
pub type HeaderList = Vec<String>;

pub enum Event {
    /// A response with a 1xx status.
    Informational(HeaderList),
    Response {
        headers: HeaderList,
        is_last: bool,
    },
    Data(Vec<u8>),
    Trailers(HeaderList),
    End,
    /// The oldest pending `write` has been sent, or discarded by a reset.
    Written,
    /// Contains the error code of `RST_STREAM`.
    Reset(u32),
    /// The server accepts no new stream. Contains the error code of `GOAWAY`.
    GoAway(u32),
    Pong,
    Closed(Option<Error>),
}

/// Each event with its stream's id, or with 0 if it is the connection's.
pub type Events = Vec<(u32, Event)>;

pub struct Http2Connection {
    io: MemoryIo,
    /// `None` once the connection has ended.
    connection: Option<Connection<MemoryIo>>,
    /// `None` once no new stream can be opened.
    sender: Option<SendRequest<Bytes>>,
    pings: PingPong,
    streams: BTreeMap<u32, Stream>,
    notifier: mpsc::Sender<Notification>,
    notifications: mpsc::Receiver<Notification>,
}

/// Each contains a stream's id, or 0 for the connection.
enum Notification {
    Woken(u32),
    Written(u32),
}

struct Notifier {
    id: u32,
    /// Sending fails only while the connection is being dropped.
    sender: mpsc::Sender<Notification>,
}

impl Wake for Notifier {
    fn wake(self: Arc<Self>) {
        let _ = self.sender.send(Notification::Woken(self.id));
    }
}

impl Http2Connection {
    pub fn new() -> Result<Self> {
        let io = MemoryIo::default();
        let handshake = Builder::new()
            .enable_push(false)
            .initial_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .initial_max_send_streams(INITIAL_MAX_STREAM_COUNT)
            .max_header_list_size(MAX_HEADER_LIST_BYTES)
            .handshake(io.clone());
        let Poll::Ready(result) = pin!(handshake).poll(&mut Context::from_waker(Waker::noop())) else {
            unreachable!("the handshake only writes, and `MemoryIo` accepts every write");
        };
        let (sender, mut connection) = result.map_err(to_session_error)?;
        let pings = connection.ping_pong().expect("this is the first call");
        let (notifier, notifications) = mpsc::channel();
        let streams = BTreeMap::new();
        Ok(Self { io, connection: Some(connection), sender: Some(sender), pings, streams, notifier, notifications })
    }

    /// Returns the new stream's id. `headers` alternates names and values, and includes the pseudo-headers.
    pub fn open_stream(&mut self, headers: &[&[u8]], has_body: bool) -> Result<u32> {
        let closed = || Error::new("ERR_HTTP2_GOAWAY_SESSION", "New streams cannot be created after a GOAWAY");
        // Unlike the original, a clone queues its request when the server's limit of streams is reached.
        let mut sender = self.sender.clone().ok_or_else(closed)?;
        let (response, body) =
            sender.send_request(stream::build_request(headers)?, !has_body).map_err(to_header_error)?;
        let id = response.stream_id().as_u32();
        self.streams.insert(id, Stream::new(response, body, self.notifier.clone()));
        Ok(id)
    }

    pub fn get_stream(&mut self, id: u32) -> Option<&mut Stream> {
        self.streams.get_mut(&id)
    }

    /// Frees the stream. If it is still open and `error_code` is `None`, what was written is sent first.
    pub fn close_stream(&mut self, id: u32, error_code: Option<u32>) {
        if let (Some(mut stream), Some(error_code)) = (self.streams.remove(&id), error_code) {
            stream.reset(error_code.into());
        }
    }

    /// Only one ping can be pending.
    pub fn send_ping(&mut self) -> Result<()> {
        self.pings.send_ping(Ping::opaque()).map_err(to_session_error)
    }

    /// Sends `GOAWAY` and ends the connection, once every stream is closed.
    pub fn close(&mut self) {
        self.sender = None;
    }

    /// Processes `input` and the calls since the last `advance`. Returns the events, and the bytes to send.
    pub fn advance(&mut self, input: &[u8]) -> (Events, Vec<u8>) {
        self.io.append_input(input);
        let mut events = Events::new();
        let result = self.poll_until_idle(&mut events);
        let mut context = Context::from_waker(Waker::noop());
        if let Poll::Ready(Ok(_)) = self.pings.poll_pong(&mut context) {
            events.push((0, Event::Pong));
        }
        if let Some(Poll::Ready(Err(error))) = self.sender.as_mut().map(|sender| sender.poll_ready(&mut context)) {
            self.sender = None;
            if error.is_go_away() && error.is_remote() {
                events.insert(0, (0, Event::GoAway(error.reason().unwrap_or(Reason::NO_ERROR).into())));
            }
        }
        if let Poll::Ready(result) = result {
            self.connection = None;
            events.push((0, Event::Closed(result.err().map(to_session_error))));
        }
        (events, self.io.take_output())
    }

    fn poll_until_idle(&mut self, events: &mut Events) -> Poll<std::result::Result<(), h2::Error>> {
        let Some(connection) = &mut self.connection else { return Poll::Pending };
        let waker = Waker::from(Arc::new(Notifier { id: 0, sender: self.notifier.clone() }));
        loop {
            let result = Pin::new(&mut *connection).poll(&mut Context::from_waker(&waker));
            let mut is_idle = true;
            for notification in self.notifications.try_iter() {
                match notification {
                    Notification::Written(id) => events.push((id, Event::Written)),
                    Notification::Woken(0) => is_idle = false,
                    Notification::Woken(id) => {
                        if let Some(stream) = self.streams.get_mut(&id) {
                            stream.poll_events(&mut |event| events.push((id, event)));
                        }
                    }
                }
            }
            if is_idle || result.is_ready() {
                return result;
            }
        }
    }

    /// Returns the server's `SETTINGS_MAX_CONCURRENT_STREAMS`.
    pub fn get_max_stream_count(&self) -> usize {
        self.connection.as_ref().map_or(0, Connection::max_concurrent_send_streams).min(u32::MAX as usize)
    }
}

fn to_session_error(error: h2::Error) -> Error {
    Error::new(if error.is_remote() { "ERR_HTTP2_SESSION_ERROR" } else { "ERR_HTTP2_ERROR" }, error)
}

fn to_header_error(cause: impl std::fmt::Display) -> Error {
    Error::new("ERR_HTTP2_INVALID_HEADER_VALUE", format_args!("invalid HTTP/2 headers: {cause}"))
}
