//! What each type in a handler's signature means in OpenAPI. A handler that uses any other type
//! cannot be put in the route table.

use axum::{
    Extension, Json,
    body::Bytes,
    extract::{Path, Query, State},
    http::HeaderName,
    response::Html,
};
use databus_model::{Destination, Kind, NamedValue, Plugin, Resource, Rule, Source, Team};
use schemars::JsonSchema;
use serde_json::json;

use super::Operation;
use crate::{
    Problem, Receipt,
    page::Page,
    request::{Documents, Named, OneDocument},
    resources::Tagged,
    terms::{Options, Terms, Waiting},
};

const JSON: &str = "application/json";

/// A handler whose arguments are the tuple `A`.
pub trait Signature<A> {
    fn describe(operation: &mut Operation);
}

trait Argument {
    fn describe(_: &mut Operation) {}
}

trait Reply {
    fn describe(operation: &mut Operation);
}

macro_rules! signatures {
    ($(($($argument:ident),*))*) => {$(
        impl<Handler, Answer, $($argument: Argument),*> Signature<($($argument,)*)> for Handler
        where
            Handler: Fn($($argument),*) -> Answer,
            Answer: Future<Output: Reply>,
        {
            fn describe(operation: &mut Operation) {
                $($argument::describe(operation);)*
                <Answer::Output as Reply>::describe(operation);
            }
        }
    )*};
}

signatures! {
    () (A) (A, B) (A, B, C) (A, B, C, D) (A, B, C, D, E) (A, B, C, D, E, F) (A, B, C, D, E, F, G)
}

impl<T> Argument for State<T> {}
impl<T> Argument for Extension<T> {}
impl Argument for Named {}

impl<T: JsonSchema> Argument for Path<T> {
    fn describe(operation: &mut Operation) {
        operation.path::<T>();
    }
}

impl<T: JsonSchema> Argument for Query<T> {
    fn describe(operation: &mut Operation) {
        operation.query::<T>();
    }
}

impl<T: JsonSchema> Argument for Json<T> {
    fn describe(operation: &mut Operation) {
        let schema = operation.schema::<T>();
        operation.body(JSON, schema);
    }
}

impl Argument for Terms {
    fn describe(operation: &mut Operation) {
        operation.query::<Waiting>();
        operation.query::<Options>();
        operation.header(
            "If-Match",
            "Refuse with 412 unless the resource still has this ETag.",
        );
        operation.header(
            "If-None-Match",
            "With `*`, refuse with 412 if the resource exists.",
        );
    }
}

impl Argument for Bytes {
    fn describe(operation: &mut Operation) {
        let schema = json!({"type": "string", "format": "binary"});
        operation.body("application/octet-stream", schema);
    }
}

impl Argument for crate::ingest::Posted {
    fn describe(operation: &mut Operation) {
        operation.header("Content-Encoding", "`gzip`, if the body is.");
        operation.header("Idempotency-Key", "The same as a plain `id`.");
        operation.body(
            JSON,
            json!({"description": "One event, or an array of them"}),
        );
        for lines in ["application/x-ndjson", "text/plain"] {
            operation.body(lines, json!({"type": "string"}));
        }
        <Bytes as Argument>::describe(operation);
    }
}

impl Argument for Documents {
    fn describe(operation: &mut Operation) {
        let schema = operation.schema::<Vec<Resource>>();
        operation.body(JSON, schema.clone());
        operation.body("application/yaml", schema);
    }
}

impl Argument for OneDocument {
    fn describe(operation: &mut Operation) {
        let kind = operation.kind.expect("the route has a kind");
        let mut schema = match kind {
            Kind::Team => operation.inline_schema::<Team>(),
            Kind::Source => operation.inline_schema::<Source>(),
            Kind::Destination => operation.inline_schema::<Destination>(),
            Kind::Plugin => operation.inline_schema::<Plugin>(),
            Kind::Value => operation.inline_schema::<NamedValue>(),
            Kind::Rule => operation.inline_schema::<Rule>(),
        };
        // The path gives these.
        schema["properties"]["kind"] = json!({"const": kind});
        if let Some(required) = schema["required"].as_array_mut() {
            required.retain(|field| field != "team" && field != "name");
        }
        operation.body(JSON, schema.clone());
        operation.body("application/yaml", schema);
    }
}

impl<T: Reply> Reply for Result<T, Problem> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

impl<T: JsonSchema> Reply for Json<T> {
    fn describe(operation: &mut Operation) {
        let schema = operation.schema::<T>();
        operation.reply("200", "Done", JSON, schema);
    }
}

impl<T: JsonSchema> Reply for Page<T> {
    fn describe(operation: &mut Operation) {
        <Json<Vec<T>> as Reply>::describe(operation);
        operation.reply_header("Link", "Leads to the next page, if there is one.");
    }
}

impl<T: JsonSchema> Reply for Tagged<T> {
    fn describe(operation: &mut Operation) {
        <Json<T> as Reply>::describe(operation);
        operation.reply_header("ETag", "The revision that last changed it, for If-Match.");
    }
}

impl<T> Reply for Html<T> {
    fn describe(operation: &mut Operation) {
        operation.reply("200", "Done", "text/html", json!({"type": "string"}));
    }
}

impl Reply for Receipt {
    fn describe(operation: &mut Operation) {
        let schema = operation.schema::<Self>();
        operation.reply("200", "Stored", JSON, schema.clone());
        let meaning = "Stored, but not running when `wait` ran out";
        operation.reply("202", meaning, JSON, schema);
    }
}

impl Reply for &'static str {
    fn describe(operation: &mut Operation) {
        operation.reply("200", "Done", "text/plain", json!({"type": "string"}));
    }
}

impl Reply for ([(HeaderName, &'static str); 1], String) {
    fn describe(operation: &mut Operation) {
        <&str>::describe(operation);
    }
}
