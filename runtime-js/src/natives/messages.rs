//! Turns frames into JavaScript values, and JSON text into frames.

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use plugd_protocol::frame::Frame;
use plugd_protocol::{Json, Limits, RpcError, json};
use v8::{ValueViewData, simdutf};

use super::{Arguments, Returned, Value, array, byte_array, set, string, with_bytes};
use crate::{busy_poll, channel, memory};

/// Small messages are parsed together, as one array of about this size.
const BATCH_BYTES: usize = 16 << 10;
/// From this size on, a message is parsed in place. Fresh pages for a copy would cost more than the parsing.
const IN_PLACE_BYTES: usize = 128 << 10;
/// More than any message needs around its payload.
const ENVELOPE_BYTES: usize = 64;

thread_local! {
    static LIMITS: Cell<Limits> = Cell::new(Limits::default());
    static BATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// An array of the next messages that have arrived in full.
pub fn parse_next_messages<'s>(scope: &mut v8::PinScope<'s, '_>) -> Returned<'s> {
    BATCH.with_borrow_mut(|batch| {
        let (mut large_message, mut attachments, mut message_count) = (None, Vec::new(), 0);
        batch.clear();
        channel::take_frames(|frame| {
            if large_message.is_some() {
                return false;
            }
            if batch.len() + frame.json.len() <= BATCH_BYTES {
                batch.push(if batch.is_empty() { b'[' } else { b',' });
                batch.extend_from_slice(frame.json);
                attachments.extend(copy_attachment(scope, frame).map(|bytes| (message_count, bytes)));
                message_count += 1;
                return true;
            }
            if batch.is_empty() {
                large_message = Some(parse_message(scope, frame));
            }
            batch.is_empty()
        });
        if batch.is_empty() {
            return array(scope, &[large_message?]);
        }
        batch.push(b']');
        let messages = parse(scope, batch).cast::<v8::Array>();
        for (index, bytes) in attachments {
            set(scope, messages.get_index(scope, index)?.cast(), "attachment", bytes);
        }
        Some(messages.into())
    })
}

pub fn take_messages<'s>(scope: &mut v8::PinScope<'s, '_>, _: &Arguments<'s>) -> Returned<'s> {
    parse_next_messages(scope)
}

fn parse_message<'s>(scope: &mut v8::PinScope<'s, '_>, frame: &Frame) -> Value<'s> {
    let message = parse(scope, frame.json);
    if let Some(bytes) = copy_attachment(scope, frame) {
        set(scope, message.cast(), "attachment", bytes);
    }
    message
}

/// Returns `None` if `frame` has no attachment.
fn copy_attachment<'s>(scope: &v8::PinScope<'s, '_>, frame: &Frame) -> Returned<'s> {
    if frame.attachment.is_empty() {
        return None;
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(frame.attachment.len()).unwrap_or_else(|_| channel::exit_out_of_memory());
    bytes.extend_from_slice(frame.attachment);
    byte_array(scope, bytes)
}

#[allow(unsafe_code)]
fn parse<'s>(scope: &mut v8::PinScope<'s, '_>, json: &[u8]) -> Value<'s> {
    let text = if json.len() >= IN_PLACE_BYTES && json.is_ascii() {
        // SAFETY: the string is read only by the parser below, which copies what it keeps. It would keep a slice
        // for a syntax error, but that ends the process.
        v8::String::new_external_onebyte_static(scope, unsafe { &*std::ptr::from_ref(json) })
    } else {
        v8::String::new_from_utf8(scope, json, v8::NewStringType::Normal)
    };
    text.and_then(|text| v8::json::parse(scope, text)).expect("the host sends JSON")
}

/// Every helper parses these names. Interning them in the zygote keeps the pages of V8's string table shared.
pub fn intern_limit_names<'s>(scope: &mut v8::PinScope<'s, '_>, owner: v8::Local<'s, v8::Object>) {
    let limits = parse(scope, Json::from_value(&Limits::default()).text().as_bytes());
    set(scope, owner, "defaultLimits", limits);
}

pub fn set_limits<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let limits: Limits = serde_json::from_str(&arguments.get(0).to_rust_string_lossy(scope)).ok()?;
    memory::limit_address_space(limits.memory_mib);
    LIMITS.set(limits);
    None
}

pub fn call<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let id = arguments.get(0).integer_value(scope)?;
    let method = arguments.get(1).to_rust_string_lossy(scope);
    let head = |out: &mut Vec<u8>| match id {
        0 => write!(out, r#""method":"{method}","params":"#),
        _ => write!(out, r#""id":{id},"method":"{method}","params":"#),
    };
    if id != 0 {
        busy_poll::record_request();
    }
    with_bytes(arguments.get(3), |attachment| {
        send(scope, head, arguments.get(2), attachment, arguments.get(4).is_true())
    })
}

pub fn wait_for_response<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let id = arguments.get(0).integer_value(scope)? as u64;
    Some(channel::take_response(id, |frame| parse_message(scope, frame)))
}

pub fn respond<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let id = arguments.get(0).integer_value(scope)?;
    let field: &[u8] = if arguments.get(2).is_true() { br#","error":"# } else { br#","result":"# };
    let head = |out: &mut Vec<u8>| {
        out.extend_from_slice(br#""id":"#);
        serde_json::to_writer(&mut *out, &id)?;
        out.write_all(field)
    };
    send(scope, head, arguments.get(1), &[], false)
}

pub fn flush<'s>(_: &mut v8::PinScope<'s, '_>, _: &Arguments<'s>) -> Returned<'s> {
    channel::flush();
    None
}

pub fn out_of_memory<'s>(_: &mut v8::PinScope<'s, '_>, _: &Arguments<'s>) -> Returned<'s> {
    channel::exit_out_of_memory()
}

/// Returns the reason if the message exceeds a limit, for which the host would kill the helper.
fn send<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    write_head: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>,
    payload: Value,
    attachment: &[u8],
    is_shallow: bool,
) -> Returned<'s> {
    let view = v8::ValueView::new(scope, payload.try_cast().ok()?);
    let (payload, limits) = (Utf8::new(view.data()), LIMITS.get());
    let sent = channel::send(payload.bytes + ENVELOPE_BYTES, attachment, |out| {
        let start = out.len();
        out.extend_from_slice(br#"{"jsonrpc":"2.0","#);
        write_head(out)?;
        let head_end = out.len();
        let bytes = attachment.len().max(head_end - start + payload.bytes + 1);
        if bytes > limits.message_bytes() {
            let what = format_args!("a message of {bytes} bytes is too large");
            return Err(RpcError::limit_exceeded(what, "messageMib", limits.message_mib));
        }
        payload.append_to(out);
        replace_lone_surrogates(&mut out[head_end..]);
        out.push(b'}');
        if !is_shallow && json::nests_deeper_than(&out[start..], limits.nesting) {
            return Err(RpcError::limit_exceeded("a message is nested too deeply", "nesting", limits.nesting));
        }
        Ok(())
    });
    drop(view);
    string(scope, &sent.err()?.message)
}

/// A string with the size that it has in UTF-8. V8's own encoder takes several times as long as simdutf.
struct Utf8<'a> {
    units: ValueViewData<'a>,
    bytes: usize,
}

impl<'a> Utf8<'a> {
    fn new(units: ValueViewData<'a>) -> Self {
        let bytes = match units {
            ValueViewData::OneByte(units) => simdutf::utf8_length_from_latin1(units),
            ValueViewData::TwoByte(units) => simdutf::utf8_length_from_utf16le(units),
        };
        Self { units, bytes }
    }

    /// The string is from `JSON.stringify`, and so has no half of a surrogate pair.
    #[allow(unsafe_code)]
    fn append_to(&self, out: &mut Vec<u8>) {
        // Only ASCII takes one byte for each unit, and it needs no encoding.
        if let ValueViewData::OneByte(units) = self.units
            && units.len() == self.bytes
        {
            return out.extend_from_slice(units);
        }
        let start = out.len();
        out.resize(start + self.bytes, 0);
        // SAFETY: the reserved length is what simdutf itself has counted for these units.
        unsafe {
            match self.units {
                ValueViewData::OneByte(units) => simdutf::convert_latin1_to_utf8(units, &mut out[start..]),
                ValueViewData::TwoByte(units) => simdutf::convert_utf16le_to_utf8(units, &mut out[start..]),
            }
        };
    }
}

/// `JSON.stringify` writes a whole pair as it is and half of one as an escape, which Rust's strings cannot hold.
pub fn replace_lone_surrogates(json: &mut [u8]) {
    static ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new(br"\ud"));
    let mut offset = 0;
    while let Some(found) = ESCAPE.find(&json[offset..]) {
        offset += found;
        let is_escape = json[..offset].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0;
        if is_escape && let Some([_, _, _, b'8'..=b'f', _, _]) = json.get(offset..offset + 6) {
            json[offset..offset + 6].copy_from_slice(br"\ufffd");
        }
        offset += 3;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_escapes_of_surrogates_are_replaced() {
        let mut json = br#"["\ud83d", "\\ud83d", "\\\udd11", "\ud7ff", "C:\\ud"]"#.to_vec();
        replace_lone_surrogates(&mut json);
        assert_eq!(json, br#"["\ufffd", "\\ud83d", "\\\ufffd", "\ud7ff", "C:\\ud"]"#);
    }
}
