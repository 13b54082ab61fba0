//! The callbacks that V8's inspector requires of its embedder.

use std::path::Path;

use deno_core::url::Url;
use v8::UniquePtr;
use v8::inspector::{StringBuffer, StringView, V8InspectorClientImpl};

use super::get_inspector;
use super::stepping::RUNTIME_URL_PREFIX;
use crate::interrupt;

pub struct Client;

impl V8InspectorClientImpl for Client {
    fn run_message_loop_on_pause(&self, _context_group_id: i32) {
        if let Some(inspector) = get_inspector() {
            inspector.dispatch_until_resumed();
        }
    }

    fn quit_message_loop_on_pause(&self) {
        if let Some(inspector) = get_inspector() {
            inspector.is_paused.set(false);
        }
    }

    #[allow(unsafe_code)]
    fn ensure_default_context_in_group(&self, _context_group_id: i32) -> Option<v8::Local<'_, v8::Context>> {
        let inspector = get_inspector()?;
        // SAFETY: V8 calls this on the isolate's thread, in a handle scope that outlives its use of the result.
        unsafe {
            let isolate = &mut v8::Isolate::from_raw_isolate_ptr(inspector.raw_isolate);
            v8::callback_scope!(unsafe scope, isolate);
            Some(v8::Local::new(scope, &inspector.context).extend_lifetime_unchecked())
        }
    }

    /// A script's name is relative to the plugin's directory, and debuggers expect a URL.
    fn resource_name_to_url(&self, resource_name: &StringView) -> Option<UniquePtr<StringBuffer>> {
        let name = resource_name.to_string();
        let url = if interrupt::is_runtime_script(&name) {
            format!("{RUNTIME_URL_PREFIX}{name}")
        } else if name.is_empty() {
            return None;
        } else {
            let path = Path::new(get_inspector()?.plugin_directory.get()?).join(name);
            Url::from_file_path(path).ok()?.into()
        };
        Some(StringBuffer::create(url.as_bytes().into()))
    }
}
