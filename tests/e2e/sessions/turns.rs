//! The session engine, with a scripted provider.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::harness::eval_provider::list_types;
use crate::harness::scripted_provider::{
    collect_agent_text, create_environment_with_provider, read_stored_events, run_turn, start_session,
};
use crate::harness::{Client, Daemon, TestEnvironment, Transport, assert_contains, is_alive, signal, wait_until};

fn get_setup(client: &mut Client, session: &Value) -> Value {
    serde_json::from_str(&collect_agent_text(&run_turn(client, session, "setup"))).unwrap()
}

#[track_caller]
fn assert_gapless(events: &[Value], first: u64) {
    assert!(events.iter().zip(first..).all(|(event, seq)| event["seq"] == seq));
}

#[test]
fn events_are_the_same_live_in_pages_and_from_any_seq() {
    let environment = create_environment_with_provider();
    let (mut daemon, session) = start_session(&environment, &[]);
    let live = run_turn(&mut daemon, &session, "count 10000");
    assert_eq!((live.len(), &live[10_001]["stopReason"]), (10_002, &json!("end_turn")));
    assert_gapless(&live, 1);
    assert_eq!(read_stored_events(&mut daemon, &session, 0), live);
    assert_eq!(read_stored_events(&mut daemon, &session, 777), live[777..]);

    let mut late = daemon.connect(Transport::Socket);
    late.call("events/subscribe", json!({"sessionId": session, "after": 9_999}));
    let next = run_turn(&mut daemon, &session, "echo again");
    assert_eq!(
        [late.read_until_turn_ended(&session), late.read_until_turn_ended(&session)],
        [live[9_999..].to_vec(), next]
    );
}

#[test]
fn a_permission_request_takes_one_valid_answer() {
    let environment = create_environment_with_provider();
    let (mut daemon, session) = start_session(&environment, &[]);
    daemon.prompt(&session, "permission");
    let request = daemon.next_event("permission")["requestId"].take();
    let busy =
        daemon.try_call("session/prompt", json!({"sessionId": session, "prompt": [{"type": "text", "text": "echo"}]}));
    assert_eq!(busy.unwrap_err()["data"]["code"], "Busy");

    let answer = |choice: &str, value: &str| json!({"sessionId": session, "requestId": request, choice: value});
    assert_eq!(daemon.try_call("session/answer", answer("optionId", "maybe")).unwrap_err()["code"], -32602);
    assert_eq!(daemon.try_call("session/answer", answer("text", "yes")).unwrap_err()["code"], -32602);
    daemon.call("session/answer", answer("optionId", "no"));
    assert_eq!(daemon.try_call("session/answer", answer("optionId", "yes")).unwrap_err()["code"], -32002);
    let rest = daemon.read_until_turn_ended(&session);
    assert_eq!(list_types(&rest), ["answered", "update", "turn_ended"]);
    assert_eq!(collect_agent_text(&rest), r#"{"outcome":"selected","optionId":"no"}"#);

    daemon.prompt(&session, "ask");
    let question = daemon.next_event("question");
    daemon.call("session/answer", json!({"sessionId": session, "requestId": question["requestId"], "text": "Red"}));
    assert_eq!(collect_agent_text(&daemon.read_until_turn_ended(&session)), r#"{"outcome":"answered","text":"Red"}"#);
}

#[test]
fn a_turn_and_its_approval_end_once_whatever_interrupts_them() {
    let environment = create_environment_with_provider();
    let (mut daemon, session) = start_session(&environment, &[]);
    for (opened, interruption) in (1..).zip(["reload", "kill the helper", "kill the daemon", "stop the daemon"]) {
        let program = get_setup(&mut daemon, &session)["pid"].as_i64().unwrap();
        daemon.prompt(&session, "permission");
        let request_seq = daemon.next_event("permission")["seq"].as_u64().unwrap();
        match interruption {
            "reload" => drop(daemon.call_with_plugin_id("plugins/reload", "fake")),
            "kill the helper" => signal(daemon.get_plugin_status("fake")["pid"].as_i64().unwrap(), Signal::SIGKILL),
            _ => {
                if interruption == "kill the daemon" {
                    daemon.kill()
                } else {
                    drop(daemon)
                }
                daemon = environment.start();
                daemon.call("events/subscribe", json!({"sessionId": session, "after": request_seq}));
            }
        }
        let rest = daemon.read_until_turn_ended(&session);
        assert_eq!(list_types(&rest), ["answered", "turn_ended"], "{interruption}");
        assert_eq!(rest[1]["stopReason"], "error");
        assert_eq!(get_setup(&mut daemon, &session)["resume"], opened);
        wait_until("the old program has exited", || (!is_alive(program)).then_some(()));
    }
    let all = read_stored_events(&mut daemon, &session, 0);
    assert_gapless(&all, 1);
    let count = |kind| list_types(&all).iter().filter(|found| **found == kind).count();
    assert_eq!((count("prompt"), count("turn_ended")), (12, 12));
}

#[test]
fn a_throwing_provider_ends_the_turn_with_its_error() {
    let environment = create_environment_with_provider();
    let (mut daemon, session) = start_session(&environment, &[]);
    let end = run_turn(&mut daemon, &session, "throws").pop().unwrap();
    assert_eq!(end["stopReason"], "error");
    assert_contains(&end["error"]["message"], "the model is away");
    assert_eq!(collect_agent_text(&run_turn(&mut daemon, &session, "echo fine")), "echo fine");
}

#[test]
fn a_provider_that_ignores_cancel_loses_its_turn_and_its_program() {
    let environment = create_environment_with_provider();
    let (mut daemon, session) = start_session(&environment, &["--limit", "cancelMs=200"]);
    let program = get_setup(&mut daemon, &session)["pid"].as_i64().unwrap();
    daemon.prompt(&session, "ignoreCancel");
    daemon.next_event("update");
    daemon.call("session/cancel", json!({"sessionId": session}));
    assert_eq!(daemon.next_event("turn_ended")["stopReason"], "cancelled");
    assert!(!is_alive(program));
}

#[test]
fn a_client_that_stops_reading_can_cancel_and_misses_no_event() {
    let environment = create_environment_with_provider();
    let (mut daemon, session) = start_session(&environment, &[]);
    let mut observer = daemon.connect(Transport::Socket);
    let mut get_session = || observer.call("session/list", json!({}))["sessions"][0].take();
    daemon.prompt(&session, "flood");
    wait_until("the flood is stored", || (get_session()["seq"] == 100_001).then_some(()));
    daemon.send("session/cancel", json!({"sessionId": session}));
    wait_until("the turn has ended", || get_session()["turnId"].is_null().then_some(()));

    let events = daemon.read_until_turn_ended(&session);
    assert_eq!((events.len(), &events[100_001]["stopReason"]), (100_002, &json!("cancelled")));
    assert_gapless(&events, 1);
}

#[test]
fn sessions_run_side_by_side_and_closing_or_deleting_one_ends_only_its_program() {
    let environment = create_environment_with_provider();
    let (mut daemon, first) = start_session(&environment, &[]);
    let second =
        daemon.call("session/new", json!({"agent": "fake", "cwd": environment.path("project")}))["sessionId"].take();
    let programs = [&first, &second].map(|session| get_setup(&mut daemon, session)["pid"].as_i64().unwrap());
    daemon.prompt(&first, "ignoreCancel");
    assert_eq!(collect_agent_text(&run_turn(&mut daemon, &second, "echo beside")), "echo beside");
    assert_eq!(daemon.call("workspace/list", json!({}))["folders"], json!([environment.path("project")]));

    daemon.call("session/close", json!({"sessionId": first}));
    assert_eq!(programs.map(is_alive), [false, true]);
    assert_eq!(read_stored_events(&mut daemon, &first, 0).pop().unwrap()["stopReason"], "cancelled");
    daemon.call("session/delete", json!({"sessionId": second}));
    assert!(!is_alive(programs[1]));
    assert_eq!(daemon.call("workspace/list", json!({}))["folders"], json!([]));
    drop(daemon);

    let sessions = environment.start().call("session/list", json!({}))["sessions"].take();
    assert_eq!((sessions.as_array().unwrap().len(), &sessions[0]["title"]), (1, &json!("setup")));
}

#[test]
fn an_idle_session_stops_its_program_and_resumes_with_its_configuration() {
    let environment = create_environment_with_provider();
    let (mut daemon, session) = start_session(&environment, &["--limit", "idleSessionMs=100"]);
    let program = get_setup(&mut daemon, &session)["pid"].as_i64().unwrap();
    wait_until("the program has exited", || (!is_alive(program)).then_some(()));
    daemon.call("session/configure", json!({"sessionId": session, "model": "large"}));
    let resumed = get_setup(&mut daemon, &session);
    assert_eq!((&resumed["resume"], &resumed["model"]), (&json!(1), &json!("large")));
}

#[test]
fn agent_ids_and_session_handlers_cannot_be_taken_over() {
    let environment = create_environment_with_provider();
    environment.write_plugin(
        "a-duplicate",
        json!({}),
        "export const activate = (api) => api.agents.register({ id: 'codex', name: 'Duplicate', prompt() {} });",
    );
    let mut daemon = environment.start();
    let codex_providers = |daemon: &mut Daemon| {
        let agents = daemon.call("agents/list", json!({}))["agents"].take();
        let listed = agents.as_array().unwrap().iter().filter(|agent| agent["id"] == "codex");
        listed.map(|agent| agent["plugin"].clone()).collect::<Value>()
    };
    assert_eq!(codex_providers(&mut daemon), json!(["codex"]));
    daemon.call_with_plugin_id("plugins/disable", "codex");
    assert_eq!(codex_providers(&mut daemon), json!([]));
    let refused = daemon.try_call("session/new", json!({"agent": "codex", "cwd": environment.path("project")}));
    assert_contains(&refused.unwrap_err()["message"], "codex is disabled");

    assert_eq!(daemon.call("agent/call", json!({"agent": "fake", "method": "status"}))["state"], "ready");
    let refused = daemon.try_call("agent/call", json!({"agent": "fake", "method": "prompt", "params": {}}));
    assert_eq!(refused.unwrap_err()["data"]["code"], "Refused");
}

#[test]
fn an_agent_id_that_two_plugins_register_goes_to_the_one_that_is_listed() {
    let environment = TestEnvironment::new();
    let source = "export const activate = (api) =>
        api.agents.register({ id: 'twin', name: 'Twin', prompt() {}, status: () => api.plugin.id });";
    environment.write_plugin("first", json!({"activation": "on-demand"}), source);
    environment.write_plugin("second", json!({}), source);
    let mut daemon = environment.start();
    let agents = daemon.call("agents/list", json!({}))["agents"].take();
    assert_eq!(agents.as_array().unwrap().last().unwrap()["plugin"], "first");
    assert_eq!(daemon.call("agent/call", json!({"agent": "twin", "method": "status"})), "first");
}

#[test]
fn a_prompt_immediately_after_a_close_keeps_its_directory_in_the_workspace() {
    let environment = create_environment_with_provider();
    let (mut daemon, session) = start_session(&environment, &[]);
    get_setup(&mut daemon, &session);
    let request = |method, params| json!({"jsonrpc": "2.0", "method": method, "params": params});
    let close = request("session/close", json!({"sessionId": session}));
    let prompt =
        request("session/prompt", json!({"sessionId": session, "prompt": [{"type": "text", "text": "ignoreCancel"}]}));
    daemon.send_raw(json!([close, prompt]).to_string());
    daemon.next_event("update");
    assert_eq!(daemon.call("workspace/list", json!({}))["folders"], json!([environment.path("project")]));
}
