//! An agent provider whose turns follow scripts.

use serde_json::{Value, json};

use super::{Client, Daemon, TestEnvironment};

/// The first word of a prompt selects what the turn does.
const PROVIDER: &str = r#"
const say = (emit, text) => emit({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
const options = [{ optionId: "yes", name: "Yes", kind: "allow_once" }, { optionId: "no", name: "No", kind: "reject_once" }];
const sessions = new Map();
const scripts = {
  echo: ({ emit }, prompt) => say(emit, prompt.map((block) => block.text).join("|")),
  setup: ({ emit }, _, session) => say(emit, JSON.stringify(session)),
  count({ emit }, [{ text }]) { for (let n = 0; n < Number(text.split(" ")[1]); n++) say(emit, `word ${n} `.repeat(8)); },
  async flood({ emit, signal }) {
    for (let n = 0; !signal.aborted; n++) {
      if (n < 100) for (let burst = 0; burst < 1000; burst++) say(emit, "x".repeat(60));
      await new Promise((resolve) => setTimeout(resolve));
    }
    return "cancelled";
  },
  async permission({ emit, requestPermission }) {
    emit({ sessionUpdate: "tool_call", toolCallId: "c1", title: "Run it" });
    say(emit, JSON.stringify(await requestPermission({ toolCall: { toolCallId: "c1" }, options })));
  },
  async ask({ emit, ask }) { say(emit, JSON.stringify(await ask("Which colour?"))); },
  async tool({ emit, tools }) {
    const [{ name }] = await tools.list();
    say(emit, name + " " + (await tools.call(name, {})).content[0].text);
  },
  async ignoreCancel({ emit }) { say(emit, "started"); await new Promise(() => {}); },
  throws() { throw new Error("the model is away"); },
};
export const activate = (api) => api.agents.register({
  id: "fake", name: "Fake",
  async open({ sessionId, resume, model }) {
    const { pid } = await api.process.spawn("sleep", ["600"], { sessionId });
    sessions.set(sessionId, { resume, model, pid });
    return { resume: (resume ?? 0) + 1 };
  },
  status: () => ({ state: "ready" }),
  async prompt({ sessionId, prompt }, context) {
    const script = scripts[prompt[0].text.split(" ")[0]];
    return { stopReason: (await script(context, prompt, sessions.get(sessionId))) ?? "end_turn" };
  },
});"#;

pub fn create_environment_with_provider() -> TestEnvironment {
    let environment = TestEnvironment::new();
    environment.write_plugin(
        "fake",
        json!({"permissions": {"process": {"programs": ["sleep"]}, "tools.call": true}}),
        PROVIDER,
    );
    environment
}

/// A subscribed daemon, and a new session's id.
pub fn start_session(environment: &TestEnvironment, args: &[&str]) -> (Daemon, Value) {
    let mut daemon = environment.start_with(args);
    daemon.call_with_plugin_id("grants/allow", "fake");
    daemon.subscribe();
    let session =
        daemon.call("session/new", json!({"agent": "fake", "cwd": environment.path("project")}))["sessionId"].take();
    (daemon, session)
}

pub fn run_turn(client: &mut Client, session: &Value, text: &str) -> Vec<Value> {
    client.prompt(session, text);
    client.read_until_turn_ended(session)
}

pub fn collect_agent_text(events: &[Value]) -> String {
    events.iter().filter_map(|event| event["update"]["content"]["text"].as_str()).collect()
}

pub fn read_stored_events(client: &mut Client, session: &Value, mut after: u64) -> Vec<Value> {
    let mut events = Vec::new();
    loop {
        let page = client.call("session/events", json!({"sessionId": session, "after": after}));
        events.extend(page["events"].as_array().unwrap().iter().cloned());
        if page["more"] == false {
            return events;
        }
        after = events.last().unwrap()["seq"].as_u64().unwrap();
    }
}
