use std::sync::Arc;

use bytemuck::cast_slice;

use crate::{
    Axis, Chain, Cpu, Encoding, Epilogue, Function, Isa, MatrixLayout, Operand, PackedMatrix,
    Product,
};

/// From -1 to 1, and never 0.
fn numbers(seed: u64, len: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut number = || (0.001 + random.f32()).copysign(random.f32() - 0.5);
    (0..len).map(|_| number()).collect()
}

/// A product with a bias and a residual. Each column's weights lie together.
struct Case {
    axes: Vec<Axis>,
    layout: MatrixLayout,
    input: Vec<f32>,
    weights: Vec<f32>,
    addends: [Vec<f32>; 2],
}

impl Case {
    fn new(axes: &[Axis], groups: usize, channels: usize, columns: usize) -> Case {
        let count = |size: fn(&Axis) -> usize| axes.iter().map(size).product::<usize>();
        let taps = count(|axis| axis.kernel);
        let (depth, all_columns) = (taps * channels, groups * columns);
        Case {
            axes: axes.to_vec(),
            layout: MatrixLayout {
                depth,
                columns,
                strides: [1, depth],
                taps,
                groups,
            },
            input: numbers(1, count(|axis| axis.input) * groups * channels),
            weights: Vec::from_iter(numbers(2, depth * all_columns).iter().map(|own| own / 9.0)),
            addends: [1, count(|axis| axis.output)].map(|rows| numbers(3, rows * all_columns)),
        }
    }

    fn dense([rows, depth, columns]: [usize; 3]) -> Case {
        Case::new(&[Axis::plain(rows, depth)], 1, depth, columns)
    }

    fn run(&self, isa: Isa, has_spare_adders: bool, threads: usize) -> Vec<f32> {
        let mut cpu = Cpu::new(isa, threads).unwrap();
        cpu.has_spare_adders = has_spare_adders;
        let mut chain = Chain::default();
        let biased = chain.push(Function::Add, &[Operand::Source, Operand::Input(0)]);
        chain.push(Function::Add, &[biased, Operand::Input(1)]);
        let strides = [[0, 1], [self.addends[0].len(), 1]];
        let epilogue = Epilogue::new(&chain, &strides.map(|own| (Encoding::Float, own)));
        let weights = PackedMatrix::new(&cpu, cast_slice(&self.weights), self.layout).unwrap();
        let extras = self.addends.each_ref().map(|own| cast_slice(own));
        let mut output = vec![f32::NAN; self.addends[1].len()];
        Product::new(&self.axes, Arc::new(weights), epilogue).run(
            &cpu,
            &self.input,
            &extras,
            &mut output,
        );
        output
    }

    /// Those of the paired product and of the plain one.
    fn outputs(&self, isa: Isa) -> [Vec<f32>; 2] {
        [self.run(isa, true, 1), self.run(isa, false, 1)]
    }
}

/// Enough for pairs with any instruction set, in whole panels.
const COLUMNS: usize = 256;

fn isas() -> impl Iterator<Item = Isa> {
    [Isa::Avx2, Isa::Avx512]
        .into_iter()
        .filter(|isa| isa.is_available())
}

fn bits(floats: &[f32]) -> &[u32] {
    cast_slice(floats)
}

/// Pairs were used, and changed only the rounding.
fn assert_rounded_apart(paired: &[f32], plain: &[f32]) {
    let squares =
        |all: &mut dyn Iterator<Item = f32>| all.map(|own| f64::from(own).powi(2)).sum::<f64>();
    let noise = squares(&mut paired.iter().zip(plain).map(|(a, b)| a - b));
    let error = (noise / squares(&mut plain.iter().copied())).sqrt();
    assert!(error > 0.0 && error < 2e-6, "{error}");
}

fn window(input: usize, step: usize, stride: usize, before: usize) -> Axis {
    let output = (input + 2 * before - 3) / stride + 1;
    Axis {
        input,
        step,
        output,
        kernel: 3,
        stride,
        dilation: 1,
        before,
    }
}

#[test]
fn pairs_change_only_the_rounding_and_threads_nothing() {
    let cases = [
        Case::dense([48, 64, 128]),
        Case::dense([131, 80, 149]),
        Case::dense([51, 1100, 160]),
        Case::new(
            &[window(13, 13 * 16, 2, 1), window(13, 16, 2, 1)],
            1,
            16,
            128,
        ),
        Case::new(&[window(9, 9 * 48, 1, 0), window(9, 48, 1, 0)], 1, 48, 150),
        Case::new(&[window(49, 2 * 208, 1, 1)], 2, 208, 128),
    ];
    for isa in isas() {
        for case in &cases {
            let [paired, plain] = case.outputs(isa);
            assert_rounded_apart(&paired, &plain);
            assert_eq!(bits(&paired), bits(&case.run(isa, true, 3)));
        }
    }
}

#[test]
fn each_row_is_as_precise_as_its_size_and_odd_ones_are_plain() {
    let mut case = Case::dense([50, 64, COLUMNS]);
    case.addends.iter_mut().for_each(|own| own.fill(0.0));
    let odd = [
        (1, 0.0),
        (2, 1e30),
        (7, 1e-30),
        (12, f32::NAN),
        (49, f32::INFINITY),
    ];
    let scaled = [(0, 1e-9), (3, 1e9), (8, 3e-4)];
    for (row, factor) in odd.into_iter().chain(scaled) {
        let is_finite = factor.is_finite();
        let own = &mut case.input[64 * row..][..if is_finite { 64 } else { 1 }];
        own.iter_mut().for_each(|term| *term *= factor);
    }
    // An outlier.
    case.input[64 * 9] = 1e3;
    for [paired, plain] in isas().map(|isa| case.outputs(isa)) {
        for (row, (paired, plain)) in paired
            .chunks(COLUMNS)
            .zip(plain.chunks(COLUMNS))
            .enumerate()
        {
            match odd.iter().any(|own| own.0 == row) {
                true => assert_eq!(bits(paired), bits(plain), "row {row}"),
                false => assert_rounded_apart(paired, plain),
            }
        }
    }
}

#[test]
fn a_row_with_one_term_gives_its_weights_exactly() {
    let mut case = Case::dense([64, 64, COLUMNS]);
    case.addends.iter_mut().for_each(|own| own.fill(0.0));
    case.input.fill(0.0);
    case.input.iter_mut().step_by(65).for_each(|own| *own = 0.3);
    let expected = (0..64 * COLUMNS).map(|at| 0.3 * case.weights[at % COLUMNS * 64 + at / COLUMNS]);
    let expected = Vec::from_iter(expected);
    isas().for_each(|isa| assert_eq!(case.run(isa, true, 1), expected));
}

#[test]
fn whole_inputs_times_fixed_point_weights_are_exact() {
    let mut case = Case::dense([48, 64, COLUMNS]);
    case.addends.iter_mut().for_each(|own| own.fill(0.0));
    case.input
        .iter_mut()
        .for_each(|own| *own = (*own * 20.0).round());
    case.weights
        .iter_mut()
        .for_each(|own| *own = ((*own * 32768.0).floor() + 0.5) / 32768.0);
    let sum = |at: usize| {
        let row = &case.input[at / COLUMNS * 64..][..64];
        let column = &case.weights[at % COLUMNS * 64..][..64];
        row.iter()
            .zip(column)
            .map(|(a, x)| f64::from(*a) * f64::from(*x))
            .sum::<f64>()
    };
    let expected = Vec::from_iter((0..48 * COLUMNS).map(sum));
    for isa in isas() {
        assert_eq!(
            Vec::from_iter(case.run(isa, true, 1).into_iter().map(f64::from)),
            expected
        );
    }
}

#[test]
fn an_uneven_block_is_plain() {
    const EVEN: usize = COLUMNS - 64;
    // Each changes a weight of the last columns, given its column in each 16 and its row.
    let changes: [fn([usize; 2], f32) -> f32; 7] = [
        |at, own| if at == [3, 5] { 0.0 } else { own },
        |at, own| if at == [3, 5] { f32::INFINITY } else { own },
        |[column, _], own| if column == 3 { own / 10.0 } else { own },
        |[column, _], own| if column == 3 { own * 10.0 } else { own },
        |[_, row], own| if row == 5 { own / 100.0 } else { own },
        |[column, row], own| match (column, row) {
            (3, 5) => 0.5,
            (3, _) => own / 1000.0,
            _ => own,
        },
        |_, own| 0.0625f32.copysign(own),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut case = Case::dense([48, 64, COLUMNS]);
        for (at, own) in case.weights[EVEN * 64..].iter_mut().enumerate() {
            *own = change([at / 64 % 16, at % 64], *own);
        }
        for [paired, plain] in isas().map(|isa| case.outputs(isa)) {
            for (paired, plain) in paired.chunks(COLUMNS).zip(plain.chunks(COLUMNS)) {
                assert_eq!(
                    bits(&paired[EVEN..]),
                    bits(&plain[EVEN..]),
                    "change {index}"
                );
                assert_rounded_apart(&paired[..EVEN], &plain[..EVEN]);
            }
        }
    }
}
