//! Random kernels: simultaneously live tiles never overlap, no access races, and each `set_flag` has one `wait_flag`.

use proptest::prelude::*;
use ptoas_lite::Options;

use crate::allocation::make_reservation;
use crate::{make_kernel, parse_module, simulator, try_plan_kernel};

/// The number of tile variables in a kernel. A statement may bind a variable to a new tile.
const VARIABLE_COUNT: usize = 3;
const PIPES: [&str; 4] = ["MTE2", "V", "MTE3", "S"];

/// The SSA name of the tile that each variable is bound to.
type Bindings = [String; VARIABLE_COUNT];

/// Tiles are identified by the index of their variable.
#[derive(Clone, Debug)]
enum Statement {
    Access {
        mnemonic: &'static str,
        variable: usize,
    },
    Abs {
        source: usize,
        destination: usize,
    },
    Allocate(usize),
    /// `pto.tabs` between halves of two tiles. Each operand is a variable, and whether it uses rows 32 to 63.
    SubviewAbs([(usize, bool); 2]),
    /// An explicit `set_flag` and `wait_flag` around `body`.
    Flag {
        pipes: [usize; 2],
        event_id: usize,
        body: Vec<Statement>,
    },
    Barrier(&'static str),
    If(Vec<Statement>),
    /// Each branch yields the tile of `variable`.
    IfWithResult {
        variable: usize,
        branches: [Vec<Statement>; 2],
    },
    /// Each iteration swaps the tiles of the two `iter_args` variables.
    Loop {
        trip_count: &'static str,
        iter_args: Option<[usize; 2]>,
        body: Vec<Statement>,
    },
}

fn generate_statements() -> impl Strategy<Value = Vec<Statement>> {
    use prop::sample::select;
    const VARIABLES: std::ops::Range<usize> = 0..VARIABLE_COUNT;
    let leaf = prop_oneof![
        6 => (select(&["load", "reload", "store", "setval"][..]), VARIABLES)
            .prop_map(|(mnemonic, variable)| Statement::Access { mnemonic, variable }),
        4 => (VARIABLES, VARIABLES).prop_map(|(source, destination)| Statement::Abs { source, destination }),
        4 => VARIABLES.prop_map(Statement::Allocate),
        1 => [(VARIABLES, any::<bool>()), (VARIABLES, any::<bool>())].prop_map(Statement::SubviewAbs),
        1 => select(&["ALL", "MTE2", "MTE3"][..]).prop_map(Statement::Barrier),
    ];
    let statement = leaf.prop_recursive(3, 40, 5, |statement| {
        let generate_block = || prop::collection::vec(statement.clone(), 0..7);
        let trip_counts = select(&["n", "c0", "c1", "c2"][..]);
        prop_oneof![
            1 => generate_block().prop_map(Statement::If),
            1 => (VARIABLES, [generate_block(), generate_block()])
                .prop_map(|(variable, branches)| Statement::IfWithResult { variable, branches }),
            1 => ([0..PIPES.len(), 0..PIPES.len()], 0..7usize, generate_block())
                .prop_map(|(pipes, event_id, body)| Statement::Flag { pipes, event_id, body }),
            3 => (trip_counts, prop::option::weighted(0.3, [VARIABLES, VARIABLES]), generate_block())
                .prop_map(|(trip_count, iter_args, body)| Statement::Loop { trip_count, iter_args, body }),
        ]
    });
    prop::collection::vec(statement, 1..10)
}

#[derive(Default)]
struct KernelWriter {
    text: String,
    name_count: usize,
    /// The explicit flags that are set at the current position.
    pending_flags: Vec<String>,
}

impl KernelWriter {
    fn create_name(&mut self) -> String {
        self.name_count += 1;
        format!("t{}", self.name_count)
    }

    fn write_line(&mut self, line: impl AsRef<str>) {
        self.text.extend([line.as_ref(), "\n"]);
    }

    /// Returns the bindings at the end of the block.
    fn write_block(&mut self, statements: &[Statement], mut tiles: Bindings) -> Bindings {
        for statement in statements {
            self.write_statement(statement, &mut tiles);
        }
        tiles
    }

    fn write_statement(&mut self, statement: &Statement, tiles: &mut Bindings) {
        let name = self.create_name();
        match *statement {
            Statement::Access { mnemonic, variable } => self.write_line(format!("{mnemonic} {}", tiles[variable])),
            Statement::Abs { source, destination } => {
                self.write_line(format!("abs {} {}", tiles[source], tiles[destination]));
            }
            Statement::Allocate(variable) => {
                self.write_line(format!("new {name}; load {name}"));
                tiles[variable] = name;
            }
            Statement::SubviewAbs(operands) => {
                for (index, (variable, is_second_half)) in operands.into_iter().enumerate() {
                    let tile = &tiles[variable];
                    let row = 32 * usize::from(is_second_half);
                    self.write_line(format!(
                        "%{name}_{index} = pto.subview %{tile}[%c{row}, %c0] sizes [32, 64] : !t -> !half"
                    ));
                }
                self.write_line(format!("pto.tabs ins(%{name}_0 : !half) outs(%{name}_1 : !half)"));
            }
            Statement::Flag { pipes: [source, destination], event_id, ref body } => {
                let flag = format!("{} {} {event_id}", PIPES[source], PIPES[destination]);
                if source != destination && !self.pending_flags.contains(&flag) {
                    self.write_line(format!("set {flag}"));
                    self.pending_flags.push(flag.clone());
                    *tiles = self.write_block(body, tiles.clone());
                    self.pending_flags.pop();
                    self.write_line(format!("wait {flag}"));
                }
            }
            Statement::Barrier(pipe) => self.write_line(format!("barrier {pipe}")),
            Statement::If(ref body) => {
                self.write_line("if");
                self.write_block(body, tiles.clone());
                self.write_line("}");
            }
            Statement::IfWithResult { variable, ref branches } => {
                self.write_line(format!("%{name} = scf.if %p -> (!t) {{"));
                for (branch, suffix) in branches.iter().zip(["} else {", "}"]) {
                    let final_tiles = self.write_block(branch, tiles.clone());
                    self.write_line(format!("scf.yield %{} : !t\n{suffix}", final_tiles[variable]));
                }
                tiles[variable] = name;
            }
            Statement::Loop { trip_count, iter_args: None, ref body } => {
                self.write_line(format!("scf.for %{name} = %c0 to %{trip_count} step %c1 {{"));
                self.write_block(body, tiles.clone());
                self.write_line("}");
            }
            Statement::Loop { trip_count, iter_args: Some([first, second]), ref body } => {
                let iter_args = format!("%{name}_a = %{}, %{name}_b = %{}", tiles[first], tiles[second]);
                let header = format!("scf.for %{name} = %c0 to %{trip_count} step %c1 iter_args({iter_args})");
                self.write_line(format!("%{name}_c, %{name}_d = {header} -> (!t, !t) {{"));
                tiles[first] = format!("{name}_a");
                tiles[second] = format!("{name}_b");
                let final_tiles = self.write_block(body, tiles.clone());
                self.write_line(format!("scf.yield %{}, %{} : !t, !t\n}}", final_tiles[second], final_tiles[first]));
                tiles[first] = format!("{name}_c");
                tiles[second] = format!("{name}_d");
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    /// Explicit flags use `used_id_count` event ids of every pipe pair. A reserved buffer leaves memory for
    /// `tile_capacity` tiles.
    #[test]
    fn planned_kernels_pass_simulation(
        statements in generate_statements(),
        is_a5: bool,
        used_id_count in 0..=8usize,
        tile_capacity in 5..12usize,
    ) {
        let mut writer = KernelWriter::default();
        writer.write_line(make_reservation(if is_a5 { 248 } else { 192 } - 16 * tile_capacity));
        writer.write_line("new a b c; load a; load b; load c");
        for source in PIPES {
            for destination in PIPES.into_iter().filter(|&pipe| pipe != source) {
                for id in 0..used_id_count {
                    writer.write_line(format!("set {source} {destination} {id}; wait {source} {destination} {id}"));
                }
            }
        }
        for tile in writer.write_block(&statements, ["a", "b", "c"].map(String::from)) {
            writer.write_line(format!("store {tile}"));
        }
        match try_plan_kernel(&make_kernel(if is_a5 { "a5" } else { "a3" }, &writer.text), Options::default()) {
            Ok(planned) => prop_assert_eq!(simulator::check_module(&parse_module(&planned)), Ok(()), "\n{}", planned),
            Err(error) => {
                prop_assert!(error.contains("do not fit"), "{}", error);
                prop_assume!(false, "the tiles exceed the capacity");
            }
        }
    }
}
