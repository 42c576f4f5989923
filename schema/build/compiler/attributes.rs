//! Compiles named types, enums, records and attribute declarations.

use super::cases::emit_case_list;
use super::definitions::{EnumDefinition, RecordDefinition, Schema, TypeDefinition};
use super::handles::format_handle;
use super::output::{Output, format_constant_name, format_option};
use super::type_kind::{Signedness, TypeKind};
use super::{Result, to_camel_case};

pub fn compile_named_type(out: &mut Output, (name, definition): (&str, &TypeDefinition)) -> Result<(usize, String)> {
    let class = TypeKind::from_name(&definition.kind).ok_or(format!("unknown type kind `{}`", definition.kind))?;
    // The 19 bits of tf32 are stored in 32.
    let stored_bits = definition.bits.map(|bits| if bits % 8 == 0 { bits } else { bits.next_power_of_two() });
    let float = definition.bits.zip(definition.exponent).map(|(bits, exponent)| {
        let bias = definition.bias.unwrap_or((1 << (exponent - 1)) - 1);
        let specials = to_camel_case(definition.specials.as_deref().unwrap_or("ieee"));
        format!("FloatFormat{{bits:{bits},exponent_bits:{exponent},bias:{bias},specials:Specials::{specials}}}")
    });
    let spelling = out.intern_text(definition.spelling.as_deref().unwrap_or(name));
    Ok((
        definition.id.into(),
        format!("spelling:{spelling},class:TypeKind::{class:?},bits:{stored_bits:?},float:{}", format_option(float)),
    ))
}

/// The `TypeLiteral` expression for `name`, if it is an integer type or a named type.
pub fn format_type_literal(schema: &Schema, name: &str) -> Option<String> {
    match Signedness::of_integer_type(name) {
        Some((sign, width)) => Some(format!("TypeLiteral::Integer(Signedness::{sign:?},{width})")),
        None => schema.types.get(name).map(|_| format!("TypeLiteral::Named(types::{})", format_constant_name(name))),
    }
}

pub fn parse_cases(definition: &EnumDefinition) -> Result<Vec<(&str, u32)>> {
    let mut cases = Vec::new();
    let mut next_value = 0;
    for case in definition.cases.split_whitespace() {
        let (name, value) = match case.split_once('=') {
            Some((name, value)) => (name, value.parse().map_err(|_| format!("case `{case}` has an invalid number"))?),
            None => (case, next_value),
        };
        if cases.iter().any(|&(other, other_value)| other == name || other_value == value) {
            return Err(format!("`{case}` repeats a name or a number"));
        }
        cases.push((name, value));
        next_value = value + 1;
    }
    Ok(cases)
}

pub fn find_case_value(definition: &EnumDefinition, name: &str) -> Result<u32> {
    parse_cases(definition)?
        .iter()
        .find(|case| case.0 == name)
        .map(|case| case.1)
        .ok_or(format!("no enum case `{name}`"))
}

pub fn compile_enum(out: &mut Output, (_, definition): (&str, &EnumDefinition)) -> Result<(usize, String)> {
    let spelling = match definition.spelling.as_deref() {
        None => "Word".to_owned(),
        Some(spelling) => match (Signedness::of_integer_type(spelling), spelling.strip_prefix('#')) {
            (Some((_, width)), _) => format!("Integer({width})"),
            (_, rest) => {
                let (dialect, mnemonic) = rest.and_then(|rest| rest.split_once(['.', '<'])).ok_or(format!(
                    "`spelling` must be `#dialect.name`, `#dialect<name>` or an integer type, not `{spelling}`"
                ))?;
                let form = if spelling.ends_with('>') { "Spaced" } else { "Dotted" };
                format!(
                    "{form}{{dialect:{},mnemonic:{}}}",
                    out.intern_text(dialect),
                    out.intern_text(mnemonic.trim_end_matches('>'))
                )
            }
        },
    };
    let current = parse_cases(definition)?;
    let old = definition
        .old
        .iter()
        .map(|(old_name, new_name)| Ok((&**old_name, find_case_value(definition, new_name)?)))
        .collect::<Result<Vec<_>>>()?;
    let current = emit_case_list(out, &current);
    let old = emit_case_list(out, &old);
    let separator = format_option(definition.flags.as_ref().map(|separator| out.intern_text(separator)));
    Ok((
        definition.id.into(),
        format!("spelling:EnumSpelling::{spelling},cases:{current},old_cases:{old},flag_separator:{separator}"),
    ))
}

pub fn compile_record(
    schema: &Schema,
    out: &mut Output,
    (_, definition): (&str, &RecordDefinition),
) -> Result<(usize, String)> {
    let fields =
        definition.fields.iter().map(|field| Attribute::parse(field)?.compile_declaration(schema, out, None, None));
    let fields = fields.collect::<Result<_>>()?;
    let spelling = out.intern_text(definition.spelling.trim_start_matches('#'));
    let fields = out.intern_list("AttrDef", fields);
    Ok((definition.id.into(), format!("spelling:{spelling},fields:{fields},full:{}", definition.full)))
}

/// `name?: KIND = DEFAULT`
pub struct Attribute<'a> {
    pub name: &'a str,
    pub kind: &'a str,
    optional: bool,
    pub default: Option<&'a str>,
}

impl<'a> Attribute<'a> {
    pub fn parse(declaration: &'a str) -> Result<Self> {
        let (name, rest) = declaration.split_once(':').ok_or(format!("`{declaration}` has no kind"))?;
        let (kind, default) = rest.split_once('=').map_or((rest, None), |(kind, value)| (kind, Some(value.trim())));
        Ok(Self { name: name.trim_end_matches('?'), kind: kind.trim(), optional: name.ends_with('?'), default })
    }

    /// The `Literal` expression for `value`, which must have this attribute's kind.
    pub fn compile_literal(&self, schema: &Schema, out: &mut Output, value: &str) -> Result<String> {
        let is_float = schema.types.get(self.kind).is_some_and(|(_, definition)| definition.exponent.is_some());
        let is_integer = self.kind == "index" || Signedness::of_integer_type(self.kind).is_some();
        let literal = match (self.kind, schema.enums.get(self.kind)) {
            (_, Some((_, definition))) => {
                Some(format!("Int({})", find_case_value(definition, value.trim_matches('\''))?))
            }
            ("bool", _) => value.parse::<bool>().ok().map(|value| format!("Int({})", u8::from(value))),
            ("string", _) => Some(format!("String({})", out.intern_text(value.trim_matches('\'')))),
            _ if is_float => value.parse::<f64>().ok().map(|value| format!("Float({value:?})")),
            _ => value.parse::<i64>().ok().filter(|_| is_integer).map(|value| format!("Int({value})")),
        };
        Ok(format!("Literal::{}", literal.ok_or(format!("`{value}` is not a valid value for `{}`", self.name))?))
    }

    pub fn compile_declaration(
        &self,
        schema: &Schema,
        out: &mut Output,
        old_default: Option<&str>,
        old_dropped: Option<&str>,
    ) -> Result<String> {
        let kind = match self.kind {
            "unit" | "string" | "symbol" | "type" | "integer" | "float" | "typed" | "dense" | "array"
            | "dictionary" | "any" => Some(to_camel_case(self.kind)),
            "array<i32>" => Some("IntArray(32)".into()),
            "array<i64>" => Some("IntArray(64)".into()),
            name => (schema.enums.get(name).map(|(_, definition)| format!("Enum(EnumKind({}))", definition.id)))
                .or_else(|| {
                    schema.records.get(name).map(|(_, definition)| format!("Record(RecordKind({}))", definition.id))
                })
                .or_else(|| {
                    format_type_literal(schema, if name == "bool" { "i1" } else { name })
                        .map(|ty| format!("Number({ty})"))
                }),
        };
        let kind = kind.ok_or(format!("unknown attribute kind `{}`", self.kind))?;
        let [default, old_default, old_dropped] = [self.default, old_default, old_dropped]
            .map(|value| value.map(|value| self.compile_literal(schema, out, value)).transpose().map(format_option));
        Ok(format!(
            "AttrDef{{name:{},field:{},kind:AttrKind::{kind},kind_name:{},optional:{},default:{},old_default:{},old_dropped:{}}}",
            out.intern_text(self.name),
            format_handle(schema, self.name),
            out.intern_text(self.kind),
            self.optional || self.kind == "unit",
            default?,
            old_default?,
            old_dropped?,
        ))
    }
}
