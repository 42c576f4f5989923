//! The loop of `ptobc fuzz`: creates inputs, tests them, and shrinks each distinct finding.
//!
//! This process only passes bytes around. Every reader, writer and mutator runs in a [worker](serve_requests).

mod input;
mod process;
mod symptom;
mod worker;

use std::collections::HashMap;
use std::ffi::OsString;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use fastrand::Rng;

use self::input::InputRecipe;
pub use self::input::MutationLevel;
pub use self::process::{Termination, TestCommand, catch_interrupts, is_interrupted};
pub use self::symptom::Symptom;
pub use self::worker::serve_requests;
use self::worker::{Operation, Response, Worker};
use super::{FileKind, shrink_bytes};
use crate::cli::Failure;

/// With a corpus, one input in this many is generated.
const GENERATION_PERIOD: u32 = 4;

/// One byte-level input in this many is not repaired, which tests the checks of the magic, lengths and checksums.
const UNREPAIRED_PERIOD: u32 = 16;

/// A short timeout for the user's command does not apply to the creation of its inputs.
const MIN_AUXILIARY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct CampaignOptions {
    /// The files to mutate.
    pub corpus: Vec<Vec<u8>>,
    /// The kinds of inputs; not empty.
    pub kinds: Vec<FileKind>,
    /// Not empty.
    pub levels: Vec<MutationLevel>,
    pub seed: u64,
    /// No input is created after this time.
    pub duration: Duration,
    pub max_input_count: u64,
    /// For one run of `command`, or one request to a worker.
    pub timeout: Duration,
    /// For shrinking one finding.
    pub shrink_timeout: Duration,
    /// The program to test, with its arguments. If empty, the round trips of this library are tested.
    pub command: Vec<OsString>,
    /// A program that calls [`serve_requests`], with its arguments.
    pub worker_command: Vec<OsString>,
}

impl CampaignOptions {
    fn create_worker(&self) -> Worker<'_> {
        let timeout = if self.command.is_empty() { self.timeout } else { self.timeout.max(MIN_AUXILIARY_TIMEOUT) };
        Worker::new(&self.worker_command, timeout)
    }
}

pub struct Finding {
    /// The symptom of `file`.
    pub symptom: Symptom,
    /// The step that failed on `file`.
    pub step: &'static str,
    pub kind: FileKind,
    pub file: Vec<u8>,
    /// The size of the input before it was shrunk.
    pub original_bytes: usize,
    /// The number of inputs with this symptom.
    pub input_count: u64,
}

#[derive(Default)]
pub struct CampaignReport {
    pub input_count: u64,
    /// The inputs that the reader accepted, or on which the command exited with 0.
    pub accepted_count: u64,
    pub findings: Vec<Finding>,
}

pub trait CampaignObserver {
    /// Called after each input.
    fn report_progress(&mut self, report: &CampaignReport);

    /// Called for each distinct finding as soon as it is found, and again when it is shrunk.
    fn save_finding(&mut self, finding: &Finding) -> Result<(), Failure>;
}

/// Tests the corpus, and then random inputs until a limit of `options` is reached or the process is interrupted. The
/// sequence of inputs depends only on the corpus, the kinds, the levels and the seed.
pub fn run_campaign(options: &CampaignOptions, observer: &mut dyn CampaignObserver) -> Result<CampaignReport, Failure> {
    let start = Instant::now();
    let command = match options.command.is_empty() {
        true => None,
        false => Some(TestCommand::new(options.command.clone(), options.timeout)?),
    };
    let mut campaign = Campaign {
        options,
        observer,
        worker: options.create_worker(),
        command,
        report: CampaignReport::default(),
        finding_indices: HashMap::new(),
    };
    let mut rng = Rng::with_seed(options.seed);
    let mut untested_corpus = options.corpus.iter().filter(|file| options.kinds.contains(&FileKind::detect(file)));
    while start.elapsed() < options.duration
        && campaign.report.input_count < options.max_input_count
        && !is_interrupted()
    {
        match untested_corpus.next() {
            Some(file) => campaign.test_input(FileKind::detect(file), file)?,
            None => campaign.test_random_input(&mut rng.fork())?,
        }
        campaign.observer.report_progress(&campaign.report);
    }
    Ok(campaign.report)
}

struct Campaign<'a> {
    options: &'a CampaignOptions,
    observer: &'a mut dyn CampaignObserver,
    worker: Worker<'a>,
    command: Option<TestCommand>,
    report: CampaignReport,
    /// By the key of the symptom.
    finding_indices: HashMap<String, usize>,
}

impl Campaign<'_> {
    fn test_random_input(&mut self, rng: &mut Rng) -> Result<(), Failure> {
        let CampaignOptions { corpus, kinds, levels, .. } = self.options;
        let kind = kinds[rng.usize(..kinds.len())];
        let level = levels[rng.usize(..levels.len())];
        let parent = rng.choice(corpus).filter(|_| rng.u32(..GENERATION_PERIOD) != 0).map_or(&[][..], Vec::as_slice);
        let create = Operation::Create(InputRecipe { kind, level, seed: rng.u64(..) });
        let Some(Response::File(mut file)) = self.run_step(create, FileKind::detect(parent), parent)? else {
            return Ok(());
        };
        if level == MutationLevel::Bytes && rng.u32(..UNREPAIRED_PERIOD) != 0 {
            let Some(Response::File(repaired)) = self.run_step(Operation::Repair(kind), kind, &file)? else {
                return Ok(());
            };
            file = repaired;
        }
        self.test_input(kind, &file)
    }

    fn test_input(&mut self, kind: FileKind, file: &[u8]) -> Result<(), Failure> {
        if let Some(Response::Checked { is_accepted }) = self.run_step(Operation::Check(kind), kind, file)? {
            self.report.input_count += 1;
            self.report.accepted_count += u64::from(is_accepted);
        }
        Ok(())
    }

    /// Runs `operation` on `file`, which is of `kind`. If that fails, records the finding and returns `None`.
    fn run_step(&mut self, operation: Operation, kind: FileKind, file: &[u8]) -> Result<Option<Response>, Failure> {
        let symptom = match self.run_operation(operation, file)? {
            Ok(response) => return Ok(Some(response)),
            Err(_) if is_interrupted() => return Ok(None),
            Err(symptom) => symptom,
        };
        self.report.input_count += 1;
        let findings = &mut self.report.findings;
        let index = *self.finding_indices.entry(symptom.compute_key()).or_insert(findings.len());
        if let Some(finding) = findings.get_mut(index) {
            finding.input_count += 1;
            return Ok(None);
        }
        let step = match operation {
            Operation::Create(_) => "ptobc's generator or mutator",
            Operation::Repair(_) => "ptobc's repair of lengths and checksums",
            _ if self.command.is_some() => "the command",
            _ => "ptobc's round trip",
        };
        let mut finding =
            Finding { symptom, step, kind, file: file.to_vec(), original_bytes: file.len(), input_count: 1 };
        self.observer.save_finding(&finding)?;
        self.shrink_finding(operation, &mut finding)?;
        self.observer.save_finding(&finding)?;
        self.report.findings.push(finding);
        Ok(None)
    }

    /// The user's command replaces the worker's check.
    fn run_operation(&mut self, operation: Operation, file: &[u8]) -> Result<Result<Response, Symptom>, Failure> {
        let (Operation::Check(kind), Some(command)) = (operation, &self.command) else {
            return self.worker.send_request(operation, file);
        };
        let termination = command.run_on_file(kind, file)?;
        Ok(match termination.status.and_then(|status| status.code()) {
            Some(code @ (0 | 1)) => Ok(Response::Checked { is_accepted: code == 0 }),
            _ => Err(Symptom::from_termination(termination)),
        })
    }

    /// Shrinks the module, which keeps the file valid and readable, or else the bytes.
    fn shrink_finding(&mut self, operation: Operation, finding: &mut Finding) -> Result<(), Failure> {
        let start = Instant::now();
        let key = finding.symptom.compute_key();
        let kind = finding.kind;
        let file = finding.file.clone();
        let mut shrinker = self.options.create_worker();
        let mut failure = None;
        let mut test_candidate = |candidate: &[u8]| {
            if start.elapsed() >= self.options.shrink_timeout || is_interrupted() {
                return ControlFlow::Break(());
            }
            match self.run_operation(operation, candidate) {
                Ok(Err(symptom)) if !is_interrupted() && symptom.compute_key() == key => {
                    finding.symptom = symptom;
                    finding.file = candidate.to_vec();
                    ControlFlow::Continue(true)
                }
                Ok(_) => ControlFlow::Continue(false),
                Err(error) => {
                    failure = Some(error);
                    ControlFlow::Break(())
                }
            }
        };
        let mut is_module_level = false;
        let mut response = shrinker.send_request(Operation::Shrink(kind), &file)?;
        while let Ok(Response::File(candidate)) = response {
            let ControlFlow::Continue(shows_bug) = test_candidate(&candidate) else {
                return failure.map_or(Ok(()), Err);
            };
            is_module_level |= shows_bug;
            response = shrinker.send_request(Operation::ReportTest { shows_bug }, &[])?;
        }
        if !is_module_level {
            let mut repair = |candidate: &[u8]| match shrinker.send_request(Operation::Repair(kind), candidate) {
                Ok(Ok(Response::File(repaired))) => repaired,
                _ => candidate.to_vec(),
            };
            // A repair would remove a wrong length or checksum that may be the cause.
            if repair(&file) == file {
                shrink_bytes(&file, &mut repair, &mut test_candidate);
            } else {
                shrink_bytes(&file, &mut <[u8]>::to_vec, &mut test_candidate);
            }
        }
        failure.map_or(Ok(()), Err)
    }
}
