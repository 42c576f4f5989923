use std::collections::HashSet;

use ptobc::fuzzing::mutate_module;
use ptobc::text::print;

use crate::KERNEL;
use crate::common::{load_valid_sources, parse_text, print_generic, read_source};

#[test]
fn variants_are_valid_distinct_and_reproducible() {
    let module = parse_text(KERNEL);
    let create_variant = |seed| print(&mutate_module(&module, seed, 2, None).unwrap(), Default::default());
    let variants: HashSet<_> = (0..150).map(create_variant).collect();
    assert!(variants.len() > 130, "{} distinct variants", variants.len());
    assert!(variants.contains(&create_variant(7)));
    for variant in &variants {
        let variant = parse_text(&**variant);
        assert!(variant.first_difference(&module).is_some());
        assert_eq!(variant.target(), module.target());
    }
    type EditDetector = fn(&str) -> bool;
    let expected_edits: [(&str, EditDetector); 6] = [
        ("op kind", |text| {
            ["pto.tsub", "pto.tmax", "pto.tmin", "arith.subi", "arith.ori"].iter().any(|op| text.contains(op))
        }),
        ("element type", |text| text.contains("xf16")),
        ("shape", |text| text.contains("pto.tadd") && !text.contains("16x64x")),
        ("new loop", |text| text.matches("scf.for").count() == 2),
        ("duplicate", |text| text.matches("pto.alloc_tile").count() == 3),
        ("constant", |text| {
            [-1, 255, 4096, 65_536, i32::MAX].iter().any(|value| text.contains(&format!("constant {value} ")))
        }),
    ];
    for (name, has_edit) in expected_edits {
        assert!(variants.iter().any(|variant| has_edit(variant)), "no variant has this edit: {name}");
    }
}

#[test]
fn every_sample_kernel_has_a_valid_variant() {
    for (seed, source) in (0..).zip(load_valid_sources()) {
        let variant = mutate_module(&read_source(&source), seed, 2, None).unwrap();
        let read_back = parse_text(print_generic(&variant));
        assert!(variant.first_difference(&read_back).is_none(), "{}", source.name());
    }
}

#[test]
fn an_empty_module_has_no_variant() {
    let error = mutate_module(&parse_text("module {}"), 0, 1, None).err().unwrap();
    assert_eq!(error.to_string(), "none of 200 random edits gives a different valid module");
}
