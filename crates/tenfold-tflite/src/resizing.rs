//! What the flags of the two resizing operators mean, for the reader and the writer alike.

use tenfold_ir::{Attribute, Coordinates, DType, Rounding};

use crate::file::Options;

/// Which of its two flags an operator has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flags {
    Neither,
    AlignCorners,
    HalfPixelCenters,
}

impl Flags {
    pub const ALL: [Flags; 3] = [Flags::Neither, Flags::AlignCorners, Flags::HalfPixelCenters];

    /// Nothing if both are set.
    pub fn of(options: &Options) -> Option<Flags> {
        let is_set = |name| options.get(name) == Some(&Attribute::Bool(true));
        match (is_set("align_corners"), is_set("half_pixel_centers")) {
            (false, false) => Some(Flags::Neither),
            (true, false) => Some(Flags::AlignCorners),
            (false, true) => Some(Flags::HalfPixelCenters),
            (true, true) => None,
        }
    }

    pub fn options(self) -> Options {
        let flags = [
            ("align_corners", Flags::AlignCorners),
            ("half_pixel_centers", Flags::HalfPixelCenters),
        ];
        flags
            .into_iter()
            .map(|(name, flag)| (name.into(), Attribute::Bool(self == flag)))
            .collect()
    }

    /// A blend hardly depends on a position's last bit, so ONNX's coordinates serve.
    pub fn linear(self) -> Coordinates {
        match self {
            Flags::Neither => Coordinates::Asymmetric,
            Flags::AlignCorners => Coordinates::AlignCorners,
            Flags::HalfPixelCenters => Coordinates::HalfPixel,
        }
    }

    /// How LiteRT's default kernel picks pixels of this type.
    pub fn nearest(self, dtype: DType) -> (Coordinates, Rounding) {
        match self {
            Flags::Neither if dtype.size() == Some(1) => {
                (Coordinates::SteppedFixedPoint, Rounding::Floor)
            }
            Flags::Neither => (Coordinates::Stepped, Rounding::Floor),
            Flags::AlignCorners => (Coordinates::SteppedCorners, Rounding::HalfUp),
            Flags::HalfPixelCenters => (Coordinates::SteppedCenters, Rounding::Floor),
        }
    }
}
