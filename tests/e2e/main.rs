//! The binary against real Kafka and PostgreSQL, as users run it.
