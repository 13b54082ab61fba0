use plugd_protocol::{ErrorCode, Json, RpcError};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{check_tree, parse_markdown};

fn parse_blocks(text: &str) -> Value {
    json!(parse_markdown(text))["children"].take()
}

fn create_text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn create_paragraph(children: impl Into<Value>) -> Value {
    json!({"type": "paragraph", "children": children.into()})
}

fn get_check_error(tree: Value) -> RpcError {
    check_tree(&Json::from_value(&tree)).unwrap_err()
}

#[test]
fn styles_nest_and_end() {
    let styled = |text, styles: &[&str]| json!({"type": "text", "text": text, "styles": styles});
    let expected = [
        create_text("a "),
        styled("b ", &["strong"]),
        styled("c", &["strong", "emphasis", "code"]),
        create_text(" d e"),
    ];
    assert_eq!(parse_blocks("a **b *`c`*** d\ne"), json!([create_paragraph(expected)]));
}

#[test]
fn lists_tables_and_code_keep_their_structure() {
    let item = |label| json!({"type": "stack", "children": [create_paragraph([create_text(label)])]});
    assert_eq!(
        parse_blocks("3. one\n4. [x] two\n\n| *a* | b |\n|-|-|\n| 1 |\n\n```rust ignore\nfn f() {}\n\n```"),
        json!([
            {"type": "list", "start": 3, "items": [item("one"), item("☑ two")]},
            {"type": "table", "columns": ["a", "b"], "rows": [[create_paragraph([create_text("1")]), create_paragraph(json!([]))]]},
            {"type": "code", "language": "rust", "text": "fn f() {}\n"},
        ])
    );
}

#[test]
fn a_byte_order_mark_and_windows_line_ends_change_nothing() {
    let clean = "# Tést\n\n- a\n- b\n\n```\nx\ny\n```\n";
    assert_eq!(parse_blocks(&format!("\u{feff}{}", clean.replace('\n', "\r\n"))), parse_blocks(clean));
}

#[test]
fn html_and_unsafe_links_stay_text_and_images_become_links() {
    assert_eq!(
        parse_blocks("<script>\nx()\n</script>"),
        json!([create_paragraph([create_text("<script>\nx()\n</script>")])])
    );
    assert_eq!(
        parse_blocks("[a](javascript:x()) [b](file:///x) [c](/x) [d](http:x)"),
        json!([create_paragraph([create_text("a b c d")])])
    );
    let link = |url, label| json!({"type": "link", "url": url, "children": [create_text(label)]});
    assert_eq!(
        parse_blocks("![cat](https://example.com/a.png)<a@example.com>"),
        json!([create_paragraph([
            link("https://example.com/a.png", "cat"),
            link("mailto:a@example.com", "a@example.com")
        ])])
    );
}

#[test]
fn deep_nesting_keeps_its_text() {
    for opener in ["> ", "- ", "*a **b ", "!["] {
        let tree = json!({"type": "markdown", "text": format!("{}deep", opener.repeat(20_000))});
        assert!(json!(check_tree(&Json::from_value(&tree)).unwrap()).to_string().contains("deep"), "{opener}");
    }
}

#[test]
fn markdown_inside_a_tree_is_expanded() {
    let tree = json!({"type": "row", "children": [{"type": "markdown", "text": "hi"}]});
    let expanded =
        json!({"type": "row", "children": [{"type": "stack", "children": [create_paragraph([create_text("hi")])]}]});
    assert_eq!(json!(check_tree(&Json::from_value(&tree)).unwrap()), expanded);
}

#[test]
fn an_invalid_tree_is_refused_with_the_cause() {
    let image = |mime_type, data| json!({"type": "image", "mimeType": mime_type, "data": data, "alt": ""});
    for (component, mistake) in [
        (json!("a cell"), "at tree.rows[0][0], there must be a component"),
        (
            json!({"type": "list", "items": [create_text(""), {"type": "text"}]}),
            "rows[0][0].items[1], missing field `text`",
        ),
        (json!({"type": "html", "text": "<b>"}), "unknown variant `html`"),
        (json!({"type": "text", "text": "", "onclick": "x()"}), "unknown field `onclick`"),
        (json!({"type": "link", "url": " JavaScript:x()", "children": []}), "a link's url"),
        (json!({"type": "heading", "level": 0, "children": []}), "a heading's level"),
        (json!({"type": "progress", "value": 50, "label": ""}), "from 0 to 1"),
        (json!({"type": "table", "columns": ["a"], "rows": [[]]}), "one cell for each"),
        (image("image/svg+xml", ""), "an image's mimeType"),
        (image("image/png", "\"><"), "base64"),
    ] {
        let error = get_check_error(json!({"type": "table", "columns": ["a"], "rows": [[component]]}));
        assert!(error.is(ErrorCode::PluginError) && error.message.contains(mistake), "{error}");
    }
}

#[test]
fn a_tree_past_a_limit_is_refused() {
    let deep = (0..32).fold(create_text("x"), |child, _| json!({"type": "stack", "children": [child]}));
    for (tree, limit) in [
        (deep, "deeper than 32"),
        (create_text(&"x".repeat(8 << 20)), "8 MiB"),
        (json!({"type": "markdown", "text": "x\n\n".repeat(25_000)}), "50000 components"),
    ] {
        let error = get_check_error(tree);
        assert!(error.is(ErrorCode::LimitExceeded) && error.message.contains(limit), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_markdown_produces_a_tree_that_passes_the_check(chunks in prop::collection::vec(prop::sample::select(vec![
        "\n", "\n\n", "  ", "> ", "- ", "1. ", "# ", "*", "**", "~~", "`", "```", "|", "|-|-|\n", "[", "![", "](", ")",
        "https://a.b", "javascript:", "<", ">", "é", "[ ] ",
    ]), 0..60)) {
        let tree = Json::from_value(&parse_markdown(&chunks.concat()));
        prop_assert_eq!(json!(check_tree(&tree).unwrap()), json!(tree));
    }
}
