//! One model at many shapes, and on many threads.

use tenfold::{Datum, Model, Options, Tensor};

use crate::{load, load_with, waves};

fn constant(name: &str, shape: &[usize]) -> String {
    format!(
        "{name} = const f32{shape:?} {:?}\n",
        waves(shape, 1).as_slice::<f32>().unwrap()
    )
}

/// Convolutions, then attention over the pixels, with shapes that are computed in the graph.
fn network() -> String {
    let weights = [
        constant("w1", &[32, 8, 3, 3]),
        constant("w2", &[32, 1, 3, 3]),
        constant("w3", &[32, 32]),
    ]
    .concat();
    format!(
        "x: f32[1, 8, height, width]
        {weights}
        a = conv x, w1 {{window: {{pads: [1, 1, 1, 1]}}}}; b = relu a
        c = conv b, w2 {{groups: 32, window: {{pads: [1, 1, 1, 1]}}}}; d = add c, b
        flat = reshape d, [1, 1, 32, -1]; tokens = transpose flat {{perm: [0, 1, 3, 2]}}
        normal = layer_norm tokens {{epsilon: 1e-5}}; query = matmul normal, w3
        mixed = attention query, normal, normal {{scale: 0.01}}; back = transpose mixed {{perm: [0, 1, 3, 2]}}
        size = shape d; y = reshape back, size; mean = reduce_mean y, [2, 3]
        return y, mean"
    )
}

fn image(height: usize, width: usize) -> Tensor {
    waves(&[1, 8, height, width], height)
}

fn answer(model: &Model, x: &Tensor) -> Vec<Datum> {
    model.run([x]).unwrap().into_vec()
}

#[test]
fn a_model_that_changes_shape_equals_fresh_loads() {
    let text = network();
    let shapes = [(4, 6), (6, 4), (8, 8), (4, 6)];
    let model = load(&text);
    for x in shapes.map(|(height, width)| image(height, width)) {
        assert_eq!(answer(&model, &x), answer(&load(&text), &x));
    }
}

#[test]
fn eight_threads_get_the_answers_that_they_get_alone() {
    let text = network();
    let images = [0, 1, 2, 3, 4, 5, 6, 7].map(|index| waves(&[1, 8, 4 + index % 3, 6], index));
    let alone = load(&text);
    let shared = load(&text);
    let expected = images.each_ref().map(|x| answer(&alone, x));
    let start = std::sync::Barrier::new(images.len());
    std::thread::scope(|scope| {
        for (x, expected) in images.iter().zip(&expected) {
            let model = shared.clone();
            let start = &start;
            scope.spawn(move || {
                start.wait();
                (0..20).for_each(|_| assert_eq!(answer(&model, x), *expected));
            });
        }
    });
}

#[test]
fn one_thread_and_many_give_the_same_bits() {
    let text = network();
    let x = image(27, 31);
    let on = |threads| answer(&load_with(&Options::new().threads(threads), &text), &x);
    let expected = on(1);
    for threads in [2, 3, 8] {
        assert_eq!(on(threads), expected, "{threads} threads");
    }
}

#[test]
fn padding_wider_than_the_output_gives_the_reference_answer() {
    for (groups, pad, stride) in [1, 4]
        .into_iter()
        .flat_map(|g| (0..=4).flat_map(move |p| (1..=3).map(move |s| (g, p, s))))
    {
        let window =
            format!("{{strides: [{stride}, {stride}], pads: [{pad}, {pad}, {pad}, {pad}]}}");
        let weights = constant("w", &[4, 4 / groups, 5, 5]);
        let text = format!(
            "x: f32[1, 4, 5, width]; {weights} y = conv x, w {{groups: {groups}, window: {window}}}; return y"
        );
        let models = [
            load(&text),
            load_with(&Options::new().reference_only(true), &text),
        ];
        for width in (1..=9).filter(|width| width + 2 * pad >= 5) {
            let x = waves(&[1, 4, 5, width], 0);
            let [found, expected] = models.each_ref().map(|model| {
                model
                    .run([&x])
                    .unwrap()
                    .tensor(0)
                    .unwrap()
                    .to_array::<f32>()
                    .unwrap()
            });
            assert_eq!(found.shape(), expected.shape());
            assert!(
                (found - expected).iter().all(|error| error.abs() < 1e-4),
                "width {width}, {groups} groups, {window}"
            );
        }
    }
}

#[test]
fn a_seeded_random_operator_repeats_unless_its_stream_continues() {
    let text = "x: f32[4]; noise = random [4] {distribution: normal, seed: 1.0, stream: 0}; y = add x, noise; return y";
    let x = waves(&[4], 0);
    for continues in [false, true] {
        let options = Options::new().continue_random_streams(continues);
        let model = options.load(text.parse().unwrap()).unwrap();
        let draw = || model.run([&x]).unwrap().into_vec();
        assert_eq!(draw() != draw(), continues);
    }
}
