//! The resources, revisions and checkpoints of Databus, in SQLite or PostgreSQL.
