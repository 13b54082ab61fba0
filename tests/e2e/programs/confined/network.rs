//! Connections of confined programs. Every server is on loopback, and every name is pinned with `--resolve`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::process::{Command, Stdio};

use serde_json::json;

use super::{assert_denied, list_denials, run_unconfined};
use crate::harness::http_server::MockHttpServer;
use crate::harness::spawn_plugin::{self, run_for_stdout};
use crate::harness::{Daemon, TestEnvironment, is_alive};

/// Prints its port, and serves one HTTPS request.
const HTTPS_SERVER: &str = r#"
import http.server, ssl
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("../certificate.pem", "../key.pem")
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
server.socket, server.timeout = context.wrap_socket(server.socket, server_side=True), 120
print(server.server_port, flush=True)
server.handle_request()"#;

fn start(environment: &TestEnvironment, hosts: &[&str]) -> Daemon {
    start_with_command(environment, hosts, environment.serve())
}

fn start_with_command(environment: &TestEnvironment, hosts: &[&str], mut serve: Command) -> Daemon {
    let permissions =
        json!({"process.any": true, "process": {"confined": true}, "fs.read": ["workspace"], "net": hosts});
    serve.args(["--resolve", "site.test=127.0.0.1", "--resolve", "other.test=127.0.0.1", "--listen", "127.0.0.1:0"]);
    let mut daemon =
        spawn_plugin::start(environment, permissions, serve.env("CURL_CA_BUNDLE", environment.path("certificate.pem")));
    daemon.call("workspace/open", json!({"path": environment.path("project")}));
    daemon
}

#[test]
fn curl_reaches_one_granted_name_over_https() {
    let environment = TestEnvironment::new();
    environment.write("project/page.txt", "content");
    let options =
        "-x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=site -addext subjectAltName=DNS:site.test";
    run_unconfined(&environment, &format!("openssl req {options} -out ../certificate.pem -keyout ../key.pem"));
    let mut command = environment.command("python3");
    let mut server = command.args(["-c", HTTPS_SERVER]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    // As for `fetch`, a public name reaches a loopback address only if that address is granted too.
    let mut daemon = start(&environment, &["site.test"]);
    let destinations = ["site.test", "other.test", "127.0.0.1"].map(|host| format!("{host}:{port}"));
    for destination in &destinations {
        assert_denied(&mut daemon, &format!("curl --verbose https://{destination}"), "Permission denied");
        assert_eq!(list_denials(&mut daemon)[0], format!("net {destination}"));
    }
    drop(daemon);

    let mut daemon = start(&environment, &["site.test", &format!("127.0.0.1:{port}")]);
    assert_eq!(
        run_for_stdout(&mut daemon, json!(["curl", ["-sS", format!("https://site.test:{port}/page.txt")]])),
        "content"
    );
    assert!(server.wait().unwrap().success());
}

#[test]
fn no_grant_reaches_the_daemons_port_or_a_unix_socket_outside_the_tree() {
    let environment = TestEnvironment::new();
    let _listener = UnixListener::bind(environment.path("project/socket")).unwrap();
    let mut daemon = start(&environment, &["localhost", "127.0.0.1", "0.0.0.0", "child"]);
    let url = daemon.call("host/info", json!({}))["settingsUrl"].take();
    let port = url.as_str().unwrap().split([':', '/']).nth(4).unwrap();
    for host in ["localhost", "127.0.0.1", "0.0.0.0"] {
        assert_denied(&mut daemon, &format!("curl --verbose --ipv4 http://{host}:{port}"), "Permission denied");
    }
    for path in ["socket", "../data/plugd.sock"] {
        assert_denied(
            &mut daemon,
            &format!("curl --verbose --unix-socket {path} http://localhost"),
            "Permission denied",
        );
    }
}

#[test]
fn the_child_scope_reaches_another_program_of_the_plugin_and_no_other_server() {
    let environment = TestEnvironment::new();
    environment.write("project/page.txt", "content");
    let unrelated = MockHttpServer::with_fixed_body("127.0.0.1:0", "unrelated");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut daemon = start(&environment, &["child"]);
    daemon.run("p", "start", json!(["python3", ["-u", "-m", "http.server", "--bind", "127.0.0.1", port]]));
    assert_eq!(
        run_for_stdout(&mut daemon, json!(["curl", ["-sS", format!("http://localhost:{port}/page.txt")]])),
        "content"
    );
    assert_denied(&mut daemon, &format!("curl --verbose http://{}", unrelated.address), "Permission denied");
}

#[test]
fn revoking_a_net_grant_stops_the_program() {
    let environment = TestEnvironment::new();
    let mut daemon = start(&environment, &["site.test"]);
    let pid = daemon.run("p", "start", json!(["sh", ["-c", "echo ready; exec sleep 600"]])).as_i64().unwrap();
    daemon.call("grants/revoke", json!({"plugin": "p", "permission": "net", "scope": "site.test"}));
    assert!(!is_alive(pid));
}

#[test]
fn a_resolver_that_checks_the_source_of_a_response_resolves_a_name() {
    let environment = TestEnvironment::new();
    let script = "require('dns').resolve4('site.test', (error, addresses) => console.log(error ?? addresses[0]))";
    let node = Command::new("node").args(["--print", "process.execPath"]).output().unwrap().stdout;
    let node = String::from_utf8(node).unwrap();
    std::os::unix::fs::symlink(node.trim(), environment.write("bin/kept", "").with_file_name("c-ares")).unwrap();
    let mut daemon = start_with_command(&environment, &["site.test"], spawn_plugin::create_serve_command(&environment));
    assert_eq!(run_for_stdout(&mut daemon, json!(["c-ares", ["-e", script]])), "127.0.0.1\n");
}

#[test]
fn a_granted_web_connection_goes_through_the_users_proxy_whose_password_stays_hidden() {
    let environment = TestEnvironment::new();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut serve = environment.serve();
    serve.env("http_proxy", format!("http://user:SECRET@{}", proxy.local_addr().unwrap()));
    let proxy_thread = std::thread::spawn(move || {
        let stream = proxy.accept().unwrap().0;
        let mut lines = BufReader::new(&stream).lines().map(Result::unwrap);
        ["HTTP/1.1 200 OK\r\n\r\n", "HTTP/1.0 200 OK\r\n\r\ncontent"].map(|response| {
            let head: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
            (&stream).write_all(response.as_bytes()).unwrap();
            head.join("\n")
        })
    });
    let mut daemon = start_with_command(&environment, &["site.test:80", "127.0.0.1:80"], serve);
    assert_denied(&mut daemon, "curl --verbose http://other.test", "Permission denied");
    assert_eq!(
        run_for_stdout(&mut daemon, json!(["sh", ["-c", "env | grep SECRET; curl -sS site.test/page"]])),
        "content"
    );
    let [tunnel_request, request] = proxy_thread.join().unwrap();
    assert!(tunnel_request.starts_with("CONNECT site.test:80 "), "{tunnel_request}");
    assert!(tunnel_request.contains("Basic dXNlcjpTRUNSRVQ="), "{tunnel_request}");
    assert!(request.starts_with("GET /page "), "{request}");

    // The proxy has closed its listener.
    assert_denied(&mut daemon, "curl --verbose http://site.test", "Connection refused");
}
