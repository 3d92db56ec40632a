//! Programs that Paddle's exporters do not write any more, or never did.

use prost::Message;
use tenfold_ir::{Datum, Module, Op, RunContext, Tensor};

use crate::file::proto;
use crate::program::Dialect;
use crate::{ReadError, operators, read_bytes};

const BOOL: i64 = 0;
const FLOAT: i64 = 5;

fn int(name: &str, int: i32) -> proto::Attribute {
    proto::Attribute {
        name: name.into(),
        kind: 0,
        int,
        ..Default::default()
    }
}

fn ints(name: &str, ints: &[i32]) -> proto::Attribute {
    proto::Attribute {
        name: name.into(),
        kind: 3,
        ints: ints.into(),
        ..Default::default()
    }
}

fn sub_block(block: i32) -> proto::Attribute {
    proto::Attribute {
        kind: 8,
        block,
        ..int("sub_block", 0)
    }
}

/// Slots are written as `X=a Y=b`.
fn operation(
    operator: &str,
    inputs: &str,
    outputs: &str,
    attributes: &[proto::Attribute],
) -> proto::Operation {
    let slot = |(name, variable): (&str, &str)| proto::Slot {
        name: name.into(),
        variables: vec![variable.into()],
    };
    let [inputs, outputs] = [inputs, outputs].map(|slots| {
        slots
            .split(' ')
            .filter_map(|slot| slot.split_once('='))
            .map(slot)
            .collect()
    });
    proto::Operation {
        operator: operator.into(),
        inputs,
        outputs,
        attributes: attributes.into(),
    }
}

/// A tensor, whose element type is given by Paddle's code.
fn variable(name: &str, dtype: i64, sizes: &[i64]) -> proto::Variable {
    let dense = Some(proto::Dense {
        tensor: Some(proto::Tensor {
            dtype,
            sizes: sizes.into(),
        }),
    });
    proto::Variable {
        name: name.into(),
        ty: Some(proto::VariableType {
            kind: 7,
            dense,
            array: None,
        }),
        is_persistable: false,
    }
}

/// Reads a program from `a: f32[2, 2]` and `b: f32[2]` to `y`, which is said to have these sizes.
fn read(middle: proto::Operation, sizes: &[i64]) -> Result<Module, ReadError> {
    let operations = vec![
        operation("feed", "", "Out=b", &[int("col", 1)]),
        operation("feed", "", "Out=a", &[int("col", 0)]),
        middle,
        operation("fetch", "X=y", "", &[int("col", 0)]),
    ];
    let variables = vec![
        variable("a", FLOAT, &[2, 2]),
        variable("b", FLOAT, &[2]),
        variable("y", FLOAT, sizes),
    ];
    let blocks = vec![proto::Block {
        index: 0,
        parent: -1,
        variables,
        operations,
    }];
    read_bytes(
        &proto::Program {
            blocks,
            version: None,
        }
        .encode_to_vec(),
        None,
    )
}

#[track_caller]
fn assert_gives(middle: proto::Operation, shape: &[usize], expected: &[f32]) {
    let module = read(
        middle,
        &Vec::from_iter(shape.iter().map(|&size| size as i64)),
    )
    .unwrap();
    let inputs = vec![
        Tensor::new(&[2, 2], vec![1f32, 2.0, 3.0, 4.0])
            .unwrap()
            .into(),
        Tensor::vector(vec![10f32, 20.0]).into(),
    ];
    let outputs = tenfold_ops::Evaluator::new(&module)
        .run(inputs, &RunContext::default())
        .unwrap();
    assert_eq!(
        outputs,
        [Datum::from(Tensor::new(shape, expected.to_vec()).unwrap())]
    );
}

#[test]
fn the_operand_of_lower_rank_starts_at_the_axis() {
    assert_gives(
        operation("elementwise_add", "X=a Y=b", "Out=y", &[int("axis", 0)]),
        &[2, 2],
        &[11.0, 12.0, 23.0, 24.0],
    );
    assert_gives(
        operation("elementwise_sub", "X=b Y=a", "Out=y", &[int("axis", 0)]),
        &[2, 2],
        &[9.0, 8.0, 17.0, 16.0],
    );
}

#[test]
fn an_old_program_keeps_one_axis_where_it_says_so() {
    let bounds = [
        ints("axes", &[0]),
        ints("starts", &[1]),
        ints("ends", &[2]),
        ints("decrease_axis", &[0]),
    ];
    assert_gives(
        operation("slice", "Input=b", "Out=y", &bounds),
        &[1],
        &[20.0],
    );
    assert_gives(
        operation("slice", "Input=b", "Out=y", &bounds),
        &[],
        &[20.0],
    );
}

#[test]
fn the_first_products_and_channel_scales_are_read() {
    assert_gives(
        operation("mul", "X=a Y=a", "Out=y", &[]),
        &[2, 2],
        &[7.0, 10.0, 15.0, 22.0],
    );
    let attributes = [
        int("transpose_X", 1),
        proto::Attribute {
            kind: 1,
            float: 0.5,
            ..int("alpha", 0)
        },
    ];
    assert_gives(
        operation("matmul", "X=a Y=b", "Out=y", &attributes),
        &[2],
        &[35.0, 50.0],
    );
    assert_gives(
        operation("affine_channel", "X=a Scale=b Bias=b", "Out=y", &[]),
        &[2, 2],
        &[20.0, 60.0, 40.0, 100.0],
    );
}

#[test]
fn what_is_not_understood_is_refused_with_its_operation() {
    let refusal = |inputs, attributes: &[_]| {
        read(operation("relu", inputs, "Out=y", attributes), &[2])
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        refusal("X=b", &[int("leak", 0)]),
        "`{Out=[y]} = relu(X=[b])`: its attribute \"leak\" is not supported"
    );
    assert_eq!(
        refusal("X=b Z=a", &[]),
        "`{Out=[y]} = relu(X=[b] ,Z=[a])`: its input \"Z\" is not supported"
    );
    assert!(refusal("X=b", &[int("fuse_relu", 1)]).contains("\"fuse_relu\" is not supported"));
    assert!(refusal("X=\u{1b}", &[]).starts_with("`{Out=[y]} = relu(X=[\\u{1b}])`: variable"));
    assert_gives(
        operation(
            "relu",
            "X=b",
            "Out=y",
            &[int("fuse_relu", 0), int("use_cudnn", 1)],
        ),
        &[2],
        &[10.0, 20.0],
    );
}

#[test]
fn an_unknown_operator_stays_opaque() {
    let module = read(
        operation("mystery", "X=b", "Out=y", &[int("level", 3)]),
        &[-1, 5],
    )
    .unwrap();
    let graph = &module.functions[0].graph;
    let op = graph.node(graph.producer(graph.outputs()[0]).unwrap()).op();
    assert!(
        matches!(op, Op::Opaque { domain, name, attributes } if domain == "paddle" && name == "mystery" && attributes.len() == 1)
    );
    assert_eq!(graph.ty(graph.outputs()[0]).to_string(), "f32[?0, 5]");
}

#[test]
fn a_block_cannot_run_itself() {
    let refusal = read(operation("while", "Condition=b", "", &[sub_block(0)]), &[])
        .unwrap_err()
        .to_string();
    assert_eq!(refusal, "block 0 does not exist, or is run from two places");
}

/// Reads blocks that go from `x`, of these sizes, and the flags `p` and `q` to `y`. They may use `t` and `u`.
fn read_blocks(sizes: &[i64], mut blocks: Vec<Vec<proto::Operation>>) -> Module {
    let feeds = (0..)
        .zip(["Out=x", "Out=p", "Out=q"])
        .map(|(col, out)| operation("feed", "", out, &[int("col", col)]));
    blocks[0].splice(..0, feeds);
    blocks[0].push(operation("fetch", "X=y", "", &[int("col", 0)]));
    let block = |(index, operations)| proto::Block {
        index,
        parent: index - 1,
        variables: Vec::new(),
        operations,
    };
    let mut blocks: Vec<_> = (0..).zip(blocks).map(block).collect();
    blocks[0]
        .variables
        .extend(["x", "y", "t", "u"].map(|name| variable(name, FLOAT, sizes)));
    blocks[0]
        .variables
        .extend(["p", "q"].map(|name| variable(name, BOOL, &[1])));
    let module = read_bytes(
        &proto::Program {
            blocks,
            version: None,
        }
        .encode_to_vec(),
        None,
    )
    .unwrap();
    assert_eq!(
        tenfold_ir::validate(&module)
            .first()
            .map(ToString::to_string),
        None
    );
    module
}

fn run(module: &Module, x: Tensor, flags: [bool; 2]) -> Result<Datum, String> {
    let inputs = [x]
        .into_iter()
        .chain(flags.map(|flag| Tensor::vector(vec![flag])))
        .map(Datum::from)
        .collect();
    let outputs = tenfold_ops::Evaluator::new(module).run(inputs, &RunContext::default());
    outputs
        .map(|mut outputs| outputs.remove(0))
        .map_err(|error| error.to_string())
}

#[test]
fn a_variable_that_no_branch_has_set_cannot_be_read() {
    let branch = |condition, block| {
        operation(
            "conditional_block",
            condition,
            "",
            &[sub_block(block), int("is_scalar_condition", 1)],
        )
    };
    let set = || operation("abs", "X=x", "Out=t", &[]);
    let get = || operation("relu", "X=t", "Out=y", &[]);
    let check = |blocks, is_set: fn(bool, bool) -> bool| {
        let module = read_blocks(&[1], blocks);
        for [p, q] in [[false, false], [false, true], [true, false], [true, true]] {
            let outcome = run(&module, Tensor::vector(vec![-3f32]), [p, q]);
            match is_set(p, q) {
                true => assert_eq!(outcome, Ok(Tensor::vector(vec![3f32]).into())),
                false => assert!(
                    outcome
                        .unwrap_err()
                        .contains("only the other side of a branch sets")
                ),
            }
        }
    };
    check(
        vec![vec![branch("Cond=p", 1), get()], vec![set()]],
        |p, _| p,
    );
    check(
        vec![
            vec![branch("Cond=p", 1), get()],
            vec![branch("Cond=q", 2)],
            vec![set()],
        ],
        |p, q| p && q,
    );
    check(
        vec![
            vec![branch("Cond=p", 1), branch("Cond=q", 2), get()],
            vec![set()],
            vec![set()],
        ],
        |p, q| p || q,
    );

    let one_turn = vec![set(), operation("logical_not", "X=q", "Out=q", &[])];
    let repeat = operation("while", "Condition=q", "", &[sub_block(2)]);
    check(
        vec![
            vec![branch("Cond=p", 1), repeat, get()],
            vec![set()],
            one_turn,
        ],
        |p, q| p || q,
    );

    let copies = vec![operation("assign", "X=u", "Out=t", &[])];
    let root = vec![branch("Cond=p", 1), branch("Cond=q", 2), get()];
    check(
        vec![root, vec![operation("abs", "X=x", "Out=u", &[])], copies],
        |p, q| p && q,
    );
}

#[test]
fn a_window_of_unfold_that_is_too_long_is_named() {
    let window = [
        ints("kernel_sizes", &[1, 4]),
        ints("strides", &[1, 2]),
        ints("paddings", &[0; 4]),
        ints("dilations", &[1, 1]),
    ];
    for (stated, width) in [(-1, 3), (-1, 1), (3, 3)] {
        let module = read_blocks(
            &[1, 1, 1, stated],
            vec![vec![operation("unfold", "X=x", "Y=y", &window)]],
        );
        let image = Tensor::new(&[1, 1, 1, width], vec![0f32; width]).unwrap();
        assert!(
            run(&module, image, [false; 2])
                .unwrap_err()
                .contains("the window of unfold is longer")
        );
    }
}

/// With no operands, with ones of the wrong ranks, and with no attributes.
#[test]
fn no_operator_panics_on_the_wrong_operands() {
    let mut refused = 0;
    for ((_, name), operator) in
        operators::all().filter(|((dialect, _), _)| *dialect == Dialect::Legacy)
    {
        let (inputs, outputs) = operator.slots();
        let result = format!("{}=y", outputs.split_whitespace().next().unwrap());
        for operand in ["", "=a", "=b"] {
            let inputs: String = inputs
                .split_whitespace()
                .map(|slot| format!("{slot}{operand} "))
                .collect();
            match read(operation(name, &inputs, &result, &[]), &[2]) {
                Ok(module) => assert!(tenfold_ir::validate(&module).is_empty(), "{name}"),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 200);
}

#[test]
fn no_operator_is_in_the_table_twice() {
    let mut seen = std::collections::HashSet::new();
    for ((dialect, name), _) in operators::all() {
        assert!(seen.insert((dialect, name)), "{name} is there twice");
    }
}
