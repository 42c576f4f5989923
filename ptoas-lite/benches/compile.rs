//! Compile time from a verified module to HIVM IR, for a function with 1 and with 1,000 copies of a softmax.

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use ptoas_lite::{Options, compile};
use ptobc::{ReadOptions, Source};

const SOFTMAX: &str = include_str!("../../testdata/kernels/softmax.pto");

fn repeat_softmax(copy_count: usize) -> String {
    let start = SOFTMAX.find("%zero =").unwrap();
    let end = SOFTMAX.rfind("return").unwrap();
    let copy = format!("scf.execute_region {{ {} scf.yield }}\n", &SOFTMAX[start..end]);
    [&SOFTMAX[..start], &copy.repeat(copy_count), &SOFTMAX[end..]].concat()
}

fn benchmark_softmax(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("compile");
    for copy_count in [1, 1000] {
        let module =
            ptobc::read(&Source::new("softmax.pto", repeat_softmax(copy_count)), &ReadOptions::default()).unwrap();
        group.throughput(Throughput::Elements(module.get_op_count() as u64));
        group.bench_function(format!("softmax x{copy_count}"), |bencher| {
            let compile_module = |module: &mut _| compile(module, &Options::default()).unwrap();
            bencher.iter_batched_ref(|| module.clone(), compile_module, BatchSize::LargeInput);
        });
    }
    group.finish();
}

criterion_group!(benches, benchmark_softmax);
criterion_main!(benches);
