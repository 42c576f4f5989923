//! Simplifies the functions that calls were inlined into, where arguments have become constants.
//!
//! Other functions reach allocation and sync as they were written, which is how `--emit-pto-ir` prints them.

use foldhash::HashSet;
use ptobc::Error;
use ptobc::ir::{Module, OpId};

use crate::rewrite::Simplification;

pub fn fold_functions(module: &mut Module, functions: &HashSet<OpId>) -> Result<(), Error> {
    if super::rewrite_functions(module, (), Simplification::Fold, functions)? {
        // A constant argument can break a rule of an op in the callee.
        ptobc::verify(module)?;
    }
    Ok(())
}
