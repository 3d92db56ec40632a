//! 3x3 convolutions of bytes that are large enough for Winograd's method, against their definition.

use std::sync::Arc;

use bytemuck::cast_slice_mut;
use tenfold_kernels::{
    Affine, Axis, Cpu, IntegerProduct, IntegerWeights, Isa, MatrixLayout, QuantizedMatrix,
};

type Draw = fn(&mut fastrand::Rng) -> u8;

const ANY: Draw = |random| random.u8(..);
const EXTREME: Draw = |random| 255 * random.u8(..2);
const HIGHEST: Draw = |_| 255;
/// As signed weights, few of these spill.
const MOSTLY_SMALL: Draw = |random| match random.u8(..20) {
    0 => random.u8(..),
    _ => random.i8(-30..30).cast_unsigned(),
};

#[derive(Clone, Copy, Debug)]
struct Case {
    /// The batch, the height, the width and the channels.
    shape: [usize; 4],
    filters: usize,
    /// Before the height and the width. After each there is 1.
    pads: [usize; 2],
    inputs: Draw,
    input_zero: u8,
    weights: Draw,
    /// Of unsigned weights. Without it they are signed.
    weight_zero: Option<u8>,
}

const USUAL: Case = Case {
    shape: [1, 24, 24, 32],
    filters: 32,
    pads: [1, 1],
    inputs: ANY,
    input_zero: 0,
    weights: MOSTLY_SMALL,
    weight_zero: None,
};

impl Case {
    fn axes(&self) -> [Axis; 3] {
        let [batch, height, width, channels] = self.shape;
        let window = |input: usize, step: usize, before: usize| Axis {
            output: input + before - 1,
            kernel: 3,
            before,
            ..Axis::plain(input, step)
        };
        [
            Axis::plain(batch, height * width * channels),
            window(height, width * channels, self.pads[0]),
            window(width, channels, self.pads[1]),
        ]
    }

    fn expected(&self, input: &[u8], weights: &[u8], biases: &[i32]) -> Vec<i32> {
        let ([batch, height, width], channels) = (self.axes(), self.shape[3]);
        let weight = |byte: u8| match self.weight_zero {
            Some(zero) => i32::from(byte) - i32::from(zero),
            None => byte.cast_signed().into(),
        };
        let mut sums = Vec::new();
        for pixel in 0..batch.output * height.output * width.output {
            let (line, x) = (pixel / width.output, pixel % width.output);
            let (image, y) = (line / height.output, line % height.output);
            for (filter, mut sum) in weights.chunks(9 * channels).zip(biases.iter().copied()) {
                for tap in 0..9 {
                    let y = (y + tap / 3).wrapping_sub(height.before);
                    let x = (x + tap % 3).wrapping_sub(width.before);
                    if y < height.input && x < width.input {
                        let own = &input[image * batch.step + y * height.step + x * width.step..];
                        for channel in 0..channels {
                            let term = i32::from(own[channel]) - i32::from(self.input_zero);
                            sum += term * weight(filter[9 * channel + tap]);
                        }
                    }
                }
                sums.push(sum);
            }
        }
        sums
    }

    fn check(&self) {
        let (channels, filters) = (self.shape[3], self.filters);
        let random = &mut fastrand::Rng::with_seed(5);
        let input = Vec::from_iter((0..self.shape.iter().product()).map(|_| (self.inputs)(random)));
        let bytes = Vec::from_iter((0..filters * channels * 9).map(|_| (self.weights)(random)));
        let biases = Arc::from_iter((0..filters).map(|_| random.i32(-1 << 30..1 << 30)));
        let expected = self.expected(&input, &bytes, &biases);
        let matrix = QuantizedMatrix {
            bytes: &bytes,
            is_signed: self.weight_zero.is_none(),
            layout: MatrixLayout {
                depth: 9 * channels,
                columns: filters,
                strides: [9, 9 * channels],
                taps: 9,
                groups: 1,
            },
            tap_stride: 1,
            scales: &vec![1.0; filters],
            zero_points: &vec![self.weight_zero.unwrap_or(0); filters],
        };
        for cpu in [1, 3]
            .into_iter()
            .filter_map(|threads| Cpu::new(Isa::Avx2, threads))
        {
            let weights = Arc::new(IntegerWeights::new(&cpu, matrix, channels).unwrap());
            let biases = Some(biases.clone());
            let product =
                IntegerProduct::new(&self.axes(), Affine::plain(false), weights, biases, None);
            assert!(product.is_transformed(), "{self:?}");
            let mut sums = vec![0; expected.len()];
            product.run(
                &cpu,
                &input,
                Some(self.input_zero),
                &[],
                cast_slice_mut(&mut sums),
            );
            assert!(sums == expected, "{self:?}");
        }
    }
}

#[test]
fn any_shape_gives_the_direct_sums() {
    let shapes = [
        ([1, 24, 24, 32], 32, [1, 1]),
        ([1, 13, 14, 36], 35, [1, 1]),
        ([2, 19, 22, 52], 40, [0, 2]),
        ([40, 4, 3, 32], 48, [1, 1]),
    ];
    for (shape, filters, pads) in shapes {
        Case {
            shape,
            filters,
            pads,
            input_zero: 77,
            ..USUAL
        }
        .check();
    }
}

#[test]
fn extreme_bytes_give_the_direct_sums() {
    // With 56 channels the largest sum just fits large squares, and with 60 it does not.
    for channels in [56, 60] {
        for (draw, zero) in [(HIGHEST, 0), (EXTREME, 0), (EXTREME, 255), (ANY, 130)] {
            let case = Case {
                shape: [1, 24, 24, channels],
                inputs: draw,
                input_zero: zero,
                weights: draw,
                weight_zero: Some(zero),
                ..USUAL
            };
            case.check();
        }
    }
}
