//! Every tile op that compiles has a test of its values.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

/// The test crates that run tile ops both before and after lowering. They write each op's name in full.
const TEST_DIRECTORIES: [&str; 2] = ["compute", "moves"];

#[test]
fn every_tile_op_that_compiles_is_used_by_a_test() {
    let mut identifiers = HashSet::new();
    for directory in TEST_DIRECTORIES {
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(directory)).unwrap() {
            let text = fs::read_to_string(entry.unwrap().path()).unwrap();
            for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
                let tokens = line.split(|character: char| !character.is_alphanumeric() && !"._".contains(character));
                identifiers.extend(tokens.map(|token| token.trim_start_matches("pto.").to_owned()));
            }
        }
    }
    let names = ptoas_lite::tile_ops().map(|kind| kind.def().name.as_str().trim_start_matches("pto."));
    let untested_ops = Vec::from_iter(names.filter(|&name| !identifiers.contains(name)));
    assert!(untested_ops.is_empty(), "no test in {TEST_DIRECTORIES:?} uses {untested_ops:?}");
}
