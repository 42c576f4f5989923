//! The command-line flags that the compiler and the simulator share.

use clap::ArgAction;
use ptobc::cli::create_value_parser;

use crate::{Level, Options};

#[derive(clap::Args)]
pub struct PlanningFlags {
    /// Add the memory barriers that vector scopes need
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = true, default_missing_value = "true")]
    enable_vecscope_mem_bar: bool,
    /// Add sync between the pipes of tile ops; a kernel of micro-ops brings its own
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = true, default_missing_value = "true")]
    enable_insert_sync: bool,
    /// Whether tiles are to be placed (level2) or have addresses (level3)
    #[arg(long, value_name = "LEVEL", value_parser = create_value_parser::<Level>())]
    #[arg(default_value = Level::default().name())]
    pto_level: Level,
}

impl PlanningFlags {
    /// The default options, with these flags applied.
    pub fn to_options(&self) -> Options {
        Options {
            level: self.pto_level,
            insert_sync: self.enable_insert_sync,
            memory_barriers: self.enable_vecscope_mem_bar,
            ..Options::default()
        }
    }
}
