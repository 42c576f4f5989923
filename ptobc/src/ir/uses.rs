//! Use lists: from a value to the operands that refer to it.

use super::{Module, OpId, ValueId};

/// One operand of one op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub op: OpId,
    /// The index into [`Op::operands`](super::Op::operands).
    pub operand_index: u32,
}

/// The use lists of a module at the time of [`UseLists::new`]. A value that was added later has no uses.
///
/// ```
/// let kernel = "func.func @f(%x: i32) -> i32 {
///   %y = arith.muli %x, %x : i32
///   return %y : i32
/// }";
/// let module = ptobc::read(&ptobc::Source::new("f.pto", kernel), &Default::default())?;
/// let function = module.root().children().next().unwrap();
/// let x = module.arguments(function.entry_block(0).unwrap()).next().unwrap();
/// let uses = ptobc::ir::UseLists::new(&module);
/// let found: Vec<_> = uses.get_uses(x).iter().map(|each| (module.op(each.op).name(), each.operand_index)).collect();
/// assert_eq!(found, [("arith.muli".into(), 0), ("arith.muli".into(), 1)]);
/// # Ok::<(), ptobc::Error>(())
/// ```
pub struct UseLists {
    /// By value: the start of its uses in `uses`. The last element is the length of `uses`.
    starts: Vec<u32>,
    uses: Vec<Use>,
}

impl UseLists {
    /// Takes time linear in the size of `module`.
    pub fn new(module: &Module) -> Self {
        // A counting sort. The counts are stored two slots up, so that filling `uses` leaves the start offsets.
        let mut starts = vec![0; module.get_value_count() + 2];
        module.root().walk(&mut |op| op.operands().iter().for_each(|operand| starts[operand.index() + 2] += 1));
        let mut use_count = 0;
        for start in &mut starts {
            use_count += *start;
            *start = use_count;
        }
        let mut uses = vec![Use { op: module.root().id(), operand_index: 0 }; use_count as usize];
        module.root().walk(&mut |op| {
            for (operand, operand_index) in op.operands().iter().zip(0..) {
                let next = &mut starts[operand.index() + 1];
                uses[*next as usize] = Use { op: op.id(), operand_index };
                *next += 1;
            }
        });
        starts.pop();
        Self { starts, uses }
    }

    /// The uses of `value`, in the order of [`Op::walk`](super::Op::walk).
    pub fn get_uses(&self, value: ValueId) -> &[Use] {
        match self.starts.get(value.index()..value.index() + 2) {
            Some(&[start, end]) => &self.uses[start as usize..end as usize],
            _ => &[],
        }
    }
}
