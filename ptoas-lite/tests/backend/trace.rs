//! Executes the scalar instructions of an HIVM function, and records the intrinsics that it calls.

use std::collections::HashMap;

/// An executed intrinsic, without the `llvm.hivm.` prefix.
#[derive(Debug)]
pub struct Call {
    pub name: String,
    pub arguments: Vec<i64>,
}

impl Call {
    /// The bit field of `width` bits at `offset` in the argument at `index`.
    pub fn extract_field(&self, index: usize, offset: u32, width: u32) -> i64 {
        self.arguments[index] >> offset & ((1 << width) - 1)
    }
}

struct Interpreter<'a> {
    values: HashMap<&'a str, i64>,
}

impl Interpreter<'_> {
    /// The value of an operand, with or without its type.
    fn evaluate_operand(&self, operand: &str) -> i64 {
        let operand = operand.split(" to ").next().unwrap();
        match operand.trim_end_matches([' ', ')']).rsplit(' ').next().unwrap() {
            "null" | "false" => 0,
            "true" => 1,
            name if name.starts_with('%') => self.values[name],
            number => number.parse().unwrap(),
        }
    }

    fn evaluate_instruction(&self, instruction: &str) -> i64 {
        let operands: Vec<&str> = instruction.split(", ").collect();
        let tokens: Vec<&str> = operands[0].split(' ').collect();
        let operand = |index: usize| self.evaluate_operand(operands[index]);
        match (tokens[0], tokens[1]) {
            ("add", _) => operand(0).wrapping_add(operand(1)),
            ("sub", _) => operand(0).wrapping_sub(operand(1)),
            ("mul", _) => operand(0).wrapping_mul(operand(1)),
            ("sdiv", _) => operand(0) / operand(1),
            ("udiv", _) => (operand(0) as u64 / operand(1) as u64) as i64,
            ("urem", _) => (operand(0) as u64 % operand(1) as u64) as i64,
            ("and", _) => operand(0) & operand(1),
            ("or", _) => operand(0) | operand(1),
            ("xor", _) => operand(0) ^ operand(1),
            ("shl", _) => operand(0) << operand(1),
            ("lshr", _) => (operand(0) as u64 >> operand(1)) as i64,
            ("select", _) => operand(if operand(0) != 0 { 1 } else { 2 }),
            ("inttoptr" | "ptrtoint" | "zext", _) => operand(0),
            ("getelementptr", "i8") => operand(1) + operand(2),
            ("getelementptr", "half") => operand(1) + 2 * operand(2),
            ("getelementptr", "float") => operand(1) + 4 * operand(2),
            ("icmp", predicate) => {
                let is_unsigned = predicate.starts_with('u');
                let [lhs, rhs] = [0, 1].map(|index| operand(index) ^ if is_unsigned { i64::MIN } else { 0 });
                let result = match &predicate[predicate.len() - 2..] {
                    "eq" => lhs == rhs,
                    "ne" => lhs != rhs,
                    "lt" => lhs < rhs,
                    "le" => lhs <= rhs,
                    "gt" => lhs > rhs,
                    _ => lhs >= rhs,
                };
                result.into()
            }
            _ => panic!("unsupported instruction: {instruction}"),
        }
    }
}

/// Runs the first function of `hivm`. Returns `None` if it traps. Every intrinsic returns 0.
pub fn execute_function(hivm: &str, arguments: &[i64]) -> Option<Vec<Call>> {
    let lines: Vec<&str> = hivm.lines().skip_while(|line| !line.starts_with("define")).map(str::trim).collect();
    let parameters = lines[0].split([' ', ',', ')']).filter(|token| token.starts_with('%'));
    let mut interpreter = Interpreter { values: parameters.zip(arguments.iter().copied()).collect() };
    let mut calls = Vec::new();
    let mut index = 1;
    let mut current_block = "";
    let mut previous_block = "";
    while !lines[index].starts_with("ret ") {
        let line = lines[index].split(", !").next().unwrap();
        let (result, instruction) = line.split_once(" = ").unwrap_or(("", line));
        index += 1;
        if let Some(label) = line.strip_suffix(':') {
            previous_block = std::mem::replace(&mut current_block, label);
        } else if let Some(branch) = line.strip_prefix("br ") {
            let operands: Vec<&str> = branch.split(", ").collect();
            let target = match operands[..] {
                [condition, then, _] if interpreter.evaluate_operand(condition) != 0 => then,
                _ => operands[operands.len() - 1],
            };
            let label = format!("{}:", target.trim_start_matches("label %"));
            index = lines.iter().position(|line| *line == label).unwrap();
        } else if let Some((_, call)) = instruction.split_once("@llvm.hivm.") {
            let (name, operands) = call.strip_suffix(')').unwrap().split_once('(').unwrap();
            if name == "TRAP" {
                return None;
            }
            let arguments = operands.split_terminator(", ").map(|operand| interpreter.evaluate_operand(operand));
            calls.push(Call { name: name.to_owned(), arguments: arguments.collect() });
            interpreter.values.insert(result, 0);
        } else {
            let value = match instruction.split_once(&format!(", %{previous_block} ]")) {
                Some((incoming, _)) => interpreter.evaluate_operand(incoming),
                None => interpreter.evaluate_instruction(instruction),
            };
            interpreter.values.insert(result, value);
        }
    }
    Some(calls)
}
