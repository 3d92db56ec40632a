//! Reading types and dimensions.

use std::sync::Arc;

use super::Parsed;
use super::lexer::{Kind, Parser};
use crate::{DType, Dim, Quantization, Symbol, TensorType, Type};

impl Parser<'_> {
    pub fn ty(&mut self) -> Parsed<Type> {
        let kind = self.peek().text;
        if !matches!(
            kind,
            "unknown" | "resource" | "sequence" | "optional" | "map"
        ) {
            return self.tensor_type().map(Type::Tensor);
        }
        self.advance();
        match kind {
            "unknown" => return Ok(Type::Unknown),
            "resource" => return Ok(Type::Resource),
            _ => self.expect("<")?,
        }
        let ty = match kind {
            "sequence" => Type::Sequence(Box::new(self.nested(Self::ty)?)),
            "optional" => Type::Optional(Box::new(self.nested(Self::ty)?)),
            _ => {
                let key = self.dtype()?;
                self.expect(",")?;
                Type::Map(key, Box::new(self.nested(Self::ty)?))
            }
        };
        self.expect(">")?;
        Ok(ty)
    }

    pub fn dtype(&mut self) -> Parsed<DType> {
        let dtype = DType::from_name(self.peek().text).ok_or_else(|| self.unexpected("a type"))?;
        self.advance();
        Ok(dtype)
    }

    fn tensor_type(&mut self) -> Parsed<TensorType> {
        let mut ty = TensorType::new(self.dtype()?, None);
        if self.peek_ahead(1).text == "*" {
            ["[", "*", "]"]
                .into_iter()
                .try_for_each(|mark| self.expect(mark))?;
        } else {
            ty.shape = Some(self.list(("[", "]"), Self::dim)?);
        }
        if self.is_at("{") {
            ty.elements = Some(self.list(("{", "}"), Self::dim)?);
        }
        if !self.peek().starts_line && self.eat("quantized") {
            self.expect("(")?;
            let scales = self.list(("[", "]"), Self::float)?;
            self.expect(",")?;
            let zero_points = self.list(("[", "]"), |parser| parser.number("a zero point"))?;
            self.expect(",")?;
            let axis = self.number("an axis")?;
            self.expect(")")?;
            ty.quantization = Some(Arc::new(Quantization {
                scales,
                zero_points,
                axis,
            }));
        }
        Ok(ty)
    }

    fn dim(&mut self) -> Parsed<Dim> {
        let mut sum = self.term()?;
        while self.eat("+") || self.is_at("-") {
            sum = &sum + &self.term()?;
        }
        Ok(sum)
    }

    fn term(&mut self) -> Parsed<Dim> {
        let mut product = self.factor()?;
        while self.eat("*") {
            product = &product * &self.factor()?;
        }
        Ok(product)
    }

    fn factor(&mut self) -> Parsed<Dim> {
        if self.peek_ahead(usize::from(self.is_at("-"))).kind == Kind::Number {
            return self.number::<i64>("an integer").map(Dim::from);
        }
        if self.eat("-") {
            return Ok(-&self.nested(Self::factor)?);
        }
        if self.eat("?") {
            if self.peek().kind != Kind::Number {
                return Ok(Dim::UNKNOWN);
            }
            return Ok(Symbol::Anonymous(self.number("a symbol's number")?).into());
        }
        if !matches!(self.peek().kind, Kind::Word | Kind::Quoted) {
            return Err(self.unexpected("a dimension"));
        }
        if self.peek_ahead(1).text != "(" {
            return Ok(Dim::named(&self.name()?));
        }
        let function = self.advance();
        match (function.text, self.list(("(", ")"), Self::dim)?.as_slice()) {
            ("div", [a, b]) => Ok(a.floor_div(b)),
            ("min", [a, b]) => Ok(a.min(b)),
            ("max", [a, b]) => Ok(a.max(b)),
            ("or", [a, b]) => Ok(a.or(b)),
            ("broadcast", sizes @ [_, _, ..]) => Ok(Dim::broadcast_all(sizes.iter().cloned())),
            _ => Err(self.error_at(
                function,
                "expected div, min, max, or, or broadcast of two dimensions",
            )),
        }
    }
}
