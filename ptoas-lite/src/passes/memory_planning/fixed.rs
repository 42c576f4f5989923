//! The on-chip bytes that a function addresses explicitly, which the allocator must not assign to a tile.

use std::ops::Range;

use foldhash::HashSet;
use ptobc::ir::{Module, Op, OpId, StrId, Type, ValueId};
use ptobc::schema::cases::SaturationMode;
use ptobc::schema::{BlockLayout, BoxLayout, FieldName, Space, Target, fields, ops};
use ptobc::target::{BLOCK_BYTES, Memory, get_byte_size};

use crate::analysis::access::{Access, UNBOUNDED_OFFSET};
use crate::analysis::aliases::{is_address_cast, uses_only_descriptors};
use crate::analysis::call_graph::{get_callee, get_symbol};
use crate::analysis::intervals::ValueRanges;
use crate::analysis::memory::{self, SIZE_LIMIT};
use crate::analysis::ranges::ValueRange;

/// The range of the A2/A3 vector buffer that pto-isa uses instead of an absent `tmp`.
const LIBRARY_SCRATCH: Range<u64> = 184 << 10..192 << 10;
/// An upper bound of the byte size of a transfer's padding element.
const MAX_ELEMENT_SIZE: i64 = 8;
/// A count, size or stride of a transfer that may exceed this is treated as unbounded.
const MAX_TRANSFER_OPERAND: i64 = (1 << 24) - 1;
/// The values of a cross-core pipe's `dir_mask`.
const CUBE_TO_VECTOR: i64 = 1;
const VECTOR_TO_CUBE: i64 = 2;
const BIDIRECTIONAL: i64 = CUBE_TO_VECTOR | VECTOR_TO_CUBE;

#[derive(Clone)]
pub struct FixedRange {
    pub op: OpId,
    pub memory: Memory,
    /// Ends at [`SIZE_LIMIT`] if it has no upper bound.
    pub bytes: Range<u64>,
}

/// Callers must be visited before callees, so that an allocated address propagates into a parameter.
pub struct Collector<'a> {
    module: &'a Module,
    ranges: &'a ValueRanges,
    /// Integers that derive from the address of a tile or reserved buffer. They stay within that allocation.
    allocated_addresses: HashSet<ValueId>,
    callees_with_allocated_address: HashSet<StrId>,
    /// On-chip pointers that derive from any other integer.
    raw_pointers: HashSet<ValueId>,
    fixed: Vec<FixedRange>,
}

impl<'a> Collector<'a> {
    pub fn new(module: &'a Module, ranges: &'a ValueRanges) -> Self {
        Self {
            module,
            ranges,
            allocated_addresses: HashSet::default(),
            callees_with_allocated_address: HashSet::default(),
            raw_pointers: HashSet::default(),
            fixed: Vec::new(),
        }
    }

    pub fn collect_ranges(&mut self, function: Op) -> Vec<FixedRange> {
        if get_symbol(function).is_some_and(|name| self.callees_with_allocated_address.contains(&name)) {
            let module = self.module;
            self.mark_allocated(function.blocks().flat_map(|block| module.arguments(block)));
        }
        function.children().for_each(|op| self.visit_op(op, function));
        std::mem::take(&mut self.fixed)
    }

    fn mark_allocated(&mut self, values: impl Iterator<Item = ValueId>) {
        let module = self.module;
        self.allocated_addresses.extend(values.filter(|&value| module.type_of(value).integer_format().is_some()));
    }

    /// Records the bytes `span`, relative to any value of `address`.
    fn add_range(&mut self, op: Op, memory: Memory, address: ValueRange, span: Range<i64>) {
        let clamp_address = |bound: i128| bound.clamp(0, SIZE_LIMIT.into()) as u64;
        let start = clamp_address(address.min + i128::from(span.start));
        let end = clamp_address(address.max + i128::from(span.end));
        self.fixed.push(FixedRange { op: op.id(), memory, bytes: start..end });
    }

    fn visit_op(&mut self, op: Op, parent: Op) {
        self.propagate_allocated(op, parent);
        if let Some(request) = memory::get_request(op)
            && !op.operand(fields::ADDR).is_some_and(|address| self.allocated_addresses.contains(&address))
        {
            if let Some(bytes) = memory::get_constant_bytes(op, self.ranges) {
                self.fixed.push(FixedRange { op: op.id(), memory: request.memory, bytes });
            } else if let Some(address) = memory::get_address(op, self.ranges) {
                let size = request.size.map_or(UNBOUNDED_OFFSET, |size| size as i64);
                self.add_range(op, request.memory, address, 0..size);
            }
        }
        self.add_implicit_buffers(op);
        self.visit_pointers(op, parent);
        op.children().for_each(|child| self.visit_op(child, op));
    }

    fn propagate_allocated(&mut self, op: Op, parent: Op) {
        let module = self.module;
        let is_source = match op.kind() {
            ops::PTO_RESERVE_BUFFER | ops::PTO_IMPORT_RESERVED_BUFFER => true,
            _ if is_address_cast(op) => op.operands().first().is_some_and(|operand| {
                get_on_chip_space(module, *operand).is_some() && !self.raw_pointers.contains(operand)
            }),
            _ => false,
        };
        if !is_source && !op.operands().iter().any(|operand| self.allocated_addresses.contains(operand)) {
            return;
        }
        self.mark_allocated(op.results());
        let blocks = op.blocks().chain(op.successors().iter().copied());
        self.mark_allocated(blocks.flat_map(|block| module.arguments(block)));
        if matches!(op.kind(), ops::SCF_YIELD | ops::SCF_CONDITION) {
            self.mark_allocated(parent.results());
        }
        self.callees_with_allocated_address.extend(get_callee(op));
    }

    /// Buffers that an op uses without a tile or pointer operand.
    fn add_implicit_buffers(&mut self, op: Op) {
        let vector_buffer = Memory::Space(Space::Vec);
        let (address_field, memory) = match op.kind() {
            ops::PTO_AIV_INITIALIZE_PIPE if op.int(fields::DIR_MASK) != Some(VECTOR_TO_CUBE) => {
                (fields::C2V_CONSUMER_BUF, vector_buffer)
            }
            ops::PTO_AIC_INITIALIZE_PIPE if op.int(fields::DIR_MASK) != Some(CUBE_TO_VECTOR) => {
                (fields::V2C_CONSUMER_BUF, Memory::Space(Space::Mat))
            }
            // The host chooses the address of the staging buffer.
            ops::PTO_SDMA_GM_GM if op.flag(fields::SOFT_PUT) => {
                return self.add_range(op, vector_buffer, ValueRange::UNBOUNDED, 0..UNBOUNDED_OFFSET);
            }
            _ => {
                if self.module.target() != Some(Target::A5) && uses_library_scratch(op) {
                    self.fixed.push(FixedRange { op: op.id(), memory: vector_buffer, bytes: LIBRARY_SCRATCH });
                }
                return;
            }
        };
        if let Some(address) = op.operand(address_field).filter(|address| !self.allocated_addresses.contains(address)) {
            let default_count = if op.int(fields::DIR_MASK) == Some(BIDIRECTIONAL) { 4 } else { 8 };
            let slot_count = op.int(fields::LOCAL_SLOT_NUM).or(op.int(fields::SLOT_NUM)).unwrap_or(default_count);
            let size = op.int(fields::SLOT_SIZE).map_or(UNBOUNDED_OFFSET, |slot_size| slot_size * slot_count);
            self.add_range(op, memory, self.ranges.get_interval(self.module, address), 0..size);
        }
    }

    fn visit_pointers(&mut self, op: Op, parent: Op) {
        let module = self.module;
        if is_address_cast(op)
            && let (&[address], Some(pointer)) = (op.operands(), op.results().next())
            && module.type_of(address).integer_format().is_some()
            && get_on_chip_space(module, pointer).is_some()
            && !self.allocated_addresses.contains(&address)
        {
            self.raw_pointers.insert(pointer);
        }
        for (index, &pointer) in op.operands().iter().enumerate() {
            if !self.raw_pointers.contains(&pointer) {
                continue;
            }
            if op.kind() == ops::SCF_YIELD && parent.kind() == ops::SCF_IF {
                self.raw_pointers.extend(parent.results().nth(index));
            } else if uses_only_descriptors(op) || op.kind() == ops::ARITH_SELECT {
                self.raw_pointers.extend(op.results().filter(|&result| get_on_chip_space(module, result).is_some()));
            } else if let Some(space) = get_on_chip_space(module, pointer) {
                let (address, span) =
                    self.compute_access(op, index).unwrap_or((ValueRange::UNBOUNDED, 0..UNBOUNDED_OFFSET));
                self.add_range(op, Memory::Space(space), address, span);
                self.raw_pointers.extend(op.results().filter(|&result| get_on_chip_space(module, result).is_some()));
            }
        }
    }

    /// The address of the access through operand `index`, and the bytes that it accesses relative to that address.
    /// `None` if `op` forwards the pointer, such as to a callee or to the next iteration of a loop.
    fn compute_access(&self, op: Op, index: usize) -> Option<(ValueRange, Range<i64>)> {
        let module = self.module;
        let mut groups = op.def().operands.iter().enumerate();
        let (_, group) = groups.find(|&(group, _)| op.get_signature().operand_range(group).contains(&index))?;
        if !group.reads && !group.writes {
            return None;
        }
        let address = self.ranges.get_interval(module, op.operands()[index]);
        let Some(access) = Access::from_op(op) else {
            return Some((address, 0..self.compute_transfer_size(op, group.writes).unwrap_or(UNBOUNDED_OFFSET)));
        };
        let offset = access.get_displacement(op).map(|offset| self.ranges.get_interval(module, offset));
        let address = address.add(offset.unwrap_or(ValueRange::constant(0)).scale(access.unit_bytes));
        let span = match op.kind() {
            // The value may be a vector of several elements.
            ops::PTO_LOAD | ops::PTO_STORE => {
                let value = op.results().next().or(op.operand(fields::VALUE))?;
                0..get_byte_size(module, module.type_id(value))?
            }
            _ => access.get_byte_range(op),
        };
        Some((address, span))
    }

    /// An upper bound of the bytes that a burst transfer covers at its destination, or else at its source.
    fn compute_transfer_size(&self, op: Op, is_destination: bool) -> Option<i64> {
        let module = self.module;
        let get_upper_bound = |value: ValueId| {
            let interval = self.ranges.get_interval(module, value);
            interval.is_within(0, MAX_TRANSFER_OPERAND).then_some(interval.max as i64)
        };
        let get_field_bound = |field: FieldName| get_upper_bound(op.operand(field)?);
        let burst_count = get_field_bound(fields::N_BURST)?;
        let burst_size = get_field_bound(fields::LEN_BURST)?;
        let stride_field = match op.kind() {
            ops::PTO_MTE_UB_UB | ops::PTO_MTE_UB_L1 | ops::PTO_COPY_UBUF_TO_UBUF | ops::PTO_COPY_UBUF_TO_CBUF => {
                let gap = get_field_bound(if is_destination { fields::DST_STRIDE } else { fields::SRC_STRIDE })?;
                return Some((burst_count * (burst_size + gap) - gap) * BLOCK_BYTES);
            }
            // The loop registers repeat every transfer that follows.
            _ if module.may_contain_op(ops::PTO_SET_LOOP_SIZE_OUTTOUB)
                || module.may_contain_op(ops::PTO_SET_LOOP_SIZE_UBTOOUT) =>
            {
                return None;
            }
            ops::PTO_MTE_GM_UB => fields::NBURST_DST_STRIDE,
            ops::PTO_MTE_UB_GM => fields::NBURST_SRC_STRIDE,
            ops::PTO_COPY_GM_TO_UBUF => fields::UB_STRIDE,
            ops::PTO_COPY_UBUF_TO_GM => fields::BURST_SRC_STRIDE,
            _ => return None,
        };
        let mut size = burst_size;
        for field in [fields::LEFT_PADDING_COUNT, fields::RIGHT_PADDING_COUNT] {
            size += op.operand(field).map_or(Some(0), get_upper_bound)? * MAX_ELEMENT_SIZE;
        }
        size += (burst_count - 1).max(0) * get_field_bound(stride_field)?;
        let loop_strides =
            op.operand_group(if is_destination { fields::LOOP_DST_STRIDES } else { fields::LOOP_SRC_STRIDES });
        for (&count, &stride) in op.operand_group(fields::LOOP_COUNTS).iter().zip(loop_strides) {
            size = size.checked_add((get_upper_bound(count)? - 1).max(0) * get_upper_bound(stride)?)?;
        }
        Some(size)
    }
}

fn get_on_chip_space(module: &Module, value: ValueId) -> Option<Space> {
    memory::get_space(module, value).filter(|&space| space != Space::Gm)
}

/// Whether the A2/A3 implementation of `op` writes [`LIBRARY_SCRATCH`].
fn uses_library_scratch(op: Op) -> bool {
    let get_tile = |field: FieldName| op.field_type(field).and_then(Type::as_tile);
    let get_element = |field| get_tile(field).map(|tile| &op.module()[tile.element]);
    let get_integer_width = |field| get_element(field)?.integer_format().map(|(_, bit_width)| bit_width);
    let uses_scratch = match op.kind() {
        ops::PTO_TROWEXPANDADD
        | ops::PTO_TROWEXPANDSUB
        | ops::PTO_TROWEXPANDMUL
        | ops::PTO_TROWEXPANDDIV
        | ops::PTO_TROWEXPANDMAX
        | ops::PTO_TROWEXPANDMIN
        | ops::PTO_TROWEXPANDEXPDIF => [fields::SRC0, fields::SRC1]
            .into_iter()
            .filter_map(get_tile)
            .any(|tile| tile.block_layout != BlockLayout::RowMajor),
        ops::PTO_TQUANT => true,
        ops::PTO_TCVT => {
            op.get_case(fields::SAT_MODE) == Some(SaturationMode::Off)
                && get_integer_width(fields::DST).is_some_and(|bit_width| bit_width <= 16)
        }
        ops::PTO_TEXTRACT => {
            get_integer_width(fields::DST) == Some(8)
                && get_tile(fields::DST)
                    .is_some_and(|tile| tile.space == Space::Vec && tile.box_layout != BoxLayout::NoneBox)
        }
        _ => false,
    };
    uses_scratch && op.operand(fields::TMP).is_none()
}
