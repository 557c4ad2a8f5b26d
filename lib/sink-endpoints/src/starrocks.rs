//! StarRocks: Stream Load, under a label.

use std::{convert::Infallible, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use databus_model::{Endpoint, Guarantee, Target};
use databus_sink::columns::{Field, Type, Value};
use reqwest::{
    Body, Method, RequestBuilder, Response, StatusCode, Url,
    header::{CONTENT_LENGTH, EXPECT, LOCATION},
};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::time::sleep;

use crate::{
    client::{Client, Fault, Input, Keeping, Request, Writer, Written},
    http::{Address, Http, first_line},
    table::{Dialect, Filling, Holds, Mapping, TableColumn},
    text::{quoted, write_json, write_member},
};

const DIALECT: Dialect = Dialect {
    quote: '`',
    declare: &declare,
    ending: ["", ""],
};
/// A front end redirects on seeing the headers, and reads no body. A back end waits for one.
const BODY_DELAY: Duration = Duration::from_millis(250);
/// To the leading front end, and from there to a back end.
const REDIRECTS: usize = 3;

#[derive(Clone)]
pub struct StarRocks {
    http: Http,
    database: String,
}

struct Table {
    /// With the table's own database.
    server: StarRocks,
    url: Url,
    mapping: Mapping,
    shape: String,
}

#[derive(Deserialize)]
struct Schema {
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    r#type: String,
    precision: Option<String>,
    scale: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Load {
    #[serde(alias = "status")]
    status: String,
    #[serde(default, alias = "msg")]
    message: String,
    #[serde(default)]
    number_filtered_rows: u64,
    #[serde(rename = "ErrorURL")]
    error_url: Option<String>,
}

#[derive(Deserialize)]
struct LoadState {
    state: Option<String>,
    #[serde(default)]
    msg: String,
}

impl StarRocks {
    pub fn new(endpoint: &Endpoint) -> Result<Self, String> {
        let mut address = Address::parse(endpoint)?;
        let database = address.require_database()?;
        let http = Http::new("StarRocks", address)?;
        Ok(Self { http, database })
    }

    /// Sends the login again wherever the cluster redirects to, but never from TLS to plain HTTP.
    async fn follow(
        &self,
        mut url: Url,
        request: impl Fn(Url, bool) -> RequestBuilder,
    ) -> Result<Response, Fault> {
        for redirects in 0..=REDIRECTS {
            let response = self.http.send(request(url.clone(), redirects > 0)).await?;
            if response.status() != StatusCode::TEMPORARY_REDIRECT {
                return Ok(response);
            }
            let location = response.headers().get(LOCATION);
            let next = location.and_then(|location| url.join(location.to_str().ok()?).ok());
            let next = next.filter(|next| next.scheme() == "https" || url.scheme() == "http");
            url = next.ok_or_else(|| self.http.foreign("a redirect to nowhere, or out of TLS"))?;
            // A back end's address may come with a user and no password.
            _ = url.set_username("");
            _ = url.set_password(None);
        }
        Err(self.http.foreign("redirects without end"))
    }

    async fn get(&self, url: Url) -> Result<Response, Fault> {
        self.follow(url, |url, _| self.http.request(Method::GET, url))
            .await
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T, Fault> {
        let text = self.http.expect_success(response).await?;
        serde_json::from_str(&text).map_err(|_| self.http.foreign(first_line(&text)))
    }

    async fn state_of(&self, label: &str) -> Result<String, Fault> {
        let mut url = self.http.below(&["api", &self.database, "get_load_state"]);
        url.query_pairs_mut().append_pair("label", label);
        let LoadState { state, msg } = self.read(self.get(url).await?).await?;
        state.ok_or_else(|| self.trouble(&msg))
    }

    fn trouble(&self, message: &str) -> Fault {
        match message.starts_with("Access denied for") {
            true => self.http.wrong_login(),
            false => Fault::Trouble(format!("StarRocks: {}", self.http.quote(message))),
        }
    }
}

#[async_trait]
impl Client for StarRocks {
    async fn check(&self) -> Result<String, Fault> {
        self.state_of("databus_check").await?;
        Ok("StarRocks takes the login".to_owned())
    }

    async fn open(&self, target: &Target) -> Result<Box<dyn Writer>, Fault> {
        let place = target.place();
        let (database, name) = place.split_once('.').unwrap_or((&self.database, place));
        let url = |last| self.http.below(&["api", database, name, last]);
        let response = self.get(url("_schema")).await?;
        let columns = match response.status() {
            StatusCode::NOT_FOUND => match self.http.text(response).await?.contains("exception") {
                true => Vec::new(),
                false => return Err(self.http.foreign("it has no /api/DATABASE/TABLE/_schema")),
            },
            _ => self.read::<Schema>(response).await?.properties,
        };
        let columns = Vec::from_iter(columns.into_iter().map(Property::into_column));
        Ok(Box::new(Table {
            server: Self {
                http: self.http.clone(),
                database: database.to_owned(),
            },
            url: url("_stream_load"),
            mapping: Mapping::new(target, &columns, &DIALECT)?,
            shape: format!("{columns:?}"),
        }))
    }
}

#[async_trait]
impl Writer for Table {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn keeping(&self) -> Keeping {
        Keeping::InStore { token_first: true }
    }

    fn shape(&self) -> Option<&str> {
        Some(&self.shape)
    }

    fn doubts(&self, refusal: &str) -> bool {
        refusal.contains("partition")
    }

    fn encode(&self, input: Input, out: &mut Vec<u8>) -> Result<(), String> {
        out.extend(b",{");
        self.mapping.convert(input, |column, value| {
            write_member(&column.name, out);
            match value {
                Value::Json(text) if column.holds != Holds::Json => {
                    write_json(Value::String(text), out);
                }
                // As a number, it would be read as a double first.
                Value::Decimal { .. } => quoted(out, |out| value.write_text(out)),
                _ => write_json(value, out),
            }
            Ok(())
        })?;
        out.push(b'}');
        Ok(())
    }

    async fn write(&self, request: Request<'_>) -> Result<Written, Fault> {
        let (server, label) = (&self.server, request.token);
        let body = request.json_array();
        let columns = DIALECT.names(self.mapping.names());
        let put = |url, is_redirected| {
            let rows = match is_redirected {
                true => body.clone().into(),
                false => delayed(body.clone()),
            };
            (server.http.request(Method::PUT, url))
                .header(EXPECT, "100-continue")
                .header(CONTENT_LENGTH, body.len())
                .header("label", label)
                .header("format", "json")
                .header("strip_outer_array", "true")
                .header("columns", &columns)
                .header("strict_mode", "true")
                .header("max_filter_ratio", "0")
                .header("timezone", "Etc/UTC")
                .header("timeout", request.patience.as_secs())
                .body(rows)
        };
        let response = server.follow(self.url.clone(), put).await;
        // A refusal by a proxy on the way says nothing about an earlier load under the label.
        let load: Load = match server.read(response?).await {
            Err(Fault::Refused(why)) => return self.settle(label, Fault::Refused(why)).await,
            load => load?,
        };
        match &*load.status {
            "Success" | "Publish Timeout" => Ok(Written::default()),
            "Label Already Exists" => self.settle(label, server.trouble(&load.message)).await,
            _ if load.blames_rows() => {
                let details = load.error_url.filter(|_| request.ids.len() == 1);
                let why = self.details(details).await.unwrap_or(load.message);
                let why = format!("StarRocks refuses the row: {}", first_line(&why));
                Err(Fault::Refused(why))
            }
            _ => Err(server.trouble(&load.message)),
        }
    }
}

impl Table {
    /// By the state of an earlier load under the label. Without one, the outcome is `otherwise`.
    async fn settle(&self, label: &str, otherwise: Fault) -> Result<Written, Fault> {
        match &*self.server.state_of(label).await? {
            "VISIBLE" | "COMMITTED" => Ok(Written::default()),
            "ABORTED" | "UNKNOWN" => Err(otherwise),
            _ => Err(self
                .server
                .trouble("an earlier load of the same rows is still running")),
        }
    }

    async fn details(&self, error_url: Option<String>) -> Option<String> {
        let url = Url::parse(&error_url?).ok();
        let url = url.filter(|url| url.scheme() == self.url.scheme())?;
        let response = self.server.get(url).await.ok()?;
        self.server.http.expect_success(response).await.ok()
    }
}

impl Load {
    fn blames_rows(&self) -> bool {
        let message = self.message.to_lowercase();
        let words = ["too many filtered rows", "data quality error"];
        self.number_filtered_rows > 0 || words.iter().any(|words| message.contains(words))
    }
}

impl Property {
    fn into_column(self) -> TableColumn {
        let declared = self.r#type.to_uppercase();
        let number = |digits: Option<String>| digits?.parse().ok();
        let digits = number(self.precision).zip(number(self.scale));
        let holds = match declared.split('(').next().unwrap_or_default() {
            "BOOLEAN" => Holds::Bool,
            "TINYINT" => Holds::signed(8),
            "SMALLINT" => Holds::signed(16),
            "INT" => Holds::signed(32),
            "BIGINT" => Holds::signed(64),
            "LARGEINT" => Holds::signed(128),
            "FLOAT" => Holds::Float,
            "DOUBLE" => Holds::Double,
            "DATETIME" => Holds::ANY_TIME,
            "DATE" => Holds::ANY_DATE,
            "CHAR" | "VARCHAR" | "STRING" => Holds::Anything,
            "JSON" | "ARRAY" | "MAP" | "STRUCT" => Holds::Json,
            name if name.starts_with("DECIMAL") => digits
                .map_or(Holds::Number, |(precision, scale)| {
                    Holds::decimal(precision, scale)
                }),
            _ => Holds::Other,
        };
        // The schema does not say which columns may be null. The server refuses the row itself.
        TableColumn {
            name: self.name,
            declared,
            holds,
            nullable: true,
            filling: Filling::Optional,
        }
    }
}

fn delayed(body: Bytes) -> Body {
    Body::wrap_stream(futures::stream::once(async {
        sleep(BODY_DELAY).await;
        Ok::<_, Infallible>(body)
    }))
}

fn declare(field: &Field) -> String {
    let kind = match field.kind {
        Type::String | Type::Binary => "VARCHAR(1048576)",
        Type::Bool => "BOOLEAN",
        Type::Int32 => "INT",
        Type::Int64 => "BIGINT",
        Type::Float => "FLOAT",
        Type::Double => "DOUBLE",
        Type::Decimal { precision, scale } => &format!("DECIMAL({precision}, {scale})"),
        Type::Timestamp => "DATETIME",
        Type::Date => "DATE",
        Type::Json => "JSON",
    };
    format!("{kind}{}", if field.required { " NOT NULL" } else { "" })
}
