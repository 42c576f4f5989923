//! Target-independent [`Builder`] methods that create ops.

use ptobc::ir::{Attr, AttrId, BlockId, OpId, SignatureBuf, Type, TypeId, ValueId, float_from_f64};
use ptobc::schema::cases::{ArithCmpf, ArithCmpi};
use ptobc::schema::{AnyCase, FieldName, OpKind, fields, ops};

use super::{BlockKind, Builder};
use crate::analysis::scalar;

impl Builder<'_> {
    /// Creates an op without regions from positional `operands`. For an op with the trait `segments`, use
    /// `module.build` and [`insert_op`](Self::insert_op).
    pub fn create_op(
        &mut self,
        kind: OpKind,
        operands: &[ValueId],
        result_types: &[TypeId],
        attrs: &[(FieldName, AttrId)],
    ) -> Vec<ValueId> {
        let mut signature = SignatureBuf::new(kind);
        signature.operand_types.extend(operands.iter().map(|&operand| self.module.type_id(operand)));
        signature.result_types.extend_from_slice(result_types);
        for &(name, value) in attrs {
            self.module.set_signature_attr(&mut signature, name, Some(value));
        }
        let signature = self.module.intern_signature(&mut signature);
        let op = self.module.add_op(signature, operands, &[], &[]);
        self.insert_op(op)
    }

    /// Creates an op with the kind and attributes of `template`, and one region for each of `blocks`.
    pub fn create_op_like(
        &mut self,
        template: OpId,
        operands: &[ValueId],
        result_types: &[TypeId],
        blocks: &[BlockId],
    ) -> Vec<ValueId> {
        let mut signature = self.module.op(template).get_signature().to_buf();
        signature.operand_types = operands.iter().map(|&operand| self.module.type_id(operand)).collect();
        signature.result_types = result_types.into();
        let signature = self.module.intern_signature(&mut signature);
        let regions: Vec<_> = blocks.iter().map(|&block| self.module.add_region(&[block])).collect();
        let op = self.module.add_op(signature, operands, &regions, &[]);
        self.origin = template;
        self.insert_op(op)
    }

    /// Creates an op without results or attributes.
    pub fn create_void(&mut self, kind: OpKind, operands: &[ValueId]) {
        self.create_op(kind, operands, &[], &[]);
    }

    /// Creates an op with one result of type `ty`, or folds it.
    pub fn create_value(&mut self, kind: OpKind, operands: &[ValueId], ty: TypeId) -> ValueId {
        self.fold_binary(kind, operands, ty).unwrap_or_else(|| self.create_op(kind, operands, &[ty], &[])[0])
    }

    /// Creates an op whose result has the type of `operands[0]`.
    pub fn create_same_type(&mut self, kind: OpKind, operands: &[ValueId]) -> ValueId {
        self.create_value(kind, operands, self.module.type_id(operands[0]))
    }

    /// Creates an op with two results of the type of `operands[0]`.
    pub fn create_pair(&mut self, kind: OpKind, operands: &[ValueId]) -> [ValueId; 2] {
        let results = self.create_op(kind, operands, &[self.module.type_id(operands[0]); 2], &[]);
        [results[0], results[1]]
    }

    /// Creates an op whose attributes are all enum or keyword cases.
    pub fn create_with_cases(
        &mut self,
        kind: OpKind,
        operands: &[ValueId],
        result_types: &[TypeId],
        cases: &[(FieldName, AnyCase)],
    ) -> Vec<ValueId> {
        let attrs: Vec<_> = cases.iter().map(|&(name, case)| (name, self.module.intern_case(case))).collect();
        self.create_op(kind, operands, result_types, &attrs)
    }

    pub fn create_cmpi(&mut self, predicate: ArithCmpi, operands: [ValueId; 2]) -> ValueId {
        let predicate = self.module.intern_case(predicate);
        self.create_op(ops::ARITH_CMPI, &operands, &[TypeId::I1], &[(fields::PREDICATE, predicate)])[0]
    }

    pub fn create_cmpf(&mut self, predicate: ArithCmpf, operands: [ValueId; 2]) -> ValueId {
        let predicate = self.module.intern_case(predicate);
        self.create_op(ops::ARITH_CMPF, &operands, &[TypeId::I1], &[(fields::PREDICATE, predicate)])[0]
    }

    pub fn get_string_attr(&mut self, text: &str) -> AttrId {
        let text = self.module.intern_str(text);
        self.module.intern_attr(Attr::String(text))
    }

    /// Creates a constant, or returns a cached one. `ty` is a signless integer type or `index`.
    pub fn create_int(&mut self, ty: TypeId, value: i64) -> ValueId {
        let scope_block = self.frames.last().map(|frame| self.frames[frame.isolated_depth].block);
        if let Some(&(cached, _)) = self.constant_cache.get(&(ty, value)).filter(|cached| cached.1 == scope_block) {
            return cached;
        }
        let attr = self.module.int(ty, value);
        let constant = self.create_op(ops::ARITH_CONSTANT, &[], &[ty], &[(fields::VALUE, attr)])[0];
        self.constant_cache.insert((ty, value), (constant, scope_block));
        constant
    }

    pub fn create_index(&mut self, value: i64) -> ValueId {
        self.create_int(TypeId::INDEX, value)
    }

    pub fn create_i64(&mut self, value: i64) -> ValueId {
        self.create_int(TypeId::I64, value)
    }

    pub fn create_float(&mut self, ty: TypeId, value: f64) -> ValueId {
        let bits = self.module[ty].float_format().map_or(0, |format| float_from_f64(format, value));
        let value = self.module.intern_attr(Attr::float(ty, bits));
        self.create_op(ops::ARITH_CONSTANT, &[], &[ty], &[(fields::VALUE, value)])[0]
    }

    /// Casts `pointer` to a pointer to `element` in the same address space.
    pub fn create_pointer_cast(&mut self, pointer: ValueId, element: TypeId) -> ValueId {
        let Some(space) = self.module.space_of(self.module.type_of(pointer)) else { return pointer };
        let ty = self.module.intern_type(Type::Ptr { element, space });
        self.create_value(ops::PTO_CASTPTR, &[pointer], ty)
    }

    pub fn create_byte_addptr(&mut self, pointer: ValueId, byte_offset: ValueId) -> ValueId {
        let element = self.module.type_of(pointer).element().unwrap_or(TypeId::I8);
        let byte_pointer = self.create_pointer_cast(pointer, TypeId::I8);
        let offset_pointer = self.create_same_type(ops::PTO_ADDPTR, &[byte_pointer, byte_offset]);
        self.create_pointer_cast(offset_pointer, element)
    }

    /// Creates an `scf.for` over `[lower, upper, step]`. `body` takes the induction variable and the loop-carried values,
    /// and returns the values to yield. A loop with a constant trip count of 0 or 1 is folded.
    pub fn create_for(
        &mut self,
        bounds @ [lower, upper, step]: [ValueId; 3],
        init_args: &[ValueId],
        body: impl FnOnce(&mut Self, ValueId, &[ValueId]) -> Vec<ValueId>,
    ) -> Vec<ValueId> {
        match scalar::get_trip_count(self.module, bounds) {
            Some(0) => return init_args.to_vec(),
            Some(1) => return body(self, lower, init_args),
            _ => {}
        }
        let types: Vec<TypeId> = [lower].iter().chain(init_args).map(|&value| self.module.type_id(value)).collect();
        let arguments = self.begin_block(BlockKind::Loop, &types);
        self.record_loop_bounds(arguments[0], bounds);
        let yielded = body(self, arguments[0], &arguments[1..]);
        self.create_void(ops::SCF_YIELD, &yielded);
        let block = self.end_block();
        let op =
            self.module.build(ops::SCF_FOR).operand(fields::LOWER_BOUND, lower).operand(fields::UPPER_BOUND, upper);
        let op = op.operand(fields::STEP, step).operands(fields::INIT_ARGS, init_args.iter().copied());
        let op = op.results(types[1..].iter().copied()).region(&[block]).finish();
        self.insert_op(op)
    }

    /// Creates an `scf.if` with no results and no `else`. A constant `condition` is folded.
    pub fn create_if(&mut self, condition: ValueId, body: impl FnOnce(&mut Self)) {
        match scalar::get_constant(self.module, condition) {
            Some(0) => {}
            Some(_) => body(self),
            None => {
                self.begin_block(BlockKind::Branch, &[]);
                body(self);
                self.close_conditional(condition);
            }
        }
    }

    /// Closes the current block as the body of an `scf.if` with no results and no `else`.
    pub fn close_conditional(&mut self, condition: ValueId) {
        self.create_void(ops::SCF_YIELD, &[]);
        let block = self.end_block();
        let op =
            self.module.build(ops::SCF_IF).operand(fields::CONDITION, condition).region(&[block]).region(&[]).finish();
        self.insert_op(op);
    }
}
