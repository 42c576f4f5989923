//! Writes a timeline in the JSON trace event format, which Perfetto opens.

use std::collections::BTreeSet;
use std::io::{self, Write};

use foldhash::HashMap;
use ptobc::Source;
use ptobc::ir::{Module, OpId};
use serde_json::json;

use super::summary::get_core_name;
use super::{Event, Profile};
use crate::machine::CoreId;

/// The format counts microseconds. A cycle is shown as a nanosecond.
const CYCLES_PER_MICROSECOND: f64 = 1000.0;

impl Profile {
    /// Writes the timeline of a run of `module` with [`Profiling::Trace`](super::Profiling::Trace).
    ///
    /// Each core of each block is a process, and each of its pipes a thread.
    pub fn write_trace(&self, module: &Module, source: &Source, sink: &mut dyn Write) -> io::Result<()> {
        let mut sink = io::BufWriter::new(sink);
        let note = "cycles are estimates from a simple model; 1 ns is 1 cycle";
        let metadata = json!({"note": note, "dropped_events": self.dropped_event_count});
        write!(sink, "{{\"displayTimeUnit\":\"ns\",\"otherData\":{metadata},\"traceEvents\":[")?;
        let mut separator = "\n";
        let mut write_event =
            |event: serde_json::Value| write!(sink, "{}{event}", std::mem::replace(&mut separator, ",\n"));

        let get_process_id =
            |block_index: u32, core: CoreId| 1 + block_index as usize * CoreId::ALL.len() + core.get_index();
        // Thread ids must differ between processes.
        let get_thread_id = |process_id: usize, pipe| 100 * process_id + pipe as usize;
        let tracks: BTreeSet<_> = self.events.iter().map(|event| (event.block_index, event.core, event.pipe)).collect();
        for (block_index, core, pipe) in tracks {
            let pid = get_process_id(block_index, core);
            let tid = get_thread_id(pid, pipe);
            let process_name = format!("block {block_index} {} (estimated cycles)", get_core_name(core));
            write_event(json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": process_name}}))?;
            write_event(
                json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": pipe.name()}}),
            )?;
        }

        let mut positions: HashMap<OpId, Option<String>> = HashMap::default();
        for &Event { block_index, core, pipe, first_op, op_count, start_cycle, cycle_count, byte_count } in &self.events
        {
            let pid = get_process_id(block_index, core);
            let name = if op_count > 1 { "vector micro-ops".into() } else { module.op(first_op).name() };
            let position = positions.entry(first_op).or_insert_with(|| format_position(module, source, first_op));
            write_event(json!({
                "ph": "X",
                "name": name,
                "pid": pid,
                "tid": get_thread_id(pid, pipe),
                "ts": start_cycle as f64 / CYCLES_PER_MICROSECOND,
                "dur": cycle_count as f64 / CYCLES_PER_MICROSECOND,
                "args": {"source": position, "ops": op_count, "bytes": byte_count},
            }))?;
        }
        writeln!(sink, "\n]}}")?;
        sink.flush()
    }
}

/// The op's `loc(...)`, else its line in `source`.
fn format_position(module: &Module, source: &Source, op: OpId) -> Option<String> {
    let origin = module.location(op).and_then(|location| module.source_line(location));
    origin.or_else(|| Some(format!("{}:{}", source.name(), source.get_position(module.offset(op)?)?.line)))
}
