//! Type formatting.

use std::fmt::{self, Display, Formatter};

use pto_schema::{Space, TypeKind};

use crate::ir::{AttrId, ConvTileBuf, DYNAMIC, Module, Shaped, TileBuf, Type, TypeId};
use crate::text::POINTER_SPACES;

/// A type or an attribute, or a list of types, that can be displayed.
#[derive(Clone, Copy)]
pub struct Shown<'m, T>(pub(super) &'m Module, pub(super) T);

impl Module {
    /// Displays a `TypeId`, a `&Type`, a `&[TypeId]` or an `AttrId`.
    pub fn show<T>(&self, item: T) -> Shown<'_, T> {
        Shown(self, item)
    }
}

pub(super) fn print_separated<T>(
    f: &mut Formatter,
    separator: &str,
    items: impl IntoIterator<Item = T>,
    mut print_item: impl FnMut(&mut Formatter, T) -> fmt::Result,
) -> fmt::Result {
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            f.write_str(separator)?;
        }
        print_item(f, item)?;
    }
    Ok(())
}

pub(super) fn is_bare_result(module: &Module, results: &[TypeId]) -> bool {
    matches!(results, [result] if module[*result].as_function().is_none())
}

pub(super) struct Size(pub i64);

impl Display for Size {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.0 == DYNAMIC { f.write_str("?") } else { f.write_str(itoa::Buffer::new().format(self.0)) }
    }
}

/// `2x?`
pub(super) struct Sizes<'a>(pub &'a [i64]);

impl Display for Sizes<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        print_separated(f, "x", self.0, |f, &size| Size(size).fmt(f))
    }
}

/// Formats `, attribute`, or nothing for `None`.
impl Display for Shown<'_, Option<AttrId>> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.1.map_or(Ok(()), |attr| write!(f, ", {}", self.0.show(attr)))
    }
}

impl Display for Shown<'_, TypeId> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.0.show(&self.0[self.1]).fmt(f)
    }
}

impl Display for Shown<'_, &[TypeId]> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        print_separated(f, ", ", self.1, |f, &ty| self.0.show(ty).fmt(f))
    }
}

impl Display for Shown<'_, &Type> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let module = self.0;
        match *self.1 {
            Type::Integer { sign, width } => write!(f, "{}{width}", sign.prefix()),
            Type::Named(named) => f.write_str(&named.def().spelling),
            Type::Ptr { element, space } => {
                write!(f, "!pto.ptr<{}, {}>", module.show(element), get_pointer_space_name(space))
            }
            Type::VReg { lanes, element } => write!(f, "!pto.vreg<{lanes}x{}>", module.show(element)),
            Type::Mask(granularity) => write!(f, "!pto.mask<{}>", granularity.name()),
            Type::TileBuf(ref tile) => print_tile_buf(f, module, tile),
            Type::MultiTileBuf { slot, count } => {
                write!(f, "!pto.multi_tile_buf<{}, count={count}>", module.show(slot))
            }
            Type::ConvTileBuf(ref tile) => print_conv_tile_buf(f, module, tile),
            Type::Shaped(ref shaped) => print_shaped_type(f, module, shaped),
            Type::VmiVReg { lanes, element, layout } => {
                write!(f, "!pto.vmi.vreg<{lanes}x{}{}>", module.show(element), module.show(layout))
            }
            Type::VmiMask { lanes, granularity, layout } => {
                write!(f, "!pto.vmi.mask<{lanes}x{}{}>", granularity.name(), module.show(layout))
            }
            Type::EventIdArray(size) => write!(f, "!pto.eventid_array<{size}>"),
            Type::Struct(ref members) => write!(f, "!pto.struct<{}>", module.show(&**members)),
            Type::Tuple(ref members) => write!(f, "tuple<{}>", module.show(&**members)),
            Type::Complex(element) => write!(f, "complex<{}>", module.show(element)),
            Type::Function { ref inputs, ref results } => {
                let (open, close) = if is_bare_result(module, results) { ("", "") } else { ("(", ")") };
                write!(f, "({}) -> {open}{}{close}", module.show(&**inputs), module.show(&**results))
            }
            Type::Opaque(text) => f.write_str(&module.text(text)),
        }
    }
}

fn get_pointer_space_name(space: Space) -> &'static str {
    POINTER_SPACES.iter().find(|entry| entry.1 == space).map_or(space.name(), |&(keyword, _)| keyword)
}

fn print_tile_buf(f: &mut Formatter, module: &Module, tile: &TileBuf) -> fmt::Result {
    let default_tile = TileBuf::new(tile.space, tile.shape, tile.element);
    write!(f, "!pto.tile_buf<{}, {}x{}", tile.space.name(), Sizes(&tile.shape), module.show(tile.element))?;
    let options: [(bool, &str, &dyn Display); 6] = [
        (tile.valid != default_tile.valid, "valid", &Sizes(&tile.valid)),
        (tile.block_layout != default_tile.block_layout, "blayout", &tile.block_layout.name()),
        (tile.box_layout != default_tile.box_layout, "slayout", &tile.box_layout.name()),
        (tile.fractal != default_tile.fractal, "fractal", &tile.fractal),
        (tile.pad != default_tile.pad, "pad", &tile.pad),
        (tile.compact != default_tile.compact, "compact", &tile.compact),
    ];
    for (is_printed, key, value) in options {
        if is_printed {
            write!(f, ", {key}={value}")?;
        }
    }
    f.write_str(">")
}

fn print_conv_tile_buf(f: &mut Formatter, module: &Module, tile: &ConvTileBuf) -> fmt::Result {
    write!(f, "!pto.conv_tile_buf<{}, {}x{}", tile.space.name(), Sizes(&tile.shape), module.show(tile.element))?;
    write!(f, ", buffer_size={}, layout={}", module.show(tile.buffer_size), module.show(tile.layout))?;
    if tile.valid == tile.shape { f.write_str(">") } else { write!(f, ", valid_shape={}>", Sizes(&tile.valid)) }
}

fn print_shaped_type(f: &mut Formatter, module: &Module, shaped: &Shaped) -> fmt::Result {
    let is_builtin = matches!(shaped.kind, TypeKind::Vector | TypeKind::Tensor | TypeKind::MemRef);
    write!(f, "{}{}<", if is_builtin { "" } else { "!pto." }, shaped.kind.name())?;
    match &shaped.shape {
        None => f.write_str("*x")?,
        Some(shape) => {
            for (index, &size) in shape.iter().enumerate() {
                match shaped.scalable >> index & 1 {
                    0 => write!(f, "{}x", Size(size))?,
                    _ => write!(f, "[{size}]x")?,
                }
            }
        }
    }
    write!(f, "{}{}", module.show(shaped.element), module.show(shaped.layout))?;
    if let Some(space) = shaped.space {
        write!(f, ", {}", module.display_element(space))?;
    }
    f.write_str(">")
}
