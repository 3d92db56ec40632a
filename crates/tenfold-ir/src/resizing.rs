//! Where the outputs of a `resize` lie in its input. Every kernel and every writer asks here.
//!
//! Each formula keeps the precision and the order of the engine that it stands for, since a position's last bit decides
//! a nearest neighbour.

use crate::geometry::axis_index;
use crate::limits::MAX_IMPLIED_ELEMENTS;
use crate::{AspectRatio, Coordinates, Graph, Interpolation, Node, Op, Rounding};

/// ONNX Runtime takes a position this close to a half for a tie.
const TIE_TOLERANCE: f32 = 1e-6;

/// The step of [`Coordinates::SteppedFixedPoint`] counts in parts of a pixel. This is how many make one.
pub const FIXED_POINT_ONE: i64 = 1 << 16;

/// One axis of a `resize`, with every size known.
#[derive(Clone, Copy, Debug)]
pub struct ResizeAxis {
    /// The input's size.
    pub input: usize,
    /// The output's size.
    pub output: usize,
    /// The scale that was given, or else the output's size over the input's.
    pub scale: f32,
    /// The part of the input to resample, as fractions of it.
    pub region: (f32, f32),
}

impl ResizeAxis {
    /// A whole axis that is resized to a given size.
    pub fn between(input: usize, output: usize) -> ResizeAxis {
        let scale = if input == output {
            1.0
        } else {
            output as f32 / input as f32
        };
        ResizeAxis {
            input,
            output,
            scale,
            region: (0.0, 1.0),
        }
    }

    /// Whether each output is the input of the same index. ONNX Runtime ignores the region of such an axis.
    pub fn is_unchanged(&self) -> bool {
        self.input == self.output && self.scale == 1.0
    }

    /// The input position of an output index, unless it is to be extrapolated.
    pub fn source(&self, coordinates: Coordinates, index: usize) -> Option<f32> {
        use Coordinates::*;
        let x = index as f32;
        let input = self.input as f32;
        let output = self.output as f32;
        Some(match coordinates {
            _ if self.is_unchanged() => x,
            PytorchHalfPixel | AlignCorners | SteppedCorners if self.output == 1 => 0.0,
            HalfPixel | PytorchHalfPixel => (x + 0.5) / self.scale - 0.5,
            HalfPixelSymmetric => {
                let offset = input / 2.0 * (1.0 - output / (self.scale * input));
                (f64::from(offset) + (f64::from(x) + 0.5) / f64::from(self.scale) - 0.5) as f32
            }
            AlignCorners => x * (input - 1.0) / (output - 1.0),
            Asymmetric => x / self.scale,
            TfHalfPixelForNearest => (x + 0.5) / self.scale,
            TfCropAndResize => return self.cropped_source(x),
            Stepped => x * (input / output),
            SteppedCenters => (x + 0.5) * (input / output),
            SteppedCorners => x * ((input - 1.0) / (output - 1.0)),
            SteppedFixedPoint => self.fixed_point_source(index) as f32,
        })
    }

    fn cropped_source(&self, x: f32) -> Option<f32> {
        let (start, end) = self.region;
        let last = self.input as f32 - 1.0;
        let position = match self.output {
            1 => 0.5 * (start + end) * last,
            _ => start * last + x * (end - start) * last / (self.output as f32 - 1.0),
        };
        (0.0..=last).contains(&position).then_some(position)
    }

    fn fixed_point_source(&self, index: usize) -> f64 {
        let one = FIXED_POINT_ONE as u128;
        let step = self.input as u128 * one / self.output.max(1) as u128 + 1;
        index as f64 * step as f64 / one as f64
    }

    /// The input that an output copies, unless it is to be extrapolated.
    pub fn nearest(
        &self,
        coordinates: Coordinates,
        rounding: Rounding,
        index: usize,
    ) -> Option<usize> {
        let position = match coordinates {
            _ if self.is_unchanged() => return Some(index),
            Coordinates::SteppedFixedPoint => self.fixed_point_source(index),
            _ => self.source(coordinates, index)?.into(),
        };
        let tolerance = if coordinates.is_stepped() {
            0.0
        } else {
            TIE_TOLERANCE
        };
        let is_tie = ((position - position.floor()) as f32 - 0.5).abs() <= tolerance;
        let rounded = match rounding {
            Rounding::Floor => position.floor(),
            Rounding::Ceil => position.ceil(),
            Rounding::HalfDown if is_tie => position.floor(),
            Rounding::HalfUp if is_tie => position.ceil(),
            Rounding::HalfDown | Rounding::HalfUp => position.round(),
        };
        Some((rounded as usize).min(self.input.saturating_sub(1)))
    }

    fn pixels(&self, coordinates: Coordinates, rounding: Rounding) -> Option<Vec<i64>> {
        (0..self.output)
            .map(|index| Some(self.nearest(coordinates, rounding, index)? as i64))
            .collect()
    }
}

/// The pixels that a nearest `resize` picks along one axis. A writer needs them where its format counts otherwise.
#[derive(Clone, Debug)]
pub struct Picks {
    /// The axis, counted from the start.
    pub axis: usize,
    /// The input that each output copies.
    pub pixels: Vec<i64>,
    sizes: ResizeAxis,
}

impl Picks {
    /// Those of each axis that a node changes, if it is a nearest `resize` of whole axes whose sizes are known.
    pub fn of(graph: &Graph, node: &Node) -> Option<Vec<Picks>> {
        let &Op::Resize {
            interpolation: Interpolation::Nearest,
            aspect_ratio: AspectRatio::Stretch,
            coordinates,
            rounding,
            ref axes,
            ..
        } = node.op()
        else {
            return None;
        };
        if coordinates == Coordinates::TfCropAndResize {
            return None;
        }
        let input = graph.ty(node.input(0)?).shape()?;
        let output = graph.ty(*node.outputs().first()?).shape()?;
        if input == output {
            return Some(Vec::new());
        }
        let scales = match node.input(2) {
            Some(scales) => graph.constant(scales)?.to_f64s().ok()?,
            None => Vec::new(),
        };
        let mut all = Vec::new();
        for (place, listed) in axes
            .clone()
            .unwrap_or_else(|| (0..input.len() as i64).collect())
            .into_iter()
            .enumerate()
        {
            let axis = axis_index(listed, input.len())?;
            let scale = scales.get(place).map(|&scale| scale as f32);
            if scale.map_or(input[axis] == *output.get(axis)?, |scale| scale == 1.0) {
                continue;
            }
            let count = output[axis]
                .as_usize()
                .filter(|&count| count <= MAX_IMPLIED_ELEMENTS)?;
            let mut sizes = ResizeAxis::between(input[axis].as_usize()?, count);
            sizes.scale = scale.unwrap_or(sizes.scale);
            all.push(Picks {
                axis,
                pixels: sizes.pixels(coordinates, rounding)?,
                sizes,
            });
        }
        Some(all)
    }

    /// Whether this other arithmetic picks the same pixels.
    pub fn agree_with(&self, coordinates: Coordinates, rounding: Rounding) -> bool {
        self.sizes.pixels(coordinates, rounding).as_ref() == Some(&self.pixels)
    }
}
