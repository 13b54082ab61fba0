//! `plugd chat`.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Stdio};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::fake;
use crate::harness::{TestEnvironment, is_alive, signal};

fn start(environment: &TestEnvironment, args: &[&str]) -> Child {
    let mut command = fake::restrict_path_to_fakes(environment, environment.plugd(&["chat", "gemini"]));
    command.args(args).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

/// Returns a chat, its input, and a function that reads the next line of its answers.
fn start_conversation(environment: &TestEnvironment) -> (Child, ChildStdin, impl FnMut() -> String + use<>) {
    let mut chat = start(environment, &[]);
    let (input, mut output) = (chat.stdin.take().unwrap(), BufReader::new(chat.stdout.take().unwrap()).lines());
    (chat, input, move || output.next().unwrap().unwrap())
}

/// Returns the exit code, standard output and standard error.
fn run_chat(environment: &TestEnvironment, args: &[&str], input: &str) -> (i32, String, String) {
    let mut chat = start(environment, args);
    chat.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = chat.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn each_line_is_a_prompt_or_an_answer_and_only_a_clear_yes_allows() {
    let (code, stdout, stderr) =
        run_chat(&fake::create_environment(), &[], "ask\r\ny\r\n\r\nask\n2\nask\nyes please\nask\n");
    assert_eq!((code, stdout.as_str()), (0, "allow_once\nreject_once\nreject_once\nreject_once\n"), "{stderr}");
    assert!(stderr.contains("Allow this? rm -r old\n  1. allow_once\n  2. reject_once\n"), "{stderr}");
}

#[test]
fn resume_continues_a_session_by_id_or_the_latest_one_in_the_directory() {
    let environment = fake::create_environment();
    let (code, _, stderr) = run_chat(&environment, &["recall", "--resume"], "");
    assert!(code == 1 && stderr.contains("has no session in"), "{stderr}");
    let (_, stdout, stderr) = run_chat(&environment, &["recall"], "");
    assert_eq!(stdout, "resumed nothing\n");
    let id = stderr.split_whitespace().last().unwrap();
    assert_eq!(run_chat(&environment, &["--resume", id, "recall"], "").1, "resumed kept\n");
    let (code, _, stderr) = run_chat(&environment, &["recall", "--resume", "lost"], "");
    assert!(code == 1 && stderr.contains("cannot continue the conversation lost"), "{stderr}");
    assert_eq!(run_chat(&environment, &["recall", "--resume"], "").1, "resumed kept\n");
}

#[test]
fn a_failed_turn_exits_with_its_error_and_json_prints_only_events() {
    let (code, output, stderr) = run_chat(&fake::create_environment(), &["crash", "--json"], "");
    assert!(code == 1 && stderr.contains("error: gemini exited with status 3"), "{stderr}");
    let types: Vec<_> =
        output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["type"].take()).collect();
    assert!(
        types[0] == "prompt" && types.contains(&"update".into()) && types.last().unwrap() == "turn_ended",
        "{types:?}"
    );
}

#[test]
fn escape_codes_from_an_agent_stay_text() {
    let environment = fake::create_environment();
    for args in [&["escape"][..], &["escape", "--json"]] {
        let (_, stdout, stderr) = run_chat(&environment, args, "n\n");
        assert!(stdout.contains("[2Jplain") && stderr.contains("[1Aharmless"), "{stdout} {stderr}");
        assert!(!(stdout + &stderr).contains(['\x1b', '\x07', '\r', '\u{202e}']));
    }
}

#[test]
fn ctrl_c_cancels_the_turn_and_the_chat_goes_on() {
    let environment = fake::create_environment();
    let (chat, mut input, mut read_answer) = start_conversation(&environment);
    writeln!(input, "ignoreCancel").unwrap();
    let agent = read_answer().parse().unwrap();
    // A terminal signals the whole group.
    signal(-i64::from(chat.id()), Signal::SIGINT);
    writeln!(input, "recall").unwrap();
    assert_eq!(read_answer(), "resumed kept");
    assert!(!is_alive(agent));
    drop(input);
    let output = chat.wait_with_output().unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("Cancelled.\n"), "{output:?}");
}

#[test]
fn a_chat_continues_after_serve_takes_over() {
    let environment = fake::create_environment();
    let (chat, mut input, mut read_answer) = start_conversation(&environment);
    writeln!(input, "ask\ny").unwrap();
    assert_eq!(read_answer(), "allow_once");
    let _daemon = fake::start(&environment);
    writeln!(input, "recall").unwrap();
    assert_eq!(read_answer(), "resumed kept");
    drop(input);
    assert!(chat.wait_with_output().unwrap().status.success());
}

#[test]
fn a_daemon_that_dies_during_a_turn_ends_only_that_turn() {
    let environment = fake::create_environment();
    let first = fake::start(&environment);
    let (chat, mut input, mut read_answer) = start_conversation(&environment);
    writeln!(input, "ignoreCancel").unwrap();
    read_answer();
    first.kill();
    writeln!(input, "recall").unwrap();
    assert_eq!(read_answer(), "resumed kept");
    drop(input);
    let output = chat.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && stderr.contains("error: the daemon stopped during the turn"), "{stderr}");
}

#[test]
fn a_request_shows_all_that_is_known_of_its_call() {
    let environment = fake::create_environment();
    for args in [&["edit"][..], &["edit", "--json"]] {
        let (_, _, stderr) = run_chat(&environment, args, "");
        assert!(stderr.contains("Allow this? Write notes\n  │ /notes\n  + new words\n"), "{stderr}");
    }
}

#[test]
fn a_prompt_that_a_hook_blocks_gets_the_hooks_reason() {
    let environment = fake::create_environment();
    let source = r#"export const activate = (api) => api.hooks.on("before_prompt", () => ({ block: "Not today." }));"#;
    environment.write_plugin("guard", json!({"permissions": {"hooks": true, "hooks.modify": true}}), source);
    let mut daemon = fake::start(&environment);
    daemon.call_with_plugin_id("grants/allow", "guard");
    let (code, _, stderr) = run_chat(&environment, &["recall"], "");
    assert!(code == 1 && stderr.contains("Not today."), "{stderr}");
}
