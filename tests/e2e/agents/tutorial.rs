//! The provider in docs/writing-a-provider.md, as it is printed there.

use serde_json::json;

use super::{Turn, create_session};
use crate::harness::TestEnvironment;

#[test]
fn the_tutorials_provider_is_short_and_works() {
    let page = std::fs::read_to_string(TestEnvironment::get_source_path("docs/writing-a-provider.md")).unwrap();
    let block = |language: &str| page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap();
    assert!(block("json").lines().count() + block("ts").lines().count() < 50);

    let environment = TestEnvironment::new();
    environment.write("plugins/finder/plugd.json", block("json"));
    environment.write("plugins/finder/main.ts", block("ts"));
    environment.write("project/notes.txt", "milk\n-a needle\n");
    let mut daemon = environment.start();
    daemon.subscribe();
    daemon.call_with_plugin_id("grants/allow", "finder");
    let session = create_session(&mut daemon, &environment, "finder", json!({}));

    let turn = Turn::run(&mut daemon, &session, "-a needle", "allow_once");
    assert_eq!(
        (turn.get_agent_text().as_str(), &turn.get_first_tool_call()["status"]),
        ("./notes.txt:2:-a needle\n", &json!("completed"))
    );
    assert_eq!(Turn::run(&mut daemon, &session, "milk", "reject_once").get_agent_text(), "");
}
