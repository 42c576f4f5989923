//! Writes the lowered module as HIVM IR, op by op: from an entry of the `intrinsics` tables, or by a custom lowering.

mod aggregates;
mod control;
mod float;
mod functions;
mod integer;
mod intrinsics;
mod llvm_dialect;
mod memory;
mod print;
mod simt;
mod system;
mod types;

use foldhash::{HashMap, HashSet};
pub use intrinsics::list_control_fields;
use ptobc::Error;
use ptobc::ir::{Module, Op, OpId, ValueId};
use ptobc::schema::{FieldName, fields, ops};
use ptobc::target::{Core, is_vector_op};

use crate::llvm::{self, Symbol, Type, Value};
use crate::make_unsupported_error;
use crate::passes::cores;
use crate::recovery::is_rejected;

type Result<T> = std::result::Result<T, Error>;

/// An op's results; `None` if the lowering does not handle the op.
type LoweringResult = Result<Option<Vec<Value>>>;

/// One LLVM module for each core, written consecutively.
pub struct Program {
    stock_llvm: bool,
    core_modules: Vec<CoreModule>,
}

struct CoreModule {
    core: Core,
    output: llvm::Module,
    symbols: HashSet<Box<[u8]>>,
}

impl Program {
    pub fn new(stock_llvm: bool) -> Self {
        Self { stock_llvm, core_modules: Vec::new() }
    }

    /// Adds the functions of a lowered module, which call none outside it.
    pub fn add_module(&mut self, module: &Module) -> Result<()> {
        for (module_op, core) in cores::get_core_modules(module) {
            let index = self.core_modules.iter().position(|existing| existing.core == core).unwrap_or_else(|| {
                let output = llvm::Module::new(format!("ptoas.hivm.official.{}", core.as_str()));
                self.core_modules.push(CoreModule { core, output, symbols: HashSet::default() });
                self.core_modules.len() - 1
            });
            let CoreModule { output, symbols, .. } = &mut self.core_modules[index];
            Emitter::new(module_op, core, self.stock_llvm, output).emit_functions(module_op, symbols)?;
        }
        Ok(())
    }

    pub fn into_text(self) -> String {
        self.core_modules
            .into_iter()
            .map(|core_module| core_module.output.into_text())
            .reduce(|text, next| text + &next)
            .unwrap_or_default()
    }
}

struct Emitter<'m> {
    module: &'m Module,
    core: Core,
    stock_llvm: bool,
    /// The core's functions, by their names in the input.
    functions: HashMap<&'m [u8], Op<'m>>,
    output: &'m mut llvm::Module,
    /// The current function, and its code.
    function: Op<'m>,
    code: llvm::Function,
    values: Vec<Option<Value>>,
    is_in_vector_scope: bool,
    /// The registers that some `vstur` stores.
    vstur_sources: HashSet<ValueId>,
    slot_groups: HashMap<OpId, &'m [OpId]>,
    /// Whether the current function has launched SIMT threads.
    has_simt_launch: bool,
    /// The functions that contain a `pto.print`.
    printing_functions: HashSet<OpId>,
    /// The last parameter of the current function, if it is in `printing_functions`.
    print_buffer: Option<Value>,
}

fn collect_vstur_sources(module_op: Op) -> HashSet<ValueId> {
    let mut registers = HashSet::default();
    if module_op.module().may_contain_op(ops::PTO_VSTUR) {
        module_op.walk(&mut |op| {
            if op.kind() == ops::PTO_VSTUR {
                registers.extend(op.operand(fields::VALUE));
            }
        });
    }
    registers
}

impl<'m> Emitter<'m> {
    fn new(module_op: Op<'m>, core: Core, stock_llvm: bool, output: &'m mut llvm::Module) -> Self {
        Self {
            module: module_op.module(),
            core,
            stock_llvm,
            functions: module_op
                .children()
                .filter_map(|function| Some((function.string(fields::SYM_NAME)?, function)))
                .collect(),
            output,
            function: module_op,
            code: llvm::Function::new(&[]),
            values: vec![None; module_op.module().get_value_count()],
            is_in_vector_scope: false,
            vstur_sources: collect_vstur_sources(module_op),
            slot_groups: simt::collect_slot_groups(module_op),
            has_simt_launch: false,
            printing_functions: module_op
                .children()
                .filter(|&function| print::has_print_op(function))
                .map(Op::id)
                .collect(),
            print_buffer: None,
        }
    }

    fn emit_op(&mut self, op: Op<'m>) -> Result<()> {
        if is_rejected(op) {
            for result in op.results() {
                let ty = self.convert_type(op, self.module.type_id(result)).unwrap_or(Type::I64);
                self.values[result.index()] = Some(Value::new_undef(ty));
            }
            return Ok(());
        }
        if is_vector_op(op) && (self.core != Core::Vector || !self.is_in_vector_scope) {
            return Err(make_unsupported_error(op, "must run in a vector scope, on the vector core"));
        }
        if self.core != Core::Vector && matches!(op.kind(), ops::PTO_COPY_GM_TO_UBUF | ops::PTO_COPY_UBUF_TO_GM) {
            return Err(make_unsupported_error(
                op,
                "only the vector core can copy between global memory and its buffer",
            ));
        }
        self.check_simt_context(op)?;
        let results = self
            .lower_op(op)?
            .ok_or_else(|| make_unsupported_error(op, "this op, or this form of it, cannot be compiled for the A5"))?;
        self.map_values(op.results(), &results);
        Ok(())
    }

    /// Tries each group of lowerings in order.
    fn lower_op(&mut self, op: Op<'m>) -> LoweringResult {
        let lowerings: [fn(&mut Self, Op<'m>) -> LoweringResult; 9] = [
            |emitter, op| emitter.lower_intrinsic(op),
            |emitter, op| emitter.lower_integer_op(op),
            |emitter, op| emitter.lower_memory_op(op),
            |emitter, op| emitter.lower_control_flow(op),
            |emitter, op| emitter.lower_float_op(op),
            |emitter, op| emitter.lower_system_op(op),
            |emitter, op| emitter.lower_llvm_dialect_op(op),
            |emitter, op| emitter.lower_keep_resume(op),
            |emitter, op| emitter.lower_print(op),
        ];
        lowerings.into_iter().find_map(|lower| lower(self, op).transpose()).transpose()
    }

    fn map_values(&mut self, ids: impl Iterator<Item = ValueId>, values: &[Value]) {
        for (id, &value) in ids.zip(values) {
            self.values[id.index()] = Some(value);
        }
    }

    fn get_value(&self, op: Op, value: ValueId) -> Result<Value> {
        self.values[value.index()]
            .ok_or_else(|| make_unsupported_error(op, "uses a value that is not defined before it"))
    }

    fn get_values(&self, op: Op, values: &[ValueId]) -> Result<Vec<Value>> {
        values.iter().map(|&value| self.get_value(op, value)).collect()
    }

    fn get_operands(&self, op: Op) -> Result<Vec<Value>> {
        self.get_values(op, op.operands())
    }

    fn get_operand(&self, op: Op, name: FieldName) -> Result<Value> {
        let operand =
            op.operand(name).ok_or_else(|| make_unsupported_error(op, format_args!("needs its `{name}` operand")))?;
        self.get_value(op, operand)
    }

    /// Calls `llvm.hivm.NAME`, or `NAME` itself if that starts with `llvm.`, and declares it.
    fn emit_intrinsic(&mut self, op: Op, name: &str, results: &[Type], arguments: &[Value]) -> Result<Vec<Value>> {
        let symbol = [if name.starts_with("llvm.") { "" } else { "llvm.hivm." }, name].concat();
        let attributes = match name.split('.').next() {
            // Without these, some releases of Bisheng reuse a load from before the scatter.
            Some("vscatter") => "nounwind writeonly argmemonly",
            // The threads of a warp must reach these together, so no pass may move them into a branch.
            Some("vote" | "shfl" | "redux") => "convergent",
            _ => "",
        };
        let parameters = arguments.iter().map(|argument| argument.ty);
        if !self.output.declare_function(symbol.as_bytes(), results, parameters, attributes) {
            return Err(make_unsupported_error(op, format_args!("`{symbol}` is already used with other types")));
        }
        Ok(self.code.write_call("", Symbol(symbol.as_bytes()), results, arguments))
    }

    /// [`Self::emit_intrinsic`] with one result.
    fn emit_intrinsic_value(&mut self, op: Op, name: &str, result: Type, arguments: &[Value]) -> Result<Value> {
        Ok(self.emit_intrinsic(op, name, &[result], arguments)?[0])
    }
}
