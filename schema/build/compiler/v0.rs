//! Compiles the records of upstream's bytecode.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Result;
use super::attributes::Attribute;
use super::definitions::Schema;
use super::expression::parse_rule;
use super::op::{Field, Fields};
use super::output::{Output, format_option};
use super::rules::{Context, RuleCompiler};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tables {
    records: BTreeMap<String, Vec<RecordDefinition>>,
    left_out: BTreeMap<String, String>,
    retired: BTreeMap<String, u16>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordDefinition {
    opcode: u16,
    variant: Option<u8>,
    bytes: Option<Vec<String>>,
    constant: Option<String>,
    lists: Option<[String; 2]>,
    mask: Option<Vec<String>>,
    operands: Option<toml::Value>,
    #[serde(default)]
    order: Vec<String>,
    results: Option<toml::Value>,
    #[serde(default)]
    regions: usize,
    when: Option<String>,
}

/// Emits the tables, and records each error in `out`.
pub fn emit_v0_tables(schema: &Schema, out: &mut Output) {
    let mut records = BTreeMap::new();
    let mut left_out = Vec::new();
    let mut retired = Vec::new();
    for (path, tables) in &schema.v0 {
        for (name, definition) in
            tables.records.iter().flat_map(|(name, entries)| entries.iter().map(move |definition| (name, definition)))
        {
            let added = compile_record(schema, out, name, definition).and_then(|record| {
                let mut same_opcode = records.range((definition.opcode, None)..=(definition.opcode, Some(u8::MAX)));
                if same_opcode
                    .any(|((_, variant), _)| variant.zip(definition.variant).is_none_or(|(a, b): (u8, u8)| a == b))
                {
                    return Err(format!("opcode {:#06X} is already in use", definition.opcode));
                }
                records.insert((definition.opcode, definition.variant), record);
                Ok(())
            });
            if let Err(error) = added {
                out.errors.push(format!("{path}: {name}: {error}"));
            }
        }
        for (name, attribute) in &tables.left_out {
            match resolve_op(schema, name)
                .and_then(|(kind, fields)| Ok(format!("({kind},{})", find_attribute_slot(&fields, attribute)?)))
            {
                Ok(compiled) => left_out.push(compiled),
                Err(error) => out.errors.push(format!("{path}: {name}: {error}")),
            }
        }
        retired.extend(tables.retired.iter().map(|(name, opcode)| format!("({opcode},{})", out.intern_text(name))));
    }
    let records = records.into_values().collect();
    for (name, element, entries) in [
        ("RECORDS", "v0::Record", records),
        ("LEFT_OUT", "(OpKind,usize)", left_out),
        ("RETIRED", "(u16,Text)", retired),
    ] {
        out.items.push(format!("pub static V0_{name}: [{element}; {}] = [{}];", entries.len(), entries.join(",\n")));
    }
}

fn resolve_op<'a>(schema: &'a Schema, name: &str) -> Result<(String, Fields<'a>)> {
    let (_, definition) = schema.ops.get(name).ok_or("no such op")?;
    Ok((format!("OpKind({})", definition.id.ok_or("no `id`")?), Fields::from_definition(definition)?))
}

fn find_attribute_slot(fields: &Fields, name: &str) -> Result<usize> {
    match fields.find_field(name) {
        Some(Field::Attr(slot)) => Ok(slot),
        _ => Err(format!("no attribute `{name}`")),
    }
}

fn compile_count(value: Option<&toml::Value>) -> Result<String> {
    match value {
        None => Ok("v0::Count::Exactly(0)".into()),
        Some(toml::Value::Integer(count @ 0..)) => Ok(format!("v0::Count::Exactly({count})")),
        Some(keyword) if keyword.as_str() == Some("counted") => Ok("v0::Count::Counted".into()),
        Some(other) => Err(format!("{other} is neither a number nor \"counted\"")),
    }
}

fn compile_byte_immediates<'a>(
    schema: &Schema,
    out: &mut Output,
    fields: &Fields,
    declarations: impl Iterator<Item = &'a String>,
) -> Result<String> {
    let compile = |declaration: &String| {
        let attribute = Attribute::parse(declaration)?;
        find_attribute_slot(fields, attribute.name)?;
        schema.enums.get(attribute.kind).ok_or(format!("no enum `{}`", attribute.kind))?;
        attribute.compile_declaration(schema, out, None, None)
    };
    let compiled = declarations.map(compile).collect::<Result<_>>()?;
    Ok(out.intern_list("AttrDef", compiled))
}

fn compile_record(schema: &Schema, out: &mut Output, name: &str, definition: &RecordDefinition) -> Result<String> {
    let (kind, fields) = resolve_op(schema, name)?;
    let compile_groups = |out: &mut Output, names: &[String]| -> Result<String> {
        let groups = names.iter().map(|name| Ok(fields.find_operand(name)?.to_string())).collect::<Result<_>>()?;
        Ok(out.intern_list("u16", groups))
    };
    let immediates = match (&definition.bytes, &definition.constant, &definition.lists, &definition.mask) {
        (cases, None, None, None) => {
            format!("Bytes({})", compile_byte_immediates(schema, out, &fields, cases.iter().flatten())?)
        }
        (None, Some(constant), None, None) => format!("Constant({})", find_attribute_slot(&fields, constant)?),
        (None, None, Some(lists), None) => format!("Lists({})", compile_groups(out, lists)?),
        (None, None, None, Some(mask)) => format!("Mask({})", compile_groups(out, mask)?),
        _ => return Err("a record has at most one of `bytes`, `constant`, `lists` and `mask`".into()),
    };
    let order = compile_groups(out, &definition.order)?;
    let mut compiler = RuleCompiler { schema, fields: &fields, out, context: Context::Target, inspected_operands: 0 };
    let when = format_option(
        definition.when.as_ref().map(|source| compiler.compile_expression(&parse_rule(source)?)).transpose()?,
    );
    if compiler.context != Context::Target {
        return Err("`when` may read only the op's own attributes and types".into());
    }
    Ok(format!(
        "v0::Record{{opcode:{},variant:{:?},kind:{kind},immediates:v0::Immediates::{immediates},operands:{},\
         order:{order},results:{},regions:{},when:{when}}}",
        definition.opcode,
        definition.variant,
        compile_count(definition.operands.as_ref())?,
        compile_count(definition.results.as_ref())?,
        definition.regions,
    ))
}
