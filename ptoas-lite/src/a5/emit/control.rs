//! Loops, branches and vector scopes.

use foldhash::HashMap;
use ptobc::ir::{BlockId, Op, ValueId};
use ptobc::schema::{Trait, fields, ops};

use super::llvm_dialect::get_int_array;
use super::{Emitter, LoweringResult, Result, make_unsupported_error};
use crate::analysis::scalar;
use crate::integer::Sign::Signed;
use crate::integer::{Comparison, IntOp};
use crate::llvm::{Label, Type, Value};

impl<'m> Emitter<'m> {
    pub(super) fn lower_control_flow(&mut self, op: Op<'m>) -> LoweringResult {
        Ok(Some(match op.kind() {
            ops::SCF_FOR => self.emit_for(op)?,
            ops::SCF_WHILE => self.emit_while(op)?,
            ops::SCF_IF => self.emit_switch(op, &[(0, Value::new_constant(Type::I1, 1))], 1)?,
            ops::SCF_INDEX_SWITCH => {
                let keys = get_int_array(op, fields::CASES);
                self.emit_switch(op, &(1..).zip(keys.into_iter().map(Value::new_i64)).collect::<Vec<_>>(), 0)?
            }
            ops::SCF_EXECUTE_REGION => {
                let exit = self.code.create_block(self.convert_result_types(op)?);
                self.emit_cfg(op, &[], Some(exit))?;
                self.code.enter_block(exit)
            }
            ops::PTO_VECSCOPE => self.emit_vector_scope(op)?,
            ops::FUNC_CALL => self.emit_function_call(op)?,
            _ => return Ok(None),
        }))
    }

    /// Emits the ops of `block` except its terminator, which it returns.
    fn emit_block(&mut self, block: BlockId, arguments: &[Value]) -> Result<Option<Op<'m>>> {
        self.map_values(self.module.arguments(block), arguments);
        for op in self.module.ops(block) {
            if op.def().has(Trait::Terminator) {
                return Ok(Some(op));
            }
            self.emit_op(op)?;
        }
        Ok(None)
    }

    /// Emits a region of at most one block, and returns the operands of its terminator.
    pub(super) fn emit_region(&mut self, op: Op<'m>, region: usize, arguments: &[Value]) -> Result<Vec<Value>> {
        let terminator = op.entry_block(region).map(|block| self.emit_block(block, arguments)).transpose()?.flatten();
        terminator.map_or(Ok(Vec::new()), |terminator| self.get_operands(terminator))
    }

    /// Bisheng recognizes a vector scope as a single-iteration loop with this metadata, whose latch has one predecessor.
    fn emit_vector_scope(&mut self, op: Op<'m>) -> Result<Vec<Value>> {
        let bounds = [0, 1, 1].map(Value::new_i64);
        self.emit_counted_loop(bounds, Vec::new(), Some(("llvm.loop.aivector_scope", None)), |emitter, _| {
            emitter.is_in_vector_scope = true;
            emitter.emit_region(op, 0, &[])?;
            emitter.is_in_vector_scope = false;
            let latch = emitter.code.create_block([]);
            emitter.code.write_jump(latch, Vec::new());
            Ok(emitter.code.enter_block(latch))
        })
    }

    fn emit_for(&mut self, op: Op<'m>) -> Result<Vec<Value>> {
        let (bounds, carried) = scalar::split_loop_operands(op.operands());
        let original_bounds =
            [self.get_value(op, bounds[0])?, self.get_value(op, bounds[1])?, self.get_value(op, bounds[2])?];
        if original_bounds[2].as_constant().is_some_and(|step| step <= 0) {
            return Err(make_unsupported_error(op, "the step must be positive"));
        }
        let is_16_bit =
            self.is_in_vector_scope && original_bounds[0].ty.get_bit_width() > 16 && self.has_16_bit_bounds(bounds);
        let bounds = if is_16_bit {
            original_bounds.map(|bound| self.code.write_int_cast(bound, Type::I16, Signed))
        } else {
            original_bounds
        };
        let hint = match op.int(fields::PTO_UNROLL_FACTOR) {
            Some(factor @ 2..) => Some(("llvm.loop.unroll.count", Some(factor))),
            _ if op.word(fields::PTO_UNROLL) == Some("enable") => Some(("llvm.loop.unroll.enable", None)),
            _ => None,
        };
        self.emit_counted_loop(bounds, self.get_values(op, carried)?, hint, |emitter, mut arguments| {
            arguments[0] = emitter.code.write_int_cast(arguments[0], original_bounds[0].ty, Signed);
            emitter.emit_region(op, 0, &arguments)
        })
    }

    /// The vector unit's hardware loops have 16-bit counters. The counter after the last iteration must also fit.
    fn has_16_bit_bounds(&self, bounds: [ValueId; 3]) -> bool {
        let [lower, upper, step] = bounds.map(|bound| i16::try_from(scalar::get_constant(self.module, bound)?).ok());
        let compute_final_counter =
            || i16::try_from(i64::from(lower?) + scalar::get_trip_count(self.module, bounds)? * i64::from(step?)).ok();
        upper.is_some() && compute_final_counter().is_some()
    }

    /// `emit_body` takes the induction variable followed by the loop-carried values, and returns the next carried values.
    fn emit_counted_loop(
        &mut self,
        [lower, upper, step]: [Value; 3],
        mut carried: Vec<Value>,
        property: Option<(&str, Option<i64>)>,
        emit_body: impl FnOnce(&mut Self, Vec<Value>) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        carried.insert(0, lower);
        let header = self.code.create_block(carried.iter().map(|value| value.ty));
        self.code.write_jump(header, carried);
        let mut current = self.code.enter_block(header);
        let condition = self.code.write_icmp(Comparison::Lt(Signed), current[0], upper);
        let [body_block, exit_block] = self.code.write_cond_branch(condition);
        self.code.enter_block(body_block);
        let mut next = emit_body(self, current.clone())?;
        next.insert(0, self.code.write_int_op(IntOp::Add, current.remove(0), step));
        self.code.write_back_edge(header, next, property.map(|property| self.output.add_loop_metadata(property)));
        self.code.enter_block(exit_block);
        Ok(current)
    }

    fn emit_while(&mut self, op: Op<'m>) -> Result<Vec<Value>> {
        let initial_values = self.get_operands(op)?;
        let header = self.code.create_block(initial_values.iter().map(|value| value.ty));
        self.code.write_jump(header, initial_values);
        let current = self.code.enter_block(header);
        let mut forwarded = self.emit_region(op, 0, &current)?;
        let [body_block, exit_block] = self.code.write_cond_branch(forwarded.remove(0));
        self.code.enter_block(body_block);
        let next = self.emit_region(op, 1, &forwarded)?;
        self.code.write_jump(header, next);
        self.code.enter_block(exit_block);
        Ok(forwarded)
    }

    /// Branches to the region whose key in `cases` equals the op's operand, or else to the region `default`.
    fn emit_switch(&mut self, op: Op<'m>, cases: &[(usize, Value)], default: usize) -> Result<Vec<Value>> {
        let selector = self.get_operands(op)?[0];
        let join = self.code.create_block(self.convert_result_types(op)?);
        for &(region, key) in cases {
            let false_block = self.emit_branch_if_equal(selector, key);
            let results = self.emit_region(op, region, &[])?;
            self.code.write_jump(join, results);
            self.code.enter_block(false_block);
        }
        let results = self.emit_region(op, default, &[])?;
        self.code.write_jump(join, results);
        Ok(self.code.enter_block(join))
    }

    /// Continues in the block for `selector == key`, and returns the block for the opposite outcome.
    fn emit_branch_if_equal(&mut self, selector: Value, key: Value) -> Label {
        let is_true = key == Value::new_constant(Type::I1, 1);
        let is_equal = if is_true { selector } else { self.code.write_icmp(Comparison::Eq, selector, key) };
        let [true_block, false_block] = self.code.write_cond_branch(is_equal);
        self.code.enter_block(true_block);
        false_block
    }

    /// Emits the op's blocks as a control-flow graph. `scf.yield` branches to `exit`.
    pub(super) fn emit_cfg(&mut self, op: Op<'m>, arguments: &[Value], exit: Option<Label>) -> Result<()> {
        let mut labels = HashMap::default();
        for block in op.blocks().skip(1) {
            let types: Vec<_> = self.module.arguments(block).map(|argument| self.module.type_id(argument)).collect();
            labels.insert(block, self.code.create_block(self.convert_types(op, &types)?));
        }
        for block in op.blocks() {
            let arguments =
                labels.get(&block).map_or_else(|| arguments.to_vec(), |&label| self.code.enter_block(label));
            let terminator = self
                .emit_block(block, &arguments)?
                .ok_or_else(|| make_unsupported_error(op, "a block has no terminator"))?;
            match (terminator.kind(), exit) {
                (ops::FUNC_RETURN, _) => {
                    self.emit_print_buffer_call("finish");
                    self.code.write_return(&self.get_operands(terminator)?);
                }
                (ops::SCF_YIELD, Some(exit)) => self.code.write_jump(exit, self.get_operands(terminator)?),
                _ => self.emit_branch(terminator, &labels)?,
            }
        }
        Ok(())
    }

    fn emit_branch(&mut self, op: Op, labels: &HashMap<BlockId, Label>) -> Result<()> {
        // The key, successor index and arguments of each conditional edge.
        let mut cases: Vec<(i64, usize, &[ValueId])> = Vec::new();
        let (default_successor, default_arguments) = match op.kind() {
            ops::CF_BR => (0, op.operands()),
            ops::CF_COND_BR => {
                cases.push((1, 0, op.operand_group(fields::TRUE_DEST_OPERANDS)));
                (1, op.operand_group(fields::FALSE_DEST_OPERANDS))
            }
            ops::CF_SWITCH => {
                let mut remaining = op.operand_group(fields::CASE_OPERANDS);
                let segment_sizes = get_int_array(op, fields::CASE_OPERAND_SEGMENTS);
                let groups = segment_sizes.into_iter().filter_map(|count| remaining.split_off(..count as usize));
                let keys = get_int_array(op, fields::CASE_VALUES).into_iter().cycle();
                cases.extend(keys.zip(1..).zip(groups).map(|((key, successor), group)| (key, successor, group)));
                (0, op.operand_group(fields::DEFAULT_OPERANDS))
            }
            _ => return Err(make_unsupported_error(op, "this terminator cannot be compiled")),
        };
        for (key, successor, arguments) in cases {
            let selector = self.get_value(op, op.operands()[0])?;
            let false_block = self.emit_branch_if_equal(selector, Value::new_constant(selector.ty, key));
            self.code.write_jump(labels[&op.successors()[successor]], self.get_values(op, arguments)?);
            self.code.enter_block(false_block);
        }
        self.code.write_jump(labels[&op.successors()[default_successor]], self.get_values(op, default_arguments)?);
        Ok(())
    }
}
