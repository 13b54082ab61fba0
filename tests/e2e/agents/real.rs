//! Runs the suite in `tests/agents/suite` on each real agent. It fails if the table in `docs/agents.md` differs.

use std::env;
use std::fs;
use std::process::Command;

use crate::harness::TestEnvironment;

const ALL_AGENTS: &str = "codex claude opencode gemini copilot kimi";

/// The programs are CPU-bound when they start, and would slow each other into their timeouts. One test therefore runs
/// them in sequence, which leaves the other test threads free.
#[test]
fn every_agent_passes_the_suite() {
    let agents = env::var("PLUGD_SUITE_AGENTS").unwrap_or_else(|_| ALL_AGENTS.to_owned());
    let suite_args = env::var("PLUGD_SUITE_ARGS").unwrap_or_default();
    let mut failed_agents = Vec::new();
    for agent in agents.split_whitespace() {
        let environment = TestEnvironment::new();
        let mut command = create_isolated_command(&environment, "tests/agents/suite/run.mjs");
        let output = command.arg(agent).args(suite_args.split_whitespace()).output().unwrap();
        println!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        if !output.status.success() {
            failed_agents.push(agent);
        }
    }
    assert!(failed_agents.is_empty(), "the suite failed for {failed_agents:?}");
}

/// Installs the agents. The command runs `script` through `isolate`, with the path of plugd as its first argument.
pub fn create_isolated_command(environment: &TestEnvironment, script: &str) -> Command {
    let install = Command::new(TestEnvironment::get_source_path("tests/agents/install")).output().unwrap();
    assert!(install.status.success(), "{}", String::from_utf8_lossy(&install.stderr));

    // `isolate` hides /tmp, where the binary may have been built.
    let (built_binary, binary) = (env!("CARGO_BIN_EXE_plugd"), environment.path("plugd"));
    fs::hard_link(built_binary, &binary).or_else(|_| fs::copy(built_binary, &binary).map(drop)).unwrap();

    let mut command = Command::new(TestEnvironment::get_source_path("tests/agents/isolate"));
    command.current_dir(environment.path("")).arg(environment.path(""));
    command.arg("node").arg(TestEnvironment::get_source_path(script)).arg(binary);
    command
}
