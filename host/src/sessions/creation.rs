//! Creates a session: empty, with the history of an agent's own conversation, or as a fork of another session.

use std::sync::Arc;

use plugd_protocol::client::{ForkParams, NewSessionParams, SessionChange, SessionEventBody};
use plugd_protocol::content::{ContentBlock, StopReason};
use plugd_protocol::json::{self, count_values};
use plugd_protocol::provider::{ProviderForkParams, ProviderHistoryParams};
use plugd_protocol::{ErrorCode, Json, RpcError};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::configure::{SessionDirectory, check_title};
use super::writer::TurnEnding;
use super::{Session, SessionManager};
use crate::db::sessions::events::{self, EventHeader, ForkPoint};
use crate::db::sessions::{LastEvent, SessionRecord, StoredSession};
use crate::extensions::{agents, hooks};
use crate::plugins::Plugin;
use crate::{Result, clock, db, generate_random_hex, run_blocking};

/// The size after which imported updates continue in a new row.
const IMPORTED_ROW_BYTES: usize = 32 << 10;
const MAX_IMPORTED_TURNS: usize = 100_000;

/// The result of a provider's `history`. The turns are parsed one by one, so that the limit on values applies to each.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct History {
    conversation_id: Option<String>,
    title: Option<String>,
    turns: Json,
}

#[derive(Deserialize)]
struct HistoryTurn {
    prompt: Vec<ContentBlock>,
    updates: Vec<Json>,
    checkpoint: Option<Value>,
    time: Option<f64>,
}

/// The result of a provider's `fork`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ForkedConversation {
    resume: Option<Value>,
    conversation_id: Option<String>,
}

impl SessionManager {
    pub async fn create(self: &Arc<Self>, params: NewSessionParams) -> Result<Arc<Session>> {
        let NewSessionParams { agent, cwd, account, model, mode, resume, title, config, env, mcp_servers } = params;
        let (directory, env, config) =
            (SessionDirectory::resolve(&cwd)?, env.unwrap_or_default(), config.unwrap_or_default());
        check_title(title.as_deref())?;
        hooks::check_environment(&env).map_err(RpcError::invalid_params)?;
        let plugin = agents::find(&self.plugins, &agent).await?;
        let capabilities = agents::get_registered(&plugin, &agent).map_or_default(|agent| agent.capabilities);
        if !config.is_empty() && !capabilities.config_options {
            return Err(agents::create_unsupported_error(&agent, "configOptions"));
        }
        let imports_history = resume.is_some() && capabilities.history;
        let record = SessionRecord {
            agent,
            storage_key: plugin.origin.storage_key.clone(),
            cwd: directory.canonical,
            lexical_cwd: directory.lexical,
            account,
            model,
            mode,
            config,
            resume,
            title: title.filter(|title| !title.is_empty()),
            created: clock::get_unix_time_ms(),
            was_prompted: Some(false),
            ..SessionRecord::default()
        };
        let session = self.insert_record(record, imports_history).await?;
        {
            let mut state = session.state.lock();
            (state.env, state.mcp_servers) = (env, mcp_servers.unwrap_or_default());
        }
        if imports_history {
            self.complete(&session, session.import_history(&plugin).await).await?;
        }
        self.publish(&session);
        Ok(session)
    }

    pub async fn fork(self: &Arc<Self>, ForkParams { session_id, turn_id }: ForkParams) -> Result<Arc<Session>> {
        let source = self.get(&session_id)?;
        let plugin = source.find_provider_plugin()?;
        plugin.wait_for_registrations().await;
        source.require_capability("fork", |capabilities| capabilities.fork)?;
        let requested_id = turn_id.clone();
        let point = self
            .database
            .run(move |connection| events::find_fork_point(connection, &session_id, requested_id.as_deref()));
        let point = point.await?;
        if let (None, Some(turn_id)) = (&point, &turn_id) {
            return Err(RpcError::not_found("ended turn", turn_id));
        }
        let (last_seq, record) = (point.as_ref().map_or(0, |point| point.last_seq), source.record.lock().clone());
        let ForkedConversation { resume, conversation_id } = source.fork_conversation(&plugin, point).await?;

        let record = SessionRecord {
            resume,
            conversation_id,
            forked_from: Some(source.id.clone()),
            created: clock::get_unix_time_ms(),
            was_prompted: Some(false),
            is_archived: false,
            is_queue_paused: false,
            turn_id: None,
            pending_prompt: None,
            open_request_ids: Vec::new(),
            has_tasks: false,
            ..record
        };
        let fork = self.insert_record(record, true).await?;
        self.complete(&fork, fork.copy_events(&source, last_seq).await).await?;
        let (env, mcp_servers, trusted_files) = {
            let state = source.state.lock();
            (state.env.clone(), state.mcp_servers.clone(), state.trusted_files.clone())
        };
        let mut state = fork.state.lock();
        (state.env, state.mcp_servers, state.trusted_files) = (env, mcp_servers, trusted_files);
        drop(state);
        self.publish(&fork);
        Ok(fork)
    }

    async fn insert_record(self: &Arc<Self>, record: SessionRecord, is_incomplete: bool) -> Result<Arc<Session>> {
        let id = generate_random_hex::<8>();
        let stored = self.database.run(move |connection| {
            let search_key = db::sessions::insert(connection, &id, &record, is_incomplete)?;
            Ok(StoredSession { id, search_key, record, last_event: LastEvent { seq: 0, time: 0 }, is_indexed: true })
        });
        Ok(Session::new(self, stored.await?))
    }

    /// Marks an incomplete session as complete if `filled` is `Ok`, and deletes it otherwise.
    async fn complete(&self, session: &Session, mut filled: Result<()>) -> Result<()> {
        if filled.is_ok() {
            let id = session.id.clone();
            filled = self.database.run(move |connection| db::sessions::set_incomplete(connection, &id, false)).await;
        }
        match filled {
            Ok(()) => session.schedule_indexing(),
            Err(_) => self.delete_rows(&session.id).await,
        }
        filled
    }

    fn publish(&self, session: &Arc<Session>) {
        session.mark_open(&mut session.state.lock());
        self.insert(session);
        session.publish_change(SessionChange::Created);
    }
}

impl Session {
    /// Fails only if the database does. The agent may be able to continue a conversation that it cannot list.
    async fn import_history(self: &Arc<Self>, plugin: &Arc<Plugin>) -> Result<()> {
        let record = self.record.lock().clone();
        let params = ProviderHistoryParams { cwd: record.cwd, account: record.account, resume: record.resume };
        let read = async {
            let result = agents::call_handler(plugin, &record.agent, "history", Json::from_value(&params)).await?;
            run_blocking(move || parse_history(&result)).await
        };
        let (History { conversation_id, title, .. }, turns) = match read.await {
            Ok(history) => history,
            Err(error) => {
                let message = format!("The earlier turns could not be imported: {error}");
                return self.append(SessionEventBody::notice("history_unavailable", message, None)).await;
            }
        };
        let title = title.filter(|title| check_title(Some(title)).is_ok());
        self.write(move |writer| {
            writer.record.conversation_id = conversation_id;
            writer.record.title = writer.record.title.take().or(title);
            Ok(())
        })
        .await?;
        for turn in turns {
            self.import_turn(turn).await?;
        }
        Ok(())
    }

    async fn import_turn(
        self: &Arc<Self>,
        HistoryTurn { prompt, updates, checkpoint, time }: HistoryTurn,
    ) -> Result<()> {
        let time = time.map_or(u64::MAX, |time| time as u64).min(clock::get_unix_time_ms());
        let turn_id = generate_random_hex::<8>();
        let id = turn_id.clone();
        self.write(move |writer| {
            writer.time = time;
            writer.record.turn_id = Some(id.clone());
            writer.append(&SessionEventBody::Prompt { turn_id: id, prompt, changed_by: Vec::new(), steered: false })
        })
        .await?;
        let mut byte_count = 0;
        let rows = updates.split_inclusive(|update| {
            byte_count = if byte_count >= IMPORTED_ROW_BYTES { 0 } else { byte_count } + update.text().len();
            byte_count >= IMPORTED_ROW_BYTES
        });
        for row in rows.map(|updates| Json::from_value(&updates)).collect::<Vec<_>>() {
            self.write(move |writer| {
                writer.time = time;
                writer.append_updates(row)
            })
            .await?;
        }
        self.write(move |writer| {
            writer.time = time;
            writer.end_turn(&turn_id, Vec::new(), TurnEnding { checkpoint, ..StopReason::EndTurn.into() })
        })
        .await
    }

    async fn fork_conversation(&self, plugin: &Arc<Plugin>, point: Option<ForkPoint>) -> Result<ForkedConversation> {
        let is_running = self.state.lock().turn.is_some();
        let record = self.record.lock().clone();
        if point.is_none() && (is_running || record.resume.is_none()) {
            return if is_running { Err(self.create_busy_error()) } else { Ok(ForkedConversation::default()) };
        }
        let params = ProviderForkParams {
            session_id: self.id.clone(),
            cwd: record.previous_cwd.unwrap_or(record.cwd),
            account: record.account,
            resume: record.resume,
            is_last_turn: !is_running && point.as_ref().is_none_or(|point| point.is_last_turn),
            checkpoint: point.and_then(|point| point.checkpoint),
        };
        let result = agents::call_handler(plugin, &record.agent, "fork", Json::from_value(&params)).await?;
        result.check_value_count()?.parse().map_err(|error| create_result_error("fork", &error))
    }

    /// Copies the events up to `last_seq`, and closes the requests, queued prompts and tasks that are open there.
    async fn copy_events(self: &Arc<Self>, source: &Session, last_seq: u64) -> Result<()> {
        let (mut request_ids, mut queued_ids, mut has_tasks) = (Vec::new(), Vec::new(), false);
        while self.last_event.borrow().seq < last_seq {
            let (source_id, id) = (source.id.clone(), self.id.clone());
            let seqs = self.last_event.borrow().seq + 1..=last_seq;
            let step =
                self.manager.database.run(move |connection| events::copy_some(connection, &source_id, &id, seqs));
            let (last_event, headers) = step.await?;
            // The source's rows are deleted only after `deleted` is cancelled.
            let last_event = last_event.filter(|_| !source.deleted.is_cancelled());
            self.last_event.send_replace(last_event.ok_or_else(|| RpcError::not_found("session", &source.id))?);
            for EventHeader { kind, request_id, turn_id, tasks } in headers {
                match kind.as_str() {
                    "permission" | "question" => request_ids.extend(request_id),
                    "answered" => request_ids.retain(|id| Some(id) != request_id.as_ref()),
                    "queued" => queued_ids.extend(turn_id),
                    "prompt" | "withdrawn" => queued_ids.retain(|id| Some(id) != turn_id.as_ref()),
                    "tasks" => has_tasks = !tasks.is_empty(),
                    _ => {}
                }
            }
        }
        self.write(move |writer| {
            (writer.record.open_request_ids, writer.record.has_tasks) = (request_ids, has_tasks);
            writer.close_interrupted_work()?;
            queued_ids.into_iter().try_for_each(|turn_id| writer.append(&SessionEventBody::Withdrawn { turn_id }))
        })
        .await
    }
}

fn parse_history(result: &Json) -> Result<(History, Vec<HistoryTurn>)> {
    let parse = || {
        let history: History = result.parse()?;
        if history.turns.parse::<Vec<IgnoredAny>>()?.len() > MAX_IMPORTED_TURNS {
            return Err(RpcError::invalid_params(format_args!("turns: there are more than {MAX_IMPORTED_TURNS}")));
        }
        let parse_turn = |turn: &RawValue| {
            count_values(turn.get())?;
            let turn: HistoryTurn = json::parse(turn.get())?;
            if turn.updates.iter().any(|update| !update.text().starts_with('{')) {
                return Err(RpcError::invalid_params("updates: an update is not an object"));
            }
            Ok(turn)
        };
        let turns = history.turns.parse::<Vec<&RawValue>>()?.into_iter().map(parse_turn).collect::<Result<_>>()?;
        Ok((history, turns))
    };
    parse().map_err(|error| create_result_error("history", &error))
}

fn create_result_error(handler: &str, cause: &RpcError) -> RpcError {
    RpcError::new(ErrorCode::PluginError, format_args!("the provider's {handler} returned an invalid result: {cause}"))
}
