//! The sink trait of Databus, and the Kafka sink.
