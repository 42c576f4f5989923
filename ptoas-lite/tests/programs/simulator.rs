//! The `ptosim` program: its arguments, files and reports.

use std::fs;

use crate::Shell;

/// Computes `y[i] = x[i] * scale + bias` for `i` in `0..count`.
const SCALE_KERNEL: &str = r#"module attributes {pto.target_arch = "a5"} {
  func.func @scale(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %count: i32, %scale: f32, %bias: i8) attributes {pto.kernel} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %end = arith.index_cast %count : i32 to index
    %addend = arith.sitofp %bias : i8 to f32
    scf.for %i = %c0 to %end step %c1 {
      %value = pto.load %x[%i] : !pto.ptr<f32>, index -> f32
      %product = arith.mulf %value, %scale : f32
      %sum = arith.addf %product, %addend : f32
      pto.store %sum, %y[%i] : !pto.ptr<f32>, index, f32
    }
    return
  }
}"#;

fn encode_floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn encode_npy(descr: &str, is_fortran_order: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran_order { "True" } else { "False" };
    let header = format!("{:<117}\n", format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

fn encode_matrix(values: [f32; 4]) -> Vec<u8> {
    encode_npy("<f4", false, "(2, 2)", &encode_floats(&values))
}

fn create_shell() -> Shell {
    let shell = Shell::new();
    shell.write_file("scale.pto", SCALE_KERNEL);
    shell.write_file("x.npy", encode_matrix([1.0, 2.0, 3.0, 4.0]));
    shell.write_file("y.npy", encode_matrix([0.0; 4]));
    shell
}

fn read_file(shell: &Shell, name: &str) -> Vec<u8> {
    fs::read(shell.0.path().join(name)).unwrap()
}

#[test]
fn changed_buffers_are_written_with_their_headers_and_inputs_are_preserved() {
    let shell = create_shell();
    assert_eq!(shell.expect_success("ptosim scale.pto -o out -- x.npy y.npy 0x4 -0.5 -1; ls out"), "y.npy\n");
    assert_eq!(read_file(&shell, "out/y.npy"), encode_matrix([-1.5, -2.0, -2.5, -3.0]));
    assert_eq!(read_file(&shell, "y.npy"), encode_matrix([0.0; 4]));
    assert!(shell.expect_failure("ptosim scale.pto -o . -- x.npy y.npy 4 1 0", 1).contains("would be overwritten"));
    assert_eq!(read_file(&shell, "y.npy"), encode_matrix([0.0; 4]));
}

#[test]
fn a_file_that_is_named_twice_is_one_buffer() {
    let shell = create_shell();
    shell.write_file("数据 a+b.bin", encode_floats(&[1.0, 2.0, 0.0, 0.0]));
    shell.expect_success("ptobc encode scale.pto | ptosim - -o out -- '数据 a+b.bin' './数据 a+b.bin+8' 2 3 0");
    assert_eq!(read_file(&shell, "out/数据 a+b.bin"), encode_floats(&[1.0, 2.0, 3.0, 6.0]));
}

#[test]
fn arrays_of_ml_dtypes_are_bytes() {
    let shell = create_shell();
    for descr in ["<V2", "<V1", "<f1"] {
        let shape = if descr == "<V2" { "(8,)" } else { "(16,)" };
        shell.write_file("x.npy", encode_npy(descr, false, shape, &encode_floats(&[1.0, 2.0, 3.0, 4.0])));
        shell.expect_success("ptosim scale.pto -o out -- x.npy y.npy 4 2 0");
        assert_eq!(read_file(&shell, "out/y.npy"), encode_matrix([2.0, 4.0, 6.0, 8.0]));
    }
}

#[test]
fn launches_are_read_as_editors_save_them() {
    let shell = create_shell();
    let launches = "\u{feff}[\r\n\t{\"entry\": \"scale\", \"subblock\": 1, \"args\": [\"x.npy\", \"y.npy\", \"4\", \"2\", \"0\"]}\r\n]";
    shell.write_file("launches.json", launches);
    shell.expect_success("ptosim scale.pto --launches launches.json -o out");
    assert_eq!(read_file(&shell, "out/y.npy"), encode_matrix([2.0, 4.0, 6.0, 8.0]));
}

#[test]
fn expect_applies_tolerances_and_lists_mismatches() {
    let shell = create_shell();
    let reference = [2.0, 4.5, 6.0, f64::NAN].map(f64::to_le_bytes).concat();
    shell.write_file("reference.npy", encode_npy("<f8", false, "(4,)", &reference));
    shell.write_file("near.bin", encode_floats(&[2.0, 4.01, 6.0, 8.0]));
    let format_command = |options: &str| format!("ptosim scale.pto {options} -- x.npy y.npy 4 2 0");
    assert_eq!(
        shell.expect_failure(&format_command("--expect y.npy=reference.npy"), 1),
        "error: y.npy differs from reference.npy in 2 of 4 elements\n  note: [0, 1] is 4.0; expected 4.5\n  note: [1, 1] is 8.0; expected NaN\n"
    );
    shell.expect_success(&format_command("--expect y.npy=near.bin --rtol 0.003"));
    shell.expect_success(&format_command("--expect y.npy=near.bin --atol 0.011"));
    assert!(shell.expect_failure(&format_command("--expect y.npy=near.bin --atol 0.009"), 1).contains("1 of 4"));
    assert!(shell.expect_failure(&format_command("--expect y.npy=scale.pto"), 1).contains("it has 4 f32 elements"));
    assert!(shell.expect_failure(&format_command("--expect near.bin=y.npy"), 1).contains("no argument is this file"));
}

#[test]
fn invalid_arguments_are_rejected_without_output() {
    let shell = create_shell();
    shell.write_file("double.npy", encode_npy("<f8", false, "(2,)", &[0; 16]));
    shell.write_file("big.npy", encode_npy(">f4", false, "(4,)", &[0; 16]));
    shell.write_file("fortran.npy", encode_npy("<f4", true, "(2, 2)", &[0; 16]));
    shell.write_file("short.npy", encode_npy("<f4", false, "(5,)", &[0; 16]));
    shell.write_file("huge.npy", encode_npy("<f4", false, "(4294967296, 4294967296, 2)", &[0; 16]));
    shell.write_file("text.npy", "1, 2, 3, 4");
    shell.write_file("archive.npz", "PK");
    for (arguments, expected) in [
        ("-- x.npy y.npy 4 1", "the kernel has 5 parameters, but got 4 arguments"),
        ("-- x.npy 7 4 1 0", "argument 2: the parameter is a pointer"),
        ("-- x.npy y.npy 4.5 1 0", "argument 3: the parameter is an integer"),
        ("-- x.npy y.npy 4 1 256", "argument 5: 256 is outside the parameter's range, -128 to 255"),
        ("-- x.npy+17 y.npy 4 1 0", "the offset 17 exceeds the buffer's 16 bytes"),
        ("-- missing.bin y.npy 4 1 0", "missing.bin: error: cannot read"),
        ("-- double.npy y.npy 4 1 0", "the parameter points to f32, but the array's elements are f64"),
        ("-- big.npy y.npy 4 1 0", "big-endian"),
        ("-- fortran.npy y.npy 4 1 0", "Fortran order"),
        ("-- short.npy y.npy 4 1 0", "but the data has 16 bytes"),
        ("-- huge.npy y.npy 4 1 0", "huge.npy"),
        ("-- text.npy y.npy 4 1 0", "invalid .npy header"),
        ("-- archive.npz y.npy 4 1 0", "this format is an archive"),
        ("-- x.npy y.npy 5 1 0", "scale.pto:8:16: error: `pto.load`: out of bounds: it reads bytes 16..20 of `x.npy`"),
        ("--step-limit 9 -- x.npy y.npy 4 1 0", "exceeds the step limit of 9"),
        ("--entry other -- x.npy y.npy 4 1 0", "the module has no kernel `other`; it has: scale"),
        ("--launches scale.pto", "invalid list of launches"),
    ] {
        let message = shell.expect_failure(&format!("ptosim scale.pto -o out --trace trace.json {arguments}"), 1);
        assert!(message.contains(expected), "{arguments}: {message}");
        assert!(!shell.0.path().join("out").exists() && !shell.0.path().join("trace.json").exists(), "{arguments}");
    }
}

#[test]
fn without_checks_memory_outside_a_buffer_reads_as_zero_and_ignores_writes() {
    let shell = create_shell();
    shell.expect_success("ptosim scale.pto --no-checks -o out -- x.npy+8 y.npy 9 1 1");
    assert_eq!(read_file(&shell, "out/y.npy"), encode_matrix([4.0, 5.0, 1.0, 1.0]));
}

#[test]
fn the_trace_orders_the_pipes_as_the_flags_do() {
    let shell = Shell::new();
    let arguments = "testdata/data/scores.npy testdata/data/zeros.npy";
    let summary = shell.expect_success(&format!("ptosim kernel.pto --trace trace.json --summary -- {arguments}"));
    let trace: serde_json::Value = serde_json::from_slice(&read_file(&shell, "trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let tracks = events.iter().filter(|event| event["name"] == "thread_name").map(|event| &event["args"]["name"]);
    assert!(tracks.eq(["PIPE_V", "PIPE_MTE2", "PIPE_MTE3"]));

    let get_cycles = |name: &str| {
        let event = events.iter().find(|event| event["name"] == name).unwrap();
        ["ts", "dur"].map(|key| (event[key].as_f64().unwrap() * 1000.0).round() as u64)
    };
    let transfer_cycles = 200 + 32 * 1024 / 64;
    // Two broadcasts before the loop; for each of 32 rows, 4 reductions and broadcasts, a barrier, and 4 times 10 other ops.
    let vector_cycles = 2 + 32 * (4 + 1 + 4 * 10);
    assert_eq!(get_cycles("pto.mte_gm_ub"), [0, transfer_cycles]);
    assert_eq!(get_cycles("vector micro-ops"), [transfer_cycles, vector_cycles]);
    assert_eq!(get_cycles("pto.mte_ub_gm"), [transfer_cycles + vector_cycles, transfer_cycles]);

    assert!(summary.starts_with(&format!("{} cycles, estimated", 2 * transfer_cycles + vector_cycles)), "{summary}");
    let rows: Vec<_> = summary.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    for expected in ["vector0 PIPE_MTE2 712 25%", "vector0 vec 65536 262144", "pto.vlds 384", "pto.vexp 128"] {
        assert!(rows.contains(&expected.into()), "{summary}");
    }
}
