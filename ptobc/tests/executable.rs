//! The kernels of the `executable` profile: their variety and their arguments.

use std::collections::BTreeSet;

use ptobc::Source;
use ptobc::generate::executable::{Argument, ENTRY_NAME, ExecutableKernel, Unstructured};
use ptobc::generate::{Profile, StepSeeds, generate_module};
use ptobc::ir::{DYNAMIC, Op, Type, ValueId};
use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::text::{PrintOptions, print};

const EXPECTED_OPS: &str = "tload tstore tadd tsub tmul tdiv tmax tmin tfmod trem tprelu tand tor txor tshl tshr tadds tsubs \
    tmuls tdivs tmaxs tmins tfmods trems tlrelu tands tors txors tshls tshrs taddc tsubc taddsc tsubsc tabs tneg tnot trelu \
    texp tlog tsqrt trecip tcvt tcmp tcmps tsel tsels texpands tci trowexpand tcolexpand trowexpandadd trowexpandsub \
    trowexpandmul trowexpanddiv trowexpandmax trowexpandmin tcolexpandadd tcolexpandsub tcolexpandmul tcolexpanddiv \
    tcolexpandmax tcolexpandmin trowsum trowprod trowmax trowmin trowargmax trowargmin tcolsum tcolprod tcolmax tcolmin \
    tcolargmax tcolargmin ttrans tmov textract tinsert tconcat tfillpad tgetval tsetval load store subview treshape \
    set_validshape alloc_multi_tile multi_tile_get tmatmul tmatmul.acc tmatmul.bias addptr tgemv tgemv.acc tgemv.bias \
    tpartadd tpartmul tpartmax tpartmin";

/// The integer constant that operand `index` of `op` is, if any.
fn get_constant_operand(op: Op, index: usize) -> Option<i64> {
    op.module().constant_int(op.operands()[index])
}

fn get_trip_count(op: Op) -> Option<i64> {
    let distance = get_constant_operand(op, 1)? - get_constant_operand(op, 0)?;
    let step = get_constant_operand(op, 2)?;
    Some((distance + step - 1) / step)
}

fn has_result(op: Op, is_match: fn(&Type) -> bool) -> bool {
    op.results().any(|result| is_match(op.module().type_of(result)))
}

fn has_tile_result(op: Op) -> bool {
    has_result(op, |ty| ty.as_tile().is_some())
}

/// Whether `op` allocates an `f32` tile whose valid columns and physical columns satisfy `is_match`.
fn allocates_columns(op: Op, is_match: fn(i64, i64) -> bool) -> bool {
    let tile = op.result_type().and_then(Type::as_tile).filter(|_| op.kind() == PTO_ALLOC_TILE);
    tile.is_some_and(|tile| {
        op.module().show(tile.element).to_string() == "f32" && is_match(tile.valid[1], tile.shape[1])
    })
}

/// The pointer parameter of the view that is operand `index` of `op`.
fn find_pointer(op: Op, index: usize) -> ValueId {
    op.module().defining_op(op.operands()[index]).map_or(op.operands()[index], |source| find_pointer(source, 0))
}

fn loads_after_store(op: Op) -> bool {
    let mut stored_pointers = Vec::new();
    op.children().any(|child| {
        if child.kind() == PTO_TSTORE {
            stored_pointers.push(find_pointer(child, 1));
        }
        child.kind() == PTO_TLOAD && stored_pointers.contains(&find_pointer(child, 0))
    })
}

type Feature = (&'static str, fn(Op) -> bool);

const FEATURES: &[Feature] = &[
    ("in-place update", |op| op.kind() == PTO_TADD && op.operands()[0] == op.operands()[2]),
    ("row narrower than a register", |op| allocates_columns(op, |valid, _| (2..64).contains(&valid))),
    ("row wider than a register", |op| allocates_columns(op, |valid, _| valid > 64)),
    ("tail", |op| allocates_columns(op, |valid, size| valid > 1 && valid < size)),
    ("dynamic valid shape", |op| allocates_columns(op, |valid, _| valid == DYNAMIC)),
    ("valid shape from a parameter", |op| {
        op.kind() == PTO_ALLOC_TILE && op.operands().iter().any(|&size| op.module().defining_op(size).is_none())
    }),
    ("empty valid shape", |op| {
        op.kind() == PTO_ALLOC_TILE && op.operands().iter().any(|&size| op.module().constant_int(size) == Some(0))
    }),
    ("load after a store", |op| op.kind() == FUNC_FUNC && loads_after_store(op)),
    ("no iteration", |op| op.kind() == SCF_FOR && get_trip_count(op) == Some(0)),
    ("one iteration", |op| op.kind() == SCF_FOR && get_trip_count(op) == Some(1)),
    ("three iterations", |op| op.kind() == SCF_FOR && get_trip_count(op) == Some(3)),
    ("run-time trip count", |op| op.kind() == SCF_FOR && get_trip_count(op).is_none()),
    ("carried scalar", |op| op.kind() == SCF_FOR && has_result(op, |ty| ty.as_tile().is_none())),
    ("carried tile", |op| op.kind() == SCF_FOR && has_tile_result(op)),
    ("branch that yields a tile", |op| op.kind() == SCF_IF && has_tile_result(op)),
    ("selected tile", |op| op.kind() == ARITH_SELECT && has_tile_result(op)),
    ("while loop", |op| op.kind() == SCF_WHILE),
    ("call", |op| op.kind() == FUNC_CALL),
    ("rotating slot", |op| op.kind() == PTO_MULTI_TILE_GET && get_constant_operand(op, 1).is_none()),
    ("run-time subview offset", |op| op.kind() == PTO_SUBVIEW && get_constant_operand(op, 1).is_none()),
    ("view with an offset", |op| op.kind() == PTO_PARTITION_VIEW && get_constant_operand(op, 2) > Some(0)),
    ("view with a gap between rows", |op| {
        op.kind() == PTO_MAKE_TENSOR_VIEW && get_constant_operand(op, 3) > get_constant_operand(op, 2)
    }),
    ("loop over K", |op| {
        op.kind() == SCF_FOR
            && [PTO_TEXTRACT, PTO_TMATMUL_ACC].iter().all(|&kind| op.children().any(|child| child.kind() == kind))
    }),
];

#[test]
fn every_op_type_and_feature_occurs() {
    let mut missing: BTreeSet<String> = EXPECTED_OPS.split(' ').map(|name| format!("pto.{name}")).collect();
    missing.extend(["f32", "f16", "bf16", "i32", "i16", "i8"].map(String::from));
    missing.extend(FEATURES.iter().map(|feature| feature.0.to_owned()));
    for seed in 0..500 {
        let module = ExecutableKernel::from_seed(seed, 30).parse_module().unwrap();
        assert!(module.warnings(&Source::new_placeholder("generated.pto")).is_empty(), "seed {seed}");
        module.root().walk(&mut |op| {
            missing.remove(&*op.name());
            if let Some(tile) = op.result_type().and_then(Type::as_tile) {
                missing.remove(&module.show(tile.element).to_string());
            }
            for (name, _) in FEATURES.iter().filter(|feature| feature.1(op)) {
                missing.remove(*name);
            }
        });
        if missing.is_empty() {
            return;
        }
    }
    panic!("never generated: {missing:?}");
}

#[test]
fn arguments_match_the_parameters() {
    for seed in 0..20 {
        let kernel = ExecutableKernel::from_seed(seed, 20);
        let module = kernel.parse_module().unwrap();
        let entry =
            module.root().children().find(|function| function.word(fields::SYM_NAME) == Some(ENTRY_NAME)).unwrap();
        let parameters: Vec<_> = module.arguments(entry.entry_block(0).unwrap()).collect();
        assert_eq!(parameters.len(), kernel.arguments.len());
        for (parameter, argument) in parameters.into_iter().zip(&kernel.arguments) {
            match (module.type_of(parameter), argument) {
                (&Type::Ptr { element, .. }, Argument::Buffer(buffer)) => {
                    assert_eq!(module.show(element).to_string(), buffer.element_type.to_string());
                    assert!(!buffer.bytes.is_empty());
                }
                (ty, Argument::Integer(_)) => assert!(ty.integer_format().is_some()),
                (ty, Argument::Float(_)) => assert!(ty.float_format().is_some()),
                (ty, Argument::Buffer(_)) => panic!("seed {seed}: a buffer for a parameter of type {ty:?}"),
            }
        }
    }
}

#[test]
fn a_seed_determines_the_kernel() {
    let kernel = ExecutableKernel::from_seed(7, 20);
    assert_eq!(ExecutableKernel::from_seed(7, 20), kernel);
    assert_ne!(ExecutableKernel::from_seed(8, 20), kernel);
    let modules = [kernel.parse_module().unwrap(), generate_module(Profile::Executable, &StepSeeds::from_seed(7, 20))];
    let [expected, actual] = modules.map(|module| print(&module, PrintOptions::default()));
    assert_eq!(actual, expected);
}

#[test]
fn empty_input_gives_one_load_and_one_store() {
    let module = ExecutableKernel::from_unstructured(&mut Unstructured::new(&[]), 100).parse_module().unwrap();
    let mut tile_ops = Vec::new();
    module
        .root()
        .walk(&mut |op| tile_ops.extend(Some(op.name().into_owned()).filter(|name| name.starts_with("pto.t"))));
    assert_eq!(tile_ops, ["pto.tload", "pto.tstore"]);
}
