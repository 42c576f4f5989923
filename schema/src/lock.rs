//! All of a revision that stored files depend on, as text.

use crate::{Arity, AttrDef, AttrKind, EnumKind, EnumSpelling, Item, Literal, NamedType, OpKind, RecordKind, Revision};

impl Revision<'_> {
    /// A line for each definition, in order of id. Once files of this revision exist, the text must never change.
    pub fn lock(&self) -> String {
        let ids = |limit| 0..limit as u64;
        let types =
            ids(NamedType::LIMIT).filter_map(NamedType::from_id).filter_map(|kind| self.format_named_type(kind));
        let enums = ids(EnumKind::LIMIT).filter_map(EnumKind::from_id).filter_map(|kind| self.format_enum(kind));
        let records =
            ids(RecordKind::LIMIT).filter_map(RecordKind::from_id).filter_map(|kind| self.format_record(kind));
        let ops = ids(OpKind::LIMIT).filter_map(OpKind::from_id).filter_map(|kind| self.format_op(kind));
        types.chain(enums).chain(records).chain(ops).map(|line| line + "\n").collect()
    }

    fn format_named_type(&self, kind: NamedType) -> Option<String> {
        let def = kind.def();
        let bits = def.bits.map(|bits| format!(", {bits} bits")).unwrap_or_default();
        self.has(Item::Type(kind)).then(|| format!("type {} {}: {}{bits}", kind.id(), def.spelling, def.class.name()))
    }

    fn format_enum(&self, kind: EnumKind) -> Option<String> {
        let def = kind.def();
        let syntax = match def.spelling {
            EnumSpelling::Dotted { dialect, mnemonic } => format!("#{dialect}.{mnemonic}"),
            EnumSpelling::Spaced { dialect, mnemonic } => format!("#{dialect}<{mnemonic}>"),
            EnumSpelling::Integer(width) => format!("i{width}"),
            EnumSpelling::Word => "word".into(),
        };
        let cases = def.cases.iter().filter(|case| self.has(Item::Case(kind, case.value)));
        let cases = join_with_commas(cases.map(|case| format!("{}={}", case.name, case.value)));
        let flags = if def.flag_separator.is_some() { " flags" } else { "" };
        self.has(Item::Enum(kind)).then(|| format!("enum {} {} {syntax}{flags}: {cases}", kind.id(), def.name))
    }

    fn format_record(&self, kind: RecordKind) -> Option<String> {
        let def = kind.def();
        let fields = def.fields.iter().enumerate().filter(|&(index, _)| self.has(Item::RecordField(kind, index)));
        let fields = join_with_commas(fields.map(|(_, field)| format_attribute(field, field.default)));
        self.has(Item::Record(kind)).then(|| format!("record {} {} #{} ({fields})", kind.id(), def.name, def.spelling))
    }

    fn format_op(&self, kind: OpKind) -> Option<String> {
        let def = kind.def();
        let format_group = |name, arity| match arity {
            Arity::One => format!("{name}"),
            Arity::Optional => format!("{name}?"),
            Arity::Variadic => format!("{name}*"),
        };
        let sections: [(_, Vec<_>); 5] = [
            ("operands", def.operands.iter().map(|field| format_group(field.name, field.arity)).collect()),
            ("results", def.results.iter().map(|field| format_group(field.name, field.arity)).collect()),
            ("regions", def.regions.iter().map(|field| format_group(field.name, field.arity)).collect()),
            ("successors", def.successors.iter().map(|field| format_group(field.name, field.arity)).collect()),
            (
                "attributes",
                def.attributes
                    .iter()
                    .zip(0..)
                    .map(|(field, slot)| format_attribute(field, self.default(kind, slot)))
                    .collect(),
            ),
        ];
        let mut line = format!("op {} {}", kind.id(), def.name);
        let mut indices = 0..;
        for (section, fields) in sections {
            let fields = fields.into_iter().zip(&mut indices).filter(|&(_, index)| self.has(Item::Field(kind, index)));
            let fields = join_with_commas(fields.map(|(field, _)| field));
            if !fields.is_empty() {
                line += &format!(" {section}({fields})");
            }
        }
        self.has(Item::Op(kind)).then_some(line)
    }
}

fn format_attribute(def: &AttrDef, default: Option<Literal>) -> String {
    let default = match (default, def.kind) {
        (None | Some(Literal::Unit), _) => String::new(),
        (Some(Literal::Int(value)), AttrKind::Enum(kind)) => {
            format!(" = {}", kind.def().name_of(value as u32).unwrap_or_default())
        }
        (Some(Literal::Int(value)), _) => format!(" = {value}"),
        (Some(Literal::Float(value)), _) => format!(" = {value:?}"),
        (Some(Literal::String(text)), _) => format!(" = {:?}", text.as_str()),
    };
    format!("{}{}: {}{default}", def.name, if def.optional { "?" } else { "" }, def.kind_name)
}

fn join_with_commas(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
