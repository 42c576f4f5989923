use clap::builder::FalseyValueParser;
use ptobc::Keep;
use ptobc::cli::{Failure, Input, Output, queue_warnings};
use ptobc::text::{self, PrintOptions};

use crate::storage::PrefixMap;

#[derive(clap::Args)]
pub struct Print {
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    output: Output,
    /// Print MLIR's generic form
    #[arg(long, env = "PTOBC_PRINT_GENERIC", value_parser = FalseyValueParser::new())]
    generic: bool,
    /// Print each op's location
    #[arg(long, env = "PTOBC_PRINT_LOC", value_parser = FalseyValueParser::new())]
    locations: bool,
    /// Print an invalid module too, in generic form, and report its errors as warnings
    #[arg(long)]
    no_verify: bool,
    #[command(flatten)]
    prefix_map: PrefixMap,
}

impl Print {
    pub fn run_command(self) -> Result<(), Failure> {
        let Self { input, output, generic, locations, no_verify, prefix_map } = self;
        let mut options = PrintOptions { generic, locations };
        let keep = Keep::for_printing(options);
        let source = input.read_source()?;
        let to_failure = |error| Failure::from_source_error(&source, &error);
        let read_options = input.target.to_read_options(keep);
        let mut module = match ptobc::read(&source, &read_options) {
            Ok(module) => module,
            Err(error) if no_verify => {
                let module = ptobc::read_without_verifying(&source, &read_options).map_err(to_failure)?;
                queue_warnings(error.resolve_as_warnings(&source));
                // The custom syntax of an op relies on its rules. The generic form drops value names.
                options.generic = true;
                input.check_output(&output)?;
                module
            }
            Err(error) => return Err(to_failure(error)),
        };
        queue_warnings(module.warnings(&source));
        module.map_location_paths(&prefix_map.mappings);
        text::check_limits(&module, options).map_err(to_failure)?;
        drop(source);
        input.check_rewrite(&output, locations || !module.has_locations())?;
        output.write(|sink| text::write(&module, options, sink))
    }
}
