//! `plugd pack`, and `plugd install` from each kind of source.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{assert_text_contains, run_expecting_failure, run_expecting_success, write_plugin_source};
use crate::harness::TestEnvironment;

const EMPTY_PLUGIN: &str = "export function activate() {}";

/// Serves a directory's files on loopback until the tests end, and returns the address.
fn serve_directory(directory: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let file = fs::read(directory.join(head[0].split(' ').nth(1).unwrap().trim_start_matches('/')));
            let (status, body) = file.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
            let _ = write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            let _ = stream.write_all(&body);
        }
    });
    address
}

/// Packs a version into `site/`, and returns its entry for an index.
fn publish(environment: &TestEnvironment, manifest: Value, source: &str) -> Value {
    fs::create_dir_all(environment.path("site")).unwrap();
    let printed = run_expecting_success(
        environment
            .plugd(&["pack"])
            .arg(write_plugin_source(environment, "p", manifest, source))
            .current_dir(environment.path("site")),
    );
    let (checksum, file) = printed.lines().last().unwrap().split_once("  ").unwrap();
    json!({"url": file, "sha256": checksum})
}

fn write_index(environment: &TestEnvironment, versions: Value) {
    environment
        .write("site/index.json", json!({"format": 1, "plugins": {"p": {"versions": versions}, "bad": 1}}).to_string());
}

/// `plugd ARGUMENTS` on a terminal, where the user types `answers`.
fn create_terminal_command(environment: &TestEnvironment, arguments: &str, answers: &str) -> Command {
    let mut script = environment.command("script");
    script.args([
        "--quiet",
        "--return",
        "--command",
        &format!(r#"stty cols 100 rows 30; "$PLUGD" {arguments}"#),
        "/dev/null",
    ]);
    script.env("PLUGD", env!("CARGO_BIN_EXE_plugd")).env("TERM", "xterm");
    script.stdin(fs::File::open(environment.write("answers", answers)).unwrap());
    script
}

#[test]
fn the_same_files_give_the_same_package() {
    let environment = TestEnvironment::new();
    let pack = |directory: &str, order: [&str; 2], mode| {
        for name in order {
            let file = environment.write(&format!("{directory}/lib/{name}"), name);
            fs::set_permissions(&file, fs::Permissions::from_mode(mode)).unwrap();
            fs::File::open(file)
                .unwrap()
                .set_modified(std::time::UNIX_EPOCH + crate::harness::TEST_TIMEOUT * mode)
                .unwrap();
        }
        run_expecting_success(environment.plugd(&["pack"]).current_dir(write_plugin_source(
            &environment,
            directory,
            json!({}),
            EMPTY_PLUGIN,
        )))
    };
    let first = pack("one", ["a.ts", "b.ts"], 0o600);
    assert_eq!(pack("two", ["b.ts", "a.ts"], 0o755), first);
    assert_eq!(pack("two", ["b.ts", "a.ts"], 0o644), first);
    let checksum = hex::encode(Sha256::digest(fs::read(environment.path("one/p-1.0.0.tgz")).unwrap()));
    assert!(first.ends_with(&format!("\n{checksum}  p-1.0.0.tgz\n")), "{first}");
}

#[test]
fn permissions_come_first_and_an_update_shows_what_changed() {
    let environment = TestEnvironment::new();
    publish(&environment, json!({"permissions": {"hooks": true, "tools.offer": true}}), EMPTY_PLUGIN);
    publish(
        &environment,
        json!({"version": "2.0.0", "permissions": {"hooks": true, "net": ["example.com"]}}),
        EMPTY_PLUGIN,
    );
    let refused =
        run_expecting_failure(&mut create_terminal_command(&environment, "install ../site/p-1.0.0.tgz", "n\n"));
    assert_text_contains(&refused, &["It asks to:", "See your prompts", "nothing was installed"]);
    assert!(!environment.path("data/installed").exists());
    run_expecting_success(&mut create_terminal_command(&environment, "install ../site/p-1.0.0.tgz", "y\n"));

    let update = run_expecting_success(&mut environment.plugd(&["install", "../site/p-2.0.0.tgz"]));
    assert_text_contains(&update, &["1.0.0 -> 2.0.0", "It now also asks to:\n  - Connect to example.com"]);
    assert_text_contains(&update, &["It no longer asks to:\n  - Offer its tools", "Not allowed yet: net example.com."]);
    assert_eq!(environment.start().get_plugin_status("p")["permissions"]["granted"], json!([{"permission": "hooks"}]));

    assert_text_contains(
        &run_expecting_failure(&mut environment.plugd(&["install", "../p"])),
        &["already installed from", "--adopt"],
    );
    assert_text_contains(
        &run_expecting_success(&mut environment.plugd(&["install", "../p", "--adopt"])),
        &["Not allowed yet: hooks, net"],
    );
    assert_text_contains(&run_expecting_success(&mut environment.plugd(&["uninstall", "p"])), &["kept its data"]);

    let printed = |args: &[&str]| {
        serde_json::from_slice::<serde_json::Value>(&environment.plugd(args).arg("--json").output().unwrap().stdout)
            .unwrap()
    };
    assert_eq!(printed(&["install", "../p"])["version"], "2.0.0");
    assert_eq!(printed(&["uninstall", "p", "--purge"]), json!({"id": "p", "purged": true}));
}

#[test]
fn a_git_url_installs_its_newest_commit_or_the_one_named() {
    let environment = TestEnvironment::new();
    let git = |args: &[&str]| {
        let identity = ["-c", "user.name=T", "-c", "user.email=t@example.com"];
        run_expecting_success(
            environment.command("git").current_dir(environment.path("repository")).args(identity).args(args),
        )
    };
    for version in ["1.0.0", "2.0.0"] {
        write_plugin_source(&environment, "repository", json!({"version": version}), EMPTY_PLUGIN);
        for step in [&["init"][..], &["add", "."], &["commit", "-m", version], &["tag", version]] {
            git(step);
        }
    }
    let url = format!("file://{}", environment.path("repository").display());
    assert_text_contains(
        &run_expecting_success(&mut environment.plugd(&["install", &format!("{url}#1.0.0")])),
        &["Installed p 1.0.0"],
    );
    assert_text_contains(&run_expecting_success(&mut environment.plugd(&["install", &url])), &["1.0.0 -> 2.0.0"]);
    let first = git(&["rev-parse", "1.0.0"]);
    assert_text_contains(
        &run_expecting_success(&mut environment.plugd(&["install", &format!("{url}#{}", first.trim())])),
        &["2.0.0 -> 1.0.0"],
    );
    assert_text_contains(
        &run_expecting_failure(&mut environment.plugd(&["install", &format!("{url}#absent")])),
        &["git fetch failed"],
    );
}

#[test]
fn a_marketplace_installs_the_newest_matching_release_and_is_remembered() {
    let environment = TestEnvironment::new();
    let versions = ["1.9.0", "1.10.0", "2.0.0", "3.0.0-beta"];
    write_index(
        &environment,
        versions.iter().map(|it| (*it, publish(&environment, json!({"version": it}), EMPTY_PLUGIN))).collect(),
    );
    let index = format!("{}/index.json", serve_directory(environment.path("site")).replace("//", "//user:secret@"));
    let screen = run_expecting_success(&mut create_terminal_command(
        &environment,
        &format!("install 'p@^1' --marketplace {index}"),
        "",
    ));
    assert_text_contains(&screen, &["p 1.10.0 █", "Installed p 1.10.0"]);
    assert!(!screen.contains("secret"));
    assert_text_contains(&run_expecting_success(&mut environment.plugd(&["install", "p"])), &["1.10.0 -> 2.0.0"]);
    assert_text_contains(
        &run_expecting_success(&mut environment.plugd(&["install", "p@1.9.0"])),
        &["Installed p 1.9.0"],
    );
    assert_text_contains(
        &run_expecting_failure(&mut environment.plugd(&["install", "p@4"])),
        &["no version of p matches ^4", "3.0.0-beta, 2.0.0"],
    );
    assert_text_contains(
        &run_expecting_failure(environment.plugd(&["install", "q"]).env("PLUGD_MARKETPLACE", index)),
        &["there is no plugin \"q\""],
    );
}

#[test]
fn a_package_that_is_not_what_the_index_says_is_refused() {
    let environment = TestEnvironment::new();
    let (release, index) = (
        publish(&environment, json!({}), EMPTY_PLUGIN),
        format!("{}/index.json", serve_directory(environment.path("site"))),
    );
    let changed = |field: &str, value: String| {
        let mut release = release.clone();
        release[field] = value.into();
        json!({"1.0.0": release})
    };
    for (versions, reason) in [
        (changed("sha256", "0".repeat(64)), "the SHA-256 checksum of p 1.0.0 is"),
        (changed("url", "absent.tgz".into()), "404"),
        (
            changed("url", format!("file://{}", environment.path("site/p-1.0.0.tgz").display())),
            "a file on this computer",
        ),
        (changed("url", index.replace("http:", "ftp:")), "use https"),
        (json!({"2.0.0": release}), "listed as p 2.0.0 contains p 1.0.0"),
    ] {
        write_index(&environment, versions);
        assert_text_contains(
            &run_expecting_failure(&mut environment.plugd(&["install", "p", "--marketplace", &index])),
            &[reason],
        );
    }
    assert!(!environment.path("data/installed").exists());
}

#[test]
fn a_marketplace_plugin_runs_the_binary_that_it_ships() {
    let environment = TestEnvironment::new();
    let program = fs::read("/bin/echo").unwrap();
    let binary = json!({"path": "bin/echo", "sha256": hex::encode(Sha256::digest(&program))});
    environment.write("p/bin/echo", program);
    let manifest = json!({
        "permissions": {"native.binaries": true, "process.any": true},
        "binaries": {"shipped": {"linux-x64": binary, "linux-arm64": binary}},
    });
    let source = "export const activate = (api) =>
        api.command('go', async () => (await (await api.process.spawn('shipped', ['hello'])).output()).stdout);";
    write_index(&environment, json!({"1.0.0": publish(&environment, manifest, source)}));
    let mut daemon = environment.start();
    let index = format!("{}/index.json", serve_directory(environment.path("site")));
    run_expecting_success(&mut environment.plugd(&["install", "p", "--allow", "--marketplace", &index]));
    assert_eq!(daemon.run("p", "go", json!(null)), "hello\n");
    daemon.call("grants/revoke", json!({"plugin": "p", "permission": "native.binaries"}));
    assert_eq!(daemon.try_run("p", "go", json!(null)).unwrap_err()["data"]["permission"], "native.binaries");
}

#[test]
fn a_name_with_a_marketplace_never_means_a_local_directory() {
    let environment = TestEnvironment::new();
    write_index(&environment, json!({"1.0.0": publish(&environment, json!({}), EMPTY_PLUGIN)}));
    write_plugin_source(&environment, "project/p", json!({"version": "9.0.0"}), EMPTY_PLUGIN);
    let index = "../site/index.json";
    let ambiguous = run_expecting_failure(environment.plugd(&["install", "p"]).env("PLUGD_MARKETPLACE", index));
    assert_text_contains(&ambiguous, &["write ./p, or pass --marketplace"]);
    assert_eq!(environment.plugd(&["install", "./p", "--marketplace", index]).output().unwrap().status.code(), Some(2));
    let output = run_expecting_success(&mut environment.plugd(&["install", "p", "--marketplace", index]));
    assert_text_contains(&output, &["Installed p 1.0.0"]);
}

#[test]
fn a_package_url_is_downloaded_and_its_next_version_is_an_update() {
    let environment = TestEnvironment::new();
    publish(&environment, json!({}), EMPTY_PLUGIN);
    let release = publish(&environment, json!({"version": "1.1.0"}), EMPTY_PLUGIN);
    let origin = serve_directory(environment.path("site"));
    let install = |path: &str| environment.plugd(&["install", &format!("{origin}/{path}")]);
    assert_text_contains(&run_expecting_success(&mut install("p-1.0.0.tgz")), &["Installed p 1.0.0"]);
    assert_text_contains(&run_expecting_failure(&mut install("p-1.1.0.tgz#sha256=00")), &["SHA-256 checksum"]);
    let verified = format!("p-1.1.0.tgz#sha256={}", release["sha256"].as_str().unwrap());
    assert_text_contains(&run_expecting_success(&mut install(&verified)), &["1.0.0 -> 1.1.0"]);
    let output = run_expecting_failure(&mut install("absent.tar.gz?token=secret"));
    assert!(output.contains("404") && !output.contains("secret"), "{output}");
}
