"""Calls share the interpreter: they release the GIL, and need little of a thread's stack."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import ptobc


def make_nested_kernel(depth):
    """Returns a kernel with `depth` nested regions around an attribute near the nesting limit."""
    innermost_op = "pto.barrier <PIPE_ALL> {test.deep = " + "[" * 95 + "]" * 95 + "}"
    body = "scf.if %c {\n" * (depth - 2) + innermost_op + "\n}" * (depth - 2)
    function = f"func.func @k(%c: i1) attributes {{pto.kernel}} {{ {body} return }}"
    return f'module attributes {{pto.target_arch = "a5"}} {{ {function} }}'


def test_the_deepest_input_fits_a_small_stack():
    def run_calls():
        for format in "v0", "v1":
            assert (
                ptobc.inspect(ptobc.decode(ptobc.encode(make_nested_kernel(200), format=format)))["ops"]["scf.if"]
                == 198
            )
        with pytest.raises(ptobc.Error) as raised:
            ptobc.verify(make_nested_kernel(100_000))
        assert raised.value.kind == "limit"
        return ptobc.compile(make_nested_kernel(200))

    previous_stack_size = threading.stack_size(128 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            assert "@llvm.hivm.BARRIER" in pool.submit(run_calls).result()
    finally:
        threading.stack_size(previous_stack_size)


def test_another_thread_runs_during_a_call(softmax):
    text = softmax.read_text()
    start_event = threading.Event()
    thread_results = []
    previous_interval = sys.getswitchinterval()
    # The interpreter now never takes the GIL from this thread, so only a call can let the other one run.
    sys.setswitchinterval(1000)
    try:
        threading.Thread(target=lambda: thread_results.append(start_event.wait())).start()
        start_event.set()
        assert any(ptobc.compile(text) and thread_results for _ in range(100_000))
    finally:
        sys.setswitchinterval(previous_interval)
