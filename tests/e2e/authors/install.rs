//! `plugins/install` and `plugins/uninstall`.

use serde_json::{Value, json};

use super::write_plugin_source;
use crate::harness::{Client, TestEnvironment, assert_contains};

/// Stores a note in each kind of plugin data.
const NOTE_PLUGIN: &str = "export function activate(api) {
    api.command('keep', (note) => Promise.all([api.storage.set('note', note), api.fs.writeText('note', note)]));
    api.command('kept', async () => [
        await api.storage.get('note'), await api.fs.readText('note').catch((error) => error.name), await api.settings.get('token'),
    ]);
    api.command('version', () => api.plugin.version);
}";

fn write_release(environment: &TestEnvironment, directory: &str, version: &str, source: &str) -> Value {
    let permissions = json!({"fs.read": ["data"], "fs.write": ["data"], "hooks": version != "1.0.0"});
    let settings = json!({"token": {"type": "string", "secret": true}});
    let manifest = json!({"version": version, "permissions": permissions, "settings": settings});
    json!({"path": write_plugin_source(environment, directory, manifest, source)})
}

fn install_with_data(environment: &TestEnvironment, client: &mut Client) {
    let installed = client.call("plugins/install", write_release(environment, "one", "1.0.0", NOTE_PLUGIN));
    assert_eq!((&installed["state"], &installed["permissions"]["granted"]), (&json!("running"), &json!([])));
    client.call_with_plugin_id("grants/allow", "p");
    client.run("p", "keep", json!("n"));
    client.call("settings/set", json!({"plugin": "p", "values": {"token": "t"}}));
}

fn list_granted_permissions(client: &mut Client) -> Vec<Value> {
    client.get_plugin_status("p")["permissions"]["granted"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["permission"].clone())
        .collect()
}

fn count_code_directories(environment: &TestEnvironment) -> usize {
    std::fs::read_dir(environment.path("data/installed")).unwrap().count()
}

#[test]
fn an_update_keeps_data_and_grants_gets_no_more_and_survives_a_kill() {
    let environment = TestEnvironment::new();
    let mut daemon = environment.start();
    install_with_data(&environment, &mut daemon);
    daemon.call("plugins/install", write_release(&environment, "one", "2.0.0", NOTE_PLUGIN));
    daemon.kill();
    std::fs::remove_dir_all(environment.path("one")).unwrap();

    let mut daemon = environment.start();
    assert_eq!(daemon.run("p", "version", json!(null)), "2.0.0");
    assert_eq!(daemon.run("p", "kept", json!(null)), json!(["n", "n", "t"]));
    assert_eq!(list_granted_permissions(&mut daemon), ["fs.read", "fs.write"]);
    assert_eq!(count_code_directories(&environment), 1);
}

#[test]
fn a_grant_that_one_version_dropped_does_not_come_back_with_the_next() {
    let environment = TestEnvironment::new();
    let mut daemon = environment.start();
    let mut install = |hooks: bool, confined: bool, allow: &Value| {
        let permissions = json!({"hooks": hooks, "process": {"programs": ["git"], "confined": confined}});
        let path = write_plugin_source(&environment, "one", json!({"permissions": permissions}), NOTE_PLUGIN);
        daemon.call("plugins/install", json!({"path": path, "allow": allow}))["permissions"]["granted"].take()
    };
    let everything = json!([{"permission": "hooks"}, {"permission": "process", "scope": "git"}]);
    assert_eq!(install(true, false, &everything), everything);
    assert_eq!(install(false, true, &json!([])), json!([{"permission": "process", "scope": "git", "confined": true}]));
    assert_eq!(install(true, false, &json!([])), json!([]));
}

#[test]
fn an_update_that_fails_to_activate_is_undone_with_the_grants_given_for_it() {
    let environment = TestEnvironment::new();
    let mut daemon = environment.start();
    install_with_data(&environment, &mut daemon);
    let mut update =
        write_release(&environment, "one", "2.0.0", "export function activate() { throw new Error('broken'); }");
    update["allow"] = json!([{"permission": "hooks"}]);
    let error = daemon.try_call("plugins/install", update).unwrap_err();
    assert_contains(&error["message"], "p 2.0.0 failed to activate, so 1.0.0 stays");
    assert_contains(&error["message"], "broken");
    assert_eq!(daemon.run("p", "kept", json!(null)), json!(["n", "n", "t"]));
    assert_eq!(count_code_directories(&environment), 1);

    daemon.call("plugins/install", write_release(&environment, "one", "2.0.1", NOTE_PLUGIN));
    assert_eq!(list_granted_permissions(&mut daemon), ["fs.read", "fs.write"]);
}

#[test]
fn a_kill_during_an_update_leaves_the_old_version() {
    let environment = TestEnvironment::new();
    let mut daemon = environment.start();
    install_with_data(&environment, &mut daemon);
    daemon.subscribe();
    let stuck = "export const activate = () => new Promise(() => console.log('activating'));";
    daemon.send("plugins/install", write_release(&environment, "one", "2.0.0", stuck));
    daemon.read_events_until(|event| event["message"] == "activating");
    daemon.kill();
    assert_eq!(count_code_directories(&environment), 2);

    let mut daemon = environment.start();
    assert_eq!(daemon.run("p", "version", json!(null)), "1.0.0");
    assert_eq!(count_code_directories(&environment), 1);
}

#[test]
fn calls_during_an_update_wait_for_the_new_version() {
    let environment = TestEnvironment::new();
    let mut daemon = environment.start();
    let slow_to_stop = "export const deactivate = () => new Promise(() => console.log('stopping'));";
    daemon
        .call("plugins/install", write_release(&environment, "one", "1.0.0", &format!("{NOTE_PLUGIN}{slow_to_stop}")));
    daemon.subscribe();
    daemon.send("plugins/install", write_release(&environment, "one", "2.0.0", NOTE_PLUGIN));
    daemon.read_events_until(|event| event["message"] == "stopping");
    assert_eq!(daemon.run("p", "version", json!(null)), "2.0.0");
}

#[test]
fn an_update_that_only_lacks_a_new_grant_waits_for_it() {
    let environment = TestEnvironment::new();
    let mut daemon = environment.start();
    daemon.call("plugins/install", json!({"path": write_plugin_source(&environment, "one", json!({}), NOTE_PLUGIN)}));
    let needy = write_release(&environment, "one", "2.0.0", "export const activate = (api) => api.fs.list('.');");
    assert_eq!(daemon.call("plugins/install", needy)["state"], "failed");
    assert_eq!(daemon.call_with_plugin_id("grants/allow", "p")["state"], "running");
}

#[test]
fn another_source_gets_the_data_only_by_adoption_and_never_the_grants() {
    let environment = TestEnvironment::new();
    let mut daemon = environment.start();
    install_with_data(&environment, &mut daemon);
    let mut other = write_release(&environment, "two", "1.0.0", NOTE_PLUGIN);
    assert_contains(&daemon.try_call("plugins/install", other.clone()).unwrap_err()["message"], "was installed from");

    other["adopt"] = true.into();
    daemon.call("plugins/install", other);
    daemon.kill();
    let mut daemon = environment.start();
    assert_eq!(daemon.run("p", "kept", json!(null)), json!(["n", "PermissionNotGranted", "t"]));

    daemon.call_with_plugin_id("plugins/uninstall", "p");
    daemon.call("plugins/install", write_release(&environment, "one", "1.0.0", NOTE_PLUGIN));
    daemon.call_with_plugin_id("grants/allow", "p");
    assert_eq!(daemon.run("p", "kept", json!(null)), json!([null, "NotFound", null]));
}

#[test]
fn uninstalling_drops_the_grants_and_keeps_the_data_unless_asked() {
    let environment = TestEnvironment::new();
    let mut daemon = environment.start();
    install_with_data(&environment, &mut daemon);
    for (purge, kept) in [(false, json!(["n", "n", "t"])), (true, json!([null, "NotFound", null]))] {
        let pid = daemon.get_plugin_status("p")["pid"].as_i64().unwrap();
        daemon.call("plugins/uninstall", json!({"plugin": "p", "purge": purge}));
        assert!(!crate::harness::is_alive(pid) && count_code_directories(&environment) == 0);
        let data = std::fs::read_dir(environment.path("data/plugin-data")).unwrap().flatten();
        assert_eq!(data.filter(|it| it.path().join("note").exists()).count(), usize::from(!purge));

        daemon.call("plugins/install", write_release(&environment, "one", "1.0.0", NOTE_PLUGIN));
        assert_eq!(list_granted_permissions(&mut daemon), [""; 0]);
        daemon.call_with_plugin_id("grants/allow", "p");
        assert_eq!(daemon.run("p", "kept", json!(null)), kept);
    }
}

#[test]
fn data_that_was_kept_can_be_purged_later() {
    let environment = TestEnvironment::new();
    let mut daemon = environment.start();
    install_with_data(&environment, &mut daemon);
    daemon.call_with_plugin_id("plugins/uninstall", "p");
    let purge = json!({"plugin": "p", "purge": true});
    daemon.call("plugins/uninstall", purge.clone());
    assert_contains(&daemon.try_call("plugins/uninstall", purge).unwrap_err()["message"], "there is no plugin");

    daemon.call("plugins/install", write_release(&environment, "one", "1.0.0", NOTE_PLUGIN));
    daemon.call_with_plugin_id("grants/allow", "p");
    assert_eq!(daemon.run("p", "kept", json!(null)), json!([null, "NotFound", null]));
}

#[test]
fn what_cannot_be_installed_is_refused_by_name_and_leaves_nothing() {
    let environment = TestEnvironment::new();
    environment.write_plugin("in-place", json!({}), NOTE_PLUGIN);
    let mut daemon = environment.start();
    let binaries = json!({"x": {"linux-x64": {"path": "main.ts", "sha256": "0".repeat(64)}}});
    for (manifest, reason) in [
        (json!({"main": ["program"]}), "native plugins are not supported; use api.process.spawn"),
        (json!({"main": "absent.ts"}), "absent.ts is needed"),
        (json!({"binaries": binaries}), "the SHA-256 checksum of main.ts is"),
        (json!({"id": "codex"}), "the id codex belongs to an official plugin"),
        (json!({"id": "in-place"}), "loaded in place"),
    ] {
        let error = daemon.try_call(
            "plugins/install",
            json!({"path": write_plugin_source(&environment, "one", manifest, NOTE_PLUGIN)}),
        );
        assert_contains(&error.unwrap_err()["message"], reason);
        assert_eq!(count_code_directories(&environment), 0);
    }
    daemon.try_call("plugins/uninstall", json!({"plugin": "in-place"})).unwrap_err();
}
