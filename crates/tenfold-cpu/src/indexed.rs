//! The kernels that read positions from the data, and so have to check them.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use tenfold_ir::limits::MAX_POINTS_OF_A_SIDE;
use tenfold_kernels::{AxisSplit, BoxSampling, Cpu, Elements, PackedMatrix, routed_product, take};
use tenfold_runtime::EvalError;
use tenfold_tensor::Shape;

use crate::scatters::Combiner;

/// All indices are row-major `i64`.
pub enum Indexed {
    /// Takes slices of its first input at this many indices.
    Gather(AxisSplit, usize),
    /// Takes elements of so many bytes from its first input.
    GatherElements(Elements, usize),
    /// Reads the input, the indices and the updates.
    ScatterElements(Elements, Combiner),
    /// Turns this many tuples of indices into these axes into one index each.
    Flatten(usize, Shape),
    /// Reads this many flattened indices, and for each a slice of so many bytes to combine with the output's.
    ScatterSlices(Combiner, usize, usize),
    /// Reads the images, then this many boxes and the image of each.
    Boxes(BoxSampling, usize),
    /// Reads this many rows, and for each the index of the matrix that multiplies it.
    Routed(Arc<Vec<Arc<PackedMatrix>>>, usize),
    /// From the lengths of `[steps, sequences]`, whether each step is within its sequence.
    WithinLengths([usize; 2]),
}

fn position(index: i64, size: usize) -> Result<usize, EvalError> {
    match index + if index < 0 { size as i64 } else { 0 } {
        position @ 0.. if position < size as i64 => Ok(position as usize),
        _ => Err(EvalError::new(format!(
            "index {index} is out of range for an axis of size {size}"
        ))),
    }
}

fn check(indices: &[i64], size: usize) -> Result<(), EvalError> {
    indices
        .iter()
        .try_for_each(|&index| position(index, size).map(drop))
}

impl Indexed {
    pub fn run(&self, cpu: &Cpu, inputs: &[&[u8]], output: &mut [u8]) -> Result<(), EvalError> {
        let integers = |input: usize| cast_slice::<u8, i64>(inputs[input]);
        match *self {
            Indexed::Gather(shape, count) => {
                let (indices, size) = (&integers(1)[..count], shape.size as i64);
                check(indices, shape.size)?;
                let index =
                    |at: usize| (indices[at] + if indices[at] < 0 { size } else { 0 }) as usize;
                take(cpu, shape, count, index, inputs[0], output);
            }
            Indexed::GatherElements(elements, size) => {
                let gather = match size {
                    1 => Elements::gather::<1>,
                    2 => Elements::gather::<2>,
                    4 => Elements::gather::<4>,
                    _ => Elements::gather::<8>,
                };
                if !gather(&elements, cpu, inputs[0], integers(1), output) {
                    check(integers(1), elements.shape.size)?;
                }
            }
            Indexed::ScatterElements(elements, combiner) => {
                if !(combiner.elements)(elements, cpu, inputs, output) {
                    check(integers(1), elements.shape.size)?;
                }
            }
            Indexed::Flatten(count, ref sizes) => {
                let tuples = integers(0).chunks_exact(sizes.len()).take(count);
                for (flat, tuple) in cast_slice_mut::<u8, i64>(output).iter_mut().zip(tuples) {
                    let step = |flat, (&index, &size)| {
                        position(index, size).map(|position| flat * size + position)
                    };
                    *flat = tuple.iter().zip(sizes).try_fold(0, step)? as i64;
                }
            }
            Indexed::ScatterSlices(combiner, count, bytes) => {
                for (&index, slice) in integers(0)[..count]
                    .iter()
                    .zip(inputs[1].chunks_exact(bytes))
                {
                    (combiner.slice)(&mut output[index as usize * bytes..][..bytes], slice);
                }
            }
            Indexed::Boxes(
                sampling @ BoxSampling {
                    shape: [batch, ..], ..
                },
                count,
            ) => {
                let (boxes, owners) = (
                    &cast_slice::<u8, f32>(inputs[1]).as_chunks().0[..count],
                    &integers(2)[..count],
                );
                if let Some(image) = owners
                    .iter()
                    .find(|image| !(0..batch as i64).contains(image))
                {
                    return Err(EvalError::new(format!(
                        "a box lies in image {image}, but there are {batch}"
                    )));
                }
                if boxes
                    .iter()
                    .any(|&corners| sampling.points_of_a_side(corners) > MAX_POINTS_OF_A_SIDE)
                {
                    let cause =
                        format!("a box needs more than {MAX_POINTS_OF_A_SIDE} points along a side");
                    return Err(EvalError::new(cause));
                }
                sampling.run(
                    cpu,
                    cast_slice(inputs[0]),
                    (boxes, owners),
                    cast_slice_mut(output),
                );
            }
            Indexed::Routed(ref matrices, rows) => {
                let routes = integers(1)[..rows]
                    .iter()
                    .map(|&route| position(route, matrices.len()));
                let routes: Vec<usize> = routes.collect::<Result<_, _>>()?;
                routed_product(
                    cpu,
                    matrices,
                    &routes,
                    cast_slice(inputs[0]),
                    cast_slice_mut(output),
                );
            }
            Indexed::WithinLengths([steps, sequences]) => {
                let lengths = &integers(0)[..sequences];
                if let Some(length) = lengths
                    .iter()
                    .find(|length| !(0..=steps as i64).contains(length))
                {
                    return Err(EvalError::new(format!(
                        "a sequence has length {length}, but there are {steps} steps"
                    )));
                }
                for (step, flags) in (0..).zip(output.chunks_exact_mut(sequences)) {
                    flags
                        .iter_mut()
                        .zip(lengths)
                        .for_each(|(flag, &length)| *flag = u8::from(step < length));
                }
            }
        }
        Ok(())
    }
}
