//! The OpenAPI document, made from the route table and the handlers' own types.

mod operation;
mod signature;

use std::sync::LazyLock;

use axum::{Json, http::Method, response::Html};
use databus_model::Resource;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::routes;
pub use operation::Operation;
pub use signature::Signature;

static DOCUMENT: LazyLock<Value> = LazyLock::new(openapi);

pub async fn get() -> Json<&'static Value> {
    Json(&DOCUMENT)
}

pub async fn page() -> Html<&'static str> {
    Html(include_str!("openapi/page.html"))
}

pub async fn schema() -> Json<Value> {
    Json(document_schema())
}

/// The names that a route of the table takes in its query.
pub fn query_parameters(method: &Method, route: &str) -> Vec<&'static str> {
    let method = match *method {
        Method::HEAD => "get".to_owned(),
        _ => method.as_str().to_lowercase(),
    };
    let all = DOCUMENT["paths"][route][method]["parameters"].as_array();
    let in_query = all
        .into_iter()
        .flatten()
        .filter(|each| each["in"] == "query");
    in_query.filter_map(|each| each["name"].as_str()).collect()
}

/// A JSON Schema of a file's documents, in the draft that editors know best.
pub fn document_schema() -> Value {
    let mut schemas = SchemaSettings::draft07().into_generator();
    let one = schemas.subschema_for::<Resource>();
    json!({
        "$schema": schemas.settings().meta_schema,
        "title": "Databus documents",
        "anyOf": [one, {"type": "array", "items": one}],
        "definitions": schemas.take_definitions(true),
    })
}

pub fn openapi() -> Value {
    let settings = SchemaSettings::draft2020_12();
    let settings = settings.with(|all| all.definitions_path = "/components/schemas".into());
    let mut schemas = settings.into_generator();
    let mut paths = json!({});
    for route in routes::table() {
        let method = route.method.as_str().to_lowercase();
        paths[&route.path][method] = Operation::of(&route, &mut schemas);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Databus", "version": env!("CARGO_PKG_VERSION")},
        "paths": paths,
        "components": {
            "schemas": schemas.take_definitions(true),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    })
}
