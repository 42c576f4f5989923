//! The loops around a transfer: `loop` clauses, and the registers of the two hardware loops.

use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::control_words::{l1, ub};

use super::operands::unpack_fields;
use crate::machine::{Machine, Step};
use crate::memory::Address;
use crate::program::{OpContext, OpEntry, Result, Scalar};

pub const OPS: &[OpEntry] = &[
    (&[PTO_SET_LOOP_SIZE_OUTTOUB], |context| compile_set_counts(context, Route::GmToUb)),
    (&[PTO_SET_LOOP_SIZE_UBTOOUT], |context| compile_set_counts(context, Route::UbToGm)),
    (&[PTO_SET_LOOP_SIZE_OUTTOL1], compile_set_packed_counts),
    (&[PTO_SET_LOOP1_STRIDE_OUTTOUB], |context| compile_set_strides(context, Route::GmToUb, 0)),
    (&[PTO_SET_LOOP2_STRIDE_OUTTOUB], |context| compile_set_strides(context, Route::GmToUb, 1)),
    (&[PTO_SET_LOOP1_STRIDE_UBTOOUT], |context| compile_set_strides(context, Route::UbToGm, 0)),
    (&[PTO_SET_LOOP2_STRIDE_UBTOOUT], |context| compile_set_strides(context, Route::UbToGm, 1)),
    (&[PTO_SET_LOOP1_STRIDE_OUTTOL1], |context| compile_set_packed_strides(context, 0)),
    (&[PTO_SET_LOOP2_STRIDE_OUTTOL1], |context| compile_set_packed_strides(context, 1)),
];

/// Bounds the recursion of [`run_loops`].
const MAX_CLAUSE_COUNT: usize = 128;

/// The transfers that have hardware loops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    GmToUb,
    UbToGm,
    GmToL1,
}

#[derive(Clone, Copy)]
pub struct Loop {
    count: i64,
    /// Of the source and of the destination, in bytes.
    strides: [i64; 2],
}

impl Default for Loop {
    fn default() -> Self {
        Self { count: 1, strides: [0; 2] }
    }
}

/// The definition of an op's loops, from inner to outer.
pub enum LoopNest {
    Registers(Route),
    /// The count, source stride and destination stride of each clause.
    Clauses(Vec<[Scalar; 3]>),
}

impl LoopNest {
    pub fn from_clauses(context: &mut OpContext) -> Result<Self> {
        let counts = context.get_scalar_group(fields::LOOP_COUNTS)?;
        let source_strides = context.get_scalar_group(fields::LOOP_SRC_STRIDES)?;
        let destination_strides = context.get_scalar_group(fields::LOOP_DST_STRIDES)?;
        if counts.len() > MAX_CLAUSE_COUNT {
            return context.reject(format_args!("it has {} loops; the limit is {MAX_CLAUSE_COUNT}", counts.len()));
        }
        let clauses = (0..counts.len()).map(|index| [counts[index], source_strides[index], destination_strides[index]]);
        Ok(Self::Clauses(clauses.collect()))
    }

    /// Calls `copy` with the source and destination of each iteration.
    pub fn run_iterations(&self, machine: &mut Machine, endpoints: [Address; 2], copy: CopyFunction) -> Step {
        match self {
            &Self::Registers(route) => {
                let loops = machine.core.transfer.loops[route as usize];
                run_loops(machine, &loops, endpoints, copy)
            }
            Self::Clauses(clauses) => {
                let loops = clauses.iter().map(|clause| {
                    let [count, strides @ ..] = clause.map(|scalar| machine.get_int(scalar));
                    Loop { count, strides }
                });
                let loops = Vec::from_iter(loops);
                run_loops(machine, &loops, endpoints, copy)
            }
        }
    }
}

type CopyFunction<'a> = &'a dyn Fn(&mut Machine, [Address; 2]) -> Step;

fn run_loops(machine: &mut Machine, loops: &[Loop], endpoints: [Address; 2], copy: CopyFunction) -> Step {
    let Some((outer, inner)) = loops.split_last() else { return copy(machine, endpoints) };
    machine.count_steps(outer.count.max(1) as u64 - 1)?;
    for index in 0..outer.count {
        run_loops(machine, inner, [0, 1].map(|side| endpoints[side].add_scaled(index, outer.strides[side])), copy)?;
    }
    Ok(())
}

fn set_counts(machine: &mut Machine, route: Route, outer_count: i64, inner_count: i64) -> Step {
    let [inner, outer] = &mut machine.core.transfer.loops[route as usize];
    inner.count = inner_count;
    outer.count = outer_count;
    Ok(())
}

fn set_strides(machine: &mut Machine, route: Route, level: usize, mut strides: [usize; 2]) -> Step {
    // The stride in global memory is first.
    if route == Route::UbToGm {
        strides.reverse();
    }
    machine.core.transfer.loops[route as usize][level].strides = strides.map(|stride| stride as i64);
    Ok(())
}

fn compile_set_counts(context: &mut OpContext, route: Route) -> Result {
    let counts = context.get_control_fields(&[ub::LOOP_COUNTS], [fields::FIRST, fields::SECOND])?;
    context.emit(move |machine| {
        let [outer_count, inner_count] = machine.get_control_fields(&counts);
        set_counts(machine, route, outer_count as i64, inner_count as i64)
    })
}

fn compile_set_packed_counts(context: &mut OpContext) -> Result {
    let word = context.get_scalar(fields::VALUE)?;
    context.emit(move |machine| {
        let [outer_count, inner_count] = [0, 1].map(|index| l1::LOOP_COUNTS[index].unpack_value(machine.get_int(word)));
        set_counts(machine, Route::GmToL1, outer_count, inner_count)
    })
}

fn compile_set_strides(context: &mut OpContext, route: Route, level: usize) -> Result {
    let strides = context.get_control_fields(&[ub::LOOP_STRIDES], [fields::FIRST, fields::SECOND])?;
    context.emit(move |machine| set_strides(machine, route, level, machine.get_control_fields(&strides)))
}

fn compile_set_packed_strides(context: &mut OpContext, level: usize) -> Result {
    let word = context.get_scalar(fields::VALUE)?;
    context.emit(move |machine| {
        let names = [fields::LOOP_SRC_STRIDES, fields::LOOP_DST_STRIDES];
        set_strides(machine, Route::GmToL1, level, unpack_fields(l1::LOOP_STRIDES, machine.get_bits(word), names))
    })
}
