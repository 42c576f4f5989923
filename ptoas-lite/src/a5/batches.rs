//! Lowers a large module in batches of functions, on several threads. Each batch is a separate module, which fits in
//! the CPU cache and is freed once it is emitted.

use ptobc::ir::{Module, Op, OpId};
use ptobc::schema::{fields, ops};
use ptobc::target::Core;
use ptobc::{Error, parallel};

use crate::a5::emit::Program;
use crate::passes::{self, cores};
use crate::rewrite::has_full_unroll_hint;

/// The minimum op count of a batch, before tile ops are expanded.
const MIN_BATCH_OPS: usize = 1 << 9;
/// Extracting a batch takes time proportional to the size of the whole module.
const MAX_BATCHES: usize = 1 << 7;

pub struct Batches(Vec<(Core, Vec<OpId>)>);

impl Batches {
    /// `None` if the module is small, or if some function cannot be lowered independently.
    pub fn partition_module(module: &Module) -> Option<Self> {
        if module.get_op_count() < 8 * MIN_BATCH_OPS {
            return None;
        }
        let op_counts: Vec<usize> =
            passes::get_functions(module).map(count_ops_if_independent).collect::<Option<_>>()?;
        let target_op_count = MIN_BATCH_OPS.max(op_counts.iter().sum::<usize>() / MAX_BATCHES);
        let mut batches = Vec::new();
        let mut op_counts = op_counts.into_iter();
        for (core_module, core) in cores::get_core_modules(module) {
            let mut batch = Vec::new();
            let mut batch_op_count = 0;
            for (function, op_count) in core_module.children().zip(&mut op_counts) {
                if batch_op_count >= target_op_count {
                    batches.push((core, std::mem::take(&mut batch)));
                    batch_op_count = 0;
                }
                batch.push(function.id());
                batch_op_count += op_count;
            }
            batches.push((core, batch));
        }
        (batches.len() > 1).then_some(Self(batches))
    }

    pub fn compile_parallel(
        &self,
        module: &Module,
        run_passes: &(dyn Fn(&mut Module) -> Result<(), Error> + Sync),
        program: &mut Program,
    ) -> Result<(), Error> {
        let lower_batch = |(core, functions): &(Core, Vec<OpId>)| {
            let (mut batch, functions) = module.extract_ops(functions);
            let core_module = cores::create_core_module(&mut batch, *core, &functions);
            let body = batch.add_block(&[]);
            batch.set_ops(body, &[core_module]);
            let root = batch.build(ops::BUILTIN_MODULE).region(&[body]).finish();
            batch.set_root(root);
            run_passes(&mut batch).map(|()| batch)
        };
        parallel::run_pipeline(&self.0, lower_batch, |batch| program.add_module(&batch?))
    }
}

/// The op count of `function`. `None` if it has a call, a SIMT section (which becomes a launch) or a loop that may
/// still be unrolled, since the unrolling limit applies to the whole module.
fn count_ops_if_independent(function: Op) -> Option<usize> {
    let mut op_count = 0;
    let mut is_independent = true;
    function.walk(&mut |op| {
        op_count += 1;
        is_independent &= op.kind() != ops::PTO_SECTION_SIMT
            && op.def().attr_slot(fields::CALLEE).is_none()
            && !has_full_unroll_hint(op);
    });
    is_independent.then_some(op_count)
}
