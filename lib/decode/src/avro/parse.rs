//! Reads a schema's JSON. It asks no more than decoding needs, since a registry has accepted it.

use foldhash::HashMap;
use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::{Enum, Field, MAX_DEPTH, Meaning, Named, Schema, Type, TypeId, Unit, decimal};
use crate::json::Literal;

type Object = Map<String, Value>;

#[derive(Default)]
struct Parser {
    types: Vec<Type>,
    /// By full name, as are the others.
    defined: HashMap<String, TypeId>,
    /// What the schemas that it refers to define.
    elsewhere: HashMap<String, Value>,
    depth: usize,
}

impl Schema {
    /// `referred` are the schemas whose named types it may use.
    pub fn parse(text: &str, referred: &[String]) -> Result<Self, String> {
        let read = |text: &str| {
            serde_json::from_str::<Value>(text).map_err(|error| format!("it is not JSON: {error}"))
        };
        let mut parser = Parser::default();
        for text in referred {
            parser.collect(&read(text)?, "");
        }
        let mut written = read(text)?;
        let root = parser.parse(&mut written, "")?;
        let text = written.to_string();
        Ok(Self {
            types: parser.types,
            root,
            fingerprint: xxh3_64(text.as_bytes()),
            text,
        })
    }
}

impl Parser {
    /// Notes each named type within `written`, in a form that means the same in any namespace.
    fn collect(&mut self, written: &Value, namespace: &str) {
        let object = match written {
            Value::Array(branches) => {
                return branches.iter().for_each(|it| self.collect(it, namespace));
            }
            Value::Object(object) => object,
            _ => return,
        };
        let name = defined_name(object, namespace);
        let namespace = name.as_deref().map_or(namespace, namespace_of);
        if let Some(name) = &name {
            let mut definition = written.clone();
            definition["namespace"] = namespace.into();
            self.elsewhere.insert(name.clone(), definition);
        }
        let fields = object.get("fields").and_then(Value::as_array);
        let fields = fields.into_iter().flatten().map(|field| &field["type"]);
        let inner = ["type", "items", "values"].map(|key| object.get(key));
        for inner in fields.chain(inner.into_iter().flatten()) {
            self.collect(inner, namespace);
        }
    }

    /// Leaves `written` with each named type defined once, where it is first used.
    fn parse(&mut self, written: &mut Value, namespace: &str) -> Result<TypeId, String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("it nests deeper than {MAX_DEPTH} levels"));
        }
        let id = match written {
            Value::String(name) => match primitive(name, &Object::new()) {
                Some(kind) => self.add(kind),
                None => {
                    let name = name.clone();
                    self.refer(&name, written, namespace)?
                }
            },
            Value::Array(branches) => {
                let branches = branches.iter_mut().map(|it| self.parse(it, namespace));
                let union = Type::Union(branches.collect::<Result<_, _>>()?);
                self.add(union)
            }
            Value::Object(object) => match defined_name(object, namespace) {
                Some(name) if let Some(&id) = self.defined.get(&name) => {
                    *written = name.into();
                    id
                }
                Some(name) => self.define(name, object)?,
                None => self.unnamed(object, namespace)?,
            },
            other => return Err(format!("{other} is not a type")),
        };
        self.depth -= 1;
        Ok(id)
    }

    fn refer(&mut self, name: &str, written: &mut Value, space: &str) -> Result<TypeId, String> {
        for name in [full_name(name, space), name.to_owned()] {
            if let Some(&id) = self.defined.get(&name) {
                return Ok(id);
            }
            if let Some(definition) = self.elsewhere.remove(&name) {
                *written = definition;
                return self.parse(written, space);
            }
        }
        Err(format!("the type {name:?} is not defined"))
    }

    fn unnamed(&mut self, object: &mut Object, namespace: &str) -> Result<TypeId, String> {
        let kind = match object.get("type").and_then(Value::as_str) {
            Some("array") => Type::Array(self.parse(member(object, "items")?, namespace)?),
            Some("map") => Type::Map(self.parse(member(object, "values")?, namespace)?),
            Some(name) if let Some(kind) = primitive(name, object) => kind,
            _ => return self.parse(member(object, "type")?, namespace),
        };
        Ok(self.add(kind))
    }

    fn define(&mut self, name: String, object: &mut Object) -> Result<TypeId, String> {
        // It has its place before its fields do, since they may refer to it.
        let id = self.add(Type::Null);
        self.defined.insert(name.clone(), id);
        let named = Named {
            name: name.clone(),
            aliases: texts(object.get("aliases")),
        };
        self.types[id.0] = match object["type"].as_str() {
            Some("enum") => {
                let symbols = texts(object.get("symbols"));
                let quote = |symbol: &String| Literal::new(&Value::from(&**symbol).to_string());
                let symbols = Enum {
                    quoted: symbols.iter().map(quote).collect(),
                    has_default: object.contains_key("default"),
                    symbols,
                };
                Type::Enum(named, symbols)
            }
            Some("fixed") => {
                let size = count(object, "size").ok_or(format!("{name} has no size"))?;
                Type::Fixed(named, size, meaning("fixed", object))
            }
            _ => {
                let fields = member(object, "fields")?.as_array_mut();
                let fields = fields.ok_or(format!("the fields of {name} are no list"))?;
                let fields = fields.iter_mut().enumerate();
                let fields = fields.map(|(place, it)| self.field(place, it, namespace_of(&name)));
                Type::Record(named, fields.collect::<Result<_, _>>()?)
            }
        };
        Ok(id)
    }

    fn field(&mut self, place: usize, written: &mut Value, space: &str) -> Result<Field, String> {
        let name = written["name"].as_str().ok_or("a field has no name")?;
        Ok(Field {
            member: Literal::member(place, name),
            named: Named {
                name: name.to_owned(),
                aliases: texts(written.get("aliases")),
            },
            default: written.get("default").cloned(),
            kind: self.parse(&mut written["type"], space)?,
        })
    }

    fn add(&mut self, kind: Type) -> TypeId {
        self.types.push(kind);
        TypeId(self.types.len() - 1)
    }
}

fn primitive(name: &str, object: &Object) -> Option<Type> {
    Some(match name {
        "null" => Type::Null,
        "boolean" => Type::Boolean,
        "int" => Type::Int(meaning(name, object)),
        "long" => Type::Long(meaning(name, object)),
        "float" => Type::Float,
        "double" => Type::Double,
        "string" => Type::String,
        "bytes" => Type::Bytes(meaning(name, object)),
        _ => return None,
    })
}

fn meaning(kind: &str, object: &Object) -> Meaning {
    let logical = object.get("logicalType").and_then(Value::as_str);
    let size = count(object, "size");
    match (kind, logical.unwrap_or_default()) {
        ("int", "date") => Meaning::Date,
        ("int", "time-millis") => Meaning::Time(Unit::Millis),
        ("long", "time-micros") => Meaning::Time(Unit::Micros),
        ("long", "timestamp-millis") => Meaning::Timestamp(Unit::Millis),
        ("long", "timestamp-micros") => Meaning::Timestamp(Unit::Micros),
        ("long", "timestamp-nanos") => Meaning::Timestamp(Unit::Nanos),
        ("long", "local-timestamp-millis") => Meaning::LocalTimestamp(Unit::Millis),
        ("long", "local-timestamp-micros") => Meaning::LocalTimestamp(Unit::Micros),
        ("long", "local-timestamp-nanos") => Meaning::LocalTimestamp(Unit::Nanos),
        ("bytes", "big-decimal") => Meaning::BigDecimal,
        ("fixed", "uuid") if size == Some(16) => Meaning::Uuid,
        ("fixed", "duration") if size == Some(12) => Meaning::Duration,
        ("bytes" | "fixed", "decimal") => {
            let [precision, scale] = ["precision", "scale"].map(|key| count(object, key));
            let (precision, scale) = (precision.unwrap_or(0), scale.unwrap_or(0));
            match (1..=decimal::MAX_DIGITS).contains(&precision) && scale <= precision {
                true => Meaning::Decimal { precision, scale },
                false => Meaning::Plain,
            }
        }
        _ => Meaning::Plain,
    }
}

/// The full name of the type that `object` defines, if it defines one.
fn defined_name(object: &Object, namespace: &str) -> Option<String> {
    let text = |key| object.get(key).and_then(Value::as_str);
    matches!(text("type")?, "record" | "error" | "enum" | "fixed").then_some(())?;
    Some(full_name(
        text("name")?,
        text("namespace").unwrap_or(namespace),
    ))
}

fn full_name(name: &str, namespace: &str) -> String {
    match name.contains('.') || namespace.is_empty() {
        true => name.to_owned(),
        false => format!("{namespace}.{name}"),
    }
}

fn namespace_of(name: &str) -> &str {
    name.rsplit_once('.').map_or("", |(namespace, _)| namespace)
}

fn member<'a>(object: &'a mut Object, key: &str) -> Result<&'a mut Value, String> {
    (object.get_mut(key)).ok_or_else(|| format!("a type has no {key:?}"))
}

fn count(object: &Object, key: &str) -> Option<usize> {
    object.get(key)?.as_u64()?.try_into().ok()
}

fn texts(list: Option<&Value>) -> Vec<String> {
    let items = list.and_then(Value::as_array).into_iter().flatten();
    let text = |item: &Value| item.as_str().unwrap_or_default().to_owned();
    items.map(text).collect()
}
