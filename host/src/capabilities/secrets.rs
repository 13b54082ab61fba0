//! `api.secrets`: strings that only the plugin itself can read, stored and redacted like secret settings.

use std::sync::Arc;

use plugd_protocol::storage::{SecretNameParams, SecretSetParams};
use plugd_protocol::{ErrorCode, RpcError};
use serde_json::Value;

use super::PluginContext;
use crate::Result;
use crate::db::settings::{PLUGIN_SECRET_PREFIX, StoredSetting};
use crate::db::{self, Database};
use crate::helper::HostResponse;

const MAX_NAME_BYTES: usize = 256;
const MAX_VALUE_BYTES: usize = 64 << 10;
const MAX_SECRET_COUNT: u32 = 256;

pub struct SecretStore {
    context: Arc<PluginContext>,
    database: Arc<Database>,
}

impl SecretStore {
    pub fn new(context: Arc<PluginContext>, database: Arc<Database>) -> Self {
        Self { context, database }
    }

    pub async fn get(&self, SecretNameParams { name }: SecretNameParams) -> Result<HostResponse> {
        let (row_name, storage_key) = (get_row_name(&name)?, &self.context.identity.storage_key);
        let load = async || db::settings::load_value(&self.database, storage_key, &row_name).await;
        let value = self.context.run_serialized(load).await?.unwrap_or_default();
        self.context.log.add_secret(&value);
        Ok(HostResponse::from_value(&value))
    }

    pub async fn set(&self, SecretSetParams { name, value }: SecretSetParams) -> Result<HostResponse> {
        let text = value.as_str().ok_or_else(|| RpcError::invalid_params("value: a secret must be a string"))?;
        if text.len() > MAX_VALUE_BYTES {
            return Err(RpcError::new(ErrorCode::LimitExceeded, "value: a secret has at most 64 KiB"));
        }
        self.context.log.add_secret(&value);
        self.replace(get_row_name(&name)?, value).await
    }

    pub async fn delete(&self, SecretNameParams { name }: SecretNameParams) -> Result<HostResponse> {
        self.replace(get_row_name(&name)?, Value::Null).await
    }

    async fn replace(&self, name: String, value: Value) -> Result<HostResponse> {
        let storage_key = &self.context.identity.storage_key;
        let (owner, excluded_name) = (storage_key.clone(), name.clone());
        let count_others = move |connection: &mut db::Connection| {
            db::settings::count_plugin_secrets(connection, &owner, &excluded_name)
        };
        let save = async || {
            if !value.is_null() && self.database.run(count_others).await? >= MAX_SECRET_COUNT {
                let message = format!("a plugin stores at most {MAX_SECRET_COUNT} secrets");
                return Err(RpcError::new(ErrorCode::LimitExceeded, message));
            }
            db::settings::save(&self.database, storage_key, vec![StoredSetting { name, value, is_secret: true }]).await
        };
        self.context.run_serialized(save).await?;
        Ok(HostResponse::from_value(&()))
    }
}

fn get_row_name(name: &str) -> Result<String> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        return Err(RpcError::invalid_params(format_args!("name: use 1 to {MAX_NAME_BYTES} bytes")));
    }
    Ok(format!("{PLUGIN_SECRET_PREFIX}{name}"))
}
