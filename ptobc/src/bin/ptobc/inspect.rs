use ptobc::Keep;
use ptobc::bytecode::HeaderSummary;
use ptobc::cli::{Failure, Input, OpenedInput, Output, open_input};
use ptobc::summary::Summary;

#[derive(clap::Args)]
pub struct Inspect {
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    output: Output,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn run_command(self) -> Result<(), Failure> {
        self.input.check_output(&self.output)?;
        let Input { path, target, selector } = &self.input;
        let source = match open_input(path)? {
            OpenedInput::Bundle(bundle) if selector.kernel.is_none() => {
                if target.arch.is_some() {
                    return Err(Failure::new("`--pto-arch` applies to one kernel; choose it with `--kernel NAME`"));
                }
                return self.write_summary(&bundle.read_manifest()?);
            }
            opened => opened.select_kernel(selector)?,
        };
        let module = target.read_module(&source, Keep::Nothing).or_else(|failure| {
            if let Some(header) = HeaderSummary::read(source.bytes()).ok().filter(|header| !header.is_supported()) {
                self.write_summary(&header)?;
            }
            Err(failure)
        })?;
        self.write_summary(&Summary::of(&module, &source).map_err(|error| Failure::from_source_error(&source, &error))?)
    }

    fn write_summary(&self, summary: &(impl serde::Serialize + std::fmt::Display)) -> Result<(), Failure> {
        if self.json { self.output.write_json(summary) } else { self.output.write_text(&summary.to_string()) }
    }
}
