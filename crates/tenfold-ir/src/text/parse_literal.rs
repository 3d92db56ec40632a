//! Reading tensors and attributes.

use std::collections::BTreeMap;

use tenfold_tensor::{Element, bf16, f16};

use super::Parsed;
use super::lexer::{Kind, Parser};
use crate::{Attribute, DType, Tensor};

impl Parser<'_> {
    pub fn is_at_tensor(&self) -> bool {
        let token = self.peek();
        token.kind == Kind::Number
            || matches!(token.text, "[" | "-" | "inf" | "nan" | "true" | "false")
            || self.is_at_typed_tensor()
    }

    fn is_at_typed_tensor(&self) -> bool {
        self.peek_ahead(1).text == "[" && DType::from_name(self.peek().text).is_some()
    }

    /// The type of the plain element that is `distance` tokens ahead.
    fn plain_dtype(&self, distance: usize) -> DType {
        match self
            .peek_ahead(distance + usize::from(self.peek_ahead(distance).text == "-"))
            .text
        {
            "true" | "false" => DType::Bool,
            text if text == "]" || text.bytes().all(|byte| byte.is_ascii_digit()) => DType::I64,
            _ => DType::F32,
        }
    }

    pub fn tensor(&mut self) -> Parsed<Tensor> {
        let start = self.peek();
        let tensor = if self.is_at_typed_tensor() {
            let dtype = self.dtype()?;
            let shape: Vec<usize> =
                self.list(("[", "]"), |parser| parser.number("a constant's dimension"))?;
            if self.eat("hex") {
                Tensor::from_bytes(dtype, &shape, self.hex()?)
            } else {
                self.elements(dtype)?.reshape(&shape)
            }
        } else if self.is_at("[") {
            Ok(self.elements(self.plain_dtype(1))?)
        } else {
            self.elements(self.plain_dtype(0))?.reshape(&[])
        };
        tensor.map_err(|error| self.error_at(start, error))
    }

    /// A list or a lone element, as a vector.
    fn elements(&mut self, dtype: DType) -> Parsed<Tensor> {
        let expected = &format!("an element of type {dtype}");
        macro_rules! vector_of {
            ($rust:ty) => {
                self.vector(|parser| parser.number::<$rust>(expected))?
            };
        }
        Ok(match dtype {
            DType::Bool => vector_of!(bool),
            DType::U8 => vector_of!(u8),
            DType::I8 => vector_of!(i8),
            DType::U16 => vector_of!(u16),
            DType::I16 => vector_of!(i16),
            DType::U32 => vector_of!(u32),
            DType::I32 => vector_of!(i32),
            DType::U64 => vector_of!(u64),
            DType::I64 => vector_of!(i64),
            DType::F16 => vector_of!(f16),
            DType::BF16 => vector_of!(bf16),
            DType::F32 => vector_of!(f32),
            DType::F64 => vector_of!(f64),
            DType::String => self.vector(Self::string)?,
            _ => {
                return Err(
                    self.unexpected(&format!("`hex` and the bytes of the {dtype} elements"))
                );
            }
        })
    }

    fn vector<T: Element>(
        &mut self,
        mut element: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Tensor> {
        Ok(Tensor::vector(if self.is_at("[") {
            self.list(("[", "]"), element)?
        } else {
            vec![element(self)?]
        }))
    }

    pub fn hex(&mut self) -> Parsed<Vec<u8>> {
        let start = self.peek();
        let digit = |byte: &u8| char::from(*byte).to_digit(16);
        let byte =
            |pair: &[u8]| u8::try_from(digit(pair.first()?)? * 16 + digit(pair.get(1)?)?).ok();
        let bytes: Option<_> = self.string()?.as_bytes().chunks(2).map(byte).collect();
        bytes.ok_or_else(|| self.error_at(start, "expected pairs of hexadecimal digits"))
    }

    pub fn float(&mut self) -> Parsed<f32> {
        if !self.eat("bits") {
            return self.number("a float");
        }
        self.expect("(")?;
        let bits = self.number("the bits of a float")?;
        self.expect(")")?;
        Ok(f32::from_bits(bits))
    }

    pub fn record(&mut self) -> Parsed<BTreeMap<String, Attribute>> {
        let mut fields = BTreeMap::new();
        self.list(("{", "}"), |parser| {
            let start = parser.peek();
            let key = parser.name()?;
            parser.expect(":")?;
            match fields.insert(key, parser.attribute()?) {
                Some(_) => Err(parser.error_at(start, "this attribute is given twice")),
                None => Ok(()),
            }
        })?;
        Ok(fields)
    }

    fn attribute(&mut self) -> Parsed<Attribute> {
        let token = self.peek();
        let next = self.peek_ahead(1);
        Ok(match token.text {
            "{" => Attribute::Record(self.record()?),
            "[" => Attribute::List(self.list(("[", "]"), Self::attribute)?),
            "bits" if next.text == "(" => Attribute::Float(self.float()?),
            "hex" if next.kind == Kind::Quoted && self.eat("hex") => Attribute::Bytes(self.hex()?),
            "word" if next.kind == Kind::Quoted && self.eat("word") => {
                Attribute::Word(self.string()?)
            }
            _ if self.eat("_") => Attribute::Absent,
            _ if token.kind == Kind::Quoted => Attribute::Text(self.string()?),
            _ if self.is_at_typed_tensor() => Attribute::Tensor(self.tensor()?),
            _ if self.is_at_tensor() => match self.plain_dtype(0) {
                DType::Bool => Attribute::Bool(self.number("true or false")?),
                DType::I64 => Attribute::Int(self.number("an integer")?),
                _ => Attribute::Float(self.float()?),
            },
            _ => Attribute::Word(self.word("an attribute's value")?.into()),
        })
    }
}
