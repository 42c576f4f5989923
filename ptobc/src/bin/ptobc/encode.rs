use clap::builder::FalseyValueParser;
use ptobc::bytecode::Format;
use ptobc::cli::{BundleFile, Conversion, Failure, Input, OpenedInput, Output, create_value_parser, open_input};
use ptobc::{Keep, OptionValue, Source};

use crate::storage::{StorageOptions, has_debug_info};

#[derive(clap::Args)]
pub struct Encode {
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    output: Output,
    /// v1 is small and holds any module; v0 is what upstream's ptoas reads
    #[arg(long, env = "PTOBC_FORMAT", value_name = Format::USAGE, default_value_t, hide_possible_values = true)]
    #[arg(value_parser = create_value_parser::<Format>())]
    format: Format,
    /// Keep locations and value names
    #[arg(long, env = "PTOBC_EMIT_DEBUGINFO", value_parser = FalseyValueParser::new())]
    debug_info: bool,
    #[command(flatten)]
    storage: StorageOptions,
}

impl Encode {
    pub fn run_command(self) -> Result<(), Failure> {
        if self.input.is_directory() {
            return self.encode_batch(None);
        }
        let mut source = match open_input(&self.input.path)? {
            OpenedInput::Bundle(bundle) if self.input.selector.kernel.is_none() => {
                return self.encode_batch(Some(bundle));
            }
            opened => opened.select_kernel(&self.input.selector)?,
        };
        let mut module = self.input.target.read_module(&source, Keep::debug_info_if(self.debug_info))?;
        let has_debug_info = !source.is_bytecode() || has_debug_info(&module);
        self.input.check_rewrite(&self.output, self.debug_info || !has_debug_info)?;
        if self.format == Format::V1 {
            // v1 represents any verified module, so no error will refer to the input bytes, and they can be freed.
            source = Source::new_placeholder(source.name());
        }
        self.output.write_binary(&self.storage.encode_module(&mut module, &source, self.format, self.debug_info)?)
    }

    /// `bundle` is the opened input, or `None` if that is a directory.
    fn encode_batch(&self, bundle: Option<BundleFile>) -> Result<(), Failure> {
        let conversion = Conversion { verb: "encode", extension: "ptobc", keep: Keep::debug_info_if(self.debug_info) };
        conversion.convert_batch(&self.input, bundle, &self.output, |mut module, source| {
            self.storage.encode_module(&mut module, source, self.format, self.debug_info)
        })
    }
}
