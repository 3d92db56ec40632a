//! What a file holds besides its operators.

use super::*;

fn rewritten(source: &file::Model) -> file::Model {
    parsed(
        to_bytes(
            &crate::read_bytes(serialized(source, usize::MAX)).unwrap(),
            Dialect::Tflite,
        )
        .unwrap(),
    )
}

#[test]
fn calibrated_ranges_survive_even_on_tensors_without_names() {
    let text = "x: f32[2]; w: f32[2]; s = mul x, w; y = neg s; return y";
    let mut source = parsed(to_bytes(&module(text), Dialect::Tflite).unwrap());
    source.subgraphs[0].name = "first".into();
    for (index, tensor) in source.subgraphs[0].tensors.iter_mut().enumerate() {
        tensor.name.clear();
        tensor.ranges = Some(file::Ranges {
            min: vec![-(index as f32)],
            max: vec![index as f32],
            axis: 0,
        });
    }
    let ranges = |model: &file::Model| {
        Vec::from_iter(
            model.subgraphs[0]
                .tensors
                .iter()
                .map(|own| own.ranges.clone()),
        )
    };
    let back = rewritten(&source);
    assert_eq!(ranges(&back), ranges(&source));
    assert_eq!(back.subgraphs[0].name, "first");
}

#[test]
fn weights_that_changed_get_their_own_range() {
    let mut source = parsed(
        to_bytes(
            &module("x: f32[2]; w: f32[2]; y = mul x, w; return y"),
            Dialect::Tflite,
        )
        .unwrap(),
    );
    source.subgraphs[0].tensors[2].ranges = Some(file::Ranges {
        min: vec![-9.0],
        max: vec![9.0],
        axis: 0,
    });
    let calibrated = crate::read_bytes(serialized(&source, usize::MAX)).unwrap();
    let mut changed = module("x: f32[2]; w = const [-1.0, 30.0]; y = mul x, w; return y");
    changed.metadata = calibrated.metadata;
    let back = parsed(to_bytes(&changed, Dialect::Tflite).unwrap());
    assert_eq!(
        back.subgraphs[0].tensors[2].ranges,
        Some(file::Ranges {
            min: vec![-1.0],
            max: vec![30.0],
            axis: 0
        })
    );
}

#[test]
fn dynamic_tensors_state_the_shapes_that_follow_from_the_inputs() {
    let text = "x: f32[n, h, 4, 1]; w: f32[1, 1, 3, 3]; y = conv x, w {window: {layout: channels_last}}; return y";
    let shapes =
        |model: &file::Model| [0, 1].map(|index| model.subgraphs[0].tensors[index].shape.clone());
    let mut source = parsed(to_bytes(&module(text), Dialect::Tflite).unwrap());
    assert_eq!(shapes(&source), [[1, 4, 4, 1], [1, 2, 2, 1]]);
    source.subgraphs[0].tensors[0].shape = vec![2, 9, 4, 1];
    assert_eq!(shapes(&rewritten(&source)), [[2, 9, 4, 1], [2, 7, 2, 1]]);
}

#[test]
fn signatures_share_their_weights() {
    let text = "x: f32[1, 3, 3, 8]; w: f32[8, 8, 3, 3]; y = conv x, w {window: {layout: channels_last}}; return y";
    let mut source = parsed(to_bytes(&module(text), Dialect::Tflite).unwrap());
    source.subgraphs.push(source.subgraphs[0].clone());
    source.signatures.push((
        Signature {
            key: "again".into(),
            inputs: Vec::new(),
            outputs: Vec::new(),
        },
        1,
    ));
    let back = rewritten(&source);
    assert_eq!(
        (back.subgraphs.len(), back.buffers.len()),
        (2, source.buffers.len())
    );
}

/// A zip of one file named `l`, whose offsets count from its own start.
fn zip() -> Vec<u8> {
    let entry = [&b"PK\x03\x04"[..], &[0; 22], &[1, 0, 0, 0], b"l"].concat();
    let directory = [&b"PK\x01\x02"[..], &[0; 24], &[1, 0], &[0; 16], b"l"].concat();
    let end = [
        &b"PK\x05\x06"[..],
        &[0, 0, 0, 0, 1, 0, 1, 0],
        &[47, 0, 0, 0],
        &[31, 0, 0, 0],
        &[0, 0],
    ]
    .concat();
    [entry, directory, end].concat()
}

/// A file with two signatures, the first of which lists its outputs backward, and with metadata and a zip.
fn dressed_model() -> file::Model {
    let subgraph = |text| file::Model {
        signatures: Vec::new(),
        ..parsed(to_bytes(&module(text), Dialect::Tflite).unwrap())
    };
    let mut model =
        subgraph("x: f32[3]; w: f32[3]; dead = exp x; a = add x, w; b = neg a; return a, b");
    model
        .subgraphs
        .extend(subgraph("u: f32[2]; v = abs u; return v").subgraphs);
    let named = |name: &str, tensor| (name.to_owned(), tensor);
    let first = model.subgraphs[0].clone();
    let second = model.subgraphs[1].clone();
    let outputs = vec![
        named("negated", first.outputs[1]),
        named("sum", first.outputs[0]),
    ];
    model.signatures.push((
        Signature {
            key: "serve".into(),
            inputs: vec![named("in", first.inputs[0])],
            outputs,
        },
        0,
    ));
    let inputs = vec![named("in", second.inputs[0])];
    let outputs = vec![named("size", second.outputs[0])];
    model.signatures.push((
        Signature {
            key: "measure".into(),
            inputs,
            outputs,
        },
        1,
    ));
    for name in ["ONE_op_table", "TFLITE_METADATA"] {
        model.metadata.push(named(name, model.buffers.len()));
        model.buffers.push(name.as_bytes().to_vec().into());
    }
    file::Model {
        archive: zip(),
        description: "by hand".into(),
        ..model
    }
}

fn round_trip(dialect: Dialect) -> Vec<u8> {
    to_bytes(
        &crate::read_bytes(serialized(&dressed_model(), usize::MAX)).unwrap(),
        dialect,
    )
    .unwrap()
}

#[test]
fn signatures_keep_their_names_and_their_order() {
    let model = parsed(round_trip(Dialect::Tflite));
    let described = |(signature, subgraph): &(Signature, usize)| {
        let tensors = &model.subgraphs[*subgraph].tensors;
        let names = signature.inputs.iter().chain(&signature.outputs);
        let names: Vec<_> = names
            .map(|(name, tensor)| format!("{name}={}", tensors[*tensor].name))
            .collect();
        format!("{}: {}", signature.key, names.join(" "))
    };
    let signatures: Vec<_> = model.signatures.iter().map(described).collect();
    assert_eq!(
        signatures,
        ["serve: in=x negated=b sum=a", "measure: in=u size=v"]
    );
    let first = &model.subgraphs[0];
    assert_eq!(
        first
            .outputs
            .iter()
            .map(|&tensor| &first.tensors[tensor].name)
            .collect::<Vec<_>>(),
        ["a", "b"]
    );
}

#[test]
fn metadata_and_the_zip_survive_in_both_dialects() {
    for dialect in [Dialect::Tflite, Dialect::Circle] {
        let bytes = round_trip(dialect);
        assert!(bytes.ends_with(&archive::placed_at(&zip(), bytes.len() - zip().len()).unwrap()));
        let model = parsed(bytes);
        let [(name, buffer)] = &model.metadata[..] else {
            panic!("{:?}", model.metadata)
        };
        assert_eq!(
            (&**name, &*model.buffers[*buffer]),
            ("TFLITE_METADATA", &b"TFLITE_METADATA"[..])
        );
        assert_eq!((model.archive, &*model.description), (zip(), "by hand"));
    }
}

#[test]
fn buffers_are_aligned_inside_the_flatbuffer_and_after_it() {
    let source = dressed_model();
    for max_bytes in [usize::MAX, 0] {
        let bytes = serialized(&source, max_bytes).into();
        let model = file::parse(&bytes).unwrap();
        assert!(
            model
                .buffers
                .iter()
                .map(|own| &**own)
                .eq(source.buffers.iter().map(|own| &**own))
        );
        assert!(
            model.buffers[1..]
                .iter()
                .all(|own| (own.as_ptr().addr() - bytes.as_ptr().addr()).is_multiple_of(16))
        );
    }
}

#[test]
fn operators_have_the_versions_of_their_features() {
    let text = "x: f32[1, 3]; to = const i64[2] [2, 3]; e = expand x, to; y = softmax e; return y";
    let operators =
        &parsed(to_bytes(&module(text), Dialect::Tflite).unwrap()).subgraphs[0].operators;
    assert_eq!(
        operators
            .iter()
            .map(|operator| operator.version)
            .collect::<Vec<_>>(),
        [2, 1]
    );
    assert_eq!(operators[1].options["beta"], Attribute::Float(1.0));
}
