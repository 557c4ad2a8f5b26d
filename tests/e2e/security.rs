//! TLS, logins, permissions and secrets.

mod kafka;
mod servers;
