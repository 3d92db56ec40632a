//! `Einsum`. A product of two operands becomes a matrix product, which the delegates have tuned kernels for.

use tenfold_ir::Op;
use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::transpose_matrices;

use crate::read::call::{Call, Outcome};

/// A label for each axis. Those of an ellipsis count down to 0 at its end, so that they broadcast.
fn labels(term: &str, ellipsis: usize) -> Option<Vec<u8>> {
    let (before, after, ellipsis) = term
        .split_once("...")
        .map_or((term, "", 0), |(before, after)| (before, after, ellipsis));
    let all: Vec<u8> = before
        .bytes()
        .chain((0..ellipsis as u8).rev())
        .chain(after.bytes())
        .collect();
    let are_letters = before
        .bytes()
        .chain(after.bytes())
        .all(|label| label.is_ascii_alphabetic());
    (are_letters && (0..all.len()).all(|axis| !all[..axis].contains(&all[axis]))).then_some(all)
}

/// The labels of the operands and the result, if each label is in at least two of them, and once in each.
fn as_product(equation: &str, ranks: [usize; 2]) -> Option<[Vec<u8>; 3]> {
    let equation = equation.replace(' ', "");
    let (operands, result) = equation.split_once("->")?;
    let (a, b) = operands.split_once(',')?;
    let hidden = |term: &str, rank: usize| rank.checked_sub(term.replace("...", "").len());
    let in_a = hidden(a, ranks[0])?;
    let in_b = hidden(b, ranks[1])?;
    let all = [
        labels(a, in_a)?,
        labels(b, in_b)?,
        labels(result, in_a.max(in_b))?,
    ];
    let is_shared = |label| all.iter().filter(|term| term.contains(label)).count() >= 2;
    ([all[0].len(), all[1].len()] == ranks && all.iter().flatten().all(is_shared)).then_some(all)
}

fn ordered<'b>(x: Expr<'b>, from: &[u8], to: &[u8]) -> Expr<'b> {
    let perm: Vec<_> = to
        .iter()
        .filter_map(|label| from.iter().position(|own| own == label))
        .collect();
    if perm.is_sorted() {
        x
    } else {
        x.transpose(&perm)
    }
}

pub fn einsum(call: &mut Call<'_, '_>) -> Outcome {
    let equation: &str = call.attributes.required("equation")?;
    let is_float_pair =
        call.inputs.len() == 2 && call.ty(0).dtype().is_some_and(|dtype| dtype.is_float());
    let ranks = call
        .ty(0)
        .rank()
        .zip(call.ty(1).rank())
        .filter(|_| is_float_pair);
    let Some([left, right, result]) = ranks.and_then(|ranks| as_product(equation, ranks.into()))
    else {
        return call.add(Op::Einsum {
            equation: equation.into(),
        });
    };
    let among = |labels: &[u8], other: &[u8], wanted| {
        labels
            .iter()
            .copied()
            .filter(|label| other.contains(label) == wanted)
            .collect::<Vec<_>>()
    };
    let rows = among(&result, &right, false);
    let columns = among(&result, &left, false);
    let summed = among(&left, &result, false);
    let batch = among(&among(&result, &left, true), &right, true);
    call.composite(0, |[a, b], _| {
        let [a, b] = [(a, &left, &rows), (b, &right, &columns)]
            .map(|(x, own, kept)| ordered(x, own, &[&batch[..], kept, &summed].concat()));
        let start = batch.len() as i64;
        let [a_end, b_end] = [&rows, &columns].map(|kept| start + kept.len() as i64);
        let [left, right] = [
            (a, a_end, b.sizes(b_end, None)),
            (b, b_end, a.sizes(a_end, None)),
        ]
        .map(|(x, end, depths)| {
            // A summed axis of size 1 stretches to the other operand's.
            let x = x.expand(depths);
            let merged = |axes: std::ops::Range<i64>| {
                axes.fold(x.integer(1), |count, axis| count * x.size(axis))
            };
            x.reshape_to(&[
                x.sizes(0, start),
                merged(start..end),
                merged(end..end + summed.len() as i64),
            ])
        });
        let y = left.matmul(transpose_matrices(right, batch.len() + 2));
        let y = y.reshape_to(&[
            y.sizes(0, start),
            a.sizes(start, a_end),
            b.sizes(start, b_end),
        ]);
        vec![ordered(y, &[batch, rows, columns].concat(), &result)]
    })
}
