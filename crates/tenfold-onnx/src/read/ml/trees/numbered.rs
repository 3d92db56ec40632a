//! `TreeEnsembleRegressor` and `TreeEnsembleClassifier`, the older form.

use std::collections::{HashMap, HashSet};

use tenfold_ir::expr::Expr;
use tenfold_ir::{DType, ScatterOp, Tensor};

use super::{AGGREGATES, Forest, TESTS, indices, misfit, missing_bits, reals};
use crate::ReadError;
use crate::error::refuse;
use crate::names::find;
use crate::read::Result;
use crate::read::call::{Call, Outcome, only_if};
use crate::read::ml::{Transform, best_label, integers_or_strings};

/// A list of floats, which may instead be a tensor.
fn floats_or_tensor(call: &mut Call<'_, '_>, name: &str) -> Result<Vec<f64>> {
    let listed = call.attributes.list::<Vec<f32>>(name)?;
    Ok(reals(call, &format!("{name}_as_tensor"))?
        .unwrap_or_else(|| listed.into_iter().map(f64::from).collect()))
}

/// The older form, in which a node has a number within its tree, and the votes name their leaves.
fn numbered(call: &mut Call<'_, '_>, prefix: &str) -> Result<Forest> {
    let modes = call.attributes.list::<Vec<String>>("nodes_modes")?;
    let mut of_nodes = |name| indices(call, name, modes.len());
    let trees = of_nodes("nodes_treeids")?;
    let numbers = of_nodes("nodes_nodeids")?;
    let features = call.attributes.list::<Vec<i64>>("nodes_featureids")?;
    let children: [Vec<i64>; 2] = [
        call.attributes.list("nodes_truenodeids")?,
        call.attributes.list("nodes_falsenodeids")?,
    ];
    let thresholds = floats_or_tensor(call, "nodes_values")?;
    let missing = missing_bits(call, modes.len())?;
    // A hint for the implementation.
    floats_or_tensor(call, "nodes_hitrates")?;
    if [
        features.len(),
        children[0].len(),
        children[1].len(),
        thresholds.len(),
    ] != [modes.len(); 4]
    {
        return Err(misfit("nodes_modes"));
    }

    let mut forest = Forest::default();
    let mut places = HashMap::new();
    let mut leaves = 0;
    for (node, mode) in modes.iter().enumerate() {
        let place = if mode == "LEAF" {
            !leaves
        } else {
            node as i32 - leaves
        };
        leaves += i32::from(place < 0);
        if places
            .insert((trees[node], i64::from(numbers[node])), place)
            .is_some()
        {
            refuse!(
                "tree {} has two nodes numbered {}",
                trees[node],
                numbers[node]
            );
        }
        if node == 0 || trees[node] != trees[node - 1] {
            forest.roots.push(place);
        }
    }
    if forest.roots.len() != trees.iter().collect::<HashSet<_>>().len() {
        refuse!("the nodes of each tree must be listed together");
    }
    let place = |tree, number| {
        places
            .get(&(tree, number))
            .copied()
            .ok_or_else(|| ReadError::Refused(format!("tree {tree} has no node {number}")))
    };
    for (node, mode) in modes.iter().enumerate().filter(|(_, mode)| *mode != "LEAF") {
        let Some(test) = find(TESTS, mode) else {
            refuse!("a node's mode cannot be {mode:?}")
        };
        let feature = features[node]
            .try_into()
            .map_err(|_| misfit("nodes_featureids"))?;
        forest.branches.push([
            feature,
            test | missing[node],
            place(trees[node], children[0][node])?,
            place(trees[node], children[1][node])?,
        ]);
        forest.thresholds.push(thresholds[node]);
    }

    let weights = floats_or_tensor(call, &format!("{prefix}_weights"))?;
    let mut leaves_of_trees: HashMap<i32, usize> = HashMap::new();
    places
        .iter()
        .filter(|(_, place)| **place < 0)
        .for_each(|(&(tree, _), _)| *leaves_of_trees.entry(tree).or_default() += 1);
    let mut of_votes = |name| indices(call, &format!("{prefix}_{name}"), weights.len());
    let trees = of_votes("treeids")?;
    let numbers = of_votes("nodeids")?;
    let targets = of_votes("ids")?;
    let votes =
        (0..weights.len()).map(|vote| Ok((!place(trees[vote], numbers[vote].into())?, vote)));
    let mut votes = votes.collect::<Result<Vec<_>>>()?;
    // Some exporters give branches votes too, which never count.
    votes.retain(|&(leaf, _)| leaf >= 0);
    votes.sort_unstable();
    let mut voters: HashMap<(i32, i32), HashSet<i32>> = HashMap::new();
    for &(leaf, vote) in &votes {
        voters
            .entry((trees[vote], targets[vote]))
            .or_default()
            .insert(leaf);
    }
    voters.retain(|(tree, _), leaves| leaves_of_trees.get(tree) == Some(&leaves.len()));
    forest.sure_targets = voters.into_keys().map(|(_, target)| target).collect();
    forest.leaves = (0..=leaves)
        .map(|leaf| votes.partition_point(|vote| vote.0 < leaf) as i32)
        .collect();
    (forest.votes, forest.weights) = votes
        .into_iter()
        .map(|(_, vote)| (targets[vote], weights[vote]))
        .unzip();
    Ok(forest)
}

fn with_base(scores: Expr<'_>, base: Vec<f64>) -> Expr<'_> {
    scores.plus(
        (!base.is_empty()).then(|| scores.constant(Tensor::vector(base)).cast(scores.dtype())),
    )
}

pub fn regressor(call: &mut Call<'_, '_>) -> Outcome {
    let forest = numbered(call, "target")?;
    let base = floats_or_tensor(call, "base_values")?;
    let transform = Transform::of(call)?;
    let aggregate = call
        .attributes
        .choice("aggregate_function", "SUM", |word| find(AGGREGATES, word))?;
    let targets = call.count("n_targets")? as usize;
    // One of several targets that gets no vote does not get its base either.
    let may_lack_base = targets > 1 && !base.is_empty();
    call.function(|x| {
        let unvoted = may_lack_base.then(|| forest.unvoted(x, targets)).flatten();
        let scores = with_base(forest.apply(x, targets, aggregate), base);
        let scores = unvoted.map_or(scores, |unvoted| scores.unless(unvoted, 0.0));
        transform
            .for_targets(targets)
            .apply(scores)
            .cast(DType::F32)
    })
}

pub fn classifier(call: &mut Call<'_, '_>) -> Outcome {
    let mut forest = numbered(call, "class")?;
    let mut base = floats_or_tensor(call, "base_values")?;
    let transform = Transform::of(call)?;
    let labels = integers_or_strings(call, "classlabels_int64s", "classlabels_strings")?;
    if labels.len() == 2 && forest.votes.contains(&1) {
        return second_class_decides(call, forest, base, transform, labels);
    }
    // Two classes may share one score, that of the second: a probability if no weight is negative, or else a margin.
    let is_shared = labels.len() == 2 && forest.votes.windows(2).all(|pair| pair[0] == pair[1]);
    let has_negative_weights = forest.weights.iter().any(|&weight| weight < 0.0);
    let is_probability = transform == Transform::None && !has_negative_weights;
    if is_shared {
        base.dedup();
        forest.votes.fill(0);
        only_if(
            base.len() <= 1 && matches!(transform, Transform::None | Transform::Logistic),
            "whose two classes share a score, with base values that differ or a post_transform other than LOGISTIC",
        )?;
    }
    // A class with neither a vote nor a base cannot win. Its score of 0 would, where the others are negative.
    let may_be_outvoted = !is_shared && base.is_empty() && has_negative_weights;
    call.composite(0, |[x], _| {
        let unvoted = may_be_outvoted
            .then(|| forest.unvoted(x, labels.len()))
            .flatten();
        let sums = with_base(
            forest.apply(
                x,
                if is_shared { 1 } else { labels.len() },
                (ScatterOp::Add, false),
            ),
            base,
        );
        let paired = |adds_to_one: bool| {
            (sums.number(u8::from(adds_to_one).into()) - sums).concat(1, &[sums])
        };
        let scores = if is_shared {
            paired(is_probability)
        } else {
            sums
        };
        // The label takes a shared score for a probability whatever the transform is.
        let candidates = if is_shared {
            paired(!has_negative_weights)
        } else {
            sums
        };
        let candidates = unvoted.map_or(candidates, |unvoted| {
            candidates.unless(unvoted, f64::NEG_INFINITY)
        });
        vec![
            best_label(candidates, labels),
            transform.apply(scores).cast(DType::F32),
        ]
    })
}

/// Two classes of which the second has votes. ONNX Runtime then picks by the second score alone.
fn second_class_decides(
    call: &mut Call<'_, '_>,
    forest: Forest,
    base: Vec<f64>,
    transform: Transform,
    labels: Tensor,
) -> Outcome {
    let is_alone = !forest.votes.contains(&0);
    only_if(
        forest.sure_targets.contains(&1) && base.len() <= 2,
        "whose second class has no tree that always votes for it",
    )?;
    let threshold = if is_alone && forest.weights.iter().all(|&weight| weight >= 0.0) {
        0.5
    } else {
        0.0
    };
    // With votes for both, integer labels are not looked up.
    let labels = if is_alone || labels.dtype() == DType::String {
        labels
    } else {
        Tensor::vector(vec![0i64, 1])
    };
    call.composite(0, |[x], _| {
        let unvoted = forest.unvoted(x, 2);
        let sums = forest.apply(x, 2, (ScatterOp::Add, false));
        let scores = match base[..] {
            [_, second] => {
                let margin = sums.slice(1, 0, 1) + second;
                (margin * -1.0).concat(1, &[margin])
            }
            [first] => with_base(sums, vec![first, 0.0]),
            _ => sums,
        };
        let scores = unvoted.map_or(scores, |unvoted| scores.unless(unvoted, 0.0));
        let is_second = scores.at(1, 1).greater(threshold).to_i64();
        vec![
            x.constant(labels).gather(0, is_second),
            transform.apply(scores).cast(DType::F32),
        ]
    })
}
