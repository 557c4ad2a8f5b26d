//! The OpenAPI document, made from the route table and the handlers' own types.

mod operation;
mod signature;

use std::sync::LazyLock;

use axum::Json;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::routes;
pub use operation::Operation;
pub use signature::Signature;

static DOCUMENT: LazyLock<Value> = LazyLock::new(document);

pub async fn get() -> Json<&'static Value> {
    Json(&DOCUMENT)
}

fn document() -> Value {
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
