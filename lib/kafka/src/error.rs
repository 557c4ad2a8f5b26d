//! What went wrong, in librdkafka's code and in words for an operator.

pub use rdkafka::types::RDKafkaErrorCode as Code;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    message: String,
}

impl Error {
    pub fn new(code: impl Into<Code>, message: impl Into<String>) -> Self {
        Self {
            code: code.into(),
            message: message.into(),
        }
    }

    pub(crate) fn about(self, subject: impl std::fmt::Display) -> Self {
        Self::new(self.code, format!("{subject}: {}", self.message))
    }

    pub fn is_missing_topic(&self) -> bool {
        matches!(
            self.code,
            Code::UnknownTopicOrPartition | Code::UnknownTopic
        )
    }
}

impl From<rdkafka::error::KafkaError> for Error {
    fn from(error: rdkafka::error::KafkaError) -> Self {
        Self::new(
            error.rdkafka_error_code().unwrap_or(Code::Fail),
            error.to_string(),
        )
    }
}
