//! Clones functions through the [`Builder`], so that a pass specifies only the ops that it changes.

use foldhash::{HashMap, HashSet};
use ptobc::ir::{BlockId, DYNAMIC, Module, Op, OpId, Region, Type, TypeId, ValueId};
use ptobc::schema::{Trait, fields, ops};
use ptobc::target::{is_vector_op, is_vector_scope};
use ptobc::{Error, ErrorKind};

use super::{BlockKind, Builder, Simplification};
use crate::analysis::effects::is_pure;
use crate::analysis::scalar;
use crate::{limits, make_unsupported_error};

pub trait RewritePattern: Sized {
    /// Builds a replacement for `op` and returns its results, or returns `None` to have `op` cloned.
    fn rewrite_op(rewriter: &mut Rewriter<Self>, op: OpId) -> Result<Option<Vec<ValueId>>, Error>;
}

/// Applies only the builder's [`Simplification`].
impl RewritePattern for () {
    fn rewrite_op(_: &mut Rewriter<Self>, _: OpId) -> Result<Option<Vec<ValueId>>, Error> {
        Ok(None)
    }
}

pub struct Rewriter<'m, P> {
    pub builder: Builder<'m>,
    pub pattern: P,
    /// The new value for each old value that is in scope.
    value_map: Vec<Option<ValueId>>,
    /// The keys of `value_map` in insertion order, for unmapping them at the end of their region.
    mapped_values: Vec<ValueId>,
    block_map: HashMap<BlockId, BlockId>,
    nesting_depth: usize,
    remaining_steps: usize,
    remaining_rematerializations: usize,
}

impl<'m, P: RewritePattern> Rewriter<'m, P> {
    pub fn new(module: &'m mut Module, pattern: P, simplification: Simplification) -> Self {
        Self {
            pattern,
            value_map: vec![None; module.get_value_count()],
            mapped_values: Vec::new(),
            block_map: HashMap::default(),
            nesting_depth: 0,
            remaining_steps: limits::copied_ops(module.get_op_count()),
            remaining_rematerializations: limits::get_max_rematerialized_ops(module.get_op_count()),
            builder: Builder::new(module, simplification),
        }
    }

    pub fn get_module(&self) -> &Module {
        self.builder.module
    }

    /// The clone is not in a block yet.
    pub fn clone_function(&mut self, function: OpId) -> Result<OpId, Error> {
        let clone = self.clone_with_regions(function, &[])?;
        self.builder.module.copy_source_position(function, clone);
        Ok(clone)
    }

    pub fn map_values(&mut self, old: impl IntoIterator<Item = ValueId>, new: &[ValueId]) {
        for (old, &new) in old.into_iter().zip(new) {
            self.value_map[old.index()] = Some(new);
            self.mapped_values.push(old);
            if let (Some(name), None) = (self.get_module().value_name(old), self.get_module().value_name(new)) {
                self.builder.module.set_value_name(new, name);
            }
        }
    }

    /// The new value for `old`. A value that is out of scope, as after its vector scope, is rematerialized.
    pub fn remap_value(&mut self, old: ValueId) -> Result<ValueId, Error> {
        if let Some(new) = self.value_map[old.index()] {
            return Ok(new);
        }
        let user = self.builder.origin;
        let mut worklist = vec![old];
        while let Some(&value) = worklist.last() {
            if self.value_map[value.index()].is_some() {
                worklist.pop();
                continue;
            }
            // CTRL decides how a conversion saturates, and may have changed since.
            let depends_on_ctrl = |op: Op| op.kind() == ops::PTO_VCVT && op.module().may_contain_op(ops::PTO_SET_CTRL);
            let can_rematerialize = |&op: &Op| {
                is_pure(op) && !depends_on_ctrl(op) && (self.builder.is_in_vector_scope() || !is_vector_op(op))
            };
            let Some(op) = self.get_module().defining_op(value).filter(can_rematerialize) else {
                let message = "uses a value from an earlier vector scope; a scope ends at sync, transfers and scalar \
                    memory accesses, so store the value and load it again";
                return Err(make_unsupported_error(self.get_module().op(user), message));
            };
            match op.operands().iter().find(|operand| self.value_map[operand.index()].is_none()) {
                Some(&missing) => worklist.push(missing),
                None if self.remaining_rematerializations == 0 => {
                    let message = "too many ops are recomputed: each vector scope recomputes the registers that it uses \
                        from earlier scopes, with all their operands; store this op's operands and load them again";
                    return Err(self.get_module().op(user).error(ErrorKind::Limit, message));
                }
                None => {
                    let id = op.id();
                    self.remaining_rematerializations -= 1;
                    self.visit_op(id)?;
                }
            }
        }
        self.builder.origin = user;
        self.remap_value(old)
    }

    pub fn remap_operands(&mut self, op: OpId) -> Result<Vec<ValueId>, Error> {
        let mut operands = self.get_module().op(op).operands().to_vec();
        for operand in &mut operands {
            *operand = self.remap_value(*operand)?;
        }
        Ok(operands)
    }

    /// Runs `body`, and then unmaps the values that it mapped.
    pub fn with_value_scope<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        self.check_limits()?;
        let outer_value_count = self.mapped_values.len();
        self.nesting_depth += 1;
        let result = body(self);
        self.nesting_depth -= 1;
        for value in self.mapped_values.drain(outer_value_count..) {
            self.value_map[value.index()] = None;
        }
        result
    }

    /// Clones the ops of `block` into the current block, and returns the operands of its terminator.
    pub fn inline_block(&mut self, block: BlockId, arguments: &[ValueId]) -> Result<Vec<ValueId>, Error> {
        self.with_value_scope(|rewriter| {
            rewriter.map_values(rewriter.get_module().arguments(block), arguments);
            for index in 0..rewriter.get_module().op_ids(block).len() {
                let op = rewriter.get_module().op_ids(block)[index];
                if rewriter.get_module().op(op).def().has(Trait::Terminator) {
                    rewriter.builder.origin = op;
                    return rewriter.remap_operands(op);
                }
                rewriter.visit_op(op)?;
            }
            Ok(Vec::new())
        })
    }

    fn check_limits(&mut self) -> Result<(), Error> {
        self.remaining_steps = self.remaining_steps.saturating_sub(1);
        let message = match (self.remaining_steps, self.nesting_depth) {
            (0, _) => "the kernel has too many ops once its calls are inlined and its loops unrolled",
            (_, limits::NESTING..) => "regions and calls nest too deeply",
            _ => return Ok(()),
        };
        Err(self.get_module().op(self.builder.origin).error(ErrorKind::Limit, message))
    }

    fn visit_op(&mut self, op: OpId) -> Result<(), Error> {
        self.builder.origin = op;
        self.check_limits()?;
        let results = match P::rewrite_op(self, op)? {
            Some(results) => results,
            None => self.clone_op(op)?,
        };
        self.map_values(self.get_module().op(op).results(), &results);
        self.builder.pending_error.take().map_or(Ok(()), Err)
    }

    fn clone_op(&mut self, id: OpId) -> Result<Vec<ValueId>, Error> {
        let mut operands = self.remap_operands(id)?;
        if let Some(results) = self.fold_control_flow(id, &operands)? {
            return Ok(results);
        }
        match self.get_module().op(id).kind() {
            ops::PTO_SUBVIEW => self.keep_valid_shape_dynamic(id, &mut operands),
            ops::PTO_PARTITION_VIEW => self.keep_empty_sizes_dynamic(&mut operands),
            _ => {}
        }
        let clone = self.clone_with_regions(id, &operands)?;
        self.builder.origin = id;
        Ok(self.builder.insert_op(clone))
    }

    /// A `?` in the valid shape of a subview's type cannot take an `arith.constant`, which its operand may have become.
    /// It can take a `pto.constant` within the subview's shape, to which a larger size is clipped in any case.
    fn keep_valid_shape_dynamic(&mut self, subview: OpId, operands: &mut [ValueId]) {
        let Some(&tile) = self.get_module().op(subview).result_type().and_then(Type::as_tile) else { return };
        // The valid shape follows the source and its two offsets.
        for (axis, operand) in operands.iter_mut().skip(3).enumerate() {
            if tile.valid[axis] == DYNAMIC
                && let Some(size) = scalar::get_constant(self.get_module(), *operand)
            {
                let value = self.builder.module.int(TypeId::INDEX, size.min(tile.shape[axis]));
                *operand =
                    self.builder.create_op(ops::PTO_CONSTANT, &[], &[TypeId::INDEX], &[(fields::VALUE, value)])[0];
            }
        }
    }

    /// A size of a `pto.partition_view` may be 0 at run time, but not the constant 0, which its operand may have become.
    /// It then takes a sum of zeros that is not folded.
    fn keep_empty_sizes_dynamic(&mut self, operands: &mut [ValueId]) {
        // The sizes follow the source and as many offsets.
        let first_size = operands.len().div_ceil(2);
        for size in &mut operands[first_size..] {
            if self.builder.get_constant(*size) == Some(0) {
                let simplification = std::mem::replace(&mut self.builder.simplification, Simplification::Off);
                *size = self.builder.create_op(ops::ARITH_ADDI, &[*size; 2], &[TypeId::INDEX], &[])[0];
                self.builder.simplification = simplification;
            }
        }
    }

    /// Inlines the region that runs, if that is static. Returns `None` for any other op.
    fn fold_control_flow(&mut self, id: OpId, operands: &[ValueId]) -> Result<Option<Vec<ValueId>>, Error> {
        let module = self.get_module();
        let op = module.op(id);
        let taken_region = match op.kind() {
            _ if is_vector_scope(op) => return self.clone_vector_scope(op.entry_block(0), operands).map(Some),
            _ if matches!(self.builder.simplification, Simplification::Off) => None,
            ops::SCF_FOR => return self.unroll_loop(id, operands),
            ops::SCF_IF => scalar::get_constant(module, operands[0]).map(|condition| usize::from(condition == 0)),
            ops::SCF_INDEX_SWITCH => scalar::get_constant(module, operands[0]).map(|key| {
                let cases = op.attr(fields::CASES).and_then(|cases| module.ints(cases)).unwrap_or_default();
                cases.iter().position(|&case| case == key).map_or(0, |index| index + 1)
            }),
            ops::SCF_EXECUTE_REGION | ops::PTO_FUSION_REGION if op.blocks().count() == 1 => Some(0),
            _ => None,
        };
        match taken_region.map(|region| op.entry_block(region)) {
            Some(Some(block)) => self.inline_block(block, &[]).map(Some),
            Some(None) => Ok(Some(Vec::new())),
            None => Ok(None),
        }
    }

    fn unroll_loop(&mut self, id: OpId, operands: &[ValueId]) -> Result<Option<Vec<ValueId>>, Error> {
        let op = self.get_module().op(id);
        let (bounds @ [lower, _, step], initial_values) = scalar::split_loop_operands(operands);
        let trip_count = scalar::get_trip_count(self.get_module(), bounds);
        let Some(trip_count) = trip_count.filter(|&count| count <= 1 || has_full_unroll_hint(op)) else {
            return Ok(None);
        };
        let Some(body) = op.entry_block(0) else { return Ok(None) };
        let mut induction_value = lower;
        let mut carried = initial_values.to_vec();
        for _ in 0..trip_count {
            carried.insert(0, induction_value);
            carried = self.inline_block(body, &carried)?;
            induction_value = self.builder.create_same_type(ops::ARITH_ADDI, &[induction_value, step]);
        }
        Ok(Some(carried))
    }

    /// `pto.strict_vecscope` becomes `pto.vecscope`. A scope that inlining nests in another is merged into it.
    fn clone_vector_scope(&mut self, body: Option<BlockId>, captures: &[ValueId]) -> Result<Vec<ValueId>, Error> {
        let Some(body) = body else { return Ok(Vec::new()) };
        let origin = self.builder.origin;
        if self.builder.is_in_vector_scope() {
            return self.inline_block(body, captures);
        }
        self.builder.begin_block(BlockKind::VectorScope, &[]);
        self.inline_block(body, captures)?;
        let block = self.builder.end_block();
        let scope = self.builder.module.build(ops::PTO_VECSCOPE).region(&[block]).finish();
        self.builder.origin = origin;
        Ok(self.builder.insert_op(scope))
    }

    fn clone_with_regions(&mut self, id: OpId, operands: &[ValueId]) -> Result<OpId, Error> {
        let op = self.get_module().op(id);
        let kind = match op.kind() {
            ops::SCF_FOR => BlockKind::Loop,
            _ if op.def().has(Trait::Isolated) => BlockKind::Isolated,
            _ => BlockKind::Branch,
        };
        let signature = op.get_signature_id();
        let mut regions = op.regions().to_vec();
        let successors: Vec<BlockId> = op.successors().iter().map(|old| self.block_map[old]).collect();
        for region in &mut regions {
            *region = self.with_value_scope(|rewriter| rewriter.clone_region(*region, kind, operands))?;
        }
        Ok(self.builder.module.add_op(signature, operands, &regions, &successors))
    }

    /// The entry block stays open until the other blocks are cloned, since it dominates them.
    fn clone_region(&mut self, region: Region, kind: BlockKind, operands: &[ValueId]) -> Result<Region, Error> {
        let old = collect_reachable_blocks(self.get_module(), region);
        let mut new = Vec::new();
        for &block in &old {
            let types: Vec<TypeId> =
                self.get_module().arguments(block).map(|value| self.get_module().type_id(value)).collect();
            let clone = self.builder.module.add_block(&types);
            self.block_map.insert(block, clone);
            new.push(clone);
        }
        for (index, (&block, &clone)) in old.iter().zip(&new).enumerate() {
            let arguments = self.builder.enter_block(if index == 0 { kind } else { BlockKind::Branch }, clone);
            if index == 0 && kind == BlockKind::Loop {
                self.builder.record_loop_bounds(arguments[0], scalar::split_loop_operands(operands).0);
            }
            self.map_values(self.get_module().arguments(block), &arguments);
            for position in 0..self.get_module().op_ids(block).len() {
                self.visit_op(self.get_module().op_ids(block)[position])?;
            }
            if index > 0 {
                self.builder.end_block();
            }
        }
        if !old.is_empty() {
            self.builder.end_block();
        }
        Ok(self.builder.module.add_region(&new))
    }
}

pub fn has_full_unroll_hint(op: Op) -> bool {
    op.word(fields::PTO_UNROLL) == Some("full")
}

/// In reverse postorder, which puts every definition before its uses.
fn collect_reachable_blocks(module: &Module, region: Region) -> Vec<BlockId> {
    let &[entry, _, ..] = module.blocks(region) else { return module.blocks(region).to_vec() };
    let get_successors =
        |block| module.ops(block).next_back().map_or(&[][..], |terminator| terminator.successors()).iter().rev();
    let mut order = Vec::new();
    let mut visited = HashSet::from_iter([entry]);
    let mut path = vec![(entry, get_successors(entry))];
    while let Some((block, successors)) = path.last_mut() {
        match successors.find(|&&next| visited.insert(next)) {
            Some(&next) => path.push((next, get_successors(next))),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
