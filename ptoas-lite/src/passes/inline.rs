//! Inlines calls, so that allocation and sync see a helper's ops in the context of each caller.
//!
//! A callee whose meaning depends on its core cannot be inlined into valid IR yet. `split-cores` inlines those.

use foldhash::{HashMap, HashSet};
use ptobc::Error;
use ptobc::ir::{Attr, Edits, Module, Op, OpId, StrId, ValueId};
use ptobc::schema::{fields, ops};
use ptobc::target::{Core, get_declared_core, get_section_core, is_public, is_simt_entry};

use super::cores;
use super::get_symbol;
use crate::rewrite::{RewritePattern, Rewriter, Simplification};

/// Resolves the calls of one `builtin.module`, and tracks those that are being inlined.
#[derive(Default)]
pub struct Inliner {
    functions: HashMap<StrId, OpId>,
    /// The function being rewritten, followed by the callees being inlined into it.
    call_stack: Vec<OpId>,
}

impl Inliner {
    pub fn new(parent_module: Op) -> Self {
        let functions = parent_module.children().filter(|op| op.kind() == ops::FUNC_FUNC);
        let functions = functions.filter_map(|function| Some((get_symbol(function)?, function.id()))).collect();
        Self { functions, call_stack: Vec::new() }
    }

    pub fn enter_function(&mut self, function: OpId) {
        self.call_stack = vec![function];
    }

    /// The function that a call or launch names.
    pub fn find_callee(&self, op: Op) -> Option<OpId> {
        op.def().attr_slot(fields::CALLEE)?;
        self.functions.get(&op.attr(fields::CALLEE)?.as_name()?).copied()
    }

    /// The callee, if `op` is a `func.call` that is allowed to be inlined and is not recursive.
    pub fn find_inlinable_callee<'m>(&self, op: Op<'m>) -> Option<Op<'m>> {
        if op.kind() != ops::FUNC_CALL || op.flag(fields::NO_INLINE) {
            return None;
        }
        let callee = op.module().op(self.find_callee(op)?);
        let is_outlined = callee.flag(fields::NO_INLINE) || is_simt_entry(callee);
        (!is_outlined && callee.blocks().count() == 1 && !self.call_stack.contains(&callee.id())).then_some(callee)
    }
}

/// Clones the body of `callee` at the insertion point, and returns the results of `call`.
pub fn inline_call<P: RewritePattern + AsMut<Inliner>>(
    rewriter: &mut Rewriter<P>,
    call: OpId,
    callee: OpId,
) -> Result<Vec<ValueId>, Error> {
    let body = rewriter.get_module().op(callee).entry_block(0).expect("an inlinable callee has one block");
    let arguments = rewriter.remap_operands(call)?;
    rewriter.pattern.as_mut().call_stack.push(callee);
    let results = rewriter.inline_block(body, &arguments);
    rewriter.pattern.as_mut().call_stack.pop();
    results
}

/// Returns the functions that calls were inlined into. Erases the private callees that are no longer referenced.
pub fn inline_calls(module: &mut Module) -> Result<HashSet<OpId>, Error> {
    let mut changed_functions = HashSet::default();
    if !module.may_contain_op(ops::FUNC_CALL) {
        return Ok(changed_functions);
    }
    let parent_modules: Vec<OpId> = module.root().modules().into_iter().map(Op::id).collect();
    let mut edits = Edits::default();
    let mut rewriter = Rewriter::new(module, InlinePattern::default(), Simplification::Off);
    for parent_module in parent_modules {
        inline_within_module(&mut rewriter, parent_module, &mut edits, &mut changed_functions)?;
    }
    module.apply_edits(module.root().id(), edits);
    Ok(changed_functions)
}

fn inline_within_module(
    rewriter: &mut Rewriter<InlinePattern>,
    parent_module: OpId,
    edits: &mut Edits,
    changed_functions: &mut HashSet<OpId>,
) -> Result<(), Error> {
    let parent = rewriter.builder.module.op(parent_module);
    let functions: Vec<Op> = parent.children().filter(|op| op.kind() == ops::FUNC_FUNC).collect();
    let inliner = Inliner::new(parent);
    let mut callees = HashSet::default();
    for function in &functions {
        function.walk(&mut |op| callees.extend(inliner.find_callee(op)));
    }
    let is_root = |function: &&Op| is_public(**function) || !callees.contains(&function.id());
    let mut worklist: Vec<OpId> = functions.iter().filter(is_root).map(|function| function.id()).collect();
    let mut live_functions = HashSet::from_iter(worklist.iter().copied());
    let module_core = get_declared_core(parent);
    let only_core = cores::infer_only_core(parent);
    let deferred_callees = callees.iter().copied().filter(|&id| must_be_deferred(parent.module().op(id))).collect();
    rewriter.pattern = InlinePattern { inliner, deferred_callees, ..InlinePattern::default() };

    while let Some(mut function) = worklist.pop() {
        let caller = rewriter.builder.module.op(function);
        let explicit_core = get_declared_core(caller).or(module_core);
        rewriter.pattern.caller_core = explicit_core.or(only_core.filter(|_| !contains_section(caller)));
        rewriter.pattern.inliner.enter_function(function);
        if caller.find(&mut |op| rewriter.pattern.find_callee_to_inline(op).is_some()).is_some() {
            let clone = rewriter.clone_function(function)?;
            // The callee's ops may be valid only under its `pto.kernel_kind`.
            if let (Some(core), None) = (rewriter.pattern.inlined_core.take(), explicit_core) {
                cores::set_declared_core(rewriter.builder.module, clone, core);
            }
            edits.replace(function, [clone]);
            changed_functions.insert(clone);
            function = clone;
        }
        rewriter.get_module().op(function).walk(&mut |op| {
            let referenced =
                get_referenced_symbols(op).filter_map(|name| rewriter.pattern.inliner.functions.get(&name));
            worklist.extend(referenced.filter(|&&referenced| live_functions.insert(referenced)));
        });
    }
    callees.difference(&live_functions).for_each(|&callee| edits.erase(callee));
    Ok(())
}

fn get_referenced_symbols(op: Op) -> impl Iterator<Item = StrId> {
    let attributes = op.get_signature().attrs.iter().flatten().map(move |&attribute| &op.module()[attribute]);
    attributes.filter(|attribute| matches!(attribute, Attr::Symbol(_))).filter_map(Attr::as_name)
}

fn contains_section(function: Op) -> bool {
    function.find(&mut |op| get_section_core(op).is_some()).is_some()
}

/// Sections cannot be nested, and other functions refer to reserved buffers and pipes through their parent function.
fn must_be_deferred(callee: Op) -> bool {
    use ptobc::schema::ops::*;
    let is_function_scoped = |op: Op| {
        matches!(
            op.kind(),
            PTO_RESERVE_BUFFER | PTO_IMPORT_RESERVED_BUFFER | PTO_AIC_INITIALIZE_PIPE | PTO_AIV_INITIALIZE_PIPE
        )
    };
    contains_section(callee) || callee.find(&mut |op| is_function_scoped(op)).is_some()
}

#[derive(Default)]
struct InlinePattern {
    inliner: Inliner,
    deferred_callees: HashSet<OpId>,
    /// The core that runs the function being rewritten, if that is a single known one.
    caller_core: Option<Core>,
    /// The core that a callee inlined into that function declares.
    inlined_core: Option<Core>,
}

impl InlinePattern {
    fn find_callee_to_inline<'m>(&self, op: Op<'m>) -> Option<Op<'m>> {
        let callee = self.inliner.find_inlinable_callee(op)?;
        let runs_on_caller_core = get_declared_core(callee).is_none_or(|core| Some(core) == self.caller_core);
        (runs_on_caller_core && !self.deferred_callees.contains(&callee.id())).then_some(callee)
    }
}

impl AsMut<Inliner> for InlinePattern {
    fn as_mut(&mut self) -> &mut Inliner {
        &mut self.inliner
    }
}

impl RewritePattern for InlinePattern {
    fn rewrite_op(rewriter: &mut Rewriter<Self>, op: OpId) -> Result<Option<Vec<ValueId>>, Error> {
        let Some(callee) = rewriter.pattern.find_callee_to_inline(rewriter.builder.module.op(op)) else {
            return Ok(None);
        };
        rewriter.pattern.inlined_core = rewriter.pattern.inlined_core.or(get_declared_core(callee));
        let callee = callee.id();
        inline_call(rewriter, op, callee).map(Some)
    }
}
