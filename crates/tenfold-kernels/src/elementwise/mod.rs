//! A chain of elementwise functions over whole arrays.

mod shortcuts;

use std::sync::Arc;

use smallvec::SmallVec;

use shortcuts::{Shortcut, quantize};

use crate::chain::{Plane, Program};
use crate::copy::copy_plane;
use crate::cpu::Shared;
use crate::scratch::with_scratch;
use crate::simd::{Vector, dispatch};
use crate::sizes::dense_strides;
use crate::walk::{Tile, Walk};
use crate::{Affine, ByteTable, Chain, Cpu, Encoding, Operand};

/// Computes a row-major array from strided inputs, in one pass over memory.
#[derive(Clone, Debug)]
pub struct Elementwise {
    program: Program,
    /// The inputs, then the output.
    walk: Walk,
    inputs: SmallVec<[Encoding; 4]>,
    output: Encoding,
    shortcut: Option<Shortcut>,
}

impl Elementwise {
    /// Each input has its encoding and its strides, which are 0 along the axes where it is broadcast.
    pub fn new(
        chain: &Chain,
        shape: &[usize],
        inputs: &[(Encoding, &[usize])],
        output: Encoding,
    ) -> Self {
        assert!(
            !chain.is_empty()
                && chain.reads_only(inputs.len())
                && chain.reads(Operand::Source) == 0
        );
        let dense = dense_strides(shape);
        let strides: Vec<&[usize]> = inputs
            .iter()
            .map(|&(_, strides)| strides)
            .chain([dense.as_slice()])
            .collect();
        let inputs: SmallVec<[_; 4]> = inputs.iter().map(|&(encoding, _)| encoding).collect();
        let walk = Walk::new(shape, &strides);
        let shortcut = Shortcut::of(chain, &walk, &inputs, output);
        Elementwise {
            program: Program::new(chain),
            walk,
            inputs,
            output,
            shortcut,
        }
    }

    /// Looks up each byte of one input with these strides.
    #[doc(hidden)]
    pub fn lookup(table: Arc<ByteTable>, shape: &[usize], strides: &[usize]) -> Self {
        let bytes = Encoding::Quantized(Affine::plain(false));
        Elementwise {
            program: Program::default(),
            walk: Walk::new(shape, &[strides, &dense_strides(shape)]),
            inputs: [bytes][..].into(),
            output: bytes,
            shortcut: Some(Shortcut::Table(table)),
        }
    }

    /// The same for `kept` of the `all` slices along the first axis that has several.
    #[must_use]
    pub fn part(&self, kept: usize, all: usize) -> Self {
        Elementwise {
            program: self.program.clone(),
            walk: self.walk.part(kept, all),
            inputs: self.inputs.clone(),
            shortcut: self.shortcut.clone(),
            ..*self
        }
    }

    /// About how long it takes on one thread.
    pub fn cycles(&self) -> usize {
        self.walk.len() / 16
            * if self.shortcut.is_some() {
                4
            } else {
                self.program.cycles_per_vector + 3 * self.inputs.len()
            }
    }

    /// Fills `output`. Each slice is aligned for its encoding.
    pub fn run(&self, cpu: &Cpu, inputs: &[&[u8]], output: &mut [u8]) {
        let walk = &self.walk;
        assert!(inputs.len() == self.inputs.len() && walk.len() <= self.output.count(output));
        assert!(
            (0..inputs.len())
                .all(|index| walk.reach(index) <= self.inputs[index].count(inputs[index]))
        );
        let output = Shared::new(output);
        // An input that lies across the output's order is read in blocks, which can be transposed.
        let has_transposed_input =
            (0..inputs.len()).any(|index| matches!(walk.strides(index), [1, (2..)]));
        let shape = if has_transposed_input {
            [64, 64]
        } else {
            walk.tile_of(3072)
        };
        // SAFETY: the tile lies within the reaches that were checked, and no other tile has its outputs.
        walk.for_each_tile(cpu, shape, self.cycles(), |tile| unsafe {
            dispatch!(cpu, V => self.tile::<V>(cpu, &tile, inputs, &output))
        });
    }

    /// # Safety
    /// The inputs and the output must be checked against the walk, and no other task may have this tile.
    unsafe fn tile<V: Vector>(
        &self,
        cpu: &Cpu,
        tile: &Tile<'_>,
        inputs: &[&[u8]],
        output: &Shared<u8>,
    ) {
        let input = |index: usize| {
            Plane::new(
                inputs[index],
                self.inputs[index],
                tile.offset(index),
                self.walk.strides(index),
            )
        };
        let (target, stride) = (
            output.at(tile.offset(inputs.len()) * self.output.size()),
            self.walk.strides(inputs.len())[0],
        );
        let shape = [tile.rows, tile.columns];
        // SAFETY: the caller vouches for the tile, and the scratch holds it.
        unsafe {
            match &self.shortcut {
                Some(Shortcut::Table(table)) => {
                    // Short rows fill whole vectors once they lie together.
                    let strides = [self.walk.strides(0), [stride, 1]];
                    copy_plane::<1>(input(0).start.cast(), target.cast(), shape, strides);
                    let [rows, len] = match stride == tile.columns {
                        true => [1, tile.rows * tile.columns],
                        false => shape,
                    };
                    for row in 0..rows {
                        table.apply(
                            cpu,
                            std::slice::from_raw_parts_mut(target.add(row * stride), len),
                        );
                    }
                    return;
                }
                Some(Shortcut::Pair(pair)) => {
                    let term = |index| (input(index).start, self.walk.strides(index)[0]);
                    return pair.tile::<V>([term(0), term(1)], (target, stride), shape);
                }
                Some(Shortcut::Encode) => {
                    let floats = (input(0).start.cast(), self.walk.strides(0)[0]);
                    return self
                        .output
                        .encode::<V>(floats, (target, stride), shape, true);
                }
                Some(Shortcut::Quantize) => {
                    let floats = (input(0).start.cast(), self.walk.strides(0)[0]);
                    let parameters = [1, 2].map(|index| input(index).start.cast::<f32>().read());
                    return quantize::<V>(floats, parameters, (target, stride), shape);
                }
                None => {}
            }
            if self.output == Encoding::Float {
                return self
                    .program
                    .run::<V>(&input, (target.cast(), stride), shape);
            }
            with_scratch(tile.rows * tile.columns, |floats| {
                self.program
                    .run::<V>(&input, (floats.as_mut_ptr(), tile.columns), shape);
                self.output.encode::<V>(
                    (floats.as_ptr(), tile.columns),
                    (target, stride),
                    shape,
                    true,
                );
            });
        }
    }
}
