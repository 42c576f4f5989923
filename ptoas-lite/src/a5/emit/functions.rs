//! Function definitions and calls.

use foldhash::HashSet;
use ptobc::ir::Op;
use ptobc::schema::{Space, fields};
use ptobc::target::control_words::ctrl;
use ptobc::target::{is_kernel, is_public, is_simt_entry};

use super::types::get_pointer_type;
use super::{Emitter, Result, make_unsupported_error, print};
use crate::a5::toolchain::{format_llvm_attributes, get_kernel_suffix};
use crate::llvm::{Function, Header, Symbol, Type, Value};

/// The index of the bit that a kernel clears on entry.
const GLOBAL_SATURATION_BIT: i64 = ctrl::GLOBAL_SATURATION.trailing_zeros() as i64;

impl<'m> Emitter<'m> {
    pub(super) fn emit_functions(&mut self, module_op: Op<'m>, defined_symbols: &mut HashSet<Box<[u8]>>) -> Result<()> {
        for function in module_op.children() {
            let symbol = self.get_symbol_name(function);
            let is_reserved =
                ["llvm.", print::WRAPPER_PREFIX].iter().any(|prefix| symbol.starts_with(prefix.as_bytes()));
            if symbol.is_empty() || is_reserved || symbol.contains(&0) || !defined_symbols.insert(symbol[..].into()) {
                return Err(make_unsupported_error(
                    function,
                    format_args!("the symbol {} is already defined, or is reserved by LLVM", Symbol(&symbol)),
                ));
            }
            self.emit_function(function, &symbol)?;
        }
        Ok(())
    }

    fn get_symbol_name(&self, function: Op) -> Vec<u8> {
        let name = function.string(fields::SYM_NAME).unwrap_or_default();
        let suffix = get_kernel_suffix(self.core).as_bytes();
        if is_kernel(function) && !name.ends_with(suffix) { [name, suffix].concat() } else { name.to_vec() }
    }

    fn emit_function(&mut self, function: Op<'m>, symbol: &[u8]) -> Result<()> {
        let (inputs, results) = function.function_type().unwrap_or_default();
        let mut inputs = self.convert_types(function, inputs)?;
        let results = self.convert_types(function, results)?;
        if function.entry_block(0).is_none() {
            let _is_new = self.output.declare_function(symbol, &results, inputs.into_iter(), "");
            return Ok(());
        }
        let has_print_buffer = self.printing_functions.contains(&function.id());
        if has_print_buffer {
            inputs.push(get_pointer_type(Space::Gm));
        }
        self.function = function;
        self.code = Function::new(&inputs);
        self.print_buffer = if has_print_buffer { self.code.get_parameters().last().copied() } else { None };
        if is_kernel(function) {
            self.emit_ctrl_update(function, |emitter, old_ctrl| {
                emitter.emit_intrinsic_value(
                    function,
                    "SBITSET0",
                    Type::I64,
                    &[old_ctrl, Value::new_i64(GLOBAL_SATURATION_BIT)],
                )
            })?;
        }
        self.emit_print_buffer_call("init");
        let arguments = self.code.get_parameters().to_vec();
        self.emit_cfg(function, &arguments, None)?;
        let has_simt_launch = std::mem::take(&mut self.has_simt_launch);
        if is_kernel(function) {
            let mut annotate_kernel =
                |role| self.output.add_annotation(format!("!{{ptr {}, !\"{role}\", i32 1}}", Symbol(symbol)));
            annotate_kernel("kernel");
            annotate_kernel("kernel_with_simd");
            if has_simt_launch {
                annotate_kernel("kernel_with_simt");
            }
        }
        let is_noinline = function.flag(fields::NO_INLINE) || is_simt_entry(function);
        let attributes = &[if is_noinline { "noinline " } else { "" }, &format_llvm_attributes(self.core)].concat();
        let prefix = &if is_simt_entry(function) {
            // The runtime would count a SIMT entry function with a strong symbol as another kernel.
            ["linkonce_odr ", self.get_simt_calling_convention()].concat()
        } else if is_public(function) || is_kernel(function) {
            String::new()
        } else {
            "internal ".into()
        };
        let metadata = &if is_simt_entry(function) { self.annotate_simt_entry(function)? } else { String::new() };
        let header = Header { prefix, name: symbol, results: &results, attributes, metadata };
        std::mem::replace(&mut self.code, Function::new(&[])).write_definition(&header, self.output);
        Ok(())
    }

    pub(super) fn emit_function_call(&mut self, op: Op) -> Result<Vec<Value>> {
        let callee = op.string(fields::CALLEE).and_then(|name| self.functions.get(name));
        let callee = *callee.ok_or_else(|| make_unsupported_error(op, "the callee is not in this module"))?;
        if is_simt_entry(callee) && (self.is_in_simt() || callee.entry_block(0).is_none()) {
            return Err(make_unsupported_error(
                op,
                "a `pto.simt_entry` function needs a body, and a caller that is not one itself",
            ));
        }
        if self.printing_functions.contains(&callee.id()) {
            return Err(make_unsupported_error(
                op,
                "only a function that the host launches can print, and this callee does",
            ));
        }
        self.has_simt_launch |= is_simt_entry(callee);
        let symbol = self.get_symbol_name(callee);
        let convention = if is_simt_entry(callee) { self.get_simt_calling_convention() } else { "" };
        let results = self.convert_result_types(op)?;
        let arguments = self.get_operands(op)?;
        Ok(self.code.write_call(convention, Symbol(&symbol), &results, &arguments))
    }
}
