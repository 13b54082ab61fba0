//! The login shell's environment, on real shells.

use serde_json::{Value, json};

use crate::harness::spawn_plugin::{self, get_variable, run_for_stdout, write_script};
use crate::harness::{Daemon, TestEnvironment, assert_contains, eval_plugin, is_alive, wait_until};

/// Each shell with the file that only its interactive runs read, or that can tell.
const POSIX_SHELLS: [(&str, &str); 3] = [("bash", ".bashrc"), ("zsh", ".zshrc"), ("dash", ".profile")];

fn start(environment: &TestEnvironment, shell: &str, shell_ms: u32) -> Daemon {
    let mut serve = environment.serve();
    serve.env("SHELL", shell).args(["--limit", &format!("shellMs={shell_ms}")]);
    spawn_plugin::start(environment, json!({"process.any": true}), &mut serve)
}

/// What `host/info` says of the shell, once it has been read.
fn get_shell_status(daemon: &mut Daemon) -> Value {
    get_variable(daemon, "PATH");
    daemon.call("host/info", json!({}))["shell"].take()
}

fn read_pid(environment: &TestEnvironment, file: &str) -> i64 {
    wait_until("a pid is written", || std::fs::read_to_string(environment.path(file)).ok()?.trim().parse().ok())
}

#[test]
fn noise_and_a_failing_exit_do_not_disturb_the_values() {
    for (shell, file) in POSIX_SHELLS {
        let environment = TestEnvironment::new();
        let noisy =
            "set -C; echo '123 {oops'; export TRICKY='a=b\nc=é'; trap 'printf \"\\033[0m\"; exit 1' EXIT; false";
        environment.write(&format!("home/{file}"), noisy);
        let mut daemon = start(&environment, shell, 60_000);
        assert_eq!(get_shell_status(&mut daemon)["state"], "interactive", "{shell}");
        assert_eq!(run_for_stdout(&mut daemon, json!(["printenv", ["TRICKY"]])), "a=b\nc=é\n");
        assert_eq!(get_variable(&mut daemon, "c"), Value::Null);
    }
}

#[test]
fn a_prompt_gets_no_input_and_a_background_job_is_terminated() {
    for (shell, file) in POSIX_SHELLS {
        let environment = TestEnvironment::new();
        environment.write(&format!("home/{file}"), "read answer; sleep 600 & echo $! > ~/job; export AFTER=yes");
        let mut daemon = start(&environment, shell, 60_000);
        assert_eq!(get_variable(&mut daemon, "AFTER"), "yes", "{shell}");
        let job = read_pid(&environment, "home/job");
        wait_until("the job is gone", || (!is_alive(job)).then_some(()));
    }
}

#[test]
fn the_daemon_responds_while_a_shell_hangs_and_leaves_no_shell_behind() {
    for is_killed in [false, true] {
        let environment = TestEnvironment::new();
        environment.write("home/.profile", "echo $$ > ~/shell; sleep 600");
        let mut daemon = start(&environment, "dash", 600_000);
        let shell = read_pid(&environment, "home/shell");
        assert!(daemon.run("p", "data", Value::Null).is_string());
        assert_eq!(daemon.call("host/info", json!({}))["shell"]["state"], "reading");
        if is_killed {
            daemon.kill();
            wait_until("the shell is gone", || (!is_alive(shell)).then_some(()));
        } else {
            assert!(daemon.stop().success());
            assert!(!is_alive(shell));
        }
    }
}

#[test]
fn a_shell_that_hangs_or_is_missing_is_reported_and_programs_still_run() {
    for (shell, problem) in [("dash", "limit shellMs = 300"), ("/no/shell", "/no/shell cannot be run")] {
        let environment = TestEnvironment::new();
        environment.write("home/.profile", "sleep 600");
        let mut daemon = start(&environment, shell, 300);
        let status = get_shell_status(&mut daemon);
        assert_eq!((&status["state"], &status["path"]), (&json!("fallback"), &json!(["/usr/bin", "/bin"])));
        assert_contains(&status["problem"], problem);
        assert_eq!(run_for_stdout(&mut daemon, json!(["echo", ["hi"]])), "hi\n");
    }
}

#[test]
fn a_shell_that_execs_a_multiplexer_is_run_again_non_interactively() {
    for (multiplexer, shell_ms) in [("exit 0", 60_000), ("exec sleep 600", 4_000)] {
        let environment = TestEnvironment::new();
        write_script(&environment, "home/tmux", multiplexer);
        environment.write("home/.zprofile", "export SAW_MARKER=$PLUGD_READING_ENVIRONMENT");
        environment.write("home/.zshrc", "exec ~/tmux");
        let mut daemon = start(&environment, "zsh", shell_ms);
        assert_eq!(get_shell_status(&mut daemon)["state"], "login");
        let environment = run_for_stdout(&mut daemon, json!(["env"]));
        assert!(environment.contains("SAW_MARKER=1\n") && !environment.contains("PLUGD_"), "{environment}");
    }
}

#[test]
fn a_launcher_finds_its_interpreter_on_the_interactive_path() {
    let posix = r#"case $- in *i*) export PATH="$HOME/my tools:$PATH";; esac"#;
    let fish = ("fish", ".config/fish/config.fish", r#"status is-interactive; and set -x PATH "$HOME/my tools" $PATH"#);
    for (shell, file, text) in POSIX_SHELLS.map(|(shell, file)| (shell, file, posix)).into_iter().chain([fish]) {
        let environment = TestEnvironment::new();
        environment.write(&format!("home/{file}"), text);
        write_script(&environment, "home/my tools/fakenode", "echo interpreted");
        write_script(&environment, "home/my tools/launcher", "#!/usr/bin/env fakenode\n");
        let mut daemon = start(&environment, shell, 60_000);
        assert_eq!(run_for_stdout(&mut daemon, json!(["launcher"])), "interpreted\n", "{shell}");
        assert_eq!(get_shell_status(&mut daemon)["path"][0], json!(environment.path("home/my tools")));
    }
}

#[test]
fn bashrc_is_read_once_when_the_profile_reads_it() {
    let environment = TestEnvironment::new();
    environment.write("home/.bash_profile", ". ~/.bashrc");
    environment.write("home/.bashrc", "export TIMES=x$TIMES");
    assert_eq!(get_variable(&mut start(&environment, "bash", 60_000), "TIMES"), "x");
}

#[test]
fn programs_get_the_daemons_values_and_the_users_exports_without_nesting_markers() {
    let environment = TestEnvironment::new();
    environment.write("home/.profile", "export BASE_URL=from-profile API_KEY=from-profile");
    let mut serve = environment.serve();
    serve.envs([("CLAUDECODE", "1"), ("API_KEY", "dummy"), ("LD_LIBRARY_PATH", "/inherited")]);
    let mut daemon = spawn_plugin::start(
        &environment,
        json!({"process": {"programs": ["printenv"], "env": ["API_KEY"]}}),
        &mut serve,
    );

    let environment = run_for_stdout(&mut daemon, json!(["printenv"]));
    for line in ["BASE_URL=from-profile", "API_KEY=dummy", "LD_LIBRARY_PATH=/inherited"] {
        assert!(environment.lines().any(|found| found == line), "{line} is not in {environment}");
    }
    assert!(!environment.contains("CLAUDECODE") && !environment.contains("PLUGD_"), "{environment}");
    assert!(!run_for_stdout(&mut daemon, json!(["printenv", [], {"env": {"API_KEY": null}}])).contains("API_KEY"));
}

#[test]
fn an_activated_virtualenv_stays_first_on_path() {
    for profile in [r#"PATH="$HOME/global:/usr/bin:/bin""#, r#"PATH="$HOME/global:$PATH""#] {
        let environment = TestEnvironment::new();
        environment.write("home/.profile", profile);
        write_script(&environment, "home/global/tool", "echo global");
        write_script(&environment, "project/.venv/bin/tool", "echo virtualenv");
        let mut serve = environment.serve();
        serve.env("PATH", format!("{}:/usr/bin:/bin", environment.path("project/.venv/bin").display()));
        let mut daemon = spawn_plugin::start(&environment, json!({"process": {"programs": ["tool"]}}), &mut serve);
        assert_eq!(run_for_stdout(&mut daemon, json!(["tool"])), "virtualenv\n");
    }
}

#[test]
fn the_paths_of_an_appimage_do_not_reach_programs() {
    let environment = TestEnvironment::new();
    let mut serve = environment.serve();
    serve.env("APPDIR", environment.path("app")).env("PYTHONHOME", environment.path("app/usr"));
    serve.env("LD_LIBRARY_PATH", format!("{}:/inherited", environment.path("app/usr/lib").display()));
    let mut daemon = spawn_plugin::start(&environment, json!({"process.any": true}), &mut serve);
    let script = "echo ${APPDIR-unset} ${PYTHONHOME-unset} $LD_LIBRARY_PATH";
    assert_eq!(run_for_stdout(&mut daemon, json!(["sh", ["-c", script]])), "unset unset /inherited\n");
}

#[test]
fn the_watchdog_does_not_count_the_wait_for_a_shell_that_hangs() {
    let environment = TestEnvironment::new();
    environment.write("home/.profile", "sleep 600");
    let manifest = json!({"runtime": "node", "permissions": {"process.any": true}});
    let limits = ["--limit", "shellMs=3000,unyieldingMs=3000"];
    let mut daemon = eval_plugin::start(&environment, manifest, "return process.env.HOME;", &limits);
    assert_eq!(daemon.run("p", "go", json!(null)), json!(environment.path("home")));
}
