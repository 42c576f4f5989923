//! Random edits that keep a module valid. Each is proposed without regard to the ops' rules, and kept if it verifies.

use fastrand::Rng;
use pto_schema::{AttrKind, OpDef, OpKind, Trait, fields, ops, types};

use super::Encoding;
use super::rewrite::{
    apply_edits, build_constant, change_types, collect_ops, collect_sizes, is_terminator, rebuild_op, replace_size,
};
use super::shrink::REDUCTIONS;
use crate::ir::{Attr, AttrId, Edits, Module, Op, OpId, Parents, Type, TypeId, ValueId, float_from_f64};
use crate::{Error, ErrorKind, verify};

/// The number of rejected proposals after which one edit is given up.
const MAX_ATTEMPT_COUNT: usize = 200;

const INTEGERS: [i64; 12] = [0, 1, -1, 2, 16, 32, 255, 4096, 65_536, i32::MAX as i64, i64::MAX, i64::MIN];
const FLOATS: [f64; 8] = [0.0, -0.0, 1.0, -1.5, 65_504.0, 1e-40, f64::INFINITY, f64::NAN];

/// Returns `None` if the module has nothing that it applies to.
type Mutation = fn(&mut Module, &mut Rng) -> Option<()>;

const MUTATIONS: [Mutation; 9] = [
    replace_operand,
    replace_op_kind,
    change_attr,
    duplicate_op,
    move_op,
    wrap_op,
    change_size,
    change_element_type,
    apply_reduction,
];

/// A valid module for the same target that differs from the verified `module` by up to `edit_count` edits. The same
/// arguments give the same variant within one release. With an `encoding`, edits that it cannot represent are skipped.
/// It is an error if no valid edit is found.
pub fn mutate_module(
    module: &Module,
    seed: u64,
    edit_count: usize,
    encoding: Option<Encoding>,
) -> Result<Module, Error> {
    let mut rng = Rng::with_seed(seed);
    let mut variant: Option<Module> = None;
    for _ in 0..edit_count {
        let current = variant.as_ref().unwrap_or(module);
        let propose_edit = |_| {
            let mut candidate = current.clone();
            MUTATIONS[rng.usize(..MUTATIONS.len())](&mut candidate, &mut rng)?;
            verify(&candidate).ok()?;
            if let Some(encoding) = encoding {
                encoding.encode_module(&candidate).ok()?;
            }
            let is_new = [module, current].iter().all(|other| other.first_difference(&candidate).is_some());
            (is_new && candidate.declared_target() == module.declared_target()).then_some(candidate)
        };
        let Some(edited) = (0..MAX_ATTEMPT_COUNT).find_map(propose_edit) else { break };
        variant = Some(edited);
    }
    variant.ok_or_else(|| {
        let message = format!("none of {MAX_ATTEMPT_COUNT} random edits gives a different valid module");
        Error::new(ErrorKind::Unsupported, None, message)
    })
}

fn choose_op(module: &Module, rng: &mut Rng, predicate: fn(Op) -> bool) -> Option<OpId> {
    rng.choice(collect_ops(module, predicate))
}

/// The values that precede `op` in its block and in the enclosing blocks.
fn collect_visible_values(module: &Module, op: OpId) -> Vec<ValueId> {
    let parents = Parents::new(module);
    let mut values = Vec::new();
    for (block, index) in [op].into_iter().chain(parents.get_ancestors(op)).filter_map(|op| parents.get_position(op)) {
        values.extend(module.arguments(block).chain(module.ops(block).take(index).flat_map(Op::results)));
    }
    values
}

fn replace_operand(module: &mut Module, rng: &mut Rng) -> Option<()> {
    let op = choose_op(module, rng, |op| !op.operands().is_empty())?;
    let index = rng.usize(..module.op(op).operands().len());
    let old = module.op(op).operands()[index];
    let mut values = collect_visible_values(module, op);
    values.retain(|&value| value != old && module.type_id(value) == module.type_id(old));
    module.set_operand(op, index, rng.choice(values)?);
    Some(())
}

/// Whether the two definitions have the same operand and result groups, so that one signature can fit both.
fn have_same_groups(left: &OpDef, right: &OpDef) -> bool {
    let describe = |def: &OpDef| {
        let groups = [def.operands, def.results]
            .map(|groups| groups.iter().map(|group| (group.field, group.arity)).collect::<Vec<_>>());
        (groups, def.regions.len(), def.successors.len(), def.has(Trait::Segments), def.has(Trait::Terminator))
    };
    left.name.as_str().split('.').next() == right.name.as_str().split('.').next() && describe(left) == describe(right)
}

/// Replaces an op with another of its dialect, such as `pto.tadd` with `pto.tmul`.
fn replace_op_kind(module: &mut Module, rng: &mut Rng) -> Option<()> {
    let id = choose_op(module, rng, |op| !op.operands().is_empty() && op.kind() != ops::FOREIGN)?;
    let op = module.op(id);
    let alternatives: Vec<_> = OpKind::all().iter().filter(|def| have_same_groups(def, op.def())).collect();
    let def = rng.choice(alternatives)?;
    let mut signature = op.get_signature().to_buf();
    signature.kind = def.kind;
    signature.attrs = def.attributes.iter().map(|declared| op.attr_id(declared.field)).collect();
    let operands = op.operands().to_vec();
    let results: Vec<_> = op.results().collect();
    let mut edits = Edits::default();
    rebuild_op(module, &mut edits, id, signature, &operands, &results);
    apply_edits(module, edits);
    Some(())
}

fn change_attr(module: &mut Module, rng: &mut Rng) -> Option<()> {
    let op = choose_op(module, rng, |op| !op.def().attributes.is_empty())?;
    let declared = rng.choice(module.op(op).def().attributes.iter())?;
    let attr = match (declared.kind, module.op(op).attr_id(declared.field)) {
        (AttrKind::Enum(kind), _) => module.enum_case(kind, rng.choice(kind.def().cases.iter())?.value),
        (_, Some(attr)) => change_number(module, rng, attr)?,
        (AttrKind::Unit, None) => module.intern_attr(Attr::Unit),
        (AttrKind::Number(ty), None) => {
            let ty = module.intern_type(ty.into());
            module[ty].integer_format()?;
            module.int(ty, rng.choice(INTEGERS)?)
        }
        _ => return None,
    };
    module.set_attr(op, declared.field, Some(attr));
    Some(())
}

fn change_number(module: &mut Module, rng: &mut Rng, attr: AttrId) -> Option<AttrId> {
    match module[attr] {
        Attr::Int { ty, value } => {
            let neighbours = [value.wrapping_add(1), value.wrapping_sub(1), value.wrapping_mul(2), value / 2];
            let value = if rng.bool() { rng.choice(neighbours) } else { rng.choice(INTEGERS) };
            Some(module.int(ty, value?))
        }
        Attr::Float { ty, .. } => {
            let bits = float_from_f64(module[ty].float_format()?, rng.choice(FLOATS)?);
            Some(module.intern_attr(Attr::float(ty, bits)))
        }
        _ => None,
    }
}

fn duplicate_op(module: &mut Module, rng: &mut Rng) -> Option<()> {
    let op = choose_op(module, rng, |op| !is_terminator(op) && !op.has_regions_or_successors())?;
    let operands = module.op(op).operands().to_vec();
    let copy = module.add_op(module.op(op).get_signature_id(), &operands, &[], &[]);
    let mut edits = Edits::default();
    edits.insert_before(op, [copy]);
    apply_edits(module, edits);
    Some(())
}

/// Moves an op before one of the ops near it in the text, which may be in another region.
fn move_op(module: &mut Module, rng: &mut Rng) -> Option<()> {
    const MAX_DISTANCE: isize = 8;
    let all_ops = collect_ops(module, |_| true);
    let index = rng.choice(0..all_ops.len())?;
    let op = module.op(all_ops[index]);
    let anchor = *all_ops.get(index.checked_add_signed(rng.isize(-MAX_DISTANCE..=MAX_DISTANCE))?)?;
    if is_terminator(op) || op.find(&mut |nested| nested.id() == anchor).is_some() {
        return None;
    }
    let mut edits = Edits::default();
    edits.erase(op.id());
    edits.insert_before(anchor, [op.id()]);
    apply_edits(module, edits);
    Some(())
}

/// Puts an op without results in an `scf.if` on a constant, or in an `scf.for` of up to three iterations.
fn wrap_op(module: &mut Module, rng: &mut Rng) -> Option<()> {
    let op =
        choose_op(module, rng, |op| op.results().len() == 0 && !is_terminator(op) && !op.def().has(Trait::Isolated))?;
    let is_loop = rng.bool();
    let body = module.add_block(if is_loop { &[TypeId::INDEX] } else { &[] });
    let terminator = module.build(ops::SCF_YIELD).finish();
    module.set_ops(body, &[op, terminator]);
    let operands = match is_loop {
        true => vec![(fields::LOWER_BOUND, 0), (fields::UPPER_BOUND, rng.i64(0..=3)), (fields::STEP, 1)],
        false => vec![(fields::CONDITION, rng.i64(0..=1))],
    };
    let mut edits = Edits::default();
    let mut constants = Vec::new();
    for (field, value) in operands {
        let (constant, result) = build_constant(module, if is_loop { TypeId::INDEX } else { TypeId::I1 }, value)?;
        edits.insert_before(op, [constant]);
        constants.push((field, result));
    }
    let builder = match is_loop {
        true => module.build(ops::SCF_FOR).region(&[body]),
        false => module.build(ops::SCF_IF).region(&[body]).region(&[]),
    };
    let wrapper = constants.into_iter().fold(builder, |builder, (field, value)| builder.operand(field, value)).finish();
    edits.replace(op, [wrapper]);
    apply_edits(module, edits);
    Some(())
}

fn change_size(module: &mut Module, rng: &mut Rng) -> Option<()> {
    let old = rng.choice(collect_sizes(module))?;
    let new = rng.choice([1, old - 1, old / 2, old.saturating_add(16), old.saturating_mul(2)])?;
    replace_size(module, old, new, rng.choice([None, None, Some(0), Some(1)])?);
    Some(())
}

/// Replaces one element type in all pointers, views and tiles.
fn change_element_type(module: &mut Module, rng: &mut Rng) -> Option<()> {
    let floats = [types::F32, types::F16, types::BF16].map(|named| module.intern_type(Type::Named(named)));
    let elements = [floats, [TypeId::I8, TypeId::I16, TypeId::I32]].concat();
    let op = choose_op(module, rng, |op| op.get_signature().types().any(|&ty| op.module()[ty].element().is_some()))?;
    let old = module.op(op).get_signature().types().find_map(|&ty| module[ty].element())?;
    let new = *rng.choice(&elements)?;
    change_types(module, &|ty| {
        let element = match ty {
            Type::Ptr { element, .. } => element,
            Type::TileBuf(tile) => &mut tile.element,
            Type::Shaped(shaped) => &mut shaped.element,
            _ => return,
        };
        if *element == old {
            *element = new;
        }
    });
    Some(())
}

/// Applies one of the shrinker's reductions to one target, unless that removes more than a quarter of the ops.
fn apply_reduction(module: &mut Module, rng: &mut Rng) -> Option<()> {
    let reduction = rng.choice(&REDUCTIONS)?;
    let target = rng.choice((reduction.list_targets)(module))?;
    let op_count = super::count_ops(module);
    (reduction.apply)(module, &[target]);
    (super::count_ops(module) >= op_count - op_count / 4).then_some(())
}
