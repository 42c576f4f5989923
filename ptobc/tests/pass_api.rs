//! The pass API: `Edits`, `UseLists` and `Parents`.

use ptobc::Source;
use ptobc::ir::{BlockId, Edits, Module, Op, OpId, Parents, TypeId, Use, UseLists, ValueId};
use ptobc::schema::{fields, ops};

/// The tests identify each constant by its value.
const KERNEL: &str = "func.func @f(%condition: i1) -> i32 {
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  scf.if %condition {
    %c3 = arith.constant 3 : i32
    %sum = arith.addi %c1, %c3 : i32
  }
  %product = arith.muli %c1, %c1 : i32
  return %product : i32
}";

const NESTED_SCOPE_KERNEL: &str = "func.func @f(%condition: i1) {
  pto.vecscope {
    %c1 = arith.constant 1 : i32
    scf.if %condition {
      %c2 = arith.constant 2 : i32
    }
  }
  return
}";

fn parse_module(text: &str) -> Module {
    ptobc::read(&Source::new("f.pto", text), &Default::default()).unwrap()
}

/// The value of a constant, or the name of any other op without its dialect.
fn get_label(op: Op) -> String {
    match op.results().next().and_then(|result| op.module().constant_int(result)) {
        Some(value) => value.to_string(),
        None => op.name().split_once('.').unwrap().1.to_owned(),
    }
}

fn find_op(module: &Module, label: &str) -> OpId {
    module.root().find(&mut |op| get_label(op) == label).unwrap().id()
}

fn find_result(module: &Module, label: &str) -> ValueId {
    module.op(find_op(module, label)).results().next().unwrap()
}

fn find_body(module: &Module, label: &str) -> BlockId {
    module.op(find_op(module, label)).entry_block(0).unwrap()
}

fn create_constant(module: &mut Module, value: i64) -> OpId {
    let value = module.int(TypeId::I32, value);
    module.build(ops::ARITH_CONSTANT).attr(fields::VALUE, value).results([TypeId::I32]).finish()
}

/// The labels of the ops in `parent`, with nested ops in braces.
fn format_children(parent: Op) -> String {
    let format_op = |op: Op| {
        if op.regions().is_empty() { get_label(op) } else { format!("{}{{{}}}", get_label(op), format_children(op)) }
    };
    parent.children().map(format_op).collect::<Vec<_>>().join(" ")
}

/// Applies `edits`, verifies the module, and returns the formatted body of its function.
fn apply_and_format(module: &mut Module, edits: Edits) -> String {
    module.apply_edits(module.root().id(), edits);
    ptobc::verify(module).unwrap();
    format_children(module.op(find_op(module, "func")))
}

fn get_operands<'m>(module: &'m Module, label: &str) -> &'m [ValueId] {
    module.op(find_op(module, label)).operands()
}

#[test]
fn empty_edits_change_nothing() {
    let mut module = parse_module(KERNEL);
    assert!(Edits::default().is_empty());
    assert_eq!(apply_and_format(&mut module, Edits::default()), "1 2 if{3 addi yield} muli return");
}

#[test]
fn insertions_keep_call_order() {
    let mut module = parse_module(KERNEL);
    let mut edits = Edits::default();
    edits.insert_before(find_op(&module, "2"), [20, 21].map(|value| create_constant(&mut module, value)));
    edits.insert_before(find_op(&module, "2"), [create_constant(&mut module, 22)]);
    edits.insert_after(find_op(&module, "1"), [create_constant(&mut module, 10)]);
    edits.insert_after(find_op(&module, "1"), [create_constant(&mut module, 11)]);
    edits.insert_before(find_op(&module, "3"), [create_constant(&mut module, 31)]);
    edits.insert_at_start(find_body(&module, "if"), [create_constant(&mut module, 30)]);
    assert!(!edits.is_empty());
    assert_eq!(apply_and_format(&mut module, edits), "1 10 11 20 21 22 2 if{30 31 3 addi yield} muli return");
}

#[test]
fn an_empty_block_accepts_insertions() {
    let mut module = parse_module("func.func @f() {\n pto.vecscope {\n }\n return\n}");
    let body = find_body(&module, "vecscope");
    let mut edits = Edits::default();
    edits.insert_at_end(body, [create_constant(&mut module, 2)]);
    edits.insert_at_start(body, [create_constant(&mut module, 1)]);
    edits.insert_at_end(body, [create_constant(&mut module, 3)]);
    assert_eq!(apply_and_format(&mut module, edits), "vecscope{1 2 3} return");
}

#[test]
fn an_op_moves_between_blocks_with_its_uses_intact() {
    let mut module = parse_module(KERNEL);
    let mut edits = Edits::default();
    for (label, anchor) in [("3", "if"), ("2", "addi")] {
        edits.erase(find_op(&module, label));
        edits.insert_before(find_op(&module, anchor), [find_op(&module, label)]);
    }
    assert_eq!(apply_and_format(&mut module, edits), "1 3 if{2 addi yield} muli return");
    assert_eq!(get_operands(&module, "addi")[1], find_result(&module, "3"));
}

#[test]
fn an_op_moves_into_a_new_op_with_its_nested_edits() {
    let mut module = parse_module(KERNEL);
    let branch = find_op(&module, "if");
    let body = module.add_block(&[]);
    module.set_ops(body, &[branch]);
    let mut edits = Edits::default();
    edits.replace(branch, [module.build(ops::PTO_VECSCOPE).region(&[body]).finish()]);
    edits.erase(find_op(&module, "addi"));
    assert_eq!(apply_and_format(&mut module, edits), "1 2 vecscope{if{3 yield}} muli return");
}

#[test]
fn a_replacement_takes_the_position_and_the_uses() {
    let mut module = parse_module(KERNEL);
    let replacement = create_constant(&mut module, 10);
    let new_value = module.op(replacement).results().next().unwrap();
    let mut edits = Edits::default();
    edits.insert_after(find_op(&module, "1"), [create_constant(&mut module, 11)]);
    edits.replace(find_op(&module, "1"), [replacement]);
    edits.replace_uses(find_result(&module, "1"), new_value);
    assert_eq!(apply_and_format(&mut module, edits), "10 11 2 if{3 addi yield} muli return");
    assert_eq!(get_operands(&module, "addi")[0], new_value);
    assert_eq!(get_operands(&module, "muli"), [new_value; 2]);
}

#[test]
fn inlined_regions_include_their_edits() {
    let mut module = parse_module(NESTED_SCOPE_KERNEL);
    let scope = find_op(&module, "vecscope");
    let mut edits = Edits::default();
    edits.inline_regions(scope);
    edits.insert_before(scope, [create_constant(&mut module, 10)]);
    edits.insert_after(scope, [create_constant(&mut module, 13)]);
    edits.insert_after(find_op(&module, "1"), [create_constant(&mut module, 11)]);
    edits.replace(find_op(&module, "2"), [create_constant(&mut module, 12)]);
    assert_eq!(apply_and_format(&mut module, edits), "10 1 11 if{12 yield} 13 return");
}

#[test]
fn value_replacements_chain_and_reach_inserted_ops() {
    let mut module = parse_module(KERNEL);
    let [one, two, product] = ["1", "2", "muli"].map(|label| find_result(&module, label));
    let difference = module.build(ops::ARITH_SUBI).operand(fields::LHS, product).operand(fields::RHS, one);
    let difference = difference.results([TypeId::I32]).finish();
    let mut edits = Edits::default();
    edits.insert_before(find_op(&module, "return"), [difference]);
    edits.replace_with_values(module.op(find_op(&module, "muli")), &[one]);
    assert_eq!(edits.resolve_value(product), one);
    edits.replace_with_values(module.op(find_op(&module, "1")), &[two]);
    assert_eq!(edits.resolve_value(two), two);
    assert_eq!(apply_and_format(&mut module, edits), "2 if{3 addi yield} subi return");
    assert_eq!(get_operands(&module, "subi"), [two; 2]);
    assert_eq!(get_operands(&module, "return"), [two]);
}

#[test]
fn value_replacement_is_limited_to_the_root() {
    let mut module = parse_module(KERNEL);
    let [one, two] = ["1", "2"].map(|label| find_result(&module, label));
    let mut edits = Edits::default();
    edits.replace_uses(one, two);
    module.apply_edits(find_op(&module, "if"), edits);
    assert_eq!(get_operands(&module, "addi")[0], two);
    assert_eq!(get_operands(&module, "muli"), [one; 2]);
}

#[test]
fn use_lists_are_in_program_order_and_omit_erased_ops() {
    let mut module = parse_module(KERNEL);
    let expected = [("addi", 0), ("muli", 0), ("muli", 1)]
        .map(|(label, operand_index)| Use { op: find_op(&module, label), operand_index });
    let uses = UseLists::new(&module);
    assert_eq!(uses.get_uses(find_result(&module, "1")), expected);
    assert_eq!(uses.get_uses(find_result(&module, "2")), []);

    let added = create_constant(&mut module, 10);
    assert_eq!(uses.get_uses(module.op(added).results().next().unwrap()), []);

    let mut edits = Edits::default();
    edits.erase(find_op(&module, "if"));
    assert_eq!(apply_and_format(&mut module, edits), "1 2 muli return");
    assert_eq!(UseLists::new(&module).get_uses(find_result(&module, "1")), &expected[1..]);
}

#[test]
fn parent_links_lead_to_the_root() {
    let mut module = parse_module(KERNEL);
    let parents = Parents::new(&module);
    let [sum, branch, function] = ["addi", "if", "func"].map(|label| find_op(&module, label));
    assert_eq!(parents.get_position(sum), Some((find_body(&module, "if"), 1)));
    assert_eq!(parents.get_block_owner(find_body(&module, "if")), Some(branch));
    assert_eq!(parents.get_ancestors(sum).collect::<Vec<_>>(), [branch, function, module.root().id()]);
    assert_eq!(parents.get_parent(module.root().id()), None);
    assert_eq!(parents.get_position(create_constant(&mut module, 10)), None);
}

#[test]
fn a_value_is_defined_inside_each_ancestor_of_its_block() {
    let module = parse_module(KERNEL);
    let parents = Parents::new(&module);
    let argument = module.arguments(find_body(&module, "func")).next().unwrap();
    let is_inside = |value, label| parents.is_defined_inside(&module, value, find_op(&module, label));
    assert!(is_inside(find_result(&module, "3"), "if"));
    assert!(is_inside(find_result(&module, "3"), "func"));
    assert!(is_inside(argument, "func"));
    assert!(!is_inside(argument, "if"));
    assert!(!is_inside(find_result(&module, "1"), "if"));
    assert!(!is_inside(find_result(&module, "muli"), "muli"));
}
