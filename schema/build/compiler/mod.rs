//! Compiles the data files to Rust source.

mod attributes;
mod cases;
mod codegen;
mod definitions;
mod expression;
#[allow(dead_code, reason = "the library uses the rest")]
#[path = "../../src/function.rs"]
mod function;
mod handles;
mod history;
mod node;
mod op;
mod output;
mod parsing;
mod rules;
mod syntax;
mod syntax_parser;
#[path = "../../src/traits.rs"]
mod traits;
#[allow(dead_code, reason = "the library uses the rest")]
#[path = "../../src/type_kind.rs"]
mod type_kind;
mod v0;

use definitions::Schema;
use output::{Output, Table};

/// An error is a message; the caller adds the names of the file and the definition.
type Result<T> = std::result::Result<T, String>;

/// Compiles `files`, each a path and its text. Returns the source of the tables, or all errors.
pub fn compile_schema(files: &[(String, String)]) -> std::result::Result<String, Vec<String>> {
    let schema = Schema::parse_files(files)?;
    let mut out = Output::default();
    out.emit_table(Table::new("type", "NamedType", "NamedTypeDef"), &schema.types, attributes::compile_named_type);
    out.emit_table(Table::new("enum", "EnumKind", "EnumDef"), &schema.enums, attributes::compile_enum);
    out.emit_table(Table::new("record", "RecordKind", "RecordDef"), &schema.records, |out, entry| {
        attributes::compile_record(&schema, out, entry)
    });
    out.emit_table(Table::new("op", "OpKind", "OpDef"), &schema.ops, |out, entry| op::compile_op(&schema, out, entry));
    history::emit_history(&schema, &mut out);
    v0::emit_v0_tables(&schema, &mut out);
    handles::emit_handles(&schema, &mut out);
    cases::emit_case_enums(&schema, &mut out);
    out.finish()
}

/// Converts `single_block` to `SingleBlock`.
fn to_camel_case(name: &str) -> String {
    name.split('_')
        .filter(|component| !component.is_empty())
        .map(|component| component[..1].to_uppercase() + &component[1..].to_lowercase())
        .collect()
}
