//! Makes one `split` of slices that together take all of an axis. Only for a module that is stored, since a slice costs
//! a delegate nothing.

use tenfold_ir::geometry::slice_range;
use tenfold_ir::{NodeId, Op, Use};

use super::{Builtin, EXACT};
use crate::Purpose;
use crate::driver::{Rewriter, apply};
use crate::patterns::slices::ranges;
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Makes one split of slices that together take all of an axis",
    run: |module, context| apply(module, context, &mut rule),
};

/// Keeps the search among a value's readers in constant time.
const MAX_READERS: usize = 16;

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    require(rw.purpose == Purpose::Store)?;
    let (axis, 0, _) = part(rw, node)? else {
        return None;
    };
    let x = rw
        .input(node, 0)
        .filter(|&x| rw.value(x).uses().len() <= MAX_READERS)?;
    // The split goes where all of the slices can see it.
    let producer = rw.node(rw.producer(x)?);
    let block = producer.block();
    let place = producer.next()?;
    let readers = rw.value(x).uses().filter_map(|place| {
        if let Use::Input(reader, 0) = place {
            Some(reader)
        } else {
            None
        }
    });
    let parts: Vec<_> = readers
        .filter(|&reader| rw.node(reader).block() == block)
        .filter_map(|reader| Some((reader, part(rw, reader)?)))
        .collect();

    let mut slices = Vec::new();
    let mut sizes = Vec::new();
    let mut covered = 0;
    while covered < rw.shape(x)?[axis].as_usize()? {
        let &(slice, (.., size)) = parts
            .iter()
            .find(|(_, (own, first, _))| (*own, *first) == (axis, covered))?;
        slices.push(slice);
        sizes.push(size as i64);
        covered += size;
    }
    require(slices.len() > 1)?;
    let sizes = rw.add_integers(&sizes);
    let split = rw.insert_node(
        place,
        Op::Split { axis: axis as i64 },
        &[Some(x), Some(sizes)],
        slices.len(),
    );
    let outputs = rw.node(split).outputs().to_vec();
    for (&slice, output) in slices.iter().zip(outputs) {
        rw.take_over(rw.output(slice)?, output);
    }
    slices.into_iter().for_each(|slice| rw.remove(slice));
    Some(())
}

/// The axis, the first index and the length of a slice that takes a run of one axis of constant size.
fn part(rw: &Rewriter<'_>, node: NodeId) -> Option<(usize, usize, usize)> {
    let [range] = ranges(rw, node)?[..] else {
        return None;
    };
    let size = rw
        .shape(rw.input(node, 0)?)?
        .get(range.axis as usize)?
        .as_usize()?;
    let (first, length) = slice_range(size, range.start, range.end, 1);
    (range.step == 1 && length > 0).then_some((range.axis as usize, first, length))
}
