//! The schema compiler: its output, and the errors that name a file and a definition.

#[path = "../build/compiler/mod.rs"]
mod compiler;

const VALID_SCHEMA: &str = r##"
[type]
index = { id = 0, kind = "index" }

[enum]
mode = { id = 0, spelling = "#test.mode", cases = "fast exact" }

[family.unary]
summary = "A unary op."
operands = ["source: index"]
results = ["result: =source"]
syntax = "$source attr-dict : type($source)"

[op."test.first"]
id = 1
like = "unary"
"##;

fn compile_with_op(definition: &str) -> Result<String, Vec<String>> {
    let second = format!("[op.\"test.second\"]\nlike = \"unary\"\n{definition}");
    compiler::compile_schema(&[("valid.toml".into(), VALID_SCHEMA.into()), ("new.toml".into(), second)])
}

#[test]
fn a_valid_op_definition_gets_a_constant() {
    assert!(compile_with_op("id = 2").unwrap().contains("pub const TEST_SECOND: OpKind = OpKind(2);"));
}

#[test]
fn each_error_names_its_file_and_definition() {
    let cases = [
        ("id = 1", "id 1 is also the id of test.first"),
        ("", "no `id`"),
        ("id = 2\nsyntax = \"$sauce\"", "no field `sauce`"),
        ("id = 2\nsyntax = \"{? $source\"", "`?}` is missing"),
        ("id = 2\nsyntax = \"type($source) $source\"", "an operand that precedes it"),
        ("id = 2\nsintax = \"\"", "unknown field `sintax`"),
        ("id = 2\noperands = [\"source: indx\"]", "`indx` is not a field, type, class or definition"),
        ("id = 2\noperands = [\"source: any\", \"source: any\"]", "two fields are named `source`"),
        ("id = 2\nrules = [\"rank(source) ==\"]", "expected a value"),
        ("id = 2\nrules = [\"girth(source) == 1\"]", "no function `girth`"),
        ("id = 2\nrules = [\"rank(source, 1) == 1\"]", "cannot take 2 arguments"),
        ("id = 2\nattributes = [\"mode: mode = slow\"]", "no enum case `slow`"),
        ("id = 2\nattributes = [\"mode: mood\"]", "unknown attribute kind `mood`"),
        ("id = 2\ntraits = [\"pore\"]", "no trait `pore`"),
        ("id = 2\nwrites = [\"result\"]", "no operand `result`"),
        ("id = 2\nrules = [\"rank(source 1)\"]", "expected `,` or `)` before `1)`"),
        ("id = 2\nrules = [\"(1 == 1\"]", "expected `)` at the end"),
        ("id = 2\nrules = [\"1 == 1 2\"]", "expected an operator before `2`"),
        ("id = 2\nrules = [\"kind(source) == 'index\"]", "expected a closing quote"),
        ("id = 2\nsyntax = \"$source type(source)\"", "expected a field before `source)`"),
        ("id = 2\nsyntax = \"$source^written\"", "`^written` must follow an attribute"),
        ("id = 2\nsyntax = \"attr-dict(defaults sorted)\"", "`attr-dict` has no option `sorted`"),
        ("id = 2\nsyntax = \"$source → x\"", "expected an ASCII character before `→ x`"),
        ("id = 2\nview_of = \"result\"", "no operand `result`"),
        ("id = 2\nview_of = \"source\"\noperands = [\"source?: index\"]", "must not be optional or variadic"),
        ("id = 2\nview_of = \"source\"\nresults = []", "requires 1 result, but the op has 0"),
        ("id = 2\nin_place = { written = \"source\", read = \"source\" }", "`source` is not in `writes`"),
        ("id = 2\nsince = 1", "revision 2 or later"),
        ("id = 2\nadded = { sauce = 2 }", "no field `sauce`"),
        ("id = 2\nadded = { result = 2 }", "must be optional, variadic or have a default"),
        (
            "id = 2\nchanged = [{ since = 2, attribute = \"source\", was = \"1\" }]",
            "no attribute `source` with a default",
        ),
    ];
    for (definition, expected) in cases {
        let errors = compile_with_op(definition).expect_err(definition);
        assert!(
            matches!(&errors[..], [only] if only.starts_with("new.toml: test.second: ") && only.contains(expected)),
            "{errors:?}"
        );
    }
}

#[test]
fn colliding_constants_require_an_explicit_name() {
    let definition = "id = 2\nattributes = [\"padValue: i32\", \"pad_value: i32\"]\n";
    let errors = compile_with_op(definition).unwrap_err();
    assert!(errors[0].contains("`padValue` and `pad_value` both map to the constant `PAD_VALUE`"), "{errors:?}");

    let tables = compile_with_op(&format!("{definition}[field_constant]\npadValue = \"OTHER\"")).unwrap();
    assert!(tables.contains("pub const OTHER: FieldName = FieldName(0);"));
    assert_eq!(
        compile_with_op("id = 2\n[field_constant]\nsauce = \"X\"").unwrap_err(),
        ["new.toml: sauce: no field `sauce`"]
    );
}

#[test]
fn invalid_keyword_sets_are_rejected() {
    for (cases, expected) in [("A B A", "duplicate keyword `A`"), ("B=A A", "alias `B` must follow the keyword `A`")] {
        let errors =
            compile_with_op(&format!("id = 2\n[keyword.letter]\nsummary = \"A letter.\"\ncases = \"{cases}\""));
        assert_eq!(errors.unwrap_err(), [format!("new.toml: letter: {expected}")]);
    }
}

#[test]
fn revisions_are_collected_into_a_history() {
    let definition = r#"
        id = 2
        since = 2
        attributes = ["mode: mode = exact", "speed?: pace"]
        added = { speed = 3 }
        changed = [{ since = 4, attribute = "mode", was = "fast" }]

        [enum]
        pace = { id = 1, cases = "walk run=5", since = 3, added = { run = 4 } }"#;
    let tables = compile_with_op(definition).unwrap();
    let history = [
        "History{latest:4,additions:&[(Item::Enum(EnumKind(1)),3),(Item::Case(EnumKind(1),5),4),",
        "(Item::Op(OpKind(2)),2),(Item::Field(OpKind(2),3),3)],",
        "changed_defaults:&[ChangedDefault{op:OpKind(2),slot:0,since:4,was:Literal::Int(0)}]}",
    ];
    assert!(tables.contains(&history.concat()), "{tables}");
}
