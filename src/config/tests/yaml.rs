use super::{MINIMAL, assert_one_error};
use crate::config::yaml::Document;

fn json(text: &str) -> String {
    Document::parse(text, "y").unwrap().root.to_json()
}

fn error(text: &str) -> String {
    Document::parse(text, "y").unwrap_err().0
}

#[test]
fn json_keeps_the_digits_of_numbers_and_the_quotes_of_strings() {
    assert_eq!(
        json("[1.10, -0, 1e400, 123456789012345678901234567890, '1', !!str 2, 007, 2026-01-01T00:00:00Z, \"a\\n\"]"),
        r#"[1.10,-0,1e400,123456789012345678901234567890,"1","2","007","2026-01-01T00:00:00Z","a\n"]"#
    );
    assert_eq!(
        json("a:\nb: ~\nc: 'null'\nd: True\ne: no\nf: ''\n1: {}"),
        r#"{"a":null,"b":null,"c":"null","d":true,"e":"no","f":"","1":{}}"#
    );
}

#[test]
fn spans_are_bytes() {
    let document = Document::parse("# é\né: 'ü''' # ö\nb: { c: [1, é ] } # ö\nd:\n  - x\n  - y\n\ne:\n", "y").unwrap();
    let written = |key| &document.text[document.root.get(key).unwrap().span.clone()];
    assert_eq!(["é", "b", "e"].map(written), ["'ü'''", "{ c: [1, é ] }", "e"]);
    assert!(written("d").ends_with("x\n  - y"));
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    assert_eq!(
        json("- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {<<: [*a, *b], x: 3}"),
        r#"[{"x":1,"y":1},{"y":2,"z":2},{"y":1,"z":2,"x":3}]"#
    );
}

#[test]
fn what_would_be_lost_in_silence_is_refused() {
    assert!(error("a: 1\na: 2").contains("`a` is given twice"));
    assert!(error("a: 1\n---\nb: 2").contains("a second YAML document"));
    assert!(error("a: 1\n\0b: 2").contains("NUL"));
    assert!(error("<<: 1").contains("merges only maps"));
    assert!(error("a: &a [*a]").contains("inside its own anchor"));
}

#[test]
fn size_depth_and_expansion_are_limited() {
    assert!(error(&"#".repeat(5 << 20)).contains("larger than 4 MiB"));
    assert!(error(&"- ".repeat(100_000)).contains("64 levels"));
    assert!(error(&"[".repeat(100_000)).contains("nest it less"));
    let levels = |count: usize, width: usize| {
        let level = |at: usize| format!("a{at}: &a{at} [{}]\n", format!("*a{}, ", at - 1).repeat(width));
        format!("a0: &a0 x\n{}", (1..count).map(level).collect::<String>())
    };
    assert!(error(&levels(30, 9)).contains("aliases expand to more than"));
    assert!(error(&levels(100, 1)).contains("64 levels"));
}

#[test]
fn what_pasting_leaves_behind_is_named() {
    assert_one_error(&format!("```yaml\n{MINIMAL}```\n"), &[], "a Markdown code fence");
    assert_one_error(&MINIMAL.replacen(' ', "\u{a0}", 1), &[], "a no-break space");
}
