//! Attribute and location formatting.

use std::fmt::{self, Display, Formatter, Write};

use pto_schema::{AttrKind, EnumKind, EnumSpelling, RecordKind, Signedness, Style, VmiLayoutKind, records, types};

use super::float::format_float;
use super::types::{Shown, Size, Sizes, print_separated};
use crate::ir::{Attr, AttrId, FloatBits, Fused, Location, Module, Strided, Type, TypeId, VmiLayout};
use crate::text::parse::tokens;

/// A string in quotes, with all but printable ASCII escaped.
pub struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_char('"')?;
        let is_escaped = |byte: &u8| !matches!(byte, b' '..=b'~') || matches!(byte, b'"' | b'\\');
        let mut escaped = self.0.iter().copied().filter(is_escaped);
        for unescaped in self.0.split(is_escaped) {
            f.write_str(str::from_utf8(unescaped).unwrap_or_default())?;
            match escaped.next() {
                Some(b'\\') => f.write_str("\\\\")?,
                Some(byte) => write!(f, "\\{byte:02X}")?,
                None => {}
            }
        }
        f.write_char('"')
    }
}

/// An attribute or symbol name: bare if it is an identifier, otherwise quoted.
pub struct IdentifierOrString<'a>(pub &'a [u8]);

impl Display for IdentifierOrString<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if tokens::is_single_token(self.0, tokens::lex_identifier) {
            f.write_str(str::from_utf8(self.0).unwrap_or_default())
        } else {
            Quoted(self.0).fmt(f)
        }
    }
}

/// Implements `Display` with a closure.
struct DisplayFn<F>(F);

impl<F: Fn(&mut Formatter) -> fmt::Result> Display for DisplayFn<F> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.0(f)
    }
}

impl Module {
    /// Formats `attr` as an array element, where the types `i64` and `f64` are omitted.
    pub(super) fn display_element(&self, attr: AttrId) -> impl Display {
        DisplayFn(move |f: &mut Formatter| match self[attr] {
            Attr::Int { ty: TypeId::I64, .. } => self.print_bare_value(f, attr),
            Attr::Float { ty, bits }
                if self[ty] == Type::Named(types::F64) && !self.format_float(ty, bits.0).starts_with("0x") =>
            {
                self.print_bare_value(f, attr)
            }
            _ => self.show(attr).fmt(f),
        })
    }

    /// Formats `attr`, whose declaration specifies `kind`, in `style`.
    pub(crate) fn display_declared_attr(&self, attr: AttrId, kind: AttrKind, style: Style) -> impl Display {
        DisplayFn(move |f: &mut Formatter| match (kind, &self[attr], style) {
            (AttrKind::Enum(kind), case, _) if style != Style::Full => {
                let case_name = display_enum_value(kind, case.as_int().unwrap_or(0) as u32);
                match (style, kind.def().spelling) {
                    (Style::Quoted, _) => write!(f, "\"{case_name}\""),
                    (Style::Short, EnumSpelling::Dotted { .. } | EnumSpelling::Spaced { .. }) => {
                        write!(f, "<{case_name}>")
                    }
                    _ => case_name.fmt(f),
                }
            }
            (_, _, Style::Full) => self.show(attr).fmt(f),
            (AttrKind::Number(_), ..) => self.print_bare_value(f, attr),
            (_, Attr::String(text), Style::Word) => IdentifierOrString(&self[*text]).fmt(f),
            (_, Attr::Record { kind, fields }, _) => self.print_record_fields(f, *kind, fields),
            (AttrKind::IntArray(_), Attr::DenseArray { values, .. }, _) => {
                write!(f, "[{}]", self.display_bare_list(values))
            }
            _ => self.show(attr).fmt(f),
        })
    }

    fn format_float(&self, ty: TypeId, bits: u128) -> String {
        self[ty].float_format().map(|format| format_float(format, bits)).unwrap_or_default()
    }

    /// A number, or an element of a dense attribute, without its type.
    fn print_bare_value(&self, f: &mut Formatter, attr: AttrId) -> fmt::Result {
        match &self[attr] {
            Attr::Int { ty: TypeId::I1, value } => (*value != 0).fmt(f),
            Attr::Int { ty, value } if matches!(self[*ty], Type::Integer { sign: Signedness::Unsigned, .. }) => {
                (*value as u64).fmt(f)
            }
            Attr::Int { value, .. } => f.write_str(itoa::Buffer::new().format(*value)),
            Attr::WideInt { value, .. } => value.fmt(f),
            &Attr::Float { ty, bits: FloatBits(bits) } => f.write_str(&self.format_float(ty, bits)),
            Attr::Array(components) => {
                f.write_char('(')?;
                print_separated(f, ",", components, |f, &component| self.print_bare_value(f, component))?;
                f.write_char(')')
            }
            _ => self.show(attr).fmt(f),
        }
    }

    pub(crate) fn display_bare_value(&self, number: AttrId) -> impl Display {
        DisplayFn(move |f: &mut Formatter| self.print_bare_value(f, number))
    }

    fn display_bare_list(&self, values: &[AttrId]) -> impl Display {
        DisplayFn(move |f: &mut Formatter| {
            print_separated(f, ", ", values, |f, &value| self.print_bare_value(f, value))
        })
    }

    fn print_dense_rows(&self, f: &mut Formatter, shape: &[i64], values: &[AttrId]) -> fmt::Result {
        let Some((&size, inner)) = shape.split_first() else { return self.print_bare_value(f, values[0]) };
        f.write_char('[')?;
        print_separated(f, ", ", values.chunks(values.len() / size as usize), |f, row| {
            self.print_dense_rows(f, inner, row)
        })?;
        f.write_char(']')
    }

    fn print_record_fields(&self, f: &mut Formatter, kind: RecordKind, fields: &[Option<AttrId>]) -> fmt::Result {
        if fields.is_empty() {
            return Ok(());
        }
        let (equals, style) = if kind.def().full { ("=", Style::Full) } else { (" = ", Style::Word) };
        let present_fields =
            fields.iter().zip(kind.def().fields).filter_map(|(value, declared)| Some((declared, (*value)?)));
        f.write_char('<')?;
        print_separated(f, ", ", present_fields, |f, (declared, value)| {
            let style = match (kind, declared.kind) {
                (records::CONV_TILE_CONFIG, AttrKind::IntArray(_)) => {
                    return write!(f, "{}={}", declared.name, Sizes(&self.ints(&self[value]).unwrap_or_default()));
                }
                (records::CONV_TILE_CONFIG, AttrKind::Number(_)) => Style::Short,
                (_, AttrKind::String) => Style::Full,
                _ => style,
            };
            write!(f, "{}{equals}{}", declared.name, self.display_declared_attr(value, declared.kind, style))
        })?;
        f.write_char('>')
    }

    /// The text inside `loc(...)`.
    fn display_location_body(&self, location: AttrId) -> impl Display {
        DisplayFn(move |f: &mut Formatter| self.print_location_body(f, location))
    }

    fn print_location_body(&self, f: &mut Formatter, location: AttrId) -> fmt::Result {
        match &self[location] {
            Attr::Location(Location::File { path, line, column }) => {
                write!(f, "{}:{line}:{column}", Quoted(&self[*path]))
            }
            Attr::Location(Location::Name { name, inner }) => {
                Quoted(&self[*name]).fmt(f)?;
                inner.map_or(Ok(()), |inner| write!(f, "({})", self.display_location_body(inner)))
            }
            Attr::Location(Location::CallSite { callee, caller }) => {
                write!(
                    f,
                    "callsite({} at {})",
                    self.display_location_body(*callee),
                    self.display_location_body(*caller)
                )
            }
            Attr::Location(Location::Fused(fused)) => {
                let Fused { metadata, parts } = &**fused;
                f.write_str("fused")?;
                if let Some(metadata) = *metadata {
                    write!(f, "<{}>", self.show(metadata))?;
                }
                f.write_char('[')?;
                print_separated(f, ", ", parts, |f, &location| self.print_location_body(f, location))?;
                f.write_char(']')
            }
            _ => f.write_str("unknown"),
        }
    }
}

impl Display for Shown<'_, AttrId> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self(module, id) = *self;
        match &module[id] {
            Attr::Unit => f.write_str("unit"),
            Attr::Int { .. } | Attr::WideInt { .. } | Attr::Float { .. } => module.print_bare_value(f, id),
            Attr::String(text) | Attr::TypedString(text, _) => Quoted(&module[*text]).fmt(f),
            Attr::Opaque(text, _) => f.write_str(&module.text(*text)),
            Attr::Type(ty) => module.show(*ty).fmt(f),
            Attr::Symbol(path) => {
                print_separated(f, "::", path, |f, &name| write!(f, "@{}", IdentifierOrString(&module[name])))
            }
            Attr::Array(elements) => {
                f.write_char('[')?;
                print_separated(f, ", ", elements, |f, &element| module.display_element(element).fmt(f))?;
                f.write_char(']')
            }
            Attr::Dictionary(entries) => {
                f.write_char('{')?;
                print_separated(f, ", ", entries, |f, &(name, value)| match module[value] {
                    Attr::Unit => IdentifierOrString(&module[name]).fmt(f),
                    _ => write!(f, "{} = {}", IdentifierOrString(&module[name]), module.show(value)),
                })?;
                f.write_char('}')
            }
            Attr::DenseArray { element, values } => {
                write!(
                    f,
                    "array<{}{}{}>",
                    module.show(*element),
                    if values.is_empty() { "" } else { ": " },
                    module.display_bare_list(values)
                )
            }
            Attr::Dense { values, .. } if values.len() <= 1 => write!(f, "dense<{}>", module.display_bare_list(values)),
            Attr::Dense { ty, values } => {
                f.write_str("dense<")?;
                module.print_dense_rows(f, module[*ty].shape().unwrap_or_default(), values)?;
                f.write_char('>')
            }
            Attr::Enum { kind, value } => match kind.def().spelling {
                EnumSpelling::Dotted { dialect, mnemonic } => {
                    write!(f, "#{dialect}.{mnemonic}<{}>", display_enum_value(*kind, *value))
                }
                EnumSpelling::Spaced { dialect, mnemonic } => {
                    write!(f, "#{dialect}<{mnemonic} {}>", display_enum_value(*kind, *value))
                }
                EnumSpelling::Integer(_) | EnumSpelling::Word => display_enum_value(*kind, *value).fmt(f),
            },
            Attr::Record { kind, fields } => {
                write!(f, "#{}", kind.def().spelling)?;
                module.print_record_fields(f, *kind, fields)
            }
            Attr::VmiLayout(layout) => print_vmi_layout(f, layout),
            Attr::Strided(strided) => {
                let Strided { strides, offset } = &**strided;
                f.write_str("strided<[")?;
                print_separated(f, ", ", strides, |f, &stride| Size(stride).fmt(f))?;
                f.write_char(']')?;
                if *offset == 0 { f.write_char('>') } else { write!(f, ", offset: {}>", Size(*offset)) }
            }
            Attr::Location(_) => write!(f, "loc({})", module.display_location_body(id)),
        }?;
        match &module[id] {
            Attr::Int { ty: TypeId::I1, .. } => Ok(()),
            attr => attr.ty().map_or(Ok(()), |ty| write!(f, " : {}", module.show(ty))),
        }
    }
}

/// The name of the case `value`, or the names of the flags that are set in it.
fn display_enum_value(kind: EnumKind, value: u32) -> impl Display {
    DisplayFn(move |f: &mut Formatter| match (kind.def().name_of(value), kind.def().flag_separator) {
        (Some(name), _) => f.write_str(name),
        (None, separator) => {
            let flags =
                kind.def().cases.into_iter().filter(|case| case.value.is_power_of_two() && case.value & value != 0);
            print_separated(f, separator.map_or("", |separator| separator.as_str()), flags, |f, case| {
                f.write_str(&case.name)
            })
        }
    })
}

fn print_vmi_layout(f: &mut Formatter, layout: &VmiLayout) -> fmt::Result {
    write!(f, "#pto.vmi.layout<{}", layout.kind.name())?;
    let options = [
        (layout.kind != VmiLayoutKind::Contiguous, "", layout.factor),
        (layout.slots != 0, ", slots", layout.slots),
        (layout.lane_stride != 1, ", lane_stride", layout.lane_stride),
    ];
    for (is_printed, key, value) in options {
        if is_printed {
            write!(f, "{key} = {value}")?;
        }
    }
    f.write_char('>')
}
