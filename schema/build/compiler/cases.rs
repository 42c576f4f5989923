//! Generates the Rust enums in `cases`, from the `[enum]` and `[keyword]` tables.

use std::collections::BTreeSet;

use super::attributes::parse_cases;
use super::definitions::{KeywordDefinition, Schema};
use super::output::Output;
use super::{Result, to_camel_case};

const DIGIT_NAMES: [&str; 10] = ["Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine"];

impl KeywordDefinition {
    /// Each accepted string, with its canonical name if it is an alias.
    fn split_entries(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.cases.split_whitespace().map(|entry| match entry.split_once('=') {
            Some((alias, canonical)) => (alias.trim_matches('\''), Some(canonical)),
            None => (entry, None),
        })
    }

    /// All accepted strings, as a list in the rule language.
    pub fn format_list(&self) -> String {
        let strings: Vec<_> = self.split_entries().map(|(name, _)| format!("'{name}'")).collect();
        format!("[{}]", strings.join(", "))
    }

    /// Each accepted string with its value. An alias has the value of its canonical name.
    fn number_cases(&self) -> Result<Vec<(&str, u32)>> {
        let mut cases: Vec<(&str, u32)> = Vec::new();
        let mut next_value = 0;
        for (name, canonical) in self.split_entries() {
            let find_value = |name| cases.iter().find(|case| case.0 == name).map(|case| case.1);
            if find_value(name).is_some() {
                return Err(format!("duplicate keyword `{name}`"));
            }
            let value = match canonical {
                Some(canonical) => {
                    find_value(canonical).ok_or(format!("alias `{name}` must follow the keyword `{canonical}`"))?
                }
                None => next_value,
            };
            next_value = next_value.max(value + 1);
            cases.push((name, value));
        }
        Ok(cases)
    }
}

/// Emits the module `cases`, and the accepted strings of each keyword set.
pub fn emit_case_enums(schema: &Schema, out: &mut Output) {
    let mut module = String::new();
    for (name, (_, definition)) in &schema.enums {
        // An invalid `cases` was reported when the enum's definition was compiled.
        let Ok(cases) = parse_cases(definition) else { continue };
        let type_name = definition.rust.clone().unwrap_or_else(|| to_camel_case(name));
        let kind = format!("EnumKind({})", definition.id);
        let variants = format_variants(&cases, &definition.prefix);
        module += &format!("define_case_enum!(\"The enum `{name}`.\",{type_name},CaseSet::Enum({kind}),{variants});\n");
        if definition.rust.is_some() {
            module += &format!("define_inherent_methods!({type_name},{kind});\n");
        }
    }
    let mut case_lists = Vec::new();
    for (id, (name, (path, definition))) in schema.keywords.iter().enumerate() {
        match definition.number_cases() {
            Ok(cases) => {
                module += &format!(
                    "define_case_enum!({:?},{},CaseSet::Keyword(KeywordKind({id})),{});\n",
                    definition.summary,
                    to_camel_case(name),
                    format_variants(&cases, &definition.prefix),
                );
                case_lists.push(emit_case_list(out, &cases));
            }
            Err(error) => out.errors.push(format!("{path}: {name}: {error}")),
        }
    }
    out.items.extend([
        format!("pub static KEYWORD_CASES: [List<Case>; {}] = [{}];", case_lists.len(), case_lists.join(",")),
        format!(
            "/// A Rust enum for each enum and keyword set of the schema.\n\
             pub mod cases {{ use crate::EnumKind; use crate::case::*;\n{module} }}"
        ),
    ]);
}

/// Adds `cases` to the pool, and returns the `List<Case>` expression.
pub fn emit_case_list(out: &mut Output, cases: &[(&str, u32)]) -> String {
    let cases =
        cases.iter().map(|(name, value)| format!("Case{{name:{},value:{value}}}", out.intern_text(name))).collect();
    out.intern_list("Case", cases)
}

/// `Variant=VALUE,` for the first name of each value in `cases`, without `prefix`.
fn format_variants(cases: &[(&str, u32)], prefix: &str) -> String {
    let mut seen_values = BTreeSet::new();
    let canonical_cases = cases.iter().filter(|(_, value)| seen_values.insert(*value));
    let variants = canonical_cases
        .map(|(name, value)| format!("{}={value},", format_variant_name(name.strip_prefix(prefix).unwrap_or(name))));
    variants.collect()
}

/// Converts `BRC_B8` to `BrcB8` and `1PT_B8` to `OnePtB8`. A name in mixed case is unchanged.
fn format_variant_name(name: &str) -> String {
    match name.as_bytes() {
        [digit @ b'0'..=b'9', ..] => DIGIT_NAMES[usize::from(digit - b'0')].to_owned() + &to_camel_case(&name[1..]),
        [b'A'..=b'Z', b'a'..=b'z', ..] => name.to_owned(),
        _ => to_camel_case(name),
    }
}
