//! `plugd_primitives` for JavaScript, as `js/lazy/primitives.ts` declares it. The functions are created on first use,
//! so a plugin that needs none does not pay for them.

mod call;
mod crypto;
mod http2;
mod streams;

use super::{Arguments, Returned};

pub fn load<'s>(scope: &mut v8::PinScope<'s, '_>, _: &Arguments<'s>) -> Returned<'s> {
    let functions = v8::Object::new(scope);
    crypto::define(scope, functions)?;
    http2::define(scope, functions)?;
    streams::define(scope, functions)?;
    Some(functions.into())
}
