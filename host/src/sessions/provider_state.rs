//! Stores the state that a provider reports about a session.

use plugd_protocol::client::SessionEventBody;
use plugd_protocol::provider::ProviderState;
use serde_json::json;

use super::provider_session::ProviderSession;
use super::writer::SessionWriter;
use crate::Result;
use crate::db::JobResult;

impl ProviderSession {
    /// Stores the result of `open`.
    pub async fn store_opened_state(&self, reported: ProviderState) -> Result<()> {
        self.store_state(reported, |writer| writer.record.previous_cwd = None).await
    }

    /// Queues the write at once. `finish` runs in the same transaction.
    pub fn store_state<F>(&self, mut reported: ProviderState, finish: F) -> impl Future<Output = Result<()>> + use<F>
    where
        F: FnOnce(&mut SessionWriter<'_>) + Send + 'static,
    {
        let session = &self.session;
        let mut state = session.state.lock();
        state.record_activity();
        let mut events = Vec::new();
        if let Some(commands) = reported.commands.take().filter(|commands| *commands != state.commands) {
            let update = json!({"sessionUpdate": "available_commands_update", "availableCommands": commands});
            events.push(SessionEventBody::Update { update });
            state.commands = commands;
        }
        if let Some(tasks) = reported.tasks.take().filter(|tasks| *tasks != state.tasks) {
            events.push(SessionEventBody::Tasks { tasks: tasks.clone() });
            state.tasks = tasks;
        }
        // The initial values, and the model that a client has just chosen, are not changes that the agent made.
        let reports_changes = !self.is_opening();
        let is_configuring = session.configure_lock.try_lock().is_err();
        session.write(move |writer| {
            if !events.is_empty() {
                writer.on_commit(|_, _, _| {});
            }
            if reports_changes {
                events.extend(list_changes(&reported, writer, is_configuring));
            }
            apply_state(reported, writer, &events)?;
            finish(writer);
            Ok(())
        })
    }
}

fn list_changes(
    reported: &ProviderState,
    SessionWriter { record, .. }: &SessionWriter<'_>,
    is_configuring: bool,
) -> Vec<SessionEventBody> {
    let mut events = Vec::new();
    if let (Some(model), Some(previous)) = (&reported.model, &record.model)
        && model != previous
        && !is_configuring
    {
        let message = format!("The model changed to {model}.");
        events.push(SessionEventBody::notice("model_changed", message, Some(json!({"model": model}))));
    }
    if reported.mode.is_some() && reported.mode != record.mode {
        let update = json!({"sessionUpdate": "current_mode_update", "currentModeId": reported.mode});
        events.push(SessionEventBody::Update { update });
    }
    if let Some(options) = reported.config_options.as_ref().filter(|options| **options != record.config_options) {
        let update = json!({"sessionUpdate": "config_option_update", "configOptions": options});
        events.push(SessionEventBody::Update { update });
    }
    events
}

fn apply_state(reported: ProviderState, writer: &mut SessionWriter<'_>, events: &[SessionEventBody]) -> JobResult<()> {
    let record = &mut writer.record;
    record.resume = reported.resume.or(record.resume.take());
    record.conversation_id = reported.conversation_id.or(record.conversation_id.take());
    record.model = reported.model.or(record.model.take());
    record.mode = reported.mode.or(record.mode.take());
    if let Some(models) = reported.models {
        record.models = models;
    }
    if let Some(modes) = reported.modes {
        record.modes = modes;
    }
    if let Some(options) = reported.config_options {
        // The next `open` must not undo a change that the agent made to an option which the client had set.
        for option in &options {
            if let Some(value) = record.config.get_mut(&option.id) {
                value.clone_from(&option.current_value);
            }
        }
        record.config_options = options;
    }
    events.iter().try_for_each(|event| writer.append(event))
}
