//! Compression, TLS and WebSocket framing.

use plugd_primitives::compression::{self, Codec};
use plugd_primitives::tls::{TlsOptions, TlsSession, TrustStore};
use plugd_primitives::websocket::{Message, WebSocketCodec};

use super::call::{Handle, IntoValue, define_functions};
use crate::natives::Returned;

pub fn define(scope: &mut v8::PinScope, target: v8::Local<v8::Object>) -> Option<()> {
    define_functions! { scope, target,
        "closeHandle" => |call| call.close_handle(0),

        "crc32" => |call| compression::update_crc32(call.get_u32(1), &call.get_data(0)) as usize,
        "deflateWhole" => |call| {
            let [window_bits, level] = [1, 2].map(|index| call.get_optional_number(index).unwrap_or_default() as i32);
            compression::deflate_whole(call.get_bytes(0), window_bits, level)
        },
        "createCodec" => |call| {
            let parameters: Vec<_> = call.get_bytes(1).as_chunks().0.iter().copied().map(i32::from_ne_bytes).collect();
            compression::create_codec(&call.get_text(0), &parameters, call.get_bytes(2)).map(Handle)
        },
        "runCodec" => |call| call.with_handle(0, |codec: &mut Box<dyn Codec>, call| {
            let flush_mode = call.get_u32(2) as i32;
            let input = call.get_bytes(1);
            let (output, progress) = compression::run_codec(codec.as_mut(), input, flush_mode, call.get_length(3))?;
            Ok((output, progress.read_count, progress.has_ended))
        }),
        "setCodecLevel" => |call| call.with_handle(0, |codec: &mut Box<dyn Codec>, call| {
            codec.set_level(call.get_optional_number(1).unwrap_or(-1.0) as i32);
            Ok(())
        }),

        "createTrustStore" => |call| Handle(TrustStore::new(&call.get_byte_list(0))),
        "createTlsSession" => |call| TlsSession::new(TlsOptions {
            server_name: &call.get_text(0),
            alpn_protocols: call.get_byte_list(1),
            allows_tls12: call.get_flag(2),
            allows_tls13: call.get_flag(3),
            client_chain: call.get_byte_list(4),
            client_key: call.get_bytes(5),
        }).map(Handle),
        "decryptTls" => |call| call.with_handle(0, |session: &mut TlsSession, call| {
            Ok((session.decrypt(call.get_bytes(1))?, session.is_handshaking(), session.has_peer_closed()))
        }),
        "encryptTls" => |call| {
            call.with_handle(0, |session: &mut TlsSession, call| session.encrypt(call.get_bytes(1), call.get_flag(2)))
        },
        "getTlsParameters" => |call| call.with_handle(0, |session: &mut TlsSession, _| {
            Ok((session.get_version(), session.get_cipher_suite(), session.get_alpn_protocol()))
        }),
        "getTlsPeerChain" => |call| call.with_handle(0, |session: &mut TlsSession, _| {
            Ok(session.get_peer_chain().iter().map(|certificate| certificate.to_vec()).collect::<Vec<_>>())
        }),
        "verifyTlsChain" => |call| call.with_handle(0, |session: &mut TlsSession, call| {
            call.with_handle(1, |store: &mut TrustStore, _| session.verify_chain(store))
        }),

        "createWebSocketCodec" => |call| Handle(WebSocketCodec::new(call.get_length(0))),
        "decodeWebSocket" => |call| call.with_handle(0, |codec: &mut WebSocketCodec, call| {
            let (mut messages, error) = codec.decode(call.get_bytes(1));
            messages.retain(|message| matches!(message, Message::Text(_) | Message::Binary(_) | Message::Close(_)));
            Ok((messages, codec.take_output(), error))
        }),
        "encodeWebSocket" => |call| call.with_handle(0, |codec: &mut WebSocketCodec, call| {
            let binary = call.get_optional_bytes(1).map(|bytes| Message::binary(bytes.to_vec()));
            codec.encode(binary.unwrap_or_else(|| Message::text(call.get_text(1))))?;
            Ok(codec.take_output())
        }),
        "encodeWebSocketClose" => |call| call.with_handle(0, |codec: &mut WebSocketCodec, call| {
            codec.encode_close(call.get_optional_number(1).map(|code| code as u16), call.get_text(2))?;
            Ok(codec.take_output())
        }),
    }
    Some(())
}

/// The status that stands for a close frame without one.
const NO_STATUS_RECEIVED: u16 = 1005;

/// A string, a `Uint8Array`, or `[code, reason]` for a close frame.
impl IntoValue for Message {
    fn into_value<'s>(self, scope: &mut v8::PinScope<'s, '_>) -> Returned<'s> {
        match self {
            Self::Text(text) => text.as_str().into_value(scope),
            Self::Close(frame) => {
                let code = frame.as_ref().map_or(NO_STATUS_RECEIVED, |frame| frame.code.into());
                (usize::from(code), frame.as_ref().map_or("", |frame| frame.reason.as_str()), ()).into_value(scope)
            }
            binary => Vec::from(binary.into_data()).into_value(scope),
        }
    }
}
