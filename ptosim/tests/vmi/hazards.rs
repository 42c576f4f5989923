//! The order of accesses within a vector scope.

use super::*;

/// Stores `%a` with `store`, and then copies the elements at `load_offset` of the same buffer to the output.
fn make_reload_kernel(store: &str, load_offset: usize) -> Kernel {
    let body = format!(
        "%blocks = arith.constant 2 : i16
        %offset = arith.constant {load_offset} : index
        %sum = pto.vmi.vadd %a, %b : !v, !v -> !v
        pto.vmi.{store}
        %r = pto.vmi.vload %pa[%offset] : !p, index -> !v
        pto.vmi.vstore %r, %out[%c0] : !v, !q, index"
    );
    Kernel::new_uniform("f32", &body)
}

fn count_inserted_barriers(kernel: &Kernel) -> usize {
    let (module, _) = common::read_module(&kernel.text, Stage::Prepared);
    ptobc::text::print(&module, Default::default()).matches("pto.mem_bar").count()
}

#[test]
fn only_overlapping_accesses_need_a_barrier() {
    // The index of the last element that each store writes.
    let cases = [
        ("vstore %sum, %pa[%c0] : !v, !p, index", 127),
        ("vstore %sum, %pa[%c1], %c20 {group = 8} : !v, !p, index", 156),
        ("vstore %sum, %pa[%c0], %blocks : !v, !p, index", 247),
        ("interleave_store %a, %sum, %pa[%c0] : !v, !v, !p, index", 255),
    ];
    for (store, last_index) in cases {
        let overlapping = make_reload_kernel(store, last_index);
        assert_eq!(count_inserted_barriers(&overlapping), 1, "{store}");
        overlapping.check_output(LANE_COUNT, &|lane| {
            if lane == 0 { get_lhs(127) + get_rhs(127) } else { get_lhs(last_index + lane) }
        });
        let message = common::expect_error(&overlapping.text, Stage::Unchanged, &overlapping.inputs);
        assert!(message.contains("mem_bar") && message.contains("VST_VLD"), "{message}");

        let disjoint = make_reload_kernel(store, last_index + 1);
        assert_eq!(count_inserted_barriers(&disjoint), 0, "{store}");
        common::run_kernel(&disjoint.text, Stage::Unchanged, &disjoint.inputs);
    }
}

#[test]
fn a_store_waits_for_the_load_of_its_data() {
    let body = "%previous = pto.vmi.vload %out[%c0] : !q, index -> !v
        %r = pto.vmi.vadd %previous, %a : !v, !v -> !v
        pto.vmi.vstore %r, %out[%c0] : !v, !q, index";
    let kernel = Kernel::new_uniform("f32", body);
    assert_eq!(count_inserted_barriers(&kernel), 0);
    kernel.check_output(LANE_COUNT, &get_lhs);
}
