//! A bad graph for each rule, and the good graphs that look like bad ones.

use tenfold_ir::limits::MAX_NESTING;
use tenfold_ir::{DType, Graph, Module, Op, Rule, Tensor, Type, UnaryOp, validate};

fn rules(module: &Module) -> Vec<Rule> {
    validate(module)
        .iter()
        .map(|violation| violation.rule)
        .collect()
}

fn rules_of(text: &str) -> Vec<Rule> {
    rules(&text.parse().unwrap())
}

const BAD_TEXTS: &[(Rule, &str)] = &[
    (
        Rule::UniqueNames,
        "function f { return }; function f { return }",
    ),
    (Rule::UniqueNames, "variable v: f32[]; variable v: f32[]"),
    (Rule::UniqueNames, "x: f32[]; x#1: f32[]"),
    (Rule::OutputNames, "entry main -> (a, b) { return 1 }"),
    (Rule::Limits, "x: f32[1000000, 1000000]"),
    (Rule::Limits, "x: f32[0, 1000000, 1000000]"),
    (Rule::Arity, "y: f32[] = add 1.0"),
    (Rule::Arity, "y: f32[] = add _, 1.0"),
    (Rule::Arity, "y: f32[], z: f32[] = neg 1.0"),
    (Rule::Arity, "y: f32[] = neg 1.0 body { return }"),
    (Rule::Arity, "y: f32[] = if true then { return 1.0 }"),
    (Rule::DefinedBeforeUse, "a: f32[] = neg b; b = neg 1.0"),
    (Rule::DefinedBeforeUse, "a: f32[] = neg a"),
    (Rule::DefinedBeforeUse, "a: f32[] = missing; return a"),
    (
        Rule::DefinedBeforeUse,
        "y: f32[] = if true then { return y } else { return 1.0 }",
    ),
    (
        Rule::NoEscape,
        "y = if true then { a = neg 1.0; return a } else { return 1.0 }; return a",
    ),
    (
        Rule::NoEscape,
        "y = if true then { a = neg 1.0; return a } else { return a }",
    ),
    (
        Rule::ClosedComposite,
        "x: f32[]; y: f32[] = composite {name: \"C\"} body { a = neg x; return a }",
    ),
    (Rule::KnownReferences, "call {function: \"f\"}"),
    (
        Rule::KnownReferences,
        "y: f32[] = read_variable {variable: \"v\"}",
    ),
    (
        Rule::NoRecursion,
        "function f { call {function: \"g\"} }; function g { call {function: \"f\"} }",
    ),
    (
        Rule::Purity,
        "function f { return }; entry g pure { call {function: \"f\"} }",
    ),
    (
        Rule::Purity,
        "entry g pure { if true then { opaque {name: \"Print\"} } else { return } }",
    ),
    (Rule::BoundSymbols, "x: f32[n]; y: f32[2*m] = identity x"),
    (Rule::ValidType, "x: f32[-1]"),
    (Rule::ValidType, "x: i64[2]{1}"),
    (Rule::ValidType, "x: u8[3] quantized([1, 2], [0, 0], 0)"),
    (Rule::DeclaredType, "w: f32[3] = const [1.0, 2.0]"),
    (Rule::DeclaredType, "x: f32[n] = default [1]"),
    (Rule::DeclaredType, "variable v: f32[] = 1"),
    (Rule::OperatorTypes, "y: f32[] = add 1.0, 1"),
    (Rule::OperatorTypes, "x: f32[n]; y: f32[n + 1] = neg x"),
    (
        Rule::OperatorTypes,
        "x: f32[2]; y: f32[2] = softmax x {axis: 1}",
    ),
    (
        Rule::OperatorTypes,
        "x: f32[2]; y: f32[] = reshape x, [2.0]",
    ),
    (
        Rule::Signature,
        "function f { x: f32[2]; return x }; y: f32[2] = call [1.0] {function: \"f\"}",
    ),
    (
        Rule::Signature,
        "function f { return 1 }; call {function: \"f\"}",
    ),
    (
        Rule::Signature,
        "variable v: f32[]; assign_variable 1 {variable: \"v\"}",
    ),
];

fn nested_ifs(depth: usize) -> Module {
    let mut graph = Graph::new();
    let condition = Some(graph.add_constant(Tensor::scalar(true)));
    (0..depth).fold(graph.root(), |block, _| {
        let bodies = [graph.add_block(), graph.add_block()];
        graph
            .at_end(block)
            .node_with_types(Op::If, &[condition], &bodies, Vec::new());
        bodies[0]
    });
    Module::from_graph(graph)
}

fn own_body() -> Module {
    let mut graph = Graph::new();
    let root = graph.root();
    let condition = Some(graph.add_constant(Tensor::scalar(true)));
    let bodies = [graph.add_block(), root];
    graph
        .at_end(root)
        .node_with_types(Op::If, &[condition], &bodies, Vec::new());
    Module::from_graph(graph)
}

#[test]
fn each_rule_has_a_graph_that_breaks_only_it() {
    let built = [
        (Rule::SingleOwner, own_body()),
        (Rule::Nesting, nested_ifs(10_000)),
    ];
    let cases: Vec<_> = BAD_TEXTS
        .iter()
        .map(|&(rule, text)| (rule, text.parse().unwrap()))
        .chain(built)
        .collect();
    for (rule, module) in &cases {
        let mut broken = rules(module);
        broken.dedup();
        assert_eq!(broken, [*rule], "{module}");
    }
    assert!(
        Rule::ALL
            .iter()
            .all(|rule| cases.iter().any(|(tested, _)| tested == rule))
    );
}

#[test]
fn all_faults_are_reported_with_their_node_rule_and_cause() {
    let text = "x: f32[2]; a: f32[2] = neg b @\"first\\n\"; b: f32[3] = neg x; call {function: \"f\"}; return a";
    let faults: Vec<_> = validate(&text.parse().unwrap())
        .iter()
        .map(ToString::to_string)
        .collect();
    insta::assert_snapshot!(faults.join("\n"), @r#"
    in "main", the neg node "first\n" breaks rule defined-before-use: it reads "b", which is not defined before that point
    in "main", the call node #2 breaks rule known-references: there is no function "f"
    in "main", the neg node that gives "b" breaks rule operator-types: output 0 is said to be f32[3], but is f32[2]
    "#);
}

#[test]
fn what_cannot_be_proved_wrong_passes() {
    assert_eq!(
        rules_of("x: f32[n]; z: f32[m]; y: f32[4] = add x, z; k: f32[2*m] = identity x"),
        []
    );
    assert_eq!(
        rules_of(
            "function f { x: f32[n + 1]; return x }; x: f32[n]; y: f32[n] = call x {function: \"f\"}"
        ),
        []
    );
    assert_eq!(
        rules_of(
            "function f pure { return }; entry g pure { call {function: \"f\"}; call {function: \"f\"} }"
        ),
        []
    );
    assert_eq!(rules(&nested_ifs(MAX_NESTING)), []);
}

#[test]
fn a_branch_may_be_wrong_for_shapes_under_which_it_need_not_run() {
    let rules = |condition: &str, then: &str, otherwise: &str| {
        let branches = format!(
            "then {{ a: f32[*] = {then}; return a }} else {{ b: f32[*] = {otherwise}; return b }}"
        );
        rules_of(&format!(
            "c: bool[]; x: f32[3]; y: f32[*] = if {condition} {branches}"
        ))
    };
    assert_eq!(rules("c", "squeeze x, [0]", "neg x"), []);
    assert_eq!(rules("false", "squeeze x, [0]", "neg x"), []);
    assert_eq!(
        rules("true", "squeeze x, [0]", "neg x"),
        [Rule::OperatorTypes]
    );
    assert_eq!(
        rules("c", "squeeze x, [0]", "squeeze x, [0]"),
        [Rule::OperatorTypes; 2]
    );
    assert_eq!(rules("c", "add x, 1", "neg x"), [Rule::OperatorTypes]);
}

#[test]
fn so_may_a_loop_that_need_not_turn() {
    let body = "body { i: i64[]; c: bool[]; a: f32[*] = squeeze x, [0]; return c }";
    assert_eq!(rules_of(&format!("n: i64[]; x: f32[3]; loop n {body}")), []);
    assert_eq!(
        rules_of(&format!("x: f32[3]; loop 1, true {body}")),
        [Rule::OperatorTypes]
    );
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let mut graph = Graph::new();
    let x = graph.add_input(graph.root(), "x", Type::tensor(DType::F32, [2]));
    let y = (0..50_000).fold(x, |x, _| {
        graph
            .at_end(graph.root())
            .op(Op::unary(UnaryOp::Neg), &[x])
            .unwrap()
    });
    graph.set_outputs(graph.root(), &[y]);
    assert_eq!(rules(&Module::from_graph(graph)), []);
}
