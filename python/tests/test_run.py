"""`ptobc.run`: its options, diagnostics and use of threads."""

import contextlib
import io
import json
import signal
import threading

import numpy as np
import pytest
from kernels import make_doubling_kernel, make_kernel
from ptodsl import pto

import ptobc

# Prints its argument, and then counts up to it.
COUNTER = make_kernel(
    "%count: i64",
    """%zero = arith.constant 0 : i64
    %one = arith.constant 1 : i64
    pto.print ins("count %ld\\1B\\n", %count : i64)
    %sum = scf.for %i = %zero to %count step %one iter_args(%partial = %one) -> (i64) : i64 {
      %next = arith.muli %partial, %i : i64
      scf.yield %next : i64
    }
    pto.print ins("done %ld\\n", %sum : i64)""",
)


@pto.jit(target="a5")
def scale_rows(x: pto.ptr(pto.f32, "gm"), y: pto.ptr(pto.f32, "gm"), rows: pto.i32, factor: pto.f32):
    source = pto.make_tensor_view(x, shape=[rows, 64], strides=[64, 1])
    result = pto.make_tensor_view(y, shape=[rows, 64], strides=[64, 1])
    line = pto.alloc_tile(shape=[1, 64], dtype=pto.f32)
    for row in range(rows):
        pto.tile.load(pto.partition_view(source, offsets=[row, 0], sizes=[1, 64]), line)
        pto.tile.muls(line, factor, line)
        pto.tile.store(line, pto.partition_view(result, offsets=[row, 0], sizes=[1, 64]))


@pytest.mark.parametrize(("rows", "factor"), [(3, 0.5), (np.int32(3), np.float32(0.5)), (True, 2)])
def test_a_ptodsl_kernel_runs(rows, factor):
    x = np.arange(256, dtype=np.float32).reshape(4, 64)
    y = np.zeros_like(x)
    ptobc.run(scale_rows.compile().mlir_text(), x, y, rows, factor)
    assert np.array_equal(y[: int(rows)], x[: int(rows)] * factor)
    assert not y[int(rows) :].any()


def test_a_kernel_is_text_bytecode_or_a_path(tmp_path):
    text = make_doubling_kernel("f32")
    (tmp_path / "double.pto").write_text(text)
    x = np.ones(64, np.float32)
    for kernel in text, ptobc.encode(text), tmp_path / "double.pto":
        ptobc.run(kernel, x, x)
    assert (x == 8).all()


def test_each_block_runs():
    x = np.ones((4, 64), np.float32)
    ptobc.run(make_doubling_kernel("f32"), x, x, blocks=3, entry="kernel")
    assert x[:, 0].tolist() == [2, 2, 2, 1]


def test_launches_share_their_arrays():
    x = np.ones(64, np.float32)
    y = np.zeros((2, 64), np.float32)
    ptobc.run(make_doubling_kernel("f32"), launches=[ptobc.Launch("kernel", [x, y[i]], subblock=i) for i in (0, 1)])
    assert (y == 2).all()


def test_a_run_gives_a_summary_and_a_trace(tmp_path):
    x = np.ones((3, 64), np.float32)
    summary = ptobc.run(make_doubling_kernel("f32"), x, x, blocks=3, summary=True)
    assert summary.keys() == ptobc.RunSummary.__annotations__.keys()
    assert summary["pipes"][0].keys() == ptobc.PipeLoad.__annotations__.keys()
    assert summary["memories"][0].keys() == ptobc.MemoryUse.__annotations__.keys()
    assert (dict(summary["op_counts"])["pto.tadd"], summary["memories"][0]["peak_bytes"]) == (3, 256)
    assert ptobc.run(make_doubling_kernel("f32"), x, x, trace=tmp_path / "trace.json") is None
    assert "pto.tadd" in {event["name"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]}


def test_missing_sync_is_a_race_unless_checks_are_off():
    x = np.ones(64, np.float32)
    with pytest.raises(ptobc.Error, match="race") as raised:
        ptobc.run(make_doubling_kernel("f32"), x, x, insert_sync=False)
    assert raised.value.kind == "runtime"
    assert raised.value.line
    assert (x == 1).all()
    ptobc.run(make_doubling_kernel("f32"), x, x, insert_sync=False, checks=False)
    assert (x == 2).all()


def test_uninitialized_data_is_a_warning_at_the_call():
    kernel = "\n".join(line for line in make_doubling_kernel("f32").splitlines() if "pto.tload" not in line)
    x = np.ones(64, np.float32)
    with pytest.warns(ptobc.KernelWarning, match="uninitialized") as caught:
        ptobc.run(kernel, x, x)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("arguments", "keywords", "exception", "message"),
    [
        ([], {}, ptobc.Error, "has 1 parameters, but got 0"),
        ([0.5], {}, ptobc.Error, "expected an integer"),
        ([2**64], {}, ptobc.Error, "outside the parameter's range"),
        (["3"], {}, TypeError, "argument 1: expected a number or an array, found str"),
        ([10**6], {"step_limit": 1000}, ptobc.Error, "step limit of 1000"),
        ([1], {"entry": "missing"}, ptobc.Error, "no kernel `missing`"),
        ([1], {"blocks": 0}, ValueError, "blocks=0: expected 1 to"),
        ([1], {"level": "level9"}, ValueError, "level9"),
        ([1], {"launches": []}, TypeError, "either `launches`"),
        ([], {"launches": []}, ValueError, "is empty"),
        ([], {"launches": [ptobc.Launch(None, [1], 2)]}, ValueError, "subblock=2"),
        ([], {"launches": [ptobc.Launch(None, [1])] * 2}, ptobc.Error, "two launches run on vector core 0"),
    ],
)
def test_invalid_calls_are_rejected(arguments, keywords, exception, message):
    with pytest.raises(exception, match=message):
        ptobc.run(COUNTER, *arguments, **keywords)


def test_prints_go_to_sys_stdout_with_control_characters_escaped():
    with contextlib.redirect_stdout(io.StringIO()) as output:
        ptobc.run(COUNTER, 3)
    first_line, second_line = output.getvalue().splitlines()
    assert first_line.startswith("count 3")
    assert "\x1b" not in first_line
    assert second_line == "done 0"
    with contextlib.redirect_stdout(None):
        ptobc.run(COUNTER, 3)


def test_an_exception_from_sys_stdout_cancels_the_run():
    with io.StringIO() as output:
        pass
    with contextlib.redirect_stdout(output), pytest.raises(ValueError, match="closed file"):
        ptobc.run(COUNTER, 2**62, step_limit=2**63)


@pytest.mark.parametrize(("count", "blocks"), [(2**62, 1), (1, 2**31)])
def test_another_thread_runs_and_ctrl_c_cancels(count, blocks):
    """The thread needs the GIL to send the signal, and the run does not end without it."""
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    # A shell starts a background job with SIGINT ignored.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            ptobc.run(COUNTER, count, blocks=blocks, step_limit=2**63)
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGINT, previous_handler)
