//! Reads and validates a plugin's settings. Only the plugin itself reads its secrets.

mod rule;
pub mod schema;

use std::sync::Arc;

use plugd_protocol::extensions::SettingsChanged;
use plugd_protocol::manifest::Manifest;
use plugd_protocol::{ErrorCode, InvalidField, RpcError};
pub use schema::check_schemas;
use serde_json::{Map, Value};

use super::PluginContext;
use crate::db::settings::StoredSetting;
use crate::db::{self, Database};
use crate::helper::HostResponse;
use crate::storage_key::StorageKey;
use crate::{Result, run_blocking};

/// `api.settings`.
pub struct SettingsReader {
    context: Arc<PluginContext>,
    database: Arc<Database>,
}

impl SettingsReader {
    pub fn new(context: Arc<PluginContext>, database: Arc<Database>) -> Self {
        Self { context, database }
    }

    pub async fn get(&self) -> Result<HostResponse> {
        if self.context.identity.manifest.settings.is_empty() {
            return Ok(HostResponse::from_value(&Map::new()));
        }
        let values = self.context.run_serialized(async || self.load_values_with_secrets().await).await?;
        Ok(HostResponse::from_value(&values))
    }

    /// Sends `settings/changed`. The values are read under the I/O lock, so that the last of several concurrent
    /// changes is also the last notification.
    pub async fn notify_changed(&self) -> Result<()> {
        let notify = async || {
            self.context
                .peer
                .notify("settings/changed", &SettingsChanged { values: self.load_values_with_secrets().await? });
            Ok(())
        };
        self.context.run_serialized(notify).await
    }

    /// Secret settings reach a plugin only through this function, so it registers them for redaction.
    async fn load_values_with_secrets(&self) -> Result<Map<String, Value>> {
        let identity = &self.context.identity;
        let mut values = get_defaults(&identity.manifest);
        for setting in load(&self.database, &identity.storage_key, &identity.manifest, |_| true).await? {
            if setting.is_secret {
                self.context.log.add_secret(&setting.value);
            }
            values.insert(setting.name, setting.value);
        }
        Ok(values)
    }
}

pub fn get_defaults(manifest: &Manifest) -> Map<String, Value> {
    let schemas = manifest.settings.iter();
    schemas.filter_map(|(name, schema)| Some((name.clone(), schema.get("default")?.clone()))).collect()
}

/// Omits values that no longer match their schema after an update. They stay stored, in case the update is reverted.
/// An encrypted value is null unless `must_decrypt` accepts its name.
pub async fn load(
    database: &Database,
    storage_key: &StorageKey,
    manifest: &Arc<Manifest>,
    must_decrypt: impl Fn(&str) -> bool,
) -> Result<Vec<StoredSetting>> {
    let must_decrypt = |name: &str| manifest.settings.contains_key(name) && must_decrypt(name);
    let mut settings = db::settings::load(database, storage_key, must_decrypt).await?;
    let manifest = manifest.clone();
    if settings.is_empty() {
        return Ok(settings);
    }
    run_blocking(move || {
        let schemas = schema::compile_all(&manifest)?;
        settings.retain(|setting| {
            schemas.get(&setting.name).is_some_and(|schema| setting.value.is_null() || schema.is_valid(&setting.value))
        });
        for setting in &mut settings {
            setting.is_secret |= manifest.is_secret(&setting.name);
        }
        Ok(settings)
    })
    .await
}

/// Validates a client's `values` against the schemas in `manifest`. Blocks.
pub fn check_changes(manifest: &Manifest, values: Map<String, Value>) -> Result<Vec<StoredSetting>> {
    const MAX_VALUE_BYTES: usize = 64 << 10;
    let schemas = schema::compile_all(manifest)?;
    let mut settings = Vec::new();
    let mut invalid_fields = Vec::new();
    let mut first_error = None;
    for (name, value) in values {
        let reject = |cause: &str| RpcError::invalid_params(format_args!("values.{name:.200}: {cause}"));
        let validator = schemas.get(&name).ok_or_else(|| reject("the plugin has no such setting"))?;
        let is_secret = manifest.is_secret(&name);
        if value.to_string().len() > MAX_VALUE_BYTES {
            let message = format_args!("values.{name}: the value is larger than 64 KiB");
            first_error.get_or_insert(RpcError::new(ErrorCode::LimitExceeded, message));
            invalid_fields.push(InvalidField { name, rule: "must be smaller than 64 KiB".into() });
        } else if let Some(cause) = schema::describe_mismatch(validator, &value, is_secret) {
            first_error.get_or_insert(reject(&cause));
            let rule = rule::describe_broken_rule(validator, &manifest.settings[&name].clone().into(), &value);
            invalid_fields.push(InvalidField { name, rule });
        } else {
            settings.push(StoredSetting { name, value, is_secret });
        }
    }
    let Some(mut error) = first_error else { return Ok(settings) };
    error.data.invalid_fields = Some(invalid_fields);
    Err(error)
}
