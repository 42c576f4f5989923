"""Times the release programs as whole processes, on inputs of many shapes and at ten times their size.

Run `.ci/dist` first. Times are medians; memory is the peak resident size.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import shapes

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Bench:
    program_directory: Path
    work_directory: Path
    run_count: int
    name_filter: str

    def build_command(self, line: str) -> list[str]:
        program, *arguments = line.split()
        return [str(self.program_directory / program), *arguments]

    def time_command(self, command: list[str]) -> float:
        start = time.perf_counter()
        subprocess.run(command, cwd=self.work_directory, stdout=subprocess.DEVNULL, check=True)
        return (time.perf_counter() - start) * 1e3

    def measure_milliseconds(self, line: str) -> float:
        # Otherwise writeback of an earlier job's output would occupy one of the cores.
        os.sync()
        return statistics.median(self.time_command(self.build_command(line)) for _ in range(self.run_count))

    def measure_megabytes(self, line: str) -> float:
        # A child of this process would inherit this process's peak resident size.
        self.time_command(["time", "--format=%M", "--output=peak", *self.build_command(line)])
        return int((self.work_directory / "peak").read_text()) * 1024 / 1e6

    def report_scaling(self, shape: shapes.Shape, op_count: int, jobs: dict[str, str]) -> None:
        """Prints each job's time, memory and text size at 1x and 10x `op_count`. A job may read an earlier output."""
        shape_name = shape.__name__.removeprefix("generate_")
        if self.name_filter not in shape_name:
            return
        times: dict[str, list[float]] = {job: [] for job in jobs}
        cells = dict.fromkeys(jobs, "")
        for size in (op_count, 10 * op_count):
            (self.work_directory / "in.pto").write_text(shape(size))
            for job, line in jobs.items():
                times[job].append(self.measure_milliseconds(line))
                text_path = self.work_directory / ("generic.pto" if "generic" in job else "in.pto")
                text_megabytes = text_path.stat().st_size / 1e6
                peak_megabytes = self.measure_megabytes(line)
                cells[job] += f"{times[job][-1]:8.1f} ms {peak_megabytes:4.0f} MB for {text_megabytes:5.1f} MB |"
        for job, (small, large) in times.items():
            print(f"{shape_name:19}{job:15}{cells[job]}{large / small:5.1f}x", flush=True)

    def report_commands(self, jobs: list[str]) -> None:
        for line in jobs:
            milliseconds = self.measure_milliseconds(line)
            print(f"{line:60}{milliseconds:8.1f} ms {self.measure_megabytes(line):6.0f} MB", flush=True)


def run_codec_suite(bench: Bench) -> None:
    """100,000 and 1,000,000 ops."""
    for shape in shapes.CODEC_SHAPES:
        encode_flags = "--debug-info" if shape is shapes.generate_locations else ""
        decode_flags = "--locations" if shape is shapes.generate_locations else ""
        jobs = {
            "encode": f"ptobc encode in.pto -o v1.ptobc {encode_flags}",
            "verify": "ptobc verify v1.ptobc",
            "decode": f"ptobc decode v1.ptobc {decode_flags}",
            "decode generic": f"ptobc decode v1.ptobc --generic -o generic.pto {decode_flags}",
            "encode generic": f"ptobc encode generic.pto {encode_flags}",
        }
        if shape not in (shapes.generate_many_blocks, shapes.generate_locations):  # v0 cannot represent these
            jobs |= {"encode v0": "ptobc encode in.pto --format v0 -o v0.ptobc", "verify v0": "ptobc verify v0.ptobc"}
        bench.report_scaling(shape, 100_000, jobs)


def run_compiler_suite(bench: Bench) -> None:
    """10,000 and 100,000 ops."""
    for shape in shapes.COMPILER_SHAPES:
        bench.report_scaling(shape, 10_000, {"compile": "ptoas-lite in.pto"})


def run_batch_suite(bench: Bench) -> None:
    """10,000 kernels of about 130 ops."""
    (bench.work_directory / "kernels").mkdir()
    for index in range(10_000):
        (bench.work_directory / f"kernels/k{index}.pto").write_text(
            shapes.format_module([shapes.format_tile_function(f"k{index}", 8 + index % 16)])
        )
    bench.report_commands(
        [
            "ptobc verify kernels",
            "ptobc roundtrip kernels",
            "ptobc pack kernels -o all.bundle",
            "ptobc verify all.bundle",
            "ptobc list all.bundle",
            "ptobc unpack all.bundle -o unpacked",
            "ptoas-lite all.bundle -o compiled",
            "ptobc decode all.bundle --kernel k5000",
            "ptobc inspect kernels/k5000.pto",
            "ptobc diff kernels/k5000.pto unpacked/k5000.ptobc",
            "ptoas-lite kernels/k5000.pto",
            "ptoas-lite --version",
        ]
    )


def main() -> None:
    suites = {"codec": run_codec_suite, "compiler": run_compiler_suite, "batch": run_batch_suite}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("--only", default="", help="shapes whose name contains this text")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--bin", type=Path, default=ROOT / "target/dist")
    options = parser.parse_args()
    suite = suites[options.suite]
    print(suite.__doc__)
    with tempfile.TemporaryDirectory() as work_directory:
        suite(Bench(options.bin.resolve(), Path(work_directory), options.runs, options.only))


if __name__ == "__main__":
    main()
