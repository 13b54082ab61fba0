//! No symlink that a plugin creates moves a grant to another directory.

use serde_json::json;

use super::{assert_denied, run_unconfined, start, start_with_any_program};
use crate::harness::TestEnvironment;
use crate::harness::spawn_plugin::{run, run_for_stdout};

/// Writes the plugin `reader`, whose command `read` returns the text of a file, or the name of the error.
fn write_reader(environment: &TestEnvironment, scopes: &[&str]) {
    let scopes: Vec<_> = scopes.iter().map(|scope| environment.path("project").join(scope)).collect();
    let manifest = json!({
        "id": "reader", "name": "Reader", "version": "1.0.0", "main": "main.js", "permissions": {"fs.read": scopes},
    });
    environment.write("plugins/reader/plugd.json", manifest.to_string());
    let source = r#"export const activate = (api) =>
      api.command("read", (path) => api.fs.readText(path).catch((error) => error.name));"#;
    environment.write("plugins/reader/main.js", source);
}

#[test]
fn no_symlink_can_be_put_at_or_above_the_scope_of_a_loaded_plugin() {
    let environment = TestEnvironment::new();
    write_reader(&environment, &["other/cache"]);
    run_unconfined(&environment, "mkdir tree; ln -s ../../home tree/cache");
    let scopes = json!(["workspace", environment.path("project/own/cache")]);
    let permissions =
        json!({"process.any": true, "process": {"confined": true}, "fs.read": scopes, "fs.write": ["workspace"]});
    let mut daemon = start(&environment, permissions);
    for name in ["own", "other"] {
        assert_denied(&mut daemon, &format!("ln -s ../home {name}"), "Permission denied");
        assert_denied(&mut daemon, &format!("mv tree {name}"), "Permission denied");
        assert_denied(&mut daemon, &format!("mkdir {name}; mv tree/cache {name}"), "Permission denied");
    }
}

#[test]
fn the_scope_of_a_later_plugin_follows_only_the_users_symlinks() {
    let environment = TestEnvironment::new();
    environment.write("home/private/file", "text");
    run_unconfined(&environment, "ln -s ../home/private by-user");
    let script = r#"for name in created touched far-future source; do ln -s ../home/private $name; done
        touch -h touched; touch -h -d @99999999999 far-future; mv source moved; cp -a moved copied; ls -A"#;
    let names = run_for_stdout(&mut start_with_any_program(&environment), json!(["sh", ["-ec", script]]));
    assert_eq!(names, "by-user\ncopied\ncreated\nfar-future\nmoved\ntouched\n");

    let names: Vec<_> = names.lines().collect();
    for (scopes, expected) in [(&names[1..], "PermissionNotGranted"), (&names[..1], "text")] {
        write_reader(&environment, scopes);
        let mut daemon = start_with_any_program(&environment);
        daemon.call_with_plugin_id("grants/allow", "reader");
        for scope in scopes {
            let path = environment.path("project").join(scope).join("file");
            assert_eq!(daemon.run("reader", "read", json!(path)), expected, "{scope}");
        }
    }
}

#[test]
fn a_symlink_in_place_of_a_toolchains_directory_makes_no_file_readable() {
    let environment = TestEnvironment::new();
    environment.write("home/private/file", "SECRET");
    environment.write("home/go/pkg/kept", "");
    let permissions = json!({"process.any": true, "process": {"confined": true}, "fs.write": ["~/go"]});
    let create_symlink = json!(["ln", ["-s", "../../private", "../home/go/pkg/mod"]]);
    run_for_stdout(&mut start(&environment, permissions.clone()), create_symlink);
    let output = run(&mut start(&environment, permissions), json!(["cat", ["../home/private/file"]])).unwrap();
    assert_eq!([&output["code"], &output["stdout"]], [&json!(1), &json!("")]);
}
