//! The program's `--print-after` and `--time-passes`.

use std::fmt::Write;
use std::time::{Duration, Instant};

use ptoas_lite::{Emit, Options};
use ptobc::cli::{Failure, write_stderr};
use ptobc::ir::Module;
use ptobc::text::PrintOptions;
use ptobc::{Keep, Source, printable};

const ALL_PASSES: &str = "all";

#[derive(clap::Args)]
pub struct Instrumentation {
    /// Print the IR after this pass, or after `all`, to standard error
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    print_after: Vec<String>,
    /// Print the time of each pass to standard error
    #[arg(long)]
    time_passes: bool,
}

impl Instrumentation {
    /// Rejects a name in `--print-after` that is not a pass of the output `emit`.
    pub fn check_pass_names(&self, emit: Emit) -> Result<(), Failure> {
        let is_valid_name = |name: &&String| *name == ALL_PASSES || emit.get_pass_names().any(|pass| pass == *name);
        let Some(name) = self.print_after.iter().find(|name| !is_valid_name(name)) else { return Ok(()) };
        let passes = emit.get_pass_names().collect::<Vec<_>>().join(", ");
        Err(Failure::new(format!("this output has no pass `{name}`; `--print-after` takes {ALL_PASSES}, {passes}")))
    }

    /// The debug info to keep from text input, for the output `emit` and for the printed IR.
    pub fn get_keep(&self, emit: Emit) -> Keep {
        if self.print_after.is_empty() { emit.needs() } else { Keep::Names }
    }

    /// Compiles one kernel. Its report is a single write, so the reports of parallel compilations do not interleave.
    pub fn compile_kernel(&self, module: &mut Module, source: &Source, options: &Options) -> Result<String, Failure> {
        let result = if self.print_after.is_empty() && !self.time_passes {
            ptoas_lite::compile(module, options)
        } else {
            self.compile_with_report(module, &printable(source.name()), options)
        };
        result.map_err(|error| Failure::from_source_error(source, &error))
    }

    fn compile_with_report(&self, module: &mut Module, name: &str, options: &Options) -> Result<String, ptobc::Error> {
        let mut report = String::new();
        let mut times = Vec::new();
        let mut last_pass_end = Instant::now();
        let result = ptoas_lite::compile_observed(module, options, &mut |pass| {
            times.push((pass.name, pass.elapsed));
            if self.print_after.iter().any(|selected| selected == pass.name || selected == ALL_PASSES) {
                let text = ptobc::text::print(pass.module, PrintOptions::default());
                let _ = write!(report, "// IR after {}: {name}\n{text}", pass.name);
            }
            last_pass_end = Instant::now();
        });
        if self.time_passes && result.is_ok() {
            times.push(("write-output", last_pass_end.elapsed()));
            report += &format_times(name, &times);
        }
        write_stderr(&report);
        result
    }
}

fn format_times(kernel_name: &str, times: &[(&str, Duration)]) -> String {
    let total: Duration = times.iter().map(|&(_, time)| time).sum();
    let mut table = format!("// Pass times: {kernel_name}\n");
    for (name, time) in times.iter().chain([&("total", total)]) {
        let percentage = 100.0 * time.div_duration_f64(total.max(Duration::from_nanos(1)));
        let _ = writeln!(table, "// {:>10.3} ms {percentage:>5.1}%  {name}", 1e3 * time.as_secs_f64());
    }
    table
}
