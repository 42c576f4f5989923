use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use super::index::{Frame, Index};
use super::*;
use crate::{Error, ErrorKind, limits};

/// Generates `count` similar but distinct kernels.
fn generate_similar_kernels(count: usize) -> BTreeMap<KernelName, Vec<u8>> {
    let content = |number: usize| {
        (0..60).flat_map(move |line| format!("op{} {};", line * line % 47, number % (line + 1)).into_bytes())
    };
    (0..count)
        .map(|number| (KernelName::new(format!("model/k{number:03}")).unwrap(), content(number).collect()))
        .collect()
}

fn read_all_kernels(file: &[u8]) -> Result<BTreeMap<KernelName, Vec<u8>>, Error> {
    Bundle::open(Cursor::new(file))?.read_all_kernels()
}

/// Builds a bundle with valid checksums and an arbitrary index. Its frames are `dictionary`, if any, and `content`.
fn build_raw_bundle(
    names: &[(&str, u32)],
    dictionary: Option<&[u8]>,
    content: &[u8],
    declared_content_bytes: usize,
) -> Vec<u8> {
    let mut frames = Vec::new();
    let mut append_frame = |bytes: &[u8], declared_bytes: usize| {
        let stored = zstd::bulk::compress(bytes, 1).unwrap();
        frames.extend(&stored);
        let checksum = crc32fast::hash(&stored).to_le_bytes();
        Frame { stored_bytes: stored.len() as u32, unpacked_bytes: declared_bytes as u32, checksum }
    };
    let dictionary = dictionary.map(|bytes| append_frame(bytes, bytes.len()));
    let index =
        Index { dictionary, contents: vec![append_frame(content, declared_content_bytes)], kernels: names.into() };
    let index = index.to_bytes().unwrap();
    write::assemble_bundle(&zstd::bulk::compress(&index, 1).unwrap(), index.len(), &frames)
}

#[test]
fn kernels_round_trip_with_and_without_a_dictionary() {
    for count in [0, 1, 3, 80] {
        let file = pack(&generate_similar_kernels(count)).unwrap();
        assert_eq!(read_all_kernels(&file).unwrap(), generate_similar_kernels(count));
        let (index, _) = read::read_index(&mut Cursor::new(file)).unwrap();
        assert_eq!(Index::from_bytes(&index).unwrap().dictionary.is_some(), count == 80);
    }
}

#[test]
fn identical_kernels_are_stored_once() {
    let mut kernels = generate_similar_kernels(2);
    let without_duplicate = pack(&kernels).unwrap();
    kernels.insert(KernelName::new("twin").unwrap(), kernels["model/k000"].clone());
    let with_duplicate = pack(&kernels).unwrap();
    assert!(with_duplicate.len() < without_duplicate.len() + 16);
    assert_eq!(
        Bundle::open(Cursor::new(with_duplicate)).unwrap().kernels().map(|kernel| kernel.content).collect::<Vec<_>>(),
        [0, 1, 0]
    );
}

#[test]
fn one_kernel_is_read_without_the_others() {
    struct CountingReader<'a>(Cursor<&'a [u8]>, &'a Cell<usize>);
    impl Read for CountingReader<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let count = self.0.read(buffer)?;
            self.1.set(self.1.get() + count);
            Ok(count)
        }
    }
    impl Seek for CountingReader<'_> {
        fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
            self.0.seek(position)
        }
    }
    let file = pack(&generate_similar_kernels(80)).unwrap();
    let count = Cell::new(0);
    let bundle = Bundle::open(CountingReader(Cursor::new(&file), &count)).unwrap();
    bundle.read("model/k040").unwrap();
    let others = bundle.kernels().filter(|kernel| kernel.name.as_str() != "model/k040");
    assert_eq!(count.get(), file.len() - others.map(|kernel| kernel.stored_bytes).sum::<usize>());
}

#[test]
fn any_modified_removed_or_appended_byte_is_rejected() {
    let file = pack(&generate_similar_kernels(50)).unwrap();
    assert!(read_all_kernels(&[&file[..], &[0]].concat()).is_err());
    for offset in 0..file.len() {
        let mut modified = file.clone();
        modified[offset] ^= 1 << (offset % 8);
        assert!(read_all_kernels(&modified).is_err() && read_all_kernels(&file[..offset]).is_err(), "at byte {offset}");
    }
}

#[test]
fn a_name_cannot_escape_its_directory() {
    let long_name = "x".repeat(250);
    for name in [
        "",
        "/etc/x",
        "../x",
        "a/../../x",
        "a//b",
        "a/",
        ".",
        r"..\x",
        "C:x",
        "a\0",
        "\x1b[2J",
        "a.ptobc/b",
        &long_name,
    ] {
        assert!(KernelName::new(name).is_err(), "{name:?}");
        assert!(Bundle::open(Cursor::new(build_raw_bundle(&[(name, 0)], None, b"x", 1))).is_err(), "{name:?}");
    }
    let name = KernelName::from_relative_path(Path::new("qwen/rms.norm.pto")).unwrap();
    assert_eq!((name.as_str(), name.to_relative_path()), ("qwen/rms.norm", "qwen/rms.norm.ptobc".into()));
}

#[test]
fn an_inconsistent_index_is_rejected() {
    let get_error_kind = |file: Vec<u8>| read_all_kernels(&file).err().map(|error| error.kind());
    assert_eq!(get_error_kind(build_raw_bundle(&[("a", 0), ("b", 0)], None, b"xy", 2)), None);
    for names in [&[("b", 0), ("a", 0)][..], &[("a", 0), ("a", 0)], &[("a", 1)], &[("a", 0), ("b", 1)], &[]] {
        assert_eq!(get_error_kind(build_raw_bundle(names, None, b"xy", 2)), Some(ErrorKind::Damaged), "{names:?}");
    }
    for declared_bytes in [1, 3] {
        assert_eq!(
            get_error_kind(build_raw_bundle(&[("a", 0)], None, b"xy", declared_bytes)),
            Some(ErrorKind::Damaged)
        );
    }
    let broken_dictionary = [&[0x37, 0xA4, 0x30, 0xEC][..], &[0xFF; 20]].concat();
    assert_eq!(
        get_error_kind(build_raw_bundle(&[("a", 0)], Some(&broken_dictionary), b"xy", 2)),
        Some(ErrorKind::Damaged)
    );
}

#[test]
fn declared_sizes_above_the_limits_are_rejected() {
    let get_error_kind = |names: &[_], bytes| {
        Bundle::open(Cursor::new(build_raw_bundle(names, None, b"", bytes))).err().map(|error| error.kind())
    };
    assert_eq!(get_error_kind(&[("a", 0)], limits::BUNDLE_PART_BYTES + 1), Some(ErrorKind::Limit));
    let names: Vec<_> =
        (0..=limits::INPUT_BYTES / limits::BUNDLE_PART_BYTES).map(|number| format!("{number:04}")).collect();
    let names: Vec<_> = names.iter().map(|name| (name.as_str(), 0)).collect();
    assert_eq!(get_error_kind(&names, limits::BUNDLE_PART_BYTES), Some(ErrorKind::Limit));
}

#[test]
fn errors_report_the_compared_values() {
    let get_message = |file: Vec<u8>| read_all_kernels(&file).unwrap_err().to_string();
    assert_eq!(
        get_message(build_raw_bundle(&[("a", 0)], None, b"xy", 3)),
        "kernel `a` is damaged: expected 3 bytes after decompression, found 2"
    );
    assert_eq!(
        get_message(build_raw_bundle(&[("b", 0), ("a", 0)], None, b"xy", 2)),
        "the index is damaged: expected distinct names in sorted order, found `b` before `a`"
    );
    let file = build_raw_bundle(&[("a", 0)], None, b"xy", 2);
    let expected = format!("length mismatch: index specifies {} bytes, bundle has {}", file.len(), file.len() + 1);
    assert_eq!(get_message([&file[..], &[0]].concat()), expected);
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    let error =
        Bundle::open(Cursor::new(pack(&generate_similar_kernels(1)).unwrap())).unwrap().read("model/k00").unwrap_err();
    assert_eq!(error.diagnostics()[0].notes, ["did you mean `model/k000`?"]);
}
