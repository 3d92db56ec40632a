//! Chains of elementwise functions, which run on a tile while it is in cache.

mod epilogue;
mod program;

use std::mem::discriminant;

use smallvec::SmallVec;

pub use epilogue::Epilogue;
pub(crate) use epilogue::Fused;
pub(crate) use program::{Plane, Program};

/// A function of one element of each operand.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "those without a comment are what their names say"
)]
pub enum Function {
    Copy,
    Abs,
    Sqrt,
    /// `pow(a, 0.5)`, which unlike the root is positive for -0 and for -∞.
    PowHalf,
    Exp,
    Log,
    Softplus,
    Sin,
    Cos,
    Asin,
    Acos,
    Atan,
    Erf,
    Tanh,
    /// `tanh(softplus(a))`, the gate of Mish.
    TanhOfSoftplus,
    Sigmoid,
    Gelu,
    GeluTanh,
    Silu,
    HardSwish,
    Floor,
    Ceil,
    /// Halves go to the even neighbour.
    Round,
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    /// A NaN on either side gives NaN.
    Min,
    /// A NaN on either side gives NaN.
    Max,
    /// `a * b` where `a` is negative, else `a`.
    PRelu,
    /// `b * (exp(a) - 1)` where `a` is negative, else `a`.
    Elu,
    /// `min(max(a, b), c)`, for bounds that are not NaN. A NaN in `a` stays.
    Clamp,
    /// `a * b + c`.
    MulAdd,
    /// A function that has no SIMD form.
    Scalar(fn(f32) -> f32),
    /// A function of two operands that has no SIMD form.
    Scalar2(fn(f32, f32) -> f32),
}

impl Function {
    /// A rough cost, in cycles for each vector.
    fn cycles(self) -> usize {
        use Function::*;
        match self {
            Scalar(_) | Scalar2(_) => 400,
            Log | Softplus | Sin | Cos | Pow => 50,
            Asin | Acos | Atan => 20,
            Sqrt | PowHalf | Div | Exp | Erf | Tanh | TanhOfSoftplus | Sigmoid | Gelu
            | GeluTanh | Silu | Elu => 12,
            _ => 2,
        }
    }
}

/// What a function reads.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Operand {
    /// What the kernel before an [`Epilogue`] computed.
    Source,
    /// One of the arrays that are given at run time.
    Input(usize),
    /// The same number everywhere.
    Constant(f32),
    /// The result of an earlier function of the chain.
    Result(usize),
}

#[derive(Clone, Debug)]
struct Link {
    function: Function,
    operands: SmallVec<[Operand; 3]>,
}

impl Link {
    /// For a function that holds no other.
    fn is(&self, function: Function, operands: &[Operand]) -> bool {
        discriminant(&self.function) == discriminant(&function) && *self.operands == *operands
    }
}

/// Functions that are applied in order. The last one's result is the chain's.
#[derive(Clone, Debug, Default)]
pub struct Chain {
    links: Vec<Link>,
}

impl Chain {
    /// The most functions in one chain.
    pub const MAX_LEN: usize = 16;
    /// The most arrays that one chain reads.
    pub const MAX_INPUTS: usize = 11;

    /// Appends a function, and gives its result.
    pub fn push(&mut self, function: Function, operands: &[Operand]) -> Operand {
        let is_valid = |operand: &Operand| match *operand {
            Operand::Input(input) => input < Chain::MAX_INPUTS,
            Operand::Result(link) => link < self.len(),
            _ => true,
        };
        assert!(
            self.len() < Chain::MAX_LEN
                && (1..=3).contains(&operands.len())
                && operands.iter().all(is_valid)
        );
        self.links.push(Link {
            function,
            operands: operands.into(),
        });
        Operand::Result(self.len() - 1)
    }

    /// The number of functions.
    pub fn len(&self) -> usize {
        self.links.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    /// Whether it reads no input past the first `inputs`.
    pub(crate) fn reads_only(&self, inputs: usize) -> bool {
        (inputs..Chain::MAX_INPUTS).all(|input| self.reads(Operand::Input(input)) == 0)
    }

    pub(crate) fn reads(&self, operand: Operand) -> usize {
        self.links
            .iter()
            .flat_map(|link| &link.operands)
            .filter(|&&read| read == operand)
            .count()
    }

    /// If it only applies one function to the first two inputs, in any order, and perhaps clamps the result: the
    /// function, and the bounds if there are any.
    pub(crate) fn as_clamped_pair(&self) -> Option<(Function, Option<[f32; 2]>)> {
        use Operand::{Constant, Input, Result};
        let (first, rest) = self.links.split_first()?;
        matches!(*first.operands, [Input(0), Input(1)] | [Input(1), Input(0)]).then_some(())?;
        match rest {
            [] => Some((first.function, None)),
            [
                Link {
                    function: Function::Clamp,
                    operands,
                },
            ] => match **operands {
                [Result(0), Constant(low), Constant(high)] => {
                    Some((first.function, Some([low, high])))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether it only gives the first input.
    pub(crate) fn is_copy(&self) -> bool {
        matches!(&self.links[..], [only] if only.is(Function::Copy, &[Operand::Input(0)]))
    }

    /// Whether it is `round(x / scale) + zero_point`, of its three inputs.
    pub(crate) fn is_dynamic_quantization(&self) -> bool {
        use Operand::{Input, Result};
        matches!(&self.links[..], [steps, whole, shifted]
            if steps.is(Function::Div, &[Input(0), Input(1)])
                && whole.is(Function::Round, &[Result(0)])
                && shifted.is(Function::Add, &[Result(1), Input(2)]))
    }

    /// Takes a function out. Those that read its result read `instead`.
    fn remove(&mut self, index: usize, instead: Operand) {
        self.links.remove(index);
        for operand in self.links.iter_mut().flat_map(|link| &mut link.operands) {
            match *operand {
                Operand::Result(link) if link == index => *operand = instead,
                Operand::Result(link) if link > index => *operand = Operand::Result(link - 1),
                _ => {}
            }
        }
    }

    /// Joins each softplus to the tanh that alone reads it, which then needs no logarithm.
    fn with_mish_gates(mut self) -> Chain {
        for index in (0..self.len()).rev() {
            let result = Operand::Result(index);
            if !matches!(self.links[index].function, Function::Softplus) || self.reads(result) != 1
            {
                continue;
            }
            let reader = self
                .links
                .iter()
                .position(|link| link.is(Function::Tanh, &[result]));
            if let Some(reader) = reader {
                self.links[reader].function = Function::TanhOfSoftplus;
                self.remove(index, self.links[index].operands[0]);
            }
        }
        self
    }

    /// Joins each product to the sum that alone reads it.
    fn with_mul_adds(mut self) -> Chain {
        for index in (0..self.len()).rev() {
            let product = Operand::Result(index);
            let (Function::Mul, &[a, b]) = (
                self.links[index].function,
                self.links[index].operands.as_slice(),
            ) else {
                continue;
            };
            let is_only_read = self.reads(product) == 1;
            let is_sum = |link: &&mut Link| {
                matches!(link.function, Function::Add) && link.operands.contains(&product)
            };
            if let Some(sum) = self.links.iter_mut().find(is_sum).filter(|_| is_only_read) {
                let addend = sum.operands[usize::from(sum.operands[0] == product)];
                *sum = Link {
                    function: Function::MulAdd,
                    operands: [a, b, addend].into(),
                };
                self.remove(index, product);
            }
        }
        self
    }
}
