//! Where the Node runtime differs from Node: grants, limits, and what cannot work.

use serde_json::{Value, json};

use crate::harness::{Daemon, TestEnvironment, assert_contains, eval_plugin};

/// `body` also sees `fs`, `cp`, and `describe(action)`, which returns the fields of the error that `action` throws.
fn start(environment: &TestEnvironment, permissions: Value, body: &str, options: &[&str]) -> Daemon {
    let body = format!(
        "const [fs, cp] = ['fs', 'child_process'].map(process.getBuiltinModule);
        const describe = async (action) => {{
            try {{ await action(); }} catch ({{ code, permission, scope }}) {{ return [code, permission, scope]; }}
        }};
        {body}"
    );
    let manifest = json!({"runtime": "node", "permissions": permissions});
    let mut daemon = eval_plugin::start(environment, manifest, &body, options);
    daemon.call("workspace/open", json!({"path": environment.path("project")}));
    daemon
}

#[test]
fn a_denial_is_eacces_with_its_permission_and_scope() {
    let environment = TestEnvironment::new();
    let path = environment.write("project/secret.cjs", "module.exports = 'secret';");
    let body = "if (args.escape) fs.readFileSync(args.path);
        return Promise.all([
            () => fs.readFileSync(args.path),
            () => fs.promises.writeFile(args.path, ''),
            () => cp.execFileSync('cat', [args.path]),
            () => import(args.path),
        ].map(describe));";
    let mut daemon = start(&environment, json!({}), body, &[]);
    let expected = json!([
        ["EACCES", "fs.read", path],
        ["EACCES", "fs.write", path],
        ["EACCES", "process", "cat"],
        ["ERR_MODULE_NOT_FOUND", null, null],
    ]);
    assert_eq!(daemon.run("p", "go", json!({"path": path})), expected);
    let error = daemon.try_run("p", "go", json!({"path": path, "escape": true})).unwrap_err();
    assert_eq!(
        (&error["data"]["code"], &error["data"]["permission"]),
        (&json!("PermissionNotGranted"), &json!("fs.read"))
    );
}

#[test]
fn a_resolver_that_searches_above_its_grant_finds_nothing() {
    let environment = TestEnvironment::new();
    let paths = ["package.json", "secret.txt", "other/package.json"].map(|name| environment.write(name, "{}"));
    let body = "return Promise.all([fs.promises.stat, fs.promises.readFile].map((operation) =>
        Promise.all(args.map((path) => describe(() => operation(path))))));";
    let mut daemon = start(&environment, json!({"fs.read": ["workspace"]}), body, &[]);
    let errors =
        json!([["ENOENT", "fs.read", paths[0]], ["EACCES", "fs.read", paths[1]], ["EACCES", "fs.read", paths[2]]]);
    assert_eq!(daemon.run("p", "go", json!(paths)), json!([errors, errors]));
}

#[test]
fn revoking_a_grant_applies_to_an_open_file() {
    let environment = TestEnvironment::new();
    let path = environment.write("project/log.txt", "");
    let body = "globalThis.fd ??= fs.openSync(args, 'a+');
        return Promise.all([() => fs.writeSync(fd, 'x'), () => fs.readFileSync(fd)].map(describe));";
    let mut daemon = start(&environment, json!({"fs.read": ["workspace"], "fs.write": ["workspace"]}), body, &[]);
    assert_eq!(daemon.run("p", "go", json!(path)), json!([null, null]));
    daemon.call_with_plugin_id("grants/revoke", "p");
    assert_eq!(daemon.run("p", "go", json!(path)), json!([["EACCES", "fs.write", path], ["EACCES", "fs.read", path]]));
    assert_eq!(std::fs::read_to_string(path).unwrap(), "x");
}

#[test]
fn process_shows_only_what_is_granted() {
    let environment = TestEnvironment::new();
    let body = "return [Object.keys(process.env), process.cwd() === api.paths.data, cp.execSync('echo a') + '',
        await describe(() => cp.execSync('echo a; echo b'))];";
    let permissions = json!({"process": {"programs": ["echo"], "env": ["HOME"]}});
    let expected = json!([["HOME"], true, "a\n", ["EACCES", "process.any", "/bin/sh"]]);
    assert_eq!(start(&environment, permissions, body, &[]).run("p", "go", json!(null)), expected);
}

#[test]
fn waiting_for_a_program_does_not_count_as_unyielding() {
    let environment = TestEnvironment::new();
    let (permissions, body) =
        (json!({"process": {"programs": ["sleep"]}}), "return cp.spawnSync('sleep', ['5']).status;");
    assert_eq!(
        start(&environment, permissions, body, &["--limit", "unyieldingMs=3000"]).run("p", "go", json!(null)),
        0
    );
}

#[test]
fn a_file_larger_than_a_message_is_read_and_written() {
    let environment = TestEnvironment::new();
    let body = "const content = Buffer.alloc(3 << 20, 'abc');
        fs.writeFileSync('large', content);
        return content.equals(await fs.promises.readFile('large'));";
    let permissions = json!({"fs.read": ["data"], "fs.write": ["data"]});
    assert_eq!(start(&environment, permissions, body, &["--limit", "messageMib=1"]).run("p", "go", json!(null)), true);
}

#[test]
fn threads_and_addons_throw_a_named_error_when_used() {
    let environment = TestEnvironment::new();
    environment.write("plugins/p/addon.node", "");
    let body = "const { Worker } = await import('node:worker_threads');
        return [await failure(() => new Worker('x')), await failure(() => import('./addon.node'))];";
    let errors = start(&environment, json!({}), body, &[]).run("p", "go", json!(null));
    assert_contains(&errors[0], "NotSupportedError: worker_threads.Worker");
    assert_contains(&errors[1], "NotSupportedError: the native addon addon.node");
}

#[test]
fn standard_output_goes_to_the_log_and_exit_ends_the_run() {
    let environment = TestEnvironment::new();
    let body = "process.stdout.write('first '); fs.writeSync(1, 'line\\n'); process.exit(3);";
    let mut daemon = start(&environment, json!({}), body, &[]);
    assert_contains(&daemon.try_run("p", "go", json!(null)).unwrap_err()["message"], "process.exit(3)");
    assert_contains(&daemon.call_with_plugin_id("plugins/logs", "p").to_string().into(), "first line");
}

#[test]
fn in_both_runtimes_a_plugin_reads_its_own_files_and_runs_its_own_script() {
    for runtime in ["web", "node"] {
        let environment = TestEnvironment::new();
        environment.write("plugins/p/a prompt.md", "Révise");
        environment.write("plugins/p/script.sh", "echo ran");
        environment.write("plugins/p-other/file", "");
        let body = "const child = await api.process.spawn('sh', [`${import.meta.dirname}/script.sh`]);
            return [await api.fs.readText(new URL('a prompt.md', import.meta.url)), (await child.output()).stdout,
                (await api.fs.readText(new URL('../p-other/file', import.meta.url)).catch((error) => error)).code,
                (await api.fs.writeText(new URL('new', import.meta.url), '').catch((error) => error)).code];";
        let manifest = json!({"runtime": runtime, "permissions": {"process.any": true}});
        let result = eval_plugin::start(&environment, manifest, body, &[]).run("p", "go", json!(null));
        assert_eq!(result, json!(["Révise", "ran\n", "PermissionNotGranted", "PermissionNotGranted"]), "{runtime}");
    }
}
