use ptobc::Keep;
use ptobc::cli::{Batch, BatchKernel, Failure};
use ptobc::printable;

#[derive(clap::Args)]
pub struct Roundtrip {
    #[command(flatten)]
    pub batch: Batch,
    /// Say why for each kernel that v0 cannot hold
    #[arg(short, long)]
    verbose: bool,
}

impl Roundtrip {
    pub fn run_command(self) -> Result<(), Failure> {
        let outcomes = self.batch.map_kernels(Keep::DebugInfo, |BatchKernel { module, source, .. }| {
            match ptobc::roundtrip(&module) {
                Ok(round_trip) => Ok(round_trip
                    .v0_refusal
                    .map(|v0_error| printable(&format!("{}: {v0_error}", source.name())) + "\n")),
                Err(error) => Err(Failure::from_source_error(source, &error)),
            }
        })?;
        let kernel_count = outcomes.len();
        let mut failures = Vec::new();
        let mut v0_errors = Vec::new();
        for outcome in outcomes {
            match outcome {
                Ok(v0_error) => v0_errors.extend(v0_error),
                Err(failure) => failures.push(failure),
            }
        }
        let failed_count = failures.len();
        let exact_count = kernel_count - failed_count;
        let summary = format!(
            "{kernel_count} kernel{}: {exact_count} exact in text and v1, {} of them in v0 too; {failed_count} failed\n",
            if kernel_count == 1 { "" } else { "s" },
            exact_count - v0_errors.len(),
        );
        Failure::merge_with_summary(failures, if self.verbose { v0_errors.concat() + &summary } else { summary })
    }
}
