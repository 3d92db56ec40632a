//! Classification losses.

use tenfold_ir::{Op, ReduceOp};

use crate::read::call::{Call, Outcome};

/// The negative log likelihood of the labels, from log probabilities or from scores.
pub fn likelihood(call: &mut Call<'_, '_>) -> Outcome {
    let reduction = call
        .attributes
        .choice("reduction", "mean", |word| match word {
            "none" => Some(None),
            "sum" => Some(Some(ReduceOp::Sum)),
            "mean" => Some(Some(ReduceOp::Mean)),
            _ => None,
        })?;
    let ignored = call.attributes.optional::<i64>("ignore_index")?;
    let takes_scores = call.operator() == "SoftmaxCrossEntropyLoss";
    call.composite(1, |[x, labels], class_weights| {
        let logs = if takes_scores {
            x.widened().apply(Op::Softmax { axis: 1, log: true }, &[])
        } else {
            x.widened()
        };
        let labels = labels.to_i64();
        let is_ignored = ignored.map(|label| labels.equal(labels.integer(label)));
        let labels = is_ignored.map_or(labels, |is_ignored| labels.unless(is_ignored, 0.0));
        let picked = logs
            .apply(Op::GatherElements { axis: 1 }, &[labels.unsqueeze([1])])
            .reshape_like(labels);
        let weights = match class_weights[0] {
            Some(weights) => weights.widened().gather(0, labels),
            None => picked.number(1.0).expand(labels.shape()),
        };
        let [losses, weights] = [picked.negated() * weights, weights]
            .map(|all| is_ignored.map_or(all, |is_ignored| all.unless(is_ignored, 0.0)));
        let loss = match reduction {
            None => losses,
            Some(ReduceOp::Sum) => losses.total(),
            Some(_) => losses.total() / weights.total(),
        };
        [loss]
            .into_iter()
            .chain(takes_scores.then_some(logs))
            .map(|result| result.cast(x.dtype()))
            .collect()
    })
}
