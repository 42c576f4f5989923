use std::fmt::Write;

use ptobc::cli::{Failure, Output};
use ptobc::ir::Arch;
use ptobc::schema::{Arity, AttrDef, AttrKind, EnumKind, Expr, Group, Literal, OpDef, OpKind, Slot, Trait, ops};
use serde::Serialize;

#[derive(clap::Args)]
pub struct Ops {
    /// An op such as `pto.tadd`; `pto.` may be left out
    name: Option<String>,
    /// Print the schema as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    output: Output,
}

impl Ops {
    pub fn run_command(self) -> Result<(), Failure> {
        let iter_op_defs = || OpKind::all().iter().filter(|def| def.kind != ops::FOREIGN);
        let output = &self.output;
        match (self.name.as_deref().map(find_op_def).transpose()?, self.json) {
            (Some(def), true) => output.write_json(&OpInfo::from_def(def)),
            (Some(def), false) => output.write_text(&OpInfo::from_def(def).format_page()),
            (None, true) => output.write_json(&iter_op_defs().map(OpInfo::from_def).collect::<Vec<_>>()),
            (None, false) => output.write_text(
                &iter_op_defs().map(|def| format!("{:<36}{}\n", def.name, def.summary)).collect::<String>(),
            ),
        }
    }
}

fn find_op_def(name: &str) -> Result<&'static OpDef, Failure> {
    let pto_name = format!("pto.{name}");
    let kind = [&pto_name, name]
        .iter()
        .find_map(|name| OpKind::from_name(name.as_bytes()))
        .filter(|&kind| kind != ops::FOREIGN);
    let qualified_name = if name.contains('.') { name } else { &pto_name };
    kind.map(OpKind::def).ok_or_else(|| Failure::new(ptobc::text::make_unknown_op_error(qualified_name.as_bytes())))
}

#[derive(Serialize)]
struct OpInfo {
    name: &'static str,
    id: u16,
    summary: &'static str,
    /// `None` if the op has only the generic form.
    syntax: Option<&'static str>,
    operands: Vec<FieldInfo>,
    results: Vec<FieldInfo>,
    attributes: Vec<FieldInfo>,
    regions: Vec<FieldInfo>,
    successors: Vec<FieldInfo>,
    rules: Vec<&'static str>,
    traits: Vec<&'static str>,
    targets: Vec<&'static str>,
    pipe: Option<&'static str>,
    reads: Vec<&'static str>,
    writes: Vec<&'static str>,
}

#[derive(Default, Serialize)]
struct FieldInfo {
    name: &'static str,
    arity: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    constraint: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cases: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<String>,
}

impl FieldInfo {
    fn new(name: &'static str, arity: Arity) -> Self {
        let arity = match arity {
            Arity::One => "one",
            Arity::Optional => "optional",
            Arity::Variadic => "variadic",
        };
        Self { name, arity, ..Self::default() }
    }

    fn from_group(group: &Group) -> Self {
        Self { constraint: group.constraint.as_str(), ..Self::new(group.name.as_str(), group.arity) }
    }

    fn from_slot(slot: &Slot) -> Self {
        Self::new(slot.name.as_str(), slot.arity)
    }

    fn from_attr(attr: &AttrDef) -> Self {
        let kind = if let AttrKind::Enum(kind) = attr.kind { Some(kind) } else { None };
        let arity = if attr.optional || attr.default.is_some() { Arity::Optional } else { Arity::One };
        Self {
            constraint: attr.kind_name.as_str(),
            cases: kind.map(EnumKind::case_names).unwrap_or_default(),
            default: attr.default.map(|default| match (default, kind) {
                (Literal::Int(value), Some(kind)) => kind.def().name_of(value as u32).unwrap_or_default().to_owned(),
                (Literal::Int(value), None) if attr.kind_name == "bool" => (value != 0).to_string(),
                (Literal::Int(value), None) => value.to_string(),
                (Literal::Float(value), _) => format!("{value:?}"),
                (Literal::String(text), _) => text.to_string(),
                (Literal::Unit, _) => "unit".to_owned(),
            }),
            ..Self::new(attr.name.as_str(), arity)
        }
    }

    fn format_line(&self) -> String {
        let mut clauses = Vec::new();
        if !self.constraint.is_empty() {
            clauses.push(self.constraint.replace('=', "the type of "));
        }
        if !self.cases.is_empty() {
            clauses.push(self.cases.join(" | "));
        }
        if let Some(default) = &self.default {
            clauses.push(format!("default {default}"));
        } else if self.arity != "one" {
            clauses.push(self.arity.to_owned());
        }
        format!("{:<16} {}", self.name, clauses.join("; "))
    }
}

impl OpInfo {
    fn from_def(def: &'static OpDef) -> Self {
        let filter_operands = |has_effect: fn(&Group) -> bool| {
            def.operands.into_iter().filter(|group| has_effect(group)).map(|group| group.name.as_str()).collect()
        };
        Self {
            name: def.name.as_str(),
            id: def.kind.id(),
            summary: def.summary.as_str(),
            syntax: def.spellings.first().map(|syntax| syntax.source.as_str()),
            operands: def.operands.iter().map(FieldInfo::from_group).collect(),
            results: def.results.iter().map(FieldInfo::from_group).collect(),
            attributes: def.attributes.iter().map(FieldInfo::from_attr).collect(),
            regions: def.regions.iter().map(FieldInfo::from_slot).collect(),
            successors: def.successors.iter().map(FieldInfo::from_slot).collect(),
            rules: def.rules.iter().filter(|rule| !rule.declared).map(|rule| rule.source.as_str()).collect(),
            traits: Trait::ALL.iter().filter(|&&op_trait| def.has(op_trait)).map(|op_trait| op_trait.name()).collect(),
            targets: [Arch::A2A3, Arch::A5]
                .into_iter()
                .filter(|arch| def.only_on.is_none_or(|target| target == arch.family()))
                .map(Arch::name)
                .collect(),
            pipe: def.pipe.map(|pipe| if let Expr::Word(name) = pipe { name.as_str() } else { "by operands" }),
            reads: filter_operands(|group| group.reads),
            writes: filter_operands(|group| group.writes),
        }
    }

    fn format_page(&self) -> String {
        let format_fields = |fields: &[FieldInfo]| fields.iter().map(FieldInfo::format_line).collect();
        let format_list = |names: &[&str]| if names.is_empty() { Vec::new() } else { vec![names.join(", ")] };
        let sections: [(&str, Vec<String>); 12] = [
            (
                "syntax",
                vec![self.syntax.map_or("only the generic form".into(), |syntax| format!("{} {syntax}", self.name))],
            ),
            ("operands", format_fields(&self.operands)),
            ("results", format_fields(&self.results)),
            ("attributes", format_fields(&self.attributes)),
            ("regions", format_fields(&self.regions)),
            ("successors", format_fields(&self.successors)),
            ("targets", format_list(&self.targets)),
            ("pipe", format_list(self.pipe.as_slice())),
            ("reads", format_list(&self.reads)),
            ("writes", format_list(&self.writes)),
            ("traits", format_list(&self.traits)),
            ("rules", self.rules.iter().map(|&rule| rule.to_owned()).collect()),
        ];
        let mut page = format!("{}: {}\n\n", self.name, self.summary);
        for (title, lines) in sections {
            for (index, line) in lines.iter().enumerate() {
                let _ = writeln!(page, "{:<12}{}", if index == 0 { title } else { "" }, line.trim_end());
            }
        }
        page
    }
}
