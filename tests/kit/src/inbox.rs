//! A webhook that keeps what is posted to it.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU16, Ordering::Relaxed},
    },
    thread,
};

use serde_json::Value;

pub struct Inbox {
    pub url: String,
    state: Arc<State>,
}

#[derive(Clone, Debug)]
pub struct Post {
    /// The request's line and headers, in lower case.
    pub head: String,
    pub body: Value,
    pub answered: u16,
}

struct State {
    status: AtomicU16,
    posts: Mutex<Vec<Post>>,
}

impl Inbox {
    pub fn open() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(State {
            status: AtomicU16::new(200),
            posts: Mutex::default(),
        });
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // A server that is killed hangs up.
                shared.answer(&stream).ok();
            }
        });
        Self { url, state }
    }

    pub fn answer_with(&self, status: u16) {
        self.state.status.store(status, Relaxed);
    }

    pub fn posts(&self) -> Vec<Post> {
        self.state.posts.lock().unwrap().clone()
    }
}

impl State {
    fn answer(&self, mut stream: &TcpStream) -> io::Result<()> {
        let (mut reader, mut head) = (BufReader::new(stream), String::new());
        while reader.read_line(&mut head)? > 2 {}
        let head = head.to_lowercase();
        let length =
            (head.lines()).find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let body = serde_json::from_reader(reader.take(length.unwrap_or(0)))?;
        let answered = self.status.load(Relaxed);
        self.posts.lock().unwrap().push(Post {
            head,
            body,
            answered,
        });
        write!(
            stream,
            "HTTP/1.1 {answered} \r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
        )
    }
}
