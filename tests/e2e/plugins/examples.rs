//! Each plugin in `examples/`, through the daemon and against the real programs.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::http_server::{MockHttpServer, write_response};
use crate::harness::scripted_provider::{
    collect_agent_text, create_environment_with_provider, run_turn, start_session,
};
use crate::harness::{Client, Daemon, TestEnvironment, assert_contains};

fn add(environment: &TestEnvironment, example: &str) {
    symlink(TestEnvironment::get_source_path("examples").join(example), environment.path("plugins").join(example))
        .unwrap();
}

fn start(environment: &TestEnvironment, example: &str, serve: &mut Command) -> Daemon {
    add(environment, example);
    let mut daemon = Daemon::start(serve);
    daemon.call_with_plugin_id("grants/allow", example);
    daemon.call("workspace/open", json!({"path": environment.path("project")}));
    daemon
}

/// A daemon that finds the test run's own programs, after those in `first`.
fn serve_with_programs(environment: &TestEnvironment, first: std::path::PathBuf) -> Command {
    let (mut serve, path) = (environment.serve(), std::env::var_os("PATH").unwrap());
    serve.env("PATH", std::env::join_paths(std::iter::once(first).chain(std::env::split_paths(&path))).unwrap());
    serve
}

#[track_caller]
fn use_tool(client: &mut Client, plugin: &str, name: &str, input: Value) -> Value {
    client.call("tool/call", json!({"plugin": plugin, "name": name, "input": input}))["content"][0]["text"].take()
}

#[test]
fn every_example_starts_with_nothing_granted() {
    let environment = TestEnvironment::new();
    let mut daemon =
        environment.start_with(&["--plugins", TestEnvironment::get_source_path("examples").to_str().unwrap()]);
    daemon.call("commands/list", json!({}));
    let plugins = daemon.call("plugins/list", json!({}))["plugins"].take();
    let examples: Vec<_> = plugins.as_array().unwrap().iter().filter(|plugin| plugin["official"] == false).collect();
    assert!(examples.len() >= 6 && examples.iter().all(|plugin| plugin["error"].is_null()), "{plugins:#}");
}

#[test]
fn git_log_lists_the_latest_commits() {
    let environment = TestEnvironment::new();
    environment.write("home/.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n");
    for args in [&["init"][..], &["commit", "--allow-empty", "-mFirst"], &["commit", "--allow-empty", "-mDeuxième"]] {
        assert!(environment.command("git").args(args).output().unwrap().status.success());
    }
    let commits =
        start(&environment, "git-log", &mut environment.serve()).run("git-log", "recent", json!({"count": 1}));
    assert_eq!(commits.as_array().unwrap().len(), 1);
    assert_contains(&commits[0], " Deuxième");

    let mut inside = environment.plugd(&[
        "exec",
        TestEnvironment::get_source_path("examples/git-log").to_str().unwrap(),
        "recent",
        "--allow",
    ]);
    let output = inside.current_dir(environment.write("project/src/a.rs", "").parent().unwrap()).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(" Deuxième"), "{output:?}");
}

#[test]
fn search_finds_lines_and_draws_them_as_a_table() {
    let environment = TestEnvironment::new();
    environment.write("project/src/é a.rs", "fn main() {}\r\n// --Needle (one)\r\n");
    environment.write("project/b.txt", "needle two\n");
    environment.write("project/.gitignore", "built\n");
    environment.write("project/built/c.txt", "needle\n");
    environment.write("home/private.txt", "needle\n");
    let mut daemon = start(&environment, "search", &mut environment.serve());
    let mut find = |input: Value| use_tool(&mut daemon, "search", "find", input);
    let text = find(json!({"pattern": "needle"}));
    assert_eq!(text, "b.txt:1:needle two\nsrc/é a.rs:2:// --Needle (one)");
    assert_eq!(find(json!({"pattern": "--Needle (", "literal": true, "glob": "*.txt"})), "No matches.");
    assert_eq!(find(json!({"pattern": "needle", "limit": 1})), "b.txt:1:needle two\nThere are more matches.");
    assert_contains(&find(json!({"pattern": "("})), "unclosed group");

    let outside =
        json!({"plugin": "search", "name": "find", "input": {"pattern": "needle"}, "cwd": environment.path("home")});
    assert!(!format!("{:?}", daemon.try_call("tool/call", outside)).contains("private.txt:1"));
    let call = json!({"toolCallId": "1", "title": "Find", "content": [{"type": "content", "content": {"type": "text", "text": text}}]});
    let tree = daemon.call("ui/tool_render", json!({"tool": "search__find", "toolCall": call}))["tree"].take();
    assert_eq!(tree["children"][0]["rows"][1][0]["text"], "src/é a.rs:2");
}

#[test]
fn diagnostics_reports_what_the_typescript_server_finds() {
    let environment = TestEnvironment::new();
    environment.write("project/tsconfig.json", r#"{"compilerOptions": {"lib": ["es5"], "types": []}}"#);
    environment.write("project/my é.ts", "// 🔑\r\nexport const count: number = 'many';\r\n");
    environment.write("project/fine.ts", "export const count = 1;\n");
    let mut daemon = start(
        &environment,
        "diagnostics",
        &mut serve_with_programs(&environment, TestEnvironment::get_source_path("node_modules/.bin")),
    );
    let mut check = |file: &str| use_tool(&mut daemon, "diagnostics", "check", json!({"file": file}));
    assert_eq!(check("my é.ts"), "my é.ts:2:14: error: Type 'string' is not assignable to type 'number'.");
    assert_eq!(check("fine.ts"), "No problems.");
    assert_contains(&check("notes.txt"), "No language server is known");
}

#[test]
fn diagnostics_takes_findings_that_a_server_publishes_unasked() {
    let server = r#"#!/usr/bin/env python3
import json, sys
def send(**message):
    text = json.dumps({"jsonrpc": "2.0", **message})
    print(f"Content-Length: {len(text)}\r\n\r\n{text}", end="", flush=True)
while header := sys.stdin.buffer.readline():
    message = json.loads(sys.stdin.buffer.read(2 + int(header.split()[1])))
    if message["method"] == "initialize":
        send(id=message["id"], result={"capabilities": {}})
    if message["method"] == "textDocument/didOpen":
        document = message["params"]["textDocument"]
        found = {"range": {"start": {"line": 0, "character": 4}}, "severity": 2, "message": document["text"]}
        send(method="textDocument/publishDiagnostics", params={"uri": document["uri"], "diagnostics": [found]})
"#;
    let environment = TestEnvironment::new();
    std::fs::set_permissions(environment.write("bin/clangd", server), std::fs::Permissions::from_mode(0o755)).unwrap();
    environment.write("home/.profile", format!("PATH='{}':$PATH", environment.path("bin").display()));
    environment.write("project/a.c", "int x;");
    let mut daemon = start(&environment, "diagnostics", &mut environment.serve());
    assert_eq!(use_tool(&mut daemon, "diagnostics", "check", json!({"file": "a.c"})), "a.c:1:5: warning: int x;");
}

#[test]
fn github_issues_searches_and_reads_with_the_token() {
    let environment = TestEnvironment::new();
    let (github, certificate) = MockHttpServer::behind_proxy(&environment, "api.github.com", |asked, out| {
        let issue = json!({"number": 7, "title": "It hangs", "state": "open", "html_url": "link", "comments": 1, "user": {"login": "a"}, "body": "Why?"});
        let answer = match asked.target.as_str() {
            _ if !asked.headers.contains_key("authorization") => {
                return write_response(out, "404 Not Found", "", "Not Found");
            }
            "/search/issues?q=repo%3Ao%2Fr+is%3Aissue+a%26b" => json!({"total_count": 1, "items": [issue]}),
            "/repos/o/r/issues/7" => issue,
            _ => json!([{"user": null, "body": "Fixed."}]),
        };
        write_response(out, "200 OK", "", answer.to_string())
    });
    let mut serve = environment.serve();
    serve.args(["--resolve", "api.github.com="]).env("https_proxy", github.url("")).env("SSL_CERT_FILE", certificate);
    let mut daemon = start(&environment, "github-issues", &mut serve);
    assert_contains(&use_tool(&mut daemon, "github-issues", "search", json!({})), "Name a repository");
    assert_contains(&use_tool(&mut daemon, "github-issues", "search", json!({"repository": "o/r"})), "status 404");

    daemon
        .call("settings/set", json!({"plugin": "github-issues", "values": {"token": "made-up", "repository": "o/r"}}));
    assert_eq!(
        use_tool(&mut daemon, "github-issues", "search", json!({"query": "a&b"})),
        "#7 (open) It hangs\n1 of 1 shown."
    );
    let issue = use_tool(&mut daemon, "github-issues", "read", json!({"number": 7}));
    assert_eq!(issue, "#7 (open) It hangs\nlink\n\n@a: Why?\n\n@ghost: Fixed.");
    assert_eq!(github.get_requests().pop().unwrap().headers["authorization"], "Bearer made-up");
}

#[test]
fn redact_secrets_keeps_tokens_from_the_agent_and_the_transcript() {
    let environment = create_environment_with_provider();
    add(&environment, "redact-secrets");
    let (mut daemon, session) = start_session(&environment, &[]);
    daemon.call_with_plugin_id("grants/allow", "redact-secrets");
    let prompt =
        format!("echo ghp_{} and postgres://me:xxxx@db:5432/app, task-list-with-a-rather-long-name", "x".repeat(36));
    let events = run_turn(&mut daemon, &session, &prompt);
    let redacted = "echo [redacted GitHub token] and postgres://me:[redacted password]@db:5432/app, task-list-with-a-rather-long-name";
    assert_eq!(collect_agent_text(&events), redacted);

    daemon.call("settings/set", json!({"plugin": "redact-secrets", "values": {"action": "block"}}));
    let blocked = run_turn(&mut daemon, &session, &prompt);
    assert_contains(&blocked.last().unwrap()["error"]["message"], "(GitHub token, password)");
    assert!(!json!(events).to_string().contains("xxxx"));
    let harmless = "echo asiaPacificRegionMap at http://localhost:3000?to=me@example.com";
    assert_eq!(collect_agent_text(&run_turn(&mut daemon, &session, harmless)), harmless);
}

#[test]
fn todo_shares_one_list_between_its_view_its_tool_and_its_slash_command() {
    let environment = TestEnvironment::new();
    let mut daemon = start(&environment, "todo", &mut environment.serve());
    daemon.subscribe();
    assert_eq!(daemon.call("slash/run", json!({"name": "todo", "args": "Buy thé"}))["text"], "1. [ ] Buy thé");
    assert_eq!(daemon.next_event("view")["tree"]["children"][1]["label"], "Buy thé");
    assert_eq!(
        use_tool(&mut daemon, "todo", "update", json!({"add": ["Test"], "finish": [1]})),
        "1. [x] Buy thé\n2. [ ] Test"
    );

    let mut act = |event: Value| daemon.call("ui/event", json!({"plugin": "todo", "view": "list", "event": event}));
    act(json!({"action": "clear"}));
    act(json!({"action": "add", "values": {"text": "Ship"}}));
    assert_eq!(
        act(json!({"action": "mark", "name": "3", "value": true}))["tree"]["children"][0]["label"],
        "1 of 2 done"
    );
    daemon.kill();
    assert_eq!(use_tool(&mut environment.start(), "todo", "update", json!({})), "2. [ ] Test\n3. [x] Ship");
}
