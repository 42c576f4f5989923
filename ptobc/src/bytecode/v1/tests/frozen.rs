//! The files in `testdata/frozen/` must decode and encode as they did when `examples/freeze.rs` generated them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use pto_schema::{EnumKind, EnumSpelling, HISTORY, History, Item, NamedType, OpKind, RecordKind};

use crate::bundle::{self, Bundle, KernelName};
use crate::bytecode::v1::{attrs, types};
use crate::bytecode::{Format, encode, needs};
use crate::ir::{Attr, AttrId, Module, Type, TypeId};
use crate::text::{PrintOptions, print};
use crate::{ReadOptions, Source};

fn list_revision_directories() -> impl Iterator<Item = (u32, PathBuf)> {
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata/frozen");
    (History::FIRST..=HISTORY.latest).map(move |revision| (revision, frozen.join(format!("revision-{revision}"))))
}

/// The contents of the files in `directory` whose names end in `suffix`, keyed by the name without it.
fn read_files_with_suffix(directory: &Path, suffix: &str) -> BTreeMap<String, Vec<u8>> {
    let paths = fs::read_dir(directory).unwrap_or_else(|error| panic!("{}: {error}", directory.display()));
    let read_file = |path: PathBuf| {
        let name = path.file_name()?.to_str()?.strip_suffix(suffix)?;
        Some((name.to_owned(), fs::read(&path).unwrap()))
    };
    paths.filter_map(|entry| read_file(entry.unwrap().path())).collect()
}

fn read_module(name: &str, bytes: &[u8]) -> Module {
    let source = Source::new(name, bytes);
    crate::read(&source, &ReadOptions::default()).unwrap_or_else(|error| panic!("{}", error.render(&source)))
}

#[test]
fn the_schema_changes_only_with_a_new_revision() {
    for (revision, directory) in list_revision_directories() {
        let frozen = fs::read_to_string(directory.join("schema.lock")).unwrap();
        let current = HISTORY.at(revision).lock();
        let [frozen, current] = [&frozen, &current].map(|lock| lock.lines().collect::<BTreeSet<_>>());
        let removed = frozen.difference(&current);
        let added = current.difference(&frozen);
        let changes: Vec<_> =
            removed.map(|line| format!("- {line}")).chain(added.map(|line| format!("+ {line}"))).collect();
        assert!(
            changes.is_empty(),
            "files of revision {revision} depend on these definitions; see \"Revisions\" in docs/schema.md\n{}",
            changes.join("\n")
        );
    }
}

/// `file`, of `revision`, must decode to the same module as `text`. It must also re-encode to the same bytes, unless a
/// later revision has added a definition or a field for something in it.
fn check_frozen_file(name: &str, file: &[u8], text: &[u8], revision: u32, debug_info: bool) {
    let format = Format::of(file).unwrap();
    let module = read_module(name, file);
    let print_generic = |module| print(module, PrintOptions { generic: true, locations: debug_info });
    assert!(
        print_generic(&module) == print_generic(&read_module(name, text)),
        "{name} as {format} decodes to a different module than its text"
    );
    let needs_later_revision = needs(&encode(&module, Format::V1, false).unwrap()).unwrap().revision() > revision;
    assert!(
        needs_later_revision || encode(&module, format, debug_info).unwrap() == file,
        "{name} as {format} re-encodes to different bytes"
    );
}

#[test]
fn frozen_files_match_their_text_and_reencode_identically() {
    for (revision, directory) in list_revision_directories() {
        let [texts, v1, v0] =
            [".generic", ".v1.ptobc", ".v0.ptobc"].map(|suffix| read_files_with_suffix(&directory, suffix));
        assert!(revision > History::FIRST || !v0.is_empty());
        for (name, text) in texts.iter() {
            check_frozen_file(name, &v1[name], text, revision, true);
        }
        for (name, file) in v0.iter() {
            check_frozen_file(name, file, &texts[name], revision, false);
        }
    }
}

#[test]
fn frozen_bundles_contain_the_frozen_kernels_and_repack_identically() {
    for (revision, directory) in list_revision_directories() {
        let file = fs::read(directory.join("kernels.ptobundle")).unwrap();
        let bundle = Bundle::open(Cursor::new(&file)).unwrap();
        let kernels = read_files_with_suffix(&directory, ".generic").into_iter().map(|(name, text)| {
            let kernel = bundle.read(&name).unwrap();
            check_frozen_file(&name, &kernel, &text, revision, false);
            (KernelName::new(&name).unwrap(), kernel)
        });
        assert!(bundle::pack(&kernels.collect()).unwrap() == file, "the bundle repacks to different bytes");
    }
}

#[test]
fn frozen_files_use_every_op_type_and_attribute() {
    let mut unused: BTreeSet<_> = OpKind::all().iter().map(|def| Item::Op(def.kind)).collect();
    unused.extend(NamedType::all().iter().map(|def| Item::Type(def.kind)));
    unused.extend(RecordKind::all().iter().map(|def| Item::Record(def.kind)));
    for def in
        EnumKind::all().iter().filter(|def| !matches!(def.spelling, EnumSpelling::Integer(_) | EnumSpelling::Word))
    {
        unused.extend(def.cases.iter().map(|case| Item::Case(def.kind, case.value)));
    }
    let mut type_tags: BTreeSet<_> = (0..types::tag::SHAPED + types::SHAPED.len()).collect();
    let mut attr_tags: BTreeSet<_> = (attrs::tag::UNIT..=attrs::tag::FUSED_LOCATION).collect();
    for (name, file) in
        list_revision_directories().flat_map(|(_, directory)| read_files_with_suffix(&directory, ".v1.ptobc"))
    {
        let module = read_module(&name, &file);
        unused.retain(|item| !matches!(*item, Item::Op(kind) if module.may_contain_op(kind)));
        for ty in (0..module.get_type_count()).map(|index| &module[TypeId::from_index(index)]) {
            let tag = types::get_type_tag(ty);
            assert_eq!(HISTORY.since(Item::TypeTag(tag)).is_some(), tag > 25, "`[format]` lists exactly the new tags");
            type_tags.remove(&tag);
            if let Type::Named(named) = *ty {
                unused.remove(&Item::Type(named));
            }
        }
        for attr in (0..module.get_attr_count()).map(|index| &module[AttrId::from_index(index)]) {
            let tag = attrs::get_attr_tag(attr);
            assert_eq!(
                HISTORY.since(Item::AttributeTag(tag)).is_some(),
                tag > 22,
                "`[format]` lists exactly the new tags"
            );
            attr_tags.remove(&tag);
            match *attr {
                Attr::Enum { kind, value } => unused.remove(&Item::Case(kind, value)),
                Attr::Record { kind, .. } => unused.remove(&Item::Record(kind)),
                _ => continue,
            };
        }
    }
    assert!(
        unused.is_empty() && type_tags.is_empty() && attr_tags.is_empty(),
        "testdata/ needs kernels with {unused:?}, type tags {type_tags:?} and attribute tags {attr_tags:?}"
    );
}

/// The reader derives the feature flags from these traits, so changing one on an existing op rejects stored files.
#[test]
fn the_feature_traits_of_the_first_revision_are_fixed() {
    let count_and_sum_ids = |op_trait| {
        let ops = OpKind::all().iter().filter(|def| def.has(op_trait) && HISTORY.since(Item::Op(def.kind)).is_none());
        ops.fold((0, 0), |(count, sum), def| (count + 1, sum + u32::from(def.kind.id())))
    };
    assert_eq!([pto_schema::Trait::Mx, pto_schema::Trait::Simt].map(count_and_sum_ids), [(17, 5927), (57, 28853)]);
}
