//! What published packages do around their networks.

use std::fs;

use tenfold_graphmode::{Error, Program, Value};
use tenfold_ir::DType;

use crate::{result, run, text};

/// Compiles `model.py` among these files.
fn compile(files: &[(&str, &str)]) -> Result<Value, Error> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("zoo")).unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let program = Program::from_file(folder.path().join("model.py"));
    let compiled = program.compile(&[Value::tensor(DType::F32, &[1])]);
    compiled.map(|compiled| compiled.result)
}

#[test]
fn what_is_lacking_may_be_named_stored_and_made() {
    let init = "
import os, argparse
root = os.path.join(os.getcwd(), 'data') + '/x'
argparse.ArgumentParser().add_argument(f'--{root}', type=int, choices=[1, 2])
self.loss, self.summary, self.root = nn.CTCLoss(blank=1), ops.ScalarSummary(), root
self.act = nn.ReLU()
self.is_known = isinstance(self.act, (nn.CTCLoss, nn.ReLU)) and type(self.act) not in [nn.CTCLoss]";
    assert_eq!(
        run(init, "return self.act(x), self.is_known", &[-1.0]),
        "f32[1] [0.0]; bool[] [1]"
    );
}

#[test]
fn what_is_lacking_is_named_where_it_is_needed() {
    let cases = [
        ("", "return self.a(x)"),
        ("", "return self.a"),
        ("", "return x + self.a"),
        ("", "return x.reshape((self.a, -1))"),
        ("", "for cell in self.cells():\n    x = cell(x)"),
        ("self.b = nn.SequentialCell(self.a)", "return self.b(x)"),
        ("if self.a: pass", "pass"),
        ("self.a is None", "pass"),
        ("self.a == 1", "pass"),
        ("'k' in [self.a]", "pass"),
        ("{self.a: 1}", "pass"),
        ("isinstance(self.a, int)", "pass"),
        ("isinstance(1, self.a)", "pass"),
        ("hasattr(self.a, 'k')", "pass"),
        ("nn.Dense(self.a, 1)", "pass"),
        ("try:\n    len(self.a)\nexcept Exception:\n    pass", "pass"),
        ("order = [1, 2]\nself.a(order)", "pass"),
        ("orders = ([1, 2],)\nself.a(orders)", "pass"),
        ("self.a(model=[self])", "pass"),
    ];
    for (init, construct) in cases {
        let error = result(&format!("self.a = ops.Unheard(3).of\n{init}"), construct).unwrap_err();
        assert!(
            error.message().contains("'Unheard'"),
            "{init} {construct}: {error}"
        );
    }
}

#[test]
fn a_lacking_layer_is_shown_where_it_runs_and_where_it_is_named() {
    let error = result("self.a = nn.Unheard(3)", "return self.a(x)").unwrap_err();
    assert!(error.message().contains("'Unheard'"), "{error}");
    assert_eq!(error.trace()[0].line, 9);
    assert!(
        error.to_string().contains("model.py:7:9: it is named here"),
        "{error}"
    );
}

#[test]
fn a_module_that_fails_is_an_error_only_where_it_is_used() {
    let nets = "
import sys
from mindspore import nn
__all__ = []
def listed(maker):
    sys.modules[maker.__module__].__all__.append(maker.__name__)
    return maker
class Const(nn.Cell):
    def construct(self, x): return 4
@listed
def Net(): return Const()";
    let compile = |model| {
        compile(&[
            ("model.py", model),
            (
                "zoo/__init__.py",
                "from .data import *\nfrom .nets import *\n__all__ = data.__all__ + nets.__all__",
            ),
            (
                "zoo/data.py",
                "__all__ = ['SIZE']\nSIZE = 1\nimport cv2\nif cv2.fast: SIZE = 2",
            ),
            ("zoo/nets.py", nets),
        ])
    };
    assert_eq!(compile("from zoo import *").unwrap(), Value::Int(4));
    for model in ["from zoo import *\nrange(SIZE)", "import zoo.data"] {
        let error = compile(model).unwrap_err();
        assert!(error.message().contains("'cv2'"), "{error}");
    }
}

#[test]
fn an_enumeration_may_be_of_strings_or_integers() {
    let define = "
from enum import Enum, IntEnum, auto
class Size(str, Enum):
    SMALL = 's'
    LARGE = 'l'
    BIG = 'l'
class Level(IntEnum):
    OFF = 0
    LOW = auto()
class Mode(Enum):
    A = 's'";
    let cases = [
        ("[size.name for size in Size]", "['SMALL', 'LARGE']"),
        (
            "Size('l') is Size['BIG'], str(Size.SMALL)",
            "(True, 'Size.SMALL')",
        ),
        (
            "Size.SMALL == 's', Mode.A == 's', Mode.A != Size.SMALL",
            "(True, False, True)",
        ),
        ("{'s': 1}[Size.SMALL], {Size.SMALL: 2}['s']", "(1, 2)"),
        (
            "Level.LOW * 3, bool(Level.OFF), Level.OFF < 1, 'ab'[Level.LOW]",
            "(3, False, True, 'b')",
        ),
    ];
    for (expression, expected) in cases {
        assert_eq!(text(define, expression), expected);
    }
}

#[test]
fn a_subclass_of_dict_may_hold_a_configuration() {
    let define = "
import collections, copy
class Config(dict):
    __getattr__ = dict.get
    def __setitem__(self, key, value): super().__setitem__(key, value * 2)
a = Config(width=1)
b = copy.copy(a)
b['depth'] = 2
groups = collections.defaultdict(list)
groups['k'].append(a.width)";
    assert_eq!(
        text(
            define,
            "a.depth, dict(**b), len(b), isinstance(a, dict), a == {'width': 1}, groups, groups.get(0)"
        ),
        "(None, {'width': 1, 'depth': 4}, 2, True, True, {'k': [1]}, None)"
    );
    let error = result(&format!("{define}\nself.a = a"), "self.a['k'] = x").unwrap_err();
    assert!(error.message().contains("changing a Config"), "{error}");
}

#[test]
fn a_program_can_look_at_functions_and_versions() {
    let define = "
import functools, inspect, logging, typing
from packaging import version
logging.getLogger(__name__).info('%s', 1)
def first(a, /, *rest, b=2): pass
@functools.wraps(first)
def second(*args): pass
class Pair(typing.NamedTuple):
    u: int
    v: int = 5";
    let cases = [
        (
            "[(p.name, p.kind) for p in inspect.signature(second).parameters.values()]",
            "[('a', 0), ('rest', 2), ('b', 3)]",
        ),
        (
            "second.__name__, inspect.signature(nn.Dropout).parameters['keep_prob'].default",
            "('first', 0.5)",
        ),
        (
            "version.parse(ms.__version__) > version.parse('2.9'), version.parse('2.0rc1') >= version.parse('2')",
            "(True, False)",
        ),
        ("tuple(Pair(1))", "(1, 5)"),
    ];
    for (expression, expected) in cases {
        assert_eq!(text(define, expression), expected);
    }
}

#[test]
fn layers_may_come_from_text_and_from_generators() {
    let define = "
width = 3
def parsed(words):
    for word in words:
        try:
            yield eval(word)
        except NameError:
            yield from word";
    assert_eq!(
        text(
            define,
            "list(parsed(['nn.ReLU.__name__', '[len(words), None]', 'up'])), list(parsed([])), eval('width')"
        ),
        "(['ReLU', [3, None], 'u', 'p'], [], 3)"
    );
    let error = result("list(map(eval, ['native']))", "pass").unwrap_err();
    assert_eq!(error.class(), "NameError");
}

#[test]
fn an_input_for_star_args_keeps_its_name() {
    let source = "from mindspore import nn\nclass Net(nn.Cell):\n    def construct(self, *args): return args[0]";
    let input = Value::tensor(DType::F32, &[2]);
    let choose = |_: &[(String, bool)]| Ok::<_, Error>(vec![(Some("image".into()), input.clone())]);
    let compiled = Program::from_source(source).compile_with(choose).unwrap();
    let graph = &compiled.module.functions[0].graph;
    assert_eq!(graph.value(graph.inputs()[0]).name(), Some("image"));
}

#[test]
fn a_configuration_may_be_a_namespace_or_a_changed_data_class() {
    let define = "
import dataclasses, functools, itertools, sys, types
@dataclasses.dataclass(frozen=True, eq=True)
class Config:
    width: int = 2
    @functools.cached_property
    def hidden(self): return [self.width * 4]
wide = dataclasses.replace(Config(), width=3)";
    let cases = [
        ("wide.hidden, wide.hidden is wide.hidden", "([12], True)"),
        (
            "types.SimpleNamespace(depth=1).depth, globals()['Net'] is Net",
            "(1, True)",
        ),
        (
            "sys.version_info >= (3, 7), sys.version_info.major",
            "(True, 3)",
        ),
        (
            "list(itertools.chain.from_iterable(itertools.zip_longest('ab', 'c')))",
            "['a', 'c', 'b', None]",
        ),
    ];
    for (expression, expected) in cases {
        assert_eq!(text(define, expression), expected);
    }
}
