//! No arguments make a safe function leave its slices.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use tenfold_kernels::*;

/// Its square wraps around to 0.
const ROOT: usize = 1 << (usize::BITS / 2);

fn cpu() -> Cpu {
    Cpu::new(Isa::best(), 1).unwrap()
}

/// A debug build's own check for overflow does not count, since a release build lacks it.
#[track_caller]
fn assert_refused<T>(call: impl FnOnce() -> T) {
    let Err(panic) = catch_unwind(AssertUnwindSafe(call)) else {
        panic!("the call was accepted")
    };
    let message = panic
        .downcast_ref::<&str>()
        .copied()
        .or(panic.downcast_ref::<String>().map(String::as_str));
    assert!(!message.unwrap().contains("overflow"), "{message:?}");
}

fn layout(depth: usize, columns: usize) -> MatrixLayout {
    MatrixLayout {
        depth,
        columns,
        strides: [columns, 1],
        taps: 1,
        groups: 1,
    }
}

fn packed(layout: MatrixLayout) -> Arc<PackedMatrix> {
    Arc::new(PackedMatrix::new(&cpu(), cast_slice(&[1.0f32; 4096]), layout).unwrap())
}

fn window(input: usize, step: usize, kernel: usize) -> Axis {
    Axis {
        output: input + 1 - kernel,
        kernel,
        ..Axis::plain(input, step)
    }
}

/// Outputs that read nothing but one input and padding.
fn padded(output: usize) -> Axis {
    Axis {
        output,
        ..Axis::plain(1, 0)
    }
}

fn copying() -> Chain {
    let mut chain = Chain::default();
    chain.push(Function::Copy, &[Operand::Input(0)]);
    chain
}

#[test]
fn a_part_must_lie_within_the_lines() {
    let (cpu, rows) = (cpu(), [Axis::plain(4, 8)]);
    let image = [Axis::plain(1, 0), window(6, 48, 3), window(6, 8, 3)];
    let product = Product::new(&rows, packed(layout(8, 8)), Epilogue::default());
    let weights = NarrowWeights::new(&[0; 32], [1, 8, 1]).unwrap();
    let narrow = NarrowProduct::new(&rows, Arc::new(weights), Epilogue::default());
    let weights = DepthwiseWeights::new(&cpu, &[0; 288], [8, 1, 9], 1.0).unwrap();
    let depthwise = Depthwise::new(&image, Arc::new(weights), Epilogue::default());
    let pooling = Pooling {
        kind: PoolingKind::Max,
        axes: image,
        channels: 8,
        input: None,
        keeps_bytes: false,
    };
    for [start, end] in [[0, 5], [3, 4000], [2, 2], [3, 1], [0, usize::MAX]] {
        assert_refused(|| product.part(start..end));
        assert_refused(|| narrow.part(start..end));
        assert_refused(|| depthwise.part(start..end));
        assert_refused(|| pooling.part(start..end));
    }
    let elementwise = Elementwise::new(
        &copying(),
        &[4, 8],
        &[(Encoding::Float, &[0, 1])],
        Encoding::Float,
    );
    assert_refused(|| elementwise.part(usize::MAX / 2, 4));

    let mut output = [0.0; 16];
    product.part(2..4).run(&cpu, &[1.0; 16], &[], &mut output);
    assert_eq!(output, [8.0; 16]);
}

#[test]
fn weights_whose_size_wraps_around_are_refused() {
    let (cpu, source) = (cpu(), [0u8; 64]);
    let repeated = |depth, columns, groups| MatrixLayout {
        depth,
        columns,
        strides: [0, 0],
        taps: 1,
        groups,
    };
    for layout in [
        repeated(ROOT, 1, ROOT),
        repeated(ROOT, ROOT, 1),
        repeated(1, usize::MAX, 1),
    ] {
        assert_refused(|| PackedMatrix::new(&cpu, &source, layout));
    }
    assert_refused(|| NarrowWeights::new(&source, [1, ROOT, ROOT]));
    assert_refused(|| DepthwiseWeights::new(&cpu, &source, [ROOT, 1, ROOT], 1.0));
    assert_refused(|| WinogradWeights::new(&cpu, &source, [ROOT, ROOT, 9], WinogradTile::Two));
    let matrix = |layout, scales, zero_points| QuantizedMatrix {
        bytes: &source,
        is_signed: true,
        layout,
        tap_stride: 0,
        scales,
        zero_points,
    };
    assert_refused(|| IntegerWeights::new(&cpu, matrix(repeated(4, ROOT, ROOT), &[], &[]), 4));
    assert_refused(|| {
        IntegerWeights::new(
            &cpu,
            matrix(repeated(usize::MAX / 4 + 1, 1, 1), &[1.0], &[0]),
            4,
        )
    });
}

#[test]
fn shapes_whose_size_wraps_around_are_refused() {
    let (cpu, input) = (cpu(), [0.0f32; 64]);
    let mut output = [0.0f32; 64];
    let pooling = |axes, channels| Pooling {
        kind: PoolingKind::Max,
        axes,
        channels,
        input: None,
        keeps_bytes: false,
    };
    let (many, one) = (Axis::plain(ROOT, 0), Axis::plain(1, 0));
    assert_refused(|| {
        pooling([many, padded(ROOT), one], 1).run(
            &cpu,
            cast_slice(&input),
            cast_slice_mut(&mut output),
        )
    });
    assert_refused(|| {
        pooling([one, one, padded(usize::MAX / 16 + 1)], 16).run(
            &cpu,
            cast_slice(&input),
            cast_slice_mut(&mut output),
        )
    });

    assert_refused(|| Product::new(&[many, many], packed(layout(8, 8)), Epilogue::default()));
    let long = Axis {
        kernel: ROOT,
        ..one
    };
    assert_refused(|| Product::new(&[long, long], packed(layout(8, 8)), Epilogue::default()));

    let weights = Arc::new(DepthwiseWeights::new(&cpu, &[0; 32], [8, 1, 1], 1.0).unwrap());
    let depthwise = Depthwise::new(&[many, many, one], weights, Epilogue::default());
    assert_refused(|| depthwise.run(&cpu, cast_slice(&input), &[], cast_slice_mut(&mut output)));

    assert_refused(|| {
        Elementwise::new(
            &copying(),
            &[ROOT; 2],
            &[(Encoding::Float, &[0, 0])],
            Encoding::Float,
        )
    });
    assert_refused(|| TypedMap::new(&[2, ROOT, ROOT], &[&[0, 0, 0]]));
}

#[test]
fn slices_that_are_one_too_short_are_refused() {
    let (cpu, input) = (cpu(), [0.0f32; 32]);
    let mut output = [0.0f32; 32];
    let product = Product::new(
        &[Axis::plain(4, 8)],
        packed(layout(8, 8)),
        Epilogue::default(),
    );
    let softmax = Softmax {
        shape: [4, 8],
        log: false,
    };
    let elementwise = Elementwise::new(
        &copying(),
        &[4, 8],
        &[(Encoding::Float, &[8, 1])],
        Encoding::Float,
    );
    let copy = StridedCopy::new(4, &[4, 8], &[1, 4], &[8, 1]);
    for [read, written] in [[31, 32], [32, 31]] {
        let (input, output) = (&input[..read], &mut output[..written]);
        assert_refused(|| product.run(&cpu, input, &[], output));
        assert_refused(|| softmax.run(&cpu, input, output));
        assert_refused(|| elementwise.run(&cpu, &[cast_slice(input)], cast_slice_mut(output)));
        assert_refused(|| copy.run(&cpu, cast_slice(input), cast_slice_mut(output)));
    }
}

/// Every key and value is the same row, so there can be any number of them.
fn attention(keys: usize) -> Attention {
    Attention {
        batch: 1,
        heads: 2,
        groups: 2,
        queries: 2,
        keys,
        depth: 16,
        value_depth: 16,
        scale: 1.0,
        zero_nans: false,
        strides: [[0, 0, 0, 1]; 3],
        mask_strides: None,
    }
}

#[test]
fn scratch_space_that_cannot_be_had_is_an_error_on_any_thread() {
    for threads in [1, 2] {
        let cpu = Cpu::new(Isa::best(), threads).unwrap();
        let run = |keys, limit| {
            let mut output = [0.0; 64];
            let attend = || attention(keys).run(&cpu, [&[1.0; 16]; 4], &mut output);
            limit_scratch(&|bytes| bytes <= limit, attend).map(|()| output)
        };
        assert!(run(1 << (usize::BITS - 10), usize::MAX).is_err());
        assert!(run(1 << 14, 1 << 20).unwrap_err().bytes > 1 << 20);
        assert_eq!(run(1 << 14, 1 << 24), Ok([1.0; 64]));
        assert_refused(|| run(usize::MAX / 16 + 1, usize::MAX));
    }
}
