//! Op definitions.

use std::ops::Range;

use crate::pool::define_id;
use crate::{AttrDef, Context, Expr, FieldKey, FieldName, List, Rule, Spelling, Text, Trait};

define_id! {
    /// Identifies an op; the constants are in [`ops`](crate::ops).
    OpKind(u16) -> OpDef, OP_DEFINITIONS, OP_INDEX
}

pub struct OpDef {
    pub kind: OpKind,
    pub name: Text,
    pub summary: Text,
    pub operands: List<Group>,
    pub results: List<Group>,
    pub attributes: List<AttrDef>,
    pub regions: List<Slot>,
    pub successors: List<Slot>,
    /// The first is the one printed. Empty if the op has only the generic form.
    pub spellings: List<Spelling>,
    /// Where this is false, the op is printed in the generic form.
    pub custom_when: Option<Expr>,
    pub rules: List<Rule>,
    /// The maximum context that any of the rules reads.
    pub context: Context,
    /// A bit for each operand group whose definitions they read.
    pub inspected_operands: u64,
    /// Indices into the list that `verifier_checks!` expands to.
    pub checks: List<u16>,
    pub(crate) traits: u32,
    /// The one family that has the op, if the other lacks it.
    pub only_on: Option<Target>,
    /// Evaluates to a case of the `pipe` enum.
    pub pipe: Option<Expr>,
    /// The operand whose memory the result refers to, where both are tiles, pointers or views.
    pub view_of: Option<FieldName>,
    pub in_place: Option<InPlace>,
    pub old: OldSpelling,
}

/// The operand `written` must have the same address as the operand `read`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InPlace {
    pub written: FieldName,
    pub read: FieldName,
}

/// A named group of operands or results.
#[derive(Clone, Copy)]
pub struct Group {
    pub name: Text,
    pub field: FieldName,
    pub arity: Arity,
    /// The constraint as written in the definition.
    pub constraint: Text,
    /// Evaluates to the type, where the syntax omits it.
    pub inferred: Option<Expr>,
    pub reads: bool,
    pub writes: bool,
}

/// A named region or successor, or a variadic group of them.
#[derive(Clone, Copy)]
pub struct Slot {
    pub name: Text,
    pub field: FieldName,
    pub arity: Arity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    One,
    Optional,
    Variadic,
}

impl Arity {
    pub fn allows(self, count: usize) -> bool {
        match self {
            Self::One => count == 1,
            Self::Optional => count <= 1,
            Self::Variadic => true,
        }
    }
}

/// How release 0.60 wrote the op, besides its old [`Spelling`]s.
pub struct OldSpelling {
    pub name: Option<Text>,
    /// The current group for each entry of its `operandSegmentSizes`; `None` for a group that was removed.
    pub operands: Option<List<Option<u8>>>,
    /// Release 0.60 could not parse the current custom syntax.
    pub is_syntax_replaced: bool,
}

/// A family of chips.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    A2A3,
    A5,
}

impl OpDef {
    #[inline]
    pub fn has(&self, expected: Trait) -> bool {
        self.traits & 1 << expected as u32 != 0
    }

    #[inline(always)]
    pub fn operand_group(&self, key: impl FieldKey) -> Option<usize> {
        self.operands.iter().position(|group| key.selects_field(group.field, group.name))
    }

    #[inline(always)]
    pub fn result_group(&self, key: impl FieldKey) -> Option<usize> {
        self.results.iter().position(|group| key.selects_field(group.field, group.name))
    }

    #[inline(always)]
    pub fn attr_slot(&self, key: impl FieldKey) -> Option<usize> {
        self.attributes.iter().position(|attr| key.selects_field(attr.field, attr.name))
    }
}

impl Group {
    /// The range of `groups[index]` among `total` elements, if all optional and variadic groups have equal length.
    #[inline]
    pub fn share(groups: &[Group], index: usize, total: usize) -> Range<usize> {
        if total == groups.len() { index..index + 1 } else { Self::compute_variable_range(groups, index, total) }
    }

    fn compute_variable_range(groups: &[Group], index: usize, total: usize) -> Range<usize> {
        let count_variable = |groups: &[Group]| groups.iter().filter(|group| group.arity != Arity::One).count();
        let variable_count = count_variable(groups);
        let preceding_count = count_variable(&groups[..index]);
        let length = (total + variable_count).saturating_sub(groups.len()).checked_div(variable_count).unwrap_or(0);
        let start = index - preceding_count + preceding_count * length;
        start..start + if groups[index].arity == Arity::One { 1 } else { length }
    }
}
