//! Benchmarks parsing, encoding, decoding and printing, on one small kernel and on a large module.

#[path = "../tests/common/mod.rs"]
mod common;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ptobc::Source;
use ptobc::bytecode::{Format, encode};
use ptobc::text::{PrintOptions, print};

const LARGE_BYTES: usize = 16_000_000;

/// Every A5 kernel in `testdata/` as a nested module, repeated up to `LARGE_BYTES`.
fn build_large_text() -> String {
    let modules = common::load_valid_sources().into_iter().map(|source| common::read_source(&source));
    let a5_modules = modules.filter(|module| module.target() == Some(ptobc::schema::Target::A5));
    let texts: Vec<_> = a5_modules.map(|module| print(&module, PrintOptions::default())).collect();
    let concatenated: String = texts.into_iter().filter(|text| !text.starts_with("module @")).collect();
    concatenated.repeat(LARGE_BYTES.div_ceil(concatenated.len()))
}

fn benchmark_codec(criterion: &mut Criterion) {
    let small = std::fs::read_to_string(common::get_testdata_directory().join("kernels/softmax.pto")).unwrap();
    for (size, text) in [("small", small), ("large", build_large_text())] {
        let text = Source::new("bench.pto", text);
        let module = common::read_source(&text);
        let bytecode = Source::new("bench.ptobc", encode(&module, Format::V1, false).unwrap());
        let mut group = criterion.benchmark_group(size);
        group.throughput(Throughput::Bytes(text.bytes().len() as u64)).sample_size(20);
        group.bench_function("parse and verify", |bencher| bencher.iter(|| common::read_source(&text)));
        group.bench_function("encode", |bencher| bencher.iter(|| encode(&module, Format::V1, false)));
        group.bench_function("decode and verify", |bencher| bencher.iter(|| common::read_source(&bytecode)));
        group.bench_function("print", |bencher| bencher.iter(|| print(&module, PrintOptions::default())));
    }
}

criterion_group!(benches, benchmark_codec);
criterion_main!(benches);
