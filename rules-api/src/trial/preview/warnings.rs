//! Holds a rule's `when` and `meta` against the sample.

use databus_model::Rule;
use databus_pipeline::metadata;
use databus_rules::{Condition, Pitfall, Scanner, Survey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::trial::Record;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    /// `unknown_path`, `type_mismatch`, `bare_boolean` or `often_missing`.
    pub kind: String,
    /// `when` or `meta`.
    pub field: String,
    pub path: String,
    pub message: String,
}

pub struct Surveys {
    when: Option<Survey>,
    meta: Option<Survey>,
    scanner: Scanner,
}

impl Surveys {
    pub fn new(rule: &Rule) -> Self {
        let survey = |written| Some(Survey::new(&Condition::parse(written).ok()?));
        Self {
            when: rule.when.as_ref().and_then(survey),
            meta: rule.meta.as_ref().and_then(survey),
            scanner: Scanner::default(),
        }
    }

    pub fn add(&mut self, record: &Record, matched: bool) {
        let meta = metadata(&record.event());
        let value = record.value.as_deref().unwrap_or_default();
        for (survey, text) in [(&mut self.when, value), (&mut self.meta, &meta)] {
            if let Some(survey) = survey
                && let Ok(json) = self.scanner.scan(text)
            {
                survey.add(json, matched);
            }
        }
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let surveys = [("when", &self.when), ("meta", &self.meta)];
        let warnings = surveys.into_iter().flat_map(|(field, survey)| {
            let found = survey.iter().flat_map(Survey::warnings);
            found.map(move |warning| Warning {
                kind: kind(warning.pitfall).to_owned(),
                field: field.to_owned(),
                path: warning.path,
                message: warning.message,
            })
        });
        warnings.collect()
    }
}

fn kind(pitfall: Pitfall) -> &'static str {
    match pitfall {
        Pitfall::UnknownPath => "unknown_path",
        Pitfall::TypeMismatch => "type_mismatch",
        Pitfall::BareBoolean => "bare_boolean",
        Pitfall::OftenMissing => "often_missing",
    }
}
