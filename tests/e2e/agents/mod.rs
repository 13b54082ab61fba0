//! The official providers: with the real agent programs, and with fakes for what those cannot be made to do.

mod accounts;
mod chat;
mod fake;
mod faults;
pub mod real;
mod tutorial;

use serde_json::{Value, json};

use crate::harness::{Client, TestEnvironment};

/// The events of one turn.
pub struct Turn(Vec<Value>);

impl Turn {
    /// Prompts, and answers each request with the option of this kind or name.
    #[track_caller]
    pub fn run(client: &mut Client, session: &Value, prompt: &str, choice: &str) -> Self {
        client.prompt(session, prompt);
        Self::read_until(client, session, choice, |event| event["type"] == "turn_ended")
    }

    #[track_caller]
    pub fn read_until(client: &mut Client, session: &Value, choice: &str, is_last: impl Fn(&Value) -> bool) -> Self {
        let mut turn = Self(Vec::new());
        loop {
            let event = client.read_events_until(|event| event["sessionId"] == *session).pop().unwrap();
            turn.0.push(event.clone());
            if is_last(&event) {
                return turn;
            }
            assert!(event["type"] != "turn_ended", "the turn ended early: {turn}");
            if let Some(options) = event["options"].as_array() {
                let option = options.iter().find(|option| option["kind"] == choice || option["name"] == choice);
                let option = option.unwrap_or_else(|| panic!("there is no option {choice:?}: {turn}"));
                let id = option.get("optionId").unwrap_or(&option["id"]);
                let answer = json!({"sessionId": session, "requestId": event["requestId"], "optionId": id});
                client.call("session/answer", answer);
            }
        }
    }

    pub fn iter_events<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter(move |event| event["type"] == kind)
    }

    pub fn iter_updates<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().map(|event| &event["update"]).filter(move |update| update["sessionUpdate"] == kind)
    }

    pub fn collect_text(&self, kind: &str) -> String {
        self.iter_updates(kind).filter_map(|update| update["content"]["text"].as_str()).collect()
    }

    /// Returns the text of a turn that must have ended normally.
    #[track_caller]
    pub fn get_agent_text(&self) -> String {
        assert_eq!(self.get_stop_reason(), "end_turn", "{self}");
        self.collect_text("agent_message_chunk")
    }

    pub fn get_stop_reason(&self) -> &Value {
        &self.0.last().unwrap()["stopReason"]
    }

    #[track_caller]
    pub fn get_error_message(&self) -> &Value {
        assert_eq!(self.get_stop_reason(), "error", "{self}");
        &self.0.last().unwrap()["error"]["message"]
    }

    pub fn get_error_code(&self) -> &Value {
        &self.0.last().unwrap()["error"]["code"]
    }

    /// Returns the turn's first tool call, with its updates merged in.
    pub fn get_first_tool_call(&self) -> Value {
        let mut call = self.iter_updates("tool_call").next().cloned().unwrap_or_default();
        let id = call["toolCallId"].clone();
        for update in self.iter_updates("tool_call_update").filter(|update| update["toolCallId"] == id) {
            call.as_object_mut().unwrap().extend(update.as_object().unwrap().clone());
        }
        call
    }
}

impl std::fmt::Display for Turn {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.iter().try_for_each(|event| write!(formatter, "\n  {:.700}", event.to_string()))
    }
}

/// Creates a session in the environment's project. `params` are added to those of `session/new`.
#[track_caller]
pub fn create_session(client: &mut Client, environment: &TestEnvironment, agent: &str, mut params: Value) -> Value {
    (params["agent"], params["cwd"]) = (agent.into(), json!(environment.path("project")));
    client.call("session/new", params)["sessionId"].take()
}

#[track_caller]
pub fn call_agent(client: &mut Client, agent: &str, method: &str, params: Value) -> Value {
    client.call("agent/call", json!({"agent": agent, "method": method, "params": params}))
}

/// Returns all that the plugin has logged.
pub fn read_logs(client: &mut Client, plugin: &str) -> String {
    client.call_with_plugin_id("plugins/logs", plugin).to_string()
}

#[test]
fn the_providers_pass_their_own_tests() {
    let environment = TestEnvironment::new();
    for provider in ["codex", "claude", "opencode", "acp"] {
        let mut command = environment.plugd(&["test", provider, "--root", "."]);
        let output = command.current_dir(TestEnvironment::get_source_path("providers")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}
