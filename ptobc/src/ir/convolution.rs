//! Well-formedness checks for a convolution tile and its configuration.

use pto_schema::cases::ConvLayout;
use pto_schema::{CaseEnum, FieldName, Space, enums, fields, records};

use super::well_formed::{RequirementResult, require_condition};
use super::{Attr, AttrId, ConvTileBuf, Module};
use crate::target::{BLOCK_BYTES, FRACTAL_ROWS, get_whole_bytes};

/// The configuration fields that the hardware stores in 8 bits; the other integer fields have 16.
const BYTE_FIELDS: [FieldName; 6] = [
    fields::DILATION_H,
    fields::DILATION_W,
    fields::STRIDE_H,
    fields::STRIDE_W,
    fields::REPEAT_TIME,
    fields::REPEAT_MODE,
];

impl Module {
    pub(super) fn check_conv_tile(&self, tile: &ConvTileBuf) -> RequirementResult {
        let ConvTileBuf { space, shape, valid, element, buffer_size, layout } = tile;
        require_condition(*space == Space::Mat, "a convolution tile in mat")?;
        let layout = match self[*layout] {
            Attr::Enum { kind: enums::CONV_LAYOUT, value } => ConvLayout::from_value(value),
            _ => None,
        };
        let element_bytes = get_whole_bytes(&self[*element]);
        let lanes = element_bytes.filter(|bytes| matches!(bytes, 1 | 2 | 4 | 8)).map(|bytes| BLOCK_BYTES / bytes);
        let lanes = lanes.ok_or("elements of 1, 2, 4 or 8 bytes")?;
        let block_shape: &[i64] = match (layout, shape.len()) {
            (Some(ConvLayout::Nc1hwc0 | ConvLayout::FractalZ), 5) | (Some(ConvLayout::Ndc1hwc0), 6) => &[lanes],
            (Some(ConvLayout::FractalZ | ConvLayout::FractalZ3d), 4) => &[FRACTAL_ROWS, lanes],
            _ => return Err("nc1hwc0 with 5 axes, ndc1hwc0 with 6, fractal_z with 4 or 5, or fractal_z_3d with 4"),
        };
        require_condition(
            shape.ends_with(block_shape),
            "a last axis of 32 bytes, after one of 16 if there are 4 axes",
        )?;
        require_condition(shape.iter().all(|&size| size > 0), "a static, positive shape")?;
        let is_in_bounds = |(valid, size): (&i64, &i64)| (1..=*size).contains(valid);
        require_condition(
            valid.len() == shape.len() && valid.iter().zip(shape).all(is_in_bounds) && valid.ends_with(block_shape),
            "a valid shape of whole blocks within the tile's shape",
        )?;
        let element_count = shape.iter().try_fold(1i64, |count, &size| count.checked_mul(size));
        require_condition(
            matches!(self[*buffer_size], Attr::Int { value, .. } if element_count.is_some_and(|element_count| element_count <= value)),
            "a buffer_size of at least the number of elements",
        )
    }

    /// Each of `values` must already be of its declared kind.
    pub(super) fn check_conv_config(&self, values: &[Option<AttrId>]) -> RequirementResult {
        let is_byte = |value: &i64| u8::try_from(*value).is_ok();
        values.iter().flatten().zip(records::CONV_TILE_CONFIG.def().fields).try_for_each(|(&field, declared)| {
            let field = &self[field];
            let count = field.as_int().unwrap_or(0);
            match FieldName::from_name(declared.name.as_bytes()) {
                Some(fields::PAD_LIST) => require_condition(
                    self.ints(field).is_some_and(|sides| sides.len() == 4 && sides.iter().all(is_byte)),
                    "a pad_list of four sizes from 0 to 255",
                ),
                Some(fields::PAD_VALUE) => {
                    require_condition(matches!(field, Attr::Int { .. } | Attr::Float { .. }), "a number as pad_value")
                }
                Some(name) if BYTE_FIELDS.contains(&name) => {
                    require_condition(is_byte(&count), "dilations, strides, repeat_time and repeat_mode from 0 to 255")
                }
                _ => require_condition(u16::try_from(count).is_ok(), "sizes from 0 to 65535"),
            }
        })
    }
}
