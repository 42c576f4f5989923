//! Upgrades the ops of earlier releases whose current form depends on their types or attributes.

use pto_schema::cases::{FloatRounding, PatternAxis};
use pto_schema::{CaseEnum, OpKind, TypeKind, enums, fields, ops};

use super::operation_state::OperationState;
use crate::ir::{Attr, Module, TypeId};
use crate::release::ReleaseInference;
use crate::{Error, ErrorKind, Release};

/// An op that was split into one op for each kind of type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SplitOp {
    Convert,
    ReduxAdd,
    ReduxMax,
    ReduxMin,
}

impl SplitOp {
    const ALL: [Self; 4] = [Self::Convert, Self::ReduxAdd, Self::ReduxMax, Self::ReduxMin];

    pub fn from_name(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|op| op.get_name().as_bytes() == name)
    }

    fn get_name(self) -> &'static str {
        match self {
            Self::Convert => "pto.convert",
            Self::ReduxAdd => "pto.redux_add",
            Self::ReduxMax => "pto.redux_max",
            Self::ReduxMin => "pto.redux_min",
        }
    }

    /// The kind to read it as, before its types are known. It declares the attributes of the other replacements too.
    pub fn get_provisional_kind(self) -> OpKind {
        if self == Self::Convert { ops::PTO_FTOI } else { ops::PTO_REDUX_MAXI }
    }

    fn select_kind(self, has_integer_operand: bool, has_integer_result: bool) -> Option<OpKind> {
        Some(match (self, has_integer_operand, has_integer_result) {
            (Self::Convert, true, true) => return None,
            (Self::Convert, true, false) => ops::PTO_ITOF,
            (Self::Convert, false, true) => ops::PTO_FTOI,
            (Self::Convert, false, false) => ops::PTO_FTOF,
            (Self::ReduxAdd, true, _) => ops::PTO_REDUX_ADDI,
            (Self::ReduxAdd, false, _) => ops::PTO_REDUX_ADDF,
            (Self::ReduxMax, true, _) => ops::PTO_REDUX_MAXI,
            (Self::ReduxMax, false, _) => ops::PTO_REDUX_MAXF,
            (Self::ReduxMin, true, _) => ops::PTO_REDUX_MINI,
            (Self::ReduxMin, false, _) => ops::PTO_REDUX_MINF,
        })
    }
}

impl OperationState {
    /// Turns a state of the provisional kind of `split_op` into the current op for its types.
    #[cold]
    pub fn upgrade_split_op(
        &mut self,
        split_op: SplitOp,
        module: &mut Module,
        inference: &mut ReleaseInference,
    ) -> Result<(), Error> {
        inference.record_syntax(Release::V0_60);
        let make_error =
            |message: &str| Error::new(ErrorKind::Invalid, None, format!("`{}`: {message}", split_op.get_name()));
        let (&[operand], &[(_, result_type)]) = (&self.uses[..], &self.result_types[..]) else {
            return Err(make_error("expected one operand and one result"));
        };
        let operand_type = self.operand_types.first().map_or(module.type_id(operand.value), |&(_, ty)| ty);
        let is_integer =
            |ty: TypeId| ty != TypeId::UNSET && module[module[ty].element().unwrap_or(ty)].kind() == TypeKind::Integer;
        let kind = split_op
            .select_kind(is_integer(operand_type), is_integer(result_type))
            .ok_or_else(|| make_error("it has no form for two integer types; use `pto.exti` or `pto.trunci`"))?;

        let provisional_attributes = std::mem::replace(&mut self.kind, kind).def().attributes.as_slice();
        for (slot, value) in std::mem::take(&mut self.attrs) {
            let name = provisional_attributes[usize::from(slot)].field;
            // A sum has the same bits for either signedness.
            if (kind, name) != (ops::PTO_REDUX_ADDI, fields::SIGNEDNESS) {
                self.set_attr(module, name, value);
            }
        }
        if split_op == SplitOp::Convert {
            self.upgrade_rounding(module).ok_or_else(|| make_error("expected `rounding`, a `#pto.rounding`"))?;
        }
        Ok(())
    }

    /// Replaces `rounding` by `roundingmode`, whose cases have the same names and other numbers.
    fn upgrade_rounding(&mut self, module: &mut Module) -> Option<()> {
        let index = self.extra_attrs.iter().position(|&(name, _)| &module[name] == ROUNDING_ATTR.as_bytes())?;
        let Attr::Enum { kind: enums::ROUNDING, value } = module[self.extra_attrs.swap_remove(index).1] else {
            return None;
        };
        let mode = module.intern_case(FloatRounding::from_name(enums::ROUNDING.def().name_of(value)?.as_bytes())?);
        self.set_attr(module, fields::ROUNDINGMODE, mode);
        Some(())
    }

    /// Before a `pto.tgather` had `axis`, its mask pattern applied along each row.
    pub fn add_implied_gather_axis(&mut self, module: &mut Module, inference: &mut ReleaseInference) {
        let has_attribute =
            |name| self.attrs.iter().any(|&(slot, _)| self.kind.def().attr_slot(name) == Some(slot.into()));
        if has_attribute(fields::MASK_PATTERN) && !has_attribute(fields::AXIS) {
            let axis = module.intern_case(PatternAxis::Row);
            self.set_attr(module, fields::AXIS, axis);
            inference.record_early_syntax();
        }
    }
}

/// The rounding attribute of `pto.convert`.
pub const ROUNDING_ATTR: &str = "rounding";
