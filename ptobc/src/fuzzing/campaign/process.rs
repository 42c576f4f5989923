//! Runs another program on a file, with a timeout.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::cli::Failure;
use crate::fuzzing::FileKind;

/// The longest delay before an exit or an interrupt is noticed.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// How much of a program's standard error is kept.
const MAX_STDERR_BYTES: u64 = 1 << 16;

static IS_INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Makes SIGINT and SIGTERM set [`is_interrupted`] instead of ending this process. A child in its own process group
/// gets no signal from the terminal, so this process must survive to kill it.
pub fn catch_interrupts() -> Result<(), Failure> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&IS_INTERRUPTED)).map_err(Failure::new)?;
    }
    Ok(())
}

pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}

/// How a program ended.
pub struct Termination {
    /// `None` if it was killed after the timeout or an interrupt.
    pub status: Option<ExitStatus>,
    pub stderr: String,
}

/// A child that leads its own process group. Dropping it kills the group.
pub(super) struct ProcessGroup {
    pub child: Child,
    /// A file, unlike a pipe, does not block the child and is not held open by its descendants.
    stderr: File,
}

impl ProcessGroup {
    /// `arguments` starts with the program. `create_stdio` gives its standard input and output.
    pub fn spawn(arguments: &[OsString], create_stdio: fn() -> Stdio) -> Result<Self, Failure> {
        let (program, arguments) = arguments.split_first().ok_or_else(|| Failure::new("the command is empty"))?;
        let spawn_child = || -> io::Result<Self> {
            let stderr = tempfile::tempfile()?;
            let mut command = Command::new(program);
            command.args(arguments).stdin(create_stdio()).stdout(create_stdio()).stderr(stderr.try_clone()?);
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
            Ok(Self { child: command.spawn()?, stderr })
        };
        spawn_child().map_err(|error| Failure::new(format!("cannot run `{}`: {error}", program.display())))
    }

    /// Waits up to `timeout` for the child to exit, and then kills the group.
    pub fn wait_with_timeout(mut self, timeout: Duration) -> Result<Termination, Failure> {
        let start = Instant::now();
        let status = loop {
            let status = self.child.try_wait().map_err(Failure::new)?;
            if status.is_some() || start.elapsed() >= timeout || is_interrupted() {
                break status;
            }
            thread::sleep((start.elapsed() / 8).clamp(Duration::from_micros(100), POLL_INTERVAL));
        };
        let mut file = self.stderr.try_clone().map_err(Failure::new)?;
        drop(self);
        let mut stderr = Vec::new();
        file.rewind().and_then(|()| file.take(MAX_STDERR_BYTES).read_to_end(&mut stderr)).map_err(Failure::new)?;
        Ok(Termination { status, stderr: String::from_utf8_lossy(&stderr).into_owned() })
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // Each call fails only if its processes have already exited.
        #[cfg(unix)]
        let _ = nix::sys::signal::killpg(nix::unistd::Pid::from_raw(self.child.id() as i32), nix::sys::signal::SIGKILL);
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A user's command, which takes the path of a file as its last argument.
pub struct TestCommand {
    arguments: Vec<OsString>,
    timeout: Duration,
    directory: tempfile::TempDir,
}

impl TestCommand {
    pub fn new(arguments: Vec<OsString>, timeout: Duration) -> Result<Self, Failure> {
        let directory = tempfile::Builder::new().prefix("ptobc-").tempdir();
        let directory =
            directory.map_err(|error| Failure::new(format!("cannot create a temporary directory: {error}")))?;
        Ok(Self { arguments, timeout, directory })
    }

    /// Runs the command, without a shell, on a temporary copy of `file`. In the returned standard error, the copy is
    /// named without its directory.
    pub fn run_on_file(&self, kind: FileKind, file: &[u8]) -> Result<Termination, Failure> {
        let name = format!("input.{}", kind.get_extension());
        let path = self.directory.path().join(&name);
        fs::write(&path, file).map_err(|error| Failure::new(format!("cannot write {}: {error}", path.display())))?;
        let arguments = [&self.arguments[..], &[path.clone().into()]].concat();
        let termination = ProcessGroup::spawn(&arguments, Stdio::null)?.wait_with_timeout(self.timeout)?;
        Ok(Termination { stderr: termination.stderr.replace(&*path.to_string_lossy(), &name), ..termination })
    }
}
