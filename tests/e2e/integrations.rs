//! Runs the suites in `tests/integrations`: MCP servers, the system keyring, and the examples that govern sessions.

use std::process::Command;

use crate::agents::real::create_isolated_command;
use crate::harness::TestEnvironment;

#[test]
fn the_mcp_client_passes_its_suite() {
    run_suite("mcp-client.test.mjs");
}

#[test]
fn mcp_questions_reach_only_the_session_that_asked() {
    run_suite("mcp-questions.test.mjs");
}

#[test]
fn published_mcp_servers_run_unmodified() {
    run_suite("mcp-published.test.mjs");
}

#[test]
fn secrets_pass_their_suite() {
    run_suite("secrets.test.mjs");
}

#[test]
fn session_examples_pass_their_suite() {
    run_suite("examples.test.mjs");
}

#[test]
fn a_real_agent_uses_each_published_mcp_server_and_each_session_example() {
    let servers =
        run_expecting_success(&mut Command::new(TestEnvironment::get_source_path("tests/integrations/install")));
    let environment = TestEnvironment::new();
    run_expecting_success(
        create_isolated_command(&environment, "tests/integrations/agent.mjs").arg(servers.trim_end()),
    );
}

fn run_suite(file_name: &str) {
    let suite = TestEnvironment::get_source_path("tests/integrations").join(file_name);
    run_expecting_success(Command::new("node").arg(suite).env("PLUGD_BINARY", env!("CARGO_BIN_EXE_plugd")));
}

/// Returns the standard output.
fn run_expecting_success(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout
}
