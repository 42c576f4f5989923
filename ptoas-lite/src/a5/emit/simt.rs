//! SIMT entry functions, and the registers that persist from one launch to the next.

use foldhash::HashMap;
use ptobc::ir::{Op, OpId};
use ptobc::schema::{Pipe, Trait, fields, ops};
use ptobc::target::{Core, MAX_THREADS, is_simt_entry, is_vector_scope};

use super::{Emitter, LoweringResult, Result, make_unsupported_error};
use crate::llvm::Type;

const DEFAULT_THREADS: i64 = 1024;
/// The register number of slot 0.
const FIRST_PERSISTENT_REGISTER: i64 = 4;

/// The threads share one register file, so the registers per thread decrease with `thread_count`.
fn get_registers_per_thread(thread_count: i64) -> i64 {
    match thread_count {
        ..=256 => 128,
        257..=512 => 64,
        513..=1024 => 32,
        _ => 16,
    }
}

/// Each sequence of consecutive `keep` ops, or of `resume` ops, keyed by its first op.
pub fn collect_slot_groups(module_op: Op<'_>) -> HashMap<OpId, &[OpId]> {
    let module = module_op.module();
    let mut groups = HashMap::default();
    if module.may_contain_op(ops::PTO_KEEP) || module.may_contain_op(ops::PTO_RESUME) {
        let get_kind = |op: &OpId| module.op(*op).kind();
        module_op.walk(&mut |op| {
            let runs = op
                .blocks()
                .flat_map(|block| module.op_ids(block).chunk_by(|previous, next| get_kind(previous) == get_kind(next)));
            groups.extend(
                runs.filter(|run| matches!(get_kind(&run[0]), ops::PTO_KEEP | ops::PTO_RESUME))
                    .map(|run| (run[0], run)),
            );
        });
    }
    groups
}

impl<'m> Emitter<'m> {
    pub(super) fn is_in_simt(&self) -> bool {
        is_simt_entry(self.function)
    }

    /// The calling convention of a SIMT entry function. Stock LLVM does not have it.
    pub(super) fn get_simt_calling_convention(&self) -> &'static str {
        if self.stock_llvm { "" } else { "simt_entry " }
    }

    /// Records the thread and register limits of a SIMT entry function, and returns the metadata for its header.
    pub(super) fn annotate_simt_entry(&mut self, function: Op) -> Result<String> {
        let thread_count = function.int(fields::PTO_SIMT_MAX_THREADS).unwrap_or(DEFAULT_THREADS);
        if !(1..=MAX_THREADS).contains(&thread_count) {
            return Err(make_unsupported_error(
                function,
                format_args!("`pto.simt_max_threads` must be 1 to {MAX_THREADS}"),
            ));
        }
        let annotate_limit = |(name, count)| {
            let limit = format!("!\"simt-max-{name}\", i32 {count}");
            self.output.add_annotation(format!("distinct !{{null, {limit}}}"));
            format!(" !annotation !{}", self.output.add_metadata(format!("!{{{limit}}}")))
        };
        Ok([("threads", thread_count), ("registers", get_registers_per_thread(thread_count))]
            .map(annotate_limit)
            .concat())
    }

    /// Rejects the ops that are invalid in SIMT code, and SIMT ops on the cube core.
    pub(super) fn check_simt_context(&self, op: Op) -> Result<()> {
        let reason = match op.kind() {
            _ if self.core != Core::Vector && op.def().has(Trait::Simt) => "only the vector core runs threads",
            _ if !self.is_in_simt() => return Ok(()),
            ops::PTO_STORE_VFSIMT_INFO => "threads cannot launch threads",
            ops::PTO_BARRIER if op.get_case(fields::PIPE) != Some(Pipe::All) => {
                "threads cannot wait for one pipe; use `pto.syncthreads`, or move the barrier out"
            }
            _ if is_vector_scope(op) => "threads cannot run vector ops",
            _ => return Ok(()),
        };
        Err(make_unsupported_error(op, reason))
    }

    /// A group of `keep` or `resume` ops becomes one empty inline assembly call, whose constraints name the registers.
    pub(super) fn lower_keep_resume(&mut self, op: Op<'m>) -> LoweringResult {
        if !matches!(op.kind(), ops::PTO_KEEP | ops::PTO_RESUME) {
            return Ok(None);
        }
        if let Some(&group) = self.slot_groups.get(&op.id()) {
            self.pin_registers(&group.iter().map(|&member| self.module.op(member)).collect::<Vec<_>>())?;
        }
        self.get_values(op, &op.results().collect::<Vec<_>>()).map(Some)
    }

    fn pin_registers(&mut self, group: &[Op]) -> Result<()> {
        let mut constraints = Vec::new();
        let mut register_types = Vec::new();
        let mut inputs = Vec::new();
        for &op in group {
            let payload = self.get_operands(op)?.pop();
            let ty = payload.map_or_else(|| self.convert_result_type(op), |payload| Ok(payload.ty))?;
            let register = FIRST_PERSISTENT_REGISTER + op.int(fields::SLOT).unwrap_or(0);
            let (register_type, constraint) = match ty.get_bit_width() {
                ..=32 => (Type::I32, format!("={{TPER{register}}}")),
                64 => (Type::I64, format!("={{TPERL{}}}", register / 2)),
                _ => {
                    return Err(make_unsupported_error(
                        op,
                        "a persistent value must have at most 32 bits, or exactly 64",
                    ));
                }
            };
            constraints.push(constraint);
            register_types.push(register_type);
            if let Some(payload) = payload {
                inputs.push(self.code.write_to_bits(payload, register_type));
            }
        }
        constraints.extend((0..inputs.len()).map(|output_index| output_index.to_string()));
        let assembly = format!("asm sideeffect \"\", \"{}\"", constraints.join(","));
        if !inputs.is_empty() {
            self.code.write_raw_call("", assembly, &register_types, &inputs);
            return Ok(());
        }
        for (&op, bits) in group.iter().zip(self.code.write_call("", assembly, &register_types, &[])) {
            let value = self.code.write_from_bits(bits, self.convert_result_type(op)?);
            self.map_values(op.results(), &[value]);
        }
        Ok(())
    }
}
