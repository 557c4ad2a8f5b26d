//! The Arrow array of one Avro type, with those of the types within it, while it grows.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, Field, TimeUnit};
use databus_decode::avro::{Meaning, Reader, Schema, Type, TypeId, Unit, unscaled};

const MAX_PRECISION: usize = 38;
/// What a schema has beyond these is JSON.
const MAX_COLUMNS: usize = 10_000;
const MAX_DEPTH: usize = 32;

pub(in crate::format) struct Column {
    pub field: Field,
    /// As it is written, which may be a union.
    written: TypeId,
    /// What it holds where it is not null. `None` for JSON, which stands in for what Parquet lacks.
    kind: Option<TypeId>,
    present: Vec<bool>,
    bytes: Vec<u8>,
    /// Where each value ends, among the bytes or the items.
    ends: Vec<i32>,
    children: Vec<Column>,
}

struct Planner<'a> {
    schema: &'a Schema,
    /// The types that the current one lies in.
    around: Vec<TypeId>,
    columns: usize,
}

impl Column {
    /// One for each field of a record. Anything else is the one column `value`.
    pub fn of_rows(schema: &Schema) -> Vec<Self> {
        let mut planner = Planner {
            schema,
            around: Vec::new(),
            columns: 0,
        };
        let root = planner.column("value", schema.root);
        match schema[schema.root] {
            Type::Record(..) if root.kind.is_some() => root.children,
            _ => vec![root],
        }
    }

    /// After an error the columns are of no use but to try further rows.
    pub fn append_row(
        columns: &mut [Self],
        schema: &Schema,
        row: &mut Reader,
    ) -> Result<(), String> {
        (columns.iter_mut()).try_for_each(|column| column.append(schema, row))
    }

    /// Whether [`Self::append_row`] can refuse valid Avro.
    pub fn can_refuse(&self) -> bool {
        matches!(self.field.data_type(), DataType::Decimal128(..))
            || self.children.iter().any(Self::can_refuse)
    }

    pub fn finish(self) -> Result<ArrayData, ArrowError> {
        let kind = self.field.data_type();
        let (ends, bytes) = (Buffer::from_vec(self.ends), self.bytes);
        let buffers = match kind {
            DataType::Struct(_) => Vec::new(),
            DataType::List(_) | DataType::Map(..) => vec![ends],
            DataType::Utf8 | DataType::Binary => vec![ends, Buffer::from_vec(bytes)],
            DataType::Boolean => {
                vec![BooleanBuffer::from_iter(bytes.iter().map(|&it| it == 1)).into_inner()]
            }
            _ => vec![Buffer::from_vec(bytes)],
        };
        let children = self.children.into_iter().map(Self::finish);
        ArrayData::builder(kind.clone())
            .len(self.present.len())
            .nulls(
                self.field
                    .is_nullable()
                    .then(|| NullBuffer::from(self.present)),
            )
            .buffers(buffers)
            .child_data(children.collect::<Result<_, _>>()?)
            .align_buffers(true)
            .build()
    }

    fn append(&mut self, schema: &Schema, reader: &mut Reader) -> Result<(), String> {
        let written = match &schema[self.written] {
            Type::Union(branches) => *reader.choice(branches)?,
            _ => self.written,
        };
        match (&schema[written], self.kind) {
            (Type::Null, _) => self.append_nothing(),
            (kind, Some(_)) => self.append_value(schema, kind, reader)?,
            (_, None) => {
                schema.write_part(written, reader, &mut self.bytes)?;
                self.end_value(true);
            }
        }
        Ok(())
    }

    fn append_value(
        &mut self,
        schema: &Schema,
        kind: &Type,
        reader: &mut Reader,
    ) -> Result<(), String> {
        match kind {
            Type::Boolean => self.bytes.push(reader.boolean()?.into()),
            Type::Int(_) => self.bytes.extend(reader.int()?.to_ne_bytes()),
            Type::Long(_) => self.bytes.extend(reader.long()?.to_ne_bytes()),
            Type::Float => self
                .bytes
                .extend(f32::from_le_bytes(reader.array()?).to_ne_bytes()),
            Type::Double => self
                .bytes
                .extend(f64::from_le_bytes(reader.array()?).to_ne_bytes()),
            Type::String | Type::Bytes(_) => self.append_bytes(reader.bytes()?)?,
            Type::Fixed(_, size, _) => self.append_bytes(reader.take(*size)?)?,
            Type::Enum(_, choices) => self
                .bytes
                .extend(reader.choice(&choices.symbols)?.as_bytes()),
            Type::Record(..) => Self::append_row(&mut self.children, schema, reader)?,
            Type::Array(_) | Type::Map(_) => {
                while let count @ 1.. = reader.block()? {
                    for _ in 0..count {
                        match (kind, &mut self.children[0]) {
                            (Type::Map(_), entries) => entries.append_entry(schema, reader)?,
                            (_, items) => items.append(schema, reader)?,
                        }
                    }
                }
            }
            Type::Null | Type::Union(_) => return Err("a union holds another".to_owned()),
        }
        self.end_value(true);
        Ok(())
    }

    fn append_entry(&mut self, schema: &Schema, reader: &mut Reader) -> Result<(), String> {
        self.children[0].append_value(schema, &Type::String, reader)?;
        self.children[1].append(schema, reader)?;
        self.end_value(true);
        Ok(())
    }

    fn append_bytes(&mut self, bytes: &[u8]) -> Result<(), String> {
        let DataType::Decimal128(precision, _) = *self.field.data_type() else {
            self.bytes.extend(bytes);
            return Ok(());
        };
        let number = unscaled(bytes).map(i128::from_be_bytes);
        let number = number.filter(|it| it.unsigned_abs() < 10_u128.pow(precision.into()));
        let name = self.field.name();
        let number = number.ok_or_else(|| format!("{name} has over its {precision} digits"))?;
        self.bytes.extend(number.to_ne_bytes());
        Ok(())
    }

    /// A null, or what fills the place of a value within one.
    fn append_nothing(&mut self) {
        let width = match self.field.data_type() {
            DataType::Struct(_) => {
                self.children.iter_mut().for_each(Self::append_nothing);
                0
            }
            DataType::Boolean => 1,
            other => other.primitive_width().unwrap_or(0),
        };
        self.bytes.resize(self.bytes.len() + width, 0);
        self.end_value(false);
    }

    fn end_value(&mut self, is_present: bool) {
        self.present.push(is_present);
        self.ends.push(match self.field.data_type() {
            DataType::Utf8 | DataType::Binary => self.bytes.len() as i32,
            DataType::List(_) | DataType::Map(..) => self.children[0].present.len() as i32,
            _ => return,
        });
    }

    fn new(field: Field, written: TypeId, kind: Option<TypeId>, children: Vec<Self>) -> Self {
        Self {
            field,
            written,
            kind,
            present: Vec::new(),
            bytes: Vec::new(),
            ends: vec![0],
            children,
        }
    }
}

impl Planner<'_> {
    fn column(&mut self, name: &str, written: TypeId) -> Column {
        let mut kinds = match &self.schema[written] {
            Type::Union(branches) => branches.clone(),
            _ => vec![written],
        };
        let count = kinds.len();
        kinds.retain(|&kind| !matches!(self.schema[kind], Type::Null));
        self.columns += 1;
        let has_room = self.columns <= MAX_COLUMNS && self.around.len() < MAX_DEPTH;
        let typed = match kinds[..] {
            [kind] if has_room && !self.around.contains(&kind) => {
                self.around.push(kind);
                let typed = self.data_type(kind);
                self.around.pop();
                typed
            }
            _ => None,
        };
        let kind = typed.as_ref().map(|_| kinds[0]);
        let (data_type, children) = typed.unwrap_or((DataType::Utf8, Vec::new()));
        let field = Field::new(name, data_type, kinds.len() < count);
        Column::new(field, written, kind, children)
    }

    /// With the columns within it. `None` if Parquet has no such type.
    fn data_type(&mut self, id: TypeId) -> Option<(DataType, Vec<Column>)> {
        let structure = |children: Vec<Column>| {
            let fields = children.iter().map(|child| child.field.clone());
            (DataType::Struct(fields.collect()), children)
        };
        let schema = self.schema;
        Some(match &schema[id] {
            Type::Record(_, fields) if !fields.is_empty() => {
                let fields = fields.iter();
                structure(
                    fields
                        .map(|it| self.column(&it.named.name, it.kind))
                        .collect(),
                )
            }
            Type::Array(item) => {
                let items = self.column("element", *item);
                (DataType::List(Arc::new(items.field.clone())), vec![items])
            }
            Type::Map(item) => {
                let keys = Field::new("key", DataType::Utf8, false);
                let keys = Column::new(keys, id, None, Vec::new());
                let (entry, both) = structure(vec![keys, self.column("value", *item)]);
                let entries = Column::new(Field::new("key_value", entry, false), id, None, both);
                (
                    DataType::Map(Arc::new(entries.field.clone()), false),
                    vec![entries],
                )
            }
            other => (scalar_type(other)?, Vec::new()),
        })
    }
}

fn scalar_type(kind: &Type) -> Option<DataType> {
    let unit = |unit| match unit {
        Unit::Millis => TimeUnit::Millisecond,
        Unit::Micros => TimeUnit::Microsecond,
        Unit::Nanos => TimeUnit::Nanosecond,
    };
    Some(match *kind {
        Type::Boolean => DataType::Boolean,
        Type::Int(Meaning::Date) => DataType::Date32,
        Type::Int(Meaning::Time(it)) => DataType::Time32(unit(it)),
        Type::Int(_) => DataType::Int32,
        Type::Long(Meaning::Time(it)) => DataType::Time64(unit(it)),
        Type::Long(Meaning::Timestamp(it)) => DataType::Timestamp(unit(it), Some("UTC".into())),
        Type::Long(Meaning::LocalTimestamp(it)) => DataType::Timestamp(unit(it), None),
        Type::Long(_) => DataType::Int64,
        Type::Float => DataType::Float32,
        Type::Double => DataType::Float64,
        Type::String | Type::Enum(..) => DataType::Utf8,
        Type::Bytes(meaning) | Type::Fixed(_, _, meaning) => match meaning {
            Meaning::Plain | Meaning::Uuid => DataType::Binary,
            Meaning::Decimal { precision, scale } if precision <= MAX_PRECISION => {
                DataType::Decimal128(precision as u8, scale as i8)
            }
            _ => return None,
        },
        _ => return None,
    })
}
