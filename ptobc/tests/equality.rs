//! Structural equality of modules, and the round trips that are checked with it.

mod common;

use common::{load_valid_sources, parse_text, read_with};
use ptobc::{Keep, ReadOptions};

const KERNEL: &str = r#"
func.func @f(%a: i32, %b: i32) -> i32 attributes {note = [{depth = 0.0 : f32}]} {
  %sum = arith.addi %a, %b : i32
  %wide = "other.op"(%sum) ({
    "other.use"(%later) : (i8) -> ()
    %later = "other.def"() : () -> i8
    %last = "other.def"() : () -> i8
  }) : (i32) -> !pto.ptr<f16, gm>
  cf.br ^one(%sum : i32)
^one(%x: i32):
  return %x : i32
^two(%y: i32):
  return %y : i32
}"#;

#[test]
fn equality_ignores_names_locations_and_syntax() {
    let equivalent = KERNEL
        .replace("%sum", "%7")
        .replace("^one", "^bb5")
        .replace("%b : i32", "%b overflow<none> : i32 loc(\"add.py\":1:2)")
        .replace("0.0", "0x0");
    assert_eq!(
        parse_text(KERNEL).first_difference(&parse_text(equivalent)).map(|difference| difference.to_string()),
        None
    );
}

#[test]
fn the_first_difference_is_named() {
    let changes = [
        ("arith.addi", "arith.subi"),
        ("%a, %b :", "%b, %a :"),
        ("%b : i32", "%b overflow<nsw> : i32"),
        ("%b : i32", "%b {extra} : i32"),
        ("0.0", "-0.0"),
        ("f16, gm", "f16, ub"),
        ("other.use", "other.read"),
        ("\"(%later)", "\"(%last)"),
        ("br ^one", "br ^two"),
        ("^two(%y: i32)", "^two(%y: i32, %z: i1)"),
        ("  })", "  \"other.end\"() : () -> () })"),
        ("  })", "  }, {})"),
        ("return %y : i32", "return %y : i32 ^three: return %a : i32"),
    ];
    let named = changes.map(|(old, new)| {
        let original = parse_text(KERNEL);
        let changed = parse_text(KERNEL.replace(old, new));
        assert!(changed.first_difference(&original).is_some(), "{new}");
        original.first_difference(&changed).expect(new).to_string()
    });
    insta::assert_snapshot!(named.join("\n"));
}

#[test]
fn each_kernel_round_trips_and_differs_from_the_next() {
    let sources = load_valid_sources();
    let options = ReadOptions { keep: Keep::DebugInfo, ..Default::default() };
    let modules: Vec<_> = sources.iter().map(|source| read_with(source, options)).collect();
    for (source, module) in sources.iter().zip(&modules) {
        ptobc::roundtrip(module).unwrap_or_else(|error| panic!("{}", error.render(source)));
    }
    assert!(modules.windows(2).all(|pair| pair[0].first_difference(&pair[1]).is_some()));
}
