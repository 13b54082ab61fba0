//! Codex.

use serde_json::json;

use super::{AdapterError, Dialect, ProviderAdapter, ProviderInput, ProviderOutput, common, mcp};
use crate::{Component, Diagnostic, HookEvent};

const MANIFEST: &str = ".codex-plugin/plugin.json";
const HOOKS: &str = "hooks/codex-hooks.json";
const ROOT: &str = "${PLUGIN_ROOT}";
const MAX_SESSION_END_SECONDS: u32 = 3;

pub(super) struct Codex;

impl ProviderAdapter for Codex {
    fn id(&self) -> &str {
        super::CODEX
    }

    fn owned_paths(&self) -> Vec<&str> {
        vec![MANIFEST, HOOKS]
    }

    fn supported_hook_events(&self) -> Vec<HookEvent> {
        self.hook_dialect().events()
    }

    fn supported_components(&self) -> Vec<Component> {
        vec![Component::McpServer]
    }

    fn hook_dialect(&self) -> Dialect {
        Dialect::Codex
    }

    fn check(&self, input: &ProviderInput, diagnostics: &mut Vec<Diagnostic>) {
        mcp::check(input, mcp::translate_for_codex, diagnostics);
        let session_end = input.hook(HookEvent::SessionEnd);
        diagnostics
            .extend(session_end.and_then(|hook| common::check_timeout(input, hook, "Codex", MAX_SESSION_END_SECONDS)));
    }

    fn compile(&self, input: &ProviderInput, output: &mut ProviderOutput) -> Result<(), AdapterError> {
        let extra_fields = json!({
            "skills": common::get_skills_path(input),
            "hooks": get_hooks_path(input),
            "mcpServers": mcp::build_servers(input, mcp::translate_for_codex),
        });
        output.json(MANIFEST, &common::build_manifest(input, extra_fields));
        if common::has_any_hooks(input) {
            let hooks = common::build_grouped_hooks(input, |hook| {
                let timeout = match hook.event {
                    HookEvent::SessionEnd => hook.timeout_seconds.min(MAX_SESSION_END_SECONDS),
                    _ => hook.timeout_seconds,
                };
                json!({ "type": "command", "command": hook.command(ROOT), "timeout": timeout })
            });
            output.json(HOOKS, &hooks);
        }
        Ok(())
    }
}

pub(super) fn get_hooks_path(input: &ProviderInput) -> Option<String> {
    common::has_any_hooks(input).then(|| common::to_relative_path(HOOKS))
}
