//! A stand-in for a schema registry, with as much of its API as Confluent's own clients need.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

use crate::{Document, Topic};

pub struct Registry {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Health {
    #[default]
    Up,
    /// Answers every request with this status, as a proxy before it would.
    Answers(u16),
    /// Takes requests, and answers none until it is up again.
    Silent,
}

#[derive(Default)]
struct State {
    /// By id, from 1.
    schemas: Vec<Value>,
    health: Health,
    look_ups: usize,
    unanswered: Vec<TcpStream>,
}

impl Registry {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let registry = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let state = registry.state.clone();
        thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|it| _ = serve(it, &state))
        });
        registry
    }

    /// Returns what goes before a value of this Avro schema.
    pub fn register(&self, schema: &Value) -> Vec<u8> {
        let request = json!({"schema": schema.to_string()});
        let entry = self.state.lock().unwrap().register("any", request);
        let id = entry["id"].as_u64().unwrap() as u32;
        [&[0][..], &id.to_be_bytes()].concat()
    }

    pub fn set(&self, health: Health) {
        let mut state = self.state.lock().unwrap();
        state.health = health;
        state.unanswered.clear();
    }

    /// How many times it has been asked for a schema by its id.
    pub fn look_ups(&self) -> usize {
        self.state.lock().unwrap().look_ups
    }

    /// An Avro source on the topic.
    pub fn source(&self, topic: &Topic) -> Document {
        let source = Document::source(topic).with("format", "avro");
        source.with("schema_registry.url", &self.url)
    }
}

fn serve(stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut input = BufReader::new(&stream);
    let lines = input.by_ref().lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let length = |line: &String| {
        line.to_lowercase()
            .strip_prefix("content-length: ")?
            .parse()
            .ok()
    };
    let mut body = vec![0; head.iter().find_map(length).unwrap_or(0)];
    input.read_exact(&mut body).ok()?;
    let mut words = head.first()?.split([' ', '?']);
    let (method, path) = (words.next()?, words.next()?);

    let mut state = state.lock().unwrap();
    let (status, answer) = match state.health {
        Health::Up => match state.answer(method, path, &body) {
            Some(answer) => (200, answer),
            None => (404, json!({"error_code": 40403, "message": "not found"})),
        },
        Health::Answers(status) => (status, json!("no upstream")),
        Health::Silent => {
            state.unanswered.push(stream);
            return None;
        }
    };
    let answer = answer.to_string();
    let head = format!("connection: close\r\ncontent-length: {}", answer.len());
    write!(&stream, "HTTP/1.1 {status} -\r\n{head}\r\n\r\n{answer}").ok()
}

impl State {
    fn answer(&mut self, method: &str, path: &str, body: &[u8]) -> Option<Value> {
        let is = |entry: &Value, field: &str, text: &str| {
            entry[field].to_string().trim_matches('"') == text
        };
        let mut schemas = self.schemas.iter();
        match (method, &Vec::from_iter(path.split('/'))[1..]) {
            ("POST", ["subjects", subject, ..]) => {
                Some(self.register(subject, serde_json::from_slice(body).ok()?))
            }
            ("GET", ["schemas", kind, id]) => {
                self.look_ups += 1;
                (schemas.find(|entry| is(entry, kind.trim_end_matches('s'), id))).cloned()
            }
            ("GET", ["subjects", subject, "versions", version]) => schemas
                .find(|entry| is(entry, "subject", subject) && is(entry, "version", version))
                .cloned(),
            _ => None,
        }
    }

    fn register(&mut self, subject: &str, mut entry: Value) -> Value {
        let mut versions = self.schemas.iter().filter(|it| it["subject"] == subject);
        let (version, id) = (versions.clone().count() + 1, self.schemas.len() + 1);
        if let Some(known) = versions.find(|known| known["schema"] == entry["schema"]) {
            return known.clone();
        }
        entry["id"] = id.into();
        entry["guid"] = format!("0badc0de-0000-4000-8000-{id:012x}").into();
        entry["subject"] = subject.into();
        entry["version"] = version.into();
        self.schemas.push(entry.clone());
        entry
    }
}
