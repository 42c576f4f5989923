//! Races within a vector scope, and those of a register's unused lanes.

use crate::{check_finding, expect_no_finding, format_script};

fn format_scope(body: &str) -> String {
    format!("load x 0 0 256\nflag MTE2 V\npto.vecscope {{\n{body}\n}}\nflag V MTE3\nstore y 0 0 256")
}

#[test]
fn each_hazard_needs_its_barrier() {
    let vector_load = "vload later 0";
    let vector_store = "vstore other 0 64";
    let scalar_load = "%scalar = pto.load %u[%c1] : !pto.ptr<f32, ub>, index -> f32";
    let scalar_store = "pto.store %seven, %u[%c1] : !pto.ptr<f32, ub>, index, f32";
    for (earlier, later, barrier, family_barrier) in [
        (vector_store, vector_load, "VST_VLD", "VV_ALL"),
        (vector_load, vector_store, "VLD_VST", "VV_ALL"),
        (vector_store, vector_store, "VST_VST", "VV_ALL"),
        (vector_store, scalar_load, "VST_LD", "VS_ALL"),
        (vector_load, scalar_store, "VLD_ST", "VS_ALL"),
        (vector_store, scalar_store, "VST_ST", "VS_ALL"),
        (scalar_store, vector_load, "ST_VLD", "SV_ALL"),
        (scalar_load, vector_store, "LD_VST", "SV_ALL"),
        (scalar_store, vector_store, "ST_VST", "SV_ALL"),
    ] {
        let other_barrier = if family_barrier == "VV_ALL" { "SV_ALL" } else { "VV_ALL" };
        for fix in [barrier, family_barrier] {
            let body = format!(
                "vload other 64\n{earlier} // here\npto.mem_bar \"{other_barrier}\"\npto.mem_bar \"{fix}\" // fix\n{later} // here"
            );
            check_finding(&format_scope(&body), &[&format!("`pto.mem_bar \"{barrier}\"`")]);
        }
    }
}

#[test]
fn scopes_are_ordered_and_so_are_scalar_accesses() {
    let body = "vload first 64\nvstore first 0 64\n}\npto.vecscope {\nvload second 0\nvstore second 128 64\n}\npto.vecscope {
        pto.store %seven, %u[%c1] : !pto.ptr<f32, ub>, index, f32\n%scalar = pto.load %u[%c1] : !pto.ptr<f32, ub>, index -> f32";
    assert_eq!(expect_no_finding(&format_script(&format_scope(body)), 1)[128], 65.0);
}

#[test]
fn a_store_waits_for_the_load_of_its_register() {
    let body = "vload first 0\n%all = pto.pset_b32 \"PAT_ALL\" : !pto.mask<b32>
        %sum = scf.for %i = %c0 to %c1 step %c1 iter_args(%carried = %first) -> !pto.vreg<64xf32> {
          %next = pto.vadd %carried, %carried, %all : !pto.vreg<64xf32>, !pto.vreg<64xf32>, !pto.mask<b32> -> !pto.vreg<64xf32>
          scf.yield %next : !pto.vreg<64xf32>\n}
        vstore sum 0 64\nvload second 64\nvstore second 72 8";
    let output = expect_no_finding(&format_script(&format_scope(body)), 1);
    assert_eq!([output[2], output[72]], [6.0, 65.0]);
}

#[test]
fn a_store_does_not_wait_for_the_load_of_an_earlier_iteration() {
    let body = "%all = pto.pset_b32 \"PAT_ALL\" : !pto.mask<b32>
        %c64 = arith.constant 64 : index %c192 = arith.constant 192 : index
        scf.for %i = %c64 to %c192 step %c64 {
          %previous = arith.subi %i, %c64 : index
          pto.mem_bar \"VLD_VST\" // fix
          %value = pto.vlds %u[%i] : !pto.ptr<f32, ub>, index -> !pto.vreg<64xf32> // here
          pto.vsts %value, %u[%previous], %all : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, index, !pto.mask<b32> // here\n}";
    assert_eq!(check_finding(&format_scope(body), &["bytes 256..512", "VLD_VST"])[64], 129.0);
}

#[test]
fn a_race_on_later_lanes_counts_only_if_they_are_stored() {
    let format_read = |count| format!("pto.vecscope {{\nvload value 0 // here\nvstore value 128 {count}\n}}");
    let write = "load x 32 32 8 // here";
    let start = "load x 0 0 64\npto.barrier <PIPE_ALL>";
    let end = "flag V MTE3\nstore y 0 128 64";
    for (is_read_first, fix) in [(true, "flag V MTE2"), (false, "flag MTE2 V")] {
        let format_kernel = |count, sync: &str| {
            let mut accesses = [write.into(), format_read(count)];
            accesses.rotate_left(usize::from(is_read_first));
            format!("load x 0 128 64\n{start}\n{}\n{sync}\n{}\n{end}", accesses[0], accesses[1])
        };
        assert_eq!(expect_no_finding(&format_script(&format_kernel(32, "")), 1)[31], 32.0);
        check_finding(&format_kernel(33, &format!("{fix} // fix")), &["race", "bytes 128..160"]);
    }
}
