//! The `storage/*` and `secrets/*` messages on a helper's channel.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Json, wire_types};

wire_types! {
    pub struct StorageKeyParams {
        pub key: String,
    }

    pub struct StorageKeysParams {
        pub prefix?: String,
    }

    pub struct StorageGetResult {
        pub value?: Json,
    }

    pub struct SecretNameParams {
        pub name: String,
    }

    pub struct SecretSetParams {
        pub name: String,
        /// Not declared as a string, because the parser's error for another type would quote the value.
        pub value: Value,
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct StorageSetParams<'a> {
    pub key: String,
    #[serde(borrow)]
    #[schemars(with = "Json")]
    pub value: &'a RawValue,
}
