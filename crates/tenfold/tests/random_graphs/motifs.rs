//! The motifs that passes look for, and near misses of them.

use tenfold_ir::Dim;

use crate::random::Random;

/// Writes statements that read `$x`, may read `$z`, and define `$y`. Other names with a `$` are the motif's own.
pub struct Motif<'r> {
    pub random: &'r mut Random,
    pub shape: Vec<Dim>,
}

impl Motif<'_> {
    pub fn any(&mut self) -> String {
        let families = [
            Self::elementwise,
            Self::reshaping,
            Self::cutting,
            Self::sizes,
            Self::layer,
            Self::fusable,
        ];
        if self.random.one_in(14) {
            return self.control();
        }
        self.random.pick(&families)(self)
    }

    fn axis(&mut self) -> i64 {
        let rank = self.shape.len();
        self.random.below(rank) as i64
            - if self.random.one_in(2) {
                rank as i64
            } else {
                0
            }
    }

    /// The size of an axis if it is a constant, else 1.
    fn size(&self, axis: usize) -> usize {
        self.shape.get(axis).and_then(Dim::as_usize).unwrap_or(1)
    }

    fn last_size(&self) -> usize {
        self.size(self.shape.len().saturating_sub(1))
    }

    fn weights(&mut self, shape: &[usize]) -> String {
        let elements: Vec<f32> = (0..shape.iter().product())
            .map(|_| self.random.float())
            .collect();
        format!("f32{shape:?} {elements:?}")
    }

    /// A constant that broadcasts to the operand, and now and then gives it more axes.
    fn factor(&mut self) -> String {
        if self.random.one_in(3) {
            return self
                .random
                .pick(&[
                    "0.0",
                    "1.0",
                    "-1.0",
                    "0.5",
                    "f32[1, 1, 1, 1] [1]",
                    "f32[1, 1, 1] [0]",
                ])
                .into();
        }
        let rank = self.shape.len();
        let kept = self.random.below(self.shape.len());
        let first = self.random.below(kept + 1);
        self.weights(
            &(first..rank)
                .map(|axis| if axis == kept { self.size(axis) } else { 1 })
                .collect::<Vec<_>>(),
        )
    }

    fn elementwise(&mut self) -> String {
        let binary = self
            .random
            .pick(&["add", "sub", "mul", "add", "mul", "min", "max"]);
        let unary = self.random.pick(&[
            "neg",
            "abs",
            "relu",
            "sigmoid",
            "tanh",
            "identity",
            "gelu",
            "silu",
            "hard_swish",
        ]);
        match self.random.below(9) {
            0 | 1 => format!("$y = {binary} $x, {}", self.factor()),
            2 => format!("$y = {binary} {}, $x", self.factor()),
            3 => format!("$y = {binary} $x, $z"),
            4 => format!(
                "$y = div $x, {}",
                self.random.pick(&["1.0", "-2.0", "[0.5]"])
            ),
            5 => format!(
                "$y = clip $x, {}",
                self.random
                    .pick(&["0.0, 6.0", "_, 0.5", "-1.0", "1.0, -1.0", "0.0"])
            ),
            6 => format!("$a = cast $x {{to: f64}}; $y = cast $a {{to: f32}}; $b = {unary} $x"),
            7 => "$a = less $x, 0.0; $b = not $a; $c = mul $x, 0.1; $y = where $b, $x, $c".into(),
            _ => format!("$y = {unary} $x"),
        }
    }

    fn reshaping(&mut self) -> String {
        let rank = self.shape.len();
        let axis = self.axis();
        let targets = [
            "[0, -1]",
            "[-1]",
            "[0, 0, -1]",
            "[0, 1, -1]",
            "[-1, 2]",
            "[0, 0, 2, -1]",
            "[-1, 1, 4]",
            "[0, 0, 0]",
        ];
        match self.random.below(9) {
            0..3 => format!(
                "$y = transpose $x {{perm: {:?}}}",
                self.random.permutation(rank)
            ),
            3 | 4 => format!("$y = reshape $x, {}", self.random.pick(&targets)),
            5 => format!("$y = unsqueeze $x, [{axis}]"),
            6 => format!("$y = squeeze $x, [{axis}]"),
            7 => format!("$y = flatten $x {{axis: {axis}}}"),
            _ => format!(
                "$y = expand $x, {}",
                self.random
                    .pick(&["[1]", "[2, 1, 1]", "[1, 1, 1, 1]", "[4]"])
            ),
        }
    }

    fn cutting(&mut self) -> String {
        let rank = self.shape.len();
        let axis = self.axis();
        let start = self.random.pick(&[0, 0, 1, 2, -1, -2]);
        let end = self
            .random
            .pick(&[1, 2, 3, -1, i64::MAX, i64::MAX, i64::MIN]);
        let step = self.random.pick(&[1, 1, 1, 2, -1]);
        let reduce = self.random.pick(&["sum", "mean", "max"]);
        match self.random.below(10) {
            0..3 => format!("$y = slice $x, [{start}], [{end}], [{axis}], [{step}]"),
            3 => format!(
                "$a = slice $x, [0], [2], [{axis}]; $y = slice $x, [2], [{end}], [{axis}]; $b = mul $a, $y"
            ),
            4 => format!(
                "$y = concat $x, {} {{axis: {axis}}}",
                self.random.pick(&["$x", "$z", "$z, $x"])
            ),
            5 => format!(
                "$a, $b = split $x, [1, 3] {{axis: {axis}}}; $y = concat $a, $b {{axis: {}}}",
                self.axis()
            ),
            6 => format!(
                "$y = gather $x, {} {{axis: {axis}}}",
                self.random.pick(&["0", "-1", "[0]", "[1, 0]", "[0, 1]"])
            ),
            7 => format!(
                "$y = pad $x, {:?}",
                (0..2 * rank)
                    .map(|_| self.random.below(4) / 3)
                    .collect::<Vec<_>>()
            ),
            _ => format!(
                "$y = reduce_{reduce} $x, [{axis}] {{keep_dims: {}}}",
                self.random.one_in(2)
            ),
        }
    }

    /// Shape arithmetic, as exporters write it.
    fn sizes(&mut self) -> String {
        let a = self.axis();
        let b = self.axis();
        let axis = self.axis();
        let sizes = format!(
            "$s = shape $x; $a = gather $s, {a}; $b = gather $s, [{b}]; $u = unsqueeze $a, [0]"
        );
        let rest = match self.random.below(7) {
            0 => "$t = concat $u, [-1] {axis: 0}; $y = reshape $x, $t".into(),
            1 => "$t = concat $b, $u, [-1] {axis: 0}; $y = reshape $x, $t".into(),
            2 => "$p = mul $u, $b; $t = concat [-1], $p {axis: 0}; $y = reshape $x, $t".into(),
            3 => "$f = reshape $x, [-1]; $g = relu $f; $y = reshape $g, $s".into(),
            4 => format!("$e = sub $b, 1; $y = slice $z, [0], $e, [{axis}]"),
            5 => "$r = range 0, $a, 1; $f = cast $r {to: f32}; $y = add $x, $f".into(),
            _ => "$e = equal $s, -1; $t = where $e, 1, $s; $f = fill $t {value: f32[1] [1]}; $y = mul $z, $f".into(),
        };
        format!("{sizes}; {rest}")
    }

    fn layer(&mut self) -> String {
        let spatial = self.shape.len().saturating_sub(2);
        let channels = self.size(1);
        let depth = self.last_size();
        let pads: Vec<usize> = (0..2 * spatial).map(|_| self.random.below(2)).collect();
        let window = format!(
            "window: {{strides: {:?}, pads: {pads:?}}}",
            vec![1 + self.random.below(2); spatial]
        );
        let kernel = vec![1 + self.random.below(2); spatial];
        let padded = [&[0, 0], &vec![1; spatial][..], &[0, 0], &pads[..spatial]].concat();
        let input = if self.random.one_in(3) {
            format!("$p = pad $x, {padded:?}")
        } else {
            "$p = identity $x".into()
        };
        let [w, v, u] = [0; 3].map(|_| self.weights(&[channels]));
        match self.random.below(8) {
            0 | 1 => {
                let groups = self.random.pick(&[1, channels.max(1)]);
                let weights = self.weights(&[&[channels, channels / groups], &kernel[..]].concat());
                let operator = self.random.pick(&["conv", "conv", "conv_transpose"]);
                format!(
                    "{input}; $y = {operator} $p, {weights}, {} {{groups: {groups}, {window}}}",
                    self.random.pick(&["_", &w])
                )
            }
            2 => {
                let kind = self
                    .random
                    .pick(&["max", "average", "average_with_padding"]);
                format!(
                    "{input}; $y = pool $p {{kind: {kind}, kernel: {:?}, {window}}}",
                    vec![2; spatial]
                )
            }
            3 => format!(
                "$y = batch_norm $x, {w}, {v}, {u}, {:?} {{epsilon: 0.01}}",
                vec![0.5; channels]
            ),
            4 => format!(
                "$y = gemm $x, {}, {} {{alpha: 0.5, beta: 2.0, transpose_b: true}}",
                self.weights(&[4, depth]),
                self.weights(&[4])
            ),
            5 => format!("$y = softmax $x {{axis: {}}}", self.axis()),
            _ => format!(
                "$a = matmul $x, {}; $y = add $a, {}",
                self.weights(&[depth, 4]),
                self.weights(&[4])
            ),
        }
    }

    fn fusable(&mut self) -> String {
        let axis = if self.random.one_in(3) {
            self.axis()
        } else {
            -1
        };
        let root = format!(
            "$p = pow $d, 2.0; $v = reduce_mean $p, [{axis}]; $e = add $v, 0.1; $r = sqrt $e; $y = div $d, $r"
        );
        match self.random.below(8) {
            0 => format!("$m = reduce_mean $x, [{axis}]; $d = sub $x, $m; {root}"),
            1 => format!("$d = identity $x; {root}"),
            2 => {
                let divisor = self.random.pick(&["1.4142135", "1.4142135", "1.3"]);
                format!(
                    "$a = div $x, {divisor}; $b = erf $a; $c = add $b, 1.0; $d = mul $x, $c; $y = mul $d, 0.5"
                )
            }
            3 => format!(
                "$a = sigmoid $x; $y = mul {}, $a",
                self.random.pick(&["$x", "$z"])
            ),
            4 => {
                "$a = add $x, 3.0; $b = clip $a, 0.0, 6.0; $c = mul $x, $b; $y = div $c, 6.0".into()
            }
            5 => format!(
                "$m = reduce_max $x, [{axis}]; $d = sub $x, $m; $e = exp $d; $s = reduce_sum $e, [{axis}]; $y = div $e, $s"
            ),
            _ => {
                let rank = self.shape.len().max(2);
                let perm: Vec<usize> = (0..rank - 2).chain([rank - 1, rank - 2]).collect();
                let key = self.random.pick(&["$x", "$x", "$z"]);
                let mask = self.random.pick(&["0.0", "[0.5]", "$a"]);
                let scores = format!(
                    "$k = transpose {key} {{perm: {perm:?}}}; $a = matmul $x, $k; $b = mul $a, 0.25"
                );
                format!(
                    "{scores}; $c = add $b, {mask}; $w = softmax $c {{axis: {axis}}}; $y = matmul $w, {key}"
                )
            }
        }
    }

    fn control(&mut self) -> String {
        let size = format!("$s = shape $x; $a = gather $s, {}", self.axis());
        let inner = |motif: String| {
            motif
                .replace("$x", "#x")
                .replace("$z", "#z")
                .replace('$', "$in")
                .replace('#', "$")
        };
        let body = inner(if self.random.one_in(2) {
            self.elementwise()
        } else {
            self.cutting()
        });
        match self.random.one_in(2) {
            true => {
                format!(
                    "{size}; $c = greater $a, 1; $y = if $c then {{ {body}; return $iny }} else {{ return $x }}"
                )
            }
            false => {
                let step = "$i: i64[]; $c: bool[]; $v: f32[*]; $w = tanh $v; $n = add $w, $x; return $c, $n";
                format!("{size}; $l = loop $a, _, $x body {{ {step} }}; $y = reshape $l, $s")
            }
        }
    }
}
