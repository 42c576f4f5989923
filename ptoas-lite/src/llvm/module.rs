//! One LLVM module: declarations, definitions, attribute groups and metadata.

use std::cell::RefCell;
use std::fmt::{self, Display, Formatter, Write};

use foldhash::HashMap;

use super::aggregates::Aggregates;
use super::value::{CommaSeparated, ReturnType, Type, Value};

/// A global's name with its `@`, quoted and escaped if necessary.
pub struct Symbol<'a>(pub &'a [u8]);

impl Display for Symbol<'_> {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        if let Ok(name) = str::from_utf8(self.0)
            && self.0.iter().all(is_identifier_byte)
            && self.0.first().is_some_and(|first| !first.is_ascii_digit())
        {
            return write!(formatter, "@{name}");
        }
        write!(formatter, "@{}", Quoted(self.0))
    }
}

fn is_identifier_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.$".contains(byte)
}

struct Quoted<'a>(&'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_char('"')?;
        for byte in self.0 {
            if is_identifier_byte(byte) {
                formatter.write_char(char::from(*byte))
            } else {
                write!(formatter, "\\{byte:02X}")
            }?;
        }
        formatter.write_char('"')
    }
}

/// The results and parameters of a function.
type Signature = (Vec<Type>, Vec<Type>);

pub struct Module {
    name: String,
    /// Type conversion interns aggregates through a shared reference.
    pub aggregates: RefCell<Aggregates>,
    strings: HashMap<Box<[u8]>, Value>,
    signatures: HashMap<Box<[u8]>, Signature>,
    declarations: String,
    pub(super) definitions: String,
    attribute_groups: Vec<String>,
    /// One line for each node.
    metadata_nodes: String,
    node_count: usize,
    annotations: Vec<usize>,
}

impl Module {
    pub fn new(name: String) -> Self {
        Self {
            name,
            aggregates: RefCell::default(),
            strings: HashMap::default(),
            signatures: HashMap::default(),
            declarations: String::new(),
            definitions: String::new(),
            attribute_groups: Vec::new(),
            metadata_nodes: "!0 = !{i32 2, !\"Debug Info Version\", i32 3}\n".into(),
            node_count: 1,
            annotations: Vec::new(),
        }
    }

    /// Declares a function unless it is already declared. Returns false if that declaration has other types.
    #[must_use]
    pub fn declare_function(
        &mut self,
        name: &[u8],
        results: &[Type],
        parameters: impl Iterator<Item = Type> + Clone,
        attributes: &str,
    ) -> bool {
        if let Some((declared_results, declared_parameters)) = self.signatures.get(name) {
            return declared_results == results && declared_parameters.iter().copied().eq(parameters);
        }
        self.signatures.insert(name.into(), (results.to_vec(), parameters.clone().collect()));
        // The trailing flag of an LLVM intrinsic such as `llvm.abs` must be an immediate.
        let is_llvm_intrinsic = name.starts_with(b"llvm.") && !name.starts_with(b"llvm.hivm.");
        let immarg =
            if is_llvm_intrinsic && parameters.clone().skip(1).last() == Some(Type::I1) { " immarg" } else { "" };
        let _ = write!(
            self.declarations,
            "declare {} {}({}{immarg})",
            ReturnType(results),
            Symbol(name),
            CommaSeparated(parameters)
        );
        if !attributes.is_empty() {
            let group = self.intern_attribute_group(attributes);
            let _ = write!(self.declarations, " #{group}");
        }
        self.declarations.push('\n');
        true
    }

    /// The address of a NUL-terminated constant in global memory. Its name is a number, which cannot collide with a symbol.
    pub fn intern_string(&mut self, text: &[u8]) -> Value {
        let address = Value::new_global_string(self.strings.len() as u32);
        *self.strings.entry(text.into()).or_insert_with(|| {
            let name = address.display_untyped();
            let bytes = [text, &[0]].concat();
            let length = bytes.len();
            let quoted = Quoted(&bytes);
            let _ = writeln!(self.declarations, "{name} = private addrspace(1) constant [{length} x i8] c{quoted}");
            address
        })
    }

    pub(super) fn intern_attribute_group(&mut self, attributes: &str) -> usize {
        self.attribute_groups.iter().position(|group| group == attributes).unwrap_or_else(|| {
            self.attribute_groups.push(attributes.into());
            self.attribute_groups.len() - 1
        })
    }

    /// Adds a metadata node and returns its number.
    pub fn add_metadata(&mut self, text: String) -> usize {
        let _ = writeln!(self.metadata_nodes, "!{} = {text}", self.node_count);
        self.node_count += 1;
        self.node_count - 1
    }

    /// Adds the `!llvm.loop` node for a property with a `name` and an optional `count`, and returns its number.
    pub fn add_loop_metadata(&mut self, (name, count): (&str, Option<i64>)) -> usize {
        let count = count.map(|count| format!(", {}", Value::new_i32(count))).unwrap_or_default();
        let property = self.add_metadata(format!("!{{!\"{name}\"{count}}}"));
        self.add_metadata(format!("distinct !{{!{}, !{property}}}", property + 1))
    }

    /// Adds a node to `!hivm.annotations`.
    pub fn add_annotation(&mut self, text: String) {
        let node = self.add_metadata(text);
        self.annotations.push(node);
    }

    pub fn into_text(self) -> String {
        let Self { name, declarations, definitions: mut text, .. } = self;
        let types = self.aggregates.into_inner();
        // Prepend in place, since the definitions are nearly all of the text.
        text.insert_str(0, &format!("; ModuleID = '{name}'\nsource_filename = \"{name}\"\n\n{types}{declarations}"));
        text.push('\n');
        for (number, group) in self.attribute_groups.iter().enumerate() {
            let _ = writeln!(text, "attributes #{number} = {{ {group} }}");
        }
        let annotations = CommaSeparated(self.annotations.iter().map(|node| format!("!{node}")));
        let _ = writeln!(text, "\n!llvm.module.flags = !{{!0}}\n!hivm.annotations = !{{{annotations}}}\n");
        text + &self.metadata_nodes
    }
}
