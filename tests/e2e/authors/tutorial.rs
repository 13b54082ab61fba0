//! Follows docs/tutorial.md word for word.

use super::{assert_text_contains, create_real_agents_command, run_expecting_success};
use crate::harness::TestEnvironment;

const END_OF_STEP: &str = "--- end of step ---";

/// An `sh` block is run, a block with a file's name is saved, and a `text` block is what the step before prints.
#[test]
fn the_tutorial_leads_from_nothing_to_a_call_from_claude_code() {
    let page = std::fs::read_to_string(TestEnvironment::get_source_path("docs/tutorial.md")).unwrap();
    let (mut script, mut expected) = (String::from("exec 2>&1\n"), Vec::new());
    for block in page.split("\n```").skip(1).step_by(2) {
        let (kind, content) = block.split_once('\n').unwrap();
        match kind.split_once(' ') {
            Some((_, file)) => script += &format!("cat > {file} <<'END'\n{content}\nEND\n"),
            None if kind == "sh" => script += &format!("{content}\necho '{END_OF_STEP}'\n"),
            None => expected.push(content),
        }
    }
    let environment = TestEnvironment::new();
    environment.write("home/.gitconfig", "[user]\nname = T\nemail = t@example.com\n");
    let printed = run_expecting_success(&mut create_real_agents_command(&environment, &script));
    assert_eq!((printed.matches(END_OF_STEP).count(), expected.len()), (4, 4));
    printed.split(END_OF_STEP).zip(expected).for_each(|(step, expected)| assert_text_contains(step, &[expected]));
}
