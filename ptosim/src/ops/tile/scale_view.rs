//! Views of MX scales. Such a view has the logical shape of its tile, and memory keeps the scales of two groups together.
//!
//! A *line* is a row of the left operand, or a column of the right one.

use ptobc::schema::cases::Layout;
use ptobc::target::{FRACTAL_ROWS, MX_FRACTAL_BYTES, MX_FRACTAL_COLUMNS};

use super::ViewDescriptor;
use super::global_matrix::{Axis, GlobalMatrix};
use crate::element::ElementType;

#[derive(Clone, Copy)]
pub struct ScaleLayout {
    /// Whether the lines are the view's columns.
    pub is_right: bool,
    /// The stride of 16 lines, if they form fractals.
    fractal_stride: Option<i64>,
    line_stride: i64,
    pair_stride: i64,
}

impl ScaleLayout {
    /// `None` unless `layout` is one of MX scales.
    pub fn new(layout: Layout, root_shape: [i64; 2]) -> Option<Self> {
        use Layout::*;
        let is_right = matches!(layout, MxBNn | MxBNd | MxBDn);
        let [line_count, group_count] = if is_right { [root_shape[1], root_shape[0]] } else { root_shape };
        let (fractal_stride, line_stride, pair_stride) = match layout {
            MxAZz | MxBNn => {
                (Some(group_count.wrapping_mul(FRACTAL_ROWS)), MX_FRACTAL_COLUMNS, MX_FRACTAL_BYTES.into())
            }
            MxANd | MxBDn => (None, group_count, MX_FRACTAL_COLUMNS),
            MxADn | MxBNd => (None, MX_FRACTAL_COLUMNS, line_count.wrapping_mul(MX_FRACTAL_COLUMNS)),
            Nd | Dn | Nz => return None,
        };
        Some(Self { is_right, fractal_stride, line_stride, pair_stride })
    }

    /// The line and the group in the last two of `values`, which has one for each axis of a view.
    fn get_line_and_group(self, [.., row, column]: [i64; 5]) -> [i64; 2] {
        if self.is_right { [column, row] } else { [row, column] }
    }

    /// The offset of the scale at `offsets`; `None` if it does not start a pair, or a fractal.
    pub fn find_offset(self, offsets: [i64; 5]) -> Option<i64> {
        let [line, group] = self.get_line_and_group(offsets);
        let line_offset = match self.fractal_stride {
            Some(stride) => (line % FRACTAL_ROWS == 0).then(|| stride.wrapping_mul(line / FRACTAL_ROWS))?,
            None => self.line_stride.wrapping_mul(line),
        };
        let pair_offset = self.pair_stride.wrapping_mul(group / MX_FRACTAL_COLUMNS);
        (group % MX_FRACTAL_COLUMNS == 0).then(|| line_offset.wrapping_add(pair_offset))
    }

    /// `view` as a matrix with a row for each line, in whole pairs and fractals.
    pub fn make_matrix(self, view: &ViewDescriptor, element: ElementType) -> GlobalMatrix {
        let [line_count, group_count] = self.get_line_and_group(view.sizes).map(|size| size.max(0) as usize);
        let fractal_rows = FRACTAL_ROWS as usize;
        let (fractals, size) = match self.fractal_stride {
            Some(stride) => (Axis { size: line_count.div_ceil(fractal_rows), stride }, fractal_rows),
            None => (Axis::UNIT, line_count),
        };
        let inner_axis = Axis { size: MX_FRACTAL_COLUMNS as usize, stride: 1 };
        GlobalMatrix {
            address: view.get_address(),
            element,
            row_axes: [Axis::UNIT, Axis::UNIT, fractals, Axis { size, stride: self.line_stride }],
            run_axes: [Axis::UNIT, Axis { size: group_count.div_ceil(inner_axis.size), stride: self.pair_stride }],
            inner_axis,
        }
    }
}

impl ViewDescriptor {
    pub fn find_scale_layout(&self) -> Option<ScaleLayout> {
        ScaleLayout::new(self.get_declared_layout()?, self.root_shape)
    }
}
