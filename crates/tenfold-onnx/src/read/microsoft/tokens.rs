//! Operators on runs of tokens, and on their alignment in time.

use tenfold_ir::expr::Expr;
use tenfold_ir::{BinaryOp, DType, ScatterOp};

use crate::read::call::{Call, Outcome, only_if};

/// `NGramRepeatBlock`: no score for a token that would complete a run of tokens that its sample already has.
pub fn block_repeats(call: &mut Call<'_, '_>) -> Outcome {
    let len = call.count("ngram_size")?;
    call.composite(0, |[tokens, scores], _| {
        let starts = (tokens.size(1) - (len - 1)).max(0).iota();
        let offsets = tokens.integer(len - 1).iota();
        let openings = tokens.gather(1, starts.unsqueeze([1]) + offsets);
        let latest = tokens.gather(1, (offsets + starts.size(0)).min(tokens.size(1) - 1));
        let differences = openings
            .equal(latest.unsqueeze([1]))
            .logical_not()
            .to_i64()
            .sum(2);
        let bounds = scores
            .number(f64::INFINITY)
            .unless(differences.equal(0), f64::NEG_INFINITY);
        vec![scores.scatter_elements(
            1,
            ScatterOp::Min,
            tokens.gather(1, starts + (len - 1)),
            bounds,
        )]
    })
}

/// A body has some nodes for each length of a run, and models use 2 to 4.
const MAX_RUN: i64 = 16;

/// `NGramHashMapping`: for each token, hashes of the runs of two and more tokens that end in it.
pub fn hash_runs(call: &mut Call<'_, '_>) -> Outcome {
    let longest = call.count("max_ngram_size")?;
    only_if(
        (2..=MAX_RUN).contains(&longest),
        format_args!("with max_ngram_size={longest}"),
    )?;
    let heads = call.count("n_head_per_ngram")?;
    let padding: i64 = call.attributes.required("pad_id")?;
    let stops_at_ends = call.attributes.or("reset_on_eos", false)?;
    call.composite(4, |[tokens, factors, sizes], rest| {
        let [past, offsets, end, segments] = [0, 1, 2, 3].map(|index| rest[index]);
        let filler = end.map_or_else(
            || tokens.integer(padding).cast(tokens.dtype()),
            Expr::scalar,
        );
        let history = tokens.integer(longest - 1);
        let all = past
            .unwrap_or_else(|| filler.expand(&[tokens.size(0), history]))
            .concat(1, &[tokens]);
        let mut mixed = tokens * factors.at(0, 0);
        let mut is_cut = filler.less(filler);
        let mut hashes = Vec::new();
        for distance in 1..longest {
            let earlier = all.slice(1, longest - 1 - distance, -distance);
            if let Some(end) = end.filter(|_| stops_at_ends) {
                is_cut = is_cut.or(earlier.equal(end.scalar()));
            }
            if let Some(segments) = segments {
                let places = (tokens.size(1).iota() - distance).max(0);
                is_cut = is_cut.or(segments.gather(1, places).equal(segments).logical_not());
            }
            mixed = mixed.binary(
                BinaryOp::BitXor,
                earlier.unless(is_cut, filler) * factors.at(0, distance),
            );
            hashes.push(mixed.unsqueeze([2]).modulo(sizes.slice(
                0,
                (distance - 1) * heads,
                distance * heads,
            )));
        }
        vec![
            tokens.builder().concat(2, &hashes).plus(offsets),
            all.slice(1, 1 - longest, i64::MAX),
        ]
    })
}

/// For each cell of a matrix of costs, whether its cheapest path came from the row above, and whether from the column
/// before. Both are `[diagonals, rows]`, since the cells of one diagonal do not depend on each other.
fn cheapest_moves(costs: Expr<'_>) -> [Expr<'_>; 2] {
    let rows = costs.size(0).iota();
    let diagonals = (costs.size(0) + costs.size(1) - 1).iota();
    let columns = diagonals.unsqueeze([1]) - rows;
    let within = columns.clip(0, costs.size(1) - 1);
    let skewed = costs
        .flat()
        .gather(0, rows * costs.size(1) + within)
        .only_where(columns.equal(within), f64::INFINITY);
    // What lies diagonally before a cell of the first row: the start, for the first of them.
    let corners = costs.number(f64::INFINITY).unless(diagonals.equal(0), 0.0);
    let unreached = costs.number(f64::INFINITY).expand(rows.shape());
    let results = costs
        .builder()
        .scan(&[unreached; 2], &[skewed, corners], |step| {
            let [last, before_last, own, corner] = [0, 1, 2, 3].map(|index| step[index]);
            let from_above =
                |sums, first| Expr::flat(first).concat(0, &[Expr::slice(sums, 0, 0, -1)]);
            let diagonal = from_above(before_last, corner);
            let above = from_above(last, costs.number(f64::INFINITY));
            let is_diagonal = diagonal.less(above).and(diagonal.less(last));
            let is_above = above.less(diagonal).and(above.less(last));
            let sums = last.unless(is_above, above).unless(is_diagonal, diagonal) + own;
            vec![sums, last, is_diagonal.or(is_above), is_above.logical_not()]
        });
    [results[2], results[3]]
}

/// `DynamicTimeWarping`: the rows and the columns of the cheapest path from one corner to the other.
pub fn warp_time(call: &mut Call<'_, '_>) -> Outcome {
    call.function(|x| {
        let costs = x.reshape_to(x.sizes(-2, None));
        let moves = x
            .builder()
            .stack(2, &cheapest_moves(costs).map(Expr::to_i64));
        let backward = x
            .builder()
            .scan(&[costs.shape() - 1], &[moves.size(0).iota()], |step| {
                let cell = step[0].max(0);
                vec![
                    step[0] - moves.gather(0, cell.total()).gather(0, cell.at(0, 0)),
                    step[0],
                ]
            });
        let cells = backward[1].strided_slice(0, -1, i64::MIN, -1);
        let is_inside = cells.at(1, 0).min(cells.at(1, 1)).greater_equal(0);
        cells
            .gather(0, is_inside.true_indices())
            .transpose(&[1, 0])
            .cast(DType::I32)
    })
}
