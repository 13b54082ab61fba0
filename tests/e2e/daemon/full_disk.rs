//! A full disk causes errors, loses nothing that was acknowledged, and prevents no revocation or deletion.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::harness::scripted_provider::{collect_agent_text, create_environment_with_provider, run_turn};
use crate::harness::{Daemon, TestEnvironment, assert_contains};

const WRITER: &str = "export function activate(api) {
    api.command('set', (key) => api.storage.set(key, 'x'.repeat(50_000)));
    api.command('keys', () => api.storage.keys());
}";

/// A file system of fixed size at the data directory, in a mount namespace that lasts until this is dropped.
struct SmallDisk<'a> {
    environment: &'a TestEnvironment,
    namespace_owner: Child,
}

impl<'a> SmallDisk<'a> {
    fn mount(environment: &'a TestEnvironment, size_mib: usize) -> Self {
        let script = format!(
            r#"mkdir "$PLUGD_DATA" && mount -t tmpfs -o size={size_mib}m,mode=700 tmpfs "$PLUGD_DATA" && echo && exec cat"#
        );
        let mut command = environment.command("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", &script]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut namespace_owner = command.spawn().unwrap();
        namespace_owner.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        Self { environment, namespace_owner }
    }

    fn start_daemon(&self) -> Daemon {
        let (serve, pid) = (self.environment.serve(), self.namespace_owner.id().to_string());
        let mut command = self.environment.command("nsenter");
        command.env("PLUGD_LOG", "off").args(["--target", &pid, "--user", "--mount", "--preserve-credentials"]);
        Daemon::start(command.arg(serve.get_program()).args(serve.get_args()))
    }

    fn get_path(&self, name: &str) -> String {
        format!("/proc/{}/root{}/{name}", self.namespace_owner.id(), self.environment.path("data").display())
    }

    fn get_free_bytes(&self) -> usize {
        let statistics = nix::sys::statvfs::statvfs(&*self.get_path("")).unwrap();
        (statistics.blocks_available() * statistics.fragment_size()) as usize
    }

    /// Grows the file `ballast` until only `free_bytes` are left.
    fn fill(&self, free_bytes: usize) {
        let mut file = File::options().create(true).append(true).open(self.get_path("ballast")).unwrap();
        let _ = file.write_all(&vec![1; self.get_free_bytes() - free_bytes]);
    }
}

impl Drop for SmallDisk<'_> {
    fn drop(&mut self) {
        // Waiting closes the input of `cat`.
        self.namespace_owner.wait().unwrap();
    }
}

fn create_session(daemon: &mut Daemon, environment: &TestEnvironment) -> Value {
    daemon.call_with_plugin_id("grants/allow", "fake");
    daemon.subscribe();
    daemon.call("session/new", json!({"agent": "fake", "cwd": environment.path("project")}))["sessionId"].take()
}

#[test]
fn writes_and_turns_fail_cleanly_and_work_again_once_there_is_space() {
    let environment = create_environment_with_provider();
    environment.write_plugin("writer", json!({}), WRITER);
    let disk = SmallDisk::mount(&environment, 8);
    let mut daemon = disk.start_daemon();
    let session = create_session(&mut daemon, &environment);
    let before = run_turn(&mut daemon, &session, "echo before");
    disk.fill(1 << 20);

    let mut acknowledged = 0;
    let error = loop {
        match daemon.try_run("writer", "set", json!(format!("key{acknowledged}"))) {
            Ok(_) => acknowledged += 1,
            Err(error) => break error,
        }
    };
    assert_contains(&error["message"], "disk is full");
    let prompt = json!([{"type": "text", "text": "echo ".repeat(100_000)}]);
    let refused = daemon.try_call("session/prompt", json!({"sessionId": session, "prompt": prompt}));
    assert_contains(&refused.unwrap_err()["message"], "disk is full");

    std::fs::remove_file(disk.get_path("ballast")).unwrap();
    assert_eq!(daemon.run("writer", "keys", json!(null)).as_array().unwrap().len(), acknowledged);
    let after = run_turn(&mut daemon, &session, "echo after");
    assert_eq!((collect_agent_text(&after).as_str(), &after[0]["seq"]), ("echo after", &json!(before.len() + 1)));
}

#[test]
fn a_revocation_is_stored_and_the_daemon_starts_again() {
    let environment = create_environment_with_provider();
    let disk = SmallDisk::mount(&environment, 16);
    let mut daemon = disk.start_daemon();
    let session = create_session(&mut daemon, &environment);
    daemon.prompt(&session, "ignoreCancel");
    daemon.next_event("update");
    disk.fill(0);
    assert_eq!(daemon.call_with_plugin_id("grants/revoke", "fake")["programs"], json!([]));
    daemon.kill();

    for _ in 0..2 {
        disk.fill(0);
        let mut daemon = disk.start_daemon();
        assert_eq!(daemon.get_plugin_status("fake")["permissions"]["granted"], json!([]));
    }
}

#[test]
fn deleting_a_session_that_is_larger_than_the_free_space_returns_its_space() {
    const PROMPT_BYTES: usize = 1 << 20;
    for free_bytes in [0, 2 << 20] {
        let environment = create_environment_with_provider();
        let disk = SmallDisk::mount(&environment, 48);
        let mut daemon = disk.start_daemon();
        let session = create_session(&mut daemon, &environment);
        for _ in 0..6 {
            run_turn(&mut daemon, &session, &format!("echo {}", "x".repeat(PROMPT_BYTES)));
        }
        disk.fill(free_bytes);
        daemon.call("session/delete", json!({"sessionId": session}));
        assert!(disk.get_free_bytes() > 11 * PROMPT_BYTES, "{}", disk.get_free_bytes());
    }
}
