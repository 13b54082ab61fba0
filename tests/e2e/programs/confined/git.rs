//! git in each kind of checkout.

use serde_json::json;

use super::{assert_denied, list_denials, run_unconfined};
use crate::harness::spawn_plugin::{self, run, run_for_stdout};
use crate::harness::{Daemon, TestEnvironment};

/// Saved with a byte-order mark and CRLF.
const GIT_CONFIG: &str = "\u{feff}[user]\r\n\tname = Zoë Test\r\n\temail = home@example.com\r\n\
    [http]\r\n\textraHeader = Authorization: SECRET\r\n\
    [includeIf \"gitdir:~/work/\"] path = .gitconfig-work\r\n";

/// Creates `~/work/clone` with a subdirectory and a submodule, and its linked worktree `~/work/worktree`.
fn create_repositories() -> TestEnvironment {
    let environment = TestEnvironment::new();
    environment.write("home/.gitconfig", GIT_CONFIG);
    environment.write("home/.gitconfig-work", "[user]\nemail = work@example.com\n[github]\ntoken = SECRET\n");
    environment.write("home/.config/git/ignore", "*.swp\n.env\n");
    environment.write("home/.git-credentials", "SECRET");
    for file in ["clone/top.txt", "clone/subdirectory/file.txt", "library/file.txt"] {
        environment.write(&format!("home/work/{file}"), "text");
    }
    let script = "cd ~/work; for name in library clone; do git -C $name init -q; git -C $name add .; git -C $name commit -qm First; done
        cd clone; git -c protocol.file.allow=always submodule -q add ../library submodule; git commit -qm Second
        git worktree add -q ../worktree; mkdir other; echo SECRET | tee .env > other/.env";
    run_unconfined(&environment, script);
    environment
}

fn start(environment: &TestEnvironment, workspace: &str, write_scopes: &[&str]) -> Daemon {
    let process = json!({"programs": ["git"], "confined": true});
    let permissions =
        json!({"process": process, "process.any": true, "fs.read": ["workspace"], "fs.write": write_scopes});
    let mut daemon = spawn_plugin::start(environment, permissions, &mut environment.serve());
    daemon.call("workspace/open", json!({"path": environment.path("home/work").join(workspace)}));
    daemon
}

#[test]
fn status_and_commit_work_in_a_clone_a_worktree_a_submodule_and_a_subdirectory() {
    let environment = create_repositories();
    for workspace in ["clone", "worktree", "clone/subdirectory", "clone/submodule"] {
        for file in ["new.txt", "ignored.swp"] {
            environment.write(&format!("home/work/{workspace}/{file}"), workspace);
        }
        // git must then read the file to see that it is unchanged.
        run_unconfined(&environment, "touch ~/work/clone/top.txt");
        let mut daemon = start(&environment, workspace, &["git"]);
        let status = run(&mut daemon, json!(["git", ["status", "--short"]])).unwrap();
        assert_eq!([&status["stdout"], &status["stderr"]], ["?? new.txt\n", ""], "{workspace}");
        run_for_stdout(&mut daemon, json!(["git", ["add", "."]]));
        run_for_stdout(&mut daemon, json!(["git", ["commit", "--message", workspace]]));
        let log = run_unconfined(
            &environment,
            &format!("cd ~/work/{workspace}; git fsck >&2; git log -1 --format='%an %ae %s'"),
        );
        assert_eq!(log, format!("Zoë Test work@example.com {workspace}\n"));
    }
}

#[test]
fn the_git_scope_writes_no_configuration_or_hook_and_no_credential_is_readable() {
    let environment = create_repositories();
    let mut daemon = start(&environment, "clone/subdirectory", &["git", "workspace"]);
    let writes = ["config", "hooks/pre-commit", "objects/info/alternates", "commondir", "modules/submodule/config"];
    let writes = writes.map(|name| format!("echo >> ../.git/{name}"));
    let others = ["echo > ../top.txt", "ln -s ../hooks ../.git/refs/a", "mv ../.git/index ../.git/config"];
    let reads = ["../.env", "../other/.env", "../../../.git-credentials", "../../worktree/top.txt"]
        .map(|path| format!("cat {path}"));
    for command in writes.iter().chain(&reads).map(String::as_str).chain(others) {
        assert_denied(&mut daemon, command, "Permission denied");
    }
    let output =
        run(&mut daemon, json!(["sh", ["-c", "git config --list; cat ../../../.gitconfig* \"$GIT_CONFIG_GLOBAL\""]]))
            .unwrap();
    let text = output["stdout"].as_str().unwrap();
    assert!(text.contains("user.name=Zoë Test") && !text.contains("SECRET"), "{text}");
    assert!(run_for_stdout(&mut daemon, json!(["sh", ["-c", "cat ~/.gitconfig"]])).contains("Zoë Test"));
}

#[test]
fn a_working_tree_cannot_be_turned_into_a_bare_repository() {
    let environment = create_repositories();
    let mut daemon = start(&environment, "clone", &["git", "workspace"]);
    for command in ["cp .git/HEAD HEAD", "mv .git/HEAD HEAD", "ln -s refs/heads/main HEAD"] {
        assert_denied(&mut daemon, command, "Permission denied");
    }
}

#[test]
fn without_the_git_scope_a_commit_is_denied_and_audited() {
    let environment = create_repositories();
    let mut daemon = start(&environment, "clone", &["workspace"]);
    assert_denied(&mut daemon, "git commit --allow-empty --message Third", "Permission denied");
    let expected = format!("fs.write {}", environment.path("home/work/clone/.git/index.lock").display());
    assert!(list_denials(&mut daemon).contains(&expected));
}

#[test]
fn a_forged_git_file_makes_no_other_directory_readable() {
    let environment = TestEnvironment::new();
    environment.write("home/.ssh/id_ed25519", "SECRET");
    environment.write("home/work/archive/.git", "gitdir: ../../.ssh\n");
    assert_denied(&mut start(&environment, "archive", &["git"]), "cat ../../.ssh/id_ed25519", "Permission denied");
}
