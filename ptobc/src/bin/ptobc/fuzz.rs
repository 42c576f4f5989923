use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish};
use ptobc::cli::{
    Failure, OpenedInput, OutputDirectory, create_value_parser, find_input_files, read_whole_input, write_stderr,
};
use ptobc::fuzzing::FileKind;
use ptobc::fuzzing::campaign::{
    CampaignObserver, CampaignOptions, CampaignReport, Finding, MutationLevel, catch_interrupts, run_campaign,
};
use ptobc::printable;

use super::shrink::parse_seconds;

/// The hidden command that runs a worker.
pub const WORKER_COMMAND: &str = "fuzz-worker";

/// The time between progress lines, if standard error is not a terminal.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Fuzz {
    /// Kernels, bundles or directories to mutate [default: only generated modules]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Stop after this time
    #[arg(long, value_name = "N", default_value = "60", value_parser = parse_seconds)]
    seconds: Duration,
    /// Stop after this many inputs
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    runs: Option<u64>,
    /// The same seed and files give the same inputs
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Save the findings in this directory
    #[arg(short = 'o', long = "output", value_name = "DIR", default_value = "findings")]
    output_directory: PathBuf,
    /// The kinds of inputs
    #[arg(long, value_delimiter = ',', default_value = "text,v0,v1,bundle")]
    #[arg(value_parser = create_value_parser::<FileKind>())]
    format: Vec<FileKind>,
    /// Mutate ops, which keeps an input valid, or bytes
    #[arg(long, value_delimiter = ',', default_value = "ops,bytes")]
    #[arg(value_parser = create_value_parser::<MutationLevel>())]
    level: Vec<MutationLevel>,
    /// An input that takes longer is a finding
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = parse_seconds)]
    timeout: Duration,
    /// Stop shrinking a finding after this time
    #[arg(long, value_name = "N", default_value = "10", value_parser = parse_seconds)]
    shrink_seconds: Duration,
    /// Gets a file's path as its last argument. A signal, a timeout or an exit code above 1 is a finding [default: check
    /// ptobc's own round trips]
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Fuzz {
    pub fn run_command(self) -> Result<(), Failure> {
        let files = find_input_files(&self.paths)?;
        let mut corpus = Vec::new();
        for file in &files {
            let source = read_whole_input(&file.path)?;
            corpus.push(source.bytes().to_vec());
            // A damaged bundle, such as an earlier finding, is an input without its kernels.
            if let Ok(OpenedInput::Bundle(bundle)) = OpenedInput::from_source(source) {
                corpus.extend(bundle.read_all_kernels().unwrap_or_default().into_values());
            }
        }
        if self.output_directory.exists() && !self.output_directory.is_dir() {
            return Err(Failure::new(format!("the output {} is not a directory", self.output_directory.display())));
        }
        let program = std::env::current_exe().map_err(Failure::new)?;
        let options = CampaignOptions {
            corpus,
            kinds: self.format,
            levels: self.level,
            seed: self.seed,
            duration: self.seconds,
            max_input_count: self.runs.unwrap_or(u64::MAX),
            timeout: self.timeout,
            shrink_timeout: self.shrink_seconds,
            command: self.command,
            worker_command: vec![program.into(), WORKER_COMMAND.into()],
        };
        let mut reporter = Reporter {
            directory: OutputDirectory::new(&self.output_directory, files.iter().map(|file| file.path.as_path())),
            progress: ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear),
            start: Instant::now(),
            last_log: Instant::now(),
            seed: self.seed,
        };
        catch_interrupts()?;
        let report = run_campaign(&options, &mut reporter)?;
        reporter.progress.finish_and_clear();
        let failures = report.findings.iter().map(|finding| {
            let path = self.output_directory.join(get_file_name(finding));
            let Finding { symptom, step, file, input_count, .. } = finding;
            let inputs = format_count(*input_count, "input");
            let message = format!("{}: {} in {step} ({inputs}, {} bytes)", path.display(), symptom.cause, file.len());
            let notes =
                if symptom.headline.is_empty() { Vec::new() } else { vec![format!("{:.300}", symptom.headline)] };
            Failure::new(message).with_notes(notes)
        });
        Failure::merge_with_summary(failures, reporter.format_counts(&report) + "\n")
    }
}

fn format_count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The same symptom gets the same name in every campaign.
fn get_file_name(finding: &Finding) -> PathBuf {
    let hash = crc32fast::hash(finding.symptom.compute_key().as_bytes());
    format!("{}-{hash:08x}.{}", finding.symptom.cause, finding.kind.get_extension()).into()
}

struct Reporter<'a> {
    directory: OutputDirectory<'a>,
    progress: ProgressBar,
    start: Instant,
    last_log: Instant,
    seed: u64,
}

impl Reporter<'_> {
    fn format_counts(&self, report: &CampaignReport) -> String {
        let inputs = format_count(report.input_count, "input");
        let findings = format_count(report.findings.len() as u64, "distinct finding");
        format!("{inputs} in {:.1?}, {} accepted; {findings}", self.start.elapsed(), report.accepted_count)
    }
}

impl CampaignObserver for Reporter<'_> {
    fn report_progress(&mut self, report: &CampaignReport) {
        if !self.progress.is_hidden() {
            self.progress.set_message(self.format_counts(report));
        } else if self.last_log.elapsed() >= LOG_INTERVAL {
            self.last_log = Instant::now();
            write_stderr(&(self.format_counts(report) + "\n"));
        }
    }

    fn save_finding(&mut self, finding: &Finding) -> Result<(), Failure> {
        let name = get_file_name(finding);
        // A finding of an earlier campaign that is now part of the corpus is kept as it is.
        if self.directory.check_not_input(&name).is_err() {
            return Ok(());
        }
        self.progress.set_message(format!("shrinking {}", name.display()));
        self.directory.create_output(&name)?.write_binary(&finding.file)?;
        let Finding { symptom, step, original_bytes, .. } = finding;
        let heading =
            format!("{} in {step}, with seed {}, on an input of {original_bytes} bytes", symptom.cause, self.seed);
        let text: String =
            [heading.as_str()].into_iter().chain(symptom.details.lines()).map(|line| printable(line) + "\n").collect();
        self.directory.create_output(&Path::with_extension(&name, "txt"))?.write_text(&text)
    }
}
