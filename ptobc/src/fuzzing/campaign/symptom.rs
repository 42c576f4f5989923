//! What went wrong on an input, and the key by which equal findings are recognized.

use super::Termination;

/// The markers of the line of standard error that identifies a crash, in order of priority.
const CRASH_MARKERS: [&str; 8] =
    ["panicked at", "SUMMARY:", "Assertion", "UNREACHABLE", "what():", "LLVM ERROR", "overflow", "error"];

/// Later characters of a message mostly describe the input.
const MAX_KEY_CHARS: usize = 120;

#[derive(Clone, Debug)]
pub struct Symptom {
    /// `timeout`, `signal-N`, `exit-N` or `mismatch`.
    pub cause: String,
    /// The line that identifies the finding; possibly empty.
    pub headline: String,
    /// The program's standard error, or the error of the check.
    pub details: String,
}

impl Symptom {
    pub fn from_mismatch(message: String) -> Self {
        let headline = message.lines().next().unwrap_or_default().to_owned();
        Self { cause: "mismatch".to_owned(), headline, details: message }
    }

    pub fn from_termination(Termination { status, stderr }: Termination) -> Self {
        let Some(status) = status else {
            // The output of a program that was killed depends on the timing.
            return Self { cause: "timeout".to_owned(), headline: String::new(), details: stderr };
        };
        #[cfg(unix)]
        let signal = std::os::unix::process::ExitStatusExt::signal(&status);
        #[cfg(not(unix))]
        let signal: Option<i32> = None;
        let cause = match signal {
            Some(signal) => format!("signal-{signal}"),
            None => format!("exit-{}", status.code().unwrap_or_default()),
        };
        let marked_line = CRASH_MARKERS.iter().find_map(|marker| stderr.lines().find(|line| line.contains(marker)));
        let headline = marked_line.or_else(|| stderr.lines().find(|line| !line.trim().is_empty())).unwrap_or_default();
        Self { cause, headline: headline.trim().to_owned(), details: stderr }
    }

    /// Equal for two symptoms that differ only in the numbers and quoted text of their headlines. A panic or an assertion
    /// is identified by its source position.
    pub fn compute_key(&self) -> String {
        let identity = match (self.headline.split_once("panicked at"), self.headline.split_once("Assertion")) {
            (Some((_, position)), _) => position.to_owned(),
            (_, Some(_)) => self.headline.clone(),
            _ => mask_values(&self.headline).chars().take(MAX_KEY_CHARS).collect(),
        };
        format!("{}: {identity}", self.cause)
    }
}

/// Drops the words of `line` that contain a digit, its punctuation, and everything from its first to its last quote.
fn mask_values(line: &str) -> String {
    const QUOTES: [char; 3] = ['`', '"', '\''];
    let before_quotes = line.split(QUOTES).next().unwrap_or_default();
    let after_quotes = line.rsplit_once(QUOTES).map_or("", |(_, suffix)| suffix);
    let words = [before_quotes, after_quotes].into_iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
    let is_format_name = |word: &str| crate::bytecode::Format::ALL.iter().any(|format| format.name() == word);
    let words = words.filter(|word| is_format_name(word) || !word.is_empty() && !word.contains(char::is_numeric));
    words.collect::<Vec<_>>().join(" ")
}
