//! Makes one node of those that apply the same operator to the same operands.

use std::hash::{BuildHasher, RandomState};

use smallvec::SmallVec;
use tenfold_ir::{Attribute, NodeId, ValueId};

use super::{Builtin, EXACT};
use crate::driver::{Rewriter, for_each_graph};
use crate::queries::require;
use crate::scoped::Scoped;

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Makes one node of those that compute the same thing",
    run: |module, context| for_each_graph(module, context, &mut merge),
};

#[derive(PartialEq, Eq, Hash)]
struct Computation {
    operator: &'static str,
    attributes: Vec<(&'static str, Attribute)>,
    operands: SmallVec<[Option<ValueId>; 4]>,
    outputs: usize,
}

fn merge(rw: &mut Rewriter<'_>) {
    // Digests keep the table small enough for the cache.
    let mut seen = Scoped::default();
    let hasher = RandomState::new();
    rw.sweep(&mut |rw, node| {
        let computation = Computation::of(rw, node)?;
        let block = rw.node(node).block();
        let digest = hasher.hash_one(&computation);
        let is_twin = |other| {
            !rw.node(other).is_removed()
                && Computation::of(rw, other).as_ref() == Some(&computation)
        };
        let Some(earlier) = seen.get(rw, block, &digest, is_twin) else {
            seen.insert(block, digest, node);
            return None;
        };
        let results = rw.node(earlier).outputs().to_vec();
        rw.replace(node, &results)
    });
}

impl Computation {
    fn of(rw: &Rewriter<'_>, id: NodeId) -> Option<Computation> {
        let node = rw.node(id);
        require(node.bodies().is_empty() && rw.is_deterministic(id))?;
        let mut operands = SmallVec::from(node.inputs());
        if node.op().commutes() {
            operands.sort_unstable();
        }
        Some(Computation {
            operator: node.op().def().name,
            attributes: node.op().attributes(),
            operands,
            outputs: node.outputs().len(),
        })
    }
}
