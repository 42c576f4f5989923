//! Outlines each `pto.section.simt` into an entry function, and replaces it with a launch of that function.

mod fragments;
mod lifetimes;
mod outline;
mod unroll;

use ptobc::Error;
use ptobc::ir::{Module, Op};
use ptobc::schema::{fields, ops};
use ptobc::target::is_simt_entry;
pub use unroll::mark_fragment_loops;

/// First promotes persistent fragments to `pto.keep` and `pto.resume` ops, then outlines the sections.
pub fn outline_simt_sections(module: &mut Module) -> Result<(), Error> {
    if module.may_contain_op(ops::LLVM_ALLOCA) {
        let entries = crate::passes::get_functions(module).filter(|&function| is_simt_entry(function));
        let entry_names = entries.filter_map(crate::passes::get_symbol).collect();
        for function in crate::passes::collect_function_ids(module) {
            fragments::promote_to_registers(module, function, &entry_names)?;
        }
    }
    if module.may_contain_op(ops::PTO_SECTION_SIMT) {
        for core_module in module.root().children().map(Op::id).collect::<Vec<_>>() {
            outline::outline_core_module(module, core_module)?;
        }
    }
    Ok(())
}

/// Whether `op` allocates a persistent fragment: per-thread values that are live from one section to the next.
fn is_fragment(op: Op) -> bool {
    op.kind() == ops::LLVM_ALLOCA && op.flag(fields::PTO_PERSISTENT)
}

/// The thread counts of `section` along x, y and z.
fn get_thread_dimensions(section: Op) -> [i64; 3] {
    [fields::DIM_X, fields::DIM_Y, fields::DIM_Z].map(|axis| section.int(axis).unwrap_or(0))
}
