//! Transposition of dense matrices of fixed-size units.

use bytemuck::cast;
use wide::i16x8;

/// The row and column count of the blocks that are transposed in registers.
const BLOCK_SIZE: usize = 8;

type Block<const SIZE: usize> = [[[u8; SIZE]; BLOCK_SIZE]; BLOCK_SIZE];

/// The transpose of a row-major matrix of `shape`, whose units have `unit_bytes` each.
pub fn transpose_units(source: &[u8], shape: [usize; 2], unit_bytes: usize) -> Vec<u8> {
    match unit_bytes {
        _ if source.is_empty() || shape.contains(&1) => source.to_vec(),
        1 => transpose_in_blocks::<1>(source, shape, transpose_block),
        2 => transpose_in_blocks::<2>(source, shape, |block| cast(i16x8::transpose(cast(block)))),
        4 => transpose_in_blocks::<4>(source, shape, transpose_block),
        8 => gather_columns::<8>(source, shape),
        32 => gather_columns::<32>(source, shape),
        64 => gather_columns::<64>(source, shape),
        _ => {
            let offsets = (0..shape[1]).flat_map(|column| (0..shape[0]).map(move |row| row * shape[1] + column));
            offsets.flat_map(|offset| &source[offset * unit_bytes..][..unit_bytes]).copied().collect()
        }
    }
}

fn gather_columns<const SIZE: usize>(source: &[u8], [row_count, column_count]: [usize; 2]) -> Vec<u8> {
    let (units, _) = source.as_chunks::<SIZE>();
    let mut result = Vec::with_capacity(row_count * column_count);
    for column in 0..column_count {
        result.extend((0..row_count).map(|row| units[row * column_count + column]));
    }
    result.into_flattened()
}

fn transpose_block<const SIZE: usize>(block: Block<SIZE>) -> Block<SIZE> {
    std::array::from_fn(|column| std::array::from_fn(|row| block[row][column]))
}

fn transpose_in_blocks<const SIZE: usize>(
    source: &[u8],
    shape @ [row_count, column_count]: [usize; 2],
    transpose_block: impl Fn(Block<SIZE>) -> Block<SIZE>,
) -> Vec<u8> {
    if shape.iter().any(|size| !size.is_multiple_of(BLOCK_SIZE)) {
        return gather_columns::<SIZE>(source, shape);
    }
    let (source_lines, _) = source.as_chunks::<SIZE>().0.as_chunks::<BLOCK_SIZE>();
    let [block_rows, block_columns] = shape.map(|size| size / BLOCK_SIZE);
    let mut result_lines = vec![[[0; SIZE]; BLOCK_SIZE]; row_count * column_count / BLOCK_SIZE];
    for (block_column, band) in result_lines.chunks_exact_mut(row_count).enumerate() {
        for block_row in 0..block_rows {
            let block: [_; BLOCK_SIZE] =
                std::array::from_fn(|row| source_lines[(block_row * BLOCK_SIZE + row) * block_columns + block_column]);
            for (column, line) in transpose_block(block).into_iter().enumerate() {
                band[column * block_rows + block_row] = line;
            }
        }
    }
    result_lines.into_flattened().into_flattened()
}
