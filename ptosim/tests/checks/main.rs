//! Each kind of finding, and the corrected kernel.

#[path = "../common/mod.rs"]
mod common;

mod blocks;
mod cores;
mod flags;
mod initialization;
mod pipes;
mod scopes;

use common::{Input, Outputs, Stage, format_kernel, make_buffer, make_zeroed_buffer, try_run_kernel};
use ptosim::Options;

const PARAMETERS: &str = "%x: !pto.ptr<f32, gm>, %y: !pto.ptr<f32, gm>";
const ELEMENT_COUNT: usize = 256;

/// Expands each line of `script`. Offsets and counts are in elements; `%u` is the start of the vector buffer.
///
/// | line | op |
/// |---|---|
/// | `load BUFFER OFFSET U_OFFSET COUNT`, `store ...` | a transfer to or from the vector buffer |
/// | `set SOURCE SINK`, `wait SOURCE SINK`, `flag SOURCE SINK` | event 0; `flag` is both |
/// | `vload NAME U_OFFSET`, `vstore NAME U_OFFSET COUNT` | a register access |
///
/// Other lines are ops. A comment stays with its op.
fn format_script(script: &str) -> String {
    let mut body = String::from(
        "%zero = arith.constant 0 : i64 %one = arith.constant 1 : i64 %c0 = arith.constant 0 : index \
         %c1 = arith.constant 1 : index %seven = arith.constant 7.0 : f32 \
         %u = pto.castptr %zero : i64 -> !pto.ptr<f32, ub>\n",
    );
    for (index, line) in script.lines().enumerate() {
        let (code, comment) = line.split_once("//").unwrap_or((line, ""));
        let format_pointer = |base: &str, offset: &str, space: &str| {
            format!(
                "%{space}_offset{index} = arith.constant {offset} : index %{space}{index} = pto.addptr %{base}, \
                 %{space}_offset{index} : !pto.ptr<f32, {space}> -> !pto.ptr<f32, {space}> "
            )
        };
        let format_flag = |op, source, sink| format!("pto.{op}_flag[<PIPE_{source}>, <PIPE_{sink}>, <EVENT_ID0>] ");
        body += &match code.split_whitespace().collect::<Vec<_>>()[..] {
            [direction @ ("load" | "store"), buffer, offset, local_offset, count] => {
                let byte_count = 4 * count.parse::<usize>().unwrap();
                let burst = format!("%bytes{index} nburst(%one, %zero, %zero)");
                let transfer = match direction {
                    "load" => format!(
                        "gm_ub %gm{index}, %ub{index}, %zero, {burst} : !pto.ptr<f32, gm>, !pto.ptr<f32, ub>, i64"
                    ),
                    _ => format!("ub_gm %ub{index}, %gm{index}, {burst} : !pto.ptr<f32, ub>, !pto.ptr<f32, gm>"),
                };
                format_pointer(buffer, offset, "gm")
                    + &format_pointer("u", local_offset, "ub")
                    + &format!(
                        "%bytes{index} = arith.constant {byte_count} : i64 pto.mte_{transfer}, i64, i64, i64, i64"
                    )
            }
            [op @ ("set" | "wait"), source, sink] => format_flag(op, source, sink),
            ["flag", source, sink] => format_flag("set", source, sink) + &format_flag("wait", source, sink),
            ["vload", name, offset] => {
                format_pointer("u", offset, "ub")
                    + &format!("%{name} = pto.vlds %ub{index}[%c0] : !pto.ptr<f32, ub>, index -> !pto.vreg<64xf32>")
            }
            ["vstore", name, offset, count] => {
                format_pointer("u", offset, "ub")
                    + &format!(
                        "%count{index} = arith.constant {count} : i32 \
                         %mask{index}, %rest{index} = pto.plt_b32 %count{index} : i32 -> !pto.mask<b32>, i32 \
                         pto.vsts %{name}, %ub{index}[%c0], %mask{index} : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, index, !pto.mask<b32>"
                    )
            }
            _ => code.into(),
        };
        body += &format!(" //{comment}\n");
    }
    format_kernel(PARAMETERS, &body)
}

/// `x` counts from 1, and `y` is zero.
fn make_inputs() -> [Input; 2] {
    [make_buffer(&Vec::from_iter((1..=ELEMENT_COUNT).map(|value| value as f32))), make_zeroed_buffer(4 * ELEMENT_COUNT)]
}

fn run_text(text: &str, block_count: u32) -> Result<Outputs, String> {
    try_run_kernel(text, Stage::Unchanged, &make_inputs(), &Options { block_count, ..Options::default() })
}

/// Returns `y`.
#[track_caller]
fn expect_no_finding(text: &str, block_count: u32) -> Vec<f32> {
    let outputs = run_text(text, block_count).unwrap_or_else(|message| panic!("{message}\n{text}"));
    assert_eq!(outputs.warnings, "");
    outputs.get_elements(1)
}

/// `message` must name each line of `text` that ends with `// here`, and contain each of `parts`.
#[track_caller]
fn assert_message(message: &str, text: &str, parts: &[&str]) {
    let marked_lines = text.lines().zip(1..).filter(|(line, _)| line.ends_with("// here"));
    let positions: Vec<_> = marked_lines.map(|(_, number)| format!("kernel.pto:{number}:")).collect();
    assert!(!positions.is_empty(), "no line is marked");
    for part in positions.iter().map(String::as_str).chain(parts.iter().copied()) {
        assert!(message.contains(part), "expected `{part}` in:\n{message}\n{text}");
    }
}

/// The kernel must fail without its lines that end with `// fix`, and pass with them. Returns `y`.
#[track_caller]
fn check_finding_in_text(text: &str, block_count: u32, parts: &[&str]) -> Vec<f32> {
    let broken: String = text.split_inclusive('\n').filter(|line| !line.ends_with("// fix\n")).collect();
    assert_message(&run_text(&broken, block_count).expect_err(&broken), &broken, parts);
    expect_no_finding(text, block_count)
}

#[track_caller]
fn check_finding(script: &str, parts: &[&str]) -> Vec<f32> {
    check_finding_in_text(&format_script(script), 1, parts)
}
