//! `api.fs` and `api.workspace`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::api_proxy_plugin::{self, assert_denied, assert_fails, call};
use crate::harness::{Client, Daemon, TestEnvironment};

const READS: [&str; 3] = ["readText", "stat", "list"];
const WRITES: [&str; 3] = ["writeText", "mkdir", "remove"];

fn start(environment: &TestEnvironment, scopes: Value) -> Daemon {
    let mut daemon = api_proxy_plugin::start(environment, json!({"fs.read": scopes, "fs.write": scopes}), "", &[]);
    daemon.call("workspace/open", json!({"path": environment.path("project")}));
    daemon
}

fn get_data_directory(client: &mut Client, plugin: &str) -> PathBuf {
    client.run(plugin, "data", json!(null)).as_str().unwrap().into()
}

#[track_caller]
fn call_fs(client: &mut Client, method: &str, path: impl AsRef<Path>) -> Result<Value, Value> {
    let last = if method == "remove" { json!({"recursive": true}) } else { json!("new") };
    call(client, json!(["fs", method, path.as_ref(), last]))
}

#[track_caller]
fn assert_all_denied(client: &mut Client, methods: &[&str], path: impl AsRef<Path>) {
    for method in methods {
        let permission = if READS.contains(method) { "fs.read" } else { "fs.write" };
        assert_denied(call_fs(client, method, &path), permission, path.as_ref().to_str().unwrap());
    }
}

#[track_caller]
fn assert_all_protected(client: &mut Client, methods: &[&str], path: impl AsRef<Path>) {
    for method in methods {
        let error = call_fs(client, method, &path).unwrap_err();
        assert_eq!(error["data"]["code"], "PermissionNotGranted");
        assert_fails(Err(error), &format!("{}: the path is protected", path.as_ref().display()));
    }
}

fn create_symlink(environment: &TestEnvironment, at: &str, to: &str) {
    fs::create_dir_all(environment.path(at).parent().unwrap()).unwrap();
    symlink(environment.path(to), environment.path(at)).unwrap();
}

#[test]
fn files_are_written_read_listed_and_removed() {
    let environment = TestEnvironment::new();
    let bytes = "api.command('bytes', async () => {
        await api.fs.writeBytes('b.bin', new Uint8Array([9, 0, 255, 10, 9]).subarray(1, 4));
        return [...(await api.fs.readBytes('b.bin'))];
    });";
    let mut daemon =
        api_proxy_plugin::start(&environment, json!({"fs.read": ["data"], "fs.write": ["data"]}), bytes, &[]);
    call_fs(&mut daemon, "mkdir", "my notes/été").unwrap();
    call(&mut daemon, json!(["fs", "writeText", "my notes/a.txt", "é\r\n"])).unwrap();
    let absolute = get_data_directory(&mut daemon, "p").join("my notes/./été/../a.txt");
    assert_eq!(call_fs(&mut daemon, "readText", absolute).unwrap(), "é\r\n");
    assert_eq!(daemon.run("p", "bytes", json!(null)), json!([0, 255, 10]));

    let entries = json!([{"name": "a.txt", "kind": "file"}, {"name": "été", "kind": "directory"}]);
    assert_eq!(call_fs(&mut daemon, "list", "my notes").unwrap(), entries);
    let stats = call_fs(&mut daemon, "stat", "my notes/a.txt").unwrap();
    assert!(stats["size"] == 4 && stats["modified"].as_u64().unwrap() > 1_600_000_000_000, "{stats}");
    assert_eq!(call_fs(&mut daemon, "stat", ".").unwrap()["kind"], "directory");

    assert_fails(call(&mut daemon, json!(["fs", "remove", "my notes"])), "not empty");
    assert_fails(call_fs(&mut daemon, "writeText", "my notes"), "my notes: it is a directory");
    call_fs(&mut daemon, "remove", "my notes").unwrap();
    assert_eq!(call_fs(&mut daemon, "stat", "my notes/a.txt").unwrap(), json!(null));
    assert_eq!(call_fs(&mut daemon, "readText", "my notes/a.txt").unwrap_err()["data"]["code"], "NotFound");
}

#[test]
fn without_its_grant_no_call_does_anything() {
    let environment = TestEnvironment::new();
    let file = environment.write("project/a.txt", "old");
    let mut daemon = start(&environment, json!(["data", "workspace"]));
    assert_eq!(call(&mut daemon, json!(["workspace", "folders"])).unwrap(), json!([environment.path("project")]));

    daemon.call("grants/revoke", json!({"plugin": "p", "permission": "fs.write"}));
    assert_all_denied(&mut daemon, &WRITES, &file);
    assert_all_denied(&mut daemon, &WRITES, "own.txt");
    assert_eq!(call_fs(&mut daemon, "readText", &file).unwrap(), "old");
    assert_eq!(call_fs(&mut daemon, "list", ".").unwrap(), json!([]));

    daemon.call_with_plugin_id("grants/revoke", "p");
    assert_all_denied(&mut daemon, &READS, &file);
    assert_denied(call(&mut daemon, json!(["workspace", "folders"])), "fs.read", "workspace");

    daemon.call_with_plugin_id("grants/allow", "p");
    daemon.call("workspace/close", json!({"path": environment.path("project")}));
    assert_all_denied(&mut daemon, &[READS, WRITES].concat(), &file);
}

#[test]
fn a_path_outside_the_grants_is_denied_alike_whether_or_not_it_exists() {
    let environment = TestEnvironment::new();
    let outside = [environment.write("project-2/x", "kept"), environment.write("x", "kept")];
    create_symlink(&environment, "project/directory-link", "project-2");
    create_symlink(&environment, "project/file-link", "x");
    create_symlink(&environment, "project/dangling", "project-2/none");
    create_symlink(&environment, "project/loop", "project/loop");
    let mut daemon = start(&environment, json!(["data", "workspace"]));
    let everything = [READS, WRITES].concat();
    for directory in ["project-2", "project/..", "project/directory-link"] {
        for name in ["x", "none", "x/none"] {
            assert_all_denied(&mut daemon, &everything, environment.path(directory).join(name));
        }
    }
    for name in ["file-link", "dangling", "loop", "directory-link"] {
        assert_all_denied(&mut daemon, &everything[..5], environment.path("project").join(name));
        call_fs(&mut daemon, "remove", environment.path("project").join(name)).unwrap();
    }
    assert_all_denied(&mut daemon, &everything, "../x");
    assert_all_protected(&mut daemon, &["remove"], environment.path("project"));
    outside.iter().for_each(|file| assert_eq!(fs::read_to_string(file).unwrap(), "kept"));
    assert_eq!(fs::read_dir(environment.path("project-2")).unwrap().count(), 1);
}

#[test]
fn a_grant_around_the_daemons_files_does_not_reach_them() {
    let environment = TestEnvironment::new();
    api_proxy_plugin::write_plugin(&environment, "other", json!({}), "");
    create_symlink(&environment, "project/link", "data");
    let mut daemon = start(&environment, json!([environment.path("")]));
    let (own, others) = (get_data_directory(&mut daemon, "p"), get_data_directory(&mut daemon, "other"));
    let usual = environment.path("home/.local/share/plugd/plugd.db");
    for path in
        [environment.path("data"), environment.path("project/link/plugd.db"), usual, own.join("a"), others.join("a")]
    {
        assert_all_denied(&mut daemon, &[READS, WRITES].concat(), path);
    }
    call_fs(&mut daemon, "writeText", environment.path("project/a")).unwrap();
}

#[test]
fn no_executed_file_can_be_written_even_through_a_symlink_or_a_parent() {
    let environment = TestEnvironment::new();
    environment.write("home/.profile", "PATH=\"$HOME/tools/bin:$HOME/later/bin:$PATH\"; export CODEX_HOME=$HOME/agent");
    let existing = [
        "home/tools/bin/tool",
        "home/dotfiles/zshrc",
        "home/.config/fish/config.fish",
        "home/agent/config.toml",
        "project/cli/linked-on-path.js",
        "project/scripts/linked-hook",
        "project/.git/config",
        "project/deep/app/.claude/settings.json",
        "project/unloaded/main.js",
    ];
    existing.iter().for_each(|path| drop(environment.write(path, "kept")));
    environment.write("project/unloaded/plugd.json", "{}");
    create_symlink(&environment, "home/.zshrc", "home/dotfiles/zshrc");
    create_symlink(&environment, "home/tools/bin/cli", "project/cli/linked-on-path.js");
    create_symlink(&environment, "project/.git/hooks/pre-commit", "project/scripts/linked-hook");
    create_symlink(&environment, "project/innocent", "project/.git");
    let mut daemon = start(&environment, json!([environment.path(""), "data"]));

    let missing = ["home/later/bin/git", "home/.bashrc", "project/.mcp.json", "project/new/.git", "project/plugd.json"];
    for path in existing.iter().chain(&missing).chain(&["plugins/p/main.js", "project/innocent/config"]) {
        assert_all_protected(&mut daemon, &WRITES, environment.path(path));
    }
    for parent in ["home/tools", "home/dotfiles", "project/cli", "project/deep", "project/unloaded", "plugins"] {
        assert_all_protected(&mut daemon, &["remove"], environment.path(parent));
    }
    assert_all_protected(&mut daemon, &["mkdir"], "clone/.git");
    existing
        .iter()
        .for_each(|path| assert_eq!(call_fs(&mut daemon, "readText", environment.path(path)).unwrap(), "kept"));
    missing.iter().for_each(|path| assert!(!environment.path(path).exists(), "{path}"));
    for neighbour in ["home/tools/notes", "project/.gitignore", "project/scripts/other", "project/cli/other.js"] {
        call_fs(&mut daemon, "writeText", environment.path(neighbour)).unwrap();
    }
    environment.write("project/built/deep/a.js", "");
    for harmless in ["project/built", "project/innocent"] {
        call_fs(&mut daemon, "remove", environment.path(harmless)).unwrap();
    }
}

#[test]
fn a_directory_that_turns_into_a_link_during_a_call_leads_nowhere() {
    let environment = TestEnvironment::new();
    let config = environment.write("project/.git/config", "kept");
    let (directory, other) =
        (environment.write("project/directory/config", "").with_file_name(""), environment.path("project/other"));
    symlink(".git", &other).unwrap();
    let mut daemon = start(&environment, json!(["workspace"]));
    let (directory, aside) = (directory.canonicalize().unwrap(), environment.path("project/aside"));
    std::thread::scope(|scope| {
        let writer =
            scope.spawn(|| (0..200).for_each(|_| drop(call_fs(&mut daemon, "writeText", directory.join("config")))));
        while !writer.is_finished() {
            for (from, to) in [(&directory, &aside), (&other, &directory), (&aside, &other)] {
                fs::rename(from, to).unwrap();
            }
            std::thread::sleep(std::time::Duration::from_micros(200));
        }
    });
    assert_eq!(fs::read_to_string(config).unwrap(), "kept");
}

#[test]
fn a_named_directory_may_be_in_the_home_directory_behind_a_link_or_not_there_yet() {
    let environment = TestEnvironment::new();
    environment.write("disk/notes/a.txt", "linked");
    create_symlink(&environment, "home/notes", "disk/notes");
    let mut daemon = start(&environment, json!(["~/notes", "~/new/place/"]));
    for path in ["~/notes/a.txt".into(), environment.path("home/notes/a.txt"), environment.path("disk/notes/a.txt")] {
        assert_eq!(call_fs(&mut daemon, "readText", path).unwrap(), "linked");
    }
    assert_eq!(call_fs(&mut daemon, "stat", "~/new/place").unwrap(), json!(null));
    call_fs(&mut daemon, "mkdir", "~/new/place").unwrap();
    call_fs(&mut daemon, "writeText", "~/new/place/a.txt").unwrap();
    assert_all_denied(&mut daemon, &READS, "~/new");
}

#[test]
fn a_write_replaces_the_file_at_once_and_keeps_its_mode_and_its_link() {
    let environment = TestEnvironment::new();
    let (script, locked) = (environment.write("project/run.sh", "old"), environment.write("project/locked", "old"));
    fs::set_permissions(&script, fs::Permissions::from_mode(0o750)).unwrap();
    fs::set_permissions(&locked, fs::Permissions::from_mode(0o444)).unwrap();
    create_symlink(&environment, "project/link", "project/run.sh");
    let opened_before = fs::File::open(&script).unwrap();
    let mut daemon = start(&environment, json!(["workspace"]));
    assert_fails(call_fs(&mut daemon, "writeText", &locked), "read-only");
    call_fs(&mut daemon, "writeText", environment.path("project/link")).unwrap();
    daemon.kill();

    assert_eq!(std::io::read_to_string(opened_before).unwrap(), "old");
    assert_eq!(fs::read_to_string(&script).unwrap(), "new");
    assert_eq!(script.metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert!(environment.path("project/link").is_symlink());
    assert_eq!(fs::read_dir(environment.path("project")).unwrap().count(), 3, "nothing temporary is left");
}

#[test]
fn a_named_pipe_and_a_huge_file_are_refused_at_once() {
    let environment = TestEnvironment::new();
    nix::unistd::mkfifo(&environment.path("project/pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    fs::File::create(environment.path("project/huge")).unwrap().set_len(1 << 33).unwrap();
    let mut daemon = start(&environment, json!(["workspace"]));
    for method in ["readText", "writeText"] {
        assert_fails(call_fs(&mut daemon, method, environment.path("project/pipe")), "not a regular file");
    }
    assert_fails(call_fs(&mut daemon, "list", environment.path("project/pipe")), "Not a directory");
    assert_fails(call_fs(&mut daemon, "readText", environment.path("project/huge")), "limit messageMib = 64");
}

#[test]
fn a_directory_that_was_opened_through_a_link_is_reached_and_closed_by_that_path() {
    let environment = TestEnvironment::new();
    environment.write("disk/work/a.txt", "old");
    environment.write("disk/private.txt", "old");
    create_symlink(&environment, "shortcut", "disk/work");
    create_symlink(&environment, "disk/work/out", "disk/private.txt");
    let agent = "api.agents.register({ id: 'idle', name: 'Idle', prompt() {} });";
    let mut daemon =
        api_proxy_plugin::start(&environment, json!({"fs.read": ["workspace"], "fs.write": ["workspace"]}), agent, &[]);
    let (shortcut, file) = (environment.path("shortcut"), environment.path("shortcut/a.txt"));

    let session = daemon.call("session/new", json!({"agent": "idle", "cwd": shortcut}));
    assert_eq!(call_fs(&mut daemon, "readText", &file).unwrap(), "old");
    daemon.call("session/close", json!({"sessionId": session["sessionId"]}));
    assert_all_denied(&mut daemon, &READS, &file);

    daemon.call("workspace/open", json!({"path": shortcut}));
    call_fs(&mut daemon, "writeText", &file).unwrap();
    assert_eq!(fs::read_to_string(environment.path("disk/work/a.txt")).unwrap(), "new");
    assert_all_denied(&mut daemon, &READS, shortcut.join("out"));
    assert_all_protected(&mut daemon, &WRITES, shortcut.join(".git"));
    assert_all_denied(&mut daemon, &["remove"], &shortcut);

    fs::remove_file(&shortcut).unwrap();
    assert_eq!(daemon.call("workspace/close", json!({"path": shortcut}))["folders"], json!([]));
}

#[test]
fn a_path_is_protected_in_the_call_after_the_user_links_to_it() {
    let environment = TestEnvironment::new();
    let mut daemon = start(&environment, json!(["workspace"]));
    for name in [".bashrc", ".zshrc", ".profile"] {
        let target = format!("project/dotfiles{name}.txt");
        call_fs(&mut daemon, "writeText", environment.path(&target)).unwrap();
        create_symlink(&environment, &format!("home/{name}"), &target);
        assert_all_protected(&mut daemon, &["writeText"], environment.path(&target));
    }
}

#[test]
fn overlapping_reads_stay_in_order_with_writes() {
    let environment = TestEnvironment::new();
    // The files are too large to be read on the thread that carries calls.
    let command = "api.command('go', () => Promise.all([1, 2, 3, 4, 5].flatMap((n) => [
        api.fs.writeText('a', String(n).repeat(200_000)).then(() => 0),
        ...Array.from({ length: 6 }, () => api.fs.readText('a').then((text) => Number(text.at(-1)))),
    ])));";
    let mut daemon =
        api_proxy_plugin::start(&environment, json!({"fs.read": ["data"], "fs.write": ["data"]}), command, &[]);
    let expected: Vec<u32> = (1..=5).flat_map(|n| [0, n, n, n, n, n, n]).collect();
    assert_eq!(daemon.run("p", "go", json!(null)), json!(expected));
}
