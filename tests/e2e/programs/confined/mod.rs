//! Programs of a plugin with `"confined": true`.

mod git;
mod jobs;
mod limits;
mod network;
mod policy;
mod scopes;

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::api_proxy_plugin::{self, assert_fails};
use crate::harness::spawn_plugin::{self, run, run_for_stdout, write_script};
use crate::harness::{Daemon, TestEnvironment, assert_contains, is_alive, wait_until};

/// With `project/` as the workspace.
fn start(environment: &TestEnvironment, permissions: Value) -> Daemon {
    let mut daemon = spawn_plugin::start(
        environment,
        permissions,
        spawn_plugin::create_serve_command(environment).envs([("SECRET", "x"), ("COLOUR", "red")]),
    );
    daemon.call("workspace/open", json!({"path": environment.path("project")}));
    daemon
}

fn start_with_any_program(environment: &TestEnvironment) -> Daemon {
    let directories = ["workspace", "data"];
    let process = json!({"confined": true, "env": ["COLOUR"]});
    start(
        environment,
        json!({"process.any": true, "process": process, "fs.read": directories, "fs.write": directories}),
    )
}

#[track_caller]
fn assert_denied(daemon: &mut Daemon, command: &str, cause: &str) {
    let output = run(daemon, json!(["bash", ["-c", command]])).unwrap();
    assert_ne!(output["code"], 0, "{command}");
    assert_contains(&output["stderr"], cause);
}

/// Runs `script` outside plugd, in `project/`.
#[track_caller]
fn run_unconfined(environment: &TestEnvironment, script: &str) -> String {
    let output = environment.command("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Returns each audited denial as `permission scope`.
fn list_denials(daemon: &mut Daemon) -> Vec<String> {
    let page = daemon.call("audit/list", json!({}));
    let denials = page["entries"].as_array().unwrap().iter().filter(|entry| entry["action"] == "deny");
    denials
        .map(|entry| format!("{} {}", entry["permission"].as_str().unwrap(), entry["scope"].as_str().unwrap()))
        .collect()
}

#[test]
fn real_git_and_rg_work_on_the_workspace_and_nowhere_else() {
    let environment = TestEnvironment::new();
    environment.write("project/notes.txt", "a needle\n");
    let private = environment.write("home/private.txt", "a needle\n");
    environment.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    let commit = "git init -q && git add . && git commit -qm 'Add notes'";
    assert!(
        environment
            .command("sh")
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .args(["-c", commit])
            .status()
            .unwrap()
            .success()
    );
    let mut daemon = start(
        &environment,
        json!({"process": {"programs": ["git", "rg"], "confined": true}, "fs.read": ["workspace"]}),
    );

    let log = run(&mut daemon, json!(["git", ["log", "--format=%s"]])).unwrap();
    assert_eq!(log, json!({"code": 0, "signal": null, "stdout": "Add notes\n", "stderr": ""}));
    let spawn = &daemon.call("audit/list", json!({}))["entries"][0];
    assert_eq!([&spawn["action"], &spawn["permission"], &spawn["scope"]], ["spawn", "process", "git"]);
    assert_eq!(run_for_stdout(&mut daemon, json!(["git", ["status", "--short"]])), "");
    assert_eq!(run_for_stdout(&mut daemon, json!(["rg", ["needle", "."]])), "./notes.txt:a needle\n");
    assert_contains(&run(&mut daemon, json!(["rg", ["needle", private]])).unwrap()["stderr"], "Permission denied");
    let alias = format!("alias.peek=!cat '{}'", private.display());
    assert_contains(&run(&mut daemon, json!(["git", ["-c", alias, "peek"]])).unwrap()["stderr"], "Permission denied");
}

#[test]
fn only_granted_directories_can_be_changed() {
    let environment = TestEnvironment::new();
    environment.write("project/.git/config", "kept");
    environment.write("home/private.txt", "kept");
    let mut daemon = start_with_any_program(&environment);
    let work = "cd; mkdir a; touch a/b; echo text > a/c; mv a/c d; cat d; rm -r a d; rm $(mktemp)";
    let everyday =
        "cd; echo b > a; cp a c; sort --parallel=2 c | gzip > d.gz; tar cf e.tar d.gz; tar xOf e.tar | zcat; ls -l >&2";
    assert_eq!(run_for_stdout(&mut daemon, json!(["bash", ["-eo", "pipefail", "-c", everyday]])), "b\n");
    assert_eq!(run_for_stdout(&mut daemon, json!(["sh", ["-c", "cd; rm a c d.gz e.tar"]])), "");
    assert_eq!(run_for_stdout(&mut daemon, json!(["sh", ["-ec", work]])), "text\n");

    let reads = ["cat ../home/private.txt", "ls ../home", "cat ../data/plugd.db", "cat /proc/$PPID/cmdline"];
    let writes = ["echo > .git/config", "mkdir .claude", "rm ../home/private.txt", "echo > ../new", "mkfifo ~/pipe"];
    for command in reads.into_iter().chain(writes) {
        assert_denied(&mut daemon, command, "Permission denied");
    }
    assert_denied(&mut daemon, "ln .git/config ~/link", "cross-device");
    assert_denied(&mut daemon, "chmod 777 ../home/private.txt", "Permission denied");
    for file in ["project/.git/config", "home/private.txt"] {
        assert_eq!(fs::read_to_string(environment.path(file)).unwrap(), "kept");
    }
}

#[test]
fn there_is_no_network_and_no_signal_leaves_the_tree() {
    let environment = TestEnvironment::new();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut unrelated = environment.command("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
    let mut daemon = start_with_any_program(&environment);
    let (port, pid) = (server.local_addr().unwrap().port(), unrelated.id());

    for (protocol, error) in [("tcp", "Permission denied"), ("udp", "not permitted")] {
        assert_denied(&mut daemon, &format!("echo > /dev/{protocol}/127.0.0.1/{port}"), error);
    }
    for command in [format!("kill {pid}"), "kill $PPID".into(), format!("prlimit --pid {pid} --cpu=0")] {
        assert_denied(&mut daemon, &command, "not permitted");
    }
    assert!(unrelated.wait().unwrap().success());
}

#[test]
fn the_environment_is_minimal() {
    let environment = TestEnvironment::new();
    let mut daemon = start_with_any_program(&environment);
    let environment = run_for_stdout(&mut daemon, json!(["env", [], {"env": {"ADDED": "1"}}]));
    let names: Vec<_> = environment.lines().filter_map(|line| Some(line.split_once('=')?.0)).collect();
    assert_eq!(
        names
            .into_iter()
            .filter(|name| !["JAVA_TOOL_OPTIONS", "LANG", "NODE_DISABLE_COMPILE_CACHE"].contains(name))
            .collect::<Vec<_>>(),
        ["ADDED", "COLOUR", "HOME", "PATH", "PWD", "TMPDIR"]
    );
}

#[test]
fn a_program_on_path_runs_but_naming_a_path_makes_no_file_readable() {
    let environment = TestEnvironment::new();
    write_script(&environment, "bin/tool", "echo ran");
    let private = write_script(&environment, "home/private", "echo ran");
    let granted = write_script(&environment, "project/build", "echo built");
    let mut daemon = start_with_any_program(&environment);
    assert_eq!(run_for_stdout(&mut daemon, json!(["tool"])), "ran\n");
    assert_eq!(run_for_stdout(&mut daemon, json!([granted])), "built\n");
    assert_fails(run(&mut daemon, json!([private])), "Permission denied");
}

#[test]
fn nothing_starts_if_a_readable_directory_contains_the_daemons_data() {
    for directory in ["", "data/plugin-data"] {
        let environment = TestEnvironment::new();
        let permissions =
            json!({"process": {"programs": ["true"], "confined": true}, "fs.read": [environment.path(directory)]});
        assert_fails(run(&mut start(&environment, permissions), json!(["true"])), "contains the daemon's data");
    }
}

#[test]
fn revoking_a_file_grant_stops_the_programs_that_had_it() {
    let environment = TestEnvironment::new();
    let mut daemon = start_with_any_program(&environment);
    let pid = daemon.run("p", "start", json!(["sh", ["-c", "echo ready; exec sleep 600"]])).as_i64().unwrap();
    daemon.call("grants/revoke", json!({"plugin": "p", "permission": "fs.read", "scope": "workspace"}));
    assert!(!is_alive(pid));
    assert_denied(&mut daemon, "ls", "Permission denied");
}

#[test]
fn a_denied_read_or_write_is_audited_once_with_its_path() {
    let environment = TestEnvironment::new();
    let private = environment.write("home/private.txt", "secret");
    let mut daemon = start_with_any_program(&environment);
    let attempts = "cat ../home/private.txt ../home/private.txt ../home/missing; mkdir -p ../home; echo > ../home/new";
    assert_denied(&mut daemon, attempts, "Permission denied");
    let expected =
        [format!("fs.write {}", environment.path("home/new").display()), format!("fs.read {}", private.display())];
    assert_eq!(list_denials(&mut daemon), expected);

    daemon.call("grants/revoke", json!({"plugin": "p", "permission": "fs.read", "scope": "workspace"}));
    assert_denied(&mut daemon, "ls", "Permission denied");
    assert!(list_denials(&mut daemon).contains(&format!("fs.read {}", environment.path("project").display())));
}

#[test]
fn a_denied_read_is_audited_whether_it_is_relative_through_a_symlink_or_an_execution() {
    let environment = TestEnvironment::new();
    let [relative, linked, executed] =
        ["relative", "linked", "executed"].map(|name| write_script(&environment, &format!("home/{name}"), "echo ran"));
    let mut daemon = start_with_any_program(&environment);
    let attempts = "ln -s ../home/linked link; cat link $PWD/link; cd ../home; cat relative; exec ./executed";
    assert_denied(&mut daemon, attempts, "Permission denied");
    assert_eq!(
        list_denials(&mut daemon),
        [executed, relative, linked].map(|path| format!("fs.read {}", path.display()))
    );
}

#[test]
fn a_new_file_directly_in_tmp_is_private_and_an_existing_one_is_denied() {
    let environment = TestEnvironment::new();
    let mut daemon = start_with_any_program(&environment);
    let script =
        r#"file=$(mktemp /tmp/plugd-test-XXXXXXXX); echo $file > $file; cat $file; test -f "$TMPDIR/${file#/tmp/}""#;
    let path = run_for_stdout(&mut daemon, json!(["sh", ["-ec", script]]));
    assert!(path.starts_with("/tmp/plugd-test-") && !Path::new(path.trim()).exists(), "{path}");

    let existing = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    for command in ["cat", "echo >", "mkdir -p"].iter().zip(["", "", ".directory"]) {
        let command = format!("{} {}{}", command.0, existing.path().display(), command.1);
        assert_denied(&mut daemon, &command, "Permission denied");
    }
}

#[test]
fn doctor_says_that_programs_can_be_confined() {
    let environment = TestEnvironment::new();
    let _daemon = start_with_any_program(&environment);
    let report = run_unconfined(&environment, &format!("'{}' doctor --data ../data", env!("CARGO_BIN_EXE_plugd")));
    let row = report.lines().find(|line| line.contains("confined programs")).unwrap();
    assert!(row.contains("Landlock ABI"), "{report}");
}

#[test]
fn the_temporary_directory_is_private_and_is_deleted_afterwards() {
    let environment = TestEnvironment::new();
    let mut daemon = start(&environment, json!({"process.any": true, "process": {"confined": true}}));
    let script = r#"cd; mkdir -p a/.git; touch a/.git/config; chmod -R 500 a; stat -c %a .; printf %s "$TMPDIR""#;
    let output = run_for_stdout(&mut daemon, json!(["sh", ["-ec", script]]));
    let directory = Path::new(output.strip_prefix("700\n").unwrap());
    wait_until("the directory is deleted", || (!directory.exists()).then_some(()));
}

#[test]
fn a_confined_process_any_grant_reads_no_variable_that_could_be_a_secret() {
    let environment = TestEnvironment::new();
    let mut daemon = start_with_any_program(&environment);
    let denial = api_proxy_plugin::call(&mut daemon, json!(["process", "env", "SECRET"]));
    api_proxy_plugin::assert_denied(denial, "process.env", "SECRET");
    assert_eq!(spawn_plugin::get_variable(&mut daemon, "COLOUR"), "red");
}

#[test]
fn a_program_runs_a_script_from_the_plugins_directory_but_cannot_change_it() {
    let environment = TestEnvironment::new();
    let script = environment.write("plugins/p/script.sh", r#"echo ran; echo >> "$0""#);
    let output = run(&mut start_with_any_program(&environment), json!(["sh", [script]])).unwrap();
    assert_eq!(output["stdout"], "ran\n");
    assert_contains(&output["stderr"], "Permission denied");
}

#[test]
fn a_granted_directory_need_not_exist_before_the_program_starts() {
    let environment = TestEnvironment::new();
    let scopes = ["~/.cache/tool"];
    let permissions =
        json!({"process.any": true, "process": {"confined": true}, "fs.read": scopes, "fs.write": scopes});
    let script = "mkdir -p ../home/.cache/tool; cd ../home/.cache/tool; echo text > file; cat file";
    assert_eq!(run_for_stdout(&mut start(&environment, permissions), json!(["sh", ["-ec", script]])), "text\n");
}
