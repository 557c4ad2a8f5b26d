//! The HTTP API of Databus.
