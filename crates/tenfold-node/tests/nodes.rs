//! Nodes, their wrappers, their lines and their pictures.

use std::rc::Rc;
use std::time::Duration;

use tenfold_ir::{DType, Dim, Graph, Module, Op, Type, UnaryOp};
use tenfold_node::*;

fn view(text: &str) -> NodeGraph {
    NodeGraph::of(&text.parse::<Module>().unwrap().functions[0])
}

fn lines(graph: &NodeGraph) -> Vec<String> {
    graph
        .operations()
        .map(|(_, node)| node.to_string())
        .collect()
}

#[test]
fn a_node_without_a_descriptor_prints_its_neighbours_in_descending_order() {
    let mut graph = NodeGraph::default();
    let [n1, n2, n4] = ["n1", "n2", "n4"].map(|name| graph.add(Node::variable(name)));
    let n3 = graph.add(Node::operation("n3"));
    assert_eq!(
        [graph[n1].to_string(), graph[n3].to_string()],
        ["n1", "{} = n3()"]
    );
    graph.connect(n1, n3);
    graph.connect(n3, n2);
    assert_eq!(graph[n3].to_string(), "{n2} = n3(n1)");
    graph.connect(n4, n3);
    assert_eq!(graph[n3].to_string(), "{n2} = n3(n4, n1)");
    assert_eq!(Vec::from_iter(graph[n3].inputs()), [n1, n4]);
    assert_eq!(Vec::from_iter(graph[n1].outputs()), [n3]);
}

#[test]
fn a_descriptor_prints_its_slots_in_ascending_order() {
    let op = OpDesc::new("test_op")
        .with_input("X", ["x1", "x2", "x3"])
        .with_output("Y", ["y1", "y2"]);
    assert_eq!(
        Node::from(op).to_string(),
        "{Y=[y1 ,y2]} = test_op(X=[x1 ,x2 ,x3])"
    );
    let op = OpDesc::new("f")
        .with_input("Y", ["y"])
        .with_input("X", ["x"])
        .with_output("B", ["b"])
        .with_output("A", ["a"]);
    assert_eq!(
        Node::from(op).to_string(),
        "{A=[a], B=[b]} = f(X=[x] ,Y=[y])"
    );
}

#[test]
fn a_variable_that_is_made_from_a_descriptor_prints_its_name() {
    let node = Node::from(VarDesc::new("n2", Type::tensor(DType::F32, [2])));
    assert_eq!(node.to_string(), "n2");
}

#[test]
fn a_missing_descriptor_is_none_and_one_of_the_other_kind_an_error() {
    let variable = Node::variable("v");
    let operation = Node::operation("o");
    assert_eq!((variable.var(), operation.op()), (Ok(None), Ok(None)));
    assert_eq!(
        variable.op(),
        Err(NodeError::NotAnOperation { node: "v".into() })
    );
    assert_eq!(
        operation.var(),
        Err(NodeError::NotAVariable { node: "o".into() })
    );
}

#[test]
fn a_wrapper_lives_until_it_is_replaced_or_its_node_is_dropped() {
    let first = Rc::new(1u8);
    let second = Rc::new(2u16);
    let mut node = Node::operation("o");
    assert!(!node.is_wrapped_by::<Rc<u8>>());
    assert_eq!(
        node.wrapper::<u8>().unwrap_err().to_string(),
        "node \"o\" is not wrapped, so it has no u8"
    );
    node.wrap(first.clone());
    assert!(node.is_wrapped_by::<Rc<u8>>() && !node.is_wrapped_by::<u8>());
    assert_eq!((node.wrapper(), Rc::strong_count(&first)), (Ok(&first), 2));
    node.wrap(second.clone());
    assert_eq!(
        (Rc::strong_count(&first), Rc::strong_count(&second)),
        (1, 2)
    );
    drop(node);
    assert_eq!(Rc::strong_count(&second), 1);
}

#[test]
fn the_wrong_wrapper_type_names_both() {
    let mut node = Node::variable("v");
    node.wrap(1u8);
    *node.wrapper_mut::<u8>().unwrap() += 1;
    assert_eq!(node.wrapper::<u8>(), Ok(&2));
    assert_eq!(
        node.wrapper::<i8>().unwrap_err().to_string(),
        "node \"v\" is wrapped by u8, not by i8"
    );
}

#[test]
fn a_graph_is_seen_with_its_slots() {
    let graph = view("x: f32[2]; y = concat x, x {axis: 0}; z = clip y, _, 6.0; return z");
    let [concat, clip] = &lines(&graph)[..] else {
        panic!("expected two operations")
    };
    assert_eq!(concat, "{y=[y]} = concat(parts=[x ,x])");
    assert!(
        clip.starts_with("{y=[z]} = clip(max=[v") && clip.ends_with("] ,x=[y])"),
        "{clip}"
    );
}

#[test]
fn arithmetic_follows_the_definitions() {
    let flops = |text: &str| {
        view(text)
            .operations()
            .next()
            .unwrap()
            .1
            .wrapper::<Annotation>()
            .unwrap()
            .flops
            .clone()
    };
    let conv =
        flops("x: f32[n, 4, 10, 10]; w: f32[6, 2, 3, 3]; y = conv x, w {groups: 2}; return y");
    assert_eq!(conv, &Dim::named("n") * &(2 * 6 * 8 * 8 * 2 * 9).into());
    assert_eq!(Annotation::describe_flops(&conv).unwrap(), "13.8 kFLOP × n");
    assert_eq!(Annotation::describe_flops(&(&conv + &1.into())), None);
    assert_eq!(
        flops(
            "a: f32[5, 2, 3]; b: f32[3, 4]; y = einsum a, b {equation: \"...i,ij->...j\"}; return y"
        ),
        240.into()
    );
    assert_eq!(
        flops(
            "a: f32[3, 2]; b: f32[4, 3]; y = gemm a, b {transpose_a: true, transpose_b: true}; return y"
        ),
        48.into()
    );
    assert_eq!(flops("x: f32[2, 3]; y = transpose x; return y"), 0.into());
}

/// `x`, then a chain of `relu`, each of whose results is named by `name`.
fn chain(length: usize, name: impl Fn(usize) -> String) -> Graph {
    let mut graph = Graph::new();
    let mut value = graph.add_input(
        graph.root(),
        "x",
        Type::tensor(DType::F32, [Dim::named(&name(0))]),
    );
    for index in 0..length {
        value = graph
            .at_end(graph.root())
            .op(Op::unary(UnaryOp::Relu), &[value])
            .unwrap();
        graph.set_name(value, &name(index));
    }
    graph.set_outputs(graph.root(), &[value]);
    graph
}

fn view_of(graph: Graph) -> NodeGraph {
    NodeGraph::of(&Module::from_graph(graph).functions[0])
}

#[test]
fn equal_names_are_told_apart() {
    assert_eq!(
        lines(&view_of(chain(2, |_| "x".into()))),
        ["{y=[x_1]} = relu(x=[x])", "{y=[x_2]} = relu(x=[x_1])"]
    );
}

#[test]
fn the_surroundings_of_a_node_end_in_the_names_of_what_was_left_out() {
    let picture = Picture::of(&view_of(chain(9, |index| format!("r{index}"))));
    let dot = picture.clone().around("r4", 1).unwrap().to_dot();
    assert_eq!(dot.matches("label=\"relu\"").count(), 3);
    assert!(
        dot.contains("label=\"… r2\"") && dot.contains("label=\"… r5\""),
        "{dot}"
    );
    assert_eq!(
        picture.around("r9", 1).unwrap_err(),
        PictureError::UnknownNode("r9".into())
    );
}

#[test]
fn the_slowest_operation_is_the_darkest() {
    let mut graph = view_of(chain(2, |index| format!("r{index}")));
    let (first, _) = graph.operations().next().unwrap();
    let annotation = graph[first].wrapper_mut::<Annotation>().unwrap();
    (annotation.time, annotation.delegate) =
        (Some(Duration::from_micros(1500)), Some("cpu".into()));
    let dot = Picture::of(&graph).with_colouring(Colouring::Time).to_dot();
    assert!(
        dot.lines()
            .any(|line| line.contains("1.500 ms on cpu") && line.contains("#a00a1e")),
        "{dot}"
    );
    assert!(dot.contains("#d8d8d8"));
}

#[test]
fn a_name_stays_text() {
    let graph = view_of(chain(2, |index| {
        format!("{index}\u{1b}[2J\n\u{9b}\u{202e}\u{ffff}</text><script>&lt;\"];\\")
    }));
    let dot = Picture::of(&graph).to_dot();
    assert!(
        !lines(&graph).concat().contains(is_unprintable)
            && !dot.replace('\n', "").contains(is_unprintable)
    );
    assert!(dot.contains(r#"&amp;lt;\"];\\"#), "{dot}");
    #[cfg(feature = "svg")]
    {
        let svg = Picture::of(&graph).to_svg().unwrap();
        assert!(!svg.contains("<script") && !svg.replace('\n', "").contains(is_unprintable));
        assert!(svg.contains("&lt;/text&gt;&lt;script&gt;&amp;lt;"), "{svg}");
    }
}

#[cfg(feature = "svg")]
#[test]
fn a_long_edge_is_cut_and_a_huge_graph_refused() {
    let mut graph = chain(50, |index| format!("r{index}"));
    let ends = [graph.inputs()[0], graph.outputs()[0]];
    let sum = graph
        .at_end(graph.root())
        .op(Op::binary(tenfold_ir::BinaryOp::Add), &ends)
        .unwrap();
    graph.set_outputs(graph.root(), &[sum]);
    assert!(
        Picture::of(&view_of(graph))
            .to_svg()
            .unwrap()
            .contains(">… x</text>")
    );
    let huge = Picture::of(&view_of(chain(20_000, |index| index.to_string())));
    assert!(matches!(huge.to_svg(), Err(PictureError::TooLarge(_))));
    assert!(huge.around("70", 2).unwrap().to_svg().is_ok());
}

#[cfg(feature = "svg")]
#[test]
fn a_large_graph_is_drawn_in_bands_that_hold_each_operation_once() {
    let svg = Picture::of(&view_of(chain(700, |index| format!("r{index}"))))
        .to_svg()
        .unwrap();
    assert_eq!(svg.matches(">relu</text>").count(), 700);
    // Each of the two cuts has a name above it and below it.
    assert_eq!(svg.matches(">… r").count(), 4);
}

#[cfg(feature = "svg")]
#[test]
fn an_empty_graph_has_a_picture() {
    let svg = Picture::of(&NodeGraph::default()).to_svg().unwrap();
    assert!(
        svg.ends_with("</svg>\n") && !svg.contains("NaN") && !svg.contains("inf"),
        "{svg}"
    );
}
