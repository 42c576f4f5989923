//! The interface between the verifier and the irregular checks, which are written in Rust.

use std::fmt::Display;
use std::sync::Arc;

use foldhash::HashMap;
use pto_schema::{OpKind, Target, fields};

use crate::ir::{Attr, Module, Op, OpId, StrId, TypeId};
use crate::{Error, ErrorKind};

/// An op and its enclosing context. The op and its nested ops satisfy their schema rules; its ancestors may not.
pub struct VerifyContext<'a, 'm> {
    pub op: Op<'m>,
    pub module: &'m Module,
    /// Outermost first.
    pub ancestors: &'a [Op<'m>],
    pub target: Option<Target>,
    symbol_tables: &'a [SymbolTable],
}

/// The ops of one symbol table, by name.
pub type SymbolTable = Arc<HashMap<StrId, OpId>>;

pub type VerifyResult = Result<(), Error>;

impl<'a, 'm> VerifyContext<'a, 'm> {
    pub(super) fn new(
        op: Op<'m>,
        ancestors: &'a [Op<'m>],
        symbol_tables: &'a [SymbolTable],
        target: Option<Target>,
    ) -> Self {
        Self { op, module: op.module(), ancestors, target, symbol_tables }
    }

    /// The same context, with errors reported at the nested op `op`.
    pub fn with_op(&self, op: Op<'m>) -> Self {
        Self { op, ..*self }
    }

    /// Calls `check` on this op and its nested ops in pre-order, until the first error.
    pub fn verify_each_op(&self, mut check: impl FnMut(Op<'m>) -> VerifyResult) -> VerifyResult {
        let mut result = Ok(());
        self.op.walk(&mut |op| {
            if result.is_ok() {
                result = check(op);
            }
        });
        result
    }

    /// Calls `check(defining_op, user)` for each use, within this op, of a result of an op whose kind is in `kinds`.
    pub fn verify_each_use(&self, kinds: &[OpKind], check: impl Fn(Op<'m>, Op<'m>) -> VerifyResult) -> VerifyResult {
        if !kinds.iter().any(|&kind| self.module.may_contain_op(kind)) {
            return Ok(());
        }
        self.verify_each_op(|user| {
            let defining_ops = user.operands().iter().filter_map(|&value| self.module.defining_op(value));
            defining_ops
                .filter(|defining_op| kinds.contains(&defining_op.kind()))
                .try_for_each(|defining_op| check(defining_op, user))
        })
    }

    /// Fails with the message "expected {expected}".
    #[cold]
    pub fn fail_expected<T>(&self, expected: impl Display) -> Result<T, Error> {
        Err(self.op.error(ErrorKind::Invalid, format_args!("expected {expected}")))
    }

    #[inline(always)]
    pub fn require_condition(&self, condition: bool, expected: impl Display) -> VerifyResult {
        if condition { Ok(()) } else { self.fail_expected(expected) }
    }

    /// Resolves `symbol`, starting from the innermost symbol table.
    pub fn lookup_symbol(&self, symbol: &Attr) -> Option<Op<'m>> {
        let Attr::Symbol(path) = symbol else { return None };
        let root_op = self.module.op(*self.symbol_tables.last()?.get(path.first()?)?);
        path[1..].iter().try_fold(root_op, |table, &name| {
            table.children().find(|op| op.attr(fields::SYM_NAME) == Some(&Attr::String(name)))
        })
    }
}

/// Fails at `op` unless `actual` equals `expected`. `description` names the types in the message.
#[inline]
pub fn verify_types_match(
    op: Op,
    description: &str,
    expected: &[TypeId],
    actual: impl IntoIterator<Item = TypeId, IntoIter: Clone>,
) -> VerifyResult {
    let actual = actual.into_iter();
    if actual.clone().eq(expected.iter().copied()) {
        return Ok(());
    }
    Err(make_type_mismatch_error(op, description, expected, &actual.collect::<Vec<_>>()))
}

#[cold]
fn make_type_mismatch_error(op: Op, description: &str, expected: &[TypeId], actual: &[TypeId]) -> Error {
    let expected = op.module().show(expected);
    let actual = op.module().show(actual);
    op.error(ErrorKind::Invalid, format_args!("expected {description} to be ({expected}), found ({actual})"))
}
