//! The state of each pipe, and the credits that order its producer and its consumer.

use std::collections::VecDeque;

use foldhash::HashMap;
use ptobc::schema::cases::FixpipeLayout;
use ptobc::schema::{Pipe, Target};

use crate::checks::Token;
use crate::element::ElementType;
use crate::machine::{CoreId, Machine, SUBBLOCK_COUNT, Step};
use crate::ops::tile::ViewDescriptor;
use crate::ops::tile::accumulator::Scales;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    CubeToVector,
    VectorToCube,
}

/// The attributes of a pipe that do not depend on the direction.
#[derive(Clone, Copy)]
pub struct Configuration {
    pub slot_bytes: i64,
    pub slot_count: usize,
    /// The number of slots in the consumer's memory, if the pipe's own are in global memory.
    pub local_slot_count: usize,
    pub is_bidirectional: bool,
    pub conversion: Option<PushConversion>,
}

/// An `acc_push_epilogue`.
#[derive(Clone, Copy)]
pub struct PushConversion {
    pub layout: FixpipeLayout,
    /// `None` keeps the type of the accumulator.
    pub result_type: Option<ElementType>,
    pub has_relu: bool,
}

/// One core's end of one direction of a pipe.
#[derive(Clone, Copy)]
pub struct Endpoint {
    pub configuration: Configuration,
    /// The first slot, if the slots are in global memory. It has no sizes unless it is given as a view.
    pub global_slot: Option<ViewDescriptor>,
    /// The address of the slots in the consumer's memory.
    pub local_address: Option<i64>,
    pub scales: Scales,
    pub channel_index: usize,
    /// The number of slots that it has claimed or popped.
    pub entry_count: usize,
    pub freed_count: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Credit {
    /// The producer has filled a slot.
    Entry,
    /// The consumer has freed a group of slots.
    Space,
}

/// One direction of a pipe. Its ends agree on the direction and on the address of the slots.
struct Channel {
    slot_bytes: i64,
    slot_count: usize,
    /// Indexed by [`Credit`], and by the sub-block that sends or receives it.
    credits: [[VecDeque<Token>; SUBBLOCK_COUNT as usize]; 2],
}

/// A pipe of one core, by its `id` or by the number in its handle.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum PipeName {
    Id(i64),
    Handle(i64),
}

/// The indices of the channels at one address, in order of creation, and how many of them each core has opened.
type ChannelsAtAddress = (Vec<usize>, HashMap<CoreId, usize>);

#[derive(Default)]
pub struct Pipes {
    endpoints: Vec<Endpoint>,
    endpoint_indices: HashMap<(CoreId, PipeName, Direction), usize>,
    channels: Vec<Channel>,
    channels_by_address: HashMap<(Direction, i64), ChannelsAtAddress>,
}

/// An open endpoint, as one op uses it.
#[derive(Clone, Copy)]
pub struct Port {
    index: usize,
    is_split: bool,
}

impl Configuration {
    /// The number of slots that one [`Credit::Space`] stands for.
    fn get_credit_period(&self) -> usize {
        if self.slot_count <= 2 { self.slot_count } else { self.slot_count / 2 }
    }
}

impl Machine<'_> {
    pub fn get_endpoint_count(&self) -> usize {
        self.tile_state.pipes.endpoints.len()
    }

    /// Connects `endpoint` to the channel that the other cores open at the same address, under each of `names`.
    pub fn open_endpoint(&mut self, names: &[PipeName], direction: Direction, mut endpoint: Endpoint) -> Step {
        let Some(address) = endpoint.global_slot.map(|slot| slot.address).or(endpoint.local_address) else {
            return self.fail("the pipe has no memory for its slots");
        };
        // An endpoint costs memory until the block ends.
        self.count_steps(size_of::<Endpoint>() as u64 * 8)?;
        let Configuration { slot_bytes, slot_count, .. } = endpoint.configuration;
        let pipes = &mut self.tile_state.pipes;
        let (channel_indices, opened_counts) = pipes.channels_by_address.entry((direction, address)).or_default();
        let opened_count = opened_counts.entry(self.core.id).or_default();
        if *opened_count == channel_indices.len() {
            channel_indices.push(pipes.channels.len());
            pipes.channels.push(Channel { slot_bytes, slot_count, credits: Default::default() });
        }
        endpoint.channel_index = channel_indices[*opened_count];
        *opened_count += 1;
        pipes
            .endpoint_indices
            .extend(names.iter().map(|&name| ((self.core.id, name, direction), pipes.endpoints.len())));
        pipes.endpoints.push(endpoint);
        let &Channel { slot_bytes: other_bytes, slot_count: other_count, .. } = &pipes.channels[endpoint.channel_index];
        if (other_bytes, other_count) != (slot_bytes, slot_count) {
            return self.fail(format_args!(
                "the pipe has {slot_count} slots of {slot_bytes} bytes, but its other end has {other_count} of {other_bytes}"
            ));
        }
        Ok(())
    }

    /// The current core's end of the pipe `name`, which it produces for or consumes from.
    pub fn get_port(&self, name: PipeName, is_producer: bool, is_split: bool) -> Step<Port> {
        let is_from_cube = is_producer == (self.core.id == CoreId::Cube);
        let direction = if is_from_cube { Direction::CubeToVector } else { Direction::VectorToCube };
        match self.tile_state.pipes.endpoint_indices.get(&(self.core.id, name, direction)) {
            Some(&index) => Ok(Port { index, is_split }),
            None => self.fail("its pipe is not initialized for this direction"),
        }
    }

    pub fn get_endpoint(&mut self, port: Port) -> &mut Endpoint {
        &mut self.tile_state.pipes.endpoints[port.index]
    }

    pub fn is_a5(&self) -> bool {
        self.environment.module.target() == Some(Target::A5)
    }

    /// The sub-blocks whose credits the current core sends or needs. Without a split, the cube core of an A5 addresses
    /// sub-block 0, and that of an A2/A3 each one that runs.
    fn list_subblocks(&self, port: Port) -> Vec<usize> {
        let is_addressed = |subblock| match self.core.id {
            CoreId::Vector(own_subblock) => subblock == own_subblock,
            CoreId::Cube => {
                subblock == 0 || port.is_split || !self.is_a5() && self.core_ids.contains(&CoreId::Vector(subblock))
            }
        };
        (0..SUBBLOCK_COUNT).filter(|&subblock| is_addressed(subblock)).map(usize::from).collect()
    }

    fn get_credits(&mut self, port: Port, credit: Credit, subblock: usize) -> &mut VecDeque<Token> {
        let channel_index = self.get_endpoint(port).channel_index;
        &mut self.tile_state.pipes.channels[channel_index].credits[credit as usize][subblock]
    }

    /// Sends `credit` once the earlier work of `pipe` is complete.
    pub fn send_credit(&mut self, port: Port, credit: Credit, pipe: Pipe) {
        let token = self.release_token(pipe);
        for subblock in self.list_subblocks(port) {
            self.get_credits(port, credit, subblock).push_back(token.clone());
        }
    }

    /// Makes `pipe` wait for `credit`. On A2/A3 the scalar unit waits, and with it every later op.
    fn wait_for_credit(&mut self, port: Port, credit: Credit, pipe: Pipe) -> Step {
        let subblocks = self.list_subblocks(port);
        if let Some(&subblock) = subblocks.iter().find(|&&subblock| self.get_credits(port, credit, subblock).is_empty())
        {
            let peer = if self.core.id == CoreId::Cube { CoreId::Vector(subblock as u8) } else { CoreId::Cube };
            let index = self.get_endpoint(port).entry_count;
            return match credit {
                Credit::Entry => {
                    self.wait(format_args!("it waits for entry {index} of its pipe, which {peer} never pushes"))
                }
                Credit::Space => self
                    .wait(format_args!("it waits for a slot for entry {index} of its pipe, which {peer} never frees")),
            };
        }
        for subblock in subblocks {
            let token = self.get_credits(port, credit, subblock).pop_front().unwrap_or_default();
            self.acquire_token(if self.is_a5() { pipe } else { Pipe::S }, &token);
        }
        Ok(())
    }

    /// Waits until the producer's next slot is free. Returns the endpoint as it was before the claim.
    pub fn claim_slot(&mut self, port: Port, pipe: Pipe) -> Step<Endpoint> {
        let endpoint = *self.get_endpoint(port);
        let reused_count = endpoint.entry_count.checked_sub(endpoint.configuration.slot_count);
        let phase = if self.is_a5() { reused_count } else { reused_count.and(Some(endpoint.entry_count)) };
        if phase.is_some_and(|phase| phase.is_multiple_of(endpoint.configuration.get_credit_period())) {
            self.wait_for_credit(port, Credit::Space, pipe)?;
        }
        self.get_endpoint(port).entry_count += 1;
        Ok(endpoint)
    }

    /// Waits for the consumer's next entry. Returns the endpoint as it was before the pop.
    pub fn pop_slot(&mut self, port: Port, pipe: Pipe) -> Step<Endpoint> {
        let endpoint = *self.get_endpoint(port);
        self.wait_for_credit(port, Credit::Entry, pipe)?;
        self.get_endpoint(port).entry_count += 1;
        Ok(endpoint)
    }

    /// Frees the oldest slot that is popped and not yet free, if there is one.
    pub fn free_slot(&mut self, port: Port, pipe: Pipe) {
        let endpoint = self.get_endpoint(port);
        if endpoint.freed_count < endpoint.entry_count {
            endpoint.freed_count += 1;
            if endpoint.freed_count.is_multiple_of(endpoint.configuration.get_credit_period()) {
                self.send_credit(port, Credit::Space, pipe);
            }
        }
    }
}
