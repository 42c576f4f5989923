//! The child process in which a campaign runs this library. A panic, a stack overflow or an endless loop there ends only
//! the child, whatever the panic strategy of the build.

use std::ffi::OsString;
use std::io::{self, BufReader, Read, Write};
use std::ops::ControlFlow;
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::input::{InputRecipe, create_input};
use super::process::{POLL_INTERVAL, ProcessGroup, is_interrupted};
use super::symptom::Symptom;
use crate::cli::Failure;
use crate::fuzzing::encoding::read_first_module;
use crate::fuzzing::{FileKind, check_file, repair_file, shrink_module};

/// What a worker does with the file of a request.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Operation {
    /// Responds with a new input, derived from the file unless that is empty.
    Create(InputRecipe),
    Repair(FileKind),
    Check(FileKind),
    /// Responds with each candidate, and then expects [`Self::ReportTest`].
    Shrink(FileKind),
    ReportTest {
        shows_bug: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) enum Response {
    File(Vec<u8>),
    /// There is no input to create, or no further candidate.
    NoFile,
    Checked {
        is_accepted: bool,
    },
    Mismatch(String),
}

fn write_message(mut pipe: impl Write, message: &impl Serialize) -> io::Result<()> {
    pipe.write_all(&bincode::serde::encode_to_vec(message, bincode::config::standard()).map_err(io::Error::other)?)?;
    pipe.flush()
}

/// Returns `None` once `pipe` is closed.
fn read_message<T: DeserializeOwned>(pipe: &mut impl Read) -> Option<T> {
    let config = bincode::config::standard().with_limit::<{ crate::limits::INPUT_BYTES }>();
    bincode::serde::decode_from_std_read(pipe, config).ok()
}

fn read_request() -> Option<(Operation, Vec<u8>)> {
    read_message(&mut io::stdin().lock())
}

/// The main function of a worker: answers the requests on standard input until that is closed.
pub fn serve_requests() -> Result<(), Failure> {
    while let Some((operation, file)) = read_request() {
        let response = match operation {
            Operation::Create(recipe) => create_input(recipe, &file).map_or(Response::NoFile, Response::File),
            Operation::Repair(kind) => Response::File(repair_file(kind, &file)),
            Operation::Check(kind) => match check_file(kind, &file) {
                Ok(is_accepted) => Response::Checked { is_accepted },
                Err(error) => Response::Mismatch(error.to_string()),
            },
            Operation::Shrink(kind) => {
                if let Some(module) = read_first_module(&file) {
                    shrink_module(&module, kind, &mut request_test);
                }
                Response::NoFile
            }
            Operation::ReportTest { .. } => return Err(Failure::new("received a test result without a candidate")),
        };
        write_message(io::stdout().lock(), &response).map_err(Failure::new)?;
    }
    Ok(())
}

fn request_test(candidate: &[u8]) -> ControlFlow<(), bool> {
    let is_sent = write_message(io::stdout().lock(), &Response::File(candidate.to_vec())).is_ok();
    match read_request() {
        Some((Operation::ReportTest { shows_bug }, _)) if is_sent => ControlFlow::Continue(shows_bug),
        _ => ControlFlow::Break(()),
    }
}

/// The campaign's handle of a worker, which is started on demand and again after it fails.
pub(super) struct Worker<'a> {
    command: &'a [OsString],
    timeout: Duration,
    running: Option<(ProcessGroup, Receiver<Response>)>,
}

impl<'a> Worker<'a> {
    pub fn new(command: &'a [OsString], timeout: Duration) -> Self {
        Self { command, timeout, running: None }
    }

    /// The inner error means that the worker died, timed out or reported a mismatch.
    pub fn send_request(&mut self, operation: Operation, file: &[u8]) -> Result<Result<Response, Symptom>, Failure> {
        let (mut process, responses) = self.running.take().map_or_else(|| start_worker(self.command), Ok)?;
        // A write fails only if the worker has exited, which the receiver reports.
        let _ = write_message(process.child.stdin.as_mut().expect("standard input is a pipe"), &(operation, file));
        let start = Instant::now();
        let exit_timeout = loop {
            match responses.recv_timeout(POLL_INTERVAL) {
                Ok(response) => {
                    self.running = Some((process, responses));
                    return Ok(match response {
                        Response::Mismatch(message) => Err(Symptom::from_mismatch(message)),
                        response => Ok(response),
                    });
                }
                Err(RecvTimeoutError::Disconnected) => break self.timeout,
                Err(RecvTimeoutError::Timeout) if start.elapsed() >= self.timeout || is_interrupted() => {
                    break Duration::ZERO;
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        };
        Ok(Err(Symptom::from_termination(process.wait_with_timeout(exit_timeout)?)))
    }
}

fn start_worker(command: &[OsString]) -> Result<(ProcessGroup, Receiver<Response>), Failure> {
    let mut process = ProcessGroup::spawn(command, Stdio::piped)?;
    let mut stdout = BufReader::new(process.child.stdout.take().expect("standard output is a pipe"));
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        std::iter::from_fn(|| read_message(&mut stdout)).try_for_each(|response| sender.send(response))
    });
    Ok((process, receiver))
}
