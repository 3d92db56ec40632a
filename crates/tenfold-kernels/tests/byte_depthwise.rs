//! Depthwise convolutions of bytes against their definition. The scales are powers of two, so nothing rounds but the result.

use std::sync::Arc;

use bytemuck::cast_slice;
use tenfold_kernels::{
    Affine, Axis, ByteDepthwise, ByteFilters, Chain, Cpu, Encoding, Epilogue, Function, Isa,
    MatrixLayout, Operand, QuantizedMatrix,
};

#[derive(Debug)]
struct Case {
    axes: [Axis; 3],
    channels: usize,
    input: Affine,
    output: Affine,
    clamp: [f32; 2],
    seed: u64,
}

struct Operands {
    image: Vec<u8>,
    /// Unsigned, with this zero point.
    weights: (Vec<u8>, u8),
    scales: Vec<f32>,
    biases: Vec<f32>,
}

fn value(byte: u8, affine: Affine) -> i32 {
    match affine.is_signed {
        true => byte.cast_signed().into(),
        false => byte.into(),
    }
}

impl Case {
    fn draw(random: &mut fastrand::Rng) -> Case {
        let channels = 4 * random.choice([1, 2, 3, 4, 6, 8, 9, 16, 25, 36]).unwrap();
        let mut window = |step: usize| {
            let (kernel, dilation) = (
                random.choice([1, 2, 3, 3, 3, 5]).unwrap(),
                random.usize(1..=2),
            );
            let (stride, output) = (random.usize(1..=3), random.usize(2..12));
            let [before, after] = [(); 2].map(|()| random.usize(0..=kernel));
            let padded = (output - 1) * stride + (kernel - 1) * dilation + 1;
            let input = padded.saturating_sub(before + after).max(1);
            Axis {
                input,
                step,
                output,
                kernel,
                stride,
                dilation,
                before,
            }
        };
        let across = window(channels + channels % 3);
        let down = window(across.input * across.step);
        let mut affine = |scale| Affine {
            scale,
            zero_point: random.u8(..),
            is_signed: random.bool(),
        };
        Case {
            input: affine(0.5),
            output: affine(4.0),
            axes: [
                Axis::plain(random.usize(1..3), down.input * down.step),
                down,
                across,
            ],
            channels,
            clamp: random.choice([[-1e9, 1e9], [0.0, 202.0]]).unwrap(),
            seed: random.u64(..),
        }
    }

    fn taps(&self) -> usize {
        self.axes[1].kernel * self.axes[2].kernel
    }

    fn operands(&self) -> Operands {
        let random = &mut fastrand::Rng::with_seed(self.seed);
        let [batch, _, across] = self.axes;
        let len = batch.input * batch.step - (across.step - self.channels);
        Operands {
            image: Vec::from_iter((0..len).map(|_| random.u8(..))),
            weights: (
                Vec::from_iter((0..self.channels * self.taps()).map(|_| random.u8(..=227))),
                100,
            ),
            scales: Vec::from_iter((0..self.channels).map(|_| 0.5f32.powi(random.i32(3..8)))),
            biases: Vec::from_iter((0..self.channels).map(|_| random.i8(..).into())),
        }
    }

    fn expected(&self, operands: &Operands) -> Vec<u8> {
        let ([batch, down, across], (weights, zero)) = (self.axes, &operands.weights);
        let position = |axis: Axis, output: usize, tap: usize| {
            let at = (output * axis.stride + tap * axis.dilation).checked_sub(axis.before)?;
            (at < axis.input).then_some(at * axis.step)
        };
        let byte = |at: usize| {
            let (pixel, channel) = (at / self.channels, at % self.channels);
            let (line, x) = (pixel / across.output, pixel % across.output);
            let term = |tap: usize| {
                let start = line / down.output * batch.step
                    + position(down, line % down.output, tap / across.kernel)?
                    + position(across, x, tap % across.kernel)?;
                let input = value(operands.image[start + channel], self.input)
                    - value(self.input.zero_point, self.input);
                Some(input * (i32::from(weights[channel * self.taps() + tap]) - i32::from(*zero)))
            };
            let sum: i32 = (0..self.taps()).filter_map(term).sum();
            let real =
                sum as f32 * self.input.scale * operands.scales[channel] + operands.biases[channel];
            let steps =
                (real.clamp(self.clamp[0], self.clamp[1]) / self.output.scale).round_ties_even();
            let number = steps + value(self.output.zero_point, self.output) as f32;
            match self.output.is_signed {
                true => (number as i8).cast_unsigned(),
                false => number as u8,
            }
        };
        Vec::from_iter((0..batch.output * down.output * across.output * self.channels).map(byte))
    }

    fn filters(&self, cpu: &Cpu, operands: &Operands) -> Option<ByteFilters> {
        let taps = self.taps();
        let matrix = QuantizedMatrix {
            bytes: &operands.weights.0,
            is_signed: false,
            layout: MatrixLayout {
                depth: taps,
                columns: 1,
                strides: [taps, taps],
                taps,
                groups: self.channels,
            },
            tap_stride: 1,
            scales: &operands.scales,
            zero_points: &vec![operands.weights.1; self.channels],
        };
        ByteFilters::new(cpu, matrix, self.input)
    }

    fn kernel(&self, filters: ByteFilters) -> ByteDepthwise {
        let mut chain = Chain::default();
        let biased = chain.push(Function::Add, &[Operand::Source, Operand::Input(0)]);
        let [low, high] = self.clamp.map(Operand::Constant);
        chain.push(Function::Clamp, &[biased, low, high]);
        let epilogue = Epilogue::new(&chain, &[(Encoding::Float, [0, 1])]);
        ByteDepthwise::new(self.axes, &Arc::new(filters), &epilogue, self.output).unwrap()
    }
}

/// Those with a dot product.
fn cpus() -> Vec<Cpu> {
    #[cfg(target_arch = "x86_64")]
    let wide = is_x86_feature_detected!("avx512vnni").then_some((Isa::Avx512, 3));
    #[cfg(not(target_arch = "x86_64"))]
    let wide = None;
    let all = wide.into_iter().chain([(Isa::Avx2Vnni, 1)]);
    Vec::from_iter(all.filter_map(|(isa, threads)| Cpu::new(isa, threads)))
}

#[test]
fn any_window_gives_the_defined_bytes() {
    let random = &mut fastrand::Rng::with_seed(8);
    for case in (0..300).map(|_| Case::draw(random)) {
        let operands = case.operands();
        let expected = case.expected(&operands);
        for cpu in cpus() {
            let kernel = case.kernel(case.filters(&cpu, &operands).unwrap());
            let mut output = vec![0; expected.len()];
            kernel.run(
                &cpu,
                &operands.image,
                &[cast_slice(&operands.biases)],
                &mut output,
            );
            assert!(output == expected, "{:?}: {case:?}", cpu.isa());
        }
    }
}

#[test]
fn a_weight_that_fits_no_byte_is_refused() {
    let case = Case::draw(&mut fastrand::Rng::with_seed(1));
    let mut operands = case.operands();
    operands.weights.0[2] = operands.weights.1 + 128;
    for cpu in cpus() {
        assert!(case.filters(&cpu, &operands).is_none());
    }
}
