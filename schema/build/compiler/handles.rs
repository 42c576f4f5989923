//! Generates the field handles in `fields`.

use std::collections::{BTreeMap, BTreeSet};

use super::definitions::Schema;
use super::output::Output;

/// The name in a declaration such as `tmp?: tile_buf`.
pub fn get_declared_name(declaration: &str) -> &str {
    declaration.split([':', '?', '*']).next().unwrap_or_default()
}

/// All distinct field names, sorted. The index of a name is the id of its handle.
pub fn collect_field_names(schema: &Schema) -> Vec<String> {
    let op_fields = schema.ops.values().flat_map(|(_, op)| op.get_field_lists()).flatten();
    let record_fields = schema.records.values().flat_map(|(_, record)| &record.fields);
    let declared = op_fields.chain(record_fields).map(|declaration| get_declared_name(declaration));
    let names: BTreeSet<_> = declared.chain(schema.undeclared_attributes.keys().map(String::as_str)).collect();
    names.into_iter().map(str::to_owned).collect()
}

/// The `FieldName` expression for the declared field `name`.
pub fn format_handle(schema: &Schema, name: &str) -> String {
    let id = schema.field_names.binary_search_by(|candidate| candidate.as_str().cmp(name));
    format!("FieldName({})", id.expect("`field_names` contains every declared name"))
}

/// Emits the table of names and a constant for each. Reports names that map to the same constant.
pub fn emit_handles(schema: &Schema, out: &mut Output) {
    for (name, (path, _)) in &schema.field_constants {
        if !schema.field_names.contains(name) {
            out.errors.push(format!("{path}: {name}: no field `{name}`"));
        }
    }
    let mut names_by_constant = BTreeMap::new();
    let mut constants = String::new();
    for (id, name) in schema.field_names.iter().enumerate() {
        let constant = schema
            .field_constants
            .get(name)
            .map_or_else(|| to_upper_snake_case(name), |(_, constant)| constant.clone());
        let summary = schema.undeclared_attributes.get(name).map(|(_, summary)| format!(": {summary}"));
        constants += &format!(
            "/// `{name}`{}\npub const {constant}: FieldName = FieldName({id});\n",
            summary.unwrap_or_default()
        );
        if let Some(other) = names_by_constant.insert(constant.clone(), name) {
            out.errors.push(format!(
                "fields `{other}` and `{name}` both map to the constant `{constant}`; rename one in `[field_constant]`"
            ));
        }
    }
    let names: Vec<_> = schema.field_names.iter().map(|name| out.intern_text(name)).collect();
    out.items.push(format!("pub static FIELD_NAMES: [Text; {}] = [{}];", names.len(), names.join(",")));
    let undeclared: Vec<_> = schema.undeclared_attributes.keys().map(|name| format_handle(schema, name)).collect();
    out.items.push(format!(
        "/// The attributes that have a meaning on ops that do not declare them.\n\
         pub static UNDECLARED_ATTRIBUTES: [FieldName; {}] = [{}];",
        undeclared.len(),
        undeclared.join(",")
    ));
    out.items
        .push(format!("/// A handle for each field name.\npub mod fields {{ use super::FieldName;\n{constants} }}"));
}

/// Converts `indexRow` to `INDEX_ROW`, and `pto.device-definition` to `PTO_DEVICE_SPEC`.
fn to_upper_snake_case(name: &str) -> String {
    let mut constant = String::new();
    for character in name.chars() {
        if character.is_ascii_uppercase() {
            constant.push('_');
        }
        constant.push(if character.is_ascii_alphanumeric() { character.to_ascii_uppercase() } else { '_' });
    }
    constant.trim_matches('_').to_owned()
}
