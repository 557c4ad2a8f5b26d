//! The Kafka clients of Databus.
