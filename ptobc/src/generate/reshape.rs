//! Derives a type from another by changing one property.

use pto_schema::{BlockLayout, BoxLayout, Function, Granularity, Signedness, Space, TypeKind};

use super::assign::MAX_LIST_LEN;
use super::sample::Sampler;
use super::solve::Solver;
use crate::ir::{DYNAMIC, Shaped, TileBuf, Type};
use crate::rules::Value;

impl Solver<'_, '_> {
    pub fn with_property(&mut self, mut ty: Type, property: Function, value: &Value) -> Option<Type> {
        let identifier = if let Value::Identifier(identifier) = value { &**identifier } else { b"" };
        let to_size = |value: &Value| value.as_int().unwrap_or(DYNAMIC);
        match (property, &mut ty) {
            (Function::Kind, _) => {
                let sampled = self.sampler.sample_type_of_kind(TypeKind::from_name(str::from_utf8(identifier).ok()?)?);
                return Some(self.sampler.module[sampled].clone());
            }
            (Function::Slot, Type::MultiTileBuf { slot, .. }) => *slot = self.intern_type_value(value)?,
            (Function::Size, Type::MultiTileBuf { count, .. } | Type::EventIdArray(count)) => {
                *count = value.as_int()?
            }
            (_, Type::MultiTileBuf { slot, .. }) => {
                let changed = self.with_property(self.sampler.module[*slot].clone(), property, value)?;
                *slot = self.intern_type_value(&changed.into())?;
            }
            (Function::Bits, _) => {
                let kind = if self.sampler.sample_one_in(4) { None } else { Some(ty.kind()) };
                let bits = value.as_int()?;
                let sampled = self.sampler.sample_scalar_type(|other| {
                    other.bits().map(i64::from) == Some(bits) && kind.is_none_or(|kind| other.kind() == kind)
                });
                return Some(self.sampler.module[sampled].clone());
            }
            (Function::Sign, Type::Integer { sign, .. }) => {
                *sign = *Signedness::ALL.iter().find(|sign| sign.name().as_bytes() == identifier)?
            }
            (Function::Scalar | Function::BoolLike, Type::Integer { .. } | Type::Named(_)) => {
                return self.intern_type_value(value).map(|ty| self.sampler.module[ty].clone());
            }
            (Function::Elem | Function::Scalar, _) => return self.with_element(ty, value),
            (Function::Lanes, Type::VReg { .. }) => {
                let lanes = value.as_int()?;
                let element = self.sampler.sample_scalar_type(|ty| {
                    ty.bits().is_some_and(|bits| lanes.checked_mul(bits.into()) == Some(crate::target::REGISTER_BITS))
                });
                return Some(Type::VReg { lanes, element });
            }
            (Function::Lanes, Type::VmiVReg { lanes, .. } | Type::VmiMask { lanes, .. }) => *lanes = value.as_int()?,
            (Function::Granularity, Type::Mask(granularity)) => *granularity = Granularity::from_name(identifier)?,
            (Function::Granularity, Type::VmiMask { granularity, layout, .. }) => {
                *granularity = Granularity::from_name(identifier)?;
                layout.take_if(|_| *granularity == Granularity::Pred);
            }
            (
                Function::Layout,
                Type::VmiVReg { layout, .. } | Type::VmiMask { layout, .. } | Type::Shaped(Shaped { layout, .. }),
            ) => {
                *layout = match value {
                    Value::Attr(attr) => Some(*attr),
                    _ => pto_schema::enums::LAYOUT
                        .def()
                        .value_of(identifier)
                        .map(|case| self.sampler.module.enum_case(pto_schema::enums::LAYOUT, case)),
                };
                if let Type::VmiMask { granularity: granularity @ Granularity::Pred, layout: Some(_), .. } = &mut ty {
                    *granularity = Granularity::B32;
                }
            }
            (Function::Space, Type::Ptr { space, .. }) => *space = Space::from_name(identifier)?,
            (Function::Space, Type::Shaped(shaped)) => {
                shaped.space = Some(self.sampler.module.enum_case(Space::KIND, Space::from_name(identifier)? as u32))
            }
            (_, Type::TileBuf(tile)) => *tile = set_tile_property(*tile, property, value, identifier)?,
            (_, Type::Shaped(Shaped { shape: Some(shape), .. })) => match property {
                Function::Shape => *shape = value.as_elements().iter().map(to_size).collect(),
                Function::Lanes => *shape = [value.as_int()?].into(),
                Function::Rows | Function::Cols => {
                    *shape.get_mut(usize::from(property == Function::Cols))? = to_size(value)
                }
                Function::Rank => {
                    let padded = shape.iter().rev().copied().chain([1; MAX_LIST_LEN as usize]);
                    *shape = padded.take(usize::try_from(value.as_int()?).ok()?).collect();
                    shape.reverse();
                }
                _ => return None,
            },
            _ => return None,
        }
        Some(ty)
    }

    fn with_element(&mut self, mut ty: Type, value: &Value) -> Option<Type> {
        let new_element =
            self.intern_type_value(value).filter(|&element| self.sampler.module[element].element().is_none())?;
        match &mut ty {
            Type::VReg { lanes, element } => {
                *lanes = crate::target::REGISTER_BITS.checked_div(self.sampler.module[new_element].bits()?.into())?;
                *element = new_element;
            }
            Type::Ptr { element, .. }
            | Type::VmiVReg { element, .. }
            | Type::TileBuf(TileBuf { element, .. })
            | Type::Shaped(Shaped { element, .. }) => *element = new_element,
            Type::ConvTileBuf(tile) => tile.element = new_element,
            _ => return None,
        }
        Some(ty)
    }
}

fn set_tile_property(mut tile: TileBuf, property: Function, value: &Value, identifier: &[u8]) -> Option<TileBuf> {
    let dimensions = match property {
        Function::Rows | Function::ValidRows => 0..1,
        Function::Cols | Function::ValidCols => 1..2,
        _ => 0..2,
    };
    let sizes = dimensions
        .zip(value.as_elements().iter().cycle())
        .filter_map(|(dimension, size)| Some((dimension, size.as_int()?)));
    match property {
        Function::Shape | Function::Rows | Function::Cols => {
            for (dimension, size) in sizes {
                let valid = &mut tile.valid[dimension];
                *valid = if *valid == tile.shape[dimension] { size } else { size.min(*valid) };
                tile.shape[dimension] = size;
            }
        }
        Function::Valid | Function::ValidRows | Function::ValidCols => {
            for (dimension, size) in sizes {
                tile.valid[dimension] = size;
                tile.shape[dimension] = size.max(tile.shape[dimension]);
            }
        }
        Function::Space => {
            tile = Sampler::with_default_layout(TileBuf { space: Space::from_name(identifier)?, ..tile })
        }
        Function::BlockLayout => tile.block_layout = BlockLayout::from_name(identifier)?,
        Function::BoxLayout => tile.box_layout = BoxLayout::from_name(identifier)?,
        Function::Fractal => tile.fractal = value.as_int()?.try_into().ok()?,
        Function::Pad => tile.pad = value.as_int()?.try_into().ok()?,
        Function::Compact => tile.compact = value.as_int()?.try_into().ok()?,
        _ => return None,
    }
    Some(tile)
}
