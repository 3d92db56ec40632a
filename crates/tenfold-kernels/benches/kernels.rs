//! Each kernel on one thread, as a share of the peak that this core reaches with the same instruction set.
//!
//! The operations counted are those of the operator's definition, so Winograd's method can pass 100%. A kernel without
//! products counts one multiply-add for each element.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::{cast_slice, cast_slice_mut};
use criterion::measurement::{Measurement, ValueFormatter, WallTime};
use criterion::{BenchmarkGroup, Criterion, Throughput};
use tenfold_kernels::*;

/// Wall time, with throughput shown against a peak in operations per nanosecond.
struct ShareOfPeak(f64);

impl Measurement for ShareOfPeak {
    type Intermediate = Instant;
    type Value = Duration;

    fn start(&self) -> Instant {
        Instant::now()
    }

    fn end(&self, start: Instant) -> Duration {
        start.elapsed()
    }

    fn add(&self, a: &Duration, b: &Duration) -> Duration {
        *a + *b
    }

    fn zero(&self) -> Duration {
        Duration::ZERO
    }

    fn to_f64(&self, value: &Duration) -> f64 {
        value.as_nanos() as f64
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self
    }
}

impl ValueFormatter for ShareOfPeak {
    fn scale_values(&self, typical: f64, values: &mut [f64]) -> &'static str {
        WallTime.formatter().scale_values(typical, values)
    }

    fn scale_throughputs(
        &self,
        _: f64,
        throughput: &Throughput,
        values: &mut [f64],
    ) -> &'static str {
        let &Throughput::Elements(operations) = throughput else {
            unreachable!("every benchmark counts operations")
        };
        values.iter_mut().for_each(|nanoseconds| {
            *nanoseconds = 100.0 * operations as f64 / *nanoseconds / self.0
        });
        "% of peak"
    }

    fn scale_for_machines(&self, _: &mut [f64]) -> &'static str {
        "ns"
    }
}

struct Suite<'a> {
    group: BenchmarkGroup<'a, ShareOfPeak>,
    cpu: &'a Cpu,
}

/// Aligned, as an arena is, and large enough for any operand here.
fn operand() -> Buffer {
    let mut buffer = Buffer::zeroed(16 << 20).unwrap();
    let floats: &mut [f32] = cast_slice_mut(buffer.bytes_mut());
    floats
        .iter_mut()
        .enumerate()
        .for_each(|(index, x)| *x = (index % 251) as f32 / 125.0 - 1.0);
    buffer
}

fn image(side: usize, channels: usize, kernel: usize, stride: usize) -> [Axis; 3] {
    let axis = |step| Axis {
        input: side,
        step,
        output: side / stride,
        kernel,
        stride,
        dilation: 1,
        before: kernel / 2,
    };
    [Axis::plain(1, 0), axis(side * channels), axis(channels)]
}

impl Suite<'_> {
    fn time(
        &mut self,
        name: &str,
        multiply_adds: usize,
        kernel: impl Fn(&Cpu, &[f32], &mut [f32]),
    ) {
        let (input, mut output) = (operand(), operand());
        let (input, output) = (
            cast_slice(input.bytes()),
            cast_slice_mut(output.bytes_mut()),
        );
        self.group
            .throughput(Throughput::Elements(2 * multiply_adds as u64));
        self.group.bench_function(name, |bencher| {
            bencher.iter(|| kernel(self.cpu, input, output))
        });
    }

    fn product(&mut self, name: &str, axes: &[Axis], channels: usize, columns: usize) {
        let (rows, taps) = axes.iter().fold((1, 1), |(rows, taps), axis| {
            (rows * axis.output, taps * axis.kernel)
        });
        let layout = MatrixLayout {
            depth: channels * taps,
            columns,
            strides: [columns, 1],
            taps,
            groups: 1,
        };
        let weights = Arc::new(PackedMatrix::new(self.cpu, operand().bytes(), layout).unwrap());
        let product = Product::new(axes, weights, Epilogue::default());
        self.time(name, rows * layout.depth * columns, |cpu, input, output| {
            product.run(cpu, input, &[], output)
        });
    }

    fn products(&mut self) {
        for (rows, depth, columns) in [
            (197, 768, 3072),
            (128, 384, 384),
            (3136, 24, 144),
            (1, 576, 1536),
        ] {
            self.product(
                &format!("matmul {rows}x{depth}x{columns}"),
                &[Axis::plain(rows, depth)],
                depth,
                columns,
            );
        }
        self.product(
            "conv 3x3 stride 2, 56x56x64 to 128",
            &image(56, 64, 3, 2),
            64,
            128,
        );

        let weights =
            WinogradWeights::new(self.cpu, operand().bytes(), [64, 64, 9], WinogradTile::Four)
                .unwrap();
        let source = Arc::new(|| operand().bytes().to_vec());
        let winograd = Winograd::new(
            &image(56, 64, 3, 1),
            Arc::new(weights),
            source,
            Epilogue::default(),
        );
        self.time(
            "winograd 56x56x64 to 64",
            56 * 56 * 9 * 64 * 64,
            |cpu, input, output| winograd.run(cpu, input, &[], output),
        );

        for kernel in [3, 7] {
            let weights =
                DepthwiseWeights::new(self.cpu, operand().bytes(), [192, 1, kernel * kernel], 1.0)
                    .unwrap();
            let depthwise = Depthwise::new(
                &image(28, 192, kernel, 1),
                Arc::new(weights),
                Epilogue::default(),
            );
            let name = format!("depthwise {kernel}x{kernel}, 28x28x192");
            self.time(
                &name,
                28 * 28 * 192 * kernel * kernel,
                |cpu, input, output| {
                    depthwise.run(cpu, cast_slice(input), &[], cast_slice_mut(output))
                },
            );
        }

        let batch = [(8, [128 * 64; 2])].into_iter().collect();
        let batched = BatchedProduct {
            batch,
            sizes: [128, 64, 128],
            left_stride: 64,
            right_strides: [1, 64],
        };
        self.time(
            "batched matmul 8x128x64x128",
            8 * 128 * 64 * 128,
            |cpu, input, output| batched.run(cpu, input, input, output),
        );

        let (heads, length, depth) = (6, 512, 64);
        let strides = [[0, depth, heads * depth, 1]; 3];
        let attention = Attention {
            batch: 1,
            heads,
            groups: heads,
            queries: length,
            keys: length,
            depth,
            value_depth: depth,
            scale: 0.125,
            zero_nans: false,
            strides,
            mask_strides: None,
        };
        self.time(
            "attention 6x512x64",
            2 * heads * length * length * depth,
            |cpu, input, output| attention.run(cpu, [input; 4], output),
        );
    }

    fn integer_products(&mut self) {
        let affine = Affine {
            scale: 0.1,
            zero_point: 3,
            is_signed: IntegerProduct::takes_signed_input(self.cpu),
        };
        for (name, axes, channels, columns) in [
            (
                "matmul 128x384x1536",
                &[Axis::plain(128, 384)][..],
                384,
                1536,
            ),
            ("conv 3x3, 56x56x64 to 64", &image(56, 64, 3, 1), 64, 64),
        ] {
            let (rows, taps) = axes.iter().fold((1, 1), |(rows, taps), axis| {
                (rows * axis.output, taps * axis.kernel)
            });
            let layout = MatrixLayout {
                depth: channels * taps,
                columns,
                strides: [taps, channels * taps],
                taps,
                groups: 1,
            };
            let (source, scales, zero_points) = (operand(), vec![0.01; columns], vec![0; columns]);
            let matrix = QuantizedMatrix {
                bytes: source.bytes(),
                is_signed: true,
                layout,
                tap_stride: 1,
                scales: &scales,
                zero_points: &zero_points,
            };
            let weights = Arc::new(IntegerWeights::new(self.cpu, matrix, channels).unwrap());
            let product = IntegerProduct::new(
                axes,
                affine,
                weights,
                None,
                Some((Epilogue::default(), Encoding::Quantized(affine))),
            );
            self.time(
                &format!("int8 {name}"),
                rows * layout.depth * columns,
                |cpu, input, output| {
                    product.run(cpu, cast_slice(input), None, &[], cast_slice_mut(output))
                },
            );
        }
    }

    fn the_rest(&mut self) {
        let (shape, len) = ([64, 768], 64 * 768);
        for function in [Function::Exp, Function::Tanh, Function::Gelu, Function::Add] {
            let mut chain = Chain::default();
            chain.push(function, &[Operand::Input(0)]);
            let kernel =
                Elementwise::new(&chain, &[len], &[(Encoding::Float, &[1])], Encoding::Float);
            self.time(
                &format!("{function:?}").to_lowercase(),
                len,
                |cpu, input, output| kernel.run(cpu, &[cast_slice(input)], cast_slice_mut(output)),
            );
        }
        self.time("softmax", len, |cpu, input, output| {
            Softmax { shape, log: false }.run(cpu, input, output)
        });
        let normalization = Normalization {
            shape,
            epsilon: 1e-5,
            centre: true,
        };
        self.time("layer norm", len, |cpu, input, output| {
            normalization.run(cpu, input, [Some(input); 2], output)
        });
        let reduction = Reduction {
            kind: ReductionKind::Mean,
            shape: AxisSplit {
                outer: 1,
                size: 64,
                inner: 768,
            },
        };
        self.time("mean", len, |cpu, input, output| {
            reduction.run(cpu, input, None, output)
        });
        let pooling = Pooling {
            kind: PoolingKind::Max,
            axes: image(56, 64, 3, 2),
            channels: 64,
            input: None,
            keeps_bytes: false,
        };
        self.time(
            "max pool 3x3 stride 2",
            28 * 28 * 64 * 9,
            |cpu, input, output| pooling.run(cpu, cast_slice(input), cast_slice_mut(output)),
        );
        let copy = StridedCopy::new(4, &shape, &[1, 64], &[768, 1]);
        self.time("transpose", len, |cpu, input, output| {
            copy.run(cpu, cast_slice(input), cast_slice_mut(output))
        });
    }
}

/// The best of several tries, in operations per nanosecond.
fn peak(cpu: &Cpu) -> f64 {
    let once = |_| {
        let started = Instant::now();
        cpu.peak_operations(1_000_000) as f64 / started.elapsed().as_nanos() as f64
    };
    (0..30).map(once).fold(0.0, f64::max)
}

fn main() {
    for cpu in Isa::available().filter_map(|isa| Cpu::new(isa, 1)) {
        let peak = peak(&cpu);
        println!("{}: peak {peak:.1} GFLOP/s", cpu.isa());
        let criterion = Criterion::default()
            .with_measurement(ShareOfPeak(peak))
            .sample_size(10);
        let mut criterion = criterion
            .warm_up_time(Duration::from_millis(100))
            .measurement_time(Duration::from_millis(400))
            .configure_from_args();
        let mut suite = Suite {
            group: criterion.benchmark_group(cpu.isa().name()),
            cpu: &cpu,
        };
        suite.products();
        suite.integer_products();
        suite.the_rest();
    }
}
