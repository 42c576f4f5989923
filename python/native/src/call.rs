//! Calling the library from Python, so that no input can crash the interpreter.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ptobc::{Error, Fault, Source};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use serde::Serialize;

#[cfg(all(feature = "wheel", panic = "abort"))]
compile_error!("the module must be built with `panic = \"unwind\"`, or a panic would abort the interpreter");

/// The default stack size of a Rust thread, which is enough for the deepest input within the limits. A Python thread may have 32 KiB.
const STACK_BYTES: usize = 2 << 20;

/// Runs `task` without the GIL, on a stack of `STACK_BYTES`. Its error is located in `source` and raised as `ptobc.Error`.
pub fn call_library<T: Send>(
    py: Python,
    source: &Source,
    task: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<T> {
    match py.detach(|| stacker::maybe_grow(STACK_BYTES, STACK_BYTES, || catch_unwind(AssertUnwindSafe(task)))) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error)) => {
            let arguments = (error.render(source), convert_to_python(py, &error.faults(source))?);
            Err(PyErr::from_value(py.import("ptobc")?.getattr("Error")?.call1(arguments)?))
        }
        // PyO3's own exception for a panic is not caught by `except Exception`.
        Err(_) => Err(PyRuntimeError::new_err("a bug in ptobc stopped this call; standard error has the details")),
    }
}

/// Emits each of `warnings` as a `ptobc.KernelWarning` through Python's `warnings`, whose filters may raise it.
pub fn emit_warnings(py: Python, warnings: &[Fault]) -> PyResult<()> {
    // Level 1 is the function of the `ptobc` package that called this module, and level 2 is its caller.
    const STACK_LEVEL: u32 = 2;
    for warning in warnings {
        let arguments = (warning.to_string(), convert_to_python(py, warning)?);
        let instance = py.import("ptobc")?.getattr("KernelWarning")?.call1(arguments)?;
        py.import("warnings")?.call_method1("warn", (instance, py.None(), STACK_LEVEL))?;
    }
    Ok(())
}

/// Converts `value` to dictionaries and lists, with the keys of the programs' JSON output.
pub fn convert_to_python<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    let json = serde_json::to_string(value).map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
    py.import("json")?.call_method1("loads", (json,))
}
