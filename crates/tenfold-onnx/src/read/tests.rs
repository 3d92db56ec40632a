//! Files that tenfold's own writer would never make.

use std::fs;

use tenfold_ir::{DType, Tensor, Type, validate};

use super::*;
use crate::proto::{Attribute, Graph, Model, Node, kind};
use crate::tensors::encode;

fn names(list: &str) -> Vec<String> {
    list.split_whitespace().map(String::from).collect()
}

fn node(operator: &str, inputs: &str, outputs: &str) -> Node {
    Node {
        operator: operator.into(),
        inputs: names(inputs),
        outputs: names(outputs),
        ..Default::default()
    }
}

fn value(name: &str, dims: Vec<proto::Dimension>) -> proto::Value {
    let tensor = proto::TensorType {
        dtype: 1,
        shape: Some(proto::Shape { dims }),
    };
    let ty = proto::Type {
        tensor: Some(tensor),
        ..Default::default()
    };
    proto::Value {
        name: name.into(),
        ty: Some(Box::new(ty)),
        ..Default::default()
    }
}

/// A model from the scalar `x` to `y`.
fn model(nodes: Vec<Node>) -> Model {
    let graph = Graph {
        nodes,
        inputs: vec![value("x", vec![])],
        outputs: vec![value("y", vec![])],
        ..Default::default()
    };
    let opsets = vec![proto::Opset {
        domain: None,
        version: 17,
    }];
    Model {
        ir_version: 8,
        graph: Some(graph),
        opsets,
        ..Default::default()
    }
}

fn holding(initializer: proto::Tensor) -> Model {
    let mut model = model(vec![node("Add", "x w", "y")]);
    model.graph.as_mut().unwrap().initializers.push(initializer);
    model
}

fn function(name: &str, nodes: Vec<Node>) -> proto::Function {
    proto::Function {
        name: name.into(),
        inputs: names("a"),
        outputs: names("b"),
        nodes,
        ..Default::default()
    }
}

fn float(name: &str, value: f32) -> Attribute {
    Attribute {
        name: name.into(),
        kind: kind::FLOAT,
        float: Some(value),
        ..Default::default()
    }
}

fn text_of(model: &Model) -> String {
    read_bytes(model.encode_to_vec()).unwrap().functions[0]
        .graph
        .to_string()
}

fn assert_refused(model: &Model, cause: &str) {
    let error = read_bytes(model.encode_to_vec()).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn nodes_are_sorted() {
    let unsorted = model(vec![
        node("Add", "a b", "y"),
        node("Exp", "a", "b"),
        node("Neg", "x", "a"),
    ]);
    assert_eq!(
        text_of(&unsorted),
        "x: f32[]\na: f32[] = neg x\nb: f32[] = exp a\ny: f32[] = add a, b\nreturn y\n"
    );
}

#[test]
fn broken_graphs_are_refused() {
    assert_refused(
        &model(vec![node("Neg", "y", "a"), node("Neg", "a", "y")]),
        "cycle",
    );
    assert_refused(
        &model(vec![node("Neg", "z", "y")]),
        "\"z\" is never defined",
    );
    assert_refused(
        &model(vec![node("Neg", "x", "y"), node("Exp", "x", "y")]),
        "defined twice",
    );
    assert_refused(
        &model(vec![Node {
            attributes: vec![float("gain", 2.0)],
            ..node("Neg", "x", "y")
        }]),
        "not understood",
    );
    assert_refused(
        &model(vec![Node {
            attributes: vec![float("axis", 0.0)],
            ..node("Softmax", "x", "y")
        }]),
        "an integer",
    );
    assert_refused(
        &model(vec![Node {
            domain: "other".into(),
            ..node("Neg", "x", "y")
        }]),
        "no operator set",
    );
    assert_refused(
        &Model {
            opsets: vec![proto::Opset {
                domain: None,
                version: 99,
            }],
            ..model(vec![])
        },
        "operator set 99",
    );
    assert_refused(&Model::default(), "no graph");
    assert_refused(
        &holding(proto::Tensor {
            dims: vec![1 << 40],
            ..encode("w", &Tensor::scalar(1f32))
        }),
        "bytes",
    );
}

#[test]
fn every_mistyped_node_is_left_to_the_validator() {
    let faulty = model(vec![node("Not", "x", "a"), node("MatMul", "x x", "y")]);
    assert_eq!(
        validate(&read_bytes(faulty.encode_to_vec()).unwrap()).len(),
        2
    );
}

#[test]
fn a_function_takes_its_callers_attribute_or_its_default() {
    let reference = Attribute {
        reference: "slope".into(),
        ..float("alpha", 0.0)
    };
    let leaky = function(
        "F",
        vec![Node {
            attributes: vec![reference],
            ..node("LeakyRelu", "a", "b")
        }],
    );
    let calls = vec![
        Node {
            attributes: vec![float("slope", 0.25)],
            ..node("F", "x", "t")
        },
        node("F", "t", "y"),
    ];
    let functions = vec![proto::Function {
        defaults: vec![float("slope", 0.5)],
        ..leaky
    }];
    let text = text_of(&Model {
        functions,
        ..model(calls)
    });
    assert!(
        text.contains("leaky_relu x {alpha: 0.25}") && text.contains("leaky_relu t {alpha: 0.5}"),
        "{text}"
    );
}

#[test]
fn functions_cannot_expand_without_end() {
    let calling = |functions| Model {
        functions,
        ..model(vec![node("F0", "x", "y")])
    };
    assert_refused(
        &calling(vec![function("F0", vec![node("F0", "a", "b")])]),
        "calls itself",
    );
    let doubling = |level: usize| {
        let next = format!("F{}", level + 1);
        function(
            &format!("F{level}"),
            vec![
                node(&next, "a", "t"),
                Node {
                    name: "n".repeat(4000),
                    ..node(&next, "t", "b")
                },
            ],
        )
    };
    assert_refused(
        &calling((0..40).map(doubling).collect()),
        "far more than its size",
    );
    assert_refused(&calling((0..60).map(doubling).collect()), "nest more than");
}

#[test]
fn an_initializer_that_is_an_input_is_a_default_from_version_4() {
    for (ir_version, inputs) in [(3, 1), (4, 2)] {
        let mut model = Model {
            ir_version,
            ..holding(encode("w", &Tensor::scalar(2f32)))
        };
        model
            .graph
            .as_mut()
            .unwrap()
            .inputs
            .push(value("w", vec![]));
        let graph = read_bytes(model.encode_to_vec())
            .unwrap()
            .functions
            .remove(0)
            .graph;
        assert_eq!(graph.inputs().len(), inputs);
        assert_eq!(
            graph.default_of(graph.inputs()[inputs - 1]).is_some(),
            ir_version == 4
        );
    }
}

#[test]
fn unnamed_sizes_are_not_equal_and_declared_outputs_are_not_believed() {
    let dim = |size, name: Option<&str>| proto::Dimension {
        size,
        name: name.map(String::from),
        denotation: None,
    };
    let mut model = model(vec![node("Neg", "x", "y")]);
    let dims = vec![
        dim(None, None),
        dim(Some(-1), None),
        dim(None, Some("?")),
        dim(None, Some("?")),
        dim(None, Some("n")),
    ];
    model.graph.as_mut().unwrap().inputs[0] = value("x", dims);
    assert!(text_of(&model).contains("y: f32[?0, ?1, ?2, ?3, n]"));
}

#[test]
fn typed_and_sparse_elements_are_read() {
    let mut source = TensorSource::new(FileBytes::default().into());
    let typed = proto::Tensor {
        dims: vec![2],
        dtype: 3,
        int32s: vec![-1, 5],
        ..Default::default()
    };
    assert_eq!(source.dense(&typed).unwrap(), Tensor::vector(vec![-1i8, 5]));
    let sparse = |indices: Vec<i64>, dims| proto::SparseTensor {
        values: Some(typed.clone()),
        indices: Some(encode("", &Tensor::vector(indices))),
        dims,
    };
    for indices in [vec![1, 2], vec![0, 1, 1, 0]] {
        assert_eq!(
            source.sparse(&sparse(indices, vec![2, 2])).unwrap(),
            Tensor::new(&[2, 2], vec![0i8, -1, 5, 0]).unwrap()
        );
    }
    assert!(source.sparse(&sparse(vec![1, 4], vec![2, 2])).is_err());
    assert!(source.sparse(&sparse(vec![1, 2], vec![1 << 40])).is_err());
}

fn with_external(location: &str, offset: &str) -> Vec<u8> {
    let entry = |(key, value): (&str, &str)| proto::Property {
        key: key.into(),
        value: value.to_owned().into(),
    };
    let external = [("location", location), ("offset", offset)]
        .map(entry)
        .into();
    let weight = proto::Tensor {
        name: "w".into(),
        dtype: 1,
        location: proto::EXTERNAL,
        external,
        ..Default::default()
    };
    holding(weight).encode_to_vec()
}

#[test]
fn external_data_must_lie_in_its_file_inside_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.onnx");
    let data = folder.path().join("w.bin");
    fs::write(&data, [0; 8]).unwrap();
    let faults = [
        ("w.bin", "5", "outside"),
        ("w.bin", "-1", "cannot be"),
        ("a/../w.bin", "0", "not inside"),
    ];
    for (location, offset, cause) in
        faults
            .into_iter()
            .chain([(data.to_str().unwrap(), "0", "not inside")])
    {
        fs::write(&path, with_external(location, offset)).unwrap();
        let error = read(&path).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(read_bytes(with_external("w.bin", "0")).is_err());
}

#[cfg(unix)]
#[test]
fn a_model_and_its_data_may_be_links_into_another_folder() {
    let blobs = tempfile::tempdir().unwrap();
    let snapshot = tempfile::tempdir().unwrap();
    let files = [
        ("m.onnx", "1", with_external("w.bin", "4")),
        ("w.bin", "2", [0f32, 2.5].map(f32::to_le_bytes).concat()),
    ];
    for (link, blob, bytes) in files {
        fs::write(blobs.path().join(blob), bytes).unwrap();
        std::os::unix::fs::symlink(blobs.path().join(blob), snapshot.path().join(link)).unwrap();
    }
    let graph = read(snapshot.path().join("m.onnx"))
        .unwrap()
        .functions
        .remove(0)
        .graph;
    assert_eq!(
        graph.values().find_map(|value| graph.constant(value)),
        Some(&Tensor::scalar(2.5f32))
    );
}

#[cfg(unix)]
#[test]
fn external_data_may_not_be_a_link_out_of_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    let private = tempfile::tempdir().unwrap();
    fs::write(private.path().join("secret"), [0; 8]).unwrap();
    std::os::unix::fs::symlink(private.path().join("secret"), folder.path().join("file")).unwrap();
    std::os::unix::fs::symlink(private.path(), folder.path().join("folder")).unwrap();
    for location in ["file", "folder/secret"] {
        fs::write(folder.path().join("m.onnx"), with_external(location, "0")).unwrap();
        let error = read(folder.path().join("m.onnx")).unwrap_err().to_string();
        assert!(error.contains("leads out of the model's folder"), "{error}");
    }
}

#[test]
fn the_interface_and_the_documentation_are_written_back() {
    let doc = |text: &'static str| Some(text.into());
    let mut source = model(vec![Node {
        name: "flip".into(),
        doc: doc("of a node"),
        ..node("Neg", "x", "y")
    }]);
    source.doc = doc("of the model");
    source.producer_name = doc("a trainer");
    source.opsets[0].domain = Some("".into());
    source.properties.push(proto::Property {
        key: "labels".into(),
        value: "cat,dog".into(),
    });
    let graph = source.graph.as_mut().unwrap();
    let named = |name: &str| {
        vec![proto::Dimension {
            name: Some(name.into()),
            ..Default::default()
        }]
    };
    graph.inputs[0] = proto::Value {
        doc: doc("of an input"),
        ..value("x", named("batch"))
    };
    graph.name = "net".into();
    graph.doc = doc("of the graph");
    graph.outputs[0] = value("y", named("results"));

    let mut module = read_bytes(source.encode_to_vec()).unwrap();
    assert_eq!(
        Model::decode(&crate::to_bytes(&module).unwrap()[..]).unwrap(),
        source
    );

    let graph = &mut module.functions[0].graph;
    for value in [graph.inputs()[0], graph.outputs()[0]] {
        graph.set_type(value, Type::tensor(DType::F32, [4]));
    }
    let pinned = Model::decode(&crate::to_bytes(&module).unwrap()[..])
        .unwrap()
        .graph
        .unwrap();
    assert_eq!(
        pinned.outputs,
        [value(
            "y",
            vec![proto::Dimension {
                size: Some(4),
                ..Default::default()
            }]
        )]
    );
}

#[test]
fn onnx_runtimes_operators_need_no_import() {
    let gelu = Node {
        domain: "com.microsoft".into(),
        ..node("Gelu", "x", "y")
    };
    let module = read_bytes(model(vec![gelu]).encode_to_vec()).unwrap();
    assert!(module.unsupported_operators(|_, _| false).is_empty());
    assert_eq!(module.metadata.opsets["com.microsoft"], 1);
}

#[test]
fn a_model_that_was_saved_for_one_processor_says_so() {
    let reorder = Node {
        domain: "com.microsoft.nchwc".into(),
        ..node("ReorderInput", "x", "y")
    };
    assert_refused(&model(vec![reorder]), "for one kind of processor");
}

#[test]
fn an_output_that_an_extension_leaves_out_stays_out() {
    let mut norm = Node {
        domain: "com.microsoft".into(),
        ..node("SkipLayerNormalization", "w w w", "a")
    };
    norm.outputs.extend(["", "", "y"].map(String::from));
    let mut source = holding(encode("w", &Tensor::vector(vec![1f32, 2.0])));
    source.graph.as_mut().unwrap().nodes = vec![norm];
    let written = crate::to_bytes(&read_bytes(source.encode_to_vec()).unwrap()).unwrap();
    let graph = Model::decode(&written[..]).unwrap().graph.unwrap();
    assert_eq!(graph.nodes[0].outputs, ["a", "", "", "y"]);
}
