//! Elementwise functions of other types than `f32`: comparisons, selections and casts.

use bytemuck::Pod;

use crate::Cpu;
use crate::cpu::Shared;
use crate::sizes::dense_strides;
use crate::walk::Walk;

const RUN: usize = 256;
const OUTPUT: usize = 3;

/// Computes a row-major array from three strided inputs. A function of fewer gets `&[()]` for the others.
#[derive(Clone, Debug)]
pub struct TypedMap {
    walk: Walk,
}

impl TypedMap {
    /// `strides` has a list for each of up to three inputs.
    pub fn new(shape: &[usize], strides: &[&[usize]]) -> Self {
        let (unused, output) = (vec![0; shape.len()], dense_strides(shape));
        let input = |index: usize| strides.get(index).copied().unwrap_or(&unused);
        TypedMap {
            walk: Walk::new(shape, &[input(0), input(1), input(2), &output]),
        }
    }

    /// Fills `output` with `function` of the inputs.
    pub fn run<A: Pod + Sync, B: Pod + Sync, C: Pod + Sync, T: Pod + Send>(
        &self,
        cpu: &Cpu,
        (a, b, c): (&[A], &[B], &[C]),
        output: &mut [T],
        function: impl Fn(A, B, C) -> T + Sync,
    ) {
        let walk = &self.walk;
        assert!(walk.len() <= output.len());
        let output = Shared::new(output);
        walk.for_each_tile(cpu, walk.tile_of(8192), walk.len() / 2, |tile| {
            let (mut a, mut b) = (
                Reader::new(&a[tile.offset(0)..], walk.strides(0)),
                Reader::new(&b[tile.offset(1)..], walk.strides(1)),
            );
            let mut c = Reader::new(&c[tile.offset(2)..], walk.strides(2));
            let start = tile.offset(OUTPUT);
            for row in 0..tile.rows {
                for column in (0..tile.columns).step_by(RUN) {
                    let (at, len) = ([row, column], RUN.min(tile.columns - column));
                    let first = output.at(start + row * walk.strides(OUTPUT)[0] + column);
                    // SAFETY: the run lies within the output, whose length was checked, and no other tile has it.
                    let targets = unsafe { std::slice::from_raw_parts_mut(first, len) };
                    let operands = a
                        .run(at, len)
                        .iter()
                        .zip(b.run(at, len))
                        .zip(c.run(at, len));
                    targets
                        .iter_mut()
                        .zip(operands)
                        .for_each(|(target, ((&a, &b), &c))| *target = function(a, b, c));
                }
            }
        });
    }
}

/// Hands out runs of an input as slices, so that the loop over them can be vectorized whatever the strides are.
struct Reader<'a, T> {
    elements: &'a [T],
    strides: [usize; 2],
    staged: [T; RUN],
}

impl<'a, T: Pod> Reader<'a, T> {
    fn new(elements: &'a [T], strides: [usize; 2]) -> Self {
        Reader {
            elements,
            strides,
            staged: [T::zeroed(); RUN],
        }
    }

    #[inline]
    fn run(&mut self, [row, column]: [usize; 2], len: usize) -> &[T] {
        let (elements, staged) = (
            &self.elements[row * self.strides[0] + column * self.strides[1]..],
            &mut self.staged[..len],
        );
        match self.strides[1] {
            1 => return &elements[..len],
            0 => staged.fill(elements[0]),
            stride => staged
                .iter_mut()
                .enumerate()
                .for_each(|(index, slot)| *slot = elements[index * stride]),
        }
        staged
    }
}
