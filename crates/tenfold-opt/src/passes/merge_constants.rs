//! Makes one constant of those that are equal.

use std::collections::HashMap;

use tenfold_ir::{Tensor, ValueId};

use super::{Builtin, EXACT};
use crate::Purpose;
use crate::driver::{Rewriter, WEIGHT_BYTES, for_each_graph};

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Makes one constant of those that are equal",
    run: |module, context| for_each_graph(module, context, &mut merge),
};

/// All of a tensor's elements, since its own hash covers only the first.
type Elements<'a> = (&'a [u8], &'a [String]);

fn merge(rw: &mut Rewriter<'_>) {
    let is_wanted =
        |tensor: &&Tensor| rw.purpose == Purpose::Store || tensor.bytes().len() <= WEIGHT_BYTES;
    let mut alike: HashMap<_, Vec<(ValueId, &Tensor)>> = HashMap::new();
    for (value, tensor) in rw
        .values()
        .filter_map(|value| Some((value, rw.constant(value).filter(is_wanted)?)))
    {
        if rw
            .ty(value)
            .as_tensor()
            .is_some_and(|ty| ty.quantization.is_none())
        {
            alike
                .entry((tensor.dtype(), tensor.shape(), sample(tensor)))
                .or_default()
                .push((value, tensor));
        }
    }
    let mut twins = Vec::new();
    for group in alike.into_values().filter(|group| group.len() > 1) {
        let mut first_with: HashMap<Elements<'_>, ValueId> = HashMap::new();
        for (value, tensor) in group {
            let strings = tensor.as_slice::<String>().unwrap_or_default();
            let first = *first_with.entry((tensor.bytes(), strings)).or_insert(value);
            twins.extend((first != value).then_some((value, first)));
        }
    }
    twins.sort_unstable();
    for (twin, first) in twins {
        rw.edit().replace_uses(twin, first);
        rw.release(vec![twin]);
    }
}

/// Enough to tell most weights apart without reading them.
fn sample(tensor: &Tensor) -> &[u8] {
    &tensor.bytes()[..tensor.bytes().len().min(64)]
}
