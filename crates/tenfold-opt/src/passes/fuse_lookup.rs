//! Turns the product of one-hot rows with a constant table into a look-up. Only for a module that is run, since
//! older versions of the formats cannot clip integers.

use tenfold_ir::{CompareOp, DType, NodeId, Op, Tensor, ValueId};

use super::{Builtin, ROUNDING};
use crate::Purpose;
use crate::driver::{Rewriter, apply};
use crate::queries::{is_one, require};

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Turns the product of one-hot rows with a table into a look-up",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    require(rw.purpose == Purpose::Run && *rw.op(node) == Op::MatMul)?;
    let table = rw
        .input(node, 1)
        .filter(|&table| rw.sole_reader(table).is_some())?;
    let table = rw
        .constant(table)
        .filter(|table| table.dtype() == DType::F32)?;
    let &[rows, columns] = table.shape() else {
        return None;
    };
    let column = one_hot_indices(rw, rw.input(node, 0)?, rows)?;
    let limits = match rw.ty(column).dtype()? {
        DType::I32 => [-1, i32::try_from(rows).ok()?].map(Tensor::scalar),
        DType::I64 => [-1, i64::try_from(rows).ok()?].map(Tensor::scalar),
        _ => return None,
    };

    // In the product, one infinite entry would spoil all rows.
    let mut entries: Vec<_> = table
        .bytes()
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(f32::from_le_bytes)
        .collect();
    require(entries.iter().all(|entry| entry.is_finite()))?;
    // An index out of range gives zeros. Clipped to -1 or `rows`, it finds this added row from either end.
    entries.resize(entries.len() + columns, 0.0);
    let table = rw.add_constant(Tensor::new(&[rows + 1, columns], entries).ok()?);
    let [low, high] = limits.map(|limit| rw.add_constant(limit));
    let last_axis = rw.add_integers(&[-1]);
    let indices = rw.insert(node, Op::Squeeze, &[column, last_axis]);
    let clipped = rw.insert(node, Op::Clip, &[indices, low, high]);
    rw.rewrite(node, Op::Gather { axis: 0 }, &[table, clipped])
}

/// The indices, with a last axis of size 1, in `cast(indices == [0, 1, …, depth - 1])`.
fn one_hot_indices(rw: &Rewriter<'_>, value: ValueId, depth: usize) -> Option<ValueId> {
    let cast = rw
        .private_producer(value)
        .filter(|&cast| matches!(rw.op(cast), Op::Cast { .. }))?;
    let test = rw.producer_with(
        rw.input(cast, 0)?,
        &Op::Compare {
            kind: CompareOp::Equal,
        },
    )?;
    [(0, 1), (1, 0)].into_iter().find_map(|(first, second)| {
        let indices = rw.input(test, first)?;
        let classes = rw.constant(rw.input(test, second)?)?;
        require(
            is_one(rw.shape(indices)?.last()?)
                && classes.rank() <= rw.rank(indices)?
                && classes.shape().last() == Some(&depth),
        )?;
        classes
            .to_i64s()
            .ok()?
            .into_iter()
            .eq(0..depth as i64)
            .then_some(indices)
    })
}
