//! A plugin with one step's configuration, named values filled in.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use databus_model::{Name, Step};
use databus_plugin_host::{Code, Configured, Refusal};
use databus_rules::Path;
use serde_json::Value;

/// The only member of a map that stands for a named value.
const REFERENCE: &str = "$value";

/// Shared by all of a team's equal steps.
pub(crate) struct Plugin {
    /// Never used twice in a process.
    pub id: u64,
    pub configured: Configured,
    /// The fields that it declared.
    pub fields: Vec<Path>,
}

/// Tries a step's configuration on its plugin's `init`. `value` gives the team's named values.
/// Blocks, and needs a thread that may call plugins.
pub fn check_step<'a>(
    code: &Code,
    step: &Step,
    value: impl Fn(&Name) -> Option<&'a Value>,
) -> Result<(), Refusal> {
    Plugin::new(code, step.config.as_ref(), &value).map(drop)
}

impl Plugin {
    pub fn new<'a>(
        code: &Code,
        config: Option<&Value>,
        value: &impl Fn(&Name) -> Option<&'a Value>,
    ) -> Result<Self, Refusal> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut config = config.cloned().unwrap_or_default();
        fill_in(&mut config, value).map_err(Refusal::Config)?;
        let configured = code.configure(&config)?;
        let fields = configured.needs().fields.iter().map(|field| field.parse());
        let fields = fields.collect::<Result<_, _>>().map_err(|mistake| {
            Refusal::Code(format!(
                "the plugin asks for a field that is not a path: {mistake}"
            ))
        })?;
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            configured,
            fields,
        })
    }
}

/// What is filled in is not searched for further references.
fn fill_in<'a>(
    config: &mut Value,
    value: &impl Fn(&Name) -> Option<&'a Value>,
) -> Result<(), String> {
    match config {
        Value::Object(fields) if fields.len() == 1 && fields.contains_key(REFERENCE) => {
            let written = &fields[REFERENCE];
            let name = written.as_str().and_then(|name| name.parse().ok());
            let found = name.and_then(|name| value(&name));
            *config = found
                .ok_or_else(|| format!("the team has no value named {written}"))?
                .clone();
            Ok(())
        }
        Value::Object(fields) => fields
            .values_mut()
            .try_for_each(|field| fill_in(field, value)),
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill_in(item, value)),
        _ => Ok(()),
    }
}
