//! Programs that crash, hang, lose their connection or speak a newer protocol.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::fake::{self, AGENTS, get_provider_id};
use super::{Turn, call_agent, create_session, read_logs};
use crate::harness::{Client, assert_contains, is_alive, signal, wait_until};

fn set_settings(client: &mut Client, plugin: &str, values: Value) {
    client.call("settings/set", json!({"plugin": plugin, "values": values}));
}

#[test]
fn every_agent_is_listed_and_one_that_is_not_installed_says_how_to_install_it() {
    let environment = fake::create_environment();
    AGENTS.iter().for_each(|agent| fs::remove_file(environment.path("home/bin").join(agent)).unwrap());
    let mut daemon = fake::start(&environment);
    let listed = daemon.call("agents/list", json!({}));
    let mut ids: Vec<_> = listed["agents"].as_array().unwrap().iter().flat_map(|agent| agent["id"].as_str()).collect();
    ids.sort();
    assert_eq!(ids, ["claude", "codex", "copilot", "gemini", "kimi", "opencode"]);
    for agent in ids {
        let status = call_agent(&mut daemon, agent, "status", json!({}));
        assert_eq!(status["state"], "not_installed");
        assert_contains(&status["message"], "npm install -g ");
        let session = create_session(&mut daemon, &environment, agent, json!({}));
        assert_eq!(Turn::run(&mut daemon, &session, "recall", "").get_error_message(), &status["message"]);
    }
}

#[test]
fn a_program_that_exits_mid_turn_fails_the_turn_with_its_status_and_the_next_prompt_resumes() {
    let environment = fake::create_environment();
    let mut daemon = fake::start(&environment);
    for agent in AGENTS {
        let session = create_session(&mut daemon, &environment, agent, json!({}));
        let turn = Turn::run(&mut daemon, &session, "crash", "");
        assert_eq!(turn.collect_text("agent_message_chunk"), "partial answer", "{turn}");
        assert_eq!(
            *turn.get_error_message(),
            format!("{agent} exited with status 3. Its standard error ends with:\nfatal error")
        );
        assert_eq!(turn.get_error_code(), "agent_exited");
        assert_eq!(Turn::run(&mut daemon, &session, "recall", "").get_agent_text(), "resumed kept");
    }
}

#[test]
fn unknown_messages_are_counted_logged_and_never_taken_for_approval() {
    let environment = fake::create_environment();
    let mut daemon = fake::start(&environment);
    for (agent, expected) in AGENTS.into_iter().zip(["-32601", "error", "on", "-32601 cancelled"]) {
        let session = create_session(&mut daemon, &environment, agent, json!({}));
        let turn = Turn::run(&mut daemon, &session, "sendUnknown", "");
        assert_eq!((turn.get_agent_text().as_str(), turn.iter_events("permission").count()), (expected, 0));
        let logs = read_logs(&mut daemon, get_provider_id(agent));
        assert!(logs.contains(&format!("hologram\\\" from {agent} (10 so far)")), "{logs}");
        assert_eq!(logs.matches("hologram").count(), 2, "{logs}");
    }
}

#[test]
fn a_program_that_never_answers_is_stopped_and_named_with_its_version_and_the_step() {
    let environment = fake::create_environment();
    environment.write("home/unresponsive", "");
    let mut daemon = fake::start(&environment);
    for agent in AGENTS {
        set_settings(&mut daemon, get_provider_id(agent), json!({"startSeconds": 3}));
        let session = create_session(&mut daemon, &environment, agent, json!({}));
        let turn = Turn::run(&mut daemon, &session, "recall", "");
        assert_contains(
            turn.get_error_message(),
            &format!("bin/{agent}, version 1.2.3) failed to initialize: no response within 3 s"),
        );
        let (_, pid) = turn.get_error_message().as_str().unwrap().split_once("waiting for something as ").unwrap();
        assert!(!is_alive(pid.parse().unwrap()));
    }
}

#[test]
fn an_agent_from_the_settings_runs_and_alone_needs_the_grant_for_any_program() {
    let environment = fake::create_environment();
    let command = fake::install(&environment, "home/my agents/own", "acp");
    let mut daemon = fake::start(&environment);
    daemon.call("agents/list", json!({}));
    let own = |id: &str, args: &[&str]| json!({"id": id, "command": command, "args": args});
    set_settings(&mut daemon, "acp", json!({"agents": [own("own", &["--no-resume"]), own("future", &["--future"])]}));

    let session = create_session(&mut daemon, &environment, "future", json!({}));
    let refused = "own, version 4.5.6) failed to initialize: it speaks version 99 of the protocol";
    assert_contains(Turn::run(&mut daemon, &session, "recall", "").get_error_message(), refused);

    let session = create_session(&mut daemon, &environment, "own", json!({}));
    assert_eq!(Turn::run(&mut daemon, &session, "ask", "allow_once").get_agent_text(), "allow_once");
    daemon.call("session/close", json!({"sessionId": session}));
    let turn = Turn::run(&mut daemon, &session, "recall", "");
    let warning = turn.iter_events("notice").last().unwrap();
    assert_contains(&warning["message"], "own cannot resume a conversation");

    daemon.call("grants/revoke", json!({"plugin": "acp", "permission": "process.any"}));
    assert_contains(Turn::run(&mut daemon, &session, "recall", "").get_error_message(), "no grant for process.any");
    assert_eq!(call_agent(&mut daemon, "gemini", "status", json!({}))["state"], "ready");
}

#[test]
fn a_reload_with_an_approval_open_ends_both_once_and_resumes_after_the_old_program_is_gone() {
    let environment = fake::create_environment();
    let mut daemon = fake::start(&environment);
    let session = create_session(&mut daemon, &environment, "gemini", json!({}));
    daemon.prompt(&session, "lock");
    daemon.next_event("permission");
    let reload = daemon.send("plugins/reload", json!({"plugin": "acp"}));
    assert_eq!(Turn(daemon.read_until_turn_ended(&session)).get_stop_reason(), "error");
    assert_eq!(Turn::run(&mut daemon, &session, "recall", "").get_agent_text(), "resumed kept");
    daemon.wait(reload).unwrap();

    let all = daemon.call("session/events", json!({"sessionId": session}))["events"].take();
    let types = all.as_array().unwrap().iter().flat_map(|event| event["type"].as_str());
    let types: Vec<_> = types.filter(|kind| !matches!(*kind, "notice" | "update")).collect();
    assert_eq!(types, ["prompt", "permission", "answered", "turn_ended", "prompt", "turn_ended"]);
}

#[test]
fn a_program_that_ignores_a_cancel_is_stopped() {
    let environment = fake::create_environment();
    let mut daemon = fake::start(&environment);
    let session = create_session(&mut daemon, &environment, "gemini", json!({}));
    daemon.prompt(&session, "ignoreCancel");
    let turn = Turn::read_until(&mut daemon, &session, "", |event| event["update"]["content"].is_object());
    let pid = turn.collect_text("agent_message_chunk").trim().parse().unwrap();
    daemon.call("session/cancel", json!({"sessionId": session}));
    assert_eq!(Turn(daemon.read_until_turn_ended(&session)).get_stop_reason(), "cancelled");
    wait_until("the program has exited", || (!is_alive(pid)).then_some(()));
    assert_eq!(Turn::run(&mut daemon, &session, "recall", "").get_agent_text(), "resumed kept");
}

#[test]
fn a_program_is_started_again_when_the_offered_tools_change() {
    let environment = fake::create_environment();
    let tool = r#"{ name: "t", description: "A tool.", inputSchema: { type: "object" }, run: () => "" }"#;
    let source = format!("export const activate = (api) => api.tools.register({tool});");
    environment.write_plugin("kit", json!({"permissions": {"tools.offer": true}}), &source);
    let mut daemon = fake::start(&environment);
    let session = create_session(&mut daemon, &environment, "gemini", json!({}));
    for _ in 0..2 {
        assert_eq!(Turn::run(&mut daemon, &session, "recall", "").get_agent_text(), "resumed nothing");
    }
    daemon.call_with_plugin_id("grants/allow", "kit");
    assert_eq!(Turn::run(&mut daemon, &session, "recall", "").get_agent_text(), "resumed kept");
}

#[test]
fn a_lost_conversation_is_an_error_unless_it_never_had_a_turn() {
    let environment = fake::create_environment();
    let mut daemon = fake::start(&environment);
    let session = create_session(&mut daemon, &environment, "gemini", json!({"resume": "lost"}));
    let error = "Gemini CLI cannot continue the conversation lost: no such session";
    assert_eq!(Turn::run(&mut daemon, &session, "recall", "").get_error_message(), error);
    let session = create_session(&mut daemon, &environment, "gemini", json!({"resume": {"unused": "lost"}}));
    assert_eq!(Turn::run(&mut daemon, &session, "recall", "").get_agent_text(), "resumed nothing");
}

#[test]
fn a_silent_event_stream_is_reopened_and_comments_count_as_heartbeats() {
    let environment = fake::create_environment();
    let mut daemon = fake::start(&environment);
    set_settings(&mut daemon, "opencode", json!({"quietSeconds": 3}));
    let session = create_session(&mut daemon, &environment, "opencode", json!({}));
    assert_eq!(Turn::run(&mut daemon, &session, "gap", "").get_agent_text(), "before, in the gap");
    assert_eq!(Turn::run(&mut daemon, &session, "askInGap", "reject_once").get_agent_text(), "reject");
    assert_eq!(Turn::run(&mut daemon, &session, "slow", "").get_agent_text(), "0 new streams");
}

#[test]
fn an_approval_is_sent_again_if_opencode_closes_the_connection_and_a_refused_one_fails_the_turn() {
    let environment = fake::create_environment();
    let mut daemon = fake::start(&environment);
    let session = create_session(&mut daemon, &environment, "opencode", json!({}));
    assert_eq!(Turn::run(&mut daemon, &session, "dropReply", "allow_once").get_agent_text(), "once");
    assert_contains(Turn::run(&mut daemon, &session, "refuseReply", "allow_once").get_error_message(), "returned 500");
}

#[test]
fn loopback_is_added_to_the_users_own_proxy_exceptions() {
    let environment = fake::create_environment();
    let mut daemon = fake::start_with(&environment, &[("no_proxy", ".corp.example"), ("NO_PROXY", "")]);
    for (env, expected) in [(json!({}), ".corp.example,127.0.0.1,localhost"), (json!({"no_proxy": "*"}), "*")] {
        let session = create_session(&mut daemon, &environment, "claude", json!({"env": env}));
        Turn::run(&mut daemon, &session, "recall", "").get_agent_text();
        let env = fake::read_last_start(&environment)["env"].take();
        assert_eq!((&env["NO_PROXY"], &env["no_proxy"]), (&json!(expected), &json!(expected)));
    }
}

#[test]
fn the_configuration_of_a_parent_directory_needs_trust_and_that_of_the_home_directory_does_not() {
    let environment = fake::create_environment();
    environment.write("home/.claude/settings.json", "{}");
    environment.write("home/clone/packages/app/README", "");
    let file = environment.write("home/clone/.mcp.json", "{}");
    let mut daemon = fake::start(&environment);
    let params = json!({"agent": "claude", "cwd": environment.path("home/clone/packages/app")});
    let session = daemon.call("session/new", params)["sessionId"].take();
    daemon.prompt(&session, "recall");
    let request = daemon.next_event("permission");
    assert_eq!(request["toolCall"]["locations"], json!([{"path": file}]));
    assert!(!environment.path("home/started.json").exists(), "the program started before the user answered");
}

#[test]
fn opencode_tells_a_refusal_and_an_expired_login_from_other_failures() {
    let environment = fake::create_environment();
    let mut daemon = fake::start(&environment);
    let session = create_session(&mut daemon, &environment, "opencode", json!({}));
    assert_eq!(Turn::run(&mut daemon, &session, "filtered", "").get_stop_reason(), "refusal");
    assert_contains(
        Turn::run(&mut daemon, &session, "expired", "").get_error_message(),
        "(expired). Log in with: opencode",
    );
}

#[test]
fn a_prompt_with_a_slash_waits_only_for_plugins_that_may_have_the_command() {
    let environment = fake::create_environment();
    let source = r#"export async function activate(api) {
        if (await api.storage.get("has run")) await new Promise(() => setInterval(() => {}, 1000));
        await api.storage.set("has run", true);
        api.slash("own", () => "");
    }"#;
    environment.write_plugin("stuck", json!({}), source);
    let start = || fake::start_with(&environment, &[("PLUGD_LIMITS", "activationMs=3600000")]);
    let mut daemon = start();
    daemon.call("slash/run", json!({"name": "own"}));
    signal(daemon.get_plugin_status("stuck")["pid"].as_i64().unwrap(), Signal::SIGKILL);
    daemon.read_events_until(|event| event["plugin"]["id"] == "stuck" && event["plugin"]["error"].is_object());
    let session = create_session(&mut daemon, &environment, "gemini", json!({}));
    assert_eq!(Turn::run(&mut daemon, &session, "/recall", "").get_agent_text(), "resumed nothing");
    daemon.stop();
    assert_eq!(Turn::run(&mut start(), &session, "/path/to/recall", "").get_agent_text(), "resumed kept");
}

#[test]
fn the_opencode_server_is_on_loopback_behind_a_fresh_password_and_closed_to_other_plugins() {
    let environment = fake::create_environment();
    let source = r#"export const activate = (api) => api.command("get", async (url) => (await fetch(url)).status);"#;
    environment.write_plugin("other", json!({"permissions": {"net": ["child"]}}), source);
    let mut daemon = fake::start(&environment);
    daemon.call_with_plugin_id("grants/allow", "other");

    let passwords = [(); 2].map(|()| {
        let session = create_session(&mut daemon, &environment, "opencode", json!({}));
        Turn::run(&mut daemon, &session, "recall", "").get_agent_text();
        let start = fake::read_last_start(&environment);
        assert_eq!(start["args"], json!(["serve", "--hostname", "127.0.0.1", "--port", "0", "--mdns=false"]));
        start["env"]["OPENCODE_SERVER_PASSWORD"].as_str().unwrap().to_owned()
    });
    assert!(passwords[0] != passwords[1] && passwords[0].len() >= 32);
    let recorded = read_logs(&mut daemon, "opencode") + &daemon.call("audit/list", json!({})).to_string();
    assert!(recorded.contains("spawn"), "the start is not recorded: {recorded}");
    assert!(!passwords.iter().any(|password| recorded.contains(password)), "{recorded}");

    let url = fs::read_to_string(environment.path("home/url")).unwrap();
    assert_eq!(daemon.try_run("other", "get", json!(url)).unwrap_err()["code"], -32001);
}
