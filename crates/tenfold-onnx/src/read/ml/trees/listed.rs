//! `TreeEnsemble`, the newer form.

use super::{AGGREGATES, EQUAL, Forest, TESTS, indices, misfit, missing_bits, reals};
use crate::error::refuse;
use crate::read::Result;
use crate::read::call::{Call, Outcome};
use crate::read::ml::Transform;

fn coded<T: Copy>(
    call: &mut Call<'_, '_>,
    name: &str,
    default: usize,
    table: crate::names::Table<T>,
) -> Result<T> {
    let code = call.attributes.or(name, default)?;
    let Some(&(_, meaning)) = table.get(code) else {
        refuse!("attribute {name:?} cannot be {code}")
    };
    Ok(meaning)
}

/// The newer form, in which nodes and leaves are listed apart. A test for a set becomes a chain of tests for equality.
pub fn ensemble(call: &mut Call<'_, '_>) -> Outcome {
    let thresholds = reals(call, "nodes_splits")?.unwrap_or_default();
    let weights = reals(call, "leaf_weights")?.unwrap_or_default();
    let len = thresholds.len();
    let members = reals(call, "membership_values")?.unwrap_or_default();
    let modes = reals(call, "nodes_modes")?
        .filter(|modes| modes.len() == len)
        .ok_or_else(|| misfit("nodes_modes"))?;
    let mut children = |side| -> Result<Vec<i32>> {
        let numbers = indices(call, &format!("nodes_{side}nodeids"), len)?;
        let are_leaves = indices(call, &format!("nodes_{side}leafs"), len)?;
        Ok(numbers
            .into_iter()
            .zip(are_leaves)
            .map(|(number, is_leaf)| if is_leaf == 0 { number } else { !number })
            .collect())
    };
    let passed = children("true")?;
    let failed = children("false")?;
    let features = indices(call, "nodes_featureids", len)?;
    let missing = missing_bits(call, len)?;
    let roots = indices(call, "tree_roots", None)?;
    let votes = indices(call, "leaf_targetids", weights.len())?;
    if roots
        .iter()
        .chain(&passed)
        .chain(&failed)
        .any(|&place| place >= len as i32)
    {
        return Err(misfit("nodes_splits").into());
    }
    let branches = vec![[0; 4]; len];
    let leaves = (0..=weights.len() as i32).collect();
    let mut forest = Forest {
        roots,
        branches,
        thresholds,
        leaves,
        votes,
        weights,
        ..Forest::default()
    };
    let mut sets = members.split(|member| member.is_nan());
    for (node, mode) in modes.into_iter().enumerate() {
        let branch = |test, otherwise| {
            [
                features[node],
                test | missing[node],
                passed[node],
                otherwise,
            ]
        };
        forest.branches[node] = match (TESTS.get(mode as usize), mode as usize == TESTS.len()) {
            (Some(&(_, test)), _) => branch(test, failed[node]),
            (None, true) => {
                let mut next = failed[node];
                for &member in sets.next().ok_or_else(|| misfit("membership_values"))? {
                    forest.branches.push(branch(EQUAL, next));
                    forest.thresholds.push(member);
                    next = forest.branches.len() as i32 - 1;
                }
                branch(0, next)
            }
            (None, false) => refuse!("a node's mode cannot be {mode}"),
        };
    }
    call.tensor("nodes_hitrates")?;
    let aggregate = coded(call, "aggregate_function", 1, AGGREGATES)?;
    let transform = coded(call, "post_transform", 0, Transform::ALL)?;
    let targets = call.count("n_targets")? as usize;
    call.function(|x| {
        transform
            .for_targets(targets)
            .apply(forest.apply(x, targets, aggregate))
            .cast(x.dtype())
    })
}
