//! Passes a user's prompt to the database and to the provider, with as few copies as possible.

use std::sync::Arc;

use plugd_protocol::client::SessionEventBody;
use plugd_protocol::content::ContentBlock;
use plugd_protocol::provider::ProviderPromptParams;

use super::turn::Turn;
use crate::Result;
use crate::extensions::{hooks, slash};

/// Storing a prompt of this size twice, in the record and as an event, takes several milliseconds.
const LARGE_PROMPT_BYTES: usize = 1 << 20;

/// A prompt whose turn has begun.
pub(super) struct AcceptedPrompt {
    pub blocks: Vec<ContentBlock>,
    /// Otherwise the `prompt` event is stored after the slash command and the hooks have run.
    pub is_event_stored: bool,
}

impl Turn {
    pub(super) fn create_prompt_params<'a>(&'a self, state: &'a hooks::PromptHookState) -> ProviderPromptParams<'a> {
        ProviderPromptParams {
            session_id: &self.session.id,
            turn_id: &self.channel_id,
            prompt: &state.prompt,
            context_block_count: state.context_block_count,
            has_tool_hooks: hooks::has_tool_hooks(&self.session.manager.plugins),
        }
    }

    /// Stores the prompt, so that it survives a crash of the daemon. The transaction is queued at once.
    pub(super) fn store_start(
        &self,
        blocks: Vec<ContentBlock>,
    ) -> impl Future<Output = Result<AcceptedPrompt>> + use<> {
        let may_be_modified = hooks::may_modify_prompts(&self.session.manager.plugins);
        let is_event_stored = !may_be_modified
            && slash::parse_command(&blocks).is_none()
            && blocks.iter().map(get_payload_bytes).sum::<usize>() >= LARGE_PROMPT_BYTES;
        let turn_id = self.id.clone();
        let pending_prompt = (!is_event_stored).then(|| if may_be_modified { Vec::new() } else { blocks.clone() });
        let event = Arc::new(SessionEventBody::Prompt {
            turn_id: turn_id.clone(),
            prompt: blocks,
            changed_by: Vec::new(),
            steered: false,
        });
        let shared_event = event.clone();
        let stored = self.session.write(move |writer| {
            writer.begin_turn(&turn_id, pending_prompt)?;
            if is_event_stored { writer.append(&shared_event) } else { Ok(()) }
        });
        async move {
            stored.await?;
            let SessionEventBody::Prompt { prompt: blocks, .. } = Arc::unwrap_or_clone(event) else {
                unreachable!("the event was created as a prompt")
            };
            Ok(AcceptedPrompt { blocks, is_event_stored })
        }
    }
}

fn get_payload_bytes(block: &ContentBlock) -> usize {
    match block {
        ContentBlock::Text { text: data, .. } | ContentBlock::Image { data, .. } | ContentBlock::Audio { data, .. } => {
            data.len()
        }
        ContentBlock::Resource { resource, .. } => {
            [&resource.text, &resource.blob].into_iter().flatten().map(String::len).sum()
        }
        ContentBlock::ResourceLink { .. } => 0,
    }
}
