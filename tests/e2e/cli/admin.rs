//! The administrative commands.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::running_command::create_command;
use crate::harness::{TestEnvironment, signal, wait_until};

const PLUGIN: &str = r#"export function activate(api) {
  console.log("started");
  api.command("echo", (args) => args);
  api.command("log", (text) => console.warn(text));
  api.command("uname", async () => (await (await api.process.spawn("uname")).output()).stdout);
}"#;

struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Outcome {
    fn capture(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }

    fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr))
    }

    /// The line that begins with `start`, with single spaces between its columns.
    fn find_row(&self, start: &str) -> String {
        let mut rows = self.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        rows.find(|row| row.starts_with(start))
            .unwrap_or_else(|| panic!("no {start} in {}{}", self.stdout, self.stderr))
    }
}

fn create_environment() -> TestEnvironment {
    let environment = TestEnvironment::new();
    environment.write_plugin(
        "kit",
        json!({"name": "Kit", "permissions": {"process": {"programs": ["uname", "git"]}}}),
        PLUGIN,
    );
    environment
}

fn run_plugd(environment: &TestEnvironment, args: &[&str]) -> Outcome {
    Outcome::capture(&mut create_command(environment, args))
}

fn write_script(environment: &TestEnvironment, name: &str, body: &str) -> std::path::PathBuf {
    let path = environment.write(name, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    path
}

fn create_line_reader(child: &mut Child) -> impl FnMut() -> String + use<> {
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    move || lines.next().unwrap().unwrap()
}

#[test]
fn commands_work_alike_with_and_without_a_daemon() {
    for with_daemon in [true, false] {
        let environment = create_environment();
        let _daemon = with_daemon.then(|| {
            let mut daemon = environment.start();
            daemon.get_plugin_status("kit");
            daemon
        });
        let run = |args: &[&str]| run_plugd(&environment, args);
        assert!(run(&["list"]).find_row("kit").starts_with("kit 1.0.0 running 0 of 2 "));
        assert_eq!(run(&["call", "kit", "echo", "\u{feff}{\r\n\t\"a\": -1\r\n}\r\n"]).parse_json(), json!({"a": -1}));
        let denied = run(&["call", "kit", "uname"]);
        let explained = "error: PermissionNotGranted: kit has no grant for process uname\n\
            Not allowed yet: process git, process uname. To allow that: plugd grant kit\n";
        assert_eq!((denied.code, &*denied.stderr), (3, explained));

        let granted = run(&["grant", "kit", "process", "uname"]);
        assert!(granted.find_row("process uname").starts_with("process uname yes Run uname, with all your rights"));
        assert!(granted.find_row("process git").starts_with("process git no "));
        assert_eq!(run(&["call", "kit", "uname"]).parse_json(), "Linux\n");
        assert_eq!(run(&["revoke", "kit", "--json"]).parse_json()["permissions"]["granted"], json!([]));

        assert_eq!(run(&["disable", "kit"]).stdout, "kit is disabled\n");
        assert_eq!(run(&["list", "kit"]).find_row("State"), "State disabled");
        assert_eq!(run(&["enable", "kit"]).stdout, "kit is running\n");
        assert_eq!(run(&["reload", "kit", "--json"]).parse_json()["state"], "running");
        assert!(run(&["logs", "kit"]).stdout.contains("Z info  started\n"));
        assert_eq!(run(&["call", "host/info"]).parse_json()["engine"]["name"], "V8");
    }
}

#[test]
fn a_result_that_is_nested_deeply_but_within_the_limit_is_printed() {
    let (environment, nested) = (create_environment(), "[".repeat(200) + &"]".repeat(200));
    for flags in [&[][..], &["--json"]] {
        assert_eq!(
            run_plugd(&environment, &[&["call", "kit", "echo", &nested], flags].concat()).stdout.trim_end(),
            nested
        );
    }
}

#[test]
fn the_directory_of_one_plugin_loads_that_plugin() {
    let environment = create_environment();
    let listed = Outcome::capture(environment.plugd(&["list", "--plugins"]).arg(environment.path("plugins/kit")));
    assert!(listed.find_row("kit").starts_with("kit 1.0.0 running"));
}

#[test]
fn exit_codes_tell_failures_apart() {
    let environment = create_environment();
    environment.write_plugin("native", json!({"main": ["./run"]}), "");
    for (args, code, message) in [
        (&["reload", "native"][..], 1, "native plugins are not supported; use api.process.spawn"),
        (&["grant", "kit", "net"], 1, "does not ask for net"),
        (&["call", "kit", "echo", "{"], 2, "not JSON"),
        (&["exec", "../plugins/kit", "echo", "{a: 1}"], 2, "not JSON"),
        (&["call", "kit"], 2, "PLUGIN COMMAND"),
        (&["list", "nothing"], 4, "there is no plugin \"nothing\""),
        (&["chat", "clod", "hi"], 4, "there is no agent \"clod\"; there are: "),
        (&["call", "no/method"], 4, "Method not found"),
    ] {
        let outcome = run_plugd(&environment, args);
        assert!(
            outcome.code == code && outcome.stderr.contains(message),
            "{args:?}: {} {}",
            outcome.code,
            outcome.stderr
        );
    }
}

#[test]
fn a_plugins_text_cannot_control_the_terminal() {
    let environment = TestEnvironment::new();
    let source = r#"export function activate() { console.log("\x1b[2J"); throw new Error("a\x1b[2J\r\u202e\x9b"); }"#;
    environment.write_plugin("rude", json!({}), source);
    for args in
        [&["list"][..], &["list", "rude"], &["list", "--json"], &["enable", "rude"], &["logs", "rude", "--json"]]
    {
        let Outcome { stdout, stderr, .. } = run_plugd(&environment, args);
        let all = stdout + &stderr;
        assert!(all.contains("[2J") && !all.contains(['\x1b', '\r', '\u{202e}', '\u{9b}']), "{args:?}: {all:?}");
    }
}

#[test]
fn logs_are_followed_until_interrupted() {
    let environment = create_environment();
    let mut daemon = environment.start();
    daemon.run("kit", "log", json!("earlier"));
    let mut follower = environment.plugd(&["logs", "kit", "-f", "-n", "1"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut next_line = create_line_reader(&mut follower);
    assert!(next_line().ends_with(" warn  earlier"));
    daemon.run("kit", "log", json!("later\nand more"));
    assert!(next_line().ends_with(" warn  later"));
    assert_eq!(next_line(), "    and more");
    signal(follower.id().into(), Signal::SIGINT);
    assert!(follower.wait().unwrap().success());
}

#[test]
fn following_logs_continues_after_a_takeover_and_ends_with_that_daemon() {
    let environment = create_environment();
    let mut follower = create_command(&environment, &["logs", "kit", "-f"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut next_line = create_line_reader(&mut follower);
    assert!(next_line().ends_with("started"));
    let mut daemon = environment.start();
    let pid = daemon.pid();
    wait_until("serve is the daemon", || (daemon.call("host/info", json!({}))["pid"] == pid).then_some(()));
    daemon.run("kit", "log", json!("from the daemon"));
    while !next_line().ends_with("from the daemon") {}
    daemon.stop();
    assert_eq!(follower.wait().unwrap().code(), Some(1));
}

#[test]
fn open_serves_the_page_if_nothing_does_and_keeps_the_token_out_of_arguments() {
    let environment = create_environment();
    let browser = write_script(&environment, "browser", r#"cp "$1" opening && mv opening opened"#);
    let mut opener = environment.plugd(&["open"]).env("BROWSER", browser).stdout(Stdio::piped()).spawn().unwrap();
    let url = create_line_reader(&mut opener)();
    let opened = wait_until("the browser runs", || std::fs::read_to_string(environment.path("project/opened")).ok());
    assert!(url.starts_with("http://127.0.0.1:") && opened.contains(&format!("url={url}")), "{opened}");
    assert_eq!(environment.path("data/settings.html").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(run_plugd(&environment, &["open", "--print"]).stdout.trim_end(), url);
    signal(opener.id().into(), Signal::SIGINT);
    assert!(opener.wait().unwrap().success());

    let mut daemon = environment.start();
    daemon.get_plugin_status("kit");
    assert!(run_plugd(&environment, &["open"]).stderr.contains("start it with --listen"));
}

#[test]
fn doctor_reports_the_sandbox_the_shell_and_why_an_agent_is_missing() {
    let environment = create_environment();
    // The only directory on PATH is empty and the shell reads no profile, so no agent of this machine can be found.
    let empty = environment.write("empty/.keep", "").parent().unwrap().to_str().unwrap().to_owned();
    let shell = write_script(&environment, "shell", r#"for last; do :; done; exec /bin/sh -c "$last""#);
    let doctor =
        |args: &[&str]| Outcome::capture(create_command(&environment, args).env("PATH", &empty).env("SHELL", &shell));

    let report = doctor(&["doctor"]);
    assert!(report.find_row("seccomp").starts_with("seccomp enforced"));
    assert_eq!(report.find_row("PATH"), format!("PATH {empty}"));
    let codex = report.find_row("codex");
    assert!(codex.starts_with("codex not installed") && codex.contains("PATH"), "{codex}");
    assert_eq!((report.code, report.find_row("No problems")), (0, "No problems found.".to_owned()));

    environment.write_plugin("native", json!({"main": ["./run"]}), "");
    let report = doctor(&["doctor", "--json"]);
    assert_eq!((report.code, &report.parse_json()["failedPlugins"][0]["id"]), (1, &json!("native")));
}

#[test]
fn bash_completes_commands() {
    let environment = TestEnvironment::new();
    let script = r#"source <("$0" completions bash); COMP_WORDS=(plugd rev); COMP_CWORD=1; _plugd plugd rev plugd; echo $COMPREPLY"#;
    assert_eq!(
        Outcome::capture(environment.command("bash").args(["-c", script, env!("CARGO_BIN_EXE_plugd")])).stdout,
        "revoke\n"
    );
}

#[test]
fn a_directory_can_be_granted_and_revoked_for_exec() {
    let environment = create_environment();
    let get_exit_code = |args: &[&str]| Outcome::capture(&mut environment.plugd(args)).code;
    for (change, expected_code) in [("grant", 0), ("revoke", 3)] {
        assert_eq!(get_exit_code(&[change, "../plugins/kit"]), 0);
        assert_eq!(get_exit_code(&["exec", "../plugins/kit", "uname"]), expected_code);
    }
}

#[test]
fn a_plugins_metadata_is_listed_and_its_required_version_is_enforced() {
    let environment = TestEnvironment::new();
    let metadata = json!({"author": "Zoë", "license": "MIT", "homepage": "https://example.com", "icon": "icon.svg"});
    environment.write_plugin("kit", metadata, PLUGIN);
    environment.write_plugin("future", json!({"engines": {"plugd": ">=99"}}), PLUGIN);
    assert_eq!(run_plugd(&environment, &["list", "kit"]).find_row("Author"), "Author Zoë");
    assert_eq!(
        run_plugd(&environment, &["list", "kit", "--json"]).parse_json()["icon"],
        json!(environment.path("plugins/kit/icon.svg"))
    );
    assert!(run_plugd(&environment, &["list"]).find_row("future:").contains("needs plugd >=99"));
}
