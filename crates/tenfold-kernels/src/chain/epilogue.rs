//! What a product or a convolution does to its sums before they leave the cache.

use smallvec::SmallVec;

use super::{Chain, Function, Operand, Plane, Program};
use crate::Encoding;
use crate::simd::Vector;
use crate::sizes::reach;

/// A chain that is applied to another kernel's result, seen as a matrix. A bias, a residual and a clamp at the start
/// of the chain are applied in registers.
#[derive(Clone, Debug)]
pub struct Epilogue {
    inputs: SmallVec<[(Encoding, [usize; 2]); 2]>,
    bias: Option<usize>,
    residual: Option<usize>,
    clamp: Option<[f32; 2]>,
    rest: Program,
    /// If the rest only multiplies by a number or by one for each column.
    factor: Option<Operand>,
}

/// The part of an epilogue that is applied in registers, for a tile that starts at some row and column.
#[derive(Clone, Copy, Default)]
pub struct Fused {
    pub bias: Option<*const f32>,
    /// Its start, and the stride of its rows.
    pub residual: Option<(*const f32, usize)>,
    pub clamp: Option<[f32; 2]>,
}

impl Fused {
    /// The bias of `lanes` columns, or zeros.
    ///
    /// # Safety
    /// The columns must be within the tile.
    #[inline(always)]
    pub unsafe fn bias<V: Vector>(&self, column: usize, lanes: usize) -> V {
        if let Some(bias) = self.bias {
            // SAFETY: the caller vouches for the columns.
            unsafe { V::load_first(bias.add(column), lanes) }
        } else {
            V::zero()
        }
    }

    /// Adds the residual to the sums of `lanes` columns of a row, and clamps them.
    ///
    /// # Safety
    /// The row and the columns must be within the tile.
    #[inline(always)]
    pub unsafe fn finish<V: Vector>(
        &self,
        mut sum: V,
        [row, column]: [usize; 2],
        lanes: usize,
    ) -> V {
        if let Some((residual, stride)) = self.residual {
            // SAFETY: the caller vouches for the position.
            sum = sum + unsafe { V::load_first(residual.add(row * stride + column), lanes) };
        }
        if let Some([low, high]) = self.clamp {
            sum.at_least(V::splat(low)).at_most(V::splat(high))
        } else {
            sum
        }
    }
}

impl Default for Epilogue {
    fn default() -> Self {
        Epilogue::new(&Chain::default(), &[])
    }
}

impl Epilogue {
    /// Each input has its encoding, and the strides of its rows and columns.
    pub fn new(chain: &Chain, inputs: &[(Encoding, [usize; 2])]) -> Epilogue {
        assert!(chain.reads_only(inputs.len()));
        let mut chain = chain.clone();
        let mut take_addend = |fits: fn([usize; 2]) -> bool| {
            take_first(&mut chain, |function, operands| {
                match (function, operands) {
                    (
                        Function::Add,
                        &[Operand::Source, Operand::Input(input)]
                        | &[Operand::Input(input), Operand::Source],
                    ) => (inputs[input].0 == Encoding::Float && fits(inputs[input].1))
                        .then_some(input),
                    _ => None,
                }
            })
        };
        let bias = take_addend(|strides| strides == [0, 1]);
        let residual = take_addend(|[_, column_stride]| column_stride == 1);
        let clamp = take_first(&mut chain, |function, operands| {
            match (function, operands) {
                (
                    Function::Clamp,
                    &[
                        Operand::Source,
                        Operand::Constant(low),
                        Operand::Constant(high),
                    ],
                ) => Some([low, high]),
                _ => None,
            }
        });
        Epilogue {
            inputs: inputs.into(),
            bias,
            residual,
            clamp,
            rest: Program::new(&chain),
            factor: sole_factor(&chain, inputs),
        }
    }

    /// Panics unless the inputs hold a matrix of this shape.
    pub(crate) fn check(&self, inputs: &[&[u8]], shape: [usize; 2]) {
        assert_eq!(inputs.len(), self.inputs.len());
        for (input, (encoding, strides)) in inputs.iter().zip(&self.inputs) {
            assert!(reach(shape.into_iter().zip(*strides)) <= encoding.count(input));
        }
    }

    /// Whether [`finish`](Self::finish) has nothing to do.
    pub(crate) fn is_all_fused(&self) -> bool {
        self.rest.is_empty()
    }

    /// Whether it is at most a bias, and then a clamp or a [factor](Self::factors).
    pub(crate) fn is_by_column(&self) -> bool {
        self.residual.is_none()
            && (self.is_all_fused() || self.factor.is_some() && self.clamp.is_none())
    }

    /// One for each column, or one for all.
    pub(crate) fn biases<'a>(&self, inputs: &[&'a [u8]], columns: usize) -> &'a [f32] {
        self.bias
            .map_or(&[0.0], |input| self.by_column(inputs, input, columns))
    }

    fn by_column<'a>(&self, inputs: &[&'a [u8]], input: usize, columns: usize) -> &'a [f32] {
        let [_, stride] = self.inputs[input].1;
        let len = if stride == 0 { 1 } else { columns };
        bytemuck::cast_slice(&inputs[input][..len * size_of::<f32>()])
    }

    /// One for each column, or one for all.
    pub(crate) fn factors<'a>(&'a self, inputs: &[&'a [u8]], columns: usize) -> &'a [f32] {
        match &self.factor {
            Some(Operand::Constant(factor)) => std::slice::from_ref(factor),
            &Some(Operand::Input(input)) => self.by_column(inputs, input, columns),
            _ => &[1.0],
        }
    }

    /// About how long it takes for each vector of outputs.
    #[doc(hidden)]
    pub fn cycles_per_vector(&self) -> usize {
        self.rest.cycles_per_vector
    }

    #[inline(always)]
    fn plane(&self, inputs: &[&[u8]], input: usize, [row, column]: [usize; 2]) -> Plane {
        let (encoding, strides) = self.inputs[input];
        Plane::new(
            inputs[input],
            encoding,
            row * strides[0] + column * strides[1],
            strides,
        )
    }

    #[inline(always)]
    pub(crate) fn fused(&self, inputs: &[&[u8]], corner: [usize; 2]) -> Fused {
        Fused {
            bias: self
                .bias
                .map(|input| self.plane(inputs, input, corner).start.cast()),
            residual: self.residual.map(|input| {
                (
                    self.plane(inputs, input, corner).start.cast(),
                    self.inputs[input].1[0],
                )
            }),
            clamp: self.clamp,
        }
    }

    /// Applies what is not [`fused`](Self::fused) to the tile at `corner`.
    ///
    /// # Safety
    /// The tile must lie within the shape that `inputs` were [checked](Self::check) for, and `tile` must be its start
    /// in the output, with the stride of its rows.
    #[inline(always)]
    pub(crate) unsafe fn finish<V: Vector>(
        &self,
        inputs: &[&[u8]],
        corner: [usize; 2],
        tile: (*mut f32, usize),
        shape: [usize; 2],
    ) {
        if !self.rest.is_empty() {
            // SAFETY: the caller vouches for the tile.
            unsafe {
                self.rest
                    .run::<V>(&|input| self.plane(inputs, input, corner), tile, shape)
            };
        }
    }
}

fn sole_factor(chain: &Chain, inputs: &[(Encoding, [usize; 2])]) -> Option<Operand> {
    let [link] = &chain.links[..] else {
        return None;
    };
    let (Function::Mul, &[Operand::Source, factor]) = (link.function, &link.operands[..]) else {
        return None;
    };
    let is_by_column = match factor {
        Operand::Constant(_) => true,
        Operand::Input(input) => matches!(inputs[input], (Encoding::Float, [0, 0 | 1])),
        _ => false,
    };
    is_by_column.then_some(factor)
}

/// Takes the first function off the chain if it is of a wanted form and nothing else reads the source.
fn take_first<T>(
    chain: &mut Chain,
    wanted: impl Fn(Function, &[Operand]) -> Option<T>,
) -> Option<T> {
    let first = chain
        .links
        .first()
        .filter(|_| chain.reads(Operand::Source) == 1)?;
    let taken = wanted(first.function, &first.operands)?;
    chain.remove(0, Operand::Source);
    Some(taken)
}
