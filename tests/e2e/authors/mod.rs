//! The authoring commands, from `plugd new` to a plugin that runs in MCP clients and editors.

mod dev;
mod install;
mod interop;
mod pack;
mod sources;
mod templates;
mod tutorial;

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::TestEnvironment;

/// Writes a plugin with the id `p` to a directory that no daemon loads by itself.
fn write_plugin_source(environment: &TestEnvironment, directory: &str, manifest: Value, source: &str) -> PathBuf {
    let mut fields = json!({"id": "p", "name": "P", "version": "1.0.0", "main": "main.ts"});
    fields.as_object_mut().unwrap().extend(manifest.as_object().unwrap().clone());
    environment.write(&format!("{directory}/main.ts"), source);
    environment.write(&format!("{directory}/plugd.json"), format!("{fields:#}"));
    environment.path(directory)
}

/// Returns standard error, followed by standard output.
#[track_caller]
fn run_expecting_success(command: &mut Command) -> String {
    run_command(command, true)
}

#[track_caller]
fn run_expecting_failure(command: &mut Command) -> String {
    run_command(command, false)
}

#[track_caller]
fn run_command(command: &mut Command, expects_success: bool) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy_owned([output.stderr, output.stdout].concat());
    assert_eq!(output.status.success(), expects_success, "{command:?} printed:\n{printed}");
    printed
}

#[track_caller]
fn assert_text_contains(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

/// The Node that runs the project's tools, in the test environment.
fn create_node_command(environment: &TestEnvironment) -> Command {
    let path = std::env::var_os("PATH").unwrap();
    let mut command =
        environment.command(std::env::split_paths(&path).map(|it| it.join("node")).find(|it| it.is_file()).unwrap());
    command.env("PLUGD", env!("CARGO_BIN_EXE_plugd"));
    command
}

/// Runs a shell script in `project/`, with only loopback, the tests' own agents on the scripted model, and `plugd`.
fn create_real_agents_command(environment: &TestEnvironment, script: &str) -> Command {
    run_expecting_success(&mut Command::new(TestEnvironment::get_source_path("tests/agents/install")));
    std::fs::create_dir(environment.path("bin")).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_plugd"), environment.path("bin/plugd")).unwrap();
    let mut command = Command::new(TestEnvironment::get_source_path("tests/agents/isolate"));
    command.arg(environment.path("")).arg("node").arg(TestEnvironment::get_source_path("tests/agents/with-model.mjs"));
    command.args(["sh", "-ec", &format!("PATH=$HOME/../bin:$PATH; cd \"$HOME/../project\"\n{script}")]);
    command.stdin(std::process::Stdio::null());
    command
}
