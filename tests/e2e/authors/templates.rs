//! `plugd new` and `plugd test`.

use serde_json::json;

use super::{
    assert_text_contains, create_node_command, run_expecting_failure, run_expecting_success, write_plugin_source,
};
use crate::harness::TestEnvironment;

const IMPORTS: &str = "import { assert, test } from '@plugd/sdk/test'; import * as plugin from './main.ts';\n";

#[test]
fn each_template_passes_its_tests_and_type_checks_with_nothing_installed() {
    let environment = TestEnvironment::new();
    for template in ["tool", "hook", "view", "provider"] {
        let name = format!("My {template}");
        assert_text_contains(
            &run_expecting_success(&mut environment.plugd(&["new", &name, "-t", template])),
            &[&format!("my-{template}")],
        );
        // As after a clone.
        std::fs::remove_dir_all(environment.path(&format!("project/{name}/.plugd-sdk"))).unwrap();
        assert_text_contains(&run_expecting_success(&mut environment.plugd(&["test", &name])), &["passed, 0 failed"]);
        run_expecting_success(
            create_node_command(&environment)
                .arg(TestEnvironment::get_source_path("node_modules/.bin/tsc"))
                .args(["--project", &name]),
        );
        assert!(environment.path(&format!("project/{name}/.plugd-sdk/plugd.schema.json")).is_file());
    }
}

#[test]
fn the_types_of_a_new_plugin_match_the_globals_of_its_runtime() {
    let environment = TestEnvironment::new();
    let check_types = |directory: &str| {
        let mut command = create_node_command(&environment);
        command.arg(TestEnvironment::get_source_path("node_modules/.bin/tsc"));
        command.args(["--project", directory, "--skipLibCheck", "false", "--noErrorTruncation"]);
        command
    };
    for runtime in ["web", "node"] {
        run_expecting_success(&mut environment.plugd(&["new", runtime, "--runtime", runtime]));
        let script = TestEnvironment::get_source_path("tests/e2e/authors/types.mjs");
        run_expecting_success(create_node_command(&environment).arg(script).arg(runtime));
        run_expecting_success(&mut check_types(runtime));
    }

    // The types follow the manifest.
    environment.write("project/web/uses-node.ts", "import { hash } from 'node:crypto'; hash('sha1', Buffer.from(''));");
    assert_text_contains(&run_expecting_failure(&mut check_types("web")), &["'node:crypto'", "'Buffer'"]);
    std::fs::copy(environment.path("project/node/plugd.json"), environment.path("project/web/plugd.json")).unwrap();
    std::fs::remove_file(environment.path("project/web/comparison.ts")).unwrap();
    run_expecting_success(&mut environment.plugd(&["test", "web"]));
    run_expecting_success(&mut check_types("web"));
}

#[test]
fn new_overwrites_nothing() {
    let environment = TestEnvironment::new();
    let mine = environment.write("project/taken/main.ts", "mine");
    assert_text_contains(&run_expecting_failure(&mut environment.plugd(&["new", "taken"])), &["taken is not empty"]);
    assert_eq!(std::fs::read_to_string(mine).unwrap(), "mine");
    assert_text_contains(&run_expecting_failure(&mut environment.plugd(&["new", "né!"])), &["cannot be a plugin's id"]);
    assert_text_contains(
        &run_expecting_failure(&mut environment.plugd(&["new", "codex"])),
        &["belongs to an official plugin"],
    );
}

#[test]
fn a_failure_shows_its_line_and_logs_and_the_other_tests_still_run() {
    let environment = TestEnvironment::new();
    write_plugin_source(
        &environment,
        "project",
        json!({"permissions": {"process": {"programs": ["x"]}}}),
        "export function activate() {}",
    );
    let tests = r#"test("wrong", () => {
        console.log("a clue");
        assert.equal({ list: [1, 2] } as object, { list: [1, 3] });
    });
    test("endless", () => { for (;;); });
    test("fake throws", async (t) => {
        t.program("x", () => assert.ok(false, "from the fake"));
        await (await t.api.process.spawn("x")).status;
    });
    test("right", () => assert.equal(new Map([[1, 2]]), new Map([[1, 2]])));"#;
    environment.write("project/a.test.ts", format!("{IMPORTS}{tests}"));
    environment.write("project/more/b.test.js", "let let;");
    let printed = run_expecting_failure(&mut environment.plugd(&["test", "--limit", "unyieldingMs=3000"]));
    assert_text_contains(
        &printed,
        &["expected 3, but got 2 at .list[1]", "--> a.test.ts:4:", "log: a clue", "unyieldingMs"],
    );
    assert_text_contains(
        &printed,
        &["from the fake", "ok    a.test.ts: right", "FAIL  more/b.test.js", "1 passed, 4 failed"],
    );

    std::fs::remove_dir_all(environment.path("project/more")).unwrap();
    assert_text_contains(
        &run_expecting_success(&mut environment.plugd(&["test", "--filter", "right"])),
        &["1 passed, 0 failed"],
    );
    assert_text_contains(
        &run_expecting_failure(&mut environment.plugd(&["test", "--filter", "nothing"])),
        &["no test ran"],
    );
}

#[test]
fn the_kit_fakes_programs_and_the_network_under_the_real_grants() {
    let environment = TestEnvironment::new();
    let permissions = json!({
        "process": {"programs": ["server"], "env": ["TOKEN"]}, "net": ["api.example.com"],
        "fs.read": ["data", "workspace"], "fs.write": ["workspace"],
    });
    let settings = json!({"name": {"type": "string", "default": "nobody"}});
    write_plugin_source(
        &environment,
        "project/p",
        json!({"permissions": permissions, "settings": settings}),
        "export function activate() {}",
    );
    environment.write("project/shared/word.ts", "export const word: string = 'shared';");
    let tests = std::fs::read_to_string(TestEnvironment::get_source_path("tests/e2e/authors/kit.test.ts")).unwrap();
    environment.write("project/p/kit.test.ts", tests);
    assert_text_contains(
        &run_expecting_success(&mut environment.plugd(&["test", "p", "--root", "."])),
        &["8 passed, 0 failed"],
    );
}

#[test]
fn a_test_has_real_effects_only_with_allow() {
    let environment = TestEnvironment::new();
    let (outside, marker) = (environment.write("outside/file", "real"), environment.path("outside/marker"));
    let permissions = json!({"process": {"programs": ["touch"]}, "fs.read": [environment.path("outside")]});
    write_plugin_source(&environment, "project", json!({"permissions": permissions}), "export function activate() {}");
    let (outside, touch) = (json!(outside), json!({"program": "touch", "args": [marker]}));
    let tests = format!(
        "test('reads', async (t) => assert.equal(await t.api.fs.readText({outside}), 'real'));
        test('spawns', async (t) => {{ const {{ program, args }} = {touch}; await (await t.api.process.spawn(program, args)).status; }});
        test('asks the host itself', (t) => t.api.host.call('process/which', {touch}));"
    );
    environment.write("project/a.test.ts", format!("{IMPORTS}{tests}"));
    assert_text_contains(&run_expecting_failure(&mut environment.plugd(&["test"])), &["0 passed, 3 failed"]);
    assert!(!marker.exists());
    assert_text_contains(&run_expecting_success(&mut environment.plugd(&["test", "--allow"])), &["3 passed, 0 failed"]);
    assert!(marker.exists());
}
