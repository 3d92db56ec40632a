use crate::{run, text};

#[test]
fn numbers_are_pythons_before_construct_and_32_bits_in_it() {
    assert_eq!(
        text(
            "",
            "0.1 + 0.2 == 0.3, 2 ** -1, -7 // 2, -7 % 2, 7.5 % -2, round(2.5), 1e-7"
        ),
        "(False, 0.5, -4, 1, -0.5, 2, 1e-07)"
    );
    assert_eq!(
        run("", "return 0.1 + 0.2 == 0.3, 2 ** -1", &[0.0]),
        "bool[] [1]; i64[] [0]"
    );
}

#[test]
fn a_constexpr_function_has_pythons_rules() {
    assert_eq!(
        run(
            "self.half = ops.constexpr(lambda n: n * 2 ** -1)",
            "return self.half(3)",
            &[0.0]
        ),
        "f32[] [1.5]"
    );
}

#[test]
fn containers_are_shared_before_construct_and_rebound_in_it() {
    assert_eq!(
        text("a = [1]\nb = a\na += [2]\na.insert(0, 0)\ndel a[-1]", "b"),
        "[0, 1]"
    );
    let body = "a = [1]\nb = a\na.append(2)\ny = x\nx[0] = 5\nreturn len(a), len(b), x, y";
    assert_eq!(
        run("", body, &[1.0]),
        "i64[] [2]; i64[] [1]; f32[1] [5.0]; f32[1] [1.0]"
    );
}

#[test]
fn functions_take_every_kind_of_argument() {
    let define = "def f(a, /, b=2, *rest, c, d=4, **more): return a, b, rest, c, d, more";
    assert_eq!(
        text(define, "f(1, *[5, 6], **{'c': 3, 'a': 0})"),
        "(1, 5, (6,), 3, 4, {'a': 0})"
    );
    assert_eq!(
        text(
            "n = 0\ndef bump():\n    nonlocal n\n    n += 1\nbump()\nbump()",
            "n"
        ),
        "2"
    );
}

#[test]
fn classes_follow_pythons_order_of_bases() {
    let classes = "
class A:
    def name(self): return 'A'
class B(A):
    def name(self): return 'B' + super().name()
class C(A):
    def name(self): return 'C' + super(C, self).name()
class D(B, C):
    @property
    def full(self): return self.name()
    @classmethod
    def make(cls): return cls()";
    assert_eq!(
        text(
            classes,
            "D.make().full, issubclass(D, A), type(D()).__name__"
        ),
        "('BCA', True, 'D')"
    );
}

#[test]
fn strings_are_formatted() {
    let all = "'l%d_%s' % (1, 'a'), '{}.{n}'.format(2, n=3), f'{7:03d}{0.125:.2f}', '-'.join('a.b'.split('.')).upper()";
    assert_eq!(text("", all), "('l1_a', '2.3', '0070.12', 'A-B')");
}

#[test]
fn sorting_is_stable_and_exceptions_are_caught() {
    assert_eq!(
        text("", "sorted(['bb', 'a', 'cc'], key=len, reverse=True)"),
        "['bb', 'cc', 'a']"
    );
    assert_eq!(
        text(
            "try:\n    {}['k']\nexcept LookupError as e:\n    r = type(e).__name__",
            "r"
        ),
        "'KeyError'"
    );
}

#[test]
fn the_standard_library_describes_configurations() {
    let define = "
import collections, copy, dataclasses, functools, itertools
@dataclasses.dataclass
class Config:
    width: int
    depths: list = dataclasses.field(default_factory=list)
a = Config(4)
b = copy.deepcopy(a)
b.depths.append(1)
p = collections.namedtuple('P', 'u v')(1, v=2)";
    let all = "a.depths, b.depths, tuple(p), functools.partial(max, 3)(p.v), list(itertools.product((0, 1), repeat=2))[1]";
    assert_eq!(text(define, all), "([], [1], (1, 2), 3, (0, 1))");
}

#[test]
fn numpy_arrays_are_changed_in_place_and_keep_their_types() {
    let fill = "a = np.zeros((2, 3), np.int32)\nb = a\na[:, ::2] = [1, 2]\na[1][1] += 7";
    assert_eq!(
        text(
            fill,
            "b, (b * 0.5).dtype, (b * np.ones(3, 'float32')).dtype"
        ),
        "([[1, 0, 2], [1, 7, 2]], Float64, Float64)"
    );
}

#[test]
fn numpy_scalars_keep_their_width_among_themselves() {
    assert_eq!(
        text(
            "a = np.ones(2, np.float32)",
            "(a[0] * a[1]).dtype, np.cumprod(a).dtype"
        ),
        "(Float32, Float32)"
    );
}

#[test]
fn what_a_script_imports_for_training_does_no_harm() {
    let script =
        "import os, argparse\nfrom mindspore.train import Callback\nclass Log(Callback): pass";
    assert_eq!(text(script, "__name__ == '__main__'"), "False");
}

#[test]
fn numpy_finds_the_widths_and_tables_of_a_network() {
    let cases = [
        (
            "np.unique([8, 4, 8], return_counts=True)",
            "([4, 8], [1, 2])",
        ),
        (
            "np.linalg.inv([[0, 2], [4, 0]])",
            "[[0.0, 0.25], [0.5, 0.0]]",
        ),
        (
            "np.finfo(np.float16).min, np.iinfo(np.int8).min, np.lcm(4, 6)",
            "(-65504.0, -128, 12)",
        ),
        (
            "1 / np.power(4, 0.5), Tensor([np.power(4, 0.5)]).dtype",
            "(0.5, Float64)",
        ),
        (
            "isinstance(np.arange(2)[0], np.integer), isinstance(1, np.int64)",
            "(True, False)",
        ),
    ];
    for (expression, expected) in cases {
        assert_eq!(text("", expression), expected);
    }
    assert_eq!(
        text(
            "a = np.zeros((2, 3), int)\na[-1, ::-2] = 4.5\na[0, 1] = 1",
            "a"
        ),
        "[[0, 1, 0], [4, 0, 4]]"
    );
}
