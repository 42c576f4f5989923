//! Checks `data/` and compiles it to static tables.

use std::path::PathBuf;
use std::{env, fs, process};

mod compiler;

fn main() {
    println!("cargo::rerun-if-changed=data");
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new("data").sort_by_file_name() {
        let path = entry.expect("data/ is readable").into_path();
        if path.extension().is_some_and(|extension| extension == "toml") {
            files.push((format!("schema/{}", path.display()), fs::read_to_string(&path).expect("data/ is readable")));
        }
    }
    match compiler::compile_schema(&files) {
        Ok(tables) => {
            let output_directory = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
            fs::write(output_directory.join("tables.rs"), tables).expect("OUT_DIR is writable");
        }
        Err(errors) => {
            errors.iter().for_each(|error| eprintln!("error: {error}"));
            process::exit(1);
        }
    }
}
