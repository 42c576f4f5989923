//! The memory layout of a view of global memory.

use pto_schema::cases::Layout;

use super::FRACTAL_ROWS;

/// The maximum rank of a view. A view of a lower rank has implicit leading axes of size 1.
pub const MAX_VIEW_RANK: usize = 5;

/// The order of a view's elements, as far as transfers distinguish it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ViewLayout {
    /// Row-major.
    Nd,
    /// Column-major.
    Dn,
    /// Row-major fractals in column-major order. The last two axes are those of a fractal.
    Nz,
    /// A layout of MX scales, or transposed NZ.
    Other,
}

impl From<Layout> for ViewLayout {
    fn from(layout: Layout) -> Self {
        match layout {
            Layout::Nd => Self::Nd,
            Layout::Dn => Self::Dn,
            Layout::Nz => Self::Nz,
            _ => Self::Other,
        }
    }
}

impl ViewLayout {
    /// The layout of the same elements with the last two axes exchanged.
    pub fn to_transposed(self) -> Self {
        match self {
            Self::Nd => Self::Dn,
            Self::Dn => Self::Nd,
            Self::Nz | Self::Other => Self::Other,
        }
    }
}

/// The layout in which a transfer accesses a view of `rank` axes. Constant strides take precedence over a `declared`
/// ND or DN layout.
///
/// `sizes` and `strides`, in elements, are padded to [`MAX_VIEW_RANK`] axes; `None` is a run-time value.
pub fn infer_transfer_layout(
    declared: Option<ViewLayout>,
    rank: usize,
    sizes: [Option<i64>; MAX_VIEW_RANK],
    strides: [Option<i64>; MAX_VIEW_RANK],
) -> ViewLayout {
    let [.., row_count, column_count] = sizes;
    let [.., fractal_stride, row_stride, column_stride] = strides;
    let is_matrix = sizes[..3] == [Some(1); 3];
    let has_dense_fractals = row_count == Some(FRACTAL_ROWS)
        && column_stride == Some(1)
        && row_stride == column_count
        && fractal_stride == column_count.map(|count| count.saturating_mul(FRACTAL_ROWS));
    match declared {
        Some(layout @ (ViewLayout::Nz | ViewLayout::Other)) => layout,
        _ if rank == MAX_VIEW_RANK && !is_matrix && has_dense_fractals => ViewLayout::Nz,
        _ if column_stride == Some(1) && row_stride != Some(1) => ViewLayout::Nd,
        _ if row_stride == Some(1) && column_stride != Some(1) => ViewLayout::Dn,
        None if row_stride.is_none() && column_stride.is_some() => ViewLayout::Dn,
        _ => declared.unwrap_or(ViewLayout::Nd),
    }
}

/// `nz` or `dn`, if a static `shape` and its `strides` admit no other layout. `block_elements` is the number of
/// elements in one block.
///
/// The verifier rejects ops on the strength of this result, so it is stricter than [`infer_transfer_layout`]: the
/// view must be dense.
pub fn infer_unambiguous_layout(shape: &[i64], strides: &[i64], block_elements: i64) -> Option<Layout> {
    let is_dense = |axis: usize| strides[axis + 1].checked_mul(shape[axis + 1]) == Some(strides[axis]);
    match (shape, strides) {
        (&[1, column_fractals, row_fractals, FRACTAL_ROWS, fractal_width], [_, _, _, _, 1])
            if fractal_width == block_elements && column_fractals.max(row_fractals) > 1 && (0..4).all(is_dense) =>
        {
            Some(Layout::Nz)
        }
        (&[.., rows, columns], &[.., 1, column_stride]) if column_stride == rows && rows > 1 && columns > 1 => {
            Some(Layout::Dn)
        }
        _ => None,
    }
}
