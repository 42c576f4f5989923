//! Bundles as releases, and files that outlive a reader, through the program and the library.
#![cfg(feature = "cli")]

#[path = "../common/mod.rs"]
mod common;
mod compare;
mod edit;
mod evolution;
mod outputs;
#[path = "../common/program.rs"]
mod program;
mod signatures;

use program::TestDirectory;
use serde_json::Value;

impl TestDirectory {
    #[track_caller]
    fn expect_json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.expect_success(arguments)).unwrap()
    }

    #[track_caller]
    fn assert_same_content(&self, first_name: &str, second_name: &str) {
        assert!(self.read_file(first_name) == self.read_file(second_name), "{first_name} and {second_name} differ");
    }
}

fn read_testdata(name: &str) -> Vec<u8> {
    std::fs::read(common::get_testdata_directory().join(name)).unwrap()
}
