//! Named accounts, and those that an older version of the app left behind.

use std::fs;

use serde_json::{Value, json};

use super::{Turn, call_agent, create_session, fake, read_logs};
use crate::harness::{Client, TestEnvironment, assert_contains};

/// The environment that Claude Code gets under the account.
fn get_program_environment(client: &mut Client, environment: &TestEnvironment, account: &Value) -> Value {
    let session = create_session(client, environment, "claude", json!({"account": account}));
    Turn::run(client, &session, "recall", "").get_agent_text();
    fake::read_last_start(environment)["env"].take()
}

fn list_account_names(client: &mut Client, agent: &str) -> Vec<String> {
    let listed = call_agent(client, agent, "accounts", json!({}));
    listed["accounts"].as_array().unwrap().iter().map(|account| account["name"].as_str().unwrap().into()).collect()
}

#[test]
fn only_the_default_account_gets_the_inherited_key_and_both_get_the_users_exports() {
    let environment = fake::create_environment();
    environment.write("home/.profile", "export PATH=\"$HOME/bin\" ANTHROPIC_BASE_URL=http://127.0.0.1:9\n");
    let mut daemon = fake::start_with(&environment, &[("CLAUDECODE", "1"), ("ANTHROPIC_API_KEY", "made-up")]);
    let work = call_agent(&mut daemon, "claude", "addAccount", json!({"name": "Café work"}))["id"].take();

    let [own, named] =
        [Value::Null, work.clone()].map(|account| get_program_environment(&mut daemon, &environment, &account));
    assert_eq!((&own["ANTHROPIC_API_KEY"], &own["CLAUDE_CONFIG_DIR"]), (&json!("made-up"), &Value::Null));
    assert_eq!(named["ANTHROPIC_API_KEY"], Value::Null);
    for env in [&own, &named] {
        assert_eq!((&env["ANTHROPIC_BASE_URL"], &env["CLAUDECODE"]), (&json!("http://127.0.0.1:9"), &Value::Null));
    }

    let home = named["CLAUDE_CONFIG_DIR"].as_str().unwrap();
    let status = call_agent(&mut daemon, "claude", "status", json!({"account": "Café work"}));
    assert_eq!(status["loginCommand"], format!("CLAUDE_CONFIG_DIR='{home}' claude auth login"));
    assert_eq!(list_account_names(&mut daemon, "claude"), ["Default", "Café work"]);

    let again = json!({"agent": "claude", "method": "addAccount", "params": {"name": "Café work"}});
    assert_contains(&daemon.try_call("agent/call", again).unwrap_err()["message"], "already has an account");
    fs::write(format!("{home}/.credentials.json"), "made up").unwrap();
    call_agent(&mut daemon, "claude", "removeAccount", json!({"id": work}));
    assert!(!fs::exists(home).unwrap());
}

#[test]
fn legacy_accounts_and_aliases_are_moved_imported_once_and_usable() {
    let environment = fake::create_environment();
    let outside = environment.write("home/claude work/login", "made up");
    environment.write("data/agents/claude/homes/inner/login", "made up");
    let instances = json!([
        {"id": "work", "name": "Wörk", "home": "~/claude work", "colour": "red"},
        {"id": "inner", "name": "Inner", "home": environment.path("data/agents/claude/homes/inner")},
        {"id": "../bare"},
    ]);
    environment.write("data/agents/claude/instances.json", format!("\u{feff}{instances:#}").replace('\n', "\r\n"));
    environment.write("data/agents/claude/sessions/1.json", r#"{"alias": "the bug", "sessionId": "abc-123", "at": 1}"#);
    let mut daemon = fake::start(&environment);

    assert_eq!(list_account_names(&mut daemon, "claude"), ["Default", "../bare", "Inner", "Wörk"]);
    assert!(!environment.path("data/agents/claude").exists());
    for (account, home) in [
        ("work", "home/claude work"),
        ("inner", "data/plugin-data/claude/legacy/homes/inner"),
        ("../bare", "data/plugin-data/claude/accounts/claude/%2E%2E%2Fbare"),
    ] {
        assert_eq!(
            get_program_environment(&mut daemon, &environment, &json!(account))["CLAUDE_CONFIG_DIR"],
            json!(environment.path(home))
        );
    }
    let session = create_session(&mut daemon, &environment, "claude", json!({"resume": "the bug"}));
    assert_eq!(Turn::run(&mut daemon, &session, "recall", "").get_agent_text(), "resumed abc-123");

    call_agent(&mut daemon, "claude", "removeAccount", json!({"id": "work"}));
    daemon.call_with_plugin_id("plugins/reload", "claude");
    assert_eq!(list_account_names(&mut daemon, "claude"), ["Default", "../bare", "Inner"]);
    assert!(outside.exists());
}

#[test]
fn a_damaged_legacy_file_is_reported_left_in_place_and_imported_once_it_is_repaired() {
    let (environment, truncated) = (fake::create_environment(), r#"[{"id": "work", "name": "Wo"#);
    environment.write("data/agents/codex/instances.json", truncated);
    let mut daemon = fake::start(&environment);
    assert_eq!(list_account_names(&mut daemon, "codex"), ["Default"]);
    assert!(
        read_logs(&mut daemon, "codex").contains("legacy/instances.json could not be imported, and is left in place")
    );
    let moved = "data/plugin-data/codex/legacy/instances.json";
    assert_eq!(fs::read_to_string(environment.path(moved)).unwrap(), truncated);

    environment.write(moved, r#"[{"id": "work", "name": "Work"}, {"name": "No id"}]"#);
    daemon.call_with_plugin_id("plugins/reload", "codex");
    assert_eq!(list_account_names(&mut daemon, "codex"), ["Default", "Work"]);
    assert!(read_logs(&mut daemon, "codex").contains(r#"entry 2: \"id\" is missing"#));
}

#[test]
fn no_legacy_directory_is_moved_for_a_plugin_that_is_not_official() {
    let environment = fake::create_environment();
    let file = environment.write("data/agents/echo/instances.json", "[]");
    environment.write_plugin("echo", json!({}), crate::harness::ECHO);
    assert_eq!(fake::start(&environment).run("echo", "echo", json!(1)), 1);
    assert!(file.exists());
}
