//! `ptobc._native`: the library's functions on bytes. The wrappers in `src/ptobc/` define the signatures and defaults.

mod arrays;
mod call;
mod foreign;
mod simulation;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::collections::BTreeMap;
    use std::io::Cursor;

    use ptoas_lite::{Emit, Options};
    use ptobc::bundle::{self, KernelName, Metadata};
    use ptobc::ir::Module;
    use ptobc::signature::PublicKey;
    use ptobc::summary::Summary;
    use ptobc::text::{self, PrintOptions};
    use ptobc::{Error, Keep, LintOptions, OptionValue, ReadOptions, Source, bytecode};
    use ptosim::Profiling;
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;
    use pyo3::pybacked::PyBackedBytes;

    use crate::call::{call_library, convert_to_python, emit_warnings};
    use crate::simulation::{LaunchInput, Simulation};
    #[pymodule_export]
    use crate::{arrays::Tensor, foreign::get_view_address};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const DEFAULT_STEP_LIMIT: u64 = ptosim::limits::DEFAULT_STEP_LIMIT;

    /// A kernel's name, its bytes, the target to set, and the release that it was written for.
    #[derive(FromPyObject)]
    struct Input(String, PyBackedBytes, Option<String>, Option<String>);

    impl Input {
        /// Reads the module, emits its warnings, and passes it to `process`.
        fn read_module<T: Send>(
            self,
            py: Python,
            keep: Keep,
            process: impl FnOnce(Module, &Source) -> Result<T, Error> + Send,
        ) -> PyResult<T> {
            self.read_and_lint(py, keep, None, process)
        }

        /// Like [`Self::read_module`], and runs the lints if there are `lint_options`.
        fn read_and_lint<T: Send>(
            self,
            py: Python,
            keep: Keep,
            lint_options: Option<LintOptions>,
            process: impl FnOnce(Module, &Source) -> Result<T, Error> + Send,
        ) -> PyResult<T> {
            let Self(name, bytes, arch, release) = self;
            let arch = arch.map(|arch| parse_option("arch", &arch)).transpose()?;
            let release = release.map(|release| parse_option("input_release", &release)).transpose()?;
            let options = ReadOptions { arch, keep, release };
            let source = Source::new(name, bytes.to_vec());
            let mut warnings = Vec::new();
            let result = call_library(py, &source, || {
                let mut module = ptobc::read(&source, &options)?;
                if let Some(lint_options) = lint_options {
                    ptobc::lint(&mut module, lint_options)?;
                }
                warnings = module.warnings(&source);
                process(module, &source)
            });
            emit_warnings(py, &warnings)?;
            result
        }
    }

    fn parse_option<T: OptionValue>(keyword: &str, value: &str) -> PyResult<T> {
        value.parse().map_err(|message| PyValueError::new_err(format!("{keyword}={value:?}: {message}")))
    }

    #[pyfunction]
    fn encode(py: Python, input: Input, format: &str, debug_info: bool) -> PyResult<Vec<u8>> {
        let format = parse_option("format", format)?;
        input
            .read_module(py, Keep::debug_info_if(debug_info), |module, _| bytecode::encode(&module, format, debug_info))
    }

    #[pyfunction]
    fn decode(py: Python, input: Input, generic: bool, locations: bool) -> PyResult<String> {
        let options = PrintOptions { generic, locations };
        input.read_module(py, Keep::for_printing(options), |module, _| {
            text::check_limits(&module, options)?;
            Ok(text::print(&module, options))
        })
    }

    #[pyfunction]
    fn verify(py: Python, input: Input, strict: bool) -> PyResult<()> {
        input.read_and_lint(py, Keep::Nothing, Some(LintOptions { strict }), |_, _| Ok(()))
    }

    #[pyfunction]
    fn inspect(py: Python, input: Input) -> PyResult<Bound<PyAny>> {
        convert_to_python(py, &input.read_module(py, Keep::Nothing, |module, source| Summary::of(&module, source))?)
    }

    #[derive(FromPyObject)]
    #[pyo3(from_item_all)]
    struct CompileFlags {
        insert_sync: bool,
        memory_barriers: bool,
        post_update: bool,
        stock_llvm: bool,
        strict: bool,
    }

    #[pyfunction]
    fn compile(py: Python, input: Input, emit: &str, level: &str, flags: CompileFlags) -> PyResult<String> {
        let emit: Emit = parse_option("emit", emit)?;
        let level = parse_option("level", level)?;
        let CompileFlags { insert_sync, memory_barriers, post_update, stock_llvm, strict } = flags;
        let options = Options { emit, level, insert_sync, memory_barriers, post_update, stock_llvm };
        input.read_and_lint(py, emit.needs(), Some(LintOptions { strict }), |mut module, _| {
            ptoas_lite::compile(&mut module, &options)
        })
    }

    #[derive(FromPyObject)]
    #[pyo3(from_item_all)]
    struct RunFlags {
        blocks: u32,
        step_limit: u64,
        insert_sync: bool,
        memory_barriers: bool,
        checks: bool,
        summary: bool,
        trace: bool,
    }

    /// Returns the summary and the trace, each `None` unless `flags` request it.
    #[pyfunction]
    fn run<'py>(
        py: Python<'py>,
        input: Input,
        launches: Vec<LaunchInput>,
        level: &str,
        flags: RunFlags,
    ) -> PyResult<(Bound<'py, PyAny>, Option<Vec<u8>>)> {
        let level = parse_option("level", level)?;
        let RunFlags { blocks, step_limit, insert_sync, memory_barriers, checks, summary, trace } = flags;
        let planning = Options { level, insert_sync, memory_barriers, ..Options::default() };
        let profiling = match (trace, summary) {
            (true, _) => Profiling::Trace,
            (false, true) => Profiling::Summary,
            (false, false) => Profiling::Off,
        };
        let options = ptosim::Options { block_count: blocks, checks, step_limit, profiling };
        let simulation = Simulation::new(launches)?;
        let (warnings, summary, trace) = input.read_module(py, Keep::Nothing, |mut module, source| {
            ptoas_lite::prepare_simulation(&mut module, &planning)?;
            Ok(simulation.run_kernel(&module, &options)?.and_then(|report| {
                let mut timeline = trace.then(Vec::new);
                if let Some(timeline) = &mut timeline {
                    report.profile.write_trace(&module, source, timeline)?;
                }
                let warnings = report.warnings.into_iter().flat_map(|warning| warning.resolve_as_warnings(source));
                Ok((Vec::from_iter(warnings), summary.then(|| report.profile.summarize(&module)), timeline))
            }))
        })??;
        emit_warnings(py, &warnings)?;
        Ok((convert_to_python(py, &summary)?, trace))
    }

    #[pyfunction]
    fn pack(py: Python, kernels: BTreeMap<String, PyBackedBytes>, metadata: Metadata) -> PyResult<Vec<u8>> {
        call_library(py, &Source::new_placeholder("<bundle>"), || {
            let named_kernels = kernels.iter().map(|(name, bytes)| Ok((KernelName::new(name)?, bytes.to_vec())));
            bundle::pack_with_metadata(&named_kernels.collect::<Result<_, Error>>()?, &metadata)
        })
    }

    #[pyclass(frozen)]
    struct Bundle {
        bundle: bundle::Bundle<Cursor<PyBackedBytes>>,
        source: Source,
    }

    #[pymethods]
    impl Bundle {
        /// `credentials` are the required public key and the signature.
        #[new]
        fn new(
            py: Python,
            name: &str,
            bytes: PyBackedBytes,
            credentials: Option<(PyBackedBytes, PyBackedBytes)>,
        ) -> PyResult<Self> {
            let source = Source::new_placeholder(name);
            let bundle = call_library(py, &source, || match credentials {
                Some((key, signature)) => bundle::Bundle::open_signed(bytes, &signature, &PublicKey::parse(&key)?),
                None => bundle::Bundle::open(Cursor::new(bytes)),
            })?;
            Ok(Self { bundle, source })
        }

        fn get_metadata(&self) -> Metadata {
            self.bundle.get_metadata().clone()
        }

        fn read_manifest<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
            convert_to_python(py, &call_library(py, &self.source, || self.bundle.read_manifest())?)
        }

        fn names(&self) -> Vec<&str> {
            self.bundle.kernels().map(|kernel| kernel.name.as_str()).collect()
        }

        fn read(&self, py: Python, name: &str) -> PyResult<Vec<u8>> {
            call_library(py, &self.source, || self.bundle.read(name))
        }
    }
}
