use std::collections::{BTreeMap, HashSet};
use std::io::Cursor;

use fastrand::Rng;
use ptobc::bundle::{Bundle, KernelName, pack_with_metadata};
use ptobc::bytecode::{self, Format};
use ptobc::fuzzing::{
    Encoding, FileKind, check_file, check_repaired_file, compare_decoders, mutate_bytes, repair_file,
};

use crate::KERNEL;
use crate::common::{load_valid_sources, parse_text};

const BINARY_KINDS: [FileKind; 3] = [FileKind::V0, FileKind::V1, FileKind::Bundle];

fn encode_function(kind: FileKind, note: &str, has_debug_info: bool) -> Vec<u8> {
    let text = format!(
        r#"func.func @f(%x: i32) -> i32 {{ %y = arith.addi %x, %x {{note = "{note}"}} : i32 loc("a.py":1:2) return %y : i32 }}"#
    );
    Encoding { kind, is_generic: false, has_debug_info }.encode_module(&parse_text(text)).unwrap()
}

fn find_offset(file: &[u8], text: &str) -> usize {
    file.windows(text.len()).position(|window| window == text.as_bytes()).unwrap()
}

#[test]
fn repair_preserves_valid_files() {
    let mut kernels = BTreeMap::new();
    for source in load_valid_sources() {
        let module = ptobc::fuzzing::try_read_module(source.bytes()).unwrap();
        let v1 = bytecode::encode(&module, Format::V1, true).unwrap();
        // v0 cannot represent every kernel.
        for file in bytecode::encode(&module, Format::V0, true).iter().chain([&v1]) {
            assert!(repair_file(FileKind::detect(file), file) == *file, "{}", source.name());
        }
        kernels.insert(KernelName::new(source.name()).unwrap(), v1);
    }
    let bundle = pack_with_metadata(&kernels, &[("model".into(), "sample".into())].into()).unwrap();
    assert!(repair_file(FileKind::Bundle, &bundle) == bundle);
    let mut renamed = bundle.clone();
    renamed[find_offset(&bundle, "sample") + 1] = b'i';
    let repaired = Bundle::open(Cursor::new(repair_file(FileKind::Bundle, &renamed))).unwrap();
    assert_eq!(repaired.get_metadata()["model"], "simple");
}

/// The longer string needs a second byte in v1's lengths of the function body and of the section.
#[test]
fn repair_after_an_insertion_gives_the_bytes_of_the_writer() {
    for has_debug_info in [false, true] {
        let mut v1 = encode_function(FileKind::V1, "abc", has_debug_info);
        let offset = find_offset(&v1, "abc");
        let long_note = "x".repeat(200);
        // A new string of 200 bytes has the code 4 * 200 + 1.
        v1.splice(offset - 1..offset + 3, [&[0xa1, 0x06], long_note.as_bytes()].concat());
        assert_eq!(repair_file(FileKind::V1, &v1), encode_function(FileKind::V1, &long_note, has_debug_info));

        let mut v0 = encode_function(FileKind::V0, "abc", has_debug_info);
        let offset = find_offset(&v0, "{note = \"abc");
        v0[offset - 1] += 2;
        v0.splice(offset + 9..offset + 9, *b"xy");
        assert_eq!(repair_file(FileKind::V0, &v0), encode_function(FileKind::V0, "xyabc", has_debug_info));
    }
}

#[test]
fn a_mutated_bundle_frame_reaches_the_decoder() {
    let mut bundle = encode_function(FileKind::Bundle, "abc", false);
    // zstd stores so small a kernel uncompressed.
    let offset = find_offset(&bundle, "abc");
    bundle[offset] = b'x';
    assert!(!check_file(FileKind::Bundle, &bundle).unwrap());
    let repaired = Bundle::open(Cursor::new(repair_file(FileKind::Bundle, &bundle))).unwrap();
    assert_eq!(repaired.read("kernel").unwrap(), encode_function(FileKind::V1, "xbc", false));
}

#[test]
fn random_mutations_reach_the_readers_and_pass_the_checks() {
    for kind in BINARY_KINDS {
        let original = encode_function(kind, "The quick brown fox jumps over a lazy dog", true);
        let mut accepted_count = 0;
        for seed in 0..300 {
            let mut file = original.clone();
            mutate_bytes(&mut file, &mut Rng::with_seed(seed));
            let is_accepted =
                check_repaired_file(kind, &file).unwrap_or_else(|error| panic!("{kind:?} {seed}: {error}"));
            let repaired = repair_file(kind, &file);
            accepted_count += usize::from(is_accepted && repaired != original);
            if let (FileKind::V1, Err(error)) = (kind, bytecode::decode(&repaired, None)) {
                assert!(!error.to_string().contains("checksum mismatch"), "{seed}: {error}");
            }
        }
        assert!(accepted_count >= 15, "{kind:?}: {accepted_count} of 300 mutated files are valid");
    }
}

#[test]
fn every_truncation_is_repaired_without_a_panic() {
    for kind in BINARY_KINDS {
        let file = encode_function(kind, "abc", true);
        for len in 0..file.len() {
            assert_eq!(FileKind::detect(&repair_file(kind, &file[..len])), kind);
        }
    }
}

#[test]
fn every_bit_can_be_flipped() {
    let mut rng = Rng::with_seed(0);
    let create_mutant = |_| {
        let mut file = vec![0; 16];
        mutate_bytes(&mut file, &mut rng);
        file
    };
    let mutants: HashSet<_> = (0..20_000).map(create_mutant).collect();
    for bit in 0..128 {
        assert!(mutants.contains(&(1u128 << bit).to_le_bytes()[..]), "bit {bit}");
    }
}

#[test]
fn a_difference_between_the_decoders_is_an_error() {
    let decode_text =
        |text: &str| bytecode::decode(&bytecode::encode(&parse_text(text), Format::V1, false).unwrap(), None);
    let module = decode_text(KERNEL);
    let rejection = bytecode::decode(b"", None);
    compare_decoders(&module, &module).unwrap();
    compare_decoders(&rejection, &rejection).unwrap();
    let cases = [
        (&module, &decode_text(&KERNEL.replace("arith.muli", "arith.subi")), "arith.subi"),
        (&module, &rejection, "only the slow path rejects"),
        (&rejection, &module, "only the fast path rejects"),
    ];
    for (fast, slow, expected) in cases {
        let message = compare_decoders(fast, slow).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
