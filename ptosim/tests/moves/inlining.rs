//! Moves whose run-time sizes become constants when a call is inlined.

use crate::common::{make_buffer, run_kernel};
use crate::kernel::BOTH_STAGES;

const COPY_KERNEL: &str = r#"!tile = !pto.tile_buf<vec, 1x8xf32>
!view = !pto.tensor_view<?x?xf32>
!part = !pto.partition_tensor_view<?x?xf32>
module attributes {pto.target_arch = "a5"} {
  func.func private @copy_first_row(%data: !pto.ptr<f32>, %row: index, %length: index) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %view = pto.make_tensor_view %data, shape = [%c8, %c8], strides = [%c8, %c1] : !view
    %source = pto.partition_view %view, offsets = [%c0, %c0], sizes = [%c1, %length] : !view -> !part
    %destination = pto.partition_view %view, offsets = [%row, %c0], sizes = [%c1, %length] : !view -> !part
    %tile = pto.alloc_tile : !tile
    pto.tload ins(%source : !part) outs(%tile : !tile)
    pto.tstore ins(%tile : !tile) outs(%destination : !part)
    return
  }
  func.func @kernel(%data: !pto.ptr<f32>) attributes {pto.kernel} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    func.call @copy_first_row(%data, %c1, %c0) : (!pto.ptr<f32>, index, index) -> ()
    func.call @copy_first_row(%data, %c2, %c2) : (!pto.ptr<f32>, index, index) -> ()
    return
  }
}"#;

#[test]
fn a_view_whose_size_becomes_zero_moves_nothing() {
    let input = Vec::from_iter((0..64).map(|index| index as f32));
    let mut expected = input.clone();
    expected.copy_within(0..2, 16);
    for &stage in BOTH_STAGES {
        assert_eq!(run_kernel(COPY_KERNEL, stage, &[make_buffer(&input)]).get_elements::<f32>(0), expected);
    }
}
