//! The kernel that lowering chose for a step. It holds no size: those are in the step's views, or in its `sizes`.

use std::sync::Arc;

use tenfold_ir::{Op, PadMode, PoolOp};
use tenfold_kernels::{
    Affine, AxisSplit, BatchedProduct, BoxSampling, ByteFilters, ByteTable, Cpu, DepthwiseWeights,
    IntegerWeights, Outside, PackedMatrix, ReductionKind, TypedFunction,
};
use tenfold_lower::Element;
use tenfold_lower::operators::windows::Taps;
use tenfold_tensor::{Datum, Tensor};

use crate::scatters::Combiner;

/// A convolution of fewer channels has short runs of terms.
pub const FEW_CHANNELS: usize = 16;

/// Casts the bytes of an input and an output, and works along the input's middle axis.
pub type LineFunction = Arc<dyn Fn(&Cpu, AxisSplit, &[u8], &mut [u8]) + Send + Sync>;
/// Casts the operands' bytes, and multiplies them.
pub type ProductFunction = fn(&BatchedProduct, &Cpu, &[&[u8]], &mut [u8]);

/// Where a comment says *split*, the sizes start with the elements before, along and after an axis.
pub enum Method {
    /// Its inputs have the output's shape.
    Typed(&'static str, TypedFunction),
    /// Its input has the output's shape.
    Lookup(Arc<ByteTable>),
    /// The sizes are the padding before each window.
    Sums(Box<Sums>),
    /// Reads two stacks of matrices of one rank.
    BatchedProduct,
    /// The same for another type than `f32`.
    TypedProduct(ProductFunction),
    /// Reads rows, and for each the index of its matrix.
    RoutedProduct(Arc<Vec<Arc<PackedMatrix>>>),
    /// Split.
    Lines(&'static str, LineFunction),
    /// Reads the query, the key, the value and perhaps a mask.
    Attention {
        scale: f32,
        zero_nans: bool,
    },
    /// The sizes are the padding before each window, then that after each.
    Pool(PoolOp, Vec<Taps>),
    /// Split. A second input holds centres, and the squared distances from those are reduced.
    Reduce(ReductionKind),
    /// The sizes are the rows and the columns.
    Softmax {
        log: bool,
    },
    /// The sizes are the rows and the columns.
    Normalize(Normalize),
    /// Parts that alternate along this axis.
    Interleave(usize),
    /// Split.
    Reverse,
    /// Split, then the output's length and the padding before.
    Pad(PadMode),
    /// Split, then the output's length and the bits of the scale.
    Resize(Box<Op>),
    /// Split, then the number of indices.
    Gather,
    /// Split, then the number of indices.
    GatherElements,
    /// Split, then the number of indices.
    ScatterElements(Combiner),
    /// The sizes are those of the indexed axes.
    FlattenIndices,
    /// Reads flattened indices and their slices.
    ScatterSlices(Combiner),
    /// The sizes are the rows, the columns and how many are kept.
    TopK {
        largest: bool,
    },
    /// Reads images with their channels last, and a grid.
    GridSample {
        is_nearest: bool,
        align_corners: bool,
        outside: Outside,
    },
    /// Reads images with their channels last, the boxes and the image of each. Its shape is not set.
    RoiAlign(BoxSampling),
    WithinLengths,
    /// The operator, and its operands after the first.
    Forest(Box<Op>, Vec<Option<Datum>>),
}

/// A product or a convolution with constant weights. Its input has the terms of a sum, or its channels, last.
pub struct Sums {
    pub name: &'static str,
    /// A product has none.
    pub windows: Vec<Taps>,
    pub columns: usize,
    /// The terms of each sum.
    pub depth: usize,
    pub weights: SumWeights,
}

pub enum SumWeights {
    Packed(Arc<PackedMatrix>),
    /// Codes, for which the input is rounded. It is row-major.
    Rounded(Arc<PackedMatrix>),
    /// The best way to convolve depends on the image's size, so these are packed when that is known.
    Filters {
        filters: Tensor,
        groups: usize,
        /// Whether sums of whole numbers must come out exact.
        is_exact: bool,
    },
    /// The bytes are used where the sizes and the output suit them.
    Depthwise(Arc<DepthwiseWeights>, Option<Arc<ByteFilters>>),
    /// A second input replaces the first one's zero point.
    Integers {
        packed: Arc<IntegerWeights>,
        input: Affine,
        /// One for each column.
        biases: Option<Arc<[i32]>>,
    },
}

pub struct Normalize {
    pub epsilon: f32,
    pub is_centred: bool,
    /// The first axis of a row.
    pub axis: usize,
    pub has_scale: bool,
    pub has_bias: bool,
}

impl Method {
    pub fn name(&self) -> &'static str {
        match self {
            Method::Typed(name, _) | Method::Lines(name, _) => name,
            Method::TypedProduct(_) => "typed_matmul",
            Method::Lookup(_) => "lookup",
            Method::Sums(sums) => sums.name,
            Method::BatchedProduct => "batched_matmul",
            Method::RoutedProduct(_) => "routed_matmul",
            Method::Attention { .. } => "attention",
            Method::Pool(..) => "pool",
            Method::Reduce(_) => "reduce",
            Method::Softmax { .. } => "softmax",
            Method::Normalize(_) => "normalize",
            Method::Interleave(_) => "interleave",
            Method::Reverse => "reverse",
            Method::Pad(_) => "pad",
            Method::Resize(_) => "resize",
            Method::Gather => "gather",
            Method::GatherElements => "gather_elements",
            Method::ScatterElements(_) => "scatter_elements",
            Method::FlattenIndices => "flatten_indices",
            Method::ScatterSlices(_) => "scatter",
            Method::TopK { .. } => "top_k",
            Method::GridSample { .. } => "grid_sample",
            Method::RoiAlign(_) => "roi_align",
            Method::WithinLengths => "within_lengths",
            Method::Forest(..) => "forest",
        }
    }
}

impl tenfold_lower::Kernel for Method {
    fn describe(&self) -> String {
        match self {
            Method::Sums(sums) => format!("{}({}x{})", sums.name, sums.depth, sums.columns),
            _ => self.name().into(),
        }
    }

    fn epilogue_columns(&self) -> Option<usize> {
        if let Method::Sums(sums) = self {
            Some(sums.columns)
        } else {
            None
        }
    }

    fn can_store(&self, element: Element) -> bool {
        let Method::Sums(sums) = self else {
            return element == Element::FLOAT;
        };
        element == Element::FLOAT
            || matches!(
                sums.weights,
                SumWeights::Depthwise(..) | SumWeights::Integers { .. }
            )
    }
}
