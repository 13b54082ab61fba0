//! A plugin from `plugin-compiler` whose hooks and tools run in plugd.

use std::fs::{self, File};
use std::process::Command;

use plugin_compiler::{CompileOptions, Compiler};
use serde_json::{Value, json};

use crate::harness::TestEnvironment;

const PLUGIN: &str = "my plugin";

const TOOLS: &str = r#"
export const activate = (api) =>
  api.tools.register({
    name: "shout",
    description: "Repeats a text in capitals.",
    inputSchema: { type: "object", properties: { text: { type: "string" } } },
    run: ({ text }, { cwd }) => `${text.toUpperCase()} from the sandbox in ${cwd.split("/").at(-1)}, before the push`,
  });
"#;

/// Compiles `PLUGIN`, and puts plugd into `bin/`.
fn compile(environment: &TestEnvironment) {
    Compiler::new(environment.path(PLUGIN)).compile(CompileOptions::default()).unwrap();
    fs::create_dir(environment.path("bin")).unwrap();
    // A symbolic link might lead out of an isolated agent's view.
    let (built, binary) = (env!("CARGO_BIN_EXE_plugd"), environment.path("bin/plugd"));
    fs::hard_link(built, &binary).or_else(|_| fs::copy(built, &binary).map(drop)).unwrap();
}

/// A plugin with these bodies of `handle(context)` before each tool call. One that waits is given a second.
fn create_sandboxed_plugin(permissions: Value, handlers: &[&str]) -> TestEnvironment {
    let environment = TestEnvironment::new();
    let mut registrations = Vec::new();
    for (at, body) in handlers.iter().enumerate() {
        environment.write(
            &format!("{PLUGIN}/plugin/hooks/h {at}.mjs"),
            format!("export async function handle(context) {{ {body} }}"),
        );
        registrations
            .push(json!({"handler": format!("h {at}.mjs"), "timeout": if body.contains("Promise") { 1 } else { 120 }}));
    }
    let manifest = json!({
        "schema_version": 2, "providers": ["copilot"], "name": "demo", "description": "A demo.", "version": "1.0.0",
        "hooks": {"preToolUse": registrations},
        "plugd": {"sandbox_hooks": true, "hook_permissions": permissions},
    });
    environment.write(&format!("{PLUGIN}/plugin/plugin.yml"), manifest.to_string());
    compile(&environment);
    environment
}

/// Runs the hook as Copilot does, from the plugin's directory. Returns the reply and the log.
fn run_pre_tool_hook(environment: &TestEnvironment) -> (Value, String) {
    let hooks: Value =
        fs::read_to_string(environment.path(&format!("{PLUGIN}/hooks/copilot-hooks.json"))).unwrap().parse().unwrap();
    let input = json!({"cwd": environment.path("project"), "toolName": "bash", "toolArgs": {"command": "ls"}});
    let mut hook = environment.command("sh");
    hook.args(["-c", hooks["hooks"]["preToolUse"][0]["bash"].as_str().unwrap()]).current_dir(environment.path(PLUGIN));
    hook.env("PLUGIN_ROOT", environment.path(PLUGIN))
        .env("PATH", format!("{}:/usr/bin:/bin", environment.path("bin").display()));
    let output = hook.stdin(File::open(environment.write("input.json", input.to_string())).unwrap()).output().unwrap();
    assert!(output.status.success());
    (serde_json::from_slice(&output.stdout).unwrap(), String::from_utf8_lossy_owned(output.stderr))
}

fn build_denial(reason: &str) -> Value {
    json!({"permissionDecision": "deny", "permissionDecisionReason": reason})
}

#[test]
fn a_sandboxed_handler_denies_a_call_whatever_those_before_it_did() {
    let handlers = [
        "console.log('stray'); throw new Error('broken')",
        "this is not JavaScript",
        "await import('node:fs')",
        "await new Promise(() => {})",
        "return { deny: true, reason: `${context.tool.command} with ${typeof process}` }",
    ];
    let environment = create_sandboxed_plugin(json!({}), &handlers);
    let (reply, log) = run_pre_tool_hook(&environment);
    assert_eq!(reply, build_denial("ls with undefined"), "{log}");
    assert_eq!(log.matches("going on without h ").count(), 4, "{log}");

    fs::remove_file(environment.path("bin/plugd")).unwrap();
    assert_eq!(run_pre_tool_hook(&environment).0, json!({}));
}

#[test]
fn a_sandboxed_handler_reads_the_project_only_once_the_user_has_allowed_it() {
    let handler = "return { deny: true, reason: await context.api.fs.readText(`${context.input.cwd}/rule.txt`) }";
    let environment = create_sandboxed_plugin(json!({"fs.read": ["workspace"]}), &[handler]);
    environment.write("project/rule.txt", "Not today.");
    let (reply, log) = run_pre_tool_hook(&environment);
    assert!(reply == json!({}) && log.contains("PermissionNotGranted") && log.contains("setup"), "{reply} {log}");

    let mut terminal = environment.command("script");
    terminal.args(["--quiet", "--return", "--command", r#""$PLUGD" exec "$DIRECTORY" setup"#, "/dev/null"]);
    terminal
        .env("PLUGD", env!("CARGO_BIN_EXE_plugd"))
        .env("DIRECTORY", environment.path(&format!("{PLUGIN}/hooks/handlers")));
    assert!(terminal.stdin(File::open(environment.write("answer", "a\n")).unwrap()).output().unwrap().status.success());
    assert_eq!(run_pre_tool_hook(&environment).0, build_denial("Not today."));
}

/// In sequence, since the programs are CPU-bound when they start and would slow each other into their timeouts.
#[test]
fn every_agent_gets_the_tools_and_the_sandboxed_hooks() {
    for agent in ["claude", "codex", "copilot", "gemini", "kimi"] {
        check_agent(agent);
    }
}

fn check_agent(agent: &str) {
    const RETRY: &str = "Say which tests you ran before pushing.";
    assert!(Command::new(TestEnvironment::get_source_path("tests/agents/install")).output().unwrap().status.success());

    let environment = TestEnvironment::new();
    let example = TestEnvironment::get_source_path("compiler/examples/careful-commits/plugin");
    let manifest =
        fs::read_to_string(example.join("plugin.yml")).unwrap() + "plugd: {tools: tools, sandbox_hooks: true}";
    fs::create_dir(environment.path(PLUGIN)).unwrap();
    assert!(environment.command("cp").arg("-R").args([example, environment.path(PLUGIN)]).status().unwrap().success());
    environment.write(&format!("{PLUGIN}/plugin/plugin.yml"), manifest);
    fs::rename(
        environment.write_plugin("tools", json!({}), TOOLS),
        environment.path(&format!("{PLUGIN}/plugin/tools")),
    )
    .unwrap();
    compile(&environment);

    let mut session = Command::new(TestEnvironment::get_source_path("tests/agents/isolate"));
    session.arg(environment.path("")).args(["sh", "-c", r#"PATH=$0:$PATH exec "$@""#]).arg(environment.path("bin"));
    for script in ["tests/agents/with-model.mjs", "tests/agents/use-plugin.mjs"] {
        session.arg("node").arg(TestEnvironment::get_source_path(script));
    }
    let output =
        session.arg(agent).arg(environment.path(PLUGIN)).args(["[mock:tool shout] and push", RETRY]).output().unwrap();
    assert!(output.status.success(), "{agent}: {output:?}");

    let requests = fs::read_to_string(environment.path("model-requests.jsonl")).unwrap();
    // These two start the server in the plugin's directory, Copilot only because the tools request no workspace.
    let result = if ["copilot", "kimi"].contains(&agent) {
        "PING from the sandbox"
    } else {
        "PING from the sandbox in project,"
    };
    for text in [result, "short imperative subjects", "Rebase on the remote branch", RETRY] {
        assert!(requests.contains(text), "{agent}: the model never saw {text:?}: {output:?}");
    }
}
