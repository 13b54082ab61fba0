//! Compiled modules are kept between starts, and what is kept never changes a result.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::harness::{TestEnvironment, wait_until};

/// Of the four modules, `small.js` is not worth caching.
const CACHED_MODULES: usize = 3;

fn write_plugin(environment: &TestEnvironment, word: &str) {
    let padding = format!("// {}\n", "x".repeat(5000));
    environment.write("plugins/p/small.js", "export default 'small';");
    environment
        .write("plugins/p/large.js", format!("{padding}export const url = () => import.meta.url; // no require"));
    let body =
        format!("exports.later = async () => [(await import('./small.js')).default, '{word}', new Error().stack];");
    environment.write("plugins/p/common.js", padding + &body);
    let main = "import { url } from './large.js'; import { later } from './common.js';
        export const activate = (api: any) => api.command('go', async () => [url(), await later()]);";
    environment.write_plugin("p", json!({"main": "main.ts"}), main);
}

fn run_once(environment: &TestEnvironment) -> Value {
    let mut daemon = environment.start();
    let value = daemon.run("p", "go", json!(null));
    assert!(daemon.stop().success());
    value
}

fn read_cache_entries(environment: &TestEnvironment) -> BTreeMap<PathBuf, Vec<u8>> {
    let list = |directory: PathBuf| fs::read_dir(directory).into_iter().flatten().map(|found| found.unwrap().path());
    list(environment.path("data/cache")).flat_map(list).map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[test]
fn a_later_start_uses_the_cache_until_the_source_changes() {
    let environment = TestEnvironment::new();
    write_plugin(&environment, "one");
    let first = run_once(&environment);
    let url = json!(url::Url::from_file_path(environment.path("plugins/p/large.js")).unwrap());
    assert_eq!((&first[0], &first[1][0], &first[1][1]), (&url, &json!("small"), &json!("one")));
    let stored = read_cache_entries(&environment);
    assert_eq!(stored.len(), CACHED_MODULES);

    // A module that had to be compiled again would be written again.
    let long_ago = std::time::UNIX_EPOCH;
    stored.keys().for_each(|path| fs::File::open(path).unwrap().set_modified(long_ago).unwrap());
    let rewritten = || stored.keys().filter(|path| fs::metadata(path).unwrap().modified().unwrap() != long_ago).count();
    assert_eq!((run_once(&environment), rewritten()), (first, 0));

    // V8's own check of the source is only its length, which stays the same.
    write_plugin(&environment, "two");
    assert_eq!((run_once(&environment)[1][1].take(), rewritten()), (json!("two"), 1));
}

#[test]
fn a_damaged_cache_changes_nothing_and_is_replaced() {
    let environment = TestEnvironment::new();
    write_plugin(&environment, "one");
    let expected = run_once(&environment);
    let damages: [fn(&mut Vec<u8>); 3] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.iter_mut().rev().take(200).for_each(|byte| *byte ^= 1),
    ];
    for damage in damages {
        let mut damaged = read_cache_entries(&environment);
        for (path, bytes) in &mut damaged {
            damage(bytes);
            fs::write(path, bytes).unwrap();
        }
        assert_eq!(run_once(&environment), expected);
        assert_eq!(
            read_cache_entries(&environment).iter().filter(|(path, bytes)| damaged[*path] != **bytes).count(),
            CACHED_MODULES
        );
    }
}

#[test]
fn the_cache_is_filled_while_the_plugin_runs() {
    let environment = TestEnvironment::new();
    write_plugin(&environment, "one");
    let _daemon = environment.start();
    wait_until("the cache is filled", || (read_cache_entries(&environment).len() == CACHED_MODULES).then_some(()));
}

#[test]
fn the_entries_of_removed_modules_are_deleted() {
    let environment = TestEnvironment::new();
    for build in 0..3 {
        let _ = fs::remove_dir_all(environment.path("plugins/p"));
        environment.write(&format!("plugins/p/chunk-{build}.ts"), "export default 1;");
        let main =
            format!("import n from './chunk-{build}.ts'; export const activate = (api) => api.command('go', () => n);");
        environment.write_plugin("p", json!({}), &main);
        assert_eq!(run_once(&environment), 1);
        assert_eq!(read_cache_entries(&environment).len(), 1);
    }
}

/// A chain of CommonJS files in a package, long enough for a plan of several steps. It sums their numbers.
fn write_package(environment: &TestEnvironment, file_count: usize) {
    for index in 0..file_count {
        let rest = if index + 1 < file_count { format!("require('./{}')", index + 1) } else { "0".to_owned() };
        let code = format!("// {}\nmodule.exports = {index} + {rest};", "x".repeat(3000));
        environment.write(&format!("plugins/p/node_modules/chain/{index}.js"), code);
    }
    environment.write("plugins/p/node_modules/chain/package.json", r#"{"main": "0.js"}"#);
}

#[test]
fn a_later_start_sees_every_change_to_a_package() {
    let environment = TestEnvironment::new();
    let main = "import sum from 'chain'; export const activate = (api) => api.command('go', () => sum);";
    environment.write_plugin("p", json!({}), main);
    let package_file = |name: &str| format!("plugins/p/node_modules/chain/{name}");
    write_package(&environment, 100);
    assert_eq!([run_once(&environment), run_once(&environment)], [4950, 4950]);
    assert_eq!(read_cache_entries(&environment).len(), 101);

    // A file in the plan is removed, and its specifier now resolves to another.
    fs::remove_file(environment.path(&package_file("50.js"))).unwrap();
    environment.write(&package_file("50/index.js"), "module.exports = 1000 + require('../51');");
    assert_eq!([run_once(&environment), run_once(&environment)], [5900, 5900]);

    // The rest of the plan is no longer needed, and part of it is gone.
    environment.write(&package_file("10.js"), "module.exports = 0;");
    fs::remove_file(environment.path(&package_file("11.js"))).unwrap();
    assert_eq!([run_once(&environment), run_once(&environment)], [45, 45]);

    environment.write(&package_file("package.json"), r#"{"main": "99.js"}"#);
    assert_eq!(run_once(&environment), 99);
}

#[test]
fn a_plan_works_when_few_calls_may_be_in_flight() {
    let environment = TestEnvironment::new();
    environment.write_plugin(
        "p",
        json!({}),
        "export const activate = (api) => api.command('go', async () => (await import('chain')).default);",
    );
    write_package(&environment, 100);
    for _ in 0..2 {
        let mut daemon = environment.start_with(&["--limit", "pendingCalls=3"]);
        assert_eq!(daemon.run("p", "go", json!(null)), 4950);
        assert!(daemon.stop().success());
    }
}
