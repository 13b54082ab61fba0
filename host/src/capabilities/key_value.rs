//! `api.storage`: JSON values by key, private to one plugin.

use std::sync::Arc;

use plugd_protocol::storage::{StorageGetResult, StorageKeyParams, StorageKeysParams, StorageSetParams};
use plugd_protocol::{ErrorCode, Json, RpcError, json};
use serde::Serialize;
use serde_json::value::RawValue;

use super::PluginContext;
use crate::Result;
use crate::db::{Connection, Database, JobResult, key_value};
use crate::helper::HostResponse;
use crate::storage_key::StorageKey;

const MAX_KEY_BYTES: usize = 4096;

pub struct KeyValueStore {
    context: Arc<PluginContext>,
    database: Arc<Database>,
}

impl KeyValueStore {
    pub fn new(context: Arc<PluginContext>, database: Arc<Database>) -> Self {
        Self { context, database }
    }

    pub async fn get(&self, StorageKeyParams { key }: StorageKeyParams) -> Result<HostResponse> {
        self.run_job(move |connection, storage_key| {
            let text = key_value::get(connection, storage_key, &key)?;
            Ok(StorageGetResult { value: text.map(RawValue::from_string).transpose()?.map(Json) })
        })
        .await
    }

    /// `params` is parsed on the database thread, so that a large value delays no other plugin's call.
    pub async fn set(&self, params: String) -> Result<HostResponse> {
        let limits = self.context.limits;
        self.run_job(move |connection, storage_key| {
            let StorageSetParams { key, value } = json::parse(&params)?;
            if key.len() > MAX_KEY_BYTES {
                let message = format!("a storage key has at most {MAX_KEY_BYTES} bytes");
                return Err(RpcError::new(ErrorCode::LimitExceeded, message).into());
            }
            key_value::replace(connection, storage_key, &key, Some(value.get()), &limits)
        })
        .await
    }

    pub async fn delete(&self, StorageKeyParams { key }: StorageKeyParams) -> Result<HostResponse> {
        let limits = self.context.limits;
        self.run_job(move |connection, storage_key| key_value::replace(connection, storage_key, &key, None, &limits))
            .await
    }

    pub async fn list_keys(&self, StorageKeysParams { prefix }: StorageKeysParams) -> Result<HostResponse> {
        let prefix = prefix.unwrap_or_default();
        self.run_job(move |connection, storage_key| key_value::list_keys(connection, storage_key, &prefix)).await
    }

    async fn run_job<T: Serialize>(
        &self,
        job: impl FnOnce(&mut Connection, &StorageKey) -> JobResult<T> + Send + 'static,
    ) -> Result<HostResponse> {
        let storage_key = self.context.identity.storage_key.clone();
        let job = move |connection: &mut Connection| Ok(HostResponse::from_value(&job(connection, &storage_key)?));
        self.context.run_serialized(async || self.database.run(job).await).await
    }
}
