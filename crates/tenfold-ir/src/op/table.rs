//! The operator table. Where an entry says no more, the meaning is that of the newest ONNX operator
//! of that name. An entry reads:
//!
//! ```text
//! Variant "name" (inputs) -> (outputs) [Category; properties] { attribute: Type = default };
//! ```

use std::collections::BTreeMap;

use tenfold_tensor::{DType, Tensor};

use super::attribute::{Field, take_field};
use super::*;

operators! {
    // Elementwise. Operands broadcast as NumPy's do.

    /// Its input, of any type.
    Identity "identity" ("x") -> ("y") [Shape; MovesElements, Containers];

    /// A function of each element.
    Unary "unary" ("x") -> ("y") [Arithmetic; Elementwise] { kind: UnaryOp };

    /// A function of each pair of elements.
    Binary "binary" ("a", "b") -> ("y") [Arithmetic; Elementwise] { kind: BinaryOp };

    /// Compares each pair of elements.
    Compare "compare" ("a", "b") -> ("y") [Arithmetic; Elementwise, Predicate, IgnoresSignOfZero] {
        kind: CompareOp,
    };

    /// `alpha * x` where `x` is negative.
    LeakyRelu "leaky_relu" ("x") -> ("y") [Activation; Elementwise] { alpha: f32 };

    /// `alpha * (exp(x) - 1)` where `x` is negative.
    Elu "elu" ("x") -> ("y") [Activation; Elementwise] { alpha: f32 = 1.0 };

    /// `alpha * x + beta`, clipped to 0..=1.
    HardSigmoid "hard_sigmoid" ("x") -> ("y") [Activation; Elementwise] {
        alpha: f32,
        beta: f32,
    };

    /// `min(max(x, min), max)`, for bounds of one element. A NaN stays.
    Clip "clip" ("x", "min?", "max?") -> ("y") [Activation; Elementwise];

    /// `a` where the condition holds, else `b`.
    Where "where" ("condition", "a", "b") -> ("y") [Arithmetic; Elementwise];

    /// Converts each element. A minifloat saturates.
    Cast "cast" ("x") -> ("y") [Shape; Elementwise] { to: DType };

    /// The same bits as another type. A narrower type adds a last axis, for the parts of each element, least
    /// significant first. A wider one takes that axis away.
    Bitcast "bitcast" ("x") -> ("y") [Shape] { to: DType };

    // Products.

    /// NumPy's `matmul`.
    MatMul "matmul" ("a", "b") -> ("y") [Layer; SumsProducts];

    /// `alpha * a * b + beta * c`, for matrices `a` and `b`, and a `c` that broadcasts to their product.
    Gemm "gemm" ("a", "b", "c?") -> ("y") [Layer; SumsProducts] {
        alpha: f32 = 1.0,
        beta: f32 = 1.0,
        transpose_a: bool = false,
        transpose_b: bool = false,
    };

    /// Each row of `x` times the matrix that its route names, as experts take their tokens. `x` is `[rows, depth]`,
    /// `weights` is `[count, columns, depth]` and `routes` is `[rows]`.
    RoutedMatMul "routed_matmul" ("x", "weights", "routes") -> ("y") [Layer];

    /// Sums of products, in Einstein's notation.
    Einsum "einsum" ("operands*") -> ("y") [Layer] { equation: String };

    /// `softmax(scale * query * key' + mask) * value`, for a query `[batch, heads, queries, depth]`, a key
    /// `[batch, groups, keys, depth]` and a value `[batch, groups, keys, value_depth]`. Head `h` reads group
    /// `h / (heads / groups)`. The mask has the query's element type, and is broadcast with the scores, which are
    /// `[batch, heads, queries, keys]`. An operand's `batch` or `keys` may be 1 too, though never in a delegate's trace.
    /// A row whose scores are all minus infinity gives NaN, as `softmax` does. With `zero_nans`, the weights of
    /// such a row, and of any other whose weights are NaN, are 0.
    Attention "attention" ("query", "key", "value", "mask?") -> ("y") [Layer] {
        scale: f32,
        zero_nans: bool = false,
    };

    /// The determinant of each matrix.
    Det "det" ("x") -> ("y") [Arithmetic];

    /// A recurrent layer with the usual activations, over `x` of `[time, batch, features]`.
    Recurrent "recurrent"
        ("x", "w", "r", "bias?", "lengths?", "initial_h?", "initial_c?", "peepholes?")
        -> ("y", "h", "c?") [Layer] {
        cell: Cell,
        direction: Direction = Direction::Forward,
        clip: Option<f32> = None,
    };

    /// The discrete Fourier transform along an axis, cropped or padded to `length`. The last axis holds a real number,
    /// or a real and an imaginary part, and in `y` always both. `onesided` keeps the first `length / 2 + 1` bins.
    Dft "dft" ("x", "length?") -> ("y") [Arithmetic] {
        axis: i64,
        inverse: bool = false,
        onesided: bool = false,
    };

    // Windows.

    /// Convolution. In either layout the weights are `[outputs, inputs / groups, kernel…]`.
    Conv "conv" ("x", "weights", "bias?") -> ("y") [Layer; SumsProducts] {
        window: Window = Window::default(),
        groups: usize = 1,
    };

    /// Transposed convolution. In either layout the weights are `[inputs, outputs / groups, kernel…]`. An
    /// `output_shape`, of the spatial axes, decides the padding.
    ConvTranspose "conv_transpose" ("x", "weights", "bias?") -> ("y") [Layer; SumsProducts] {
        window: Window = Window::default(),
        groups: usize = 1,
        output_padding: Vec<usize> = Vec::new(),
        output_shape: Vec<usize> = Vec::new(),
    };

    /// Reduces each window. A maximum can also give its index in the flattened input.
    Pool "pool" ("x") -> ("y", "indices?") [Pooling] {
        kind: PoolOp,
        kernel: Vec<usize>,
        window: Window = Window::default(),
        ceil_mode: bool = false,
        column_major_indices: bool = false,
    };

    /// Reduces all spatial axes, and keeps them with size 1.
    GlobalPool "global_pool" ("x") -> ("y") [Pooling] {
        kind: PoolOp,
        layout: Layout = Layout::ChannelsFirst,
    };

    /// Resamples `axes`, or all of them, so it serves any layout. Exactly one of `scales` and `sizes` is given.
    /// If no size changes it is a copy, whatever the scales.
    Resize "resize" ("x", "roi?", "scales?", "sizes?") -> ("y") [Pooling] {
        interpolation: Interpolation,
        coordinates: Coordinates = Coordinates::HalfPixel,
        rounding: Rounding = Rounding::HalfDown,
        axes: Option<Vec<i64>> = None,
        aspect_ratio: AspectRatio = AspectRatio::Stretch,
        antialias: bool = false,
        cubic_coefficient: f32 = -0.75,
        exclude_outside: bool = false,
        extrapolation: f32 = 0.0,
    };

    /// Samples `[batch, channels, spatial…]` at the points of `[batch, points…, axes]`, which run from -1 to 1 and
    /// name the last axis first. `padding` is `constant` for zeros, `edge` or `reflect`.
    GridSample "grid_sample" ("x", "grid") -> ("y") [Pooling] {
        interpolation: Interpolation = Interpolation::Linear,
        padding: PadMode = PadMode::Constant,
        align_corners: bool = false,
    };

    /// Resamples `[count, 4]` boxes of images to `height` by `width` bins, each pooled from `samples` points a side, or
    /// from one for each pixel if that is 0.
    RoiAlign "roi_align" ("x", "boxes", "images") -> ("y") [Pooling] {
        kind: PoolOp,
        height: usize,
        width: usize,
        samples: usize = 0,
        scale: f32 = 1.0,
        half_pixel: bool = true,
    };

    // Normalization and reduction.

    /// Normalizes each channel by stored statistics.
    BatchNorm "batch_norm" ("x", "scale", "bias", "mean", "variance") -> ("y") [Normalization] {
        epsilon: f32,
        layout: Layout = Layout::ChannelsFirst,
    };

    /// Normalizes over the axes from `axis` on, computing in at least `f32`. Scale and bias broadcast to `x`.
    LayerNorm "layer_norm" ("x", "scale?", "bias?") -> ("y", "mean?", "inverse_deviation?")
        [Normalization] {
        axis: i64 = -1,
        epsilon: f32,
    };

    /// Divides by the root mean square over the axes from `axis` on, computing in at least `f32`.
    RmsNorm "rms_norm" ("x", "scale?") -> ("y") [Normalization] {
        axis: i64 = -1,
        epsilon: f32,
    };

    /// Normalizes each group of channels of each image, then scales each channel. Without `groups`, each channel is one.
    GroupNorm "group_norm" ("x", "scale", "bias") -> ("y") [Normalization] {
        groups: Option<usize> = None,
        epsilon: f32,
        layout: Layout = Layout::ChannelsFirst,
    };

    /// Local response normalization along axis 1.
    Lrn "lrn" ("x") -> ("y") [Normalization] {
        size: usize,
        alpha: f32,
        beta: f32,
        bias: f32,
    };

    /// Softmax along one axis, or its logarithm.
    Softmax "softmax" ("x") -> ("y") [Activation] {
        axis: i64 = -1,
        log: bool = false,
    };

    /// Reduces `axes`. When they are absent or empty, it reduces all, or none with `empty_is_none`.
    Reduce "reduce" ("x", "axes?") -> ("y") [Pooling] {
        kind: ReduceOp,
        keep_dims: bool = true,
        empty_is_none: bool = false,
    };

    /// The index of the first extreme along an axis, or of the last.
    ArgReduce "arg_reduce" ("x") -> ("y") [Pooling] {
        kind: ArgOp,
        axis: i64,
        keep_dims: bool = true,
        last: bool = false,
    };

    /// Running sums along an axis.
    CumSum "cumsum" ("x", "axis") -> ("y") [Arithmetic] {
        exclusive: bool = false,
        reverse: bool = false,
    };

    /// The same for `reduce_prod` and `reduce_log_sum_exp`.
    Cumulate "cumulate" ("x", "axis") -> ("y") [Arithmetic] {
        kind: ReduceOp,
        exclusive: bool = false,
        reverse: bool = false,
    };

    /// The `k` largest or smallest elements along an axis, in order. Of equal ones, the earlier comes first.
    TopK "top_k" ("x", "k") -> ("values", "indices") [Pooling] {
        axis: i64 = -1,
        largest: bool = true,
    };

    // Shapes and movement.

    /// The dimensions from `start` up to `end`, as `i64`.
    Shape "shape" ("x") -> ("y") [Shape] {
        start: i64 = 0,
        end: Option<i64> = None,
    };

    /// The number of elements, as an `i64` scalar.
    Size "size" ("x") -> ("y") [Shape];

    /// The same elements in another shape. One -1 takes what is left, and a 0 copies the input's dimension unless
    /// `allow_zero` is set.
    Reshape "reshape" ("x", "shape") -> ("y") [Shape; Reshapes, MovesElements] {
        allow_zero: bool = false,
    };

    /// A matrix whose rows are the axes before `axis`.
    Flatten "flatten" ("x") -> ("y") [Shape; Reshapes, MovesElements] { axis: i64 = 1 };

    /// Drops axes of size 1: those given, or all.
    Squeeze "squeeze" ("x", "axes?") -> ("y") [Shape; Reshapes, MovesElements];

    /// Inserts axes of size 1.
    Unsqueeze "unsqueeze" ("x", "axes") -> ("y") [Shape; Reshapes, MovesElements];

    /// Output axis `i` is input axis `perm[i]`. Without `perm`, the axes are reversed.
    Transpose "transpose" ("x") -> ("y") [Shape; MovesElements] { perm: Option<Vec<usize>> = None };

    /// Broadcasts the input and a shape against each other.
    Expand "expand" ("x", "shape") -> ("y") [Shape; MovesElements];

    /// Repeats the input along each axis.
    Tile "tile" ("x", "repeats") -> ("y") [Shape; MovesElements];

    /// Joins tensors along an axis.
    Concat "concat" ("parts*") -> ("y") [Shape; MovesElements] { axis: i64 };

    /// Cuts along an axis. Without `sizes` the parts are equal, but for a last one that may be smaller.
    Split "split" ("x", "sizes?") -> ("parts*") [Shape; MovesElements] { axis: i64 };

    /// A strided range of each axis.
    Slice "slice" ("x", "starts", "ends", "axes?", "steps?") -> ("y") [Shape; MovesElements];

    /// Grows axes, or crops them where `pads` is negative.
    Pad "pad" ("x", "pads", "value?", "axes?") -> ("y") [Shape; MovesElements] {
        mode: PadMode = PadMode::Constant,
    };

    /// Moves blocks of channels into height and width.
    DepthToSpace "depth_to_space" ("x") -> ("y") [Shape; MovesElements] {
        block: usize,
        order: BlockOrder = BlockOrder::DepthColumnRow,
        layout: Layout = Layout::ChannelsFirst,
    };

    /// The inverse of `depth_to_space`.
    SpaceToDepth "space_to_depth" ("x") -> ("y") [Shape; MovesElements] {
        block: usize,
        order: BlockOrder = BlockOrder::DepthColumnRow,
        layout: Layout = Layout::ChannelsFirst,
    };

    /// Keeps the upper or lower triangle of each matrix, from diagonal `k`.
    Trilu "trilu" ("x", "k?") -> ("y") [Shape] { upper: bool = true };

    /// Reverses the first `lengths[b]` steps of each sequence `b`.
    ReverseSequence "reverse_sequence" ("x", "lengths") -> ("y") [Shape; MovesElements] {
        batch_axis: usize,
        time_axis: usize,
    };

    // Indexing. A negative index counts from the end, and one out of range is an error.

    /// Takes whole slices along an axis.
    Gather "gather" ("x", "indices") -> ("y") [Shape; MovesElements] { axis: i64 = 0 };

    /// Takes one element for each index, along an axis.
    GatherElements "gather_elements" ("x", "indices") -> ("y") [Shape; MovesElements] {
        axis: i64 = 0,
    };

    /// Takes the slices that tuples of indices name.
    GatherNd "gather_nd" ("x", "indices") -> ("y") [Shape; MovesElements] { batch_dims: usize = 0 };

    /// The counterpart of `gather_elements`.
    ScatterElements "scatter_elements" ("x", "indices", "updates") -> ("y") [Shape] {
        axis: i64 = 0,
        combine: ScatterOp = ScatterOp::Replace,
    };

    /// The counterpart of `gather_nd`.
    ScatterNd "scatter_nd" ("x", "indices", "updates") -> ("y") [Shape] {
        combine: ScatterOp = ScatterOp::Replace,
    };

    /// The indices of the elements that are not zero, as `[rank, count]`.
    NonZero "non_zero" ("x") -> ("y") [Shape];

    /// The slices along an axis, or the elements, for which the condition holds.
    Compress "compress" ("x", "condition") -> ("y") [Shape; MovesElements] {
        axis: Option<i64> = None,
    };

    /// The distinct slices along an axis, or the distinct elements, in order of appearance unless `sorted`. Also where
    /// each first appears, which of them stands at each position of `x`, and how often each does.
    Unique "unique" ("x") -> ("y", "first?", "inverse?", "counts?") [Shape] {
        axis: Option<i64> = None,
        sorted: bool = false,
    };

    /// For each query, the row of `values` at the first equal key. Without one, `default`, or else zeros.
    Lookup "lookup" ("keys", "values", "queries", "default?") -> ("y", "found?") [Shape];

    /// Picks among `[count, 4]` boxes, each two opposite corners, best first. A box is dropped if its score is not above
    /// `score_threshold`, or its intersection over union with a picked one is above `iou_threshold`, or equals it with
    /// `suppress_equal`. A positive `sigma` multiplies its score by `exp(-iou² / (2 * sigma))` for each picked box.
    /// `scores` is `[count]` or `[classes, count]`. Each class picks up to `max_count` in turn, and `indices` are
    /// positions in the flattened scores.
    NonMaxSuppression "non_max_suppression"
        ("boxes", "scores", "max_count", "iou_threshold", "score_threshold?", "sigma?")
        -> ("indices", "scores?") [Arithmetic] { suppress_equal: bool = false };

    /// Walks decision trees for each row of `x`, and combines the votes of the leaves that it reaches into
    /// `[rows, targets]`. A target without a vote is 0. A row of `branches` holds a feature, a test, and the places to
    /// go if that holds and if not. A test is the sum of the outcomes that pass it: 1 for a feature below the
    /// branch's threshold, 2 for an equal one, 4 for one above, 8 for NaN. A place `p` is a branch, or if negative
    /// the leaf `-1 - p`, whose `votes` (each a target) and `weights` run from its entry of `leaves` up to the next.
    Forest "forest" ("x", "roots", "branches", "thresholds", "leaves", "votes", "weights") -> ("y")
        [Arithmetic] {
        targets: usize,
        combine: ScatterOp = ScatterOp::Add,
    };

    // Text.

    /// Appends each string of `b` to that of `a`. They broadcast.
    JoinText "join_text" ("a", "b") -> ("y") [Shape];

    /// Cuts each string at a delimiter, or at runs of spaces if that is empty. The parts lie along a new last axis,
    /// padded with empty strings. An empty string has none.
    SplitText "split_text" ("x") -> ("parts", "counts?") [Shape] {
        delimiter: String = String::new(),
        max_cuts: Option<usize> = None,
    };

    /// The longest matches of a pattern in each string, or without one what is left between the matches of each
    /// separator in turn. Tokens of fewer than `min_chars` are dropped. They lie along a new last axis, padded.
    Tokenize "tokenize" ("x") -> ("tokens", "counts?") [Shape] {
        pattern: Option<String> = None,
        separators: Vec<String> = Vec::new(),
        min_chars: usize = 1,
        padding: String = String::new(),
    };

    /// The 32-bit MurmurHash3 of each string, or of each number's bytes, as `u32`.
    Hash "hash" ("x") -> ("y") [Shape] { seed: usize = 0 };

    /// Each string in lower or upper case.
    ChangeCase "change_case" ("x") -> ("y") [Shape] { upper: bool = false };

    /// Whether a regular expression matches the whole of each string.
    MatchText "match_text" ("x") -> ("y") [Shape] { pattern: String };

    /// How often each row of `grams` occurs in each row of `tokens`, as `f32`. Between its tokens may lie the same
    /// number of others, up to `max_skip`. Of equal grams the first is counted.
    CountGrams "count_grams" ("tokens", "grams") -> ("counts") [Shape] { max_skip: usize = 0 };

    // Sources.

    /// A tensor full of `value`, which has one element.
    Fill "fill" ("shape") -> ("y") [Shape] { value: Tensor };

    /// From `start` up to `limit`.
    Range "range" ("start", "limit", "step") -> ("y") [Shape];

    /// `values[1]` at each index along a new axis, and `values[0]` elsewhere.
    OneHot "one_hot" ("indices", "depth", "values") -> ("y") [Shape] { axis: i64 = -1 };

    /// A tensor full of `default`, but for `values` at `indices`. Those are `[count, rank]`, or for a vector a list or a
    /// scalar, of the type of `shape`, and none is negative. `values` is `[count]`, or one scalar for all.
    SparseToDense "sparse_to_dense" ("indices", "shape", "values", "default") -> ("y") [Shape];

    /// Random numbers. `stream` is the node's identity, which passes keep, so that a graph and its optimized form draw
    /// the same numbers. `seed` is the model's own.
    Random "random" ("shape") -> ("y") [Shape; Random] {
        distribution: Distribution,
        dtype: DType = DType::F32,
        a: f32 = 0.0,
        b: f32 = 1.0,
        stream: usize,
        seed: Option<f32> = None,
    };

    // Quantization.

    /// `round(x / scale) + zero_point`, saturated to `to`.
    Quantize "quantize" ("x", "scale", "zero_point?") -> ("y") [Quantization] {
        to: DType,
        axis: i64 = 1,
        block_size: usize = 0,
    };

    /// `(x - zero_point) * scale`, as `to`. If it `allows_rounding`, a product with these weights may round its other
    /// operand to 8 bits, with a scale for each few elements.
    Dequantize "dequantize" ("x", "scale", "zero_point?") -> ("y") [Quantization] {
        to: DType = DType::F32,
        axis: i64 = 1,
        block_size: usize = 0,
        allows_rounding: bool = false,
    };

    /// `levels[x] * scale`, for `u4` codes and 16 `f32` levels. `block_size` indices of the last axis share a scale.
    DequantizeLevels "dequantize_levels" ("x", "scale", "levels") -> ("y") [Quantization] {
        block_size: usize,
    };

    /// Quantizes to `u8` over the input's own range.
    DynamicQuantize "dynamic_quantize" ("x") -> ("y", "scale", "zero_point") [Quantization];

    /// `matmul` of 8-bit integers less their zero points, in `i32`.
    MatMulInteger "matmul_integer" ("a", "b", "a_zero_point?", "b_zero_point?") -> ("y") [Layer];

    /// `conv` of 8-bit integers less their zero points, in `i32`.
    ConvInteger "conv_integer" ("x", "weights", "x_zero_point?", "weights_zero_point?") -> ("y")
        [Layer] {
        window: Window = Window::default(),
        groups: usize = 1,
    };

    // Sequences, maps and optionals.

    /// A sequence of its inputs. `dtype` types an empty one.
    MakeSequence "make_sequence" ("items*") -> ("sequence") [Shape; Containers] {
        dtype: Option<DType> = None,
    };

    /// Inserts an item, by default at the end.
    SequenceInsert "sequence_insert" ("sequence", "item", "position?") -> ("y")
        [Shape; Containers];

    /// Removes an item, by default the last.
    SequenceErase "sequence_erase" ("sequence", "position?") -> ("y") [Shape; Containers];

    /// One item.
    SequenceAt "sequence_at" ("sequence", "position") -> ("item") [Shape; Containers];

    /// The number of items, as an `i64` scalar.
    SequenceLength "sequence_length" ("sequence") -> ("length") [Shape; Containers];

    /// Cuts a tensor into a sequence.
    SplitToSequence "split_to_sequence" ("x", "sizes?") -> ("sequence") [Shape; Containers] {
        axis: i64 = 0,
        keep_dims: bool = true,
    };

    /// Joins a sequence's tensors along an axis, or stacks them along a new one.
    ConcatFromSequence "concat_from_sequence" ("sequence") -> ("y") [Shape; Containers] {
        axis: i64,
        new_axis: bool = false,
    };

    /// A sequence with a map for each row of `values`, from the keys to that row's elements.
    MakeMaps "make_maps" ("keys", "values") -> ("sequence") [Shape; Containers];

    /// The keys of a map and its values, as two lists.
    MapEntries "map_entries" ("map") -> ("keys", "values") [Shape; Containers];

    /// An optional that holds its input, if there is one.
    MakeOptional "make_optional" ("x?") -> ("optional") [Shape; Containers];

    /// Whether the input is there and is not an empty optional.
    HasValue "has_value" ("optional?") -> ("y") [Shape; Containers];

    /// What an optional holds. Any other value is passed on.
    Unwrap "unwrap" ("optional") -> ("x") [Shape; Containers];

    // State, control flow and extension. A body sees the values before its node in the blocks around it.

    /// The value of one of the module's variables.
    ReadVariable "read_variable" () -> ("value") [Control; Effect, Containers] { variable: String };

    /// Sets one of the module's variables.
    AssignVariable "assign_variable" ("value") -> () [Control; Effect, Containers] {
        variable: String,
    };

    /// The outputs of one of two bodies, which take no inputs. The condition has one element.
    If "if" ("condition") -> ("results*") bodies("then", "else") [Control; Containers];

    /// Repeats a body `(iteration, condition, carried…) -> (condition, carried…, steps…)` while the condition holds and
    /// the count is not reached. Gives the last carried values, then each step output stacked along a new first axis.
    Loop "loop" ("count?", "condition?", "carried*") -> ("results*") bodies("body")
        [Control; Containers];

    /// Runs a body `(state…, slices…) -> (state…, steps…)` along the last `scanned` inputs. Gives the last state, then
    /// each step output stacked. An empty list stands for axis 0, or forward, throughout.
    Scan "scan" ("operands*") -> ("results*") bodies("body") [Control; Containers] {
        scanned: usize,
        input_axes: Vec<i64> = Vec::new(),
        reverse_inputs: Vec<bool> = Vec::new(),
        output_axes: Vec<i64> = Vec::new(),
        reverse_outputs: Vec<bool> = Vec::new(),
    };

    /// Calls a function of the module.
    Call "call" ("arguments*") -> ("results*") [Control; Effect, Containers] { function: String };

    /// A rare operator of some format, defined by a body of common ones. The body has an input for each operand that is
    /// present, and sees nothing outside itself but constants. `attributes` serve only to write the one node back.
    Composite "composite" ("operands*") -> ("results*") bodies("body")
        [Arithmetic; Foreign, Containers] {
        domain: String = String::new(),
        name: String,
        attributes: BTreeMap<String, Attribute> = BTreeMap::new(),
    };

    /// An operator that tenfold does not know. It is kept as it is, and may have any effect.
    Opaque "opaque" ("operands*") -> ("results*") bodies("bodies*")
        [Unsupported; Foreign, Effect, Containers] {
        domain: String = String::new(),
        name: String,
        attributes: BTreeMap<String, Attribute> = BTreeMap::new(),
    };
}
