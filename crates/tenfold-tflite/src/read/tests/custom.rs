//! The custom operators that need no kernel.

use super::*;

fn custom(name: &str, options: Vec<u8>, inputs: &[Tensor], outputs: usize) -> Sketch {
    let mut file = Sketch::new();
    let inputs = inputs
        .iter()
        .map(|input| Some(file.constant(input.clone())))
        .collect();
    let outputs: Vec<_> = (0..outputs).map(|_| file.tensor(DType::F32, &[])).collect();
    let operator = Operator::new(
        Code::Custom(name.into()),
        inputs,
        outputs.clone(),
        Default::default(),
    );
    file.subgraph().operators.push(Operator {
        custom_options: options,
        ..operator
    });
    file.subgraph().outputs = outputs;
    file
}

fn results(file: &Sketch) -> Vec<Tensor> {
    let outputs = Evaluator::new(&file.module())
        .run(Vec::new(), &RunContext::default())
        .unwrap();
    outputs
        .iter()
        .map(|output| output.as_tensor().unwrap().clone())
        .collect()
}

fn fields(values: &[i32]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

/// A FlexBuffer map of floats, with every field four bytes wide.
fn flexbuffer(entries: &[(&str, f32)]) -> Vec<u8> {
    let put = |bytes: &mut Vec<u8>, number: usize| bytes.extend((number as u32).to_le_bytes());
    let point = |bytes: &mut Vec<u8>, target: usize| put(bytes, bytes.len() - target);
    let mut bytes = Vec::new();
    let mut starts = Vec::new();
    for (key, _) in entries {
        starts.push(bytes.len());
        bytes.extend(key.bytes().chain([0]));
    }
    put(&mut bytes, entries.len());
    let keys = bytes.len();
    for start in starts {
        point(&mut bytes, start);
    }
    point(&mut bytes, keys);
    [4, entries.len()]
        .into_iter()
        .for_each(|number| put(&mut bytes, number));
    let values = bytes.len();
    bytes.extend(entries.iter().flat_map(|(_, value)| value.to_le_bytes()));
    bytes.extend(entries.iter().map(|_| 3 << 2 | 2));
    point(&mut bytes, values);
    [bytes, vec![9 << 2 | 2, 4]].concat()
}

/// The first two boxes coincide, once the second is moved. The third lies apart.
fn detector(changes: &[(&str, f32)]) -> Sketch {
    let counts = [
        ("max_detections", 3.0),
        ("max_classes_per_detection", 1.0),
        ("num_classes", 2.0),
    ];
    let thresholds = [("nms_iou_threshold", 0.5), ("nms_score_threshold", 0.25)];
    let scales = [
        ("y_scale", 10.0),
        ("x_scale", 5.0),
        ("h_scale", 5.0),
        ("w_scale", 5.0),
    ];
    let offsets = floats(
        &[1, 3, 4],
        &[0.0, 0.0, 0.0, 0.0, 0.0, -10.0, 0.0, 0.0, 5.0, 0.0, 0.0, 0.0],
    );
    let scores = floats(
        &[1, 3, 3],
        &[1.0, 0.5, 0.125, 1.0, 0.375, 0.75, 1.0, 0.25, 0.0],
    );
    let anchors = floats(
        &[3, 4],
        &[1.0, 1.0, 2.0, 2.0, 1.0, 5.0, 2.0, 2.0, 8.0, 8.0, 4.0, 2.0],
    );
    let options = flexbuffer(&[&counts[..], &thresholds, &scales, changes].concat());
    custom(
        "TFLite_Detection_PostProcess",
        options,
        &[offsets, scores, anchors],
        4,
    )
}

fn detections(boxes: &[[f32; 4]], classes: &[f32], scores: &[f32], count: f32) -> Vec<Tensor> {
    let len = classes.len();
    let corners = boxes.as_flattened();
    vec![
        floats(&[1, len, 4], corners),
        floats(&[1, len], classes),
        floats(&[1, len], scores),
        floats(&[1], &[count]),
    ]
}

const NEAR: [f32; 4] = [0.0, 0.0, 2.0, 2.0];
const APART: [f32; 4] = [8.0, 7.0, 12.0, 9.0];
const NONE: [f32; 4] = [0.0; 4];

#[test]
fn fast_detection_suppresses_across_classes() {
    assert_eq!(
        results(&detector(&[])),
        detections(
            &[NEAR, APART, NONE],
            &[1.0, 0.0, 0.0],
            &[0.75, 0.25, 0.0],
            2.0
        )
    );
    assert_eq!(
        results(&detector(&[
            ("max_detections", 1.0),
            ("max_classes_per_detection", 3.0)
        ])),
        detections(
            &[NEAR, NEAR, NONE],
            &[1.0, 0.0, 0.0],
            &[0.75, 0.375, 0.0],
            1.0
        )
    );
}

#[test]
fn regular_detection_suppresses_within_each_class() {
    let found = results(&detector(&[("use_regular_nms", 1.0)]));
    assert_eq!(
        found,
        detections(
            &[NEAR, NEAR, APART],
            &[1.0, 0.0, 0.0],
            &[0.75, 0.5, 0.25],
            3.0
        )
    );
    let found = results(&detector(&[
        ("use_regular_nms", 1.0),
        ("detections_per_class", 1.0),
    ]));
    assert_eq!(
        found,
        detections(
            &[NEAR, NEAR, NONE],
            &[1.0, 0.0, 0.0],
            &[0.75, 0.5, 0.0],
            2.0
        )
    );
}

#[test]
fn detection_may_find_nothing() {
    for is_regular in [0.0, 1.0] {
        let found = results(&detector(&[
            ("use_regular_nms", is_regular),
            ("nms_score_threshold", 0.9),
        ]));
        assert_eq!(found, detections(&[NONE; 3], &[0.0; 3], &[0.0; 3], 0.0));
    }
}

#[test]
fn damaged_detection_options_are_refused_or_read() {
    assert!(
        detector(&[("num_classes", 7.0)])
            .refusal()
            .contains("it has scores for 3 classes, expected 7")
    );
    let mut file = detector(&[]);
    let options = file.subgraph().operators[0].custom_options.clone();
    let is_refused = |(position, byte): (usize, u8)| {
        file.subgraph().operators[0].custom_options =
            [&options[..position], &[byte], &options[position + 1..]].concat();
        read_bytes(file.bytes()).is_err()
    };
    let damage = (0..options.len()).flat_map(|position| [(position, 0), (position, 0xff)]);
    assert!(
        damage
            .map(is_refused)
            .filter(|&is_refused| is_refused)
            .count()
            > options.len()
    );
}

#[test]
fn mediapipes_transposed_convolution_crops_by_its_own_rule() {
    let inputs = [
        floats(&[1, 1, 2, 1], &[1.0, 10.0]),
        floats(&[1, 1, 3, 1], &[1.0, 2.0, 3.0]),
        floats(&[1], &[0.5]),
    ];
    let row = |padding| {
        results(&custom(
            "Convolution2DTransposeBias",
            fields(&[padding, 2, 1]),
            &inputs,
            1,
        ))
    };
    assert_eq!(
        row(2),
        [floats(&[1, 1, 5, 1], &[1.5, 2.5, 13.5, 20.5, 30.5])]
    );
    assert_eq!(row(1), [floats(&[1, 1, 4, 1], &[1.5, 2.5, 13.5, 20.5])]);
}

#[test]
fn unpooling_puts_each_maximum_back_in_its_window() {
    let options = fields(&[1, 2, 2, 2, 2, 0]);
    let image = floats(
        &[2, 2, 4, 1],
        &[
            1., 2., 8., 8., 3., 0., 5., 6., 0., 9., 1., 2., 3., 4., 3., 7.,
        ],
    );
    let pooled = results(&custom(
        "MaxPoolingWithArgmax2D",
        options.clone(),
        &[image],
        2,
    ));
    assert_eq!(
        pooled,
        [
            floats(&[2, 1, 2, 1], &[3.0, 8.0, 9.0, 7.0]),
            floats(&[2, 1, 2, 1], &[2.1, 0.1, 1.1, 3.1])
        ]
    );
    let sparse = floats(
        &[2, 2, 4, 1],
        &[
            0., 0., 8., 0., 3., 0., 0., 0., 0., 9., 0., 0., 0., 0., 0., 7.,
        ],
    );
    assert_eq!(
        results(&custom("MaxUnpooling2D", options.clone(), &pooled, 1)),
        [sparse]
    );

    let strays = [
        floats(&[1, 1, 1, 2], &[5.0, 6.0]),
        floats(&[1, 1, 1, 2], &[4.0, -1.0]),
    ];
    assert_eq!(
        results(&custom("MaxUnpooling2D", options, &strays, 1)),
        [floats(&[1, 2, 2, 2], &[0.0; 8])]
    );
}

#[test]
fn pooled_positions_count_from_the_padding() {
    let image = floats(&[1, 1, 3, 1], &[5.0, -1.0, 7.0]);
    let pooled = results(&custom(
        "MaxPoolingWithArgmax2D",
        fields(&[1, 2, 1, 3, 1, 3]),
        &[image],
        2,
    ));
    assert_eq!(
        pooled,
        [
            floats(&[1, 1, 2, 1], &[5.0, 6.0]),
            floats(&[1, 1, 2, 1], &[1.1, 1.1])
        ]
    );
}

#[test]
fn a_circle_file_has_tensorflows_batch_product_as_the_builtin() {
    let a = floats(&[1, 2, 2], &[1.0, 2.0, 3.0, 4.0]);
    let b = floats(&[2, 2], &[1.0, 10.0, 100.0, 1000.0]);
    for (flags, expected) in [
        ([0.0, 0.0], [201.0, 2010.0, 403.0, 4030.0]),
        ([1.0, 0.0], [301.0, 3010.0, 402.0, 4020.0]),
        ([0.0, 1.0], [21.0, 2100.0, 43.0, 4300.0]),
    ] {
        let options = flexbuffer(&[("adj_x", flags[0]), ("adj_y", flags[1])]);
        let mut file = custom("BatchMatMulV2", options, &[a.clone(), b.clone()], 1);
        file.0.dialect = crate::Dialect::Circle;
        assert_eq!(results(&file), [floats(&[1, 2, 2], &expected)]);
        let counts = crate::operator_counts(&file.module(), crate::Dialect::Tflite).unwrap();
        assert!(!counts.contains_key("BatchMatMulV2"), "{counts:?}");
    }
}

/// It doubles `x` and moves it by 1, and moves `y` by 4.
fn stretch() -> Tensor {
    let rows = [
        [2.0, 0.0, 0.0, 1.0],
        [0.0, 1.0, 0.0, 4.0],
        [0.0, 0.0, 1.0, 0.0],
        [0.0, 0.0, 0.0, 1.0],
    ];
    floats(&[1, 4, 4], rows.as_flattened())
}

#[test]
fn the_first_transform_of_landmarks_scales_its_shift() {
    let options = flexbuffer(&[("dimensions", 3.0), ("scale", 0.5)]);
    let points = floats(&[1, 1, 1, 6], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    let file = custom("TransformLandmarks", options, &[points, stretch()], 1);
    assert_eq!(
        results(&file),
        [floats(&[1, 1, 1, 6], &[2.5, 4.0, 3.0, 8.5, 7.0, 6.0])]
    );
}

#[test]
fn the_first_transform_of_an_image_moves_whole_pixels_and_leaves_zeros_outside() {
    let image = floats(&[1, 8, 4, 1], &Vec::from_iter((0..32u8).map(f32::from)));
    let mut file = custom("TransformTensor", Vec::new(), &[image, stretch()], 1);
    file.subgraph().tensors[2].shape = vec![1, 1, 3, 1];
    assert_eq!(results(&file), [floats(&[1, 1, 3, 1], &[17.0, 19.0, 0.0])]);
}
