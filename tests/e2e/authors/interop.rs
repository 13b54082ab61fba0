//! MCP and ACP, with the official clients and the real agents.

use serde_json::json;

use super::{
    assert_text_contains, create_node_command, create_real_agents_command, run_expecting_failure, run_expecting_success,
};
use crate::harness::TestEnvironment;

const TOOLS: &str = r#"
export function activate(api) {
  const tool = (name, run) => api.tools.register({
    name, description: `The ${name} tool`, inputSchema: { properties: { text: { type: "string" } } }, run,
  });
  const [started, aborted] = [Promise.withResolvers(), Promise.withResolvers()];
  tool("shout", ({ text }) => `${text.toUpperCase()}!`);
  tool("context", (_, { cwd, sessionId }) => ({ content: [], structuredContent: { cwd, sessionId } }));
  tool("read", ({ text }) => api.fs.readText(text));
  tool("wait", (_, { signal, progress }) => new Promise(() => { progress({ progress: 1, total: 2, message: "Waiting" }); signal.onabort = () => aborted.resolve("aborted"); started.resolve("started"); }));
  tool("started", () => started.promise);
  tool("aborted", () => aborted.promise);
  api.tools.register({
    name: "survey", title: "Survey", description: "Asks twice", inputSchema: {}, annotations: { readOnlyHint: true },
    outputSchema: { type: "object", properties: { answers: { type: "array" } } },
    async run(_, { ask }) {
      const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
      const answers = [await ask({ message: "Name?", requestedSchema }), await ask({ message: "Sure?" })];
      return { content: [], structuredContent: { answers } };
    },
  });
  tool("grow", () => (tool("grown", () => "new"), "done"));
  api.slash("hello", (name) => `Hello, ${name}.`, { description: "Greets" });
  api.hooks.on("before_prompt", ({ prompt }) => prompt[0].text === "forbidden" ? { block: "Not that." } : { context: "«from a hook»" });
}"#;

/// The first word of a prompt picks what the turn does.
const PROVIDER: &str = r#"
const sessions = new Map();
const options = [{ optionId: "yes", name: "Yes", kind: "allow_once" }, { optionId: "no", name: "No", kind: "reject_once" }];
const scripts = {
  echo: (_, prompt) => prompt.map((block) => block.text),
  setup: (_, __, session) => session,
  permission: ({ requestPermission }) => requestPermission({ toolCall: { toolCallId: "c", title: "Run it" }, options }),
  choose: ({ ask }) => ask({ text: "Colour?", options: [{ id: "r", name: "Red" }] }),
  ask: ({ ask }) => ask("Name?"),
  tool: ({ tools }) => tools.call("kit__shout", { text: "hi" }),
  blocks: (_, prompt) => prompt,
  leave: ({ emit }) => emit({ sessionUpdate: "current_mode_update", currentModeId: "code" }),
  colors: ({ ask }) => ask({ text: "Colors?", multiple: true, options: [{ id: "r", name: "Red" }, { id: "g", name: "Green" }] }),
  form: ({ ask }) => ask({ text: "Age?", schema: { type: "object", properties: { age: { type: "integer" } } } }),
  later: ({ session }) => void setTimeout(() => session.startTurn(async (turn) => {
    turn.notice({ kind: "retry", message: "Retrying" });
    const { optionId } = await scripts.permission(turn);
    turn.emit({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: `later: ${optionId}` } });
    return { stopReason: "end_turn" };
  }), 50) || "soon",
  throw() { throw new Error("the model is away"); },
};
export const activate = (api) => api.agents.register({
  id: "scripted", name: "Scripted",
  models: () => ({ models: [{ id: "big", name: "Big" }], modes: [{ id: "plan", name: "Plan" }, { id: "code", name: "Code" }] }),
  open(setup) {
    if (setup.cwd.endsWith("/home")) throw new Error("no credentials");
    sessions.set(setup.sessionId, setup);
    const options = ["low", "high"].map((value) => ({ value, name: value }));
    const { effort = "low", fast = false } = setup.config ?? {};
    return { configOptions: [
      { id: "effort", name: "Effort", category: "thought_level", type: "select", currentValue: effort, options },
      { id: "fast", name: "Fast", type: "boolean", currentValue: fast },
    ] };
  },
  status: () => ({ state: "not_logged_in", loginCommand: "touch logged-in" }),
  fork: () => ({ resume: "copy" }),
  async prompt({ sessionId, prompt }, context) {
    const script = prompt.map((block) => scripts[block.text]).find(Boolean);
    const value = await script(context, prompt, sessions.get(sessionId));
    if (context.signal.aborted) return { stopReason: "end_turn" };
    if (script === scripts.leave) return { stopReason: "end_turn", mode: "code" };
    context.emit({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: JSON.stringify(value) } });
    return { stopReason: "end_turn" };
  },
});"#;

fn create_environment_with_plugins() -> TestEnvironment {
    let environment = TestEnvironment::new();
    let permissions = json!({"tools.offer": true, "fs.read": ["workspace"], "hooks": true, "hooks.modify": true});
    environment.write_plugin("kit", json!({"permissions": permissions}), TOOLS);
    environment.write_plugin("scripted", json!({"permissions": {"tools.call": true}}), PROVIDER);
    environment
}

fn run_client(script: &str, argument: &str) -> String {
    let environment = create_environment_with_plugins();
    for plugin in ["../plugins/kit", "../plugins/scripted"] {
        run_expecting_success(&mut environment.plugd(&["install", plugin, "--allow"]));
    }
    run_expecting_success(
        create_node_command(&environment)
            .arg(TestEnvironment::get_source_path("tests/interop").join(script))
            .arg(argument),
    )
}

#[test]
fn the_official_mcp_client_uses_plugd_mcp() {
    run_client("mcp.mjs", "legacy");
}

#[test]
fn the_official_mcp_client_uses_plugd_mcp_without_a_handshake() {
    run_client("mcp.mjs", "2026-07-28");
}

#[test]
fn the_official_mcp_client_uses_a_sessions_endpoint() {
    run_client("session-endpoint.mjs", "legacy");
}

#[test]
fn closing_a_session_ends_its_clients_subscription_without_an_error_in_the_log() {
    let printed = run_client("session-endpoint.mjs", "2026-07-28");
    assert!(!printed.contains("ERROR"), "{printed}");
}

#[test]
fn the_official_acp_client_uses_a_provider_with_tools_and_hooks() {
    run_client("acp.mjs", "scripted");
}

#[test]
fn the_official_acp_client_drives_the_real_codex_with_a_plugins_tool_and_hook() {
    let script = TestEnvironment::get_source_path("tests/interop/acp.mjs");
    let script = format!("plugd install ../plugins/kit --allow; PLUGD=plugd node '{}' codex", script.display());
    run_expecting_success(&mut create_real_agents_command(&create_environment_with_plugins(), &script));
}

#[test]
fn both_servers_respond_after_a_bad_line_and_end_with_their_input() {
    let environment = create_environment_with_plugins();
    let mut daemon = environment.start();
    daemon.get_plugin_status("scripted");
    for (args, version) in [(&["mcp"][..], json!("2025-06-18")), (&["acp", "scripted"], json!(1))] {
        let client = json!({"name": "test", "version": "1"});
        let params = json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client});
        let hello = json!({"jsonrpc": "2.0", "id": 7, "method": "initialize", "params": params});
        let input = std::fs::File::open(environment.write("input", format!("{{oops\r\n\n{hello}\r\n"))).unwrap();
        assert_text_contains(
            &run_expecting_success(environment.plugd(args).stdin(input)),
            &[r#""id":7,"result":{"protocolVersion":"#],
        );
    }
    let input =
        std::fs::File::open(environment.write("input", "[8, \"initialize\", {}, null]\n{\"id\": 9}\n")).unwrap();
    let refusals = [r#""id":null,"error":{"code":-32600"#, r#""id":9,"error":{"code":-32600"#];
    assert_text_contains(&run_expecting_success(environment.plugd(&["acp", "scripted"]).stdin(input)), &refusals);
    assert_text_contains(
        &run_expecting_failure(&mut environment.plugd(&["acp", "absent"])),
        &["there is no agent \"absent\"", "scripted"],
    );
}

#[test]
fn the_real_claude_code_calls_a_directories_tool() {
    let script = "claude mcp add plugd -- plugd mcp ../plugins/kit
        claude --print '[mock:tool kit__shout]' --allowedTools mcp__plugd";
    assert_text_contains(
        &run_expecting_success(&mut create_real_agents_command(&create_environment_with_plugins(), script)),
        &["Tool said:", "PING!"],
    );
}

#[test]
fn the_real_codex_calls_an_installed_tool() {
    let script = "plugd install ../plugins/kit --allow
        codex mcp add plugd -- plugd mcp
        codex exec --skip-git-repo-check -c mcp_servers.plugd.required=true \\
            -c mcp_servers.plugd.default_tools_approval_mode=approve '[mock:tool kit__shout]'";
    assert_text_contains(
        &run_expecting_success(&mut create_real_agents_command(&create_environment_with_plugins(), script)),
        &["Tool said:", "PING!"],
    );
}
