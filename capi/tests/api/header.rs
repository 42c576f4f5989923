//! The checked-in header matches the source.

use std::path::Path;
use std::{env, fs};

#[test]
fn the_header_is_current() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(directory.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(directory.join("src/lib.rs"));
    let mut expected = Vec::new();
    builder.generate().unwrap().write(&mut expected);
    let path = directory.join("include/ptobc.h");
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(&path, &expected).unwrap();
    }
    let header = fs::read_to_string(path).unwrap();
    let is_current = header.lines().eq(str::from_utf8(&expected).unwrap().lines());
    assert!(is_current, "include/ptobc.h is stale: run `UPDATE_HEADER=1 cargo test -p ptobc-capi`");
}

#[test]
fn the_library_reports_its_version_and_features() {
    assert_eq!(crate::common::copy_string(ptobc_capi::ptobc_get_version()).unwrap(), env!("CARGO_PKG_VERSION"));
    assert_eq!(ptobc_capi::ptobc_has_compiler(), cfg!(feature = "compiler"));
}
