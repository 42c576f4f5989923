//! The cost model. Its constants are rough guesses, which no device has confirmed. `docs/simulator.md` lists them.

use ptobc::schema::Pipe;

/// The cube unit multiplies 16x16x16 pairs of 16-bit elements in a cycle.
const MULTIPLIED_BITS_PER_CYCLE: u64 = 16 * 16 * 16 * 16;
/// The threads of a warp execute an op in one cycle.
const THREAD_OPS_PER_CYCLE: u64 = 32;

/// What one op did.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Work {
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// The number of multiplications of a matmul, times the bits of an operand element.
    pub multiplied_bits: u64,
    /// The instructions of all threads of a SIMT launch.
    pub thread_op_count: u64,
    pub is_vector_micro_op: bool,
}

/// The cycles before an op's first byte, and the bytes in each further cycle.
fn get_latency_and_width(pipe: Pipe) -> (u64, u64) {
    match pipe {
        Pipe::Mte2 | Pipe::Mte3 => (200, 64),
        Pipe::Fix => (100, 128),
        Pipe::Mte1 => (20, 256),
        Pipe::S => (10, 8),
        _ => (20, 256),
    }
}

impl Work {
    /// A transfer reads and writes the same bytes at once, so they count once.
    pub fn get_byte_count(&self) -> u64 {
        self.read_bytes.max(self.written_bytes)
    }

    pub fn estimate_cycles(&self, pipe: Pipe) -> u64 {
        let (latency, width) = get_latency_and_width(pipe);
        match pipe {
            _ if self.thread_op_count > 0 => latency + self.thread_op_count.div_ceil(THREAD_OPS_PER_CYCLE),
            _ if self.is_vector_micro_op => self.get_byte_count().div_ceil(width).max(1),
            Pipe::M => latency + self.multiplied_bits.div_ceil(MULTIPLIED_BITS_PER_CYCLE),
            // Like its micro-ops: a cycle for each register that is loaded, computed or stored.
            Pipe::V => latency + (self.read_bytes + 2 * self.written_bytes).div_ceil(width),
            _ => latency + self.get_byte_count().div_ceil(width),
        }
    }
}
