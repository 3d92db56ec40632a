//! Chains and elements in the kernels' own terms.

use tenfold_ir::{BinaryOp, UnaryOp};
use tenfold_kernels::{self as kernels, Encoding};
use tenfold_lower::{Affine, Element, Function, Link, Operand};
use tenfold_tensor::DType;

/// `ScaleOfRange` is only asked for the steps of a byte.
const BYTE_STEPS: f32 = 255.0;

/// `None` for a function that no chain on the CPU has.
pub fn kernel_function(function: Function) -> Option<kernels::Function> {
    Some(match function {
        Function::Unary(kind) => unary(kind)?,
        Function::Binary(kind) => binary(kind)?,
        Function::Copy => kernels::Function::Copy,
        Function::Clamp => kernels::Function::Clamp,
        Function::MulAdd => kernels::Function::MulAdd,
        Function::Elu => kernels::Function::Elu,
        Function::PowHalf => kernels::Function::PowHalf,
        Function::ScaleOfRange => kernels::Function::Scalar2(|min, max| {
            if max == min {
                1.0
            } else {
                (max - min) / BYTE_STEPS
            }
        }),
        Function::Compare(_)
        | Function::Select
        | Function::LogOnePlus
        | Function::IsNonZero
        | Function::RoundToHalf
        | Function::Quantize => return None,
    })
}

fn unary(kind: UnaryOp) -> Option<kernels::Function> {
    use kernels::Function;
    Some(match kind {
        UnaryOp::Abs => Function::Abs,
        UnaryOp::Ceil => Function::Ceil,
        UnaryOp::Floor => Function::Floor,
        UnaryOp::Round => Function::Round,
        UnaryOp::Sqrt => Function::Sqrt,
        UnaryOp::Exp => Function::Exp,
        UnaryOp::Erf => Function::Erf,
        UnaryOp::Tanh => Function::Tanh,
        UnaryOp::Sigmoid => Function::Sigmoid,
        UnaryOp::Gelu => Function::Gelu,
        UnaryOp::GeluTanh => Function::GeluTanh,
        UnaryOp::Silu => Function::Silu,
        UnaryOp::HardSwish => Function::HardSwish,
        UnaryOp::Trunc => Function::Scalar(f32::trunc),
        UnaryOp::Log => Function::Log,
        UnaryOp::Sin => Function::Sin,
        UnaryOp::Cos => Function::Cos,
        UnaryOp::Asin => Function::Asin,
        UnaryOp::Acos => Function::Acos,
        UnaryOp::Atan => Function::Atan,
        UnaryOp::Tan => Function::Scalar(f32::tan),
        UnaryOp::Sinh => Function::Scalar(f32::sinh),
        UnaryOp::Cosh => Function::Scalar(f32::cosh),
        UnaryOp::Softplus => Function::Softplus,
        _ => return None,
    })
}

fn binary(kind: BinaryOp) -> Option<kernels::Function> {
    use kernels::Function;
    Some(match kind {
        BinaryOp::Add => Function::Add,
        BinaryOp::Sub => Function::Sub,
        BinaryOp::Mul => Function::Mul,
        BinaryOp::Div => Function::Div,
        BinaryOp::Min => Function::Min,
        BinaryOp::Max => Function::Max,
        BinaryOp::PRelu => Function::PRelu,
        BinaryOp::Pow => Function::Pow,
        _ => return None,
    })
}

pub fn kernel_chain(links: &[Link]) -> kernels::Chain {
    let operand = |operand: &Operand| match *operand {
        Operand::Source => kernels::Operand::Source,
        Operand::Extra(index) => kernels::Operand::Input(index),
        Operand::Constant(number) => kernels::Operand::Constant(number),
        Operand::Result(link) => kernels::Operand::Result(link),
    };
    let mut chain = kernels::Chain::default();
    for link in links {
        let function = kernel_function(link.function)
            .expect("lowering uses only the functions that the CPU has");
        chain.push(
            function,
            &smallvec::SmallVec::<[_; 3]>::from_iter(link.operands.iter().map(operand)),
        );
    }
    chain
}

pub fn kernel_affine(element: Element) -> Option<kernels::Affine> {
    let Affine { scale, zero_point } = element.affine?;
    Some(kernels::Affine {
        scale,
        zero_point,
        is_signed: element.dtype == DType::I8,
    })
}

pub fn quantized_element(
    kernels::Affine {
        scale,
        zero_point,
        is_signed,
    }: kernels::Affine,
) -> Element {
    Element {
        dtype: if is_signed { DType::I8 } else { DType::U8 },
        affine: Some(Affine { scale, zero_point }),
    }
}

/// How an element stores a real number.
pub fn encoding(element: Element) -> Encoding {
    match kernel_affine(element) {
        Some(affine) => Encoding::Quantized(affine),
        None if element.dtype == DType::F16 => Encoding::Half,
        None => Encoding::Float,
    }
}
