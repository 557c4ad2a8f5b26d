//! The Arrow array of one column, while it grows.

use arrow_array::{
    Array, ArrayRef,
    builder::{
        ArrayBuilder, BinaryBuilder, BooleanBuilder, Date32Builder, Decimal128Builder,
        Float32Builder, Float64Builder, Int32Builder, Int64Builder, StringBuilder,
        TimestampMicrosecondBuilder,
    },
};
use arrow_schema::DataType;
use databus_sink::columns::Value;

pub(super) enum Builder {
    Text(StringBuilder),
    Binary(BinaryBuilder),
    Bool(BooleanBuilder),
    Int32(Int32Builder),
    Int64(Int64Builder),
    Float(Float32Builder),
    Double(Float64Builder),
    Decimal(Decimal128Builder),
    Timestamp(TimestampMicrosecondBuilder),
    Date(Date32Builder),
}

/// Appends the value if it has the given form, and else a null. Gives the type's width.
macro_rules! append {
    ($builder:ident, $value:ident, $form:pat => $inner:ident, $width:expr) => {{
        match $value {
            $form => $builder.append_value($inner),
            _ => $builder.append_null(),
        }
        $width
    }};
}

impl Builder {
    /// Starts with no room: most of many open files hold few rows.
    pub fn new(kind: &DataType) -> Self {
        match kind {
            DataType::Binary => Self::Binary(BinaryBuilder::with_capacity(0, 0)),
            DataType::Boolean => Self::Bool(BooleanBuilder::with_capacity(0)),
            DataType::Int32 => Self::Int32(Int32Builder::with_capacity(0)),
            DataType::Int64 => Self::Int64(Int64Builder::with_capacity(0)),
            DataType::Float32 => Self::Float(Float32Builder::with_capacity(0)),
            DataType::Float64 => Self::Double(Float64Builder::with_capacity(0)),
            DataType::Date32 => Self::Date(Date32Builder::with_capacity(0)),
            DataType::Decimal128(..) => {
                Self::Decimal(Decimal128Builder::with_capacity(0).with_data_type(kind.clone()))
            }
            DataType::Timestamp(..) => Self::Timestamp(
                TimestampMicrosecondBuilder::with_capacity(0).with_data_type(kind.clone()),
            ),
            _ => Self::Text(StringBuilder::with_capacity(0, 0)),
        }
    }

    /// Gives the number of bytes that the value takes.
    #[inline]
    pub fn append(&mut self, value: Value) -> usize {
        let length = match value {
            Value::String(text) | Value::Json(text) => text.len(),
            Value::Binary(bytes) => bytes.len(),
            _ => 0,
        };
        match self {
            Self::Text(to) => {
                append!(to, value, Value::String(x) | Value::Json(x) => x, 4 + length)
            }
            Self::Binary(to) => append!(to, value, Value::Binary(x) => x, 4 + length),
            Self::Bool(to) => append!(to, value, Value::Bool(x) => x, 1),
            Self::Int32(to) => append!(to, value, Value::Int32(x) => x, 4),
            Self::Int64(to) => append!(to, value, Value::Int64(x) => x, 8),
            Self::Float(to) => append!(to, value, Value::Float(x) => x, 4),
            Self::Double(to) => append!(to, value, Value::Double(x) => x, 8),
            Self::Decimal(to) => append!(to, value, Value::Decimal { unscaled: x, .. } => x, 16),
            Self::Timestamp(to) => append!(to, value, Value::Timestamp(x) => x, 8),
            Self::Date(to) => append!(to, value, Value::Date(x) => x, 4),
        }
    }

    pub fn finish(mut self) -> ArrayRef {
        let builder: &mut dyn ArrayBuilder = match &mut self {
            Self::Text(builder) => builder,
            Self::Binary(builder) => builder,
            Self::Bool(builder) => builder,
            Self::Int32(builder) => builder,
            Self::Int64(builder) => builder,
            Self::Float(builder) => builder,
            Self::Double(builder) => builder,
            Self::Decimal(builder) => builder,
            Self::Timestamp(builder) => builder,
            Self::Date(builder) => builder,
        };
        let mut array = builder.finish();
        array.shrink_to_fit();
        array
    }
}
