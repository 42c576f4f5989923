use pto_schema::cases::{CompactMode, Layout};
use pto_schema::{CaseEnum, Pipe, Space, Target, TypeKind, cases};

use super::*;
use crate::ir::{DYNAMIC, Module, Shaped, TileBuf, Type, TypeId};

const LAYOUTS: [TileLayout; 6] =
    [TileLayout::RowMajor, TileLayout::ColumnMajor, TileLayout::Nz, TileLayout::Zn, TileLayout::Zz, TileLayout::Nn];

fn make_geometry(layout: TileLayout, shape: [i64; 2], element_bytes: i64, fractal_bytes: u32) -> TileGeometry {
    TileGeometry { shape, element_bytes, layout, fractal_bytes, has_gaps: false }
}

/// The coordinates of a grid of `shape`, in row-major or column-major order.
fn list_coordinates([rows, columns]: [i64; 2], is_row_major: bool) -> Vec<[i64; 2]> {
    if is_row_major {
        (0..rows).flat_map(|row| (0..columns).map(move |column| [row, column])).collect()
    } else {
        (0..columns).flat_map(|column| (0..rows).map(move |row| [row, column])).collect()
    }
}

#[test]
fn element_offsets_match_enumeration_in_storage_order() {
    // Layout, element bytes, `fractal`, fractal shape, and whether the fractals and their elements are row-major.
    let cases = [
        (TileLayout::RowMajor, 4, 512, [1, 1], true, true),
        (TileLayout::ColumnMajor, 4, 512, [1, 1], false, true),
        (TileLayout::Nz, 4, 512, [16, 8], false, true),
        (TileLayout::Nz, 4, 1024, [16, 16], false, true),
        (TileLayout::Zn, 1, 512, [32, 16], true, false),
        (TileLayout::Zz, 2, 512, [16, 16], true, true),
        (TileLayout::Zz, 1, 32, [16, 2], true, true),
        (TileLayout::Nn, 1, 32, [2, 16], false, false),
    ];
    for (layout, element_bytes, fractal_bytes, [height, width], is_outer_row_major, is_inner_row_major) in cases {
        let geometry = make_geometry(layout, [64, 48], element_bytes, fractal_bytes);
        assert_eq!(geometry.get_fractal_shape(), [height, width], "{geometry:?}");
        let mut expected = 0;
        for [fractal_row, fractal_column] in list_coordinates([64 / height, 48 / width], is_outer_row_major) {
            for [row, column] in list_coordinates([height, width], is_inner_row_major) {
                let actual = geometry.get_element_offset(fractal_row * height + row, fractal_column * width + column);
                assert_eq!(actual, expected, "{geometry:?}");
                expected += 1;
            }
        }
        assert_eq!(geometry.get_physical_bytes(), Some(expected * element_bytes));
    }
}

#[test]
fn transposition_preserves_offsets() {
    for layout in LAYOUTS {
        for fractal_bytes in FRACTAL_SIZES {
            let original = make_geometry(layout, [32, 64], 1, fractal_bytes);
            let transposed = make_geometry(layout.to_transposed(), [64, 32], 1, fractal_bytes);
            assert_eq!(original.get_element_offset(19, 37), transposed.get_element_offset(37, 19), "{original:?}");
        }
    }
}

#[test]
fn layout_parameters_round_trip() {
    for layout in LAYOUTS {
        let (block_layout, box_layout) = layout.to_parameters();
        let tile = TileBuf { block_layout, box_layout, ..TileBuf::new(Space::Vec, [16, 16], TypeId::I32) };
        assert_eq!(TileLayout::from_tile(&tile), layout);
    }
}

#[test]
fn row_plus_one_pads_each_line() {
    let nz = TileGeometry { has_gaps: true, ..make_geometry(TileLayout::Nz, [32, 64], 2, 512) };
    // Each of the 4 fractal columns has 33 rows of 32 bytes.
    assert_eq!(nz.get_physical_bytes(), Some(4224));
    assert_eq!(nz.get_subview_offset(0, 16), 1056);
    let nd = TileGeometry { has_gaps: true, ..make_geometry(TileLayout::RowMajor, [4, 7], 4, 512) };
    assert_eq!(nd.get_strides(), [8, 1]);
    assert_eq!(nd.get_physical_bytes(), Some(128));
}

#[test]
fn strides_give_the_offset_of_every_aligned_subview() {
    for layout in LAYOUTS {
        let geometry = make_geometry(layout, [32, 48], 4, 512);
        let [row_unit, column_unit] = geometry.get_subview_alignment(Space::Mat);
        let [row_stride, column_stride] = geometry.get_strides();
        for [row, column] in list_coordinates([32, 48], true) {
            if row % row_unit == 0 && column % column_unit == 0 {
                assert_eq!(geometry.get_subview_offset(row, column), 4 * (row * row_stride + column * column_stride));
            }
        }
    }
    let nz = make_geometry(TileLayout::Nz, [32, 48], 4, 512);
    assert_eq!(nz.get_subview_alignment(Space::Mat), [1, 8]);
    assert_eq!(nz.get_subview_alignment(Space::Left), [16, 8]);
}

#[test]
fn storage_size_includes_slot_alignment() {
    let mut module = Module::new(None);
    for (space, expected) in [(Space::Vec, 3 * 64), (Space::Acc, 3 * 512)] {
        let slot = module.intern_type(Type::TileBuf(TileBuf::new(space, [3, 5], TypeId::I32)));
        assert_eq!(get_storage_bytes(&module, &module[slot]), Some(60));
        assert_eq!(get_storage_bytes(&module, &Type::MultiTileBuf { slot, count: 3 }), Some(expected));
    }
    let oversized = Type::TileBuf(TileBuf::new(Space::Vec, [1 << 40, 1 << 40], TypeId::I8));
    assert_eq!(get_storage_bytes(&module, &oversized), None);
}

#[test]
fn element_sizes_round_as_documented() {
    let mut module = Module::new(None);
    let vector = module.intern_type(Type::Shaped(Shaped::new(TypeKind::Vector, [4], TypeId::I32)));
    let types = [TypeId::I1, TypeId::I32, TypeId::INDEX, vector];
    assert_eq!(types.map(|ty| get_byte_size(&module, ty)), [Some(1), Some(4), Some(8), Some(16)]);
    assert_eq!(types.map(|ty| get_whole_bytes(&module[ty])), [Some(0), Some(4), None, None]);
    assert_eq!([0, 2, 10, 64].map(get_block_elements), [None, Some(16), None, None]);
}

#[test]
fn predicates_classify_tiles_and_views() {
    let tile = TileBuf::new(Space::Vec, [8, 8], TypeId::I32);
    let padded = TileBuf { compact: CompactMode::RowPlusOne as u8, ..tile };
    assert!(is_contiguous_vector_tile(&tile));
    assert!(is_row_major_vector_tile(&padded) && !is_contiguous_vector_tile(&padded));
    assert!(!is_row_major_vector_tile(&TileBuf { space: Space::Mat, ..tile }));
    let view = Type::Shaped(Shaped::new(TypeKind::TensorView, [8, 8], TypeId::I32));
    assert!(is_view(&view) && !is_tile(&view));
    assert!(is_tile(&Type::TileBuf(tile)) && !is_view(&Type::TileBuf(tile)));
    assert_eq!(get_subview_tile(&tile, [4, 4], [6, DYNAMIC]).valid, [4, DYNAMIC]);
}

#[test]
fn memories_have_the_chip_limits() {
    let vector = Memory::Space(Space::Vec);
    assert_eq!(vector.get_capacity(Some(Target::A5)), 262_144);
    assert_eq!(vector.get_capacity(None), 196_608);
    assert_eq!(Memory::LeftScales.get_capacity(Some(Target::A2A3)), 0);
    assert_eq!(SIMT_VECTOR_CAPACITY, 262_144 - 8_192 - 32_768);
    let spaces = [Space::Vec, Space::Left, Space::Bias, Space::Scaling];
    assert_eq!(spaces.map(|space| Memory::Space(space).get_alignment()), [32, 512, 64, 128]);

    let module = Module::new(None);
    let scaling = TileBuf::new(Space::Scaling, [16, 2], TypeId::I8);
    let get_memory = |tile| Memory::from_type(&module, &Type::TileBuf(tile));
    assert_eq!(get_memory(scaling), Some(Memory::Space(Space::Scaling)));
    assert_eq!(get_memory(TileBuf { fractal: 32, ..scaling }), Some(Memory::LeftScales));
}

#[test]
fn cores_own_their_pipes_and_memories() {
    assert_eq!([Pipe::V, Pipe::Fix, Pipe::Mte2].map(Core::from_pipe), [Some(Core::Vector), Some(Core::Cube), None]);
    assert_eq!(
        [Space::Vec, Space::Bias, Space::Gm].map(Core::from_space),
        [Some(Core::Vector), Some(Core::Cube), None]
    );
    assert_eq!(EVENT_ID_COUNT, cases::Event::ALL.len());
}

#[test]
fn view_layouts_follow_from_strides() {
    let infer = |declared, rank, sizes: [i64; 5], strides: [i64; 5]| {
        infer_transfer_layout(declared, rank, sizes.map(Some), strides.map(Some))
    };
    assert_eq!(infer(None, 2, [1, 1, 1, 4, 8], [0, 0, 0, 8, 1]), ViewLayout::Nd);
    assert_eq!(infer(Some(ViewLayout::Nd), 2, [1, 1, 1, 4, 8], [0, 0, 0, 1, 6]), ViewLayout::Dn);
    assert_eq!(infer(None, 5, [1, 2, 3, 16, 8], [768, 384, 128, 8, 1]), ViewLayout::Nz);

    assert_eq!(infer_unambiguous_layout(&[1, 2, 3, 16, 8], &[768, 384, 128, 8, 1], 8), Some(Layout::Nz));
    assert_eq!(infer_unambiguous_layout(&[1, 2, 3, 16, 8], &[768, 384, 128, 8, 1], 16), None);
    assert_eq!(infer_unambiguous_layout(&[4, 8], &[1, 4], 8), Some(Layout::Dn));
    assert_eq!(infer_unambiguous_layout(&[4, 8], &[1, 6], 8), None);
}
