//! Divides traced nodes among the delegates.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tenfold_ir::NodeId;

use crate::trace::Runner;
use crate::{Delegate, Partition, StaticId, StaticNode, Trace};

const TOO_SMALL: &str = "its partition would be too small to pay for the copies";

/// Nodes that run as one step: a delegate's partition, or one node for the reference kernels.
pub struct Group<'a> {
    pub delegate: Option<usize>,
    pub partition: Partition<'a>,
}

/// A node that a delegate was offered and left.
#[derive(Clone, Copy)]
pub struct Left {
    pub node: NodeId,
    pub delegate: usize,
    pub reason: &'static str,
}

pub struct Grouping<'a> {
    pub trace: &'a Trace,
    pub nodes: Vec<&'a StaticNode>,
    pub wanted: &'a [StaticId],
    /// Without those that have failed.
    pub delegates: Vec<Option<&'a dyn Delegate>>,
    pub left: Vec<Left>,
}

impl<'a> Grouping<'a> {
    /// The groups that compute what is wanted, in order.
    pub fn groups(&mut self) -> Vec<Group<'a>> {
        self.drop_unneeded();
        let mut owners: Vec<_> = (0..self.nodes.len())
            .map(|node| self.owner(node, 0))
            .collect();
        let mut members = self.members(&owners);
        for index in 0..self.delegates.len() {
            let Some(delegate) = self.delegates[index].filter(|delegate| !delegate.shares_memory())
            else {
                continue;
            };
            let groups = self
                .with_boundaries(&members, &owners)
                .into_iter()
                .zip(&members);
            let own = Vec::from_iter(groups.filter(|(group, _)| group.delegate == Some(index)));
            // The caller asked for this delegate, so its best partition stays whatever that gains.
            if own.len() < 2 {
                continue;
            }
            let mut gains = Vec::from_iter(
                own.iter()
                    .map(|(group, nodes)| (delegate.gain(&group.partition), *nodes)),
            );
            gains.sort_by(|a, b| b.0.total_cmp(&a.0));
            let losing = gains[1..].iter().filter(|(gain, _)| *gain <= 0.0);
            for &node in losing.flat_map(|(_, nodes)| *nodes) {
                self.left.push(Left {
                    node: self.nodes[node].source,
                    delegate: index,
                    reason: TOO_SMALL,
                });
                owners[node] = self.owner(node, index + 1);
            }
            members = self.members(&owners);
        }
        self.with_boundaries(&members, &owners)
    }

    fn drop_unneeded(&mut self) {
        let mut is_needed = vec![false; self.trace.value_count()];
        self.wanted.iter().for_each(|id| is_needed[id.0] = true);
        self.nodes.reverse();
        self.nodes.retain(|node| {
            let stays = node.outputs.iter().any(|id| is_needed[id.0]);
            node.inputs
                .iter()
                .flatten()
                .for_each(|id| is_needed[id.0] |= stays);
            stays
        });
        self.nodes.reverse();
    }

    /// The first delegate from `first` on that takes a node.
    fn owner(&mut self, node: usize, first: usize) -> Option<usize> {
        let node = Some(self.nodes[node]).filter(|node| node.runner == Runner::Any)?;
        let delegates = self
            .delegates
            .iter()
            .enumerate()
            .skip(first)
            .filter_map(|(index, delegate)| Some((index, (*delegate)?)));
        for (index, delegate) in delegates {
            let Some(reason) = delegate.refusal(node, self.trace) else {
                return Some(index);
            };
            self.left.push(Left {
                node: node.source,
                delegate: index,
                reason,
            });
        }
        None
    }

    /// Runs the reference kernels' nodes as soon as they are ready, then lets the last delegate go as far as it can, and
    /// so on. That makes the partitions of the first ones few and large.
    fn members(&self, owners: &[Option<usize>]) -> Vec<Vec<usize>> {
        let queue_of =
            |node: usize| owners[node].map_or(0, |delegate| self.delegates.len() - delegate);
        let mut is_computed = vec![false; self.trace.value_count()];
        let mut readers = vec![Vec::new(); self.trace.value_count()];
        let mut missing = vec![0usize; self.nodes.len()];
        let mut ready = vec![BinaryHeap::new(); self.delegates.len() + 1];
        for (index, node) in self.nodes.iter().enumerate() {
            for id in node.inputs.iter().flatten().filter(|id| is_computed[id.0]) {
                readers[id.0].push(index);
                missing[index] += 1;
            }
            node.outputs.iter().for_each(|id| is_computed[id.0] = true);
            if missing[index] == 0 {
                ready[queue_of(index)].push(Reverse(index));
            }
        }

        let mut groups = Vec::new();
        while let Some(queue) = ready.iter().position(|queue| !queue.is_empty()) {
            let mut group = Vec::new();
            while let Some(Reverse(index)) = ready[queue].pop() {
                group.push(index);
                for &reader in self.nodes[index]
                    .outputs
                    .iter()
                    .flat_map(|id| &readers[id.0])
                {
                    missing[reader] -= 1;
                    if missing[reader] == 0 {
                        ready[queue_of(reader)].push(Reverse(reader));
                    }
                }
                if queue == 0 {
                    break;
                }
            }
            groups.push(group);
        }
        groups
    }

    fn with_boundaries(&self, members: &[Vec<usize>], owners: &[Option<usize>]) -> Vec<Group<'a>> {
        let (mut homes, mut leaves) = (
            vec![usize::MAX; self.trace.value_count()],
            vec![false; self.trace.value_count()],
        );
        self.wanted.iter().for_each(|id| leaves[id.0] = true);
        let mut groups = Vec::with_capacity(members.len());
        for (index, own) in members.iter().enumerate() {
            let nodes: Vec<_> = own.iter().map(|&node| self.nodes[node]).collect();
            let mut outputs: Vec<_> = nodes
                .iter()
                .flat_map(|node| node.outputs.iter().copied())
                .collect();
            outputs.iter().for_each(|id| homes[id.0] = index);
            let read = nodes
                .iter()
                .flat_map(|node| node.inputs.iter().flatten().copied());
            let mut inputs: Vec<_> = read
                .filter(|&id| homes[id.0] != index && self.trace[id].constant.is_none())
                .collect();
            inputs.iter().for_each(|id| leaves[id.0] = true);
            inputs.sort_unstable();
            inputs.dedup();
            outputs.sort_unstable();
            groups.push(Group {
                delegate: owners[own[0]],
                partition: Partition {
                    trace: self.trace,
                    nodes,
                    inputs,
                    outputs,
                },
            });
        }
        for group in groups.iter_mut().filter(|group| group.delegate.is_some()) {
            group.partition.outputs.retain(|id| leaves[id.0]);
        }
        groups
    }
}
