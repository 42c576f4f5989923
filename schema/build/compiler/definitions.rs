//! The deserialized data files, merged into one namespace, with families applied.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::{Table, Value};

use super::handles::collect_field_names;
use super::{Result, v0};

/// Definitions by name, each with the path of its file.
pub type DefinitionMap<T> = BTreeMap<String, (String, T)>;

#[derive(Default)]
pub struct Schema {
    pub ops: DefinitionMap<OpDefinition>,
    pub enums: DefinitionMap<EnumDefinition>,
    pub records: DefinitionMap<RecordDefinition>,
    pub types: DefinitionMap<TypeDefinition>,
    pub classes: DefinitionMap<ClassDefinition>,
    /// The entries of `[define]`, and the list of each keyword set.
    pub macros: DefinitionMap<MacroDefinition>,
    /// Each with the path of its file.
    pub v0: Vec<(String, v0::Tables)>,
    pub phrases: DefinitionMap<String>,
    pub keywords: DefinitionMap<KeywordDefinition>,
    /// The summary of each attribute that needs a handle although no op declares it.
    pub undeclared_attributes: DefinitionMap<String>,
    /// Overrides the name of a field's constant.
    pub field_constants: DefinitionMap<String>,
    /// The revision that added each target, feature and tag that the first revision lacks, keyed by `KIND NAME`.
    pub format_additions: DefinitionMap<u32>,
    /// Sorted; the index of a name is the id of its handle.
    pub field_names: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    op: BTreeMap<String, Table>,
    family: BTreeMap<String, Table>,
    r#enum: BTreeMap<String, EnumDefinition>,
    record: BTreeMap<String, RecordDefinition>,
    r#type: BTreeMap<String, TypeDefinition>,
    class: BTreeMap<String, ClassDefinition>,
    define: BTreeMap<String, String>,
    v0: Option<v0::Tables>,
    phrase: BTreeMap<String, String>,
    keyword: BTreeMap<String, KeywordDefinition>,
    undeclared: BTreeMap<String, String>,
    field_constant: BTreeMap<String, String>,
    format: BTreeMap<String, u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OpDefinition {
    pub id: Option<u16>,
    pub summary: String,
    pub operands: Vec<String>,
    pub results: Vec<String>,
    pub attributes: Vec<String>,
    pub regions: Vec<String>,
    pub successors: Vec<String>,
    pub syntax: Option<String>,
    pub also: Vec<String>,
    pub rules: Vec<String>,
    pub checks: Vec<String>,
    pub traits: Vec<String>,
    pub targets: Vec<String>,
    pub custom_when: Option<String>,
    pub pipe: Option<String>,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    pub view_of: Option<String>,
    pub in_place: Option<InPlaceDefinition>,
    pub old: OldDefinition,
    pub since: Option<u32>,
    pub added: BTreeMap<String, u32>,
    pub changed: Vec<ChangeDefinition>,
}

impl OpDefinition {
    /// The declarations of all fields, in the order of the library's `OpDef::field_names`.
    pub fn get_field_lists(&self) -> [&[String]; 5] {
        [&self.operands, &self.results, &self.regions, &self.successors, &self.attributes]
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InPlaceDefinition {
    pub written: String,
    pub read: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeywordDefinition {
    pub summary: String,
    pub cases: String,
    #[serde(default)]
    pub prefix: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OldDefinition {
    pub name: Option<String>,
    pub syntax: Vec<String>,
    pub shares_syntax: bool,
    pub operands: Option<Vec<String>>,
    pub defaults: BTreeMap<String, String>,
    pub dropped: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EnumDefinition {
    pub id: u8,
    pub spelling: Option<String>,
    pub cases: String,
    #[serde(default)]
    pub old: BTreeMap<String, String>,
    pub flags: Option<String>,
    pub rust: Option<String>,
    #[serde(default)]
    pub prefix: String,
    pub since: Option<u32>,
    #[serde(default)]
    pub added: BTreeMap<String, u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordDefinition {
    pub id: u8,
    pub spelling: String,
    pub fields: Vec<String>,
    #[serde(default)]
    pub full: bool,
    pub since: Option<u32>,
    #[serde(default)]
    pub added: BTreeMap<String, u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TypeDefinition {
    pub id: u8,
    pub spelling: Option<String>,
    pub kind: String,
    pub bits: Option<u32>,
    pub exponent: Option<u32>,
    pub bias: Option<i32>,
    pub specials: Option<String>,
    pub since: Option<u32>,
}

/// Revision `since` changed the default of `attribute`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChangeDefinition {
    pub since: u32,
    pub attribute: String,
    pub was: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClassDefinition {
    pub is: String,
    pub says: String,
}

pub struct MacroDefinition {
    pub parameters: Vec<String>,
    pub body: String,
}

impl Schema {
    pub fn parse_files(files: &[(String, String)]) -> std::result::Result<Self, Vec<String>> {
        let mut schema = Self::default();
        let mut errors = Vec::new();
        let mut ops = DefinitionMap::new();
        let mut families = DefinitionMap::new();
        for (path, text) in files {
            let file: File = toml::from_str(text).map_err(|error| vec![format!("{path}: {error}")])?;
            errors.extend(merge_definitions(&mut ops, path, file.op));
            errors.extend(merge_definitions(&mut families, path, file.family));
            errors.extend(merge_definitions(&mut schema.enums, path, file.r#enum));
            errors.extend(merge_definitions(&mut schema.records, path, file.record));
            errors.extend(merge_definitions(&mut schema.types, path, file.r#type));
            errors.extend(merge_definitions(&mut schema.classes, path, file.class));
            errors.extend(merge_definitions(&mut schema.macros, path, file.define.into_iter().map(parse_macro)));
            if let Some(tables) = file.v0 {
                schema.v0.push((path.clone(), tables));
            }
            errors.extend(merge_definitions(&mut schema.phrases, path, file.phrase));
            // In rules, the name of a keyword set is a macro that expands to its list of strings.
            let keyword_lists = (file.keyword.iter()).map(|(name, definition)| {
                (name.clone(), MacroDefinition { parameters: Vec::new(), body: definition.format_list() })
            });
            errors.extend(merge_definitions(&mut schema.macros, path, keyword_lists));
            schema
                .keywords
                .extend(file.keyword.into_iter().map(|(name, definition)| (name, (path.clone(), definition))));
            errors.extend(merge_definitions(&mut schema.undeclared_attributes, path, file.undeclared));
            errors.extend(merge_definitions(&mut schema.field_constants, path, file.field_constant));
            errors.extend(merge_definitions(&mut schema.format_additions, path, file.format));
        }
        for (name, (path, definition)) in ops {
            match apply_families(&definition, &families, 0)
                .and_then(|definition| definition.try_into().map_err(|error| format!("{error}")))
            {
                Ok(definition) => drop(schema.ops.insert(name, (path, definition))),
                Err(error) => errors.push(format!("{path}: {name}: {error}")),
            }
        }
        schema.field_names = collect_field_names(&schema);
        if errors.is_empty() { Ok(schema) } else { Err(errors) }
    }
}

fn merge_definitions<T>(
    merged: &mut DefinitionMap<T>,
    path: &str,
    definitions: impl IntoIterator<Item = (String, T)>,
) -> Vec<String> {
    let insert = |(name, definition): (String, T)| {
        let (other, _) = merged.insert(name.clone(), (path.to_owned(), definition))?;
        Some(format!("{path}: {name}: also defined in {other}"))
    };
    definitions.into_iter().filter_map(insert).collect()
}

fn parse_macro((signature, body): (String, String)) -> (String, MacroDefinition) {
    let mut identifiers =
        signature.split(['(', ')', ',', ' ']).filter(|identifier| !identifier.is_empty()).map(str::to_owned);
    (identifiers.next().unwrap_or_default(), MacroDefinition { parameters: identifiers.collect(), body })
}

fn apply_families(definition: &Table, families: &DefinitionMap<Table>, depth: usize) -> Result<Table> {
    if depth > families.len() {
        return Err("its families form a cycle".into());
    }
    let mut merged = Table::new();
    let parents = match definition.get("like") {
        Some(Value::Array(names)) => names.iter().collect(),
        like => Vec::from_iter(like),
    };
    for parent in parents {
        let (_, family) = parent.as_str().and_then(|name| families.get(name)).ok_or(format!("no family {parent}"))?;
        overlay_table(&mut merged, apply_families(family, families, depth + 1)?);
    }
    overlay_table(&mut merged, definition.clone());
    merged.remove("like");
    Ok(merged)
}

fn overlay_table(base: &mut Table, definition: Table) {
    for (key, value) in definition {
        match (base.get_mut(&key), value) {
            (Some(Value::Array(inherited)), Value::Array(mut additions))
                if ["rules", "checks", "traits"].contains(&&*key) =>
            {
                additions.retain(|item| !inherited.contains(item));
                inherited.extend(additions);
            }
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
