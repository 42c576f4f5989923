//! Collects the revision keys of all definitions: `since`, `added` and `changed`, and the table `[format]`.

use std::collections::BTreeMap;

use super::Result;
use super::attributes::{Attribute, find_case_value};
use super::definitions::{DefinitionMap, OpDefinition, Schema};
use super::handles::get_declared_name;
use super::output::Output;

/// The variants of the library's `Item`, in its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Type,
    Enum,
    Case,
    Record,
    RecordField,
    Op,
    Field,
    Target,
    Feature,
    TypeTag,
    AttributeTag,
}

#[derive(Default)]
struct History {
    /// An item, its definition's id and its index in that definition, with the revision that added it.
    additions: BTreeMap<(Item, usize, Option<usize>), u32>,
    /// An entry of `[format]`: its kind, and its tag or else its name, with the revision that added it.
    format_additions: BTreeMap<(Item, Option<usize>, String), u32>,
    /// Each change's revision, and its Rust expression.
    changed_defaults: Vec<(u32, String)>,
}

pub fn emit_history(schema: &Schema, out: &mut Output) {
    let mut history = History::default();
    let errors = [
        collect_errors(&schema.types, |definition| {
            history.add_item(Item::Type, definition.id.into(), None, definition.since)
        }),
        collect_errors(&schema.enums, |definition| {
            history.add_item(Item::Enum, definition.id.into(), None, definition.since)?;
            definition.added.iter().try_for_each(|(case, &since)| {
                history.add_item(
                    Item::Case,
                    definition.id.into(),
                    Some(find_case_value(definition, case)? as usize),
                    Some(since),
                )
            })
        }),
        collect_errors(&schema.records, |definition| {
            history.add_item(Item::Record, definition.id.into(), None, definition.since)?;
            history.add_fields(Item::RecordField, definition.id.into(), &[&definition.fields], &definition.added)
        }),
        collect_errors(&schema.ops, |definition| history.add_op(schema, out, definition)),
    ];
    out.errors.extend(errors.concat());
    for (key, (path, since)) in &schema.format_additions {
        if let Err(error) = history.add_format_item(key, *since) {
            out.errors.push(format!("{path}: {key}: {error}"));
        }
    }
    out.items.push(history.finish());
}

fn collect_errors<T>(definitions: &DefinitionMap<T>, mut visit: impl FnMut(&T) -> Result<()>) -> Vec<String> {
    definitions
        .iter()
        .filter_map(|(name, (path, definition))| Some(format!("{path}: {name}: {}", visit(definition).err()?)))
        .collect()
}

fn check_revision(revision: u32) -> Result<u32> {
    if revision > 1 {
        Ok(revision)
    } else {
        Err(format!("a change must belong to revision 2 or later, not {revision}"))
    }
}

impl History {
    fn add_item(&mut self, item: Item, id: usize, index: Option<usize>, since: Option<u32>) -> Result<()> {
        if let Some(since) = since {
            self.additions.insert((item, id, index), check_revision(since)?);
        }
        Ok(())
    }

    fn add_fields(&mut self, item: Item, id: usize, lists: &[&[String]], added: &BTreeMap<String, u32>) -> Result<()> {
        for (name, &since) in added {
            let mut fields = lists.iter().copied().flatten().enumerate();
            let found = fields.find(|(_, field)| get_declared_name(field) == name);
            let (index, declaration) = found.ok_or(format!("no field `{name}`"))?;
            let has_default = |attribute: Attribute| attribute.default.is_some() || attribute.kind == "unit";
            let is_attribute = fields.count() < lists.last().map_or(0, |attributes| attributes.len());
            let may_be_absent = declaration[name.len()..].starts_with(['?', '*'])
                || is_attribute && Attribute::parse(declaration).is_ok_and(has_default);
            if !may_be_absent {
                return Err(format!("older files lack `{name}`, so it must be optional, variadic or have a default"));
            }
            self.add_item(item, id, Some(index), Some(since))?;
        }
        Ok(())
    }

    fn add_op(&mut self, schema: &Schema, out: &mut Output, definition: &OpDefinition) -> Result<()> {
        let id = definition.id.unwrap_or_default().into();
        self.add_item(Item::Op, id, None, definition.since)?;
        let lists = definition.get_field_lists();
        self.add_fields(Item::Field, id, &lists, &definition.added)?;
        for change in &definition.changed {
            let attributes = definition
                .attributes
                .iter()
                .map(|declaration| Attribute::parse(declaration))
                .collect::<Result<Vec<_>>>()?;
            let slot = attributes
                .iter()
                .position(|attribute| attribute.name == change.attribute && attribute.default.is_some());
            let slot = slot.ok_or(format!("no attribute `{}` with a default", change.attribute))?;
            let since = check_revision(change.since)?;
            let old_default = attributes[slot].compile_literal(schema, out, &change.was)?;
            let source = format!("ChangedDefault{{op:OpKind({id}),slot:{slot},since:{since},was:{old_default}}}");
            self.changed_defaults.push((since, source));
        }
        Ok(())
    }

    fn add_format_item(&mut self, key: &str, since: u32) -> Result<()> {
        let (kind, name) = key.rsplit_once(' ').unwrap_or_default();
        let (item, tag) = match (kind, name.parse().ok()) {
            ("target", _) => (Item::Target, None),
            ("feature", _) => (Item::Feature, None),
            ("type tag", tag @ Some(_)) => (Item::TypeTag, tag),
            ("attribute tag", tag @ Some(_)) => (Item::AttributeTag, tag),
            _ => return Err("expected `target NAME`, `feature NAME`, `type tag N` or `attribute tag N`".into()),
        };
        self.format_additions.insert((item, tag, name.into()), check_revision(since)?);
        Ok(())
    }

    fn finish(mut self) -> String {
        self.changed_defaults.sort();
        let (revisions, changed_defaults): (Vec<_>, Vec<_>) = self.changed_defaults.into_iter().unzip();
        let latest =
            self.additions.values().chain(self.format_additions.values()).chain(&revisions).max().unwrap_or(&1);
        let additions = self.additions.iter().map(|(&(item, id, index), since)| {
            let id_type = match item {
                Item::Type => "NamedType",
                Item::Enum | Item::Case => "EnumKind",
                Item::Record | Item::RecordField => "RecordKind",
                _ => "OpKind",
            };
            let index = index.map(|index| format!(",{index}")).unwrap_or_default();
            format!("(Item::{item:?}({id_type}({id}){index}),{since})")
        });
        let additions = additions.chain(self.format_additions.iter().map(|((item, tag, name), since)| match tag {
            Some(tag) => format!("(Item::{item:?}({tag}),{since})"),
            None => format!("(Item::{item:?}({name:?}),{since})"),
        }));
        format!(
            "/// The additions and changes of each schema revision.\n\
             pub static HISTORY: History = History{{latest:{latest},additions:&[{}],changed_defaults:&[{}]}};",
            additions.collect::<Vec<_>>().join(","),
            changed_defaults.join(","),
        )
    }
}
