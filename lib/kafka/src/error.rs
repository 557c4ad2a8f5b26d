//! What went wrong, in librdkafka's code and in words for an operator.

use rdkafka::error::KafkaError;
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

    /// Whether a broker was reached, and it or we refused the other's credentials.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self.code, Code::Authentication | Code::SSL) || self.message.contains("SSL alert")
    }

    /// Puts the setting to look at before the words of librdkafka and OpenSSL.
    pub(crate) fn diagnosed(self) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| self.message.contains(word));
        let cause = match self.code {
            Code::Authentication if has(&["Unsupported SASL mechanism"]) => {
                "the broker does not offer this `sasl.mechanism`"
            }
            Code::Authentication if has(&["not valid in current SASL state"]) => {
                "this listener takes no login: leave out `sasl`"
            }
            Code::Authentication => "the broker refused the user name or the password",
            _ if has(&["certificate verify failed"]) => {
                "the broker's certificate is expired, for another host, or not signed by `tls.ca`"
            }
            _ if has(&[
                "alert bad certificate",
                "alert certificate",
                "alert unknown ca",
            ]) =>
            {
                "the broker wants a client certificate that it trusts: check `tls.certificate`"
            }
            _ if has(&["ssl.key.pem", "Private key check"]) => {
                "`tls.key` does not fit the certificate, or `tls.key_password` is wrong"
            }
            _ if has(&["Disconnected", "PLAINTEXT broker", "Invalid response size"]) => {
                "the broker hangs up: if it is running, check `tls` and `sasl`"
            }
            _ => return self,
        };
        self.about(cause)
    }

    pub fn is_missing_topic(&self) -> bool {
        matches!(
            self.code,
            Code::UnknownTopicOrPartition | Code::UnknownTopic
        )
    }
}

impl From<KafkaError> for Error {
    fn from(error: KafkaError) -> Self {
        match error {
            // Its own text would add the value, which may be a secret.
            KafkaError::ClientConfig(_, why, ..) => Self::new(Code::InvalidArgument, why),
            KafkaError::ClientCreation(why) => Self::new(Code::Fail, why).diagnosed(),
            _ => Self::new(
                error.rdkafka_error_code().unwrap_or(Code::Fail),
                error.to_string(),
            ),
        }
    }
}
