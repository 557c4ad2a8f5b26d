//! A TCP proxy that loses a request, or its answer, once some bytes pass.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    ops::Deref,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use memchr::memmem::find;

use crate::{Proxy, proxy::Pump, wait_until};

/// `default:secret`.
const LOGIN: &[u8] = b"Basic ZGVmYXVsdDpzZWNyZXQ=\r\n";
const UNAUTHORIZED: &[u8] = b"HTTP/1.1 401 Unauthorized\r\ncontent-length: 0\r\n\r\n";

pub struct Tripwire {
    proxy: Proxy,
    state: Arc<State>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Trip {
    /// The server gets the request up to the bytes, and the connection stays open.
    HoldRequest,
    /// The server does its work, and the client waits.
    HoldAnswer,
    /// The server does its work, and the connection closes.
    LoseAnswer,
}

#[derive(Default)]
struct State {
    armed: Mutex<Option<(Vec<u8>, Trip)>>,
    tripped: AtomicBool,
    checks_login: bool,
}

/// What has been tripped on one connection.
type Fate = Arc<Mutex<Option<Trip>>>;

impl Tripwire {
    /// With `checks_login`, it asks for the login on behalf of an HTTP server that has none.
    pub fn new(server: &str, checks_login: bool) -> Self {
        let state = Arc::new(State {
            checks_login,
            ..State::default()
        });
        let shared = state.clone();
        let proxy = Proxy::start(server, move |_| {
            let fate = Fate::default();
            [State::requests, State::answers].map(|carry| -> Pump {
                let (state, fate) = (shared.clone(), fate.clone());
                Box::new(move |from, to| carry(&state, &fate, from, to))
            })
        });
        Self { proxy, state }
    }

    /// For the next request that holds `bytes`, once.
    pub fn arm(&self, bytes: &str, trip: Trip) {
        self.state.tripped.store(false, SeqCst);
        *self.state.armed.lock().unwrap() = Some((bytes.into(), trip));
    }

    #[track_caller]
    pub fn await_trip(&self) {
        wait_until(|| self.state.tripped.load(SeqCst));
    }
}

impl State {
    fn requests(&self, fate: &Fate, mut client: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        while let length @ 1.. = client.read(&mut buffer)? {
            let bytes = &buffer[..length];
            let is_head = bytes.starts_with(b"GET /") || bytes.starts_with(b"POST /");
            if self.checks_login && is_head && find(bytes, LOGIN).is_none() {
                client.write_all(UNAUTHORIZED)?;
                return io::copy(&mut client, &mut io::sink()).map(drop);
            }
            let is_here = |(wanted, _): &mut (Vec<u8>, _)| find(bytes, wanted).is_some();
            let met = self.armed.lock().unwrap().take_if(is_here);
            match met {
                Some((wanted, Trip::HoldRequest)) => {
                    to.write_all(&bytes[..find(bytes, &wanted).unwrap()])?;
                    self.tripped.store(true, SeqCst);
                    return io::copy(&mut client, &mut io::sink()).map(drop);
                }
                Some((_, trip)) => *fate.lock().unwrap() = Some(trip),
                None => {}
            }
            to.write_all(bytes)?;
        }
        Ok(())
    }

    fn answers(&self, fate: &Fate, mut server: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        while let length @ 1.. = server.read(&mut buffer)? {
            let bytes = &buffer[..length];
            let is_interim = bytes == b"HTTP/1.1 100 Continue\r\n\r\n";
            let Some(trip) = fate.lock().unwrap().filter(|_| !is_interim) else {
                to.write_all(bytes)?;
                continue;
            };
            self.tripped.store(true, SeqCst);
            if trip == Trip::HoldAnswer {
                io::copy(&mut server, &mut io::sink())?;
            }
            break;
        }
        Ok(())
    }
}

impl Deref for Tripwire {
    type Target = Proxy;

    fn deref(&self) -> &Proxy {
        &self.proxy
    }
}
