//! The passes of each output, in order. `docs/architecture.md` describes them.

use foldhash::HashSet;
use ptobc::Error;
use ptobc::ir::{Module, OpId};

use crate::{Emit, Options, a5, passes};

/// A name, and the function that runs the pass.
pub type PassEntry = (&'static str, fn(&mut Module, &mut PassContext) -> Result<(), Error>);

pub struct PassContext<'a> {
    pub options: &'a Options,
    /// The result of `inline`, for `fold`.
    pub inlined_functions: HashSet<OpId>,
}

const CHECK_INPUT: PassEntry =
    ("check-input", |module, context| a5::unsupported::check_input(module, context.options.emit));
const VECTOR_SCOPES: PassEntry = ("vector-scopes", |module, _| a5::vector_scopes::infer_vector_scopes(module));
const BARRIERS: PassEntry = ("barriers", |module, _| run_infallible(a5::barriers::insert_memory_barriers, module));

/// The passes that follow [`CHECK_INPUT`] in every pipeline, for any target.
const COMMON_PASSES: &[PassEntry] = &[
    ("inline", |module, context| passes::inline::inline_calls(module).map(|ids| context.inlined_functions = ids)),
    ("fold", |module, context| passes::fold::fold_functions(module, &context.inlined_functions)),
    ("allocate", |module, context| {
        passes::memory_planning::plan_memory(module, context.options, a5::tiles::accesses_scratch)
    }),
    ("sync", |module, _| run_infallible(passes::sync::insert_sync, module)),
];

const PTO_IR_PASSES: &[PassEntry] =
    &[("record-cores", |module, _| run_infallible(passes::cores::annotate_inferred_cores, module))];

/// The A5 passes that need the whole module.
const A5_MODULE_PASSES: &[PassEntry] = &[
    ("mark-fragment-loops", |module, _| run_infallible(a5::simt::mark_fragment_loops, module)),
    ("split-cores", |module, _| passes::cores::split_cores(module)),
    ("legalize", |module, _| a5::legalize::legalize_functions(module)),
];

/// The remaining A5 passes, which can also run on batches of functions.
const A5_FUNCTION_PASSES: &[PassEntry] = &[
    ("expand-tiles", |module, _| a5::tiles::expand_tile_ops(module)),
    ("dead-code", |module, _| run_infallible(passes::dead_code::eliminate_dead_code, module)),
    ("outline-simt", |module, _| a5::simt::outline_simt_sections(module)),
    VECTOR_SCOPES,
    BARRIERS,
    ("post-update", |module, _| a5::post_update::convert_to_post_update(module)),
    ("control-bits", |module, _| run_infallible(a5::control_bits::lower_ctrl_guards, module)),
];

fn run_infallible(pass: fn(&mut Module), module: &mut Module) -> Result<(), Error> {
    pass(module);
    Ok(())
}

/// The passes of `emit` that need the whole module.
pub fn get_module_passes(emit: Emit) -> impl Iterator<Item = &'static PassEntry> {
    let target_passes = if emit == Emit::PtoIr { PTO_IR_PASSES } else { A5_MODULE_PASSES };
    [&CHECK_INPUT].into_iter().chain(COMMON_PASSES).chain(target_passes)
}

/// The passes that decide where a kernel's data is and how its accesses are ordered.
pub fn get_simulation_passes() -> impl Iterator<Item = &'static PassEntry> {
    COMMON_PASSES.iter().chain([&VECTOR_SCOPES, &BARRIERS])
}

/// The passes of `emit` that follow [`get_module_passes`].
pub fn get_function_passes(emit: Emit) -> impl Iterator<Item = &'static PassEntry> {
    if emit == Emit::PtoIr { [].iter() } else { A5_FUNCTION_PASSES.iter() }
}

pub fn get_pass_names(emit: Emit) -> impl Iterator<Item = &'static str> {
    get_module_passes(emit).chain(get_function_passes(emit)).map(|&(name, _)| name)
}

pub fn is_pass_enabled(name: &str, options: &Options) -> bool {
    match name {
        "sync" => options.insert_sync,
        "barriers" => options.memory_barriers,
        "post-update" => options.post_update,
        _ => true,
    }
}

/// Whether the pass turns operands of the input's ops into constants. That can break a rule on constant operands, in an op
/// that a later pass then removes, guards or rejects.
pub fn exposes_constants(name: &str) -> bool {
    matches!(name, "inline" | "legalize")
}
