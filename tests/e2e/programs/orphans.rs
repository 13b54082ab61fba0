//! Nothing that a plugin started outlives it, whichever process dies.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal::{SIGKILL, SIGSTOP, SIGTERM};
use plugd_os::tree::Identity;
use serde_json::{Value, json};

use crate::harness::spawn_plugin::{self, run_for_stdout, write_script};
use crate::harness::{Daemon, TestEnvironment, signal, wait_until};

/// Starts a child that ignores TERM, one that has left for a session of its own with no environment, and one that
/// is stopped.
const TREE: &str = r#"
note='echo $$ >> "$0"'
echo $$ > ~/pids
sh -c "trap '' TERM; $note; exec sleep 600" ~/pids &
(setsid env -i /bin/sh -c "trap '' TERM HUP; $note; exec /bin/sleep 600" ~/pids &)
sh -c "$note; kill -STOP \$\$" ~/pids &
until [ "$(wc -l < ~/pids)" = 4 ]; do sleep 0.02; done
echo ready
exec sleep 600"#;

const AGENT: &str = r#"api.agents.register({ id: "fake", name: "Fake", async prompt({ sessionId }) {
  await (await spawn(["tree", [], { sessionId }])).stdout.getReader().read();
  return { stopReason: "end_turn" };
} });"#;

fn start(environment: &TestEnvironment) -> Daemon {
    write_script(environment, "bin/tree", TREE);
    spawn_plugin::write_plugin(environment, json!({"permissions": {"process.any": true}}), AGENT);
    spawn_plugin::start_with_all_grants(
        spawn_plugin::create_serve_command(environment).args(["--limit", "graceMs=300"]),
    )
}

/// The running processes of [`TREE`], with the supervisor and the fork server above them.
struct Tree {
    processes: Vec<Identity>,
    supervisor: i64,
    fork_server: i64,
}

impl Tree {
    fn spawn(environment: &TestEnvironment, daemon: &mut Daemon) -> Self {
        daemon.run("p", "start", json!(["tree"]));
        Self::find(environment)
    }

    fn find(environment: &TestEnvironment) -> Self {
        let pids = fs::read_to_string(environment.path("home/pids")).unwrap();
        let processes: Vec<_> = pids.lines().map(|pid| Identity::from_pid(pid.parse().unwrap()).unwrap()).collect();
        let supervisor = get_parent(processes[0].pid.into());
        Self { processes, supervisor, fork_server: get_parent(supervisor) }
    }

    /// Not even a zombie is left.
    fn is_reaped(&self) -> bool {
        self.processes.iter().all(|process| Identity::from_pid(process.pid) != Some(*process))
    }

    fn count_running(&self) -> usize {
        self.processes.iter().filter(|process| process.is_running()).count()
    }

    #[track_caller]
    fn wait_until_reaped(&self) {
        wait_until("the tree is reaped", || self.is_reaped().then_some(()));
    }
}

fn get_parent(pid: i64) -> i64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim().parse().unwrap()
}

fn write_record(environment: &TestEnvironment, name: &str, content: &str) {
    environment.write(&format!("data/keepers/{name}.json"), content);
    fs::set_permissions(environment.path("data"), fs::Permissions::from_mode(0o700)).unwrap();
}

fn count_records(environment: &TestEnvironment) -> usize {
    fs::read_dir(environment.path("data/keepers")).unwrap().count()
}

#[test]
fn the_tree_has_exited_before_the_response_to_a_change() {
    let environment = TestEnvironment::new();
    let mut daemon = start(&environment);
    for method in ["plugins/reload", "plugins/disable", "grants/revoke"] {
        daemon.call_with_plugin_id("plugins/enable", "p");
        let tree = Tree::spawn(&environment, &mut daemon);
        daemon.call_with_plugin_id(method, "p");
        assert!(tree.is_reaped(), "{method}");
    }
}

#[test]
fn uninstalling_ends_the_tree() {
    let environment = TestEnvironment::new();
    drop(start(&environment));
    fs::rename(environment.path("plugins/p"), environment.path("source")).unwrap();
    let mut daemon = Daemon::start(spawn_plugin::create_serve_command(&environment).args(["--limit", "graceMs=300"]));
    daemon.call("plugins/install", json!({"path": environment.path("source")}));
    daemon.call_with_plugin_id("plugins/enable", "p");
    daemon.call_with_plugin_id("grants/allow", "p");
    let tree = Tree::spawn(&environment, &mut daemon);
    daemon.call_with_plugin_id("plugins/uninstall", "p");
    assert!(tree.is_reaped());
}

#[test]
fn closing_a_session_ends_its_tree_and_no_other() {
    let environment = TestEnvironment::new();
    let mut daemon = start(&environment);
    daemon.subscribe();
    let [(first, first_tree), (_, second_tree)] = [(); 2].map(|()| {
        let session =
            daemon.call("session/new", json!({"agent": "fake", "cwd": environment.path("project")}))["sessionId"]
                .take();
        daemon.prompt(&session, "go");
        daemon.read_until_turn_ended(&session);
        (session, Tree::find(&environment))
    });
    daemon.call("session/close", json!({"sessionId": first}));
    assert_eq!((first_tree.is_reaped(), second_tree.count_running()), (true, 4));
}

#[test]
fn a_shutdown_leaves_no_process_and_no_record() {
    let environment = TestEnvironment::new();
    let mut daemon = start(&environment);
    let tree = Tree::spawn(&environment, &mut daemon);
    assert!(daemon.stop().success());
    assert!(tree.is_reaped());
    assert_eq!([tree.supervisor, tree.fork_server].map(|pid| Identity::from_pid(pid as i32)), [None, None]);
    assert_eq!(count_records(&environment), 0);
}

#[test]
fn the_tree_ends_with_its_program_its_helper_or_its_supervisor() {
    let environment = TestEnvironment::new();
    let mut daemon = start(&environment);
    for victim in ["program", "helper", "supervisor", "supervisor, with SIGTERM"] {
        let tree = Tree::spawn(&environment, &mut daemon);
        match victim {
            "program" => signal(tree.processes[0].pid.into(), SIGKILL),
            "helper" => signal(daemon.get_plugin_status("p")["pid"].as_i64().unwrap(), SIGKILL),
            "supervisor" => signal(tree.supervisor, SIGKILL),
            _ => signal(tree.supervisor, SIGTERM),
        }
        tree.wait_until_reaped();
        if victim != "helper" {
            assert_eq!(daemon.run("p", "status", Value::Null), json!({"code": null, "signal": "SIGKILL"}));
        }
    }
}

#[test]
fn the_tree_ends_with_the_daemon_even_if_its_supervisor_dies_too() {
    for kills_supervisor in [false, true] {
        let environment = TestEnvironment::new();
        let mut daemon = start(&environment);
        let tree = Tree::spawn(&environment, &mut daemon);
        if kills_supervisor {
            signal(daemon.pid(), SIGSTOP);
            signal(tree.supervisor, SIGKILL);
        }
        daemon.kill();
        tree.wait_until_reaped();
        wait_until("the fork server has exited", || (!crate::harness::is_alive(tree.fork_server)).then_some(()));
    }
}

#[test]
fn losing_the_fork_server_harms_no_program_and_a_later_loss_of_the_supervisor_is_covered() {
    let environment = TestEnvironment::new();
    let mut daemon = start(&environment);
    let tree = Tree::spawn(&environment, &mut daemon);
    signal(tree.fork_server, SIGKILL);
    wait_until("the fork server is reaped", || Identity::from_pid(tree.fork_server as i32).is_none().then_some(()));
    let later = [(); 3].map(|()| Tree::spawn(&environment, &mut daemon));
    assert_eq!(tree.count_running(), 4);

    signal(tree.supervisor, SIGKILL);
    wait_until("the tree has ended", || (tree.count_running() == 0).then_some(()));
    assert_eq!(later.map(|tree| tree.count_running()), [4; 3]);
}

#[test]
fn the_next_start_ends_what_was_left_when_all_died_at_once() {
    let environment = TestEnvironment::new();
    let mut daemon = start(&environment);
    let tree = Tree::spawn(&environment, &mut daemon);
    signal(daemon.pid(), SIGSTOP);
    [tree.fork_server, tree.supervisor].into_iter().for_each(|pid| signal(pid, SIGKILL));
    daemon.kill();
    assert!(tree.count_running() > 0, "the one in a session of its own gets no HUP");

    let daemon = start(&environment);
    wait_until("the tree has ended", || (tree.count_running() == 0).then_some(()));
    wait_until("the records are dropped", || (count_records(&environment) == 0).then_some(()));
    drop(daemon);
}

#[test]
fn a_record_is_acted_on_only_if_its_start_time_and_boot_match() {
    let environment = TestEnvironment::new();
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let mut sleepers = [(0, boot.trim()), (1, boot.trim()), (0, "an earlier boot")].map(|(offset, boot)| {
        let sleeper = environment.command("sleep").arg("600").spawn().unwrap();
        let Identity { pid, start_time } = Identity::from_pid(sleeper.id() as i32).unwrap();
        let program = Identity { pid, start_time: start_time + offset };
        let record = json!({"version": 1, "bootId": boot, "keeper": program, "program": program});
        write_record(&environment, &pid.to_string(), &record.to_string());
        sleeper
    });
    write_record(&environment, "truncated", "{\"vers");

    let _daemon = start(&environment);
    wait_until("the records are dropped", || (count_records(&environment) == 0).then_some(()));
    let are_running = sleepers.each_mut().map(|sleeper| sleeper.try_wait().unwrap().is_none());
    for mut sleeper in sleepers {
        sleeper.kill().unwrap();
        sleeper.wait().unwrap();
    }
    assert_eq!(are_running, [false, true, true]);
}

#[test]
fn a_daemon_that_an_abandoned_program_started_keeps_its_own_helpers() {
    let environment = TestEnvironment::new();
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let mut sleeper = environment.command("sleep").arg("600").spawn().unwrap();
    let lost = Identity::from_pid(sleeper.id() as i32).unwrap();
    let record = json!({"version": 1, "bootId": boot.trim(), "keeper": lost, "program": lost});
    write_record(&environment, "lost", &record.to_string());
    let marker = 1 << 62 | lost.start_time << 22 | lost.pid as u64;

    spawn_plugin::write_plugin(&environment, json!({}), "");
    let mut daemon = spawn_plugin::start_with_all_grants(&mut spawn_plugin::create_serve_command_after(
        &environment,
        &format!("prlimit --pid $$ --locks={marker}:"),
    ));
    daemon.run("p", "data", Value::Null);
    let helper = daemon.get_plugin_status("p")["pid"].as_i64().unwrap();
    wait_until("the record is dropped", || (!environment.path("data/keepers/lost.json").exists()).then_some(()));
    assert!(!sleeper.wait().unwrap().success());
    assert!(crate::harness::is_alive(helper));
    assert_eq!(get_parent(get_parent(helper)), daemon.pid(), "the zygote is alive too");
}

#[test]
fn a_second_host_on_the_data_directory_leaves_the_daemons_programs_alone() {
    let environment = TestEnvironment::new();
    let mut daemon = start(&environment);
    let tree = Tree::spawn(&environment, &mut daemon);
    let plugin = environment.write_plugin("echo", json!({}), crate::harness::ECHO);
    assert!(environment.plugd(&["exec", plugin.to_str().unwrap(), "echo", "1"]).output().unwrap().status.success());
    assert_eq!(tree.count_running(), 4);
    assert!(count_records(&environment) > 0);
}

#[test]
fn processes_that_keep_replacing_themselves_are_caught() {
    let environment = TestEnvironment::new();
    // The chain ends by itself once the test's directory is removed.
    write_script(&environment, "bin/hop", "trap '' TERM; echo ready; setsid \"$0\" >&2 2>&2 &");
    write_script(&environment, "bin/hops", "hop 2>&1; hop 2>&1; exec sleep 600");
    let mut daemon = start(&environment);
    daemon.run("p", "start", json!(["hops"]));
    daemon.run("p", "kill", Value::Null);
    // Every one of them holds the pipe.
    daemon.run("p", "drain", Value::Null);
    assert_eq!(daemon.get_plugin_status("p")["programs"], json!([]));
}

#[test]
fn a_spawn_that_is_under_way_does_not_survive_its_plugin() {
    let environment = TestEnvironment::new();
    let mut daemon = start(&environment);
    run_for_stdout(&mut daemon, json!(["true"]));
    let host = Identity::from_pid(daemon.pid() as i32).unwrap();
    for _ in 0..5 {
        daemon.call_with_plugin_id("plugins/enable", "p");
        for _ in 0..8 {
            daemon.send("command/run", json!({"plugin": "p", "name": "run", "args": ["sleep", ["600"]]}));
        }
        daemon.call_with_plugin_id("plugins/disable", "p");
        let name = |process: &Identity| fs::read_to_string(format!("/proc/{}/comm", process.pid)).unwrap_or_default();
        assert!(!host.with_descendants().iter().any(|process| name(process) == "sleep\n"));
    }
}

#[test]
fn a_stopped_supervisor_or_fork_server_delays_no_stop_and_no_spawn() {
    let environment = TestEnvironment::new();
    let mut daemon = start(&environment);
    let tree = Tree::spawn(&environment, &mut daemon);
    signal(tree.supervisor, SIGSTOP);
    daemon.call_with_plugin_id("plugins/disable", "p");
    assert!(tree.is_reaped());

    // The supervisor is idle now. Several running programs also need new ones from the fork server.
    daemon.call_with_plugin_id("plugins/enable", "p");
    [tree.supervisor, tree.fork_server].into_iter().for_each(|pid| signal(pid, SIGSTOP));
    let trees = [(); 4].map(|()| Tree::spawn(&environment, &mut daemon));
    assert_eq!(trees.map(|tree| tree.count_running()), [4; 4]);
}

#[test]
fn a_program_that_keeps_stopping_its_supervisor_is_killed_before_the_response() {
    let environment = TestEnvironment::new();
    let mut daemon = start(&environment);
    let script = "trap '' TERM; echo ready; sleep 0.2; while kill -STOP $PPID; do :; done; exec sleep 600";
    let pid = daemon.run("p", "start", json!(["sh", ["-c", script]])).as_i64().unwrap();
    let status_path = format!("/proc/{}/status", get_parent(pid));
    wait_until("the supervisor is stopped", || {
        fs::read_to_string(&status_path).unwrap().contains("(stopped)").then_some(())
    });
    daemon.call_with_plugin_id("plugins/disable", "p");
    assert!(!crate::harness::is_alive(pid));
}
