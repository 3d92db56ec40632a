//! What planning does across layers and across runs: bands, loops, unread rows, and sizes that change.

use proptest::prelude::*;
use proptest::sample::select;
use tenfold_cpu::Isa;
use tenfold_ir::{DType, Datum, RunContext, Tensor};
use tenfold_ops::Evaluator;

use crate::harness::{Case, check, check_exact, filled, for_all};

fn has_bands(kernels: &[String]) -> bool {
    kernels.iter().any(|kernel| kernel == "bands")
}

/// Expands, filters each channel, and projects. `between` may quantize what a layer hands to the next.
fn bottleneck(
    [height, width, kernel, stride, dilation]: [usize; 5],
    between: impl Fn(&str) -> String,
) -> String {
    let (last, pad) = ("layout: channels_last", kernel / 2 * dilation);
    let window = format!(
        "{last}, strides: [{stride}, 1], dilations: [{dilation}, 1], pads: [{pad}, 1, {pad}, 1]"
    );
    let residual = if stride == 1 { "x_" } else { "0.5" };
    format!(
        "x: f32[1, {height}, {width}, 8]; w1: i8[48, 8, 1, 1]; w2: i8[48, 1, {kernel}, 3]; w3: i8[8, 48, 1, 1]
        f1 = dequantize w1, 0.0078125; f2 = dequantize w2, 0.00390625; f3 = dequantize w3, 0.001953125
        {}; a = conv x_, f1 {{window: {{{last}}}}}; b = clip a, 0.0, 6.0
        {}; c = conv b_, f2 {{window: {{{window}}}, groups: 48}}; d = relu c
        {}; e = conv d_, f3 {{window: {{{last}}}}}; y = add e, {residual}; return y",
        between("x"),
        between("b"),
        between("d")
    )
}

#[test]
fn bands_give_the_bits_of_whole_layers() {
    let banded = std::cell::Cell::new(0);
    let sizes = (
        12..=29usize,
        9..=14usize,
        select(vec![3, 5]),
        1..=2usize,
        1..=2usize,
    );
    for_all(12, (sizes, any::<bool>()), |(sizes, is_quantized)| {
        // The scales are powers of two, so that all sums are exact and nothing is rounded the other way.
        let case = Case::new(&bottleneck(sizes.into(), |name| match is_quantized {
            true => format!(
                "{name}q = quantize {name}, 0.03125 {{to: i8}}; {name}_ = dequantize {name}q, 0.03125"
            ),
            false => format!("{name}_ = identity {name}"),
        }));
        case.check();
        banded.set(
            banded.get() + usize::from(Isa::available().any(|isa| has_bands(&case.run(isa, 3).1))),
        );
    });
    assert!(
        banded.get() >= 6,
        "only {} cases ran in bands",
        banded.get()
    );
}

#[test]
fn one_thread_runs_in_bands_what_would_leave_its_cache() {
    let text = bottleneck([260, 200, 3, 1, 1], |name| {
        format!("{name}_ = identity {name}")
    });
    let (outputs, kernels) = Case::new(&text).run(Isa::best(), 1);
    // Layers that are outputs too cannot be cut into bands.
    let (whole, apart) = Case::new(&text.replace("return y", "return y, b, d")).run(Isa::best(), 1);
    assert!(
        has_bands(&kernels) && !has_bands(&apart),
        "{kernels:?} {apart:?}"
    );
    assert!(outputs[0] == whole[0]);
}

#[test]
fn a_scan_matches_at_any_length() {
    for (length, is_reversed) in [(1, false), (5, true), (5, false), (900, true)] {
        let case = Case::new(&format!(
            "x: f32[2, {length}, 3]; h: f32[2, 3]; w: f32[3, 3]
            last, all = scan h, x {{scanned: 1, input_axes: [1], reverse_inputs: [{is_reversed}], output_axes: [-1], reverse_outputs: [true]}} body {{
                s: f32[2, 3]; v: f32[2, 3]; p = matmul s, w; q = mul p, 0.3; a = add q, v; t = tanh a; return t, a
            }}
            return last, all"
        ));
        case.compare(|_, _| 5e-6);
    }
}

#[test]
fn rows_that_nothing_reads_are_not_computed() {
    let layer = "x: f32[2, 9, 8]; mask: f32[9, 9]; w: f32[8, 8]; ws: f32[8]
        r = reshape x, [2, 9, 2, 4]; k = transpose r {perm: [0, 2, 1, 3]}; a = attention k, k, k, mask {scale: 0.5}
        t = transpose a {perm: [0, 2, 1, 3]}; m = reshape t, [2, 9, 8]; p = matmul m, w; s = add p, x; n = layer_norm s, ws {epsilon: 0.1}";
    for (pick, rows) in [
        ("gather n, -1 {axis: 1}", 1),
        ("slice n, [2], [5], [1]", 3),
        ("slice n, [0], [9], [1], [8]", 9),
    ] {
        let case = Case::new(&format!("{layer}; y = {pick}; return y"));
        case.check();
        let mut interpreter = case.interpreter(Isa::best(), 1);
        interpreter.start_profile();
        interpreter
            .run(
                &Vec::from_iter(case.inputs.iter().map(Into::into)),
                &RunContext::default(),
            )
            .unwrap();
        let kernels = Vec::from_iter(
            interpreter
                .take_profile()
                .steps
                .into_iter()
                .map(|step| step.kernel),
        );
        assert!(
            kernels.contains(&format!("matmul [2, {rows}, 8] depth 8")),
            "{kernels:?}"
        );
    }
    check(&format!(
        "{layer}; y = gather n, 0 {{axis: 1}}; z = gather n, 1 {{axis: 1}}; return y, z"
    ));
    check(&format!(
        "{layer}; y = gather n, 0 {{axis: 1}}; return y, p"
    ));
}

#[test]
fn a_decoder_matches_at_each_length_of_its_cache() {
    let weights = format!(
        "f32[4, 4] {:?}",
        Vec::from_iter((0..16).map(|index| (index * 7 % 16) as f32 / 16.0 - 0.5))
    );
    let case = Case::without_inputs(&format!(
        "x: f32[1, n, 4]; past: f32[1, 2, p, 2]; w = const {weights}; wt = transpose w
        size = shape x; n = slice size, [1], [2]; heads = concat [1], n, [2, 2] {{axis: 0}}
        lengths = shape past; length = gather lengths, 2; position = cast length {{to: f32}}
        a = matmul x, wt; b = add a, position; c = sin b; d = reshape c, heads; k = transpose d {{perm: [0, 2, 1, 3]}}
        present = concat past, k {{axis: 2}}; o = attention k, present, present {{scale: 0.5}}
        t = transpose o {{perm: [0, 2, 1, 3]}}; m = reshape t, size; e = matmul m, wt; y = add e, x
        return y, present"
    ));
    let (mut interpreter, cx) = (case.interpreter(Isa::best(), 2), RunContext::default());
    let mut past = Datum::from(Tensor::new(&[1, 2, 0, 2], Vec::<f32>::new()).unwrap());
    for (step, tokens) in [3, 1, 1, 1, 2, 1].into_iter().enumerate() {
        let x = Tensor::new(
            &[1, tokens, 4],
            Vec::from_iter((0..4 * tokens).map(|at| ((at + step) as f32).cos())),
        );
        let inputs = vec![x.unwrap().into(), past];
        let mut outputs = interpreter
            .run(&Vec::from_iter(inputs.iter().map(Into::into)), &cx)
            .unwrap();
        for (got, want) in outputs
            .iter()
            .zip(Evaluator::new(&case.module).run(inputs, &cx).unwrap())
        {
            let [got, want] =
                [got, &want].map(|datum| datum.as_tensor().unwrap().to_f64s().unwrap());
            assert!(
                got.len() == want.len() && got.iter().zip(&want).all(|(a, b)| (a - b).abs() < 1e-5),
                "{got:?} {want:?}"
            );
        }
        past = outputs.remove(1);
    }
}

/// The layers have the same sizes, and differ in a constant, a weight or an operand's place.
#[test]
fn layers_with_the_same_sizes_keep_their_own_operands() {
    let layers = [
        ("0.5", 0, "s, e"),
        ("0.5", 0, "s, e"),
        ("0.25", 0, "s, e"),
        ("0.5", 1, "s, e"),
        ("0.5", 0, "e, s"),
    ];
    let mut text = String::from("h0: f32[n, 2]; w0 = neg [1.0, 2.0]; w1 = neg [3.0, 4.0]\n");
    for (at, (factor, weight, operands)) in layers.into_iter().enumerate() {
        let (operands, next) = (
            operands
                .replace('s', &format!("s{at}"))
                .replace('e', &format!("e{at}")),
            at + 1,
        );
        text += &format!(
            "past{at}: f32[p, 2]; a{at} = sin h{at}; b{at} = cos a{at}; k{at} = add a{at}, b{at}
            c{at} = concat past{at}, k{at} {{axis: 0}}; v{at} = abs w{weight}; s{at} = mul c{at}, v{at}
            e{at} = mul c{at}, {factor}; d{at} = sub {operands}; h{next} = reduce_sum d{at}, [0] @sum{at}\n"
        );
    }
    let case = Case::without_inputs(&(text + "return h5, c0, c1, c2, c3, c4"));
    let (mut interpreter, cx) = (case.interpreter(Isa::best(), 1), RunContext::default());
    let mut inputs = vec![Datum::from(Tensor::new(&[1, 2], vec![0.5f32, 1.0]).unwrap()); 6];
    for _ in 0..3 {
        interpreter.start_profile();
        let outputs = interpreter
            .run(&Vec::from_iter(inputs.iter().map(Into::into)), &cx)
            .unwrap();
        for (got, want) in outputs
            .iter()
            .zip(Evaluator::new(&case.module).run(inputs, &cx).unwrap())
        {
            let [got, want] =
                [got, &want].map(|datum| datum.as_tensor().unwrap().to_f64s().unwrap());
            assert!(
                got.iter().zip(&want).all(|(a, b)| (a - b).abs() < 1e-3),
                "{got:?} {want:?}"
            );
        }
        let steps = interpreter.take_profile().steps;
        assert!(
            (0..5).all(|at| steps
                .iter()
                .any(|step| step.node.contains(&format!("sum{at}")))),
            "{steps:?}"
        );
        inputs = outputs;
    }
}

#[test]
fn a_large_concatenation_of_channels_is_one_pass() {
    let text = "a: f32[1, 301, 240, 5]; b: f32[1, 240, 301, 3]; w: f32[1, 1, 1, 1]
        t = transpose b {perm: [0, 2, 1, 3]}; e = expand w, [1, 301, 240, 1]; y = concat a, t, e {axis: 3}; return y";
    assert_eq!(check_exact(text), ["interleave"]);
}

/// How many plans a graph with one input needs for all these shapes. Each answer must be the reference kernels'.
fn plans_for(text: &str, shapes: impl Iterator<Item = Vec<usize>>) -> usize {
    let case = Case::without_inputs(text);
    let cx = RunContext::default();
    let mut interpreter = case.interpreter(Isa::best(), 1);
    interpreter.start_profile();
    for (seed, shape) in shapes.enumerate() {
        let x = filled(seed, DType::F32, &shape);
        let got = interpreter.run(&[(&x).into()], &cx).unwrap().remove(0);
        let want = Evaluator::new(&case.module)
            .run(vec![x.into()], &cx)
            .unwrap()
            .remove(0);
        let [got, want] = [&got, &want].map(|datum| datum.as_tensor().unwrap());
        assert_eq!(got.shape(), want.shape());
        let mut pairs = got
            .to_f64s()
            .unwrap()
            .into_iter()
            .zip(want.to_f64s().unwrap());
        assert!(
            pairs.all(|(got, want)| (got - want).abs() < 1e-5),
            "at {shape:?}"
        );
    }
    interpreter.take_profile().plans.len()
}

#[test]
fn one_plan_serves_every_length_of_a_sequence() {
    let text = "x: f32[t, 1, 2]; w = expand 0.5, [2, 12, 2]; r = expand 0.25, [2, 12, 3]
        y, h, c = recurrent x, w, r {cell: lstm, direction: both}; return y";
    assert_eq!(
        plans_for(text, (2..40).chain([5000]).map(|steps| vec![steps, 1, 2])),
        1
    );
}

#[test]
fn few_plans_serve_every_size_of_an_image() {
    let text = "x: f32[n, 3, h, w]; first = expand 0.125, [16, 3, 3, 3]; second = expand 0.01, [4, 16, 3, 3]
        a = conv x, first {window: {padding: same_upper, strides: [2, 2]}}; b = relu a
        c = resize b, _, [1.0, 1.0, 2.0, 2.0] {interpolation: linear}; d = conv c, second {window: {pads: [1, 1, 1, 1]}}
        y = global_pool d {kind: average}; return y";
    let shapes = (0..40).map(|index| vec![2, 3, 20 + index % 7, 60 + index]);
    // An odd height or width has padding before it, and an even one has none.
    assert_eq!(plans_for(text, shapes), 4);
}

#[test]
fn a_size_from_the_data_is_one_more_open_size() {
    let text = "x: f32[40]; c = greater x, 0.0; k = compress x, c; e = exp k; y = softmax e {axis: 0}; return y";
    // One before the size is known, and one after.
    assert_eq!(plans_for(text, (0..30).map(|_| vec![40])), 2);
}

#[test]
fn sizes_that_were_equal_by_chance_may_part() {
    let text = "x: f32[n, m]; t = transpose x; p = matmul x, t; s = slice p, [0], [6], [1]; y = neg s; return y";
    let shapes = [
        [4, 4],
        [5, 5],
        [4, 5],
        [9, 6],
        [6, 9],
        [1, 3],
        [0, 2],
        [7, 1],
    ];
    plans_for(text, shapes.into_iter().map(Vec::from));
}

#[test]
fn a_new_size_is_checked_as_the_first_was() {
    let case = Case::without_inputs("x: f32[n]; r = reshape x, [-1, 3]; y = neg r; return y");
    let mut interpreter = case.interpreter(Isa::best(), 1);
    let mut run = |len: usize| {
        interpreter.run(
            &[Tensor::vector(vec![0f32; len]).into()],
            &RunContext::default(),
        )
    };
    assert!(run(6).is_ok());
    assert!(run(7).unwrap_err().to_string().contains("reshape"));
    assert!(run(9).is_ok());
}

#[test]
fn states_that_swap_places_do_not_overwrite_each_other() {
    check_exact(
        "x: f32[5, 3]; a: f32[3]; b: f32[3]
        last_a, last_b, all = scan a, b, x {scanned: 1} body {
            p: f32[3]; q: f32[3]; v: f32[3]; s = add p, v; return q, p, s
        }
        return last_a, last_b, all",
    );
}

#[test]
fn a_permutation_of_short_axes_is_exact() {
    for dtype in ["f32", "u8", "i64"] {
        check_exact(&format!(
            "x: {dtype}[37, 2, 31, 3]; y = transpose x {{perm: [0, 2, 1, 3]}}; return y"
        ));
        check_exact(&format!(
            "x: {dtype}[3, 2, 2, 700]; y = transpose x {{perm: [3, 1, 0, 2]}}; return y"
        ));
    }
}
