//! An environment whose PATH contains only fakes of the agent programs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Daemon, TestEnvironment};

/// One agent for each provider.
pub const AGENTS: [&str; 4] = ["codex", "claude", "opencode", "gemini"];

pub fn create_environment() -> TestEnvironment {
    let environment = TestEnvironment::new();
    environment.write("home/.profile", "export PATH=\"$HOME/bin\"\n");
    for agent in AGENTS {
        install(&environment, &format!("home/bin/{agent}"), get_provider_id(agent));
    }
    environment
}

pub fn get_provider_id(agent: &str) -> &str {
    if agent == "gemini" { "acp" } else { agent }
}

pub fn install(environment: &TestEnvironment, relative: &str, fake: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let node = std::env::split_paths(&path).map(|directory| directory.join("node")).find(|node| node.exists()).unwrap();
    let module = json!(TestEnvironment::get_source_path(&format!("tests/agents/fakes/{fake}.mjs")));
    let program = environment.write(relative, format!("#!{}\nimport({module});\n", node.display()));
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    program
}

pub fn restrict_path_to_fakes(environment: &TestEnvironment, mut command: Command) -> Command {
    command.env("PATH", environment.path("home/bin"));
    command
}

pub fn start(environment: &TestEnvironment) -> Daemon {
    start_with(environment, &[])
}

pub fn start_with(environment: &TestEnvironment, env: &[(&str, &str)]) -> Daemon {
    let mut daemon = Daemon::start(restrict_path_to_fakes(environment, environment.serve()).envs(env.iter().copied()));
    daemon.subscribe();
    daemon
}

/// Returns the `args` and `env` of the fake that started last.
pub fn read_last_start(environment: &TestEnvironment) -> Value {
    serde_json::from_slice(&fs::read(environment.path("home/started.json")).unwrap()).unwrap()
}
