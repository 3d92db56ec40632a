use tenfold_graphmode::{Class, Program, Value, promote};
use tenfold_ir::{DType, Type};

use crate::{network, result};

fn kinds() -> Vec<(&'static str, Value, Class)> {
    let scalar = Type::tensor(DType::F32, [0; 0]);
    vec![
        ("True", Value::Bool(true), Class::Bool),
        ("3", Value::Int(3), Class::Int),
        ("0.5", Value::Float(0.5), Class::Float),
        ("'a'", Value::Str("a".into()), Class::Str),
        ("()", Value::Tuple(Vec::new()), Class::Tuple),
        ("[1]", Value::List(vec![Value::Int(1)]), Class::List),
        ("{}", Value::Dict(Vec::new()), Class::Dict),
        ("Tensor(1.0)", Value::Tensor(scalar.clone()), Class::Tensor),
        ("Parameter(1.0)", Value::Parameter(scalar), Class::Parameter),
    ]
}

#[test]
fn isinstance_knows_literals_locals_attributes_and_arguments() {
    for (literal, value, own) in kinds() {
        let holds = |class| {
            class == own
                || matches!(
                    (own, class),
                    (Class::Bool, Class::Int) | (Class::Parameter, Class::Tensor)
                )
        };
        let row = Value::List(
            kinds()
                .into_iter()
                .map(|(.., class)| Value::Bool(holds(class)))
                .collect(),
        );
        let body = format!(
            "local = {literal}\nclasses = (bool, int, float, str, tuple, list, dict, Tensor, Parameter)\n\
             return [[isinstance(v, c) for c in classes] for v in ({literal}, local, self.a, x)]"
        );
        let compiled = Program::from_source(network(&format!("self.a = {literal}"), &body))
            .compile(&[value])
            .unwrap();
        assert_eq!(compiled.result, Value::List(vec![row; 4]), "{literal}");
    }
}

#[test]
fn isinstance_needs_no_python() {
    let nested = Value::Tuple(vec![
        Class::Str.into(),
        Value::Tuple(vec![Value::Tuple(vec![Class::Int.into()])]),
    ]);
    assert!(Value::Bool(false).is_instance(&nested).unwrap());
    assert!(Value::Number(DType::I64).is_instance(&nested).unwrap());
    assert!(!Value::tensor(DType::I64, &[]).is_instance(&nested).unwrap());
    for (classes, kind) in [
        (Value::None, "NoneType"),
        (Value::List(vec![Class::Int.into()]), "list"),
    ] {
        let error = Value::Int(1)
            .is_instance(&Value::Tuple(vec![Class::Int.into(), classes]))
            .unwrap_err();
        let cause = format!(
            "The second arg of 'isinstance' must be a type or a tuple of types, but got a {kind}"
        );
        assert_eq!(error.to_string(), format!("TypeError: {cause}"));
    }
}

#[test]
fn isinstance_in_source_refuses_what_is_no_type() {
    let cause = "The second arg of 'isinstance' must be a type or a tuple of types, but got a";
    for (classes, kind) in [("None", "NoneType"), ("[tuple, int]", "list")] {
        let error = result("", &format!("return isinstance(x, {classes})")).unwrap_err();
        assert_eq!(error.class(), "TypeError");
        assert_eq!(error.message(), format!("{cause} {kind}"));
    }
}

#[test]
fn a_cell_list_is_a_tuple_only_in_compiled_code() {
    let init = "self.cells = nn.CellList([nn.ReLU()])\nself.early = isinstance(self.cells, nn.Cell), isinstance(1, (int, 3))";
    let body = "return self.early + (isinstance(self.cells, tuple), isinstance(self.cells[0], nn.Cell), not isinstance(self.cells, nn.Cell))";
    assert_eq!(
        result(init, body).unwrap(),
        Value::Tuple(vec![Value::Bool(true); 5])
    );
}

#[test]
fn element_types_are_promoted_by_kind_and_then_width() {
    use DType::*;
    for (a, b, common) in [
        (I64, F16, F16),
        (U8, I8, I16),
        (Bool, U8, U8),
        (F32, F64, F64),
        (BF16, F16, F32),
        (U8, I32, I32),
    ] {
        assert_eq!((promote(a, b), promote(b, a)), (Some(common), Some(common)));
    }
    assert_eq!((promote(U64, I8), promote(String, F32)), (None, None));
}

#[test]
fn a_result_has_mindspores_element_type() {
    let cases = [
        ("n * 0.5", DType::F32),
        ("n / n", DType::F32),
        ("n + 1", DType::I32),
        ("(x > 0) * 2", DType::I64),
        ("n[None].sum(0)", DType::I64),
        ("n.cumsum(0)", DType::I32),
        ("x * Tensor(np.ones(1))", DType::F64),
        ("x * np.sqrt(2.0)", DType::F32),
        ("ops.topk(x, 3)[1]", DType::I32),
    ];
    for (expression, dtype) in cases {
        let found = result("", &format!("n = x.astype(ms.int32)\nreturn {expression}")).unwrap();
        assert_eq!(found, Value::tensor(dtype, &[3]), "{expression}");
    }
}
