//! A compiled plugin, and the same with a step's configuration.

use std::{fmt, sync::Arc};

use databus_model::Digest;
use serde_json::Value;
use wasmtime::component::{
    Component, ComponentNamedList, InstancePre, Lift, Lower, types::ComponentItem,
};

use crate::{
    Fault, Instance, Needs, Refusal, abi, admission::REBUILD, capacity::Reservation, host::Runtime,
    journal::CounterNames, sandbox::Sandbox,
};

const MAX_MEMORIES: usize = 8;

#[derive(Clone)]
pub struct Code(pub(crate) Arc<Linked>);

pub(crate) struct Linked {
    digest: Digest,
    runtime: Arc<Runtime>,
    linked: InstancePre<Sandbox>,
    memories: usize,
}

#[derive(Clone)]
pub struct Configured {
    code: Code,
    config: Arc<str>,
    needs: Arc<Needs>,
    counter_names: CounterNames,
}

impl Code {
    /// Checks that `component` is a plugin.
    pub(crate) fn link(
        runtime: &Arc<Runtime>,
        digest: Digest,
        component: &Component,
    ) -> Result<Self, Refusal> {
        let linked = runtime.linker.instantiate_pre(component).map_err(|error| {
            Refusal::Code(format!(
                "the plugin's imports are wrong ({error:#}): {REBUILD}"
            ))
        })?;
        check_export::<(&str,), (Result<Needs, String>,)>(&linked, "init")?;
        check_export::<(abi::Event,), (abi::Verdict,)>(&linked, "process")?;
        let required = component.resources_required();
        let memories = required.map_or(usize::MAX, |required| required.num_memories as usize);
        if memories > MAX_MEMORIES {
            return Err(Refusal::Code(format!(
                "the plugin has more than {MAX_MEMORIES} memories: link it into fewer modules"
            )));
        }
        Ok(Self(Arc::new(Linked {
            digest,
            runtime: runtime.clone(),
            linked,
            memories,
        })))
    }

    pub fn digest(&self) -> &Digest {
        &self.0.digest
    }

    /// Tries `config` on the plugin's `init`, to learn what it needs. Null stands for `{}`.
    pub fn configure(&self, config: &Value) -> Result<Configured, Refusal> {
        let config: Arc<str> = match config {
            Value::Null => "{}".into(),
            config => config.to_string().into(),
        };
        let needs = Instance::start(self, &config, CounterNames::default())?.needs;
        let (fields, limit) = (needs.fields.len(), self.runtime().limits.fields);
        if fields > limit {
            return Err(Refusal::Code(format!(
                "the plugin declares {fields} fields, and the limit is {limit}: \
                 declare the whole value instead"
            )));
        }
        Ok(Configured {
            code: self.clone(),
            config,
            needs,
            counter_names: CounterNames::default(),
        })
    }

    pub(crate) fn runtime(&self) -> &Arc<Runtime> {
        &self.0.runtime
    }

    pub(crate) fn linked(&self) -> &InstancePre<Sandbox> {
        &self.0.linked
    }

    pub(crate) fn reserve(&self) -> Result<Reservation, Fault> {
        self.0.runtime.capacity.reserve(self.0.memories)
    }
}

fn check_export<Params, Answer>(linked: &InstancePre<Sandbox>, name: &str) -> Result<(), Refusal>
where
    Params: ComponentNamedList + Lower,
    Answer: ComponentNamedList + Lift,
{
    let problem = match linked.component().get_export(None, name) {
        Some((ComponentItem::ComponentFunc(function), _)) => {
            match function.typecheck::<Params, Answer>(&linked.instance_type()) {
                Ok(()) => return Ok(()),
                Err(error) => format!("the plugin's `{name}` has the wrong type ({error:#})"),
            }
        }
        _ => format!("the plugin exports no function `{name}`"),
    };
    Err(Refusal::Code(format!("{problem}: {REBUILD}")))
}

impl Configured {
    pub fn needs(&self) -> &Needs {
        &self.needs
    }

    pub fn instantiate(&self) -> Result<Instance, Fault> {
        match Instance::start(&self.code, &self.config, self.counter_names.clone()) {
            Ok(instance) if instance.needs == self.needs => Ok(instance),
            Ok(_) => Err(Fault::Failed(
                "`init` declared different needs for the same config".to_owned(),
            )),
            Err(Refusal::Start(fault)) => Err(fault),
            Err(refusal) => Err(Fault::Failed(refusal.to_string())),
        }
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Code({})", self.digest())
    }
}

/// Leaves out the configuration, which may hold secrets.
impl fmt::Debug for Configured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Configured({})", self.code.digest())
    }
}
