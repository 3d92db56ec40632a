//! What a layer may become.

use tenfold::DType;

use crate::layers::{Kind, Layer};

/// What most layers are quantized to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum To {
    /// Weights and arithmetic of 8 bits.
    #[default]
    Int8,
    /// Weights of 4 bits, in blocks.
    Int4,
    /// Weights in 16-bit floats.
    F16,
}

/// How one layer is stored and computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// Its weights and its input are bytes.
    Integer,
    /// Its weights have 4 bits.
    Weights4,
    /// Its weights are bytes, and it computes in floats.
    Weights8,
    /// Its weights are 16-bit floats.
    Weights16,
    /// It is as it was.
    Float,
}

impl Precision {
    /// Its words in a report.
    pub fn name(self) -> &'static str {
        match self {
            Precision::Integer => "int8",
            Precision::Weights4 => "int4 weights",
            Precision::Weights8 => "int8 weights",
            Precision::Weights16 => "f16 weights",
            Precision::Float => "f32",
        }
    }

    pub(crate) fn bits(self) -> usize {
        match self {
            Precision::Weights4 => 4,
            Precision::Integer | Precision::Weights8 => 8,
            Precision::Weights16 => 16,
            Precision::Float => 32,
        }
    }
}

/// So many 4-bit weights share a scale.
pub const BLOCK: usize = 32;

#[derive(Clone, Copy)]
pub struct Scheme {
    pub to: To,
    pub is_for_onnx: bool,
    pub is_integer_only: bool,
    pub has_samples: bool,
    /// Whether the products that need no calibration are in integers even without samples.
    pub is_always_dynamic: bool,
}

impl Scheme {
    /// The precisions that the search may choose among, the narrowest first.
    pub fn ladder(self) -> &'static [Precision] {
        use Precision::*;
        match self.to {
            To::Int8 if self.is_integer_only => &[Integer],
            To::Int8 if self.has_samples => &[Integer, Weights8, Float],
            To::Int8 if self.is_always_dynamic => &[Integer],
            To::Int8 => &[Weights8],
            To::Int4 => &[Weights4, Weights8, Float],
            To::F16 => &[Weights16, Float],
        }
    }

    /// The nearest that a layer can come to a precision.
    pub fn nearest(self, layer: &Layer, wanted: Precision) -> Precision {
        // Rounding a table saves no time, and one of positions or types adds its error to every token.
        let needs_16_bits = layer.kind == Kind::Table && layer.is_slight && !self.is_integer_only;
        match wanted {
            _ if needs_16_bits && wanted.bits() < 16 => self.nearest(layer, Precision::Weights16),
            Precision::Integer if layer.kind == Kind::Table => Precision::Weights8,
            Precision::Integer if !self.has_samples && !self.is_dynamic(layer) => {
                Precision::Weights8
            }
            Precision::Weights4
                if layer.kind != Kind::Dense || !layer.depth.is_multiple_of(BLOCK) =>
            {
                Precision::Weights8
            }
            Precision::Weights16 if layer.overflows_halves => Precision::Float,
            _ => wanted,
        }
    }

    /// Whether a layer in integers finds a scale for each row of its input as it runs. TFLite has no such product.
    pub fn is_dynamic(self, layer: &Layer) -> bool {
        self.is_for_onnx && layer.kind == Kind::Dense
    }

    /// Without VNNI, ONNX Runtime's products saturate unless both operands are unsigned. LiteRT wants them signed.
    pub fn bytes(self) -> DType {
        if self.is_for_onnx {
            DType::U8
        } else {
            DType::I8
        }
    }

    /// What is added to a signed code to store it as such a byte.
    pub fn offset(self) -> i64 {
        if self.is_for_onnx { 128 } else { 0 }
    }
}
