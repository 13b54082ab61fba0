//! One request and its response.

use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker, ready};

use bytes::Bytes;
use h2::client::ResponseFuture;
use h2::{Reason, RecvStream, SendStream};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri, Version};

use super::{Event, HeaderList, Notification, Notifier, to_header_error};
use crate::Result;

pub struct Stream {
    request_body: SendStream<Bytes>,
    response: ResponseState,
    notifier: Arc<Notifier>,
}

enum ResponseState {
    AwaitingHead(ResponseFuture),
    Receiving(RecvStream),
    Ended,
    Reset,
}

impl Stream {
    pub(super) fn new(
        response: ResponseFuture,
        request_body: SendStream<Bytes>,
        sender: mpsc::Sender<Notification>,
    ) -> Self {
        let notifier = Arc::new(Notifier { id: response.stream_id().as_u32(), sender });
        notifier.wake_by_ref();
        Self { request_body, response: ResponseState::AwaitingHead(response), notifier }
    }

    /// Each call leads to one [`Event::Written`].
    pub fn write(&mut self, bytes: &[u8], is_last: bool) {
        let chunk = PendingChunk { bytes: bytes.to_vec(), notifier: self.notifier.clone() };
        // This fails only after a reset, which `poll_events` reports.
        let _ = self.request_body.send_data(Bytes::from_owner(chunk), is_last);
    }

    /// Ends the request. `trailers` alternates names and values.
    pub fn send_trailers(&mut self, trailers: &[&[u8]]) -> Result<()> {
        self.request_body.send_trailers(build_header_map(trailers)?).map_err(to_header_error)
    }

    /// Lets the server send `byte_count` more bytes, once the plugin has consumed as many.
    pub fn release_capacity(&mut self, byte_count: usize) {
        if let ResponseState::Receiving(body) = &mut self.response {
            // This fails only for more bytes than were received.
            let _ = body.flow_control().release_capacity(byte_count);
        }
    }

    pub(super) fn reset(&mut self, reason: Reason) {
        self.request_body.send_reset(reason);
    }

    pub(super) fn poll_events(&mut self, emit: &mut impl FnMut(Event)) {
        let waker = Waker::from(self.notifier.clone());
        if let Poll::Ready(result) = self.poll_until_reset(&mut Context::from_waker(&waker), emit) {
            self.response = ResponseState::Reset;
            emit(Event::Reset(result.unwrap_or_else(|error| get_reset_reason(&error)).into()));
        }
    }

    fn poll_until_reset(
        &mut self,
        context: &mut Context,
        emit: &mut impl FnMut(Event),
    ) -> Poll<std::result::Result<Reason, h2::Error>> {
        if let ResponseState::AwaitingHead(response) = &mut self.response {
            while let Poll::Ready(Some(Ok(head))) = response.poll_informational(context) {
                emit(Event::Informational(list_headers(Some(head.status()), head.headers())));
            }
            let (head, body) = ready!(Pin::new(response).poll(context))?.into_parts();
            let headers = list_headers(Some(head.status), &head.headers);
            emit(Event::Response { headers, is_last: body.is_end_stream() });
            self.response = ResponseState::Receiving(body);
        }
        if let ResponseState::Receiving(body) = &mut self.response {
            while let Some(chunk) = ready!(body.poll_data(context)) {
                emit(Event::Data(chunk?.into()));
            }
            if let Some(trailers) = ready!(body.poll_trailers(context))? {
                emit(Event::Trailers(list_headers(None, &trailers)));
            }
            emit(Event::End);
            self.response = ResponseState::Ended;
        }
        if matches!(self.response, ResponseState::Reset) {
            Poll::Pending
        } else {
            self.request_body.poll_reset(context)
        }
    }
}

fn get_reset_reason(error: &h2::Error) -> Reason {
    match error.reason() {
        // The server did not process this stream, so the caller can retry it.
        Some(Reason::NO_ERROR) if error.is_go_away() => Reason::REFUSED_STREAM,
        reason => reason.unwrap_or(Reason::INTERNAL_ERROR),
    }
}

/// `h2` drops it once flow control has let all of it through, which completes the write.
struct PendingChunk {
    bytes: Vec<u8>,
    notifier: Arc<Notifier>,
}

impl AsRef<[u8]> for PendingChunk {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for PendingChunk {
    fn drop(&mut self) {
        let _ = self.notifier.sender.send(Notification::Written(self.notifier.id));
    }
}

pub(super) fn build_request(headers: &[&[u8]]) -> Result<Request<()>> {
    let (mut request, mut uri) = (Request::builder().version(Version::HTTP_2), Uri::builder());
    let mut regular_headers = Vec::new();
    for &[name, value] in headers.as_chunks().0 {
        match name {
            b":method" => request = request.method(value),
            b":protocol" => request = request.extension(h2::ext::Protocol::from(&*String::from_utf8_lossy(value))),
            b":scheme" => uri = uri.scheme(value),
            b":authority" => uri = uri.authority(value),
            b":path" => uri = uri.path_and_query(value),
            _ => regular_headers.extend([name, value]),
        }
    }
    let mut request = request.uri(uri.build().map_err(to_header_error)?).body(()).map_err(to_header_error)?;
    *request.headers_mut() = build_header_map(&regular_headers)?;
    Ok(request)
}

fn build_header_map(headers: &[&[u8]]) -> Result<HeaderMap> {
    let mut map = HeaderMap::new();
    for [name, value] in headers.as_chunks().0 {
        let name = HeaderName::from_bytes(name).map_err(to_header_error)?;
        map.try_append(name, HeaderValue::from_bytes(value).map_err(to_header_error)?).map_err(to_header_error)?;
    }
    Ok(map)
}

fn list_headers(status: Option<http::StatusCode>, headers: &HeaderMap) -> HeaderList {
    let mut list: HeaderList = status.iter().flat_map(|status| [":status".into(), status.as_str().into()]).collect();
    for (name, value) in headers {
        list.extend([name.to_string(), value.as_bytes().iter().copied().map(char::from).collect()]);
    }
    list
}
