//! Operands that the chip receives in the bit fields of a control word.

use ptobc::schema::FieldName;
use ptobc::target::control_words::{Layout, unpack_word};

use crate::machine::Machine;
use crate::program::{OpContext, Result, Scalar};

/// Operands, each with the mask of its bit field.
#[derive(Clone, Copy)]
pub struct ControlFields<const N: usize>([(Scalar, u64); N]);

impl OpContext<'_, '_> {
    /// The operands or integer attributes `names`, truncated to their fields in `layouts`. An absent one is 0.
    pub fn get_control_fields<const N: usize>(
        &mut self,
        layouts: &[Layout],
        names: [FieldName; N],
    ) -> Result<ControlFields<N>> {
        self.get_renamed_control_fields(layouts, names, names)
    }

    /// Like [`Self::get_control_fields`], for operands whose fields are named `field_names`.
    pub fn get_renamed_control_fields<const N: usize>(
        &mut self,
        layouts: &[Layout],
        field_names: [FieldName; N],
        operand_names: [FieldName; N],
    ) -> Result<ControlFields<N>> {
        let mut fields = [(self.create_constant(0)?, 0); N];
        for (index, field) in fields.iter_mut().enumerate() {
            let mask = layouts.iter().find_map(|layout| unpack_word(layout, -1, field_names[index]));
            *field = (self.get_scalar_or(operand_names[index], 0)?, mask.expect("a layout has the field") as u64);
        }
        Ok(ControlFields(fields))
    }
}

impl Machine<'_> {
    #[inline]
    pub fn get_control_fields<const N: usize>(&self, fields: &ControlFields<N>) -> [usize; N] {
        fields.0.map(|(scalar, mask)| (self.get_bits(scalar) & mask) as usize)
    }
}

/// The fields `names` of `word`, which `layout` must have.
pub fn unpack_fields<const N: usize>(layout: Layout, word: u64, names: [FieldName; N]) -> [usize; N] {
    names.map(|name| unpack_word(layout, word as i64, name).expect("the layout has the field") as usize)
}
