use crate::{result, run};

const X: [f32; 4] = [1.0, 2.0, 3.0, 4.0];

#[test]
fn same_padding_puts_the_odd_one_at_the_end() {
    let init = "self.conv = nn.Conv1d(1, 1, 2, weight_init='ones')\nself.up = nn.Conv1dTranspose(1, 1, 3, 2, weight_init='ones')";
    assert_eq!(
        run(init, "return self.conv(x[None, None])", &X),
        "f32[1, 1, 4] [3.0, 5.0, 7.0, 4.0]"
    );
    assert_eq!(
        run(init, "return self.up(x[None, None, :2])", &X),
        "f32[1, 1, 4] [1.0, 1.0, 3.0, 2.0]"
    );
}

#[test]
fn a_changed_setting_counts_only_where_mindspore_reads_it_in_each_call() {
    let conv = "nn.Conv1d(1, 1, 1, has_bias=True, weight_init='ones', bias_init='ones')";
    for (layer, change, expected) in [
        ("nn.BatchNorm1d(1, eps=3.0)", "eps = 0.0", "[-2.0, 2.0]"),
        (
            "nn.LayerNorm((2,), epsilon=48.0)",
            "epsilon = 0.0",
            "[-0.5, 0.5]",
        ),
        ("nn.GroupNorm(1, 1, eps=48.0)", "eps = 0.0", "[-1.0, 1.0]"),
        (conv, "stride = (2, 2)", "[-3.0, 5.0]"),
        (conv, "has_bias = False", "[-4.0, 4.0]"),
        ("nn.LeakyReLU()", "alpha = 0.5", "[-2.0, 4.0]"),
        (
            "nn.Dense(2, 2, 'ones', 'ones')",
            "activation = ops.neg",
            "[1.0, 1.0]",
        ),
        (
            "nn.SequentialCell(nn.ReLU())",
            "last = nn.Tanh()",
            "[0.0, 4.0]",
        ),
    ] {
        let init = format!("self.layer = {layer}\nself.layer.{change}");
        assert_eq!(
            run(&init, "return self.layer(x[None, None])", &[-4.0, 4.0]),
            format!("f32[1, 1, 2] {expected}")
        );
    }
}

#[test]
fn changing_what_a_layer_is_built_from_is_refused() {
    for (layer, change) in [
        ("nn.Softmax()", "softmax = ops.Softmax(0)"),
        ("ops.Softmax()", "axis = (0,)"),
    ] {
        let error = result(
            &format!("self.layer = {layer}\nself.layer.{change}"),
            "return self.layer(x)",
        )
        .unwrap_err();
        assert!(
            error.message().contains("changing the attribute"),
            "{error}"
        );
    }
}

#[test]
fn nearest_resizing_multiplies_by_a_step() {
    let ramp: Vec<_> = (0..14).map(|index| index as f32).collect();
    assert_eq!(
        run(
            "",
            "return ops.interpolate(x[None, None], 16)[0, 0, 8]",
            &ramp
        ),
        "f32[] [7.0]"
    );
}

#[test]
fn output_padding_is_zeros() {
    let init = "self.up = nn.Conv2dTranspose(1, 1, 3, 2, 'pad', 1, 1, weight_init='ones')";
    assert_eq!(
        run(init, "return self.up(x[0].reshape(1, 1, 1, 1))", &X),
        "f32[1, 1, 2, 2] [1.0, 0.0, 0.0, 0.0]"
    );
}

#[test]
fn mindspore_parts_from_numpy_in_small_things() {
    let cases = [
        ("ops.full((1,), 1.5)", "i64[1] [1]"),
        ("~x[:1].astype(ms.int32)", "bool[1] [0]"),
        ("x.astype(ms.int32).prod()", "i64[] [24]"),
        (
            "x[:2].squeeze(0), ops.flatten(x[:1])",
            "f32[2] [1.0, 2.0]; f32[1] [1.0]",
        ),
        (
            "nn.AvgPool1d(3, 2, 'same')(x[None, None])",
            "f32[1, 1, 1] [2.0]",
        ),
        (
            "x.reshape(2, 2).argmax(), x.reshape(2, 2).argmin()",
            "i64[2] [1, 1]; i32[] [0]",
        ),
        ("isinstance(nn.CellDict(), dict)", "bool[] [1]"),
        (
            "ops.NMSWithMask(0.5)(Tensor([[0, 0, 2, 2, 0.5], [0, 0, 2, 2, 0.9]]) * x[0])[1:]",
            "i32[2] [0, 1]; bool[2] [1, 0]",
        ),
    ];
    for (expression, expected) in cases {
        assert_eq!(
            run("", &format!("return {expression}"), &X),
            expected,
            "{expression}"
        );
    }
}

#[test]
fn an_average_counts_only_explicit_padding() {
    let body = "x = x[None, None] * 3\nreturn nn.AvgPool2d((1, 3), 2, 'same')(x[None])[0], nn.AvgPool1d(3, 2, 'pad', 1)(x)";
    assert_eq!(
        run("", body, &X),
        "f32[1, 1, 2] [6.0, 10.5]; f32[1, 1, 2] [3.0, 9.0]"
    );
}

#[test]
fn a_recurrent_layer_agrees_with_its_cell() {
    for (layer, cell, state) in [("LSTM", "LSTMCell", "(h, h)"), ("GRU", "GRUCell", "h")] {
        let init = format!(
            "self.layer, self.cell = nn.{layer}(2, 3), nn.{cell}(2, 3)\n\
             for net in (self.layer, self.cell):\n    for p in net.get_parameters():\n        \
             p.set_data(Tensor(np.sin(np.arange(p.size)).reshape(p.shape)))"
        );
        let body = format!(
            "h = ops.zeros((1, 3))\nstate = {state}\nfor row in x.reshape(2, 1, 2):\n    state = self.cell(row, state)\n\
             last = self.layer(x.reshape(2, 1, 2))[0][-1]\nreturn (last - state[0]).abs().max() < 1e-6, last.abs().max() > 0.1"
        );
        assert_eq!(run(&init, &body, &X), "bool[] [1]; bool[] [1]", "{layer}");
    }
}

#[test]
fn indexing_follows_numpy() {
    let body = "m = x.reshape(2, 2)\nreturn m[::-1, 0], m[[1, 0], [0, 0]], m[m > 2], m[None, ..., -1], x[-9::-1]";
    assert_eq!(
        run("", body, &X),
        "f32[2] [3.0, 1.0]; f32[2] [3.0, 1.0]; f32[2] [3.0, 4.0]; f32[1, 2] [2.0, 4.0]; f32[0] []"
    );
    assert_eq!(
        run("", "x[x > 3] = 0\nx[:2] += x[1:3]\nreturn x", &X),
        "f32[4] [3.0, 5.0, 3.0, 0.0]"
    );
}

#[test]
fn a_subclass_may_call_its_layers_primitive() {
    let cases = [
        (
            "Conv2d",
            "1, 1, (1, 2), 2, weight_init='ones'",
            "conv2d(x, self.weight * 2)",
            "f32[1, 1, 1, 2] [6.0, 14.0]",
        ),
        (
            "Dense",
            "4, 1, 'ones'",
            "matmul(x[0, 0], self.weight)",
            "f32[1, 1] [10.0]",
        ),
        (
            "LayerNorm",
            "(4,)",
            "layer_norm(x, self.gamma, self.beta)[1]",
            "f32[1, 1, 1, 1] [2.5]",
        ),
        (
            "BatchNorm2d",
            "1, 3.0",
            "bn_infer(x, self.gamma, self.beta, self.moving_mean, self.moving_variance)[0]",
            "f32[1, 1, 1, 4] [0.5, 1.0, 1.5, 2.0]",
        ),
        (
            "MaxPool2d",
            "(1, 2), 2",
            "max_pool(x)",
            "f32[1, 1, 1, 2] [2.0, 4.0]",
        ),
        (
            "ReLU",
            "",
            "relu(x - 3)",
            "f32[1, 1, 1, 4] [0.0, 0.0, 0.0, 1.0]",
        ),
    ];
    for (layer, arguments, call, expected) in cases {
        let init = format!(
            "class Own(nn.{layer}):\n    def construct(self, x): return self.{call}\nself.own = Own({arguments})"
        );
        assert_eq!(
            run(&init, "return self.own(x.reshape(1, 1, 1, 4))", &X),
            expected,
            "{layer}"
        );
    }
}

#[test]
fn the_two_kinds_of_unfolding_order_their_channels_differently() {
    let body = "x = x.reshape(1, 2, 1, 2)\nreturn ops.unfold(x, (1, 2)), nn.Unfold((1, 1, 2, 1), (1,) * 4, (1,) * 4)(x)";
    assert_eq!(
        run("", body, &X),
        "f32[1, 4, 1] [1.0, 2.0, 3.0, 4.0]; f32[1, 4, 1, 1] [1.0, 3.0, 2.0, 4.0]"
    );
}

#[test]
fn functions_cut_repeat_and_join() {
    let cases = [
        (
            "ms.numpy.split(x, [1])",
            "f32[1] [1.0]; f32[3] [2.0, 3.0, 4.0]",
        ),
        (
            "ops.repeat_elements(x[:2], 2)",
            "f32[4] [1.0, 1.0, 2.0, 2.0]",
        ),
        (
            "ops.tensor_dot(x.reshape(2, 2), x[:2], (0, 0))",
            "f32[2] [7.0, 10.0]",
        ),
        (
            "ops.fold(x.reshape(1, 2, 2), (1, 3), (1, 2))",
            "f32[1, 1, 1, 3] [1.0, 5.0, 4.0]",
        ),
        (
            "ops.unique(-(x // 2).int())",
            "i32[3] [0, -1, -2]; i32[4] [0, 1, 1, 2]",
        ),
    ];
    for (expression, expected) in cases {
        assert_eq!(
            run("", &format!("return {expression}"), &X),
            expected,
            "{expression}"
        );
    }
}
