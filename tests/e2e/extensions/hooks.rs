//! Hooks that govern what agents do: failures of `before_prompt`, and `before_tool`.

use serde_json::{Value, json};

use crate::harness::eval_provider::{EvalSession, WAIT_FOR_RELEASE, create_environment, get_error_code, list_types};
use crate::harness::scripted_provider::collect_agent_text;
use crate::harness::{TestEnvironment, assert_contains};

fn write_hook(environment: &TestEnvironment, id: &str, permissions: Value, arguments: &str) {
    let source = format!("export const activate = (api) => api.hooks.on({arguments});");
    environment.write_plugin(id, json!({"permissions": permissions}), &source);
}

#[test]
fn a_failing_filter_blocks_the_prompt_unless_it_opted_out() {
    let environment = create_environment();
    let modify = json!({"hooks": true, "hooks.modify": true});
    let create_handler = |name: &str| {
        format!(
            "'before_prompt', async ({{ prompt: [{{ text }}] }}) => {{
                if (text === '{name} throws') throw new Error('broken');
                if (text === '{name} hangs') await new Promise(() => {{}});
                if (text === '{name} returns a string') return 'cleaned';
            }}"
        )
    };
    write_hook(&environment, "filter", modify.clone(), &create_handler("filter"));
    write_hook(&environment, "optional", modify, &(create_handler("optional") + ", { onError: 'continue' }"));
    write_hook(&environment, "observer", json!({"hooks": true}), &create_handler("observer"));
    let mut session = EvalSession::start(&environment, &["--limit", "hookMs=2000"]);
    session.run_turn("hello");
    for text in ["filter throws", "filter hangs", "filter returns a string"] {
        let events = session.run_turn(text);
        assert_eq!(list_types(&events), ["prompt", "hook_failed", "turn_ended"], "{text}");
        let outcome = json!([events[0]["prompt"], events[2]["stopReason"], events[2]["error"]["code"]]);
        assert_eq!(outcome, json!([[], "refusal", "hook_failed"]));
    }
    for text in ["optional throws", "optional hangs", "observer throws"] {
        let events = session.run_turn(text);
        assert_eq!((&events[1]["type"], collect_agent_text(&events).as_str()), (&json!("hook_failed"), text));
    }
}

#[test]
fn queued_and_steered_prompts_pass_the_hooks_before_they_are_stored() {
    let environment = create_environment();
    let handler = "'before_prompt', ({ prompt: [{ text }] }) => text === 'forbidden' ? { block: 'no' }
        : { prompt: text.replace('hunter2', '***').replace('once', 'once more'), context: 'context' }";
    write_hook(&environment, "redact", json!({"hooks": true, "hooks.modify": true}), handler);
    let mut session = EvalSession::start(&environment, &[]);
    session.begin_waiting_turn();
    session.send("once hunter2", "queue").unwrap();
    session.send("also hunter2", "steer").unwrap();
    assert_eq!(get_error_code(session.send("forbidden", "steer")), "Refused");
    let steered = session.evaluate("return state.calls.steer");
    assert_eq!((&steered["prompt"][0]["text"], &steered["contextBlockCount"]), (&json!("also ***"), &json!(1)));
    session.release();
    session.read_turn();
    assert_eq!(collect_agent_text(&session.read_turn()), "once more ***");
    for file in ["data/plugd.db", "data/plugd.db-wal"] {
        assert!(!String::from_utf8_lossy(&std::fs::read(environment.path(file)).unwrap()).contains("hunter2"));
    }
}

#[test]
fn before_tool_denies_or_approves_and_a_denial_or_a_failure_wins() {
    let environment = create_environment();
    let policy = "'before_tool', ({ toolCall: { rawInput: { command } } }) => {
        if (command === 'throw') throw new Error('broken');
        if (command === 'rm') return { deny: 'no deleting' };
    }";
    let approver =
        "'before_tool', ({ toolCall }) => toolCall.rawInput.command === 'make' ? undefined : { allow: true }";
    write_hook(&environment, "approver", json!({"hooks.tools": true}), approver);
    write_hook(&environment, "policy", json!({"hooks.tools": true}), policy);
    let mut session = EvalSession::start(&environment, &[]);
    let mut decide = |command: &str| {
        session.evaluate_in_turn(&format!(
            "await context.beforeTool({{ toolCallId: 'c', rawInput: {{ command: '{command}' }} }})"
        ))
    };
    assert_eq!(decide("rm"), json!({"decision": "deny", "reason": "no deleting"}));
    assert_contains(&decide("throw")["reason"], "broken");
    assert_eq!((decide("make"), decide("ls")), (json!({"decision": "default"}), json!({"decision": "allow"})));

    // A provider that only requests permission is governed too, also if the request omits the input.
    let request = |command: &str| {
        format!(
            "!context.emit({{ sessionUpdate: 'tool_call', toolCallId: 'c', title: 'Run', rawInput: {{ command: '{command}' }} }});
            say(await context.requestPermission({{ toolCall: {{ toolCallId: 'c' }}, options }}))"
        )
    };
    let events = session.run_turn(&request("rm"));
    assert_eq!((&events[2]["kind"], &events[2]["data"]["plugin"]), (&json!("tool_denied"), &json!("policy")));
    assert_eq!(collect_agent_text(&events), r#"{"outcome":"selected","optionId":"no","text":"no deleting"}"#);
    assert_eq!(collect_agent_text(&session.run_turn(&request("ls"))), r#"{"outcome":"selected","optionId":"yes"}"#);

    let post = "const { url, headers } = state.calls.open.callback;
        const body = JSON.stringify({ toolCallId: 'script', rawInput: { command: 'rm' } });
        const args = ['-s', '--noproxy', '*', '-H', `Authorization: ${headers.Authorization}`, '-d', body, url];
        return JSON.parse((await (await api.process.spawn('curl', args)).output()).stdout);";
    assert_eq!(session.evaluate(post)["decision"], "deny");

    session.daemon.call_with_plugin_id("grants/revoke", "approver");
    session.send(&request("ls"), "fail").unwrap();
    session.answer_next("permission", json!({"optionId": "no"}));
}

#[test]
fn a_policy_that_failed_to_activate_denies_calls_of_plugins_tools() {
    let environment = create_environment();
    write_hook(&environment, "policy", json!({"hooks.tools": true}), "'before_tool', misspelled");
    let tool = "export const activate = (api) =>
        api.tools.register({ name: 'greet', description: 'Greets', inputSchema: {}, run: () => 'hello' });";
    environment.write_plugin("t", json!({"permissions": {"tools.offer": true}}), tool);
    let mut session = EvalSession::start(&environment, &[]);
    let call = "await context.tools.call('t__greet', {})";
    let denied = session.evaluate_in_turn(call);
    assert_eq!(denied["isError"], true);
    assert_contains(&denied["content"][0]["text"], "misspelled");
    session.daemon.call_with_plugin_id("plugins/disable", "policy");
    assert_eq!(session.evaluate_in_turn(call)["content"][0]["text"], "hello");
}

#[test]
fn a_large_prompt_is_stored_once_and_only_as_the_hooks_leave_it() {
    let environment = create_environment();
    write_hook(&environment, "observer", json!({"hooks": true}), "'before_prompt', () => { throw new Error(); }");
    let rewrite = "'before_prompt', ({ prompt }) => ({ prompt: prompt.slice(0, 1) })";
    write_hook(&environment, "filter", json!({"hooks": true, "hooks.modify": true}), rewrite);
    let mut session = EvalSession::start(&environment, &[]);
    let image = json!({"type": "image", "mimeType": "image/png", "data": "A".repeat(2 << 20)});
    let create_params = |text: &str| json!({"prompt": [{"type": "text", "text": text}, image]});
    session.call("session/prompt", create_params("filtered"));
    assert_eq!(session.read_turn()[0]["prompt"], json!([{"type": "text", "text": "filtered"}]));

    session.daemon.call_with_plugin_id("plugins/disable", "filter");
    let params = create_params(WAIT_FOR_RELEASE);
    session.call("session/prompt", params.clone());
    session.daemon.read_events_until(|event| event["update"]["content"]["text"] == "waiting");
    let transcript = session.restart(&environment).read_transcript();
    let last_turn = &transcript[transcript.len() - 4..];
    assert_eq!(list_types(last_turn), ["prompt", "hook_failed", "update", "turn_ended"]);
    assert!(last_turn[0]["prompt"] == params["prompt"]);
    assert_eq!(transcript.iter().filter(|event| event["type"] == "prompt").count(), 2);
}
