//! The table's families of elementwise operators. An entry reads:
//!
//! ```text
//! Variant "name" of OperandClass [Category; properties];
//! ```
//!
//! A member's type rule, its text form and the passes that apply to it follow from its entry.

use super::attribute::{Attribute, Field};
use super::choices::choices;
use super::{Category, Class, Property};

/// What the table says of one member of a family.
pub(crate) struct Member {
    pub operands: Class,
    pub category: Category,
    pub properties: &'static [Property],
}

macro_rules! families {
    ($(
        $(#[$doc:meta])*
        $family:ident {$(
            $(#[$member_doc:meta])*
            $member:ident $name:literal of $class:ident
            [$category:ident $(; $($property:ident $(($value:expr))?),+)?];
        )*}
    )*) => {$(
        choices! {
            $(#[$doc])*
            $family { $($(#[$member_doc])* $member $name,)* }
        }

        impl $family {
            pub(crate) fn member(self) -> Member {
                match self {
                    $($family::$member => Member {
                        operands: Class::$class,
                        category: Category::$category,
                        properties: &[$($(Property::$property $(($value))?),+)?],
                    },)*
                }
            }
        }
    )*};
}

families! {
    /// A function of one element. The result has the operand's type, unless it is a predicate.
    UnaryOp {
        Abs "abs" of Number [Arithmetic; Idempotent, IgnoresSignOfZero];
        Neg "neg" of Number [Arithmetic; SelfInverse];
        Sign "sign" of Number [Arithmetic];
        Ceil "ceil" of Float [Arithmetic; Idempotent];
        Floor "floor" of Float [Arithmetic; Idempotent];
        /// Rounds toward zero.
        Trunc "trunc" of Float [Arithmetic; Idempotent];
        /// Halves go to the even neighbour.
        Round "round" of Float [Arithmetic; Idempotent];
        Reciprocal "reciprocal" of Float [Arithmetic];
        Sqrt "sqrt" of Float [Arithmetic];
        Rsqrt "rsqrt" of Float [Arithmetic];
        Exp "exp" of Float [Arithmetic; IgnoresSignOfZero];
        Log "log" of Float [Arithmetic];
        Erf "erf" of Number [Arithmetic];
        Sin "sin" of Float [Arithmetic];
        Cos "cos" of Float [Arithmetic; IgnoresSignOfZero];
        Tan "tan" of Float [Arithmetic];
        Asin "asin" of Float [Arithmetic];
        Acos "acos" of Float [Arithmetic];
        Atan "atan" of Float [Arithmetic];
        Sinh "sinh" of Float [Arithmetic];
        Cosh "cosh" of Float [Arithmetic];
        Tanh "tanh" of Float [Activation];
        Asinh "asinh" of Float [Arithmetic];
        Acosh "acosh" of Float [Arithmetic];
        Atanh "atanh" of Float [Arithmetic];
        Relu "relu" of Number [Activation; Idempotent];
        Sigmoid "sigmoid" of Float [Activation; IgnoresSignOfZero];
        Softplus "softplus" of Float [Activation; IgnoresSignOfZero];
        Gelu "gelu" of Float [Activation];
        GeluTanh "gelu_tanh" of Float [Activation];
        /// `x * sigmoid(x)`.
        Silu "silu" of Float [Activation];
        HardSwish "hard_swish" of Float [Activation];
        Not "not" of Bool [Arithmetic; SelfInverse];
        BitNot "bit_not" of Integer [Arithmetic; SelfInverse];
        IsNan "is_nan" of Float [Arithmetic; Predicate];
    }

    /// A function of two elements of one type, which is also the result's. Only `pow` may have
    /// another exponent type.
    BinaryOp {
        Add "add" of Number [Arithmetic; Commutative, Identity(-0.0)];
        Sub "sub" of Number [Arithmetic; RightIdentity(0.0)];
        Mul "mul" of Number [Arithmetic; Commutative, Identity(1.0)];
        /// Integers round toward zero.
        Div "div" of Number [Arithmetic; RightIdentity(1.0)];
        /// The result has the divisor's sign.
        Mod "mod" of Number [Arithmetic];
        /// The result has the dividend's sign.
        Rem "rem" of Number [Arithmetic];
        Pow "pow" of Number [Arithmetic; RightIdentity(1.0)];
        /// The angle of the point whose `y` is `a` and whose `x` is `b`.
        Atan2 "atan2" of Float [Arithmetic];
        /// A NaN on either side gives NaN. Which of two zeros it gives may depend on their order.
        Min "min" of Number [Arithmetic; Identity(f64::INFINITY)];
        /// A NaN on either side gives NaN. Which of two zeros it gives may depend on their order.
        Max "max" of Number [Arithmetic; Identity(f64::NEG_INFINITY)];
        /// `a * b` where `a` is negative, else `a`.
        PRelu "prelu" of Number [Activation];
        And "and" of Bool [Arithmetic; Commutative, Identity(1.0)];
        Or "or" of Bool [Arithmetic; Commutative, Identity(0.0)];
        Xor "xor" of Bool [Arithmetic; Commutative, Identity(0.0)];
        BitAnd "bit_and" of Integer [Arithmetic; Commutative];
        BitOr "bit_or" of Integer [Arithmetic; Commutative, Identity(0.0)];
        BitXor "bit_xor" of Integer [Arithmetic; Commutative, Identity(0.0)];
        ShiftLeft "shift_left" of Integer [Arithmetic];
        ShiftRight "shift_right" of Integer [Arithmetic];
    }

    /// A comparison of two elements of one type.
    CompareOp {
        Equal "equal" of Any [Arithmetic; Commutative];
        Less "less" of Ordered [Arithmetic];
        LessEqual "less_equal" of Ordered [Arithmetic];
        Greater "greater" of Ordered [Arithmetic];
        GreaterEqual "greater_equal" of Ordered [Arithmetic];
    }
}
