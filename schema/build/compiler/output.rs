//! The generated source: pools that deduplicate lists and strings, and the tables of definitions.

use std::collections::{BTreeMap, HashMap};

use super::Result;
use super::codegen::RuleCode;
use super::definitions::DefinitionMap;

#[derive(Default)]
pub struct Output {
    text: String,
    text_offsets: HashMap<String, usize>,
    pools: BTreeMap<&'static str, Pool>,
    /// Rust items to emit verbatim.
    pub items: Vec<String>,
    pub marks: Numbering,
    pub checks: Numbering,
    pub hooks: Numbering,
    pub rule_code: RuleCode,
    pub errors: Vec<String>,
}

#[derive(Default)]
struct Pool {
    elements: Vec<String>,
    starts: HashMap<Vec<String>, usize>,
}

/// Names, numbered in order of first use.
#[derive(Default)]
pub struct Numbering {
    names: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl Numbering {
    pub fn intern_name(&mut self, name: &str) -> usize {
        *self.numbers.entry(name.to_owned()).or_insert_with(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }

    pub fn get_names(&self) -> &[String] {
        &self.names
    }
}

/// A kind of definition: its TOML table, the Rust type of its id, and that of its definition.
pub struct Table {
    key: &'static str,
    id_type: &'static str,
    definition_type: &'static str,
}

impl Table {
    pub fn new(key: &'static str, id_type: &'static str, definition_type: &'static str) -> Self {
        Self { key, id_type, definition_type }
    }
}

/// The element types that the library pools, as they are written in Rust.
const POOLED: [&str; 13] = [
    "Text",
    "Literal",
    "Expr",
    "Rule",
    "Step",
    "Branch",
    "Spelling",
    "Group",
    "Slot",
    "AttrDef",
    "Case",
    "u16",
    "Option<u8>",
];

impl Output {
    pub fn intern_text(&mut self, text: &str) -> String {
        let start = *self.text_offsets.entry(text.to_owned()).or_insert_with(|| {
            self.text += text;
            self.text.len() - text.len()
        });
        format!("Text::new({start},{})", text.len())
    }

    pub fn intern_list(&mut self, element_type: &'static str, elements: Vec<String>) -> String {
        assert!(POOLED.contains(&element_type), "{element_type} has no pool");
        let pool = self.pools.entry(element_type).or_default();
        let len = elements.len();
        let start = pool.starts.entry(elements).or_insert_with_key(|elements| {
            pool.elements.extend_from_slice(elements);
            pool.elements.len() - len
        });
        format!("List::new({start},{len})")
    }

    /// Emits `entries`, their index by id and a constant for each. `compile` returns an entry's id and other fields.
    pub fn emit_table<T>(
        &mut self,
        Table { key, id_type, definition_type }: Table,
        entries: &DefinitionMap<T>,
        compile: impl Fn(&mut Self, (&str, &T)) -> Result<(usize, String)>,
    ) {
        let mut definitions = Vec::new();
        let mut constants = String::new();
        let mut entries_by_id = BTreeMap::new();
        for (name, (path, entry)) in entries {
            let compiled = compile(self, (name, entry)).and_then(|(id, fields)| {
                match entries_by_id.insert(id, (name, definitions.len())) {
                    Some((other, _)) => Err(format!("id {id} is also the id of {other}")),
                    None => Ok((id, fields)),
                }
            });
            match compiled {
                Ok((id, fields)) => {
                    definitions.push(format!(
                        "{definition_type}{{kind:{id_type}({id}),name:{},{fields}}}",
                        self.intern_text(name)
                    ));
                    let constant = format_constant_name(name);
                    constants += &format!("pub const {constant}: {id_type} = {id_type}({id});\n");
                }
                Err(error) => self.errors.push(format!("{path}: {name}: {error}")),
            }
        }
        let limit = entries_by_id.keys().last().map_or(0, |id| id + 1);
        let index: Vec<_> =
            (0..limit).map(|id| entries_by_id.get(&id).map_or(u16::MAX.into(), |entry| entry.1)).collect();
        let prefix = key.to_uppercase();
        self.items.extend([
            format!(
                "pub static {prefix}_DEFINITIONS: [{definition_type}; {}] = [{}];",
                definitions.len(),
                definitions.join(",\n")
            ),
            format!("pub static {prefix}_INDEX: [u16; {limit}] = {index:?};"),
            format!("/// A constant for each {key}.\npub mod {key}s {{ use super::{id_type};\n{constants} }}"),
        ]);
    }

    pub fn finish(mut self) -> std::result::Result<String, Vec<String>> {
        let marks: Vec<_> = std::mem::take(&mut self.marks).names.iter().map(|mark| self.intern_text(mark)).collect();
        let marks = self.intern_list("Text", marks);
        self.items.push(format!("pub static MARKS: List<Text> = {marks};"));
        for (name, paths) in [("verifier_checks", &self.checks), ("syntax_hooks", &self.hooks)] {
            let paths = paths.names.join(", ");
            self.items.push(format!(
                "/// The Rust items that op definitions refer to, in order, as an array.\n\
                 #[macro_export] macro_rules! {name} {{ () => {{ [{paths}] }} }}"
            ));
        }
        self.items.extend(self.rule_code.format_items());
        for (number, element_type) in POOLED.iter().enumerate() {
            let elements = self.pools.remove(element_type).unwrap_or_default().elements;
            self.items.push(format!(
                "static POOL_{number}: [{element_type}; {}] = [{}];\n\
                 impl pool::Pooled for {element_type} {{ #[inline] fn pool() -> &'static [Self] {{ &POOL_{number} }} }}",
                elements.len(),
                elements.join(",\n"),
            ));
        }
        self.items.push(format!("pub static TEXT: &str = {:?};", self.text));
        if self.errors.is_empty() { Ok(self.items.join("\n")) } else { Err(self.errors) }
    }
}

pub fn format_constant_name(name: &str) -> String {
    name.to_uppercase().replace('.', "_")
}

pub fn format_option(value: Option<String>) -> String {
    value.map_or("None".into(), |value| format!("Some({value})"))
}
