//! `plugd dev`.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{assert_text_contains, create_node_command, run_expecting_success, write_plugin_source};
use crate::cli::running_command::RunningCommand;
use crate::harness::{Client, TEST_TIMEOUT, TestEnvironment, signal, wait_until};

/// Dropping it interrupts the command, and waits for it to exit.
struct DevCommand(Option<RunningCommand>);

impl DevCommand {
    fn start(environment: &TestEnvironment, args: &[&str]) -> Self {
        Self(Some(RunningCommand::spawn(environment.plugd(&[&["dev"], args].concat()))))
    }

    #[track_caller]
    fn read_until(&self, text: &str) -> String {
        self.0.as_ref().unwrap().read_until(text)
    }
}

impl Drop for DevCommand {
    fn drop(&mut self) {
        if let Some(command) = self.0.take() {
            signal(command.get_pid(), Signal::SIGINT);
            command.finish();
        }
    }
}

fn create_source(value: &str) -> String {
    format!("export const activate = (api: any) => api.command('get', () => {value});")
}

/// In one step, so that each save is one reload however slow the machine.
fn save_atomically(environment: &TestEnvironment, file: &str, text: &str) {
    std::fs::rename(environment.write("unsaved", text), environment.path("project").join(file)).unwrap();
}

#[test]
fn a_save_reloads_and_a_bad_one_leaves_the_last_good_version_running() {
    let environment = TestEnvironment::new();
    write_plugin_source(&environment, "project", json!({"activation": "on-demand"}), &create_source("1"));
    let dev = DevCommand::start(&environment, &[]);
    assert_text_contains(&dev.read_until("Loaded p 1.0.0"), &["Settings: http://127.0.0.1:"]);
    let mut client = Client::over_socket(&environment.path("data/plugd.sock"));
    save_atomically(&environment, "main.ts", &create_source("(console.warn('asked'), 2)"));
    dev.read_until("Reloaded p");
    assert_eq!(client.run("p", "get", json!(null)), 2);
    dev.read_until("[warn] asked");
    let pid = client.get_plugin_status("p")["pid"].clone();

    save_atomically(
        &environment,
        "main.ts",
        "type T = 1;\n\nexport function activate(): T {\n  throw new Error('no token');\n}",
    );
    let printed = dev.read_until("The last good version keeps running");
    assert_text_contains(&printed, &["--> main.ts:4:9", "    4 |   throw new Error('no token');"]);
    save_atomically(&environment, "main.ts", "const a: number = 1;\nconst b = (;");
    assert_text_contains(&dev.read_until("keeps running"), &["    2 | const b = (;"]);
    save_atomically(&environment, "plugd.json", "{");
    assert_text_contains(&dev.read_until("keeps running"), &["error: plugd.json: "]);
    assert_eq!((client.run("p", "get", json!(null)), &client.get_plugin_status("p")["pid"]), (json!(2), &pid));
}

#[test]
fn a_handler_that_throws_for_another_client_is_shown_with_its_line() {
    let environment = TestEnvironment::new();
    write_plugin_source(&environment, "project", json!({}), &create_source("\n(null as any).field"));
    let dev = DevCommand::start(&environment, &[]);
    dev.read_until("Loaded");
    Client::over_socket(&environment.path("data/plugd.sock")).try_run("p", "get", json!(null)).unwrap_err();
    assert_text_contains(&dev.read_until("    2 | (null as any).field"), &["[error] ", "reading 'field'"]);
}

#[test]
fn a_denial_names_the_line_of_the_manifest() {
    let environment = TestEnvironment::new();
    let source =
        "export const activate = (api) => api.command('call', ([method, params]) => api.host.call(method, params));";
    write_plugin_source(
        &environment,
        "project/plugin",
        json!({"permissions": {"process": {"programs": ["git"]}}}),
        source,
    );
    let dev = DevCommand::start(&environment, &["plugin"]);
    dev.read_until("Loaded");
    let mut client = Client::over_socket(&environment.path("data/plugd.sock"));
    for (call, remedy) in [
        (json!(["process/which", {"program": "git"}]), "plugd.json:8 asks for process git, which is not allowed yet"),
        (json!(["process/which", {"program": "rg"}]), r#"process rg: plugd.json:8 needs "rg" in "programs""#),
        (json!(["process/env", {"name": "TERM"}]), r#"plugd.json:7 needs "env": ["TERM"]"#),
        (json!(["fs/stat", {"path": environment.path("project/x")}]), r#"plugd.json:6 needs "fs.read": ["workspace"]"#),
        (json!(["fs/mkdir", {"path": "x"}]), r#"plugd.json:6 needs "fs.write": ["data"]"#),
    ] {
        client.try_run("p", "call", call).unwrap_err();
        assert_text_contains(&dev.read_until("[denied]"), &[remedy]);
    }
}

#[test]
fn in_a_daemon_it_shadows_the_installed_plugin_and_stores_no_grant() {
    let environment = TestEnvironment::new();
    let mut daemon = environment.start();
    daemon.call(
        "plugins/install",
        json!({"path": write_plugin_source(&environment, "released", json!({}), &create_source("'installed'"))}),
    );
    write_plugin_source(&environment, "project", json!({"permissions": {"hooks": true}}), &create_source("'draft'"));
    for (args, granted) in [(&["--allow"][..], json!([{"permission": "hooks"}])), (&[], json!([]))] {
        let dev = DevCommand::start(&environment, args);
        dev.read_until("Loaded");
        assert_eq!(daemon.run("p", "get", json!(null)), "draft");
        assert_eq!(daemon.get_plugin_status("p")["permissions"]["granted"], granted);
        drop(dev);
        wait_until("it is back", || daemon.try_run("p", "get", json!(null)).ok().filter(|value| value == "installed"));
        assert_eq!(daemon.call("workspace/list", json!({}))["folders"], json!([]));
    }
}

#[test]
fn it_loads_the_plugin_again_whenever_the_daemon_is_replaced() {
    let environment = TestEnvironment::new();
    write_plugin_source(&environment, "project", json!({}), &create_source("1"));
    let dev = DevCommand::start(&environment, &[]);
    dev.read_until("Loaded");
    let mut daemon = environment.start();
    dev.read_until("Loaded");
    assert_eq!(daemon.run("p", "get", json!(null)), 1);
    daemon.stop();
    dev.read_until("Loaded");
    assert_eq!(Client::over_socket(&environment.path("data/plugd.sock")).run("p", "get", json!(null)), 1);
}

#[test]
fn always_stores_only_the_grants_that_were_shown_with_that_question() {
    let environment = TestEnvironment::new();
    write_plugin_source(&environment, "project", json!({"permissions": {"process.any": true}}), &create_source("1"));
    let mut script = environment.command("script");
    script.args(["--quiet", "--command", r#""$PLUGD" dev"#, "/dev/null"]).env("PLUGD", env!("CARGO_BIN_EXE_plugd"));
    let mut dev = RunningCommand::spawn(script);
    dev.read_until("asks to:");
    dev.write_line("n");
    dev.read_until("Loaded");
    let manifest = std::fs::read_to_string(environment.path("project/plugd.json")).unwrap();
    save_atomically(
        &environment,
        "plugd.json",
        &manifest.replace("\"process.any\"", "\"hooks\": true, \"process.any\""),
    );
    dev.read_until("asks to:");
    dev.write_line("a");
    dev.read_until("Reloaded");
    dev.write_line("\u{3}");
    dev.finish();
    let output = environment.plugd(&["list", "p", "--json", "--plugins", "."]).output().unwrap();
    let plugin: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(plugin["permissions"]["granted"], json!([{"permission": "hooks"}]));
}

#[test]
fn a_reload_does_not_restore_a_revoked_grant() {
    let environment = TestEnvironment::new();
    let manifest = json!({"permissions": {"hooks": true, "tools.offer": true}});
    write_plugin_source(&environment, "project", manifest, &create_source("console.log('called')"));
    let dev = DevCommand::start(&environment, &["--allow"]);
    dev.read_until("Loaded");
    let mut client = Client::over_socket(&environment.path("data/plugd.sock"));
    client.call("grants/revoke", json!({"plugin": "p", "permission": "hooks"}));
    client.run("p", "get", json!(null));
    dev.read_until("called");
    save_atomically(&environment, "main.ts", &create_source("2"));
    dev.read_until("Reloaded");
    assert_eq!(client.get_plugin_status("p")["permissions"]["granted"], json!([{"permission": "tools.offer"}]));
}

#[test]
fn a_save_in_a_package_of_the_workspace_reloads() {
    let environment = TestEnvironment::new();
    super::pack::write_workspace(&environment, true);
    let dev = DevCommand::start(&environment, &["packages/p"]);
    dev.read_until("Loaded");
    save_atomically(&environment, "packages/shared/dist/index.ts", "export const greet = () => 'changed';");
    dev.read_until("Reloaded");
    assert_eq!(Client::over_socket(&environment.path("data/plugd.sock")).run("p", "greet", json!(null)), "changed 2");
}

#[test]
fn a_devtools_client_debugs_and_profiles_a_plugin() {
    let environment = TestEnvironment::new();
    let script = TestEnvironment::get_source_path("tests/e2e/authors/debugger.mjs");
    let timeout = format!("--test-timeout={}", TEST_TIMEOUT.as_millis());
    let output =
        run_expecting_success(create_node_command(&environment).args([&timeout, "--test-reporter=tap"]).arg(script));
    assert_text_contains(&output, &["# pass 8"]);
}
