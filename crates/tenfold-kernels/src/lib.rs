//! SIMD routines over slices. They know no graph, and each is written once for every instruction set.
//!
//! A kernel is set up once for its sizes and strides, then run any number of times on a [`Cpu`]. Its results do not
//! depend on the number of threads. A slice that is too short for the stated sizes is a bug in the caller, and panics.
//! So do sizes that no slice could have. No arguments make a safe function leave its slices.
//!
//! ```
//! use tenfold_kernels::{Chain, Cpu, Elementwise, Encoding, Function, Isa, Operand};
//!
//! let cpu = Cpu::new(Isa::best(), 1).unwrap();
//! let mut chain = Chain::default();
//! let sum = chain.push(Function::Add, &[Operand::Input(0), Operand::Input(1)]);
//! chain.push(Function::Sqrt, &[sum]);
//!
//! // A 2x2 matrix, and one row that serves both of its rows.
//! let floats = Encoding::Float;
//! let kernel = Elementwise::new(&chain, &[2, 2], &[(floats, &[2, 1]), (floats, &[0, 1])], floats);
//! let mut roots = [0.0f32; 4];
//! let inputs = [&[0.0f32, 2.0, 8.0, 14.0][..], &[1.0, 2.0]].map(bytemuck::cast_slice);
//! kernel.run(&cpu, &inputs, bytemuck::cast_slice_mut(&mut roots));
//! assert_eq!(roots, [1.0, 2.0, 3.0, 4.0]);
//! ```

mod append_only;
mod attention;
mod buffer;
mod chain;
mod copy;
mod cpu;
mod depthwise;
#[doc(hidden)]
pub mod double;
mod elements;
mod elementwise;
mod encoding;
mod halves;
mod integer;
mod lines;
mod math;
mod pooling;
mod product;
mod ranking;
mod reduce;
mod rows;
mod sampling;
mod scratch;
mod simd;
mod sizes;
mod subnormals;
mod take;
mod threads;
mod typed;
mod walk;
mod window;
mod winograd;

pub use chain::{Chain, Epilogue, Function, Operand};
pub use cpu::{Cpu, Isa};
pub use elementwise::Elementwise;
pub use encoding::{Affine, Encoding};
pub use product::{MatrixLayout, PackedMatrix, Product};
pub use window::Axis;

// These serve `tenfold-cpu`, and change with it.
#[doc(hidden)]
pub use self::{
    append_only::{Extension, Prefix},
    attention::{Attention, HeadStrides},
    buffer::Buffer,
    copy::StridedCopy,
    depthwise::{Depthwise, DepthwiseWeights},
    elements::Elements,
    integer::{
        ByteDepthwise, ByteFilters, ByteTable, IntegerProduct, IntegerWeights, QuantizedMatrix,
        RoundedProduct,
    },
    lines::{Extremes, Fold, Running},
    pooling::{Pooling, PoolingKind},
    product::{
        BatchedProduct, BlockScale, Code, CodeMatrix, NarrowProduct, NarrowWeights, routed_product,
    },
    ranking::Ranking,
    reduce::{Reduction, ReductionKind},
    rows::{Normalization, Softmax},
    sampling::{BoxSampling, GridSampling, Outside},
    scratch::{NoScratch, limit_scratch},
    take::{AxisSplit, Blend, Selection, take},
    typed::{TypedFunction, TypedMap, quotient, truncate},
    winograd::{FilterSource, LineWinograd, Winograd, WinogradTile, WinogradWeights},
};
