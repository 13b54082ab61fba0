//! Random kills under load. `PLUGD_SOAK_KILLS` and `PLUGD_SOAK_SEED` change the run.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::time::Duration;

use nix::sys::signal::Signal;
use plugd_os::tree::{Identity, list_pids};
use serde_json::{Value, json};

use crate::harness::scripted_provider::read_stored_events;
use crate::harness::spawn_plugin::{self, write_script};
use crate::harness::{Daemon, ECHO, TestEnvironment, read_number_variable, wait_until};

const WORKERS: [&str; 3] = ["one", "two", "three"];
const WORKER: &str = r#"
let delay = 0;
async function stream({ emit }) {
  for (let n = 0; n < 10; n++) {
    emit({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: `word ${n}` } });
    await new Promise((resolve) => setTimeout(resolve, 1));
  }
  return { stopReason: "end_turn" };
}
export function activate(api) {
  const trees = [];
  const grow = (options) => api.process.spawn("tree", [], options);
  api.command("write", (key) => api.storage.set(key, key));
  api.command("read", async () => Promise.all((await api.storage.keys()).map((key) => api.storage.get(key))));
  api.command("echo", async () => (await api.process.spawn("echo", ["text"])).output());
  api.command("grow", async () => {
    trees.push(await grow());
    await trees.at(-1).stdout.getReader().read();
    if (trees.length > 1) await trees.shift().kill();
  });
  api.agents.register({
    id: "ID", name: "Worker",
    async open({ sessionId }) { await grow({ sessionId }); },
    async prompt({ prompt: [{ text }] }, context) {
      if (text === "queued") {
        context.update({ tasks: [{ taskId: "task", title: "Task" }] });
        // The agent's own turn begins before, at or after the end of this one.
        setTimeout(() => context.session.startTurn(async (turn) => {
          const result = await stream(turn);
          turn.update({ tasks: [] });
          return result;
        }), (delay = (delay + 7) % 25));
      }
      return stream(context);
    },
  });
}"#;
const TREE: &str = r#"(trap '' TERM HUP; setsid sleep 600 &); echo ready; exec sleep 600"#;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Victim {
    Helper,
    Program,
    Supervisor,
    ForkServer,
    Zygote,
    Daemon,
    /// The daemon, the fork server and every supervisor at once.
    Everything,
}

struct Soak<'a> {
    environment: &'a TestEnvironment,
    random: fastrand::Rng,
    /// One for each worker.
    sessions: Vec<Value>,
    kills: BTreeMap<Victim, usize>,
    seen: HashSet<Identity>,
    calls: usize,
    /// What the daemon has acknowledged: keys with their worker, turns, and events.
    writes: Vec<(&'static str, String)>,
    turns: Vec<Value>,
    events: Vec<Value>,
}

#[test]
fn random_kills_leave_no_orphan_and_lose_nothing() {
    use Victim::*;
    let (kills, seed) =
        (read_number_variable("PLUGD_SOAK_KILLS", 60) as usize, read_number_variable("PLUGD_SOAK_SEED", 1));
    let environment = TestEnvironment::new();
    let (mut soak, mut daemon) = Soak::start_session(&environment, seed);
    let survivable = [Helper, Helper, Program, Program, Supervisor, Supervisor, ForkServer, Zygote];
    daemon = soak.kill_until(kills * 4 / 10, &[&survivable[..], &[Daemon, Daemon, Everything]].concat(), daemon);
    // Only a daemon that lives on can show a leak. Its caches fill first.
    daemon = soak.kill_until(kills / 2, &survivable, daemon);
    let before = soak.measure_idle_usage(&mut daemon);
    daemon = soak.kill_until(kills, &survivable, daemon);
    let after = soak.measure_idle_usage(&mut daemon);
    println!("seed {seed}: {:?}; descriptors and KiB went from {before:?} to {after:?}", soak.kills);
    println!(
        "{} calls, {} writes, {} turns, {} events",
        soak.calls,
        soak.writes.len(),
        soak.turns.len(),
        soak.events.len()
    );
    // Up to four supervisors wait for a program, and a slow machine may still hold the caches.
    assert!(after.0 <= before.0 + 5 && after.1 <= before.1 + 4096);

    soak.assert_nothing_is_lost(&mut daemon);
    assert!(daemon.stop().success());
    wait_until("every process has ended", || soak.seen.iter().all(|process| !process.is_running()).then_some(()));
    assert_eq!(soak.list_test_processes(), [0; 0]);
}

impl<'a> Soak<'a> {
    fn start_session(environment: &'a TestEnvironment, seed: u64) -> (Self, Daemon) {
        write_script(environment, "bin/tree", TREE);
        for id in WORKERS {
            environment.write_plugin(
                id,
                json!({"permissions": {"process": {"programs": ["tree", "echo"]}}}),
                &WORKER.replace("ID", id),
            );
        }
        let mut daemon = start(environment);
        let sessions = WORKERS.map(|id| {
            daemon.call_with_plugin_id("grants/allow", id);
            daemon.call("session/new", json!({"agent": id, "cwd": environment.path("project")}))["sessionId"].take()
        });
        let (kills, seen, writes, turns, events) = Default::default();
        (
            Self {
                environment,
                random: fastrand::Rng::with_seed(seed),
                sessions: sessions.into(),
                kills,
                seen,
                calls: 0,
                writes,
                turns,
                events,
            },
            daemon,
        )
    }

    fn kill_until(&mut self, total: usize, victims: &[Victim], mut daemon: Daemon) -> Daemon {
        while self.kills.values().sum::<usize>() < total {
            let victim = *self.random.choice(victims).unwrap();
            daemon = self.run_round(victim, daemon);
        }
        daemon
    }

    /// Sends work, kills while it is running, and waits for every response that the daemon can still send.
    fn run_round(&mut self, victim: Victim, mut daemon: Daemon) -> Daemon {
        let worker = *self.random.choice(&WORKERS).unwrap();
        let helper = daemon.get_plugin_status(worker)["pid"].as_i64().and_then(|pid| Identity::from_pid(pid as i32));
        let mut pending = self.send_work(&mut daemon);
        for call in pending.split_off(self.random.usize(..pending.len())) {
            self.wait_for_response(&mut daemon, call);
        }
        std::thread::sleep(Duration::from_micros(self.random.usize(..3_000) as u64));

        let targets =
            if victim == Victim::Helper { helper.into_iter().collect() } else { self.find_victims(victim, &daemon) };
        targets.iter().for_each(|target| target.signal(&[Signal::SIGKILL]));
        *self.kills.entry(victim).or_default() += usize::from(!targets.is_empty());
        if victim >= Victim::Daemon {
            self.record_events(daemon.take_events());
            daemon.kill();
            return start(self.environment);
        }
        for call in pending {
            self.wait_for_response(&mut daemon, call);
        }
        self.wait_until_sessions_are_idle(&mut daemon);
        // A reload now and then also ends the growing pauses between restarts.
        if victim == Victim::Helper && self.random.usize(..3) > 0 {
            assert_eq!(daemon.call_with_plugin_id("plugins/reload", worker)["state"], "running");
        }
        daemon
    }

    /// Returns each call's id, with the write that it makes.
    fn send_work(&mut self, daemon: &mut Daemon) -> Vec<(u64, Option<(&'static str, String)>)> {
        let mut pending = Vec::new();
        for (worker, session) in WORKERS.into_iter().zip(&self.sessions) {
            for (text, if_busy) in [("first", "fail"), ("queued", "queue")] {
                let prompt =
                    json!({"sessionId": session, "prompt": [{"type": "text", "text": text}], "ifBusy": if_busy});
                pending.push((daemon.send("session/prompt", prompt), None));
            }
            for name in ["write", "grow", "write", "echo", "write"] {
                let key = format!("key {}", self.calls + pending.len());
                let id = daemon.send("command/run", json!({"plugin": worker, "name": name, "args": key}));
                pending.push((id, (name == "write").then_some((worker, key))));
            }
        }
        self.calls += pending.len();
        for last in 1..pending.len() {
            pending.swap(last, self.random.usize(..last + 1));
        }
        pending
    }

    /// A call may fail, but it must get a response.
    fn wait_for_response(&mut self, daemon: &mut Daemon, (id, write): (u64, Option<(&'static str, String)>)) {
        if let Ok(result) = daemon.wait(id) {
            self.writes.extend(write);
            self.turns.extend(result.get("turnId").cloned());
        }
    }

    fn wait_until_sessions_are_idle(&mut self, daemon: &mut Daemon) {
        wait_until("no session has a turn, a queue or a task", || {
            let sessions = daemon.call("session/list", json!({}))["sessions"].take();
            let is_idle = |session: &Value| {
                session["turnId"].is_null() && session["queue"] == json!([]) && session["tasks"] == json!([])
            };
            sessions.as_array().unwrap().iter().all(is_idle).then_some(())
        });
        self.record_events(daemon.take_events());
    }

    fn record_events(&mut self, events: Vec<Value>) {
        self.events.extend(events.into_iter().filter(|event| event.get("seq").is_some()));
    }

    fn find_victims(&mut self, victim: Victim, daemon: &Daemon) -> Vec<Identity> {
        let family = Identity::from_pid(daemon.pid() as i32).unwrap().with_descendants();
        self.seen.extend(&family);
        let named = |names: &[&str]| -> Vec<Identity> {
            family
                .iter()
                .copied()
                .filter(|process| names.contains(&read_proc_file(process.pid, "comm").trim_end()))
                .collect()
        };
        let candidates = match victim {
            Victim::Daemon => return vec![family[0]],
            Victim::Everything => return [vec![family[0]], named(&["plugd-forker", "plugd-supervise"])].concat(),
            Victim::Program => named(&["tree", "sleep", "echo"]),
            Victim::Supervisor => named(&["plugd-supervise"]),
            Victim::ForkServer => named(&["plugd-forker"]),
            // Parents come first, so the zygote comes before its helpers.
            _ => family
                .iter()
                .copied()
                .filter(|process| read_proc_file(process.pid, "cmdline").contains("__zygote"))
                .take(1)
                .collect(),
        };
        if candidates.is_empty() { candidates } else { vec![*self.random.choice(&candidates).unwrap()] }
    }

    /// The daemon's descriptors and memory once every plugin is stopped, when no program may be left either.
    fn measure_idle_usage(&self, daemon: &mut Daemon) -> (usize, u64) {
        let pid = daemon.pid() as i32;
        WORKERS.iter().for_each(|worker| drop(daemon.call_with_plugin_id("plugins/disable", worker)));
        wait_until("no program is left", || (self.list_test_processes() == [pid]).then_some(()));
        // The daemon releases its caches once it has been idle for two seconds.
        std::thread::sleep(Duration::from_millis(2_500));
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
        let status = read_proc_file(pid, "status");
        let memory = status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
        WORKERS.iter().for_each(|worker| drop(daemon.call_with_plugin_id("plugins/enable", worker)));
        (descriptors, memory)
    }

    /// Found by their working directory, which no orphan has left.
    fn list_test_processes(&self) -> Vec<i32> {
        let is_inside = |pid: &i32| {
            fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd.starts_with(self.environment.path("")))
        };
        list_pids().filter(is_inside).collect()
    }

    fn assert_nothing_is_lost(&mut self, daemon: &mut Daemon) {
        self.wait_until_sessions_are_idle(daemon);
        let mut turns = HashSet::new();
        for (worker, session) in WORKERS.into_iter().zip(&self.sessions) {
            let values: HashSet<String> = serde_json::from_value(daemon.run(worker, "read", Value::Null)).unwrap();
            for (_, key) in self.writes.iter().filter(|(writer, _)| *writer == worker) {
                assert!(values.contains(key), "{worker} lost {key}");
            }
            let log = read_stored_events(daemon, session, 0);
            assert!(log.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
            for event in self.events.iter().filter(|event| event["sessionId"] == *session) {
                assert_eq!(log[event["seq"].as_u64().unwrap() as usize - 1], *event);
            }
            let mut running_turn = None;
            for event in &log {
                match event["type"].as_str().unwrap() {
                    "prompt" | "turn_started" => assert_eq!(running_turn.replace(&event["turnId"]), None),
                    "turn_ended" => {
                        assert_eq!(running_turn.take(), Some(&event["turnId"]));
                        assert!(turns.insert(event["turnId"].clone()));
                    }
                    _ => {}
                }
            }
            assert_eq!(running_turn, None);
            for kind in ["queued", "turn_started"] {
                assert!(log.iter().any(|event| event["type"] == kind), "{worker} has no {kind} event");
            }
        }
        assert!(self.turns.iter().all(|turn| turns.contains(turn)));
        assert!(!self.writes.is_empty() && !self.turns.is_empty() && !self.events.is_empty());
    }
}

fn start(environment: &TestEnvironment) -> Daemon {
    let mut serve = spawn_plugin::create_serve_command(environment);
    let mut daemon =
        Daemon::start(serve.env("TMPDIR", environment.path("home")).args(["--limit", "graceMs=30,restarts=1000"]));
    daemon.subscribe();
    daemon
}

fn read_proc_file(pid: i32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

#[test]
fn five_hundred_plugins_run_at_once_under_the_usual_limit_of_open_files() {
    let environment = TestEnvironment::new();
    let ids: Vec<String> = (0..500).map(|number| format!("echo{number}")).collect();
    ids.iter().for_each(|id| drop(environment.write_plugin(id, json!({}), ECHO)));
    let mut serve = spawn_plugin::create_serve_command_after(&environment, "ulimit -Sn 1024");
    let mut daemon = spawn_plugin::start(&environment, json!({"process.any": true}), &mut serve);

    let calls: Vec<u64> =
        ids.iter().map(|id| daemon.send("command/run", json!({"plugin": id, "name": "echo", "args": id}))).collect();
    for (call, id) in calls.into_iter().zip(&ids) {
        assert_eq!(daemon.wait(call), Ok(json!(id)));
    }
    let list = daemon.call("plugins/list", json!({}));
    let ours = list["plugins"].as_array().unwrap().iter().filter(|plugin| plugin["official"] == false);
    assert_eq!(ours.filter_map(|plugin| plugin["pid"].as_i64()).collect::<HashSet<_>>().len(), 501);
    assert_eq!(spawn_plugin::run_for_stdout(&mut daemon, json!(["sh", ["-c", "ulimit -Sn"]])), "1024\n");
}
