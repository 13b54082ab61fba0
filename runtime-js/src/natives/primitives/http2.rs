//! The HTTP/2 client. A function that takes a stream's id does nothing once that stream is closed.

use plugd_primitives::http2::{Event, Http2Connection};

use super::call::{Handle, IntoValue, define_functions};
use crate::natives::Returned;

pub fn define(scope: &mut v8::PinScope, target: v8::Local<v8::Object>) -> Option<()> {
    define_functions! { scope, target,
        "createHttp2Connection" => |_call| Http2Connection::new().map(Handle),
        "advanceHttp2" => |call| call.with_handle(0, |connection: &mut Http2Connection, call| {
            let (events, output) = connection.advance(call.get_bytes(1));
            let events: Vec<_> = events.into_iter().map(|(id, event)| StreamEvent { id, event }).collect();
            Ok((events, output, connection.get_max_stream_count()))
        }),
        "sendHttp2Ping" => |call| call.with_handle(0, |connection: &mut Http2Connection, _| connection.send_ping()),
        "closeHttp2Connection" => |call| call.with_handle(0, |connection: &mut Http2Connection, _| {
            connection.close();
            Ok(())
        }),
        "openHttp2Stream" => |call| call.with_handle(0, |connection: &mut Http2Connection, call| {
            Ok(connection.open_stream(&call.get_byte_list(1), call.get_flag(2))? as usize)
        }),
        "writeHttp2Stream" => |call| call.with_handle(0, |connection: &mut Http2Connection, call| {
            if let Some(stream) = connection.get_stream(call.get_u32(1)) {
                stream.write(call.get_bytes(2), call.get_flag(3));
            }
            Ok(())
        }),
        "sendHttp2Trailers" => |call| call.with_handle(0, |connection: &mut Http2Connection, call| {
            connection.get_stream(call.get_u32(1)).map_or(Ok(()), |stream| stream.send_trailers(&call.get_byte_list(2)))
        }),
        "releaseHttp2Capacity" => |call| call.with_handle(0, |connection: &mut Http2Connection, call| {
            if let Some(stream) = connection.get_stream(call.get_u32(1)) {
                stream.release_capacity(call.get_length(2));
            }
            Ok(())
        }),
        "closeHttp2Stream" => |call| call.with_handle(0, |connection: &mut Http2Connection, call| {
            connection.close_stream(call.get_u32(1), call.get_optional_number(2).map(|code| code as u32));
            Ok(())
        }),
    }
    Some(())
}

struct StreamEvent {
    id: u32,
    event: Event,
}

/// `[id, type, value]`, as `Http2Event` of `js/lazy/primitives.ts` declares it.
impl IntoValue for StreamEvent {
    fn into_value<'s>(self, scope: &mut v8::PinScope<'s, '_>) -> Returned<'s> {
        let id = self.id as usize;
        match self.event {
            Event::Informational(headers) => (id, "informational", headers).into_value(scope),
            Event::Response { headers, is_last: false } => (id, "response", headers).into_value(scope),
            Event::Response { headers, is_last: true } => (id, "responseWithoutBody", headers).into_value(scope),
            Event::Data(bytes) => (id, "data", bytes).into_value(scope),
            Event::Trailers(headers) => (id, "trailers", headers).into_value(scope),
            Event::End => (id, "end", ()).into_value(scope),
            Event::Written => (id, "written", ()).into_value(scope),
            Event::Reset(error_code) => (id, "reset", error_code as usize).into_value(scope),
            Event::GoAway(error_code) => (id, "goaway", error_code as usize).into_value(scope),
            Event::Pong => (id, "pong", ()).into_value(scope),
            Event::Closed(error) => (id, "closed", error).into_value(scope),
        }
    }
}
