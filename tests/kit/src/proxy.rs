//! A TCP proxy that a test can cut, so that a shared service is down for that test alone.

use std::{
    io,
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

pub struct Proxy {
    pub address: String,
    /// The clients' connections. `None` while it is cut.
    clients: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

/// Carries one direction of one connection, from the first stream to the second.
pub(crate) type Pump = Box<dyn FnOnce(&TcpStream, &TcpStream) -> io::Result<()> + Send>;

impl Proxy {
    /// Stands in front of the server that a database URL names. Also returns the URL through it.
    pub fn for_database(url: &str) -> (Self, String) {
        let server = url.split(['@', '/']).nth(3).unwrap();
        let copy =
            || -> Pump { Box::new(|mut from, mut to| io::copy(&mut from, &mut to).map(drop)) };
        let proxy = Self::start(server, move |_| [copy(), copy()]);
        let url = url.replace(server, &proxy.address);
        (proxy, url)
    }

    /// `pumps` takes the proxy's port, and gives the pumps to and from the server.
    pub(crate) fn start(server: &str, pumps: impl Fn(u16) -> [Pump; 2] + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let clients = Arc::new(Mutex::new(Some(Vec::new())));
        let (server, shared) = (server.to_owned(), clients.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Some(clients) = &mut *shared.lock().unwrap()
                    && let Ok(server) = TcpStream::connect(&server)
                {
                    let [to_server, to_client] = pumps(address.port());
                    spawn_pump(to_server, &client, &server);
                    spawn_pump(to_client, &server, &client);
                    clients.push(client);
                }
            }
        });
        Self {
            address: address.to_string(),
            clients,
        }
    }

    /// Closes every connection, and each new one at once.
    pub fn cut(&self) {
        let clients = self.clients.lock().unwrap().take();
        clients.iter().flatten().for_each(hang_up);
    }

    pub fn restore(&self) {
        self.clients.lock().unwrap().get_or_insert_default();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut();
    }
}

fn spawn_pump(pump: Pump, from: &TcpStream, to: &TcpStream) {
    let [from, to] = [from, to].map(|stream| stream.try_clone().unwrap());
    to.set_nodelay(true).ok();
    thread::spawn(move || {
        pump(&from, &to).ok();
        hang_up(&from);
        hang_up(&to);
    });
}

fn hang_up(stream: &TcpStream) {
    // The other end may have done so first.
    stream.shutdown(Shutdown::Both).ok();
}
