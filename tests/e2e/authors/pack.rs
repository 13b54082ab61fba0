//! What `plugd pack` includes and rejects, and plugins in npm and pnpm workspaces.

use std::fs;

use serde_json::json;

use super::{assert_text_contains, run_expecting_failure, run_expecting_success, write_plugin_source};
use crate::harness::TestEnvironment;

const WORKSPACE_PLUGIN: &str = r#"import { greet } from "@demo/shared";
import version from "versioned";
export function activate(api) {
  api.command("greet", () => `${greet()} ${version}`);
  api.command("import", (specifier) => import(specifier).then(() => "imported", () => "refused"));
}"#;
const WORKSPACE_TEST: &str = r#"import { assert, test } from "@plugd/sdk/test";
import expected from "test-only";
import * as plugin from "./main.ts";
test("greets", async (t) => (await t.activate(plugin), assert.equal(await t.command("greet"), expected)));"#;

/// Writes a workspace whose plugin is `project/packages/p`, laid out as the package manager installs it. The plugin
/// depends on version 2 of `versioned`, and its sibling on version 1.
pub fn write_workspace(environment: &TestEnvironment, is_pnpm: bool) {
    let write = |path: &str, contents: &str| environment.write(&format!("project/{path}"), contents);
    let write_package = |directory: &str, source: &str| {
        write(&format!("{directory}/package.json"), r#"{"type": "module", "main": "index.js"}"#);
        write(&format!("{directory}/index.js"), source);
    };
    let link = |path: &str, target: &str| {
        let path = environment.path(&format!("project/{path}"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(environment.path(&format!("project/{target}")), path).unwrap();
    };
    write_plugin_source(environment, "project/packages/p", json!({}), WORKSPACE_PLUGIN);
    write("packages/p/main.test.ts", WORKSPACE_TEST);
    let dependencies =
        json!({"dependencies": {"@demo/shared": "*", "versioned": "2"}, "devDependencies": {"test-only": "1"}});
    write("packages/p/package.json", &dependencies.to_string());
    write(
        "packages/shared/package.json",
        r#"{"exports": {".": "./dist/index.ts", "./*": "./*"}, "dependencies": {"versioned": "1"}}"#,
    );
    write(
        "packages/shared/dist/index.ts",
        "import v from 'versioned'; export const greet = (): string => `hello ${v}`;",
    );
    write("packages/shared/.secret.js", "");
    write("packages/shared/credentials.json", "{}");
    write("secret.js", "");
    write(".gitignore", "node_modules\ndist\ncredentials.json\n");
    write_package("node_modules/undeclared", "");
    let packages = [
        ("shared", "versioned", "export default 1;"),
        ("p", "versioned", "export default 2;"),
        ("p", "test-only", "export default 'hello 1 2';"),
    ];
    for (index, (dependent, name, source)) in packages.into_iter().enumerate() {
        let nested_path = format!("packages/{dependent}/node_modules/{name}");
        if is_pnpm {
            let store_path = format!("node_modules/.pnpm/{name}@{index}/node_modules/{name}");
            write_package(&store_path, source);
            link(&nested_path, &store_path);
        } else {
            write_package(&if index == 1 { nested_path } else { format!("node_modules/{name}") }, source);
        }
    }
    if is_pnpm {
        write("pnpm-workspace.yaml", "packages:\n  - packages/*\n");
        link("packages/p/node_modules/@demo/shared", "packages/shared");
    } else {
        write("package.json", "\u{feff}{\"workspaces\": [\"packages/*\"]}");
        link("node_modules/@demo/shared", "packages/shared");
    }
}

#[test]
fn workspace_packages_read_their_own_files_and_inherit_the_tsconfig() {
    let environment = TestEnvironment::new();
    write_workspace(&environment, false);
    let write = |path: &str, contents: &str| environment.write(&format!("project/{path}"), contents);
    let main = r#"import { read, view } from "@demo/shared/view.tsx"; import { h } from "@app/h";
        export const activate = (api) => api.command("go", () => [<own />, view, read("é.txt"), read(".secret.js")]);"#;
    write_plugin_source(&environment, "project/packages/p", json!({"runtime": "node", "main": "main.tsx"}), "");
    write("packages/p/main.tsx", main);
    write("packages/p/lib/h.ts", "export const h = (tag: string) => `h ${tag}`;");
    write("packages/p/tsconfig.json", r#"{"extends": "../../tsconfig.base"}"#);
    let view = r#"import { existsSync, openSync, readFileSync } from "node:fs"; import { create } from "~/create";
        const locate = (name: string) => new URL(name, import.meta.url);
        export const read = (name: string) => existsSync(locate(name)) && readFileSync(openSync(locate(name), "r"), "utf8");
        export const view = <shared />;"#;
    write("packages/shared/view.tsx", view);
    write("packages/shared/lib/create.ts", "export const create = (tag: string) => `create ${tag}`;");
    write("packages/shared/é.txt", "data");
    let options = json!({"jsxFactory": "create", "baseUrl": "lib", "paths": {"~/*": ["./*"]}});
    write("packages/shared/tsconfig.json", &json!({"extends": ["config"], "compilerOptions": options}).to_string());
    write("node_modules/config/tsconfig.json", "\u{feff}{\r\n// JSX\r\n\"compilerOptions\": {\"jsx\": \"react\",},}");
    let options = json!({"jsxFactory": "h", "paths": {"@app/*": ["./elsewhere/*", "./packages/p/lib/*"]}});
    write("tsconfig.base.json", &json!({"extends": "config/tsconfig.json", "compilerOptions": options}).to_string());

    let run = |args: &[&str]| run_expecting_success(&mut environment.plugd(args));
    let call = |args: &[&str]| serde_json::from_str::<serde_json::Value>(&run(args)).unwrap();
    let expected = json!(["h own", "create shared", "data", false]);
    assert_eq!(call(&["exec", "packages/p", "go"]), expected);
    run(&["pack", "packages/p", "-o", "../p.tgz"]);
    run(&["install", "../p.tgz"]);
    assert_eq!(call(&["call", "p", "go"]), expected);
}

#[test]
fn a_plugin_in_a_workspace_runs_tests_and_packs_with_its_declared_dependencies() {
    for is_pnpm in [false, true] {
        let environment = TestEnvironment::new();
        write_workspace(&environment, is_pnpm);
        let run = |args: &[&str]| run_expecting_success(&mut environment.plugd(args));
        assert_eq!(run(&["exec", "packages/p", "greet"]), "\"hello 1 2\"\n");
        for specifier in ["undeclared", "../../secret.js", "../shared/dist/index.ts", "@demo/shared/.secret.js"] {
            assert_eq!(
                run(&["exec", "packages/p", "import", &json!(specifier).to_string()]),
                "\"refused\"\n",
                "{specifier}"
            );
        }
        assert_text_contains(&run(&["test", "packages/p"]), &["1 passed, 0 failed"]);

        run(&["pack", "packages/p", "-o", "../p.tgz"]);
        let listing = run_expecting_success(environment.command("tar").args(["-tzf", "../p.tgz"]));
        assert!(
            ["secret", "credentials", "test-only", "undeclared"].iter().all(|name| !listing.contains(name)),
            "{listing}"
        );
        for directory in ["project/node_modules", "project/packages"] {
            fs::remove_dir_all(environment.path(directory)).unwrap();
        }
        run(&["install", "../p.tgz"]);
        assert_eq!(run(&["call", "p", "greet"]), "\"hello 1 2\"\n");
    }
}

#[test]
fn pack_lists_the_files_and_omits_what_git_ignores() {
    let environment = TestEnvironment::new();
    write_plugin_source(&environment, "project", json!({}), "export function activate() {}");
    environment.write("project/.gitignore", "credentials.json\r\n");
    environment.write("project/credentials.json", "{}");
    let output = run_expecting_success(&mut environment.plugd(&["pack"]));
    assert_text_contains(&output, &["29 B  main.ts\n", "plugd.json\n", ".plugdignore: 1\n"]);
    let listing = run_expecting_success(environment.command("tar").args(["-tzf", "p-1.0.0.tgz"]));
    assert_eq!(listing, "main.ts\nplugd.json\n");
}

#[test]
fn pack_writes_no_package_that_cannot_be_loaded() {
    let environment = TestEnvironment::new();
    environment.write("project/broken.js", "export const a = (;");
    environment.write("project/ignored.js", "");
    environment.write("project/.gitignore", "ignored.js");
    let manifest = json!({"permissions": {"net": ["example.invalid"]}});
    for (source, message) in [
        ("export function activate() {\n  let = = 1;\n}", "main.ts:2:"),
        ("import './broken.js'; export function activate() {}", "broken.js"),
        ("import 'absent'; export function activate() {}", "\"absent\""),
        ("import './ignored.js'; export function activate() {}", "ignored.js"),
        ("export function activat() {}", "does not export a function named activate"),
    ] {
        write_plugin_source(&environment, "project", manifest.clone(), source);
        assert_text_contains(&run_expecting_failure(&mut environment.plugd(&["pack"])), &["cannot be loaded", message]);
        assert!(!environment.path("project/p-1.0.0.tgz").exists());
    }
    write_plugin_source(
        &environment,
        "project",
        manifest,
        "export function activate() { throw new Error('no token'); }",
    );
    run_expecting_success(&mut environment.plugd(&["pack"]));
}
