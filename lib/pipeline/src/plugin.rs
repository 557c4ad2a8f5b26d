//! A plugin with one step's configuration, named values filled in.

use std::sync::Arc;

use databus_model::{NamedValue, Revision, Step};
use databus_plugin_host::{Code, Configured, Fault, Refusal};
use databus_rules::Path;
use serde_json::Value;

use crate::{
    instances::PoolKey,
    values::{Versioned, conceal, fill_in},
};

/// Shared by all of a team's equal steps.
pub(crate) struct Plugin {
    pub key: PoolKey,
    pub configured: Configured,
    /// The fields that it declared.
    pub fields: Vec<Path>,
    /// The named values in its configuration.
    pub values: Vec<Arc<Versioned>>,
}

/// Tries a step's configuration on its plugin's `init`, with the named `values` that it refers to.
/// Blocks, and needs a thread that may call plugins.
pub fn check_step(code: &Code, step: &Step, values: &[&NamedValue]) -> Result<(), Refusal> {
    let values = (values.iter()).map(|named| Versioned::new(named, Revision::default()));
    Plugin::new(code, step.config.as_ref(), &Vec::from_iter(values)).map(drop)
}

impl Plugin {
    /// A refusal tends to quote what it refuses, so secrets are concealed in it.
    pub fn new(
        code: &Code,
        config: Option<&Value>,
        values: &[Arc<Versioned>],
    ) -> Result<Self, Refusal> {
        let concealed = |text: String| conceal(&text, values).into_owned();
        let mut config = config.cloned().unwrap_or_default();
        fill_in(&mut config, values).map_err(Refusal::Config)?;
        let configured = code.configure(&config).map_err(|refusal| match refusal {
            Refusal::Config(why) => Refusal::Config(concealed(why)),
            Refusal::Start(Fault::Failed(why)) => Refusal::Start(Fault::Failed(concealed(why))),
            in_our_own_words => in_our_own_words,
        })?;
        let fields = configured.needs().fields.iter().map(|field| field.parse());
        let fields = fields.collect::<Result<_, _>>().map_err(|mistake| {
            Refusal::Code(concealed(format!(
                "the plugin asks for a field that is not a path: {mistake}"
            )))
        })?;
        Ok(Self {
            key: PoolKey::unused(),
            configured,
            fields,
            values: values.to_vec(),
        })
    }
}
