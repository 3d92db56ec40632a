//! A table whose entries are seen where the values of their block are.

use std::collections::HashMap;
use std::hash::Hash;
use std::iter::successors;

use tenfold_ir::{BlockId, Graph, Op};

/// Filled during a sweep, it gives only what was defined before the current node, in a block that this node can see.
pub struct Scoped<K, V>(HashMap<BlockId, HashMap<K, V>>);

impl<K, V> Default for Scoped<K, V> {
    fn default() -> Self {
        Scoped(HashMap::new())
    }
}

impl<K: Eq + Hash, V: Copy> Scoped<K, V> {
    pub fn insert(&mut self, block: BlockId, key: K, value: V) {
        self.0.entry(block).or_default().insert(key, value);
    }

    /// The innermost entry for `key` that `is_usable`.
    pub fn get(
        &self,
        graph: &Graph,
        block: BlockId,
        key: &K,
        is_usable: impl Fn(V) -> bool,
    ) -> Option<V> {
        visible_blocks(graph, block).find_map(|block| {
            self.0
                .get(&block)?
                .get(key)
                .copied()
                .filter(|&entry| is_usable(entry))
        })
    }
}

/// A block and those around it, as far as the body of a composite.
pub fn visible_blocks(graph: &Graph, block: BlockId) -> impl Iterator<Item = BlockId> {
    successors(Some(block), |&block| {
        let owner = graph.node(graph.block(block).owner()?);
        (!matches!(owner.op(), Op::Composite { .. })).then(|| owner.block())
    })
}
