//! Sockets, HTTP, cryptography and compression. The suites and their loopback servers are in `tests/network`.

mod grants;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::harness::TestEnvironment;

/// The servers of `tests/network/servers`. Dropping it stops them.
struct Servers {
    /// Their ports and certificates.
    description: Value,
    process: Child,
}

impl Servers {
    /// Writes the CA's certificate to `ca.pem` in `environment`.
    fn start(environment: &TestEnvironment, options: &[&str]) -> Self {
        let mut command = environment.command("node");
        command.arg(TestEnvironment::get_source_path("tests/network/servers/main.mjs")).arg(environment.path(""));
        let mut process = add_path(command.args(options)).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().expect("the servers start").unwrap();
        Self { description: serde_json::from_str(&line).unwrap(), process }
    }

    fn get_port(&self, name: &str) -> u64 {
        self.description["ports"][name].as_u64().unwrap()
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        // `wait` closes their input first.
        self.process.wait().unwrap();
    }
}

/// Node 26 is on the developer's `PATH`, and not necessarily in `/usr/bin`.
fn add_path(command: &mut Command) -> &mut Command {
    command.env("PATH", std::env::var_os("PATH").unwrap())
}

#[track_caller]
fn assert_no_failures(command: &mut Command) {
    let output = add_path(command).output().unwrap();
    let failures: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    assert_eq!(failures, json!([]), "{:?}: {}", command.get_program(), String::from_utf8_lossy(&output.stderr));
}

#[track_caller]
fn run_in_plugin(environment: &TestEnvironment, arguments: &Value) {
    let mut command = environment.plugd(&["exec", "--allow", "--limit", "unyieldingMs=900000"]);
    assert_no_failures(
        command.arg(TestEnvironment::get_source_path("tests/network")).args(["run", &arguments.to_string()]),
    );
}

/// For a suite that calls Node itself, to compare results.
#[track_caller]
fn compare_with_node(suite: &str) {
    run_in_plugin(&TestEnvironment::new(), &json!({"suite": suite}));
}

/// Running the suite on Node too checks that its expected values are Node's.
#[track_caller]
fn run_in_plugin_and_on_node(suite: &str) {
    let environment = TestEnvironment::new();
    let servers = Servers::start(&environment, &[]);
    let arguments = json!({"suite": suite, "servers": servers.description});
    run_in_plugin(&environment, &arguments);
    let main = TestEnvironment::get_source_path("tests/network/main.mjs");
    assert_no_failures(environment.command("node").arg(main).arg(arguments.to_string()));
}

#[test]
fn web_crypto_interoperates_with_node() {
    compare_with_node("web-crypto.mjs");
}

#[test]
fn node_crypto_interoperates_with_node() {
    compare_with_node("crypto.mjs");
}

#[test]
fn node_zlib_interoperates_with_node() {
    compare_with_node("zlib.mjs");
}

#[test]
fn sockets_and_tls_behave_as_on_node() {
    run_in_plugin_and_on_node("sockets.mjs");
}

#[test]
fn the_http_client_behaves_as_on_node() {
    run_in_plugin_and_on_node("http.mjs");
}

#[test]
fn the_http2_client_behaves_as_on_node() {
    run_in_plugin_and_on_node("http2.mjs");
}

#[test]
fn websockets_and_streamed_bodies_behave_as_on_node() {
    run_in_plugin_and_on_node("web-platform.mjs");
}

#[test]
fn published_packages_reach_their_servers() {
    let environment = TestEnvironment::new();
    let servers = Servers::start(&environment, &["--postgres"]);
    run_in_plugin(&environment, &json!({"suite": "packages.mjs", "servers": servers.description}));
}
