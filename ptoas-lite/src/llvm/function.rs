//! A function under construction: its blocks, branches and calls.
//!
//! Instructions are formatted immediately. Block parameters become phis in [`Function::write_definition`],
//! when all predecessors are known.

use std::fmt::{self, Arguments, Display, Formatter, Write};

use super::module::{Module, Symbol};
use super::value::{CommaSeparated, ReturnType, Scalar, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(usize);

impl Display for Label {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        write!(formatter, "%b{}", self.0)
    }
}

#[derive(Default)]
struct Block {
    parameters: Vec<Value>,
    incoming: Vec<(Label, Vec<Value>)>,
}

/// The part of a definition that precedes the body.
pub struct Header<'a> {
    /// Linkage and calling convention, each followed by a space.
    pub prefix: &'a str,
    pub name: &'a [u8],
    pub results: &'a [Type],
    pub attributes: &'a str,
    /// Attached metadata, each with a space before it.
    pub metadata: &'a str,
}

pub struct Function {
    parameters: Vec<Value>,
    blocks: Vec<Block>,
    /// The blocks in the order written, each with its start offset in `text`.
    layout: Vec<(Label, usize)>,
    current_block: Label,
    stack_slots: String,
    text: String,
    value_count: u32,
}

impl Function {
    pub fn new(parameters: &[Type]) -> Self {
        let entry = Label(0);
        Self {
            parameters: parameters.iter().zip(0..).map(|(&ty, number)| Value::new_local(ty, number)).collect(),
            blocks: vec![Block::default()],
            layout: vec![(entry, 0)],
            current_block: entry,
            stack_slots: String::new(),
            text: String::new(),
            value_count: parameters.len() as u32,
        }
    }

    pub fn get_parameters(&self) -> &[Value] {
        &self.parameters
    }

    fn allocate_value(&mut self, ty: Type) -> Value {
        self.value_count += 1;
        Value::new_local(ty, self.value_count - 1)
    }

    /// Writes an instruction that has no result.
    pub fn write_void(&mut self, instruction: Arguments) {
        let _ = writeln!(self.text, "  {instruction}");
    }

    /// Writes an instruction that has a result of type `ty`.
    pub fn write_value(&mut self, ty: Type, instruction: Arguments) -> Value {
        let result = self.allocate_value(ty);
        let _ = writeln!(self.text, "  {} = {instruction}", result.display_untyped());
        result
    }

    /// Allocates in the entry block, so that a declaration in a loop does not grow the stack on each iteration.
    pub fn write_alloca(&mut self, allocated_type: impl Display, alignment: u32) -> Value {
        let slot = self.allocate_value(Type::from_scalar(Scalar::Ptr(0)));
        let _ = writeln!(self.stack_slots, "  {} = alloca {allocated_type}, align {alignment}", slot.display_untyped());
        slot
    }

    /// `convention` is empty or ends in a space; `callee` is a symbol or inline assembly.
    pub fn write_call(
        &mut self,
        convention: &str,
        callee: impl Display,
        results: &[Type],
        arguments: &[Value],
    ) -> Vec<Value> {
        let Some(aggregate) = self.write_raw_call(convention, callee, results, arguments) else { return Vec::new() };
        let return_type = ReturnType(results);
        if results.len() == 1 {
            return vec![aggregate];
        }
        let extract_member = |(index, &ty)| {
            self.write_value(ty, format_args!("extractvalue {return_type} {}, {index}", aggregate.display_untyped()))
        };
        results.iter().enumerate().map(extract_member).collect()
    }

    /// Like [`Self::write_call`], but does not extract multiple results from the returned struct.
    pub fn write_raw_call(
        &mut self,
        convention: &str,
        callee: impl Display,
        results: &[Type],
        arguments: &[Value],
    ) -> Option<Value> {
        let call =
            format_args!("call {convention}{} {callee}({})", ReturnType(results), CommaSeparated(arguments.iter()));
        let Some(&first) = results.first() else {
            self.write_void(call);
            return None;
        };
        Some(self.write_value(first, call))
    }

    pub fn create_block(&mut self, parameters: impl IntoIterator<Item = Type>) -> Label {
        let parameters = parameters.into_iter().map(|ty| self.allocate_value(ty)).collect();
        self.blocks.push(Block { parameters, incoming: Vec::new() });
        Label(self.blocks.len() - 1)
    }

    /// Starts writing a block, and returns its parameters.
    pub fn enter_block(&mut self, label: Label) -> Vec<Value> {
        self.current_block = label;
        self.layout.push((label, self.text.len()));
        self.blocks[label.0].parameters.clone()
    }

    pub fn write_jump(&mut self, target: Label, arguments: Vec<Value>) {
        self.write_back_edge(target, arguments, None);
    }

    /// A loop's back edge, which may carry a node from [`Module::add_loop_metadata`].
    pub fn write_back_edge(&mut self, target: Label, arguments: Vec<Value>, node: Option<usize>) {
        debug_assert_eq!(
            arguments.len(),
            self.blocks[target.0].parameters.len(),
            "argument count of a jump to {target}"
        );
        self.blocks[target.0].incoming.push((self.current_block, arguments));
        match node {
            Some(node) => self.write_void(format_args!("br label {target}, !llvm.loop !{node}")),
            None => self.write_void(format_args!("br label {target}")),
        }
    }

    /// Branches to two new blocks: the one for true, then the one for false.
    pub fn write_cond_branch(&mut self, condition: Value) -> [Label; 2] {
        let true_block = self.create_block([]);
        let false_block = self.create_block([]);
        self.write_void(format_args!("br {condition}, label {true_block}, label {false_block}"));
        [true_block, false_block]
    }

    pub fn write_return(&mut self, values: &[Value]) {
        match values {
            [] => self.write_void(format_args!("ret void")),
            [single] => self.write_void(format_args!("ret {single}")),
            [first, ..] => {
                let types: Vec<Type> = values.iter().map(|value| value.ty).collect();
                let return_type = ReturnType(&types);
                let mut aggregate = Value::new_undef(first.ty);
                for (index, value) in values.iter().enumerate() {
                    aggregate = self.write_value(
                        first.ty,
                        format_args!("insertvalue {return_type} {}, {value}, {index}", aggregate.display_untyped()),
                    );
                }
                self.write_void(format_args!("ret {return_type} {}", aggregate.display_untyped()));
            }
        }
    }

    pub fn write_definition(self, header: &Header, module: &mut Module) {
        let Header { prefix, metadata, .. } = header;
        let group = module.intern_attribute_group(header.attributes);
        let return_type = ReturnType(header.results);
        let name = Symbol(header.name);
        let output = &mut module.definitions;
        let _ = writeln!(
            output,
            "\ndefine {prefix}{return_type} {name}({}) #{group}{metadata} {{",
            CommaSeparated(self.parameters.iter())
        );
        for (position, &(label, start)) in self.layout.iter().enumerate() {
            let _ = writeln!(output, "b{}:", label.0);
            if position == 0 {
                output.push_str(&self.stack_slots);
            }
            self.blocks[label.0].write_phis(output);
            output.push_str(&self.text[start..self.layout.get(position + 1).map_or(self.text.len(), |next| next.1)]);
        }
        output.push_str("}\n");
    }
}

impl Block {
    fn write_phis(&self, output: &mut String) {
        for (index, parameter) in self.parameters.iter().enumerate() {
            let _ = write!(output, "  {} = phi {}", parameter.display_untyped(), parameter.ty);
            for (edge, (predecessor, arguments)) in self.incoming.iter().enumerate() {
                let _ = write!(
                    output,
                    "{} [ {}, {predecessor} ]",
                    if edge == 0 { "" } else { "," },
                    arguments[index].display_untyped()
                );
            }
            output.push('\n');
        }
    }
}
