//! `shrink`, `mutate` and `fuzz`, and the byte-level mutation and repair that the fuzz targets share with them.
#![cfg(feature = "cli")]

mod bytes;
#[cfg(unix)]
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod mutate;
mod shrink;

const KERNEL: &str = r#"module attributes {pto.target_arch = "a5"} {
  func.func private @scale(%x: index, %unused: f32) -> index {
    %c3 = arith.constant 3 : index
    %y = arith.muli %x, %c3 : index
    return %y : index
  }
  func.func @kernel(%n: index, %factor: f32, %flag: i1) -> index attributes {note = "remove me"} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %a = pto.alloc_tile : !pto.tile_buf<vec, 16x64xf32>
    %b = pto.alloc_tile : !pto.tile_buf<vec, 16x64xf32>
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%partial = %c64) -> (index) {
      %scaled = func.call @scale(%i, %factor) : (index, f32) -> index
      scf.if %flag {
        pto.tadd ins(%a, %b : !pto.tile_buf<vec, 16x64xf32>, !pto.tile_buf<vec, 16x64xf32>) outs(%b : !pto.tile_buf<vec, 16x64xf32>)
      } else {
        pto.tmul ins(%a, %a : !pto.tile_buf<vec, 16x64xf32>, !pto.tile_buf<vec, 16x64xf32>) outs(%b : !pto.tile_buf<vec, 16x64xf32>)
      }
      %next = arith.addi %partial, %scaled : index
      scf.yield %next : index
    }
    cf.cond_br %flag, ^divide(%sum : index), ^exit
  ^divide(%dividend: index):
    %quotient = arith.divsi %dividend, %c64 : index
    return %quotient : index
  ^exit:
    return %c0 : index
  }
}"#;
