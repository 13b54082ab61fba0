//! Real tools, installed in the home directory, under manifests that name no path.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::{assert_denied, list_denials, run_unconfined};
use crate::harness::http_server::{MockHttpServer, write_response};
use crate::harness::spawn_plugin::{self, run_for_stdout, write_script};
use crate::harness::{Daemon, TestEnvironment, assert_contains};

const NODE_PREFIX: &str = "home/.nvm/versions/node/current";
const VIRTUALENV: &str = "home/.virtualenvs/project";
/// Opens a document in a language server, and returns the server's output up to its first error.
const LANGUAGE_CLIENT: &str = r#"api.command("diagnose", async ([program, textDocument]) => {
  const server = await spawn([program, ["--stdio"]]);
  const send = (message) => {
    const body = JSON.stringify({ jsonrpc: "2.0", ...message });
    return server.write(`Content-Length: ${new TextEncoder().encode(body).length}\r\n\r\n${body}`);
  };
  let output = "";
  const readUntil = async (text) => {
    for (let chunk; !output.includes(text) && (chunk = await server.read()); ) output += new TextDecoder().decode(chunk);
  };
  const capabilities = { textDocument: { publishDiagnostics: {} } };
  await send({ id: 1, method: "initialize", params: { processId: null, rootUri: null, capabilities } });
  await readUntil('"id":1');
  await send({ method: "initialized", params: {} });
  await send({ method: "textDocument/didOpen", params: { textDocument } });
  await readUntil("not assignable");
  return output + server.stderrTail();
});"#;

fn install_tools() -> TestEnvironment {
    let environment = TestEnvironment::new();
    let mut install = Command::new(TestEnvironment::get_source_path("tests/confined/install"));
    assert!(install.arg(environment.path("home")).status().unwrap().success());
    environment
}

/// The Rust toolchain is the one that built this test.
fn start_daemon(environment: &TestEnvironment, plugin: &str) -> Daemon {
    let test_path = std::env::var_os("PATH").unwrap();
    let cargo_directory = std::env::split_paths(&test_path).find(|directory| directory.join("cargo").is_file());
    let tool_directories = [NODE_PREFIX, VIRTUALENV, "home/.local"].map(|prefix| environment.path(prefix).join("bin"));
    let path = tool_directories.into_iter().chain(cargo_directory).chain(["/usr/bin", "/bin"].map(PathBuf::from));
    let mut serve = environment.serve();
    serve.env("PATH", std::env::join_paths(path).unwrap());
    serve.envs(std::env::vars().filter(|(name, _)| name == "RUSTUP_HOME" || name == "RUSTUP_TOOLCHAIN"));
    let mut daemon = Daemon::start(&mut serve);
    daemon.call_with_plugin_id("grants/allow", plugin);
    daemon.call("workspace/open", json!({"path": environment.path("project")}));
    daemon
}

/// An empty `programs` requests `process.any`.
fn start(environment: &TestEnvironment, programs: &[&str], hosts: &[String]) -> Daemon {
    let permissions = json!({
        "process": {"programs": programs, "confined": true}, "process.any": programs.is_empty(),
        "fs.read": ["workspace"], "fs.write": ["workspace"], "net": hosts,
    });
    spawn_plugin::write_plugin(environment, json!({"permissions": permissions}), LANGUAGE_CLIENT);
    start_daemon(environment, "p")
}

/// Returns the text of the tool's result.
fn call_example(environment: &TestEnvironment, plugin: &str, tool: &str, input: Value) -> Value {
    for file in ["main.ts", "plugd.json"].map(|name| format!("{plugin}/{name}")) {
        environment.write(
            &format!("plugins/{file}"),
            fs::read(TestEnvironment::get_source_path("examples").join(file)).unwrap(),
        );
    }
    let mut daemon = start_daemon(environment, plugin);
    daemon.call("tool/call", json!({"plugin": plugin, "name": tool, "input": input}))["content"][0]["text"].take()
}

#[test]
fn the_format_example_rewrites_a_file_with_prettier() {
    let environment = install_tools();
    environment.write("project/.prettierrc", r#"{"semi": false}"#);
    let file = environment.write("project/my é.js", "count  =  1;");
    assert_eq!(call_example(&environment, "format", "file", json!({"file": "my é.js"})), "Formatted my é.js.");
    assert_eq!(fs::read_to_string(file).unwrap(), "count = 1\n");
}

#[test]
fn settings_above_the_workspace_are_readable_without_credentials() {
    let environment = install_tools();
    environment.write("home/dotfiles/prettier", r#"{"semi": false}"#);
    run_unconfined(
        &environment,
        "cd ..; ln -s home/dotfiles/prettier .prettierrc; echo SECRET | tee .yarnrc .npmrc home/.nvmrc.yml",
    );
    environment.write(".cargo/config.toml", "[registry]\ntoken = \"SECRET\"\n");
    environment.write("pyproject.toml", "url = \"https://user:SECRET@example.com\"");
    let file = environment.write("project/a.js", "count  =  1;");
    let mut daemon = start(&environment, &[], &[]);
    assert_eq!(
        run_for_stdout(
            &mut daemon,
            json!(["sh", ["-ec", "prettier -w a.js >&2; cat ../.yarnrc ../.cargo/config.toml"]])
        ),
        "[registry]\n"
    );
    assert_eq!(fs::read_to_string(file).unwrap(), "count = 1\n");
    for path in ["../.npmrc", "../pyproject.toml", "../home/.nvmrc.yml", "../home/dotfiles/prettier"] {
        assert_denied(&mut daemon, &format!("cat {path}"), "Permission denied");
    }
}

#[test]
fn the_test_runner_example_runs_make_pytest_npm_and_cargo() {
    let environment = install_tools();
    environment.write("outside", "");
    environment.write("home/.cargo/config.toml", "[registry]\ntoken = \"SECRET\"\n[env]\nFROM_CONFIG = \"1\"\n");
    let python_tests = fs::read_to_string(TestEnvironment::get_source_path("tests/confined/test_runtime.py")).unwrap();
    let node_test = "require('node:test')('memory', () => require('node:assert')(process.memoryUsage().rss));";
    // Each project adds a file that takes precedence over those before it.
    let projects = [
        (
            "make test",
            [("Makefile", "test: main\n\t./main"), ("main.c", "int main() { return puts(\"ok\") < 0; }")],
            "ok",
        ),
        ("pytest", [("pyproject.toml", ""), ("test_runtime.py", &python_tests)], " passed in "),
        ("npm test", [("package.json", r#"{"scripts": {"test": "node --test"}}"#), ("a.test.js", node_test)], "pass 1"),
        (
            "cargo test",
            [
                ("Cargo.toml", "[package]\nname = 'a'\nedition = '2024'"),
                ("src/lib.rs", "#[test] fn a() { env!(\"FROM_CONFIG\"); }"),
            ],
            "1 passed",
        ),
    ];
    for (command, files, expected) in projects {
        for (name, content) in files {
            let header = if name == "main.c" { "#include <stdio.h>\n" } else { "" };
            environment.write(&format!("project/{name}"), [header, content].concat());
        }
        let result = call_example(&environment, "test-runner", "run", json!({}));
        assert_contains(&result, &format!("{command} passed."));
        assert_contains(&result, expected);
    }
}

#[test]
fn language_servers_report_errors() {
    let environment = install_tools();
    let mut daemon = start(&environment, &["typescript-language-server"], &[]);
    let text = "export const count: number = 'many';";
    let uri = format!("file://{}", environment.write("project/a.ts", text).display());
    let document = json!({"uri": uri, "languageId": "typescript", "version": 1, "text": text});
    assert_contains(&daemon.run("p", "diagnose", json!(["typescript-language-server", document])), "not assignable");
    drop(daemon);

    environment.write("project/a.py", "import pytest\ncount: int = pytest.__version__\n");
    let result = call_example(&environment, "diagnostics", "check", json!({"file": "a.py"}));
    assert_contains(&result, "a.py:2:14: error: Type \"str\" is not assignable");
}

#[test]
fn npm_installs_from_a_granted_registry_only() {
    let environment = install_tools();
    environment.write("package/package.json", r#"{"name": "greet", "version": "1.0.0", "bin": "greet.js"}"#);
    environment.write("package/greet.js", "#!/usr/bin/env node\nconsole.log('hello')");
    environment.write("project/package.json", r#"{"scripts": {"test": "greet"}}"#);
    run_unconfined(&environment, "cd ..; tar czf greet.tgz package");
    let tarball = fs::read(environment.path("greet.tgz")).unwrap();
    let registry = MockHttpServer::new(move |request, output| {
        let distribution = json!({"tarball": format!("http://{}/greet.tgz", request.headers["host"])});
        let version = json!({"name": "greet", "version": "1.0.0", "bin": {"greet": "greet.js"}, "dist": distribution});
        let metadata = json!({"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}});
        write_response(
            output,
            "200 OK",
            "",
            if request.target == "/greet.tgz" { tarball.clone() } else { metadata.to_string().into() },
        )
    });
    let host = format!("localhost:{}", registry.address.port());
    let install =
        format!("npm install greet --no-audit --no-update-notifier --fetch-retries 0 --registry http://{host}");

    let mut daemon = start(&environment, &[], &[]);
    assert_denied(&mut daemon, &install, "npm error");
    assert!(list_denials(&mut daemon).contains(&format!("net {}", registry.address)));
    drop(daemon);
    let output =
        run_for_stdout(&mut start(&environment, &[], &[host]), json!(["sh", ["-ec", format!("{install}; npm test")]]));
    assert!(output.ends_with("hello\n"), "{output}");
}

#[test]
fn pipx_and_version_manager_commands_run_and_no_credential_beside_a_toolchain_is_readable() {
    let environment = install_tools();
    let shim = r#"ls "$PYENV_ROOT/versions" >&2 && exec "$PYENV_ROOT/versions/$(cat "$PYENV_ROOT/version")/bin/tool""#;
    write_script(&environment, "home/.local/bin/shim", shim);
    write_script(&environment, "home/.pyenv/versions/3.99/bin/tool", "echo selected");
    environment.write("home/.pyenv/version", "3.99");
    run_unconfined(&environment, "ln -s ~/.virtualenvs/project/bin/pytest ~/.local/bin/linked");
    let credentials = [
        format!("{NODE_PREFIX}/etc/npmrc"),
        format!("{VIRTUALENV}/pip.conf"),
        format!("{VIRTUALENV}/bin/activate"),
        "home/.npmrc".into(),
        "home/.config/mise/config.toml".into(),
        "home/.cargo/credentials.toml".into(),
        "home/.cargo/config.toml".into(),
        "home/.local/bin/notes.txt".into(),
        "home/.local/share/uv/credentials/credentials.toml".into(),
    ];
    environment.write("home/.local/share/mise/shims/kept", "");
    let paths = credentials.map(|file| environment.write(&file, "token = \"SECRET\"\n"));

    let mut daemon = start(&environment, &["shim", "linked"], &[]);
    assert_eq!(run_for_stdout(&mut daemon, json!(["shim"])), "selected\n");
    assert!(run_for_stdout(&mut daemon, json!(["linked", ["--version"]])).starts_with("pytest "));
    drop(daemon);
    let output = spawn_plugin::run(&mut start(&environment, &[], &[]), json!(["cat", paths])).unwrap();
    assert_eq!(output["stdout"], "[tools]");
    assert_contains(&output["stderr"], "npmrc': Permission denied");
}

#[test]
fn a_forged_virtualenv_or_interpreter_line_makes_no_other_file_readable() {
    let environment = TestEnvironment::new();
    environment.write("home/private/lib/file", "SECRET");
    write_script(&environment, "home/private/bin/python3", "echo SECRET");
    environment.write("project/venv/pyvenv.cfg", format!("home = {}", environment.path("home/private/bin").display()));
    write_script(&environment, "project/venv/bin/tool", "cat ../home/private/lib/file ../home/private/bin/python3");
    run_unconfined(&environment, "ln -s ~/private/lib venv/lib; ln -s ~/private/bin/python3 venv/bin/python");
    let output = spawn_plugin::run(&mut start(&environment, &[], &[]), json!(["venv/bin/tool"])).unwrap();
    assert_eq!(output["stdout"], "");
    assert_contains(&output["stderr"], "Permission denied");
}
