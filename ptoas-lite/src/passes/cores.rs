//! Splits a module into one nested module per core, resolving sections and inlining the remaining calls.

use foldhash::{HashMap, HashSet};
use ptobc::Error;
use ptobc::ir::{Arch, Attr, AttrId, Module, Op, OpId, ValueId};
use ptobc::schema::{enums, fields, ops};
use ptobc::target::{
    Core, get_core_in_mixed_kernel, get_declared_core, get_section_core, infer_function_cores, is_public,
};

use super::get_symbol;
use super::inline::{Inliner, inline_call};
use crate::make_unsupported_error;
use crate::rewrite::{RewritePattern, Rewriter, Simplification};

fn get_kernel_kind_attr(module: &mut Module, core: Core) -> AttrId {
    module.named_case(enums::KERNEL_KIND, core.as_str())
}

pub fn set_declared_core(module: &mut Module, op: OpId, core: Core) {
    let kind = get_kernel_kind_attr(module, core);
    module.set_attr(op, fields::PTO_KERNEL_KIND, Some(kind));
}

/// The core that the functions of `parent_module` need, if that is the same single core for all.
pub fn infer_only_core(parent_module: Op) -> Option<Core> {
    let functions = parent_module.children().filter(|op| op.kind() == ops::FUNC_FUNC);
    let mut cores = functions.flat_map(|function| infer_function_cores(function, parent_module));
    let first = cores.next()?;
    cores.all(|core| core == first).then_some(first)
}

/// Sets `pto.kernel_kind` on each module whose functions all require the same core without declaring it. PTOAS cannot
/// infer the core once there are flags between pipes that both cores have.
pub fn annotate_inferred_cores(module: &mut Module) {
    let infer_core = |source: Op| {
        let names_core = source.find(&mut |op| get_declared_core(op).or(get_section_core(op)).is_some()).is_some();
        let has_only_functions = source.children().all(|op| op.kind() == ops::FUNC_FUNC);
        Some((source.id(), infer_only_core(source).filter(|_| has_only_functions && !names_core)?))
    };
    for (source, core) in Vec::from_iter(module.root().modules().into_iter().filter_map(infer_core)) {
        set_declared_core(module, source, core);
    }
}

/// Afterwards the root contains one module for each core that runs a function, and those contain only functions.
pub fn split_cores(module: &mut Module) -> Result<(), Error> {
    let sources: Vec<SourceModule> =
        module.root().modules().into_iter().map(SourceModule::new).collect::<Result<_, _>>()?;
    let mut modules = Vec::new();
    let mut moved = HashSet::default();
    for core in Core::ALL {
        let functions = specialize_functions(module, &sources, core, &mut moved)?;
        if !functions.is_empty() {
            modules.push(create_core_module(module, core, &functions));
        }
    }
    if modules.is_empty() {
        return Err(make_unsupported_error(module.root(), "the module has no public function to compile"));
    }
    let old_root = module.root().id();
    let body = module.add_block(&[]);
    module.set_ops(body, &modules);
    let mut signature = module.root().get_signature().to_buf();
    module.set_signature_attr(&mut signature, fields::PTO_KERNEL_KIND, None);
    let signature = module.intern_signature(&mut signature);
    let region = module.add_region(&[body]);
    let root = module.add_op(signature, &[], &[region], &[]);
    module.copy_source_position(old_root, root);
    module.set_root(root);
    Ok(())
}

/// Creates the module of `core`, which is not in a block yet.
pub fn create_core_module(module: &mut Module, core: Core, functions: &[OpId]) -> OpId {
    let body = module.add_block(&[]);
    module.set_ops(body, functions);
    let kind = get_kernel_kind_attr(module, core);
    let arch = module.intern_str(Arch::A5.name());
    let arch = module.intern_attr(Attr::String(arch));
    module
        .build(ops::BUILTIN_MODULE)
        .attr(fields::PTO_KERNEL_KIND, kind)
        .attr(fields::PTO_TARGET_ARCH, arch)
        .region(&[body])
        .finish()
}

/// The modules that [`split_cores`] created.
pub fn get_core_modules(module: &Module) -> impl Iterator<Item = (Op<'_>, Core)> {
    module.root().children().filter_map(|core_module| Some((core_module, get_declared_core(core_module)?)))
}

/// The functions of one module of the input.
struct SourceModule {
    id: OpId,
    /// Each public function, with the cores that run it.
    public_functions: Vec<(OpId, Vec<Core>)>,
    /// The functions that both cores run, each core with its own ops.
    mixed_functions: HashSet<OpId>,
}

impl SourceModule {
    fn new(source: Op) -> Result<Self, Error> {
        if let Some(unexpected) =
            source.children().find(|op| !matches!(op.kind(), ops::FUNC_FUNC | ops::BUILTIN_MODULE))
        {
            return Err(make_unsupported_error(
                unexpected,
                "only functions and modules can appear in a module that is compiled",
            ));
        }
        let functions = source.children().filter(|op| op.kind() == ops::FUNC_FUNC);
        if let Some(section) = get_declared_core(source)
            .and_then(|core| functions.clone().find_map(|function| find_other_core_section(function, core)))
        {
            return Err(make_unsupported_error(
                section,
                "its module's `pto.kernel_kind` names the other core, so it would never run",
            ));
        }
        let cores: Vec<Vec<Core>> = functions.clone().map(|function| infer_function_cores(function, source)).collect();
        let mut default_cores: Vec<Core> = Core::ALL
            .into_iter()
            .filter(|core| cores.iter().any(|function_cores| function_cores.contains(core)))
            .collect();
        if default_cores.is_empty() {
            default_cores.push(Core::Vector);
        }
        let public = functions.zip(cores).filter(|&(function, _)| is_public(function));
        let public_functions: Vec<_> = public
            .map(|(function, function_cores)| {
                (function.id(), if function_cores.is_empty() { default_cores.clone() } else { function_cores })
            })
            .collect();
        let mixed_functions = public_functions.iter().filter(|(_, cores)| cores.len() > 1).map(|&(id, _)| id).collect();
        Ok(Self { id: source.id(), public_functions, mixed_functions })
    }
}

fn find_other_core_section(function: Op, core: Core) -> Option<Op> {
    function.find(&mut |op| get_section_core(op).is_some_and(|section_core| section_core != core))
}

/// The core's public functions, and those that they still call.
fn specialize_functions(
    module: &mut Module,
    sources: &[SourceModule],
    core: Core,
    moved: &mut HashSet<OpId>,
) -> Result<Vec<OpId>, Error> {
    let mut rewriter = Rewriter::new(
        module,
        CoreSpecializer { core, inliner: Inliner::default(), is_shared: false },
        Simplification::Off,
    );
    let mut functions = Vec::new();
    let mut indices_by_symbol = HashMap::default();
    for source in sources {
        rewriter.pattern.inliner = Inliner::new(rewriter.get_module().op(source.id));
        let mut queue: Vec<OpId> =
            source.public_functions.iter().filter(|(_, cores)| cores.contains(&core)).map(|&(id, _)| id).collect();
        let mut queued = HashSet::from_iter(queue.clone());
        let mut next = 0;
        while let Some(&function) = queue.get(next) {
            next += 1;
            rewriter.pattern.inliner.enter_function(function);
            rewriter.pattern.is_shared = source.mixed_functions.contains(&function);
            // A function that needs no change moves to the first core that runs it, without being cloned.
            let mut needs_rewrite = |op: Op| get_section_core(op).is_some() || op.kind() == ops::FUNC_CALL;
            let is_unchanged =
                !rewriter.pattern.is_shared && rewriter.get_module().op(function).find(&mut needs_rewrite).is_none();
            let specialized =
                if is_unchanged && moved.insert(function) { function } else { rewriter.clone_function(function)? };
            let module = rewriter.get_module();
            let specialized = module.op(specialized);
            specialized.walk(&mut |op| {
                queue.extend(rewriter.pattern.inliner.find_callee(op).filter(|&callee| queued.insert(callee)))
            });
            // One source module may declare a function that another defines.
            let index = *indices_by_symbol.entry(get_symbol(specialized)).or_insert(functions.len());
            let has_body = |function: Op| function.entry_block(0).is_some();
            match functions.get(index).map(|&earlier| module.op(earlier)) {
                None => functions.push(specialized.id()),
                Some(earlier)
                    if has_body(earlier) && has_body(specialized)
                        || earlier.function_type() != specialized.function_type() =>
                {
                    return Err(make_unsupported_error(
                        specialized,
                        "another module has a function of this name for the same core",
                    ));
                }
                Some(_) if has_body(specialized) => functions[index] = specialized.id(),
                Some(_) => {}
            }
        }
    }
    Ok(functions)
}

struct CoreSpecializer {
    core: Core,
    inliner: Inliner,
    /// Whether the current op is in a function for both cores, outside any section.
    is_shared: bool,
}

impl AsMut<Inliner> for CoreSpecializer {
    fn as_mut(&mut self) -> &mut Inliner {
        &mut self.inliner
    }
}

impl RewritePattern for CoreSpecializer {
    fn rewrite_op(rewriter: &mut Rewriter<Self>, id: OpId) -> Result<Option<Vec<ValueId>>, Error> {
        let op = rewriter.get_module().op(id);
        if let Some(core) = get_section_core(op) {
            let body = op.entry_block(0).filter(|_| core == rewriter.pattern.core);
            let was_shared = std::mem::replace(&mut rewriter.pattern.is_shared, false);
            let results = body.map_or(Ok(Vec::new()), |body| rewriter.inline_block(body, &[]));
            rewriter.pattern.is_shared = was_shared;
            return results.map(Some);
        }
        // PTOAS assigns it to the cube core, although its own device test runs it on the vector core.
        if rewriter.pattern.is_shared && op.kind() == ops::PTO_MTE_UB_L1 {
            return Err(make_unsupported_error(op, "in a kernel for both cores, this op must be in a section"));
        }
        // An op of the other core that has results is left to dead code elimination.
        let is_for_other_core = || get_core_in_mixed_kernel(op).is_some_and(|core| core != rewriter.pattern.core);
        if rewriter.pattern.is_shared && op.results().len() == 0 && is_for_other_core() {
            return Ok(Some(Vec::new()));
        }
        let callee = rewriter.pattern.inliner.find_inlinable_callee(op).map(Op::id);
        callee.map(|callee| inline_call(rewriter, id, callee)).transpose()
    }
}
