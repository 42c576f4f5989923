//! Parses the ops of earlier releases that no syntax string can describe: they change kind, or need new constants.

use pto_schema::{AttrKind, OpKind, Step, Style, enums, fields, ops};

use super::cursor::attach_offset;
use super::{ParseResult, Parser};
use crate::ErrorKind;
use crate::ir::{DYNAMIC, TileBuf, Type, TypeId};
use crate::text::operation_state::{OperandUse, OperationState, is_segment_sizes_name};
use crate::text::upgrade::{ROUNDING_ATTR, SplitOp};

/// An op name that the schema no longer has.
#[derive(Clone, Copy)]
pub enum RemovedOp {
    Split(SplitOp),
    /// `pto.subview`, with a valid shape that follows from its parent's.
    Subset,
}

impl RemovedOp {
    pub fn from_name(name: &[u8]) -> Option<Self> {
        if name == b"pto.subset" { Some(Self::Subset) } else { SplitOp::from_name(name).map(Self::Split) }
    }

    pub fn get_provisional_kind(self) -> OpKind {
        match self {
            Self::Split(split_op) => split_op.get_provisional_kind(),
            Self::Subset => ops::PTO_SUBVIEW,
        }
    }
}

impl Parser<'_> {
    /// Parses the custom form of `removed_op`, whose name starts at `offset`, as the current op.
    #[cold]
    pub(super) fn parse_removed_op(
        &mut self,
        removed_op: RemovedOp,
        state: &mut OperationState,
        offset: usize,
    ) -> ParseResult<()> {
        state.reset_state(removed_op.get_provisional_kind());
        match removed_op {
            RemovedOp::Split(split_op) => self.parse_split_op(split_op, state)?,
            RemovedOp::Subset => self.parse_custom_form(state, offset)?,
        }
        self.upgrade_removed_op(removed_op, state, offset)
    }

    /// `%value [round(MODE) sat|nosat] [signed|unsigned] attr-dict : type -> type`; only `pto.convert` has a rounding.
    fn parse_split_op(&mut self, split_op: SplitOp, state: &mut OperationState) -> ParseResult<()> {
        state.uses.push(self.parse_operand(0)?);
        if split_op == SplitOp::Convert {
            self.expect_token("round")?;
            let rounding = self.parse_delimited("(", ")", |parser| {
                parser.parse_declared_attr(AttrKind::Enum(enums::ROUNDING), Style::Word)
            })?;
            state.set_attr(self.module, ROUNDING_ATTR, rounding);
            let saturation = self.parse_declared_attr(AttrKind::Enum(enums::SATURATION), Style::Word)?;
            state.set_attr(self.module, fields::SATURATION, saturation);
        }
        if let Some(signedness) =
            self.parse_optional(|parser| parser.parse_declared_attr(AttrKind::Enum(enums::SIGNEDNESS), Style::Word))?
        {
            state.set_attr(self.module, fields::SIGNEDNESS, signedness);
        }
        if self.peek_byte() == Some(b'{') {
            self.parse_attr_dict(state)?;
        }
        self.expect_token(":")?;
        state.operand_types.push((0, self.parse_type()?));
        self.expect_token("->")?;
        state.result_types.push((0, self.parse_type()?));
        Ok(())
    }

    /// Turns the parsed `state` of `removed_op`, which starts at `offset`, into the current op.
    #[cold]
    pub(super) fn upgrade_removed_op(
        &mut self,
        removed_op: RemovedOp,
        state: &mut OperationState,
        offset: usize,
    ) -> ParseResult<()> {
        match removed_op {
            RemovedOp::Split(split_op) => {
                attach_offset(offset, state.upgrade_split_op(split_op, self.module, self.inference))
            }
            RemovedOp::Subset => {
                self.inference.record_early_syntax();
                self.upgrade_subset(state, offset)
            }
        }
    }

    fn upgrade_subset(&mut self, state: &mut OperationState, offset: usize) -> ParseResult<()> {
        let Some((tile, valid_sizes)) = self.infer_subset_tile(state) else {
            let message = "`pto.subset`: expected two offsets and sizes, in a tile whose valid shape is static, and complete \
                along an axis with a run-time offset; use `pto.subview` with `valid [%rows, %columns]`";
            return self.fail_at(ErrorKind::Invalid, offset, message);
        };
        // The source and the offsets are the first two groups.
        for (index, operand) in state.uses.iter_mut().enumerate() {
            operand.group = u8::from(index > 0);
        }
        if tile.valid != tile.shape {
            for (axis, size) in valid_sizes.into_iter().enumerate() {
                // The operand for a `?` in the type must not be an `arith.constant`.
                let kind = if tile.valid[axis] == DYNAMIC { ops::PTO_CONSTANT } else { ops::ARITH_CONSTANT };
                let operand = self.insert_constant(kind, TypeId::INDEX, size, offset);
                append_operand(state, OperandUse { group: 2 + axis as u8, ..operand }, TypeId::INDEX);
            }
        }
        // The custom form has no result type.
        if state.reads_constants {
            state.result_types[0].1 = attach_offset(offset, self.module.checked_type(Type::TileBuf(tile)))?;
        }
        Ok(())
    }

    /// The result type of a `pto.subset`, and its valid sizes at run time. The parent's valid size was a period: the
    /// window is valid up to the next multiple of it.
    fn infer_subset_tile(&self, state: &OperationState) -> Option<(TileBuf, [i64; 2])> {
        let module = &*self.module;
        let &[_, row_offset, column_offset] = &state.uses[..] else { return None };
        let parent = module[state.operand_types.first()?.1].as_tile()?;
        let shape: [i64; 2] = module.ints(&module[state.attrs.first()?.1])?.try_into().ok()?;
        let mut tile = TileBuf { shape, valid: shape, ..*parent };
        let mut valid_sizes = shape;
        for (axis, offset) in [row_offset, column_offset].into_iter().enumerate() {
            let period = Some(parent.valid[axis]).filter(|&period| period > 0)?;
            match module.index_constant(offset.value) {
                Some(offset) => {
                    valid_sizes[axis] = shape[axis].min(period - offset.rem_euclid(period));
                    tile.valid[axis] = valid_sizes[axis];
                }
                None if period == parent.shape[axis] => tile.valid[axis] = DYNAMIC,
                None => return None,
            }
        }
        Some((tile, valid_sizes))
    }

    /// Before `pto.mte_l1_l0a` and `pto.mte_l1_l0b` had `start_row` and `start_col`, they loaded from the origin.
    /// `state` has an old custom form, or the generic form, which had no operand groups then.
    pub(super) fn add_start_operands(&mut self, state: &mut OperationState, offset: usize) {
        const OLD_OPERAND_COUNT: usize = 4;
        if !matches!(state.kind, ops::PTO_MTE_L1_L0A | ops::PTO_MTE_L1_L0B) || state.uses.len() != OLD_OPERAND_COUNT {
            return;
        }
        if state.extra_attrs.iter().any(|&(name, _)| is_segment_sizes_name(&self.module[name])) {
            return;
        }
        self.inference.record_early_syntax();
        let zero = self.insert_constant(ops::ARITH_CONSTANT, TypeId::I64, 0, offset);
        append_operand(state, zero, TypeId::I64);
        append_operand(state, zero, TypeId::I64);
        for (operand, group) in state.uses.iter_mut().zip(0..) {
            operand.group = group;
        }
    }

    /// Appends a constant to the open block, before the op that starts at `offset`.
    fn insert_constant(&mut self, kind: OpKind, ty: TypeId, value: i64, offset: usize) -> OperandUse {
        let value = self.module.int(ty, value);
        let op = self.module.build(kind).attr(fields::VALUE, value).results([ty]).finish();
        self.set_op_position(op, offset, None);
        self.open_ops.push(op);
        let value = self.module.op(op).results().next().expect("the constant has a result");
        OperandUse { group: Step::ALL, value, offset: offset as u32 }
    }
}

/// Appends `operand`, and its type if the syntax lists the types of all operands.
fn append_operand(state: &mut OperationState, operand: OperandUse, ty: TypeId) {
    state.uses.push(operand);
    if state.operand_types.last().is_some_and(|&(group, _)| group == Step::ALL) {
        state.operand_types.push((Step::ALL, ty));
    }
}
