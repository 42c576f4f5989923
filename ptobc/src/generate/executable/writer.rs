//! Writes the text of a module. Value names are unique in the module, so a helper's parameters are the names that its
//! body uses but does not define.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Write};

use super::{Argument, ENTRY_NAME, ElementType, ExecutableKernel};

const VALUE_PREFIX: &str = "%v";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Value(usize);

impl Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{VALUE_PREFIX}{}", self.0)
    }
}

/// The caller's state while a helper's body is written.
pub struct SuspendedFunction {
    body: String,
    first_helper_value: Value,
}

#[derive(Default)]
pub struct Writer {
    /// Indexed by value.
    types: Vec<String>,
    /// By `literal : type`. Each function defines those that it uses.
    constants: BTreeMap<String, Value>,
    parameters: Vec<Value>,
    pub arguments: Vec<Argument>,
    helpers: Vec<String>,
    body: String,
}

pub fn join_items(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn collect_values(text: &str) -> BTreeSet<Value> {
    let parse_value = |suffix: &str| suffix.split(|next: char| !next.is_ascii_digit()).next()?.parse().ok().map(Value);
    text.split(VALUE_PREFIX).skip(1).filter_map(parse_value).collect()
}

impl Writer {
    pub fn get_type(&self, value: Value) -> String {
        self.types[value.0].clone()
    }

    pub fn format_types(&self, values: &[Value]) -> String {
        join_items(values.iter().map(|value| &self.types[value.0]))
    }

    /// `%a, %b : A, B`
    pub fn format_operands(&self, values: &[Value]) -> String {
        format!("{} : {}", join_items(values), self.format_types(values))
    }

    /// Names a value, whose definition the caller writes.
    pub fn declare_value(&mut self, ty: impl Display) -> Value {
        self.types.push(ty.to_string());
        Value(self.types.len() - 1)
    }

    pub fn write_line(&mut self, line: impl Display) {
        writeln!(self.body, "{line}").expect("writing to a string cannot fail");
    }

    /// Writes an op whose text ends in its result type `ty`.
    pub fn define_value(&mut self, op: impl Display, ty: impl Display) -> Value {
        let value = self.declare_value(&ty);
        self.write_line(format_args!("{value} = {op} {ty}"));
        value
    }

    /// Writes an `arith` op whose result has the type of its last operand.
    pub fn define_arithmetic(&mut self, name: &str, operands: &[Value]) -> Value {
        let ty = self.get_type(operands[operands.len() - 1]);
        self.define_value(format_args!("arith.{name} {} :", join_items(operands)), ty)
    }

    pub fn write_tile_op(&mut self, name: &str, sources: &[Value], destination: Value) {
        self.write_attributed_op(name, sources, destination, ["", ""]);
    }

    /// An op's syntax has its attributes either after the `sources` or at the end.
    pub fn write_attributed_op(&mut self, name: &str, sources: &[Value], destination: Value, attributes: [&str; 2]) {
        let [inner, trailing] =
            attributes.map(|text| if text.is_empty() { String::new() } else { format!(" {{{text}}}") });
        let inputs = format!("{}{inner} : {}", join_items(sources), self.format_types(sources));
        let output = self.format_operands(&[destination]);
        self.write_line(format_args!("pto.{name} ins({inputs}) outs({output}){trailing}"));
    }

    pub fn get_index_constant(&mut self, value: i64) -> Value {
        self.get_constant(value, "index")
    }

    pub fn get_element_constant(&mut self, value: i64, element_type: ElementType) -> Value {
        let fraction = if element_type.is_float() { ".0" } else { "" };
        self.get_constant(format_args!("{value}{fraction}"), element_type)
    }

    fn get_constant(&mut self, literal: impl Display, ty: impl Display) -> Value {
        let key = format!("{literal} : {ty}");
        if let Some(&value) = self.constants.get(&key) {
            return value;
        }
        let value = self.declare_value(ty);
        self.constants.insert(key, value);
        value
    }

    pub fn add_parameter(&mut self, ty: impl Display, argument: Argument) -> Value {
        let value = self.declare_value(ty);
        self.parameters.push(value);
        self.arguments.push(argument);
        value
    }

    /// Starts an empty body. [`Self::finish_helper`] or [`Self::resume_function`] returns to the current one.
    pub fn suspend_function(&mut self) -> SuspendedFunction {
        SuspendedFunction { body: std::mem::take(&mut self.body), first_helper_value: Value(self.types.len()) }
    }

    /// Appends the suspended body to the current one, which becomes its prologue.
    pub fn resume_function(&mut self, function: SuspendedFunction) {
        self.body += &function.body;
    }

    /// Makes the current body a private function, and returns the text of a call to it.
    pub fn finish_helper(&mut self, caller: SuspendedFunction) -> String {
        let body = std::mem::replace(&mut self.body, caller.body);
        let mut captures = collect_values(&body);
        captures.retain(|value| *value < caller.first_helper_value || self.parameters.contains(value));
        for constant in self.constants.values() {
            captures.remove(constant);
        }
        let captures = Vec::from_iter(captures);
        let name = format!("@helper{}", self.helpers.len());
        self.helpers.push(self.format_function(&format!("private {name}"), &captures, "", &body));
        format!("func.call {name}({}) : ({}) -> ()", join_items(&captures), self.format_types(&captures))
    }

    fn format_function(&self, name: &str, parameters: &[Value], attributes: &str, body: &str) -> String {
        let parameters = join_items(parameters.iter().map(|&value| format!("{value}: {}", self.get_type(value))));
        let used_values = collect_values(body);
        let used_constants = self.constants.iter().filter(|(_, value)| used_values.contains(value));
        let constants: String =
            used_constants.map(|(key, value)| format!("{value} = arith.constant {key}\n")).collect();
        format!("func.func {name}({parameters}){attributes} {{\n{constants}{body}return\n}}\n")
    }

    /// `core` is the module's `pto.kernel_kind`.
    pub fn finish_kernel(self, core: &str) -> ExecutableKernel {
        let entry_name = format!("@{ENTRY_NAME}");
        let entry = self.format_function(&entry_name, &self.parameters, " attributes {pto.kernel}", &self.body);
        let attributes = format!("pto.target_arch = \"a5\", pto.kernel_kind = #pto.kernel_kind<{core}>");
        let text = format!("module attributes {{{attributes}}} {{\n{}{entry}}}\n", self.helpers.concat());
        ExecutableKernel { text, arguments: self.arguments }
    }
}
