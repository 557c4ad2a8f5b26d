//! The vocabulary of Databus: resources as people write them, as they are stored, and the event.

mod columns;
mod destination;
mod document;
mod environment;
mod event;
mod format;
mod grant;
mod name;
mod plugin;
mod replay;
mod report;
mod resource;
mod rule;
mod secret;
mod source;
mod stored;
mod team;
mod view;

pub use columns::*;
pub use databus_lanes::LaneId;
pub use destination::*;
pub use document::*;
pub use event::*;
pub use format::*;
pub use grant::*;
pub use name::*;
pub use plugin::*;
pub use replay::*;
pub use report::*;
pub use resource::*;
pub use rule::*;
pub use secret::*;
pub use source::*;
pub use stored::*;
pub use team::*;
