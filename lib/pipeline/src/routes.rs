//! One source's rules: as workers see them, and as the compiler edits them.

use std::sync::Arc;

use databus_decode::Decoder;
use databus_model::{Format, LaneId, Name};
use databus_rules::{Condition, Index, RuleSet, prefetch};
use foldhash::HashMap;
use smallvec::SmallVec;

use crate::{
    Lane, Output, Parcel,
    narrowing::View,
    rule::{Filed, Reads, Route},
    shards::Shards,
};

/// One source's rules at one revision.
pub struct Routes {
    pub(crate) index: Index<Filed>,
    /// What any of the rules reads.
    pub(crate) reads: Reads,
    /// The rules that are behind a grant's view, and so not in `index`. By the view's version.
    pub(crate) views: HashMap<u64, (Arc<View>, Arc<Routes>)>,
    /// Finds the views that an event lies in, if there are any.
    pub(crate) gates: Option<Index<u64>>,
    decoder: Option<Arc<Decoder>>,
    lanes: Shards,
    gathering_lanes: Shards,
    stopped: Arc<HashMap<LaneId, Stopped>>,
    census: Arc<Census>,
}

/// How many lanes there are of each sort.
#[derive(Clone, Default)]
struct Census {
    by_destination: HashMap<Name, usize>,
    with_templates: usize,
}

/// Why a rule matches nothing for now.
#[derive(Clone, Debug, PartialEq)]
pub enum Stopped {
    Paused,
    /// Its plugins are being compiled or started.
    Loading,
    Broken(String),
}

#[derive(Default)]
pub(crate) struct Editor {
    pub decoder: Option<Arc<Decoder>>,
    rules: RuleSet<Filed>,
    lanes: Shards,
    gathering_lanes: Shards,
    stopped: Arc<HashMap<LaneId, Stopped>>,
    census: Arc<Census>,
    views: HashMap<u64, (Arc<View>, Editor)>,
    gates: RuleSet<u64>,
    value_readers: usize,
    meta_readers: usize,
    /// `None` after an edit.
    published: Option<Arc<Routes>>,
}

/// What it takes to remove a rule from an editor again.
pub(crate) struct Receipt {
    version: u64,
    lanes: SmallVec<LaneId, 2>,
    reads: Reads,
    /// The view that the rule is behind, and its receipt there.
    behind: Option<Box<(u64, Receipt)>>,
}

/// A rule that can run.
pub(crate) struct Compiled {
    pub condition: Condition,
    pub route: Route,
    pub view: Option<Arc<View>>,
}

impl Routes {
    /// `None` for a source of plain JSON. Prepare it for a batch before a worker runs that.
    pub fn decoder(&self) -> Option<&Decoder> {
        self.decoder.as_deref()
    }

    pub(crate) fn is_raw(&self) -> bool {
        self.decoder().is_some_and(|it| it.format() == Format::Raw)
    }

    #[inline]
    pub fn lane(&self, id: LaneId) -> Option<&Lane> {
        self.lanes.get(id)
    }

    /// That of each parcel.
    pub fn lanes_of(&self, output: &Output) -> Vec<Option<&Lane>> {
        let lane = |parcel: &Parcel| self.lane(parcel.lane).inspect(|&lane| prefetch(lane));
        output.parcels().iter().map(lane).collect()
    }

    /// Those of stopped rules too, in no fixed order.
    pub fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.lanes.iter()
    }

    /// Those that gather events, at a cost that follows their number.
    pub fn gathering_lanes(&self) -> impl Iterator<Item = &Lane> {
        self.gathering_lanes.iter()
    }

    /// Those that are new or compiled again since `older`, at a cost that follows their number.
    pub fn lanes_since<'a>(&'a self, older: Option<&'a Self>) -> impl Iterator<Item = &'a Lane> {
        self.lanes.unlike(older.map(|older| &older.lanes))
    }

    /// Those that any lane goes to.
    pub fn destinations(&self) -> impl Iterator<Item = &Name> {
        self.census.by_destination.keys()
    }

    /// Whether any lane has other targets than fixed topics.
    pub fn has_templates(&self) -> bool {
        self.census.with_templates > 0
    }

    pub fn stopped(&self) -> impl Iterator<Item = (LaneId, &Stopped)> {
        self.stopped.iter().map(|(&lane, why)| (lane, why))
    }
}

impl Census {
    fn add(&mut self, lane: &Lane) {
        *self
            .by_destination
            .entry(lane.destination.clone())
            .or_default() += 1;
        self.with_templates += usize::from(lane.has_templates);
    }

    fn remove(&mut self, lane: &Lane) {
        match self.by_destination.get_mut(&lane.destination) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(self.by_destination.remove(&lane.destination)),
        }
        self.with_templates -= usize::from(lane.has_templates);
    }
}

impl Editor {
    pub fn add(
        &mut self,
        version: u64,
        lanes: Vec<Lane>,
        reads: Reads,
        rule: Result<Compiled, Stopped>,
    ) -> Receipt {
        self.published = None;
        let ids: SmallVec<_, _> = lanes.iter().map(|lane| lane.id).collect();
        let mut behind = None;
        match rule {
            Ok(mut rule) => match rule.view.take() {
                None => (self.rules).insert(version, rule.condition, Filed::new(rule.route)),
                Some(view) => {
                    let id = view.chain.version;
                    let receipt = self
                        .behind(view)
                        .add(version, lanes.clone(), reads, Ok(rule));
                    behind = Some(Box::new((id, receipt)));
                }
            },
            Err(why) => {
                Arc::make_mut(&mut self.stopped).extend(ids.iter().map(|&id| (id, why.clone())))
            }
        }
        for lane in lanes {
            if lane.gathers() {
                self.gathering_lanes.insert(lane.clone());
            }
            Arc::make_mut(&mut self.census).add(&lane);
            self.lanes.insert(lane);
        }
        self.value_readers += usize::from(reads.value);
        self.meta_readers += usize::from(reads.meta);
        Receipt {
            version,
            lanes: ids,
            reads,
            behind,
        }
    }

    fn behind(&mut self, view: Arc<View>) -> &mut Editor {
        let id = view.chain.version;
        let (_, rules) = self.views.entry(id).or_insert_with(|| {
            self.gates.insert(id, view.when.clone(), id);
            (view, Editor::default())
        });
        rules
    }

    pub fn remove(&mut self, receipt: Receipt) {
        self.published = None;
        self.rules.remove(receipt.version);
        if let Some((id, receipt)) = receipt.behind.map(|behind| *behind)
            && let Some((_, rules)) = self.views.get_mut(&id)
        {
            rules.remove(receipt);
            if rules.is_empty() {
                self.views.remove(&id);
                self.gates.remove(id);
            }
        }
        for lane in receipt.lanes {
            if let Some(lane) = self.lanes.remove(lane) {
                Arc::make_mut(&mut self.census).remove(&lane);
            }
            self.gathering_lanes.remove(lane);
            if self.stopped.contains_key(&lane) {
                Arc::make_mut(&mut self.stopped).remove(&lane);
            }
        }
        self.value_readers -= usize::from(receipt.reads.value);
        self.meta_readers -= usize::from(receipt.reads.meta);
    }

    pub fn set_decoder(&mut self, decoder: Option<Arc<Decoder>>) {
        (self.decoder, self.published) = (decoder, None);
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.iter().next().is_none() && self.decoder.is_none()
    }

    pub fn publish(&mut self) -> Arc<Routes> {
        let routes = self.published.get_or_insert_with(|| {
            let views = self.views.iter_mut();
            let views = views.map(|(&id, (view, rules))| (id, (view.clone(), rules.publish())));
            Arc::new(Routes {
                views: views.collect(),
                gates: (!self.views.is_empty()).then(|| self.gates.index()),
                index: self.rules.index(),
                reads: Reads {
                    value: self.value_readers > 0,
                    meta: self.meta_readers > 0,
                },
                decoder: self.decoder.clone(),
                lanes: self.lanes.clone(),
                gathering_lanes: self.gathering_lanes.clone(),
                stopped: self.stopped.clone(),
                census: self.census.clone(),
            })
        });
        routes.clone()
    }
}
