//! Helpers shared by the integration tests.
#![allow(dead_code, reason = "each test binary uses a subset")]

use std::path::{Path, PathBuf};

use ptobc::ir::Module;
use ptobc::text::{PrintOptions, print};
use ptobc::{ReadOptions, Source};

pub fn get_testdata_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata")
}

/// The `.pto` files below `testdata/{directory}`, named by their path relative to `testdata/`. Panics if there is none.
pub fn load_sources(directory: &str) -> Vec<Source> {
    let files = walkdir::WalkDir::new(get_testdata_directory().join(directory)).sort_by_file_name().into_iter();
    let files = files.map(|entry| entry.unwrap().into_path()).filter(|path| path.extension() == Some("pto".as_ref()));
    let get_relative_name =
        |path: &Path| path.strip_prefix(get_testdata_directory()).unwrap().to_str().unwrap().replace('\\', "/");
    let sources: Vec<_> =
        files.map(|path| Source::new(get_relative_name(&path), std::fs::read(&path).unwrap())).collect();
    assert!(!sources.is_empty(), "no kernel in testdata/{directory}");
    sources
}

/// Every kernel in `testdata/` outside `invalid/`.
pub fn load_valid_sources() -> Vec<Source> {
    load_sources("").into_iter().filter(|source| !source.name().starts_with("invalid/")).collect()
}

pub fn read_with(source: &Source, options: ReadOptions) -> Module {
    ptobc::read(source, &options).unwrap_or_else(|error| panic!("{}", error.render(source)))
}

pub fn read_source(source: &Source) -> Module {
    read_with(source, ReadOptions::default())
}

pub fn parse_text(text: impl Into<Vec<u8>>) -> Module {
    read_source(&Source::new("test.pto", text))
}

pub fn print_generic(module: &Module) -> String {
    print(module, PrintOptions { generic: true, locations: false })
}

/// The rendered error for `source`, which must be rejected.
pub fn get_read_error(source: &Source) -> String {
    match ptobc::read(source, &ReadOptions::default()) {
        Ok(_) => panic!("{} was accepted", source.name()),
        Err(error) => error.render(source),
    }
}
