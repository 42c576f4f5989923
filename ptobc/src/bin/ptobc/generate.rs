use std::path::{Path, PathBuf};

use ptobc::cli::{Failure, Output, OutputDirectory, create_value_parser};
use ptobc::generate::executable::{Argument, ENTRY_NAME, ExecutableKernel, MAX_STEP_COUNT};
use ptobc::generate::{Profile, StepSeeds, generate_module};
use ptobc::ir::Module;
use ptobc::text::{self, PrintOptions};

#[derive(clap::Args)]
pub struct Generate {
    /// Valid on A3 and A5; for A5 with MX ops and low-precision types; or an A5 kernel that compiles and runs
    #[arg(long, value_parser = create_value_parser::<Profile>(), default_value = Profile::Generic.name())]
    profile: Profile,
    /// The same seed gives the same module
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// About how many ops to pick
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    size: u32,
    /// With `--profile executable`, write the kernel's buffers and a `launches.json` for ptosim to this directory
    #[arg(long, value_name = "DIR")]
    inputs: Option<PathBuf>,
    /// Print MLIR's generic form
    #[arg(long)]
    generic: bool,
    #[command(flatten)]
    output: Output,
}

impl Generate {
    pub fn run_command(self) -> Result<(), Failure> {
        let module = match self.profile {
            Profile::Executable => self.generate_executable()?,
            _ if self.inputs.is_some() => return Err(Failure::new("`--inputs` requires `--profile executable`")),
            _ => generate_module(self.profile, &StepSeeds::from_seed(self.seed, self.size as usize)),
        };
        let options = PrintOptions { generic: self.generic, locations: true };
        text::check_limits(&module, options).map_err(Failure::new)?;
        self.output.write(|sink| text::write(&module, options, sink))
    }

    fn generate_executable(&self) -> Result<Module, Failure> {
        let size = self.size as usize;
        if size > MAX_STEP_COUNT {
            return Err(Failure::new(format!(
                "`--size` is {size}, but `--profile executable` allows at most {MAX_STEP_COUNT}"
            )));
        }
        let kernel = ExecutableKernel::from_seed(self.seed, size);
        let module = kernel.parse_module().map_err(Failure::new)?;
        if let Some(directory) = &self.inputs {
            write_inputs(directory, &kernel.arguments)?;
        }
        Ok(module)
    }
}

/// Writes a raw file for each buffer, and the `launches.json` that passes `arguments` to the kernel.
fn write_inputs(root: &Path, arguments: &[Argument]) -> Result<(), Failure> {
    let directory = OutputDirectory::new(root, []);
    let format_argument = |(index, argument): (usize, &Argument)| match argument {
        Argument::Integer(value) => Ok(value.to_string()),
        Argument::Float(value) => Ok(format!("{value:?}")),
        Argument::Buffer(buffer) => {
            let name = format!("arg{index}.{}.bin", buffer.element_type);
            directory.create_output(Path::new(&name))?.write_binary(&buffer.bytes)?;
            Ok(root.join(name).display().to_string())
        }
    };
    let args = arguments.iter().enumerate().map(format_argument).collect::<Result<Vec<_>, Failure>>()?;
    let launches = serde_json::json!([{"entry": ENTRY_NAME, "subblock": 0, "args": args}]);
    directory.create_output(Path::new("launches.json"))?.write_json(&launches)
}
