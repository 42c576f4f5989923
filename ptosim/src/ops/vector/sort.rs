//! Sorting and merging of records in the vector buffer.

use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::control_words::sort;
use ptobc::target::{BLOCK_BYTES, SORT_GROUP_SIZE};

use crate::element::{ElementType, RECORD_BYTES, RECORD_INDEX_BYTES, merge_records, sort_records};
use crate::memory::Region;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] =
    &[(&[PTO_VBITSORT], compile_group_sort), (&[PTO_VMRGSORT4], compile_merge), (&[PTO_GET_VMS4_SR], compile_status)];

const GROUP_SIZE: usize = SORT_GROUP_SIZE as usize;
const LIST_COUNT: usize = 4;

fn compile_group_sort(context: &mut OpContext) -> Result {
    let score_type = context.get_element_type(fields::SOURCE)?;
    if !matches!(score_type, ElementType::F16 | ElementType::F32) {
        return context.reject(format_args!("the scores must be f16 or f32, not {score_type}"));
    }
    let score_bytes = score_type.get_byte_size();
    let pointers = [
        context.get_pointer(fields::DESTINATION)?,
        context.get_pointer(fields::SOURCE)?,
        context.get_pointer(fields::INDICES)?,
    ];
    let repeat_count = context.get_scalar(fields::REPEAT_TIMES)?;
    let max_repeat_count = sort::BITONIC_CONFIG[0].get_max_value();
    context.emit(move |machine| {
        let repeat_count = machine.get_int(repeat_count);
        if !(0..=max_repeat_count).contains(&repeat_count) {
            return machine
                .fail(format_args!("`repeat_times` is {repeat_count}, but must be from 0 to {max_repeat_count}"));
        }
        let addresses = pointers.map(|pointer| machine.get_address(pointer));
        addresses.iter().try_for_each(|&address| machine.check_alignment(address, BLOCK_BYTES))?;
        let [destination, source, index_source] = addresses;
        let scores = &mut [0; GROUP_SIZE * size_of::<f32>()][..GROUP_SIZE * score_bytes];
        let mut indices = [0; GROUP_SIZE * RECORD_INDEX_BYTES];
        let mut records = [0; GROUP_SIZE * RECORD_BYTES];
        for group in 0..repeat_count {
            machine.read_bytes(source.add_scaled(group, scores.len() as i64), scores)?;
            machine.read_bytes(index_source.add_scaled(group, indices.len() as i64), &mut indices)?;
            sort_records(score_type, scores, &indices, &mut records);
            machine.write_bytes(destination.add_scaled(group, records.len() as i64), &records)?;
        }
        Ok(())
    })
}

/// Each repetition advances the destination and all lists by the total size of the lists.
fn compile_merge(context: &mut OpContext) -> Result {
    let score_type = context.get_element_type(fields::DESTINATION)?;
    let destination = context.get_pointer(fields::DESTINATION)?;
    let sources = [
        context.get_pointer(fields::SOURCE0)?,
        context.get_pointer(fields::SOURCE1)?,
        context.get_pointer(fields::SOURCE2)?,
        context.get_pointer(fields::SOURCE3)?,
    ];
    let lengths = context.get_scalar(fields::COUNT)?;
    let config = context.get_scalar(fields::CONFIG)?;
    context.emit(move |machine| {
        let lengths = machine.get_int(lengths);
        let config = machine.get_int(config);
        let list_bytes: [usize; LIST_COUNT] = std::array::from_fn(|index| {
            let is_enabled = sort::LIST_MASK.unpack_value(config) >> index & 1 != 0;
            if is_enabled { sort::LIST_LENGTHS[index].unpack_value(lengths) as usize * RECORD_BYTES } else { 0 }
        });
        let stops_when_exhausted = sort::STOP_WHEN_EXHAUSTED.unpack_value(config) != 0;
        let destination = machine.get_address(destination);
        machine.check_alignment(destination, BLOCK_BYTES)?;
        let mut records = machine.allocate_bytes(list_bytes.iter().sum())?;
        for repetition in 0..sort::REPEAT_COUNT.unpack_value(config) {
            let byte_offset = repetition * records.len() as i64;
            let mut lists: [Vec<u8>; LIST_COUNT] = Default::default();
            for index in (0..LIST_COUNT).filter(|&index| list_bytes[index] != 0) {
                let address = machine.get_address(sources[index]).add_bytes(byte_offset);
                machine.check_alignment(address, RECORD_BYTES as i64)?;
                lists[index] = machine.read_region(Region::new_contiguous(address, list_bytes[index]))?;
            }
            let lists = lists.each_ref().map(Vec::as_slice);
            let consumed_counts = merge_records(score_type, lists, stops_when_exhausted, &mut records);
            let byte_count = consumed_counts.iter().sum::<usize>() * RECORD_BYTES;
            machine.write_bytes(destination.add_bytes(byte_offset), &records[..byte_count])?;
            machine.core.vector.consumed_record_counts = consumed_counts;
        }
        Ok(())
    })
}

fn compile_status(context: &mut OpContext) -> Result {
    let results = (0..LIST_COUNT).map(|index| context.get_result(index)).collect::<Vec<_>>();
    let results = results.into_iter().map(|value| context.get_value_scalar(value)).collect::<Result<Vec<_>>>()?;
    context.emit(move |machine| {
        for (&result, count) in results.iter().zip(machine.core.vector.consumed_record_counts) {
            machine.set_bits(result, count as u64);
        }
        Ok(())
    })
}
