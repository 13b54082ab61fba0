//! The conversions between strings and bytes that `Buffer` needs and the language lacks.

use super::{Arguments, Returned, byte_array, with_bytes};

/// The arguments are the bytes, and an optional start and end index. Unlike `TextDecoder`, it keeps a byte-order mark.
pub fn decode_utf8<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let get_index = |index| arguments.get(index).try_cast::<v8::Number>().ok().map(|number| number.value() as usize);
    let decode = |bytes: &[u8]| {
        let range = get_index(1).unwrap_or(0)..get_index(2).unwrap_or(usize::MAX).min(bytes.len());
        v8::String::new_from_utf8(scope, bytes.get(range).unwrap_or_default(), v8::NewStringType::Normal)
    };
    with_bytes(arguments.get(0), decode).map(Into::into)
}

pub fn decode_latin1<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let decode = |bytes: &[u8]| v8::String::new_from_one_byte(scope, bytes, v8::NewStringType::Normal);
    with_bytes(arguments.get(0), decode).map(Into::into)
}

/// Keeps the low byte of each code unit.
pub fn encode_latin1<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let bytes = match v8::ValueView::new(scope, arguments.get(0).try_cast().ok()?).data() {
        v8::ValueViewData::OneByte(units) => units.to_vec(),
        v8::ValueViewData::TwoByte(units) => units.iter().map(|unit| *unit as u8).collect(),
    };
    byte_array(scope, bytes)
}

/// Returns the index of the second argument's bytes in those of the first, or -1.
pub fn find_bytes<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let index = with_bytes(arguments.get(0), |haystack| {
        with_bytes(arguments.get(1), |needle| memchr::memmem::find(haystack, needle))
    });
    Some(v8::Number::new(scope, index.map_or(-1.0, |index| index as f64)).into())
}

/// Returns -1, 0 or 1 for the lexicographic order of the two arguments.
pub fn compare_bytes<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let order = with_bytes(arguments.get(0), |left| with_bytes(arguments.get(1), |right| left.cmp(right)));
    Some(v8::Integer::new(scope, order as i32).into())
}

pub fn is_utf8<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    Some(v8::Boolean::new(scope, with_bytes(arguments.get(0), |bytes| str::from_utf8(bytes).is_ok())).into())
}

/// Returns an `ArrayBuffer` of the given size that cannot be transferred.
pub fn create_pinned_buffer<'s>(scope: &mut v8::PinScope<'s, '_>, arguments: &Arguments<'s>) -> Returned<'s> {
    let buffer = v8::ArrayBuffer::new(scope, arguments.get(0).uint32_value(scope)? as usize);
    buffer.set_detach_key(v8::Object::new(scope).into());
    Some(buffer.into())
}
