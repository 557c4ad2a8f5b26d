//! The description of one route, which each part of its handler's signature adds to.

use databus_model::Kind;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::{Problem, access::Access, route::Route};

pub struct Operation<'a> {
    pub kind: Option<Kind>,
    schemas: &'a mut SchemaGenerator,
    parameters: Vec<Value>,
    /// By media type.
    body: Map<String, Value>,
    /// By status.
    replies: Value,
}

impl<'a> Operation<'a> {
    pub(super) fn of(route: &Route, schemas: &'a mut SchemaGenerator) -> Value {
        let mut operation = Self {
            kind: route.kind,
            schemas,
            parameters: Vec::new(),
            body: Map::new(),
            replies: json!({}),
        };
        let name = operation.schema::<databus_model::Name>();
        let placeholders = route.path.split(['{', '}']).skip(1).step_by(2);
        let in_path = |word| json!({"name": word, "in": "path", "required": true, "schema": name});
        operation.parameters.extend(placeholders.map(in_path));
        (route.describe)(&mut operation);
        operation.problems();

        let words = route.path.trim_start_matches("/api/v1");
        let words = words.split(|c: char| !c.is_alphanumeric());
        let words = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
        let mut described = json!({
            "operationId": format!("{}_{words}", route.method.as_str().to_lowercase()),
            "summary": route.summary,
            "description": format!("For {}.", route.access.described()),
            "tags": [route.kind.map_or("general".to_owned(), |kind| format!("{}s", kind.noun()))],
            "parameters": operation.parameters,
            "responses": operation.replies,
        });
        if route.access != Access::Public {
            described["security"] = json!([{"token": []}]);
        }
        if !operation.body.is_empty() {
            described["requestBody"] = json!({"required": true, "content": operation.body});
        }
        described
    }

    /// A reference to it, if it has a name.
    pub fn schema<T: JsonSchema>(&mut self) -> Value {
        self.schemas.subschema_for::<T>().into()
    }

    pub fn inline_schema<T: JsonSchema>(&mut self) -> Value {
        T::json_schema(self.schemas).into()
    }

    /// Each field of `T` is a parameter of the query.
    pub fn query<T: JsonSchema>(&mut self) {
        for (name, schema, required) in self.fields::<T>() {
            let description = schema["description"].as_str().unwrap_or_default();
            self.parameters.push(json!({
                "name": name, "in": "query", "required": required,
                "description": description, "schema": schema,
            }));
        }
    }

    /// Gives the placeholders of the path the types of the fields of `T`, in place of names.
    pub fn path<T: JsonSchema>(&mut self) {
        for (name, schema, _) in self.fields::<T>().into_iter().filter(|field| field.2) {
            let mut parameters = self.parameters.iter_mut();
            if let Some(parameter) = parameters.find(|parameter| parameter["name"] == name) {
                parameter["schema"] = schema;
            }
        }
    }

    pub fn header(&mut self, name: &str, description: &str) {
        self.parameters.push(json!({
            "name": name, "in": "header", "description": description, "schema": {"type": "string"},
        }));
    }

    /// Of the reply with status 200.
    pub fn reply_header(&mut self, name: &str, description: &str) {
        let header = json!({"description": description, "schema": {"type": "string"}});
        self.replies["200"]["headers"][name] = header;
    }

    pub fn body(&mut self, media_type: &str, schema: Value) {
        let content = json!({"schema": schema});
        self.body.insert(media_type.to_owned(), content);
    }

    pub fn reply(&mut self, status: &str, meaning: &str, media_type: &str, schema: Value) {
        self.replies[status]["description"] = meaning.into();
        self.replies[status]["content"][media_type]["schema"] = schema;
    }

    fn problems(&mut self) {
        let schema = self.schema::<Problem>();
        for (status, meaning) in [
            (
                "4XX",
                "The request is wrong or not allowed, or a source's Kafka failed",
            ),
            ("5XX", "The database or the server failed"),
        ] {
            self.reply(status, meaning, "application/problem+json", schema.clone());
        }
    }

    /// Each field's name and schema, and whether it is required.
    fn fields<T: JsonSchema>(&mut self) -> Vec<(String, Value, bool)> {
        let whole = self.inline_schema::<T>();
        let required = whole["required"].as_array().cloned().unwrap_or_default();
        let fields = whole["properties"].as_object().into_iter().flatten();
        let field = |(name, schema): (&String, &Value)| {
            let is_required = required.iter().any(|required| required == name);
            (name.clone(), without_null(schema.clone()), is_required)
        };
        fields.map(field).collect()
    }
}

/// An optional parameter is left out, never null.
fn without_null(mut schema: Value) -> Value {
    let Some(keywords) = schema.as_object_mut() else {
        return schema;
    };
    keywords.retain(|_, value| !value.is_null());
    for keyword in ["type", "anyOf"] {
        if let Some(Value::Array(choices)) = keywords.get_mut(keyword) {
            choices.retain(|choice| *choice != "null" && choice["type"] != "null");
        }
    }
    schema
}
