//! Rules of matrix products and the layers made of them.

use super::site::tensor;
use super::sizes::{broadcast, exact_div, mul, unify, unknown_dims};
use super::{Result, Site, ensure};
use crate::op::Class;
use crate::{Cell, Dim, Direction, Type};

pub fn matmul(site: &Site<'_>) -> Result {
    let dtype = site.common([0, 1], Class::Number)?;
    Ok(tensor(dtype, matmul_shape(site)?))
}

pub fn matmul_shape(site: &Site<'_>) -> Result<Option<Vec<Dim>>> {
    let Some((a, b)) = site.at_least(0, 1)?.zip(site.at_least(1, 1)?) else {
        return Ok(None);
    };
    let (a_batch, a_matrix) = a.split_at(a.len().saturating_sub(2));
    let (b_batch, b_matrix) = b.split_at(b.len().saturating_sub(2));
    let (rows, depth) = a_matrix.split_at(a_matrix.len() - 1);
    ensure!(
        !depth[0].provably_differs(&b_matrix[0]),
        "the inner sizes of {a:?} and {b:?} differ"
    );
    Ok(broadcast(Some(a_batch), Some(b_batch))?
        .map(|batch| [&batch, rows, &b_matrix[1..]].concat()))
}

pub fn gemm(site: &Site<'_>, transpose_a: bool, transpose_b: bool) -> Result {
    let matrix = |index, is_transposed| {
        site.ranked(index)
            .map(|[a, b]| if is_transposed { [b, a] } else { [a, b] })
    };
    let [rows, a_depth] = matrix(0, transpose_a)?;
    let [b_depth, columns] = matrix(1, transpose_b)?;
    unify(&a_depth, &b_depth, "the inner sizes")?;
    let shape = vec![rows, columns];
    site.expect_broadcast(2, Some(&shape))?;
    Ok(tensor(site.common(0..3, Class::Number)?, Some(shape)))
}

pub fn attention(site: &Site<'_>) -> Result {
    let dtype = site.common(0..4, Class::Float)?;
    let [batch, heads, queries, depth] = site.ranked(0)?;
    let [key_batch, groups, keys, key_depth] = site.ranked(1)?;
    let [value_batch, value_groups, values, value_depth] = site.ranked(2)?;
    unify(&depth, &key_depth, "the depths of query and key")?;
    let groups = unify(&groups, &value_groups, "the head counts of key and value")?;
    if heads != groups {
        exact_div(&heads, &groups, "the head counts of query and key")?;
    }
    let mask = if site.has(3) {
        site.shape(3).map_or(unknown_dims(4), <[Dim]>::to_vec)
    } else {
        Vec::new()
    };
    ensure!(
        mask.len() <= 4,
        "input `mask` is {}, expected rank 4 or less",
        site.ty(3)
    );
    // Each operand says something of the scores, and they are broadcast together.
    let along_keys = |batch, length| vec![batch, 1.into(), 1.into(), length];
    let mut scores = vec![batch, heads, queries, 1.into()];
    for part in [
        along_keys(key_batch, keys),
        along_keys(value_batch, values),
        mask,
    ] {
        scores = broadcast(Some(&scores), Some(&part))?.unwrap_or_default();
    }
    scores[3] = value_depth;
    Ok(tensor(dtype, Some(scores)))
}

pub fn recurrent(site: &Site<'_>, cell: Cell, direction: Direction) -> Result<Vec<Type>> {
    let dtype = site.common([0, 1, 2, 3, 5, 6, 7], Class::Float)?;
    let uses_cell_state = site.has(6) || site.has(7) || site.outputs > 2;
    ensure!(
        cell == Cell::Lstm || !uses_cell_state,
        "only an LSTM has a cell state and peepholes"
    );
    let gates = match cell {
        Cell::Simple => 1,
        Cell::Gru | Cell::GruLinearBeforeReset => 3,
        Cell::Lstm => 4,
    };
    let directions = Dim::from(if direction == Direction::Both { 2 } else { 1 });
    let [time, batch, features] = site.ranked(0)?;
    let [_, _, hidden] = site.ranked(2)?;
    let rows = |count: i64| mul(&hidden, &count.into());
    site.expect_shape(1, &[directions.clone(), rows(gates)?, features])?;
    site.expect_shape(2, &[directions.clone(), rows(gates)?, hidden.clone()])?;
    site.expect_shape(3, &[directions.clone(), rows(2 * gates)?])?;
    site.expect(4, Class::Index)?;
    site.expect_shape(4, std::slice::from_ref(&batch))?;
    site.expect_shape(7, &[directions.clone(), rows(3)?])?;
    let state = vec![directions, batch, hidden];
    site.expect_shape(5, &state)?;
    site.expect_shape(6, &state)?;
    let steps = tensor(dtype, Some([&[time], &state[..]].concat()));
    Ok(vec![
        steps,
        tensor(dtype, Some(state.clone())),
        tensor(dtype, Some(state)),
    ])
}

pub fn dft(site: &Site<'_>, axis: i64, onesided: bool) -> Result {
    site.expect(0, Class::Float)?;
    let length = site.has(1).then(|| site.scalar(1)).transpose()?;
    if let Some(length) = length.as_ref().and_then(Dim::as_i64) {
        ensure!(length > 0, "the length is not positive");
    }
    let Some(x) = site.at_least(0, 2)? else {
        return Ok(site.like(0, None));
    };
    let axis = super::sizes::axis(axis, x.len())?;
    let last = x.len() - 1;
    let has_parts = x[last]
        .as_usize()
        .is_none_or(|parts| parts == 1 || parts == 2);
    ensure!(
        axis != last && has_parts,
        "input `x` is {}, expected a last axis of 1 or 2 after the signal",
        site.ty(0)
    );
    let mut shape = x.to_vec();
    let length = length.unwrap_or_else(|| x[axis].clone());
    shape[axis] = if onesided {
        length
            .as_usize()
            .map_or(Dim::UNKNOWN, |n| (n / 2 + 1).into())
    } else {
        length
    };
    shape[last] = 2.into();
    Ok(site.like(0, Some(shape)))
}

pub fn determinant(site: &Site<'_>) -> Result {
    site.expect(0, Class::Float)?;
    let Some([batch @ .., rows, columns]) = site.at_least(0, 2)? else {
        return Ok(site.like(0, None));
    };
    ensure!(
        !rows.provably_differs(columns),
        "input `x` is {}, expected square matrices",
        site.ty(0)
    );
    Ok(site.like(0, Some(batch.to_vec())))
}

pub fn routed_matmul(site: &Site<'_>) -> Result {
    let dtype = site.common([0, 1], Class::Float)?;
    site.expect(2, Class::Index)?;
    let [rows, depth] = site.ranked(0)?;
    let [_, columns, own_depth] = site.ranked(1)?;
    let [routes] = site.ranked(2)?;
    unify(&depth, &own_depth, "the summed sizes")?;
    let rows = unify(&rows, &routes, "the numbers of rows and routes")?;
    Ok(tensor(dtype, Some(vec![rows, columns])))
}
