//! The fixed sets that attributes choose from.

use super::attribute::{Attribute, Field};

macro_rules! choices {
    ($($(#[$doc:meta])* $set:ident { $($(#[$variant_doc:meta])* $variant:ident $name:literal),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $set {
            $(#[doc = concat!("`", $name, "`.")] $(#[$variant_doc])* $variant,)*
        }

        impl $set {
            /// Every choice.
            pub const ALL: &[$set] = &[$($set::$variant,)*];

            /// Its word in the text form.
            pub fn name(self) -> &'static str {
                match self { $($set::$variant => $name,)* }
            }

            /// The choice with this word.
            pub fn from_name(name: &str) -> Option<$set> {
                $set::ALL.iter().copied().find(|choice| choice.name() == name)
            }
        }

        impl Field for $set {
            const EXPECTED: &str = concat!("one of:", $(" ", $name),*);

            fn to_attribute(&self) -> Attribute {
                Attribute::Word(self.name().into())
            }

            fn from_attribute(attribute: &Attribute) -> Option<Self> {
                match attribute {
                    Attribute::Word(name) => $set::from_name(name),
                    _ => None,
                }
            }
        }
    )*};
}

pub(super) use choices;

choices! {
    /// How many elements become one. The `Mean` of none is NaN, and their `MeanOrZero` is 0.
    ReduceOp {
        Sum "reduce_sum",
        Mean "reduce_mean",
        Min "reduce_min",
        Max "reduce_max",
        Prod "reduce_prod",
        L1 "reduce_l1",
        L2 "reduce_l2",
        SumSquare "reduce_sum_square",
        LogSum "reduce_log_sum",
        LogSumExp "reduce_log_sum_exp",
        MeanOrZero "reduce_mean_or_zero",
    }

    /// Which element's index is wanted.
    ArgOp {
        Min "arg_min",
        Max "arg_max",
    }

    /// How a window becomes one element.
    PoolOp {
        /// Padding is ignored.
        Max "max",
        /// Padding is not counted.
        Average "average",
        /// Padding counts as zeros. The part of a last window that `ceil_mode` lets pass the padding does not.
        AverageWithPadding "average_with_padding",
    }

    /// Where an image keeps its channels.
    Layout {
        /// `[batch, channels, spatial…]`.
        ChannelsFirst "channels_first",
        /// `[batch, spatial…, channels]`.
        ChannelsLast "channels_last",
    }

    /// Where a window's padding comes from.
    Padding {
        /// The `pads` attribute.
        Explicit "explicit",
        /// As much as gives `ceil(size / stride)` outputs, or `size * stride` when transposed. An odd one goes last.
        SameUpper "same_upper",
        /// The same, with an odd one first.
        SameLower "same_lower",
    }

    /// What `pad` puts outside the tensor.
    PadMode {
        Constant "constant",
        Reflect "reflect",
        Symmetric "symmetric",
        Edge "edge",
        Wrap "wrap",
    }

    /// How a scattered element meets the one that is there.
    ScatterOp {
        Replace "replace",
        Add "add",
        Mul "mul",
        Min "min",
        Max "max",
    }

    /// The order in which `depth_to_space` reads the channels.
    BlockOrder {
        DepthColumnRow "dcr",
        ColumnRowDepth "crd",
    }

    /// How `resize` mixes neighbours.
    Interpolation {
        Nearest "nearest",
        Linear "linear",
        Cubic "cubic",
    }

    /// How `resize` maps an output index to an input position. All but the stepped ones are ONNX's.
    ///
    /// ONNX divides an index by the scale. Other engines multiply it by a step, the input's size over the output's. The
    /// two differ in the last bit of an `f32`, which is enough to pick another nearest pixel.
    Coordinates {
        HalfPixel "half_pixel",
        HalfPixelSymmetric "half_pixel_symmetric",
        PytorchHalfPixel "pytorch_half_pixel",
        AlignCorners "align_corners",
        Asymmetric "asymmetric",
        TfHalfPixelForNearest "tf_half_pixel_for_nn",
        TfCropAndResize "tf_crop_and_resize",
        /// The index times the step.
        Stepped "stepped",
        /// The index and a half, times the step.
        SteppedCenters "stepped_centers",
        /// The index times the step between the first and the last pixel.
        SteppedCorners "stepped_corners",
        /// The index times the next multiple of 2⁻¹⁶ above the step, as LiteRT resizes bytes.
        SteppedFixedPoint "stepped_fixed_point",
    }

    /// How a nearest `resize` rounds a position.
    Rounding {
        HalfDown "round_prefer_floor",
        HalfUp "round_prefer_ceil",
        Floor "floor",
        Ceil "ceil",
    }

    /// How `resize` reads the sizes that it is given.
    AspectRatio {
        Stretch "stretch",
        NotLarger "not_larger",
        NotSmaller "not_smaller",
    }

    /// The step of a recurrent layer. Gates are in ONNX's order.
    Cell {
        Simple "rnn",
        Gru "gru",
        /// The reset gate scales the recurrent product and its bias, not the state.
        GruLinearBeforeReset "gru_linear_before_reset",
        Lstm "lstm",
    }

    /// The way through a sequence.
    Direction {
        Forward "forward",
        Reverse "reverse",
        Both "both",
    }

    /// What `random` draws from.
    Distribution {
        /// From `a` up to `b`.
        Uniform "uniform",
        /// With mean `a` and standard deviation `b`.
        Normal "normal",
    }
}

impl Coordinates {
    /// Whether it multiplies an index by a step, which none of ONNX's does.
    pub fn is_stepped(self) -> bool {
        use Coordinates::*;
        matches!(
            self,
            Stepped | SteppedCenters | SteppedCorners | SteppedFixedPoint
        )
    }
}
