use ptobc::Keep;
use ptobc::cli::{Failure, Input, Output};
use ptobc::fuzzing::{Encoding, FileKind, mutate_module};

#[derive(clap::Args)]
pub struct Mutate {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
    /// The same seed gives the same variant
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many edits to make
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    edits: u16,
}

impl Mutate {
    /// The output has the input's format.
    pub fn run_command(self) -> Result<(), Failure> {
        self.input.check_output(&self.output)?;
        let (module, source) = self.input.read_module(Keep::Names)?;
        let kind = FileKind::detect(source.bytes());
        let encoding = Encoding { kind, is_generic: false, has_debug_info: module.has_locations() };
        let variant = mutate_module(&module, self.seed, self.edits.into(), Some(encoding));
        let file = variant.and_then(|variant| encoding.encode_module(&variant));
        write_file(&self.output, kind, &file.map_err(|error| Failure::from_source_error(&source, &error))?)
    }
}

pub fn write_file(output: &Output, kind: FileKind, file: &[u8]) -> Result<(), Failure> {
    if kind == FileKind::Text { output.write(|sink| sink.write_all(file)) } else { output.write_binary(file) }
}
