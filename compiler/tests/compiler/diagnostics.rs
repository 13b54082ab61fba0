//! Diagnostics for an invalid source, and their locations.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::project::{HANDLER, HEADER, MANIFEST, Project, format_skill_entry, list_diagnostics};

#[track_caller]
fn check_errors(project: &Project, expected: &[&str]) {
    assert_eq!(list_diagnostics(&project.run_expecting_failure("compile --no-providers")), expected);
    assert!(project.read_outputs().is_empty());
}

/// One skill a line, from line 7.
fn create_project(skills: &[(&str, &[&str], &str)]) -> Project {
    let lines: String =
        skills.iter().map(|(id, required, extra_keys)| format_skill_entry(id, required, extra_keys)).collect();
    Project::new(&format!("skills:\n{lines}"), &skills.iter().map(|(id, ..)| *id).collect::<Vec<_>>())
}

#[test]
fn one_run_shows_every_error_with_its_source() {
    let manifest = "\
licence: MIT # Übrigens
categories:
  - {id: café, name: Café, description: [oops]}
skills:
  - id: review
    description: Review.
    status: activ
    required_skills:
      - {skill_id: reveiw, reason: R.}
hooks:
  preToolUse:
    - {handler: gaurd.mjs, tools: [bash], timeout: 0}
";
    let project = Project::new(manifest, &["review", "forgotten"]);
    project.replace(MANIFEST, "1.0.0", "1.0");
    project.replace(MANIFEST, "gemini", "gemni");
    project.write("plugin/skills/review/SKILL.md", "# Review\n\nSee the\t[guide](guide.md). \u{1b}[2J\n");
    project.write("plugin/hooks/guard.mjs", "");
    let run = project.run("validate");
    assert_eq!(run.code, 1);
    insta::assert_snapshot!(run.stderr);
}

#[test]
fn an_error_does_not_hide_what_an_agent_would_drop() {
    let manifest =
        format!("skills: [{{id: a, description: {}}}]\nhooks: {{setup: [{{handler: gone.mjs}}]}}", "x".repeat(1025));
    let report = Project::new(&manifest, &["a"]).run_expecting_failure("validate --provider copilot");
    assert_eq!(list_diagnostics(&report), ["unsupported-event :7", "description-too-long :6", "missing-file :7"]);
}

#[test]
fn json_contains_the_file_line_column_and_excerpt() {
    let project = Project::new("author: {name: Zoë, emial: z@example.com}\n", &[]);
    let expected = json!([{
        "severity": "error",
        "code": "unknown-key",
        "message": "unknown key `emial` in `author`",
        "help": "did you mean `email`?",
        "file": MANIFEST,
        "line": 6,
        "column": 21,
        "excerpt": "author: {name: Zoë, emial: z@example.com}",
    }]);
    assert_eq!(project.run_expecting_failure("validate")["diagnostics"], expected);
}

#[test]
fn each_malformed_value_is_an_error() {
    let long_id = format!("categories: [{{id: {}, name: N, description: D}}]", "a".repeat(65));
    for (line, code) in [
        ("name: again", "duplicate-key"),
        ("license: a: b", "yaml-syntax"),
        ("keywords: &a [*a]", "yaml-syntax"),
        ("--- {second: document}", "yaml-syntax"),
        ("license: ' '", "invalid-value"),
        ("keywords: one", "invalid-value"),
        ("author: Someone", "invalid-value"),
        ("categories: [{id: a--b, name: N, description: D}]", "invalid-id"),
        (&long_id, "invalid-id"),
        ("hooks: {PreToolUse: []}", "unknown-key"),
        ("hooks: {stop: [{handler: ../x.mjs}]}", "invalid-value"),
        ("hooks: {stop: [{handler: h.js}]}", "invalid-value"),
        ("hooks: {stop: [{handler: h.mjs, command: x}]}", "invalid-value"),
        ("hooks: {stop: [{handler: h.mjs, matcher: x}]}", "invalid-value"),
        ("hooks: {stop: [{timeout: 1}]}", "invalid-value"),
        ("config: {skill_dependency_depth_limit: 0}", "invalid-value"),
        ("mcp_servers: {a: {command: x, url: 'https://example.com'}}", "invalid-value"),
        ("mcp_servers: {a: {command: x, args: one}}", "invalid-value"),
        ("mcp_servers: {a: {command: x, arg: [one]}}", "unknown-key"),
        ("mcp_servers: {a: {command: x}, a: {command: y}}", "duplicate-key"),
        ("lsp_servers: {a: {command: x}}", "invalid-value"),
        ("overrides: {cluade: {manifest: {a: 1}}}", "unknown-provider"),
        ("overrides: {kimi: {hook_file: {a: 1}}}", "invalid-value"),
        ("hooks: {stop: [{handler: h.mjs, tools: [shell]}]}", "invalid-value"),
        ("hooks: {preToolUse: [{handler: h.mjs, tools: []}]}", "invalid-value"),
        ("hooks: {preToolUse: [{handler: h.mjs, tools: ['native:a|b']}]}", "invalid-value"),
        ("plugd: {hook_permissions: {}}", "invalid-value"),
        ("plugd: {sandbox_hooks: true, hook_permissions: {fs.raed: [workspace]}}", "refused-by-plugd"),
        ("plugd: {sandbox_hooks: true, hook_permissions: {fs.read: workspace}}", "refused-by-plugd"),
        ("plugd: {tools: nowhere}", "missing-file"),
        ("plugd: {tools: tools}", "refused-by-plugd"),
    ] {
        let project = Project::new(line, &[]);
        project.write("plugin/hooks/h.mjs", HANDLER);
        project.write_tools(json!({ "fs.read": ["wrkspace"] }));
        let mut diagnostics = list_diagnostics(&project.run_expecting_failure("validate --no-providers"));
        diagnostics.retain(|diagnostic| !diagnostic.starts_with("stray-file"));
        assert_eq!(diagnostics, [format!("{code} :6")], "{line}");
        assert_eq!(project.run("validate").code, 1, "{line}");
    }
}

#[test]
fn schema_1_has_no_hooks_and_no_manual_only_skills() {
    let project = Project::new("hooks: {}\nskills: [{id: a, description: A., disable_model_invocation: true}]", &["a"]);
    project.replace(MANIFEST, "schema_version: 2", "schema_version: 1");
    check_errors(&project, &["needs-schema-2 :6", "needs-schema-2 :7"]);
}

#[test]
fn bad_requirements_are_errors() {
    let project = create_project(&[
        ("unknown", &["nobody"], ""),
        ("twice", &["unknown", "unknown"], ""),
        ("itself", &["itself"], ""),
        ("hen", &["egg"], ""),
        ("egg", &["hen"], ""),
        ("hasty", &["sketch"], ""),
        ("nostalgic", &["gone"], ""),
        ("sketch", &["gone"], "status: draft"),
        ("gone", &[], "status: archived, archive: {reason: R.}"),
    ]);
    let expected = [
        "unknown-skill :7",
        "duplicate-id :8",
        "self-requirement :9",
        "requirement-cycle :11",
        "unshipped-requirement :12",
        "unshipped-requirement :13",
    ];
    check_errors(&project, &expected);
}

#[test]
fn bad_ids_categories_and_notices_are_errors() {
    let project = create_project(&[
        ("a", &[], "category_id: nowhere"),
        ("a", &[], ""),
        ("b", &[], "status: deprecated"),
        ("c", &[], "archive: {reason: R.}"),
        ("d", &[], "status: archived, archive: {reason: R., replacement_skill_id: d}"),
        ("e", &[], "status: archived, archive: {reason: R., replacement_skill_id: nobody}"),
    ]);
    let expected = [
        "unknown-category :7",
        "duplicate-id :8",
        "missing-key :9",
        "invalid-value :10",
        "invalid-replacement :11",
        "unknown-skill :12",
    ];
    check_errors(&project, &expected);
}

#[test]
fn a_deprecated_requirement_and_an_unreached_skill_only_warn() {
    let project = create_project(&[
        ("a", &["old"], ""),
        ("old", &[], "status: deprecated, deprecation: {reason: R., instructions: I.}"),
        ("lonely", &[], "visibility: internal"),
    ]);
    assert_eq!(
        list_diagnostics(&project.run_expecting_success("compile")),
        ["deprecated-requirement :7", "unreachable-skill :9"]
    );
}

#[test]
fn errors_in_skill_directories_are_errors() {
    let project = create_project(&[("a", &["b"], ""), ("b", &[], ""), ("c", &[], ""), ("d", &[], "")]);
    let marker = "<!-- PLUGIN-COMPILER:REQUIRED-SKILLS -->\n";
    project.write("plugin/skills/a/SKILL.md", format!("\u{feff}---\r\nname: a\r\n\r\n{marker}{marker}"));
    project.write("plugin/skills/a/skills/x.txt", "");
    project.write("plugin/skills/b/SKILL.md", b"# B\nCaf\xe9\n");
    symlink(project.path(MANIFEST), project.path("plugin/skills/c/link")).unwrap();
    std::fs::remove_file(project.path("plugin/skills/d/SKILL.md")).unwrap();
    let expected = [
        "missing-file :10",
        "frontmatter plugin/skills/a/SKILL.md:1",
        "duplicate-marker plugin/skills/a/SKILL.md:5",
        "reserved-path plugin/skills/a/skills/x.txt",
        "not-utf8 plugin/skills/b/SKILL.md:2",
        "symlink plugin/skills/c/link",
    ];
    check_errors(&project, &expected);
}

#[test]
fn only_links_that_break_after_installing_are_dead() {
    let project = create_project(&[("a", &["b"], ""), ("b", &[], ""), ("c", &[], "")]);
    let live = "[1](notes/día%201.md#top) [2](<notes/día 1.md>) [3](notes/) [4](#here) [5](https://example.com/x) \
                [6](mailto:a@example.com) [7](skills/b/SKILL.md) `[8](code.md)`\n\n```\n[9](fenced.md)\n```\n";
    project.write("plugin/skills/a/SKILL.md", live);
    project.write("plugin/skills/a/notes/día 1.md", "[back](../SKILL.md)");
    project.run_expecting_success("validate");

    let dead = "[1](gone.md)\n![2](../../b/gone.md)\n[3](/etc/hosts)\n[4](../skills/c/SKILL.md)\n\n[5]: gone.md\n";
    project.write("plugin/skills/a/notes/día 1.md", dead);
    let expected = [1, 2, 3, 4, 6].map(|line| format!("dead-link plugin/skills/a/notes/día 1.md:{line}"));
    assert_eq!(list_diagnostics(&project.run_expecting_failure("validate")), expected);
}

#[test]
fn what_an_agent_would_silently_drop_is_reported_for_that_agent_alone() {
    let manifest = format!(
        "skills:
  - {{id: long, description: {}}}
  - {{id: fits, description: {}, disable_model_invocation: true}}
hooks:
  sessionEnd: [{{handler: h.mjs}}]
  preCompact: [{{handler: h.mjs}}]
  preToolUse: [{{handler: h.mjs, tools: [read], timeout: 590}}, {{handler: h.mjs, tools: [read], timeout: 590}}]
plugd: {{tools: tools}}",
        "x".repeat(1025),
        "é".repeat(1024),
    );
    let project = Project::new(&manifest, &["long", "fits"]);
    project.write("plugin/hooks/h.mjs", HANDLER);
    project.write_tools(json!({ "fs.read": ["workspace"] }));
    project.write("skills/README.md", "An older catalog.");
    let get_diagnostics =
        |providers: &str| list_diagnostics(&project.run_expecting_success(&format!("compile --provider {providers}")));

    assert_eq!(get_diagnostics("claude"), ["timeout-capped :10"]);
    assert_eq!(get_diagnostics("codex"), ["unsupported-tool :12", "unsupported-tool :12", "timeout-capped :10"]);
    assert_eq!(get_diagnostics("copilot"), ["description-too-long :7", "not-standard :13"]);
    assert_eq!(get_diagnostics("gemini"), ["manual-only-not-enforced :8", "event-differs :11"]);
    assert!(get_diagnostics("claude,gemini").contains(&"shared-hook-file :12".to_owned()));
    assert_eq!(
        get_diagnostics("kimi"),
        ["timeout-capped :12", "workspace-differs :13", "readme-as-skill skills/README.md"]
    );
    assert_eq!(project.json("kimi.plugin.json")["hooks"][1]["timeout"], 600);
}

#[test]
fn a_node_module_in_a_sandboxed_handler_is_reported() {
    let project = Project::new("hooks: {sessionStart: [{handler: h.mjs}]}\nplugd: {sandbox_hooks: true}", &[]);
    for import in ["import fs from 'node:fs';", "import fs from \"fs/promises\";", "await import('node:zlib');"] {
        project.write("plugin/hooks/h.mjs", format!("{HANDLER} import a from './fs.mjs';\n{import}"));
        assert_eq!(
            list_diagnostics(&project.run_expecting_success("validate")),
            ["node-import plugin/hooks/h.mjs:2"],
            "{import}"
        );
    }
}

#[test]
fn a_handler_without_handle_is_reported() {
    let project = Project::new("hooks: {stop: [{handler: h.mjs}]}", &[]);
    let get_diagnostics = |module: &str| {
        project.write("plugin/hooks/h.mjs", module);
        list_diagnostics(&project.run_expecting_success("validate --no-providers"))
    };
    for module in ["export function handler() {}", "export default () => {};", "function handle() {}"] {
        assert_eq!(get_diagnostics(module), ["missing-export :6"], "{module}");
    }
    for module in ["export const handle=()=>{};", "export { guard as handle };", "export * from './other.mjs';"] {
        assert!(get_diagnostics(module).is_empty(), "{module}");
    }
}

#[test]
fn a_registration_that_would_never_fire_is_reported() {
    let hooks = "hooks:
  fileChanged: [{handler: h.mjs}]
  permissionRequest: [{handler: h.mjs, tools: [write]}]
  # sessionStart: [{handler: h.mjs}]";
    let project = Project::new(hooks, &[]);
    project.write("plugin/hooks/h.mjs", HANDLER);
    let get_diagnostics = || list_diagnostics(&project.run_expecting_success("validate --provider claude,copilot"));
    assert_eq!(get_diagnostics(), ["unsupported-event :7", "nothing-watched :7", "event-differs :8"]);

    project.replace(MANIFEST, "# ", "");
    project.replace(MANIFEST, "[write]", "[write, edit]");
    assert_eq!(get_diagnostics(), ["unsupported-event :7"]);
}

#[test]
fn requirements_that_multiply_or_nest_past_the_limit_are_refused() {
    // Every skill requires the next `width`, which doubles the copies at each step or makes one long chain.
    for (count, width) in [(32, 2), (1500, 1)] {
        let ids: Vec<String> = (0..count).map(|index| format!("s{index}")).collect();
        let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
        let skills: Vec<_> =
            (0..count).map(|index| (ids[index], &ids[index + 1..count.min(index + 1 + width)], "")).collect();
        let report = create_project(&skills).run_expecting_failure("validate");
        assert_eq!(report["diagnostics"][0]["code"], "too-large");
    }
}

#[test]
fn yaml_that_multiplies_or_nests_past_the_limit_is_refused() {
    let aliases = (1..40).map(|level| format!("k{level}: &k{level} [*k{0}, *k{0}]\n", level - 1));
    for yaml in [format!("k0: &k0 x\n{}", aliases.collect::<String>()), format!("keywords: {}", "[".repeat(100_000))] {
        let project = Project::empty();
        project.write(MANIFEST, format!("{HEADER}{yaml}"));
        assert_eq!(project.run_expecting_failure("validate")["diagnostics"][0]["code"], "yaml-syntax");
    }
}
