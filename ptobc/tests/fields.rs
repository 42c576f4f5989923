//! Reading and writing op fields through handles and generated enums.

use ptobc::ir::{Attr, Module, TypeId};
use ptobc::schema::cases::{ArithCmpf, ArithCmpi, KernelKind, LoadDist, Pipe, StoreDist, VectorPart};
use ptobc::schema::{enums, fields, ops};

#[test]
fn handles_and_strings_select_the_same_fields() {
    let mut module = Module::new(None);
    let block = module.add_block(&[TypeId::I32, TypeId::I32]);
    let arguments: Vec<_> = module.arguments(block).collect();
    let builder = module.build(ops::ARITH_SUBI).operand(fields::RHS, arguments[1]).operand("lhs", arguments[0]);
    let id = builder.results([TypeId::I32]).finish();
    let unit = module.intern_attr(Attr::Unit);
    module.set_attr(id, fields::NO_INLINE, Some(unit));

    let op = module.op(id);
    assert_eq!(op.operand(fields::LHS), Some(arguments[0]));
    assert_eq!(op.operand("rhs"), Some(arguments[1]));
    assert_eq!(op.result(fields::RESULT), op.results().next());
    assert_eq!(op.operand(fields::MASK), None);
    assert!(op.flag(fields::NO_INLINE) && op.flag("no_inline"));
}

#[test]
fn enum_cases_round_trip_through_attributes() {
    let mut module = Module::new(None);
    let pipe = module.intern_case(Pipe::Mte2);
    assert_eq!(pipe, module.named_case(enums::PIPE, "PIPE_MTE2"));
    let cube = module.intern_case(KernelKind::Cube);
    let id = module.build(ops::PTO_BARRIER).attr(fields::PIPE, pipe).attr(fields::PTO_KERNEL_KIND, cube).finish();

    let op = module.op(id);
    assert_eq!(op.get_case(fields::PIPE), Some(Pipe::Mte2));
    assert_eq!(op.get_case(fields::PTO_KERNEL_KIND), Some(KernelKind::Cube));
    assert_eq!(op.get_case::<Pipe>(fields::PTO_KERNEL_KIND), None);
    assert_eq!(op.get_case::<Pipe>(fields::DIST), None);
}

#[test]
fn an_integer_reads_only_as_its_declared_enum() {
    let mut module = Module::new(None);
    let predicate = module.intern_case(ArithCmpi::Slt);
    assert_eq!(predicate, module.int(TypeId::I64, 2));
    let id = module.build(ops::ARITH_CMPI).attr(fields::PREDICATE, predicate).finish();

    assert_eq!(module.op(id).get_case(fields::PREDICATE), Some(ArithCmpi::Slt));
    assert_eq!(module.op(id).get_case::<ArithCmpf>(fields::PREDICATE), None);
}

#[test]
fn keywords_are_stored_as_strings_and_read_through_aliases() {
    let mut module = Module::new(None);
    let dist = module.intern_case(LoadDist::BrcB32);
    let load = module.build(ops::PTO_VLDS).attr(fields::DIST, dist).finish();
    let alias = module.intern_str("PART_ODD");
    let alias = module.intern_attr(Attr::String(alias));
    let conversion = module.build(ops::PTO_VCVT).attr(fields::PART, alias).finish();

    assert_eq!(module.op(load).string(fields::DIST), Some(&b"BRC_B32"[..]));
    assert_eq!(module.op(load).get_case(fields::DIST), Some(LoadDist::BrcB32));
    assert_eq!(module.op(load).get_case::<StoreDist>(fields::DIST), None);
    assert_eq!(module.op(conversion).get_case(fields::PART), Some(VectorPart::Odd));
}
