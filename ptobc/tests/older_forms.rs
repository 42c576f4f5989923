//! The forms of release 0.60 and earlier that need more than a syntax string.

mod common;

use common::{get_read_error, print_generic, read_source, read_with};
use ptobc::{ReadOptions, Release, Source};

fn build_kernel(arch: &str, body: &str) -> Source {
    let text = format!(
        r#"!whole = !pto.tile_buf<vec, 16x64xf32>
        !half = !pto.tile_buf<vec, 16x32xf32>
        !partial = !pto.tile_buf<vec, 16x64xf32, valid=16x24>
        !l1 = !pto.ptr<f16, l1>
        module attributes {{pto.target_arch = "{arch}"}} {{
          func.func @k(%w: !whole, %h: !half, %p: !partial, %n: index, %l1: !l1, %a: !pto.ptr<f16, l0a>, %b: !pto.ptr<f16, l0b>, %s: i64) {{
            %c0 = arith.constant 0 : index
            %c32 = arith.constant 32 : index
            {body}
            return
          }}
        }}"#
    );
    Source::new("k.pto", text)
}

fn build_simt_function(body: &str) -> Source {
    let function = format!("func.func @f(%i: i32, %f: f32) attributes {{pto.simt_entry}} {{ %r = {body} \n return }}");
    Source::new("k.pto", format!(r#"module attributes {{pto.target_arch = "a5"}} {{ {function} }}"#))
}

#[track_caller]
fn assert_same_module(old: &Source, current: &Source) {
    assert_eq!(print_generic(&read_source(old)), print_generic(&read_source(current)));
}

const SPLIT_OPS: [(&str, &str); 11] = [
    ("pto.convert %i round(r) nosat signed : i32 -> f32", "pto.itof %i signed round(r) : i32 -> f32"),
    ("pto.convert %f round(z) sat unsigned : f32 -> i32", "pto.ftoi %f unsigned round(z) sat : f32 -> i32"),
    ("pto.convert %f round(a) nosat : f32 -> f16", "pto.ftof %f round(a) : f32 -> f16"),
    (
        r#""pto.convert"(%f) <{rounding = #pto.rounding<f>, saturation = #pto.saturation<sat>}> : (f32) -> f16"#,
        "pto.ftof %f round(f) sat : f32 -> f16",
    ),
    ("pto.redux_add %i signed : i32 -> i32", "pto.redux_addi %i : i32 -> i32"),
    ("pto.redux_add %f : f32 -> f32", "pto.redux_addf %f : f32 -> f32"),
    ("pto.redux_max %i unsigned : i32 -> i32", "pto.redux_maxi %i unsigned : i32 -> i32"),
    ("pto.redux_max %f : f32 -> f32", "pto.redux_maxf %f : f32 -> f32"),
    ("pto.redux_min %i signed : i32 -> i32", "pto.redux_mini %i signed : i32 -> i32"),
    ("pto.redux_min %f : f32 -> f32", "pto.redux_minf %f : f32 -> f32"),
    (r#""pto.redux_min"(%f) : (f32) -> f32"#, "pto.redux_minf %f : f32 -> f32"),
];

#[test]
fn a_split_op_becomes_the_op_for_its_types() {
    for (old, current) in SPLIT_OPS {
        assert_same_module(&build_simt_function(old), &build_simt_function(current));
    }
}

#[test]
fn v0_has_the_split_ops_too() {
    // v0 stores the name of an op without an opcode as a string, so another name of that length stands in for it.
    let placeholder = build_simt_function(r#""old.redux_min"(%f) : (f32) -> f32"#);
    let mut file = ptobc::bytecode::encode(&read_source(&placeholder), ptobc::bytecode::Format::V0, false).unwrap();
    let offset = file.windows(4).position(|window| window == b"old.").unwrap();
    file[offset..offset + 3].copy_from_slice(b"pto");
    assert_same_module(&Source::new("k.ptobc", file), &build_simt_function("pto.redux_minf %f : f32 -> f32"));
}

#[test]
fn an_invalid_split_op_is_rejected() {
    let cases = [
        ("pto.convert %i round(r) nosat signed : i32 -> i64", "use `pto.exti` or `pto.trunci`"),
        (r#""pto.convert"(%f) : (f32) -> f16"#, "expected `rounding`"),
        (r#""pto.redux_add"() : () -> f32"#, "expected one operand and one result"),
        ("pto.redux_max %i : i32 -> i32", "signedness"),
        ("pto.redux_max %f signed : f32 -> f32", "signedness"),
    ];
    for (body, expected) in cases {
        let error = get_read_error(&build_simt_function(body));
        assert!(error.contains(expected), "{error}");
    }
}

const OLD_GATHER: &str = "pto.tgather ins(%w, {maskPattern = #pto.mask_pattern<P0101>} : !whole) outs(%h : !half)";

#[test]
fn omitted_fields_take_their_old_values() {
    let divide = |precision| {
        format!(
            "pto.tdiv ins(%w, %w : !whole, !whole) outs(%w : !whole) {{precisionType = #pto<div_precision {precision}>}}"
        )
    };
    let left = "%z = arith.constant 0 : i64 pto.mte_l1_l0a %l1, %a, %s, %s, %z, %z : !l1, !pto.ptr<f16, l0a>, i64, i64, i64, i64";
    let cases = [
        (OLD_GATHER, &*OLD_GATHER.replace("!whole", r#"!whole, "row""#)),
        (&divide("high_precision"), &divide("diff_compensation")),
        ("pto.mte_l1_l0a %l1, %a, %s, %s : !l1, !pto.ptr<f16, l0a>, i64, i64", left),
        (r#""pto.mte_l1_l0a"(%l1, %a, %s, %s) : (!l1, !pto.ptr<f16, l0a>, i64, i64) -> ()"#, left),
        (
            "pto.mte_l1_l0b %l1, %b, %s, %s {transpose = true} : !l1, !pto.ptr<f16, l0b>, i64, i64",
            &left.replace("l0a", "l0b").replace("%a", "%b").replace("%z :", "%z {transpose = true} :"),
        ),
        (
            "%v = pto.subset %w[%c0, %c32] sizes [16, 32] : !whole",
            "%v = pto.subview %w[%c0, %c32] sizes [16, 32] : !whole",
        ),
        (
            r#"%v = "pto.subset"(%w, %c0, %c32) <{sizes = [16, 32]}> : (!whole, index, index) -> !half"#,
            "%v = pto.subview %w[%c0, %c32] sizes [16, 32] : !whole",
        ),
        (
            "%v = pto.subset %p[%c0, %c0] sizes [16, 32] : !partial",
            "%r = arith.constant 16 : index %c = arith.constant 24 : index
             %v = pto.subview %p[%c0, %c0] sizes [16, 32] valid [%r, %c] : !partial",
        ),
        (
            "%v = pto.subset %w[%c0, %n] sizes [16, 32] : !whole",
            "%r = arith.constant 16 : index %c = pto.constant 32 : index
             %v = pto.subview %w[%c0, %n] sizes [16, 32] valid [%r, %c] : !whole",
        ),
    ];
    for (old, current) in cases {
        assert_same_module(&build_kernel("a5", old), &build_kernel("a5", current));
    }
}

#[test]
fn each_repetition_in_a_long_input_is_upgraded() {
    let repeat = |line: &dyn Fn(usize) -> String| build_kernel("a5", &(0..200).map(line).collect::<String>());
    let old = repeat(&|_| "pto.mte_l1_l0a %l1, %a, %s, %s : !l1, !pto.ptr<f16, l0a>, i64, i64\n".to_owned());
    let current = repeat(&|index| {
        format!(
            "%z{index} = arith.constant 0 : i64\npto.mte_l1_l0a %l1, %a, %s, %s, %z{index}, %z{index} : !l1, !pto.ptr<f16, l0a>, i64, i64, i64, i64\n"
        )
    });
    assert_same_module(&old, &current);
}

#[test]
fn a_form_with_another_meaning_names_its_replacement() {
    let early_signal = format!("{OLD_GATHER} pto.sync.set <PIPE_FIX>, 0");
    let cases = [
        ("%v = pto.subset %p[%c0, %n] sizes [16, 32] : !partial", "use `pto.subview` with `valid"),
        ("%v = pto.subset %w[%c0] sizes [16, 32] : !whole", "expected two offsets"),
        ("pto.sync.wait <PIPE_MTE1>, 16", "`pto.wait_intra_block`"),
        (&early_signal, "`pto.set_intra_block`"),
    ];
    for (body, expected) in cases {
        let error = get_read_error(&build_kernel("a5", body));
        assert!(error.contains(expected), "{error}");
    }
    let options = ReadOptions { release: Some(Release::V0_60), ..ReadOptions::default() };
    for module in
        [read_source(&build_kernel("a3", &early_signal)), read_with(&build_kernel("a5", &early_signal), options)]
    {
        assert!(print_generic(&module).contains("pto.sync.set"));
    }
}
