//! Prints the protocol as JSON Schema, for `tools/generate.mjs`.

use plugd_protocol::client::{
    AppCallNotification, EventBatch, ToolProgressNotification, ToolQuestionNotification, method_schemas,
};
use plugd_protocol::content::{OfferedTool, ToolResult};
use plugd_protocol::manifest::Manifest;
use plugd_protocol::ui::Component;
use plugd_protocol::{Limits, RpcError, helper};
use schemars::generate::SchemaSettings;
use serde_json::json;

fn main() {
    // A field with a default is optional in what the host reads, but always present in what it writes.
    let mut read = SchemaSettings::draft07().for_deserialize().into_generator();
    let mut written = SchemaSettings::draft07().for_serialize().into_generator();
    let methods: Vec<_> = method_schemas(&mut written)
        .into_iter()
        .map(|method| json!({"name": method.name, "description": method.description, "params": method.params, "result": method.result}))
        .collect();
    method_schemas(&mut read);
    read.subschema_for::<Component>();
    written.subschema_for::<EventBatch>();
    written.subschema_for::<ToolProgressNotification>();
    written.subschema_for::<ToolQuestionNotification>();
    written.subschema_for::<AppCallNotification>();
    written.subschema_for::<RpcError>();
    written.subschema_for::<ToolResult>();
    written.subschema_for::<OfferedTool>();

    let mut from_helper = SchemaSettings::draft07().for_deserialize().into_generator();
    let mut to_helper = SchemaSettings::draft07().for_serialize().into_generator();
    helper::add_schemas(&mut from_helper, &mut to_helper);

    let schemas = json!({
        "fromHelper": from_helper.take_definitions(false),
        "toHelper": to_helper.take_definitions(false),
        "methods": methods,
        "read": read.take_definitions(false),
        "written": written.take_definitions(false),
        "manifest": SchemaSettings::draft07().into_generator().into_root_schema_for::<Manifest>(),
        "limits": Limits::default(),
    });
    println!("{schemas}");
}
